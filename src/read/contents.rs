//! All that was read out of one file.

use std::collections::HashSet;
use std::path::PathBuf;

use super::NodeGroup;
use super::file_names::has_terraform_extension;
use crate::finding::Finding;
use crate::node::PieceKind;

#[derive(Default)]
pub struct Contents {
    pub groups: Vec<NodeGroup>,
    /// Placeholder groups for collections such as `var.groups`, whose real members were found later
    /// and are in `groups`.
    pub superseded_placeholders: Vec<NodeGroup>,
    /// These findings are about the file as a whole, and not about one group.
    pub findings: Vec<Finding>,
    /// The file itself shows that it is for EKS nodes.
    pub is_for_eks: bool,
    /// The other files that this file pulls in, such as templates and modules.
    pub included_files: Vec<PathBuf>,
    /// The file's text, with any base64 and gzip taken off.
    pub text: String,
}

impl Contents {
    /// Returns every group that is to be checked, each followed by its other scenarios: the same
    /// group as read with other variable defaults or other branches of a condition.
    pub fn scenarios(&self) -> impl Iterator<Item = &NodeGroup> {
        let groups = self.groups.iter().chain(&self.superseded_placeholders);
        groups.flat_map(NodeGroup::scenarios)
    }

    /// Applies `change` to every group, and to each alternative scenario of every group.
    pub(super) fn change_each_scenario(&mut self, mut change: impl FnMut(&mut NodeGroup)) {
        for group in self
            .groups
            .iter_mut()
            .chain(&mut self.superseded_placeholders)
        {
            group.other_scenarios.iter_mut().for_each(&mut change);
            change(group);
        }
    }

    /// Replaces `included_files` with the other files that count as parts of the file `file_name`:
    /// the Terraform files of the modules that it calls, and any file other than Terraform or
    /// Terragrunt that supplied a group or its user data.
    pub(super) fn keep_used_includes(&mut self, file_name: &str) {
        let mut sources = HashSet::new();
        for group in self.scenarios() {
            for piece in group.user_data.pieces.iter().chain(&group.dropped_inputs) {
                sources.extend(piece.text.places().map(|place| place.file.name.as_str()));
            }
            if let Some(declaration) = &group.at {
                sources.insert(declaration.file.name.as_str());
            }
        }

        // A Terraform or Terragrunt file that only supplied some text, such as a local, may have
        // groups of its own. So it is not treated as a part of this file.
        sources.retain(|source| !has_terraform_extension(source) && !source.ends_with(".hcl"));
        // The Terraform files of called modules are parts of this file, so they stay in the list.
        let included = self.included_files.iter().filter_map(|path| path.to_str());
        let files_of_called_modules = included.filter(|path| has_terraform_extension(path));
        sources.extend(files_of_called_modules);

        sources.remove(file_name);
        self.included_files = sources.into_iter().map(PathBuf::from).collect();
    }

    /// Says whether this file could be an unfinished nodesmith preset: it is named `.toml`, but is
    /// not Bottlerocket settings or any other EKS user data.
    pub fn may_be_a_preset(&self, name: &str) -> bool {
        let mut groups = self.groups.iter();
        name.ends_with(".toml")
            && !self.is_for_eks
            && !groups.any(|group| group.user_data.has_kind(PieceKind::BottlerocketSettings))
    }
}
