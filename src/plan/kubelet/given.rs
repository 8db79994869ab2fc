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
use crate::syntax::unknown::{self, Spelling};

/// Collects the kubelet settings from all parts of the preset, without merging them. They are
/// ordered from lowest to highest priority: Bottlerocket settings, config keys, flags, and
/// dedicated fields such as `max-pods`.
pub fn settings(preset: &Preset, ledger: &mut Ledger) -> Vec<Setting> {
    let bootstrap = &preset.bootstrap;
    let mut given = Vec::new();

    // On another OS the Bottlerocket settings are an error, which is reported elsewhere.
    if preset.os == Os::Bottlerocket {
        given.extend(from_bottlerocket(&bootstrap.bottlerocket, ledger));
    }

    for (path, value) in &bootstrap.kubelet_config {
        given.push(match path.last_key() {
            TAINTS_IN_CONFIG => valid_taints(TaintText::in_data(value), path, ledger),
            key => Setting::of_data(KubeletNames::of_config(key), value.clone(), Via::ConfigFile)
                .with_preset_source(path),
        });
    }

    for (path, flag) in &bootstrap.kubelet_flags {
        given.push(match flag.name.as_str() {
            LABELS => valid_labels(Label::parse_list(&flag.value), path, ledger),
            TAINTS => valid_taints(TaintText::split_list(&flag.value), path, ledger),
            name => Setting::of_text(name, &flag.value, Via::Flag).with_preset_source(path),
        });
    }

    given.extend(from_fields(preset));

    refuse_lists_from_terraform(&mut given, ledger);
    given
}

/// Removes each of `settings` whose whole list may come from one Terraform expression, and reports
/// an error for it.
fn refuse_lists_from_terraform(settings: &mut Vec<Setting>, ledger: &mut Ledger) {
    for setting in settings.extract_if(.., |setting| is_a_whole_list_from_terraform(setting)) {
        let reason = format!(
            "{} cannot be one Terraform expression, because nodesmith has to merge its items and write them as a kubelet flag",
            setting.name_as_written()
        );
        ledger.refuse(
            setting.source(),
            reason,
            "write the setting as a list with one Terraform expression for each item, as in [{ expr = \"var.a\" }, { expr = \"var.b\" }]",
        );
    }
}

/// Says whether the kubelet setting takes a list, and is given by a Terraform expression that may
/// be the entire list, as in `clusterDNS = { expr = "var.addresses" }`. Its items are then unknown.
fn is_a_whole_list_from_terraform(setting: &Setting) -> bool {
    if !setting.is_a_list() {
        return false;
    }

    let items = json::as_items(setting.config_value());
    let texts = items.iter().filter_map(Value::as_str);
    let mut expressions = texts.filter_map(unknown::sole_placeholder);
    // `is_json` marks an expression whose value may have any type, and so need not be one item.
    expressions.any(|expression| expression.is_json())
}

/// Returns the kubelet settings that have fields of their own in the preset.
fn from_fields(preset: &Preset) -> Vec<Setting> {
    let bootstrap = &preset.bootstrap;
    let mut settings = Vec::new();
    settings.extend(max_pods_setting(preset));
    settings.extend(cluster_dns_setting(preset));

    if !bootstrap.labels.is_empty() {
        let labels = bootstrap
            .labels
            .iter()
            .map(|(key, value)| Label { key, value });
        settings
            .push(Setting::of_labels(labels, Via::Flag).with_preset_source(&Key::Labels.path()));
    }
    if !bootstrap.taints.is_empty() {
        let taints = Setting::of_taints(&bootstrap.taints, Via::Flag);
        settings.push(taints.with_preset_source(&Key::Taints.path()));
    }
    settings
}

/// Returns the kubelet setting for the preset's `max-pods` field, or `None` if that is not set.
fn max_pods_setting(preset: &Preset) -> Option<Setting> {
    // `placeholder_for` gives the placeholder word for a field that is a Terraform expression. The
    // pod limit is a number, so its word is marked to be written without quotes.
    let pods = match preset.terraform.placeholder_for(Key::MaxPods) {
        Some(word) => Value::from(unknown::respelt(word, Spelling::Unquoted)?),
        None => Value::from(preset.bootstrap.max_pods?),
    };
    let setting = Setting::of_data(KubeletNames::of_flag(MAX_PODS), pods, Via::Flag);
    Some(setting.with_preset_source(&Key::MaxPods.path()))
}

/// Returns the kubelet setting for the preset's cluster DNS addresses, or `None` if it has none.
fn cluster_dns_setting(preset: &Preset) -> Option<Setting> {
    let known_addresses = preset.bootstrap.cluster_dns.iter();
    let mut addresses: Vec<_> = known_addresses.map(ToString::to_string).collect();
    // If the field is a Terraform expression, its placeholder word counts as an address.
    if let Some(word) = preset.terraform.placeholder_for(Key::ClusterDnsIp) {
        addresses.push(word.to_owned());
    }
    if addresses.is_empty() {
        return None;
    }

    let names = KubeletNames::of_flag(CLUSTER_DNS);
    let setting = Setting::of_data(names, addresses.into(), Via::Flag);
    Some(setting.with_preset_source(&Key::ClusterDnsIp.path()))
}

/// Extracts the kubelet settings, such as `kubernetes.max-pods`, from the preset's raw Bottlerocket
/// `settings`. Invalid labels and taints are reported.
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

/// Converts one entry of Bottlerocket's `settings.kubernetes` to a kubelet setting. Returns `None`
/// if the key is not a kubelet setting, or if it needs a number and its text is not one.
fn from_bottlerocket_key(key: &str, value: &Value, path: &KeyPath) -> Option<Setting> {
    let names = KubeletNames::of_bottlerocket(key)?;

    // Bottlerocket also accepts a single item in place of a list, and a number as a string.
    let data = match (names.shape, value) {
        (Shape::List(_), _) => json::as_items(value).into(),
        (Shape::Integer(..), Value::String(digits)) => names.shape.parse_flag_value(digits)?,
        _ => value.clone(),
    };
    Some(Setting::of_data(names, data, Via::ConfigFile).with_preset_source(path))
}

/// Parses `taints`, which come from `path` in the preset, into one kubelet setting. Invalid taints
/// are reported and left out.
fn valid_taints(
    taints: impl IntoIterator<Item = TaintText>,
    path: &KeyPath,
    ledger: &mut Ledger,
) -> Setting {
    let mut setting = Setting::of_taints(&[], Via::Flag).with_preset_source(path);
    for taint_text in taints {
        match taint_text.parse() {
            Ok(taint) => {
                // Merging one at a time also reports a taint that overrides an earlier one.
                let next = Setting::of_taints(&[taint], Via::Flag).with_preset_source(path);
                super::merge(&mut setting, next, ledger);
            }
            Err(finding) => ledger.report(finding.at_key(path)),
        }
    }
    setting
}

/// Turns `labels`, which come from `path` in the preset, into one kubelet setting. Invalid labels
/// are reported and left out.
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
    Setting::of_labels(valid, Via::Flag).with_preset_source(path)
}
