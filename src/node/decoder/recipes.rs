//! What a recipe was given, read from the set-up that it rendered to.

use super::lines::heading_in;
use crate::eks::Os;
use crate::syntax::script;
use crate::syntax::source::MappedText;

const PEM_START: &str = "-----BEGIN CERTIFICATE-----";
const PEM_END: &str = "-----END CERTIFICATE-----";

/// A script of set-up, cut in two.
pub struct CutScript {
    /// These are the lines of the block that was cut out.
    pub block: String,
    /// This is the script without that block. It is `None` if no other block is left.
    pub rest: Option<MappedText>,
}

/// Splits a generated set-up script into the block called `name`, and the rest. A block runs from
/// the line that prints its heading to the next such line. Returns `None` if there is no such
/// block.
pub fn cut_block(script: &MappedText, name: &str) -> Option<CutScript> {
    let mut block = String::new();
    let mut rest = MappedText::default();
    let mut is_in_the_block = false;
    let mut has_other_blocks = false;

    for row in script.rows() {
        if let Some(heading) = heading_in(&row) {
            is_in_the_block = heading == name;
            has_other_blocks |= !is_in_the_block;
        }
        // On Windows `exit 0` ends the whole script, so it belongs to no block.
        if is_in_the_block && row.as_str() != "exit 0\n" {
            block += &row;
        } else {
            rest.push(row);
        }
    }

    if block.is_empty() {
        return None;
    }
    Some(CutScript {
        block,
        rest: has_other_blocks.then_some(rest),
    })
}

/// Extracts the PEM certificates from the script that was generated for the `private-ca` recipe.
pub fn certificates(block: &str) -> String {
    let mut certificates = String::new();
    for rest in block.split(PEM_START).skip(1) {
        if let Some((body, _)) = rest.split_once(PEM_END) {
            certificates += &format!("{PEM_START}{body}{PEM_END}\n");
        }
    }
    certificates
}

pub struct BootLabel {
    pub key: String,
    /// This command prints the label's value.
    pub command: String,
}

/// Recovers the labels from the script that was generated for the `boot-labels` recipe, which ends
/// with an `add_label KEY COMMAND` line (`Add-Label` on Windows) for each.
pub fn boot_labels(block: &str, os: Os) -> Vec<BootLabel> {
    let calls = block
        .lines()
        .skip_while(|line| !line.starts_with("add_label ") && !line.starts_with("Add-Label "));
    let calls = calls.collect::<Vec<_>>().join("\n");

    let parsed = match os {
        // The script is inside a single-quoted PowerShell string, so its quotes are doubled. They
        // are not if cfn-init writes it to a file.
        Os::Windows if calls.starts_with("Add-Label ''") => {
            script::from_powershell(&calls.replace("''", "'")).into()
        }
        Os::Windows => script::from_powershell(&calls).into(),
        _ => script::from_bash(&calls),
    };

    let mut labels = Vec::new();
    for call in &parsed.commands {
        if let [program, key, command] = call.words.as_slice()
            && (program == "add_label" || program == "Add-Label")
        {
            labels.push(BootLabel {
                key: key.clone(),
                command: command.clone(),
            });
        }
    }
    labels
}
