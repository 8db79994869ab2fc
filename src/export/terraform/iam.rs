//! The node role, its instance profile and its access entry.

use super::RootModuleBuilder;
use crate::eks::{AmiMode, Os, ids};
use crate::export::job::ExportJob;
use crate::export::role::Grant;
use crate::plan::Hole;
use crate::preset::{Key, Preset};
use crate::syntax::hcl::{self, HclWriter};
use crate::tools::terraform_aws_eks::LONGEST_NAME_PREFIX;

const ATTACHMENT_TYPE: &str = "aws_iam_role_policy_attachment";

/// The Terraform expressions that refer to the nodes' role.
pub struct RoleExpressions {
    pub arn: String,
    /// Only a self-managed group has an instance profile.
    pub profile_arn: Option<String>,
    /// These resources must exist before a node starts, though nothing refers to them.
    pub prerequisites: Vec<String>,
}

impl RoleExpressions {
    /// Writes the Terraform for the node role, for an export that calls a node group module.
    /// Returns `None`, and writes nothing, if the module's own default role is enough.
    pub fn write_unless_module_creates_role(
        job: &mut ExportJob,
        root: &mut RootModuleBuilder,
        out: &mut HclWriter,
    ) -> Option<Self> {
        let Preset {
            os, mode, group, ..
        } = job.preset;
        // EKS would give a custom Windows AMI a Linux access entry, so the export writes its own.
        let is_custom_windows = *os == Os::Windows && *mode == AmiMode::Custom;
        // The preset's `access-entry` is honoured only along with a role that the export writes.
        let chooses_access_entry = group.access_entry.is_some();
        // `needed_iam_permissions` are the permissions to read the S3 objects and SSM parameters
        // that the preset fetches at boot, which the module's role would not have.
        let module_role_will_do = group.role.is_none()
            && !chooses_access_entry
            && job.preset.needed_iam_permissions().is_empty()
            && !is_custom_windows;
        if module_role_will_do {
            return None;
        }
        Some(Self::write(job, root, out))
    }

    /// Writes the Terraform that creates the node role, or that looks it up if the preset names an
    /// existing role. Also writes an access entry for the role if it needs one.
    pub fn write(job: &mut ExportJob, root: &mut RootModuleBuilder, out: &mut HclWriter) -> Self {
        let mut role = match &job.preset.group.role {
            Some(existing) => Self::look_up(job, existing, &root.id, out),
            None => Self::create(job, root, out),
        };
        role.prerequisites
            .extend(write_access_entry(job, root, out, &role.arn));
        role
    }

    /// Makes the resource `dependent` wait for the role's policies and access entry, without which
    /// its nodes could not join.
    pub fn add_depends_on(&self, dependent: &mut HclWriter) {
        if !self.prerequisites.is_empty() {
            dependent.blank_line();
            dependent.set("depends_on", hcl::list(self.prerequisites.clone()));
        }
    }

    /// Makes a Terraform `expression` depend on the role's policies and access entry, by wrapping
    /// it as `[expression, dependency, ...][0]`.
    ///
    /// A `depends_on` on the module would defer its data sources until apply, and the module needs
    /// them at plan time for its `count`s.
    pub fn depending_on_prerequisites(&self, expression: &str) -> String {
        if self.prerequisites.is_empty() {
            return expression.to_owned();
        }
        format!("[{expression}, {}][0]", self.prerequisites.join(", "))
    }

    /// Writes the data sources for an `existing` role, which is given by its name or its ARN.
    fn look_up(job: &mut ExportJob, existing: &str, id: &str, out: &mut HclWriter) -> Self {
        job.warn_of_iam_to_add_by_hand();
        job.ledger.record_exported(Key::Role, "the nodes' role");

        // The name is the last part of an ARN. If the ARN holds a Terraform expression, Terraform
        // has to cut the name out of it.
        let is_arn = ids::is_role_arn(existing);
        let name = if is_arn && job.plan.expressions.any_occurs_in(existing) {
            format!("basename({})", hcl::string(existing))
        } else {
            hcl::string(ids::role_name(existing))
        };
        let arn = if is_arn {
            hcl::string(existing)
        } else {
            out.data_source("aws_iam_role", id, |source| source.set("name", &name));
            format!("data.aws_iam_role.{id}.arn")
        };

        // A self-managed group's launch template needs the role's instance profile too.
        let profile_arn = if job.preset.mode.is_managed_group() {
            None
        } else {
            Some(look_up_instance_profile(&name, id, out))
        };
        Self {
            arn,
            profile_arn,
            prerequisites: Vec::new(),
        }
    }

    /// Writes a new role with its policies, and an instance profile for a self-managed group.
    fn create(job: &mut ExportJob, root: &mut RootModuleBuilder, out: &mut HclWriter) -> Self {
        let id = root.id.clone();
        let partition = root.partition_name();
        let prefix = format!("{}-", role_name_stem(job.preset));

        let trust = trust_statement(job.preset, root);
        out.resource("aws_iam_role", &id, |role| {
            role.set_text("name_prefix", &prefix);
            set_policy_document(role, "assume_role_policy", &[trust]);
        });
        let mut prerequisites = attach_policies(job, &id, &partition, out);
        prerequisites.extend(write_inline_policy(job, &id, &partition, out));

        let profile_arn = if job.preset.mode.is_managed_group() {
            None
        } else {
            Some(write_instance_profile(&id, &prefix, out))
        };
        Self {
            arn: format!("aws_iam_role.{id}.arn"),
            profile_arn,
            prerequisites,
        }
    }
}

/// Returns the group's name, cut short enough to start the name of an IAM role.
pub fn role_name_stem(preset: &Preset) -> String {
    preset
        .group
        .name
        .chars()
        .take(LONGEST_NAME_PREFIX)
        .collect()
}

/// Attaches the managed policies to the role `id`, and returns the addresses of the attachments.
fn attach_policies(
    job: &mut ExportJob,
    id: &str,
    partition: &str,
    out: &mut HclWriter,
) -> Vec<String> {
    // A bare name is an AWS managed policy, whose ARN has to be built from the partition.
    let (arns, names): (Vec<_>, Vec<_>) = job
        .managed_policies(ATTACHMENT_TYPE)
        .into_iter()
        .partition(|policy| policy.starts_with("arn:"));

    let mut addresses = Vec::new();
    if !names.is_empty() {
        let arn = format!("\"arn:{partition}:iam::aws:policy/${{each.value}}\"");
        addresses.push(write_attachment(out, id, id, &names, &arn));
    }
    if !arns.is_empty() {
        let label = format!("{id}_by_arn");
        addresses.push(write_attachment(out, &label, id, &arns, "each.value"));
    }
    addresses
}

/// Returns the IAM statement that lets EC2 assume the node role.
fn trust_statement(preset: &Preset, root: &mut RootModuleBuilder) -> StatementAttributes {
    let region = preset.cluster.region.as_deref();
    let service = match region.and_then(ids::irregular_ec2_principal) {
        Some(service) => service.to_owned(),
        None => format!("ec2.{}", root.partition_attribute("dns_suffix")),
    };
    let principal = format!("{{ Service = \"{service}\" }}");
    vec![
        ("Action", hcl::string("sts:AssumeRole")),
        ("Principal", principal),
    ]
}

/// Writes the inline policy of the role `id`, and returns its address. Returns `None` if the role
/// needs no inline policy.
fn write_inline_policy(
    job: &mut ExportJob,
    id: &str,
    partition: &str,
    out: &mut HclWriter,
) -> Option<String> {
    let grants = job.inline_grants(partition);
    if grants.is_empty() {
        return None;
    }

    let statements: Vec<_> = grants.iter().map(statement_attributes).collect();
    out.resource("aws_iam_role_policy", id, |inline| {
        inline.set("role", format!("aws_iam_role.{id}.name"));
        set_policy_document(inline, "policy", &statements);
    });
    Some(format!("aws_iam_role_policy.{id}"))
}

/// Writes an instance profile that holds the role `id`, and returns the expression for its ARN.
fn write_instance_profile(id: &str, name_prefix: &str, out: &mut HclWriter) -> String {
    out.resource("aws_iam_instance_profile", id, |profile| {
        profile.set_text("name_prefix", name_prefix);
        profile.set("role", format!("aws_iam_role.{id}.name"));
    });
    format!("aws_iam_instance_profile.{id}.arn")
}

/// Writes one resource, named `label`, that attaches each of `policies` to the role `role_id`, and
/// returns its address. `arn_expression` is the HCL that turns `each.value`, one of the policies,
/// into an ARN.
fn write_attachment(
    out: &mut HclWriter,
    label: &str,
    role_id: &str,
    policies: &[String],
    arn_expression: &str,
) -> String {
    out.resource(ATTACHMENT_TYPE, label, |attachment| {
        attachment.set("for_each", format!("toset({})", hcl::string_list(policies)));
        attachment.set("role", format!("aws_iam_role.{role_id}.name"));
        attachment.set("policy_arn", arn_expression);
    });
    format!("{ATTACHMENT_TYPE}.{label}")
}

/// Writes a data source, labelled `id`, for the instance profiles that hold an existing role, and
/// returns the expression for the first one's ARN. `role_name` is the expression for the role's
/// name.
fn look_up_instance_profile(role_name: &str, id: &str, out: &mut HclWriter) -> String {
    out.data_source("aws_iam_instance_profiles", id, |source| {
        source.set("role_name", role_name);
        source.block("lifecycle", |lifecycle| {
            lifecycle.block("postcondition", |check| {
                check.set("condition", "length(self.arns) > 0");
                check.set_text(
                    "error_message",
                    "A self-managed group needs an instance profile that holds this role.",
                );
            });
        });
    });
    format!("sort(data.aws_iam_instance_profiles.{id}.arns)[0]")
}

/// A policy that the preset adds to the nodes' role.
pub struct AddedPolicy {
    /// The name or ARN, as the operator typed it.
    pub typed: String,
    /// The expression for the policy's ARN.
    pub arn: String,
}

/// Returns the preset's extra IAM policies, for a Terraform module that creates the node role.
/// Records that they are written to the module's `input`.
pub fn added_policies(
    job: &mut ExportJob,
    root: &mut RootModuleBuilder,
    input: &str,
) -> Vec<AddedPolicy> {
    let mut policies = Vec::new();
    for typed in job.added_policies(input) {
        // Asking for the partition declares a data source, which a whole ARN does not need.
        let partition = if typed.starts_with("arn:") {
            String::new()
        } else {
            root.partition_name()
        };
        let arn = format!("\"{}\"", ids::policy_arn(&typed, &partition));
        policies.push(AddedPolicy { typed, arn });
    }
    policies
}

/// The name and the expression of each attribute of one policy statement.
type StatementAttributes = Vec<(&'static str, String)>;

/// Returns the `Action` and `Resource` of the IAM statement for `grant`, as HCL.
fn statement_attributes(grant: &Grant) -> StatementAttributes {
    vec![
        ("Action", action_list(grant)),
        ("Resource", arn_list(grant)),
    ]
}

/// Returns the grant's actions as an HCL list.
pub fn action_list(grant: &Grant) -> String {
    hcl::list(grant.actions.iter().copied().map(hcl::string))
}

/// Returns the grant's ARNs as an HCL list. They are not escaped, since they may interpolate the
/// partition.
pub fn arn_list(grant: &Grant) -> String {
    hcl::list(grant.arns.iter().map(|arn| format!("\"{arn}\"")))
}

/// Sets the attribute `name` to a JSON policy document that allows each of the statements.
fn set_policy_document(out: &mut HclWriter, name: &str, statements: &[StatementAttributes]) {
    out.object_in_call(name, "jsonencode", |document| {
        document.set_text("Version", "2012-10-17");
        document.objects("Statement", statements, |statement, object| {
            object.set_text("Effect", "Allow");
            for (name, value) in statement {
                object.set(name, value);
            }
        });
    });
}

/// Writes an access entry for the role `arn` if one is needed, and returns its address.
fn write_access_entry(
    job: &mut ExportJob,
    root: &mut RootModuleBuilder,
    out: &mut HclWriter,
    arn: &str,
) -> Option<String> {
    let needs_entry = job.decide_on_access_entry("aws_eks_access_entry");
    if !needs_entry {
        return None;
    }
    out.resource("aws_eks_access_entry", &root.id.clone(), |entry| {
        entry.set("cluster_name", root.expression_for_hole(&Hole::ClusterName));
        entry.set("principal_arn", arn);
        entry.set_text("type", job.preset.os.access_entry_type());
    });
    Some(format!("aws_eks_access_entry.{}", root.id))
}
