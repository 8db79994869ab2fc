//! Tests that each preset field that a tool has a key for is written into the user's file, or
//! refused with a reason.

use serde_json::json;

use super::{
    EKSCTL_GROUP, NODE_CLASS, eks_module_with, errors, managed_preset_with, plan_write, preset,
    text_after_write, yaml_at,
};
use crate::eks::{AmiMode, Os, Target};
use crate::export::export;
use crate::export::tests::{complete, with};
use crate::plan::Fate;
use crate::preset::{Document, FieldScope, Key};
use crate::tools::ToolKeyTable;

const POLICY: &str = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess";
const SPOT: &str = "os = 'al2023'\nami-mode = 'self-managed'\ngroup.capacity-type = 'spot'\n";

/// Returns a value for `field` that differs from the test preset's, and a lower-case text to search
/// for in the edited file. The text is empty if the tools have no common spelling.
fn other_value(field: Key) -> (&'static str, &'static str) {
    match field {
        Key::GroupName => ("batch", "batch"),
        Key::InstanceTypes => ("c7i.xlarge", "c7i.xlarge"),
        Key::CapacityType => ("spot", "spot"),
        Key::MinSize => ("0", " 0"),
        Key::DesiredSize => ("3", " 3"),
        Key::MaxSize => ("17", " 17"),
        Key::Subnets => ("subnet-0ccc", "subnet-0ccc"),
        Key::SecurityGroups => ("sg-0ddd", "sg-0ddd"),
        Key::PrivateNetworking => ("false", ""),
        Key::DiskSize => ("77", "77"),
        Key::ImdsHopLimit => ("2", ""),
        Key::Tags => ("owner=finance", "finance"),
        Key::Policies => ("AmazonS3ReadOnlyAccess", "policy/amazons3readonlyaccess"),
        Key::Role => ("arn:aws:iam::111122223333:role/other", "other"),
        Key::Variant => ("nvidia", "nvidia"),
        Key::AmiId => ("ami-0fedcba9876543210", "ami-0fedcba9876543210"),
        _ => (field.field().example, ""),
    }
}

/// Exports the preset `bare` to simulate the user's file, then changes `field` and writes the
/// preset into that file. Returns a line that tells where the field went, or why it was refused.
/// Returns `None` if the new value is invalid, or does not change a whole export either.
fn outcome(bare: &Document, target: Target, field: Key) -> Option<String> {
    let (value, expected_text) = other_value(field);
    let before = export(bare).text;
    let mut document = with(bare, &[(field, value)]);
    let whole = export(&document);
    if whole.has_errors() || whole.text == before {
        return None;
    }

    // Clear the other group settings, so that only `field` is written.
    for key in Key::ALL {
        if key.scope() == FieldScope::Group && *key != field {
            document.set_text(*key, "");
        }
    }

    // The export without its header simulates the user's file.
    let lines = before.split_inclusive('\n');
    let file: String = lines.skip_while(|line| line.starts_with('#')).collect();
    let name = format!("nodes.{}", target.extension());

    let first = plan_write(&name, &file, &document, true);
    let export = &first.groups[0].export;
    if let Some(error) = export.errors().next() {
        assert_eq!(first.after, file);
        return Some(format!("refused: {}", error.help));
    }

    let after = text_after_write(&name, &file, &document, true);
    let (_, marked) = after.split_once("# BEGIN nodesmith").unwrap_or_default();
    let (marked, _) = marked.split_once("# END nodesmith").unwrap_or_default();
    let Some(route) = export.field_fates.iter().find(|route| route.key == field) else {
        panic!("{target} says nothing of {field}");
    };
    if route.fate != Fate::Carried {
        return Some(format!("{}: {}", route.fate, route.detail));
    }
    assert!(
        marked.contains(&route.detail) && marked.to_lowercase().contains(expected_text),
        "{target} passes {field} over, as {route:?}:\n{after}"
    );
    Some(format!("written to {}", route.detail))
}

#[test]
fn every_group_field_that_a_tool_has_a_key_for_is_written_or_refused_with_a_reason() {
    let mut table = String::new();
    for &target in Target::ALL
        .iter()
        .filter(|tool| tool.can_update_one_group())
    {
        let fields_with_a_key: Vec<_> = ToolKeyTable::of(target)
            .keys()
            .flat_map(|key| key.fields())
            .collect();
        for mode in [AmiMode::Managed, AmiMode::SelfManaged] {
            let bare = complete((Os::Al2023, mode), target);
            for &field in Key::ALL {
                if field.scope() != FieldScope::Group || !fields_with_a_key.contains(&field) {
                    continue;
                }
                if let Some(outcome) = outcome(&bare, target, field) {
                    // The end of the help text is general advice, so the snapshot leaves it out.
                    let (outcome, _) = outcome
                        .split_once("; set the value in")
                        .unwrap_or((&outcome, ""));
                    table += &format!("{target} {mode} {field} {outcome}\n");
                }
            }
        }
    }

    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("../../../../tests/snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!("into_rows", table));
}

/// `attachPolicyARNs` replaces eksctl's default policies, so they have to be listed too.
#[test]
fn eksctl_policy_arns_include_the_defaults_and_use_the_regions_partition() {
    let file = EKSCTL_GROUP.replace("name: prod", "name: prod, region: cn-north-1");
    let document = managed_preset_with("group.policies = ['AmazonS3ReadOnlyAccess']");
    let after = text_after_write("eks.yaml", &file, &document, false);

    let expected = [
        "AmazonEKSWorkerNodePolicy",
        "AmazonEC2ContainerRegistryReadOnly",
        "AmazonEKS_CNI_Policy",
        "AmazonS3ReadOnlyAccess",
        "AmazonSSMManagedInstanceCore",
    ]
    .map(|name| format!("arn:aws-cn:iam::aws:policy/{name}"));
    let listed = yaml_at(&after, "/managedNodeGroups/0/iam/attachPolicyARNs");
    assert_eq!(listed, json!(expected));

    // With no region, the partition in the ARNs is not known.
    let without_a_region = plan_write("eks.yaml", EKSCTL_GROUP, &document, true);
    assert_ne!(errors(&without_a_region), "");
}

#[test]
fn policies_are_refused_if_the_module_does_not_create_the_role() {
    let document = managed_preset_with(&format!("group.policies = ['{POLICY}']"));
    let as_a_map = text_after_write("eks.tf", &eks_module_with("21.1.0", ""), &document, false);
    assert!(
        as_a_map.contains(&format!("\"{POLICY}\" = \"{POLICY}\"")),
        "{as_a_map}"
    );

    let existing_role = eks_module_with("21.1.0", "      create_iam_role = false\n");
    assert_ne!(
        errors(&plan_write("eks.tf", &existing_role, &document, true)),
        ""
    );
}

#[test]
fn a_handwritten_policy_list_is_kept_if_it_has_the_policy_and_otherwise_needs_force() {
    let document = managed_preset_with(&format!("group.policies = ['{POLICY}']"));
    let listed = format!("      iam_role_additional_policies = {{ s3 = \"{POLICY}\" }}\n");
    let file = eks_module_with("21.1.0", &listed);
    let after = text_after_write("eks.tf", &file, &document, false);
    assert_eq!(after.matches(POLICY).count(), 1, "{after}");

    let another = file.replace("AmazonS3", "AmazonEC2");
    assert!(plan_write("eks.tf", &another, &document, false).groups[0].needs_force);
}

#[test]
fn spot_moves_the_instance_type_of_eksctl_into_a_distribution() {
    let file =
        EKSCTL_GROUP.replace("managedNodeGroups", "nodeGroups") + "    instanceType: m6i.large\n";
    let after = text_after_write("eks.yaml", &file, &preset(SPOT), false);
    let expected = json!({
        "name": "web",
        "instancesDistribution": {
            "onDemandPercentageAboveBaseCapacity": 0,
            "instanceTypes": ["m6i.large"],
            "spotAllocationStrategy": "price-capacity-optimized",
        },
    });
    assert_eq!(yaml_at(&after, "/nodeGroups/0"), expected);

    let on_demand = preset(&SPOT.replace("spot", "on-demand"));
    let back = text_after_write("eks.yaml", &after, &on_demand, false);
    let distribution = yaml_at(&back, "/nodeGroups/0/instancesDistribution");
    assert_eq!(distribution["onDemandPercentageAboveBaseCapacity"], 100);
    assert_eq!(distribution["instanceTypes"], json!(["m6i.large"]));
}

#[test]
fn an_on_demand_preset_needs_force_to_overwrite_a_handwritten_spot_group() {
    let distribution = "    instancesDistribution:
      instanceTypes: [m6i.large]
      onDemandPercentageAboveBaseCapacity: 0
";
    let file = EKSCTL_GROUP.replace("managedNodeGroups", "nodeGroups") + distribution;
    let on_demand = preset(&SPOT.replace("spot", "on-demand"));
    assert!(plan_write("eks.yaml", &file, &on_demand, false).groups[0].needs_force);
    assert!(text_after_write("eks.yaml", &file, &preset(SPOT), false).contains(distribution));
}

#[test]
fn spot_enables_the_mixed_instances_policy_of_a_self_managed_module_group() {
    let file = eks_module_with("21.1.0", "").replace("eks_managed", "self_managed");
    let after = text_after_write("eks.tf", &file, &preset(SPOT), false);
    let squeezed = after.replace(' ', "");
    for line in [
        "use_mixed_instances_policy=true",
        "launch_template={",
        "on_demand_percentage_above_base_capacity=0",
    ] {
        assert!(squeezed.contains(line), "{line} is not in\n{after}");
    }
}

#[test]
fn karpenter_security_groups_must_include_the_clusters_but_the_modules_need_not() {
    // An EC2NodeClass lists every security group, so the preset has to name the cluster's too.
    let group_only = "group.security-groups = ['sg-0ddd']";
    assert_ne!(
        errors(&plan_write(
            "class.yaml",
            NODE_CLASS,
            &managed_preset_with(group_only),
            true
        )),
        ""
    );

    let both = managed_preset_with(&format!("{group_only}\ncluster.security-group = 'sg-0aaa'"));
    let after = text_after_write("class.yaml", NODE_CLASS, &both, false);
    let terms = yaml_at(&after, "/spec/securityGroupSelectorTerms");
    assert_eq!(terms, json!([{"id": "sg-0aaa"}, {"id": "sg-0ddd"}]));

    // The list stays when the preset no longer sets it, or nodes would lose the cluster's group.
    let without_them = text_after_write("class.yaml", &after, &managed_preset_with(""), false);
    assert_eq!(without_them, after);

    // The root module adds the node security group itself.
    let entry = text_after_write("eks.tf", &eks_module_with("21.1.0", ""), &both, false);
    assert!(
        entry.contains("vpc_security_group_ids = [\"sg-0ddd\"]"),
        "{entry}"
    );
}
