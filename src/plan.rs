//! Works a preset out into the scripts and settings of one node.
//!
//! An exporter first describes its tool in a [`Delivery`]: who calls the bootstrap, and which
//! settings have keys in the tool. [`plan`] then takes these steps:
//!
//! 1. `kubelet` merges the kubelet's settings, and sets aside those that go in the tool's keys.
//! 2. `refusals` reports fields that contradict each other.
//! 3. The planner of the OS (`al2023`, `bootstrap_sh`, `bottlerocket` or `windows`) fills in the
//!    [`Plan`]. It works on a `PlanningJob`, to which several files add methods.
//! 4. `stages` adds the operator's commands to the ledger and to the boot order.
//!
//! The planners share the code that runs those commands: `runner` and `systemd` on Linux, `tasks`
//! on Windows, and `setup` for set-up blocks. `transport` gets the operator's text to the node
//! unchanged. On the way, the [`Ledger`] records where each field went, and `node` builds the
//! [`Node`] that the rules judge.

mod al2023;
mod arguments;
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
mod plain;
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
mod variables;
mod windows;

pub use delivery::{
    BootstrapCaller, Carrier, ClusterValueOrigin, Delivery, MimePartSupport, Stack, ToolKeyNames,
};
pub use hole::{Hole, Text};
pub use job::Plan;
pub use kubelet::SettingsInToolKeys;
pub use ledger::{Fate, FieldFate, Ledger};
pub use node::with_scripts;
pub use purposes::SIGNATURE_CAPTION;
pub use sources::{KubeletSources, given_paths};
pub use transport::transport_hazard;

use crate::boot::{self, Step};
use crate::eks::{Os, nodeconfig};
use crate::node::Node;
use crate::preset::Preset;
use crate::syntax::mime::{self, OutgoingPart};
use job::PlanningJob;
use kubelet::PresetKubeletSettings;
use sources::{generated_by_comment, marked_as_boilerplate};

/// Works out the scripts and settings that a node needs for `preset`. `delivery` describes the tool
/// that they are for, and `ledger` collects findings and a record of where each field went.
///
/// Also returns the model of the node that the lint rules check. It has no scripts yet:
/// [`with_scripts`] adds them.
pub fn plan(preset: &Preset, delivery: &Delivery, ledger: &mut Ledger) -> (Plan, Node<'static>) {
    let mut kubelet = PresetKubeletSettings::resolve(preset, ledger);
    kubelet.override_ami_flags(preset.os);
    refusals::report_contradictions(preset, delivery.mode, ledger);
    refusals::report_values_from_terraform(preset, delivery.target, ledger);

    // `node` and `kubelet_sources` need every kubelet setting, so they are built first. After that,
    // the settings for which the tool has keys of its own are moved out of `kubelet`.
    let node = node::lint_model_without_scripts(preset, delivery, &kubelet);
    let kubelet_sources = KubeletSources::new(&kubelet);
    let tool_settings = kubelet.take_settings_for_tool_keys(delivery, ledger);

    let plan = Plan {
        tool_settings,
        kubelet_sources,
        expressions: preset.terraform.expressions.clone(),
        is_plain: preset.commands.is_plain,
        ..Plan::default()
    };
    let mut job = PlanningJob {
        preset,
        delivery,
        ledger,
        plan,
        node,
    };
    plan_for_the_os(&mut job, kubelet);
    (job.plan, job.node)
}

/// Fills `job.plan` with the scripts, settings and boot steps that the preset's OS needs. `kubelet`
/// has the kubelet settings that the user data has to deliver.
fn plan_for_the_os(job: &mut PlanningJob, kubelet: PresetKubeletSettings) {
    job.refuse_fields_of_other_systems();
    match job.preset.os {
        Os::Al2023 => al2023::plan(job, kubelet),
        Os::Al2 | Os::Ubuntu => bootstrap_sh::plan(job, kubelet),
        Os::Bottlerocket => bottlerocket::plan(job, kubelet),
        Os::Windows => windows::plan(job, kubelet),
    }

    stages::record_destinations_and_boot_steps(job);
    // The CloudFormation signal was planned earlier, but happens after every other step.
    job.plan.boot_steps.extend(job.plan.last_boot_step.take());
}

impl Plan {
    /// Returns every cloud-init part: the operator's first, then our script, then the NodeConfig.
    pub fn cloud_init_parts(&self) -> Vec<OutgoingPart<Hole>> {
        let mut parts = self.extra_parts.clone();
        if !self.script.is_empty() {
            parts.push(OutgoingPart::plain(
                cloud_init::SCRIPT_TYPE,
                self.script.clone(),
            ));
        }
        if !self.config_text.is_empty() {
            parts.push(OutgoingPart::plain(
                nodeconfig::CONTENT_TYPE,
                self.config_text.clone(),
            ));
        }
        parts
    }

    /// Returns the plan as one launch template's user data, which is empty if there is nothing to
    /// do.
    pub fn user_data(&self, os: Os, delivery: &Delivery) -> Text {
        let all_parts = self.cloud_init_parts();
        if all_parts.is_empty() {
            return Text::default();
        }

        // A bare script is enough only if it is the whole user data. When EKS or a tool bootstraps
        // the node, it adds a part of its own, which requires MIME.
        let is_one_script =
            delivery.bootstrap_caller == BootstrapCaller::OurScript && self.extra_parts.is_empty();
        match os {
            // With `commands.plain` the user data has no comment that names nodesmith.
            Os::Bottlerocket if self.is_plain => self.config_text.clone(),
            Os::Bottlerocket => generated_by_comment().then(self.config_text.clone()),
            Os::Windows => self
                .script
                .clone()
                .between("<powershell>\n", "</powershell>\n"),
            Os::Al2 | Os::Ubuntu if is_one_script => self.script.clone(),
            _ => mime::multipart(all_parts),
        }
    }

    /// Returns the steps that a node with this plan takes as it boots.
    pub fn boot_order(&self, os: Os, delivery: &Delivery) -> Vec<Step> {
        boot::order_of_steps(os, delivery.bootstrap_caller.actor(), &self.boot_steps)
    }
}
