//! This rule finds a command that a missing line continuation cuts in two. Quoting in a call of the
//! bootstrap is checked where the call is read.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::eks::bootstrap;
use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node, Piece, PieceKind};
use crate::syntax::slips;

pub const RULE: Definition = Definition {
    rule: Rule::SplitArguments,
    summary: "Wrong quoting or a line break cuts a command in two",
    explanation: "When a command is cut in two, the arguments in its second half are lost. Put quotes around a value that contains spaces, such as a list of kubelet flags. If a command spans several lines, end each line but the last with a backslash.",
    sources: &[
        "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/1153",
        "https://github.com/awslabs/amazon-eks-ami/issues/29",
    ],
    checks: &[Check::EachCommand(option_cut_off_from_its_command)],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "
useradd ops
  --create-home",
            sound: r#"
useradd ops \
  --create-home"#,
        },
        Example {
            kind: ExampleKind::FileToCheck("--os al2 --ami-mode custom"),
            faulty: "
#!/bin/bash
/etc/eks/bootstrap.sh prod --kubelet-extra-args --v=2 --max-pods=20",
            sound: "
#!/bin/bash
/etc/eks/bootstrap.sh prod --kubelet-extra-args '--v=2 --max-pods=20'",
        },
    ],
};

/// Reports a line that starts with an option, and so is the second half of the line above.
fn option_cut_off_from_its_command(
    _: &Node,
    Invocation { piece, command, .. }: Invocation,
) -> Option<Finding> {
    let first_word = command.words.first()?;
    if !first_word.starts_with('-') || !is_clearly_an_option(piece, first_word) {
        return None;
    }

    let option = first_word.split('=').next()?;
    let above = piece.text.get(..command.span.start)?;
    let (cause, help) = if piece.kind == PieceKind::PowerShell {
        slips::why_a_command_ends(above, '`', "backtick")
    } else {
        slips::why_a_command_ends(above, '\\', "backslash")
    };
    let message =
        format!("{cause}, so `{option}` runs as a command of its own and the option is lost");
    Some(Finding::error(Rule::SplitArguments, message).help(help))
}

/// Says whether `word`, which starts a line with a hyphen, is clearly an option cut off from the
/// command above. In PowerShell only the bootstrap script's parameters count, and in bash only
/// `--long` options.
fn is_clearly_an_option(piece: &Piece, word: &str) -> bool {
    if piece.kind == PieceKind::PowerShell {
        // PowerShell parameters can be abbreviated, so a very short word could match by chance.
        return word.len() > 4 && bootstrap::option_named(word, Os::Windows).is_some();
    }

    let is_long_option = word
        .strip_prefix("--")
        .is_some_and(|name| name.starts_with(char::is_alphabetic));
    // In a broken MIME document the line may be a boundary.
    let may_be_a_boundary = piece.mime_part.is_some() && piece.text.contains("Content-Type:");
    // If the parser got lost in the script, the word may not start a command at all.
    let may_be_misread = piece.script.may_be_incomplete;
    is_long_option && !may_be_misread && !may_be_a_boundary
}
