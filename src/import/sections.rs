//! Takes the sections that `sync` has added out of hand-written user data.
//!
//! A section stands between two comments, inside a script, a NodeConfig or TOML.

use crate::syntax::source::MappedText;

const SECTION_START: &str = "# BEGIN nodesmith: the preset ";
const SECTION_END: &str = "# END nodesmith";

/// A script, divided by who wrote it.
pub struct DividedScript {
    /// These are the texts of the sections in their order, without their markers.
    pub synced_sections: Vec<MappedText>,
    pub hand_written: MappedText,
}

/// Says whether the line is one of the comments, `# BEGIN nodesmith: ...` or `# END nodesmith`,
/// that `nodesmith sync` puts around text that it inserts into hand-written user data.
pub fn is_a_sync_marker(line: &str) -> bool {
    starts_a_section(line) || line.trim() == SECTION_END
}

/// Says whether the line is the `# BEGIN nodesmith: ...` comment above text that `sync` inserted.
fn starts_a_section(line: &str) -> bool {
    line.trim_start().starts_with(SECTION_START)
}

/// Returns the text without its `# BEGIN nodesmith: ...` and `# END nodesmith` lines. What stands
/// between them is kept.
pub fn without_sync_markers(text: &MappedText) -> MappedText {
    text.rows().filter(|row| !is_a_sync_marker(row)).collect()
}

/// Separates the sections that `nodesmith sync` inserted into a script, between `# BEGIN nodesmith`
/// and `# END nodesmith` comments, from the hand-written text around them. The comments themselves
/// are dropped. The lines of a section that is never closed count as hand-written.
pub fn separate_synced_sections(script: &MappedText) -> DividedScript {
    let mut synced_sections = Vec::new();
    let mut hand_written = MappedText::default();
    let mut open_section: Option<MappedText> = None;

    for row in script.rows() {
        if starts_a_section(&row) {
            if let Some(never_closed) = open_section.take() {
                hand_written.push(never_closed);
            }
            open_section = Some(MappedText::default());
        } else if is_a_sync_marker(&row) {
            // This is the `# END nodesmith` line.
            synced_sections.extend(open_section.take());
        } else if let Some(section) = &mut open_section {
            section.push(row);
        } else {
            hand_written.push(row);
        }
    }

    hand_written.push(open_section.unwrap_or_default());
    DividedScript {
        synced_sections,
        hand_written,
    }
}
