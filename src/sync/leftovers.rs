//! Finds marked blocks and whole exports that no preset keeps current any more.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::record::{self, Records};
use super::stamp::Stamp;
use super::whole::SavedExport;
use super::{WriteOptions, into};
use crate::finding::{Finding, Rule, message};
use crate::preset::{self, Key, Origin, Source};
use crate::syntax::source::SourceFile;
use crate::syntax::text;
use crate::system::files;

pub struct Leftovers {
    /// The presets that were compared with each file, by its resolved path.
    keepers: HashMap<PathBuf, Vec<Origin>>,
    /// The names of the presets that exist, for stamps that have no path.
    names: HashSet<String>,
    records: Records,
}

impl Leftovers {
    pub fn new(options: &WriteOptions) -> Self {
        let mut names: HashSet<_> = Source::built_in()
            .map(|source| source.origin.name)
            .collect();
        if let Some(home) = &options.home {
            names.extend(home.presets().list().into_iter().map(|(name, _)| name));
        }
        Self {
            keepers: HashMap::new(),
            names,
            records: Records::new(options.home.as_ref()),
        }
    }

    /// Notes a preset that was found, with the file that it was compared with, if any.
    pub fn add_preset(&mut self, origin: &Origin, file: Option<&Path>) {
        match file {
            Some(file) => {
                self.keepers
                    .entry(files::resolved(file))
                    .or_default()
                    .push(origin.clone());
            }
            None => _ = self.names.insert(origin.name.clone()),
        }
    }

    /// A warning for each stamp in `text`, which is that of the file at `path`, that no preset
    /// answers for.
    pub fn find_in(&mut self, path: &Path, text: &str) -> Vec<Finding> {
        let mut stamps = into::stamps_in(text);
        if let Some(stamp) = SavedExport::of(text)
            .stamp
            .or_else(|| self.recorded_stamp(path))
        {
            stamps = vec![(0, stamp)];
        }
        if stamps.is_empty() {
            return Vec::new();
        }

        let file = SourceFile::new(&path.display().to_string(), text::unix_lines(text));
        let keepers = self
            .keepers
            .get(&files::resolved(path))
            .map_or(&[][..], Vec::as_slice);
        let mut unused_files: HashSet<_> = keepers
            .iter()
            .filter_map(|origin| origin.file.as_deref())
            .map(files::resolved)
            .collect();
        let mut unused_names: HashSet<_> = keepers.iter().map(|origin| &origin.name).collect();

        let mut findings = Vec::new();
        for (line, stamp) in stamps {
            // A preset keeps one group, so it answers for one stamp.
            let is_kept = match stamp.preset_file(path) {
                Some(preset) => unused_files.remove(&files::resolved(&preset)),
                None => unused_names.remove(&stamp.preset),
            };
            if !is_kept && let Some(cause) = self.cause(&stamp, path, keepers) {
                let message = format!("nothing keeps this text current: {cause}");
                let help = message![
                    "name this file in a preset's ",
                    Key::Output,
                    " or ",
                    Key::Into,
                    "; or delete the text, or only nodesmith's comments on it"
                ];
                let finding = Finding::warning(Rule::NotChecked, message).help(help);
                findings.push(finding.at_place(Some(file.at(0).down(line))));
            }
        }
        findings
    }

    /// Only the team's record counts. The operator's own lists what they exported by hand.
    fn recorded_stamp(&mut self, path: &Path) -> Option<Stamp> {
        self.records.stamp_in(&record::shared_record(path)?, path)
    }

    /// Nothing if the preset still names the file, and only lies outside the paths of this run.
    fn cause(&self, stamp: &Stamp, file: &Path, keepers: &[Origin]) -> Option<String> {
        let preset = text::excerpt(&stamp.preset);
        if keepers.iter().any(|origin| stamp.names(origin, file)) {
            return Some(format!(
                "its preset, {preset}, now writes another group of the file"
            ));
        }

        let Some(preset_file) = stamp.preset_file(file) else {
            let cause = format!("no preset named `{preset}` under these paths writes this file");
            return (!self.names.contains(&stamp.preset)).then_some(cause);
        };
        let Ok(source) = Source::read(&preset_file) else {
            return Some(format!("its preset, {preset}, has moved or is gone"));
        };

        // A preset that does not parse is reported where it lies.
        let destination = preset::destination(&source.merged().ok()?).0;
        let names_the_file =
            destination.is_some_and(|named| files::resolved(named.file()) == files::resolved(file));
        (!names_the_file).then(|| format!("its preset, {preset}, does not name this file"))
    }
}
