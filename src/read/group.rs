//! One node group, as a file describes it.

use std::collections::BTreeSet;

use super::init_run::InitRun;
use super::user_data::UserData;
use crate::eks::commands::is_nodeadm_init;
use crate::eks::label::{TaintEffect, TaintText};
use crate::eks::{
    AmiMode, Architecture, Kubernetes, Os, Release, Target, has_our_header, is_signed,
};
use crate::finding::{Finding, Message, Rule, Severity};
use crate::node::BootstrapCall;
use crate::node::opened::OpenedExport;
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::key::{Circumstances, ReadBy, ToolKey};
use crate::tools::modules::ModuleVersion;
use crate::tools::terraform_aws_eks::NEWEST_RELEASE;
use crate::tools::{Handling, Input, karpenter};

/// One OS in one AMI mode.
pub type Cell = (Os, AmiMode);

/// Why a reader left a group alone.
#[derive(Clone, Debug)]
pub struct Unread {
    pub reason: String,
    /// What to pipe in instead.
    pub help: &'static str,
}

#[derive(Clone, Debug, Default)]
pub struct NodeGroup {
    pub name: String,
    pub tool: Target,
    /// The tool's id, where it is none of our targets.
    pub maker: Option<&'static str>,
    /// The version of terraform-aws-eks, if that makes the group.
    pub module_version: Option<ModuleVersion>,
    /// Its declaration, which all instances of that share: a place, or an address in Terraform.
    pub address: String,
    /// It stands for the members of a collection that cannot be known.
    pub stands_for_many: bool,
    /// What had to be assumed to read it, as a clause. Its findings are then at most warnings.
    pub premise: Option<String>,
    /// The same group, as it is under other assumptions.
    pub other_versions: Vec<NodeGroup>,
    pub unread: Option<Unread>,
    /// Something fills its file in before use, so a variable in it is no fault.
    pub is_in_a_template: bool,
    pub at: Option<Place>,
    /// What the file states, or the operator says.
    pub os: Option<Os>,
    pub mode: Option<AmiMode>,
    pub kubernetes: Option<Kubernetes>,
    /// That of the AMI, if its name or type tells.
    pub architecture: Option<Architecture>,
    /// The tool's own fields, by the preset key that says the same.
    pub fields: Vec<(Key, Tree)>,
    pub is_cluster_from_a_tag: bool,
    pub data: UserData,
    /// What the pieces only write to files or hand to a container.
    pub opened: OpenedExport,
    /// Inputs that never reach the node.
    pub dropped: Vec<Piece>,
    pub init: Vec<InitRun>,
    /// What the tool does wrong with this group.
    pub findings: Vec<Finding>,
    /// The tool's keys that no preset key stands for.
    pub other_keys: Vec<String>,
    /// The keys of the group and of its launch template as they were written, less the user data.
    pub written: Vec<(String, Tree)>,
    /// The user data is what a node got, with what EKS adds already in it.
    pub is_merged: bool,
    /// Whether the instance metadata service demands a token (IMDSv2), if the file shows that.
    pub requires_metadata_token: Option<bool>,
}

impl NodeGroup {
    pub(super) fn new(tool: Target, name: &str, at: Option<Place>) -> Self {
        let stands_for_many = unknown::is_in(name);
        let address = at.as_ref().map(Place::to_string).unwrap_or_default();
        Self {
            tool,
            name: unknown::reveal(name),
            address,
            stands_for_many,
            at,
            ..Self::default()
        }
    }

    pub(super) fn set(&mut self, key: Key, node: &Tree) {
        self.fields
            .extend(node.is_set().then(|| (key, node.clone())));
    }

    /// Takes each field that a row reads from `source`.
    pub(super) fn read_fields<'a>(
        &mut self,
        source: &Tree,
        keys: impl IntoIterator<Item = &'a ToolKey>,
    ) {
        for key in keys {
            if let Some(field) = key.field
                && key.reading == ReadBy::Row
            {
                self.set(field, key.find(source, self.os.unwrap_or(Os::Al2023)));
            }
        }
    }

    /// Takes the fields, keeps the keys as they were written, and notes those that nobody reads.
    pub(super) fn read_keys<'a>(
        &mut self,
        source: &Tree,
        keys: impl IntoIterator<Item = &'a ToolKey>,
    ) {
        let is_read = |key: &&ToolKey| !matches!(key.reading, ReadBy::AtImport | ReadBy::Leftover);
        let keys: Vec<_> = keys.into_iter().filter(is_read).collect();
        self.read_fields(source, keys.iter().copied());

        for (name, value) in source.entries() {
            if Input::named(name).is_some() {
                continue;
            }
            self.written.push((name.clone(), value.clone()));
            if !keys.iter().any(|key| key.name() == name) {
                self.other_keys.push(unknown::reveal(name));
            }
        }
        self.note_unread_inner_keys(source, &keys);
    }

    /// Reading one key of a table does not read its others.
    fn note_unread_inner_keys(&mut self, source: &Tree, read_keys: &[&ToolKey]) {
        let has_a_row = |path: &str| read_keys.iter().any(|key| key.path == path);
        let tables: BTreeSet<_> = read_keys
            .iter()
            .filter(|key| key.reading == ReadBy::Row && !has_a_row(key.name()))
            .map(|key| key.name())
            .collect();

        for table in tables {
            for (name, _) in source.key(table).entries() {
                let path = format!("{table}.{}", unknown::reveal(name));
                if !has_a_row(&path) {
                    self.other_keys.push(path);
                }
            }
        }
    }

    /// What its tool's defaults depend on, if it is in this cell.
    pub fn circumstances(&self, (os, mode): Cell) -> Circumstances {
        Circumstances {
            os,
            mode,
            has_ami_id: self.field(Key::AmiId).is_set(),
            has_custom_family: self.has_custom_family(),
            has_module_21_defaults: self.has_module_21_defaults(),
            desired_size: self.field(Key::DesiredSize).str().parse().ok(),
            max_size: self.field(Key::MaxSize).str().parse().ok(),
        }
    }

    /// Whether it is a Karpenter class that passes its user data on untouched.
    pub fn has_custom_family(&self) -> bool {
        self.tool == Target::Karpenter
            && self.written_value(karpenter::AMI_FAMILY).str() == "Custom"
    }

    /// Takes a list or map of `{key, value, effect}`, or eksctl's map of `key: value:Effect`.
    pub(super) fn set_taints(&mut self, taints: &Tree) {
        let spell = |(name, taint): (&str, &Tree)| {
            let typed = taint.key("effect").str();
            let effect = TaintEffect::ALL
                .iter()
                .find(|effect| effect.api_name() == typed)
                .map_or(typed, |effect| effect.id());
            let spelt = match taint.str() {
                "" => format!(
                    "{}={}:{effect}",
                    taint.key("key").str(),
                    taint.key("value").str()
                ),
                short if taint.is_unknown() => short.to_owned(),
                short if short.contains(':') => format!("{name}={short}"),
                short => format!("{name}:{short}"),
            };
            Tree::string(TaintText::new(&spelt).normalised(), taint.at.clone())
        };
        let named = taints
            .entries()
            .iter()
            .map(|(name, taint)| (name.as_str(), taint));
        let listed = taints
            .each()
            .iter()
            .filter(|own| taints.entries().is_empty() && own.is_set());
        let listed = listed.map(|taint| ("", taint));
        self.set(
            Key::Taints,
            &Tree::list(named.chain(listed).map(spell), taints.at.clone()),
        );
    }

    /// Reads what the name of an AMI type, a family, an alias or an SSM parameter tells.
    pub(super) fn set_image(&mut self, name: &str, at: &Option<Place>) {
        let lower = unknown::replace(name, |_| String::new()).to_lowercase();
        self.os = self.os.or(Os::named_in(&lower));
        let version = lower
            .split(['/', '-', '_', ' '])
            .find_map(Kubernetes::spelt);
        self.kubernetes = self.kubernetes.or(version.filter(|_| !lower.contains('@')));
        let has = |word: &str| lower.contains(word);
        let variant = match (has("nvidia") || has("gpu"), has("fips")) {
            (true, true) => "nvidia-fips",
            (true, false) => "nvidia",
            (false, true) => "fips",
            _ if has("neuron") => "neuron",
            _ => "",
        };
        let release = Release::named_in(&lower).filter(|release| Some(release.os()) == self.os);
        let is_arm = has("arm64") || has("arm_64");
        let is_x86 = has("x86_64") || has("amd64");
        let named = is_arm
            .then_some(Architecture::Arm)
            .or(is_x86.then_some(Architecture::X86));
        self.architecture = self.architecture.or(named);
        let architecture = if is_arm { "arm64" } else { "" };
        self.set_text(Key::Variant, variant, at);
        self.set_text(Key::Release, release.map_or("", Release::id), at);
        self.set_text(Key::Architecture, architecture, at);
    }

    /// Takes a value that the file only implies. Empty text stands for none.
    pub(super) fn set_text(&mut self, key: Key, value: &str, at: &Option<Place>) {
        self.set(key, &Tree::string(value, at.clone()));
    }

    pub fn field(&self, key: Key) -> &Tree {
        self.fields
            .iter()
            .rfind(|(own, _)| *own == key)
            .map_or(Tree::NULL, |(_, node)| node)
    }

    /// The value at a dotted path of the keys as they were written. Null if there is none.
    pub fn written_value(&self, path: &str) -> &Tree {
        let (key, inside) = path.split_once('.').unwrap_or((path, ""));
        let Some((_, value)) = self.written.iter().rfind(|(name, _)| name == key) else {
            return Tree::NULL;
        };
        if inside.is_empty() {
            value
        } else {
            value.get(inside)
        }
    }

    /// Whether it is a call of terraform-aws-eks's `_user_data`, which has no keys of a group.
    pub fn is_only_user_data(&self) -> bool {
        self.written_value("source").str().contains("_user_data")
    }

    /// Whether terraform-aws-eks makes the group, in version 21 or later.
    pub fn has_module_21_defaults(&self) -> bool {
        self.module_version
            .is_some_and(|version| version.major >= 21)
    }

    /// Whether terraform-aws-eks looks the newest AMI release up, and ignores any that is named.
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/main.tf>
    pub fn takes_the_newest_release(&self) -> bool {
        let switch = self.written_value(NEWEST_RELEASE);
        if switch.is_set() {
            switch.str() != "false"
        } else {
            self.has_module_21_defaults()
        }
    }

    /// Whether the tool passes the input on, in this cell. If not, a finding says so.
    pub(super) fn passes(&mut self, name: &str, node: &Tree, (os, mode): Cell) -> bool {
        let Some(input) = Input::named(name).filter(|_| node.is_set()) else {
            return node.is_set();
        };
        // What is unknown may well be empty.
        let certain = |finding: Finding| {
            if node.is_unknown() {
                finding.at_most(Severity::Note)
            } else {
                finding
            }
        };
        self.findings.extend(
            input
                .finding(os, mode)
                .map(|finding| certain(finding).at_place(node.at.clone())),
        );
        matches!(input.handling(os, mode), Handling::Read | Handling::Early)
    }

    /// The text of an input if the tool passes it on. If not, it is kept aside as `kind`.
    pub(super) fn passed(
        &mut self,
        name: &'static str,
        node: &Tree,
        text: MappedText,
        cell: Cell,
    ) -> MappedText {
        let text = text.given_to(name);
        if self.passes(name, node, cell) {
            return text;
        }
        self.keep_dropped(name, text, cell.0);
        MappedText::default()
    }

    pub(super) fn keep_dropped(&mut self, name: &str, text: MappedText, os: Os) {
        let is_arguments =
            text.trim_start().starts_with('-') && !text.trim_start().starts_with("---");
        if is_arguments && name.contains("kubelet") {
            return self.set(Key::KubeletArgs, &text.into());
        }
        if is_arguments {
            return self
                .dropped
                .push(Piece::call_with(MappedText::default(), text, os));
        }
        let kind = match PieceKind::of_text(&text) {
            PieceKind::Inert if os == Os::Windows => PieceKind::PowerShell,
            PieceKind::Inert => PieceKind::Shell,
            kind => kind,
        };
        self.dropped
            .extend((!text.is_empty()).then(|| Piece::new(kind, text, name)));
    }

    pub(super) fn report(
        &mut self,
        rule: Rule,
        node: &Tree,
        message: impl Into<Message>,
        help: impl Into<Message>,
    ) {
        self.report_at(node, Finding::error(rule, message).help(help));
    }

    /// A value that stands nowhere, such as a default, is blamed on the group.
    pub(super) fn report_at(&mut self, node: &Tree, finding: Finding) {
        let at = node.at.clone().or(self.at.clone());
        self.findings.push(finding.at_place(at));
    }

    /// Takes the user data of a field that has to hold base64.
    pub(super) fn set_base64(&mut self, node: &Tree) {
        self.data = UserData::from_base64(node).unwrap_or_else(|| {
            if node.known().is_some() || node.str().contains('\n') {
                self.report(
                    Rule::MissingWrapper,
                    node,
                    "a launch template's user data has to be base64, so EC2 refuses this",
                    "wrap it in base64encode() or Fn::Base64",
                );
            }
            UserData::read(&node.text())
        });
    }

    pub fn calls(&self) -> Vec<BootstrapCall<'_>> {
        let inert = self.data.of_kind(PieceKind::Inert);
        self.data
            .scripts()
            .into_iter()
            .chain(inert)
            .flat_map(Piece::calls)
            .collect()
    }

    /// Whether we wrote its user data, or the whole file that declares it.
    pub fn is_our_export(&self) -> bool {
        self.has_our_user_data() || self.is_in_our_file()
    }

    pub(super) fn is_in_our_file(&self) -> bool {
        self.at
            .as_ref()
            .is_some_and(|at| has_our_header(&at.file.text))
    }

    fn has_our_user_data(&self) -> bool {
        is_signed(&self.data.text) || self.data.pieces.iter().any(|piece| is_signed(&piece.text))
    }

    pub fn shows_eks(&self) -> bool {
        let is_for_eks = |piece: &Piece| match piece.kind {
            PieceKind::NodeConfig => true,
            PieceKind::Settings => piece.text.contains("settings.kubernetes"),
            _ if piece.script.is_cut_short => ["bootstrap.sh", "EKSBootstrap", "nodeadm"]
                .iter()
                .any(|own| piece.text.contains(own)),
            _ => piece.calls_bootstrap() || piece.script.commands.iter().any(is_nodeadm_init),
        };
        self.data.pieces.iter().any(is_for_eks) || self.has_our_user_data()
    }
}
