//! The kubelet settings of a group, wherever they were given, from the weakest to the strongest.

use super::call::Words;
use super::group::{Cell, Group};
use super::piece::Kind;
use crate::boot::Actor;
use crate::eks::kubelet::{self, Names};
use crate::eks::shape::Shape;
use crate::eks::{AmiMode, Os, Target};
use crate::preset::Key;
use crate::syntax::source::At;
use crate::syntax::tree::Node;
use crate::syntax::{json, unknown};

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
        let words = |item: &Node| -> Vec<_> {
            let text = item.text();
            let word = |word: &str| {
                (
                    text.near(text.find(word).unwrap_or(0)).or(item.at.clone()),
                    word.replace(['"', '\''], ""),
                )
            };
            text.split_whitespace().take(1024).map(word).collect()
        };
        let actor = |is_from_eks| if is_from_eks { Actor::Eks } else { Actor::You };
        let configs = self.data.of_kind(Kind::NodeConfig).map(|piece| {
            (
                actor(piece.is_from_eks),
                piece.body().get("kubelet.flags").items().iter().flat_map(words).collect(),
            )
        });
        let calls = self.calls();
        let calls = calls.iter().map(|call| (actor(call.piece.is_from_eks), call.kubelet_words()));
        configs.chain(calls).chain([(Actor::You, words(self.field(Key::KubeletArgs)))]).collect()
    }

    pub fn settings(&self, (os, mode): Cell) -> Vec<Setting> {
        let mut all = Vec::new();
        let mut add = |names: Names, node: &Node, via, actor| {
            let value = names.shape.spell(&node.to_json());
            all.extend(names.flag.or(names.config).map(|name| Setting {
                name,
                value,
                via,
                actor,
                at: node.at.clone(),
            }));
        };
        for piece in self.data.pieces.iter().filter(|piece| piece.is_typed() || piece.is_from_eks) {
            let actor = if piece.is_from_eks { Actor::Eks } else { Actor::You };
            let body = piece.body();
            body.get("kubelet.config")
                .entries()
                .iter()
                .for_each(|(key, node)| add(Names::of_config(key), node, Via::Config, actor));
            let settings = body.key("kubernetes").entries().iter();
            settings
                .filter_map(|(key, node)| Some((Names::of_bottlerocket(key)?, node)))
                .for_each(|(names, node)| add(names, node, Via::Config, actor));
        }
        let config = self.field(Key::KubeletConfig).entries();
        config
            .iter()
            .for_each(|(key, node)| add(Names::of_config(key), node, Via::Field, Actor::You));
        for (key, flag) in [(Key::MaxPods, "max-pods"), (Key::ClusterDnsIp, "cluster-dns")] {
            self.field(key)
                .each()
                .iter()
                .for_each(|node| add(Names::of_flag(flag), node, Via::Field, Actor::You));
        }
        for call in self.calls() {
            let Some(dns) = call.argument("bootstrap.cluster-dns-ip") else { continue };
            let actor = if call.piece.is_from_eks { Actor::Eks } else { Actor::You };
            add(
                Names::of_flag("cluster-dns"),
                &Node::string(dns.value.clone().unwrap_or_default(), call.place_of(dns)),
                Via::Field,
                actor,
            );
        }
        let labels = self.field(Key::Labels);
        let pairs = labels
            .entries()
            .iter()
            .map(|(key, value)| format!("{key}={}", json::bare(&value.to_json())));
        let taints = self.field(Key::Taints).items().iter().map(|taint| taint.str().to_owned());
        for (flag, items, key) in [
            ("node-labels", pairs.collect::<Vec<_>>(), Key::Labels),
            ("register-with-taints", taints.collect(), Key::Taints),
        ] {
            let node = Node::string(items.join(","), self.field(key).at.clone());
            node.is_set().then(|| add(Names::of_flag(flag), &node, Via::Field, Actor::You));
        }

        let supplied = |actor, via| Setting {
            name: "max-pods".to_owned(),
            value: "its own figure".to_owned(),
            via,
            actor,
            at: None,
        };
        let is_given = self.field(Key::MaxPods).is_set()
            || self.field(Key::KubeletConfig).key("maxPods").is_set();
        if self.tool == Target::Karpenter && !is_given && self.data.form == super::Form::Assembled {
            all.push(supplied(Actor::Tool("Karpenter"), Via::Field));
        } else if (os, mode) == (Os::Al2, AmiMode::Managed)
            && !is_given
            && !self.is_merged
            && !self.data.text.contains("/kubelet-flags")
        {
            all.push(supplied(Actor::Eks, Via::Flag));
        }
        for (actor, words) in self.flag_lists() {
            for (at, name, value) in kubelet::pair_up(&words).into_iter().flatten() {
                all.push(Setting {
                    name,
                    value: value.unwrap_or_default().to_owned(),
                    via: Via::Flag,
                    actor,
                    at: at.clone(),
                });
            }
        }
        all.retain(|setting| !unknown::is_in(&setting.name));
        all.sort_by_key(|setting| setting.via);
        all
    }
}

impl Setting {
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
