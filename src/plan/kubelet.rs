//! One value for each kubelet setting, however many ways it was given, and who carries it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Carrier, Delivery, Fate, Ledger};
use crate::eks::Os;
use crate::eks::defaults::ScriptFlag;
use crate::eks::kubelet::{Flag, Names};
use crate::eks::label::{self, Taint};
use crate::eks::shape::{Shape, TEXT_MAP, TEXTS};
use crate::finding::{Finding, KeyPath, Rule};
use crate::preset::{Key, Preset};
use crate::syntax::json::{self, Table};
use crate::syntax::text;

pub const LABELS: &str = "node-labels";
pub const TAINTS: &str = "register-with-taints";
pub const MAX_PODS: &str = "max-pods";
pub const CLUSTER_DNS: &str = "cluster-dns";

#[derive(Clone, Debug)]
pub struct PlannedSetting {
    pub names: Names,
    /// As the config file holds it. Labels are a table, and taints a list of their spellings.
    pub value: Value,
    /// Whether it travels as a flag, where the OS offers the choice.
    pub as_flag: bool,
    /// Where it was typed, the strongest place last.
    pub sources: Vec<KeyPath>,
}

/// What the tool's own fields must carry.
#[derive(Debug, Default)]
pub struct Fields {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// By KubeletConfiguration key.
    pub config: Table,
    pub flags: Vec<Flag>,
}

#[derive(Debug, Default)]
pub struct Kubelet {
    pub settings: Vec<PlannedSetting>,
}

impl PlannedSetting {
    fn of_flag(names: Names, value: Value, source: &KeyPath) -> Self {
        Self {
            names,
            value,
            as_flag: true,
            sources: vec![source.clone()],
        }
    }

    fn of_config(names: Names, value: Value, source: &KeyPath) -> Self {
        Self {
            as_flag: false,
            ..Self::of_flag(names, value, source)
        }
    }

    fn labels<'a>(labels: impl IntoIterator<Item = (&'a str, &'a str)>, source: &KeyPath) -> Self {
        let names = Names {
            bottlerocket: Some("node-labels"),
            shape: TEXT_MAP,
            ..Names::of_flag(LABELS)
        };
        Self::of_flag(names, labels.into_iter().collect(), source)
    }

    fn taints(taints: &[Taint], source: &KeyPath) -> Self {
        let names = Names {
            bottlerocket: Some("node-taints"),
            shape: TEXTS,
            ..Names::of_flag(TAINTS)
        };
        Self::of_flag(names, taints.iter().map(Taint::to_string).collect(), source)
    }

    pub fn is(&self, flag: &str) -> bool {
        self.names.flag.as_deref() == Some(flag)
    }

    /// As the operator spelt it.
    pub fn name(&self) -> String {
        let flag = self.names.flag.as_ref().map(|flag| format!("--{flag}"));
        let (first, second) = if self.as_flag {
            (flag, self.names.config.clone())
        } else {
            (self.names.config.clone(), flag)
        };
        first.or(second).unwrap_or_default()
    }

    pub fn source(&self) -> KeyPath {
        self.sources.last().cloned().unwrap_or_default()
    }

    pub fn flag(&self) -> Option<Flag> {
        Some(Flag::new(
            self.names.flag.as_ref()?,
            self.names.shape.spell(&self.value),
        ))
    }

    pub fn taint_list(&self) -> Vec<Taint> {
        taints_in(&self.value).filter_map(Result::ok).collect()
    }

    pub fn carried(&self, place: &str, ledger: &mut Ledger) {
        for source in &self.sources {
            ledger.carried(source, place);
        }
    }

    /// Adds a stronger value: tables and repeated list flags merge, and anything else replaces.
    fn absorb(&mut self, stronger: Self, ledger: &mut Ledger) {
        let (name, loser, winner) = (stronger.name(), self.source(), stronger.source());
        let mut clash = |what: &str, value: &Value| {
            ledger.overridden(&loser, what, &winner, &text::excerpt(&json::bare(value)))
        };
        let appends = self.as_flag && stronger.as_flag && !self.is(CLUSTER_DNS);
        let is_taints = self.is(TAINTS);
        match (&mut self.value, stronger.value) {
            (Value::Object(entries), Value::Object(more)) => {
                for (key, value) in more {
                    if entries.get(&key).is_some_and(|old| *old != value) {
                        clash(&format!("`{key}` of {name}"), &value);
                    }
                    entries.insert(key, value);
                }
            }
            (Value::Array(items), Value::Array(more)) if appends => {
                let taint =
                    |item: &Value| json::bare(item).parse::<Taint>().ok().filter(|_| is_taints);
                for item in more {
                    let collides = |old: &Value| {
                        taint(old)
                            .zip(taint(&item))
                            .is_some_and(|(a, b)| a.collides_with(&b))
                    };
                    if items.iter().any(|old| *old != item && collides(old)) {
                        clash("a taint", &item);
                    }
                    items.retain(|old| *old != item && !collides(old));
                    items.push(item);
                }
            }
            (old, new) if *old == new => {}
            (old, new) => {
                clash(&name, &stronger.names.shape.spell(&new).into());
                *old = new;
                self.sources.clear();
            }
        }
        self.as_flag |= stronger.as_flag;
        self.sources.extend(stronger.sources);
    }
}

impl Kubelet {
    /// A typed option beats a flag, which beats a config key, which beats a pass-through setting.
    pub fn resolve(preset: &Preset, ledger: &mut Ledger) -> Self {
        let bootstrap = &preset.bootstrap;
        let mut given = if preset.os == Os::Bottlerocket {
            passed_through(&bootstrap.bottlerocket, ledger)
        } else {
            Vec::new()
        };
        for (path, value) in &bootstrap.kubelet_config {
            given.push(match path.last_key() {
                "registerWithTaints" => checked_taints(value, path, ledger),
                key => PlannedSetting::of_config(Names::of_config(key), value.clone(), path),
            });
        }
        for (path, flag) in &bootstrap.kubelet_flags {
            let items = || flag.value.split(',').filter(|item| !item.is_empty());
            given.push(match flag.name.as_str() {
                LABELS => checked_labels(
                    items().map(|item| item.split_once('=').unwrap_or((item, ""))),
                    path,
                    ledger,
                ),
                TAINTS => checked_taints(&items().collect(), path, ledger),
                name => PlannedSetting::of_flag(Names::of_flag(name), flag.data(), path),
            });
        }
        let option = |flag, value: Value, key: Key| {
            PlannedSetting::of_flag(Names::of_flag(flag), value, &key.path())
        };
        given.extend(
            bootstrap
                .max_pods
                .map(|pods| option(MAX_PODS, pods.into(), Key::MaxPods)),
        );
        let addresses = bootstrap
            .cluster_dns
            .iter()
            .map(ToString::to_string)
            .collect();
        let labels = bootstrap
            .labels
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        let typed = [
            option(CLUSTER_DNS, addresses, Key::ClusterDnsIp),
            PlannedSetting::labels(labels, &Key::Labels.path()),
            PlannedSetting::taints(&bootstrap.taints, &Key::Taints.path()),
        ];
        given.extend(
            typed
                .into_iter()
                .filter(|setting| !is_empty(&setting.value)),
        );

        let mut kubelet = Self::default();
        for setting in given {
            if [LABELS, TAINTS, CLUSTER_DNS]
                .iter()
                .any(|flag| setting.is(flag))
                && is_empty(&setting.value)
            {
                ledger.route(setting.source(), Fate::NotNeeded, "it is empty");
            } else {
                kubelet.add(setting, ledger);
            }
        }
        kubelet.release_reserved_cgroups(preset.os, ledger);
        // Reordering flags, or typing one as an option, then changes no byte.
        let last = [MAX_PODS, CLUSTER_DNS, LABELS, TAINTS];
        kubelet.settings.sort_by_key(|setting| {
            (
                last.iter().position(|flag| setting.is(flag)),
                setting.names.flag.clone(),
            )
        });
        for setting in &mut kubelet.settings {
            setting.value.sort_all_objects();
        }
        kubelet
    }

    /// Amazon's AMIs reserve by cgroup, and the kubelet refuses that beside reserved CPUs.
    fn release_reserved_cgroups(&mut self, os: Os, ledger: &mut Ledger) {
        let Some(cpus) = self
            .get("reserved-cpus")
            .filter(|_| matches!(os, Os::Al2 | Os::Al2023))
            .map(PlannedSetting::source)
        else {
            return;
        };
        for flag in ["kube-reserved-cgroup", "system-reserved-cgroup"] {
            self.add(
                PlannedSetting::of_flag(Names::of_flag(flag), "".into(), &cpus),
                ledger,
            );
        }
    }

    /// Passes as a flag what the config file says otherwise than this flag of the AMI's.
    pub fn outrank(&mut self, own: &ScriptFlag) {
        let (key, inner) = own.key.split_once('.').unwrap_or((own.key, ""));
        let has_key = |setting: &&mut PlannedSetting| setting.names.config.as_deref() == Some(key);
        let is_given = self.get(own.flag).is_some();
        let Some(setting) = self.settings.iter_mut().find(has_key) else {
            return;
        };
        let value = if inner.is_empty() {
            Some(&setting.value)
        } else {
            setting.value.get(inner)
        };
        match value
            .filter(|value| json::bare(value) != own.value)
            .cloned()
        {
            Some(_) if inner.is_empty() => setting.as_flag = true,
            Some(value) if !is_given => {
                let flag =
                    PlannedSetting::of_flag(Names::of_flag(own.flag), value, &setting.source());
                self.settings.push(flag);
            }
            _ => {}
        }
    }

    fn add(&mut self, setting: PlannedSetting, ledger: &mut Ledger) {
        match self
            .settings
            .iter_mut()
            .find(|weaker| weaker.names == setting.names)
        {
            Some(weaker) => weaker.absorb(setting, ledger),
            None => self.settings.push(setting),
        }
    }

    pub fn get(&self, flag: &str) -> Option<&PlannedSetting> {
        self.settings.iter().find(|setting| setting.is(flag))
    }

    pub fn take(&mut self, flag: &str) -> Option<PlannedSetting> {
        let position = self.settings.iter().position(|setting| setting.is(flag))?;
        Some(self.settings.remove(position))
    }

    /// Gives the tool the settings that it owns, and keeps those that the node must be told.
    pub fn hand_over(&mut self, delivery: &Delivery, ledger: &mut Ledger) -> Fields {
        let mut fields = Fields::default();
        let for_the_node_alone = self.take_labels_that_eks_refuses(delivery);
        self.settings.retain(|setting| {
            let carrier = delivery
                .fields
                .iter()
                .find(|(flag, _)| setting.is(flag))
                .map(|(_, carrier)| *carrier);
            match carrier {
                None => {}
                Some(Carrier::Field(name) | Carrier::FieldAndNode(name)) => {
                    setting.carried(name, ledger);
                    fields.add(setting);
                }
                Some(Carrier::Operator) => {
                    let what = if setting.is(LABELS) {
                        "labels"
                    } else {
                        "taints"
                    };
                    let reason = format!(
                        "EKS registers a managed node, so user data cannot hold its {what}"
                    );
                    let task = format!(
                        "set the {what} on the node group, or export to eksctl or terraform"
                    );
                    for source in &setting.sources {
                        ledger.up_to_you(source, &reason, &task);
                    }
                }
            }
            matches!(carrier, None | Some(Carrier::FieldAndNode(_)))
        });
        if let Some(labels) = for_the_node_alone {
            self.put_labels_back(labels);
        }
        if let Some(taint) = &delivery.startup_taint {
            self.add(
                PlannedSetting::taints(std::slice::from_ref(taint), &KeyPath::default()),
                ledger,
            );
        }
        fields
    }

    /// Takes out the labels that the group's own field cannot hold, if there are any.
    fn take_labels_that_eks_refuses(&mut self, delivery: &Delivery) -> Option<PlannedSetting> {
        let has_a_field = delivery.fields.iter().any(|(flag, _)| *flag == LABELS);
        if !has_a_field || !delivery.sends_labels_to_eks() {
            return None;
        }
        let position = self
            .settings
            .iter()
            .position(|setting| setting.is(LABELS))?;
        let labels = self.settings[position].value.as_object()?.clone();
        let (refused, accepted): (Table, Table) = labels
            .into_iter()
            .partition(|(key, _)| label::is_refused_by_the_eks_api(key));
        if refused.is_empty() {
            return None;
        }

        let taken = PlannedSetting {
            value: refused.into(),
            ..self.settings[position].clone()
        };
        if accepted.is_empty() {
            self.settings.remove(position);
        } else {
            self.settings[position].value = accepted.into();
        }
        Some(taken)
    }

    /// Adds labels to those that the node is told, which stand just before its taints.
    fn put_labels_back(&mut self, mut labels: PlannedSetting) {
        if let Some(Value::Object(others)) = self.take(LABELS).map(|setting| setting.value)
            && let Value::Object(all) = &mut labels.value
        {
            all.extend(others);
            all.sort_keys();
        }
        let taints = self.settings.iter().position(|setting| setting.is(TAINTS));
        self.settings
            .insert(taints.unwrap_or(self.settings.len()), labels);
    }

    /// Splits the settings into flags and config keys, for an OS that takes both. A flag that
    /// the OS would mangle goes through the config file, if it has a key there.
    pub fn split(
        self,
        os: Os,
        flags_place: &str,
        config_place: &str,
        ledger: &mut Ledger,
    ) -> (Vec<Flag>, Table) {
        let (mut flags, mut config) = (Vec::new(), Table::new());
        for setting in self.settings {
            let flag = setting.flag().filter(|_| setting.as_flag);
            let key = setting.names.config.clone().filter(|_| os != Os::Windows);
            let hazard = flag
                .as_ref()
                .and_then(|flag| flag.hazard(os))
                .map(|hazard| {
                    format!(
                        "{hazard} in {} would not reach the kubelet on {}",
                        setting.name(),
                        os.name()
                    )
                });
            match (flag, hazard, key) {
                (Some(flag), None, _) => {
                    setting.carried(&format!("a kubelet flag in {flags_place}"), ledger);
                    flags.push(flag);
                }
                (_, hazard, Some(key)) => {
                    if let Some(hazard) = hazard {
                        let message =
                            format!("{hazard}, so it travels as `{key}` in the config file");
                        let note = Finding::note(Rule::UnsafeValue, message);
                        let help = "move it to `bootstrap.kubelet-config` to say so";
                        ledger.report(note.help(help).at(setting.source()));
                    }
                    setting.carried(&format!("the kubelet config in {config_place}"), ledger);
                    config.insert(key, setting.value);
                }
                (_, Some(hazard), None) => {
                    let help = "use a value without that character";
                    ledger.report(
                        Finding::error(Rule::UnsafeValue, hazard)
                            .help(help)
                            .at(setting.source()),
                    );
                }
                (None, None, None) => {
                    let reason = format!(
                        "{} has no flag, and the bootstrap rewrites the config file",
                        setting.name()
                    );
                    let instead = "bake it into the AMI's config template";
                    ledger.refuse(setting.source(), reason, instead);
                }
            }
        }
        (flags, json::sorted(config))
    }
}

impl Fields {
    fn add(&mut self, setting: &PlannedSetting) {
        match (&setting.names.config, &setting.value) {
            (Some(key), value) => drop(self.config.insert(key.clone(), value.clone())),
            (None, Value::Object(labels)) => {
                self.labels = labels
                    .iter()
                    .map(|(key, value)| (key.clone(), json::bare(value)))
                    .collect();
            }
            (None, _) => self.taints = setting.taint_list(),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Table::is_empty)
}

/// The Bottlerocket settings that are also kubelet settings which a tool may own.
fn passed_through(settings: &Table, ledger: &mut Ledger) -> Vec<PlannedSetting> {
    let table = json::get(settings, "kubernetes").and_then(Value::as_object);
    let read = |(key, value): (&String, &Value)| {
        let path = Key::Bottlerocket.path().key("kubernetes").key(key);
        let entries = value.as_object().into_iter().flatten();
        match key.as_str() {
            "node-labels" => {
                let labels =
                    entries.map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()));
                Some(checked_labels(labels, &path, ledger))
            }
            "node-taints" => {
                let spelt = entries.flat_map(|(key, values)| {
                    items(values).map(move |value| format!("{key}={}", json::bare(value)))
                });
                Some(checked_taints(&spelt.collect(), &path, ledger))
            }
            _ => {
                let names = Names::of_bottlerocket(key)?;
                let value = match (names.shape, value) {
                    (Shape::List(_), _) => items(value).cloned().collect(),
                    (Shape::Integer(..), Value::String(number)) => names.shape.read(number)?,
                    _ => value.clone(),
                };
                Some(PlannedSetting::of_config(names, value, &path))
            }
        }
    };
    table.into_iter().flatten().filter_map(read).collect()
}

/// The items of a list, or a lone value as one.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
}

fn taints_in(list: &Value) -> impl Iterator<Item = Result<Taint, Finding>> {
    items(list).map(|item| match item.as_object() {
        Some(taint) => {
            let part = |name| taint.get(name).map(json::bare).unwrap_or_default();
            format!("{}={}:{}", part("key"), part("value"), part("effect")).parse()
        }
        None => json::bare(item).parse(),
    })
}

fn checked_taints(list: &Value, path: &KeyPath, ledger: &mut Ledger) -> PlannedSetting {
    let mut setting = PlannedSetting::taints(&[], path);
    for taint in taints_in(list) {
        match taint {
            Ok(taint) => setting.absorb(PlannedSetting::taints(&[taint], path), ledger),
            Err(finding) => ledger.report(finding.at(path)),
        }
    }
    setting
}

fn checked_labels<'a>(
    labels: impl Iterator<Item = (&'a str, &'a str)>,
    path: &KeyPath,
    ledger: &mut Ledger,
) -> PlannedSetting {
    let is_valid = |(key, value): &(&str, &str)| {
        label::check(key, value)
            .map_err(|finding| ledger.report(finding.at(path)))
            .is_ok()
    };
    PlannedSetting::labels(labels.filter(is_valid), path)
}
