//! One node group, as a file describes it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::assumptions::RelevantAssumptions;
use super::image::AmiKubernetesVersion;
use super::init_run::CfnInitRun;
use super::user_data::UserData;
use crate::eks::commands::is_nodeadm_init;
use crate::eks::label::{TaintEffect, TaintText};
use crate::eks::{
    AmiMode, Architecture, Kubernetes, Os, Release, Target, has_our_header,
    names_nodesmith_as_author,
};
use crate::finding::{Finding, Message, Rule, Severity};
use crate::node::BootstrapCall;
use crate::node::opened::EmbeddedContent;
use crate::node::{Disk, Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;
use crate::syntax::truth::Truth;
use crate::syntax::unknown;
use crate::tools::key::{FactsForDefaults, ReadBy, ToolKey};
use crate::tools::modules::ModuleVersion;
use crate::tools::terraform_aws_eks::{NEWEST_RELEASE, TEMPLATE_PATH};
use crate::tools::{InputHandling, UserDataInput, karpenter, terraform};

/// One OS in one AMI mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub os: Os,
    pub mode: AmiMode,
}

/// Why a reader left a group alone.
#[derive(Clone, Debug)]
pub struct UnreadReason {
    pub reason: String,
    /// The advice on what to give nodesmith in place of this file.
    pub help: &'static str,
}

#[derive(Clone, Debug, Default)]
pub struct NodeGroup {
    pub name: String,
    /// The tool whose behaviour the checks assume. It is also the tool that makes the group, unless
    /// `actual_tool_id` is set.
    pub tool: Target,
    /// The id of the tool that makes the group, such as `cdk`, if the group is treated as raw user
    /// data instead. See `NodeGroup::treated_as_raw_user_data`.
    pub actual_tool_id: Option<&'static str>,
    /// The version of terraform-aws-eks, if that makes the group.
    pub module_version: Option<ModuleVersion>,
    /// Names the declaration, by a file and line or by a Terraform address. Its instances share it.
    pub address: String,
    /// The group is a placeholder for all the members of a collection that cannot be known.
    pub is_collection_placeholder: bool,
    /// A clause that says what was assumed to read the group. Its findings are then at most
    /// warnings.
    pub assumption_clause: Option<String>,
    /// The defaults and answers behind `assumption_clause`, from which each finding gets its own
    /// wording.
    pub assumptions: Option<Arc<RelevantAssumptions>>,
    /// The same group in its other scenarios. A scenario is the group as it is under one set of
    /// assumptions about its file, such as "`var.gpu` is true".
    pub other_scenarios: Vec<NodeGroup>,
    pub unread: Option<UnreadReason>,
    /// If this group was read for an import, with references such as `var.x` left unresolved, this
    /// is the same group with their current values. None of those values may reach a preset.
    pub resolved_group: Option<Box<NodeGroup>>,
    /// The group was read as typed, from a file that calls the module which declares it. So it has
    /// that caller's values, which must not be written into the module.
    pub has_a_callers_values: bool,
    /// A clause that says what was assumed to tell the OS of a group that was read as typed.
    pub os_assumption_clause: Option<String>,
    /// Another program fills the group's file in before use, so a variable in the file is no fault.
    pub is_in_a_template: bool,
    /// Kustomize builds the group's file, so an overlay may add keys to it.
    pub may_be_patched: bool,
    /// The name or the SSM parameter of the group's AMI has this Kubernetes version in it.
    pub ami_version: Option<AmiKubernetesVersion>,
    pub at: Option<Place>,
    /// The Terraform resource, or the module call with a map of groups, that has the group starts
    /// here.
    pub block_at: Option<Place>,
    /// This Kubernetes object has the group's user data.
    pub kubernetes_object: Option<KubernetesObject>,
    /// The OS, the AMI mode and the version are what the file states, or the operator says.
    pub os: Option<Os>,
    pub mode: Option<AmiMode>,
    pub kubernetes: Option<Kubernetes>,
    /// The architecture of the AMI, if the AMI's name or type tells it.
    pub architecture: Option<Architecture>,
    /// The tool's own fields, by the preset key that says the same.
    pub fields: Vec<(Key, Tree)>,
    pub is_cluster_from_a_tag: bool,
    pub disks: Vec<Disk>,
    pub user_data: UserData,
    /// The scripts and settings that the user data only writes to files or hands to a container.
    pub embedded: EmbeddedContent,
    /// Inputs that never reach the node.
    pub dropped_inputs: Vec<Piece>,
    /// The calls of cfn-init in the user data.
    pub cfn_init_runs: Vec<CfnInitRun>,
    /// What the tool does wrong with this group.
    pub findings: Vec<Finding>,
    /// The tool's keys that have no matching preset field.
    pub keys_without_a_field: Vec<String>,
    /// The keys of the group and of its launch template as they were written, less the user data.
    pub written_keys: Vec<(String, Tree)>,
    /// The group has these keys that make user data, in its own block or from shared defaults.
    pub user_data_keys: Vec<UserDataKey>,
    /// The user data is what a node got, with what EKS adds already in it.
    pub has_eks_additions: bool,
    /// Says whether the instance metadata service demands a token (IMDSv2).
    pub requires_metadata_token: Truth,
}

/// An EC2NodeClass or an InstanceGroup.
#[derive(Clone, Debug)]
pub struct KubernetesObject {
    pub api_version: String,
    pub name: String,
    /// The key above the group's keys, such as `spec`, is here. It is `None` for Helm's values.
    pub keys_at: Option<Place>,
}

impl KubernetesObject {
    /// Records the API version and name of the Kubernetes object `document`, and the location of
    /// `keys`, the map inside it that holds the node group's settings.
    pub(super) fn new(document: &Tree, keys: &Tree) -> Self {
        let api_version = document.key("apiVersion");
        Self {
            api_version: api_version.str().to_owned(),
            name: document.get("metadata.name").str().to_owned(),
            // Helm values are read as a made-up object. That has no `apiVersion`, and is not in any
            // file.
            keys_at: if api_version.is_set() {
                keys.at.clone()
            } else {
                None
            },
        }
    }
}

/// A key of a tool whose value ends up in user data, such as `preBootstrapCommands`.
#[derive(Clone, Debug)]
pub struct UserDataKey {
    pub name: String,
    /// The key is written on this line.
    pub at: Option<Place>,
    pub is_null: bool,
    /// The value is neither null nor empty.
    pub has_content: bool,
}

impl NodeGroup {
    /// Returns the group itself, and then the group as it is under each other set of assumptions.
    pub fn scenarios(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.other_scenarios)
    }

    /// Creates an empty group, declared at `at`. If `name` contains an unresolved expression, the
    /// group represents every group that the expression could name.
    pub(super) fn new(tool: Target, name: &str, at: Option<Place>) -> Self {
        let is_collection_placeholder = unknown::has_placeholder(name);
        let address = at.as_ref().map(Place::to_string).unwrap_or_default();
        Self {
            tool,
            name: unknown::restore_source_code(name),
            address,
            is_collection_placeholder,
            at,
            ..Self::default()
        }
    }

    /// Creates an empty group that nodesmith treats as raw user data: it assumes no tool's defaults
    /// for the group, and never edits it in place. This is for a group that nodesmith cannot read,
    /// or that is in a format which it cannot write, such as Cluster API's. `actual_tool_id` names
    /// the tool that makes the group, for listings and advice.
    pub(super) fn treated_as_raw_user_data(
        actual_tool_id: &'static str,
        name: &str,
        at: Option<Place>,
    ) -> Self {
        Self {
            actual_tool_id: Some(actual_tool_id),
            ..Self::new(Target::UserData, name, at)
        }
    }

    /// Records the value of a field, unless the value is null or empty.
    pub(super) fn set(&mut self, key: Key, value: &Tree) {
        if value.is_set() {
            self.fields.push((key, value.clone()));
        }
    }

    /// Copies values from `source`, a group's config in some tool, to the matching preset fields.
    /// `keys` is that tool's table of keys, and only those that map directly to a field are copied.
    pub(super) fn read_fields<'a>(
        &mut self,
        source: &Tree,
        keys: impl IntoIterator<Item = &'a ToolKey>,
    ) {
        for key in keys {
            // `ReadBy::KeyTable` marks a key whose value is copied unchanged. Other keys have their
            // own code.
            if let Some(field) = key.field
                && key.read_by == ReadBy::KeyTable
            {
                // The OS only decides which disk a disk setting refers to. AL2023 is assumed if it
                // is not known.
                self.set(field, key.find(source, self.os.unwrap_or(Os::Al2023)));
            }
        }
    }

    /// Reads `source`, a group's config in some tool, using that tool's table of `keys`. Fills in
    /// the matching preset fields, saves every key in `written_keys`, and lists in
    /// `keys_without_a_field` those that have no preset field.
    pub(super) fn read_keys<'a>(
        &mut self,
        source: &Tree,
        keys: impl IntoIterator<Item = &'a ToolKey>,
    ) {
        // Keys marked `ImportOnly` or `LeftUnread` are not read here, so they end up in
        // `keys_without_a_field`, where `import` deals with them.
        let keys: Vec<_> = keys
            .into_iter()
            .filter(|key| !matches!(key.read_by, ReadBy::ImportOnly | ReadBy::LeftUnread))
            .collect();
        self.read_fields(source, keys.iter().copied());

        for (name, value) in source.entries() {
            self.record_key(name, value, &keys);
        }
        self.record_unread_inner_keys(source, &keys);
    }

    /// Records one top-level key of a group's config, in the lists that apply to it:
    ///
    /// - `user_data_keys`, if the key holds the user data or a part of it.
    /// - `written_keys`, unless the key holds just a part, as `preBootstrapCommands` does.
    /// - `keys_without_a_field`, if it goes in `written_keys` and is not among the `read_keys`,
    ///   which are the keys that nodesmith reads.
    fn record_key(&mut self, name: &str, value: &Tree, read_keys: &[&ToolKey]) {
        let is_a_part_of_user_data = UserDataInput::named(name).is_some();
        let is_the_whole_user_data = [
            terraform::USER_DATA,
            terraform::ENCODED_USER_DATA,
            TEMPLATE_PATH,
        ]
        .contains(&name);
        if is_a_part_of_user_data || is_the_whole_user_data {
            self.user_data_keys.push(UserDataKey {
                name: name.to_owned(),
                at: value.at.clone(),
                is_null: value.is_null(),
                has_content: value.is_set(),
            });
        }
        // Each tool's own reader handles the parts of the user data.
        if is_a_part_of_user_data {
            return;
        }

        self.written_keys.push((name.to_owned(), value.clone()));
        if !read_keys.iter().any(|key| key.outermost_name() == name) {
            self.keys_without_a_field
                .push(unknown::restore_source_code(name));
        }
    }

    /// Adds to `keys_without_a_field` the nested keys of `source` that nodesmith does not read. For
    /// example, if `read_keys` has only `a.b`, then `a.c` is added.
    fn record_unread_inner_keys(&mut self, source: &Tree, read_keys: &[&ToolKey]) {
        let is_read = |path: &str| read_keys.iter().any(|key| key.path == path);
        // These are the top-level keys of which only some nested keys are read, like `a` above.
        // `ReadBy::KeyTable` marks a key whose value is copied straight to a field.
        let tables: BTreeSet<_> = read_keys
            .iter()
            .filter(|key| key.read_by == ReadBy::KeyTable && !is_read(key.outermost_name()))
            .map(|key| key.outermost_name())
            .collect();

        for table in tables {
            for (name, _) in source.key(table).entries() {
                let path = format!("{table}.{}", unknown::restore_source_code(name));
                if !is_read(&path) {
                    self.keys_without_a_field.push(path);
                }
            }
        }
    }

    /// Returns the facts that the tool's defaults depend on, if the group has this OS and AMI mode.
    pub fn facts_for_tool_defaults(&self, Cell { os, mode }: Cell) -> FactsForDefaults {
        FactsForDefaults {
            os,
            mode,
            has_ami_id: self.field(Key::AmiId).is_set(),
            has_custom_family: self.has_custom_family(),
            has_module_21_defaults: self.has_module_21_defaults(),
            desired_size: self.field(Key::DesiredSize).str().parse().ok(),
            max_size: self.field(Key::MaxSize).str().parse().ok(),
        }
    }

    /// Says whether this is a Karpenter group with `amiFamily: Custom`, whose user data Karpenter
    /// leaves unchanged.
    pub fn has_custom_family(&self) -> bool {
        self.tool == Target::Karpenter
            && self.written_value(karpenter::AMI_FAMILY).str() == "Custom"
    }

    /// Records taints from a list or map of `{key, value, effect}`, or from eksctl's map of
    /// `key: value:Effect`.
    pub(super) fn set_taints(&mut self, taints: &Tree) {
        let mut formatted_taints = Vec::new();
        if taints.entries().is_empty() {
            // The items of a list have no names, unlike the entries of a map.
            let no_name = "";
            for taint in taints.as_items().iter().filter(|taint| taint.is_set()) {
                formatted_taints.push(format_taint(no_name, taint));
            }
        } else {
            for (name, taint) in taints.entries() {
                formatted_taints.push(format_taint(name, taint));
            }
        }
        self.set(
            Key::Taints,
            &Tree::list(formatted_taints, taints.at.clone()),
        );
    }

    /// Sets the group's OS, Kubernetes version, variant, release and architecture, as far as an
    /// image name reveals them. `name` is an AMI type, family, alias or SSM parameter, such as
    /// `AL2023_ARM_64_NVIDIA`.
    pub(super) fn set_image_facts_from_name(&mut self, name: &str, at: &Option<Place>) {
        // An unresolved expression is removed, so that a word in a variable's name is not mistaken
        // for part of the image's name.
        let name = unknown::replace(name, |_| String::new()).to_lowercase();
        self.os = self.os.or(Os::named_in(&name));

        // The version in an alias such as `bottlerocket@v1.30.0` is the OS's, and not Kubernetes'.
        if !name.contains('@') {
            let version = name
                .split(['/', '-', '_', ' '])
                .find_map(Kubernetes::from_word);
            self.kubernetes = self.kubernetes.or(version);
        }

        // The standard variant gives empty text, which sets nothing.
        self.set_text(Key::Variant, variant_named_in(&name), at);
        if let Some(release) = Release::named_in(&name)
            && Some(release.os()) == self.os
        {
            self.set_text(Key::Release, release.id(), at);
        }

        if name.contains("arm64") || name.contains("arm_64") {
            self.architecture.get_or_insert(Architecture::Arm);
            self.set_text(Key::Architecture, "arm64", at);
        } else if name.contains("x86_64") || name.contains("amd64") {
            // x86 is a preset's default, so the field needs no value.
            self.architecture.get_or_insert(Architecture::X86);
        }
    }

    /// Sets a field to the string `value`, with `at` as its source location. Does nothing if
    /// `value` is empty.
    pub(super) fn set_text(&mut self, key: Key, value: &str, at: &Option<Place>) {
        self.set(key, &Tree::string(value, at.clone()));
    }

    /// Returns the value that was recorded last for `key`, or null if there is none.
    pub fn field(&self, key: Key) -> &Tree {
        self.fields
            .iter()
            .rfind(|(field_key, _)| *field_key == key)
            .map_or(Tree::NULL, |(_, value)| value)
    }

    /// Parses the value of a field. Returns `None` if it is missing, unknown or invalid.
    pub(super) fn parsed_field<T: std::str::FromStr>(&self, key: Key) -> Option<T> {
        self.field(key).known_str()?.parse().ok()
    }

    /// Returns the value at a dotted path in the group's original config, using the tool's own key
    /// names. Returns null if it is not there.
    pub fn written_value(&self, path: &str) -> &Tree {
        let (key, inside) = path.split_once('.').unwrap_or((path, ""));
        let Some((_, value)) = self.written_keys.iter().rfind(|(name, _)| name == key) else {
            return Tree::NULL;
        };
        if inside.is_empty() {
            value
        } else {
            value.get(inside)
        }
    }

    /// Returns where the group's settings are written: at their parent key, such as `spec`, in a
    /// Kubernetes object, and otherwise at the group's declaration. Returns `None` for Helm values.
    pub fn place_of_keys(&self) -> Option<&Place> {
        match &self.kubernetes_object {
            Some(object) => object.keys_at.as_ref(),
            None => self.at.as_ref(),
        }
    }

    /// Says whether this "group" is a call of terraform-aws-eks's submodule `_user_data`, which
    /// renders user data but launches no nodes.
    pub fn is_only_user_data(&self) -> bool {
        self.written_value("source").str().contains("_user_data")
    }

    /// Says whether the group gets the defaults that terraform-aws-eks has from version 21 on,
    /// because such a version of that module creates the group.
    pub fn has_module_21_defaults(&self) -> bool {
        self.module_version
            .is_some_and(|version| version.major >= 21)
    }

    /// Says whether terraform-aws-eks looks up the newest AMI release, and ignores any that the
    /// group pins. An input of the module decides that, and is on by default from version 21.
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/main.tf>
    pub fn takes_the_newest_release(&self) -> bool {
        let use_latest_input = self.written_value(NEWEST_RELEASE);
        if use_latest_input.is_set() {
            use_latest_input.str() != "false"
        } else {
            self.has_module_21_defaults()
        }
    }

    /// Says whether the tool delivers its input `name` to a node with this OS and AMI mode. Also
    /// records a finding if the tool drops, rejects or mishandles the input. An unset input gives
    /// `false`.
    pub(super) fn check_input_reaches_node(
        &mut self,
        name: &str,
        value: &Tree,
        Cell { os, mode }: Cell,
    ) -> bool {
        if !value.is_set() {
            return false;
        }
        // An input that is not in nodesmith's table has no known restrictions.
        let Some(input) = UserDataInput::named(name) else {
            return true;
        };

        if let Some(mut finding) = input.error_if_not_honoured(os, mode) {
            // An unknown value may well be empty, and then there is no problem, so it gets a note.
            if value.is_unknown() {
                finding = finding.at_most(Severity::Note);
            }
            self.findings.push(finding.at_place(value.at.clone()));
        }
        // `RunTooEarly` input also reaches the node, although it runs sooner than its name
        // promises.
        matches!(
            input.handling(os, mode),
            InputHandling::Honoured | InputHandling::RunTooEarly
        )
    }

    /// Returns `text`, the content of a tool's input `name` such as `preBootstrapCommands`, if the
    /// tool delivers that input to a node with the OS and AMI mode in `cell`. Otherwise saves the
    /// text for `import` and returns empty text. If the tool mishandles the input, a finding is
    /// recorded that points at `value`, the input as it is written in the file.
    pub(super) fn text_that_reaches_node(
        &mut self,
        name: &'static str,
        value: &Tree,
        text: MappedText,
        cell: Cell,
    ) -> MappedText {
        // This tags each line with the input's name, so that messages and the boot order can name
        // it.
        let text = text.tagged_with_input(name);
        if self.check_input_reaches_node(name, value, cell) {
            return text;
        }

        self.save_dropped_input(name, text, cell.os);
        MappedText::default()
    }

    /// Saves the text of an input that never reaches the node, so that `import` can still use it.
    /// The text is stored as kubelet flags, bootstrap arguments, or a script or document, by how it
    /// looks.
    pub(super) fn save_dropped_input(&mut self, name: &str, text: MappedText, os: Os) {
        if text.is_empty() {
            return;
        }

        let start = text.trim_start();
        // `---` starts a YAML document, not a flag.
        let is_arguments = start.starts_with('-') && !start.starts_with("---");
        if is_arguments && name.contains("kubelet") {
            self.set(Key::KubeletArgs, &text.into());
        } else if is_arguments {
            // Bootstrap arguments are wrapped in a made-up call of the bootstrap script, so that
            // they can be parsed like any other call.
            let no_variables = MappedText::default();
            let call = Piece::bootstrap_call_with(no_variables, text, os);
            self.dropped_inputs.push(call);
        } else {
            // `IgnoredByNode` is text in no known format, which was most likely meant as a script.
            let kind = match PieceKind::of_text(&text) {
                PieceKind::IgnoredByNode if os == Os::Windows => PieceKind::PowerShell,
                PieceKind::IgnoredByNode => PieceKind::Shell,
                kind => kind,
            };
            self.dropped_inputs.push(Piece::new(kind, text, name));
        }
    }

    /// Records an error that points at `value`.
    pub(super) fn report(
        &mut self,
        rule: Rule,
        value: &Tree,
        message: impl Into<Message>,
        help: impl Into<Message>,
    ) {
        self.report_at(value, Finding::error(rule, message).help(help));
    }

    /// Records a finding that points at `value`, or at the group if `value` has no source location.
    pub(super) fn report_at(&mut self, value: &Tree, finding: Finding) {
        let at = value.at.clone().or(self.at.clone());
        self.findings.push(finding.at_place(at));
    }

    /// Reads the group's user data from a field that has to hold base64, and reports plain text.
    pub(super) fn read_base64_user_data(&mut self, value: &Tree) {
        if let Some(data) = UserData::from_base64(value) {
            self.user_data = data;
            return;
        }

        // A one-line value with an unresolved expression in it might still turn out to be base64.
        let is_certainly_plain = value.known_str().is_some() || value.str().contains('\n');
        if is_certainly_plain {
            let message =
                "this user data is plain text, but EC2 accepts only base64 in a launch template";
            let help = if self.tool == Target::Cloudformation {
                "wrap the user data in Fn::Base64"
            } else if self.tool.is_terraform() {
                "wrap the user data in base64encode()"
            } else {
                "encode the user data as base64"
            };
            self.report(Rule::MissingWrapper, value, message, help);
        }
        // The plain text is still checked, as the user data that it was meant to be.
        self.user_data = UserData::read(&value.text());
    }

    /// Returns every call of the bootstrap script, even those in a part that never runs.
    pub fn bootstrap_calls(&self) -> Vec<BootstrapCall<'_>> {
        // A script with no `#!` line is an example of a part that never runs.
        let ignored_parts = self.user_data.of_kind(PieceKind::IgnoredByNode);
        self.user_data
            .scripts()
            .into_iter()
            .chain(ignored_parts)
            .flat_map(Piece::bootstrap_calls)
            .collect()
    }

    /// Says whether nodesmith wrote the group's user data, or the whole file that declares it.
    pub fn is_our_export(&self) -> bool {
        self.has_our_user_data() || self.is_in_our_file()
    }

    /// Says whether the group is declared in a file that nodesmith generated.
    pub fn is_in_our_file(&self) -> bool {
        self.at
            .as_ref()
            .is_some_and(|at| has_our_header(&at.file.text))
    }

    /// Says whether the user data, or any part of it, names nodesmith as its author.
    fn has_our_user_data(&self) -> bool {
        names_nodesmith_as_author(&self.user_data.text)
            || self
                .user_data
                .pieces
                .iter()
                .any(|piece| names_nodesmith_as_author(&piece.text))
    }

    /// Says whether the user data itself shows that it is for an EKS node.
    pub fn has_eks_user_data(&self) -> bool {
        self.user_data.pieces.iter().any(is_for_eks) || self.has_our_user_data()
    }
}

/// Says whether this part of the user data configures or bootstraps an EKS node.
fn is_for_eks(piece: &Piece) -> bool {
    if piece.kind == PieceKind::NodeConfig {
        return true;
    }
    if piece.kind == PieceKind::BottlerocketSettings {
        return piece.text.contains("settings.kubernetes");
    }

    // A script past a limit was not parsed to its end, so its text is searched.
    if piece.script.is_cut_short {
        let programs = ["bootstrap.sh", "EKSBootstrap", "nodeadm"];
        return programs.iter().any(|program| piece.text.contains(program));
    }
    piece.calls_bootstrap() || piece.script.commands.iter().any(is_nodeadm_init)
}

/// Formats a taint for the kubelet, as `key=value:Effect`. `taint` is either a
/// `{key, value, effect}` object, or eksctl's short form `value:Effect` or `Effect`, whose key is
/// `name`.
fn format_taint(name: &str, taint: &Tree) -> Tree {
    // `str` gives empty text for an object.
    let short_form = taint.str();
    let spelt = if short_form.is_empty() {
        format_taint_object(taint)
    } else if taint.is_unknown() {
        // The whole taint is an unresolved expression, so its placeholder word is passed on.
        short_form.to_owned()
    } else if short_form.contains(':') {
        format!("{name}={short_form}")
    } else {
        format!("{name}:{short_form}")
    };
    Tree::string(TaintText::new(&spelt).normalised(), taint.at.clone())
}

/// Formats a `{key, value, effect}` object as `key=value:Effect`.
fn format_taint_object(taint: &Tree) -> String {
    let key = taint.key("key").str();
    let value = taint.key("value").str();
    let typed_effect = taint.key("effect").str();
    // The EKS API's `NO_SCHEDULE` becomes `NoSchedule`. Any other spelling is kept as it is.
    let effect = TaintEffect::ALL
        .iter()
        .find(|effect| effect.api_name() == typed_effect)
        .map_or(typed_effect, |effect| effect.id());
    format!("{key}={value}:{effect}")
}

/// Returns the AMI variant that a lower-case image name mentions, or empty text for the standard
/// one.
fn variant_named_in(name: &str) -> &'static str {
    let is_nvidia = name.contains("nvidia") || name.contains("gpu");
    let is_fips = name.contains("fips");
    if is_nvidia && is_fips {
        "nvidia-fips"
    } else if is_nvidia {
        "nvidia"
    } else if is_fips {
        "fips"
    } else if name.contains("neuron") {
        "neuron"
    } else {
        ""
    }
}
