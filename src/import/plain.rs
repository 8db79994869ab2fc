//! Imports hand-written scripts as they were typed, for a preset with `commands.plain`.

use super::builder::PresetBuilder;
use super::script_text::replace_deploy_time_values;
use super::split::Chunk;
use crate::preset::{Key, Stage};
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;

/// These fields need nodesmith's runner on the node.
const FOR_THE_RUNNER: [Key; 3] = [Key::Setup, Key::BootLabels, Key::ProxyUrl];

/// Says whether the preset can do without nodesmith's runner, as the group does today. `chunks` are
/// the group's scripts. A preset that stands alone always gets the runner, with its log.
pub fn is_possible(builder: &PresetBuilder, group: &NodeGroup, chunks: &[Chunk]) -> bool {
    let has_our_runner = group.user_data.pieces.iter().any(|piece| piece.is_ours());
    let needs_the_runner = chunks.iter().any(|chunk| chunk.stage != Stage::Pre)
        || FOR_THE_RUNNER.iter().any(|key| builder.get(*key).is_set());
    // Only the runner's encoding carries such text safely, and a group that is rewritten needs that.
    let needs_encoding =
        !builder.leaves_the_file_alone() && chunks.iter().any(|chunk| !chunk.text.is_ascii());

    builder.stays_in_its_file()
        && !needs_encoding
        && !has_our_runner
        && !builder.get(Key::OnFailure).is_set()
        && !needs_the_runner
}

/// Makes the preset plain, and gives it each of the `chunks` as a script of its own. The last one
/// becomes `pre`, unless `sync` added it.
pub fn put_scripts(builder: &mut PresetBuilder, chunks: Vec<Chunk>) {
    builder.put(Key::Plain, Tree::from_json(&true.into(), &None));

    let count = chunks.len();
    for (number, chunk) in (1..).zip(chunks) {
        builder.report.mark_carried(chunk.text.places());
        let blank_start = chunk.text.len() - chunk.text.trim_start_matches('\n').len();
        let end = chunk.text.trim_end_matches('\n').len();
        let text = chunk.text.slice(blank_start..end).with_final_newline();
        let text = replace_deploy_time_values(builder, text);

        if number == count && !chunk.is_our_section {
            builder.put(Key::Pre, text.into());
        } else {
            builder.push(Key::EarlierPre, text.into());
        }
    }
}
