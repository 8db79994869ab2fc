//! The kubelet settings of a group, wherever they were given, from the weakest to the strongest.

use super::{Cell, NodeGroup, UserDataForm};
use crate::boot::Actor;
use crate::eks::kubelet::{self, CLUSTER_DNS, LABELS, MAX_PODS, Names, TAINTS};
use crate::eks::label::Label;
use crate::eks::{AmiMode, Os, Target};
use crate::node::Words;
use crate::node::kubelet::{Setting, Via};
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{json, text, unknown};

impl NodeGroup {
    /// Each list of kubelet flags, as words with their places.
    pub fn flag_lists(&self) -> Vec<(Actor, Words)> {
        let of_config = |piece: &Piece| {
            let flags = piece.body().get("kubelet.flags").items();
            (piece.author(), flags.iter().flat_map(words).collect())
        };
        let mut lists: Vec<_> = self
            .data
            .of_kind(PieceKind::NodeConfig)
            .map(of_config)
            .collect();
        lists.extend(
            self.calls()
                .iter()
                .map(|call| (call.piece.author(), call.kubelet_words())),
        );
        lists.push((Actor::You, words(self.field(Key::KubeletArgs))));
        lists.push((Actor::You, words(&self.opened.kubelet_flags)));
        lists
    }

    /// The kubelet configs that are given outside a NodeConfig.
    pub fn kubelet_configs(&self) -> impl Iterator<Item = &Tree> {
        [self.field(Key::KubeletConfig), &self.opened.kubelet_config].into_iter()
    }

    pub fn settings(&self, cell: Cell) -> Vec<Setting> {
        let mut all = self.settings_of_configs();
        all.extend(self.settings_of_fields());
        all.extend(self.supplied_max_pods(cell));
        for (actor, words) in self.flag_lists() {
            for (at, name, value) in kubelet::pair_up(&words).into_iter().flatten() {
                let flag = Setting::of_text(&name, value.unwrap_or_default(), Via::Flag);
                all.push(flag.given_by(actor).typed_at(at.clone()));
            }
        }
        all.retain(|setting| !unknown::is_in(&setting.name));
        all.sort_by_key(|setting| setting.via);
        all
    }

    pub(super) fn has_unknown_settings(&self) -> bool {
        let lists = self.flag_lists();
        let mut words = lists.iter().flat_map(|(_, words)| words);
        let in_parts = self
            .data
            .of_kind(PieceKind::NodeConfig)
            .map(|piece| piece.body().get("kubelet.config"));
        let mut configs = in_parts.chain(self.kubelet_configs());
        words.any(|(_, word)| unknown::is_whole(word))
            || configs.any(|config| {
                config.is_unknown() || config.entries().iter().any(|(key, _)| unknown::is_in(key))
            })
            || self.calls().iter().any(|call| call.is_open)
    }

    fn settings_of_configs(&self) -> Vec<Setting> {
        let mut all = Vec::new();
        for piece in self
            .data
            .pieces
            .iter()
            .filter(|piece| piece.is_typed() || piece.is_from_eks)
        {
            let mut add = |names, node: &Tree| {
                let actor = if node.at.is_some() {
                    piece.author()
                } else {
                    Actor::Tool(self.tool.label())
                };
                all.push(Setting::of_tree(names, node, Via::Config).given_by(actor));
            };
            // An empty value is how YAML leaves a key out.
            let config = piece.body().get("kubelet.config").entries().iter();
            for (key, node) in config.filter(|(_, value)| !matches!(value.data, Data::Null)) {
                add(Names::of_config(key), node);
            }
            for (key, node) in piece.body().key("kubernetes").entries() {
                if let Some(names) = Names::of_bottlerocket(key) {
                    add(names, node);
                }
            }
        }
        all
    }

    fn settings_of_fields(&self) -> Vec<Setting> {
        let mut all = Vec::new();
        for (key, value) in self.kubelet_configs().flat_map(Tree::entries) {
            all.push(Setting::of_tree(Names::of_config(key), value, Via::Field));
        }

        for (key, flag) in [(Key::MaxPods, MAX_PODS), (Key::ClusterDnsIp, CLUSTER_DNS)] {
            for value in self.field(key).each() {
                all.push(Setting::of_tree(Names::of_flag(flag), value, Via::Field));
            }
        }

        for call in self.calls() {
            if let Some(dns) = call.argument("bootstrap.cluster-dns-ip") {
                let address = dns.value.as_deref().unwrap_or_default();
                let setting = Setting::of_text(CLUSTER_DNS, address, Via::Field);
                all.push(
                    setting
                        .given_by(call.piece.author())
                        .typed_at(call.place_of(dns)),
                );
            }
        }

        all.extend(self.labels_and_taints());
        all
    }

    /// The group's own labels and taints, as the flags that would give them.
    fn labels_and_taints(&self) -> Vec<Setting> {
        let labels = self.field(Key::Labels);
        let mut spelt_labels = Vec::new();
        for (key, value) in labels.entries() {
            let value = &json::bare(&value.to_json());
            spelt_labels.push(Label { key, value }.to_string());
        }

        let taints = self.field(Key::Taints);
        let spelt_taints = text::join(taints.items().iter().map(Tree::str), ",");

        let mut settings = vec![
            Setting::of_text(LABELS, &spelt_labels.join(","), Via::Field)
                .typed_at(labels.at.clone()),
            Setting::of_text(TAINTS, &spelt_taints, Via::Field).typed_at(taints.at.clone()),
        ];
        settings.retain(|setting| !setting.value.is_empty());
        settings
    }

    /// Where the group has no field for it, these two work it out.
    fn supplied_max_pods(&self, cell: Cell) -> Option<Setting> {
        let is_given = self.field(Key::MaxPods).is_set()
            || self.field(Key::KubeletConfig).key("maxPods").is_set();
        let is_patched = self.opened.kubelet_flags.is_set();
        let (actor, via) = match (self.tool, cell) {
            _ if is_given => return None,
            (Target::Karpenter, _) if self.data.form == UserDataForm::Assembled => {
                (Actor::Tool("Karpenter"), Via::Field)
            }
            (_, (Os::Al2, AmiMode::Managed)) if !self.is_merged && !is_patched => {
                (Actor::Eks, Via::Flag)
            }
            _ => return None,
        };
        Some(Setting::of_text(MAX_PODS, "its own figure", via).given_by(actor))
    }
}

fn words(item: &Tree) -> Words {
    let text = item.text();
    let (mut words, mut end) = (Words::new(), 0);
    for word in text.split_whitespace() {
        let start = end + text[end..].find(word).unwrap_or(0);
        end = start + word.len();
        words.push((
            text.place_of(start..end).or(item.at.clone()),
            word.replace(['"', '\''], ""),
        ));
    }
    words
}
