//! The node role, with the least rights that its user data needs.

use serde_json::{Value, json};

use super::template::{ROLE, StackTemplate, attribute, reference, resource};
use super::{is_self_managed, runs_cfn_init, waits_for_signals};
use crate::eks::ids;
use crate::export::job::ExportJob;
use crate::plan::Hole;
use crate::preset::{Key, Preset};
use crate::syntax::json::{Table, put};

const PARTITION: &str = "${AWS::Partition}";

/// The values with which the rest of the template refers to the nodes' role.
pub struct RoleReferences {
    pub name: Value,
    pub arn: Value,
    /// The name of the instance profile, for a self-managed group.
    pub profile: Option<Value>,
    /// These resources must exist before a node starts, though nothing refers to them.
    pub prerequisites: Vec<&'static str>,
}

/// Wraps `text` in `Fn::Sub` if it holds a `${…}` reference.
fn wrap_in_fn_sub_if_needed(text: &str) -> Value {
    if text.contains("${") {
        json!({"Fn::Sub": text})
    } else {
        text.into()
    }
}

/// Returns references to the node role. If the preset names no existing role, this adds a new role
/// to the template. In either case, it adds an access entry if the role needs one.
pub fn write(job: &mut ExportJob, template: &mut StackTemplate) -> RoleReferences {
    let Preset { os, group, .. } = job.preset;
    let mut role = match &group.role {
        Some(existing) => existing_role(job, template, existing),
        None => new_role(job, template),
    };

    let needs_entry = job.decide_on_access_entry("AccessEntry");
    if needs_entry {
        let mut entry = Table::new();
        put(
            &mut entry,
            "ClusterName",
            template.expression_for_hole(&Hole::ClusterName),
        );
        put(&mut entry, "PrincipalArn", role.arn.clone());
        put(&mut entry, "Type", os.access_entry_type());
        template.add("AccessEntry", resource("AWS::EKS::AccessEntry", entry));
        role.prerequisites.push("AccessEntry");
    }
    role
}

/// Returns the IAM actions that a node needs for its calls to its own stack: cfn-init reads the
/// resource's metadata, and cfn-signal reports the result.
fn stack_actions(job: &ExportJob) -> Vec<&'static str> {
    let mut actions = Vec::new();
    if runs_cfn_init(job) {
        actions.push("cloudformation:DescribeStackResource");
    }
    if waits_for_signals(job) {
        actions.push("cloudformation:SignalResource");
    }
    actions
}

/// Returns references to an `existing` IAM role, which is a name or an ARN. The template cannot
/// change that role, so this warns about the permissions that the operator has to grant it.
fn existing_role(
    job: &mut ExportJob,
    template: &mut StackTemplate,
    existing: &str,
) -> RoleReferences {
    job.warn_of_iam_to_add_by_hand();
    job.ledger.record_exported(Key::Role, "the nodes' role");
    let actions = stack_actions(job);
    if !actions.is_empty() {
        let reason = "the nodes need IAM permission to call CloudFormation, and this template does not create the node role";
        job.ledger.warn_of_manual_task(
            Key::Role,
            reason,
            format!("grant the node role {}", actions.join(" and ")),
        );
    }

    let arn = if existing.starts_with("arn:") {
        existing.into()
    } else {
        wrap_in_fn_sub_if_needed(&format!(
            "arn:{PARTITION}:iam::${{AWS::AccountId}}:role/{existing}"
        ))
    };
    // EKS creates a managed group's instance profile. For self-managed nodes, the operator has to
    // pass in the profile's name.
    let profile = if is_self_managed(job) {
        let description = "The name of the instance profile that holds the role";
        Some(template.declare_parameter("InstanceProfile", "String", description))
    } else {
        None
    };
    RoleReferences {
        name: ids::role_name(existing).into(),
        arn,
        profile,
        prerequisites: Vec::new(),
    }
}

/// Adds a new node role to the template, and returns references to it. For self-managed nodes, this
/// also adds an instance profile.
fn new_role(job: &mut ExportJob, template: &mut StackTemplate) -> RoleReferences {
    let properties = role_properties(job);
    template.add(ROLE, resource("AWS::IAM::Role", properties));

    let profile = if is_self_managed(job) {
        Some(add_instance_profile(template))
    } else {
        None
    };
    RoleReferences {
        name: reference(ROLE),
        arn: attribute(ROLE, "Arn"),
        profile,
        prerequisites: Vec::new(),
    }
}

/// Returns the properties of a new `AWS::IAM::Role` for the nodes: who may assume it, its managed
/// policies, and an inline policy if it needs one.
fn role_properties(job: &mut ExportJob) -> Table {
    let statements = inline_statements(job);
    let trust = trust_statement(job.preset);
    let managed_arns: Value = job
        .managed_policies("ManagedPolicyArns")
        .iter()
        .map(|policy| wrap_in_fn_sub_if_needed(&ids::policy_arn(policy, PARTITION)))
        .collect();

    let mut properties = Table::new();
    put(
        &mut properties,
        "AssumeRolePolicyDocument",
        policy_document(vec![trust]),
    );
    put(&mut properties, "ManagedPolicyArns", managed_arns);
    if !statements.is_empty() {
        let policy = json!({"PolicyName": "node", "PolicyDocument": policy_document(statements)});
        put(&mut properties, "Policies", vec![policy]);
    }
    properties
}

/// Returns the IAM statement that lets EC2 assume the node role.
fn trust_statement(preset: &Preset) -> Value {
    let region = preset.cluster.region.as_deref();
    let service = region
        .and_then(ids::irregular_ec2_principal)
        .unwrap_or("ec2.${AWS::URLSuffix}");
    json!({
        "Effect": "Allow",
        "Action": "sts:AssumeRole",
        "Principal": {"Service": wrap_in_fn_sub_if_needed(service)},
    })
}

/// Adds an instance profile that holds the new role, and returns a reference to it.
fn add_instance_profile(template: &mut StackTemplate) -> Value {
    let mut properties = Table::new();
    put(&mut properties, "Roles", vec![reference(ROLE)]);
    template.add(
        "InstanceProfile",
        resource("AWS::IAM::InstanceProfile", properties),
    );
    reference("InstanceProfile")
}

/// Returns the statements of the node role's inline IAM policy: the permissions that the preset
/// needs, and those for calling cfn-init and cfn-signal on this stack.
fn inline_statements(job: &mut ExportJob) -> Vec<Value> {
    let mut statements = Vec::new();
    // `PARTITION` is `${AWS::Partition}`, so an ARN that contains it needs an `Fn::Sub`.
    for grant in job.inline_grants(PARTITION) {
        let resources = grant
            .arns
            .iter()
            .map(|arn| wrap_in_fn_sub_if_needed(arn))
            .collect();
        statements.push(allow_statement(&grant.actions, resources));
    }

    let actions = stack_actions(job);
    if !actions.is_empty() {
        statements.push(allow_statement(&actions, reference("AWS::StackId")));
    }
    statements
}

fn allow_statement(actions: &[&str], resources: Value) -> Value {
    json!({"Effect": "Allow", "Action": actions, "Resource": resources})
}

fn policy_document(statements: Vec<Value>) -> Value {
    json!({"Version": "2012-10-17", "Statement": statements})
}
