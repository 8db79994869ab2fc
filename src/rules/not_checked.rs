//! This rule tells the operator about input that nodesmith could not check.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Rule};
use crate::node::Node;

pub const RULE: Definition = Definition {
    rule: Rule::NotChecked,
    summary: "nodesmith could not check a part of the input",
    explanation: "nodesmith skipped a part of the input, such as a script that is too long to read whole, so that part may have faults that are not reported. This is a warning if one of nodesmith's limits cut the check short, and a note otherwise.",
    sources: &[],
    checks: &[Check::Node(partly_read_scripts)],
    examples: &[Example {
        kind: ExampleKind::Commands(Os::Al2023),
        faulty: "
bash <<'A'
bash <<'B'
bash <<'C'
bash <<'D'
bash <<'E'
reboot
E
D
C
B
A",
        sound: "
bash <<'A'
mkdir -p /srv/scratch
A",
    }],
};

/// Reports each script that the parser gave up on before its end.
fn partly_read_scripts(node: &Node) -> Vec<Finding> {
    let message = "this script is too long or too deeply nested to be read whole, so some of its commands are not checked";
    let help = "split the script, or check its parts one by one";
    node.user_written_scripts()
        .filter(|piece| piece.script.is_cut_short)
        .map(|piece| {
            Finding::warning(Rule::NotChecked, message)
                .help(help)
                .at_place(piece.at())
        })
        .collect()
}
