//! Follows the path of a row through a tool's data.
//!
//! A `*` picks the disk that holds images and pods, from a list or a map of disks. Any other list
//! on the way is entered at its first item, which is also how a nested block of Terraform reads.

use serde_json::Value;

use super::key::{ToolKey, ValueType};
use crate::eks::Os;
use crate::syntax::json::Table;
use crate::syntax::tree::Tree;

const ANY: &str = "*";

/// Karpenter marks the disk for images and pods with this key, if that is not the AMI's usual disk.
const ROOT_VOLUME: &str = "rootVolume";

/// One disk in a tool's list or map of disks.
struct ListedDisk<'a> {
    /// A disk in a map has this key. The key is empty for a disk in a list.
    key: &'a str,
    settings: &'a Tree,
}

impl ToolKey {
    /// Returns whether the key is a setting of the disk that holds images and pods. A `*` in the
    /// path selects that disk, as in `volumes.*.size`.
    pub fn is_a_disk_setting(&self) -> bool {
        self.path.split('.').any(|part| part == ANY)
    }

    /// Sets this key to `value` at its dotted path in `section`, and creates any table on the way.
    /// Returns false if the existing data has another shape, or does not have the disk that the key
    /// belongs to.
    pub fn put(&self, section: &mut Table, value: Value, os: Os) -> bool {
        // The path is followed through a `Value`, so the table moves into one and back.
        let mut data = Value::Object(std::mem::take(section));

        let is_set = match slot_at(&mut data, self.path, os) {
            Some(slot) => {
                *slot = value;
                true
            }
            None => false,
        };

        if let Value::Object(table) = data {
            *section = table;
        }
        is_set
    }

    /// Returns the value at this key's dotted path in `section`, which was parsed from a file, or
    /// null if it is not set. A `*` in the path selects the disk that `os` uses for images and
    /// pods.
    pub fn find<'a>(&self, section: &'a Tree, os: Os) -> &'a Tree {
        let mut value = section;
        for part in self.path.split('.') {
            value = if part == ANY {
                data_disk_in_tree(value, os)
            } else {
                value.get(part)
            };
        }

        // The tool wraps this value in a list, as in `["ami-123"]`, and the caller wants the item.
        if self.value_type == ValueType::ListOfOne {
            return value.as_items().first().unwrap_or(Tree::NULL);
        }
        value
    }
}

/// Returns a mutable reference to the value at the dotted `path`, and creates any table on the way.
/// A `*` selects the disk that `os` uses for images and pods. Returns `None` if the data has
/// another shape, or does not have that disk.
fn slot_at<'a>(data: &'a mut Value, path: &str, os: Os) -> Option<&'a mut Value> {
    let mut slot = data;
    for part in path.split('.') {
        if part == ANY {
            slot = data_disk_in_value(slot, os)?;
            continue;
        }

        // A nested Terraform block is parsed as a list of one table.
        if slot.is_array() {
            slot = slot.get_mut(0)?;
        }
        if slot.is_null() {
            *slot = Table::new().into();
        }
        slot = slot.as_object_mut()?.entry(part).or_insert(Value::Null);
    }
    Some(slot)
}

/// Picks the disk for images and pods from a list or a map of disks that is being written. Returns
/// `None` if there is no such disk.
fn data_disk_in_value(disks: &mut Value, os: Os) -> Option<&mut Value> {
    match disks {
        Value::Array(items) => {
            // The items of a list have no key.
            let keyed_disks = items.iter().map(|disk| ("", disk));
            let position = position_of_data_disk_in_json(keyed_disks, os)?;
            items.get_mut(position)
        }
        Value::Object(map) => {
            let keyed_disks = map.iter().map(|(key, disk)| (key.as_str(), disk));
            let position = position_of_data_disk_in_json(keyed_disks, os)?;
            map.values_mut().nth(position)
        }
        _ => None,
    }
}

/// Returns the index of the disk for images and pods among `disks`, each of which is a key and that
/// disk's settings as JSON.
fn position_of_data_disk_in_json<'a>(
    disks: impl Iterator<Item = (&'a str, &'a Value)>,
    os: Os,
) -> Option<usize> {
    // The search works on trees, so that writing and reading pick the same disk.
    let trees: Vec<_> = disks
        .map(|(key, settings)| (key, Tree::from_json(settings, &None)))
        .collect();
    let listed_disks: Vec<_> = trees
        .iter()
        .map(|(key, settings)| ListedDisk { key, settings })
        .collect();
    position_of_data_disk(&listed_disks, os)
}

/// Picks the disk for images and pods from a list or a map of disks that was read from a file. The
/// result is null if there is no such disk.
fn data_disk_in_tree(disks: &Tree, os: Os) -> &Tree {
    let in_a_map = disks.entries().iter().map(|(key, settings)| ListedDisk {
        key: key.as_str(),
        settings,
    });
    let in_a_list = disks
        .items()
        .iter()
        .map(|settings| ListedDisk { key: "", settings });
    let disks: Vec<_> = in_a_map.chain(in_a_list).collect();

    match position_of_data_disk(&disks, os) {
        Some(position) => disks[position].settings,
        None => Tree::NULL,
    }
}

/// Returns the index of the disk for images and pods: the one with Karpenter's `rootVolume: true`,
/// or else the one on the device that the OS uses for them.
fn position_of_data_disk(disks: &[ListedDisk], os: Os) -> Option<usize> {
    let marked = disks
        .iter()
        .position(|disk| disk.settings.key(ROOT_VOLUME).is_true());
    marked.or_else(|| disks.iter().position(|disk| disk.is_on(os.data_device())))
}

impl ListedDisk<'_> {
    /// Returns whether the disk is on `device`. A tool names the device either in the disk's key,
    /// or in one of its values.
    fn is_on(&self, device: &str) -> bool {
        let entries = self.settings.entries();
        self.key == device || entries.iter().any(|(_, value)| value.str() == device)
    }
}

/// Returns whether the path `names` matches `pattern`. The items of a list have no name, so a `*`
/// in the pattern matches one name or none: `volumes.*.size` matches both `volumes.data.size` and
/// `volumes.size`.
pub(super) fn path_matches_pattern(pattern: &[&str], names: &[&str]) -> bool {
    match (pattern, names) {
        ([], []) => true,
        ([ANY, later_pattern @ ..], [_, later_names @ ..]) => {
            // The `*` either takes the first name, or leaves it to the rest of the pattern.
            path_matches_pattern(later_pattern, later_names)
                || path_matches_pattern(later_pattern, names)
        }
        ([wanted, later_pattern @ ..], [name, later_names @ ..]) => {
            wanted == name && path_matches_pattern(later_pattern, later_names)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::key::known;
    use crate::tools::updates::ChangeKind;

    const SIZE: ToolKey = known("disks.*.ebs.size", ChangeKind::OtherLaunchSetting);

    /// Returns `disks` with a size of 50 on the data disk, or `None` if there is no such disk.
    fn with_size(disks: Value, os: Os) -> Option<Value> {
        let mut section = Table::from_iter([("disks".to_owned(), disks)]);
        if !SIZE.put(&mut section, json!(50), os) {
            return None;
        }
        Some(section["disks"].clone())
    }

    #[test]
    fn a_star_in_a_path_selects_the_data_disk_of_the_os() {
        // Bottlerocket keeps images and pods on /dev/xvdb, and AL2023 on /dev/xvda.
        let listed = json!([{"name": "/dev/xvda"}, {"name": "/dev/xvdb", "ebs": {"iops": 1}}]);
        assert_eq!(
            with_size(listed, Os::Bottlerocket).unwrap(),
            json!([{"name": "/dev/xvda"}, {"name": "/dev/xvdb", "ebs": {"iops": 1, "size": 50}}])
        );
        assert_eq!(
            with_size(json!({"/dev/xvda": {}}), Os::Al2023).unwrap(),
            json!({"/dev/xvda": {"ebs": {"size": 50}}})
        );
        assert_eq!(with_size(json!([{"name": "/dev/sdf"}]), Os::Al2023), None);
    }
}
