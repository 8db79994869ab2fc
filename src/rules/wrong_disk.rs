//! This rule finds a large volume on a device that does not hold the node's images and pods.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Rule};
use crate::node::{Disk, Node};

pub const RULE: Definition = Definition {
    rule: Rule::WrongDisk,
    summary: "The enlarged volume is not the one that holds images and pods",
    explanation: "The pods keep the AMI's small default disk, and the large volume goes unused. Amazon Linux keeps images and pods on /dev/xvda, Bottlerocket on /dev/xvdb, and Ubuntu and Windows on /dev/sda1.",
    sources: &[
        "https://github.com/bottlerocket-os/bottlerocket/issues/4663",
        "https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/device_naming.html",
    ],
    checks: &[Check::Node(size_on_another_device)],
    examples: &[Example {
        kind: ExampleKind::FileToCheck(""),
        faulty: "
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: { name: web }
spec:
  amiSelectorTerms: [{ alias: bottlerocket@latest }]
  blockDeviceMappings: [{ deviceName: /dev/xvda, ebs: { volumeSize: 200Gi } }]",
        sound: "
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: { name: web }
spec:
  amiSelectorTerms: [{ alias: bottlerocket@latest }]
  blockDeviceMappings: [{ deviceName: /dev/xvdb, ebs: { volumeSize: 200Gi } }]",
    }],
};

/// The AMIs of the several OSes keep images and pods on these devices. A volume on any other device
/// is clearly meant as an extra one.
const DATA_DEVICES: [&str; 3] = ["/dev/xvda", "/dev/xvdb", "/dev/sda1"];

/// A Linux AMI's own disk for images and pods has this many GiB.
const DEFAULT_SIZE_GIB: u32 = 20;

/// Warns when a node group enlarges the wrong disk. Each OS keeps images and pods on one device,
/// its "data device". For example, a Bottlerocket group is reported if it enlarges /dev/xvda, which
/// is Amazon Linux's data device, and does not configure its own, /dev/xvdb.
fn size_on_another_device(node: &Node) -> Vec<Finding> {
    let machine = &node.machine;
    let data_device = node.os.data_device();

    let may_size_the_right_disk = machine.disks.iter().any(|disk| {
        disk.device
            .known_str()
            .is_none_or(|device| device == data_device)
    });
    let is_os_only_a_guess = !machine.os.is_set();
    if is_os_only_a_guess || may_size_the_right_disk || may_use_another_disk(node) {
        return Vec::new();
    }

    let misplaced = machine
        .disks
        .iter()
        .find(|disk| DATA_DEVICES.contains(&disk.device.str()) && is_enlarged(disk));
    let Some(disk) = misplaced else {
        return Vec::new();
    };

    let message = format!(
        "{} keeps images and pods on {data_device}, so this large volume on {} adds no space for them",
        node.os.name(),
        disk.device.str()
    );
    let finding = Finding::warning(Rule::WrongDisk, message)
        .help(format!("put the size on the device {data_device}"));
    vec![finding.at_place(disk.device.at.clone())]
}

/// Says whether the node may use a disk other than its OS's data device. The operator's own AMI may
/// boot from any device, and a script may put a volume to use.
fn may_use_another_disk(node: &Node) -> bool {
    // Bottlerocket keeps its data on a disk of its own, whichever device it boots from.
    let may_boot_from_any_device = node.machine.has_custom_image && node.os != Os::Bottlerocket;
    let mentions_a_disk_command = ["mount", "mkfs", "Initialize-Disk"]
        .iter()
        .any(|word| node.user_data_mentions(word));
    may_boot_from_any_device || mentions_a_disk_command || node.has_opaque_pieces()
}

/// Says whether the disk has a known size, such as `200` or `200Gi`, above the AMI's default.
fn is_enlarged(disk: &Disk) -> bool {
    let size = disk.size.str().trim_end_matches(['G', 'i']).parse::<u32>();
    size.is_ok_and(|size| size > DEFAULT_SIZE_GIB)
}
