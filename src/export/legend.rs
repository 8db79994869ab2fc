//! What each entry of a tool's file is: a field's value, one of the plan's texts, or scaffolding.

mod cloudformation;
mod eksctl;
mod instance_manager;
mod karpenter;
mod terraform;

use super::cloudformation::parameter_for;
use super::job::{ExportJob, literal};
use super::templatefile;
use super::terraform::Root;
use crate::eks::Target;
use crate::finding::KeyPath;
use crate::plan::{Hole, LABELS, Plan, SIGNS, TAINTS, Text, given_paths};
use crate::preset::{Key, Preset};
use crate::syntax::layout::{self, EntryRole, Language};
use crate::syntax::origin::{Packing, Purpose, TextOrigin};

/// The fields that choose the AMI between them.
const IMAGE: &[Key] = &[
    Key::AmiRelease,
    Key::Release,
    Key::Variant,
    Key::Architecture,
];
const IAM_ROLE: &str = "the nodes' IAM role";

/// Entries are named by the end of their path, such as `metadata.name`, so that a fragment has the
/// same legend as a whole file. The first name that fits counts. A name that stands several times
/// in a row describes as many entries in their order, and the last of them any further ones.
struct Legend<'a> {
    preset: &'a Preset,
    plan: &'a Plan,
    entries: Vec<(String, Meaning)>,
    /// The plan's texts that are still to come in the file.
    placed: std::vec::IntoIter<Text>,
}

#[derive(Clone)]
enum Meaning {
    Role(EntryRole<Hole>),
    /// It is the tool's own, as is a field that is left at its default.
    Frame,
    PlacedText,
}

/// `written`, which the job's exporter wrote, with the origin of each piece.
pub fn mark(written: &str, job: ExportJob) -> Text {
    let (describe, language): (fn(&mut Legend), _) = match job.delivery.target {
        Target::UserData | Target::Templatefile => return job.user_data(),
        Target::UserDataBase64 => {
            let purpose = "base64, shown decoded";
            let origin = TextOrigin::wrapper(purpose, job.user_data(), Packing::Encoded);
            return Text::from(written).with_origin(origin);
        }
        Target::Eksctl => (eksctl::describe, Language::Yaml),
        Target::Terraform => (terraform::resources, Language::Hcl),
        Target::TerraformAwsEks => (terraform::aws_eks_module, Language::Hcl),
        Target::Cloudposse => (terraform::cloudposse_module, Language::Hcl),
        Target::Cloudformation => (cloudformation::describe, Language::Yaml),
        Target::InstanceManager => (instance_manager::describe, Language::Yaml),
        Target::Karpenter => (karpenter::describe, Language::Yaml),
    };
    let ExportJob {
        preset,
        plan,
        placed,
        ..
    } = job;
    let mut legend = Legend {
        preset,
        plan,
        entries: Vec::new(),
        placed: placed.into_iter(),
    };
    describe(&mut legend);
    if let Some((path, extra)) = &preset.export.extra {
        extra
            .keys()
            .for_each(|name| legend.value(name, vec![path.key(name)]));
    }
    legend.fold(layout::HEADER, SIGNS, &[Key::Description]);
    layout::mark(written, language, &mut |path| legend.role(path))
}

/// What stands for a hole in the export, or for the expression that fills it.
pub fn spell(hole: &Hole, preset: &Preset) -> String {
    let expression = match preset.export.to {
        Target::Templatefile => Some(templatefile::expression(hole)),
        Target::Cloudformation => parameter_for(hole, preset),
        target => target.is_terraform().then(|| Root::new(preset).value(hole)),
    };
    expression.map_or_else(
        || literal(&Text::hole(hole.clone())),
        |inner| format!("${{{inner}}}"),
    )
}

impl Legend<'_> {
    fn add(&mut self, name: &str, meaning: Meaning) {
        self.entries.push((name.to_owned(), meaning));
    }

    fn whole(&mut self, name: &str, origin: TextOrigin<Hole>) {
        self.add(name, Meaning::Role(EntryRole::Whole(origin)));
    }

    fn value(&mut self, name: &str, sources: Vec<KeyPath>) {
        if sources.is_empty() {
            self.add(name, Meaning::Frame)
        } else {
            self.whole(name, TextOrigin::Value(sources))
        }
    }

    fn fields(&mut self, entries: &[(&str, &[Key])]) {
        for (name, keys) in entries {
            self.value(name, given_paths(self.preset, keys));
        }
    }

    /// An entry that folds while none of `keys` is set.
    fn field_or_fold(&mut self, name: &str, keys: &[Key], phrase: &str) {
        match given_paths(self.preset, keys) {
            sources if sources.is_empty() => self.fold(name, phrase, &[]),
            sources => self.value(name, sources),
        }
    }

    /// An entry that holds a kubelet setting, which several fields can give.
    fn kubelet_setting(&mut self, name: &str, flag: &str) {
        self.value(name, self.plan.sources.of_flag(flag));
    }

    fn labels_and_taints(&mut self, labels: &str, taints: &str) {
        self.kubelet_setting(labels, LABELS);
        self.kubelet_setting(taints, TAINTS);
    }

    /// Scaffolding that folds even where `keys` shape it.
    fn fold(&mut self, name: &str, phrase: &str, keys: &[Key]) {
        let purpose = Purpose::new(phrase, given_paths(self.preset, keys));
        self.whole(name, TextOrigin::Scaffolding(purpose));
    }

    /// Entries that fold unless they hold something of the operator's.
    fn blocks(&mut self, entries: &[(&str, &'static str)]) {
        for (name, phrase) in entries {
            self.add(name, Meaning::Role(EntryRole::Block(phrase)));
        }
    }

    /// An entry that holds the next of the texts that the exporter placed.
    fn placed_text(&mut self, name: &str) {
        self.add(name, Meaning::PlacedText);
    }

    fn role(&mut self, path: &[&str]) -> Option<EntryRole<Hole>> {
        if let Some(setting) = eksctl::below_settings(path) {
            return self
                .plan
                .origin_of_setting(self.preset, setting)
                .map(EntryRole::Whole);
        }
        let position = self
            .entries
            .iter()
            .position(|(name, _)| ends_in(path, name))?;
        let (name, meaning) = &self.entries[position];
        let meaning = if self
            .entries
            .get(position + 1)
            .is_some_and(|(next, _)| next == name)
        {
            self.entries.remove(position).1
        } else {
            meaning.clone()
        };
        match meaning {
            Meaning::Role(role) => Some(role),
            Meaning::Frame => None,
            Meaning::PlacedText => self.placed.next().map(EntryRole::Holds),
        }
    }
}

fn ends_in(path: &[&str], name: &str) -> bool {
    let mut keys = path.iter().rev();
    path.last().is_some_and(|last| name.ends_with(last))
        && name.rsplit('.').all(|wanted| keys.next() == Some(&wanted))
}
