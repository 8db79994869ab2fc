//! From a document to the text for one target, with everything that the operator should know.

mod applying;
mod cloudformation;
mod cloudposse;
mod eksctl;
mod extra;
mod group;
mod instance_manager;
mod job;
mod karpenter;
mod manager;
mod outline;
mod output;
mod role;
mod rows;
mod size;
mod templatefile;
mod terraform;
mod terraform_aws_eks;
#[cfg(test)]
pub mod tests;
mod userdata;

pub use applying::Applying;
pub use job::is_header_line;
pub use outline::{ExportOutline, OutlineLine, sketch_with_outline};
pub use output::Body;
pub use size::Size;

use crate::boot::Step;
use crate::eks::Target;
use crate::finding::{self, Finding, Rule, message};
use crate::node::Node;
use crate::plan::{self, Delivery, Fate, Ledger, Route, ValueOrigin};
use crate::preset::{self, Document, Key, Preset, Scope, SetupItem, Waivers};
use crate::rules::{self, AskBash};
use job::ExportJob;
use output::Output;

#[derive(Clone, Debug)]
pub struct Export {
    /// Its `export` table says what was written.
    pub preset: Preset,
    /// While there are errors, as much as can be shown.
    pub text: String,
    pub findings: Vec<Finding>,
    pub routes: Vec<Route>,
    pub boot_order: Vec<Step>,
    pub size: Size,
    bare_node: Node<'static>,
}

struct Exporter {
    /// An error means that the tool cannot express the cell at all.
    delivery: fn(&Preset) -> Result<Delivery, Finding>,
    write: fn(&mut ExportJob) -> Output,
}

fn exporter(target: Target) -> Exporter {
    match target {
        Target::UserData => userdata::PLAIN,
        Target::UserDataBase64 => userdata::BASE64,
        Target::Eksctl => eksctl::EXPORTER,
        Target::Terraform => terraform::EXPORTER,
        Target::Templatefile => templatefile::EXPORTER,
        Target::TerraformAwsEks => terraform_aws_eks::EXPORTER,
        Target::Cloudposse => cloudposse::EXPORTER,
        Target::Cloudformation => cloudformation::EXPORTER,
        Target::InstanceManager => instance_manager::EXPORTER,
        Target::Karpenter => karpenter::EXPORTER,
    }
}

/// Exports for the target that the document names.
pub fn export(document: &Document) -> Export {
    export_ignoring(document, &[], AskBash::InDoubt)
}

pub fn export_ignoring(document: &Document, ignored: &[Rule], ask_bash: AskBash) -> Export {
    let document = &*document.merged();
    let sketch = sketch(document);
    let verdict = rules::review(&sketch.node(), ask_bash);
    sketch.judged(verdict, &Waivers::of(document, ignored))
}

/// The export as far as its settings decide, for trying many values quickly.
pub fn without_scripts(document: &Document) -> Export {
    let sketch = sketch(document);
    let verdict = rules::review(&sketch.bare_node, AskBash::Never);
    sketch.with(verdict)
}

/// The export before the rulebook has seen it, which takes most of the time. Its errors are
/// refusals: the text lacks something that the preset asks for.
pub fn sketch(document: &Document) -> Export {
    sketch_and(document, exporter, |_, _| ()).0
}

/// What a fragment holds, for a caller that puts it into a file.
#[derive(Default)]
pub struct FragmentParts {
    /// Its keys.
    pub body: Body,
    /// The texts that have to reach the node, each in the stretches between its holes.
    pub texts: Vec<Vec<String>>,
    /// The addresses in Terraform that it needs outside its block.
    pub outside: Vec<String>,
}

/// Who bootstraps the nodes of the group that a fragment goes into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bootstrapper {
    /// Whoever does so in a whole export of the same preset.
    AsInAWholeExport,
    /// The user data does, since the group is a Karpenter class with `amiFamily: Custom`.
    OfACustomFamily,
    /// terraform-aws-eks does, since the group has `enable_bootstrap_user_data` on.
    OfTheModule,
    /// As in a whole export, but Terraform looks nothing up, since the root has no cluster to ask.
    WithoutLookUps,
}

pub fn export_with_parts(
    document: &Document,
    ignored: &[Rule],
    bootstrap: Bootstrapper,
) -> (Export, FragmentParts) {
    let document = &*document.merged();
    let exporter = match bootstrap {
        Bootstrapper::AsInAWholeExport => exporter,
        Bootstrapper::OfACustomFamily => |_| karpenter::FOR_A_CUSTOM_FAMILY,
        Bootstrapper::OfTheModule => |_| terraform_aws_eks::WITH_ITS_OWN_BOOTSTRAP,
        Bootstrapper::WithoutLookUps => |target| Exporter {
            delivery: delivery_without_look_ups,
            ..exporter(target)
        },
    };
    let (sketch, parts) = sketch_and(document, exporter, |output, job| {
        let stretches = |text: &plan::Text| {
            text.fill(|_| "\0".to_owned())
                .split('\0')
                .map(str::to_owned)
                .collect()
        };
        FragmentParts {
            body: output.body,
            texts: job.embedded_texts.iter().map(stretches).collect(),
            outside: job.outside,
        }
    });
    let verdict = rules::review(&sketch.node(), AskBash::InDoubt);
    (
        sketch.judged(verdict, &Waivers::of(document, ignored)),
        parts,
    )
}

fn delivery_without_look_ups(preset: &Preset) -> Result<Delivery, Finding> {
    let delivery = (exporter(preset.export.to).delivery)(preset)?;
    Ok(Delivery {
        source: ValueOrigin::Nowhere,
        ..delivery
    })
}

/// `also` gets the output and the job that wrote it, unless the target refuses the cell.
fn sketch_and<T: Default>(
    document: &Document,
    exporter: fn(Target) -> Exporter,
    also: impl FnOnce(Output, ExportJob) -> T,
) -> (Export, T) {
    let (preset, findings) = preset::lower(document);
    let mut ledger = Ledger::default();
    for finding in findings {
        ledger.report(finding);
    }
    let Exporter { delivery, write } = exporter(preset.export.to);

    // A refused cell is planned all the same, so that every finding comes at once.
    let (delivery, refusal) = match delivery(&preset) {
        Ok(delivery) => (delivery, None),
        Err(refusal) => (
            Delivery::raw(Target::Terraform, preset.mode).with_group_fields("", ""),
            Some(refusal),
        ),
    };
    let (plan, bare_node) = plan::plan(&preset, &delivery, &mut ledger);
    let mut job = ExportJob::new(&preset, &delivery, &plan, &mut ledger);
    let size = size::measure(&mut job);
    let (text, more) = if let Some(refusal) = refusal {
        ledger.routes.retain(|route| route.fate == Fate::Refused);
        ledger.report(refusal);
        Default::default()
    } else {
        let output = write(&mut job);
        let text = output.text.clone();
        let more = also(output, job);
        complete_routes(&preset, &mut ledger);
        (text, more)
    };

    let Ledger { routes, findings } = ledger;
    let boot_order = plan.boot_order(preset.os, &delivery);
    (
        Export {
            preset,
            text,
            findings,
            routes,
            boot_order,
            size,
            bare_node,
        }
        .with(Vec::new()),
        more,
    )
}

/// The text and the findings alone.
pub fn render(document: &Document) -> (String, Vec<Finding>) {
    let Export { text, findings, .. } = export(document);
    (text, findings)
}

/// The one check behind the promise: a field that no planner or exporter took is an error.
fn complete_routes(preset: &Preset, ledger: &mut Ledger) {
    for &key in &preset.given {
        match key.scope() {
            _ if ledger.has_route(key) => {}
            Scope::Meta => {}
            // A recipe's keys work together, and go where its blocks and settings went.
            Scope::Node if let Some(shared) = route_of_recipe(key, ledger) => {
                ledger.route(key, shared.fate, shared.detail)
            }
            Scope::Cluster => ledger.route(key, Fate::NotNeeded, "only checked, in this export"),
            Scope::Group if !preset.export.has_group() => ledger.route(
                key,
                Fate::NotNeeded,
                "it describes the group, which you keep",
            ),
            Scope::Group | Scope::Node => {
                let message = message!["nodesmith found no place for ", key, " in this export"];
                let finding = Finding::error(Rule::Unrouted, message);
                let help = "this is a fault in nodesmith: please report it, and try another target";
                ledger.report(finding.help(help).at_key(key));
            }
        }
    }
}

fn route_of_recipe(key: Key, ledger: &Ledger) -> Option<Route> {
    let recipe = SetupItem::holding(&key.path())?;
    ledger
        .routes
        .iter()
        .find(|route| SetupItem::holding(&route.key.path()) == Some(recipe))
        .cloned()
}

impl Export {
    /// What one machine is given.
    pub fn node(&self) -> Node<'static> {
        plan::with_scripts(self.bare_node.clone(), &self.preset)
    }

    /// Completes a sketch with the rulebook's verdict on its node, less what is waived.
    pub fn judged(mut self, mut verdict: Vec<Finding>, waivers: &Waivers) -> Self {
        self.findings
            .retain(|finding| finding.is_error() || !waivers.cover(finding));
        for refusal in self
            .findings
            .iter_mut()
            .filter(|finding| waivers.cover(finding))
        {
            let remark = "; no waiver lifts this, since the export would lack what you asked for";
            refusal.help = message![&refusal.help, remark];
        }
        verdict.extend(self.preset.waivable_errors.iter().cloned());
        verdict.retain(|finding| !waivers.cover(finding));
        finding::keep_readable(&mut verdict);
        self.with(verdict)
    }

    fn with(self, more: Vec<Finding>) -> Self {
        let mut ledger = Ledger {
            routes: self.routes,
            findings: self.findings,
        };
        for finding in more {
            ledger.report(finding);
        }
        let Ledger {
            mut routes,
            mut findings,
        } = ledger;
        routes
            .retain(|route| self.preset.given.contains(&route.key) || route.fate == Fate::Refused);
        routes.sort();
        let lineage = &self.preset.lineage;
        // Without a base, whatever it would have given is missing too, which is only noise.
        findings.retain(|finding| !lineage.is_broken() || lineage.findings().contains(finding));
        findings.sort_by_key(|finding| finding.severity);
        Self {
            routes,
            findings,
            ..self
        }
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_error())
    }

    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    pub fn target(&self) -> Target {
        self.preset.export.to
    }
}
