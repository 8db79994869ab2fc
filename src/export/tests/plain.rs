//! A plain script goes into the user data as it was typed.

use super::{OsAndMode, complete, errors, every_export, with};
use crate::eks::{AmiMode, Os, SIGNATURE, Target};
use crate::export::{Export, export};
use crate::preset::{Document, Key};
use crate::syntax::encoding;

const CUSTOM_AL2: OsAndMode = (Os::Al2, AmiMode::Custom);
const MANAGED_AL2023: OsAndMode = (Os::Al2023, AmiMode::Managed);

fn plain(cell: OsAndMode, target: Target, fields: &[(Key, &str)]) -> Document {
    let base = with(
        &complete(cell, target),
        &[(Key::Plain, "true"), (Key::OnFailure, "")],
    );
    with(&base, fields)
}

fn user_data(cell: OsAndMode, fields: &[(Key, &str)]) -> Export {
    export(&plain(cell, Target::UserData, fields))
}

#[test]
fn a_lone_script_gets_a_shebang_and_nothing_else() {
    let text = user_data(MANAGED_AL2023, &[(Key::Pre, "echo agent")]).text;
    assert!(
        text.contains("\n\n#!/bin/bash\necho agent\n\n--NODESMITH--\n"),
        "{text}"
    );

    let python = "#!/usr/bin/python3\nprint(1)\n";
    let text = user_data(MANAGED_AL2023, &[(Key::Pre, python)]).text;
    assert!(
        text.contains(&format!("\n\n{python}\n--NODESMITH--\n")),
        "{text}"
    );
}

#[test]
fn every_export_that_takes_commands_takes_a_plain_script() {
    for (cell, target) in every_export() {
        let usual = export(&with(&complete(cell, target), &[(Key::Pre, "echo agent")]));
        let export = export(&plain(cell, target, &[(Key::Pre, "echo agent")]));
        assert_eq!(
            export.has_errors(),
            usual.has_errors(),
            "{cell:?} {target}: {:?}",
            errors(&export)
        );
        if export.has_errors() || target == Target::UserDataBase64 {
            continue;
        }

        let expected = match cell.0 {
            Os::Bottlerocket => encoding::base64("#!/bin/bash\necho agent\n"),
            _ => "echo agent".to_owned(),
        };
        assert!(export.text.contains(&expected), "{}", export.text);
        assert!(
            !export.text.contains(&format!("# {SIGNATURE}.")),
            "{}",
            export.text
        );
    }
}

#[test]
fn only_a_script_that_could_disturb_the_next_gets_a_subshell() {
    let earlier = r##"["#!/bin/bash\necho one", "#!/bin/bash -e\ncd /srv"]"##;
    let text = user_data(
        CUSTOM_AL2,
        &[(Key::EarlierPre, earlier), (Key::Pre, "set -e\necho three")],
    )
    .text;
    let expected =
        "#!/bin/bash\necho one\n(\nset -e\ncd /srv\n)\nset -e\necho three\n\n/etc/eks/bootstrap.sh";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn an_exit_skips_the_bootstrap_only_after_a_failure() {
    let text = user_data(CUSTOM_AL2, &[(Key::Pre, "set -e\nmount -a\nexit 0")]).text;
    assert!(
        text.starts_with("#!/bin/bash\n(\nset -e\nmount -a\nexit 0\n)\n[ $? = 0 ] || exit 1\n"),
        "{text}"
    );

    let logged = "#!/bin/bash\nexec >/var/log/boot 2>&1\nmount -a || exit 1\n";
    assert!(
        user_data(CUSTOM_AL2, &[(Key::Pre, logged)])
            .text
            .starts_with(logged)
    );

    let windows = user_data((Os::Windows, AmiMode::SelfManaged), &[(Key::Pre, "exit 0")]);
    assert!(windows.has_errors());
}

#[test]
fn eksctl_gets_a_shebang_only_where_it_needs_one() {
    for (cell, needs_one) in [(MANAGED_AL2023, false), ((Os::Al2, AmiMode::Managed), true)] {
        let text = export(&plain(cell, Target::Eksctl, &[(Key::Pre, "echo agent")])).text;
        assert_eq!(text.contains("#!/bin/bash"), needs_one, "{text}");
    }
}

#[test]
fn what_needs_the_runner_or_an_encoding_is_refused() {
    #[rustfmt::skip]
    let refused = [
        (Key::Post, "true"), (Key::EveryBoot, "true"), (Key::Env, "A=b"), (Key::PreTimeout, "5m"),
        (Key::Console, "line"), (Key::OnFailure, "stop"), (Key::Modules, "ip_vs"), (Key::ProxyUrl, "http://proxy:3128"),
        (Key::Setup, Key::Setup.field().example), (Key::Pre, "echo \u{e9}"),
    ];
    for (key, typed) in refused {
        let export = user_data(MANAGED_AL2023, &[(Key::Pre, "true"), (key, typed)]);
        assert!(
            export.errors().any(|error| error.is_about(&key.path())),
            "{key}"
        );
    }

    let allowed = user_data(
        MANAGED_AL2023,
        &[(Key::Pre, "true"), (Key::OnFailure, "continue")],
    );
    assert_eq!(errors(&allowed), [""; 0]);
}

#[test]
fn the_boot_order_says_what_a_failure_does() {
    for (script, expected) in [
        ("set -e\ntrue", "does not join"),
        ("true", "joins even after"),
    ] {
        let steps = user_data(CUSTOM_AL2, &[(Key::Pre, script)]).boot_order;
        assert!(steps[0].detail.contains(expected), "{steps:?}");
    }
}
