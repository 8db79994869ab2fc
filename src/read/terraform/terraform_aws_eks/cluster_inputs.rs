//! Reports the top-level module's inputs for the cluster that do not reach its nodes as they
//! should.

use super::{EksModule, GroupKind};
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Rule};
use crate::read::NodeGroup;
use crate::read::terraform::pin::Pin;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::launch_template::LaunchTemplateOrigin;
use crate::tools::modules::ModuleVersion;
use crate::tools::terraform_aws_eks::BOOTSTRAP_EXTRA_ARGS;

/// From this version on, the module tells `bootstrap.sh` the cluster's IP family.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v20.8.3/templates/linux_user_data.tpl>
const FIRST_TO_PASS_THE_IP_FAMILY: ModuleVersion = ModuleVersion {
    major: 20,
    minor: 8,
    patch: 3,
};

/// Reports a CNI that the module installs only after its managed groups. Those wait for nodes that
/// are Ready, and a node is not Ready without a CNI.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/issues/3497>
pub fn late_cni_warning(call: &Tree, pin: Pin) -> Option<Finding> {
    let has_managed_groups = !call.key("eks_managed_node_groups").entries().is_empty();
    let groups_wait_for_the_cni = has_managed_groups && cluster_starts_without_cni(call, pin);
    if !groups_wait_for_the_cni {
        return None;
    }

    let addons = call.key("addons").or(call.key("cluster_addons"));
    let cni = addons.key("vpc-cni");
    let before_compute = cni.key("before_compute");
    let may_come_first = before_compute.is_true() || before_compute.is_unknown();
    // The add-on is installed if its settings are given, even as an empty map.
    let has_cni_settings = cni.is_a_collection();
    if !has_cni_settings || may_come_first {
        return None;
    }

    let message = "the module installs vpc-cni only after it creates the managed groups, so in a new cluster the nodes stay NotReady, and creating the groups fails";
    let finding = Finding::warning(Rule::WrongOrder, message)
        .help("set before_compute = true in vpc-cni")
        .at_place(cni.at.clone());
    Some(finding)
}

/// Says whether EKS creates the cluster of this module `call` without its default add-ons, such as
/// the CNI. From version 21 on, the module always asks for that.
fn cluster_starts_without_cni(call: &Tree, pin: Pin) -> bool {
    let is_surely_21_or_later = pin.is_pinned && pin.version.major >= 21;
    is_surely_21_or_later || call.key("bootstrap_self_managed_addons").str() == "false"
}

impl EksModule<'_> {
    /// Reports rules for the module's node security group, if the group has no launch template to
    /// attach that security group with.
    pub(super) fn report_unused_security_group(
        &self,
        group: &mut NodeGroup,
        template: LaunchTemplateOrigin,
    ) {
        const RULES: &str = "node_security_group_additional_rules";

        let rules = self.cluster_arguments.key(RULES);
        let has_rules = !rules.entries().is_empty();
        let lacks_the_security_group =
            self.kind == GroupKind::Managed && template == LaunchTemplateOrigin::MadeByEks;
        if !has_rules || !lacks_the_security_group {
            return;
        }

        let message = format!(
            "{RULES} has no effect on the node group {}, because only the module's launch template attaches the node security group",
            group.name
        );
        let help = "let the module create the launch template, or add the rules to the cluster's primary security group";
        group.report_at(
            rules,
            Finding::warning(Rule::DroppedInput, message).help(help),
        );
    }

    /// Reports an IPv6 cluster whose nodes this version of the module bootstraps for IPv4. Given
    /// the endpoint and the CA, `bootstrap.sh` does not look the IP family up.
    pub(super) fn report_missing_ip_family(&self, group: &mut NodeGroup, inputs: &Tree) {
        let family = self.cluster_arguments.key("cluster_ip_family");
        let is_too_old = self.pin.is_pinned && self.pin.version < FIRST_TO_PASS_THE_IP_FAMILY;
        // In a self-managed AL2 group, it is always the module that calls `bootstrap.sh`.
        let is_self_managed_al2 =
            group.os == Some(Os::Al2) && group.mode == Some(AmiMode::SelfManaged);
        let is_bootstrapped_for_ipv4 = is_too_old && is_self_managed_al2;
        if family.str() != "ipv6" || !is_bootstrapped_for_ipv4 {
            return;
        }

        // The user may pass the family on, as `--ip-family` or `IP_FAMILY`, or in unknown
        // arguments.
        let script = group.user_data.text.to_lowercase().replace('_', "-");
        if script.contains("ip-family")
            || unknown::has_placeholder(inputs.key(BOOTSTRAP_EXTRA_ARGS).str())
        {
            return;
        }

        let message = format!(
            "version {} of the module does not tell bootstrap.sh that the cluster is IPv6, so the pods of the group {} get an IPv4 address for DNS",
            self.pin.version, group.name
        );
        let help = "add --ip-family ipv6 and --service-ipv6-cidr to bootstrap_extra_args, or upgrade the module to version 20.8.3 or later";
        group.report_at(
            family,
            Finding::warning(Rule::MissingValue, message).help(help),
        );
    }
}
