//! Offers the settings that go with the chosen instance types: a taint for accelerators, and RAID 0
//! for local disks. Neither is made unless the operator says yes.

use crate::eks::Variant;
use crate::eks::instance::InstanceType;
use crate::preset::{Document, Key, LocalStorage, Preset};
use crate::syntax::text;
use crate::tui::session::Session;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SuggestedSetting {
    /// The taint has this key, which is also the name of the resource that the pods request.
    Taint(&'static str),
    Raid0,
}

/// The device plugins tolerate taints with these keys.
/// <https://karpenter.sh/docs/concepts/nodepools/#isolating-expensive-hardware>
/// <https://awsdocs-neuron.readthedocs-hosted.com/en/latest/containers/kubernetes-getting-started.html>
const NVIDIA_TAINT: &str = "nvidia.com/gpu";
const NEURON_TAINT: &str = "aws.amazon.com/neuron";

impl SuggestedSetting {
    /// Returns the settings to suggest for the preset's instance types: a taint if they all have
    /// the same accelerator, and RAID 0 if they all have local disks. There are none if any type is
    /// unknown.
    pub fn all_for(preset: &Preset) -> Vec<Self> {
        let names = preset.group.instance_types.iter();
        let types: Option<Vec<_>> = names.map(|name| InstanceType::named(name)).collect();
        let types = types.unwrap_or_default();
        if types.is_empty() {
            return Vec::new();
        }

        let all_have = |accelerator| {
            types
                .iter()
                .all(|instance| instance.accelerator == Some(accelerator))
        };
        let all_have_local_disks = types
            .iter()
            .all(|instance| instance.local_disks.unwrap_or(0) > 0);

        let mut offers = Vec::new();
        if all_have(Variant::Nvidia) {
            offers.push(Self::Taint(NVIDIA_TAINT));
        }
        if all_have(Variant::Neuron) {
            offers.push(Self::Taint(NEURON_TAINT));
        }
        if all_have_local_disks {
            offers.push(Self::Raid0);
        }
        offers
    }

    /// Returns the preset field that this suggested setting changes.
    pub fn key(self) -> Key {
        match self {
            Self::Taint(_) => Key::Taints,
            Self::Raid0 => Key::LocalStorage,
        }
    }

    /// Returns the form label of this suggested setting, indented to sit below the instance types.
    pub fn label(self) -> &'static str {
        match self {
            Self::Taint(NVIDIA_TAINT) => "  GPU taint",
            Self::Taint(_) => "  Neuron taint",
            Self::Raid0 => "  RAID 0 on NVMe",
        }
    }

    /// Returns the help text that explains this suggested setting.
    pub fn about(self) -> String {
        match self {
            Self::Taint(key) => format!(
                "Keeps ordinary pods off these costly nodes, with the taint {}.",
                taint_with_key(key)
            ),
            Self::Raid0 => "These instances have local NVMe disks, which stay unused by default. RAID 0 combines the disks, and stores images and pods on them.".to_owned(),
        }
    }

    /// Says whether the preset already has this suggested setting.
    pub fn is_set_in(self, document: &Document) -> bool {
        match self {
            Self::Taint(key) => taints_of(document).iter().any(|taint| has_key(taint, key)),
            Self::Raid0 => document.field_text(Key::LocalStorage) == LocalStorage::Raid0.id(),
        }
    }

    /// Adds this suggested setting to the preset, or removes it if the preset has it.
    pub fn toggle(self, session: &mut Session) {
        let is_taken = self.is_set_in(session.document());
        let value = match self {
            Self::Raid0 if is_taken => String::new(),
            Self::Raid0 => LocalStorage::Raid0.id().to_owned(),
            Self::Taint(key) => {
                let mut taints = taints_of(session.document());
                taints.retain(|taint| !has_key(taint, key));
                if !is_taken {
                    taints.push(taint_with_key(key));
                }
                text::join(taints, ", ")
            }
        };
        session.set(self.key().into(), &value);
    }
}

fn taint_with_key(key: &str) -> String {
    format!("{key}=true:NoSchedule")
}

/// Says whether `taint`, written as `key=value:Effect` or `key:Effect`, has this `key`.
fn has_key(taint: &str, key: &str) -> bool {
    taint.split(['=', ':']).next() == Some(key)
}

fn taints_of(document: &Document) -> Vec<String> {
    let typed = document.field_text(Key::Taints);
    let taints = typed.split(',').map(str::trim);
    taints
        .filter(|taint| !taint.is_empty())
        .map(str::to_owned)
        .collect()
}
