//! Moves the mapping of a group's data disk to the device that the new OS keeps its data on.

use super::ToDo;
use super::plan::GroupPlanner;
use crate::eks::Os;
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::{cloudposse, terraform_aws_eks};

/// The tools map their disks under these keys.
const DISK_KEYS: [&str; 5] = [
    terraform_aws_eks::DISKS,
    cloudposse::DISK_MAP,
    "blockDeviceMappings",
    "volumeName",
    "additionalVolumes",
];

/// One disk has its device under one of these keys.
const DEVICE_KEYS: [&str; 3] = ["device_name", "deviceName", "volumeName"];

impl GroupPlanner<'_> {
    /// Plans the edits that map the group's AL2 disk to the device on which the new OS keeps images
    /// and pods, so that this device gets the disk's size and type.
    pub fn migrate_disks(&mut self) -> Result<(), ToDo> {
        let old_device = Os::Al2.data_device();
        let new_device = self.target_os.data_device();
        if old_device == new_device {
            return Ok(());
        }

        for device in devices_of(self.group) {
            self.expect_no_clash_with_data_disk(&device)?;
            if device.str() == old_device {
                let edit = self.edit_to_replace_word(
                    &device,
                    "the disk's device",
                    old_device,
                    new_device,
                )?;
                self.add_edit(edit);
                self.note(format!(
                    "The group's disk is now mapped to {new_device}. The new OS has a small disk of its own on {old_device}, with the AMI's default size and encryption."
                ));
            }
        }
        Ok(())
    }

    /// Fails if `device`, the name of a disk that the group maps, is the one on which the new OS
    /// keeps images and pods. It also fails if the files do not show the name, as with a variable.
    fn expect_no_clash_with_data_disk(&self, device: &Tree) -> Result<(), ToDo> {
        let os = self.target_os.name();
        let new_device = self.target_os.data_device();

        if let Some(reference) = unknown::placeholders_in(device.str()).next() {
            let message = format!(
                "the group's disks come from `{}`, which nodesmith cannot see; {os} keeps images and pods on {new_device}, so map the large disk there",
                reference.expression
            );
            return Err(self.to_do_at(device, message));
        }
        if device.str() == new_device {
            let message = format!(
                "the group already maps {new_device}, which {os} uses for images and pods; give the disk that is mapped there another device name"
            );
            return Err(self.to_do_at(device, message));
        }
        Ok(())
    }
}

/// Returns the device name, such as `/dev/xvda`, of each disk that the group maps. If the disks
/// come from an unresolved expression such as `var.disks`, its placeholder is returned in their
/// place.
fn devices_of(group: &NodeGroup) -> Vec<Tree> {
    let mut devices = Vec::new();
    for (key, value) in &group.written_keys {
        if !DISK_KEYS.contains(&key.as_str()) || !value.is_set() {
            continue;
        }
        // A plain value is the device itself, as in eksctl's `volumeName`, or a placeholder.
        if !value.is_a_collection() {
            devices.push(value.clone());
            continue;
        }

        for disk in value.items() {
            devices.push(device_of(disk).clone());
        }
        for (name, disk) in value.entries() {
            // cloudposse's module has a map whose keys are the devices.
            if key == cloudposse::DISK_MAP {
                devices.push(Tree::string(name, disk.at.clone()));
            } else {
                devices.push(device_of(disk).clone());
            }
        }
    }
    devices
}

/// Returns the device name of a disk mapping, such as `/dev/xvda`, or null if it has none.
fn device_of(disk: &Tree) -> &Tree {
    let mut devices = DEVICE_KEYS.iter().map(|key| disk.key(key));
    devices.find(|device| device.is_set()).unwrap_or(Tree::NULL)
}
