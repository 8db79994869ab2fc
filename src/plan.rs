//! A preset worked out for its cell and delivery: scripts, settings, and a route for each field.

mod al2023;
mod bootstrap_sh;
mod bottlerocket;
mod cloud_init;
mod cluster;
mod console;
mod delivery;
mod hole;
mod kubelet;
mod ledger;
mod node;
mod options;
mod purposes;
mod refusals;
mod runner;
pub mod setup;
mod sources;
mod stack;
mod stages;
mod systemd;
mod tasks;
mod transport;
mod windows;

pub use delivery::{Caller, Carrier, Delivery, Parts, Slots, ValueOrigin};
pub use hole::Hole;
pub use kubelet::Fields;
pub use ledger::{Fate, Ledger, Route};
pub use node::with_scripts;
pub use purposes::SIGNS;
pub use sources::{KubeletSources, given_paths};
pub use stack::Stack;
pub use transport::hazard;

use crate::boot::{self, Moment, Step};
use crate::eks::{Os, SIGNATURE, defaults, nodeconfig};
use crate::finding::{KeyPath, StaticMessage, message, short, static_message};
use crate::node::Node;
use crate::preset::{Key, Preset};
use crate::syntax::json::Table;
use crate::syntax::mime::{self, OutgoingPart};
use crate::syntax::template::Template;
use kubelet::Kubelet;
use sources::scaffolding;

pub type Text = Template<Hole>;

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
    pub fields: Fields,
    pub sources: KubeletSources,
    own_entries: bottlerocket::OwnEntries,
    pieces: Vec<(Moment, Step)>,
    last_step: Option<(Moment, Step)>,
}

/// What each OS's planner works on.
struct Job<'a> {
    preset: &'a Preset,
    delivery: &'a Delivery,
    ledger: &'a mut Ledger,
    plan: Plan,
    node: Node<'static>,
}

/// The node has no scripts yet: [`with_scripts`] adds them.
pub fn plan(preset: &Preset, delivery: &Delivery, ledger: &mut Ledger) -> (Plan, Node<'static>) {
    let mut kubelet = Kubelet::resolve(preset, ledger);
    for flag in defaults::flags_of_the_script(preset.os).filter(|flag| flag.is_certain) {
        kubelet.outrank(flag);
    }
    refusals::report(preset, delivery.mode, ledger);
    let node = node::bare(preset, delivery, &kubelet);
    let sources = KubeletSources::of(&kubelet);
    let fields = kubelet.hand_over(delivery, ledger);
    let plan = Plan {
        fields,
        sources,
        ..Plan::default()
    };
    let mut job = Job {
        preset,
        delivery,
        ledger,
        plan,
        node,
    };
    job.refuse_foreign_fields();
    match preset.os {
        Os::Al2023 => al2023::plan(&mut job, kubelet),
        Os::Al2 | Os::Ubuntu => bootstrap_sh::plan(&mut job, kubelet),
        Os::Bottlerocket => bottlerocket::plan(&mut job, kubelet),
        Os::Windows => windows::plan(&mut job, kubelet),
    }
    stages::route(&mut job);
    job.plan.pieces.extend(job.plan.last_step.take());
    (job.plan, job.node)
}

fn signature() -> Text {
    scaffolding(format!("# {SIGNATURE}.\n"), purposes::SIGNS)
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
    fn refuse_foreign_fields(&mut self) {
        let os = self.preset.os;
        for (key, systems, help) in ONLY_ON {
            if self.preset.given.contains(&key) && !systems.contains(&os) {
                self.ledger
                    .refuse(key, message![os.name(), " would not read ", key], help);
            }
        }
    }

    /// Where in the export the before script, the call and the config end up.
    fn slots(&self) -> Slots {
        self.delivery.slots
    }

    fn add_step(&mut self, moment: Moment, step: Step) {
        self.plan.pieces.push((moment, step));
    }
}

impl Plan {
    /// Every cloud-init part, in order.
    pub fn cloud_init_parts(&self) -> Vec<OutgoingPart<Hole>> {
        let ours = [
            (cloud_init::SCRIPT, &self.script),
            (nodeconfig::CONTENT_TYPE, &self.config),
        ];
        let ours = ours.into_iter().filter(|(_, body)| !body.is_empty());
        self.parts
            .iter()
            .cloned()
            .chain(ours.map(|(kind, body)| OutgoingPart::plain(kind, body.clone())))
            .collect()
    }

    /// The plan as one launch template's user data. It is empty if there is nothing to do.
    pub fn user_data(&self, os: Os, delivery: &Delivery) -> Text {
        let parts = self.cloud_init_parts();
        match os {
            _ if parts.is_empty() => Text::default(),
            Os::Bottlerocket => signature().then(self.config.clone()),
            Os::Windows => self
                .script
                .clone()
                .between("<powershell>\n", "</powershell>\n"),
            // Whoever adds a part of their own needs MIME to add it to.
            Os::Al2 | Os::Ubuntu if delivery.call == Caller::Ours && self.parts.is_empty() => {
                self.script.clone()
            }
            _ => mime::multipart(parts),
        }
    }

    pub fn boot_order(&self, os: Os, delivery: &Delivery) -> Vec<Step> {
        boot::order(os, delivery.call.caller(), &self.pieces)
    }
}
