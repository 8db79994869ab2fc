//! The kubelet settings of a group, wherever they were given, from the weakest to the strongest.

use super::{Cell, NodeGroup, UserDataForm};
use crate::boot::Actor;
use crate::eks::kubelet::{
    self, CLUSTER_DNS, KubeletArgument, KubeletNames, LABELS, MAX_PODS, TAINTS,
};
use crate::eks::label::Label;
use crate::eks::{AmiMode, Os, Target};
use crate::node::PlacedWords;
use crate::node::kubelet::{Setting, Via};
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{json, text, unknown};

impl NodeGroup {
    /// Returns each list of kubelet flags that the group has, with who wrote it.
    pub fn kubelet_flag_lists(&self) -> Vec<(Actor, PlacedWords)> {
        let mut lists = Vec::new();
        for node_config in self.user_data.of_kind(PieceKind::NodeConfig) {
            let flags = node_config.spec_or_settings().get("kubelet.flags").items();
            let words = flags.iter().flat_map(split_into_words).collect();
            lists.push((node_config.author(), words));
        }
        for call in self.bootstrap_calls() {
            lists.push((call.piece.author(), call.kubelet_words()));
        }
        lists.push((
            Actor::Operator,
            split_into_words(self.field(Key::KubeletArgs)),
        ));
        // `embedded` holds the settings that were extracted from the scripts of a nodesmith export.
        lists.push((
            Actor::Operator,
            split_into_words(&self.embedded.kubelet_flags),
        ));
        lists
    }

    /// Returns the two kubelet configs that a group can have outside a NodeConfig: the one in the
    /// tool's own field, and the one that the scripts of a nodesmith export write. Either may be
    /// null.
    pub fn kubelet_configs(&self) -> impl Iterator<Item = &Tree> {
        [
            self.field(Key::KubeletConfig),
            &self.embedded.kubelet_config,
        ]
        .into_iter()
    }

    /// Returns every kubelet setting of the group, in order of precedence: a later one overrides an
    /// earlier one.
    pub fn kubelet_settings(&self, cell: Cell) -> Vec<Setting> {
        let mut settings = self.settings_in_user_data();
        settings.extend(self.settings_in_fields());
        settings.extend(self.automatic_max_pods(cell));
        for (actor, words) in self.kubelet_flag_lists() {
            for argument in kubelet::pair_flags_with_values(&words) {
                // A word that is neither a flag nor a flag's value sets nothing.
                let KubeletArgument::Flag {
                    origin: at,
                    name,
                    value,
                } = argument
                else {
                    continue;
                };
                let flag = Setting::of_text(&name, value.unwrap_or_default(), Via::Flag);
                settings.push(flag.given_by(actor).with_place(at.clone()));
            }
        }

        // A setting whose name is an unresolved expression cannot be compared with any other.
        settings.retain(|setting| !unknown::has_placeholder(&setting.name));
        // `Via` sorts config files first, then the tool's fields, then flags, which win.
        settings.sort_by_key(|setting| setting.via);
        settings
    }

    /// Says whether an unknown value may hide kubelet settings that cannot be seen in the file.
    pub(super) fn has_unknown_settings(&self) -> bool {
        let has_unknown_flag = self
            .kubelet_flag_lists()
            .iter()
            .flat_map(|(_, words)| words)
            .any(|(_, word)| unknown::is_one_placeholder(word));
        let has_unknown_config = self
            .user_data
            .of_kind(PieceKind::NodeConfig)
            .map(|piece| piece.spec_or_settings().get("kubelet.config"))
            .chain(self.kubelet_configs())
            .any(has_unknown_keys);
        has_unknown_flag
            || has_unknown_config
            || self
                .bootstrap_calls()
                .iter()
                .any(|call| call.may_have_unseen_options)
    }

    /// Returns the kubelet settings in the user data's NodeConfigs and Bottlerocket settings.
    fn settings_in_user_data(&self) -> Vec<Setting> {
        let mut settings = Vec::new();
        for piece in &self.user_data.pieces {
            // Skip a config that a tool generates, which only has the cluster's details.
            if !piece.is_user_written() && !piece.is_from_eks {
                continue;
            }

            // The first loop reads a NodeConfig and the second Bottlerocket's settings. Each finds
            // nothing in other kinds of piece.
            for (key, value) in piece.spec_or_settings().get("kubelet.config").entries() {
                // An empty value is how YAML leaves a key out.
                if !matches!(value.data, Data::Null) {
                    settings.push(self.config_setting(piece, KubeletNames::of_config(key), value));
                }
            }
            for (key, value) in piece.spec_or_settings().key("kubernetes").entries() {
                if let Some(names) = KubeletNames::of_bottlerocket(key) {
                    settings.push(self.config_setting(piece, names, value));
                }
            }
        }
        settings
    }

    /// Builds a kubelet setting from one config value in `piece`. A value with no source location
    /// was generated, so it is attributed to the tool.
    fn config_setting(&self, piece: &Piece, names: KubeletNames, value: &Tree) -> Setting {
        let actor = if value.at.is_some() {
            piece.author()
        } else {
            Actor::Tool(self.tool.label())
        };
        Setting::of_tree(names, value, Via::ConfigFile).given_by(actor)
    }

    /// Returns the kubelet settings that the tool's own fields and the bootstrap's options give.
    fn settings_in_fields(&self) -> Vec<Setting> {
        let mut settings = Vec::new();
        for (key, value) in self.kubelet_configs().flat_map(Tree::entries) {
            settings.push(Setting::of_tree(
                KubeletNames::of_config(key),
                value,
                Via::ToolField,
            ));
        }

        for (key, flag) in [(Key::MaxPods, MAX_PODS), (Key::ClusterDnsIp, CLUSTER_DNS)] {
            for value in self.field(key).as_items() {
                settings.push(Setting::of_tree(
                    KubeletNames::of_flag(flag),
                    value,
                    Via::ToolField,
                ));
            }
        }

        for call in self.bootstrap_calls() {
            // This id matches `--dns-cluster-ip` of bootstrap.sh, and its equivalent on Windows.
            if let Some(dns) = call.argument_for_preset_key("bootstrap.cluster-dns-ip") {
                let address = dns.value.as_deref().unwrap_or_default();
                let setting = Setting::of_text(CLUSTER_DNS, address, Via::ToolField)
                    .given_by(call.piece.author())
                    .with_place(call.place_of(dns));
                settings.push(setting);
            }
        }

        settings.extend(self.labels_and_taints());
        settings
    }

    /// Returns the group's labels and taints, as the kubelet flags that would give them.
    fn labels_and_taints(&self) -> Vec<Setting> {
        let labels = self.field(Key::Labels);
        let mut formatted_labels = Vec::new();
        for (key, value) in labels.entries() {
            let value = &json::to_unquoted_string(&value.to_json());
            formatted_labels.push(Label { key, value }.to_string());
        }

        let taints = self.field(Key::Taints);
        let formatted_taints = text::join(taints.items().iter().map(Tree::str), ",");

        let mut settings = vec![
            Setting::of_text(LABELS, &formatted_labels.join(","), Via::ToolField)
                .with_place(labels.at.clone()),
            Setting::of_text(TAINTS, &formatted_taints, Via::ToolField)
                .with_place(taints.at.clone()),
        ];
        settings.retain(|setting| !setting.flag_value.is_empty());
        settings
    }

    /// Returns the max-pods setting that Karpenter or EKS adds if the group sets none. Its value is
    /// a description, since the number is not known here.
    fn automatic_max_pods(&self, cell: Cell) -> Option<Setting> {
        let is_given = self.field(Key::MaxPods).is_set()
            || self.field(Key::KubeletConfig).key("maxPods").is_set();
        if is_given {
            return None;
        }

        // Karpenter assembles the user data itself for each known `amiFamily` except Custom.
        let is_written_by_karpenter =
            self.tool == Target::Karpenter && self.user_data.form == UserDataForm::AssembledByTool;

        let is_managed_al2 = cell.os == Os::Al2 && cell.mode == AmiMode::Managed;
        // User data that has EKS's additions already shows EKS's flags. A nodesmith export may set
        // flags of its own, which `embedded` holds.
        let shows_the_flags = self.has_eks_additions || self.embedded.kubelet_flags.is_set();
        let is_passed_by_eks = is_managed_al2 && !shows_the_flags;

        let (actor, via) = if is_written_by_karpenter {
            (Actor::Tool("Karpenter"), Via::ToolField)
        } else if is_passed_by_eks {
            (Actor::Eks, Via::Flag)
        } else {
            return None;
        };
        Some(Setting::of_text(MAX_PODS, "its own figure", via).given_by(actor))
    }
}

/// Says whether a kubelet config may have keys that cannot be seen, because it or one of its keys
/// is an unresolved expression.
fn has_unknown_keys(config: &Tree) -> bool {
    config.is_unknown()
        || config
            .entries()
            .iter()
            .any(|(key, _)| unknown::has_placeholder(key))
}

/// Splits a string of flags at white space. Each word loses its quotes and keeps its place.
fn split_into_words(flags: &Tree) -> PlacedWords {
    let text = flags.text();
    let mut words = PlacedWords::new();
    let mut end = 0;
    for word in text.split_whitespace() {
        // `split_whitespace` gives no offsets, so each word is looked for after the one before it.
        let start = end + text[end..].find(word).unwrap_or(0);
        end = start + word.len();
        let place = text.place_of(start..end).or(flags.at.clone());
        words.push((place, word.replace(['"', '\''], "")));
    }
    words
}
