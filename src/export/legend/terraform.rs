//! The blocks and attributes of the three targets that write HCL.

use super::{IAM_ROLE, IMAGE, Legend};
use crate::eks::Os;
use crate::export::terraform::Root;
use crate::preset::Key;
use crate::tools::names::{
    BOOTSTRAP_EXTRA_ARGS, CLUSTER_AUTH, CLUSTER_ENDPOINT, PRE_BOOTSTRAP_USER_DATA, PRE_NODEADM,
    USERDATA_OVERRIDE,
};

const SECURITY_GROUPS: &[Key] = &[Key::SecurityGroups, Key::ClusterSecurityGroup];

pub fn resources(legend: &mut Legend) {
    shared(legend);
    if legend.preset.export.fragment {
        legend.placed_text("user_data");
    }
    legend.fields(&[
        ("image_id", &[Key::AmiId]),
        ("security_groups", SECURITY_GROUPS),
        ("node_group_name", &[Key::GroupName]),
        ("aws_eks_node_group.version", &[Key::Kubernetes]),
        ("release_version", &[Key::AmiRelease]),
        ("aws_autoscaling_group.name_prefix", &[Key::GroupName]),
        ("vpc_zone_identifier", &[Key::Subnets]),
        ("desired_capacity", &[Key::DesiredSize]),
        ("iam_instance_profile", &[Key::Role]),
        // On-demand is the default, and so has no line of its own.
        ("dynamic.for_each", &[Key::InstanceTypes, Key::CapacityType]),
    ]);
    legend.fold(
        "tag",
        "marks the nodes as the cluster's",
        &[Key::ClusterName],
    );
    legend.fields(&[("tag", &[Key::Tags])]);
    legend.fold(
        "tag_specifications",
        "tags the instances and their disks",
        &[Key::Tags],
    );
    legend.blocks(&[
        ("aws_launch_template", "the launch template"),
        ("scaling_config", "the group's size"),
        (
            "aws_eks_node_group.launch_template",
            "uses the launch template",
        ),
        ("launch_template_specification", "uses the launch template"),
        ("dynamic.content", "one override for each type"),
        ("lifecycle", "leaves the size to the autoscaler"),
        ("depends_on", "waits for the role's rights"),
    ]);
    legend.labels_and_taints("labels", "taint");
}

pub fn aws_eks_module(legend: &mut Legend) {
    shared(legend);
    legend.fields(&[
        ("cluster_service_cidr", &[Key::ServiceCidr]),
        (CLUSTER_ENDPOINT, &[Key::Endpoint]),
        (CLUSTER_AUTH, &[Key::CertificateAuthority]),
        ("cluster_ip_family", &[Key::IpFamily]),
        ("vpc_security_group_ids", SECURITY_GROUPS),
        ("override", &[Key::InstanceTypes, Key::CapacityType]),
        ("iam_role_arn", &[Key::Role]),
        ("iam_instance_profile_arn", &[Key::Role]),
        ("ami_id", &[Key::AmiId]),
    ]);
    legend.fold("iam_role_policy_statements", IAM_ROLE, &[Key::IpFamily]);
    legend.blocks(&[("instance_refresh", "keeps the nodes when this changes")]);
    legend.labels_and_taints("labels", "taints");
    legend.placed_text(&format!("{PRE_NODEADM}.{{.content"));
    legend.placed_text(PRE_BOOTSTRAP_USER_DATA);
    if legend.preset.os == Os::Bottlerocket {
        legend.placed_text(BOOTSTRAP_EXTRA_ARGS);
    } else {
        let sources = legend
            .plan
            .call
            .origins()
            .flat_map(|origin| origin.keys())
            .cloned();
        legend.value(BOOTSTRAP_EXTRA_ARGS, sources.collect());
    }
}

pub fn cloudposse_module(legend: &mut Legend) {
    shared(legend);
    if legend.preset.export.fragment {
        legend.placed_text(USERDATA_OVERRIDE);
    }
    legend.fields(&[
        ("associated_security_group_ids", &[Key::SecurityGroups]),
        ("ami_image_id", &[Key::AmiId]),
        ("metadata_http_put_response_hop_limit", &[Key::ImdsHopLimit]),
    ]);
    legend.blocks(&[("block_device_map", "an encrypted disk")]);
    legend.labels_and_taints("kubernetes_labels", "kubernetes_taints");
}

/// What the root declares, and the attributes that the three spell alike.
fn shared(legend: &mut Legend) {
    legend.placed_text(&format!(
        "locals.{}",
        Root::new(legend.preset).user_data_name()
    ));
    legend.fold(
        "provider",
        "the AWS provider and its region",
        &[Key::Region],
    );
    legend.fold("variable", "asks for what the preset lacks", &[]);
    legend.fold("aws_partition", "looks up the partition", &[]);
    legend.fold(
        "aws_eks_cluster",
        "looks up the cluster",
        &[Key::ClusterName],
    );
    legend.fold(
        "aws_ssm_parameter",
        "looks up the AMI",
        &[IMAGE, &[Key::Kubernetes]].concat(),
    );
    legend.blocks(&["aws_subnet", "locals", "check"].map(|name| (name, "looks up the subnets")));
    legend.fold("aws_iam_role", IAM_ROLE, &[Key::Role]);
    legend.fold("aws_iam_role_policy_attachment", IAM_ROLE, &[Key::Policies]);
    legend.fold("aws_iam_role_policy", IAM_ROLE, &[Key::IpFamily]);
    legend.fold("aws_iam_instance_profile", IAM_ROLE, &[]);
    legend.fold("aws_iam_instance_profiles", IAM_ROLE, &[Key::Role]);
    legend.fold(
        "aws_eks_access_entry",
        "lets the role join the cluster",
        &[Key::AccessEntry],
    );
    legend.fields(&[
        ("module.name", &[Key::GroupName]),
        ("cluster_name", &[Key::ClusterName]),
        ("kubernetes_version", &[Key::Kubernetes]),
        ("node_role_arn", &[Key::Role]),
        ("iam_role_additional_policies", &[Key::Policies]),
        ("node_role_policy_arns", &[Key::Policies]),
        ("subnet_ids", &[Key::Subnets]),
        ("instance_types", &[Key::InstanceTypes]),
        ("capacity_type", &[Key::CapacityType]),
        ("instances_distribution", &[Key::CapacityType]),
        ("ami_type", &[Key::Release, Key::Variant, Key::Architecture]),
        ("ami_release_version", &[Key::AmiRelease]),
        ("min_size", &[Key::MinSize]),
        ("desired_size", &[Key::DesiredSize]),
        ("max_size", &[Key::MaxSize]),
        ("associate_public_ip_address", &[Key::PrivateNetworking]),
        ("volume_size", &[Key::DiskSize]),
        ("kms_key_id", &[Key::DiskKms]),
        ("http_put_response_hop_limit", &[Key::ImdsHopLimit]),
        ("tags", &[Key::Tags]),
    ]);
    legend.blocks(&[
        ("network_interfaces", "the network interface"),
        ("block_device_mappings", "an encrypted disk"),
        ("metadata_options", "requires IMDSv2"),
    ]);
}
