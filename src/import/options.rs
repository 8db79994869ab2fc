//! Imports options, labels and taints from a tool's fields, a bootstrap call, a NodeConfig, or
//! Bottlerocket's settings.

use super::builder::{PresetBuilder, WRONG_SHAPE, is_scalar};
use super::{assignments, precedence};
use crate::eks::kubelet::{CLUSTER_DNS, KubeletArgument, LABELS, MAX_PODS, TAINTS};
use crate::eks::label::{Label, TaintText, UNREGISTERED};
use crate::eks::scaffolding::KUBELET_FLAGS;
use crate::eks::{AmiMode, Os, Target, bootstrap, ids, kubelet};
use crate::finding::{KeyPath, message};
use crate::node::kubelet::Via;
use crate::node::{Argument, BootstrapCall, Piece, PlacedWords};
use crate::preset::{FieldScope, Key, Recipe};
use crate::read::NodeGroup;
use crate::syntax::script::TextAtOffset;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::toml::{self, TableLayout};
use crate::syntax::tree::Tree;
use crate::syntax::unknown::{self, KnownAt};
use crate::syntax::{shell, tree};

/// These fields of a preset are at these paths in a NodeConfig's `spec`.
#[rustfmt::skip]
const FIELDS_IN_NODE_CONFIG: [(Key, &str); 6] = [
    (Key::ClusterName, "cluster.name"), (Key::Endpoint, "cluster.apiServerEndpoint"), (Key::CertificateAuthority, "cluster.certificateAuthority"),
    (Key::ServiceCidr, "cluster.cidr"), (Key::ContainerdConfig, "containerd.config"), (Key::LocalStorage, "instance.localStorage.strategy"),
];

/// These fields of a preset are at these paths in Bottlerocket's `settings`.
#[rustfmt::skip]
const FIELDS_IN_BOTTLEROCKET_SETTINGS: [(Key, &str); 6] = [
    (Key::ClusterName, "kubernetes.cluster-name"), (Key::Endpoint, "kubernetes.api-server"),
    (Key::CertificateAuthority, "kubernetes.cluster-certificate"), (Key::ClusterDnsIp, "kubernetes.cluster-dns-ip"),
    (Key::MaxPods, "kubernetes.max-pods"), (Key::Labels, "kubernetes.node-labels"),
];

/// eksctl's helper fills these variables from the group's fields, which are imported themselves.
#[rustfmt::skip]
const VARIABLES_FROM_EKSCTL: [&str; 9] = [
    "KUBELET_EXTRA_ARGS", "NODE_LABELS", "NODE_TAINTS", "MAX_PODS", "CLUSTER_DNS", "CONTAINER_RUNTIME", "KubeletExtraArgs",
    "DNSClusterIP", "ContainerRuntime",
];

/// Copies all of the node group's own settings, such as its labels, sizes and Kubernetes version,
/// into the matching preset fields.
pub fn import_all_fields(builder: &mut PresetBuilder, group: &NodeGroup) {
    import_fields(builder, group, |_| true);

    // `group.kubernetes` is the best source for the version. Unlike the text that was just copied,
    // it also takes account of the command line and of the AMI's name.
    if let Some(version) = group.kubernetes {
        let at = group.field(Key::Kubernetes).at.clone();
        builder.overwrite_silently(Key::Kubernetes, &version.to_string(), at);
    }
}

/// Copies those of the node group's own settings that affect its user data, such as its labels and
/// kubelet flags, into the matching preset fields.
pub fn import_fields_that_affect_user_data(builder: &mut PresetBuilder, group: &NodeGroup) {
    import_fields(builder, group, |key| affects_user_data(key, group));
}

/// Copies each of the node group's own settings into its preset field, if that field `is_wanted`.
fn import_fields(builder: &mut PresetBuilder, group: &NodeGroup, is_wanted: impl Fn(Key) -> bool) {
    // The builder treats a reference such as `var.labels` differently in the group's own keys than
    // in its user data, so it is told which of the two it is getting.
    builder.is_reading_group_keys = true;
    for (key, value) in &group.fields {
        if is_wanted(*key) {
            import_field(builder, group, *key, value);
        }
    }
    builder.is_reading_group_keys = false;
}

/// Copies `value`, which the node group gives for the field `key`, into the preset.
fn import_field(builder: &mut PresetBuilder, group: &NodeGroup, key: Key, value: &Tree) {
    match key {
        Key::KubeletArgs => import_flag_list(builder, value),
        Key::KubeletConfig => import_kubelet_config(builder, value.clone(), Via::ToolField),
        Key::MaxPods | Key::ClusterDnsIp => {
            precedence::put_option(builder, key, value.clone(), Via::ToolField)
        }
        Key::Taints => {
            for taint in value.as_items() {
                builder.push(key, taint.clone());
            }
        }
        Key::Labels => precedence::put_labels(builder, value.clone(), Via::ToolField),
        // Tags may come from several keys, and all of them are merged.
        Key::Tags => builder.put(key, value.clone()),
        _ => {
            // A field may be listed several times, as a default and then an override. Only the
            // value that wins is imported.
            let is_the_value_in_force = std::ptr::eq(value, group.field(key));
            if is_the_value_in_force {
                builder.put(key, value.clone());
            }
        }
    }
}

/// Says whether the node group's field `key` affects its user data. The cluster's endpoint, CA and
/// service CIDR do if the endpoint is set, since a Terraform module then writes them into the
/// bootstrap.
fn affects_user_data(key: Key, group: &NodeGroup) -> bool {
    let is_cluster_detail = matches!(
        key,
        Key::Endpoint | Key::CertificateAuthority | Key::ServiceCidr
    );
    key.scope() == FieldScope::Node || (is_cluster_detail && group.field(Key::Endpoint).is_set())
}

/// Imports a list of kubelet flags. An item may hold several, as `"--v=2 --max-pods=20"` does.
pub fn import_flag_list(builder: &mut PresetBuilder, list: &Tree) {
    let mut words = PlacedWords::new();
    for item in list.as_items() {
        if !is_scalar(item) {
            builder.leave_value_to_operator(&Key::KubeletArgs, item, WRONG_SHAPE);
            continue;
        }
        builder.report.mark_carried(&item.places());

        let text = item.text();
        // An item with an unclosed quote cannot be split, and is kept as one word.
        let split = shell::split(&text, shell::Backslash::IsText);
        for word in split.unwrap_or_else(|| vec![text.to_string()]) {
            // A word that lost its inner quotes is not found, and is placed at the item's start.
            let offset = text.find(&word).unwrap_or(0);
            let at = text.place_near(offset).or(item.at.clone());
            words.push((at, word));
        }
    }
    import_flags(builder, &words, None);
}

/// Adds a `NEEDS YOU` comment for a pod limit found in the user data that EKS adds to a managed
/// group. The limit is not imported, since EKS calculates it, but the user may have copied that
/// text and changed the number.
pub fn report_max_pods_from_eks(builder: &mut PresetBuilder, value: &Tree) {
    if value.is_set() {
        let why = "this pod limit looks like the one that EKS calculates, so it was left out; set it in the preset if you chose it yourself";
        builder.leave_value_to_operator(&Key::MaxPods, value, why);
    }
}

/// Imports the `spec` of a NodeConfig. What has no field of its own stays in the preset's
/// NodeConfig.
pub fn import_node_config(builder: &mut PresetBuilder, mut spec: Tree) {
    for (key, path) in FIELDS_IN_NODE_CONFIG {
        let value = spec.take(path);
        // containerd's config is TOML text. It is merged with any earlier one, which `put` would
        // replace.
        if key == Key::ContainerdConfig && !value.str().is_empty() {
            import_containerd_config(builder, value.text());
        } else {
            builder.put(key, value);
        }
    }

    import_kubelet_config(builder, spec.take("kubelet.config"), Via::ConfigFile);
    import_flag_list(builder, &spec.take("kubelet.flags"));
    builder.put(Key::NodeConfig, spec);
}

/// Imports containerd's TOML config. If the preset has one already, the new one is merged over it,
/// or replaces it if either does not parse.
pub fn import_containerd_config(builder: &mut PresetBuilder, config: MappedText) {
    let earlier_text = builder.get(Key::ContainerdConfig).text();
    if earlier_text.is_empty() {
        builder.put(Key::ContainerdConfig, config.into());
        return;
    }
    let (Ok(earlier), Ok(later)) = (tree::from_toml(&earlier_text), tree::from_toml(&config))
    else {
        builder.put(Key::ContainerdConfig, config.into());
        return;
    };

    // The field is emptied, so that its earlier text is not reported as overwritten below.
    builder.discard(Key::ContainerdConfig);
    builder.report.mark_carried(config.places());

    // The merged config is written anew, without the comments.
    for line in earlier_text.lines().chain(config.lines()) {
        if line.trim().starts_with('#') {
            builder.keep_comments(line);
        }
    }

    let merged = builder.merge_reporting_overwrites(&Key::ContainerdConfig.path(), earlier, later);
    let merged = toml::write("", &merged.to_table(), TableLayout::LinePerKey);
    builder.set(Key::ContainerdConfig, &merged, config.place_near(0));
}

/// Imports a kubelet config. `maxPods` and `clusterDNS` go to the fields that a preset has for
/// them. `via` says where the config was set, such as in a tool's field, which decides whether
/// those two beat an earlier value.
pub fn import_kubelet_config(builder: &mut PresetBuilder, mut config: Tree, via: Via) {
    precedence::put_option(builder, Key::MaxPods, config.take("maxPods"), via);
    precedence::put_option(builder, Key::ClusterDnsIp, config.take("clusterDNS"), via);
    builder.put(Key::KubeletConfig, config);
}

/// Imports Bottlerocket's `settings`. What has no field of its own stays in the preset's table for
/// Bottlerocket.
pub fn import_settings(builder: &mut PresetBuilder, mut settings: Tree) {
    for (key, path) in FIELDS_IN_BOTTLEROCKET_SETTINGS {
        let value = settings.take(path);
        match key {
            Key::MaxPods | Key::ClusterDnsIp => {
                precedence::put_option(builder, key, value, Via::ConfigFile)
            }
            Key::Labels => precedence::put_labels(builder, value, Via::ConfigFile),
            _ => builder.put(key, value),
        }
    }

    for (key, values) in settings.take("kubernetes.node-taints").entries() {
        for value in values.as_items().iter().filter(|value| is_scalar(value)) {
            let taint = TaintText::from_bottlerocket(key, value.str()).normalised();
            builder.push(Key::Taints, Tree::string(taint, value.at.clone()));
        }
    }
    builder.put(Key::Bottlerocket, settings);
}

/// Says whether `value` is only a reference, such as `${NODE_LABELS}`, to a variable that eksctl's
/// `bootstrap.helper.sh` fills from the node group's own keys.
fn is_from_eksctl(builder: &PresetBuilder, value: &str) -> bool {
    let name = unknown::restore_source_code(value);
    builder.tool == Target::Eksctl
        && unknown::is_one_placeholder(value)
        && VARIABLES_FROM_EKSCTL.contains(&name.trim_matches(['$', '{', '}']))
}

/// Imports kubelet flags. Labels, taints, the pod limit and the DNS address go to their own preset
/// fields, and the rest to `kubelet-args`. `script` is the script that contains the flags, if there
/// is one. It is needed for a label whose value is computed at boot.
pub fn import_flags(builder: &mut PresetBuilder, words: &PlacedWords, script: Option<&Piece>) {
    for argument in kubelet::pair_flags_with_values(words) {
        if is_generated_argument(builder, &argument) {
            continue;
        }
        match argument {
            KubeletArgument::Flag {
                origin: at,
                name,
                value,
            } => import_flag(builder, &name, value.unwrap_or_default(), at, script),
            KubeletArgument::StrayWord { origin: at, word } => {
                let why = "this kubelet argument was left out, because nodesmith cannot tell which flag it is; add the flag to the preset by hand";
                builder.leave_to_operator(&MappedText::with_place(word, at.clone()), why);
            }
        }
    }
}

/// Says whether a kubelet argument only passes on settings that are imported from another place.
/// eksctl fills variables such as `${NODE_LABELS}` from the group's keys, and nodesmith's export
/// for Windows reads the labels of the `boot-labels` recipe from a file.
fn is_generated_argument(
    builder: &PresetBuilder,
    argument: &KubeletArgument<Option<Place>>,
) -> bool {
    match argument {
        KubeletArgument::Flag { value, .. } => {
            value.is_some_and(|value| is_from_eksctl(builder, value))
        }
        KubeletArgument::StrayWord { word, .. } => {
            is_from_eksctl(builder, word)
                || (builder.source_is_our_export && reads_generated_flags_file(word))
        }
    }
}

/// Imports the kubelet flag `--name=value` into the preset's own field for that setting, or else
/// into `kubelet-args`. `at` is the flag's position in the input file, and `script` is the script
/// that contains it, if there is one.
fn import_flag(
    builder: &mut PresetBuilder,
    name: &str,
    value: &str,
    at: &Option<Place>,
    script: Option<&Piece>,
) {
    match name {
        LABELS => import_label_list(builder, value, at, script),
        TAINTS => import_taint_list(builder, value, at),
        MAX_PODS => {
            let pods = Tree::string(value, at.clone());
            precedence::put_option(builder, Key::MaxPods, pods, Via::Flag);
        }
        CLUSTER_DNS => {
            let addresses = Tree::string(value, at.clone());
            precedence::put_option(builder, Key::ClusterDnsIp, addresses, Via::Flag);
        }
        _ => {
            let flag = format!("--{name}={value}");
            // Each item of `kubelet-args` is split as a shell would split it.
            let word = if flag.contains([' ', '\'', '"']) {
                shell::quote(&flag)
            } else {
                flag
            };
            precedence::push_flag(builder, Tree::string(word, at.clone()));
        }
    }
}

/// Imports `list`, the value of `--node-labels`, such as `a=1,b=2`. `at` is the flag's position in
/// the input file, and `script` is the script that contains it, if there is one.
fn import_label_list(
    builder: &mut PresetBuilder,
    list: &str,
    at: &Option<Place>,
    script: Option<&Piece>,
) {
    for label in Label::parse_list(list) {
        // eksctl's `${NODE_LABELS}` holds a whole list, but parses as a key with no value.
        let is_list_from_eksctl = label.value.is_empty() && is_from_eksctl(builder, label.key);
        if !is_list_from_eksctl {
            put_label(builder, label, at, script);
        }
    }
}

/// Imports `list`, the value of `--register-with-taints`. An item such as `${NODE_TAINTS}` is
/// skipped, because eksctl fills it from the node group's own keys.
fn import_taint_list(builder: &mut PresetBuilder, list: &str, at: &Option<Place>) {
    let taints = TaintText::split_list(list)
        .filter(|taint| !is_from_eksctl(builder, taint.as_typed()))
        .map(|taint| Tree::string(taint.normalised(), at.clone()))
        .collect();
    precedence::put_taint_flag(builder, taints);
}

/// Says whether `word` reads the file in which an export for Windows keeps computed kubelet flags.
fn reads_generated_flags_file(word: &str) -> bool {
    unknown::restore_source_code(word).contains(&format!("$nodesmith\\{KUBELET_FLAGS}"))
}

/// Imports one label of `--node-labels`. If `script` computes its value at boot, as in
/// `zone=$ZONE`, the label goes to the preset's `boot-labels` recipe, with a command that prints
/// the value.
fn put_label(
    builder: &mut PresetBuilder,
    label: Label,
    at: &Option<Place>,
    script: Option<&Piece>,
) {
    let Label { key, value } = label;
    // The value has unknown parts, all of which the node works out at boot, and the key is literal.
    let is_computed_at_boot = unknown::has_placeholder(value)
        && unknown::placeholders_in(value).all(|unknown| unknown.known_at == KnownAt::Boot)
        && !unknown::has_placeholder(key);

    if is_computed_at_boot
        && let Some(script) = script
        && let Some(command) = assignments::command_that_prints(script, value)
    {
        builder.put(
            Key::BootLabels,
            Tree::string(command, at.clone()).wrapped_in_key(key),
        );
        let why = message![
            "this label's value is computed at boot, so the label is now in ",
            Recipe::BootLabels.path()
        ];
        builder.report.mark_rewritten(at, why);
        return;
    }

    let label = Tree::string(value, at.clone()).wrapped_in_key(key);
    precedence::put_labels(builder, label, Via::Flag);
}

/// Imports the arguments of every bootstrap call in `piece`.
pub fn import_calls(builder: &mut PresetBuilder, piece: &Piece) {
    for bootstrap_call in piece.bootstrap_calls() {
        import_call(builder, &bootstrap_call);
    }
}

/// Copies the cluster's name and the options of one call of the bootstrap script, such as
/// `bootstrap.sh my-cluster --kubelet-extra-args ...`, into the preset.
pub fn import_call(builder: &mut PresetBuilder, call: &BootstrapCall) {
    // A positional word is neither an option nor an option's value. The first is the cluster's
    // name, unless it starts with `-` or an option gives the name. Any others are stray words.
    let mut stray_words = call.positional_words.as_slice();
    if let [first, rest @ ..] = stray_words
        && !first.text.starts_with('-')
        && call.argument_for_preset_key("cluster.name").is_none()
    {
        import_cluster_name(builder, call.piece, first);
        stray_words = rest;
    }

    if call.piece.is_from_eks {
        import_arguments_except_max_pods(builder, call);
    } else {
        import_arguments(builder, call);
    }

    let mut strays = PlacedWords::new();
    for TextAtOffset { text: word, offset } in stray_words {
        strays.push((call.piece.place_of(word, *offset), word.clone()));
    }
    import_stray_words(builder, call.piece, strays);
}

/// Sets the preset's cluster name to `name`, a word of `script`, if the user typed that word in the
/// input file. If eksctl or a Terraform module generates the script, the word is only nodesmith's
/// stand-in for the real name, and is skipped.
fn import_cluster_name(builder: &mut PresetBuilder, script: &Piece, name: &TextAtOffset) {
    if let Some(place_in_the_file) = script.text.place_at(name.offset) {
        builder.set(Key::ClusterName, &name.text, Some(place_in_the_file));
    }
}

/// Imports the arguments of a bootstrap call that EKS generated, except its pod limit. EKS
/// calculated that limit, so it must not replace one that the user chose.
fn import_arguments_except_max_pods(builder: &mut PresetBuilder, call: &BootstrapCall) {
    // The field is emptied first, so that whatever it holds after the import came from EKS.
    let users_limit = builder.take(Key::MaxPods);
    import_arguments(builder, call);
    let limit_from_eks = builder.take(Key::MaxPods);

    report_max_pods_from_eks(builder, &limit_from_eks);
    builder.put(Key::MaxPods, users_limit);
}

/// Imports the arguments of a bootstrap call that the user wrote, and skips those that a tool
/// added. If an option is repeated, the last value wins.
fn import_arguments(builder: &mut PresetBuilder, call: &BootstrapCall) {
    for (position, argument) in call.arguments.iter().enumerate() {
        let value = argument.value.as_deref().unwrap_or_default();
        if !argument.is_user_written || is_from_eksctl(builder, value) {
            continue;
        }

        let later_arguments = &call.arguments[position + 1..];
        if later_arguments
            .iter()
            .any(|later| later.option == argument.option)
        {
            report_replaced_argument(builder, call, argument);
        } else {
            import_argument(builder, call, argument);
        }
    }
}

/// Adds a `NEEDS YOU` comment for a bootstrap argument that a later use of the same option
/// overrode. There is no comment if another argument's value contains the overridden value, as
/// `--v=2 --max-pods=20` contains `--v=2`, since nothing was lost then.
fn report_replaced_argument(
    builder: &mut PresetBuilder,
    call: &BootstrapCall,
    argument: &Argument,
) {
    let value = argument.value.as_deref().unwrap_or_default();
    let is_in_another_argument = call
        .arguments
        .iter()
        .filter(|other| !std::ptr::eq(*other, argument))
        .filter_map(|other| other.value.as_ref())
        .any(|other_value| other_value.contains(value));
    if is_in_another_argument {
        return;
    }

    let text = format!("{} {}", argument.option, shell::quote(value));
    let why = "this bootstrap argument never applied, because the same option is given again later; check that the later value is the one you want";
    builder.leave_to_operator(&MappedText::with_place(text, call.place_of(argument)), why);
}

/// Puts one argument of a bootstrap call, such as `--dns-cluster-ip 10.0.0.10`, into the preset's
/// field for that option. An option that has no field goes into `bootstrap-args`.
fn import_argument(builder: &mut PresetBuilder, call: &BootstrapCall, argument: &Argument) {
    let option = argument.option;
    let at = call.place_of(argument);
    let value = argument.value.as_deref().unwrap_or_default();
    let field =
        bootstrap::preset_key(option).and_then(|path| Key::containing(&KeyPath::dotted(path)));

    match field {
        Some(Key::KubeletArgs) => import_flags(builder, &call.kubelet_words(), Some(call.piece)),
        // EKS wrote this call. It will pass the DNS address and the options that have no field
        // again, so the preset omits them.
        Some(Key::ClusterDnsIp) | None if call.piece.is_from_eks => {
            builder.leave_to_eks(&option, &Tree::string(value, at));
        }
        Some(Key::ClusterDnsIp)
            if unknown::has_placeholder(value) && builder.source_is_our_export =>
        {
            builder.report.mark_left_out(
                &at,
                "the cluster DNS address is not in the preset, because nodesmith derives the address from the service CIDR",
            );
        }
        // This address beats the one in the kubelet's config and loses to a kubelet flag, which is
        // the rank that `Via::ToolField` stands for.
        Some(Key::ClusterDnsIp) => {
            let address = Tree::string(value, at);
            precedence::put_option(builder, Key::ClusterDnsIp, address, Via::ToolField);
        }
        Some(key) => builder.set(key, value, at),
        None => {
            let text = format!("{option} {}", quote_argument(builder.os, value));
            builder.push(Key::BootstrapArgs, Tree::string(text, at));
        }
    }
}

/// Writes `value` as one word for the preset's `bootstrap-args`, quoted for the shell of `os`. For
/// example, `a b` gives `'a b'`. On Linux a value with a placeholder for an unknown part, such as
/// `${var.id}`, is returned without quotes.
fn quote_argument(os: Os, value: &str) -> String {
    if os == Os::Windows {
        quote_without_backslashes(value)
    } else if unknown::has_placeholder(value) {
        value.to_owned()
    } else {
        shell::quote(value)
    }
}

/// Writes `value` as one word for a Windows preset's `bootstrap-args`, where a backslash escapes
/// nothing. A single quote therefore goes between double quotes: `it's` gives `'it'"'"'s'`.
fn quote_without_backslashes(value: &str) -> String {
    if !value.contains([' ', '\'', '"']) {
        return value.to_owned();
    }
    format!("'{}'", value.replace('\'', r#"'"'"'"#))
}

/// Handles the words of a bootstrap call that belong to none of its options. Those that look like
/// `--flag=value` for the kubelet are imported as kubelet flags, and the rest get a `NEEDS YOU`
/// comment.
fn import_stray_words(builder: &mut PresetBuilder, script: &Piece, words: PlacedWords) {
    let (kubelet_flags, strays): (PlacedWords, PlacedWords) = words
        .into_iter()
        .partition(|(_, word)| kubelet::is_flag(word) && word.contains('='));

    // Unquoted kubelet flags never reached the kubelet, but that is where they were meant to go.
    import_flags(builder, &kubelet_flags, Some(script));
    let why = "this flag never reached the kubelet, because it was not inside the quoted kubelet arguments of the bootstrap call; with the preset the flag takes effect";
    builder
        .report
        .mark_rewritten(kubelet_flags.iter().flat_map(|(at, _)| at), why);

    let strays = strays
        .into_iter()
        .filter(|(_, word)| !word.is_empty())
        .map(|(at, word)| MappedText::with_place(word, at));
    let why = "these words of the bootstrap call were left out, because nodesmith cannot tell which options they are; set them in the preset by hand";
    builder.leave_to_operator(&MappedText::join(strays, " "), why);
}

/// Removes the imported values that the preset does not need, because nodesmith's export, Karpenter
/// or EKS adds them automatically.
pub fn remove_automatic_values(builder: &mut PresetBuilder, group: &NodeGroup) {
    // The export adds this option itself where a pod limit needs it.
    if builder.get(Key::MaxPods).is_set() {
        builder.remove_items(Key::BootstrapArgs, |argument| {
            argument == "--use-max-pods false"
        });
    }
    // Karpenter puts this taint on each of its nodes.
    if group.tool == Target::Karpenter {
        builder.remove_items(Key::Taints, |taint| {
            TaintText::new(taint).key() == UNREGISTERED
        });
    }

    // The input is the user data as a node received it, so it also has the labels that EKS adds.
    if group.has_eks_additions {
        leave_labels_to_eks(builder);
    }

    // On managed Windows nodes EKS writes the bootstrap call, so these arguments are EKS's.
    let is_call_from_eks =
        group.has_eks_additions && builder.os == Os::Windows && group.tool.is_raw_user_data();
    if is_call_from_eks {
        for key in [Key::ClusterDnsIp, Key::BootstrapArgs] {
            let value = builder.take(key);
            builder.leave_to_eks(&key, &value);
        }
    } else if has_default_dns_address(builder, group) {
        builder.discard(Key::ClusterDnsIp);
    }
}

/// Moves the labels that EKS adds itself, `eks.amazonaws.com/...`, from the preset into a comment.
fn leave_labels_to_eks(builder: &mut PresetBuilder) {
    for (name, value) in builder.take(Key::Labels).entries() {
        if name.starts_with("eks.amazonaws.com/") {
            builder.leave_to_eks(name, value);
        } else {
            builder.put(Key::Labels, value.clone().wrapped_in_key(name));
        }
    }
}

/// Says whether the preset's cluster DNS address can be dropped, because it is the one that the
/// export would derive from the service CIDR.
fn has_default_dns_address(builder: &PresetBuilder, group: &NodeGroup) -> bool {
    // The export derives no address where EKS or nodeadm supplies the default. An address in such
    // an input is the user's own choice.
    if builder.mode == AmiMode::Managed || builder.os == Os::Al2023 {
        return false;
    }

    let address = builder.get(Key::ClusterDnsIp);
    let Some(address) = address.known_str() else {
        // The address is unset, or is a reference such as `var.dns`. In nodesmith's own export such
        // a reference derives the default address, but in any other file it may hold any address.
        let mut pieces = group.user_data.pieces.iter();
        return group.is_in_our_file() || pieces.any(Piece::is_generated_by_nodesmith);
    };

    let range = builder.get(Key::ServiceCidr).known_str();
    let range = range.and_then(|range| ids::service_cidr(range).ok());
    range.is_some_and(|range| ids::dns_address(range).to_string() == address)
}
