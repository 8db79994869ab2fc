//! The inputs that a Terraform module uses only with one kind of launch template.

use crate::eks::Target;

/// The launch template that a group ends up with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchTemplate {
    /// The module creates it from the group's inputs.
    OfTheModule,
    /// The operator names one that exists.
    Existing,
    /// There is none, so EKS makes its own.
    OfEks,
}

struct Needs {
    tool: Target,
    template: LaunchTemplate,
    inputs: &'static [&'static str],
}

#[rustfmt::skip]
const NEEDS: [Needs; 4] = [
    // https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/main.tf
    // https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/self-managed-node-group/main.tf
    Needs { tool: Target::TerraformAwsEks, template: LaunchTemplate::OfEks, inputs: &["disk_size"] },
    Needs { tool: Target::TerraformAwsEks, template: LaunchTemplate::Existing, inputs: &["launch_template_id"] },
    Needs {
        tool: Target::TerraformAwsEks,
        template: LaunchTemplate::OfTheModule,
        inputs: &[
            "block_device_mappings", "capacity_reservation_specification", "cpu_options", "credit_specification",
            "disable_api_termination", "ebs_optimized", "enable_monitoring", "enclave_options", "hibernation_options",
            "instance_initiated_shutdown_behavior", "instance_market_options", "instance_type", "kernel_id", "key_name",
            "launch_template_tags", "license_specifications", "maintenance_options", "metadata_options",
            "network_interfaces", "placement", "private_dns_name_options", "ram_disk_id", "tag_specifications",
            "user_data_template_path", "vpc_security_group_ids",
        ],
    },
    // https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/launch-template.tf
    Needs {
        tool: Target::Cloudposse,
        template: LaunchTemplate::OfTheModule,
        inputs: &[
            "associated_security_group_ids", "block_device_map", "block_device_mappings", "cpu_options",
            "detailed_monitoring_enabled", "ebs_optimized", "ec2_ssh_key_name", "enclave_enabled",
            "metadata_http_endpoint_enabled", "metadata_http_put_response_hop_limit", "metadata_http_tokens_required",
            "placement", "resources_to_tag", "ssh_access_security_group_ids",
        ],
    },
];

impl LaunchTemplate {
    /// Whether the module drops the input when the group has this kind of template.
    pub fn drops(self, tool: Target, input: &str) -> bool {
        NEEDS
            .iter()
            .any(|row| row.tool == tool && row.template != self && row.inputs.contains(&input))
    }
}
