//! Settles on one value for each kubelet setting, however many of a preset's keys give it.
//!
//! `given` collects the settings from the preset, and this file merges them. `fields` then hands
//! the tool those that go in its keys, and `split` divides the rest into flags and config keys.

mod fields;
mod given;
mod split;

pub use fields::SettingsInToolKeys;

use serde_json::Value;

use super::{Fate, Ledger};
use crate::eks::Os;
use crate::eks::defaults::{self, AmiKubeletFlag};
use crate::eks::kubelet::{CLUSTER_DNS, KubeletNames, LABELS, MAX_PODS, TAINTS};
use crate::node::kubelet::{self, ChangedValue, Setting, Via};
use crate::preset::Preset;
use crate::syntax::{json, text};

/// These settings come after the others, in this order.
const WRITTEN_LAST: [&str; 4] = [MAX_PODS, CLUSTER_DNS, LABELS, TAINTS];

/// The kubelet settings of a preset, each with one value.
#[derive(Debug, Default)]
pub struct PresetKubeletSettings {
    /// The `via` of each setting says whether it travels as a flag, where the OS offers the choice.
    pub settings: Vec<Setting>,
}

impl PresetKubeletSettings {
    /// Merges the preset's kubelet settings. A field such as `max-pods` beats a flag, which beats a
    /// config key, which beats a Bottlerocket setting.
    pub fn resolve(preset: &Preset, ledger: &mut Ledger) -> Self {
        let mut kubelet = Self::default();
        for setting in given::settings(preset, ledger) {
            if is_empty_and_needless(&setting) {
                ledger.record_fate(setting.source(), Fate::NotNeeded, "the value is empty");
            } else {
                kubelet.add(setting, ledger);
            }
        }

        kubelet.clear_reserved_cgroups(preset.os, ledger);
        kubelet.sort();
        kubelet
    }

    /// Sorts the settings and their tables. The export then stays the same, byte for byte, if the
    /// operator reorders flags or moves one to its own field.
    fn sort(&mut self) {
        self.settings.sort_by_key(|setting| {
            // `None` sorts before `Some`, so the settings outside `WRITTEN_LAST` come first.
            let rank = WRITTEN_LAST
                .iter()
                .position(|flag| setting.has_flag_name(flag));
            (rank, setting.names.flag.clone())
        });

        for setting in &mut self.settings {
            let mut data = setting.config_value().clone();
            data.sort_all_objects();
            setting.set_config_value(data);
        }
    }

    /// Sets `--kube-reserved-cgroup` and `--system-reserved-cgroup` to empty if the preset sets
    /// `--reserved-cpus`. Amazon Linux AMIs set those cgroups, and the kubelet rejects the
    /// combination.
    fn clear_reserved_cgroups(&mut self, os: Os, ledger: &mut Ledger) {
        if !matches!(os, Os::Al2 | Os::Al2023) {
            return;
        }
        let Some(source) = self.get("reserved-cpus").map(Setting::source) else {
            return;
        };

        for flag in ["kube-reserved-cgroup", "system-reserved-cgroup"] {
            self.add(
                Setting::of_text(flag, "", Via::Flag).with_preset_source(&source),
                ledger,
            );
        }
    }

    /// Makes the preset's kubelet config win over the flags that the AMI's bootstrap script passes
    /// on `os`. A flag beats the config file, so a key that the preset sets differently is passed
    /// as a second flag. AMI flags for which a second flag is not known to win are left alone.
    pub fn override_ami_flags(&mut self, os: Os) {
        for ami_flag in
            defaults::kubelet_flags_of_the_ami(os).filter(|flag| flag.is_known_overridable)
        {
            // The flag overrides a top-level config key, or an entry such as `logging.verbosity`.
            match ami_flag.overridden_config_key.split_once('.') {
                None => self.override_ami_flag_with_key(ami_flag),
                Some((table_key, entry_name)) => {
                    self.override_ami_flag_with_entry(ami_flag, table_key, entry_name)
                }
            }
        }
    }

    /// Overrides `ami_flag`, which corresponds to a top-level key of the kubelet's config. Flags
    /// win over the config file, so if the preset gives that key another value, it is passed as a
    /// flag.
    fn override_ami_flag_with_key(&mut self, ami_flag: &AmiKubeletFlag) {
        if let Some(setting) = self.find_by_config_key(ami_flag.overridden_config_key)
            && json::to_unquoted_string(setting.config_value()) != ami_flag.value
        {
            setting.via = Via::Flag;
        }
    }

    /// Overrides `ami_flag`, which corresponds to one entry of a table in the kubelet's config,
    /// such as `verbosity` in `logging`. If the preset gives that entry another value and does not
    /// pass the flag itself, the entry is added as a separate flag.
    fn override_ami_flag_with_entry(
        &mut self,
        ami_flag: &AmiKubeletFlag,
        table_key: &str,
        entry_name: &str,
    ) {
        if self.get(ami_flag.flag).is_some() {
            return;
        }
        let Some(table) = self.find_by_config_key(table_key) else {
            return;
        };

        if let Some(entry) = table.config_value().get(entry_name)
            && json::to_unquoted_string(entry) != ami_flag.value
        {
            let names = KubeletNames::of_flag(ami_flag.flag);
            let flag = Setting::of_data(names, entry.clone(), Via::Flag)
                .with_preset_source(&table.source());
            self.settings.push(flag);
        }
    }

    /// Returns the setting that has this top-level key in the kubelet's config file.
    fn find_by_config_key(&mut self, key: &str) -> Option<&mut Setting> {
        self.settings
            .iter_mut()
            .find(|setting| setting.names.config.as_deref() == Some(key))
    }

    /// Adds a kubelet setting. If it is already present, the two are merged and the new value wins.
    fn add(&mut self, setting: Setting, ledger: &mut Ledger) {
        let existing = self
            .settings
            .iter_mut()
            .find(|other| other.names == setting.names);
        match existing {
            Some(weaker) => merge(weaker, setting, ledger),
            None => self.settings.push(setting),
        }
    }

    /// Returns the index in `settings` of the setting that has this kubelet flag.
    fn position(&self, flag: &str) -> Option<usize> {
        self.settings
            .iter()
            .position(|setting| setting.names.flag.as_deref() == Some(flag))
    }

    /// Returns the setting that has this kubelet flag.
    pub fn get(&self, flag: &str) -> Option<&Setting> {
        self.settings.get(self.position(flag)?)
    }

    /// Removes the setting that has this kubelet flag, and returns it.
    pub fn take(&mut self, flag: &str) -> Option<Setting> {
        Some(self.settings.remove(self.position(flag)?))
    }
}

/// Merges `stronger` into `setting`, and warns about each value that it overrides.
fn merge(setting: &mut Setting, stronger: Setting, ledger: &mut Ledger) {
    let loser = setting.source();
    let winner = stronger.source();
    for ChangedValue { subject, new_value } in kubelet::merge_as_a_preset(setting, stronger) {
        ledger.warn_overridden(&loser, &subject, &winner, &text::excerpt(&new_value));
    }
}

/// Returns true if the kubelet setting is an empty list of labels, taints or DNS addresses, which
/// can be dropped. Any other empty list or table clears one of the AMI's defaults, so it is kept.
fn is_empty_and_needless(setting: &Setting) -> bool {
    let is_empty = match setting.config_value() {
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    };
    is_empty
        && (setting.has_flag_name(LABELS)
            || setting.has_flag_name(TAINTS)
            || setting.has_flag_name(CLUSTER_DNS))
}

impl Ledger {
    /// Records that the kubelet `setting` is written to `destination` in the export, for each
    /// preset field that contributed to it.
    pub(super) fn record_setting_destination(&mut self, setting: &Setting, destination: &str) {
        for source in &setting.sources {
            self.record_exported(source, destination);
        }
    }
}
