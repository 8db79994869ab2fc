//! Plans a Bottlerocket node, whose user data is one tree of settings.
//!
//! This file translates the kubelet's settings into keys of `settings.kubernetes`, and has a
//! bootstrap command set those that a tool will not pass on. `container` adds the bootstrap
//! container that runs the operator's commands. `document` writes the settings as TOML, and
//! `origin` says which fields each of them came from.

mod container;
mod document;
mod origin;

use serde_json::{Value, json};

use super::kubelet::PresetKubeletSettings;
use super::{Hole, PlanningJob, Text, purposes};
use crate::boot::{Actor, BootMoment, Step};
use crate::eks::kubelet::{CLUSTER_DNS, KubeletNames, TAINTS};
use crate::eks::label::Taint;
use crate::eks::scaffolding::{SETTINGS_COMMAND, STORAGE_COMMAND};
use crate::eks::shape::UnknownNamePolicy;
use crate::eks::{Target, bottlerocket};
use crate::finding::{KeyPath, Remedy, message, short_field_name};
use crate::node::kubelet::Setting;
use crate::preset::{Key, LocalStorage};
use crate::syntax::json::{self, Table};
use crate::syntax::text;
use crate::syntax::toml;
use crate::syntax::unknown;
use container::{add_container, refuse_post_stage};
use document::settings_as_toml;

/// These keys of `settings.kubernetes` tell the node which cluster to join.
const CLUSTER_KEYS: [(&str, Hole); 3] = [
    ("cluster-name", Hole::ClusterName),
    ("api-server", Hole::Endpoint),
    ("cluster-certificate", Hole::CertificateAuthority),
];

/// Plans a Bottlerocket node, whose user data is one tree of settings. The tree is stored in the
/// plan both as data and as TOML.
pub fn plan(job: &mut PlanningJob, kubelet: PresetKubeletSettings) {
    let mut settings = job.preset.bootstrap.bottlerocket.clone();
    register_raw_config(job, &settings);
    job.add_recipe_settings(&mut settings, Key::Bottlerocket);

    // The `kubernetes` table is built separately, and `settings` keeps all other tables.
    let mut kubernetes = json::take_table(&mut settings, "kubernetes");
    replace_kubelet_settings(job, &mut kubernetes, kubelet);

    // The cluster's details are needed only if neither EKS nor the tool supplies them.
    let cluster_lines = if job.delivery.bootstrap_caller.is_nodesmith() {
        take_cluster_lines(job, &mut kubernetes)
    } else {
        Text::default()
    };
    set_dropped_keys_at_boot(job, &mut kubernetes, &mut settings);
    add_local_storage(job, &mut settings);
    refuse_post_stage(job);
    add_container(job, &mut settings);

    store_settings(
        job,
        cluster_lines,
        json::sorted(kubernetes),
        json::sorted(settings),
    );
}

/// Stores the finished Bottlerocket settings in the plan twice: as data in `plan.config_data`, and
/// as the TOML of the user data in `plan.config_text`. The `kubernetes` table comes first in both.
///
/// Only the TOML gets `cluster_lines` (the cluster's name, endpoint and so on) and, if a
/// CloudFormation stack waits for the node, a last table that makes the node report its boot.
fn store_settings(
    job: &mut PlanningJob,
    cluster_lines: Text,
    kubernetes: Table,
    other_settings: Table,
) {
    job.plan.config_data = other_settings.clone();
    if !kubernetes.is_empty() {
        job.plan
            .config_data
            .shift_insert(0, "kubernetes".to_owned(), kubernetes.clone().into());
    }

    let mut document = settings_as_toml(job, cluster_lines, &kubernetes, &other_settings);
    document.push(cloudformation_table_as_toml(job, &other_settings));
    job.plan.config_text = document;
}

/// Replaces the kubelet's settings in `kubernetes`, the operator's raw `settings.kubernetes` table,
/// with those of `kubelet`, where they are already merged with the preset's other fields.
fn replace_kubelet_settings(
    job: &mut PlanningJob,
    kubernetes: &mut Table,
    kubelet: PresetKubeletSettings,
) {
    kubernetes.retain(|key, _| {
        let is_kubelet_setting =
            KubeletNames::of_bottlerocket(key).is_some() || bottlerocket::is_for_scheduling(key);
        !is_kubelet_setting
    });
    for setting in kubelet.settings {
        add_kubelet_setting(job, &setting, kubernetes);
    }
}

/// Registers `settings`, the raw table from the preset's `bootstrap.bottlerocket`. It is recorded
/// as exported and added to the node that the lint rules check, and its bootstrap commands and
/// containers are added to the boot order.
fn register_raw_config(job: &mut PlanningJob, settings: &Table) {
    if job.preset.given_fields.contains(&Key::Bottlerocket) {
        job.ledger
            .record_exported(Key::Bottlerocket, job.tool_key_names().config);
    }

    // The lint rules should not see a key that never reaches the node. If nodesmith writes the
    // cluster's details, a field such as `cluster.name` replaces the raw key for the same detail.
    let mut effective = settings.clone();
    for (name, hole) in CLUSTER_KEYS {
        if job.delivery.bootstrap_caller.is_nodesmith() && hole.value_in(job.preset).is_some() {
            json::take(&mut effective, &format!("kubernetes.{name}"));
        }
    }
    job.add_raw_config_to_lint_model(Key::Bottlerocket, &effective);

    add_operator_boot_steps(job, settings);
}

/// Adds a step to the boot order for each bootstrap command and container in the operator's raw
/// Bottlerocket `settings`. Reports an error for any whose name is reserved.
fn add_operator_boot_steps(job: &mut PlanningJob, settings: &Table) {
    for name in entry_names(settings, "bootstrap-commands") {
        refuse_reserved_name(job, "bootstrap-commands", name);
        let what = format!("your bootstrap command {name}");
        let step = Step::new(
            Actor::Operator,
            what,
            "bootstrap commands run in the order of their names",
        );
        job.add_boot_step(BootMoment::Early, step);
    }
    for name in entry_names(settings, "bootstrap-containers") {
        refuse_reserved_name(job, "bootstrap-containers", name);
        let what = format!("your bootstrap container {name}");
        let step = Step::new(
            Actor::Operator,
            what,
            "runs in parallel with other bootstrap containers",
        );
        job.add_boot_step(BootMoment::BeforeBootstrap, step);
    }
}

/// Returns the keys of the table called `table` in `settings`.
fn entry_names<'a>(settings: &'a Table, table: &str) -> Vec<&'a String> {
    match json::get(settings, table) {
        Some(Value::Object(entries)) => entries.keys().collect(),
        _ => Vec::new(),
    }
}

/// Reports an error if the operator's bootstrap command or container has `nodesmith` in its `name`,
/// since it could clash with one that nodesmith adds to the same `table`.
fn refuse_reserved_name(job: &mut PlanningJob, table: &str, name: &str) {
    if name.contains("nodesmith") {
        let path = raw_config_path(table).key(name);
        let reason = format!(
            "the name `{name}` contains `nodesmith`, which is reserved for the entries that nodesmith adds to `{table}`"
        );
        job.ledger
            .refuse(path, reason, "choose a name without `nodesmith`");
    }
}

/// Returns the preset path for a dotted Bottlerocket setting: `kubernetes.max-pods` gives
/// `bootstrap.bottlerocket.kubernetes.max-pods`.
fn raw_config_path(key: &str) -> KeyPath {
    Key::Bottlerocket
        .path()
        .join(KeyPath::dotted(key).segments())
}

/// Adds a kubelet setting to `kubernetes`, Bottlerocket's `settings.kubernetes` table, under its
/// Bottlerocket name. Reports an error if Bottlerocket has no such setting or rejects the value.
fn add_kubelet_setting(job: &mut PlanningJob, setting: &Setting, kubernetes: &mut Table) {
    if has_keys_from_terraform(job, setting) {
        refuse_keys_from_terraform(job, setting);
        return;
    }
    let Some(key) = setting.names.bottlerocket else {
        refuse_setting_that_bottlerocket_lacks(job, setting);
        return;
    };

    // `accepted` is `{ kubernetes: { <key>: value } }`, without any invalid value.
    let mut accepted = validate_for_bottlerocket(job, setting, key);

    // The lint rules already have the preset's raw Bottlerocket table. A setting from another
    // field, such as `max-pods`, has to be added for them.
    let is_from_another_field = Key::containing(&setting.source()) != Some(Key::Bottlerocket);
    if is_from_another_field {
        let accepted_keys = accepted.get("kubernetes").unwrap_or(&Value::Null);
        job.add_setting_to_lint_model(setting.source(), "kubernetes", accepted_keys);
    }

    record_destination(job, setting, key);
    kubernetes.extend(json::take_table(&mut accepted, "kubernetes"));
}

/// Reports that the keys of the kubelet `setting`, a table, cannot come from a Terraform
/// expression.
fn refuse_keys_from_terraform(job: &mut PlanningJob, setting: &Setting) {
    let reason = "the keys of this setting come from a Terraform expression, but nodesmith has to know them to write Bottlerocket's TOML";
    job.ledger.refuse(
        setting.source(),
        reason,
        "write the setting's keys out in the preset, and give Terraform code only for their values, as in KEY = { expr = \"...\" }",
    );
}

/// Reports that Bottlerocket has no counterpart to the kubelet `setting`.
fn refuse_setting_that_bottlerocket_lacks(job: &mut PlanningJob, setting: &Setting) {
    let reason = format!(
        "Bottlerocket has no setting for {}, and does not take raw kubelet flags or config",
        setting.name_as_written()
    );
    job.ledger.refuse(
        setting.source(),
        reason,
        "remove the setting, or change the OS to AL2023",
    );
}

/// Records that a kubelet `setting` is exported as Bottlerocket's `kubernetes.<key>`, and whether
/// `apiclient` has to set it because the tool does not pass that key on.
fn record_destination(job: &mut PlanningJob, setting: &Setting, key: &str) {
    let slot = job.tool_key_names().config;
    let destination = if (job.delivery.passes_bottlerocket_setting)(key) {
        format!("kubernetes.{key} in {slot}")
    } else {
        format!("kubernetes.{key}, set by apiclient, in {slot}")
    };
    job.ledger.record_setting_destination(setting, &destination);
}

/// Checks a kubelet `setting` as Bottlerocket's `kubernetes.<key>`, because Bottlerocket rejects
/// some values that the kubelet accepts. Reports any problem, and returns what is valid, in the
/// shape `{ kubernetes: { <key>: value } }`.
fn validate_for_bottlerocket(job: &mut PlanningJob, setting: &Setting, key: &str) -> Table {
    let value = bottlerocket_value(setting, key);
    let unchecked = Table::from_iter([("kubernetes".to_owned(), json!({ key: value }))]);
    let mut findings = Vec::new();
    let accepted = bottlerocket::keep_valid_settings(
        &unchecked,
        &KeyPath::default(),
        UnknownNamePolicy::ReportUnlessListedIn(&job.preset.bootstrap.allow_unknown),
        &mut findings,
    );
    for finding in findings {
        job.ledger.report(finding.at_key(setting.source()));
    }
    accepted
}

/// Says whether the setting is a table, such as the labels, with a Terraform expression in one of
/// its keys or in place of the whole table.
fn has_keys_from_terraform(job: &PlanningJob, setting: &Setting) -> bool {
    // An expression for the whole table is stored as a key too, so the keys show both cases.
    let mut keys = setting
        .config_value()
        .as_object()
        .into_iter()
        .flat_map(Table::keys);
    keys.any(|key| job.plan.expressions.any_occurs_in(key))
}

/// Converts a kubelet setting's value to the format of Bottlerocket's `settings.kubernetes.<key>`.
fn bottlerocket_value(setting: &Setting, key: &str) -> Value {
    // A single DNS address is written as a string, not as a list. Bottlerocket accepts both, but
    // some tools, such as Karpenter, accept only a string.
    if setting.has_flag_name(CLUSTER_DNS)
        && let Some([only_address]) = setting.config_value().as_array().map(Vec::as_slice)
    {
        return only_address.clone();
    }
    if setting.has_flag_name(TAINTS) {
        return Taint::to_bottlerocket(&setting.taints());
    }
    bottlerocket::value_from_kubelet_config(key, setting.config_value().clone())
}

/// Returns the TOML lines for the cluster's name, endpoint, certificate and DNS address. Those keys
/// are removed from `kubernetes`, the `settings.kubernetes` table, so that none is written twice.
fn take_cluster_lines(job: &mut PlanningJob, kubernetes: &mut Table) -> Text {
    let table_path = raw_config_path("kubernetes");
    let mut lines = Text::default();
    for (name, hole) in CLUSTER_KEYS {
        let value = job.take_cluster_value(hole, kubernetes, name, &table_path);
        lines.push(value.between(&format!("{name} = "), "\n"));
    }

    if let Some(addresses) = kubernetes.shift_remove("cluster-dns-ip") {
        let line = Text::from(toml::pair("cluster-dns-ip", &addresses) + "\n");
        return lines.then(line.tagged_as_value_of(job.plan.kubelet_sources.of_flag(CLUSTER_DNS)));
    }

    // Without an address the node asks the EKS API, and failing that guesses an IPv4 one. That
    // guess cannot be right on an IPv6 cluster, so there the address is required.
    let dns_address = if job.preset.cluster.is_ipv6() {
        Some(job.required_cluster_value(Hole::DnsAddress))
    } else {
        job.optional_cluster_value(Hole::DnsAddress)
    };
    if let Some(address) = dns_address {
        lines.push(address.between("cluster-dns-ip = \"", "\"\n"));
    }
    lines
}

/// Works around a target tool that rejects or drops some keys of Bottlerocket's
/// `settings.kubernetes`. Removes those keys from `kubernetes`, and adds a bootstrap command to
/// `settings` that sets them at boot with `apiclient set`.
fn set_dropped_keys_at_boot(job: &mut PlanningJob, kubernetes: &mut Table, settings: &mut Table) {
    let (passed_on, dropped): (Table, Table) = std::mem::take(kubernetes)
        .into_iter()
        .partition(|(key, _)| (job.delivery.passes_bottlerocket_setting)(key));
    *kubernetes = passed_on;
    if dropped.is_empty() {
        return;
    }

    let dropped = json::sorted(dropped);
    job.plan.generated_settings.set_by_apiclient = dropped.keys().cloned().collect();
    let names = text::join(dropped.keys(), ", ");

    let command = apiclient_set_command(job, &dropped, &names);

    // Settings persist, so one run is enough. `essential` stops the boot if the command fails.
    let entry = json!({"commands": [command], "mode": "once", "essential": true});
    // Findings about this command point at the AMI release, which may be too old to support it.
    add_bootstrap_command(job, settings, SETTINGS_COMMAND, entry, Key::AmiRelease);
    let step = Step::new(
        Actor::Nodesmith,
        "apiclient applies the remaining settings",
        names,
    );
    job.add_boot_step(BootMoment::Early, step);
}

/// Returns the words of an `apiclient set` command for `entries` of Bottlerocket's
/// `settings.kubernetes`. If the command needs `--json`, which is not allowed in user data that EKS
/// merges with its own, this also reports an error that lists the entries as `names`.
fn apiclient_set_command(job: &mut PlanningJob, entries: &Table, names: &str) -> Vec<String> {
    let mut command = vec!["apiclient".to_owned(), "set".to_owned()];
    // An IP address is safe as plain `key=value`. Any other value needs `--json`.
    if entries.values().all(may_be_an_ip_address) {
        for (key, value) in entries {
            command.push(format!(
                "kubernetes.{key}={}",
                json::to_unquoted_string(value)
            ));
        }
    } else {
        command.push("--json".to_owned());
        command.push(json!({ "kubernetes": entries }).to_string());
        if job.delivery.is_merged_by_eks() {
            refuse_settings_that_need_json(job, names);
        }
    }
    command
}

/// Says whether `value` is an IP address, or text with a placeholder that Terraform fills in later.
/// Such text cannot be checked, and is assumed to be an address.
fn may_be_an_ip_address(value: &Value) -> bool {
    value.as_str().is_some_and(|text| {
        text.parse::<std::net::IpAddr>().is_ok() || unknown::has_placeholder(text)
    })
}

/// Reports that the Bottlerocket settings listed in `names` cannot reach a managed group's nodes.
///
/// The target tool drops them, so only an `apiclient set --json` command in the user data could set
/// them. But EKS merges this group's user data with its own TOML. That merge does not support
/// escaped quotes in a value, and JSON is full of quotes.
fn refuse_settings_that_need_json(job: &mut PlanningJob, names: &str) {
    let reason = format!(
        "{} does not pass {names} on to Bottlerocket, so the nodes of this managed group would not get your value; remove the setting, or export to another target",
        job.delivery.target
    );
    // The usual cause is a list of several DNS addresses, so the error points at that field if the
    // preset sets it, and otherwise at the raw settings.
    let field = if job.preset.given_fields.contains(&Key::ClusterDnsIp) {
        Key::ClusterDnsIp
    } else {
        Key::Bottlerocket
    };
    job.ledger
        .refuse(field, reason, Remedy::export_to([Target::Terraform]));
}

/// Adds `entry` to Bottlerocket's `settings` as `bootstrap-commands.<name>`. A finding about the
/// command will point at the preset field `source`.
fn add_bootstrap_command(
    job: &mut PlanningJob,
    settings: &mut Table,
    name: &str,
    entry: Value,
    source: Key,
) {
    let commands = json!({ name: entry });
    // The lint rules check a separate model of the node and never see `settings`.
    job.add_setting_to_lint_model(source, "bootstrap-commands", &commands);
    json::merge(
        settings,
        Table::from_iter([("bootstrap-commands".to_owned(), commands)]),
    );
}

/// Adds the bootstrap command that stripes the local disks, if the preset asks for that.
fn add_local_storage(job: &mut PlanningJob, settings: &mut Table) {
    let Some(storage) = job.local_storage_for_node() else {
        return;
    };
    if storage != LocalStorage::Raid0 {
        job.ledger.refuse(
            Key::LocalStorage,
            "Bottlerocket can set up its local disks only as RAID 0",
            message![
                "use raid0, or mount the disks yourself in ",
                short_field_name(Key::EveryBoot)
            ],
        );
        return;
    }

    let entry = raid0_command();
    add_bootstrap_command(job, settings, STORAGE_COMMAND, entry, Key::LocalStorage);

    let destination = format!("a bootstrap command in {}", job.tool_key_names().config);
    job.ledger.record_exported(Key::LocalStorage, destination);
    let step = Step::new(
        Actor::Nodesmith,
        "local disks are mounted as RAID 0",
        "runs at each boot",
    );
    job.add_boot_step(BootMoment::Early, step);
}

/// Returns the Bottlerocket bootstrap command that stripes the local disks at each boot, and moves
/// the directories of containerd, the kubelet and the pods' logs onto them.
fn raid0_command() -> Value {
    let commands = json!([
        ["apiclient", "ephemeral-storage", "init"],
        [
            "apiclient",
            "ephemeral-storage",
            "bind",
            "--dirs",
            "/var/lib/containerd",
            "/var/lib/kubelet",
            "/var/log/pods"
        ],
    ]);
    json!({"commands": commands, "mode": "always", "essential": true})
}

/// Returns the TOML table `[settings.cloudformation]`, which makes Bottlerocket tell CloudFormation
/// that it has booted. The text is empty if no stack waits for that signal. Reports an error if the
/// operator's `settings` already have the table.
fn cloudformation_table_as_toml(job: &mut PlanningJob, settings: &Table) -> Text {
    let Some(stack) = &job.delivery.stack else {
        return Text::default();
    };
    if !job.signals_cloudformation() {
        return Text::default();
    }

    if settings.contains_key("cloudformation") {
        let reason = "the exported CloudFormation template writes Bottlerocket's `cloudformation` settings itself, so yours would clash";
        job.ledger.refuse(
            raw_config_path("cloudformation"),
            reason,
            "remove your `cloudformation` settings",
        );
    }

    Text::from("\n[settings.cloudformation]\nshould-signal = true\n")
        .then(Text::hole(Hole::StackName).between("stack-name = \"", "\"\n"))
        .then(format!(
            "logical-resource-id = \"{}\"\n",
            stack.group_logical_id
        ))
        .tagged_as_scaffolding(purposes::SIGNALS)
}
