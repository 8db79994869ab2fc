//! What the kubelet ends up with, once it has merged the AMI's defaults and the given settings.

use super::precedence::MergeRules;
use super::setting::{Setting, Via};
use crate::boot::Actor;
use crate::eks::kubelet::KubeletNames;
use crate::eks::shape::Shape;
use crate::eks::{Kubernetes, Os, defaults};
use crate::node::Node;
use crate::syntax::duration;
use crate::syntax::source::Place;

/// What the kubelet of one version ends up with: the AMI's defaults, and the given settings on top.
/// Settings are named by their KubeletConfiguration keys, or else by their flags.
pub struct MergedKubeletSettings {
    pub version: Option<Kubernetes>,
    os: Os,
    settings: Vec<Setting>,
}

impl MergedKubeletSettings {
    /// Lays the node's kubelet settings over the defaults of its AMI for this Kubernetes version.
    pub fn of(node: &Node, version: Option<Kubernetes>) -> Self {
        // AL2's bootstrap.sh leaves its reserved cgroups out when it sees this flag.
        let reserves_cpus = node.os == Os::Al2
            && node
                .kubelet
                .iter()
                .any(|setting| setting.has_flag_name("reserved-cpus") && setting.is_a_flag());

        let mut settings = Vec::new();
        for default in defaults::kubelet_defaults(node.os, version) {
            let is_left_out = reserves_cpus && defaults::RESERVED_CGROUPS.contains(&default.key);
            if !is_left_out {
                let names = KubeletNames::of_config(default.key);
                let setting = Setting::of_data(names, default.value.into(), Via::ConfigFile);
                settings.push(setting.given_by(Actor::Ami));
            }
        }
        settings.extend(node.kubelet.iter().cloned());

        Self {
            version,
            os: node.os,
            settings,
        }
    }

    /// Returns the values of this KubeletConfiguration key that take effect, in rising precedence.
    /// There are several only if the kubelet combines them, as it does feature gates.
    pub fn effective_values(&self, key: &str) -> Vec<&Setting> {
        let names = KubeletNames::of_config(key);
        let name = names.flag.as_deref().unwrap_or(key);
        let mut values: Vec<_> = self
            .settings
            .iter()
            .filter(|setting| {
                setting.has_flag_name(name) || setting.names.config.as_deref() == Some(key)
            })
            .collect();

        // A weaker value survives only if the strongest adds to it.
        if let Some(strongest) = values.pop() {
            values.retain(|weaker| MergeRules::Kubelet.combines(weaker, strongest));
            values.push(strongest);
        }
        values
    }

    /// Returns the value of this KubeletConfiguration key that has the highest precedence, whether
    /// it was given in the config or as a flag. Returns `None` if nothing sets the key.
    pub fn winning_setting(&self, key: &str) -> Option<&Setting> {
        self.effective_values(key).pop()
    }

    /// Says whether the strongest value of this config key was given as a flag.
    pub fn is_a_flag(&self, key: &str) -> bool {
        self.winning_setting(key).is_some_and(Setting::is_a_flag)
    }

    /// Says whether nodesmith knows the value of this kubelet config key. It does if something sets
    /// the key, or on AL2 and AL2023, where it knows all of the AMI's defaults.
    pub fn knows_value_of(&self, key: &str) -> bool {
        matches!(self.os, Os::Al2023 | Os::Al2) || self.winning_setting(key).is_some()
    }

    /// Returns the key's value, or empty text if the key is not set.
    pub fn text(&self, key: &str) -> &str {
        self.winning_setting(key)
            .map_or("", |setting| &setting.flag_value)
    }

    /// Returns the value of a boolean key, or `None` if it is not set to a boolean.
    pub fn boolean(&self, key: &str) -> Option<bool> {
        Shape::Bool.parse_flag_value(self.text(key))?.as_bool()
    }

    /// Returns the key's value, or the kubelet's `default` if the key is not set. Returns `None`
    /// if the value is not a number.
    pub fn number(&self, key: &str, default: f64) -> Option<f64> {
        match self.winning_setting(key) {
            Some(setting) => setting.flag_value.parse().ok(),
            None => Some(default),
        }
    }

    /// Returns the key's value in seconds, or the kubelet's `default` if the key is not set.
    /// Returns `None` if the value is not a duration.
    pub fn seconds(&self, key: &str, default: f64) -> Option<f64> {
        match self.winning_setting(key) {
            Some(setting) => duration::seconds(&setting.flag_value),
            None => Some(default),
        }
    }

    /// Returns the entries of a kubelet config key that is a table, such as `featureGates`, each
    /// with the setting that it comes from. Later entries override earlier ones.
    pub fn entries(&self, key: &str) -> Vec<KubeletTableEntry<'_>> {
        let mut entries = Vec::new();
        for setting in self.effective_values(key) {
            for (name, value) in setting.pairs() {
                entries.push(KubeletTableEntry {
                    name,
                    value,
                    setting,
                });
            }
        }
        entries
    }
}

/// One entry of a setting that is a table, such as one feature gate.
pub struct KubeletTableEntry<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub setting: &'a Setting,
}

impl KubeletTableEntry<'_> {
    /// Returns the entry's position in the user's file, or the whole setting's if that is not
    /// known.
    pub fn at(&self) -> Option<Place> {
        self.setting.place_of(self.name)
    }
}
