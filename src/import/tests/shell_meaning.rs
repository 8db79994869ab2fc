//! A script does in its stages what it did as one script, or the operator is told.

use super::imported;
use super::losses::{eksctl, of_script, open_lines};
use crate::eks::{AmiMode, Os};
use crate::preset::{Document, Key};
use crate::read::Hints;

/// The import of these lines has this `on-failure`, `pre` and `post`, and nothing open.
#[track_caller]
fn assert_becomes(lines: &str, expected: [&str; 3]) {
    let document = of_script(lines).document;
    let stages = [Key::OnFailure, Key::Pre, Key::Post].map(|key| document.text(key));
    assert_eq!(stages.each_ref().map(|text| text.trim_end()), expected);
    assert_eq!(open_lines(&document), [""; 0]);
}

fn of_eksctl_commands(commands: &[&str]) -> Document {
    let keys = format!("amiFamily: AmazonLinux2023, preBootstrapCommands: {commands:?}");
    imported(&eksctl(&keys), Hints::default()).document
}

#[test]
fn a_command_that_was_allowed_to_fail_still_is() {
    assert_becomes(
        "a\nset -e\nb\nCALL\nc",
        ["stop", "set +e\na\nset -e\nb", "c"],
    );
    assert_becomes(
        "set -e\na\nCALL\nset +e\nb",
        ["stop", "set -e\na", "set +e\nb"],
    );
    assert_becomes(
        "set -e\na\nset +e\nCALL\nb",
        ["continue", "set -e\na\nset +e", "b"],
    );
    assert_becomes("set -e\na && b\nCALL", ["stop", "set -e\na && b\ntrue", ""]);
    assert_becomes(
        "cd /a\nset -e\nCALL\nb",
        ["stop", "set +e\ncd /a\nset -e", "set +e\ncd /a\nset -e\nb"],
    );
}

#[test]
fn post_has_the_options_functions_and_traps_that_it_had() {
    for (before, repeated) in [
        ("set -euo pipefail", "set -u\nset -o pipefail\n"),
        ("set -xf\nset +o xtrace", "set -f\n"),
        ("shopt -s nullglob", "shopt -s nullglob\n"),
        ("trap 'echo failed' ERR", "trap 'echo failed' ERR\n"),
        ("(set -u; a)", ""),
        (
            "A=1\ng() { echo $A; }\nf() { g; }",
            "A=1\ng() { echo $A; }\nf() { g; }\n",
        ),
    ] {
        let document = of_script(&format!("{before}\nCALL\nf")).document;
        assert_eq!(document.text(Key::Post).trim_end(), format!("{repeated}f"));
        assert_eq!(open_lines(&document), [""; 0]);
    }

    let script = "#!/bin/bash -eu\n/etc/eks/bootstrap.sh prod\na\n";
    let document = imported(script, Hints::default()).document;
    assert_eq!(document.text(Key::Post).trim_end(), "set -u\na");
}

#[test]
fn what_cannot_be_kept_needs_the_operator() {
    for (lines, open) in [
        ("if a; then exit 0; fi\nCALL", "exit 0"),
        ("set -e\na && exit\nCALL", "exit"),
        ("a || exit $STATUS\nCALL", "exit $STATUS"),
        ("trap a EXIT\nCALL", "trap a EXIT"),
        ("a && set -u\nCALL\nb", "set -u"),
        ("D=$(mktemp -d)\nCALL\nls $D", "D=$(mktemp -d)"),
        ("read A </a\nCALL\necho $A", "read A </a"),
        ("f() { A=1; }\nf\nCALL\necho $A", "A=1"),
    ] {
        assert_eq!(open_lines(&of_script(lines).document), [open], "{lines}");
    }
}

#[test]
fn an_exit_with_a_failure_still_keeps_the_node_from_joining() {
    assert_becomes(
        "set -e\na || exit 1\nCALL",
        ["stop", "set -e\na || exit 1", ""],
    );
    assert_becomes(
        "a || exit\nb\nCALL\nc",
        ["stop", "set +e\na || exit\nb\ntrue", "set +e\nc"],
    );
}

#[test]
fn an_exit_in_powershell_needs_the_operator() {
    let script = "<powershell>\nif (Test-Path C:\\a) { exit 0 }\n\
                  & \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\" -EKSClusterName prod\n</powershell>\n";
    let document = imported(script, Hints::default()).document;
    assert_eq!(open_lines(&document), ["exit 0"]);
}

#[test]
fn an_exit_that_never_skipped_the_bootstrap_is_carried_over() {
    let hints = Hints {
        os: Some(Os::Al2),
        mode: Some(AmiMode::Managed),
        ..Hints::default()
    };
    let document = imported("#!/bin/bash\na || exit 1\nexit 0\n", hints).document;
    assert_eq!(document.text(Key::OnFailure), "continue");
    assert_eq!(open_lines(&document), [""; 0]);
}

#[test]
fn a_script_leaves_nothing_to_the_next() {
    for (first, second) in [
        ("PATH=/opt/bin", "ls"),
        ("DIR=/a", "mkdir ${DIR:-/b}"),
        ("for a in b; do c; done", "echo $a"),
        ("ls() { a; }", "ls"),
        ("source /a", "ls"),
    ] {
        let pre = of_eksctl_commands(&[first, second]).text(Key::Pre);
        assert_eq!(pre.trim_end(), format!("(\n{first}\n)\n{second}"));
    }
    let pre = of_eksctl_commands(&["A=1; echo $A", "ls"]).text(Key::Pre);
    assert_eq!(pre.trim_end(), "A=1; echo $A\nls");
}

#[test]
fn a_shebang_that_did_nothing_does_not_come_to_life() {
    for command in ["#!/bin/bash -e\nfalse", "#!/usr/bin/python3\nfalse"] {
        let pre = of_eksctl_commands(&[command]).text(Key::Pre);
        assert_eq!(pre.trim_end(), "false");
    }

    // In a managed AL2 group eksctl writes the command as the whole of a MIME part.
    let keys = r##"amiFamily: AmazonLinux2, preBootstrapCommands: ["#!/bin/bash -e\nfalse"]"##;
    let document = imported(&eksctl(keys), Hints::default()).document;
    assert_eq!(document.text(Key::Pre).trim_end(), "set -e\nfalse");
}
