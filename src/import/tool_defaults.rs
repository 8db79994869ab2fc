//! What each tool gives a group that states nothing. An import writes these down, so that the
//! preset's own defaults do not change the nodes.

use serde_json::{Value, json};

use super::draft::Draft;
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, Rule};
use crate::preset::Key;
use crate::read::Group;
use crate::syntax::text;
use crate::syntax::tree::Tree;

/// With one of these keys the instances are described somewhere that the file does not show.
const OTHER_TEMPLATES: [&str; 2] = ["launchTemplate", "launch_template_id"];

/// With one of these keys the tool's default disk does not apply.
const DISK_LISTS: [&str; 5] = [
    "block_device_mappings",
    "BlockDeviceMappings",
    "blockDeviceMappings",
    "root_block_device",
    "volumes",
];

#[derive(Default)]
struct ToolDefaults {
    /// In GiB.
    disk_size: Option<u32>,
    imds_hop_limit: Option<u32>,
    instance_type: Option<&'static str>,
    private_networking: Option<bool>,
    min_size: Option<u32>,
    desired_size: Option<u32>,
    max_size: Option<u32>,
}

pub fn import(draft: &mut Draft, group: &Group) {
    if group.tool.is_raw() {
        return;
    }
    let mut defaults = of_tool(draft, group);
    if draft.is_of_our_export {
        // Our exports state every other value, but eksctl has no key for its own hop limit.
        if let Some(limit) = defaults.imds_hop_limit
            && !is_given(draft, Key::ImdsHopLimit)
        {
            draft.put(Key::ImdsHopLimit, Tree::from_json(&limit.into(), &None));
        }
        return;
    }

    let has_other_template = has_any(group, &OTHER_TEMPLATES);
    if has_other_template || has_any(group, &DISK_LISTS) {
        defaults.disk_size = None;
    }
    if has_other_template {
        defaults.imds_hop_limit = None;
    }
    let is_plain_x86 = !is_given(draft, Key::Architecture) && !is_given(draft, Key::Variant);
    if has_other_template || has_any(group, &["instanceSelector"]) || !is_plain_x86 {
        defaults.instance_type = None;
    }
    tell_what_is_ours(draft, &defaults);

    let mut kept = Vec::new();
    for (key, value) in defaults.fields() {
        if !value.is_null() && !is_given(draft, key) {
            draft.put(key, Tree::from_json(&value, &None));
            kept.push(format!("`{key}`"));
        }
    }
    if !kept.is_empty() {
        let message = format!(
            "the file relied on its tool's defaults, which the preset now states in {}",
            text::join(kept, ", ")
        );
        let help = "remove a key to get nodesmith's default";
        draft
            .findings
            .push(Finding::note(Rule::Advice, message).help(help));
    }
}

impl ToolDefaults {
    fn fields(&self) -> [(Key, Value); 7] {
        [
            (Key::InstanceTypes, json!(self.instance_type)),
            (Key::MinSize, json!(self.min_size)),
            (Key::DesiredSize, json!(self.desired_size)),
            (Key::MaxSize, json!(self.max_size)),
            (Key::PrivateNetworking, json!(self.private_networking)),
            (Key::DiskSize, json!(self.disk_size)),
            (Key::ImdsHopLimit, json!(self.imds_hop_limit)),
        ]
    }
}

fn of_tool(draft: &Draft, group: &Group) -> ToolDefaults {
    let is_managed = draft.mode != AmiMode::SelfManaged;
    // EKS's default for a managed group is also the size of its AMIs, and Karpenter's default.
    let stock_disk = if draft.os == Os::Windows { 50 } else { 20 };
    // Where the tool asks for no size, an AMI of the operator's own decides.
    let disk_of_the_ami = Some(stock_disk).filter(|_| !is_given(draft, Key::AmiId));
    // https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateNodegroup.html
    let of_eks = ToolDefaults {
        disk_size: disk_of_the_ami,
        instance_type: is_managed.then_some("t3.medium"),
        ..ToolDefaults::default()
    };
    match group.tool {
        // https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/types.go
        Target::Eksctl => ToolDefaults {
            disk_size: Some(80),
            imds_hop_limit: Some(2),
            instance_type: Some("m5.large"),
            private_networking: Some(false),
            min_size: min_size_of_eksctl(draft),
            ..ToolDefaults::default()
        },
        // https://github.com/aws/karpenter-provider-aws/blob/main/pkg/providers/amifamily/resolver.go
        // https://github.com/aws/karpenter-provider-aws/blob/main/pkg/apis/v1/ec2nodeclass.go
        Target::Karpenter => ToolDefaults {
            disk_size: Some(stock_disk).filter(|_| !has_custom_family(group)),
            imds_hop_limit: Some(1),
            ..ToolDefaults::default()
        },
        // https://github.com/terraform-aws-modules/terraform-aws-eks/blob/master/modules/self-managed-node-group/variables.tf
        Target::TerraformAwsEks => ToolDefaults {
            imds_hop_limit: Some(if group.has_module_21_defaults() { 1 } else { 2 }),
            instance_type: of_eks.instance_type.or(Some("m6i.large")),
            min_size: Some(1),
            desired_size: Some(1),
            max_size: Some(3),
            ..of_eks
        },
        // https://github.com/cloudposse/terraform-aws-eks-node-group/blob/main/variables.tf
        Target::Cloudposse => ToolDefaults {
            imds_hop_limit: Some(2),
            ..of_eks
        },
        // https://github.com/keikoproj/instance-manager/blob/master/api/instancemgr/v1alpha1/instancegroup_types.go
        Target::InstanceManager if !is_managed => ToolDefaults {
            disk_size: Some(32),
            ..of_eks
        },
        _ => of_eks,
    }
}

/// eksctl makes the minimum the desired size, and that is 2 by default.
fn min_size_of_eksctl(draft: &Draft) -> Option<u32> {
    let size = |key| draft.get(key).str().parse::<u32>().ok();
    size(Key::DesiredSize)
        .or(Some(2))
        .filter(|min| size(Key::MaxSize).is_none_or(|max| *min <= max))
}

fn has_custom_family(group: &Group) -> bool {
    group
        .written
        .iter()
        .any(|(key, value)| key == "amiFamily" && value.str() == "Custom")
}

fn has_any(group: &Group, keys: &[&str]) -> bool {
    group
        .written
        .iter()
        .any(|(key, value)| keys.contains(&key.as_str()) && value.is_set())
}

fn is_given(draft: &Draft, key: Key) -> bool {
    draft.get(key).is_set() || draft.is_unresolved(key)
}

/// Says where the export's own default applies, because the tool's cannot be known.
fn tell_what_is_ours(draft: &mut Draft, defaults: &ToolDefaults) {
    let mut open = Vec::new();
    for (key, default) in [
        (Key::DiskSize, defaults.disk_size),
        (Key::ImdsHopLimit, defaults.imds_hop_limit),
    ] {
        if default.is_none() && !is_given(draft, key) {
            open.push(format!("`{key}`"));
        }
    }
    if !open.is_empty() {
        let message = format!(
            "the file does not show what its nodes have for {}, so nodesmith's default applies",
            open.join(" or ")
        );
        let help = "look at a running node, and set that in the preset";
        draft
            .findings
            .push(Finding::note(Rule::Undecided, message).help(help));
    }
}
