//! Imports hand-written scripts as they were typed, for a preset with `commands.plain`.

use super::builder::PresetBuilder;
use super::script_text::replace_deploy_time_values;
use super::split::StageChunk;
use crate::preset::{Key, Stage};
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;

/// These fields need nodesmith's runner on the node.
const FIELDS_THAT_NEED_THE_RUNNER: [Key; 3] = [Key::Setup, Key::BootLabels, Key::ProxyUrl];

/// Says whether the import should set `commands.plain`, which puts the group's scripts (`chunks`)
/// into the user data as typed, without the runner script that nodesmith normally adds for logging
/// and failure handling.
///
/// This is done only for a preset that is written back into the group's file, so that the scripts
/// there keep their form. User data that already has the runner keeps it. A preset also gets the
/// runner if anything in it needs one, as commands that run after the bootstrap do.
pub fn should_turn_on(builder: &PresetBuilder, group: &NodeGroup, chunks: &[StageChunk]) -> bool {
    let has_our_runner = group
        .user_data
        .pieces
        .iter()
        .any(|piece| piece.is_generated_by_nodesmith());
    let needs_the_runner = chunks.iter().any(|chunk| chunk.stage != Stage::Pre)
        || FIELDS_THAT_NEED_THE_RUNNER
            .iter()
            .any(|key| builder.get(*key).is_set())
        || builder.get(Key::OnFailure).is_set();
    // Text outside ASCII is safe in user data only if it is encoded, which a plain script never is.
    // That does not matter if the file stays as it is.
    let needs_encoding =
        !builder.leaves_the_file_alone() && chunks.iter().any(|chunk| !chunk.text.is_ascii());

    builder.writes_back_into_input_file() && !has_our_runner && !needs_the_runner && !needs_encoding
}

/// Sets `commands.plain`, so that the preset's scripts go into the user data as they were typed.
pub fn turn_on(builder: &mut PresetBuilder) {
    builder.put(Key::Plain, Tree::from_json(&true.into(), &None));
}

/// Stores the scripts `chunks` in the preset as they were typed, apart from blank lines around
/// them, and turns on `commands.plain`, which exports them that way.
///
/// The last script becomes `commands.pre` if it is hand-written. All others, including any that
/// `nodesmith sync` had inserted, go in the list of scripts that run before `commands.pre`.
pub fn put_scripts(builder: &mut PresetBuilder, chunks: Vec<StageChunk>) {
    turn_on(builder);

    let count = chunks.len();
    for (number, chunk) in (1..).zip(chunks) {
        builder.report.mark_carried(chunk.text.places());
        let after_leading_breaks = chunk.text.len() - chunk.text.trim_start_matches('\n').len();
        let before_trailing_breaks = chunk.text.trim_end_matches('\n').len();
        let trimmed = chunk
            .text
            .slice(after_leading_breaks..before_trailing_breaks);
        let text = replace_deploy_time_values(builder, trimmed.with_final_newline());

        let is_last = number == count;
        if is_last && !chunk.was_inserted_by_sync {
            builder.put(Key::Pre, text.into());
        } else {
            builder.push(Key::EarlierPre, text.into());
        }
    }
}
