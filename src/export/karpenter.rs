//! A Karpenter EC2NodeClass and NodePool.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Exporter;
use super::job::ExportJob;
use super::outline::{EntryContext, Meaning};
use super::output::Output;
use crate::boot::Actor;
use crate::eks::kubelet::{CLUSTER_DNS, LABELS, MAX_PODS, TAINTS};
use crate::eks::label::{self, Taint, TaintEffect};
use crate::eks::{AmiMode, Architecture, Os, Target, ids};
use crate::finding::{Finding, Fix, Message, Rule, Term, message};
use crate::plan::{Caller, Carrier, Delivery, Parts, Slots};
use crate::preset::{Key, LocalStorage, Preset};
use crate::syntax::json::{self, Table, put, put_some};
use crate::tools::karpenter::{
    self as keys, CLASS, CLASS_KUBELET, CLASS_USER_DATA, DROPPED_BY_KARPENTER,
    INSTANCE_STORE_POLICY,
};

pub const EXPORTER: Exporter = Exporter { delivery, write };
pub const FOR_A_CUSTOM_FAMILY: Exporter = Exporter {
    delivery: delivery_in_a_custom_family,
    write,
};

const USER_DATA: &str = "spec.userData";

/// The flags that `spec.kubelet` has a field for. Karpenter plans with them, so they go there.
#[rustfmt::skip]
const KUBELET: [&str; 12] = [
    CLUSTER_DNS, MAX_PODS, "pods-per-core", "system-reserved", "kube-reserved", "eviction-hard", "eviction-soft",
    "eviction-soft-grace-period", "eviction-max-pod-grace-period", "image-gc-high-threshold",
    "image-gc-low-threshold", "cpu-cfs-quota",
];

/// The field behind each of the pool's requirements, in their order. The first is the OS.
const REQUIREMENTS: [&[Key]; 4] = [
    &[],
    &[Key::Architecture],
    &[Key::CapacityType],
    &[Key::InstanceTypes],
];

fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    // Karpenter has no family for Ubuntu.
    Ok(delivery_in_family(preset, preset.os == Os::Ubuntu))
}

/// With `amiFamily: Custom` Karpenter passes the user data on untouched, so it has to hold the whole
/// bootstrap.
/// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/providers/amifamily/bootstrap/custom.go>
fn delivery_in_a_custom_family(preset: &Preset) -> Result<Delivery, Finding> {
    // See `getOS` in
    // https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/providers/instancetype/types.go
    if preset.os == Os::Windows {
        let message =
            "the class has amiFamily Custom, from which Karpenter launches only Linux nodes";
        let finding = Finding::error(Rule::Unsupported, message);
        return Err(finding
            .help("give the class a Windows family")
            .at_key(Key::Os));
    }
    Ok(Delivery {
        passes_setting: |_| true,
        ..delivery_in_family(preset, true)
    })
}

fn delivery_in_family(preset: &Preset, is_custom: bool) -> Delivery {
    let carrier = if is_custom {
        Carrier::FieldAndNode
    } else {
        Carrier::Field
    };
    let reaches_the_node = |flag: &&str| *flag != "pods-per-core" || preset.os != Os::Bottlerocket;
    let mut fields: Vec<_> = KUBELET
        .into_iter()
        .filter(reaches_the_node)
        .map(|flag| (flag, carrier("spec.kubelet")))
        .collect();
    fields.extend([
        (LABELS, carrier("the NodePool")),
        (TAINTS, carrier("the NodePool")),
    ]);
    let unregistered = Taint {
        key: label::UNREGISTERED.to_owned(),
        value: String::new(),
        effect: TaintEffect::NoExecute,
    };
    Delivery {
        call: if is_custom {
            Caller::Ours
        } else {
            Caller::Theirs(Actor::Tool("Karpenter"))
        },
        slots: Slots {
            script: USER_DATA,
            call: USER_DATA,
            config: USER_DATA,
        },
        parts: if is_custom {
            Parts::Any
        } else {
            Parts::Unencoded
        },
        fields,
        raid0_field: Some("spec.instanceStorePolicy"),
        passes_setting: |key| !DROPPED_BY_KARPENTER.contains(&key),
        startup_taint: is_custom.then_some(unregistered),
        ..Delivery::raw(Target::Karpenter, AmiMode::SelfManaged)
    }
}

fn write(job: &mut ExportJob) -> Output {
    job.state_rights();
    let mut class = Table::new();
    if job.delivery.call.is_ours() {
        let reason = "Karpenter cannot write this node's bootstrap call, so the class has amiFamily Custom and makes the call itself";
        let help = "export again whenever the NodePool's labels, taints or kubelet settings change";
        job.advise(Key::Os, reason, help);
        put(&mut class, keys::AMI_FAMILY, "Custom");
    }
    if job.is_fragment() {
        node(job, &mut class);
        job.add_extras_to_karpenter(&mut class, None);
        let fields = &job.plan.fields;
        for (key, is_set) in [
            (Key::Labels, !fields.labels.is_empty()),
            (Key::Taints, !fields.taints.is_empty()),
        ] {
            if is_set {
                let reason = "Karpenter takes these from the NodePool, which a fragment lacks";
                job.ledger
                    .up_to_you(key, reason, "set them under its spec.template");
            }
        }
        let header = job.header("Paste it under the spec of your EC2NodeClass.");
        return Output::yaml(header, vec![class]);
    }

    job.put_rows(&mut class, &CLASS);
    image(job, &mut class);
    placement(job, &mut class);
    refuse_reserved_tags(job);
    node(job, &mut class);
    CLASS.put_in_order(&mut class);

    let name = job.object_name();
    let mut pool = pool(job, &name);
    job.add_extras_to_karpenter(&mut class, Some(&mut pool));
    let objects = vec![
        object("karpenter.k8s.aws/v1", "EC2NodeClass", &name, class),
        object("karpenter.sh/v1", "NodePool", &name, pool),
    ];
    Output::yaml(job.header("Apply: kubectl apply -f FILE"), objects)
}

fn object(version: &str, kind: &str, name: &str, spec: Table) -> Table {
    let mut object = Table::new();
    put(&mut object, "apiVersion", version);
    put(&mut object, "kind", kind);
    put(&mut object, "metadata.name", name);
    put(&mut object, "spec", spec);
    object
}

/// The entries whose origin depends on what the preset leaves out, or on their place in a list.
pub fn odd_entry(job: &ExportJob, place: EntryContext) -> Option<Meaning> {
    let preset = job.preset;
    let Preset { cluster, group, .. } = preset;
    let in_spec = place.names.strip_prefix(&["spec"]).unwrap_or(place.names);

    // Where an id is missing, the cluster's name stands in a conventional name or a tag.
    let fields: &[Key] = match in_spec {
        [keys::ROLE] if group.role.is_none() => &[Key::ClusterName],
        [keys::SUBNET_TERMS] if group.subnets.is_empty() => &[Key::ClusterName],
        [keys::SECURITY_GROUP_TERMS] if cluster.security_group.is_none() => {
            &[Key::SecurityGroups, Key::ClusterName]
        }
        [CLASS_KUBELET] => &[],
        [CLASS_KUBELET, setting] => {
            return Some(Meaning::Value(job.plan.sources.of_config(setting)));
        }
        [.., keys::REQUIREMENTS, _] => {
            let fields = REQUIREMENTS.get(place.earlier)?;
            return Some(Meaning::folded_unless_set(
                preset,
                "picks the kind of machine",
                fields,
            ));
        }
        _ => return None,
    };
    Some(Meaning::of_fields(preset, fields))
}

fn image(job: &mut ExportJob, class: &mut Table) {
    let image = job.preset.image();
    let family = image.karpenter_family();
    job.ledger
        .carried(Key::Architecture, "the NodePool's requirements");
    let term = if let Some(id) = job.own_ami(keys::AMI_TERMS) {
        json!({"id": id})
    } else if job.preset.fits_a_karpenter_alias() {
        let version = image
            .pinned
            .as_ref()
            .map_or("latest", |release| &release.name);
        if image.pinned.is_none() && image.os != Os::Windows {
            let fact = "with @latest Karpenter replaces every node at each AMI release";
            job.advise(
                Key::AmiRelease,
                fact,
                message!["pin one with ", Key::AmiRelease],
            );
        }
        json!({"alias": format!("{}@{version}", family.to_lowercase())})
    } else {
        let kubernetes = job
            .preset
            .cluster
            .kubernetes
            .map(|version| version.to_string());
        let kubernetes = job.require(Key::Kubernetes, kubernetes.as_deref());
        job.ledger.carried(Key::Kubernetes, keys::AMI_TERMS);
        json!({"ssmParameter": job.ami_parameter(&kubernetes)})
    };
    if term.get("id").is_none() {
        job.image_carried(keys::AMI_TERMS);
    }
    if term.get("alias").is_none() {
        class.entry(keys::AMI_FAMILY).or_insert(family.into());
    }
    put(class, keys::AMI_TERMS, json!([term]));
}

fn placement(job: &mut ExportJob, class: &mut Table) {
    let Preset {
        cluster, group, os, ..
    } = job.preset;
    let by_convention =
        group.role.is_none() || group.subnets.is_empty() || cluster.security_group.is_none();
    let name_in_messages: Message = match &cluster.name {
        Some(name) => name.into(),
        None => Term::UnknownClusterName.into(),
    };
    let cluster_name = if by_convention {
        job.require(Key::ClusterName, cluster.name.as_deref())
    } else {
        String::new()
    };
    let role = group
        .role
        .as_deref()
        .map(ids::role_name)
        .map(str::to_owned)
        .unwrap_or_else(|| {
            let role = format!("KarpenterNodeRole-{cluster_name}");
            let reason = message![
                "no role is set, so the class names KarpenterNodeRole-",
                &name_in_messages,
                ", as Karpenter's own set-up does"
            ];
            job.ledger.up_to_you(
                Key::Role,
                reason,
                message!["if yours has another name, set ", Key::Role],
            );
            role
        });
    let by_id = |id: &String| json!({"id": id});
    let mut subnets: Vec<_> = group.subnets.iter().map(by_id).collect();
    if subnets.is_empty() {
        let reason = message![
            "no subnets are set, so the class takes those tagged karpenter.sh/discovery=",
            &name_in_messages
        ];
        job.ledger.up_to_you(
            Key::Subnets,
            reason,
            message!["tag them, or set ", Key::Subnets],
        );
        subnets.push(json!({"tags": {"karpenter.sh/discovery": cluster_name}}));
    }
    // EKS puts this tag on the cluster's security group.
    let of_the_cluster = cluster.security_group.as_ref().map_or_else(
        || json!({"tags": {"aws:eks:cluster-name": cluster_name}}),
        by_id,
    );
    let mut security_groups = vec![of_the_cluster];
    security_groups.extend(group.security_groups.iter().map(by_id));

    job.put_field(class, &CLASS, Key::Role, role);
    job.put_field(class, &CLASS, Key::Subnets, subnets);
    job.put_field(class, &CLASS, Key::SecurityGroups, security_groups);
    job.ledger
        .carried(Key::ClusterSecurityGroup, keys::SECURITY_GROUP_TERMS);
    if by_convention {
        job.ledger.carried(Key::ClusterName, "the selectors");
    }
    if job.is_given(Key::AccessEntry) {
        let reason = "Karpenter does not map roles";
        let task = format!(
            "give the role an access entry of type {}",
            os.access_entry_type()
        );
        job.ledger.up_to_you(Key::AccessEntry, reason, task);
    }
}

fn refuse_reserved_tags(job: &mut ExportJob) {
    let group = &job.preset.group;
    let is_reserved = |key: &&String| {
        [
            "kubernetes.io/cluster",
            "karpenter.sh/node",
            "karpenter.k8s.aws/ec2nodeclass",
            "eks:eks-cluster-name",
        ]
        .iter()
        .any(|prefix| key.starts_with(prefix))
    };
    for key in group.tags.keys().filter(is_reserved) {
        let reason = "Karpenter sets this tag itself, and refuses a class that has it";
        job.ledger
            .refuse(Key::Tags.path().key(key), reason, "remove it");
    }
}

fn node(job: &mut ExportJob, class: &mut Table) {
    let (plan, os) = (job.plan, job.preset.os);
    if job.preset.bootstrap.local_storage == Some(LocalStorage::Raid0) {
        put(class, INSTANCE_STORE_POLICY, "RAID0");
    }
    if os != Os::Al2023 && !job.delivery.call.is_ours() {
        job.single_dns_address();
    }
    check_eviction(job);
    put_some(
        class,
        CLASS_KUBELET,
        json::sorted(plan.fields.config.clone()),
    );
    // Karpenter adds the tags around a Windows script, with its own call inside them.
    let user_data = if os == Os::Windows && !job.delivery.call.is_ours() {
        plan.script.clone()
    } else {
        job.user_data()
    };
    put_some(class, CLASS_USER_DATA, job.embed(user_data));
}

/// The class's own rules, which are tighter than the kubelet's.
fn check_eviction(job: &mut ExportJob) {
    let config = &job.plan.fields.config;
    let signals = |key: &str| {
        config
            .get(key)
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(Table::keys)
    };
    let unpaired = signals("evictionSoftGracePeriod")
        .find(|signal| !signals("evictionSoft").any(|soft| soft == *signal));
    let unknown = signals("evictionHard")
        .chain(signals("evictionSoft"))
        .find(|signal| signal.starts_with("containerfs"));
    let reason = match (unpaired, unknown) {
        (Some(signal), _) => {
            format!("Karpenter refuses a grace period for {signal} without a soft limit on it")
        }
        (_, Some(signal)) => format!("Karpenter refuses the signal {signal}"),
        _ => return,
    };
    let key = job
        .given([Key::KubeletArgs, Key::KubeletConfig])
        .first()
        .copied()
        .unwrap_or(Key::Bottlerocket);
    job.ledger.refuse(key, reason, "remove it");
}

/// A pool may span architectures, since Karpenter picks an AMI for each instance type.
fn architectures(preset: &Preset) -> BTreeSet<&'static str> {
    let of_types = preset
        .group
        .instances()
        .filter_map(|instance| instance.architecture);
    of_types
        .chain([preset.image().architecture])
        .map(Architecture::go_name)
        .collect()
}

fn pool(job: &mut ExportJob, name: &str) -> Table {
    let (Preset { os, group, .. }, fields) = (job.preset, &job.plan.fields);
    for key in fields.labels.keys().filter(|key| {
        label::is_under(key, &["karpenter.sh", "karpenter.k8s.aws"])
            || *key == "kubernetes.io/hostname"
    }) {
        let reason = format!("Karpenter sets `{key}` itself, and refuses a NodePool that has it");
        let refusal = Finding::error(Rule::Unsupported, reason)
            .help("remove it")
            .fix(Fix::Remove);
        job.ledger
            .report(refusal.at_key(Key::Labels.path().key(key)));
    }
    let requirements = [
        (
            "kubernetes.io/os",
            json!([if *os == Os::Windows {
                "windows"
            } else {
                "linux"
            }]),
        ),
        ("kubernetes.io/arch", json!(architectures(job.preset))),
        (
            "karpenter.sh/capacity-type",
            json!([group.capacity_type.id()]),
        ),
        (
            "node.kubernetes.io/instance-type",
            json!(group.instance_types),
        ),
    ];
    let requirements = requirements
        .into_iter()
        .filter(|(_, values)| *values != json!([]));
    let mut pool = Table::new();
    put_some(&mut pool, keys::POOL_LABELS, json!(fields.labels));
    put(
        &mut pool,
        "template.spec.nodeClassRef",
        json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": name}),
    );
    put(
        &mut pool,
        "template.spec.requirements",
        requirements
            .map(|(key, values)| json!({"key": key, "operator": "In", "values": values}))
            .collect::<Value>(),
    );
    put_some(
        &mut pool,
        "template.spec.taints",
        fields.taints.iter().map(Taint::to_json).collect::<Value>(),
    );
    job.carried(&[
        (Key::CapacityType, "the NodePool's requirements"),
        (Key::InstanceTypes, "the NodePool's requirements"),
    ]);
    for key in job.given([Key::MinSize, Key::DesiredSize, Key::MaxSize]) {
        let reason = "Karpenter counts no nodes: it launches what pending pods need";
        job.ledger.up_to_you(
            key,
            reason,
            "to cap the pool, set spec.limits on the NodePool",
        );
    }
    pool
}
