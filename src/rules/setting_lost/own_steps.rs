//! These checks find a change that a later command of the same user data undoes.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

use crate::eks::{Os, commands};
use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node};
use crate::syntax::script::{Command, FileEffect};
use crate::syntax::unknown;

/// These programs neither read a config file unless they name it, nor make anything else read one.
#[rustfmt::skip]
const PASSIVE_PROGRAMS: [&str; 10] = ["echo", "printf", "cat", "tee", "sed", "mkdir", "chmod", "chown", "export", "set"];

/// These programs may save the contents of a folder before something is mounted on it.
const COPIERS: [&str; 5] = ["cp", "mv", "rsync", "tar", "umount"];

/// Returns the user's commands that run exactly once and in order. It leaves out those under a
/// condition or in a loop, those that nodesmith generated, and those that a systemd unit runs.
fn commands_that_run_exactly_once<'a>(node: &'a Node) -> impl Iterator<Item = Invocation<'a>> {
    node.invocations().filter(|invocation| {
        let flow = invocation.command.flow;
        !flow.is_conditional
            && !flow.is_repeated
            && !invocation.piece.is_generated_by_nodesmith()
            && !invocation.piece.is_run_by_a_unit
    })
}

/// Reports a write to a file under /etc that a later `>` replaces before anything can have read it.
/// The usual cause is `>` in place of `>>`.
pub fn overwritten_writes(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut unread_texts = UnreadTexts::new();

    for invocation in node.invocations() {
        let command = invocation.command;
        let effects = command.file_effects();
        // A program such as `cat` reads a file only if it names one and writes none. Any program
        // that is not known to be passive may read any file.
        let names_an_unread_file = command
            .operands()
            .any(|word| unread_texts.contains_key(word));
        let may_read_a_file = !PASSIVE_PROGRAMS.contains(&command.program())
            || (effects.is_empty() && names_an_unread_file);
        // After such a command, no earlier write is certain to be lost.
        if may_read_a_file
            || command.flow.is_conditional
            || invocation.piece.is_generated_by_nodesmith()
        {
            unread_texts.clear();
            continue;
        }

        let text = invocation.written_content();
        for (effect, path) in effects {
            if let Some(finding) = record_write(&mut unread_texts, path, effect, &text) {
                findings.push(finding.at_place(invocation.at()));
            }
        }
    }
    findings
}

/// Maps the path of each file that nothing has read yet to the text that was written to it last.
type UnreadTexts<'a> = HashMap<&'a str, String>;

/// Records in `unread_texts` that a command writes `text` to `path`, if that is under /etc. Returns
/// a warning if this write replaces a text that nothing has read.
fn record_write<'a>(
    unread_texts: &mut UnreadTexts<'a>,
    path: &'a str,
    effect: FileEffect,
    text: &str,
) -> Option<Finding> {
    // Outside /etc, as in /tmp, a file may well be replaced on purpose. A path with a variable in
    // it may name another file each time.
    if !path.starts_with("/etc/") || unknown::has_placeholder(path) {
        return None;
    }
    // The new text is not known, or the file is emptied on purpose.
    if text.trim().is_empty() {
        unread_texts.remove(path);
        return None;
    }

    let earlier_text = unread_texts.insert(path, text.to_owned())?;
    let keeps_earlier_text = effect != FileEffect::Replaces || text.contains(earlier_text.trim());
    if keeps_earlier_text {
        return None;
    }

    let message =
        format!("this command replaces {path}, so what an earlier command wrote there is lost");
    let help = "append with `>>` or `tee -a`, or write to a file of another name";
    Some(Finding::warning(Rule::SettingLost, message).help(help))
}

/// Reports a mount on a folder into which an earlier command has written.
pub fn writes_hidden_by_a_mount(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut writers_by_path: BTreeMap<&str, Invocation> = BTreeMap::new();

    for invocation in commands_that_run_exactly_once(node) {
        let command = invocation.command;
        // A copy may have saved the files that were written so far.
        if COPIERS.contains(&command.program()) {
            writers_by_path.clear();
        }

        for (effect, path) in command.file_effects() {
            if effect != FileEffect::MountsOn {
                writers_by_path.insert(path.trim_end_matches('/'), invocation);
                continue;
            }

            if let Some((written_path, writer)) = first_write_inside(path, &writers_by_path)
                && !mounts_its_own_files(command, path)
            {
                let message = format!(
                    "a later command mounts a file system on {path}, which hides {written_path}"
                );
                let finding = Finding::warning(Rule::SettingLost, message)
                    .help("move this command below the mount");
                findings.push(finding.at_place(writer.at()));
            }
        }
    }
    findings
}

/// Returns the first path in `writers_by_path` that is inside `folder`, with the command that wrote
/// it.
fn first_write_inside<'a>(
    folder: &str,
    writers_by_path: &BTreeMap<&'a str, Invocation<'a>>,
) -> Option<(&'a str, Invocation<'a>)> {
    let prefix = format!("{}/", folder.trim_end_matches('/'));
    // The map is sorted, so the paths that start with the prefix come right after it.
    let from_the_prefix = (Bound::Included(prefix.as_str()), Bound::Unbounded);
    let (&path, &writer) = writers_by_path.range::<str, _>(from_the_prefix).next()?;
    path.starts_with(&prefix).then_some((path, writer))
}

/// Says whether a `mount` on `folder` has that folder, or something inside it, as its source. Such
/// a bind mount keeps those files in sight.
fn mounts_its_own_files(mount: &Command, folder: &str) -> bool {
    // The last operand is the mount point.
    let mut sources = mount.operands().rev().skip(1);
    sources.any(|source| source.starts_with(folder))
}

/// Reports a change that lasts only until the reboot that the same user data makes. Only AL2023 is
/// checked, since no other node joins after such a reboot.
pub fn changes_lost_at_the_reboot(node: &Node) -> Vec<Finding> {
    let is_a_reboot = |invocation: Invocation| commands::reboots(invocation.command);
    if node.os != Os::Al2023 || !node.invocations().any(is_a_reboot) {
        return Vec::new();
    }

    let saved = SavedChanges {
        may_save_mounts: node.a_script_mentions("fstab") || node.a_script_mentions(".mount"),
        may_save_sysctls: node.a_script_mentions("/etc/sysctl"),
    };

    let mut findings = Vec::new();
    for invocation in commands_that_run_exactly_once(node) {
        if is_a_reboot(invocation) {
            break;
        }
        // A script that runs at every boot makes its change again.
        if invocation.piece.is_every_boot() {
            continue;
        }
        if let Some(finding) = change_that_a_reboot_undoes(invocation.command, &saved) {
            findings.push(finding.at_place(invocation.at()));
        }
    }
    findings
}

/// Says which kinds of change the user data may also write to a file that is read at every boot.
struct SavedChanges {
    may_save_mounts: bool,
    may_save_sysctls: bool,
}

/// Warns if the command makes a change that a reboot undoes, and that is not `saved` to a file.
fn change_that_a_reboot_undoes(command: &Command, saved: &SavedChanges) -> Option<Finding> {
    let (message, help) = match command.program() {
        "nodeadm" if configures_from_its_own_file(command) => (
            "after the reboot nodeadm rebuilds the node's config from the user data alone, so the settings from this call are lost",
            "write the NodeConfig to a file in /etc/eks/nodeadm.d, which is read at every boot",
        ),
        "mount" if !saved.may_save_mounts => (
            "the user data reboots the node later, and this mount does not survive the reboot",
            "add the file system to /etc/fstab too",
        ),
        "sysctl" if command.mentions("=") && !saved.may_save_sysctls => (
            "the user data reboots the node later, and this kernel parameter does not survive the reboot",
            "write the kernel parameter to a file in /etc/sysctl.d, so that it is set at every boot",
        ),
        _ => return None,
    };
    Some(Finding::warning(Rule::SettingLost, message).help(help))
}

/// Says whether the command is a `nodeadm init` that takes its config from a `file://` URL outside
/// /etc/eks/nodeadm.d. The AMI's own runs of nodeadm never read such a file.
fn configures_from_its_own_file(command: &Command) -> bool {
    commands::is_nodeadm_init(command)
        && command.mentions("file://")
        && !command.mentions("/etc/eks/nodeadm.d")
}

/// Reports kernel arguments that are set in the boot loader, in user data that never reboots.
pub fn kernel_arguments_without_a_reboot(node: &Node) -> Vec<Finding> {
    let sets_arguments = commands_that_run_exactly_once(node).find(|invocation| {
        let command = invocation.command;
        (command.program() == "grubby" && command.mentions("--args"))
            || invocation.writes_path_containing("/etc/default/grub")
    });
    let Some(invocation) = sets_arguments else {
        return Vec::new();
    };
    let may_reboot = ["reboot", "shutdown", "kexec", "init 6", "power_state"]
        .iter()
        .any(|word| node.user_data_mentions(word));
    if may_reboot || node.has_opaque_pieces() {
        return Vec::new();
    }

    let message = "the kernel has started by now, and the user data never reboots, so the node runs without these kernel arguments";
    let help = "bake the kernel arguments into the AMI, or reboot the node once after you set them";
    vec![
        Finding::warning(Rule::SettingLost, message)
            .help(help)
            .at_place(invocation.at()),
    ]
}
