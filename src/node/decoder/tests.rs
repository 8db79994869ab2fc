use super::*;
use crate::boot::{OnFailure, Stage};
use crate::export::export;
use crate::preset::{Document, PresetOrigin};
use crate::read::{FileReading, Hints, Reader};

/// Exports a managed group's preset that has these tables, and decodes its one script.
fn decoded(os: &str, tables: &str) -> DecodedExport {
    let preset = format!("format = 1\nos = \"{os}\"\nami-mode = \"managed\"\n{tables}");
    let exported = export(&Document::parse(&preset, PresetOrigin::default()).unwrap());
    assert!(!exported.has_errors(), "{:?}", exported.findings);

    let reading = Reader::new(Hints::default()).read("file", None, exported.text.as_bytes());
    let Ok(FileReading::Groups(contents)) = reading else {
        panic!("the export was not read:\n{}", exported.text);
    };
    contents.groups[0].embedded.decoded[0].clone()
}

fn roles(decoded: &DecodedExport) -> Vec<(Stage, ScriptRole)> {
    let scripts = decoded.scripts.iter();
    scripts.map(|script| (script.stage, script.role)).collect()
}

#[test]
fn stages_variables_and_options_are_decoded_on_linux_and_windows() {
    let tables = r#"
[commands]
pre = "echo one"
post = "echo two"
pre-timeout = "2m"
on-failure = "continue"
env.COLOUR = "dark red"
env.TOKEN = { ssm = "/prod/token" }
"#;
    for os in ["al2023", "windows"] {
        let decoded = decoded(os, tables);
        assert_eq!(
            roles(&decoded),
            [
                (Stage::Pre, ScriptRole::MainCommands),
                (Stage::Post, ScriptRole::MainCommands)
            ]
        );
        assert_eq!(decoded.scripts[1].text.trim(), "echo two");

        let runner = decoded.runner.unwrap();
        assert_eq!(runner.time_limit(Stage::Pre), Some(120), "{os}");
        assert_eq!(runner.on_failure, OnFailure::Continue, "{os}");

        let variables = runner.variables.iter();
        let names_and_values: Vec<_> = variables
            .map(|variable| (variable.name.as_str(), variable.value.clone()))
            .collect();
        let expected = [
            ("COLOUR", VariableValue::Text("dark red".to_owned())),
            (
                "TOKEN",
                VariableValue::SsmParameter("/prod/token".to_owned()),
            ),
        ];
        assert_eq!(names_and_values, expected, "{os}");
    }
}

#[test]
fn setup_that_mentions_cfn_init_is_decoded_as_setup() {
    // With no `pre` commands the set-up is written to the file `pre`, so only its text shows its
    // role.
    let decoded = decoded(
        "al2023",
        "[[setup]]\ncommands = [\"echo no cfn-init here\"]\n",
    );
    assert_eq!(roles(&decoded), [(Stage::Pre, ScriptRole::Setup)]);
}

#[test]
fn commands_that_look_like_setup_stay_commands() {
    for commands in [
        "echo 'Set-up: disks'",
        "/opt/aws/bin/cfn-init -v -c mine --stack other",
    ] {
        let decoded = decoded("al2023", &format!("[commands]\npre = \"{commands}\"\n"));
        assert_eq!(
            roles(&decoded),
            [(Stage::Pre, ScriptRole::MainCommands)],
            "{commands}"
        );
    }
}
