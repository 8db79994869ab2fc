//! The kubelet settings of a group, wherever they were given, from the weakest to the strongest.

use super::{Cell, Form, Group};
use crate::boot::Actor;
use crate::eks::kubelet::{self, Names};
use crate::eks::shape::Shape;
use crate::eks::{AmiMode, Os, Target};
use crate::node::Words;
use crate::node::{Kind, Piece};
use crate::preset::Key;
use crate::syntax::source::At;
use crate::syntax::tree::Tree;
use crate::syntax::{json, text, unknown};

/// The ways in, from the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Via {
    Config,
    /// A field of the tool, which it writes after the operator's config.
    Field,
    Flag,
}

#[derive(Clone, Debug)]
pub struct Setting {
    /// The flag without its dashes, or the config key if there is no flag.
    pub name: String,
    /// As a flag would spell it.
    pub value: String,
    pub via: Via,
    pub actor: Actor,
    pub at: Option<At>,
}

/// These add to an earlier value, where the others replace it.
const MERGED: [&str; 2] = ["node-labels", "feature-gates"];

impl Group {
    /// Each list of kubelet flags, as words with their places.
    pub fn flag_lists(&self) -> Vec<(Actor, Words)> {
        let of_config = |piece: &Piece| {
            let flags = piece.body().get("kubelet.flags").items();
            (piece.author(), flags.iter().flat_map(words).collect())
        };
        let mut lists: Vec<_> = self.data.of_kind(Kind::NodeConfig).map(of_config).collect();
        lists.extend(self.calls().iter().map(|call| (call.piece.author(), call.kubelet_words())));
        lists.push((Actor::You, words(self.field(Key::KubeletArgs))));
        lists
    }

    pub fn settings(&self, cell: Cell) -> Vec<Setting> {
        let mut all = self.settings_of_configs();
        all.extend(self.settings_of_fields());
        all.extend(self.supplied_max_pods(cell));
        for (actor, words) in self.flag_lists() {
            for (at, name, value) in kubelet::pair_up(&words).into_iter().flatten() {
                let value = value.unwrap_or_default().to_owned();
                all.push(Setting { name, value, via: Via::Flag, actor, at: at.clone() });
            }
        }
        all.retain(|setting| !unknown::is_in(&setting.name));
        all.sort_by_key(|setting| setting.via);
        all
    }

    fn settings_of_configs(&self) -> Vec<Setting> {
        let mut all = Vec::new();
        for piece in self.data.pieces.iter().filter(|piece| piece.is_typed() || piece.is_from_eks) {
            let mut add = |names, node: &Tree| {
                let actor =
                    if node.at.is_some() { piece.author() } else { Actor::Tool(self.tool.label()) };
                all.push(Setting::new(names, node, Via::Config, actor));
            };
            for (key, node) in piece.body().get("kubelet.config").entries() {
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
        let mut all: Vec<_> = self.field(Key::KubeletConfig).entries().iter().map(config).collect();
        for (key, flag) in [(Key::MaxPods, "max-pods"), (Key::ClusterDnsIp, "cluster-dns")] {
            all.extend(self.field(key).each().iter().map(|node| field(flag, node, Actor::You)));
        }
        for call in self.calls() {
            let Some(dns) = call.argument("bootstrap.cluster-dns-ip") else { continue };
            let node = Tree::string(dns.value.clone().unwrap_or_default(), call.place_of(dns));
            all.push(field("cluster-dns", &node, call.piece.author()));
        }
        let (labels, taints) = (self.field(Key::Labels), self.field(Key::Taints));
        let pair =
            |(key, value): &(String, Tree)| format!("{key}={}", json::bare(&value.to_json()));
        let lists = [
            ("node-labels", labels, text::join(labels.entries().iter().map(pair), ",")),
            ("register-with-taints", taints, text::join(taints.items().iter().map(Tree::str), ",")),
        ];
        for (flag, node, list) in lists.into_iter().filter(|(.., list)| !list.is_empty()) {
            all.push(field(flag, &Tree::string(list, node.at.clone()), Actor::You));
        }
        all
    }

    /// Where the group has no field for it, these two work it out.
    fn supplied_max_pods(&self, cell: Cell) -> Option<Setting> {
        let is_given = self.field(Key::MaxPods).is_set()
            || self.field(Key::KubeletConfig).key("maxPods").is_set();
        let is_patched = self.data.text.contains("/kubelet-flags");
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
        let (name, value) = ("max-pods".to_owned(), "its own figure".to_owned());
        Some(Setting { name, value, via, actor, at: None })
    }
}

fn words(item: &Tree) -> Words {
    let text = item.text();
    let word = |word: &str| {
        let at = text.near(text.find(word).unwrap_or(0)).or(item.at.clone());
        (at, word.replace(['"', '\''], ""))
    };
    text.split_whitespace().take(1024).map(word).collect()
}

impl Setting {
    fn new(names: Names, node: &Tree, via: Via, actor: Actor) -> Self {
        let value = names.shape.spell(&node.to_json());
        let name = names.flag.or(names.config).unwrap_or_default();
        Self { name, value, via, actor, at: node.at.clone() }
    }

    /// The stronger setting of `all` that replaces this one with another value.
    pub fn beaten_by<'a>(&self, all: &'a [Self]) -> Option<&'a Self> {
        let winner = all.iter().rfind(|other| other.name == self.name)?;
        let is_table = matches!(Names::of_flag(&self.name).shape, Shape::Map(..));
        // Tables merge among flags and among config files. Only a flag over a file replaces one.
        let merges = MERGED.contains(&self.name.as_str())
            || (is_table && (self.via == Via::Flag) == (winner.via == Via::Flag))
            || (self.name == "cluster-dns" && self.via == Via::Flag)
            || (self.name == "register-with-taints" && self.via == Via::Field);
        let is_kept =
            self.value.split(',').all(|item| winner.value.split(',').any(|kept| kept == item));
        (!merges && !is_kept && !unknown::is_in(&winner.value)).then_some(winner)
    }
}
