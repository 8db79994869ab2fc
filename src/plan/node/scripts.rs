//! Gives a node the scripts, the set-up and the extra parts that its preset runs.

use std::borrow::Cow;

use super::tree_at;
use crate::boot::{OnFailure, Stage};
use crate::eks::Os;
use crate::finding::KeyPath;
use crate::node::{Node, Piece, PieceKind, call};
use crate::preset::setup::{Download, Element, FileContent, Installer, SetupCommand, SetupStep};
use crate::preset::{EnvValue, ExtraPart, Key, PartKind, Preset, StageScript};
use crate::syntax::source::{MappedText, Place, SourceFile};
use crate::syntax::tree::Tree;
use crate::syntax::{powershell, shell, text};

/// A piece's label is the name under which `explain` shows it. The lint rules need none.
const NO_LABEL: &str = "";

/// Adds everything that the preset runs (cloud-init parts, set-up steps and scripts) to `node`, the
/// model that the lint rules check.
pub fn with_scripts(mut node: Node<'static>, preset: &Preset) -> Node<'static> {
    // A piece is one script or document of the user data, in the form that the lint rules read.
    let mut pieces = Vec::new();
    if preset.os.has_cloud_init() {
        pieces.extend(preset.bootstrap.extra_parts.iter().flat_map(pieces_of_part));
    }

    for &stage in Stage::ALL {
        for element in preset.blocks(stage).flat_map(|block| &block.elements) {
            let on_failure = failure_policy(&element.step, preset);
            pieces.extend(pieces_of_element(element, stage, preset.os, on_failure));
            node.may_install_unknown_programs |= may_install_unknown_programs(&element.step);
        }
        for script in preset.commands.scripts_of(stage) {
            pieces.push(piece_of_script(script, preset));
        }
    }

    pieces.extend(non_executable_pieces(preset));
    // Unless EKS adds the bootstrap call, nodesmith or the tool writes one. The model has only the
    // operator's scripts, so without a stand-in the rules would report that the call is missing.
    if !node.does_eks_append_bootstrap() {
        pieces.extend(bootstrap_call(preset.os));
    }

    let order = running_order(&pieces);
    node.add_pieces(pieces.into_iter().map(Cow::Owned).collect(), &order);
    node
}

/// Converts one of the operator's `pre`, `every-boot` or `post` scripts for the lint rules.
fn piece_of_script(script: &StageScript, preset: &Preset) -> Piece {
    let text = SourceFile::of_value(script.source.clone(), &script.text).to_mapped_text();
    // With `commands.plain`, the script alone decides what a failure in it does.
    let on_failure = if preset.commands.is_plain {
        None
    } else {
        Some(preset.commands.on_failure)
    };
    Piece {
        on_failure,
        ..Piece::of_stage(script.stage, text, preset.os)
    }
}

/// Returns a dummy call of the bootstrap script, which shows the lint rules that the node is
/// bootstrapped. Returns `None` for an OS that has no such script.
fn bootstrap_call(os: Os) -> Option<Piece> {
    match os {
        Os::Al2 | Os::Ubuntu => Some(Piece::placeholder_for_tool_bootstrap()),
        Os::Windows => Some(Piece::new(
            PieceKind::PowerShell,
            call::POWERSHELL_CALL.into(),
            NO_LABEL,
        )),
        Os::Al2023 | Os::Bottlerocket => None,
    }
}

/// Returns the positions of the scripts among `pieces`, in the order in which the node runs them.
fn running_order(pieces: &[Piece]) -> Vec<usize> {
    let mut order: Vec<_> = (0..pieces.len())
        .filter(|&index| pieces[index].is_script())
        .collect();

    // cloud-init runs boothooks first, and runcmd after every part. In the key, `false` sorts
    // first.
    order.sort_by_key(|&index| {
        let piece = &pieces[index];
        let runs_after_boothooks = piece.kind != PieceKind::Boothook;
        let runs_after_all_parts = piece.is_runcmd();
        (runs_after_boothooks, runs_after_all_parts)
    });
    order
}

/// Converts one of the operator's cloud-init parts for the lint rules. Returns the part itself,
/// followed by any scripts inside it, such as a cloud-config's `runcmd`.
fn pieces_of_part(part: &ExtraPart) -> Vec<Piece> {
    let kind = match part.kind {
        PartKind::Script => PieceKind::of_script(&part.text),
        PartKind::Boothook => PieceKind::Boothook,
        PartKind::CloudConfig => PieceKind::CloudConfig,
    };
    let text = SourceFile::of_value(part.path.clone(), &part.text).to_mapped_text();
    let piece = Piece::new(kind, text, NO_LABEL);

    let inner_pieces = piece.inner_pieces();
    let mut pieces = vec![piece];
    pieces.extend(inner_pieces);
    pieces
}

/// Returns `Some(Stop)` if a failure of this set-up step stops its stage, so that the lint rules
/// treat it like a failure in a script. Returns `None` if the step or the preset ignores failures.
fn failure_policy(step: &SetupStep, preset: &Preset) -> Option<OnFailure> {
    let ignores_errors = matches!(step, SetupStep::Command(command) if command.ignores_errors);
    if ignores_errors || !preset.commands.stops_on_failure() {
        return None;
    }
    Some(OnFailure::Stop)
}

/// Returns true if a set-up step may install programs that the lint rules cannot identify: any
/// download, or a package that is not installed by name through yum.
fn may_install_unknown_programs(step: &SetupStep) -> bool {
    match step {
        SetupStep::Package(package) => package.installer != Installer::Yum,
        _ => step.download().is_some(),
    }
}

/// Converts a set-up step to the scripts and data (pieces) that the lint rules check. `on_failure`
/// says what a failure of the step does to its stage.
fn pieces_of_element(
    element: &Element,
    stage: Stage,
    os: Os,
    on_failure: Option<OnFailure>,
) -> Vec<Piece> {
    if let SetupStep::Command(command) = &element.step {
        return pieces_of_command(command, &element.source, stage, os, on_failure);
    }
    match equivalent_piece(element, stage, os) {
        Some(piece) => vec![Piece {
            on_failure,
            ..piece
        }],
        None => Vec::new(),
    }
}

/// Converts a set-up step that is not a command to the simplest equivalent shell command, such as
/// `systemctl start x` for a service, so that the lint rules for scripts can check it too. Returns
/// `None` if the step has nothing to check.
fn equivalent_piece(element: &Element, stage: Stage, os: Os) -> Option<Piece> {
    let Element { source, step } = element;
    let place = Some(Place::of_key(source));

    match step {
        SetupStep::File(file) if let FileContent::Bytes(bytes) = &file.content => {
            let content = String::from_utf8_lossy(bytes);
            // `Piece::script_that_writes` makes a bash command, so a Windows file is only searched
            // as data.
            if os == Os::Windows {
                Some(non_executable_piece(source, &content))
            } else {
                Some(Piece::script_that_writes(
                    stage, &file.path, &content, place,
                ))
            }
        }
        SetupStep::Package(package) if package.installer == Installer::Yum => {
            Some(Piece::script_that_installs(stage, &package.name, place))
        }
        SetupStep::Service(service) if service.running == Some(true) => {
            let text = MappedText::with_place(start_command(&service.name, os), place);
            Some(Piece::of_stage(stage, text, os))
        }
        // No script rule applies to the other steps, but a URL may still contain a secret.
        _ => match step.download() {
            Some(Download::Url(url)) => Some(non_executable_piece(source, url)),
            _ => None,
        },
    }
}

/// Returns the line of the OS's shell that starts `service`.
fn start_command(service: &str, os: Os) -> String {
    let start = if os == Os::Windows {
        "Start-Service"
    } else {
        "systemctl start"
    };
    format!("{start} {}\n", quote(service, os))
}

/// Converts a set-up command for the lint rules. Returns its `test` if it has one, the command
/// itself, and its environment variables. `source` is the command's path in the preset, and
/// `on_failure` says what its failure does to the stage.
fn pieces_of_command(
    command: &SetupCommand,
    source: &KeyPath,
    stage: Stage,
    os: Os,
    on_failure: Option<OnFailure>,
) -> Vec<Piece> {
    let main = Piece {
        on_failure,
        ..Piece::of_stage(stage, text_of_command(command, source, os), os)
    };
    let mut pieces = match &command.test {
        Some(test) => {
            let test = Piece::of_stage(stage, mapped_script(test, source, "test"), os);
            vec![test, main.marked_as_conditional()]
        }
        None => vec![main],
    };

    // The variables are added as plain data, so that the rules can search them for secrets.
    for (name, value) in &command.env {
        pieces.push(non_executable_piece(source, &format!("{name}={value}")));
    }
    pieces
}

/// Returns the script of a set-up command, or its `argv` as one line of the OS's shell. Findings in
/// the text point at `source`, the command's path in the preset.
fn text_of_command(command: &SetupCommand, source: &KeyPath, os: Os) -> MappedText {
    match &command.script {
        Some(script) => mapped_script(script, source, "run"),
        None => {
            MappedText::with_place(command_line(&command.argv, os), Some(Place::of_key(source)))
        }
    }
}

/// Attaches a location in the preset to a set-up command's `script`, so that findings can point at
/// it. `source` is the command's path, and `key` is `run` or `test`.
fn mapped_script(script: &str, source: &KeyPath, key: &str) -> MappedText {
    if source.starts_with(&Key::Setup.path()) {
        SourceFile::of_value(source.key(key), script).to_mapped_text()
    } else {
        // A recipe's script has no line that the operator could edit.
        MappedText::with_place(script, Some(Place::of_key(source)))
    }
}

/// Returns the line of the OS's shell that runs `argv`.
fn command_line(argv: &[String], os: Os) -> String {
    let words = text::join(argv.iter().map(|word| quote(word, os)), " ");
    let call_operator = if os == Os::Windows { "& " } else { "" };
    format!("{call_operator}{words}\n")
}

/// Quotes `word` for the OS's shell: PowerShell on Windows, and bash elsewhere.
fn quote(word: &str, os: Os) -> String {
    if os == Os::Windows {
        powershell::quote(word)
    } else {
        shell::quote(word)
    }
}

/// Returns the preset's environment variables and Docker config as non-executable data, so that the
/// lint rules can still search them for secrets.
fn non_executable_pieces(preset: &Preset) -> Vec<Piece> {
    let mut values = Vec::new();
    for (name, value) in &preset.commands.env {
        if let EnvValue::Text(text) = value {
            let place = Place::of_key(Key::Env.path().key(name));
            values.push(Tree::string(text, Some(place)).wrapped_in_key(name));
        }
    }
    if let Some(config) = &preset.bootstrap.docker_config {
        values.push(tree_at(
            &config.clone().into(),
            &Key::DockerConfigJson.path(),
        ));
    }

    values
        .into_iter()
        .map(|value| Piece::of_data(PieceKind::IgnoredByNode, value, NO_LABEL))
        .collect()
}

/// Wraps `text` from `source` in the preset as non-executable data for the lint rules.
fn non_executable_piece(source: &KeyPath, text: &str) -> Piece {
    let value = Tree::string(text, Some(Place::of_key(source)));
    Piece::of_data(PieceKind::IgnoredByNode, value, NO_LABEL)
}
