//! The user data that the module's own templates make of a group's inputs.
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/tree/v21.19.0/templates>

use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Rule, Term, message, short};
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

/// The keys that the module writes before the operator's.
const OWN_SETTINGS: [&str; 4] = [
    "cluster-name",
    "api-server",
    "cluster-certificate",
    "cluster-dns-ip",
];

/// `cell` says which template the module renders, and whether that has the bootstrap in it.
pub fn assemble(group: &mut NodeGroup, inputs: &Tree, cell @ (os, mode): Cell) {
    let [pre, post, arguments] = [
        PRE_BOOTSTRAP_USER_DATA,
        POST_BOOTSTRAP_USER_DATA,
        BOOTSTRAP_EXTRA_ARGS,
    ]
    .map(|name| group.passed(name, inputs.key(name), inputs.key(name).text(), cell));
    let [before, after] =
        [PRE_NODEADM, POST_NODEADM].map(|name| parts(group, name, inputs.key(name), cell));
    let is_on = mode != AmiMode::Managed;
    let arguments = if is_on {
        review_seams(group, inputs, &pre, arguments, os)
    } else {
        arguments
    };
    let (pre, post) = (pre.with_final_newline(), post.with_final_newline());
    let call = |start: &str, end: &str| {
        MappedText::from(format!("{} ", start.trim_end()))
            .then(arguments.clone())
            .then(end)
    };
    let text = match os {
        Os::Al2023 => return nodeadm(group, inputs, [before, after], mode),
        Os::Bottlerocket if is_on => {
            let own: String = OWN_SETTINGS
                .map(|key| format!("{key} = '{}'\n", Tree::unknown(key, None).str()))
                .concat();
            arguments.between(&format!("[settings.kubernetes]\n{own}"), "")
        }
        Os::Bottlerocket => arguments,
        Os::Windows if is_on => pre
            .then(call(call::POWERSHELL, "\n"))
            .then(post)
            .between("<powershell>\n", "</powershell>\n"),
        Os::Windows => pre,
        _ if is_on => {
            pre.between("#!/bin/bash\nset -e\n", "").then(call(call::SH, "\n")).then(post)
        }
        _ if pre.is_empty() => pre,
        _ => pre
            .between("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: text/x-shellscript\n\n", "\n--//--\n"),
    };
    group.data = UserData::read(&text);
    if os == Os::Bottlerocket && !text.is_empty() {
        group.data.pieces = vec![Piece::new(PieceKind::Settings, text, BOOTSTRAP_EXTRA_ARGS)];
    }
}

/// Reports newlines that break the script where the operator's text meets the module's. Returns
/// the arguments as they were meant.
fn review_seams(
    group: &mut NodeGroup,
    inputs: &Tree,
    pre: &MappedText,
    arguments: MappedText,
    os: Os,
) -> MappedText {
    let is_glued = |text: &MappedText| {
        !text.is_empty()
            && !text.ends_with('\n')
            && !unknown::is_in(text.lines().last().unwrap_or_default())
    };
    if is_glued(pre) {
        let message = format!(
            "{PRE_BOOTSTRAP_USER_DATA} has no final newline, so the module's next line becomes part of your last one"
        );
        let help = "end it with \\n, or use a heredoc";
        group.report(
            Rule::SplitArguments,
            inputs.key(PRE_BOOTSTRAP_USER_DATA),
            message,
            help,
        );
    }
    let is_cut = os != Os::Bottlerocket
        && arguments
            .replace("\\\n", "")
            .replace("`\n", "")
            .contains('\n');
    if is_cut {
        let message = format!(
            "a newline in {BOOTSTRAP_EXTRA_ARGS} ends the bootstrap command, so the endpoint and CA that follow become a command of their own"
        );
        let help = "write it on one line, or wrap it in trimspace()";
        group.report(
            Rule::SplitArguments,
            inputs.key(BOOTSTRAP_EXTRA_ARGS),
            message,
            help,
        );
    }
    if is_cut {
        arguments.map_rows(|row| row.replace('\n', " "))
    } else {
        arguments
    }
}

fn parts(group: &mut NodeGroup, name: &'static str, list: &Tree, cell: Cell) -> Vec<Tree> {
    let labelled = |part: &Tree| {
        let content = Tree::from(part.key("content").text().given_to(name)).under("content");
        let mut part = if part.is_unknown() {
            Tree::new(Data::Map(Vec::new()), part.at.clone())
        } else {
            part.clone()
        };
        part.merge(content);
        part
    };
    let parts: Vec<_> = list.each().iter().map(labelled).collect();
    if group.passes(name, list, cell) {
        return parts;
    }
    for part in &parts {
        group.keep_dropped(name, part.key("content").text(), cell.0);
    }
    Vec::new()
}

fn nodeadm(group: &mut NodeGroup, inputs: &Tree, [before, after]: [Vec<Tree>; 2], mode: AmiMode) {
    let is_on = mode != AmiMode::Managed;
    let is_script = |part: &&Tree| {
        matches!(
            PieceKind::of_text(part.key("content").str()),
            PieceKind::Shell | PieceKind::Program | PieceKind::Inert
        )
    };
    if let Some(script) = after.iter().find(is_script) {
        let message = format!(
            "a script in {POST_NODEADM} runs before the kubelet starts, since nodeadm waits for every script"
        );
        let finding = Finding::warning(Rule::WrongOrder, message).help(message![
            Term::Import,
            " makes it a ",
            short(Key::Post),
            " stage, which runs after the join"
        ]);
        group.findings.push(
            finding.at_place(
                script
                    .key("content")
                    .or(inputs.key(POST_NODEADM))
                    .at
                    .clone(),
            ),
        );
    }
    let parts = [before, after].concat();
    if parts.len() + usize::from(is_on) > 10 {
        let message = "the module sorts more than ten parts by their numbers as text, so the eleventh comes third";
        group.findings.push(
            Finding::warning(Rule::WrongOrder, message)
                .help("merge some parts")
                .at_place(inputs.key(PRE_NODEADM).or(inputs).at.clone()),
        );
    }
    if !parts.is_empty() {
        group.data = UserData::read(&providers::multipart(&parts));
    }
    if is_on {
        group.data.form = UserDataForm::Mime;
        group.data.add(Piece::tool_cluster());
    }
}
