//! Our own exports, taken apart again.

mod recipes;

pub use recipes::restore as restore_recipes;

use std::collections::HashSet;

use super::draft::Draft;
use super::{options, script_text};
use crate::eks::scaffolding::{
    self, ADD_ARGUMENTS, AFTER_JOIN, AT_BOOT, MARK_LINE, RUNNER, SETUP_SUFFIX, WAIT_FOR_NODE,
};
use crate::eks::{Os, Target};
use crate::export;
use crate::node::kubelet::Via;
use crate::node::{Kind, Piece};
use crate::preset::{Commands, Console, Document, JoinTest, Key, OnFailure, Stage};
use crate::read::{self, Group, Hints, Reader, Reading, WrittenFiles};
use crate::syntax::script::Assignment;
use crate::syntax::source::Mapped;
use crate::syntax::tree::{self, Tree};
use crate::syntax::{duration, encoding, shell, unknown};

/// Takes every line. `verify` then finds those that the preset does not export again.
pub fn import(draft: &mut Draft, piece: &Piece) {
    draft.report.carried(piece.text.places());
    let files = WrittenFiles::of(piece);
    for part in files.parts() {
        script_text::extra_part(draft, part.clone());
    }
    for &stage in Stage::ALL {
        stage_files(draft, stage, &files);
    }
    if let Some(run) = files.get(RUNNER) {
        let runner = Piece::new(piece.kind, run.clone(), "");
        environment(draft, &runner);
        time_limits(draft, piece, run, &files);
        failure_policy(draft, piece, run);
        console(draft, run);
    }
    bootstrap(draft, piece, &files);
}

fn stage_files(draft: &mut Draft, stage: Stage, files: &WrittenFiles) {
    let (mut setup, mut commands) = (
        files.get(&format!("{stage}{SETUP_SUFFIX}")),
        files.get(stage.id()),
    );
    // In a stage with no commands, the set-up has the stage's own file.
    if setup.is_none() && commands.is_some_and(|script| is_setup(script)) {
        setup = commands.take();
    }
    for (_, script) in files.earlier_scripts(stage) {
        draft.push(stage.earlier_key(), script.clone().into());
    }
    if let Some(script) = commands {
        draft.put(stage.key(), script.clone().into());
    }
    // What cfn-init ran comes from the template's metadata.
    let early = files
        .get(scaffolding::TRUST)
        .filter(|_| stage == Stage::Pre);
    for setup in early
        .into_iter()
        .chain(setup)
        .filter(|setup| !setup.contains("cfn-init"))
    {
        let block = [
            ("stage", Tree::string(stage.id(), None)),
            ("commands", Tree::list([setup.clone().into()], None)),
        ];
        draft.push(Key::Setup, Tree::map(block, setup.near(0)));
        draft.rewrote(
            setup,
            "set-up and recipes come back as the script that they rendered to",
        );
    }
}

fn is_setup(script: &str) -> bool {
    (script.contains(scaffolding::SETUP_HEADING) && script.contains("set -eo pipefail"))
        || (script.contains(" -v -c ") && script.contains("cfn-init"))
}

/// Reads `commands.env` back from the runner.
fn environment(draft: &mut Draft, runner: &Piece) {
    for set in runner
        .script
        .assignments
        .iter()
        .filter(|set| is_of_env(runner, set))
    {
        draft.put(
            Key::Env,
            env_value(runner, set).keyed(set.name.trim_start_matches("env:")),
        );
    }
    for command in &runner.script.commands {
        if let [program, name, path] = command.words.as_slice()
            && program == scaffolding::FROM_SSM
        {
            let path = Tree::string(path, runner.text.near(command.span.start));
            draft.put(Key::Env, path.keyed("ssm").keyed(name));
        }
    }
    let region = runner
        .script
        .commands
        .iter()
        .filter(|command| command.program() == "aws")
        .flat_map(|command| command.words.array_windows())
        .find(|[option, _]| option == "--region");
    if let Some([_, region]) = region {
        draft.set(Key::Region, region, None);
    }
}

fn is_of_env(runner: &Piece, set: &Assignment) -> bool {
    let marks_lines = set.name == "BASH_ENV" && set.value.ends_with(MARK_LINE);
    // The line that decodes a Terraform variable starts with `IFS= read`.
    let is_for_read = set.name == "IFS" && runner.text[set.span.end..].starts_with(" read ");
    let is_exported = set.is_exported || set.name.starts_with("env:");
    is_exported && set.is_conditional && !marks_lines && !is_for_read && !is_shared(runner, set)
}

/// Whether a recipe gives this variable to every stage. Those of `commands.env` are indented.
fn is_shared(script: &Piece, set: &Assignment) -> bool {
    let before = script.text[..set.span.start]
        .rsplit('\n')
        .next()
        .unwrap_or_default();
    before.is_empty() || before == "export "
}

fn env_value(runner: &Piece, set: &Assignment) -> Tree {
    let at = runner.text.near(set.span.start);
    let source = runner.text.get(set.span.clone()).unwrap_or_default();
    if let Some((_, rest)) = source.split_once(scaffolding::GET_PARAMETER)
        && unknown::is_in(&set.value)
    {
        return Tree::string(rest.split('\'').next().unwrap_or_default(), at).keyed("ssm");
    }
    let line = runner.text[..set.span.end]
        .lines()
        .next_back()
        .unwrap_or_default();
    let Some(filled_in) = unknown::all(line).next() else {
        return Tree::string(&set.value, at);
    };
    let name = filled_in
        .expression
        .trim_end_matches(')')
        .rsplit(['(', '.'])
        .next();
    Tree::string(name.unwrap_or_default(), at).keyed("var")
}

/// The commands with which the runner's `case` runs `name`.
fn case<'a>(run: &'a str, name: &str) -> Option<&'a str> {
    run.lines()
        .find_map(|line| line.strip_prefix(&format!("    {name}) ")))
}

fn time_limits(draft: &mut Draft, piece: &Piece, run: &str, files: &WrittenFiles) {
    let [pre, every_boot, post] = [Stage::Pre, Stage::EveryBoot, Stage::Post].map(|stage| {
        let names = [stage.to_string(), format!("{stage}{SETUP_SUFFIX}")];
        names
            .iter()
            .find_map(|name| time_limit(name, piece, run, files))
    });
    let join = case(run, WAIT_FOR_NODE).or(files.get(AFTER_JOIN).map(Mapped::as_str));
    let join = join.and_then(|text| {
        text.split([' ', '\n'])
            .filter_map(|word| word.parse().ok())
            .next_back()
    });
    if let Some(seconds) = pre.or(every_boot.filter(|own| *own != Commands::EVERY_BOOT_LIMIT)) {
        draft.set(Key::PreTimeout, &duration::spell(seconds), None);
    }
    if let Some(seconds) = post.or(join.filter(|own| *own != Commands::JOIN_LIMIT)) {
        draft.set(Key::PostTimeout, &duration::spell(seconds), None);
    }
    if files
        .get(WAIT_FOR_NODE)
        .is_some_and(|wait| wait.contains("Ready"))
    {
        draft.set(Key::PostWaitsFor, JoinTest::Ready.id(), None);
    }
}

/// The seconds that the file `name` may run. On Linux the runner has them, and on Windows each call
/// of the runner.
fn time_limit(name: &str, piece: &Piece, run: &str, files: &WrittenFiles) -> Option<u32> {
    let callers = [Some(&piece.text), files.get(AT_BOOT), files.get(AFTER_JOIN)];
    let (_, rest) = match case(run, name) {
        Some(case) => case.split_once(scaffolding::TIME_LIMIT)?,
        None => callers
            .into_iter()
            .flatten()
            .flat_map(|text| text.lines())
            .filter(|line| line.starts_with(['&', 'p']))
            .find_map(|line| line.rsplit_once(&format!("\\{RUNNER}.ps1\" {name} ")))?,
    };
    rest.split(' ').next()?.parse().ok()
}

fn failure_policy(draft: &mut Draft, piece: &Piece, run: &str) {
    let runs_pre = piece
        .script
        .commands
        .iter()
        .find(|command| command.program() == RUNNER && command.has("pre"));
    let continues = match runs_pre {
        _ if draft.os == Os::Windows => !run.contains(scaffolding::STOPS_STAGE),
        Some(command) => command.flow.is_tested,
        None => Stage::ALL
            .iter()
            .any(|stage| goes_on_after_a_failure(draft, run, *stage)),
    };
    draft.set(
        Key::OnFailure,
        if continues {
            OnFailure::Continue
        } else {
            OnFailure::Stop
        }
        .id(),
        None,
    );
}

fn console(draft: &mut Draft, run: &str) {
    if run.contains("failed with status $status$") {
        let has_tail = run.contains("|| tail -n ") || run.contains(" -Tail ");
        draft.set(
            Key::Console,
            if has_tail {
                Console::Tail
            } else {
                Console::Line
            }
            .id(),
            None,
        );
    }
}

fn goes_on_after_a_failure(draft: &Draft, run: &str, stage: Stage) -> bool {
    let Some(case) = case(run, stage.id()) else {
        return false;
    };
    let is_shell = draft.get(stage.key()).known().is_some_and(shell::is_shell);
    let has_errexit = case.split(' ').any(|word| word == "-e");
    (is_shell && !has_errexit) || case.contains(&format!("{SETUP_SUFFIX}; "))
}

fn bootstrap(draft: &mut Draft, piece: &Piece, files: &WrittenFiles) {
    let preamble = files.get(scaffolding::PREAMBLE).and_then(|text| {
        text.find(ADD_ARGUMENTS)
            .map(|start| text.after(start + ADD_ARGUMENTS.len()))
    });
    let added = preamble.map(|arguments| Piece::call_with(Mapped::default(), arguments, draft.os));
    for call in piece.calls().chain(added.iter().flat_map(Piece::calls)) {
        options::call(draft, &call);
    }
    if let Some(flags) = files.get(scaffolding::KUBELET_FLAGS) {
        options::flag_list(draft, &flags.clone().into());
    }
    let config = files
        .get(scaffolding::KUBELET_CONFIG)
        .and_then(|json| tree::from_yaml(json).ok()?.pop());
    if let Some(config) = config {
        options::kubelet_config(draft, config, Via::Field);
    }
    if let Some(config) = files.get(scaffolding::CONTAINERD_CONFIG) {
        options::containerd_config(draft, config.clone());
    }
    for command in &piece.script.commands {
        let at = piece.text.near(command.span.start);
        match command.arguments() {
            [name, range, _] if name == scaffolding::SERVICE_CIDR_VARIABLE => {
                draft.set(Key::ServiceCidr, range, at)
            }
            [name, ranges, _] if name == scaffolding::EXCLUDED_SNAT_VARIABLE => draft.push(
                Key::BootstrapArgs,
                Tree::string(format!("-ExcludedSnatCIDRs {ranges}"), at),
            ),
            _ => {}
        }
    }
}

/// Takes our own entries out of Bottlerocket's settings.
pub fn settings(draft: &mut Draft, settings: &mut Tree) {
    let container = settings.take(scaffolding::BOOTSTRAP_CONTAINER);
    let script = encoding::from_base64(container.key("user-data").str())
        .and_then(|bytes| String::from_utf8(bytes).ok());
    if let Some(script) = script {
        draft.report.carried(&container.places());
        let piece = Piece::new(
            Kind::Shell,
            read::decoded(script, container.at.as_ref()),
            "",
        );
        import(draft, &piece);
        draft.containers_of_ours.push(piece);
    }
    let storage = settings.take(&format!(
        "bootstrap-commands.{}",
        scaffolding::STORAGE_COMMAND
    ));
    if storage.is_set() {
        draft.report.carried(&storage.places());
        draft.set(Key::LocalStorage, "raid0", storage.at);
    }
    let late = settings.take(&format!(
        "bootstrap-commands.{}",
        scaffolding::SETTINGS_COMMAND
    ));
    draft.report.carried(&late.places());
    for word in late.key("commands").items().iter().flat_map(Tree::items) {
        match (
            serde_json::from_str::<serde_json::Value>(word.str()),
            word.str().split_once('='),
        ) {
            (Ok(json), _) => settings.merge(Tree::from_json(&json, &word.at)),
            (_, Some((path, value))) => {
                settings.merge(Tree::string(value, word.at.clone()).under(path))
            }
            _ => {}
        }
    }
    if draft.tool == Target::Cloudformation {
        let why = "the `cloudformation` target signals by itself, once the node has joined";
        draft
            .report
            .rewritten(&settings.take("cloudformation").places(), why);
    }
}

/// Exports the draft and reads that back. A line of ours that is then missing was edited by hand,
/// or belongs to a recipe.
pub fn verify(draft: &mut Draft, group: &Group, base: &Document) {
    let ours: Vec<_> = group
        .data
        .pieces
        .iter()
        .chain(&group.dropped)
        .filter(|piece| piece.is_ours())
        .collect();
    if ours.is_empty() {
        return;
    }
    let exported = exported_lines(draft, base);
    for piece in ours {
        let in_calls: Vec<_> = piece
            .calls()
            .flat_map(|call| Tree::from(piece.text.slice(call.command.span.clone())).places())
            .collect();
        for row in piece.text.rows() {
            let is_typed = row.at(0).is_some_and(|at| !in_calls.contains(&at));
            if is_typed && !exported.contains(&comparable(&row)) && !may_change(draft, &row) {
                let why = "the preset does not export this line, which was edited in or came from a recipe";
                draft.needs_you(&row, why);
            }
        }
    }
}

/// The lines of the draft's user data and of its set-up.
fn exported_lines(draft: &Draft, base: &Document) -> HashSet<String> {
    let (text, _) = export::render(&draft.written(base));
    let hints = Hints {
        os: Some(draft.os),
        mode: Some(draft.mode),
        ..Hints::default()
    };
    let name = format!("export.{}", draft.tool.extension());
    let groups = match Reader::new(hints).read(&name, None, text.as_bytes()) {
        Ok(Reading::Groups(contents)) => contents.groups,
        _ => Vec::new(),
    };
    let pieces = groups
        .iter()
        .flat_map(|group| &group.data.pieces)
        .map(|piece| piece.text.as_str());
    let setup = draft.get(Key::Setup).walk().into_iter().map(Tree::str);
    pieces
        .chain(setup)
        .flat_map(str::lines)
        .map(comparable)
        .collect()
}

fn comparable(line: &str) -> String {
    unknown::replace(line.trim(), |_| String::new())
}

/// Whether this is a line of the scaffolding that depends on how the set-up was written, or on
/// whether a value of the cluster was known.
fn may_change(draft: &Draft, row: &str) -> bool {
    let names_setup = Stage::ALL
        .iter()
        .any(|stage| row.contains(&format!("{stage}{SETUP_SUFFIX}")));
    let is_case_of_the_runner = row.starts_with("    ") && row.ends_with(";;\n");
    let is_of_the_stack = draft.tool == Target::Cloudformation
        && (row.contains("cfn-") || row.starts_with(scaffolding::FINGERPRINT));
    let sets_a_parameter = row.contains(scaffolding::SERVICE_CIDR_VARIABLE)
        || row.contains(scaffolding::EXCLUDED_SNAT_VARIABLE);
    // A heredoc's end marker is chosen so that it is not in the text, which now has more in it.
    let writes_setup = draft.get(Key::Setup).is_set()
        && Stage::ALL
            .iter()
            .any(|stage| row.contains(&format!("/nodesmith/{stage} <<'")));
    writes_setup || names_setup || is_case_of_the_runner || is_of_the_stack || sets_a_parameter
}
