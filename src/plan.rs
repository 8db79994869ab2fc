//! A preset worked out for its cell and delivery: scripts, settings, and a route for each field.

mod al2023;
mod bootstrap_sh;
mod bottlerocket;
mod cloud_init;
mod cluster;
mod console;
mod delivery;
mod hole;
mod job;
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

pub use delivery::{Caller, Carrier, Delivery, Parts, Slots, Stack, ValueOrigin};
pub use hole::{Hole, Text};
pub use job::Plan;
pub use kubelet::SettingsInToolKeys;
pub use ledger::{Fate, Ledger, Route};
pub use node::with_scripts;
pub use purposes::SIGNS;
pub use sources::{KubeletSources, given_paths};
pub use transport::hazard;

use crate::boot::{self, Step};
use crate::eks::{Os, defaults, nodeconfig};
use crate::node::Node;
use crate::preset::Preset;
use crate::syntax::mime::{self, OutgoingPart};
use job::Job;
use kubelet::Kubelet;
use sources::{scaffolding, signature};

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
