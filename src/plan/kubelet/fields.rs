//! The settings that a tool's own fields carry, so that the user data need not.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Kubelet;
use crate::eks::Target;
use crate::eks::kubelet::{Flag, LABELS, TAINTS};
use crate::eks::label::{self, Taint};
use crate::finding::{KeyPath, Remedy, message};
use crate::node::kubelet::{Setting, Via};
use crate::plan::{Carrier, Delivery, Ledger};
use crate::syntax::json::{self, Table};

/// What the tool's own fields must carry.
#[derive(Debug, Default)]
pub struct SettingsInToolKeys {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// By KubeletConfiguration key.
    pub config: Table,
    pub flags: Vec<Flag>,
}

impl SettingsInToolKeys {
    fn add(&mut self, setting: &Setting) {
        if let Some(key) = &setting.names.config {
            self.config.insert(key.clone(), setting.data().clone());
        } else if let Value::Object(labels) = setting.data() {
            for (key, value) in labels {
                self.labels.insert(key.clone(), json::bare(value));
            }
        } else {
            self.taints = setting.taints();
        }
    }
}

impl Kubelet {
    /// Gives the tool the settings that it owns, and keeps those that the node must be told.
    pub fn hand_over(&mut self, delivery: &Delivery, ledger: &mut Ledger) -> SettingsInToolKeys {
        let mut fields = SettingsInToolKeys::default();
        let for_the_node_alone = self.take_labels_that_eks_refuses(delivery);

        for setting in std::mem::take(&mut self.settings) {
            let owner = delivery.fields.iter().find(|(flag, _)| setting.is(flag));
            match owner.map(|(_, carrier)| *carrier) {
                None => self.settings.push(setting),
                Some(Carrier::Field(name)) => {
                    ledger.carried_setting(&setting, name);
                    fields.add(&setting);
                }
                Some(Carrier::FieldAndNode(name)) => {
                    ledger.carried_setting(&setting, name);
                    fields.add(&setting);
                    self.settings.push(setting);
                }
                Some(Carrier::Operator) => leave_to_the_operator(&setting, ledger),
            }
        }

        if let Some(labels) = for_the_node_alone {
            self.put_labels_back(labels);
        }
        if let Some(taint) = &delivery.startup_taint {
            let taints = Setting::of_taints(std::slice::from_ref(taint), Via::Flag);
            self.add(taints.held_by(&KeyPath::default()), ledger);
        }
        fields
    }

    /// Takes out the labels that the group's own field cannot hold, if there are any.
    fn take_labels_that_eks_refuses(&mut self, delivery: &Delivery) -> Option<Setting> {
        let has_a_field = delivery.fields.iter().any(|(flag, _)| *flag == LABELS);
        if !has_a_field || !delivery.sends_labels_to_eks() {
            return None;
        }

        let position = self.position(LABELS)?;
        let labels = self.settings[position].data().as_object()?.clone();
        let (refused, accepted): (Table, Table) = labels
            .into_iter()
            .partition(|(key, _)| label::is_refused_by_the_eks_api(key));
        if refused.is_empty() {
            return None;
        }

        let mut taken = self.settings[position].clone();
        taken.set_data(refused.into());
        if accepted.is_empty() {
            self.settings.remove(position);
        } else {
            self.settings[position].set_data(accepted.into());
        }
        Some(taken)
    }

    /// Adds labels to those that the node is told, which stand just before its taints.
    fn put_labels_back(&mut self, mut labels: Setting) {
        if let Some(others) = self.take(LABELS)
            && let (Value::Object(first), Value::Object(second)) = (labels.data(), others.data())
        {
            let mut all = first.clone();
            all.extend(second.clone());
            labels.set_data(json::sorted(all).into());
        }

        let position = self.position(TAINTS).unwrap_or(self.settings.len());
        self.settings.insert(position, labels);
    }
}

fn leave_to_the_operator(setting: &Setting, ledger: &mut Ledger) {
    let what = if setting.is(LABELS) {
        "labels"
    } else {
        "taints"
    };
    let reason = format!("EKS registers a managed node, so user data cannot hold its {what}");
    let task = message![
        format!("set the {what} on the node group, or "),
        Remedy::export_to([Target::Eksctl, Target::Terraform])
    ];
    for source in &setting.sources {
        ledger.up_to_you(source, &reason, &task);
    }
}
