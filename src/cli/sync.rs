//! `nodesmith sync`

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::folder::{self, Found};
use super::input::{Ignored, TerraformInputs};
use super::{Outcome, cores, output};
use crate::eks::tools::updates::Effect;
use crate::finding::{Finding, Rule, Severity};
use crate::preset::locate::{Located, locate};
use crate::preset::{self, Document, Key, Source};
use crate::read;
use crate::sync::{self, Change, GroupChange, Options, Request};
use crate::syntax::text;
use crate::system::files;

#[derive(clap::Args)]
pub struct Arguments {
    /// Presets, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Write nothing, and exit 1 if a file is stale
    #[arg(long)]
    check: bool,
    /// Also print what changes in each file
    #[arg(long)]
    diff: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Take over keys and files even where that loses something which the preset lacks
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    ignore: Ignored,
    #[command(flatten)]
    terraform: TerraformInputs,
    /// Let a preset name files outside its repository
    #[arg(long)]
    allow_outside: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// One array, with an item for each group
    Json,
}

/// The presets that were found.
#[derive(Default)]
struct Fleet {
    /// By the file that they write.
    files: BTreeMap<PathBuf, (Vec<Source>, Vec<Request>)>,
    without_a_file: usize,
    findings: Vec<Located>,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let Fleet { files, without_a_file, mut findings } = arguments.fleet()?;
    let (force, ignored) = (arguments.force, arguments.ignore.rules.clone());
    let options = Options { force, ignored, inputs: arguments.terraform.inputs()? };
    let files: Vec<_> = files.into_values().collect();
    let plan = |(_, requests): &(_, Vec<Request>)| {
        sync::plan(requests[0].destination.file(), requests, &options)
    };
    let mut changes = cores::each(&files, |run| run.iter().map(plan).collect())?;
    warn_of_second_providers(&mut changes);

    let rows: Vec<_> = (files.iter().zip(&changes))
        .flat_map(|((sources, _), change)| {
            sources.iter().zip(&change.groups).map(move |(source, group)| (source, change, group))
        })
        .collect();
    for (source, _, GroupChange { export, .. }) in &rows {
        // `check` has the notes, which would bury the rows here.
        let loud: Vec<_> =
            export.findings.iter().filter(|own| own.severity != Severity::Note).cloned().collect();
        findings.extend(locate(&loud, source, &export.preset.lineage, &[]));
    }
    let mut told = HashSet::new();
    findings.retain(|own| {
        told.insert((own.file.clone(), own.finding.line(), own.finding.message.clone()))
    });
    output::findings(&findings);
    rows.iter().for_each(|(_, change, group)| tell_of_takeover(change, group));
    let errors = findings.iter().filter(|own| own.finding.is_error()).count();
    if errors > 0 {
        output::print(if arguments.format == Format::Json { "[]\n" } else { "" })?;
        output::tell(&format!("Nothing was written, because of {}.", text::count(errors, "error")));
        return Ok(Outcome::Faulty);
    }

    let stale: Vec<_> = changes.iter().filter(|change| change.is_stale()).collect();
    if !arguments.check {
        stale.iter().try_for_each(|change| change.ensure_writable(arguments.force))?;
        cores::write_each(&stale, |change| change.write())?;
    }
    arguments.print(&rows, &stale)?;
    output::tell(&arguments.summary(changes.len(), stale.len(), without_a_file));
    Ok(if arguments.check && !stale.is_empty() { Outcome::Faulty } else { Outcome::Done })
}

pub fn tell_of_takeover(change: &Change, group: &GroupChange) {
    if !group.taken_over.is_empty() {
        let keys = text::join(
            group.taken_over.iter().map(|(key, line)| format!("{key} (line {line})")),
            ", ",
        );
        let sentence = format!(
            "In {}, the group {} hands these keys to nodesmith: {keys}.",
            change.path.display(),
            group.name
        );
        output::tell(&text::printable(&sentence));
    }
}

/// Two new files may each have the provider, which neither could see on the disk.
fn warn_of_second_providers(changes: &mut [Change]) {
    for position in 1..changes.len() {
        let (earlier, [change, ..]) = changes.split_at_mut(position) else { continue };
        let is_told = |group: &GroupChange| {
            group.export.findings.iter().any(|own| own.is_about(&Key::Provider.path()))
        };
        if let [group] = &mut change.groups[..]
            && change.before.is_empty()
            && !is_told(group)
        {
            let beside = earlier
                .iter()
                .rev()
                .take_while(|other| other.path.parent() == change.path.parent());
            let warning =
                sync::second_provider(&group.export, &change.path, &Vec::from_iter(beside));
            group.export.findings.extend(warning);
        }
    }
}

impl Arguments {
    fn fleet(&self) -> Result<Fleet> {
        let mut paths = Vec::new();
        for path in &self.paths {
            if !path.is_dir() {
                paths.push((path.clone(), true));
                continue;
            }
            let found = folder::search(path, self.allow_outside).into_iter();
            let is_toml = |found: &Found| found.path().extension().is_some_and(|own| own == "toml");
            paths.extend(found.filter(is_toml).map(|found| (found.path().to_owned(), false)));
        }
        let mut met = HashSet::new();
        paths.retain(|(path, _)| met.insert(files::resolved(path)));
        let opened = cores::each(&paths, |run| {
            run.iter().map(|(path, is_named)| self.open(path, *is_named)).collect()
        })?;
        let opened: Vec<_> =
            opened.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let documents = opened.iter().filter_map(|own| own.document.as_ref().ok());
        let bases: HashSet<_> = documents
            .flat_map(|own| own.lineage.bases())
            .filter_map(|base| base.source.origin.file.clone())
            .collect();
        let bases: HashSet<_> = bases.iter().map(|path| files::resolved(path)).collect();
        let mut fleet = Fleet::default();
        opened.into_iter().for_each(|preset| fleet.add(preset, &bases));
        Ok(fleet)
    }

    /// Nothing for a file that was only found, and is no preset.
    fn open(&self, path: &Path, is_named: bool) -> Result<Option<Opened>> {
        let mut source = match Source::read(path) {
            Err(_) if !is_named && !folder::speaks_of_nodes(path) => return Ok(None),
            source => source?,
        };
        source.origin.allow_outside = self.allow_outside;
        let is_a_preset = is_named || read::is_preset("", &source.text);
        Ok(is_a_preset.then(|| Opened { document: source.merged(), source, is_named }))
    }

    fn print(&self, rows: &[(&Source, &Change, &GroupChange)], stale: &[&Change]) -> Result<()> {
        let differences =
            || text::printable(&stale.iter().map(|change| change.difference()).collect::<String>());
        let cells = |(source, change, group): &(&Source, &Change, &GroupChange)| {
            let verdict = &group.verdict;
            [
                source.origin.label(),
                change.path.display().to_string(),
                group.name.clone(),
                verdict.effect.id().to_owned(),
                verdict.reason.clone(),
            ]
        };
        if self.format == Format::Json {
            let item = |[preset, file, group, effect, reason]: [String; 5]| json!({"preset": preset, "file": file, "group": group, "effect": effect, "reason": reason});
            // Standard output has to stay JSON.
            if self.diff {
                output::tell(&differences());
            }
            return output::print_json(&rows.iter().map(cells).map(item).collect());
        }
        let quiet = |row: &(&Source, &Change, &GroupChange)| {
            let [preset, file, group, effect, reason] = cells(row);
            [
                preset,
                file,
                group,
                effect,
                if row.2.verdict.effect == Effect::None { String::new() } else { reason },
            ]
        };
        let header = (!rows.is_empty())
            .then(|| ["PRESET", "FILE", "GROUP", "EFFECT", "REASON"].map(str::to_owned));
        let table =
            output::table(&Vec::from_iter(header.into_iter().chain(rows.iter().map(quiet))), 0);
        output::print(&if self.diff { differences() + &table } else { table })
    }

    fn summary(&self, files: usize, stale: usize, without_a_file: usize) -> String {
        let all = text::count(files, "file");
        let mut summary = match (files, stale) {
            (0, _) => "No preset here names a file in `export.output` or `export.into`, so nothing was compared.".to_owned(),
            (_, 0) => format!("Compared {all}: all current."),
            _ if self.check => format!("Compared {all}: {stale} stale. `nodesmith sync` writes them."),
            _ => format!("Wrote {stale} of {all}."),
        };
        if files > 0 && without_a_file > 0 {
            summary += &format!(
                " Passed over {} with no `export.output` or `export.into`.",
                text::count(without_a_file, "preset")
            );
        }
        summary
    }
}

struct Opened {
    source: Source,
    /// With its bases merged in.
    document: Result<Document, Box<Located>>,
    is_named: bool,
}

impl Fleet {
    fn add(&mut self, Opened { source, document, is_named }: Opened, bases: &HashSet<PathBuf>) {
        let document = match document {
            Ok(document) => document,
            Err(fault) => return self.findings.push(*fault),
        };
        let is_extended = source
            .origin
            .file
            .as_deref()
            .is_some_and(|file| bases.contains(&files::resolved(file)));
        let is_a_base = is_extended || (document.is_only_a_base() && !is_named);
        if is_a_base && !document.has_own_destination() && !document.lineage.is_broken() {
            return;
        }
        let (destination, mut faults) = preset::destination(&document);
        if let Some(destination) = destination {
            let (sources, requests) =
                self.files.entry(files::resolved(destination.file())).or_default();
            sources.push(source);
            return requests.push(Request { document, destination });
        }
        if faults.is_empty() && is_named {
            let finding = Finding::error(
                Rule::MissingValue,
                "this preset does not say where its export goes",
            );
            faults.push(
                finding
                    .help("set `export.output`, or `export.into` for a file of yours")
                    .at(Key::Output),
            );
        }
        self.without_a_file += 1;
        self.findings.extend(locate(&faults, &source, &document.lineage, &[]));
    }
}
