//! A Karpenter EC2NodeClass and NodePool.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Exporter;
use super::job::ExportJob;
use super::outline::{EntryContext, EntryPreview};
use super::output::Output;
use crate::boot::Actor;
use crate::eks::kubelet::{CLUSTER_DNS, LABELS, MAX_PODS, TAINTS};
use crate::eks::label::{self, Taint, TaintEffect};
use crate::eks::{AmiMode, Architecture, Os, Target, ids};
use crate::finding::{Finding, Fix, Message, Rule, Term, message};
use crate::plan::{BootstrapCaller, Carrier, Delivery, MimePartSupport, ToolKeyNames};
use crate::preset::{Key, LocalStorage, Preset};
use crate::syntax::json::{self, Table, put, put_unless_empty};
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
const KUBELET_FLAGS: [&str; 12] = [
    CLUSTER_DNS, MAX_PODS, "pods-per-core", "system-reserved", "kube-reserved", "eviction-hard", "eviction-soft",
    "eviction-soft-grace-period", "eviction-max-pod-grace-period", "image-gc-high-threshold",
    "image-gc-low-threshold", "cpu-cfs-quota",
];

/// The field behind each of the pool's requirements, in their order. The first is the OS.
const REQUIREMENT_FIELDS: [&[Key]; 4] = [
    &[],
    &[Key::Architecture],
    &[Key::CapacityType],
    &[Key::InstanceTypes],
];

/// Describes to the planner how Karpenter gets the user data and the kubelet settings to a node.
fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    // Karpenter has no AMI family for Ubuntu, so that needs `amiFamily: Custom`.
    if preset.os == Os::Ubuntu {
        return Ok(bootstrapped_by_user_data(preset));
    }
    Ok(bootstrapped_by_karpenter(preset))
}

/// Describes to the planner an EC2NodeClass with `amiFamily: Custom`. Karpenter passes its user
/// data on untouched, so that has to do the whole bootstrap. Returns an error for Windows.
/// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/providers/amifamily/bootstrap/custom.go>
fn delivery_in_a_custom_family(preset: &Preset) -> Result<Delivery, Finding> {
    // See `getOS` in
    // https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/providers/instancetype/types.go
    if preset.os == Os::Windows {
        let message = "the EC2NodeClass has amiFamily Custom, and Karpenter launches only Linux nodes for that family";
        let finding = Finding::error(Rule::Unsupported, message);
        return Err(finding
            .help("set amiFamily to a Windows family, such as Windows2022")
            .at_key(Key::Os));
    }
    Ok(Delivery {
        // Karpenter does not rewrite this user data, so it drops no Bottlerocket setting.
        passes_bottlerocket_setting: |_| true,
        ..bootstrapped_by_user_data(preset)
    })
}

/// Describes to the planner an EC2NodeClass whose nodes Karpenter bootstraps, as it does in every
/// AMI family but `Custom`.
fn bootstrapped_by_karpenter(preset: &Preset) -> Delivery {
    // Karpenter passes these flags to the kubelet, so the user data need not repeat them.
    let kubelet_setting_carriers = flags_that_karpenter_holds(preset.os)
        .into_iter()
        .map(|(flag, holder)| (flag, Carrier::ToolField(holder)))
        .collect();
    Delivery {
        bootstrap_caller: BootstrapCaller::EksOrTool(Actor::Tool("Karpenter")),
        tool_key_names: ToolKeyNames {
            script: USER_DATA,
            call: USER_DATA,
            config: USER_DATA,
        },
        mime_part_support: MimePartSupport::UnencodedOnly,
        kubelet_setting_carriers,
        raid0_field: Some("spec.instanceStorePolicy"),
        // Karpenter rebuilds Bottlerocket's `settings.kubernetes`, and loses keys it does not know.
        passes_bottlerocket_setting: |key| !DROPPED_BY_KARPENTER.contains(&key),
        startup_taint: None,
        // Karpenter's nodes are never in a managed node group, whatever the preset's AMI mode.
        ..Delivery::raw(Target::Karpenter, AmiMode::SelfManaged)
    }
}

/// Describes to the planner an EC2NodeClass with `amiFamily: Custom`. nodesmith's user data then
/// bootstraps the node, and has to repeat the settings that Karpenter would pass to the kubelet.
fn bootstrapped_by_user_data(preset: &Preset) -> Delivery {
    // Karpenter expects each node to register with this taint.
    let unregistered = Taint {
        key: label::UNREGISTERED.to_owned(),
        value: String::new(),
        effect: TaintEffect::NoExecute,
    };
    // These flags go both into Karpenter's objects, from which it plans, and into the user data.
    let kubelet_setting_carriers = flags_that_karpenter_holds(preset.os)
        .into_iter()
        .map(|(flag, holder)| (flag, Carrier::ToolFieldAndUserData(holder)))
        .collect();
    Delivery {
        bootstrap_caller: BootstrapCaller::OurScript,
        mime_part_support: MimePartSupport::Any,
        kubelet_setting_carriers,
        startup_taint: Some(unregistered),
        ..bootstrapped_by_karpenter(preset)
    }
}

/// Lists the kubelet flags that can be set in the EC2NodeClass or the NodePool. Each flag is paired
/// with the place where it is set, as in `("max-pods", "spec.kubelet")`. All other flags are set
/// only in the user data.
fn flags_that_karpenter_holds(os: Os) -> Vec<(&'static str, &'static str)> {
    let mut flags = Vec::new();
    for flag in KUBELET_FLAGS {
        // Bottlerocket has no setting for pods per core, so Karpenter could not pass it on.
        if os == Os::Bottlerocket && flag == "pods-per-core" {
            continue;
        }
        flags.push((flag, "spec.kubelet"));
    }
    flags.extend([(LABELS, "the NodePool"), (TAINTS, "the NodePool")]);
    flags
}

/// Writes an EC2NodeClass and a NodePool, or only keys of the class if a fragment is asked for.
fn write(job: &mut ExportJob) -> Output {
    // Karpenter creates no IAM role, so the operator has to grant any permissions by hand.
    job.warn_of_iam_to_add_by_hand();
    let mut class = Table::new();
    // nodesmith bootstraps the node only when the class has `amiFamily: Custom`.
    if job.delivery.bootstrap_caller.is_nodesmith() {
        let reason = "the EC2NodeClass has amiFamily Custom, so Karpenter adds no bootstrap, and the exported user data joins the node to the cluster";
        let help = "export again whenever the NodePool's labels, taints or kubelet settings change";
        job.add_advice_note(Key::Os, reason, help);
        put(&mut class, keys::AMI_FAMILY, "Custom");
    }

    if job.is_fragment() {
        write_fragment(job, class)
    } else {
        write_class_and_pool(job, class)
    }
}

/// Adds the kubelet settings and user data to `class`, and returns the result as keys to paste into
/// an existing EC2NodeClass. Warns if the preset has labels or taints, because those belong in the
/// NodePool, which is not written.
fn write_fragment(job: &mut ExportJob, mut class: Table) -> Output {
    put_node_keys(job, &mut class);
    job.add_extras_to_karpenter(&mut class, None);

    let tool_settings = &job.plan.tool_settings;
    for (key, is_set) in [
        (Key::Labels, !tool_settings.labels.is_empty()),
        (Key::Taints, !tool_settings.taints.is_empty()),
    ] {
        if is_set {
            let reason = message![
                "Karpenter takes ",
                key,
                " from the NodePool, and a fragment holds only keys of the EC2NodeClass"
            ];
            job.ledger.warn_of_manual_task(
                key,
                reason,
                "set the labels and taints under spec.template in your NodePool",
            );
        }
    }

    let header = job.header("Paste it under the spec of your EC2NodeClass.");
    Output::yaml(header, vec![class])
}

/// Completes `class` as the spec of an EC2NodeClass, and writes it together with a NodePool.
fn write_class_and_pool(job: &mut ExportJob, mut class: Table) -> Output {
    job.put_simple_keys(&mut class, &CLASS);
    put_image(job, &mut class);
    put_role_and_network(job, &mut class);
    refuse_reserved_tags(job);
    put_node_keys(job, &mut class);
    CLASS.put_in_order(&mut class);

    let name = job.object_name();
    refuse_reserved_labels(job);
    let mut pool = pool_spec(job, &name);
    job.add_extras_to_karpenter(&mut class, Some(&mut pool));
    let objects = vec![
        kubernetes_object("karpenter.k8s.aws/v1", "EC2NodeClass", &name, class),
        kubernetes_object("karpenter.sh/v1", "NodePool", &name, pool),
    ];
    Output::yaml(job.header("Apply: kubectl apply -f FILE"), objects)
}

fn kubernetes_object(api_version: &str, kind: &str, name: &str, spec: Table) -> Table {
    let mut object = Table::new();
    put(&mut object, "apiVersion", api_version);
    put(&mut object, "kind", kind);
    put(&mut object, "metadata.name", name);
    put(&mut object, "spec", spec);
    object
}

/// Tells the wizard's preview which preset fields produced a YAML entry, in the cases where the
/// entry's name is not enough to tell. Returns `None` for other entries, which use the general
/// rules.
pub fn special_entry_preview(job: &ExportJob, entry: EntryContext) -> Option<EntryPreview> {
    let preset = job.preset;
    let Preset { cluster, group, .. } = preset;
    // A fragment has no `spec` around its keys, whereas a whole object does.
    let in_spec = entry.names.strip_prefix(&["spec"]).unwrap_or(entry.names);

    match in_spec {
        // A role, subnet or security group that the preset omits is derived from the cluster's
        // name.
        [keys::ROLE] if group.role.is_none() => {
            Some(EntryPreview::of_fields(preset, &[Key::ClusterName]))
        }
        [keys::SUBNET_TERMS] if group.subnets.is_empty() => {
            Some(EntryPreview::of_fields(preset, &[Key::ClusterName]))
        }
        [keys::SECURITY_GROUP_TERMS] if cluster.security_group.is_none() => {
            let fields = [Key::SecurityGroups, Key::ClusterName];
            Some(EntryPreview::of_fields(preset, &fields))
        }
        // The `kubelet` line itself has no field. Each setting under it is linked separately.
        [CLASS_KUBELET] => Some(EntryPreview::of_fields(preset, &[])),
        [CLASS_KUBELET, setting] => Some(EntryPreview::ValueOfFields(
            job.plan.kubelet_sources.of_config(setting),
        )),
        [.., keys::REQUIREMENTS, _] => {
            // The NodePool's requirements are always written in the same order, so the position
            // tells which one this is.
            let fields = REQUIREMENT_FIELDS.get(entry.occurrence)?;
            let phrase = "Limits on which instances to launch";
            Some(EntryPreview::folded_unless_set(preset, phrase, fields))
        }
        _ => None,
    }
}

/// Writes the class's AMI selector, and the AMI family where the selector does not imply one.
fn put_image(job: &mut ExportJob, class: &mut Table) {
    // The NodePool uses the architecture even with an AMI id. Recording that first keeps
    // `use_given_ami_id` from reporting the field as unused.
    job.ledger
        .record_exported(Key::Architecture, "the NodePool's requirements");

    let term = if let Some(id) = job.use_given_ami_id(keys::AMI_TERMS) {
        json!({"id": id})
    } else if job.preset.fits_a_karpenter_alias() {
        alias_term(job)
    } else {
        ssm_parameter_term(job)
    };

    // With an AMI id, `use_given_ami_id` has already marked the release and variant as unused.
    if job.preset.group.ami_id.is_none() {
        job.record_image_fields_carried(keys::AMI_TERMS);
    }
    // Only an alias, such as `al2023@latest`, tells Karpenter the family.
    let implies_the_family = term.get("alias").is_some();
    if !implies_the_family {
        let family = job.preset.image().karpenter_family();
        // `or_insert` keeps an `amiFamily: Custom` that is already there.
        class.entry(keys::AMI_FAMILY).or_insert(family.into());
    }
    put(class, keys::AMI_TERMS, json!([term]));
}

/// Returns an AMI selector term such as `alias: al2023@latest`. For a Linux AMI whose release is
/// not pinned, this also adds a note that advises pinning it.
fn alias_term(job: &mut ExportJob) -> Value {
    let image = job.preset.image();
    // Karpenter's Windows aliases support only `@latest`.
    if image.pinned_build.is_none() && image.os != Os::Windows {
        let fact = "the AMI alias ends in @latest, so Karpenter replaces every node whenever AWS releases a new AMI";
        let help = message!["pin a release with ", Key::AmiRelease];
        job.add_advice_note(Key::AmiRelease, fact, help);
    }

    let family = image.karpenter_family().to_lowercase();
    let version = image
        .pinned_build
        .as_ref()
        .map_or("latest", |release| &release.name);
    json!({"alias": format!("{family}@{version}")})
}

/// Returns an AMI selector term that names the public SSM parameter with the AMI's id.
fn ssm_parameter_term(job: &mut ExportJob) -> Value {
    let version = job
        .preset
        .cluster
        .kubernetes
        .map(|version| version.to_string());
    let version = job.require(Key::Kubernetes, version.as_deref());
    job.ledger.record_exported(Key::Kubernetes, keys::AMI_TERMS);
    json!({"ssmParameter": job.ami_parameter(&version)})
}

/// Writes the role, subnets and security groups into the EC2NodeClass spec. Where the preset leaves
/// one out, this writes a conventional role name or tag selector that contains the cluster's name.
fn put_role_and_network(job: &mut ExportJob, class: &mut Table) {
    let Preset { cluster, group, .. } = job.preset;
    let needs_cluster_name =
        group.role.is_none() || group.subnets.is_empty() || cluster.security_group.is_none();
    let cluster_name = if needs_cluster_name {
        job.require(Key::ClusterName, cluster.name.as_deref())
    } else {
        String::new()
    };

    let role = role_name(job, &cluster_name);
    let subnets = subnet_terms(job, &cluster_name);
    let security_groups = security_group_terms(job.preset, &cluster_name);
    job.put_field(class, &CLASS, Key::Role, role);
    job.put_field(class, &CLASS, Key::Subnets, subnets);
    job.put_field(class, &CLASS, Key::SecurityGroups, security_groups);
    job.ledger
        .record_exported(Key::ClusterSecurityGroup, keys::SECURITY_GROUP_TERMS);
    if needs_cluster_name {
        job.ledger.record_exported(
            Key::ClusterName,
            "the EC2NodeClass's role name and selector tags",
        );
    }
    warn_of_unwritten_access_entry(job);
}

/// Warns that Karpenter creates no access entry, if the preset sets the field for one.
fn warn_of_unwritten_access_entry(job: &mut ExportJob) {
    if job.is_set_by_preset(Key::AccessEntry) {
        let reason = "Karpenter does not create an access entry for the node role";
        let task = format!(
            "give the node role an access entry of type {}",
            job.preset.os.access_entry_type()
        );
        job.ledger
            .warn_of_manual_task(Key::AccessEntry, reason, task);
    }
}

/// Returns the name of the node role. If the preset sets no role, this warns and returns the name
/// that Karpenter's installation guide uses.
fn role_name(job: &mut ExportJob, cluster_name: &str) -> String {
    if let Some(role) = &job.preset.group.role {
        return ids::role_name(role).to_owned();
    }

    let reason = message![
        "no node role is set, so the EC2NodeClass uses KarpenterNodeRole-",
        cluster_name_for_messages(job.preset),
        ", the name from Karpenter's installation guide"
    ];
    let task = message!["if your role has another name, set ", Key::Role];
    job.ledger.warn_of_manual_task(Key::Role, reason, task);
    format!("KarpenterNodeRole-{cluster_name}")
}

/// Returns the EC2NodeClass's selector terms for subnets, one for each subnet id in the preset. If
/// the preset has no subnets, this warns and returns a term for Karpenter's discovery tag.
fn subnet_terms(job: &mut ExportJob, cluster_name: &str) -> Vec<Value> {
    let subnets = &job.preset.group.subnets;
    if !subnets.is_empty() {
        return subnets.iter().map(|id| json!({"id": id})).collect();
    }

    let reason = message![
        "no subnets are set, so the EC2NodeClass selects those tagged karpenter.sh/discovery=",
        cluster_name_for_messages(job.preset)
    ];
    let task = message!["add that tag to your subnets, or set ", Key::Subnets];
    job.ledger.warn_of_manual_task(Key::Subnets, reason, task);
    vec![json!({"tags": {"karpenter.sh/discovery": cluster_name}})]
}

/// Returns the EC2NodeClass's selector terms for security groups: the cluster's group first, and
/// then the preset's additional groups.
fn security_group_terms(preset: &Preset, cluster_name: &str) -> Vec<Value> {
    let cluster_term = match &preset.cluster.security_group {
        Some(id) => json!({"id": id}),
        // EKS puts this tag on the cluster's security group.
        None => json!({"tags": {"aws:eks:cluster-name": cluster_name}}),
    };

    let mut terms = vec![cluster_term];
    terms.extend(
        preset
            .group
            .security_groups
            .iter()
            .map(|id| json!({"id": id})),
    );
    terms
}

/// Returns the cluster's name for use in a message, or words that stand for it if the preset names
/// no cluster.
fn cluster_name_for_messages(preset: &Preset) -> Message {
    match &preset.cluster.name {
        Some(name) => name.into(),
        None => Term::UnknownClusterName.into(),
    }
}

/// Reports an error for each tag of the preset that Karpenter does not allow in an EC2NodeClass.
fn refuse_reserved_tags(job: &mut ExportJob) {
    const RESERVED_PREFIXES: [&str; 4] = [
        "kubernetes.io/cluster",
        "karpenter.sh/node",
        "karpenter.k8s.aws/ec2nodeclass",
        "eks:eks-cluster-name",
    ];

    for key in job.preset.group.tags.keys() {
        if RESERVED_PREFIXES
            .iter()
            .any(|prefix| key.starts_with(prefix))
        {
            let reason = format!(
                "Karpenter reserves the tag `{key}`, and rejects an EC2NodeClass that sets it"
            );
            job.ledger
                .refuse(Key::Tags.path().key(key), reason, "remove this tag");
        }
    }
}

/// Reports an error for each label of the preset that Karpenter does not allow in a NodePool.
fn refuse_reserved_labels(job: &mut ExportJob) {
    for key in job.plan.tool_settings.labels.keys() {
        let is_reserved = label::has_prefix_in_domains(key, &["karpenter.sh", "karpenter.k8s.aws"])
            || key == "kubernetes.io/hostname";
        if !is_reserved {
            continue;
        }

        let reason =
            format!("Karpenter reserves the label `{key}`, and rejects a NodePool that sets it");
        let refusal = Finding::error(Rule::Unsupported, reason)
            .help("remove this label")
            .fix(Fix::Remove);
        job.ledger
            .report(refusal.at_key(Key::Labels.path().key(key)));
    }
}

/// Writes the instance store policy, kubelet settings and user data into the EC2NodeClass spec.
fn put_node_keys(job: &mut ExportJob, class: &mut Table) {
    let plan = job.plan;
    let os = job.preset.os;
    let karpenter_bootstraps = !job.delivery.bootstrap_caller.is_nodesmith();
    // Karpenter can set up local disks only as RAID 0. Any other layout is left to the user data.
    if job.preset.bootstrap.local_storage == Some(LocalStorage::Raid0) {
        put(class, INSTANCE_STORE_POLICY, "RAID0");
    }

    // `spec.kubelet.clusterDNS` is a list, but except on AL2023 Karpenter uses only its first item.
    let passes_only_one_dns_address = karpenter_bootstraps && os != Os::Al2023;
    if passes_only_one_dns_address {
        job.refuse_several_dns_addresses();
    }
    check_eviction_signals(job);
    put_unless_empty(
        class,
        CLASS_KUBELET,
        json::sorted(plan.tool_settings.config.clone()),
    );

    // Karpenter adds the `<powershell>` tags around a Windows script, with its own call inside
    // them.
    let user_data = if karpenter_bootstraps && os == Os::Windows {
        plan.script.clone()
    } else {
        job.user_data()
    };
    put_unless_empty(class, CLASS_USER_DATA, job.embed(user_data));
}

/// Reports an error if the kubelet's eviction settings would be rejected in an EC2NodeClass.
fn check_eviction_signals(job: &mut ExportJob) {
    let Some(reason) = eviction_fault(&job.plan.tool_settings.config) else {
        return;
    };
    // The eviction settings may come from the kubelet's flags, its config, or Bottlerocket's raw
    // settings. The error points at the first of these fields that the preset sets.
    let given = job.keys_set_by_preset([Key::KubeletArgs, Key::KubeletConfig]);
    let key = given.first().copied().unwrap_or(Key::Bottlerocket);
    job.ledger.refuse(
        key,
        reason,
        "remove the eviction signal that Karpenter rejects from the kubelet's settings",
    );
}

/// Returns the reason why Karpenter would reject the eviction settings in the kubelet's `config`,
/// or `None` if it accepts them.
fn eviction_fault(config: &Table) -> Option<String> {
    for signal in signals_in(config, "evictionSoftGracePeriod") {
        if !signals_in(config, "evictionSoft").any(|soft| soft == signal) {
            return Some(format!(
                "Karpenter rejects an eviction grace period for {signal}, because evictionSoft has no threshold for that signal"
            ));
        }
    }

    // The kubelet knows the `containerfs` signals, but an EC2NodeClass does not allow them.
    let signal = signals_in(config, "evictionHard")
        .chain(signals_in(config, "evictionSoft"))
        .find(|signal| signal.starts_with("containerfs"))?;
    Some(format!(
        "Karpenter does not accept the eviction signal {signal}"
    ))
}

/// Returns the eviction signals, such as `memory.available`, that one kubelet setting names.
fn signals_in<'a>(config: &'a Table, setting: &str) -> impl Iterator<Item = &'a String> {
    let signals = config.get(setting).and_then(Value::as_object);
    signals.into_iter().flat_map(Table::keys)
}

/// Returns the architectures of the image and of all instance types. A pool may span several, since
/// Karpenter picks an AMI for each instance type.
fn architectures(preset: &Preset) -> BTreeSet<&'static str> {
    let of_types = preset
        .group
        .known_instance_types()
        .filter_map(|instance| instance.architecture);
    of_types
        .chain([preset.image().architecture])
        .map(Architecture::go_name)
        .collect()
}

/// Returns the spec of a NodePool that launches nodes from the EC2NodeClass `class_name`.
fn pool_spec(job: &mut ExportJob, class_name: &str) -> Table {
    let tool_settings = &job.plan.tool_settings;
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": class_name});
    let taints: Value = tool_settings.taints.iter().map(Taint::to_json).collect();

    let mut pool = Table::new();
    put_unless_empty(&mut pool, keys::POOL_LABELS, json!(tool_settings.labels));
    put(&mut pool, "template.spec.nodeClassRef", class);
    put(
        &mut pool,
        "template.spec.requirements",
        requirements(job.preset),
    );
    put_unless_empty(&mut pool, "template.spec.taints", taints);
    job.record_all_carried(
        &[Key::CapacityType, Key::InstanceTypes],
        "the NodePool's requirements",
    );

    for key in job.keys_set_by_preset([Key::MinSize, Key::DesiredSize, Key::MaxSize]) {
        let reason = "Karpenter has no minimum, desired or maximum number of nodes: it launches what pending pods need";
        let task = "to cap the pool, set spec.limits on the NodePool";
        job.ledger.warn_of_manual_task(key, reason, task);
    }
    pool
}

/// Returns the NodePool's requirements, in the order of [`REQUIREMENT_FIELDS`].
fn requirements(preset: &Preset) -> Vec<Value> {
    let group = &preset.group;
    let os = if preset.os == Os::Windows {
        "windows"
    } else {
        "linux"
    };

    let mut requirements = vec![
        requirement("kubernetes.io/os", json!([os])),
        requirement("kubernetes.io/arch", json!(architectures(preset))),
        requirement(
            "karpenter.sh/capacity-type",
            json!([group.capacity_type.id()]),
        ),
    ];
    if !group.instance_types.is_empty() {
        let types = json!(group.instance_types);
        requirements.push(requirement("node.kubernetes.io/instance-type", types));
    }
    requirements
}

/// Returns a NodePool requirement that the node's `label` has one of `allowed_values`, a JSON list.
fn requirement(label: &str, allowed_values: Value) -> Value {
    json!({"key": label, "operator": "In", "values": allowed_values})
}
