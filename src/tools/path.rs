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

/// Karpenter marks the disk with this key, where that is not the AMI's usual one.
const ROOT_VOLUME: &str = "rootVolume";

impl ToolKey {
    pub fn is_of_a_disk(&self) -> bool {
        self.path.split('.').any(|part| part == ANY)
    }

    /// Sets the key in the data of its section, and makes any table on the way. Returns false if
    /// the data has another shape, or lacks the disk.
    pub fn put(&self, section: &mut Table, value: Value, os: Os) -> bool {
        let mut data = Value::Object(std::mem::take(section));
        let place = place_in(&mut data, self.path, os);
        let is_found = place.is_some();
        if let Some(place) = place {
            *place = value;
        }
        if let Value::Object(table) = data {
            *section = table;
        }
        is_found
    }

    /// The key's value in its section as a file has it. It is null if the file has none.
    pub fn find<'a>(&self, section: &'a Tree, os: Os) -> &'a Tree {
        let mut found = section;
        for part in self.path.split('.') {
            found = if part == ANY {
                data_disk_in_tree(found, os)
            } else {
                found.get(part)
            };
        }

        if self.value_type == ValueType::ListOfOne {
            return found.each().first().unwrap_or(Tree::NULL);
        }
        found
    }
}

fn place_in<'a>(data: &'a mut Value, path: &str, os: Os) -> Option<&'a mut Value> {
    let mut place = data;
    for part in path.split('.') {
        if part == ANY {
            place = data_disk_in_value(place, os)?;
            continue;
        }

        if place.is_array() {
            place = place.get_mut(0)?;
        }
        if place.is_null() {
            *place = Table::new().into();
        }
        place = place.as_object_mut()?.entry(part).or_insert(Value::Null);
    }
    Some(place)
}

fn data_disk_in_value(disks: &mut Value, os: Os) -> Option<&mut Value> {
    let mut disks: Vec<(&str, &mut Value)> = match disks {
        Value::Array(items) => items.iter_mut().map(|disk| ("", disk)).collect(),
        Value::Object(map) => map
            .iter_mut()
            .map(|(key, disk)| (key.as_str(), disk))
            .collect(),
        _ => return None,
    };
    let trees: Vec<_> = disks
        .iter()
        .map(|(_, disk)| Tree::from_json(disk, &None))
        .collect();
    let keys = disks.iter().map(|(key, _)| *key);

    let position = position_of_data_disk(&Vec::from_iter(keys.zip(&trees)), os)?;
    Some(disks.swap_remove(position).1)
}

fn data_disk_in_tree(disks: &Tree, os: Os) -> &Tree {
    let named = disks
        .entries()
        .iter()
        .map(|(key, disk)| (key.as_str(), disk));
    let listed = disks.items().iter().map(|disk| ("", disk));
    let disks: Vec<_> = named.chain(listed).collect();

    position_of_data_disk(&disks, os).map_or(Tree::NULL, |position| disks[position].1)
}

/// The tools name a disk's device in one of its values, or in its key in a map.
fn position_of_data_disk(disks: &[(&str, &Tree)], os: Os) -> Option<usize> {
    let device = os.data_device();
    let marked = disks
        .iter()
        .position(|(_, disk)| disk.key(ROOT_VOLUME).is_true());
    marked.or_else(|| {
        disks.iter().position(|(key, disk)| {
            *key == device
                || disk
                    .entries()
                    .iter()
                    .any(|(_, value)| value.str() == device)
        })
    })
}

/// Whether the names of an entry and of those around it are the ones in `pattern`. The items of a
/// list have no name, so a `*` fits one name or none.
pub(super) fn fits(pattern: &[&str], names: &[&str]) -> bool {
    match (pattern.split_first(), names.split_first()) {
        (None, None) => true,
        (Some((&ANY, rest)), Some((_, inner))) => fits(rest, inner) || fits(rest, names),
        (Some((wanted, rest)), Some((name, inner))) => wanted == name && fits(rest, inner),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::key::known;
    use crate::tools::updates::Aspect;

    const SIZE: ToolKey = known("disks.*.ebs.size", Aspect::Machine);

    fn with_size(disks: Value, os: Os) -> Option<Value> {
        let mut section = Table::from_iter([("disks".to_owned(), disks)]);
        SIZE.put(&mut section, json!(50), os)
            .then(|| section["disks"].clone())
    }

    #[test]
    fn a_star_picks_the_disk_for_images_and_pods() {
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
