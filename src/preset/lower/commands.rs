//! Lowers the `commands` table.

use toml_edit::Item;

use crate::eks::scaffolding::earlier_script;
use crate::eks::{Os, ids};
use crate::finding::{Finding, KeyPath, Rule, invalid};
use crate::preset::reader::{FieldReader, scalar};
use crate::preset::{Commands, EnvValue, Key, Stage, StageScript};
use crate::syntax::{duration, hcl};

const LONGEST_TIMEOUT: f64 = 86_400.0;

/// bash refuses to set these, or sets them back.
#[rustfmt::skip]
const KEPT_BY_BASH: [&str; 13] = [
    "BASHOPTS", "BASHPID", "BASH_VERSINFO", "EUID", "GROUPS", "IFS", "LINENO", "PPID", "PWD", "RANDOM",
    "SHELLOPTS", "UID", "_",
];

pub fn lower(reader: &mut FieldReader, os: Os) -> Commands {
    Commands {
        scripts: Stage::ALL
            .iter()
            .flat_map(|stage| scripts(reader, *stage, os))
            .collect(),
        on_failure: reader.choice(Key::OnFailure).unwrap_or_default(),
        pre_timeout: reader.one(Key::PreTimeout, timeout),
        post_timeout: reader.one(Key::PostTimeout, timeout),
        console: reader.choice(Key::Console).unwrap_or_default(),
        post_waits_for: reader.choice(Key::PostWaitsFor).unwrap_or_default(),
        env: reader.map(Key::Env, |name, item| variable(name, item, os)),
        shared_env: Default::default(),
        proxy_script: None,
    }
}

fn scripts(reader: &mut FieldReader, stage: Stage, os: Os) -> Vec<StageScript> {
    let mut typed = Vec::new();
    for (path, item) in reader.items(stage.earlier_key()) {
        typed.extend(reader.script_at(&path, &item).map(|text| (path, text)));
    }
    typed.extend(
        reader
            .script(stage.key())
            .map(|text| (stage.key().path(), text)),
    );
    let count = typed.len();
    let script = |((source, text), number): ((KeyPath, String), usize)| StageScript {
        stage,
        name: if number == count {
            stage.to_string()
        } else {
            earlier_script(stage.id(), number)
        },
        text: if os == Os::Windows {
            untagged(reader, &source, text)
        } else {
            text
        },
        source,
    };
    typed.into_iter().zip(1..).map(script).collect()
}

/// Drops the tags that people paste along with a Windows script. Its lines keep their numbers.
fn untagged(reader: &mut FieldReader, source: &KeyPath, script: String) -> String {
    let Some((before, rest)) = script.split_once("<powershell>") else {
        return script;
    };
    match rest.trim_end().strip_suffix("</powershell>") {
        Some(body) if before.trim().is_empty() && !body.contains("</powershell>") => {
            let message =
                "the <powershell> tags around this script are left out: the export has its own";
            reader.findings.push(
                Finding::note(Rule::Advice, message)
                    .help("remove them")
                    .at_key(source),
            );
            format!("{before}{}\n", body.trim_end())
        }
        _ => script,
    }
}

pub fn timeout(typed: &str) -> Result<u32, Finding> {
    let seconds = duration::seconds(typed).or_else(|| typed.parse().ok());
    let seconds = seconds.filter(|seconds| (1.0..=LONGEST_TIMEOUT).contains(seconds));
    let help = "write it as 90s, 10m or 1h";
    seconds
        .map(|seconds| seconds.ceil() as u32)
        .ok_or_else(|| invalid(typed, "a time from 1s to 24h", help))
}

pub fn variable_name(name: &str, os: Os) -> Result<(), Finding> {
    if !hcl::is_name(name) || name.contains('-') {
        let help = "use letters, digits and `_`, and no digit first";
        return Err(invalid(name, "a name for a variable", help));
    }
    if os != Os::Windows && KEPT_BY_BASH.contains(&name) {
        return Err(invalid(
            name,
            "a variable that bash lets you set",
            "choose another name",
        ));
    }
    Ok(())
}

fn variable(name: &str, item: &Item, os: Os) -> Result<EnvValue, Finding> {
    variable_name(name, os)?;
    let Some(reference) = item.as_table_like() else {
        return text_value(name, scalar(item, Key::Env)?, os);
    };
    let mut entries = reference.iter().map(|(kind, item)| (kind, item.as_str()));
    match (entries.next(), entries.next()) {
        (Some(("ssm", Some(path))), None) => ids::ssm_path(path).map(EnvValue::Parameter),
        (Some(("var", Some(name))), None) if hcl::is_variable_name(name) => {
            Ok(EnvValue::Variable(name.to_owned()))
        }
        (Some(("var", Some(name))), None) => Err(invalid(
            name,
            "a name for a Terraform variable",
            "write the name alone, such as cache_url",
        )),
        _ => Err(
            Finding::error(Rule::InvalidValue, "this is neither text nor a reference")
                .help("write text, { ssm = \"/path\" } or { var = \"name\" }"),
        ),
    }
}

fn text_value(name: &str, value: String, os: Os) -> Result<EnvValue, Finding> {
    let fault = |message, help| Err(Finding::error(Rule::InvalidValue, message).help(help));
    let needed = if os == Os::Windows {
        "windowspowershell"
    } else {
        "/usr/bin"
    };
    if value.contains('\0') {
        fault("a variable cannot hold U+0000", "remove it")
    } else if name.eq_ignore_ascii_case("PATH")
        && (os == Os::Windows || name == "PATH")
        && !value.to_lowercase().contains(needed)
    {
        fault(
            "values are not expanded, so this PATH would hide the system's programs",
            "list every folder, or extend PATH in your commands",
        )
    } else {
        Ok(EnvValue::Text(value))
    }
}
