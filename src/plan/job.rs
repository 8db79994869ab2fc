//! Defines a plan, and the job in which a planner makes it.

use super::sources::{KubeletSources, given_paths};
use super::{Delivery, Hole, Ledger, SettingsInToolKeys, Text, ToolKeyNames};
use crate::boot::{BootMoment, Step};
use crate::eks::Os;
use crate::finding::{KeyPath, StaticMessage, message, short_field_name, static_message};
use crate::node::Node;
use crate::preset::{Key, Preset};
use crate::syntax::hcl::Expressions;
use crate::syntax::json::Table;
use crate::syntax::mime::OutgoingPart;
use crate::syntax::template::Purpose;

/// The scripts and settings for one node. An exporter places these pieces, and edits none of them.
#[derive(Default)]
pub struct Plan {
    /// The operator's extra cloud-init parts come before our script.
    pub extra_parts: Vec<OutgoingPart<Hole>>,
    /// This script runs before the bootstrap. Under `BootstrapCaller::OurScript` it ends with the
    /// bootstrap call.
    pub script: Text,
    /// This is the bootstrap call as a separate script, or the arguments for the tool's call.
    pub bootstrap_call: Text,
    /// This is the text of the NodeConfig, or of Bottlerocket's TOML.
    pub config_text: Text,
    /// This is `config_text` as data: what is below `spec`, or below `settings`.
    pub config_data: Table,
    pub tool_settings: SettingsInToolKeys,
    pub kubelet_sources: KubeletSources,
    /// The plan's texts have placeholders for this Terraform code: the preset's, and the calls that
    /// encode it.
    pub expressions: Expressions,
    /// Plain user data has no comment that names nodesmith.
    pub(super) is_plain: bool,
    pub(super) generated_settings: GeneratedSettings,
    pub(super) boot_steps: Vec<(BootMoment, Step)>,
    /// This step is planned early, but belongs after all of `boot_steps`.
    pub(super) last_boot_step: Option<(BootMoment, Step)>,
}

/// What the entries that we add to Bottlerocket's settings were made from.
#[derive(Default)]
pub struct GeneratedSettings {
    /// This is the script of our bootstrap container, before it is encoded.
    pub container_script: Text,
    /// Our bootstrap command sets these keys of `settings.kubernetes`.
    pub set_by_apiclient: Vec<String>,
}

/// A plan and its node while they are being made, with what they are made from.
pub struct PlanningJob<'a> {
    pub preset: &'a Preset,
    pub delivery: &'a Delivery,
    pub ledger: &'a mut Ledger,
    pub plan: Plan,
    pub node: Node<'static>,
}

/// A field of the preset that only some OSes read.
struct OsSpecificField {
    key: Key,
    systems: &'static [Os],
    /// This help says what to do on any other OS.
    help_elsewhere: StaticMessage,
}

const OS_SPECIFIC_FIELDS: [OsSpecificField; 7] = [
    OsSpecificField {
        key: Key::ContainerdConfig,
        systems: &[Os::Al2023, Os::Al2, Os::Ubuntu],
        help_elsewhere: static_message!([
            "on Bottlerocket use `container-runtime` under ",
            Key::Bottlerocket,
            "; on Windows edit config.toml in ",
            short_field_name(Key::Pre)
        ]),
    },
    OsSpecificField {
        key: Key::DockerConfigJson,
        systems: &[Os::Al2],
        help_elsewhere: static_message!([
            "this OS runs containerd, not Docker: use ",
            Key::ContainerdConfig
        ]),
    },
    OsSpecificField {
        key: Key::BootstrapArgs,
        systems: &[Os::Al2, Os::Ubuntu, Os::Windows],
        help_elsewhere: static_message!([
            "this OS has no bootstrap script to take arguments: use the other options of ",
            KeyPath::dotted("bootstrap"),
            ", such as its NodeConfig or Bottlerocket settings"
        ]),
    },
    OsSpecificField {
        key: Key::LocalStorage,
        systems: &[Os::Al2023, Os::Al2, Os::Bottlerocket],
        help_elsewhere: static_message!([
            "format and mount the disks in ",
            short_field_name(Key::Pre)
        ]),
    },
    OsSpecificField {
        key: Key::NodeConfig,
        systems: &[Os::Al2023],
        help_elsewhere: static_message!([
            "use the other options of ",
            KeyPath::dotted("bootstrap"),
            ", or change the OS to AL2023"
        ]),
    },
    OsSpecificField {
        key: Key::Bottlerocket,
        systems: &[Os::Bottlerocket],
        help_elsewhere: static_message!([
            "use the other options of ",
            KeyPath::dotted("bootstrap"),
            ", or change the OS to Bottlerocket"
        ]),
    },
    OsSpecificField {
        key: Key::ExtraParts,
        systems: &[Os::Al2023, Os::Al2, Os::Ubuntu],
        help_elsewhere: static_message!([
            "this OS has no cloud-init: move the commands to ",
            short_field_name(Key::Pre)
        ]),
    },
];

impl PlanningJob<'_> {
    /// Reports an error for each field that the preset sets and its OS does not support, such as a
    /// NodeConfig on Bottlerocket.
    pub fn refuse_fields_of_other_systems(&mut self) {
        let os = self.preset.os;
        for field in OS_SPECIFIC_FIELDS {
            if self.preset.given_fields.contains(&field.key) && !field.systems.contains(&os) {
                let reason = message![os.name(), " does not support ", field.key];
                self.ledger.refuse(field.key, reason, field.help_elsewhere);
            }
        }
    }

    /// Returns the names of the tool's keys that hold the script, the bootstrap call and the
    /// config. They are used to tell the operator where a field went.
    pub fn tool_key_names(&self) -> ToolKeyNames {
        self.delivery.tool_key_names
    }

    /// Adds a step to the boot order, after the other steps of the same moment.
    pub fn add_boot_step(&mut self, moment: BootMoment, step: Step) {
        self.plan.boot_steps.push((moment, step));
    }

    /// Returns a label for generated lines in the wizard's preview: the caption `phrase`, linked to
    /// each of `keys` that the preset sets.
    pub fn preview_caption(&self, phrase: &str, keys: &[Key]) -> Purpose {
        Purpose::new(phrase, given_paths(self.preset, keys))
    }
}
