//! Tests that a script does in its stages what it did as one script, or the operator is told.

use super::imported;
use super::losses::{NeedsOperatorCase, eksctl, import_script, lines_needing_operator};
use crate::eks::{AmiMode, Os};
use crate::preset::{Document, Key};
use crate::read::Hints;
use crate::syntax::shell::{self, Backslash};

/// Holds the fields that the import of a script is expected to have.
struct ExpectedStages {
    on_failure: &'static str,
    pre: &'static str,
    post: &'static str,
}

/// Imports a bash script, in which `CALL` is the bootstrap call. Asserts that the preset has the
/// `expected` fields, and no `NEEDS YOU` comments.
#[track_caller]
fn assert_becomes(lines: &str, expected: ExpectedStages) {
    let document = import_script(lines).document;
    assert_eq!(
        document.field_text(Key::OnFailure).trim_end(),
        expected.on_failure
    );
    assert_eq!(document.field_text(Key::Pre).trim_end(), expected.pre);
    assert_eq!(document.field_text(Key::Post).trim_end(), expected.post);
    assert_eq!(lines_needing_operator(&document), [""; 0]);
}

/// Imports an eksctl group for AL2023 that has these `preBootstrapCommands`.
fn import_eksctl_commands(commands: &[&str]) -> Document {
    let keys = format!("amiFamily: AmazonLinux2023, preBootstrapCommands: {commands:?}");
    imported(&eksctl(&keys), Hints::default()).document
}

#[test]
fn a_command_that_could_fail_without_ending_the_script_still_can() {
    // `CALL` is the bootstrap call. Under `stop` each stage starts with `-e` on, so the import adds
    // `set +e` where it was off, and `true` after a last statement that may fail.
    assert_becomes(
        "a\nset -e\nb\nCALL\nc",
        ExpectedStages {
            on_failure: "stop",
            pre: "set +e\na\nset -e\nb",
            post: "c",
        },
    );
    assert_becomes(
        "set -e\na\nCALL\nset +e\nb",
        ExpectedStages {
            on_failure: "stop",
            pre: "set -e\na",
            post: "set +e\nb",
        },
    );
    assert_becomes(
        "set -e\na\nset +e\nCALL\nb",
        ExpectedStages {
            on_failure: "continue",
            pre: "set -e\na\nset +e",
            post: "b",
        },
    );
    assert_becomes(
        "set -e\na && b\nCALL",
        ExpectedStages {
            on_failure: "stop",
            pre: "set -e\na && b\ntrue",
            post: "",
        },
    );
    assert_becomes(
        "cd /a\nset -e\nCALL\nb",
        ExpectedStages {
            on_failure: "stop",
            pre: "set +e\ncd /a\nset -e",
            post: "set +e\ncd /a\nset -e\nb",
        },
    );
}

#[test]
fn post_repeats_the_shell_options_functions_and_traps_from_before_the_bootstrap() {
    struct RepeatedStateCase {
        before: &'static str,
        repeated: &'static str,
    }

    let cases = [
        RepeatedStateCase {
            // `-e` is not repeated, since `on-failure = "stop"` turns it on.
            before: "set -euo pipefail",
            repeated: "set -u\nset -o pipefail\n",
        },
        RepeatedStateCase {
            before: "set -xf\nset +o xtrace",
            repeated: "set -f\n",
        },
        RepeatedStateCase {
            before: "shopt -s nullglob",
            repeated: "shopt -s nullglob\n",
        },
        RepeatedStateCase {
            before: "trap 'echo failed' ERR",
            repeated: "trap 'echo failed' ERR\n",
        },
        RepeatedStateCase {
            before: "(set -u; a)",
            repeated: "",
        },
        RepeatedStateCase {
            before: "A=1\ng() { echo $A; }\nf() { g; }",
            repeated: "A=1\ng() { echo $A; }\nf() { g; }\n",
        },
    ];
    for RepeatedStateCase { before, repeated } in cases {
        let document = import_script(&format!("{before}\nCALL\nf")).document;
        assert_eq!(
            document.field_text(Key::Post).trim_end(),
            format!("{repeated}f")
        );
        assert_eq!(lines_needing_operator(&document), [""; 0]);
    }

    let script = "#!/bin/bash -eu\n/etc/eks/bootstrap.sh prod\na\n";
    let document = imported(script, Hints::default()).document;
    assert_eq!(document.field_text(Key::Post).trim_end(), "set -u\na");
}

#[test]
fn shell_behaviour_that_is_lost_by_splitting_at_the_bootstrap_is_flagged() {
    let cases = [
        NeedsOperatorCase {
            script: "if a; then exit 0; fi\nCALL",
            reported: "exit 0",
        },
        NeedsOperatorCase {
            script: "set -e\na && exit\nCALL",
            reported: "exit",
        },
        NeedsOperatorCase {
            script: "a || exit $STATUS\nCALL",
            reported: "exit $STATUS",
        },
        NeedsOperatorCase {
            script: "trap a EXIT\nCALL",
            reported: "trap a EXIT",
        },
        NeedsOperatorCase {
            script: "a && set -u\nCALL\nb",
            reported: "set -u",
        },
        NeedsOperatorCase {
            script: "D=$(mktemp -d)\nCALL\nls $D",
            reported: "D=$(mktemp -d)",
        },
        NeedsOperatorCase {
            script: "read A </a\nCALL\necho $A",
            reported: "read A </a",
        },
        NeedsOperatorCase {
            script: "f() { A=1; }\nf\nCALL\necho $A",
            reported: "A=1",
        },
    ];
    for NeedsOperatorCase { script, reported } in cases {
        assert_eq!(
            lines_needing_operator(&import_script(script).document),
            [reported],
            "{script}"
        );
    }
}

#[test]
fn an_exit_with_a_failure_still_keeps_the_node_from_joining() {
    assert_becomes(
        "set -e\na || exit 1\nCALL",
        ExpectedStages {
            on_failure: "stop",
            pre: "set -e\na || exit 1",
            post: "",
        },
    );
    assert_becomes(
        "a || exit\nb\nCALL\nc",
        ExpectedStages {
            on_failure: "stop",
            pre: "set +e\na || exit\nb\ntrue",
            post: "set +e\nc",
        },
    );
}

#[test]
fn a_powershell_exit_before_the_bootstrap_is_flagged() {
    let script = "<powershell>\nif (Test-Path C:\\a) { exit 0 }\n\
                  & \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\" -EKSClusterName prod\n</powershell>\n";
    let document = imported(script, Hints::default()).document;
    assert_eq!(lines_needing_operator(&document), ["exit 0"]);
}

#[test]
fn an_exit_that_never_skipped_the_bootstrap_is_carried_over() {
    let hints = Hints {
        os: Some(Os::Al2),
        mode: Some(AmiMode::Managed),
        ..Hints::default()
    };
    // In a managed AL2 group EKS bootstraps from a separate script, which these exits do not end.
    let document = imported("#!/bin/bash\na || exit 1\nexit 0\n", hints).document;
    assert_eq!(document.field_text(Key::OnFailure), "continue");
    assert_eq!(lines_needing_operator(&document), [""; 0]);
}

#[test]
fn a_script_that_could_affect_the_next_one_is_wrapped_in_a_subshell() {
    struct NeighboursCase {
        first: &'static str,
        second: &'static str,
    }

    let cases = [
        NeighboursCase {
            first: "PATH=/opt/bin",
            second: "ls",
        },
        NeighboursCase {
            first: "DIR=/a",
            second: "mkdir ${DIR:-/b}",
        },
        NeighboursCase {
            first: "for a in b; do c; done",
            second: "echo $a",
        },
        NeighboursCase {
            first: "ls() { a; }",
            second: "ls",
        },
        NeighboursCase {
            first: "source /a",
            second: "ls",
        },
    ];
    for NeighboursCase { first, second } in cases {
        let pre = import_eksctl_commands(&[first, second]).field_text(Key::Pre);
        assert_eq!(pre.trim_end(), format!("(\n{first}\n)\n{second}"));
    }

    // The second script does not read `A`, so no subshell is needed.
    let pre = import_eksctl_commands(&["A=1; echo $A", "ls"]).field_text(Key::Pre);
    assert_eq!(pre.trim_end(), "A=1; echo $A\nls");
}

#[test]
fn a_shebang_that_had_no_effect_is_dropped() {
    // On AL2023 eksctl does not run the command as a file of its own, so `#!` starts a mere
    // comment.
    for command in ["#!/bin/bash -e\nfalse", "#!/usr/bin/python3\nfalse"] {
        let pre = import_eksctl_commands(&[command]).field_text(Key::Pre);
        assert_eq!(pre.trim_end(), "false");
    }

    // In a managed AL2 group eksctl writes the command as a whole MIME part, so the shebang counts.
    let keys = r##"amiFamily: AmazonLinux2, preBootstrapCommands: ["#!/bin/bash -e\nfalse"]"##;
    let document = imported(&eksctl(keys), Hints::default()).document;
    assert_eq!(document.field_text(Key::Pre).trim_end(), "set -e\nfalse");
}

#[test]
fn a_variable_that_is_assigned_after_allexport_has_ended_is_not_exported() {
    for (on, off) in [
        ("set -a", "set +a"),
        ("set -o allexport", "set +o allexport"),
    ] {
        let script = format!("{on}\n{off}\nAWS_PROFILE=x\nCALL\nlast");
        let document = import_script(&script).document;

        assert_eq!(lines_needing_operator(&document), [""; 0], "{script}");
        assert_eq!(
            document.field_text(Key::Post).trim_end(),
            format!("{on}\n{off}\nlast")
        );
    }

    let document = import_script("set -a\nif x; then set +a; fi\nAWS_PROFILE=x\nCALL").document;
    assert_eq!(lines_needing_operator(&document), ["AWS_PROFILE=x"]);
}

#[test]
fn a_quote_in_an_argument_of_the_windows_bootstrap_is_kept() {
    for (typed, value) in [
        ("'it''s'", "it's"),
        ("'it''s so'", "it's so"),
        ("'a\"b'", "a\"b"),
    ] {
        let script = format!(
            "<powershell>\n& 'C:\\Start-EKSBootstrap.ps1' -EKSClusterName prod -ExcludedSnatCIDRs {typed}\n</powershell>"
        );
        let document = imported(&script, Hints::default()).document;

        let words = shell::split(&document.field_text(Key::BootstrapArgs), Backslash::IsText);
        assert_eq!(words.unwrap(), ["-ExcludedSnatCIDRs", value]);
    }
}
