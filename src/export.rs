//! Turns a preset's document into the text for one target, and into the findings that go with it.
//!
//! Each target has a file with an [`Exporter`], which is a pair of functions:
//!
//! 1. `delivery` says how the target gets things to a node. The preset is planned for that.
//! 2. `write` puts the plan into the target's syntax. It works on an [`ExportJob`], whose ledger
//!    records where each field of the preset went.
//!
//! The result is a *sketch*. It becomes a finished export once the rules have reviewed its node.
//!
//! `job.rs`, `group.rs`, `role.rs`, `rows.rs` and `extra.rs` hold the steps that exporters share.
//! `size.rs` checks that the user data fits, `applying.rs` and `manager.rs` say what applying the
//! export does, and `outline.rs` folds it for the wizard's preview.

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

pub use applying::ApplyInstructions;
pub use job::is_header_line;
pub use outline::{ExportOutline, OutlineLine, export_unlinted_with_outline};
pub use output::Body;
pub use size::Size;

use crate::syntax::hcl::Expressions;
use std::collections::HashSet;

use crate::boot::Step;
use crate::eks::Target;
use crate::finding::{self, Finding, KeyPath, Rule, message};
use crate::node::Node;
use crate::plan::{self, ClusterValueOrigin, Delivery, Fate, FieldFate, Ledger};
use crate::preset::{self, Document, FieldScope, Key, Preset, SetupItem, Waivers};
use crate::rules::{self, AskBash};
use job::ExportJob;
use output::Output;

/// The text that a preset gives for one target, with all that was found out while writing it.
#[derive(Clone, Debug)]
pub struct Export {
    /// The preset that was exported. Its `export` table names the target and its options.
    pub preset: Preset,
    /// The exported text. While there are errors, it holds only as much as can be shown.
    pub text: String,
    pub findings: Vec<Finding>,
    /// These record what became of each field of the preset.
    pub field_fates: Vec<FieldFate>,
    pub boot_order: Vec<Step>,
    pub size: Size,
    /// The node with its settings but without its scripts, which are slow to parse.
    node_without_scripts: Node<'static>,
}

/// The two functions that make up one target.
struct Exporter {
    /// Says how the target gets things to a node. An error means that the tool cannot express the
    /// preset's OS and AMI mode at all.
    delivery: fn(&Preset) -> Result<Delivery, Finding>,
    /// Writes the job's plan in the target's syntax.
    write: fn(&mut ExportJob) -> Output,
}

/// Returns the exporter for `target`. An export into an existing node group has to match how that
/// group's nodes are bootstrapped, so `bootstrapper` may select a variant of the usual exporter.
fn exporter_for(target: Target, bootstrapper: Bootstrapper) -> Exporter {
    match bootstrapper {
        Bootstrapper::AsInAWholeExport => usual_exporter(target),
        Bootstrapper::UserDataInCustomFamily => karpenter::FOR_A_CUSTOM_FAMILY,
        Bootstrapper::TerraformModule => terraform_aws_eks::WITH_MODULE_BOOTSTRAP,
        Bootstrapper::WithoutLookUps => Exporter {
            delivery: delivery_without_look_ups,
            ..usual_exporter(target)
        },
    }
}

fn usual_exporter(target: Target) -> Exporter {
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

/// Exports a preset for the target that it names, such as eksctl or Terraform, and runs the lint
/// rules on the result.
pub fn export(document: &Document) -> Export {
    export_ignoring(document, &[], AskBash::InDoubt)
}

/// Exports like [`export`], but drops the findings of the rules in `ignored`. `ask_bash` decides
/// when the real bash is run to check a script's syntax. The preset is first merged with any
/// presets that it `extends`.
pub fn export_ignoring(document: &Document, ignored: &[Rule], ask_bash: AskBash) -> Export {
    let document = &*document.merged();
    let unlinted = export_without_linting(document);
    let lint_findings = rules::review(&unlinted.node(), ask_bash);
    unlinted.with_lint_findings(lint_findings, &Waivers::of_preset(document, ignored))
}

/// Exports a preset, and runs the lint rules on its settings but not on its scripts. Parsing
/// scripts is slow, so this is the version to call when trying many values.
pub fn export_without_scripts(document: &Document) -> Export {
    let unlinted = export_without_linting(document);
    let lint_findings = rules::review(&unlinted.node_without_scripts, AskBash::Never);
    unlinted.with_findings(lint_findings)
}

/// Exports a preset without running the lint rules, which take most of the time. Any error in the
/// result means that the preset is invalid, or that the text is missing something it asks for.
pub fn export_without_linting(document: &Document) -> Export {
    let (unlinted, ()) = export_unlinted_and_extract(
        preset::lower(document),
        Bootstrapper::AsInAWholeExport,
        BootstrapCallAuthor::Export,
        |_, _| (),
    );
    unlinted
}

/// The pieces of a fragment, which is an export of only those keys that go into an existing node
/// group. A caller needs them to merge the fragment into the user's file.
#[derive(Default)]
pub struct FragmentParts {
    /// The fragment's keys, in the tool's syntax.
    pub body: Body,
    /// The texts that have to reach the node. Each is split at the placeholders that the tool fills
    /// in later.
    pub texts: Vec<Vec<String>>,
    /// The addresses of the Terraform variables and data sources that the fragment refers to.
    pub outside_references: Vec<String>,
    /// The script that runs before the bootstrap. It is `None` if the tool fills in a part of it.
    pub script: Option<String>,
    /// The NodeConfig or Bottlerocket's TOML. It is `None` if the tool fills in a part of it.
    pub settings: Option<String>,
    /// The placeholders in the script and the settings stand for this Terraform code.
    pub expressions: Expressions,
}

/// Who writes the call of the bootstrap, or its arguments, for the group that a fragment goes into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BootstrapCallAuthor {
    /// The export does, if the group needs one.
    Export,
    /// The group's hand-written user data does, so the export adds to a call that it cannot see.
    User,
}

/// Who bootstraps the nodes of the group that a fragment goes into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bootstrapper {
    /// The nodes are bootstrapped as they are in a whole export of the same preset.
    AsInAWholeExport,
    /// The user data bootstraps them, since the group is a Karpenter class with
    /// `amiFamily: Custom`.
    UserDataInCustomFamily,
    /// terraform-aws-eks bootstraps them, since the group has `enable_bootstrap_user_data` on.
    TerraformModule,
    /// The nodes are bootstrapped as in a whole export, but Terraform looks nothing up, since the
    /// root module has no cluster to ask.
    WithoutLookUps,
}

/// Exports a preset as a fragment (keys for an existing node group), and also returns the pieces
/// needed to merge those keys into the user's file. `ignored` lists the rules to waive.
///
/// The last two arguments describe the existing group. `bootstrapper` says who bootstraps its
/// nodes, and `call_author` says whether its hand-written user data already calls the bootstrap.
pub fn export_with_parts(
    document: &Document,
    ignored: &[Rule],
    bootstrapper: Bootstrapper,
    call_author: BootstrapCallAuthor,
) -> (Export, FragmentParts) {
    let document = &*document.merged();
    let (unlinted, parts) = export_unlinted_and_extract(
        preset::lower(document),
        bootstrapper,
        call_author,
        fragment_parts,
    );

    let lint_findings = rules::review(&unlinted.node(), AskBash::InDoubt);
    let export = unlinted.with_lint_findings(lint_findings, &Waivers::of_preset(document, ignored));
    (export, parts)
}

/// Collects from a finished export what is needed to merge it into an existing file.
fn fragment_parts(output: Output, job: ExportJob) -> FragmentParts {
    let expressions = &job.plan.expressions;
    let mut body = output.body;
    if let Body::Hcl(parts) = &mut body {
        expressions.restore_in_parts(parts);
    }

    // Each script or config is split at the values that the tool fills in later. After the merge,
    // the caller verifies the user's file by looking for the literal pieces in it.
    let mut literal_pieces_of_texts = Vec::new();
    for text in &job.embedded_texts {
        literal_pieces_of_texts.push(literal_pieces(text, expressions));
    }

    FragmentParts {
        body,
        texts: literal_pieces_of_texts,
        outside_references: job.outside_references,
        script: text_if_fully_known(&job.plan.script),
        settings: text_if_fully_known(&job.plan.config_text),
        expressions: expressions.clone(),
    }
}

/// Returns `text` as a string, or `None` if it has a value that the tool fills in later, such as
/// the cluster's endpoint.
fn text_if_fully_known(text: &plan::Text) -> Option<String> {
    if text.holes().next().is_some() {
        return None;
    }
    Some(text.fill(|_| String::new()))
}

/// Splits `text` at each value that the tool fills in later, and returns the pieces between them:
/// `a<cluster name>b` gives `["a", "b"]`.
fn literal_pieces(text: &plan::Text, expressions: &Expressions) -> Vec<String> {
    // NUL is a safe separator, because nodesmith encodes any script that contains one.
    let marked = text.fill(|_| "\0".to_owned());
    marked
        .split('\0')
        // The preset's own Terraform expressions are filled in later too.
        .flat_map(|piece| expressions.split(piece))
        .map(str::to_owned)
        .collect()
}

/// Returns the target's usual `Delivery`, but with look-ups turned off: a cluster value that the
/// preset omits, such as the endpoint, is not fetched through a Terraform data source.
fn delivery_without_look_ups(preset: &Preset) -> Result<Delivery, Finding> {
    let exporter = usual_exporter(preset.export.target);
    let delivery = (exporter.delivery)(preset)?;
    Ok(Delivery {
        cluster_value_origin: ClusterValueOrigin::Nowhere,
        ..delivery
    })
}

/// Plans the node and writes the target's text, for a preset and its findings as [`preset::lower`]
/// gives them. The lint rules are not run.
///
/// `bootstrapper` says who bootstraps the nodes, and `call_author` says whether the export or the
/// user's own text calls the bootstrap.
///
/// `extract` receives the exporter's output and final state, and its result is returned too. If the
/// tool cannot express the preset at all, the text is empty and that result is `T::default()`.
fn export_unlinted_and_extract<T: Default>(
    (preset, findings): (Preset, Vec<Finding>),
    bootstrapper: Bootstrapper,
    call_author: BootstrapCallAuthor,
    extract: impl FnOnce(Output, ExportJob) -> T,
) -> (Export, T) {
    // The ledger collects the findings, and a record of what became of each field.
    let mut ledger = Ledger::starting_with(findings);
    let exporter = exporter_for(preset.export.target, bootstrapper);
    let (delivery, refusal) = delivery_or_fallback(&exporter, &preset, call_author);
    let (plan, node_without_scripts) = plan::plan(&preset, &delivery, &mut ledger);
    let mut job = ExportJob::new(&preset, &delivery, &plan, &mut ledger);
    let size = size::measure(&mut job);

    let (text, extracted) = match refusal {
        Some(refusal) => {
            // Nothing is written, so no field may be reported as included in the export.
            ledger
                .field_fates
                .retain(|field_fate| field_fate.fate == Fate::Refused);
            ledger.report(refusal);
            (String::new(), T::default())
        }
        None => {
            let output = (exporter.write)(&mut job);
            let text = output.text_with_code_restored(&plan.expressions);
            let extracted = extract(output, job);
            account_for_unrecorded_fields(&preset, &mut ledger);
            refuse_lost_code(&preset, &text, &mut ledger);
            (text, extracted)
        }
    };

    let boot_order = plan.boot_order(preset.os, &delivery);
    let unlinted = Export {
        preset,
        text,
        findings: ledger.findings,
        field_fates: ledger.field_fates,
        boot_order,
        size,
        node_without_scripts,
    };
    (unlinted.tidied(), extracted)
}

/// Asks `exporter` how its tool gets the preset's settings to a node. If the tool cannot express
/// the preset at all, this returns a fallback to plan with, and the error that says why.
fn delivery_or_fallback(
    exporter: &Exporter,
    preset: &Preset,
    call_author: BootstrapCallAuthor,
) -> (Delivery, Option<Finding>) {
    match (exporter.delivery)(preset) {
        // The user's hand-written user data already calls the bootstrap, so the export must not.
        Ok(delivery) if call_author == BootstrapCallAuthor::User => {
            (delivery.for_hand_written_bootstrap(), None)
        }
        Ok(delivery) => (delivery, None),
        Err(refusal) => (fallback_delivery(preset), Some(refusal)),
    }
}

/// Returns plain Terraform's delivery, to use when the preset's own tool cannot express the preset.
/// Planning continues with this delivery, so that the operator sees all other problems in the same
/// run.
fn fallback_delivery(preset: &Preset) -> Delivery {
    // The tool's keys for labels and taints need no names, since this plan is never written.
    let labels_key = "";
    let taints_key = "";
    Delivery::raw(Target::Terraform, preset.mode).with_group_fields(labels_key, taints_key)
}

/// Exports the document, and returns only the text and the findings.
pub fn render(document: &Document) -> (String, Vec<Finding>) {
    let Export { text, findings, .. } = export(document);
    (text, findings)
}

/// Accounts for each field that the preset sets and no exporter recorded in `ledger`. A field that
/// this export does not need is recorded as such. Any other becomes an error, so that a bug in an
/// exporter cannot drop a setting silently.
fn account_for_unrecorded_fields(preset: &Preset, ledger: &mut Ledger) {
    for &key in &preset.given_fields {
        if ledger.has_fate_for(key) {
            continue;
        }

        match key.scope() {
            // These fields describe the preset or the export itself, so they have no destination.
            FieldScope::Meta => {}
            // The fields of a recipe, such as `recipes.proxy`, act together and share one record.
            FieldScope::Node if let Some(shared) = fate_of_recipe(key, ledger) => {
                ledger.record_fate(key, shared.fate, shared.detail)
            }
            FieldScope::Cluster => ledger.record_fate(
                key,
                Fate::NotNeeded,
                "this setting is used only for checks, and is not exported",
            ),
            FieldScope::Group if !preset.export.makes_a_node_group() => ledger.record_fate(
                key,
                Fate::NotNeeded,
                "this is a node group's setting, and the export creates no group",
            ),
            FieldScope::Group | FieldScope::Node => ledger.report(unwritten_field_error(key)),
        }
    }
}

/// Returns the error for the preset's field `key`, which the exporter neither wrote nor refused.
fn unwritten_field_error(key: Key) -> Finding {
    let message = message![
        "nodesmith does not know how to write ",
        key,
        " for this target"
    ];
    let finding = Finding::error(Rule::Unrouted, message);
    let help = "this is a bug in nodesmith: please report it, and export to another target for now";
    finding.help(help).at_key(key)
}

/// Reports an error for each Terraform expression in the preset, such as `{ expr = "var.size" }`,
/// that `ledger` records as exported although it is missing from the exported `text`. That happens
/// where nodesmith has to look inside a value in order to write it.
fn refuse_lost_code(preset: &Preset, text: &str, ledger: &mut Ledger) {
    // An export that already has an error is incomplete, so missing code would prove nothing.
    if ledger.findings.iter().any(Finding::is_error) {
        return;
    }

    let written_names: HashSet<_> = names_in(text).collect();
    for (path, value) in &preset.terraform.values_written_as_code {
        let mut expressions = preset.terraform.expressions.found_in(value);
        let is_all_written = expressions.all(|code| is_written(&code.expression, &written_names));
        if is_recorded_as_exported(path, ledger) && !is_all_written {
            let reason = "this field cannot be a Terraform expression, because nodesmith needs its actual value to write the export";
            ledger.refuse(
                path,
                reason,
                "replace the Terraform expression with a fixed value",
            );
        }
    }
}

/// Says whether the Terraform `code` appears in an export. `written_names` is the set of names in
/// the export's text. Only names are compared, because the export may lay the code out differently:
/// `var.size` counts as written if the set has both `var` and `size`.
fn is_written(code: &str, written_names: &HashSet<&str>) -> bool {
    names_in(code).all(|name| written_names.contains(name))
}

/// Says whether the preset field that contains `path` was exported in full. That is so if `ledger`
/// has at least one record for the field, and every such record is `Carried`.
fn is_recorded_as_exported(path: &KeyPath, ledger: &Ledger) -> bool {
    let Some(key) = Key::containing(path) else {
        return false;
    };
    let mut fates_of_field = ledger
        .field_fates
        .iter()
        .filter(|field_fate| field_fate.key == key);
    ledger.has_fate_for(key) && fates_of_field.all(|field_fate| field_fate.fate == Fate::Carried)
}

/// Splits Terraform code into its names and numbers.
fn names_in(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// Finds where the recipe that contains the field `key` was exported to. For `recipes.proxy.url`,
/// this returns the first record in `ledger` for any field of `recipes.proxy`. Returns
/// `None` if `key` is not in a recipe, or if the recipe has no record yet.
fn fate_of_recipe(key: Key, ledger: &Ledger) -> Option<FieldFate> {
    let recipe = SetupItem::containing(&key.path())?;
    ledger
        .field_fates
        .iter()
        .find(|field_fate| SetupItem::containing(&field_fate.key.path()) == Some(recipe))
        .cloned()
}

impl Export {
    /// Returns the model of the node that the lint rules check, including its parsed scripts.
    pub fn node(&self) -> Node<'static> {
        plan::with_scripts(self.node_without_scripts.clone(), &self.preset)
    }

    /// Adds `lint_findings` to an export made by [`export_without_linting`], and drops the findings
    /// that `waivers` cover. Errors from writing the export are kept even if waived.
    pub fn with_lint_findings(
        mut self,
        mut lint_findings: Vec<Finding>,
        waivers: &Waivers,
    ) -> Self {
        self.drop_waived_findings_except_errors(waivers);

        // A few errors from reading the preset, such as an unresolved `NEEDS YOU` comment, can be
        // waived like lint findings.
        lint_findings.extend(self.preset.waivable_errors.iter().cloned());
        lint_findings.retain(|finding| !waivers.waives(finding));
        // This shortens the list only if it is too long to read.
        finding::truncate_to_most_severe(&mut lint_findings);
        self.with_findings(lint_findings)
    }

    /// Drops the export's warnings and notes that `waivers` cover. An error that they cover stays,
    /// and its help is extended to say why.
    fn drop_waived_findings_except_errors(&mut self, waivers: &Waivers) {
        self.findings
            .retain(|finding| finding.is_error() || !waivers.waives(finding));
        for finding in &mut self.findings {
            if waivers.waives(finding) {
                let remark = "; this error cannot be waived, because the export would leave out something that the preset sets";
                finding.help = message![&finding.help, remark];
            }
        }
    }

    /// Adds findings to the export, and updates the record of what became of each field: an error,
    /// for example, marks its field as refused.
    fn with_findings(self, new_findings: Vec<Finding>) -> Self {
        let mut ledger = Ledger {
            field_fates: self.field_fates,
            findings: self.findings,
        };
        for finding in new_findings {
            ledger.report(finding);
        }

        let export = Self {
            field_fates: ledger.field_fates,
            findings: ledger.findings,
            ..self
        };
        export.tidied()
    }

    /// Prepares the export for display: sorts its findings and its records of where each field
    /// went, and drops those that would only be noise.
    fn tidied(mut self) -> Self {
        let preset = &self.preset;
        // A field that the operator did not set is worth listing only if it caused an error.
        self.field_fates.retain(|field_fate| {
            preset.given_fields.contains(&field_fate.key) || field_fate.fate == Fate::Refused
        });
        self.field_fates.sort();

        // If a preset that this one extends failed to load, its values all look missing. Report
        // only the failure to load.
        if preset.lineage.has_unreadable_base() {
            self.findings
                .retain(|finding| preset.lineage.findings().contains(finding));
        }
        self.findings.sort_by_key(|finding| finding.severity);
        self
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_error())
    }

    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    pub fn target(&self) -> Target {
        self.preset.export.target
    }
}
