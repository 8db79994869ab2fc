//! The node role, with the least rights that its user data needs.

use serde_json::{Value, json};

use super::template::{ROLE, StackTemplate, attribute, reference, resource};
use crate::eks::ids;
use crate::export::job::ExportJob;
use crate::plan::Hole;
use crate::preset::{Key, Preset};
use crate::syntax::json::{Table, put, put_some};

const PARTITION: &str = "${AWS::Partition}";

pub struct RoleReferences {
    pub name: Value,
    pub arn: Value,
    /// The name of the instance profile, for a self-managed group.
    pub profile: Option<Value>,
    pub prerequisites: Vec<&'static str>,
}

fn substituted(text: &str) -> Value {
    if text.contains("${") {
        json!({"Fn::Sub": text})
    } else {
        text.into()
    }
}

pub fn write(job: &mut ExportJob, template: &mut StackTemplate) -> RoleReferences {
    let Preset { os, group, .. } = job.preset;
    let mut role = match &group.role {
        Some(existing) => existing_role(job, template, existing),
        None => new_role(job, template),
    };
    if job.needs_access_entry("AccessEntry") {
        let mut entry = Table::new();
        put(
            &mut entry,
            "ClusterName",
            template.value(&Hole::ClusterName),
        );
        put(&mut entry, "PrincipalArn", role.arn.clone());
        put(&mut entry, "Type", os.access_entry_type());
        template.add("AccessEntry", resource("AWS::EKS::AccessEntry", entry));
        role.prerequisites.push("AccessEntry");
    }
    role
}

/// The calls that the node makes to its own stack.
fn stack_actions(job: &ExportJob) -> Vec<&'static str> {
    let stack = job.delivery.stack.iter();
    let reads = stack
        .clone()
        .filter(|stack| stack.init.is_some())
        .map(|_| "cloudformation:DescribeStackResource");
    reads
        .chain(
            stack
                .filter(|stack| stack.patience.is_some())
                .map(|_| "cloudformation:SignalResource"),
        )
        .collect()
}

fn existing_role(
    job: &mut ExportJob,
    template: &mut StackTemplate,
    existing: &str,
) -> RoleReferences {
    job.state_rights();
    job.ledger.carried(Key::Role, "the nodes' role");
    let actions = stack_actions(job);
    if !actions.is_empty() {
        let reason = "the nodes call their stack, and this template does not own their role";
        job.ledger.up_to_you(
            Key::Role,
            reason,
            format!("allow it {}", actions.join(" and ")),
        );
    }
    let is_arn = existing.starts_with("arn:");
    let profile = job.delivery.stack.as_ref().map(|_| {
        template.parameter(
            "InstanceProfile",
            "String",
            "The name of the instance profile that holds the role",
        )
    });
    RoleReferences {
        name: ids::role_name(existing).into(),
        arn: if is_arn {
            existing.into()
        } else {
            substituted(&format!(
                "arn:{PARTITION}:iam::${{AWS::AccountId}}:role/{existing}"
            ))
        },
        profile,
        prerequisites: Vec::new(),
    }
}

fn new_role(job: &mut ExportJob, template: &mut StackTemplate) -> RoleReferences {
    let document =
        |statements: Vec<Value>| json!({"Version": "2012-10-17", "Statement": statements});
    let allow = |actions: Vec<&str>, resources: Value| {
        json!({
            "Effect": "Allow",
            "Action": actions,
            "Resource": resources,
        })
    };
    let rights = job
        .own_rights(PARTITION)
        .into_iter()
        .map(|(actions, arns)| allow(actions, arns.iter().map(|arn| substituted(arn)).collect()));
    let mut statements: Vec<_> = rights.collect();
    statements.extend(
        Some(stack_actions(job))
            .filter(|actions| !actions.is_empty())
            .map(|actions| allow(actions, reference("AWS::StackId"))),
    );

    let trust = json!({
        "Effect": "Allow",
        "Action": "sts:AssumeRole",
        "Principal": {"Service": substituted("ec2.${AWS::URLSuffix}")},
    });
    let managed = job
        .managed_policies("ManagedPolicyArns")
        .into_iter()
        .map(|policy| substituted(&ids::policy_arn(&policy, PARTITION)));
    let mut properties = Table::new();
    put(
        &mut properties,
        "AssumeRolePolicyDocument",
        document(vec![trust]),
    );
    put(
        &mut properties,
        "ManagedPolicyArns",
        managed.collect::<Value>(),
    );
    put_some(
        &mut properties,
        "Policies",
        (!statements.is_empty())
            .then(|| json!([{"PolicyName": "node", "PolicyDocument": document(statements)}])),
    );
    template.add(ROLE, resource("AWS::IAM::Role", properties));

    let profile = job.delivery.stack.as_ref().map(|_| {
        template.add(
            "InstanceProfile",
            resource(
                "AWS::IAM::InstanceProfile",
                Table::from_iter([("Roles".to_owned(), json!([reference(ROLE)]))]),
            ),
        );
        reference("InstanceProfile")
    });
    RoleReferences {
        name: reference(ROLE),
        arn: attribute(ROLE, "Arn"),
        profile,
        prerequisites: Vec::new(),
    }
}
