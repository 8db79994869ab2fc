//! This check holds each path that a command writes against what is known of the stock AMI's files.

use std::collections::{HashMap, HashSet};

use super::is_bootstrap_sh_patched;
use crate::boot::Stage;
use crate::eks::stock::files::{self, FileCaveat, KnownFile};
use crate::eks::{Os, al2, commands};
use crate::finding::{Finding, Rule, remove_repeats_at_any_place};
use crate::node::{Invocation, Node};
use crate::rules::shared::{failing_command_finding, only_a_note_if_conditional, point_at_command};
use crate::syntax::script::{Command, FileEffect};
use crate::syntax::unknown;

/// These programs can make a folder.
#[rustfmt::skip]
const FOLDER_MAKERS: [&str; 9] = ["mkdir", "install", "cp", "mv", "ln", "tar", "unzip", "rsync", "aws"];

/// One path that one command writes.
#[derive(Clone, Copy)]
struct FileWrite<'a> {
    invocation: Invocation<'a>,
    effect: FileEffect,
    path: &'a str,
    is_after_bootstrap: bool,
}

/// Judges the writes of one node. It remembers what it has searched the node's commands for, so
/// that a long script is searched once for each word, and not once for each write.
struct WriteJudge<'a> {
    node: &'a Node<'a>,
    /// These are the operands of each command that writes no file, and the sources of each copy.
    possibly_read_paths: HashSet<&'a str>,
    answers: HashMap<UserDataQuestion, bool>,
}

/// Something that the node's commands may do, and that makes a write right.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum UserDataQuestion {
    /// Some script or config has this text.
    HasText(&'static str),
    /// Some command has a word with this text in it, other than a path under /etc.
    Calls(&'static str),
    /// Some command restarts this service.
    Restarts(&'static str),
    MakesFolder(&'static str),
    PatchesBootstrapSh,
    /// The node reboots, or runs something that nodesmith cannot see into.
    MayRebootOrRunUnseenCode,
}

/// Reports each write that the boot overwrites, never reads, or has read already.
pub fn lost_writes(node: &Node) -> Vec<Finding> {
    let writes = writes_to_known_files(node);
    if writes.is_empty() {
        return Vec::new();
    }

    let mut judge = WriteJudge::new(node);
    let mut findings = Vec::new();
    for write in writes {
        let mut facts = files::facts_about(write.path, node.os);
        if let Some(finding) = facts.find_map(|known| judge.fault_of(write, known)) {
            findings.push(point_at_command(write.invocation, finding));
        }
    }
    remove_repeats_at_any_place(&mut findings);
    findings
}

/// Lists the user's writes to paths for which nodesmith knows what the stock AMI does at boot.
/// Writes in scripts that nodesmith generated (`is_generated_by_nodesmith`) are left out.
fn writes_to_known_files<'a>(node: &'a Node) -> Vec<FileWrite<'a>> {
    let mut writes = Vec::new();
    let mut has_bootstrapped = false;

    for invocation in node.invocations() {
        if invocation.is_the_bootstrap() && node.os.has_bootstrap_sh() {
            has_bootstrapped = true;
        }
        // The rule `al2-idiom` has better advice for such a command.
        if node.os == Os::Al2023 && al2::difference_on_al2023(invocation.command).is_some() {
            continue;
        }

        for (effect, path) in invocation.command.file_effects() {
            let writes_a_file = !matches!(effect, FileEffect::MakesFolder | FileEffect::MountsOn);
            let is_known = files::facts_about(path, node.os).next().is_some();
            if writes_a_file && is_known && !invocation.piece.is_generated_by_nodesmith() {
                let is_after_bootstrap =
                    has_bootstrapped || invocation.piece.stage == Some(Stage::Post);
                writes.push(FileWrite {
                    invocation,
                    effect,
                    path,
                    is_after_bootstrap,
                });
            }
        }
    }
    writes
}

impl<'a> WriteJudge<'a> {
    /// Prepares to judge the node's file writes, by collecting the paths that its commands may
    /// read.
    fn new(node: &'a Node<'a>) -> Self {
        let mut possibly_read_paths = HashSet::new();
        for Invocation { command, .. } in node.invocations() {
            let is_a_copy = matches!(command.program(), "cp" | "mv" | "install" | "ln");
            if command.written_paths().is_empty() {
                possibly_read_paths.extend(command.operands());
            } else if is_a_copy {
                // All but the last operand are read.
                possibly_read_paths.extend(command.operands().rev().skip(1));
            }
        }

        Self {
            node,
            possibly_read_paths,
            answers: HashMap::new(),
        }
    }

    /// Returns a finding if a command's `write` to a file fails or has no effect. `known.caveat`
    /// says what the stock AMI does with that path.
    fn fault_of(&mut self, write: FileWrite, known: &KnownFile) -> Option<Finding> {
        match known.caveat {
            FileCaveat::RewrittenByNodeadm => Self::write_that_nodeadm_undoes(write),
            FileCaveat::RewrittenByBootstrapSh => self.write_that_bootstrap_sh_undoes(write),
            FileCaveat::NeverRead { why, unless, help } => {
                let finding = self.write_that_nothing_reads(write, why, unless)?;
                Some(finding.help(help))
            }
            FileCaveat::NoSuchFolder if self.node.machine.has_custom_image => None,
            FileCaveat::NoSuchFolder => self.write_into_a_missing_folder(write, known.path),
            FileCaveat::NeedsEnding(endings) => {
                self.write_with_a_wrong_ending(write, known.path, endings)
            }
            FileCaveat::ReadBeforeUserData { reader, reload } => {
                self.write_without_a_reload(write, reader, reload)
            }
            FileCaveat::ReadAtStartOf(service) => self.write_after_the_start(write, service),
        }
    }

    /// Warns of a write to a file that nodeadm overwrites at every boot.
    fn write_that_nodeadm_undoes(write: FileWrite) -> Option<Finding> {
        // A script that runs at every boot makes its edit again.
        if write.invocation.piece.is_every_boot() {
            return None;
        }

        let path = write.path;
        let message = format!(
            "nodeadm overwrites {path} at every boot, so this edit is lost now or at the next reboot"
        );
        let help = "make the change in the NodeConfig instead";
        Some(Finding::warning(Rule::SettingLost, message).help(help))
    }

    /// Warns of a write to a file that bootstrap.sh overwrites later, unless the user patches that
    /// script.
    fn write_that_bootstrap_sh_undoes(&mut self, write: FileWrite) -> Option<Finding> {
        if !write.invocation.is_before_bootstrap || self.ask(UserDataQuestion::PatchesBootstrapSh) {
            return None;
        }

        let path = write.path;
        let message = format!("bootstrap.sh overwrites {path}, so this earlier edit is lost");
        let help = "put your change in a systemd drop-in file of your own, under /etc/systemd/system/kubelet.service.d";
        Some(Finding::warning(Rule::SettingLost, message).help(help))
    }

    /// Warns of a write to a file that the AMI ignores, for the reason `why`. Returns `None` if the
    /// user data has `sign_of_a_reader`, such as the name of a program that reads the file.
    fn write_that_nothing_reads(
        &mut self,
        write: FileWrite,
        why: &str,
        sign_of_a_reader: &'static str,
    ) -> Option<Finding> {
        let path = write.path;
        if self.sets_up_a_reader(path, sign_of_a_reader) {
            return None;
        }

        let message = format!("nothing reads {path}, because {why}, so this edit is lost");
        let finding = Finding::warning(Rule::SettingLost, message);
        Some(only_a_note_if_conditional(write.invocation, finding))
    }

    /// Warns of a write into `folder` if the file's name has none of the `endings` that are read
    /// there.
    fn write_with_a_wrong_ending(
        &self,
        write: FileWrite,
        folder: &str,
        endings: &[&str],
    ) -> Option<Finding> {
        if !self.is_ignored_for_its_ending(write, endings) {
            return None;
        }

        let message = format!(
            "only files that end in {} are read in {}, so this file is ignored",
            endings.join(" or "),
            folder
        );
        let help = format!("give the file a name that ends in {}", endings[0]);
        Some(Finding::warning(Rule::SettingLost, message).help(help))
    }

    /// Warns of a write to a file that the program `reader` has read before the user data runs,
    /// unless it may run again. `reload` is the command that makes it read the file again.
    fn write_without_a_reload(
        &mut self,
        write: FileWrite,
        reader: &'static str,
        reload: &str,
    ) -> Option<Finding> {
        if self.may_reload_the_file(UserDataQuestion::Calls(reader)) {
            return None;
        }

        let path = write.path;
        let message = format!(
            "{path} takes effect only when it is loaded, and nothing loads it after this edit, so the node runs without the change"
        );
        let help = format!("run `{reload}` after the edit");
        Some(Finding::warning(Rule::SettingLost, message).help(help))
    }

    /// Warns of a write to a file that `service` has read when the bootstrap started it, unless
    /// the service may be restarted.
    fn write_after_the_start(
        &mut self,
        write: FileWrite,
        service: &'static str,
    ) -> Option<Finding> {
        if !write.is_after_bootstrap
            || self.may_reload_the_file(UserDataQuestion::Restarts(service))
        {
            return None;
        }

        let path = write.path;
        let message = format!(
            "{service} has started by now, and reads {path} only at its start, so this edit comes too late"
        );
        let help = format!("make the edit before the bootstrap, or restart {service} after it");
        Some(Finding::warning(Rule::SettingLost, message).help(help))
    }

    /// Says whether a program may read a file again after the user's edit. It may if the user data
    /// does what `reloads` asks about, reboots, or runs code that nodesmith cannot see.
    fn may_reload_the_file(&mut self, reloads: UserDataQuestion) -> bool {
        self.ask(reloads) || self.ask(UserDataQuestion::MayRebootOrRunUnseenCode)
    }

    /// Says whether the user may have arranged for something to read the file at `path`, which the
    /// AMI ignores. `sign` is text that gives this away, such as the name of a program that reads
    /// it.
    fn sets_up_a_reader(&mut self, path: &str, sign: &'static str) -> bool {
        // If `path` contains `sign`, a plain text search would find the write itself.
        if path.contains(sign) {
            self.ask(UserDataQuestion::Calls(sign))
        } else {
            self.ask(UserDataQuestion::HasText(sign))
        }
    }

    /// Says whether nothing reads the written file: its name has none of the `endings` that its
    /// folder requires, and no other command uses it.
    fn is_ignored_for_its_ending(&self, write: FileWrite, endings: &[&str]) -> bool {
        let is_known_to_be_a_file =
            !write.path.ends_with('/') && !unknown::has_placeholder(write.path);
        // A copy such as `x.conf.bak` is meant to be ignored.
        let may_be_a_backup = write.effect == FileEffect::CopiesTo;

        is_known_to_be_a_file
            && !may_be_a_backup
            && !endings.iter().any(|ending| write.path.ends_with(ending))
            && !self.possibly_read_paths.contains(write.path)
    }

    /// Reports a write into `folder`, which the AMI lacks, unless something may have made it.
    fn write_into_a_missing_folder(
        &mut self,
        write: FileWrite,
        folder: &'static str,
    ) -> Option<Finding> {
        // A copy may make the folder, as `install -D` does, and a file in a `[[setup]]` block gets
        // its folder made for it.
        let needs_the_folder =
            write.effect != FileEffect::CopiesTo && !write.invocation.piece.is_a_setup_file;
        if !needs_the_folder
            || self.ask(UserDataQuestion::MakesFolder(folder))
            || self.ask(UserDataQuestion::MayRebootOrRunUnseenCode)
        {
            return None;
        }

        let message = format!(
            "{} has no folder {folder}, so this write fails",
            self.node.os.name()
        );
        let (parent, _) = write.path.rsplit_once('/')?;
        let finding = failing_command_finding(Rule::SettingLost, write.invocation, &message);
        Some(finding.help(format!("run `mkdir -p {parent}` first")))
    }

    /// Answers a yes-or-no question about the node's user data, and caches the answer.
    fn ask(&mut self, question: UserDataQuestion) -> bool {
        let node = self.node;
        *self
            .answers
            .entry(question)
            .or_insert_with(|| answer(node, question))
    }
}

/// Answers a yes-or-no question about what the node's user data does, by searching all of it.
fn answer(node: &Node, question: UserDataQuestion) -> bool {
    let mut commands = node.invocations().map(|invocation| invocation.command);

    match question {
        UserDataQuestion::HasText(text) => has_text(node, text),
        UserDataQuestion::Calls(name) => commands.any(|command| may_call(command, name)),
        UserDataQuestion::Restarts(service) => commands.any(|command| {
            // `start` also matches `restart`, and `kill` matches `pkill`.
            let restarts = command.mentions("start") || command.program().ends_with("kill");
            restarts && command.mentions(service)
        }),
        UserDataQuestion::MakesFolder(folder) => may_make_the_folder(node, folder),
        UserDataQuestion::PatchesBootstrapSh => is_bootstrap_sh_patched(node),
        UserDataQuestion::MayRebootOrRunUnseenCode => {
            node.has_opaque_pieces()
                || node.may_install_unknown_programs
                || node.scripts().any(|piece| {
                    piece.script.may_be_incomplete || piece.script.mistyped_heredoc_end.is_some()
                })
                || commands.any(|command| commands::reboots(command) || runs_unseen_code(command))
        }
    }
}

/// Says whether the command may run the program `name`, or have the same effect. A path under /etc
/// that contains the name is only that program's config.
fn may_call(command: &Command, name: &str) -> bool {
    // A value that is written to /proc/sys takes effect at once, as it does with `sysctl`.
    let acts_like_sysctl = name == "sysctl"
        && command
            .output_files
            .iter()
            .any(|path| path.starts_with("/proc/sys/"));
    let names_the_program = command
        .words
        .iter()
        .any(|word| word.contains(name) && !word.starts_with("/etc/"));
    acts_like_sysctl || names_the_program
}

/// Says whether the command runs code that nodesmith cannot read: a script other than the
/// bootstrap, or a program whose name is filled in later.
fn runs_unseen_code(command: &Command) -> bool {
    let program = command.program();
    let is_another_script = program.ends_with(".sh") && !commands::is_bootstrap(command);
    let is_shell_with_unseen_input =
        matches!(program, "bash" | "sh") && command.inner_script.is_none();
    is_another_script || is_shell_with_unseen_input || unknown::has_placeholder(program)
}

/// Says whether any script, or containerd's config, has `text` in it.
fn has_text(node: &Node, text: &str) -> bool {
    node.user_data_mentions(text)
        || node.containerd_config.contains(text)
        || node
            .user_written_config_values("containerd.config")
            .any(|config| config.str().contains(text))
}

/// Says whether anything in the user data may make `folder`, whose path ends in `/`.
fn may_make_the_folder(node: &Node, folder: &str) -> bool {
    // nodeadm makes the folders for the drop-ins that set these variables.
    let is_made_by_nodeadm = folder.contains("systemd")
        && node
            .user_written_config_values("instance.environment")
            .next()
            .is_some();
    let is_in_cloud_config = node.pieces().any(|piece| {
        let mut files = piece.document().key("write_files").items().iter();
        files.any(|file| file.key("path").str().starts_with(folder))
    });

    // After a `cd`, a command names only the last part of the path.
    let name = folder
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(folder);

    is_made_by_nodeadm
        || is_in_cloud_config
        || node
            .invocations()
            .any(|invocation| command_may_make_the_folder(invocation, folder, name))
}

/// Says whether one command may make `folder`. `name` is the last part of the folder's path.
fn command_may_make_the_folder(invocation: Invocation, folder: &str, name: &str) -> bool {
    // A file in a `[[setup]]` block gets its folder made for it.
    if invocation.piece.is_a_setup_file && invocation.writes_path_containing(folder) {
        return true;
    }

    let command = invocation.command;
    let may_name_it = command.mentions(name)
        || command
            .words
            .iter()
            .any(|word| unknown::has_placeholder(word));
    FOLDER_MAKERS.contains(&command.program()) && may_name_it
}
