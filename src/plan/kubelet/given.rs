//! Collects the kubelet settings that a preset's keys hold, before they are merged.

use serde_json::Value;

use crate::eks::Os;
use crate::eks::kubelet::{
    CLUSTER_DNS, KubeletNames, LABELS, LABELS_IN_BOTTLEROCKET, MAX_PODS, TAINTS,
    TAINTS_IN_BOTTLEROCKET, TAINTS_IN_CONFIG,
};
use crate::eks::label::{Label, TaintText};
use crate::eks::shape::Shape;
use crate::finding::KeyPath;
use crate::node::kubelet::{Setting, Via};
use crate::plan::Ledger;
use crate::preset::{Key, Preset};
use crate::syntax::json::{self, Table};

/// Returns the preset's kubelet settings from the weakest to the strongest: Bottlerocket's settings,
/// config keys, flags, and fields such as `max-pods`.
pub fn settings(preset: &Preset, ledger: &mut Ledger) -> Vec<Setting> {
    let bootstrap = &preset.bootstrap;
    let mut given = Vec::new();

    if preset.os == Os::Bottlerocket {
        given.extend(from_bottlerocket(&bootstrap.bottlerocket, ledger));
    }

    for (path, value) in &bootstrap.kubelet_config {
        given.push(match path.last_key() {
            TAINTS_IN_CONFIG => valid_taints(TaintText::in_data(value), path, ledger),
            key => Setting::of_data(KubeletNames::of_config(key), value.clone(), Via::Config)
                .held_by(path),
        });
    }

    for (path, flag) in &bootstrap.kubelet_flags {
        given.push(match flag.name.as_str() {
            LABELS => valid_labels(Label::list(&flag.value), path, ledger),
            TAINTS => valid_taints(TaintText::list(&flag.value), path, ledger),
            name => Setting::of_text(name, &flag.value, Via::Flag).held_by(path),
        });
    }

    given.extend(from_fields(preset));
    given
}

/// Returns the kubelet settings that have fields of their own in the preset.
fn from_fields(preset: &Preset) -> Vec<Setting> {
    let bootstrap = &preset.bootstrap;
    let mut settings = Vec::new();

    if let Some(pods) = bootstrap.max_pods {
        let setting = Setting::of_data(KubeletNames::of_flag(MAX_PODS), pods.into(), Via::Flag);
        settings.push(setting.held_by(&Key::MaxPods.path()));
    }
    if !bootstrap.cluster_dns.is_empty() {
        let addresses = bootstrap.cluster_dns.iter().map(ToString::to_string);
        let setting = Setting::of_data(
            KubeletNames::of_flag(CLUSTER_DNS),
            addresses.collect(),
            Via::Flag,
        );
        settings.push(setting.held_by(&Key::ClusterDnsIp.path()));
    }
    if !bootstrap.labels.is_empty() {
        let labels = bootstrap
            .labels
            .iter()
            .map(|(key, value)| Label { key, value });
        settings.push(Setting::of_labels(labels, Via::Flag).held_by(&Key::Labels.path()));
    }
    if !bootstrap.taints.is_empty() {
        settings
            .push(Setting::of_taints(&bootstrap.taints, Via::Flag).held_by(&Key::Taints.path()));
    }
    settings
}

/// Returns the Bottlerocket settings that are also kubelet settings, which a tool may own.
fn from_bottlerocket(settings: &Table, ledger: &mut Ledger) -> Vec<Setting> {
    let Some(Value::Object(kubernetes)) = settings.get("kubernetes") else {
        return Vec::new();
    };

    let mut given = Vec::new();
    for (key, value) in kubernetes {
        let path = Key::Bottlerocket.path().key("kubernetes").key(key);
        match key.as_str() {
            LABELS_IN_BOTTLEROCKET => {
                given.push(valid_labels(Label::in_table(value), &path, ledger))
            }
            TAINTS_IN_BOTTLEROCKET => {
                let taints = TaintText::in_bottlerocket(value);
                given.push(valid_taints(taints, &path, ledger));
            }
            _ => given.extend(from_bottlerocket_key(key, value, &path)),
        }
    }
    given
}

/// Reads a key of `settings.kubernetes` as a kubelet setting. Returns `None` if it is not one, or if
/// its text should be a number and is not.
fn from_bottlerocket_key(key: &str, value: &Value, path: &KeyPath) -> Option<Setting> {
    let names = KubeletNames::of_bottlerocket(key)?;

    // Bottlerocket also takes a lone item for a list, and text for a number.
    let data = match (names.shape, value) {
        (Shape::List(_), _) => json::as_items(value).into(),
        (Shape::Integer(..), Value::String(number)) => names.shape.read(number)?,
        _ => value.clone(),
    };
    Some(Setting::of_data(names, data, Via::Config).held_by(path))
}

/// Returns the valid taints as one setting, and reports the others.
fn valid_taints(
    taints: impl IntoIterator<Item = TaintText>,
    path: &KeyPath,
    ledger: &mut Ledger,
) -> Setting {
    let mut setting = Setting::of_taints(&[], Via::Flag).held_by(path);
    for typed in taints {
        match typed.parse() {
            Ok(taint) => {
                let next = Setting::of_taints(&[taint], Via::Flag).held_by(path);
                super::merge(&mut setting, next, ledger);
            }
            Err(finding) => ledger.report(finding.at_key(path)),
        }
    }
    setting
}

/// Returns the valid labels as one setting, and reports the others.
fn valid_labels<'a>(
    labels: impl Iterator<Item = Label<'a>>,
    path: &KeyPath,
    ledger: &mut Ledger,
) -> Setting {
    let mut valid = Vec::new();
    for label in labels {
        match label.check() {
            Ok(()) => valid.push(label),
            Err(finding) => ledger.report(finding.at_key(path)),
        }
    }
    Setting::of_labels(valid, Via::Flag).held_by(path)
}
