//! Each field that a tool has a row for is written into a team's file, or refused with a reason.

use serde_json::json;

use super::{CLASS, EKSCTL_GROUP, change, errors, in_module, preset, web_with, written, yaml_at};
use crate::eks::{AmiMode, Os, Target};
use crate::export::export;
use crate::export::tests::{complete, with};
use crate::plan::Fate;
use crate::preset::{Document, Key, Scope};
use crate::tools::Tool;

const POLICY: &str = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess";
const SPOT: &str = "os = 'al2023'\nami-mode = 'self-managed'\ngroup.capacity-type = 'spot'\n";

/// Returns a value for the field that the complete preset does not have, and a text by which that
/// value shows in any tool's file.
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

/// Describes what becomes of one field when it is written into a file that is the export of `bare`.
/// Returns `None` if the field does not change a whole export either.
fn outcome(bare: &Document, target: Target, field: Key) -> Option<String> {
    let (value, expected_text) = other_value(field);
    let before = export(bare).text;
    let mut document = with(bare, &[(field, value)]);
    let whole = export(&document);
    if whole.has_errors() || whole.text == before {
        return None;
    }

    for key in Key::ALL {
        if key.scope() == Scope::Group && *key != field {
            document.set_text(*key, "");
        }
    }

    // The export without its header stands in for the team's file.
    let lines = before.split_inclusive('\n');
    let file: String = lines.skip_while(|line| line.starts_with('#')).collect();
    let name = format!("nodes.{}", target.extension());

    let first = change(&name, &file, &document, true);
    let export = &first.groups[0].export;
    if let Some(error) = export.errors().next() {
        assert_eq!(first.after, file);
        return Some(format!("refused: {}", error.help));
    }

    let after = written(&name, &file, &document, true);
    let (_, marked) = after.split_once("# BEGIN nodesmith").unwrap_or_default();
    let (marked, _) = marked.split_once("# END nodesmith").unwrap_or_default();
    let Some(route) = export.routes.iter().find(|route| route.key == field) else {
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
fn every_field_with_a_row_is_written_or_refused_with_a_reason() {
    let mut table = String::new();
    for &target in Target::ALL.iter().filter(|tool| tool.can_share_a_file()) {
        let with_a_row: Vec<_> = Tool::of(target)
            .keys()
            .flat_map(|key| key.fields())
            .collect();
        for mode in [AmiMode::Managed, AmiMode::SelfManaged] {
            let bare = complete((Os::Al2023, mode), target);
            for &field in Key::ALL {
                if field.scope() != Scope::Group || !with_a_row.contains(&field) {
                    continue;
                }
                if let Some(outcome) = outcome(&bare, target, field) {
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

#[test]
fn eksctl_gets_its_own_policies_too_in_the_partition_of_the_file() {
    let file = EKSCTL_GROUP.replace("name: prod", "name: prod, region: cn-north-1");
    let document = web_with("group.policies = ['AmazonS3ReadOnlyAccess']");
    let after = written("eks.yaml", &file, &document, false);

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

    let without_a_region = change("eks.yaml", EKSCTL_GROUP, &document, true);
    assert_ne!(errors(&without_a_region), "");
}

#[test]
fn the_module_gets_policies_only_for_its_own_role() {
    let document = web_with(&format!("group.policies = ['{POLICY}']"));
    let as_a_map = written("eks.tf", &in_module("21.1.0", ""), &document, false);
    assert!(
        as_a_map.contains(&format!("\"{POLICY}\" = \"{POLICY}\"")),
        "{as_a_map}"
    );

    let own_role = in_module("21.1.0", "      create_iam_role = false\n");
    assert_ne!(errors(&change("eks.tf", &own_role, &document, true)), "");
}

#[test]
fn a_list_of_the_team_stays_if_it_has_the_policy_and_else_needs_force() {
    let document = web_with(&format!("group.policies = ['{POLICY}']"));
    let listed = format!("      iam_role_additional_policies = {{ s3 = \"{POLICY}\" }}\n");
    let file = in_module("21.1.0", &listed);
    let after = written("eks.tf", &file, &document, false);
    assert_eq!(after.matches(POLICY).count(), 1, "{after}");

    let another = file.replace("AmazonS3", "AmazonEC2");
    assert!(change("eks.tf", &another, &document, false).groups[0].needs_force);
}

#[test]
fn spot_moves_the_instance_type_of_eksctl_into_a_distribution() {
    let file =
        EKSCTL_GROUP.replace("managedNodeGroups", "nodeGroups") + "    instanceType: m6i.large\n";
    let after = written("eks.yaml", &file, &preset(SPOT), false);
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
    let back = written("eks.yaml", &after, &on_demand, false);
    let distribution = yaml_at(&back, "/nodeGroups/0/instancesDistribution");
    assert_eq!(distribution["onDemandPercentageAboveBaseCapacity"], 100);
    assert_eq!(distribution["instanceTypes"], json!(["m6i.large"]));
}

#[test]
fn on_demand_does_not_pass_for_the_spot_group_of_a_team() {
    let distribution = "    instancesDistribution:
      instanceTypes: [m6i.large]
      onDemandPercentageAboveBaseCapacity: 0
";
    let file = EKSCTL_GROUP.replace("managedNodeGroups", "nodeGroups") + distribution;
    let on_demand = preset(&SPOT.replace("spot", "on-demand"));
    assert!(change("eks.yaml", &file, &on_demand, false).groups[0].needs_force);
    assert!(written("eks.yaml", &file, &preset(SPOT), false).contains(distribution));
}

#[test]
fn spot_switches_the_policy_of_the_module_on() {
    let file = in_module("21.1.0", "").replace("eks_managed", "self_managed");
    let after = written("eks.tf", &file, &preset(SPOT), false);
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
fn a_shared_list_of_security_groups_starts_with_that_of_the_cluster() {
    let group_only = "group.security-groups = ['sg-0ddd']";
    assert_ne!(
        errors(&change("class.yaml", CLASS, &web_with(group_only), true)),
        ""
    );

    let both = web_with(&format!("{group_only}\ncluster.security-group = 'sg-0aaa'"));
    let after = written("class.yaml", CLASS, &both, false);
    let terms = yaml_at(&after, "/spec/securityGroupSelectorTerms");
    assert_eq!(terms, json!([{"id": "sg-0aaa"}, {"id": "sg-0ddd"}]));

    let without_them = written("class.yaml", &after, &web_with(""), false);
    assert_eq!(without_them, after);

    // The root module adds the node security group itself.
    let entry = written("eks.tf", &in_module("21.1.0", ""), &both, false);
    assert!(
        entry.contains("vpc_security_group_ids = [\"sg-0ddd\"]"),
        "{entry}"
    );
}
