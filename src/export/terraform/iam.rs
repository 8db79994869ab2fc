//! The node role, its instance profile and its access entry.

use super::ExportedRoot;
use crate::eks::{AmiMode, Os, ids};
use crate::export::job::ExportJob;
use crate::plan::Hole;
use crate::preset::{Key, Preset};
use crate::syntax::hcl::{self, HclWriter};
use crate::tools::terraform_aws_eks::LONGEST_NAME_PREFIX;

/// Expressions that refer to the role.
#[derive(Default)]
pub struct RoleExpressions {
    pub arn: String,
    /// Only a self-managed group has an instance profile.
    pub profile_arn: Option<String>,
    /// What must exist before a node starts, though nothing refers to it.
    pub prerequisites: Vec<String>,
}

impl RoleExpressions {
    /// For the caller of a module: writes the role only if the module's own would not do.
    pub fn write_unless_the_module_can(
        job: &mut ExportJob,
        root: &mut ExportedRoot,
        out: &mut HclWriter,
    ) -> Option<Self> {
        let Preset {
            os, mode, group, ..
        } = job.preset;
        let is_special = group.role.is_some()
            || group.access_entry.is_some()
            || !job.preset.rights().is_empty()
            || (*os, *mode) == (Os::Windows, AmiMode::Custom);
        is_special.then(|| Self::write(job, root, out))
    }

    pub fn write(job: &mut ExportJob, root: &mut ExportedRoot, out: &mut HclWriter) -> Self {
        let mut role = match &job.preset.group.role {
            Some(existing) => Self::look_up(job, existing, &root.id, out),
            None => Self::create(job, root, out),
        };
        role.prerequisites
            .extend(access_entry(job, root, out, &role.arn));
        role
    }

    pub fn come_first(&self, dependent: &mut HclWriter) {
        if !self.prerequisites.is_empty() {
            dependent.gap();
            dependent.set("depends_on", hcl::list(self.prerequisites.clone()));
        }
    }

    /// `expression`, made to wait for the prerequisites. A module's `depends_on` would do that
    /// too, but would put off its data sources, and it counts resources by them.
    pub fn after_prerequisites(&self, expression: &str) -> String {
        if self.prerequisites.is_empty() {
            return expression.to_owned();
        }
        format!("[{expression}, {}][0]", self.prerequisites.join(", "))
    }

    fn look_up(job: &mut ExportJob, existing: &str, id: &str, out: &mut HclWriter) -> Self {
        job.state_rights();
        job.ledger.carried(Key::Role, "the nodes' role");
        let name = ids::role_name(existing);
        let mut role = Self {
            arn: hcl::string(existing),
            ..Self::default()
        };
        if !existing.starts_with("arn:") {
            out.data_source("aws_iam_role", id, |source| source.set_text("name", name));
            role.arn = format!("data.aws_iam_role.{id}.arn");
        }
        if !job.preset.mode.is_managed_group() {
            out.data_source("aws_iam_instance_profiles", id, |source| {
                source.set_text("role_name", name);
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
            role.profile_arn = Some(format!("sort(data.aws_iam_instance_profiles.{id}.arns)[0]"));
        }
        role
    }

    fn create(job: &mut ExportJob, root: &mut ExportedRoot, out: &mut HclWriter) -> Self {
        let Preset { mode, group, .. } = job.preset;
        let (id, partition) = (root.id.clone(), root.partition("partition"));
        let prefix = format!(
            "{}-",
            group
                .name
                .chars()
                .take(LONGEST_NAME_PREFIX)
                .collect::<String>()
        );
        out.resource("aws_iam_role", &id, |role| {
            role.set_text("name_prefix", &prefix);
            policy(
                role,
                "assume_role_policy",
                &[vec![
                    ("Action", hcl::string("sts:AssumeRole")),
                    (
                        "Principal",
                        format!("{{ Service = \"ec2.{}\" }}", root.partition("dns_suffix")),
                    ),
                ]],
            );
        });
        let mut role = Self {
            arn: format!("aws_iam_role.{id}.arn"),
            profile_arn: None,
            prerequisites: attach_policies(job, &id, &partition, out),
        };

        let rights = own_rights(job, &partition);
        if !rights.is_empty() {
            out.resource("aws_iam_role_policy", &id, |inline| {
                inline.set("role", format!("aws_iam_role.{id}.name"));
                policy(inline, "policy", &rights);
            });
            role.prerequisites.push(format!("aws_iam_role_policy.{id}"));
        }
        if !mode.is_managed_group() {
            out.resource("aws_iam_instance_profile", &id, |profile| {
                profile.set_text("name_prefix", &prefix);
                profile.set("role", format!("aws_iam_role.{id}.name"));
            });
            role.profile_arn = Some(format!("aws_iam_instance_profile.{id}.arn"));
        }
        role
    }
}

/// Returns the addresses of the attachments.
fn attach_policies(
    job: &mut ExportJob,
    id: &str,
    partition: &str,
    out: &mut HclWriter,
) -> Vec<String> {
    const TYPE: &str = "aws_iam_role_policy_attachment";
    let (arns, names): (Vec<_>, Vec<_>) = job
        .managed_policies(TYPE)
        .into_iter()
        .partition(|policy| policy.starts_with("arn:"));
    let sets = [
        (
            id.to_owned(),
            names,
            format!("\"arn:{partition}:iam::aws:policy/${{each.value}}\""),
        ),
        (format!("{id}_by_arn"), arns, "each.value".to_owned()),
    ];
    let attach = |(label, policies, arn): (String, Vec<String>, String)| {
        out.resource(TYPE, &label, |attachment| {
            attachment.set("for_each", format!("toset({})", hcl::strings(&policies)));
            attachment.set("role", format!("aws_iam_role.{id}.name"));
            attachment.set("policy_arn", arn);
        });
        format!("{TYPE}.{label}")
    };
    sets.into_iter()
        .filter(|(_, policies, _)| !policies.is_empty())
        .map(attach)
        .collect()
}

/// The preset's policies, for a module that makes the role: each as it was typed, and its ARN.
pub fn added_policies(
    job: &mut ExportJob,
    root: &mut ExportedRoot,
    input: &str,
) -> Vec<(String, String)> {
    let with_arn = |policy: String| {
        let partition = if policy.starts_with("arn:") {
            String::new()
        } else {
            root.partition("partition")
        };
        let arn = format!("\"{}\"", ids::policy_arn(&policy, &partition));
        (policy, arn)
    };
    job.added_policies(input)
        .into_iter()
        .map(with_arn)
        .collect()
}

type StatementAttributes = Vec<(&'static str, String)>;

fn own_rights(job: &mut ExportJob, partition: &str) -> Vec<StatementAttributes> {
    let statement = |(actions, arns): (Vec<&str>, Vec<String>)| {
        vec![
            ("Action", hcl::list(actions.into_iter().map(hcl::string))),
            (
                "Resource",
                hcl::list(arns.iter().map(|arn| format!("\"{arn}\""))),
            ),
        ]
    };
    job.own_rights(partition)
        .into_iter()
        .map(statement)
        .collect()
}

fn policy(out: &mut HclWriter, name: &str, statements: &[StatementAttributes]) {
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

fn access_entry(
    job: &mut ExportJob,
    root: &mut ExportedRoot,
    out: &mut HclWriter,
    arn: &str,
) -> Option<String> {
    if !job.needs_access_entry("aws_eks_access_entry") {
        return None;
    }
    out.resource("aws_eks_access_entry", &root.id.clone(), |entry| {
        entry.set("cluster_name", root.value(&Hole::ClusterName));
        entry.set("principal_arn", arn);
        entry.set_text("type", job.preset.os.access_entry_type());
    });
    Some(format!("aws_eks_access_entry.{}", root.id))
}
