//! Finds text that nodesmith wrote, and that no preset updates any more.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::record::{self, LockFiles};
use super::stamp::Stamp;
use super::whole::SavedExport;
use super::{WriteOptions, into};
use crate::finding::{Finding, Rule, message};
use crate::preset::{self, Key, PresetOrigin, PresetSource};
use crate::syntax::source::SourceFile;
use crate::syntax::text;
use crate::system::files;

/// Collects the presets of one run, and then finds the stamps that belong to none of them.
pub struct OrphanedStampFinder {
    /// These presets were compared with each file. The key is the file's resolved path.
    presets_by_file: HashMap<PathBuf, Vec<PresetOrigin>>,
    /// Presets of these names exist. A stamp that has no path is looked up here.
    preset_names: HashSet<String>,
    records: LockFiles,
}

impl OrphanedStampFinder {
    /// Starts a search that knows the names of the built-in presets and the operator's saved ones.
    pub fn new(options: &WriteOptions) -> Self {
        let mut preset_names: HashSet<_> = PresetSource::built_in()
            .map(|source| source.origin.name)
            .collect();
        if let Some(home) = &options.home {
            preset_names.extend(home.presets().list().into_iter().map(|(name, _)| name));
        }

        Self {
            presets_by_file: HashMap::new(),
            preset_names,
            records: LockFiles::new(options.home.as_ref()),
        }
    }

    /// Records that the preset at `origin` exists. `file` is the file that it writes to, if it has
    /// one. A preset with a file can account for stamps in that file only. One without is
    /// remembered by its name, since it may have been exported to any file.
    pub fn add_preset(&mut self, origin: &PresetOrigin, file: Option<&Path>) {
        if let Some(file) = file {
            self.presets_by_file
                .entry(files::resolved(file))
                .or_default()
                .push(origin.clone());
        } else {
            self.preset_names.insert(origin.name.clone());
        }
    }

    /// Returns a warning for each generated section of a file that no preset updates any more. A
    /// section is found by its stamp, the comment that names its preset. `text` is the content of
    /// the file at `path`.
    pub fn find_in(&mut self, path: &Path, text: &str) -> Vec<Finding> {
        let stamps = self.stamps_by_line(path, text);
        let section_stamps = into::section_stamps_in(text);
        if stamps.is_empty() && section_stamps.is_empty() {
            return Vec::new();
        }

        let mut leftovers = self.unmatched_stamps(stamps, path);
        // Text inside user data may be in a template, which no preset names as its destination. So
        // its preset only has to exist.
        for (line, stamp) in section_stamps {
            let preset_file = stamp.preset_file(path);
            if preset_file.is_some_and(|preset| !preset.exists()) {
                let cause = format!(
                    "the preset {} was moved or deleted",
                    text::excerpt(&stamp.preset)
                );
                leftovers.push((line, cause));
            }
        }

        let file = SourceFile::new(&path.display().to_string(), text::unix_lines(text));
        let warnings = leftovers.into_iter().map(|(line, cause)| {
            let place = file.at(0).lines_below(line);
            orphaned_lines_warning(&cause).at_place(Some(place))
        });
        warnings.collect()
    }

    /// Matches the `stamps` of the file at `path`, each given with its line, to the presets that
    /// write to that file. Returns the line of each stamp that is left over, with the explanation.
    fn unmatched_stamps(&self, stamps: Vec<(usize, Stamp)>, path: &Path) -> Vec<(usize, String)> {
        let presets: &[PresetOrigin] = match self.presets_by_file.get(&files::resolved(path)) {
            Some(presets) => presets,
            None => &[],
        };
        let mut unmatched_files: HashSet<_> = presets
            .iter()
            .filter_map(|origin| origin.file.as_deref())
            .map(files::resolved)
            .collect();
        let mut unmatched_names: HashSet<_> = presets.iter().map(|origin| &origin.name).collect();

        let mut leftovers = Vec::new();
        for (line, stamp) in stamps {
            // A preset writes one group, so it is removed from its set once it matches a stamp.
            let has_a_preset = match stamp.preset_file(path) {
                Some(preset) => unmatched_files.remove(&files::resolved(&preset)),
                None => unmatched_names.remove(&stamp.preset),
            };
            if !has_a_preset && let Some(cause) = self.why_orphaned(&stamp, path, presets) {
                leftovers.push((line, cause));
            }
        }
        leftovers
    }

    /// Returns each stamp (preset path and checksum) of a file with its line, counted from 0. A
    /// fully generated file has one stamp, and the user's own file has one for each group that
    /// nodesmith writes.
    fn stamps_by_line(&mut self, path: &Path, text: &str) -> Vec<(usize, Stamp)> {
        let whole_file_stamp = SavedExport::parse(text)
            .stamp
            .or_else(|| self.recorded_stamp(path));
        match whole_file_stamp {
            Some(stamp) => vec![(0, stamp)],
            None => into::stamps_in(text),
        }
    }

    /// Looks up which preset wrote a file in the repository's `.nodesmith.lock`. The lock file in
    /// the operator's home is not used, because it lists one-off exports.
    fn recorded_stamp(&mut self, path: &Path) -> Option<Stamp> {
        let record = record::repository_lock_file(path)?;
        self.records.stamp_in(&record, path)
    }

    /// Explains why no preset updates the generated text in `file` that carries `stamp`. `presets`
    /// are those found to write to `file`. Returns `None` if there is nothing to report, such as
    /// when the stamp's preset exists, but outside the searched paths.
    fn why_orphaned(&self, stamp: &Stamp, file: &Path, presets: &[PresetOrigin]) -> Option<String> {
        let preset = text::excerpt(&stamp.preset);
        // The preset does write this file, but the caller has matched it with another stamp.
        if presets
            .iter()
            .any(|origin| stamp.refers_to_preset(origin, file))
        {
            return Some(format!(
                "the preset {preset} now writes a different node group of this file"
            ));
        }

        // A stamp with no path can only be checked by the preset's name.
        let Some(preset_file) = stamp.preset_file(file) else {
            if self.preset_names.contains(&stamp.preset) {
                return None;
            }
            return Some(format!(
                "no preset named `{preset}` in the checked paths writes to this file"
            ));
        };
        let Ok(source) = PresetSource::read(&preset_file) else {
            return Some(format!("the preset {preset} was moved or deleted"));
        };

        if is_known_not_to_write_to(&source, file) {
            return Some(format!("the preset {preset} does not write to this file"));
        }
        None
    }
}

/// Returns whether the preset `source` has no destination, or another one than `file`. Returns
/// false for a preset that does not parse, which gets a finding in its own file.
fn is_known_not_to_write_to(source: &PresetSource, file: &Path) -> bool {
    let Ok(document) = source.merged() else {
        return false;
    };
    preset::destination(&document)
        .is_none_or(|named| files::resolved(named.file()) != files::resolved(file))
}

/// Returns the warning for generated lines that no preset updates, for the reason `cause`.
fn orphaned_lines_warning(cause: &str) -> Finding {
    let message =
        format!("nodesmith wrote these lines, but no preset updates them any more: {cause}");
    let help = message![
        "to keep the generated lines updated, name this file in a preset's ",
        Key::Output,
        " or ",
        Key::Into,
        "; otherwise delete those lines, or delete nodesmith's comments and maintain the lines by hand"
    ];
    Finding::warning(Rule::NotChecked, message).help(help)
}
