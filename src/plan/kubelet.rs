//! One value for each kubelet setting, however many of a preset's keys give it.

mod fields;
mod given;
mod split;

pub use fields::SettingsInToolKeys;

use serde_json::Value;

use super::{Fate, Ledger};
use crate::eks::Os;
use crate::eks::defaults::ScriptFlag;
use crate::eks::kubelet::{CLUSTER_DNS, LABELS, MAX_PODS, Names, TAINTS};
use crate::node::kubelet::{self, ChangedValue, Setting, Via};
use crate::preset::Preset;
use crate::syntax::{json, text};

/// These come after the other settings, in this order.
const WRITTEN_LAST: [&str; 4] = [MAX_PODS, CLUSTER_DNS, LABELS, TAINTS];

#[derive(Debug, Default)]
pub struct Kubelet {
    /// The `via` of each says whether it travels as a flag, where the OS offers the choice.
    pub settings: Vec<Setting>,
}

impl Kubelet {
    /// A typed option beats a flag, which beats a config key, which beats a pass-through setting.
    pub fn resolve(preset: &Preset, ledger: &mut Ledger) -> Self {
        let mut kubelet = Self::default();
        for setting in given::settings(preset, ledger) {
            if says_nothing(&setting) {
                ledger.route(setting.source(), Fate::NotNeeded, "it is empty");
            } else {
                kubelet.add(setting, ledger);
            }
        }

        kubelet.release_reserved_cgroups(preset.os, ledger);
        kubelet.sort();
        kubelet
    }

    /// Once sorted, reordering flags or typing one as an option changes no byte.
    fn sort(&mut self) {
        self.settings.sort_by_key(|setting| {
            let rank = WRITTEN_LAST.iter().position(|flag| setting.is(flag));
            (rank, setting.names.flag.clone())
        });

        for setting in &mut self.settings {
            let mut data = setting.data().clone();
            data.sort_all_objects();
            setting.set_data(data);
        }
    }

    /// Amazon's AMIs reserve by cgroup, and the kubelet refuses that beside reserved CPUs.
    fn release_reserved_cgroups(&mut self, os: Os, ledger: &mut Ledger) {
        if !matches!(os, Os::Al2 | Os::Al2023) {
            return;
        }
        let Some(source) = self.get("reserved-cpus").map(Setting::source) else {
            return;
        };

        for flag in ["kube-reserved-cgroup", "system-reserved-cgroup"] {
            self.add(
                Setting::of_text(flag, "", Via::Flag).held_by(&source),
                ledger,
            );
        }
    }

    /// Passes as a flag what the config file says otherwise than this flag of the AMI's.
    pub fn outrank(&mut self, of_the_ami: &ScriptFlag) {
        let (key, inner) = of_the_ami
            .key
            .split_once('.')
            .unwrap_or((of_the_ami.key, ""));
        let is_given = self.get(of_the_ami.flag).is_some();
        let mut settings = self.settings.iter_mut();
        let Some(setting) = settings.find(|setting| setting.names.config.as_deref() == Some(key))
        else {
            return;
        };

        if inner.is_empty() {
            if json::bare(setting.data()) != of_the_ami.value {
                setting.via = Via::Flag;
            }
            return;
        }

        // The flag stands for one entry of a table, so it is a setting of its own.
        if let Some(entry) = setting.data().get(inner)
            && json::bare(entry) != of_the_ami.value
            && !is_given
        {
            let names = Names::of_flag(of_the_ami.flag);
            let flag = Setting::of_data(names, entry.clone(), Via::Flag).held_by(&setting.source());
            self.settings.push(flag);
        }
    }

    fn add(&mut self, setting: Setting, ledger: &mut Ledger) {
        let mut earlier = self.settings.iter_mut();
        match earlier.find(|weaker| weaker.names == setting.names) {
            Some(weaker) => merge(weaker, setting, ledger),
            None => self.settings.push(setting),
        }
    }

    fn position(&self, flag: &str) -> Option<usize> {
        let mut flags = self
            .settings
            .iter()
            .map(|setting| setting.names.flag.as_deref());
        flags.position(|name| name == Some(flag))
    }

    pub fn get(&self, flag: &str) -> Option<&Setting> {
        self.settings.get(self.position(flag)?)
    }

    pub fn take(&mut self, flag: &str) -> Option<Setting> {
        Some(self.settings.remove(self.position(flag)?))
    }
}

/// Merges a stronger value into `setting`, and tells the ledger what that overrides.
fn merge(setting: &mut Setting, stronger: Setting, ledger: &mut Ledger) {
    let loser = setting.source();
    let winner = stronger.source();
    for ChangedValue { subject, new_value } in kubelet::merge_as_a_preset(setting, stronger) {
        ledger.overridden(&loser, &subject, &winner, &text::excerpt(&new_value));
    }
}

/// Any other empty list or table clears a default of the AMI's, and so has to be written.
fn says_nothing(setting: &Setting) -> bool {
    let is_empty = match setting.data() {
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    };
    is_empty && (setting.is(LABELS) || setting.is(TAINTS) || setting.is(CLUSTER_DNS))
}

impl Ledger {
    /// Records that `place` carries each key that the setting comes from.
    pub(super) fn carried_setting(&mut self, setting: &Setting, place: &str) {
        for source in &setting.sources {
            self.carried(source, place);
        }
    }
}
