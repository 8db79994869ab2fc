//! Works out the user data that the module's own templates make of a group's inputs.
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/tree/v21.19.0/templates>

use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Rule, Term, message, short_field_name};
use crate::node::{Piece, PieceKind, call};
use crate::preset::Key;
use crate::read::evaluator::functions::providers;
use crate::read::user_data::{UserData, UserDataForm};
use crate::read::{Cell, NodeGroup};
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;
use crate::tools::terraform_aws_eks::{
    BOOTSTRAP_EXTRA_ARGS, POST_BOOTSTRAP_USER_DATA, POST_NODEADM, PRE_BOOTSTRAP_USER_DATA,
    PRE_NODEADM,
};

/// On Bottlerocket the module writes these settings before the operator's.
const BOTTLEROCKET_CLUSTER_KEYS: [&str; 4] = [
    "cluster-name",
    "api-server",
    "cluster-certificate",
    "cluster-dns-ip",
];

/// Where EKS bootstraps a Linux node, the module puts the operator's script between these two
/// texts.
pub const MIME_OPENING: &str = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: text/x-shellscript\n\n";
pub const MIME_CLOSING: &str = "\n--//--\n";

/// The texts that the module puts around and into its call of the bootstrap.
struct BootstrapTexts {
    pre_script: MappedText,
    post_script: MappedText,
    /// On Bottlerocket these are TOML settings, and not the arguments of a command.
    extra_args: MappedText,
}

/// Sets the group's user data to what the module's built-in template for `os` would render from
/// `inputs`, and reports the inputs that it drops. `module_bootstraps` is true if that user data
/// joins the node to the cluster, and false if EKS adds its own for that.
pub fn assemble(group: &mut NodeGroup, inputs: &Tree, os: Os, module_bootstraps: bool) {
    // Which inputs the module drops is listed by OS and AMI mode. Whenever it bootstraps the node,
    // even in a managed group, it renders the same template as for a self-managed group.
    let mode = if module_bootstraps {
        AmiMode::SelfManaged
    } else {
        AmiMode::Managed
    };
    let os_and_mode = Cell { os, mode };
    let mut texts = BootstrapTexts {
        pre_script: text_unless_dropped(group, inputs, PRE_BOOTSTRAP_USER_DATA, os_and_mode),
        post_script: text_unless_dropped(group, inputs, POST_BOOTSTRAP_USER_DATA, os_and_mode),
        extra_args: text_unless_dropped(group, inputs, BOOTSTRAP_EXTRA_ARGS, os_and_mode),
    };
    let pre_parts = parts_unless_dropped(group, inputs, PRE_NODEADM, os_and_mode);
    let post_parts = parts_unless_dropped(group, inputs, POST_NODEADM, os_and_mode);

    if module_bootstraps {
        review_bootstrap_command(group, inputs, &mut texts, os);
    }

    let text = match os {
        // AL2023 takes a list of cloud-init parts, and every other OS a single text.
        Os::Al2023 => {
            assemble_al2023(group, inputs, pre_parts, post_parts, module_bootstraps);
            return;
        }
        Os::Bottlerocket => bottlerocket_settings(texts.extra_args, module_bootstraps),
        Os::Windows => windows_user_data(texts, module_bootstraps),
        _ => linux_user_data(texts, module_bootstraps),
    };
    group.user_data = UserData::read(&text);
    // Bottlerocket always parses the text as TOML settings, whatever it looks like.
    if os == Os::Bottlerocket && !text.is_empty() {
        group.user_data.pieces = vec![Piece::new(
            PieceKind::BottlerocketSettings,
            text,
            BOOTSTRAP_EXTRA_ARGS,
        )];
    }
}

/// Reports the newlines, missing or stray, that break the bootstrap command which the module builds
/// from `texts`. Stray newlines in the bootstrap's arguments are then replaced with spaces.
fn review_bootstrap_command(
    group: &mut NodeGroup,
    inputs: &Tree,
    texts: &mut BootstrapTexts,
    os: Os,
) {
    report_missing_final_newline(group, inputs, &texts.pre_script);

    // On Bottlerocket the arguments are TOML settings, which take several lines.
    if os != Os::Bottlerocket && has_unescaped_newline(&texts.extra_args) {
        report_newline_in_arguments(group, inputs);
        // The arguments are checked as they were meant, so that the fault is reported only once.
        texts.extra_args = texts.extra_args.map_rows(|line| line.replace('\n', " "));
    }
}

/// Returns the text of an input, or an empty text if the module drops it for this OS and AMI mode.
fn text_unless_dropped(
    group: &mut NodeGroup,
    inputs: &Tree,
    name: &'static str,
    os_and_mode: Cell,
) -> MappedText {
    let value = inputs.key(name);
    group.text_that_reaches_node(name, value, value.text(), os_and_mode)
}

/// Returns the cloud-init parts in an input, or none if the module drops it for this OS and AMI
/// mode.
fn parts_unless_dropped(
    group: &mut NodeGroup,
    inputs: &Tree,
    name: &'static str,
    os_and_mode: Cell,
) -> Vec<Tree> {
    let list = inputs.key(name);
    let parts: Vec<_> = list
        .as_items()
        .iter()
        .map(|part| mark_content_with_input(part, name))
        .collect();
    if group.check_input_reaches_node(name, list, os_and_mode) {
        return parts;
    }

    let os = os_and_mode.os;
    for part in &parts {
        // The dropped text is saved so that `import` can still use it.
        group.save_dropped_input(name, part.key("content").text(), os);
    }
    Vec::new()
}

/// Returns a copy of a cloud-init part whose `content` is tagged with `input`, the module input
/// that it came from, for use in messages. An unknown part becomes a part with unknown `content`.
fn mark_content_with_input(part: &Tree, input: &'static str) -> Tree {
    let content = part.key("content").text().tagged_with_input(input);

    let mut marked = if part.is_unknown() {
        Tree::new(Data::Map(Vec::new()), part.at.clone())
    } else {
        part.clone()
    };
    marked.merge(Tree::from(content).wrapped_in_path("content"));
    marked
}

/// Returns the operator's Bottlerocket settings, after the cluster's if the module writes those.
fn bottlerocket_settings(settings: MappedText, module_bootstraps: bool) -> MappedText {
    if !module_bootstraps {
        return settings;
    }

    let mut cluster_settings = "[settings.kubernetes]\n".to_owned();
    for key in BOTTLEROCKET_CLUSTER_KEYS {
        // The real values come from the cluster, so each is a placeholder word.
        let value = Tree::unknown(key, None);
        cluster_settings.push_str(&format!("{key} = '{}'\n", value.str()));
    }
    settings.between(&cluster_settings, "")
}

/// Returns the module's user data for Windows. If EKS bootstraps the node, that is only the
/// pre-bootstrap script.
fn windows_user_data(texts: BootstrapTexts, module_bootstraps: bool) -> MappedText {
    let pre_script = texts.pre_script.with_final_newline();
    if !module_bootstraps {
        return pre_script;
    }

    pre_script
        .then(bootstrap_line(call::POWERSHELL_CALL, texts.extra_args))
        .then(texts.post_script.with_final_newline())
        .between("<powershell>\n", "</powershell>\n")
}

/// Returns the module's user data for an OS that has `bootstrap.sh`, such as AL2. If the module
/// bootstraps the node, that is one script with the call between the operator's two scripts. If EKS
/// does, it is only the pre-bootstrap script, if any, wrapped in the MIME that EKS requires.
fn linux_user_data(texts: BootstrapTexts, module_bootstraps: bool) -> MappedText {
    let pre_script = texts.pre_script.with_final_newline();

    if module_bootstraps {
        pre_script
            .between("#!/bin/bash\nset -e\n", "")
            .then(bootstrap_line(call::BASH_CALL, texts.extra_args))
            .then(texts.post_script.with_final_newline())
    } else if pre_script.is_empty() {
        pre_script
    } else {
        pre_script.between(MIME_OPENING, MIME_CLOSING)
    }
}

/// Returns the line that runs the bootstrap `command` with the operator's arguments.
fn bootstrap_line(command: &str, arguments: MappedText) -> MappedText {
    MappedText::from(format!("{} ", command.trim_end()))
        .then(arguments)
        .then("\n")
}

/// Reports a `pre_bootstrap_user_data` with no final newline, which makes the module append its
/// next command to the script's last line.
fn report_missing_final_newline(group: &mut NodeGroup, inputs: &Tree, pre_script: &str) {
    // An unresolved expression in the last line may itself end in a newline.
    let last_line = pre_script.lines().last().unwrap_or_default();
    if pre_script.is_empty() || pre_script.ends_with('\n') || unknown::has_placeholder(last_line) {
        return;
    }

    let message = format!(
        "{PRE_BOOTSTRAP_USER_DATA} has no final newline, so the module's next command is joined to the last line of your script"
    );
    let help = "end the script with \\n, or use a heredoc";
    let value = inputs.key(PRE_BOOTSTRAP_USER_DATA);
    group.report(Rule::SplitArguments, value, message, help);
}

/// Says whether a text has a newline that ends a command. In bash a backslash before the newline
/// continues the command, and in PowerShell a backtick does.
fn has_unescaped_newline(arguments: &str) -> bool {
    let without_continuations = arguments.replace("\\\n", "").replace("`\n", "");
    without_continuations.contains('\n')
}

/// Reports that a newline in `bootstrap_extra_args` cuts the module's bootstrap command short.
fn report_newline_in_arguments(group: &mut NodeGroup, inputs: &Tree) {
    let message = format!(
        "a newline in {BOOTSTRAP_EXTRA_ARGS} ends the bootstrap command, so the cluster endpoint and CA that the module adds after it never reach the bootstrap"
    );
    let help = "write the bootstrap arguments on one line, or wrap them in Terraform's trimspace()";
    let value = inputs.key(BOOTSTRAP_EXTRA_ARGS);
    group.report(Rule::SplitArguments, value, message, help);
}

/// Sets the user data of an AL2023 group: the operator's cloud-init parts, and the module's
/// NodeConfig if the module bootstraps the node.
fn assemble_al2023(
    group: &mut NodeGroup,
    inputs: &Tree,
    pre_parts: Vec<Tree>,
    post_parts: Vec<Tree>,
    module_bootstraps: bool,
) {
    report_script_in_post_nodeadm(group, inputs, &post_parts);

    let mut parts = pre_parts;
    parts.extend(post_parts);
    let count_with_nodeconfig = parts.len() + usize::from(module_bootstraps);
    // The module sorts the parts by their index as text, which puts `10` before `2`.
    if count_with_nodeconfig > 10 {
        report_too_many_parts(group, inputs);
    }

    if !parts.is_empty() {
        group.user_data = UserData::read(&providers::multipart(&parts));
    }
    if module_bootstraps {
        group.user_data.form = UserDataForm::Mime;
        // This piece represents the NodeConfig in which the module gives the cluster's details.
        group
            .user_data
            .add(Piece::placeholder_for_tool_node_config());
    }
}

/// Reports that the module puts the cloud-init parts out of order, as it does with more than ten.
fn report_too_many_parts(group: &mut NodeGroup, inputs: &Tree) {
    let message = "the user data has more than ten cloud-init parts, and the module sorts them by their index as text (0, 1, 10, 2), so the parts end up out of order";
    let finding = Finding::warning(Rule::WrongOrder, message)
        .help(format!(
            "combine entries of {PRE_NODEADM} or {POST_NODEADM} until the user data has at most ten parts"
        ))
        .at_place(inputs.key(PRE_NODEADM).or(inputs).at.clone());
    group.findings.push(finding);
}

/// Reports the first script in `cloudinit_post_nodeadm`, which runs earlier than that name
/// suggests.
fn report_script_in_post_nodeadm(group: &mut NodeGroup, inputs: &Tree, post_parts: &[Tree]) {
    let Some(script) = post_parts.iter().find(|part| is_a_script(part)) else {
        return;
    };

    let message = format!(
        "a script in {POST_NODEADM} runs before the kubelet starts, since nodeadm waits for every script"
    );
    let help = message![
        Term::Import,
        " turns the script into a ",
        short_field_name(Key::Post),
        " stage, which runs after the node has joined the cluster"
    ];
    let culprit = script.key("content").or(inputs.key(POST_NODEADM));
    let finding = Finding::warning(Rule::WrongOrder, message)
        .help(help)
        .at_place(culprit.at.clone());
    group.findings.push(finding);
}

/// Says whether a cloud-init part holds a script, rather than configuration such as a NodeConfig.
fn is_a_script(part: &Tree) -> bool {
    // `IgnoredByNode` is text in no known format, which was most likely meant as a script.
    let kind = PieceKind::of_text(part.key("content").str());
    matches!(
        kind,
        PieceKind::Shell | PieceKind::NonShellScript | PieceKind::IgnoredByNode
    )
}
