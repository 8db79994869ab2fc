//! Tells an import whether `sync` could write the new preset back into the group that it came from.

use std::path::Path;

use super::root::RootCache;
use super::unsupported::expect_a_supported_group;
use super::user_file::UserFile;
use crate::finding::{Finding, Rule, Term, message};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::sync::{WriteOptions, is_an_export};
use crate::system::files::FileReach;

/// Says whether a preset that is imported from a group can be written back into that group.
pub enum WriteBack {
    /// The preset can be written back.
    Possible,
    /// The source is raw user data, a file that nodesmith generated, or not a file at all.
    NotApplicable,
    /// The preset cannot be written back, and the error says why.
    Impossible(Finding),
}

impl WriteBack {
    /// Returns the note that says why the preset cannot be written back, if there is one.
    pub fn note(self) -> Option<Finding> {
        let Self::Impossible(fault) = self else {
            return None;
        };

        let message = message![
            "the imported preset does not set ",
            Key::Into,
            ", because ",
            Term::Sync,
            " could not write the preset back into this file: ",
            &fault.message
        ];
        let at = fault.place().cloned();
        Some(
            Finding::note(Rule::Advice, message)
                .help(fault.help)
                .at_place(at),
        )
    }
}

/// Answers for one group after another. It keeps the last file that it read, so callers should give
/// it the groups of one file together.
pub struct WriteBackChecker {
    roots: RootCache,
    last_file: Option<UserFile>,
}

impl WriteBackChecker {
    pub fn new(options: &WriteOptions) -> Self {
        Self {
            roots: RootCache::new(&options.inputs),
            last_file: None,
        }
    }

    /// Checks whether `nodesmith sync` could write a preset that is imported from `group` back into
    /// the file at `path`, which the group was read from. The answer is `NotApplicable` for raw
    /// user data and for a file that nodesmith generated, which have no hand-written group to edit.
    pub fn check(&mut self, path: &Path, group: &NodeGroup, reach: FileReach) -> WriteBack {
        // A file that the previous call opened is known to be the user's, so it is not read again.
        let is_already_open = self
            .last_file
            .as_ref()
            .is_some_and(|file| file.main.path == path);
        let is_a_users_file = is_already_open || (path.is_file() && !is_an_export(path));
        // A group with an `actual_tool_id` is only treated as raw user data. Its file does declare
        // a group, for that tool.
        let is_raw_user_data = group.tool.is_raw_user_data() && group.actual_tool_id.is_none();
        if !is_a_users_file || is_raw_user_data {
            return WriteBack::NotApplicable;
        }

        match self.expect_an_editable_group(path, group, reach) {
            Ok(()) => WriteBack::Possible,
            Err(fault) => WriteBack::Impossible(fault.at_place(group.at.clone())),
        }
    }

    /// Fails if neither the keys nor the user data of `group` can be edited in the file at `path`.
    fn expect_an_editable_group(
        &mut self,
        path: &Path,
        group: &NodeGroup,
        reach: FileReach,
    ) -> Result<(), Finding> {
        // The file is kept for the next call, which is often about another of its groups.
        let file = match self.last_file.take() {
            Some(file) if file.main.path == path => file,
            _ => UserFile::open(path, self.roots.root_of(path, reach))?,
        };
        let file = self.last_file.insert(file);

        let no_default_name = "";
        let group = file.find_group(Some(&group.name), no_default_name)?;
        expect_a_supported_group(group)?;

        // Commands can be added to user data in an editable file, wherever the group's keys are.
        let mut places = group
            .user_data
            .pieces
            .iter()
            .flat_map(|piece| piece.text.places());
        if places.any(|place| file.editable_file_of(place).is_some()) {
            return Ok(());
        }

        // Otherwise there has to be a place for generated keys.
        file.location_of(group)?;
        Ok(())
    }
}
