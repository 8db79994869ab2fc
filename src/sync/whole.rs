//! An export that has a file to itself.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::effect::{self, Verdict};
use super::{Change, GroupChange, Options, Request};
use crate::export::{self, Export, compare};
use crate::finding::{Finding, Rule};
use crate::preset::Key;
use crate::rules::AskBash;
use crate::syntax::text;
use crate::system::files;

pub fn plan(path: &Path, request: &Request, options: &Options) -> Change {
    let mut export = export::export_ignoring(&request.document, &options.ignored, AskBash::InDoubt);
    let saved = path.exists().then(|| files::read_text(path).unwrap_or_default());
    // A checkout on Windows changes the line ends, and nothing else.
    let earlier = saved.as_deref().map(text::unix_lines);
    let is_current = earlier.as_deref().is_some_and(|earlier| export.is_current(earlier));
    let risk = if path.is_dir() { Some("is a folder") } else { None };
    let risk = risk
        .or_else(|| (!is_current && !options.force).then(|| compare::risk_of_replacing(path))?);
    let needs_force = risk.is_some() && !path.is_dir() && !export.has_errors();
    if let Some(risk) = risk {
        let help = "name another file; for one group of a file of yours use `export.into`; or pass --force";
        let finding = Finding::error(Rule::Conflict, format!("{} {risk}", path.display()));
        export.findings.insert(0, finding.help(help).at(Key::Output));
    }
    if !is_current {
        export.findings.extend(second_provider(&export, path, &[]));
    }
    let verdict = match &earlier {
        _ if is_current || export.has_errors() => Verdict::current(),
        Some(earlier) => effect::between_exports(earlier, &export),
        None => Verdict::created(),
    };
    let before = saved.unwrap_or_default();
    let after = if is_current { before.clone() } else { export.text.clone() };
    let name = export.preset.group.name.clone();
    let group = GroupChange { export, name, verdict, taken_over: Vec::new(), needs_force };
    Change { path: path.to_owned(), before, after, groups: vec![group] }
}

/// For a file that one preset wants whole, and another writes too.
pub fn contested(path: &Path, requests: &[Request]) -> Change {
    let presets = text::join(requests.iter().map(|request| request.document.origin.label()), ", ");
    let message = format!("another preset writes to {} too; they are {presets}", path.display());
    let help = "give each `export.output` a file of its own";
    Change::refused(path, requests, &Finding::error(Rule::Conflict, message).help(help))
}

/// The warning for an export that would configure the aws provider a second time in the folder of
/// `path`. `others` are the changes that will be written with it.
pub fn second_provider(export: &Export, path: &Path, others: &[&Change]) -> Option<Finding> {
    if !export.target().is_terraform() || !configures_aws(&export.text) {
        return None;
    }
    let folder = files::folder_of(path);
    let planned = others.iter().filter(|other| files::folder_of(&other.path) == folder);
    let planned =
        planned.filter(|other| configures_aws(&other.after)).map(|other| other.path.clone());
    let saved = files::named_in(folder, |name| name.ends_with(".tf")).into_iter();
    let saved =
        saved.filter(|other| files::read_text(other).is_ok_and(|text| configures_aws(&text)));
    let other = planned.chain(saved).find(|other| other.file_name() != path.file_name())?;
    let message = format!(
        "{} configures the aws provider already, so `terraform init` fails on this second block",
        files::direct(&other).display()
    );
    let help = "set `export.terraform.provider` to false";
    Some(Finding::warning(Rule::Conflict, message).help(help).at(Key::Provider))
}

/// A block with an alias is another configuration.
fn configures_aws(terraform: &str) -> bool {
    static BLOCK: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?ms)^provider\s+"?aws"?\s*\{([^\n]*\}|.*?^\})"#).ok());
    let has_alias =
        |block: &str| block.split(['\n', '{']).any(|line| line.trim_start().starts_with("alias"));
    let blocks = terraform.contains("provider").then_some(&BLOCK).and_then(|block| block.as_ref());
    blocks.is_some_and(|block| block.find_iter(terraform).any(|found| !has_alias(found.as_str())))
}
