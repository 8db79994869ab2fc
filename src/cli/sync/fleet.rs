//! Finds the presets under some paths, and the files that they name.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cli::cores;
use crate::cli::folder::{self, Found};
use crate::finding::{Finding, Rule};
use crate::preset::locate::{Located, locate};
use crate::preset::{self, Destination, Document, Key, Origin, Source};
use crate::read;
use crate::sync::{Change, Planner, Request};
use crate::system::files;

/// A file that cannot be read may be a preset if it has one of these words in it.
const WORDS_OF_A_PRESET: [&str; 4] = ["ami-mode", "extends", "[export]", "export."];

#[derive(Default)]
pub struct Fleet {
    /// The files of one folder stand together.
    pub files: Vec<KeptFile>,
    /// The presets that name no file, and that no other extends.
    pub without_a_file: Vec<Origin>,
    /// How many presets serve only others.
    pub bases: usize,
    /// What else is in the folders that were searched, and may hold text of ours.
    pub other_files: Vec<PathBuf>,
    pub findings: Vec<Located>,
}

/// The presets that name one file. Each source has its request at the same position.
#[derive(Default)]
pub struct KeptFile {
    pub sources: Vec<Source>,
    requests: Vec<Request>,
}

/// A file that may be a preset.
struct Candidate {
    path: PathBuf,
    /// The operator named it, so it has to be a preset.
    is_named: bool,
}

enum Opened {
    Preset(Box<OpenPreset>),
    /// It may be a preset, and cannot be taken for one.
    Doubtful(Located),
    Foreign,
}

struct OpenPreset {
    source: Source,
    /// With its bases merged in.
    document: Result<Document, Box<Located>>,
    is_named: bool,
}

impl KeptFile {
    pub fn plan(&self, planner: &mut Planner) -> Change {
        planner.plan(self.requests[0].destination.file(), &self.requests)
    }
}

impl Fleet {
    pub fn find(paths: &[PathBuf], allow_outside: bool) -> Result<Self> {
        let mut fleet = Self::default();
        let candidates = fleet.search(paths, allow_outside);
        let opened = cores::each(&candidates, |candidates| {
            candidates
                .iter()
                .map(|candidate| open(candidate, allow_outside))
                .collect()
        })?;

        let mut presets = Vec::new();
        for file in opened {
            match file? {
                Opened::Preset(preset) => presets.push(*preset),
                Opened::Doubtful(warning) => fleet.findings.push(warning),
                Opened::Foreign => {}
            }
        }

        let extended = extended_files(&presets);
        let mut by_folder_and_file: BTreeMap<_, KeptFile> = BTreeMap::new();
        for preset in presets {
            if let Some((source, request)) = fleet.request_of(preset, &extended) {
                let path = files::resolved(request.destination.file());
                let folder = files::folder_of(&path).to_owned();
                let file = by_folder_and_file.entry((folder, path)).or_default();
                file.sources.push(source);
                file.requests.push(request);
            }
        }
        fleet.files = by_folder_and_file.into_values().collect();
        Ok(fleet)
    }

    fn search(&mut self, paths: &[PathBuf], allow_outside: bool) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for path in paths {
            if !path.is_dir() {
                candidates.push(Candidate {
                    path: path.clone(),
                    is_named: true,
                });
                continue;
            }
            for found in folder::search(path, allow_outside) {
                match found {
                    Found::File(path) if is_toml(&path) => {
                        candidates.push(Candidate {
                            path,
                            is_named: false,
                        });
                    }
                    Found::File(path) => self.other_files.push(path),
                    Found::Hidden(path, cause) if is_toml(&path) || path.is_dir() => {
                        let message = format!("any preset here was not read: {cause}");
                        self.findings.push(not_read(
                            &path,
                            &message,
                            "mend that, or name it in .ignore",
                        ));
                    }
                    Found::Hidden(..) => {}
                }
            }
        }

        let mut met = HashSet::new();
        candidates.retain(|candidate| met.insert(files::resolved(&candidate.path)));
        candidates
    }

    /// Nothing for a preset that writes no file. That is counted, or reported.
    fn request_of(
        &mut self,
        OpenPreset {
            source,
            document,
            is_named,
        }: OpenPreset,
        extended: &HashSet<PathBuf>,
    ) -> Option<(Source, Request)> {
        let document = document.map_err(|fault| self.findings.push(*fault)).ok()?;
        let (destination, mut faults) = preset::destination(&document);

        let file = source.origin.file.as_deref();
        let is_extended = file.is_some_and(|file| extended.contains(&files::resolved(file)));
        let may_be_only_a_base = (is_extended || (document.is_only_a_base() && !is_named))
            && !document.has_own_destination()
            && !document.lineage.is_broken();
        // Whether the file has a group for such a preset shows only once the file is read.
        let may_have_a_group =
            matches!(destination, Some(Destination::Into { .. })) && !document.is_only_a_base();
        if may_be_only_a_base && !may_have_a_group {
            self.add_base(&source, &document, is_extended);
            return None;
        }

        if let Some(destination) = destination {
            return Some((
                source,
                Request {
                    document,
                    destination,
                    may_be_only_a_base,
                },
            ));
        }
        if faults.is_empty() && is_named {
            let message = "this preset does not say where its export goes";
            let help = "set `export.output`, or `export.into` for a file of yours";
            faults.push(
                Finding::error(Rule::MissingValue, message)
                    .help(help)
                    .at(Key::Output),
            );
        }
        self.findings
            .extend(locate(&faults, &source, &document.lineage, &[]));
        self.without_a_file.push(source.origin);
        None
    }

    /// A file that nothing extends may lack its OS only because `extends` or `os` is misspelt.
    fn add_base(&mut self, source: &Source, document: &Document, is_extended: bool) {
        self.bases += 1;
        if !is_extended && !document.text(Key::Into).is_empty() {
            let mut faults = preset::lower(document).1;
            faults.retain(|fault| fault.rule == Rule::UnknownKey);
            self.findings
                .extend(locate(&faults, source, &document.lineage, &[]));
        }
    }
}

fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn open(Candidate { path, is_named }: &Candidate, allow_outside: bool) -> Result<Opened> {
    let mut source = match Source::read(path) {
        Err(_) if !is_named && !may_be_a_preset(path) => return Ok(Opened::Foreign),
        source => source?,
    };
    source.origin.allow_outside = allow_outside;

    if !is_named && !read::is_preset("", &source.text) {
        match resemblance(&source.text) {
            Resemblance::None => return Ok(Opened::Foreign),
            Resemblance::Slight => {
                let message =
                    "this file has an `export` table as a preset does, but was not read as one";
                let help = "name it on the command line to see its faults; if it is no preset, name it in .ignore";
                return Ok(Opened::Doubtful(not_read(path, message, help)));
            }
            Resemblance::Strong => {}
        }
    }
    Ok(Opened::Preset(Box::new(OpenPreset {
        document: source.merged(),
        source,
        is_named: *is_named,
    })))
}

/// How much a file that lacks the usual first keys looks like a preset that names a file.
enum Resemblance {
    None,
    /// Another program may have such an `export` table too.
    Slight,
    /// It has other keys of ours beside that.
    Strong,
}

fn resemblance(text: &str) -> Resemblance {
    let names_a_file = |table: &toml::Value| {
        ["output", "into"]
            .iter()
            .any(|key| table.get(key).is_some())
    };
    let Ok(top) = text.parse::<toml::Table>() else {
        let has_the_table = ["[export]", "export.output", "export.into"]
            .iter()
            .any(|words| text.contains(words));
        return if has_the_table {
            Resemblance::Slight
        } else {
            Resemblance::None
        };
    };
    if !top.get("export").is_some_and(names_a_file) {
        return Resemblance::None;
    }

    let is_ours = |name: &&String| Key::ALL.iter().any(|key| key.table() == *name);
    let is_common = |name: &&String| ["export", "description", "format"].contains(&name.as_str());
    if top.keys().filter(is_ours).any(|name| !is_common(&name)) {
        Resemblance::Strong
    } else {
        Resemblance::Slight
    }
}

/// For a file that cannot be read as text. One that cannot be opened may say anything.
fn may_be_a_preset(path: &Path) -> bool {
    let has_a_word = |text: &str| WORDS_OF_A_PRESET.iter().any(|word| text.contains(word));
    files::any_stretch(path, has_a_word).unwrap_or(true)
}

fn not_read(path: &Path, message: &str, help: &str) -> Located {
    Located::new(
        Finding::warning(Rule::NotChecked, message).help(help),
        &path.display().to_string(),
    )
}

fn extended_files(presets: &[OpenPreset]) -> HashSet<PathBuf> {
    let documents = presets
        .iter()
        .filter_map(|preset| preset.document.as_ref().ok());
    let bases = documents.flat_map(|document| document.lineage.bases());
    let paths: HashSet<_> = bases
        .filter_map(|base| base.source.origin.file.as_deref())
        .collect();
    paths.into_iter().map(files::resolved).collect()
}
