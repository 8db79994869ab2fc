//! A CloudFormation template: a managed group, or a self-managed one that the stack waits for.

mod iam;
mod init;
mod policies;
mod template;

pub use template::INLINE_LIMIT;
pub use template::parameter_for;

use serde_json::{Value, json};

use super::job::ExportJob;
use super::outline::{EntryContext, Meaning};
use super::output::Output;
use super::{Exporter, group};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, Remedy, Rule, message};
use crate::plan::{Delivery, Hole, Stack, Text, ValueOrigin, setup};
use crate::preset::{Key, Preset, Signals};
use crate::syntax::entry::EntryRole;
use crate::syntax::json::{Table, put, put_some};
use crate::tools::cloudformation::{
    self as keys, AUTO_SCALING_GROUP, GROUP_ID as GROUP, LAUNCH_TEMPLATE_DATA, NODE_GROUP,
    TEMPLATE_USER_DATA,
};
use template::{StackTemplate, attribute, reference, resource};

pub const EXPORTER: Exporter = Exporter { delivery, write };

const INSTANCE: &str = "Node";
const LAUNCH_TEMPLATE: &str = "LaunchTemplate";

fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    if preset.export.fragment {
        let message = "a template's user data, metadata and policies work only together";
        let finding = Finding::error(Rule::Unsupported, message);
        return Err(finding
            .help(message![
                Remedy::ExportWhole,
                ", or ",
                Remedy::export_to([Target::UserData])
            ])
            .at_key(Key::Fragment));
    }
    let options = &preset.export.stack;
    let has_init = options.uses_cfn_init && can_use_init(preset);
    let stack = Stack {
        resource: if options.is_single_instance {
            INSTANCE
        } else {
            GROUP
        },
        init: has_init.then(|| {
            if options.has_fingerprint {
                init::fingerprint(preset)
            } else {
                String::new()
            }
        }),
        patience: (options.signals != Signals::None).then(|| policies::patience(options)),
    };
    Ok(Delivery {
        source: ValueOrigin::Lookup,
        // The instances of a managed group do not belong to the stack.
        stack: (preset.mode == AmiMode::SelfManaged).then_some(stack),
        ..Delivery::raw(Target::Cloudformation, preset.mode)
            .with_group_fields(keys::LABELS, keys::TAINTS)
    })
}

/// Only these AMIs have cfn-init.
fn can_use_init(preset: &Preset) -> bool {
    !preset.setup.is_empty() && matches!(preset.os, Os::Al2023 | Os::Al2 | Os::Windows)
}

fn write(job: &mut ExportJob) -> Output {
    let mut template = StackTemplate::new(job.preset);
    let role = iam::write(job, &mut template);
    launch_template(job, &mut template, &role);
    let (name, mut resource) = match &job.delivery.stack {
        None => (GROUP, node_group(job, &mut template, &role)),
        Some(stack) if stack.resource == INSTANCE => (INSTANCE, instance(job, &mut template)),
        Some(_) => (GROUP, auto_scaling_group(job, &mut template)),
    };
    // Nothing refers to these, so nothing else makes the nodes wait for them.
    put_some(&mut resource, "DependsOn", role.prerequisites.clone());
    policies::write(job, &mut resource);
    if job
        .delivery
        .stack
        .as_ref()
        .is_some_and(|stack| stack.init.is_some())
    {
        put(&mut resource, "Metadata", init::metadata(job, &role.name));
    }
    template.add(name, resource);
    for key in group::KEYS {
        if !job.ledger.has_route(key) {
            job.ledger.carried(key, name);
        }
    }
    template.finish(job)
}

/// The entries that go by the name of a set-up block, or that fold only without the operator's tags.
pub fn odd_entry(job: &ExportJob, place: EntryContext) -> Option<Meaning> {
    let preset = job.preset;
    match place.names {
        [_, _, "Metadata", "AWS::CloudFormation::Init", name] => {
            let configs = init::configs(preset);
            let (_, block) = configs.iter().find(|(config, _)| config == name)?;
            let origin = setup::origin::of_block(block, preset.os);
            Some(Meaning::Role(EntryRole::Whole(origin)))
        }
        [_, _, "Properties", keys::TAGS] if preset.group.tags.is_empty() => {
            let phrase = "marks the nodes as the cluster's";
            Some(Meaning::folded(preset, phrase, &[Key::ClusterName]))
        }
        _ => None,
    }
}

fn tags(job: &ExportJob) -> impl Iterator<Item = Value> {
    job.preset
        .group
        .tags
        .iter()
        .map(|(key, value)| json!({"Key": key, "Value": value}))
}

fn launch_template(job: &mut ExportJob, template: &mut StackTemplate, role: &iam::RoleReferences) {
    let mut data = Table::new();
    if job.preset.mode != AmiMode::Managed {
        put(&mut data, keys::IMAGE_ID, template.ami_id(job));
    }
    put_some(&mut data, "IamInstanceProfile.Name", role.profile.clone());
    machine(job, template, &mut data);
    let user_data = Some(job.user_data()).filter(|text| !text.is_empty());
    job.embedded_texts.extend(user_data.clone());
    put_some(
        &mut data,
        TEMPLATE_USER_DATA,
        user_data.map(|text| json!({"Fn::Base64": template.text(&text, &role.name)})),
    );
    template.add(
        LAUNCH_TEMPLATE,
        resource(
            "AWS::EC2::LaunchTemplate",
            Table::from_iter([("LaunchTemplateData".to_owned(), data.into())]),
        ),
    );
}

fn machine(job: &mut ExportJob, template: &mut StackTemplate, data: &mut Table) {
    job.put_rows(data, &LAUNCH_TEMPLATE_DATA);
    job.put_field(
        data,
        &LAUNCH_TEMPLATE_DATA,
        Key::SecurityGroups,
        template.security_groups(),
    );
    job.ledger
        .carried(Key::ClusterSecurityGroup, keys::NETWORK_INTERFACES);

    let stack = job.delivery.stack.as_ref();
    if stack.is_some_and(|stack| stack.resource == INSTANCE) {
        data[keys::NETWORK_INTERFACES][0]["SubnetId"] = template.first_subnet();
    }

    let mut specifications = Vec::new();
    if !job.preset.group.tags.is_empty() {
        for kind in ["instance", "volume"] {
            specifications.push(json!({"ResourceType": kind, "Tags": Value::from_iter(tags(job))}));
        }
    }
    put_some(data, keys::TAG_SPECIFICATIONS, specifications);
    job.ledger.carried(Key::Tags, keys::TAG_SPECIFICATIONS);
}

/// Refers to the latest version of the launch template, since a new version starts an update.
fn launch_template_version(id_key: &str) -> Value {
    json!({
        id_key: reference(LAUNCH_TEMPLATE),
        "Version": attribute(LAUNCH_TEMPLATE, "LatestVersionNumber"),
    })
}

fn node_group(
    job: &mut ExportJob,
    template: &mut StackTemplate,
    role: &iam::RoleReferences,
) -> Table {
    let (preset, fields) = (job.preset, &job.plan.fields);
    job.check_for_the_eks_api();

    let mut properties = Table::new();
    job.put_rows(&mut properties, &NODE_GROUP);
    for (field, value) in [
        (Key::ClusterName, template.value(&Hole::ClusterName)),
        (Key::Subnets, template.subnets()),
        (Key::InstanceTypes, template.instance_types().into()),
    ] {
        job.put_field(&mut properties, &NODE_GROUP, field, value);
    }
    put(&mut properties, keys::NODE_ROLE, role.arn.clone());
    if preset.mode == AmiMode::Managed {
        job.expect_a_whole_release();
        job.image_carried(GROUP);
    }

    put(
        &mut properties,
        "LaunchTemplate",
        launch_template_version("Id"),
    );
    put_some(&mut properties, keys::LABELS, json!(fields.labels));
    let taints = fields.taints.iter().map(
        |taint| json!({"Key": taint.key, "Value": taint.value, "Effect": taint.effect.api_name()}),
    );
    put_some(&mut properties, keys::TAINTS, taints.collect::<Value>());

    NODE_GROUP.put_in_order(&mut properties);
    resource("AWS::EKS::Nodegroup", properties)
}

fn own_tags(job: &mut ExportJob, template: &mut StackTemplate) -> Vec<Value> {
    job.guard_the_cluster_tag();
    let name = (!job.preset.group.tags.contains_key("Name"))
        .then(|| json!({"Key": "Name", "Value": job.preset.group.name}));
    let owner = template.text(
        &Text::hole(Hole::ClusterName).between("kubernetes.io/cluster/", ""),
        &Value::Null,
    );
    name.into_iter()
        .chain([json!({"Key": owner, "Value": "owned"})])
        .chain(tags(job))
        .collect()
}

fn auto_scaling_group(job: &mut ExportJob, template: &mut StackTemplate) -> Table {
    let group = &job.preset.group;
    let mut properties = Table::new();
    job.put_field(
        &mut properties,
        &AUTO_SCALING_GROUP,
        Key::Subnets,
        template.subnets(),
    );
    job.put_rows(&mut properties, &AUTO_SCALING_GROUP);

    let spot = json!({
        "OnDemandPercentageAboveBaseCapacity": 0,
        "SpotAllocationStrategy": "price-capacity-optimized",
    });
    put_some(
        &mut properties,
        "MixedInstancesPolicy.InstancesDistribution",
        group.is_spot().then_some(spot),
    );
    let overrides: Value = template
        .instance_types()
        .into_iter()
        .map(|name| json!({"InstanceType": name}))
        .collect();
    let launch = json!({
        "LaunchTemplateSpecification": launch_template_version("LaunchTemplateId"),
        "Overrides": overrides,
    });
    put(
        &mut properties,
        "MixedInstancesPolicy.LaunchTemplate",
        launch,
    );
    let mut tags = own_tags(job, template);
    for tag in &mut tags {
        tag["PropagateAtLaunch"] = true.into();
    }
    put(&mut properties, keys::TAGS, tags);
    resource("AWS::AutoScaling::AutoScalingGroup", properties)
}

fn instance(job: &mut ExportJob, template: &mut StackTemplate) -> Table {
    let group = &job.preset.group;
    let surplus = [
        (Key::InstanceTypes, group.instance_types.len() > 1),
        (Key::Subnets, group.subnets.len() > 1),
        (Key::CapacityType, group.is_spot()),
    ];
    let surplus = surplus
        .into_iter()
        .filter_map(|(key, is_surplus)| is_surplus.then_some(key));
    let sizes = job.given([Key::MinSize, Key::DesiredSize, Key::MaxSize]);
    for key in sizes.into_iter().chain(surplus) {
        let reason =
            "the template has one on-demand instance, of the first type, in the first subnet";
        job.ledger.unused(key, reason);
    }
    let mut properties = Table::new();
    put(
        &mut properties,
        "LaunchTemplate",
        launch_template_version("LaunchTemplateId"),
    );
    put_some(
        &mut properties,
        "InstanceType",
        template.instance_types().into_iter().next(),
    );
    put(&mut properties, keys::TAGS, own_tags(job, template));
    resource("AWS::EC2::Instance", properties)
}
