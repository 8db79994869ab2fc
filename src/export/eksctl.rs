//! An eksctl ClusterConfig.

use serde_json::{Value, json};

use super::Exporter;
use super::job::ExportJob;
use super::outline::{EntryContext, Meaning};
use super::output::Output;
use crate::boot::Actor;
use crate::eks::bottlerocket::{is_about_the_cluster, is_for_scheduling};
use crate::eks::kubelet::{CLUSTER_DNS, LABELS, MAX_PODS, TAINTS};
use crate::eks::label::{self, Taint};
use crate::eks::{AmiMode, Architecture, Os, Target, Variant, ids};
use crate::finding::{Finding, Remedy, Rule, message, one_of};
use crate::plan::{Caller, Carrier, Delivery, Fate, Parts, Slots, ValueOrigin};
use crate::preset::{Key, Preset};
use crate::syntax::entry::EntryRole;
use crate::syntax::json::{Table, put, put_some};
use crate::tools::Input;
use crate::tools::eksctl::{
    self as keys, BOTTLEROCKET, DNS_ADDRESS, FILE, GROUP, MAX_PODS_PER_NODE, OVERRIDE_COMMAND,
    POLICIES, PRE_COMMANDS, SETTINGS,
};

pub const EXPORTER: Exporter = Exporter { delivery, write };

fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    let Preset {
        os,
        mode,
        bootstrap,
        ..
    } = preset;
    let refusal = |key: Key, reason| {
        Err(Finding::error(Rule::Unsupported, reason)
            .help(Remedy::export_to([Target::Terraform]))
            .at_key(key))
    };
    if (*os, *mode) == (Os::Windows, AmiMode::Custom) {
        return refusal(
            Key::AmiMode,
            "eksctl takes no AMI for a managed Windows group",
        );
    }
    if preset.cluster.is_ipv6() && *mode == AmiMode::SelfManaged {
        return refusal(
            Key::AmiMode,
            "eksctl makes no self-managed group on an IPv6 cluster",
        );
    }
    if (*os, *mode) == (Os::Bottlerocket, AmiMode::Managed)
        && let Some(key) = bootstrap
            .labels
            .keys()
            .find(|key| label::is_refused_by_the_eks_api(key))
    {
        let message = format!(
            "the EKS API refuses the label `{key}`, and eksctl cannot give it to a managed Bottlerocket node in another way"
        );
        return Err(Finding::error(Rule::ReservedLabel, message)
            .help(message![
                "use a prefix of your own, or ",
                Remedy::export_to([Target::Terraform])
            ])
            .at_key(Key::Labels.path().key(key)));
    }

    let (call, source) = bootstrap_call(preset);
    // On Bottlerocket eksctl writes one taint for each key, and for a custom AMI none at all.
    let loses_taints = *os == Os::Bottlerocket
        && (*mode == AmiMode::Custom
            || (*mode == AmiMode::SelfManaged && Taint::share_a_key(&bootstrap.taints)));
    let carrier = |name, is_lost| {
        if is_lost || (call.is_ours() && source != ValueOrigin::Eksctl) {
            Carrier::FieldAndNode(name)
        } else {
            Carrier::Field(name)
        }
    };
    let mut fields = vec![
        (LABELS, carrier(keys::LABELS, false)),
        (TAINTS, carrier(keys::TAINTS, loses_taints)),
    ];
    // In a managed group on Amazon Linux, our own part of the user data sets max pods.
    if !call.is_ours() && (*mode == AmiMode::SelfManaged || *os == Os::Bottlerocket) {
        for (flag, name) in [(MAX_PODS, MAX_PODS_PER_NODE), (CLUSTER_DNS, DNS_ADDRESS)] {
            if Input::is_read(name, *os, *mode) {
                fields.push((flag, Carrier::Field(name)));
            }
        }
    }
    Ok(Delivery {
        call,
        source,
        slots: Slots {
            script: PRE_COMMANDS,
            call: OVERRIDE_COMMAND,
            config: if *os == Os::Bottlerocket {
                SETTINGS
            } else {
                OVERRIDE_COMMAND
            },
        },
        parts: Parts::None,
        fields,
        passes_setting: |key| !is_about_the_cluster(key) && !is_for_scheduling(key),
        ..Delivery::raw(Target::Eksctl, *mode)
    })
}

fn bootstrap_call(preset: &Preset) -> (Caller, ValueOrigin) {
    let Preset {
        os,
        mode,
        bootstrap,
        ..
    } = preset;
    let has_arguments = !bootstrap.kubelet_flags.is_empty() || !bootstrap.arguments.is_empty();
    let has_ami = preset.group.ami_id.is_some();
    match (os, mode) {
        (_, AmiMode::Managed) => (Caller::Theirs(Actor::Eks), ValueOrigin::Nowhere),
        // eksctl installs its helper for every AL2 group but a managed one.
        (Os::Al2, AmiMode::Custom) => (Caller::OursLater, ValueOrigin::Nowhere),
        (Os::Al2 | Os::Ubuntu, _) if has_ami => (Caller::OursLater, ValueOrigin::Eksctl),
        (Os::Al2 | Os::Ubuntu, AmiMode::SelfManaged) if has_arguments => {
            (Caller::OursLater, ValueOrigin::Eksctl)
        }
        (Os::Windows, _)
            if has_arguments
                || bootstrap.computed_flags.is_some()
                || !bootstrap.kubelet_config.is_empty() =>
        {
            (Caller::OursLater, ValueOrigin::Eksctl)
        }
        _ => (Caller::Theirs(Actor::Tool("eksctl")), ValueOrigin::Nowhere),
    }
}

fn write(job: &mut ExportJob) -> Output {
    let list = if job.preset.mode.is_managed_group() {
        "managedNodeGroups"
    } else {
        "nodeGroups"
    };
    let mut group = Table::new();
    if job.is_fragment() {
        job.state_rights();
        node(job, &mut group);
        job.add_extras_to_eksctl(&mut group);
        let usage = format!(
            "Paste it into an item of {list} whose amiFamily is {}.",
            job.preset.image().eksctl_family()
        );
        return Output::yaml(job.header(&usage), vec![group]);
    }

    let cluster = &job.preset.cluster;
    let mut file = Table::new();
    job.put_rows(&mut file, &FILE);
    for (field, value) in [
        (Key::ClusterName, &cluster.name),
        (Key::Region, &cluster.region),
    ] {
        let value = job.require(field, value.as_deref());
        job.put_field(&mut file, &FILE, field, value);
    }
    let version = cluster.kubernetes.map(|version| version.to_string());
    job.put_field(&mut file, &FILE, Key::Kubernetes, version);
    job.check_for_the_eks_api();
    vpc(job, &mut file);

    job.put_rows(&mut group, &GROUP);
    identity(job, &mut group);
    review_instance_types(job);
    review_hop_limit(job);
    iam(job, &mut group);
    node(job, &mut group);
    GROUP.put_in_order(&mut group);
    job.add_extras_to_eksctl(&mut group);
    put(&mut file, list, json!([group]));

    let mut usage = "Apply: eksctl create nodegroup -f FILE\neksctl skips a group that exists: to change one, give it a new name.".to_owned();
    if cluster.vpc_id.is_none() {
        usage +=
            "\nIf eksctl did not create the cluster, also set vpc-id, security-group and subnets.";
    }
    Output::yaml(job.header(&usage), vec![file])
}

/// eksctl takes Bottlerocket's settings as YAML, so each is an entry with an origin of its own.
pub fn odd_entry(job: &ExportJob, place: EntryContext) -> Option<Meaning> {
    let ([BOTTLEROCKET, "settings", setting @ ..] | [_, BOTTLEROCKET, "settings", setting @ ..]) =
        place.names
    else {
        return None;
    };
    let origin = job.plan.origin_of_setting(job.preset, setting)?;
    Some(Meaning::Role(EntryRole::Whole(origin)))
}

/// What eksctl has to be told about a cluster that it did not create.
fn vpc(job: &mut ExportJob, file: &mut Table) {
    let Preset { cluster, group, .. } = job.preset;
    if cluster.is_ipv6() {
        let key = if cluster.ip_family.is_some() {
            Key::IpFamily
        } else {
            Key::ServiceCidr
        };
        put(file, keys::IP_FAMILY, "IPv6");
        let reason = "eksctl adds groups to an IPv6 cluster only if it created that cluster";
        job.ledger.up_to_you(
            key,
            reason,
            message!["if it did not, ", Remedy::export_to([Target::Terraform])],
        );
    }
    let Some(id) = &cluster.vpc_id else { return };
    job.put_field(file, &FILE, Key::VpcId, id.as_str());
    job.put_field(
        file,
        &FILE,
        Key::ClusterSecurityGroup,
        cluster.security_group.clone(),
    );

    let subnets: Table = group
        .subnets
        .iter()
        .map(|id| (id.clone(), json!({"id": id})))
        .collect();
    let kind = if group.private_networking {
        "private"
    } else {
        "public"
    };
    put_some(file, &format!("{}.{kind}", keys::VPC_SUBNETS), subnets);

    let lacking = [
        (
            cluster.security_group.is_none(),
            Key::ClusterSecurityGroup,
            "its security group",
        ),
        (group.subnets.len() < 2, Key::Subnets, "two subnets"),
    ];
    for (_, key, what) in lacking.into_iter().filter(|(lacks, ..)| *lacks) {
        let message = format!("unless eksctl created the cluster, it also needs {what}");
        let finding = Finding::warning(Rule::MissingValue, message);
        job.ledger
            .report(finding.help(Remedy::Set(key.path())).at_key(key));
    }
}

fn identity(job: &mut ExportJob, item: &mut Table) {
    let Preset {
        os, mode, group, ..
    } = job.preset;
    if !mode.is_managed_group() && group.name.contains('_') {
        let reason = "eksctl takes no `_` in the name of a self-managed group";
        job.ledger.refuse(Key::GroupName, reason, "use `-`");
    }

    job.ledger.carried(Key::Release, keys::AMI_FAMILY);
    if let Some(id) = job.own_ami(keys::AMI) {
        return put(item, keys::AMI, id);
    }
    if *mode == AmiMode::Custom && *os != Os::Ubuntu {
        let help = one_of![
            Remedy::SetIt,
            message!["use the AMI mode ", AmiMode::Managed],
            Remedy::export_to([Target::Terraform])
        ];
        job.ledger.missing(
            Key::AmiId,
            "eksctl cannot look it up for a managed group",
            help,
        );
    }
    if *mode == AmiMode::Managed {
        job.expect_a_whole_release();
        let release = group
            .ami_release
            .as_ref()
            .and_then(|release| release.eks_name.clone());
        job.put_field(item, &GROUP, Key::AmiRelease, release);
    } else if group.ami_release.is_some() {
        let reason = message![
            "eksctl pins a release only in the AMI mode ",
            AmiMode::Managed
        ];
        job.ledger.refuse(
            Key::AmiRelease,
            reason,
            message!["set ", Key::AmiId, " to that release's AMI"],
        );
    }
    inferred_image(job);
}

/// eksctl picks the architecture and the drivers from the instance types, whatever we ask.
fn inferred_image(job: &mut ExportJob) {
    let (group, image) = (&job.preset.group, job.preset.image());
    let drivers = group.instances().find_map(|instance| instance.accelerator);
    let is_fips = matches!(image.variant, Variant::Fips | Variant::NvidiaFips);
    let agreed = [
        (
            Key::Architecture,
            !group.instance_types.is_empty() || image.architecture == Architecture::X86,
        ),
        (Key::Variant, image.variant.drivers() == drivers),
    ];
    for (key, agrees) in agreed
        .into_iter()
        .filter(|(key, _)| job.preset.given.contains(key))
    {
        if !agrees {
            let reason = format!(
                "eksctl picks the AMI from the instance types, and would not pick this {}",
                key.path().last_key()
            );
            job.ledger.refuse(
                key,
                reason,
                message!["list instance types that match, or set ", Key::AmiId],
            );
        } else if key == Key::Variant && is_fips {
            job.ledger.carried(key, keys::AMI_FAMILY);
        } else {
            job.ledger
                .unused(key, "eksctl picks the same from the instance types");
        }
    }
}

fn review_instance_types(job: &mut ExportJob) {
    let preset = job.preset;
    let first_type = preset.group.instance_types.first();
    if first_type.is_none() {
        let finding = Finding::warning(
            Rule::MissingValue,
            "without an instance type eksctl picks m5.large",
        );
        job.ledger.report(
            finding
                .help(Remedy::Set(Key::InstanceTypes.path()))
                .at_key(Key::InstanceTypes),
        );
    }

    if keys::has_one_kind_of_instance(preset) {
        job.ledger.carried(Key::CapacityType, "eksctl's default");
    } else if !preset.mode.is_managed_group() {
        job.require(Key::InstanceTypes, first_type.map(String::as_str));
    }
}

fn review_hop_limit(job: &mut ExportJob) {
    let group = &job.preset.group;
    if group.imds_hop_limit > 2 {
        let reason = "eksctl sets the hop limit to 1 or 2 only";
        job.ledger.refuse(
            Key::ImdsHopLimit,
            reason,
            message!["use 2, or ", Remedy::export_to([Target::Terraform])],
        );
    }
    if group.imds_hop_limit == 1 && has_addon_policies(job.preset) {
        let reason = "eksctl refuses `iam.withAddonPolicies` with a hop limit of 1, since pods could not reach the role that gets those policies";
        let instead = message![
            "give the add-ons roles of their own, or set ",
            Key::ImdsHopLimit,
            " to 2, with which any pod can take the node's role"
        ];
        job.ledger.refuse(Key::ImdsHopLimit, reason, instead);
    }
}

/// eksctl takes none of these beside `disablePodIMDS`: `validateNodeGroupBase` in
/// <https://github.com/eksctl-io/eksctl/blob/99984adb6/pkg/apis/eksctl.io/v1alpha5/validation.go>
fn has_addon_policies(preset: &Preset) -> bool {
    let Some((_, extra)) = &preset.export.extra else {
        return false;
    };
    let policies = extra
        .get("iam")
        .and_then(|iam| iam["withAddonPolicies"].as_object());
    policies.is_some_and(|policies| policies.values().any(|is_on| *is_on == true))
}

fn iam(job: &mut ExportJob, item: &mut Table) {
    let group = &job.preset.group;
    let rights = job.reading_rights(job.partition());
    if group.role.is_some() {
        job.state_rights();
        job.expect_a_role_arn();
    } else if !rights.is_empty() {
        let statements: Value = rights
            .iter()
            .map(|(actions, arns)| json!({"Effect": "Allow", "Action": actions, "Resource": arns}))
            .collect();
        put(
            item,
            keys::INLINE_POLICY,
            json!({"Version": "2012-10-17", "Statement": statements}),
        );
    }
    if group.role.is_none() && !group.policies.is_empty() {
        job.ledger.carried(Key::Policies, POLICIES);
        let policies = keys::listed_policies(job.preset);
        let arns = policies
            .iter()
            .map(|policy| ids::policy_arn(policy, job.partition()));
        put(item, POLICIES, arns.collect::<Value>());
    }
    match group.access_entry {
        Some(false) => job.ledger.up_to_you(
            Key::AccessEntry,
            "eksctl and EKS map the role to the cluster themselves",
            message![
                "to map it yourself, ",
                Remedy::export_to([Target::Terraform])
            ],
        ),
        _ => job.ledger.route(
            Key::AccessEntry,
            Fate::NotNeeded,
            "eksctl maps the role itself",
        ),
    }
}

/// The keys that reach the node.
fn node(job: &mut ExportJob, item: &mut Table) {
    let plan = job.plan;
    let fields = &plan.fields;
    put_some(item, keys::LABELS, json!(fields.labels));
    put_some(
        item,
        keys::TAINTS,
        fields.taints.iter().map(Taint::to_json).collect::<Value>(),
    );
    put_some(
        item,
        MAX_PODS_PER_NODE,
        fields.config.get("maxPods").cloned(),
    );
    put_some(item, DNS_ADDRESS, job.single_dns_address());
    if job.preset.os == Os::Bottlerocket {
        return put_some(item, SETTINGS, plan.settings.clone());
    }
    put_some(
        item,
        PRE_COMMANDS,
        job.embed(plan.script.clone()).map(|script| vec![script]),
    );
    put_some(
        item,
        OVERRIDE_COMMAND,
        job.embed(plan.call.clone().then(plan.config.clone())),
    );
}
