//! A keikoproj instance-manager InstanceGroup.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Exporter;
use super::job::ExportJob;
use super::output::Output;
use crate::boot::Actor;
use crate::eks::kubelet::{LABELS, MAX_PODS, TAINTS};
use crate::eks::label::Taint;
use crate::eks::{AmiMode, Architecture, Os, Release, Target, Variant, ids};
use crate::finding::{Finding, Remedy, Rule, StaticMessage, message, one_of, static_message};
use crate::plan::{Caller, Carrier, Delivery, Fate, Parts, Slots, Text};
use crate::preset::{Key, Preset, Scope};
use crate::syntax::json::{Table, put, put_some};
use crate::syntax::text;
use crate::tools::Input;
use crate::tools::instance_manager::{
    self as keys, BOOTSTRAP_ARGUMENTS, CONFIGURATION, MAX_PODS_OPTION, NODE_CONFIG_STAGE,
    NODE_LABELS, POLICIES, PRE_STAGE, SPEC, STAGE_LIST,
};

pub const EXPORTER: Exporter = Exporter { delivery, write };

const STAGE: &str = "the PreBootstrap stage";
const SELF_MANAGED: StaticMessage = static_message!([
    "use the AMI mode ",
    AmiMode::SelfManaged,
    ", or ",
    Remedy::export_to([Target::Terraform])
]);

/// The controller declares `[settings.kubernetes]` after our stage, so only its sub-tables fit.
#[rustfmt::skip]
const SUB_TABLES: [&str; 9] = [
    "credential-providers", "eviction-hard", "eviction-soft", "eviction-soft-grace-period", "kube-reserved",
    "memory-manager-reserved-memory", "static-pods", "system-reserved", "topology-manager-policy-options",
];

fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    let raw = Delivery::raw(Target::InstanceManager, preset.mode);
    let os = preset.os;
    match preset.mode {
        AmiMode::Custom => {
            let message = "instance-manager takes no AMI for a managed group";
            let finding = Finding::error(Rule::Unsupported, message);
            return Err(finding.help(SELF_MANAGED).at_key(Key::AmiMode));
        }
        AmiMode::Managed => {
            return Ok(Delivery {
                fields: vec![(LABELS, Carrier::Field(NODE_LABELS))],
                ..raw
            });
        }
        AmiMode::SelfManaged => {}
    }
    let mut fields = vec![(LABELS, Carrier::Field(keys::LABELS))];
    // On Bottlerocket it writes a key for each taint, and a key twice is not TOML.
    if !(os == Os::Bottlerocket && Taint::share_a_key(&preset.bootstrap.taints)) {
        fields.push((TAINTS, Carrier::Field(keys::TAINTS)));
    }
    if Input::is_read(MAX_PODS_OPTION, os, preset.mode) {
        fields.push((MAX_PODS, Carrier::Field(MAX_PODS_OPTION)));
    }
    // On AL2023 it writes no cluster details.
    let is_nodeadm = os == Os::Al2023;
    let config = if is_nodeadm {
        "the NodeConfigYaml stage"
    } else {
        STAGE
    };
    Ok(Delivery {
        call: if is_nodeadm {
            Caller::Ours
        } else {
            Caller::Theirs(Actor::Tool("instance-manager"))
        },
        slots: Slots {
            script: STAGE,
            call: config,
            config,
        },
        parts: Parts::None,
        fields,
        flags_field: Some(BOOTSTRAP_ARGUMENTS),
        passes_setting: |key| SUB_TABLES.contains(&key),
        ..raw
    })
}

fn write(job: &mut ExportJob) -> Output {
    let is_managed = job.preset.mode == AmiMode::Managed;
    let lost = if is_managed {
        undo_user_data(job)
    } else {
        Vec::new()
    };
    let makes_the_role = !is_managed && !job.is_fragment() && job.preset.group.role.is_none();
    let policies = if makes_the_role {
        job.added_policies(POLICIES)
    } else {
        Vec::new()
    };
    job.state_rights();
    let provisioner = if is_managed { "eks-managed" } else { "eks" };
    let family = match job.preset.os {
        Os::Al2023 => "amazonlinux2023",
        Os::Al2 | Os::Ubuntu => "amazonlinux2",
        other => other.id(),
    };
    let mut configuration = Table::new();
    if !job.is_fragment() {
        job.put_rows(&mut configuration, &CONFIGURATION);
        placement(job, &mut configuration);
        let arns = policies
            .iter()
            .map(|policy| ids::policy_arn(policy, job.partition()));
        put_some(&mut configuration, POLICIES, arns.collect::<Value>());
        if is_managed {
            review_managed_machine(job)
        } else {
            machine(job, &mut configuration)
        }
    }
    if is_managed {
        managed_node(job, &mut configuration, lost)
    } else {
        node(job, &mut configuration)
    }
    CONFIGURATION.put_in_order(&mut configuration);

    if job.is_fragment() {
        let usage = format!(
            "Paste it under spec.{provisioner}.configuration of an InstanceGroup whose os-family is {family}."
        );
        return Output::yaml(job.header(&usage), vec![configuration]);
    }

    let export = &job.preset.export;
    let mut file = Table::new();
    put(&mut file, "apiVersion", "instancemgr.keikoproj.io/v1alpha1");
    put(&mut file, "kind", "InstanceGroup");
    put(&mut file, "metadata.name", job.object_name());
    put(
        &mut file,
        keys::NAMESPACE,
        export.namespace.as_deref().unwrap_or("instance-manager"),
    );
    put(
        &mut file,
        "metadata.annotations",
        json!({"instancemgr.keikoproj.io/os-family": family}),
    );
    put(&mut file, "spec.provisioner", provisioner);
    put(
        &mut file,
        "spec.strategy.type",
        if is_managed {
            "managed"
        } else {
            "rollingUpdate"
        },
    );
    let mut spec = Table::new();
    job.put_rows(&mut spec, &SPEC);
    put(&mut spec, "configuration", configuration);
    put(&mut file, &format!("spec.{provisioner}"), spec);
    if job.is_given(Key::DesiredSize) {
        let reason = "an InstanceGroup starts at its minimum size";
        let task = message!["raise ", Key::MinSize, ", or let the autoscaler grow it"];
        job.ledger.up_to_you(Key::DesiredSize, reason, task);
    }
    Output::yaml(job.header("Apply: kubectl apply -f FILE"), vec![file])
}

fn placement(job: &mut ExportJob, configuration: &mut Table) {
    let Preset { cluster, group, .. } = job.preset;
    let name = job.require(Key::ClusterName, cluster.name.as_deref());
    let instance_type = job.require(
        Key::InstanceTypes,
        group.instance_types.first().map(String::as_str),
    );
    job.require(Key::Subnets, group.subnets.first().map(String::as_str));
    let of_the_cluster = job.require(Key::ClusterSecurityGroup, cluster.security_group.as_deref());
    let security_groups = [vec![of_the_cluster], group.security_groups.clone()].concat();

    job.put_field(configuration, &CONFIGURATION, Key::ClusterName, name);
    job.put_field(
        configuration,
        &CONFIGURATION,
        Key::InstanceTypes,
        instance_type,
    );
    job.put_field(
        configuration,
        &CONFIGURATION,
        Key::SecurityGroups,
        security_groups,
    );
    job.ledger
        .carried(Key::ClusterSecurityGroup, keys::SECURITY_GROUPS);
    job.leave_addresses_to_the_subnets();
    match group.access_entry {
        Some(false) => job.ledger.up_to_you(
            Key::AccessEntry,
            "instance-manager maps the role in aws-auth itself",
            message![
                "to map it yourself, ",
                Remedy::export_to([Target::Terraform])
            ],
        ),
        _ => job.ledger.route(
            Key::AccessEntry,
            Fate::NotNeeded,
            "instance-manager maps the role itself",
        ),
    }
}

fn machine(job: &mut ExportJob, configuration: &mut Table) {
    let group = &job.preset.group;
    put(configuration, keys::IMAGE_KEY, image(job));
    if group.is_spot() || group.instance_types.len() > 1 {
        let types: Value = group
            .instance_types
            .iter()
            .map(|name| json!({"type": name, "weight": 1}))
            .collect();
        let ratio = if group.is_spot() { 100 } else { 0 };
        put(
            configuration,
            keys::MIXED_INSTANCES,
            json!({"strategy": "CapacityOptimized", "spotRatio": ratio, "instanceTypes": types}),
        );
    }
    job.ledger.carried(Key::CapacityType, keys::MIXED_INSTANCES);

    if let Some(role) = group.role.as_deref().map(ids::role_name) {
        let reason = "instance-manager takes an existing role only with its instance profile";
        let task = format!("make sure that the profile is named {role} too");
        job.ledger.up_to_you(Key::Role, reason, task);
    }
    if group.kms_key.is_some() {
        let reason = "instance-manager has no field for a volume's key";
        let instead = message![
            "make it the account's default EBS key, or ",
            Remedy::export_to([Target::Terraform])
        ];
        job.ledger.refuse(Key::DiskKms, reason, instead);
    }
}

/// instance-manager can look up only the standard AL2 and Bottlerocket AMIs, and Windows 2019 Core.
fn image(job: &mut ExportJob) -> String {
    if let Some(id) = job.own_ami(keys::IMAGE_KEY) {
        return id.to_owned();
    }
    let image = job.preset.image();
    job.image_carried(keys::IMAGE_KEY);
    for key in job.given([Key::Variant, Key::Architecture]) {
        job.ledger.unused(
            key,
            "instance-manager picks a standard AMI for the instance type",
        );
    }
    match (
        image.os,
        image.release,
        image.pinned,
        image.variant,
        job.preset.cluster.kubernetes,
    ) {
        (Os::Al2 | Os::Bottlerocket, _, None, Variant::Standard, _)
        | (Os::Windows, Some(Release::Core2019), None, ..) => "latest".to_owned(),
        (Os::Bottlerocket, _, Some(pinned), Variant::Standard, _) => {
            format!("ssm://{}", pinned.name)
        }
        (Os::Al2, _, Some(pinned), Variant::Standard, Some(version)) => {
            let flavour = if image.architecture == Architecture::Arm {
                "-arm64"
            } else {
                ""
            };
            format!("ssm://amazon-eks{flavour}-node-{version}-{}", pinned.name)
        }
        _ => {
            let need = "instance-manager cannot look this AMI up";
            job.ledger.missing(
                Key::AmiId,
                need,
                one_of![Remedy::SetIt, Remedy::export_to([Target::Terraform])],
            );
            format!("<{}>", Key::AmiId)
        }
    }
}

fn node(job: &mut ExportJob, configuration: &mut Table) {
    let (plan, os) = (job.plan, job.preset.os);
    let fields = &plan.fields;
    put_some(configuration, keys::LABELS, json!(fields.labels));
    put_some(
        configuration,
        keys::TAINTS,
        fields.taints.iter().map(Taint::to_json).collect::<Value>(),
    );
    put_some(
        configuration,
        MAX_PODS_OPTION,
        fields.config.get("maxPods").cloned(),
    );
    put_some(
        configuration,
        BOOTSTRAP_ARGUMENTS,
        (!fields.flags.is_empty()).then(|| text::join(&fields.flags, " ")),
    );

    // The controller's lines follow in the same shell. Some of them fail on a sound node, so
    // `set -e` must end here.
    let hand_back = if os.has_cloud_init() && !plan.script.is_empty() {
        "set +e\n"
    } else {
        ""
    };
    let stages = [
        ("nodesmith", PRE_STAGE, plan.script.clone()),
        (
            "nodesmith-end",
            PRE_STAGE,
            Text::from(hand_back).scaffolding("lets the controller's lines fail"),
        ),
        (
            "nodesmith-config",
            if os == Os::Al2023 {
                NODE_CONFIG_STAGE
            } else {
                PRE_STAGE
            },
            plan.config.clone(),
        ),
    ];
    let stages = stages
        .into_iter()
        .filter_map(|(name, stage, data)| Some((name, stage, job.embed(data)?)));
    put_some(
        configuration,
        STAGE_LIST,
        stages
            .map(|(name, stage, data)| json!({"name": name, "stage": stage, "data": data}))
            .collect::<Value>(),
    );
}

/// instance-manager's managed groups have no launch template, so its settings cannot be carried.
fn review_managed_machine(job: &mut ExportJob) {
    let group = &job.preset.group;
    job.require(Key::Role, group.role.as_deref());
    job.expect_a_role_arn();
    job.expect_a_whole_release();
    job.image_carried("amiType and releaseVersion");

    let beyond = [
        (Key::InstanceTypes, group.instance_types.len() > 1),
        (Key::CapacityType, group.is_spot()),
        (Key::DiskKms, true),
        (Key::ImdsHopLimit, true),
    ];
    job.ledger
        .carried(Key::CapacityType, "the controller's default");
    let beyond = beyond
        .into_iter()
        .filter_map(|(key, is_beyond)| is_beyond.then_some(key));
    for key in beyond.filter(|key| job.preset.given.contains(key)) {
        let reason = "instance-manager's managed groups have no field for this";
        job.ledger.refuse(key, reason, SELF_MANAGED);
    }
    let reason =
        "instance-manager's managed groups get EKS's defaults for disk encryption and IMDS";
    let task = "turn on EBS encryption and IMDSv2 by default in the account";
    job.ledger.up_to_you(Key::AmiMode, reason, task);
}

/// Takes back the routes that the plan made through user data, which a managed group lacks. That is
/// all of them but the labels'.
fn undo_user_data(job: &mut ExportJob) -> Vec<Key> {
    let routes = &mut job.ledger.routes;
    let carried = routes.extract_if(.., |route| route.fate == Fate::Carried);
    let mut lost: Vec<Key> = carried.map(|route| route.key).collect();
    if job.plan.fields.labels.is_empty() {
        return lost;
    }

    // A field has one route for each place, so one that gives more than labels stays in the list.
    let sources = job.plan.sources.of_flag(LABELS);
    let with_labels: BTreeSet<Key> = sources.iter().filter_map(Key::holding).collect();
    for key in with_labels {
        if let Some(position) = lost.iter().position(|other| *other == key) {
            lost.remove(position);
            job.ledger.carried(key, NODE_LABELS);
        }
    }
    lost
}

fn managed_node(job: &mut ExportJob, configuration: &mut Table, lost: Vec<Key>) {
    put_some(configuration, NODE_LABELS, json!(job.plan.fields.labels));
    for key in lost
        .into_iter()
        .filter(|key| key.scope() == Scope::Node && *key != Key::OnFailure)
    {
        let reason = "instance-manager's managed groups take no user data and no taints";
        job.ledger.refuse(key, reason, SELF_MANAGED);
    }
    job.ledger
        .route(Key::OnFailure, Fate::NotNeeded, "no commands can run");
}
