//! AL2023: a script for the stages, and a NodeConfig for everything else.

use serde_json::Value;

use super::kubelet::Kubelet;
use super::{Hole, Job, Text, cloud_init, scaffolding, sources, systemd};
use crate::eks::kubelet::{CLUSTER_DNS, Flag, MAX_PODS};
use crate::eks::{Os, nodeconfig};
use crate::finding::KeyPath;
use crate::node::kubelet::Via;
use crate::preset::{Key, LocalStorage};
use crate::syntax::entry::{self, EntryRole, LIST_ITEM};
use crate::syntax::json::{self, Table};
use crate::syntax::template::TextOrigin;
use crate::syntax::yaml;

const CLUSTER: [(&str, Hole); 4] = [
    ("name", Hole::ClusterName),
    ("apiServerEndpoint", Hole::Endpoint),
    ("certificateAuthority", Hole::CertificateAuthority),
    ("cidr", Hole::ServiceCidr),
];

pub fn plan(job: &mut Job, mut kubelet: Kubelet) {
    cloud_init::add_parts(job);
    job.plan.script = systemd::script(job, Vec::new());

    let bootstrap = &job.preset.bootstrap;
    let place = job.slots().config;
    let mut spec = bootstrap.nodeconfig.clone();
    pass_through(job, &spec);
    if let Some(config) = &bootstrap.containerd_config {
        put(
            job,
            &mut spec,
            "containerd.config",
            config.as_str(),
            Key::ContainerdConfig,
        );
    }
    local_storage(job, &mut spec);
    job.add_settings(&mut spec, Key::NodeConfig);

    // EKS's own NodeConfig has both config keys, and only a flag is sure to beat it.
    let via = if job.delivery.is_merged_by_eks() {
        Via::Flag
    } else {
        Via::Config
    };
    for setting in &mut kubelet.settings {
        if setting.is(MAX_PODS) || setting.is(CLUSTER_DNS) {
            setting.via = via;
        }
    }

    let (flags, config) = kubelet.split(Os::Al2023, place, place, job.ledger);
    json::put_some(&mut spec, "kubelet.config", config);
    json::put_some(
        &mut spec,
        "kubelet.flags",
        flags.iter().map(ToString::to_string).collect::<Value>(),
    );
    job.plan.settings = json::sorted(spec);
    job.plan.config = document(job, job.plan.settings.clone(), &flags);
}

fn pass_through(job: &mut Job, spec: &Table) {
    if job.preset.given.contains(&Key::NodeConfig) {
        job.ledger.carried(
            Key::NodeConfig,
            format!("the NodeConfig in {}", job.slots().config),
        );
    }
    // The preset's own fields replace these.
    let mut given = spec.clone();
    if job.delivery.call.is_ours() {
        for (name, hole) in CLUSTER {
            if hole.value_in(&job.preset.cluster).is_some() {
                json::take(&mut given, &format!("cluster.{name}"));
            }
        }
    }
    if job.preset.bootstrap.containerd_config.is_some() {
        json::take(&mut given, "containerd.config");
    }
    job.give_table(Key::NodeConfig, &given);
}

fn local_storage(job: &mut Job, spec: &mut Table) {
    let Some(storage) = job.local_storage() else {
        return;
    };
    let strategy = match storage {
        LocalStorage::Raid0 => "RAID0",
        LocalStorage::Raid10 => "RAID10",
        LocalStorage::Mount => "Mount",
    };
    job.give_value(
        Key::LocalStorage,
        "instance.localStorage.strategy",
        &strategy.into(),
    );
    put(
        job,
        spec,
        "instance.localStorage.strategy",
        strategy,
        Key::LocalStorage,
    );
}

/// Sets a key from a typed option, which beats the same key in the pass-through table.
fn put(job: &mut Job, spec: &mut Table, key: &str, value: &str, option: Key) {
    if json::get(spec, key).is_some_and(|passed| passed != value) {
        job.ledger
            .overridden(&passed(key), key, &option.path(), "its own value");
    }
    job.ledger.carried(
        option,
        format!("{key} of the NodeConfig in {}", job.slots().config),
    );
    json::put(spec, key, value);
}

fn passed(key: &str) -> KeyPath {
    Key::NodeConfig.path().join(KeyPath::dotted(key).segments())
}

fn document(job: &mut Job, mut spec: Table, flags: &[Flag]) -> Text {
    let mut body = Text::default();
    if job.delivery.call.is_ours() {
        let mut cluster = json::take_table(&mut spec, "cluster");
        body.push("  cluster:\n");
        for (name, hole) in CLUSTER {
            let value = job.cluster_value(hole, &mut cluster, name, &passed("cluster"));
            body.push(value.between(&format!("    {name}: "), "\n"));
        }
        body.push(entries(job, &["cluster"], &cluster, flags));
    }
    body.push(entries(job, &[], &spec, flags));
    if body.is_empty() {
        body
    } else {
        scaffolding(nodeconfig::HEADER, "starts the NodeConfig")
            .then("spec:\n")
            .then(body)
    }
}

/// The YAML of `table`, which stands at `parent` below `spec`.
fn entries(job: &Job, parent: &[&str], table: &Table, flags: &[Flag]) -> Text {
    let (preset, kubelet) = (job.preset, &job.plan.sources);
    let mut flags = flags.iter();
    let parts = yaml::indented_parts(table, 2 + 2 * parent.len());
    entry::with_origins(&parts, &mut |path| {
        let whole = [parent, path].concat();
        let keys = match whole.as_slice() {
            ["kubelet", "flags"] => return None,
            ["kubelet", "flags", LIST_ITEM] => kubelet.of_flag(&flags.next()?.name),
            ["kubelet", "config", key] => kubelet.of_config(key),
            ["containerd", "config"] if let Some(typed) = &preset.bootstrap.containerd_config => {
                return Some(EntryRole::Holds(Text::script(
                    typed,
                    &Key::ContainerdConfig.path(),
                )));
            }
            ["instance", "localStorage", "strategy"]
                if preset.given.contains(&Key::LocalStorage) =>
            {
                vec![Key::LocalStorage.path()]
            }
            _ if sources::is_table_at(table, path) => return None,
            _ => sources::of_setting(preset, Key::NodeConfig, &whole),
        };
        Some(EntryRole::Whole(TextOrigin::Value(keys)))
    })
}
