//! Our own exports, taken apart again.

use super::draft::{Draft, Render};
use super::{options, script_text};
use crate::eks::scaffolding::{
    self, ADD_ARGUMENTS, AFTER_JOIN, AT_BOOT, RUNNER, SETUP_SUFFIX, WAIT_FOR_NODE,
};
use crate::eks::{Os, SIGNATURE, Target};
use crate::node::{Kind, Piece};
use crate::preset::{Commands, Document, JoinTest, Key, OnFailure, Stage};
use crate::read::{self, Group, Hints, Reader, Reading};
use crate::syntax::source::Mapped;
use crate::syntax::tree::{self, Tree};
use crate::syntax::{duration, encoding, shell, unknown};

/// The files that a script of ours writes, by their names.
struct WrittenFiles(Vec<(String, Mapped)>);

pub fn is_ours(piece: &Piece) -> bool {
    piece.is_script() && piece.text.lines().take(8).any(|line| line == format!("# {SIGNATURE}."))
}

pub fn import(draft: &mut Draft, piece: &Piece) {
    let files = WrittenFiles::of(piece);
    for (_, part) in files.0.iter().filter(|(name, _)| name.starts_with(scaffolding::PART_PREFIX)) {
        script_text::extra_part(draft, part.clone());
    }
    for &stage in Stage::ALL {
        let (setup, commands) =
            (files.get(&format!("{stage}{SETUP_SUFFIX}")), files.get(stage.id()));
        let is_setup = |script: &&Mapped| {
            script.contains(scaffolding::SETUP_HEADING) && script.contains("set -eo pipefail")
                || script.contains(" -v -c ") && script.contains("cfn-init")
        };
        let (setup, commands) = if setup.is_none() && commands.as_ref().is_some_and(is_setup) {
            (commands, None)
        } else {
            (setup, commands)
        };
        if let Some(script) = commands {
            draft.put(stage.key(), script.clone().into());
        }
        // What cfn-init ran comes from the template's metadata.
        if let Some(setup) = setup.filter(|setup| !setup.contains("cfn-init")) {
            let block = [
                ("stage", Tree::string(stage.id(), None)),
                ("commands", Tree::list([setup.clone().into()], None)),
            ];
            draft.push(Key::Setup, Tree::map(block, setup.near(0)));
            draft
                .rewrote(setup, "set-up and recipes come back as the script that they rendered to");
        }
    }
    if let Some(run) = files.get(RUNNER) {
        let runner = Piece::new(piece.kind, run.clone(), "");
        environment(draft, &runner);
        time_limits(draft, piece, run, &files);
        failure_policy(draft, piece, run);
    }
    bootstrap(draft, piece, &files);
}

impl WrittenFiles {
    fn of(piece: &Piece) -> Self {
        let name = |path: &str| {
            path.rsplit(['/', '\\']).next().unwrap_or(path).trim_end_matches(".ps1").to_owned()
        };
        let decode = |base64: &str, offset| {
            let bytes = encoding::from_base64(&base64.replace('\n', ""))?;
            Some(read::decoded(encoding::decode(&bytes).ok()?, piece.text.near(offset).as_ref()))
        };
        let encoded = piece.script.commands.iter().filter_map(|command| match command.program() {
            "base64" => Some((
                name(command.outputs.first()?),
                decode(&command.input.as_ref()?.1, command.span.start)?,
            )),
            "[IO.File]::WriteAllBytes" => {
                let source = piece.text.get(command.span.clone())?;
                Some((
                    name(source.split('"').nth(1)?),
                    decode(source.split_once("@'")?.1.split_once("'@")?.0, command.span.start)?,
                ))
            }
            _ => None,
        });
        let plain = piece
            .written_files()
            .filter(|(path, _)| !path.starts_with("/etc/"))
            .map(|(path, text)| (name(path), text));
        let mut files: Vec<_> = plain.collect();
        for (name, text) in encoded {
            match files.iter_mut().find(|(own, _)| *own == name) {
                Some((_, own)) => *own = text,
                None => files.push((name, text)),
            }
        }
        Self(files)
    }

    fn get(&self, name: &str) -> Option<&Mapped> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, text)| text)
    }
}

fn environment(draft: &mut Draft, runner: &Piece) {
    let mut put =
        |name: &str, value: Tree| draft.put(Key::Env, value.keyed(name.trim_start_matches("env:")));
    let variable = |line: &str| {
        let expression = unknown::all(line).next()?.expression;
        Some(expression.trim_end_matches(')').rsplit(['(', '.']).next()?.to_owned())
    };
    let in_function = runner.script.assignments.iter().filter(|set| set.is_conditional);
    for set in in_function.filter(|set| set.is_exported || set.name.starts_with("env:")) {
        let source = runner.text.get(set.span.clone()).unwrap_or_default();
        let at = runner.text.near(set.span.start);
        let line = runner.text[..set.span.end].lines().next_back().unwrap_or_default();
        match source.split_once(scaffolding::GET_PARAMETER).filter(|_| unknown::is_in(&set.value)) {
            Some((_, path)) => put(
                &set.name,
                Tree::string(path.split('\'').next().unwrap_or_default(), at).keyed("ssm"),
            ),
            None if let Some(name) = variable(line) => {
                put(&set.name, Tree::string(name, at).keyed("var"))
            }
            None => put(&set.name, Tree::string(&set.value, at)),
        }
    }
    for command in &runner.script.commands {
        if let [program, name, path] = command.words.as_slice()
            && program == scaffolding::FROM_SSM
        {
            put(name, Tree::string(path, runner.text.near(command.span.start)).keyed("ssm"));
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

/// How the runner's `case` runs `name`.
fn case<'a>(run: &'a str, name: &str) -> Option<&'a str> {
    run.lines().find_map(|line| line.strip_prefix(&format!("    {name}) ")))
}

fn time_limits(draft: &mut Draft, piece: &Piece, run: &str, files: &WrittenFiles) {
    let launchers = [
        &*piece.text,
        files.get(AT_BOOT).map_or("", |text| text),
        files.get(AFTER_JOIN).map_or("", |text| text),
    ];
    let limit = |name: &str| -> Option<u32> {
        let on_linux = case(run, name)
            .and_then(|case| case.split_once(scaffolding::TIME_LIMIT))
            .map(|(_, rest)| rest);
        let on_windows = || {
            launchers
                .iter()
                .flat_map(|text| text.lines())
                .filter(|line| line.starts_with(['&', 'p']))
                .find_map(|line| Some(line.rsplit_once(&format!("\\{RUNNER}.ps1\" {name} "))?.1))
        };
        on_linux.or_else(on_windows)?.split(' ').next()?.parse().ok()
    };
    let limit =
        |stage: Stage| limit(stage.id()).or_else(|| limit(&format!("{stage}{SETUP_SUFFIX}")));
    let join = case(run, WAIT_FOR_NODE).or(files.get(AFTER_JOIN).map(|text| text.as_str()));
    let join = join
        .and_then(|text| text.split([' ', '\n']).filter_map(|word| word.parse().ok()).next_back());
    let limits = [
        (
            Key::PreTimeout,
            limit(Stage::Pre)
                .or(limit(Stage::EveryBoot)
                    .filter(|seconds| *seconds != Commands::EVERY_BOOT_LIMIT)),
        ),
        (
            Key::PostTimeout,
            limit(Stage::Post).or(join.filter(|seconds| *seconds != Commands::JOIN_LIMIT)),
        ),
    ];
    for (key, seconds) in limits {
        if let Some(seconds) = seconds {
            draft.set(key, &duration::spell(seconds), None);
        }
    }
    if files.get(WAIT_FOR_NODE).is_some_and(|wait| wait.contains("Ready")) {
        draft.set(Key::PostWaitsFor, JoinTest::Ready.id(), None);
    }
}

fn failure_policy(draft: &mut Draft, piece: &Piece, run: &str) {
    let runs_pre = piece
        .script
        .commands
        .iter()
        .find(|command| command.program() == RUNNER && command.has("pre"));
    let goes_on = |stage: &Stage| {
        let is_shell = draft.get(stage.key()).known().is_some_and(shell::is_shell);
        case(run, stage.id()).is_some_and(|case| {
            (is_shell && !case.contains(" -e /")) || case.contains(&format!("{SETUP_SUFFIX}; "))
        })
    };
    let continues = match runs_pre {
        _ if draft.os == Os::Windows => !run.contains("-Command"),
        Some(command) => command.flow.is_tested,
        None => Stage::ALL.iter().any(goes_on),
    };
    draft.set(
        Key::OnFailure,
        if continues { OnFailure::Continue } else { OnFailure::Stop }.id(),
        None,
    );
}

fn bootstrap(draft: &mut Draft, piece: &Piece, files: &WrittenFiles) {
    let preamble = files.get(scaffolding::PREAMBLE).and_then(|text| {
        text.find(ADD_ARGUMENTS).map(|start| text.after(start + ADD_ARGUMENTS.len()))
    });
    let added = preamble.map(|arguments| Piece::call_with(Mapped::default(), arguments, draft.os));
    for call in piece.calls().chain(added.iter().flat_map(Piece::calls)) {
        options::call(draft, &call);
    }
    if let Some(flags) = files.get(scaffolding::KUBELET_FLAGS) {
        options::flags(draft, &options::words_of(&flags.clone().into()), None);
    }
    let config =
        files.get(scaffolding::KUBELET_CONFIG).and_then(|json| tree::from_yaml(json).ok()?.pop());
    if let Some(config) = config {
        options::kubelet_config(draft, config);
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
            [name, ranges, _] if name == scaffolding::EXCLUDED_SNAT_VARIABLE => draft
                .push(Key::BootstrapArgs, Tree::string(format!("-ExcludedSnatCIDRs {ranges}"), at)),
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
        import(draft, &Piece::new(Kind::Shell, read::decoded(script, container.at.as_ref()), ""));
    }
    let storage = settings.take(&format!("bootstrap-commands.{}", scaffolding::STORAGE_COMMAND));
    if storage.is_set() {
        draft.set(Key::LocalStorage, "raid0", storage.at);
    }
    let late = settings.take(&format!("bootstrap-commands.{}", scaffolding::SETTINGS_COMMAND));
    for word in late.key("commands").items().iter().flat_map(Tree::items) {
        match (serde_json::from_str::<serde_json::Value>(word.str()), word.str().split_once('=')) {
            (Ok(json), _) => settings.merge(Tree::from_json(&json, &word.at)),
            (_, Some((path, value))) => {
                settings.merge(Tree::string(value, word.at.clone()).under(path))
            }
            _ => {}
        }
    }
    if draft.tool == Target::Cloudformation {
        settings.take("cloudformation");
    }
}

/// Exports the draft and reads that back. A line of ours that is then missing was edited by hand,
/// or belongs to a recipe.
pub fn verify(draft: &mut Draft, group: &Group, render: Render) {
    let (text, _) = render(&draft.written(&Document::blank()));
    let hints = Hints { os: Some(draft.os), mode: Some(draft.mode), ..Hints::default() };
    let again = match Reader::new(hints).read(
        &format!("export.{}", draft.tool.extension()),
        None,
        text.as_bytes(),
    ) {
        Ok(Reading::Groups(contents)) => contents.groups,
        _ => Vec::new(),
    };
    let plain = |line: &str| unknown::replace(line.trim(), |_| String::new());
    let pieces = again.iter().flat_map(|group| &group.data.pieces);
    let lines: std::collections::HashSet<_> =
        pieces.flat_map(|piece| piece.text.lines().map(plain)).collect();
    let setup: String = draft.get(Key::Setup).walk().iter().map(|node| node.str()).collect();
    for piece in group.data.pieces.iter().filter(|piece| is_ours(piece)) {
        let calls: Vec<_> = piece
            .calls()
            .flat_map(|call| {
                piece.text.slice(call.command.span.clone()).places().cloned().collect::<Vec<_>>()
            })
            .collect();
        let is_lost = |row: &Mapped| {
            let is_scaffolding =
                [SETUP_SUFFIX, "cfn-", scaffolding::FINGERPRINT, "SetEnvironmentVariable"]
                    .iter()
                    .any(|mark| row.contains(mark))
                    || unknown::is_in(row)
                    || row.starts_with("    ") && row.ends_with(";;\n");
            !is_scaffolding
                && !lines.contains(&plain(row))
                && !setup.contains(row.trim())
                && row.at(0).is_some_and(|at| !calls.contains(&at))
        };
        let why = "the preset does not export this line, which was edited in or came from a recipe";
        draft.needs_you(&piece.text.rows().filter(is_lost).collect(), why);
    }
}
