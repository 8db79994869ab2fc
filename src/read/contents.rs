//! All that was read out of one file.

use std::collections::HashSet;
use std::path::PathBuf;

use super::NodeGroup;
use super::file_names::is_configuration;
use crate::finding::Finding;
use crate::node::PieceKind;

#[derive(Default)]
pub struct Contents {
    pub groups: Vec<NodeGroup>,
    /// Each stood for an unknown collection, whose members are now among the groups.
    pub superseded: Vec<NodeGroup>,
    /// About the file as a whole.
    pub findings: Vec<Finding>,
    /// Whether the file itself shows that it is for EKS nodes.
    pub is_for_eks: bool,
    /// The files that it pulls in.
    pub included: Vec<PathBuf>,
    /// Its own text, decoded.
    pub text: String,
}

impl Contents {
    /// Every group that is to be judged, each before its other versions.
    pub fn versions(&self) -> impl Iterator<Item = &NodeGroup> {
        let groups = self.groups.iter().chain(&self.superseded);
        groups.flat_map(|group| [group].into_iter().chain(&group.other_versions))
    }

    pub(super) fn each_version(&mut self, mut change: impl FnMut(&mut NodeGroup)) {
        for group in self.groups.iter_mut().chain(&mut self.superseded) {
            group.other_versions.iter_mut().for_each(&mut change);
            change(group);
        }
    }

    /// Keeps as included the modules that were called, and the files that some group has text from.
    pub(super) fn settle_included(&mut self, name: &str) {
        let pieces = self
            .versions()
            .flat_map(|group| group.data.pieces.iter().chain(&group.dropped));
        let places = pieces.flat_map(|piece| piece.text.places());
        let places = places.chain(self.versions().filter_map(|group| group.at.as_ref()));
        let sources: HashSet<_> = places.map(|at| at.file.name.as_str()).collect();
        let is_terraform = |path: &&str| is_configuration(path);
        let modules = self
            .included
            .iter()
            .filter_map(|path| path.to_str())
            .filter(is_terraform);
        let others = sources
            .into_iter()
            .filter(|own| !is_terraform(own) && !own.ends_with(".hcl"));
        let included: HashSet<_> = others.chain(modules).filter(|own| *own != name).collect();
        self.included = included.into_iter().map(PathBuf::from).collect();
    }

    /// A preset that lacks its first keys is better told so than taken for user data.
    pub fn may_be_a_preset(&self, name: &str) -> bool {
        let has_settings =
            |group: &NodeGroup| group.data.of_kind(PieceKind::Settings).next().is_some();
        name.ends_with(".toml") && !self.is_for_eks && !self.groups.iter().any(has_settings)
    }
}
