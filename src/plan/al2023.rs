//! Plans an AL2023 node, which gets a script for the stages and a NodeConfig for everything else.

use serde_json::Value;

use super::kubelet::PresetKubeletSettings;
use super::{Hole, PlanningJob, Text, cloud_init, marked_as_boilerplate, sources, systemd};
use crate::eks::kubelet::{CLUSTER_DNS, Flag, MAX_PODS};
use crate::eks::{Os, nodeconfig};
use crate::finding::KeyPath;
use crate::node::kubelet::Via;
use crate::preset::{Key, LocalStorage};
use crate::syntax::entry::{self, EntryRole, LIST_ITEM};
use crate::syntax::json::{self, Table};
use crate::syntax::template::TextOrigin;
use crate::syntax::yaml;

/// These keys of the NodeConfig's `cluster` table tell the node which cluster to join.
const CLUSTER_KEYS: [(&str, Hole); 4] = [
    ("name", Hole::ClusterName),
    ("apiServerEndpoint", Hole::Endpoint),
    ("certificateAuthority", Hole::CertificateAuthority),
    ("cidr", Hole::ServiceCidr),
];

const STORAGE_STRATEGY: &str = "instance.localStorage.strategy";

/// Plans an AL2023 node: a script that runs the operator's commands, and a nodeadm NodeConfig with
/// all other settings.
pub fn plan(job: &mut PlanningJob, kubelet: PresetKubeletSettings) {
    cloud_init::add_extra_parts(job);
    job.plan.script = systemd::script(job, Vec::new());

    let bootstrap = &job.preset.bootstrap;
    let mut spec = bootstrap.nodeconfig.clone();
    register_raw_config(job, &spec);
    if let Some(config) = &bootstrap.containerd_config {
        set_from_field(
            job,
            &mut spec,
            "containerd.config",
            config,
            Key::ContainerdConfig,
        );
    }
    add_local_storage(job, &mut spec);
    job.add_recipe_settings(&mut spec, Key::NodeConfig);
    let flags = add_kubelet_settings(job, &mut spec, kubelet);

    job.plan.config_data = json::sorted(spec);
    job.plan.config_text = write_node_config(job, job.plan.config_data.clone(), &flags);
}

/// Adds the kubelet's settings to the NodeConfig's `spec`, and returns those that became flags.
fn add_kubelet_settings(
    job: &mut PlanningJob,
    spec: &mut Table,
    mut kubelet: PresetKubeletSettings,
) -> Vec<Flag> {
    // Max pods and the DNS address normally go in the kubelet's config. But if EKS merges the user
    // data, its own NodeConfig sets both there, and only a flag is sure to win.
    let via = if job.delivery.is_merged_by_eks() {
        Via::Flag
    } else {
        Via::ConfigFile
    };
    for setting in &mut kubelet.settings {
        if setting.has_flag_name(MAX_PODS) || setting.has_flag_name(CLUSTER_DNS) {
            setting.via = via;
        }
    }

    // The flags and the config keys both go in the NodeConfig, so they share one destination.
    let slot = job.tool_key_names().config;
    let (flags, config) = kubelet.into_flags_and_config(Os::Al2023, slot, slot, job.ledger);
    let flag_list: Value = flags.iter().map(ToString::to_string).collect();
    json::put_unless_empty(spec, "kubelet.config", config);
    json::put_unless_empty(spec, "kubelet.flags", flag_list);
    flags
}

/// Registers `spec`, the raw NodeConfig from the preset's `bootstrap.nodeconfig`. It is recorded as
/// exported, and added to the model of the node that the lint rules check.
fn register_raw_config(job: &mut PlanningJob, spec: &Table) {
    if job.preset.given_fields.contains(&Key::NodeConfig) {
        let destination = format!("the NodeConfig in {}", job.tool_key_names().config);
        job.ledger.record_exported(Key::NodeConfig, destination);
    }

    let effective = without_overridden_keys(job, spec);
    job.add_raw_config_to_lint_model(Key::NodeConfig, &effective);
}

/// Returns a copy of the raw NodeConfig `spec` without the keys that a dedicated preset field
/// overrides, since those never reach the node.
fn without_overridden_keys(job: &PlanningJob, spec: &Table) -> Table {
    let mut effective = spec.clone();
    // The preset's `cluster` fields replace these keys only if nodesmith writes the cluster's
    // details. If EKS or a tool supplies them, the raw keys are exported as they are.
    if job.delivery.bootstrap_caller.is_nodesmith() {
        for (name, hole) in CLUSTER_KEYS {
            if hole.value_in(job.preset).is_some() {
                json::take(&mut effective, &format!("cluster.{name}"));
            }
        }
    }
    if job.preset.bootstrap.containerd_config.is_some() {
        json::take(&mut effective, "containerd.config");
    }
    effective
}

/// Tells nodeadm what to do with the instance's local disks, if the preset says so.
fn add_local_storage(job: &mut PlanningJob, spec: &mut Table) {
    let Some(storage) = job.local_storage_for_node() else {
        return;
    };

    let strategy = match storage {
        LocalStorage::Raid0 => "RAID0",
        LocalStorage::Raid10 => "RAID10",
        LocalStorage::Mount => "Mount",
    };
    // The lint rules check a separate model of the node and never see `spec`.
    job.add_setting_to_lint_model(Key::LocalStorage, STORAGE_STRATEGY, &strategy.into());
    set_from_field(job, spec, STORAGE_STRATEGY, strategy, Key::LocalStorage);
}

/// Sets the dotted `key` of the NodeConfig's `spec` to `value`, which comes from the preset's
/// `field`. Warns if this overrides a different value in the preset's raw `bootstrap.nodeconfig`.
fn set_from_field(job: &mut PlanningJob, spec: &mut Table, key: &str, value: &str, field: Key) {
    if json::get(spec, key).is_some_and(|raw_value| raw_value != value) {
        job.ledger.warn_overridden(
            &raw_config_path(key),
            key,
            &field.path(),
            "a different value",
        );
    }

    let destination = format!("{key} of the NodeConfig in {}", job.tool_key_names().config);
    job.ledger.record_exported(field, destination);
    json::put(spec, key, value);
}

/// Returns the preset path for a dotted NodeConfig key: `cluster.name` gives
/// `bootstrap.nodeconfig.cluster.name`.
fn raw_config_path(key: &str) -> KeyPath {
    Key::NodeConfig.path().join(KeyPath::dotted(key).segments())
}

/// Writes the NodeConfig as YAML. The text is empty if the NodeConfig would say nothing.
fn write_node_config(job: &mut PlanningJob, mut spec: Table, flags: &[Flag]) -> Text {
    let mut body = Text::default();
    // If neither EKS nor the tool supplies the cluster's details, this NodeConfig has to.
    if job.delivery.bootstrap_caller.is_nodesmith() {
        let raw_cluster = json::take_table(&mut spec, "cluster");
        body.push(write_cluster(job, raw_cluster));
    }
    body.push(write_entries(job, &[], &spec, flags));

    if body.is_empty() {
        return body;
    }
    marked_as_boilerplate(nodeconfig::HEADER, "NodeConfig header")
        .then("spec:\n")
        .then(body)
}

/// Writes the NodeConfig's `spec.cluster` as YAML: the details that the node needs in order to
/// join, and then any other keys of `raw_cluster`, the `cluster` table of the operator's raw
/// NodeConfig.
fn write_cluster(job: &mut PlanningJob, mut raw_cluster: Table) -> Text {
    let raw_path = raw_config_path("cluster");
    let mut lines = Text::from("  cluster:\n");
    for (name, hole) in CLUSTER_KEYS {
        // This also removes `name` from `raw_cluster`, so that it is not written twice.
        let value = job.take_cluster_value(hole, &mut raw_cluster, name, &raw_path);
        lines.push(value.between(&format!("    {name}: "), "\n"));
    }

    let no_flags = [];
    lines.then(write_entries(job, &["cluster"], &raw_cluster, &no_flags))
}

/// Writes part of the NodeConfig as YAML, labelling each entry with the preset fields that it came
/// from, for the wizard's preview. `parent` is the path of `table` below `spec`, and `flags` are
/// the items of `kubelet.flags`.
fn write_entries(job: &PlanningJob, parent: &[&str], table: &Table, flags: &[Flag]) -> Text {
    // The items of `kubelet.flags` are visited in the order of `flags`.
    let mut remaining_flags = flags.iter();

    // `table` is nested in `spec` and in each key of `parent`, with two spaces for each level.
    let depth = 1 + parent.len();
    let parts = yaml::write_indented_grouped_by_key(table, 2 * depth);
    entry::with_origins(&parts, &mut |path| {
        let path_in_spec = [parent, path].concat();
        if path_in_spec == ["kubelet", "flags", LIST_ITEM] {
            let flag = remaining_flags.next()?;
            let fields = job.plan.kubelet_sources.of_flag(&flag.name);
            return Some(EntryRole::WhollyFrom(TextOrigin::Value(fields)));
        }
        let has_inner_entries = sources::has_entries_at(table, path);
        role_of_entry(job, &path_in_spec, has_inner_entries)
    })
}

/// Tells the wizard's preview which preset fields the NodeConfig entry at `path_in_spec` came from.
/// Returns `None` for an entry whose contents are labelled one by one: the list of kubelet flags,
/// and most tables that have inner entries.
fn role_of_entry(
    job: &PlanningJob,
    path_in_spec: &[&str],
    has_inner_entries: bool,
) -> Option<EntryRole<Hole>> {
    let preset = job.preset;
    let fields = match path_in_spec {
        ["kubelet", "flags"] => return None,
        ["kubelet", "config", key] => job.plan.kubelet_sources.of_config(key),
        // The operator's containerd config is shown line by line, like a script.
        ["containerd", "config"] if let Some(toml) = &preset.bootstrap.containerd_config => {
            let config = Text::script(toml, &Key::ContainerdConfig.path());
            return Some(EntryRole::EmbedsText(config));
        }
        ["instance", "localStorage", "strategy"]
            if preset.given_fields.contains(&Key::LocalStorage) =>
        {
            vec![Key::LocalStorage.path()]
        }
        _ if has_inner_entries => return None,
        _ => sources::fields_that_set(preset, Key::NodeConfig, path_in_spec),
    };
    Some(EntryRole::WhollyFrom(TextOrigin::Value(fields)))
}
