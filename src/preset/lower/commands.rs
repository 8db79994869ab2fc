//! Lowers the `commands` table.

use toml_edit::Item;

use crate::eks::scaffolding::name_of_earlier_script;
use crate::eks::{Os, ids};
use crate::finding::{Finding, KeyPath, Rule, invalid_value_error};
use crate::preset::reader::{FieldReader, scalar};
use crate::preset::{Commands, EnvValue, Key, Stage, StageScript};
use crate::syntax::{duration, hcl};

const LONGEST_TIMEOUT_SECONDS: f64 = 86_400.0;

/// bash refuses to set these variables, or sets them back.
#[rustfmt::skip]
const KEPT_BY_BASH: [&str; 13] = [
    "BASHOPTS", "BASHPID", "BASH_VERSINFO", "EUID", "GROUPS", "IFS", "LINENO", "PPID", "PWD", "RANDOM",
    "SHELLOPTS", "UID", "_",
];

/// Reads and checks the preset's `[commands]` table. Invalid values are reported and left out.
pub fn lower(reader: &mut FieldReader, os: Os) -> Commands {
    Commands {
        scripts: Stage::ALL
            .iter()
            .flat_map(|stage| scripts(reader, *stage, os))
            .collect(),
        is_plain: reader.boolean(Key::Plain).unwrap_or(false),
        on_failure: reader.choice(Key::OnFailure).unwrap_or_default(),
        pre_timeout: reader.parse_value(Key::PreTimeout, timeout),
        post_timeout: reader.parse_value(Key::PostTimeout, timeout),
        console: reader.choice(Key::Console).unwrap_or_default(),
        post_waits_for: reader.choice(Key::PostWaitsFor).unwrap_or_default(),
        env: reader.map(Key::Env, |name, item| variable(name, item, os)),
        // Recipes fill in these two later.
        proxy_and_ca_env: Default::default(),
        proxy_script: None,
    }
}

/// Reads the scripts of one stage in the order in which they run: for `pre`, the list
/// `commands.earlier.pre` and then `commands.pre`. The last script is named after the stage, and
/// the others are numbered: `pre-1`, `pre-2`, `pre`.
fn scripts(reader: &mut FieldReader, stage: Stage, os: Os) -> Vec<StageScript> {
    let mut texts = Vec::new();
    for (path, item) in reader.items(stage.key_of_preceding_scripts()) {
        if let Some(text) = reader.script_at(&path, &item) {
            texts.push((path, text));
        }
    }
    if let Some(text) = reader.script(stage.key()) {
        texts.push((stage.key().path(), text));
    }

    let last_number = texts.len();
    let mut scripts = Vec::new();
    for (number, (source, mut text)) in (1..).zip(texts) {
        let name = if number == last_number {
            stage.to_string()
        } else {
            name_of_earlier_script(stage.id(), number)
        };
        if os == Os::Windows {
            text = without_powershell_tags(reader, &source, text);
        }
        scripts.push(StageScript {
            pipefail: Default::default(),
            stage,
            name,
            source,
            text,
        });
    }
    scripts
}

/// Strips the `<powershell>` tags from a script that is wrapped in exactly one pair of them, as
/// pasted EC2 user data is, and adds a note at the key `source`. Line numbers do not change.
fn without_powershell_tags(reader: &mut FieldReader, source: &KeyPath, script: String) -> String {
    let Some((before, rest)) = script.split_once("<powershell>") else {
        return script;
    };
    let Some(body) = rest.trim_end().strip_suffix("</powershell>") else {
        return script;
    };
    let is_wrapped_once = before.trim().is_empty() && !body.contains("</powershell>");
    if !is_wrapped_once {
        return script;
    }

    let message =
        "nodesmith drops the <powershell> tags around this script, because the export adds its own";
    let finding = Finding::note(Rule::Advice, message).help("remove the tags from the script");
    reader.findings.push(finding.at_key(source));
    format!("{before}{}\n", body.trim_end())
}

/// Parses a time such as `10m`, or a bare number of seconds, and returns it in whole seconds.
pub fn timeout(typed: &str) -> Result<u32, Finding> {
    let seconds = duration::seconds(typed).or_else(|| typed.parse().ok());
    match seconds {
        Some(seconds) if (1.0..=LONGEST_TIMEOUT_SECONDS).contains(&seconds) => {
            Ok(seconds.ceil() as u32)
        }
        _ => Err(invalid_value_error(
            typed,
            "a time from 1s to 24h",
            "write it as 90s, 10m or 1h",
        )),
    }
}

/// Checks that a script on `os` can set an environment variable of this name.
pub fn check_variable_name(name: &str, os: Os) -> Result<(), Finding> {
    // The rule is the same as for a Terraform name, except that `-` is not allowed.
    if !hcl::is_name(name) || name.contains('-') {
        let help = "use only letters, digits and `_` in the variable's name, and do not start the name with a digit";
        return Err(invalid_value_error(
            name,
            "a valid name for an environment variable",
            help,
        ));
    }
    if os != Os::Windows && KEPT_BY_BASH.contains(&name) {
        return Err(invalid_value_error(
            name,
            "a variable that bash lets you set",
            "choose another name",
        ));
    }
    Ok(())
}

/// Reads one entry of `commands.env`, which is text, `{ ssm = "/path" }` or `{ var = "name" }`.
fn variable(name: &str, item: &Item, os: Os) -> Result<EnvValue, Finding> {
    check_variable_name(name, os)?;
    let Some(reference) = item.as_table_like() else {
        return text_value(name, scalar(item, Key::Env)?, os);
    };

    let entries: Vec<_> = reference
        .iter()
        .map(|(kind, item)| (kind, item.as_str()))
        .collect();
    match entries[..] {
        [("ssm", Some(path))] => ids::ssm_path(path).map(EnvValue::SsmParameter),
        [("var", Some(variable))] => {
            if !hcl::is_variable_name(variable) {
                let help = "write the name alone, such as cache_url";
                return Err(invalid_value_error(
                    variable,
                    "a name for a Terraform variable",
                    help,
                ));
            }
            Ok(EnvValue::ToolVariable(variable.to_owned()))
        }
        _ => {
            let message = "the variable's value is neither text nor a reference to an SSM parameter or a Terraform variable";
            let help = "set the variable to text, to { ssm = \"/path\" } for an SSM parameter, or to { var = \"name\" } for a Terraform variable";
            Err(Finding::error(Rule::InvalidValue, message).help(help))
        }
    }
}

/// Checks the value of the environment variable `name`, where that value is plain text.
fn text_value(name: &str, value: String, os: Os) -> Result<EnvValue, Finding> {
    if value.contains('\0') {
        let message = "an environment variable cannot hold a NUL character (U+0000)";
        return Err(Finding::error(Rule::InvalidValue, message).help("remove that character"));
    }
    if hides_system_programs(name, &value, os) {
        let message = "this PATH leaves out the system's folders, and $PATH is not expanded here, so the system's programs would not be found";
        let help = "list every folder in PATH, including the system's, or extend PATH in your commands instead";
        return Err(Finding::error(Rule::InvalidValue, message).help(help));
    }
    Ok(EnvValue::Text(value))
}

/// Says whether the variable sets PATH to a value that leaves out `/usr/bin`, or PowerShell's
/// folder on Windows.
fn hides_system_programs(name: &str, value: &str, os: Os) -> bool {
    if os == Os::Windows {
        name.eq_ignore_ascii_case("PATH") && !value.to_lowercase().contains("windowspowershell")
    } else {
        name == "PATH" && !value.to_lowercase().contains("/usr/bin")
    }
}
