//! Checks the group that a preset writes into, as its file has it now.

use super::root::RootCache;
use super::user_file::UserFile;
use crate::check;
use crate::finding::Finding;
use crate::preset::{self, Destination, Document};
use crate::rules::AskBash;
use crate::sync::WriteOptions;

/// Returns what `nodesmith check` says of the group that `preset` writes into. That includes the
/// keys that the preset leaves to the file. It is empty if there is no such group yet.
pub fn findings_of_saved_group(preset: &Document, options: &WriteOptions) -> Vec<Finding> {
    let Some(Destination::GroupInFile {
        file: path,
        group: wanted_name,
    }) = preset::destination(preset)
    else {
        return Vec::new();
    };

    // A file or a group that cannot be read is reported when a write is planned.
    let root = RootCache::new(&options.inputs).root_of(&path, preset.origin.reach);
    let Ok(file) = UserFile::open(&path, root) else {
        return Vec::new();
    };
    let (lowered, _) = preset::lower(preset);
    let Ok(group) = file.find_group(wanted_name.as_deref(), &lowered.group.name) else {
        return Vec::new();
    };

    check::check_one_group(&file.contents, group, AskBash::InDoubt)
}
