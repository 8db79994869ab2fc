//! Commands that YAML reads as something other than text, such as `- echo note: hello`, and
//! collections that it reads as text.

use super::NodeGroup;
use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind};
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, Tree, TreeFault};
use crate::syntax::{slips, unknown};

impl NodeGroup {
    /// Reports `value`, of the key `name`, if YAML parsed it as a map or a list although `tool`
    /// needs a string. `- echo note: hello` is such a value.
    pub(super) fn report_if_not_text(&mut self, name: &str, value: &Tree, tool: &str) {
        let shape = match value.data {
            Data::Map(_) => "a map",
            Data::List(_) => "a list",
            _ => return,
        };
        let cause =
            format!("YAML reads this value of {name} as {shape}, and {tool} takes only text");
        self.report_misparsed_command(
            value,
            cause,
            "put the value between quotes, or write it as a `|` block",
        );
    }

    /// Reports `value`, of the key `name`, if a missing space made YAML read it as text although
    /// `tool` needs a map or a list. `team:web` is such a value.
    pub(super) fn report_collection_read_as_text(&mut self, name: &str, value: &Tree, tool: &str) {
        let Some((cause, at)) = slips::missing_space_in_value(value) else {
            return;
        };
        let message =
            format!("{cause}, so YAML reads this value of {name} as text, and {tool} refuses it");
        let finding = Finding::error(Rule::InvalidValue, message).help(slips::ADD_THE_SPACE);
        self.findings.push(finding.at_place(Some(at)));
    }

    /// Reports a `bootcmd` or `runcmd` that is not a list of commands.
    ///
    /// cloud-init runs none of a list if one item is neither text nor a list of words:
    /// `shellify` in <https://github.com/canonical/cloud-init/blob/main/cloudinit/util.py>
    pub(super) fn review_cloud_config_lists(&mut self) {
        // The lists are copied first, because reporting needs `self` to be mutable.
        let mut lists = Vec::new();
        for piece in self.user_data.of_kind(PieceKind::CloudConfig) {
            for name in ["bootcmd", "runcmd"] {
                lists.push((name, piece.document().key(name).clone()));
            }
        }

        for (name, list) in lists {
            // A value that is set but has no items is a string or a map. An unresolved expression
            // may still expand to a list.
            if list.is_set() && list.items().is_empty() && !unknown::has_placeholder(list.str()) {
                let cause = format!("{name} is not a list, and cloud-init takes only a list");
                self.report_misparsed_command(&list, cause, "start each command with `- `");
            }
            for item in list.items() {
                // An item is one command string or a list of words, and `as_items` covers both.
                for word in item.as_items() {
                    self.report_if_not_text(name, word, "cloud-init");
                }
            }
        }
    }

    /// Reports `value`, a command that YAML did not parse as intended, with `cause` as the start of
    /// the message. The command's source lines are also saved in `dropped_inputs`, the list of
    /// inputs that never reach the node, so that `import` can tell the operator about them.
    fn report_misparsed_command(&mut self, value: &Tree, cause: String, help: &str) {
        let message = format!("{cause}, so the command does not run as you typed it");
        self.report(Rule::InvalidValue, value, message, help);

        let mut places = value.places();
        places.dedup();
        let lines = places
            .into_iter()
            .map(|at| MappedText::with_place(format!("{}\n", at.text()), Some(at)));
        let fault = TreeFault {
            cause,
            at: value.at.clone(),
            is_past_limit: false,
        };
        let piece = Piece::new(PieceKind::Opaque, lines.collect(), "");
        self.dropped_inputs.push(Piece {
            parse_fault: Some(fault),
            ..piece
        });
    }
}
