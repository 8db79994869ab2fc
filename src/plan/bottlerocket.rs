//! Bottlerocket: one tree of settings, with the commands in a bootstrap container.

mod origin;

use serde_json::{Value, json};

use super::kubelet::Kubelet;
use super::runner::Runner;
use super::{Hole, Job, Text, purposes, scaffolding};
use crate::boot::{Actor, Moment, Step};
use crate::eks::kubelet::{CLUSTER_DNS, Names, TAINTS};
use crate::eks::label::Taint;
use crate::eks::scaffolding::{BOOTSTRAP_CONTAINER, SETTINGS_COMMAND, STORAGE_COMMAND};
use crate::eks::shape::Newer;
use crate::eks::{SIGNATURE, Target, bottlerocket};
use crate::finding::{KeyPath, Remedy, message, short};
use crate::node::kubelet::Setting;
use crate::preset::{Key, LocalStorage, Stage};
use crate::syntax::json::{self, Table};
use crate::syntax::toml::{self, TableLayout};
use crate::syntax::{encoding, text};

/// The container's own folder, which outlives a reboot.
const FOLDER: &str = "/.bottlerocket/bootstrap-containers/current";

const CLUSTER: [(&str, Hole); 3] = [
    ("cluster-name", Hole::ClusterName),
    ("api-server", Hole::Endpoint),
    ("cluster-certificate", Hole::CertificateAuthority),
];

pub fn plan(job: &mut Job, kubelet: Kubelet) {
    let mut settings = job.preset.bootstrap.bottlerocket.clone();
    check_pass_through(job, &settings);
    job.add_settings(&mut settings, Key::Bottlerocket);
    let mut kubernetes = json::take_table(&mut settings, "kubernetes");
    // These are among the kubelet's settings by now, with any clash settled.
    kubernetes.retain(|key, _| {
        Names::of_bottlerocket(key).is_none() && !bottlerocket::is_for_scheduling(key)
    });
    for setting in kubelet.settings {
        translate(job, &setting, &mut kubernetes);
    }
    let cluster = if job.delivery.call.is_ours() {
        cluster_lines(job, &mut kubernetes)
    } else {
        Text::default()
    };
    set_by_apiclient(job, &mut kubernetes, &mut settings);
    local_storage(job, &mut settings);
    container(job, &mut settings);

    let (kubernetes, settings) = (json::sorted(kubernetes), json::sorted(settings));
    job.plan.settings = settings.clone();
    if !kubernetes.is_empty() {
        job.plan
            .settings
            .shift_insert(0, "kubernetes".to_owned(), kubernetes.clone().into());
    }
    job.plan.config = document(job, cluster, &kubernetes, &settings).then(signal(job, &settings));
}

fn check_pass_through(job: &mut Job, settings: &Table) {
    if job.preset.given.contains(&Key::Bottlerocket) {
        job.ledger.carried(Key::Bottlerocket, job.slots().config);
    }
    // The preset's own fields replace these.
    let mut given = settings.clone();
    for (name, hole) in CLUSTER {
        if job.delivery.call.is_ours() && hole.value_in(&job.preset.cluster).is_some() {
            json::take(&mut given, &format!("kubernetes.{name}"));
        }
    }
    job.give_table(Key::Bottlerocket, &given);
    for (table, moment, what) in [
        ("bootstrap-commands", Moment::Early, "command"),
        ("bootstrap-containers", Moment::BeforeBootstrap, "container"),
    ] {
        let entries = json::get(settings, table).and_then(Value::as_object);
        for name in entries.into_iter().flat_map(Table::keys) {
            let path = passed(table).key(name);
            if name.contains("nodesmith") {
                let reason = "nodesmith gives such names to its own entries";
                job.ledger.refuse(&path, reason, "choose another name");
            }
            let order = if moment == Moment::Early {
                "in the order of their names"
            } else {
                "at the same time as any other"
            };
            job.add_step(
                moment,
                Step::new(Actor::You, format!("your bootstrap {what} {name}"), order),
            );
        }
    }
}

fn passed(key: &str) -> KeyPath {
    Key::Bottlerocket
        .path()
        .join(KeyPath::dotted(key).segments())
}

fn translate(job: &mut Job, setting: &Setting, kubernetes: &mut Table) {
    let Some(key) = setting.names.bottlerocket else {
        let reason = format!(
            "Bottlerocket has no setting for {}, and passes no flag or config to its kubelet",
            setting.typed_name()
        );
        return job
            .ledger
            .refuse(setting.source(), reason, "remove it, or choose AL2023");
    };
    let value = match setting.data().as_array().map(Vec::as_slice) {
        Some([address]) if setting.is(CLUSTER_DNS) => address.clone(),
        _ if setting.is(TAINTS) => Taint::to_bottlerocket(&setting.taints()),
        _ => bottlerocket::from_kubelet(key, setting.data().clone()),
    };
    // The kubelet takes some values that Bottlerocket does not.
    let mut alone = Table::from_iter([("kubernetes".to_owned(), json!({ key: value }))]);
    let mut findings = Vec::new();
    alone = bottlerocket::sift(
        &alone,
        &KeyPath::default(),
        Newer::Listed(&job.preset.bootstrap.allow_unknown),
        &mut findings,
    );
    for finding in findings {
        job.ledger.report(finding.at_key(setting.source()));
    }
    if Key::holding(&setting.source()) != Some(Key::Bottlerocket) {
        job.give_value(
            setting.source(),
            "kubernetes",
            alone.get("kubernetes").unwrap_or(&Value::Null),
        );
    }
    let means = if (job.delivery.passes_setting)(key) {
        ""
    } else {
        ", set by apiclient,"
    };
    let place = format!("kubernetes.{key}{means} in {}", job.slots().config);
    job.ledger.carried_setting(setting, &place);
    kubernetes.extend(json::take_table(&mut alone, "kubernetes"));
}

fn cluster_lines(job: &mut Job, kubernetes: &mut Table) -> Text {
    let mut lines = Text::default();
    for (name, hole) in CLUSTER {
        let value = job.cluster_value(hole, kubernetes, name, &passed("kubernetes"));
        lines.push(value.between(&format!("{name} = "), "\n"));
    }
    // Left to itself the node asks the EKS API, and failing that guesses an IPv4 address.
    if let Some(typed) = kubernetes.shift_remove("cluster-dns-ip") {
        let line = Text::from(toml::pair("cluster-dns-ip", &typed) + "\n");
        lines.push(line.value_of(job.plan.sources.of_flag(CLUSTER_DNS)));
    } else {
        let address = if job.preset.cluster.is_ipv6() {
            Some(job.required(Hole::DnsAddress))
        } else {
            job.optional(Hole::DnsAddress)
        };
        lines.push(
            address
                .map(|address| address.between("cluster-dns-ip = \"", "\"\n"))
                .unwrap_or_default(),
        );
    }
    lines
}

/// Moves the settings that the tool would refuse or drop into a command that sets them at boot.
fn set_by_apiclient(job: &mut Job, kubernetes: &mut Table, settings: &mut Table) {
    let (passed, late): (Table, Table) = std::mem::take(kubernetes)
        .into_iter()
        .partition(|(key, _)| (job.delivery.passes_setting)(key));
    *kubernetes = passed;
    if late.is_empty() {
        return;
    }
    let late = json::sorted(late);
    let is_simple = |value: &Value| {
        value
            .as_str()
            .is_some_and(|text| text.parse::<std::net::IpAddr>().is_ok())
    };
    let arguments: Vec<String> = if late.values().all(is_simple) {
        late.iter()
            .map(|(key, value)| format!("kubernetes.{key}={}", json::bare(value)))
            .collect()
    } else {
        vec![
            "--json".to_owned(),
            json!({ "kubernetes": late }).to_string(),
        ]
    };
    job.plan.own_entries.set_by_apiclient = late.keys().cloned().collect();
    let names = text::join(late.keys(), ", ");
    if job.delivery.is_merged_by_eks() && arguments[0] == "--json" {
        let reason = format!(
            "{} does not pass on {names}, and EKS cannot merge the command that would set it",
            job.delivery.target
        );
        let source = if job.preset.given.contains(&Key::ClusterDnsIp) {
            Key::ClusterDnsIp
        } else {
            Key::Bottlerocket
        };
        job.ledger
            .refuse(source, reason, Remedy::export_to([Target::Terraform]));
    }
    let command = [vec!["apiclient".to_owned(), "set".to_owned()], arguments].concat();
    add_command(
        job,
        settings,
        SETTINGS_COMMAND,
        json!({"commands": [command], "mode": "once", "essential": true}),
        Key::AmiRelease,
    );
    job.add_step(
        Moment::Early,
        Step::new(
            Actor::Nodesmith,
            "apiclient sets what the tool cannot",
            names,
        ),
    );
}

fn add_command(job: &mut Job, settings: &mut Table, name: &str, command: Value, source: Key) {
    let added = Table::from_iter([("bootstrap-commands".to_owned(), json!({ name: command }))]);
    job.give_value(source, "bootstrap-commands", &added["bootstrap-commands"]);
    json::merge(settings, added);
}

fn local_storage(job: &mut Job, settings: &mut Table) {
    match job.local_storage() {
        None => {}
        Some(LocalStorage::Raid0) => {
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
            let command = json!({"commands": commands, "mode": "always", "essential": true});
            add_command(job, settings, STORAGE_COMMAND, command, Key::LocalStorage);
            job.ledger.carried(
                Key::LocalStorage,
                format!("a bootstrap command in {}", job.slots().config),
            );
            job.add_step(
                Moment::Early,
                Step::new(
                    Actor::Nodesmith,
                    "local disks are striped and mounted",
                    "at each boot",
                ),
            );
        }
        Some(_) => job.ledger.refuse(
            Key::LocalStorage,
            "Bottlerocket can only stripe its local disks",
            message!["use raid0, or mount them in ", short(Key::EveryBoot)],
        ),
    }
}

/// Containers run at the same time, so the two stages share one.
fn container(job: &mut Job, settings: &mut Table) {
    let (preset, commands) = (job.preset, &job.preset.commands);
    let sources = |stage: Stage| {
        preset
            .blocks(stage)
            .map(|block| block.source.clone())
            .chain(commands.of(stage).map(|script| script.source.clone()))
    };
    for source in sources(Stage::Post) {
        let reason = "Bottlerocket has no hook after the join, so this would never run";
        let instead = message![
            "run it from a DaemonSet, or move it to ",
            short(Key::Pre),
            " if it does not need the cluster"
        ];
        job.ledger.refuse(source, reason, instead);
    }
    let mut runner = Runner::new(FOLDER, None);
    let stages: Vec<_> = [Stage::Pre, Stage::EveryBoot]
        .into_iter()
        .filter(|stage| preset.runs(*stage))
        .collect();
    let Some(first) = stages.iter().flat_map(|stage| sources(*stage)).next() else {
        return;
    };
    for stage in &stages {
        runner.add_stage(job, *stage);
    }
    job.give_value(
        first,
        "bootstrap-containers.nodesmith",
        &json!({"essential": commands.stops()}),
    );

    let header = format!("#!/usr/bin/env bash\n# {SIGNATURE}.\nset -e\n\n");
    let mut script = scaffolding(header, purposes::STARTS)
        .then(runner.install(job))
        .then("\n");
    let is_gate = preset.runs(Stage::Pre) && commands.stops();
    if preset.runs(Stage::Pre) {
        // Bottlerocket would try a failed container again after a reboot, and pre runs once.
        let outcome = if is_gate {
            format!("\n  touch {FOLDER}/pre.ok")
        } else {
            " || true".to_owned()
        };
        let mut run = format!(
            "if [ ! -e {FOLDER}/pre.started ]; then\n  touch {FOLDER}/pre.started\n  {}{outcome}\nfi\n",
            runner.command(Stage::Pre.id())
        );
        run.extend(is_gate.then(|| format!("test -e {FOLDER}/pre.ok\n")));
        script.push(scaffolding(run, "runs pre at the first boot only"));
    }
    if preset.runs(Stage::EveryBoot) {
        let run = format!("{} || true\n", runner.command(Stage::EveryBoot.id()));
        script.push(scaffolding(run, purposes::RUNS_EVERY_BOOT));
    }
    let mode = if preset.runs(Stage::EveryBoot) {
        "always"
    } else {
        "once"
    };
    let encoded = encoding::base64(script.fill(|_| String::new()));
    job.plan.own_entries.script = script;
    let container = json!({"mode": mode, "essential": is_gate, "user-data": encoded});
    json::put(settings, BOOTSTRAP_CONTAINER, container);
}

/// Bottlerocket signals by itself, once it has booted.
fn signal(job: &mut Job, settings: &Table) -> Text {
    let Some(stack) = job.delivery.stack.as_ref().filter(|_| job.signals()) else {
        return Text::default();
    };
    if settings.contains_key("cloudformation") {
        let reason = "the template sets these itself";
        job.ledger
            .refuse(passed("cloudformation"), reason, "remove them");
    }
    let resource = format!("\"\nlogical-resource-id = \"{}\"\n", stack.resource);
    Text::hole(Hole::StackName)
        .between(
            "\n[settings.cloudformation]\nshould-signal = true\nstack-name = \"",
            &resource,
        )
        .scaffolding(purposes::SIGNALS)
}

/// Starts with `[settings.kubernetes]` or its sub-tables, so that it can also follow that header.
fn document(job: &Job, cluster: Text, kubernetes: &Table, others: &Table) -> Text {
    const KUBERNETES: [&str; 2] = ["settings", "kubernetes"];
    const HEADER: &str = "[settings.kubernetes]\n";

    let lines = lines_of(&KUBERNETES, kubernetes);
    let first = match lines.as_slice() {
        _ if cluster.is_empty() => with_origins(job, &lines),
        [] => cluster.between(HEADER, ""),
        // The cluster's lines come first under the header that they share with the other keys.
        [header, keys @ ..] if header.path == KUBERNETES => {
            cluster.between(HEADER, "").then(with_origins(job, keys))
        }
        tables => cluster
            .between(HEADER, "\n")
            .then(with_origins(job, tables)),
    };

    let parts = [first, with_origins(job, &lines_of(&["settings"], others))];
    Text::join(parts.into_iter().filter(|part| !part.is_empty()), "\n")
}

/// An empty table is left out, header and all.
fn lines_of<'a>(path: &[&'a str], table: &'a Table) -> Vec<toml::Line<'a>> {
    if table.is_empty() {
        return Vec::new();
    }
    toml::lines(path, table, TableLayout::BareHeaders)
}

fn with_origins(job: &Job, lines: &[toml::Line]) -> Text {
    let mut text = Text::default();
    for line in lines {
        let below_settings = line.path.get(1..).unwrap_or_default();
        let written = Text::from(line.text.as_str());
        match job.plan.origin_of_setting(job.preset, below_settings) {
            Some(origin) => text.push(written.with_origin(origin)),
            None => text.push(written),
        }
    }
    text
}
