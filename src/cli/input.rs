//! The preset that a command works on, with what the flags change in it.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};
use clap::builder::{PossibleValue, PossibleValuesParser};

use super::output;
use crate::eks::{AmiMode, Kubernetes, Os, Target};
use crate::export::{self, Export};
use crate::finding::{Choice, Finding, KeyPath, Rule};
use crate::preset::locate::{LocatedFinding, locate};
use crate::preset::{Document, Key, PresetOrigin, PresetSource, cluster_file};
use crate::read::{Contents, FileReading, Hints, Reader, TerraformValues};
use crate::rules::AskBash;
use crate::system::files::{self, FileReach};
use crate::system::home::Home;

#[derive(clap::Args)]
#[group(id = "input")]
pub struct Arguments {
    /// The path of a preset (containing / or ending in .toml), or the name of a saved or built-in
    /// one
    pub preset: String,
    /// The tool or format to export for [default: the preset's export.to, or userdata]
    #[arg(long, value_name = "TARGET", value_parser = one_of(Target::CHOICES), ignore_case = true)]
    pub to: Option<String>,
    /// Export only the keys to paste into a node group that already exists
    #[arg(long)]
    fragment: bool,
    /// Take the cluster's values from the output of `aws eks describe-cluster`; - is standard input
    #[arg(long, value_name = "FILE")]
    cluster_file: Option<PathBuf>,
    /// Override a field of the preset, such as bootstrap.max-pods=58; a list is replaced whole
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_field_override)]
    set: Vec<FieldOverride>,
    #[command(flatten)]
    pub ignore: IgnoredRules,
    /// Allow the preset to read files outside its repository, as with { file = "..." }
    #[arg(long)]
    allow_outside: bool,
}

#[derive(clap::Args)]
pub struct IgnoredRules {
    /// Ignore the findings of this rule; repeat the flag or use commas for several
    #[arg(long = "ignore", value_name = "RULE", value_delimiter = ',', value_parser = parsed::<Rule>)]
    pub rules: Vec<Rule>,
}

// These flags supply what a file may omit. This is no doc comment, because clap would print one
// as the summary of the command.
#[derive(clap::Args, Default)]
pub struct NodeFlags {
    /// The nodes' OS, if the file does not show it
    #[arg(long, value_parser = parsed::<Os>, long_help = "The nodes' OS, if the file does not show it: al2023, al2, bottlerocket, windows or ubuntu")]
    pub os: Option<Os>,
    /// The kind of node group: managed (on EKS's AMI), custom (managed, on your AMI) or
    /// self-managed
    #[arg(long, value_name = "MODE", value_parser = parsed::<AmiMode>)]
    pub ami_mode: Option<AmiMode>,
    /// The nodes' Kubernetes version, such as 1.33; overrides the version in the file
    #[arg(long, value_name = "VERSION", value_parser = parsed::<Kubernetes>)]
    kubernetes: Option<Kubernetes>,
    #[command(flatten)]
    pub terraform: TerraformInputs,
}

#[derive(clap::Args, Default)]
pub struct TerraformInputs {
    /// Read Terraform variables from this file, as `terraform plan` does; may be repeated
    #[arg(long, value_name = "FILE")]
    var_file: Vec<PathBuf>,
    /// Set one Terraform variable, overriding any --var-file; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// The value of terraform.workspace
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
}

impl TerraformInputs {
    /// Collects Terraform's variables and workspace from the flags. A `--var` overrides a
    /// `--var-file`.
    pub fn inputs(&self) -> Result<TerraformValues> {
        let mut inputs = TerraformValues::in_workspace(self.workspace.clone());
        for path in &self.var_file {
            inputs.add_file(path)?;
        }
        for typed in &self.var {
            let (name, value) = typed
                .split_once('=')
                .context("a value of --var has no `=`; write --var NAME=VALUE")?;
            inputs.add_value(name.trim(), value)?;
        }
        Ok(inputs)
    }
}

impl NodeFlags {
    /// Packs `--os`, `--ami-mode` and `--kubernetes` for the file reader. `file_reach` says whether
    /// it may follow paths outside the repository.
    pub fn hints(&self, file_reach: FileReach) -> Hints {
        Hints {
            os: self.os,
            mode: self.ami_mode,
            kubernetes: self.kubernetes,
            file_reach,
        }
    }

    /// Creates a file reader that uses these flags, including the Terraform variables.
    pub fn reader(&self, reach: FileReach) -> Result<Reader> {
        Ok(Reader::new(self.hints(reach)).with_terraform_inputs(self.terraform.inputs()?))
    }
}

/// Makes a parser for clap that takes the id of one of `choices`, and lists them in `--help`.
pub fn one_of(choices: &'static [Choice]) -> PossibleValuesParser {
    choices
        .iter()
        .map(|choice| PossibleValue::new(choice.id).help(choice.about))
        .into()
}

/// Parses a flag's value for clap. The error is the finding's message, followed by its help.
pub fn parsed<T: FromStr<Err = Finding>>(typed: &str) -> Result<T, String> {
    typed
        .parse()
        .map_err(|finding: Finding| format!("{}; {}", finding.message, finding.help))
}

/// Reads the file at `path`, or standard input if that is `-`.
pub fn read(path: &Path, node_flags: &NodeFlags, reach: FileReach) -> Result<FileReading> {
    let (name, bytes) = files::read_file_or_stdin(path)?;
    let path_on_disk = if name == "-" { None } else { Some(path) };
    node_flags.reader(reach)?.read(&name, path_on_disk, &bytes)
}

/// What an argument that may be a preset or any other file turned out to be.
pub enum PresetOrGroups {
    Preset(PresetSource),
    Groups(Contents),
}

/// Opens a command-line argument that may be a preset or a file with node groups. `wanted` is a
/// path, `-` for standard input, or the name of a saved or built-in preset.
pub fn open(wanted: &str, node_flags: &NodeFlags, reach: FileReach) -> Result<PresetOrGroups> {
    let path = Path::new(wanted);
    let home = Home::locate()?;
    let as_preset = |mut source: PresetSource| {
        source.origin.reach = reach;
        PresetOrGroups::Preset(source)
    };

    if !names_a_file(wanted, &home) {
        return Ok(as_preset(PresetSource::find(wanted, &home)?));
    }
    match read(path, node_flags, reach)? {
        FileReading::Preset(text) => {
            let origin = PresetOrigin::of_file(path);
            Ok(as_preset(PresetSource { origin, text }))
        }
        FileReading::Groups(contents) => {
            // An incomplete preset can look like user data. It is read as a preset, unless the
            // operator has passed `--os`, which is how to have it read as that OS's user data.
            if node_flags.os.is_none() && contents.may_be_a_preset(wanted) {
                Ok(as_preset(PresetSource::find(wanted, &home)?))
            } else {
                Ok(PresetOrGroups::Groups(contents))
            }
        }
    }
}

/// Says whether `wanted` means standard input or an existing file. A bare word means a file only if
/// no preset has that name.
fn names_a_file(wanted: &str, home: &Home) -> bool {
    if wanted == "-" {
        return true;
    }
    if !Path::new(wanted).exists() {
        return false;
    }
    wanted.contains(['.', '/', '\\']) || PresetSource::find(wanted, home).is_err()
}

/// One `--set KEY=VALUE`.
#[derive(Clone)]
struct FieldOverride {
    path: KeyPath,
    value: String,
}

impl FieldOverride {
    /// Says whether this `--set` changes `extends` or `unset`. Those control what the preset
    /// inherits, so they must be applied before its base presets are merged in.
    fn affects_the_bases(&self) -> bool {
        matches!(Key::containing(&self.path), Some(Key::Extends | Key::Unset))
    }
}

/// Parses `KEY=VALUE`. A quoted key may hold an `=` of its own, so the text is split at the first
/// `=` that has a valid key before it.
fn parse_field_override(typed: &str) -> Result<FieldOverride, String> {
    let mut first_error = None;
    for (offset, _) in typed.match_indices('=') {
        match typed[..offset].parse::<KeyPath>() {
            Ok(path) => {
                let value = typed[offset + 1..].to_owned();
                return Ok(FieldOverride { path, value });
            }
            Err(error) => {
                first_error.get_or_insert(error);
            }
        }
    }
    Err(first_error
        .unwrap_or("write KEY=VALUE, such as bootstrap.max-pods=58")
        .to_owned())
}

/// Applies `--set KEY=VALUE` flags to the preset. Each key is recorded in `flag_origins`, so that a
/// finding about it can point at the flag.
fn apply_overrides(
    document: &mut Document,
    overrides: &[&FieldOverride],
    flag_origins: &mut Vec<(KeyPath, String)>,
) -> Result<()> {
    for FieldOverride { path, value } in overrides {
        document
            .apply_set_flag(path, value)
            .map_err(|cause| anyhow!("cannot use --set: {cause}"))?;
        flag_origins.push((path.clone(), format!("--set {path}")));
    }
    Ok(())
}

impl Arguments {
    /// Returns whether the preset may read files outside its repository, as set by
    /// `--allow-outside`.
    pub fn reach(&self) -> FileReach {
        FileReach::from_flag(self.allow_outside)
    }

    /// Parses the preset, merges in the presets that it extends, and applies the flags. If the
    /// preset has a syntax error, this prints it and returns `None`.
    pub fn prepare(
        &self,
        mut source: PresetSource,
        node_flags: &NodeFlags,
    ) -> Result<Option<PreparedPreset>> {
        source.origin.reach = self.reach();
        let document = match source.parse() {
            Ok(document) => document,
            Err(fault) => {
                output::print_findings_to_stderr(&[*fault]);
                return Ok(None);
            }
        };

        self.merge_and_apply_flags(source, document, node_flags)
            .map(Some)
    }

    /// Merges the presets that `document` extends into it, and applies flags such as `--set`,
    /// `--os` and `--cluster-file`. `source` is the text that `document` was parsed from.
    fn merge_and_apply_flags(
        &self,
        source: PresetSource,
        mut document: Document,
        node_flags: &NodeFlags,
    ) -> Result<PreparedPreset> {
        let mut flag_origins = Vec::new();
        let (before_merging, after_merging): (Vec<_>, Vec<_>) =
            self.set.iter().partition(|field| field.affects_the_bases());
        apply_overrides(&mut document, &before_merging, &mut flag_origins)?;
        let mut document = document.merged().into_owned();

        // Each of these steps overrides those before it.
        node_flags.hints(self.reach()).apply_to(&mut document);
        if let Some(file) = &self.cluster_file {
            let cluster = cluster_file::load(file, &mut document)?;
            for key in cluster.keys {
                flag_origins.push((key.path(), file.display().to_string()));
            }
        }
        apply_overrides(&mut document, &after_merging, &mut flag_origins)?;
        if let Some(target) = &self.to {
            document.set_text(Key::To, target);
        }
        if self.fragment {
            document.set_text(Key::Fragment, "true");
        }

        Ok(PreparedPreset {
            source,
            document,
            flag_origins,
        })
    }
}

/// A preset with its bases merged in and the flags applied.
pub struct PreparedPreset {
    source: PresetSource,
    pub document: Document,
    /// Each key that a flag has set is paired with the flag or the file that gave its value.
    flag_origins: Vec<(KeyPath, String)>,
}

impl PreparedPreset {
    /// Exports the preset, and leaves out the findings of the `ignored` rules.
    pub fn export(&self, ignored: &[Rule]) -> Export {
        export::export_ignoring(&self.document, ignored, AskBash::InDoubt)
    }

    /// Points each finding of the export at the file or the flag that its value came from.
    pub fn locate_findings(&self, export: &Export) -> Vec<LocatedFinding> {
        locate(
            &export.findings,
            &self.source,
            &self.document.lineage,
            &self.flag_origins,
        )
    }
}
