//! The kubelet settings of a group, wherever they were given, from the weakest to the strongest.

use super::{Cell, Form, Group};
use crate::boot::Actor;
use crate::eks::kubelet::{self, Names};
use crate::eks::{AmiMode, Os, Target};
use crate::node::Words;
use crate::node::kubelet::{Setting, Via};
use crate::node::{Kind, Piece};
use crate::preset::Key;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{json, text, unknown};

impl Group {
    /// Each list of kubelet flags, as words with their places.
    pub fn flag_lists(&self) -> Vec<(Actor, Words)> {
        let of_config = |piece: &Piece| {
            let flags = piece.body().get("kubelet.flags").items();
            (piece.author(), flags.iter().flat_map(words).collect())
        };
        let mut lists: Vec<_> = self.data.of_kind(Kind::NodeConfig).map(of_config).collect();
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
                all.push(
                    Setting::spelt(&name, value.unwrap_or_default(), Via::Flag, actor)
                        .typed_at(at.clone()),
                );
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
            .of_kind(Kind::NodeConfig)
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
                all.push(Setting::new(names, node, Via::Config, actor));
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
        let field =
            |flag, node: &Tree, actor| Setting::new(Names::of_flag(flag), node, Via::Field, actor);
        let config = |(key, node): &(String, Tree)| {
            Setting::new(Names::of_config(key), node, Via::Field, Actor::You)
        };
        let mut all: Vec<_> = self
            .kubelet_configs()
            .flat_map(Tree::entries)
            .map(config)
            .collect();
        for (key, flag) in [
            (Key::MaxPods, "max-pods"),
            (Key::ClusterDnsIp, "cluster-dns"),
        ] {
            all.extend(
                self.field(key)
                    .each()
                    .iter()
                    .map(|node| field(flag, node, Actor::You)),
            );
        }
        for call in self.calls() {
            let Some(dns) = call.argument("bootstrap.cluster-dns-ip") else {
                continue;
            };
            let node = Tree::string(dns.value.clone().unwrap_or_default(), call.place_of(dns));
            all.push(field("cluster-dns", &node, call.piece.author()));
        }
        let (labels, taints) = (self.field(Key::Labels), self.field(Key::Taints));
        let pair =
            |(key, value): &(String, Tree)| format!("{key}={}", json::bare(&value.to_json()));
        let lists = [
            (
                "node-labels",
                labels,
                text::join(labels.entries().iter().map(pair), ","),
            ),
            (
                "register-with-taints",
                taints,
                text::join(taints.items().iter().map(Tree::str), ","),
            ),
        ];
        for (flag, node, list) in lists.into_iter().filter(|(.., list)| !list.is_empty()) {
            all.push(field(
                flag,
                &Tree::string(list, node.at.clone()),
                Actor::You,
            ));
        }
        all
    }

    /// Where the group has no field for it, these two work it out.
    fn supplied_max_pods(&self, cell: Cell) -> Option<Setting> {
        let is_given = self.field(Key::MaxPods).is_set()
            || self.field(Key::KubeletConfig).key("maxPods").is_set();
        let is_patched = self.opened.kubelet_flags.is_set();
        let (actor, via) = match (self.tool, cell) {
            _ if is_given => return None,
            (Target::Karpenter, _) if self.data.form == Form::Assembled => {
                (Actor::Tool("Karpenter"), Via::Field)
            }
            (_, (Os::Al2, AmiMode::Managed)) if !self.is_merged && !is_patched => {
                (Actor::Eks, Via::Flag)
            }
            _ => return None,
        };
        Some(Setting::spelt("max-pods", "its own figure", via, actor))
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
