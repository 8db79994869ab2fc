//! Whatever text the operator types arrives unchanged, through every layer of quoting.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::{OsAndMode, cells, complete, errors, readers, with};
use crate::eks::{AmiMode, Os, Target};
use crate::export::export;
use crate::finding::Rule;
use crate::preset::{Document, Key, PresetOrigin};

#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "'", "\"", "'''", "$", "${", "%", "%{", "}", "$(", "`", "\\", "\\n", "\t", " ", "\n", "\n\n", "\n  \n",
    "\nEOF\n", "\nEOF2\n", "\nEOT\n", "\n  EOT\n", "<<", "#", ": ", "\n- ", "\n---\n", "|", "@FOLDER@", "#@CASES@\n",
    "{{", "~}", "x", "on",
];
#[rustfmt::skip]
const HAZARDS: &[&str] = &[
    "\n--NODESMITH\n", "\n--NODESMITH--\n", "\n--//\n", "\n--BOUNDARY\n", "MIME-Version: 1.0", "</powershell>",
    "</PowerShell>", "<persist>", "\n'@\n", "é", "e\u{301}", "✓", "日", "\u{2019}", "\u{1f600}", "\u{1b}", "\u{85}",
    "\u{2028}", "\rx", "\0",
];

/// Generates text that is hard to quote. Half of the texts avoid everything that makes nodesmith
/// use base64, so that plain quoting is tested as much as encoding.
fn awkward_text() -> impl Strategy<Value = String> {
    // The HCL library misreads these two once they are escaped. Terraform itself is tried on them
    // in the conformance suite.
    let is_readable = |text: &String| !text.contains("$${") && !text.contains("%%{");
    prop_oneof![
        text_from(PLAIN.to_vec()),
        text_from([PLAIN, HAZARDS].concat())
    ]
    .prop_filter("a doubled marker", is_readable)
}

/// Generates text by joining a few of the `pieces` at random.
fn text_from(pieces: Vec<&'static str>) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 1..12).prop_map(|chosen| chosen.concat())
}

/// Random text is rarely a valid script, so the errors of these rules are expected and ignored.
const ABOUT_THE_COMMANDS: [Rule; 5] = [
    Rule::HiddenFailure,
    Rule::ShellSyntax,
    Rule::WrongShell,
    Rule::SplitArguments,
    Rule::Unexpanded,
];

/// Says whether the target can run the operator's commands in this cell.
fn takes_commands(target: Target, (os, mode): OsAndMode) -> bool {
    match target {
        Target::Cloudposse => mode != AmiMode::SelfManaged,
        Target::InstanceManager => mode == AmiMode::SelfManaged,
        Target::Eksctl => (os, mode) != (Os::Windows, AmiMode::Custom),
        _ => true,
    }
}

/// Configures proptest to run this many cases, the same ones each time.
fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Serialises the preset to TOML and parses it again, as saving and reopening its file would.
fn saved_and_opened(document: &Document) -> Document {
    Document::parse(&document.to_string(), PresetOrigin::default()).unwrap()
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn any_pre_script_can_be_read_back_unchanged_from_the_export(
        text in awkward_text(),
        cell in select(Vec::from_iter(cells())),
        target in select(Target::ALL),
    ) {
        // The `x` keeps the script from being blank, which would unset the field.
        let script = format!("x {text}\n");
        let export =
            export(&saved_and_opened(&with(&complete(cell, target), &[(Key::Pre, &script)])));

        let mut rules: Vec<_> = export.errors().map(|finding| finding.rule).collect();
        rules.retain(|rule| !ABOUT_THE_COMMANDS.contains(rule));
        if !takes_commands(target, cell) {
            prop_assert!(rules.contains(&Rule::Unsupported), "{rules:?}");
        } else {
            prop_assert_eq!(rules, []);
            prop_assert!(readers::payloads(&export).iter().all(|payload| payload.is_ascii()));
            prop_assert_eq!(readers::pre_file(&readers::script(&export)), script);
        }
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[cfg(unix)]
    #[test]
    fn bash_reads_any_environment_value_back_unchanged(
        text in awkward_text().prop_filter("no NUL", |text| !text.contains('\0')),
    ) {
        let mut document =
            with(&complete((Os::Al2, AmiMode::Managed), Target::Terraform), &[(Key::Pre, "true")]);
        document.apply_set_flag(&Key::Env.path().key("V"), &text).unwrap();
        let script = readers::script(&export(&saved_and_opened(&document)));
        let line = script.lines().find(|line| line.starts_with("  export V=")).unwrap();
        let bash = std::process::Command::new("bash")
            .args(["-c", &format!("{line}; printf %s \"$V\"")])
            .output()
            .unwrap();
        prop_assert_eq!(String::from_utf8(bash.stdout).unwrap(), text);
    }

    #[test]
    fn any_string_survives_in_bottlerocket_toml_and_nodeconfig_yaml(
        text in awkward_text(),
        target in select(vec![Target::UserData, Target::Eksctl, Target::Terraform]),
    ) {
        let data = |path: &str| format!("{path} = {}", toml::Value::from(text.as_str()));
        let document = with(
            &complete((Os::Bottlerocket, AmiMode::SelfManaged), target),
            &[(Key::Bottlerocket, &data("motd"))],
        );
        let motd = |payload: &String| {
            Some(payload.parse::<toml::Table>().ok()?.get("settings")?["motd"].as_str()?.to_owned())
        };
        let payloads = readers::payloads(&export(&document));
        prop_assert!(
            payloads.contains(&text) || payloads.iter().filter_map(motd).any(|motd| motd == text)
        );

        let node_config = data("instance.environment.default.V");
        let document = with(
            &complete((Os::Al2023, AmiMode::SelfManaged), Target::UserData),
            &[(Key::NodeConfig, &node_config)],
        );
        let user_data = export(&document).text;
        prop_assert!(user_data.is_ascii());
        let part =
            mailparse::parse_mail(user_data.as_bytes()).unwrap().subparts[0].get_body().unwrap();
        let config: serde_yaml::Value = serde_yaml::from_str(&part).unwrap();
        prop_assert_eq!(
            config["spec"]["instance"]["environment"]["default"]["V"].as_str(),
            Some(text.as_str())
        );
    }

    #[test]
    fn any_tag_value_survives_and_no_description_breaks_the_file(
        text in awkward_text(),
        target in select(vec![Target::Eksctl, Target::Terraform]),
    ) {
        let mut document =
            with(&complete((Os::Al2023, AmiMode::Managed), target), &[(Key::Description, &text)]);
        document.apply_set_flag(&Key::Tags.path().key("k"), &text).unwrap();
        let export = export(&document);
        let tag = if target == Target::Eksctl {
            let file: serde_yaml::Value = serde_yaml::from_str(&export.text).unwrap();
            file["managedNodeGroups"][0]["tags"]["k"].as_str().unwrap().to_owned()
        } else {
            use hcl::eval::Evaluate;
            let file = hcl::parse(&export.text).unwrap();
            let tags = file
                .blocks()
                .flat_map(|block| block.body().attributes())
                .find(|attribute| attribute.key() == "tags")
                .unwrap();
            tags.expr().evaluate(&hcl::eval::Context::new()).unwrap().as_object().unwrap()["k"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        prop_assert_eq!(tag, text);
    }
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn a_preset_with_any_text_in_any_field_exports_the_same_after_saving(
        text in awkward_text(),
        key in select(Key::ALL),
        cell in select(Vec::from_iter(cells())),
        target in select(Target::ALL),
    ) {
        let document = with(&complete(cell, target), &[(key, &text)]);
        let mut reopened = saved_and_opened(&document);
        // The origin holds the preset's name, which comes from its file name and is in the export.
        reopened.origin = document.origin.clone();

        let before = export(&document);
        let after = export(&reopened);
        prop_assert_eq!(errors(&after), errors(&before));
        prop_assert_eq!(&after.text, &before.text);
        // No text makes an exporter lose a field, or write nothing without an error.
        prop_assert!(after.findings.iter().all(|finding| finding.rule != Rule::Unrouted));
        prop_assert!(after.has_errors() || after.target().is_raw_user_data() || !after.text.is_empty());
    }
}
