//! This rule finds a setting that lacks something it needs: another setting, an AMI variant or
//! release, a region, or a larger instance.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::instance::InstanceType;
use crate::eks::requirements::{self, BROKEN_RELEASES, Need, REQUIREMENTS, Requirement, Setting};
use crate::eks::{Os, Target, Variant};
use crate::finding::{Finding, Rule, Severity};
use crate::node::Node;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

pub const RULE: Definition = Definition {
    rule: Rule::UnmetNeed,
    summary: "A setting works only together with another setting, or on another AMI variant, region, release or instance type",
    explanation: "Some valid settings work only with something else, such as a second setting, an NVIDIA variant of the AMI or a newer Kubernetes version. Provide what the setting needs, or remove the setting. This rule also reports a pinned AMI release that is known to be broken. In the examples, the cluster is in eu-west-1.",
    sources: &[
        "https://bottlerocket.dev/en/os/latest/api/settings/",
        "https://github.com/bottlerocket-os/bottlerocket/issues/4363",
        "https://github.com/bottlerocket-os/bottlerocket/issues/4385",
        "https://github.com/awslabs/amazon-eks-ami/issues/2712",
    ],
    checks: &[
        Check::Node(unmet_requirements),
        Check::Node(fips_without_endpoints),
        Check::Node(broken_release),
    ],
    examples: &[
        Example {
            kind: ExampleKind::BottlerocketSettings,
            faulty: r#"
[settings.boot]
kernel-parameters = { hugepages = ["1024"] }"#,
            sound: r#"
[settings.boot]
kernel-parameters = { hugepages = ["1024"] }
reboot-to-reconcile = true"#,
        },
        Example {
            kind: ExampleKind::NodeConfig,
            faulty: "
instance:
  localStorage: { mountPath: /mnt/disks }",
            sound: "
instance:
  localStorage: { mountPath: /mnt/disks, strategy: RAID0 }",
        },
    ],
};

/// One place where the operator has made a setting.
struct FoundSetting<'a> {
    value: &'a Tree,
    /// This name stands where the setting's path has a `*`.
    wildcard_name: &'a str,
}

/// Reports each of the user's settings that needs something which the node lacks, such as another
/// setting or a newer Kubernetes. `REQUIREMENTS` lists these needs.
fn unmet_requirements(node: &Node) -> Vec<Finding> {
    if !node.configs().any(|config| config.is_user_written()) {
        return Vec::new();
    }

    let mut findings = Vec::new();
    for requirement in REQUIREMENTS
        .iter()
        .filter(|requirement| requirement.os == node.os)
    {
        for found in find_setting(node, requirement.setting) {
            findings.extend(unmet_requirement(node, requirement, &found));
        }
    }
    findings
}

/// Returns the finding for the setting `found`, if the node lacks what `requirement` says it needs.
fn unmet_requirement(
    node: &Node,
    requirement: &Requirement,
    found: &FoundSetting,
) -> Option<Finding> {
    let (lack, help) = describe_lack(node, &requirement.needs, found.wildcard_name)?;

    let setting = describe(requirement.setting, found.wildcard_name);
    let message = format!("{} {lack}, so {}", setting, requirement.outcome_if_unmet);
    let severity = Severity::error_if(requirement.is_fatal);
    let finding = Finding::new(Rule::UnmetNeed, severity, message).help(help);
    Some(finding.at_place(found.value.at.clone()))
}

/// If the node does not meet a setting's `need`, returns a clause that says so, such as "needs
/// Kubernetes 1.33 or later", and the advice. `wildcard_name` replaces a `*` in the path of a
/// needed setting, as `sctp` does in `kernel.modules.*.allowed`.
fn describe_lack(node: &Node, need: &Need, wildcard_name: &str) -> Option<(String, String)> {
    match *need {
        Need::Setting(needed) if !may_have_setting(node, needed, wildcard_name) => {
            let needed = describe(needed, wildcard_name);
            let lack = format!("needs {needed}, which is not set");
            Some((lack, format!("set {needed} too")))
        }
        Need::Kubernetes(least) if node.kubernetes.is_some_and(|version| version < least) => {
            let lack = format!("needs Kubernetes {least} or later");
            let help =
                "remove the setting until the cluster runs a Kubernetes version that supports it";
            Some((lack, help.to_owned()))
        }
        Need::NvidiaVariant if is_known_to_lack_nvidia_drivers(node) => {
            let lack = "needs an NVIDIA variant of the AMI, which this group does not have";
            let help = "choose the NVIDIA variant of the AMI, or remove the setting that needs it";
            Some((lack.to_owned(), help.to_owned()))
        }
        Need::InstanceSize { vcpus, gibibytes } => {
            let small = first_instance_smaller_than(node, vcpus, gibibytes)?;
            let lack = format!(
                "needs {vcpus} vCPUs and {gibibytes} GiB, which {} does not have",
                small.name
            );
            let help = "choose larger instance types, or remove the setting that needs more vCPUs or memory";
            Some((lack, help.to_owned()))
        }
        _ => None,
    }
}

/// Returns the first of the node's instance types that is known to have fewer `vcpus` or less
/// memory than given.
fn first_instance_smaller_than(node: &Node, vcpus: u32, gibibytes: u32) -> Option<InstanceType> {
    let mut instances = node
        .machine
        .known_instance_types()
        .map(|(_, instance)| instance);
    instances.find(|instance| {
        let has_too_few_vcpus = instance.vcpus.is_some_and(|count| count < vcpus);
        let has_too_little_memory = instance
            .memory_mib
            .is_some_and(|memory| memory < gibibytes * 1024);
        has_too_few_vcpus || has_too_little_memory
    })
}

/// Says whether the variant of the node's AMI is known, and is one without NVIDIA's drivers.
fn is_known_to_lack_nvidia_drivers(node: &Node) -> bool {
    known_variant(node)
        .is_some_and(|variant| variant.supported_accelerator() != Some(Variant::Nvidia))
}

/// Finds `setting` in the user's NodeConfigs or Bottlerocket settings. A plain path gives at most
/// its last value. A path such as `kernel.modules.*.allowed` gives one match for each name that
/// fits the `*`.
fn find_setting<'a>(node: &'a Node, setting: Setting) -> Vec<FoundSetting<'a>> {
    let mut found = Vec::new();
    match setting.path.split_once(".*.") {
        None => {
            if let Some(value) = node.user_written_config_values(setting.path).next_back() {
                found.push(FoundSetting {
                    value,
                    wildcard_name: "",
                });
            }
        }
        Some((table, key)) => {
            for (wildcard_name, entry) in node
                .user_written_config_values(table)
                .flat_map(Tree::entries)
            {
                found.push(FoundSetting {
                    value: entry.get(key),
                    wildcard_name,
                });
            }
        }
    }

    found.retain(|found| {
        found.value.is_set() && !found.value.is_unknown() && has_wanted_value(found.value, setting)
    });
    found
}

/// Says whether `value` is the one that `setting` asks for. If it asks for none, any value will do.
fn has_wanted_value(value: &Tree, setting: Setting) -> bool {
    setting
        .value
        .is_none_or(|wanted| value.str().eq_ignore_ascii_case(wanted))
}

/// Says whether the node has the setting `needed`, or may get it from somewhere that nodesmith
/// cannot see. `wildcard_name` fills in the `*` of a path such as `kernel.modules.*.allowed`.
fn may_have_setting(node: &Node, needed: Setting, wildcard_name: &str) -> bool {
    let is_in_a_config = node.configs().any(|config| {
        let value = match needed.path.split_once(".*.") {
            // The name may have dots in it, so it is looked up as one key, and not within a path.
            Some((table, key)) => config
                .spec_or_settings()
                .get(table)
                .key(wildcard_name)
                .get(key),
            None => config.spec_or_settings().get(needed.path),
        };
        value.is_unknown() || (value.is_set() && has_wanted_value(value, needed))
    });

    let is_a_default = requirements::SET_BY_BOTTLEROCKET
        .contains(&needed.path.replace('*', wildcard_name).as_str());
    // The node group's option for local disks, such as Karpenter's `instanceStorePolicy`, ends up
    // in the NodeConfig as `instance.localStorage.strategy`.
    let is_from_an_option =
        needed.path.starts_with("instance.localStorage") && node.machine.local_storage.is_set();
    is_in_a_config || is_a_default || is_from_an_option || has_unseen_settings(node)
}

/// Says whether the node may get settings that nodesmith cannot see: from a line that is filled in
/// later, from a part that it cannot read, or from a script that calls Bottlerocket's `apiclient`.
fn has_unseen_settings(node: &Node) -> bool {
    let has_unknown_lines = node.configs().any(|config| {
        config
            .text
            .lines()
            .any(|line| unknown::is_one_placeholder(line.trim()))
    });
    has_unknown_lines || node.has_opaque_pieces() || node.a_script_mentions("apiclient")
}

/// Spells a setting for a message, as in `kernel.modules.sctp.allowed = true`. `wildcard_name`
/// fills in a `*` in the setting's path.
fn describe(setting: Setting, wildcard_name: &str) -> String {
    let path = setting.path.replace('*', wildcard_name);
    match setting.value {
        Some(value) => format!("`{path} = {value}`"),
        None => format!("`{path}`"),
    }
}

/// Returns the AMI's variant if the group decides it. Raw user data and an AMI id do not show one,
/// and Karpenter and eksctl pick one for each instance type.
fn known_variant(node: &Node) -> Option<Variant> {
    let is_picked_later =
        matches!(node.tool, Target::Karpenter | Target::Eksctl) || node.tool.is_raw_user_data();
    if is_picked_later || node.machine.ami_id.is_set() {
        return None;
    }
    node.machine.variant
}

/// Reports Bottlerocket's FIPS variant in a region that has no FIPS endpoints, unless the user data
/// has an AWS config, which can opt out of them.
fn fips_without_endpoints(node: &Node) -> Vec<Finding> {
    let is_fips = matches!(
        node.machine.variant,
        Some(Variant::Fips | Variant::NvidiaFips)
    );
    if node.os != Os::Bottlerocket || !is_fips {
        return Vec::new();
    }
    let Some(region) = node.cluster.region.known_str() else {
        return Vec::new();
    };

    let aws_config = Setting {
        path: "aws.config",
        value: None,
    };
    let no_wildcard_name = "";
    if requirements::has_fips_endpoints(region)
        || may_have_setting(node, aws_config, no_wildcard_name)
    {
        return Vec::new();
    }

    let message = format!(
        "Bottlerocket's FIPS variant calls AWS's FIPS endpoints, and {region} has none, so the boot stops and the node never joins"
    );
    let help = "set Bottlerocket's `aws.config` to the base64 of an AWS config with `use_fips_endpoint = false` under `[default]`, or use the standard variant";
    vec![
        Finding::error(Rule::UnmetNeed, message)
            .help(help)
            .at_place(node.cluster.region.at.clone()),
    ]
}

/// Reports a pinned AMI release that is known to be broken for this node.
fn broken_release(node: &Node) -> Vec<Finding> {
    let Some(pinned) = node.pinned_release() else {
        return Vec::new();
    };
    let broken = BROKEN_RELEASES.iter().find(|release| {
        let affects_this_node = release
            .only_with_setting
            .is_none_or(|setting| !find_setting(node, setting).is_empty());
        release.os == node.os && release.number == pinned.number && affects_this_node
    });
    let Some(broken) = broken else {
        return Vec::new();
    };

    let message = format!(
        "the pinned {} release {} {}",
        node.os.name(),
        pinned.name,
        broken.fault
    );
    let finding = Finding::warning(Rule::UnmetNeed, message)
        .help(format!("pin v{} or a later release", broken.mended_in));
    vec![finding.at_place(node.machine.pinned_release.at.clone())]
}
