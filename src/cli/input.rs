//! The preset that a command works on, with what the flags change in it.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};
use clap::builder::{PossibleValue, PossibleValuesParser};

use super::output;
use crate::eks::{AmiMode, Kubernetes, Os, Target};
use crate::export::{self, Export};
use crate::finding::{Choice, Finding, KeyPath, Rule};
use crate::preset::locate::{Located, locate};
use crate::preset::{Document, Key, Origin, Source, cluster_file};
use crate::read::{Contents, FileReading, Hints, Inputs, Reader};
use crate::rules::AskBash;
use crate::system::files;
use crate::system::files::FileReach;
use crate::system::home::Home;

#[derive(clap::Args)]
#[group(id = "input")]
pub struct Arguments {
    /// A path (with a / or .toml), or the name of a saved or built-in preset
    pub preset: String,
    /// What to write it for [default: the preset's export.to, or userdata]
    #[arg(long, value_name = "TARGET", value_parser = one_of(Target::CHOICES), ignore_case = true)]
    pub to: Option<String>,
    /// Only the keys to paste into a group that already exists
    #[arg(long)]
    fragment: bool,
    /// Take the cluster's values from the output of `aws eks describe-cluster`; - is standard input
    #[arg(long, value_name = "FILE")]
    cluster_file: Option<PathBuf>,
    /// Change a field, such as bootstrap.max-pods=58; a list is replaced whole
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(KeyPath, String)>,
    #[command(flatten)]
    pub ignore: Ignored,
    /// Let { file = "..." } name a file outside the preset's repository
    #[arg(long)]
    pub allow_outside: bool,
}

#[derive(clap::Args)]
pub struct Ignored {
    /// Waive a rule; may be repeated, or a list with commas
    #[arg(long = "ignore", value_name = "RULE", value_delimiter = ',', value_parser = parsed::<Rule>)]
    pub rules: Vec<Rule>,
}

// What a file may not show. clap would take a doc comment for that of the command.
#[derive(clap::Args, Default)]
pub struct Facts {
    /// The nodes' OS
    #[arg(long, value_parser = parsed::<Os>, long_help = "The nodes' OS: al2023, al2, bottlerocket, windows or ubuntu")]
    pub os: Option<Os>,
    /// managed, custom or self-managed
    #[arg(long, value_name = "MODE", value_parser = parsed::<AmiMode>)]
    pub ami_mode: Option<AmiMode>,
    /// The nodes' version, such as 1.33, in place of any in the file
    #[arg(long, value_name = "VERSION", value_parser = parsed::<Kubernetes>)]
    kubernetes: Option<Kubernetes>,
    #[command(flatten)]
    pub terraform: TerraformInputs,
}

#[derive(clap::Args, Default)]
pub struct TerraformInputs {
    /// Values of Terraform's variables, as for `terraform plan`; may be repeated
    #[arg(long, value_name = "FILE")]
    var_file: Vec<PathBuf>,
    /// The value of one variable, which beats any in a file; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// The value of terraform.workspace
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
}

impl TerraformInputs {
    pub fn inputs(&self) -> Result<Inputs> {
        let mut inputs = Inputs::in_workspace(self.workspace.clone());
        self.var_file
            .iter()
            .try_for_each(|path| inputs.add_file(path))?;
        for typed in &self.var {
            let (name, value) = typed.split_once('=').context("write --var NAME=VALUE")?;
            inputs.add_value(name.trim(), value)?;
        }
        Ok(inputs)
    }
}

impl Facts {
    pub fn hints(&self, reach: FileReach) -> Hints {
        Hints {
            os: self.os,
            mode: self.ami_mode,
            kubernetes: self.kubernetes,
            reach,
        }
    }
}

pub fn one_of(choices: &'static [Choice]) -> PossibleValuesParser {
    choices
        .iter()
        .map(|choice| PossibleValue::new(choice.id).help(choice.about))
        .into()
}

pub fn parsed<T: FromStr<Err = Finding>>(typed: &str) -> Result<T, String> {
    typed
        .parse()
        .map_err(|finding: Finding| format!("{}; {}", finding.message, finding.help))
}

pub fn read(path: &Path, facts: &Facts, reach: FileReach) -> Result<FileReading> {
    let (name, bytes) = files::read_file_or_input(path)?;
    let mut reader = Reader::new(facts.hints(reach)).with_inputs(facts.terraform.inputs()?);
    reader.read(&name, Some(path).filter(|_| name != "-"), &bytes)
}

pub enum Subject {
    Preset(Source),
    Groups(Contents),
}

/// A file of any kind, or else a saved or built-in preset of that name.
pub fn open(wanted: &str, facts: &Facts, reach: FileReach) -> Result<Subject> {
    let (path, home) = (Path::new(wanted), Home::locate()?);
    let is_file = wanted == "-"
        || (path.exists()
            && (wanted.contains(['.', '/', '\\']) || Source::find(wanted, &home).is_err()));
    let mut source = match is_file.then(|| read(path, facts, reach)).transpose()? {
        Some(FileReading::Groups(contents))
            if facts.os.is_some() || !contents.may_be_a_preset(wanted) =>
        {
            return Ok(Subject::Groups(contents));
        }
        Some(FileReading::Preset(text)) => Source {
            origin: Origin::of_file(path),
            text,
        },
        _ => Source::find(wanted, &home)?,
    };
    source.origin.reach = reach;
    Ok(Subject::Preset(source))
}

fn assignment(typed: &str) -> Result<(KeyPath, String), String> {
    // A quoted key may hold an `=` of its own.
    let mut splits = typed
        .match_indices('=')
        .map(|(at, _)| (typed[..at].parse::<KeyPath>(), &typed[at + 1..]));
    let first = splits.clone().next().ok_or("write KEY=VALUE")?;
    let (path, value) = splits.find(|(path, _)| path.is_ok()).unwrap_or(first);
    Ok((path?, value.to_owned()))
}

fn assign(
    document: &mut Document,
    values: &[&(KeyPath, String)],
    elsewhere: &mut Vec<(KeyPath, String)>,
) -> Result<()> {
    for (path, value) in values {
        document
            .assign(path, value)
            .map_err(|cause| anyhow!("cannot use --set: {cause}"))?;
        elsewhere.push((path.clone(), format!("--set {path}")));
    }
    Ok(())
}

impl Arguments {
    /// `None` means that a syntax error was printed.
    pub fn prepare(&self, mut source: Source, facts: &Facts) -> Result<Option<Prepared>> {
        source.origin.reach = FileReach::from_flag(self.allow_outside);
        let mut document = match source.parse() {
            Ok(document) => document,
            Err(fault) => {
                output::findings(&[*fault]);
                return Ok(None);
            }
        };
        let mut elsewhere = Vec::new();
        let (layering, others): (Vec<_>, Vec<_>) = (self.set.iter())
            .partition(|(path, _)| matches!(Key::holding(path), Some(Key::Extends | Key::Unset)));
        assign(&mut document, &layering, &mut elsewhere)?;
        let mut document = document.merged().into_owned();
        facts
            .hints(FileReach::from_flag(self.allow_outside))
            .apply_to(&mut document);
        if let Some(file) = &self.cluster_file {
            let loaded = cluster_file::load(file, &mut document)?;
            elsewhere.extend(
                loaded
                    .keys
                    .into_iter()
                    .map(|key| (key.path(), file.display().to_string())),
            );
        }
        assign(&mut document, &others, &mut elsewhere)?;
        if let Some(target) = &self.to {
            document.set_text(Key::To, target);
        }
        if self.fragment {
            document.set_text(Key::Fragment, "true");
        }
        Ok(Some(Prepared {
            source,
            document,
            elsewhere,
        }))
    }
}

/// A preset with its bases and the flags in it.
pub struct Prepared {
    source: Source,
    pub document: Document,
    /// The values that flags gave, each with its flag.
    elsewhere: Vec<(KeyPath, String)>,
}

impl Prepared {
    pub fn export(&self, ignored: &[Rule]) -> Export {
        export::export_ignoring(&self.document, ignored, AskBash::InDoubt)
    }

    pub fn locate(&self, export: &Export) -> Vec<Located> {
        locate(
            &export.findings,
            &self.source,
            &self.document.lineage,
            &self.elsewhere,
        )
    }
}
