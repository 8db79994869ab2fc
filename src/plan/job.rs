//! A plan while it is being made, with what it is made from.

use super::sources::{KubeletSources, given_paths};
use super::{Delivery, Hole, Ledger, SettingsInToolKeys, Slots, Text};
use crate::boot::{Moment, Step};
use crate::eks::Os;
use crate::finding::{KeyPath, StaticMessage, message, short, static_message};
use crate::node::Node;
use crate::preset::{Key, Preset};
use crate::syntax::json::Table;
use crate::syntax::mime::OutgoingPart;
use crate::syntax::template::Purpose;

/// An exporter places these pieces, and edits none of them.
#[derive(Default)]
pub struct Plan {
    /// The operator's own cloud-init parts, which come first.
    pub parts: Vec<OutgoingPart<Hole>>,
    /// Runs before the bootstrap, and ends in the call under [`Caller::Ours`].
    pub script: Text,
    /// The call as a script of its own, or the arguments for the tool's call.
    pub call: Text,
    /// The NodeConfig, or Bottlerocket's TOML.
    pub config: Text,
    /// The same as data: what is below `spec`, or below `settings`.
    pub settings: Table,
    pub fields: SettingsInToolKeys,
    pub sources: KubeletSources,
    pub(super) own_entries: OwnEntries,
    pub(super) pieces: Vec<(Moment, Step)>,
    pub(super) last_step: Option<(Moment, Step)>,
}

/// What our own entries in Bottlerocket's settings were made from.
#[derive(Default)]
pub struct OwnEntries {
    /// The script of our container, before it is encoded.
    pub script: Text,
    /// The keys of `settings.kubernetes` that our command sets.
    pub set_by_apiclient: Vec<String>,
}

/// What each OS's planner works on.
pub struct Job<'a> {
    pub preset: &'a Preset,
    pub delivery: &'a Delivery,
    pub ledger: &'a mut Ledger,
    pub plan: Plan,
    pub node: Node<'static>,
}

/// Fields that only some OSes have, with what to do on the others.
const ONLY_ON: [(Key, &[Os], StaticMessage); 7] = [
    (
        Key::ContainerdConfig,
        &[Os::Al2023, Os::Al2, Os::Ubuntu],
        static_message!([
            "on Bottlerocket use `container-runtime` under ",
            Key::Bottlerocket,
            "; on Windows edit config.toml in ",
            short(Key::Pre)
        ]),
    ),
    (
        Key::DockerConfigJson,
        &[Os::Al2],
        static_message!(["the runtime is containerd: use ", Key::ContainerdConfig]),
    ),
    (
        Key::BootstrapArgs,
        &[Os::Al2, Os::Ubuntu, Os::Windows],
        static_message!([
            "it has no bootstrap script: use the options of ",
            KeyPath::dotted("bootstrap"),
            ", or its own pass-through table"
        ]),
    ),
    (
        Key::LocalStorage,
        &[Os::Al2023, Os::Al2, Os::Bottlerocket],
        static_message!(["format and mount the disks in ", short(Key::Pre)]),
    ),
    (
        Key::NodeConfig,
        &[Os::Al2023],
        static_message!([
            "use the other options of ",
            KeyPath::dotted("bootstrap"),
            ", or choose AL2023"
        ]),
    ),
    (
        Key::Bottlerocket,
        &[Os::Bottlerocket],
        static_message!([
            "use the other options of ",
            KeyPath::dotted("bootstrap"),
            ", or choose Bottlerocket"
        ]),
    ),
    (
        Key::ExtraParts,
        &[Os::Al2023, Os::Al2, Os::Ubuntu],
        static_message!([
            "it has no cloud-init: move the commands to ",
            short(Key::Pre)
        ]),
    ),
];

impl Job<'_> {
    pub fn refuse_foreign_fields(&mut self) {
        let os = self.preset.os;
        for (key, systems, help) in ONLY_ON {
            if self.preset.given.contains(&key) && !systems.contains(&os) {
                self.ledger
                    .refuse(key, message![os.name(), " would not read ", key], help);
            }
        }
    }

    /// Where in the export the before script, the call and the config end up.
    pub fn slots(&self) -> Slots {
        self.delivery.slots
    }

    pub fn add_step(&mut self, moment: Moment, step: Step) {
        self.plan.pieces.push((moment, step));
    }

    /// The purpose of scaffolding that `keys` shape, if they are set.
    pub fn purpose(&self, phrase: &str, keys: &[Key]) -> Purpose {
        Purpose::new(phrase, given_paths(self.preset, keys))
    }
}
