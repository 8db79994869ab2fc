//! Hands a tool the kubelet settings that it has keys for, so that the user data need not hold
//! them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::PresetKubeletSettings;
use crate::eks::Target;
use crate::eks::kubelet::{Flag, LABELS, TAINTS};
use crate::eks::label::{self, Taint};
use crate::finding::{KeyPath, Remedy, message};
use crate::node::kubelet::{Setting, Via};
use crate::plan::{Carrier, Delivery, Ledger};
use crate::syntax::json::{self, Table};
use crate::syntax::unknown;

/// The kubelet settings that an exporter has to write in the tool's keys.
#[derive(Debug, Default)]
pub struct SettingsInToolKeys {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// These settings are named by their KubeletConfiguration keys.
    pub config: Table,
    pub flags: Vec<Flag>,
}

impl SettingsInToolKeys {
    /// Stores a kubelet setting that the tool has its own key for. There are three kinds: a setting
    /// with a key in the kubelet's config file (such as `maxPods`), the labels (whose value is a
    /// table), and the taints.
    fn add(&mut self, setting: &Setting) {
        if let Some(key) = &setting.names.config {
            self.config
                .insert(key.clone(), setting.config_value().clone());
        } else if let Value::Object(labels) = setting.config_value() {
            for (key, value) in labels {
                self.labels
                    .insert(key.clone(), json::to_unquoted_string(value));
            }
        } else {
            self.taints = setting.taints();
        }
    }
}

impl PresetKubeletSettings {
    /// Returns the kubelet settings that the target tool has its own keys for, such as eksctl's
    /// `labels`. Afterwards `self` holds only the settings that the user data has to pass to the
    /// kubelet.
    pub fn take_settings_for_tool_keys(
        &mut self,
        delivery: &Delivery,
        ledger: &mut Ledger,
    ) -> SettingsInToolKeys {
        let mut tool_settings = SettingsInToolKeys::default();
        let labels_for_node_only = self.take_labels_that_eks_refuses(delivery);

        for setting in std::mem::take(&mut self.settings) {
            match delivery.carrier_of(&setting) {
                None => self.settings.push(setting),
                Some(Carrier::ToolField(tool_key)) => {
                    ledger.record_setting_destination(&setting, tool_key);
                    tool_settings.add(&setting);
                }
                Some(Carrier::ToolFieldAndUserData(tool_key)) => {
                    ledger.record_setting_destination(&setting, tool_key);
                    tool_settings.add(&setting);
                    self.settings.push(setting);
                }
                Some(Carrier::OperatorByHand) => warn_to_set_on_group_by_hand(&setting, ledger),
            }
        }

        if let Some(labels) = labels_for_node_only {
            self.put_labels_back(labels);
        }
        if let Some(taint) = &delivery.startup_taint {
            self.add_startup_taint(taint, ledger);
        }
        tool_settings
    }

    /// Adds a `taint` that the tool expects each node to register with to the kubelet's settings.
    fn add_startup_taint(&mut self, taint: &Taint, ledger: &mut Ledger) {
        let taints = Setting::of_taints(std::slice::from_ref(taint), Via::Flag);
        // The path is empty because no preset field holds this taint.
        self.add(taints.with_preset_source(&KeyPath::default()), ledger);
    }

    /// Takes out the labels that cannot be set on a managed node group, so that only the kubelet
    /// gets them: those that the EKS API refuses, and those that Terraform may expand to several
    /// labels. Returns `None` if there are none, or if the tool does not send labels to that API.
    fn take_labels_that_eks_refuses(&mut self, delivery: &Delivery) -> Option<Setting> {
        let tool_takes_labels = delivery
            .kubelet_setting_carriers
            .iter()
            .any(|(flag, _)| *flag == LABELS);
        if !tool_takes_labels || !delivery.sends_labels_to_eks() {
            return None;
        }

        let position = self.position(LABELS)?;
        let setting = &mut self.settings[position];
        let labels = setting.config_value().as_object()?.clone();
        let (refused, accepted): (Table, Table) = labels.into_iter().partition(|(key, value)| {
            label::is_refused_by_the_eks_api(key) || may_expand_to_several_labels(key, value)
        });
        if refused.is_empty() {
            return None;
        }

        // The setting is split in two: a copy gets the refused labels, and the original keeps the
        // rest.
        let mut refused_setting = setting.clone();
        refused_setting.set_config_value(refused.into());
        if accepted.is_empty() {
            self.settings.remove(position);
        } else {
            setting.set_config_value(accepted.into());
        }
        Some(refused_setting)
    }

    /// Puts `set_aside`, the labels that the EKS API rejects, back into the kubelet's settings.
    /// They are merged with any labels that are still there, and the result is placed just before
    /// the taints, which is the usual position of the labels.
    fn put_labels_back(&mut self, set_aside: Setting) {
        let labels = match self.take(LABELS) {
            Some(remaining) => with_labels_of(set_aside, &remaining),
            None => set_aside,
        };
        let position = self.position(TAINTS).unwrap_or(self.settings.len());
        self.settings.insert(position, labels);
    }
}

impl Delivery {
    /// Returns how the tool gets `setting` to the node, or `None` if that is left to the user data.
    fn carrier_of(&self, setting: &Setting) -> Option<Carrier> {
        let (_, carrier) = self
            .kubelet_setting_carriers
            .iter()
            .find(|(flag, _)| setting.has_flag_name(flag))?;
        Some(*carrier)
    }
}

/// Warns that the operator has to set these labels or taints on the managed node group by hand,
/// because user data cannot set them.
fn warn_to_set_on_group_by_hand(setting: &Setting, ledger: &mut Ledger) {
    let noun = if setting.has_flag_name(LABELS) {
        "labels"
    } else {
        "taints"
    };
    let reason = format!(
        "EKS registers the nodes of a managed group itself, so user data cannot set their {noun}"
    );
    let task = message![
        format!("set the {noun} on the node group, or "),
        Remedy::export_to([Target::Eksctl, Target::Terraform])
    ];
    for source in &setting.sources {
        ledger.warn_of_manual_task(source, &reason, &task);
    }
}

/// Adds the labels of the kubelet setting `other` to those of `setting`, and sorts them all by key.
fn with_labels_of(mut setting: Setting, other: &Setting) -> Setting {
    if let (Value::Object(labels), Value::Object(other_labels)) =
        (setting.config_value(), other.config_value())
    {
        let mut all_labels = labels.clone();
        all_labels.extend(other_labels.clone());
        setting.set_config_value(json::sorted(all_labels).into());
    }
    setting
}

/// Says whether Terraform fills in this label with text that may turn out to be several labels, as
/// in `--node-labels=${var.labels}`. Only the kubelet can split such text, so it cannot go into a
/// node group's map of labels.
fn may_expand_to_several_labels(key: &str, value: &Value) -> bool {
    let value = value.as_str().unwrap_or_default();

    // A node group can take an expression for a whole map of labels (`is_more_items`), but no other
    // expression in a key.
    let key_may_expand = unknown::placeholders_in(key).any(|unknown| !unknown.is_more_items());
    // In a value, only a `%{ if }` or `%{ for }` block that contains a comma can start another
    // label.
    let value_may_expand = unknown::placeholders_in(value)
        .any(|unknown| unknown.is_directive() && unknown.expression.contains(','));
    key_may_expand || value_may_expand
}
