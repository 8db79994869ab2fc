//! Gives each entry of an export its origin: a field, one of the plan's texts, or scaffolding. The
//! entry's row in the tool's table says which.

use std::collections::{HashMap, VecDeque};

use super::meaning::{EntryContext, EntryPreview};
use crate::eks::Target;
use crate::eks::kubelet::{CLUSTER_DNS, LABELS, MAX_PODS, TAINTS};
use crate::export::job::{ExportJob, render_without_variables};
use crate::export::output::{Body, Output};
use crate::export::terraform::RootModuleBuilder;
use crate::export::{
    cloudformation, eksctl, karpenter, templatefile, terraform, terraform_aws_eks,
};
use crate::finding::KeyPath;
use crate::plan::{Hole, SIGNATURE_CAPTION, Text, given_paths};
use crate::preset::{Key, Preset};
use crate::syntax::entry::{self, EntryRole};
use crate::syntax::template::{Packing, Purpose, TextOrigin};
use crate::tools::ToolKeyTable;
use crate::tools::key::{PreviewStyle, ToolKey};

/// Returns the exported text with each piece labelled by where it came from: a preset field, one of
/// the operator's scripts, or nodesmith's boilerplate. The wizard's preview folds by these labels.
pub fn text_with_origins(output: Output, job: ExportJob) -> Text {
    match job.delivery.target {
        // The planner has already labelled raw user data.
        Target::UserData | Target::Templatefile => job.user_data(),
        Target::UserDataBase64 => {
            let purpose = "Base64, shown decoded";
            let origin = TextOrigin::wrapper(purpose, job.user_data(), Packing::Encoded);
            Text::from(output.text).with_origin(origin)
        }
        _ => mark_header(output.header, &job).then(mark_entries(output.body, job)),
    }
}

/// Labels `header`, the comment at the top of a tool's file, as boilerplate that is linked to the
/// preset fields that it shows.
fn mark_header(header: String, job: &ExportJob) -> Text {
    let shown_fields: &[Key] = if job.delivery.target == Target::Cloudformation {
        // The deploy command in this header names the region and the stack.
        &[Key::Description, Key::Region, Key::GroupName]
    } else {
        &[Key::Description]
    };
    let purpose = Purpose::new(SIGNATURE_CAPTION, given_paths(job.preset, shown_fields));
    Text::from(header).tagged_as_scaffolding(purpose)
}

/// Returns the YAML or HCL `body` of an export as text, with each entry labelled by where it came
/// from.
fn mark_entries(body: Body, mut job: ExportJob) -> Text {
    // The exporter queued its scripts in file order, so each entry that holds one takes the next.
    let mut embedded_texts = VecDeque::from(std::mem::take(&mut job.embedded_texts));
    // Several entries can have the same path of `names`, as the `tag` blocks of a resource do. They
    // are told apart by how many came earlier.
    let mut times_seen: HashMap<String, usize> = HashMap::new();

    entry::with_origins(&body.into_parts(), &mut |names| {
        let count = times_seen.entry(names.join("\n")).or_default();
        let context = EntryContext {
            names,
            occurrence: *count,
        };
        *count += 1;

        match preview_of_entry(&job, context) {
            Some(EntryPreview::Role(role)) => Some(role),
            Some(EntryPreview::EmbeddedText) => {
                embedded_texts.pop_front().map(EntryRole::EmbedsText)
            }
            Some(EntryPreview::ValueOfFields(sources)) if !sources.is_empty() => {
                Some(EntryRole::WhollyFrom(TextOrigin::Value(sources)))
            }
            // No ordinary field produced this entry, so it may have come from the `extra` table.
            Some(EntryPreview::ValueOfFields(_)) | None => role_of_extra_key(job.preset, names),
        }
    })
}

/// Returns what the wizard's preview shows for a value that the tool fills in later: the tool's
/// expression, such as `${cluster_name}`, or else a placeholder such as `<cluster.name>`.
pub fn hole_as_shown(hole: &Hole, preset: &Preset) -> String {
    let expression = match preset.export.target {
        Target::Templatefile => Some(templatefile::expression(hole)),
        Target::Cloudformation => cloudformation::parameter_for(hole, preset),
        target if target.is_terraform() => {
            Some(RootModuleBuilder::new(preset).expression_for_hole(hole))
        }
        _ => None,
    };
    match expression {
        Some(expression) => format!("${{{expression}}}"),
        None => render_without_variables(&Text::hole(hole.clone())),
    }
}

/// Decides how the wizard's preview shows one YAML or HCL entry of the export. The exporter's
/// special cases come first, and then the tool's table of keys in `src/tools`. Returns `None` if
/// neither knows the entry.
fn preview_of_entry(job: &ExportJob, context: EntryContext) -> Option<EntryPreview> {
    let target = job.delivery.target;
    let special = match target {
        Target::Eksctl => eksctl::special_entry_preview(job, context),
        Target::Karpenter => karpenter::special_entry_preview(job, context),
        Target::Cloudformation => cloudformation::special_entry_preview(job, context),
        Target::Terraform | Target::Cloudposse => terraform::special_entry_preview(job, context),
        Target::TerraformAwsEks => terraform_aws_eks::special_entry_preview(job, context),
        _ => None,
    };
    if special.is_some() {
        return special;
    }

    let key = ToolKeyTable::of(target).key_at(context.names, job.preset)?;
    Some(preview_of_tool_key(job, key))
}

/// Decides how the wizard's preview shows the tool's `key`, from the key's `PreviewStyle`.
fn preview_of_tool_key(job: &ExportJob, key: &ToolKey) -> EntryPreview {
    let preset = job.preset;
    match key.preview {
        PreviewStyle::UserData => EntryPreview::EmbeddedText,
        PreviewStyle::Folded(phrase) => EntryPreview::folded(preset, phrase, &key.fields()),
        PreviewStyle::FoldedUnlessSet(phrase) if key.field.is_some() => {
            EntryPreview::folded_unless_set(preset, phrase, &key.fields())
        }
        // A key with no field of its own is a block, whose inner entries decide what is shown.
        PreviewStyle::FoldedUnlessSet(phrase) => EntryPreview::Role(EntryRole::Boilerplate(phrase)),
        PreviewStyle::Lines => EntryPreview::ValueOfFields(sources_of(job, key)),
    }
}

/// Returns the preset's fields that the value of the tool's `key` came from. A kubelet setting can
/// come from several, such as `labels` and `kubelet-args`, so those are looked up in the plan.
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

/// Links a YAML or HCL entry to the preset's `extra` table, if it was copied from there. `names` is
/// the entry's path in the export. Returns `None` for any other entry.
fn role_of_extra_key(preset: &Preset, names: &[&str]) -> Option<EntryRole<Hole>> {
    let (path, extra) = preset.export.extra.as_ref()?;
    let name = *names.last()?;
    if !extra.contains_key(name) {
        return None;
    }
    Some(EntryRole::WhollyFrom(TextOrigin::Value(vec![
        path.key(name),
    ])))
}
