//! Finds the lines of an export of ours that the imported preset would not export again.

use std::collections::HashSet;

use crate::eks::Target;
use crate::eks::scaffolding::{self, SETUP_SUFFIX};
use crate::export;
use crate::import::builder::PresetBuilder;
use crate::node::Piece;
use crate::preset::{Document, Key, Stage};
use crate::read::{FileReading, Hints, NodeGroup, Reader};
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

/// Checks that nothing was lost in importing user data that nodesmith generated. The new preset is
/// exported again, and each original line that is missing from the result gets a `NEEDS YOU`
/// comment. Such a line was added by hand, or came from a recipe that was not restored.
pub fn verify(builder: &mut PresetBuilder, group: &NodeGroup, base: &Document) {
    let our_pieces: Vec<_> = group
        .user_data
        .pieces
        .iter()
        .chain(&group.dropped_inputs)
        .filter(|piece| piece.is_generated_by_nodesmith())
        .collect();
    if our_pieces.is_empty() {
        return;
    }

    let exported = exported_lines(builder, base);
    for piece in our_pieces {
        report_lost_lines(builder, piece, &exported);
    }
}

/// Adds a `NEEDS YOU` comment for each line of the generated script `piece` that is missing from
/// `exported`, the lines of a new export.
fn report_lost_lines(builder: &mut PresetBuilder, piece: &Piece, exported: &HashSet<String>) {
    // Bootstrap calls are skipped, since their arguments were imported one by one.
    let call_places: Vec<_> = piece
        .bootstrap_calls()
        .flat_map(|call| Tree::from(piece.text.slice(call.command.span.clone())).places())
        .collect();
    for row in piece.text.rows() {
        // A row with no position was added by a tool, and is not from the input file.
        let needs_checking = row.place_at(0).is_some_and(|at| !call_places.contains(&at));
        let is_lost = needs_checking && !exported.contains(&comparable(&row));
        if is_lost && !may_differ_between_exports(builder, &row) {
            let why = "this line was added by hand or by a recipe, and an export of the imported preset would not have it; add it to the preset if the nodes need it";
            builder.leave_to_operator(&row, why);
        }
    }
}

/// Exports the preset, and returns the lines of the resulting user data and of the preset's
/// `[[setup]]` blocks, each without indentation and deploy-time values.
fn exported_lines(builder: &PresetBuilder, base: &Document) -> HashSet<String> {
    let (text, _) = export::render(&builder.to_document(base));
    let hints = Hints {
        os: Some(builder.os),
        mode: Some(builder.mode),
        ..Hints::default()
    };
    let name = format!("export.{}", builder.tool.extension());
    let groups = match Reader::new(hints).read(&name, None, text.as_bytes()) {
        Ok(FileReading::Groups(contents)) => contents.groups,
        _ => Vec::new(),
    };

    let pieces = groups
        .iter()
        .flat_map(|group| &group.user_data.pieces)
        .map(|piece| piece.text.as_str());
    let setup = builder.get(Key::Setup).walk().into_iter().map(Tree::str);
    pieces
        .chain(setup)
        .flat_map(str::lines)
        .map(comparable)
        .collect()
}

/// Returns the line without its indentation and its deploy-time values, such as `${var.name}`,
/// which may differ between two exports of one preset.
fn comparable(line: &str) -> String {
    unknown::replace(line.trim(), |_| String::new())
}

/// Says whether a generated line may differ between the original export and a new one, although
/// nobody edited it. Such lines depend on how the preset's set-up was written, or on whether a
/// cluster value was known at export time.
fn may_differ_between_exports(builder: &PresetBuilder, row: &str) -> bool {
    // The script of a stage's recipes and `[[setup]]` blocks has a name such as `pre-setup`.
    let names_setup = Stage::ALL
        .iter()
        .any(|stage| row.contains(&format!("{stage}{SETUP_SUFFIX}")));
    // A line such as `pre) bash pre ;;` lists the scripts that one stage runs.
    let is_generated_case_arm = row.starts_with("    ") && row.ends_with(";;\n");
    // The calls of cfn-init and cfn-signal, and the fingerprint, depend on the set-up blocks.
    let is_for_cloudformation = builder.tool == Target::Cloudformation
        && (row.contains("cfn-") || row.starts_with(scaffolding::FINGERPRINT));
    // The Windows bootstrap reads two of its parameters from these variables.
    let sets_a_parameter = row.contains(scaffolding::SERVICE_CIDR_VARIABLE)
        || row.contains(scaffolding::EXCLUDED_SNAT_VARIABLE);
    // This is the line that writes a stage's script with a heredoc. Its end marker is chosen to be
    // absent from that script, so it may change once the script has the imported set-up in it.
    let writes_setup = builder.get(Key::Setup).is_set()
        && Stage::ALL
            .iter()
            .any(|stage| row.contains(&format!("/nodesmith/{stage} <<'")));
    writes_setup
        || names_setup
        || is_generated_case_arm
        || is_for_cloudformation
        || sets_a_parameter
}
