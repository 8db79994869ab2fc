//! Gives each entry of an export its origin: a field, one of the plan's texts, or scaffolding. The
//! entry's row in the tool's table says which.

use std::collections::{HashMap, VecDeque};

use super::meaning::{EntryContext, Meaning};
use crate::eks::Target;
use crate::eks::kubelet::{CLUSTER_DNS, LABELS, MAX_PODS, TAINTS};
use crate::export::job::{ExportJob, literal};
use crate::export::output::Output;
use crate::export::terraform::ExportedRoot;
use crate::export::{
    cloudformation, eksctl, karpenter, templatefile, terraform, terraform_aws_eks,
};
use crate::finding::KeyPath;
use crate::plan::{Hole, SIGNATURE_CAPTION, Text, given_paths};
use crate::preset::{Key, Preset};
use crate::syntax::entry::{self, EntryRole};
use crate::syntax::template::{Packing, Purpose, TextOrigin};
use crate::tools::Tool;
use crate::tools::key::{PreviewStyle, ToolKey};

/// Returns the text of `output`, which the job's exporter made, with the origin of each piece.
pub fn mark(output: Output, mut job: ExportJob) -> Text {
    let header_fields: &[Key] = match job.delivery.target {
        Target::UserData | Target::Templatefile => return job.user_data(),
        Target::UserDataBase64 => {
            let purpose = "base64, shown decoded";
            let origin = TextOrigin::wrapper(purpose, job.user_data(), Packing::Encoded);
            return Text::from(output.text).with_origin(origin);
        }
        // The command in its header names the region and the stack.
        Target::Cloudformation => &[Key::Description, Key::Region, Key::GroupName],
        _ => &[Key::Description],
    };
    let purpose = Purpose::new(SIGNATURE_CAPTION, given_paths(job.preset, header_fields));
    let header = Text::from(output.header).scaffolding(purpose);

    let mut embedded_texts = VecDeque::from(std::mem::take(&mut job.embedded_texts));
    let mut times_seen: HashMap<String, usize> = HashMap::new();
    let body = entry::with_origins(&output.body.into_parts(), &mut |names| {
        let count = times_seen.entry(names.join("\n")).or_default();
        let context = EntryContext {
            names,
            earlier: *count,
        };
        *count += 1;

        match meaning_of(&job, context) {
            Some(Meaning::Role(role)) => Some(role),
            Some(Meaning::EmbeddedText) => embedded_texts.pop_front().map(EntryRole::Holds),
            Some(Meaning::Value(sources)) if !sources.is_empty() => {
                Some(EntryRole::Whole(TextOrigin::Value(sources)))
            }
            Some(Meaning::Value(_)) | None => passed_through(job.preset, names),
        }
    });
    header.then(body)
}

/// Returns what the outline shows for a hole: the expression that fills it, or a placeholder.
pub fn hole_as_shown(hole: &Hole, preset: &Preset) -> String {
    let expression = match preset.export.to {
        Target::Templatefile => Some(templatefile::expression(hole)),
        Target::Cloudformation => cloudformation::parameter_for(hole, preset),
        target if target.is_terraform() => Some(ExportedRoot::new(preset).value(hole)),
        _ => None,
    };
    match expression {
        Some(expression) => format!("${{{expression}}}"),
        None => literal(&Text::hole(hole.clone())),
    }
}

/// Says what an entry is. The exporter is asked first, about the few entries that no row can
/// describe, and then the tool's table of keys. Returns `None` if neither knows the entry.
fn meaning_of(job: &ExportJob, context: EntryContext) -> Option<Meaning> {
    let target = job.delivery.target;
    let special = match target {
        Target::Eksctl => eksctl::special_meaning(job, context),
        Target::Karpenter => karpenter::special_meaning(job, context),
        Target::Cloudformation => cloudformation::special_meaning(job, context),
        Target::Terraform | Target::Cloudposse => terraform::special_meaning(job, context),
        Target::TerraformAwsEks => terraform_aws_eks::special_meaning(job, context),
        _ => None,
    };
    if special.is_some() {
        return special;
    }

    let key = Tool::of(target).key_at(context.names, job.preset)?;
    Some(meaning_of_row(job, key))
}

/// Says what the entry for `key` is, by the preview style in its row of the tool's table.
fn meaning_of_row(job: &ExportJob, key: &ToolKey) -> Meaning {
    let preset = job.preset;
    match key.preview {
        PreviewStyle::UserData => Meaning::EmbeddedText,
        PreviewStyle::Folded(phrase) => Meaning::folded(preset, phrase, &key.fields()),
        PreviewStyle::FoldedUnlessSet(phrase) if key.field.is_some() => {
            Meaning::folded_unless_set(preset, phrase, &key.fields())
        }
        PreviewStyle::FoldedUnlessSet(phrase) => Meaning::Role(EntryRole::Block(phrase)),
        PreviewStyle::Lines => Meaning::Value(sources_of(job, key)),
    }
}

/// Returns the preset's fields that gave `key` its value. Several fields can give one setting of the
/// kubelet, and the plan knows which did.
fn sources_of(job: &ExportJob, key: &ToolKey) -> Vec<KeyPath> {
    let sources = &job.plan.kubelet_sources;
    match key.field {
        Some(Key::Labels) => sources.of_flag(LABELS),
        Some(Key::Taints) => sources.of_flag(TAINTS),
        Some(Key::MaxPods) => sources.of_flag(MAX_PODS),
        Some(Key::ClusterDnsIp) => sources.of_flag(CLUSTER_DNS),
        Some(Key::KubeletArgs) => sources.of_flags(&job.plan.tool_settings.flags),
        _ => given_paths(job.preset, &key.fields()),
    }
}

/// Returns the role of an entry that comes from the preset's `extra` table, or `None` for any other.
fn passed_through(preset: &Preset, names: &[&str]) -> Option<EntryRole<Hole>> {
    let (path, extra) = preset.export.extra.as_ref()?;
    let name = *names.last()?;
    if !extra.contains_key(name) {
        return None;
    }
    Some(EntryRole::Whole(TextOrigin::Value(vec![path.key(name)])))
}
