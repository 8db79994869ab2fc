//! The preset that a command works on, with what the flags change in it.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::builder::{PossibleValue, PossibleValuesParser};

use super::output;
use crate::eks::Target;
use crate::export::{self, Export};
use crate::finding::KeyPath;
use crate::preset::library::Source;
use crate::preset::locate::{Located, locate};
use crate::preset::{Key, cluster_file};
use crate::system::home::Home;

#[derive(clap::Args)]
#[group(id = "input")]
pub struct Arguments {
    /// A path (with a / or .toml), or the name of a saved or built-in preset
    preset: String,
    /// What to write it for [default: the preset's export.to, or userdata]
    #[arg(long, value_name = "TARGET", value_parser = targets(), ignore_case = true)]
    to: Option<String>,
    /// Only the keys to paste into a group that already exists
    #[arg(long)]
    fragment: bool,
    /// Take the cluster's values from the output of `aws eks describe-cluster`; - is standard input
    #[arg(long, value_name = "FILE")]
    cluster_file: Option<PathBuf>,
    /// Change a field, such as bootstrap.max-pods=58; a list is replaced whole
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(KeyPath, String)>,
    /// Let { file = "..." } name a file outside the preset's repository
    #[arg(long)]
    allow_outside: bool,
}

fn targets() -> PossibleValuesParser {
    Target::CHOICES.iter().map(|target| PossibleValue::new(target.id).help(target.about)).into()
}

fn assignment(typed: &str) -> Result<(KeyPath, String), String> {
    // A quoted key may hold an `=` of its own.
    let mut splits =
        typed.match_indices('=').map(|(at, _)| (typed[..at].parse::<KeyPath>(), &typed[at + 1..]));
    let first = splits.clone().next().ok_or("write KEY=VALUE")?;
    let (path, value) = splits.find(|(path, _)| path.is_ok()).unwrap_or(first);
    Ok((path?, value.to_owned()))
}

impl Arguments {
    /// The export with its findings in their places. `None` means that a syntax error was printed.
    pub fn export(&self) -> Result<Option<(Export, Vec<Located>)>> {
        let mut source = Source::find(&self.preset, &Home::locate()?)?;
        source.origin.allow_outside = self.allow_outside;
        let mut document = match source.parse() {
            Ok(document) => document,
            Err(fault) => {
                output::findings(&[*fault]);
                return Ok(None);
            }
        };
        let mut elsewhere = Vec::new();
        if let Some(file) = &self.cluster_file {
            let loaded = cluster_file::load(file, &mut document)?;
            elsewhere
                .extend(loaded.into_iter().map(|key| (key.path(), file.display().to_string())));
        }
        for (path, value) in &self.set {
            document.assign(path, value).map_err(|cause| anyhow!("cannot use --set: {cause}"))?;
            elsewhere.push((path.clone(), format!("--set {path}")));
        }
        if let Some(target) = &self.to {
            document.set_text(Key::To, target);
        }
        if self.fragment {
            document.set_text(Key::Fragment, "true");
        }
        let export = export::export(&document);
        let findings = locate(&export.findings, &source, &elsewhere);
        Ok(Some((export, findings)))
    }
}
