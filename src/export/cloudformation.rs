//! A CloudFormation template: a managed group, or a self-managed one that the stack waits for.
//!
//! This file writes the launch template and the group. `template.rs` collects the resources and
//! parameters, and turns them into YAML. `iam.rs` writes the nodes' role, `policies.rs` the group's
//! creation and update policies, and `init.rs` the set-up that cfn-init runs.

mod iam;
mod init;
mod policies;
mod template;

pub use template::INLINE_LIMIT;
pub use template::parameter_for;

use serde_json::{Value, json};

use super::job::ExportJob;
use super::outline::{EntryContext, EntryPreview};
use super::output::Output;
use super::{Exporter, group};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, Remedy, Rule, message};
use crate::plan::{ClusterValueOrigin, Delivery, Hole, Stack, Text, setup};
use crate::preset::{Key, Preset, Signals};
use crate::syntax::entry::EntryRole;
use crate::syntax::json::{Table, put, put_unless_empty};
use crate::tools::cloudformation::{
    self as keys, AUTO_SCALING_GROUP, GROUP_ID as GROUP, LAUNCH_TEMPLATE_DATA, NODE_GROUP,
    TEMPLATE_USER_DATA,
};
use template::{StackTemplate, attribute, reference, resource};

pub const EXPORTER: Exporter = Exporter { delivery, write };

const INSTANCE: &str = "Node";
const LAUNCH_TEMPLATE: &str = "LaunchTemplate";

/// Describes to the planner how a CloudFormation template gets settings to a node. Returns an error
/// if the preset asks for a fragment (only some keys, to paste into an existing file).
fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    if preset.export.is_fragment {
        let message = "CloudFormation cannot be exported as a fragment, because the template's user data, metadata and policies depend on each other";
        let finding = Finding::error(Rule::Unsupported, message);
        return Err(finding
            .help(message![
                Remedy::ExportWhole,
                ", or ",
                Remedy::export_to([Target::UserData])
            ])
            .at_key(Key::Fragment));
    }

    // The instances of a managed group do not belong to the stack.
    let stack = if preset.mode == AmiMode::SelfManaged {
        Some(stack_of_the_nodes(preset))
    } else {
        None
    };
    Ok(Delivery {
        // A cluster detail that the preset omits becomes a parameter of the template.
        cluster_value_origin: ClusterValueOrigin::ToolLookup,
        stack,
        ..Delivery::raw(Target::Cloudformation, preset.mode)
            .with_group_fields(keys::LABELS, keys::TAINTS)
    })
}

/// Works out how a self-managed node talks to its CloudFormation stack: which resource it belongs
/// to, whether it runs cfn-init, and how long it has to send its signal.
fn stack_of_the_nodes(preset: &Preset) -> Stack {
    let options = &preset.export.stack;
    let mut stack = Stack {
        group_logical_id: if options.is_single_instance {
            INSTANCE
        } else {
            GROUP
        },
        cfn_init_comment: None,
        signal_timeout: None,
    };

    if options.uses_cfn_init && can_use_init(preset) {
        // The fingerprint is a comment with a hash of the cfn-init metadata. It goes into the user
        // data, so that changed metadata also changes the launch template.
        let fingerprint = if options.has_fingerprint {
            init::fingerprint(preset)
        } else {
            String::new()
        };
        // `Some` is what turns cfn-init on, even if the comment is empty.
        stack.cfn_init_comment = Some(fingerprint);
    }
    if options.signals != Signals::None {
        stack.signal_timeout = Some(policies::seconds_to_signal(options));
    }
    stack
}

/// Returns true if the preset has set-up blocks (packages, files, services and so on), and its OS
/// has cfn-init to run them.
fn can_use_init(preset: &Preset) -> bool {
    !preset.setup.is_empty() && matches!(preset.os, Os::Al2023 | Os::Al2 | Os::Windows)
}

/// Says whether the nodes run cfn-init. Only self-managed nodes have a `stack`, and its
/// `cfn_init_comment` is `Some` exactly when cfn-init is on.
fn runs_cfn_init(job: &ExportJob) -> bool {
    let stack = job.delivery.stack.as_ref();
    stack.is_some_and(|stack| stack.cfn_init_comment.is_some())
}

/// Says whether the stack waits for a signal from the nodes. Only self-managed nodes have a
/// `stack`, and it has a timeout exactly when signals are on.
fn waits_for_signals(job: &ExportJob) -> bool {
    let stack = job.delivery.stack.as_ref();
    stack.is_some_and(|stack| stack.signal_timeout.is_some())
}

/// Says whether the nodes are self-managed. Only such nodes belong to the CloudFormation stack: a
/// managed group's instances belong to EKS.
fn is_self_managed(job: &ExportJob) -> bool {
    job.delivery.stack.is_some()
}

/// Says whether the template creates one self-managed EC2 instance instead of a group.
fn is_single_instance(job: &ExportJob) -> bool {
    is_self_managed(job) && job.preset.export.stack.is_single_instance
}

/// Says whether the template creates a self-managed Auto Scaling group.
fn is_auto_scaling_group(job: &ExportJob) -> bool {
    is_self_managed(job) && !job.preset.export.stack.is_single_instance
}

/// Writes the whole template: the role, the launch template, and the group or single instance.
fn write(job: &mut ExportJob) -> Output {
    let mut template = StackTemplate::new(job.preset);
    let role = iam::write(job, &mut template);
    add_launch_template(job, &mut template, &role);

    let (name, mut resource) = if is_single_instance(job) {
        (INSTANCE, instance(job, &mut template))
    } else if is_auto_scaling_group(job) {
        (GROUP, auto_scaling_group(job, &mut template))
    } else {
        (GROUP, node_group(job, &mut template, &role))
    };
    // The nodes do not reference the role's access entry, so the dependency has to be explicit.
    put_unless_empty(&mut resource, "DependsOn", role.prerequisites.clone());
    policies::write(job, &mut resource);
    if runs_cfn_init(job) {
        put(&mut resource, "Metadata", init::metadata(job, &role.name));
    }
    template.add(name, resource);

    // Record that the remaining group fields, such as the sizes, went into this resource.
    for key in group::KEYS {
        if !job.ledger.has_fate_for(key) {
            job.ledger.record_exported(key, name);
        }
    }
    template.finish(job)
}

/// Tells the wizard's preview how to show two kinds of YAML entry. A cfn-init config is linked to
/// the preset's set-up block that it runs. The group's tags are collapsed to one line if the preset
/// adds none. Returns `None` for other entries, which use the general rules.
pub fn special_entry_preview(job: &ExportJob, entry: EntryContext) -> Option<EntryPreview> {
    let preset = job.preset;
    match entry.names {
        // In both patterns, the first two names are `Resources` and the resource's logical id.
        [_, _, "Metadata", "AWS::CloudFormation::Init", name] => {
            let configs = init::configs(preset);
            let (_, block) = configs.iter().find(|(config, _)| config == name)?;
            let origin = setup::origin::tag_for_cfn_init_yaml(block, preset.os);
            Some(EntryPreview::Role(EntryRole::WhollyFrom(origin)))
        }
        [_, _, "Properties", keys::TAGS] if preset.group.tags.is_empty() => {
            let phrase = "Tags with the cluster's name";
            Some(EntryPreview::folded(preset, phrase, &[Key::ClusterName]))
        }
        _ => None,
    }
}

/// Returns the preset's tags in CloudFormation's form.
fn preset_tags(job: &ExportJob) -> impl Iterator<Item = Value> {
    let tags = &job.preset.group.tags;
    tags.iter()
        .map(|(key, value)| json!({"Key": key, "Value": value}))
}

/// Adds the `AWS::EC2::LaunchTemplate`, with its AMI, machine settings and user data.
fn add_launch_template(
    job: &mut ExportJob,
    template: &mut StackTemplate,
    role: &iam::RoleReferences,
) {
    let mut data = Table::new();
    // In the managed mode EKS picks the AMI.
    if job.preset.mode != AmiMode::Managed {
        put(&mut data, keys::IMAGE_ID, template.ami_id(job));
    }
    put_unless_empty(&mut data, "IamInstanceProfile.Name", role.profile.clone());
    put_machine(job, template, &mut data);

    let user_data = job.user_data();
    if !user_data.is_empty() {
        let text = template.expression_for_text(&user_data, &role.name);
        put(&mut data, TEMPLATE_USER_DATA, json!({"Fn::Base64": text}));
        // The wizard's preview uses this copy to show the user data line by line.
        job.embedded_texts.push(user_data);
    }

    let mut properties = Table::new();
    put(&mut properties, "LaunchTemplateData", data);
    template.add(
        LAUNCH_TEMPLATE,
        resource("AWS::EC2::LaunchTemplate", properties),
    );
}

/// Writes the machine's settings, network interface and tags into the launch template's `data`.
fn put_machine(job: &mut ExportJob, template: &mut StackTemplate, data: &mut Table) {
    // This writes the keys that come straight from the preset, and creates the one network
    // interface.
    job.put_simple_keys(data, &LAUNCH_TEMPLATE_DATA);
    job.put_field(
        data,
        &LAUNCH_TEMPLATE_DATA,
        Key::SecurityGroups,
        template.security_groups(),
    );
    job.ledger
        .record_exported(Key::ClusterSecurityGroup, keys::NETWORK_INTERFACES);

    // A single instance has no group to choose its subnet, so the network interface names it.
    if is_single_instance(job) {
        data[keys::NETWORK_INTERFACES][0]["SubnetId"] = template.first_subnet();
    }

    let mut specifications = Vec::new();
    if !job.preset.group.tags.is_empty() {
        for kind in ["instance", "volume"] {
            let tags: Value = preset_tags(job).collect();
            specifications.push(json!({"ResourceType": kind, "Tags": tags}));
        }
    }
    put_unless_empty(data, keys::TAG_SPECIFICATIONS, specifications);
    job.ledger
        .record_exported(Key::Tags, keys::TAG_SPECIFICATIONS);
}

/// Returns a reference to the latest version of the launch template, so that a new version updates
/// the group. `id_key` is `Id` or `LaunchTemplateId`, depending on the resource type.
fn launch_template_version(id_key: &str) -> Value {
    json!({
        id_key: reference(LAUNCH_TEMPLATE),
        "Version": attribute(LAUNCH_TEMPLATE, "LatestVersionNumber"),
    })
}

/// Returns the resource for an EKS managed node group.
fn node_group(
    job: &mut ExportJob,
    template: &mut StackTemplate,
    role: &iam::RoleReferences,
) -> Table {
    job.check_for_the_eks_api();

    let mut properties = Table::new();
    job.put_simple_keys(&mut properties, &NODE_GROUP);
    // The preset may omit these three, and each then becomes a parameter of the template.
    for (field, value) in [
        (
            Key::ClusterName,
            template.expression_for_hole(&Hole::ClusterName),
        ),
        (Key::Subnets, template.subnets()),
        (Key::InstanceTypes, template.instance_types().into()),
    ] {
        job.put_field(&mut properties, &NODE_GROUP, field, value);
    }
    put(&mut properties, keys::NODE_ROLE, role.arn.clone());
    // EKS picks the AMI here, from the AMI type and release that `put_simple_keys` wrote.
    if job.preset.mode == AmiMode::Managed {
        job.refuse_partial_release();
        job.record_image_fields_carried(GROUP);
    }

    put(
        &mut properties,
        "LaunchTemplate",
        launch_template_version("Id"),
    );
    put_labels_and_taints(job, &mut properties);

    NODE_GROUP.put_in_order(&mut properties);
    resource("AWS::EKS::Nodegroup", properties)
}

/// Writes the labels and taints into the `properties` of a managed node group.
fn put_labels_and_taints(job: &ExportJob, properties: &mut Table) {
    let settings = &job.plan.tool_settings;
    put_unless_empty(properties, keys::LABELS, json!(settings.labels));

    let mut taints = Vec::new();
    for taint in &settings.taints {
        let effect = taint.effect.api_name();
        taints.push(json!({"Key": taint.key, "Value": taint.value, "Effect": effect}));
    }
    put_unless_empty(properties, keys::TAINTS, taints);
}

/// Returns the tags of a self-managed group or instance: its name, the cluster's tag, and the
/// preset's.
fn group_tags(job: &mut ExportJob, template: &mut StackTemplate) -> Vec<Value> {
    job.refuse_cluster_tag();
    let group = &job.preset.group;

    let mut tags = Vec::new();
    // The EC2 console labels an instance with its `Name` tag, which defaults to the group's name.
    if !group.tags.contains_key("Name") {
        tags.push(json!({"Key": "Name", "Value": group.name}));
    }
    // `kubernetes.io/cluster/NAME = owned` marks a self-managed node as part of the cluster.
    let cluster_key = Text::hole(Hole::ClusterName).between("kubernetes.io/cluster/", "");
    // The tag's key does not mention the node role, so no role name is passed.
    let cluster_key = template.expression_for_text(&cluster_key, &Value::Null);
    tags.push(json!({"Key": cluster_key, "Value": "owned"}));
    tags.extend(preset_tags(job));
    tags
}

/// Returns the resource for a self-managed group.
fn auto_scaling_group(job: &mut ExportJob, template: &mut StackTemplate) -> Table {
    let mut properties = Table::new();
    job.put_field(
        &mut properties,
        &AUTO_SCALING_GROUP,
        Key::Subnets,
        template.subnets(),
    );
    job.put_simple_keys(&mut properties, &AUTO_SCALING_GROUP);
    put_mixed_instances_policy(job, template, &mut properties);

    let mut tags = group_tags(job, template);
    for tag in &mut tags {
        tag["PropagateAtLaunch"] = true.into();
    }
    put(&mut properties, keys::TAGS, tags);
    resource("AWS::AutoScaling::AutoScalingGroup", properties)
}

/// Writes the `MixedInstancesPolicy` into the `properties` of an Auto Scaling group. It holds the
/// launch template, the instance types and any Spot settings.
fn put_mixed_instances_policy(
    job: &ExportJob,
    template: &mut StackTemplate,
    properties: &mut Table,
) {
    if job.preset.group.is_spot() {
        let spot = json!({
            "OnDemandPercentageAboveBaseCapacity": 0,
            "SpotAllocationStrategy": "price-capacity-optimized",
        });
        put(
            properties,
            "MixedInstancesPolicy.InstancesDistribution",
            spot,
        );
    }

    // The launch template names no instance type, so even a single type is listed here.
    let overrides: Value = template
        .instance_types()
        .into_iter()
        .map(|name| json!({"InstanceType": name}))
        .collect();
    let launch = json!({
        "LaunchTemplateSpecification": launch_template_version("LaunchTemplateId"),
        "Overrides": overrides,
    });
    put(properties, "MixedInstancesPolicy.LaunchTemplate", launch);
}

/// Returns the `AWS::EC2::Instance` resource for a template that creates one node. Settings that
/// need a group, such as its sizes or Spot capacity, are reported as unused.
fn instance(job: &mut ExportJob, template: &mut StackTemplate) -> Table {
    report_fields_that_need_a_group(job);

    let mut properties = Table::new();
    put(
        &mut properties,
        "LaunchTemplate",
        launch_template_version("LaunchTemplateId"),
    );
    put_unless_empty(
        &mut properties,
        "InstanceType",
        template.instance_types().into_iter().next(),
    );
    put(&mut properties, keys::TAGS, group_tags(job, template));
    resource("AWS::EC2::Instance", properties)
}

/// Reports each field that a single instance cannot honour as unused: the sizes, Spot capacity, and
/// a list of several instance types or subnets.
fn report_fields_that_need_a_group(job: &mut ExportJob) {
    let group = &job.preset.group;
    let mut unused = job.keys_set_by_preset([Key::MinSize, Key::DesiredSize, Key::MaxSize]);
    if group.instance_types.len() > 1 {
        unused.push(Key::InstanceTypes);
    }
    if group.subnets.len() > 1 {
        unused.push(Key::Subnets);
    }
    if group.is_spot() {
        unused.push(Key::CapacityType);
    }
    for key in unused {
        let reason = "the template creates a single on-demand instance, with the first instance type and in the first subnet";
        job.ledger.note_unused(key, reason);
    }
}
