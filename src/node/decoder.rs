//! Turns the scaffolding of an export of ours back into plain data: the stages with their set-up,
//! the variables, and the options.
//!
//! `plan/` writes the scaffolding, with the names in `eks/scaffolding.rs`. Whatever needs to know
//! what an export holds asks this module.
//!
//! `files` collects the files that a script of ours writes. Among them, `stages` finds each stage's
//! scripts, `runner` reads the options from the script that runs them, and `environment` reads its
//! variables. `setup` and `recipes` look inside a script of set-up, and `bottlerocket` finds our
//! entries in Bottlerocket's settings.

mod bottlerocket;
mod environment;
mod files;
mod lines;
pub mod recipes;
mod runner;
pub mod setup;
mod stages;
#[cfg(test)]
mod tests;

pub use bottlerocket::GeneratedBottlerocketEntries;
pub use environment::{DecodedVariable, Proxy, VariableValue};
pub use files::{WrittenFiles, from_base64, script_embedded_in_stub};
pub use runner::{ConsoleOutputOnFailure, DecodedRunner};
pub use stages::{DecodedScript, ScriptRole};

use super::{Piece, PieceKind};
use crate::eks::Os;
use crate::eks::scaffolding::{
    ADD_ARGUMENTS, CONTAINERD_CONFIG, EXCLUDED_SNAT_VARIABLE, KUBELET_CONFIG, KUBELET_FLAGS,
    PREAMBLE, RUNNER, SERVICE_CIDR_VARIABLE,
};
use crate::syntax::source::MappedText;
use crate::syntax::tree::{self, Tree};

/// The contents of one script that nodesmith generated. Each text keeps its position in the
/// exported file.
#[derive(Clone, Debug)]
pub struct DecodedExport {
    /// These are the operator's extra MIME parts, where our script has to run them itself.
    pub extra_mime_parts: Vec<MappedText>,
    /// The scripts of all stages are listed in the order in which they run.
    pub scripts: Vec<DecodedScript>,
    /// The runner says how the stages are run. An export without stages has none.
    pub runner: Option<DecodedRunner>,
    pub proxy: Option<Proxy>,
    pub bootstrap: BootstrapOptions,
}

/// The settings that a generated script passes to the bootstrap through files and variables,
/// instead of arguments in a call.
#[derive(Clone, Debug, Default)]
pub struct BootstrapOptions {
    /// These arguments are added to a call of the bootstrap that someone else makes.
    pub added_arguments: Option<MappedText>,
    pub kubelet_flags: Option<MappedText>,
    pub kubelet_config: Option<Tree>,
    pub containerd_config: Option<MappedText>,
    /// On Windows, a machine variable gives the service CIDR.
    pub service_cidr: Option<Tree>,
    /// On Windows, a machine variable gives the ranges that are excluded from SNAT.
    pub excluded_snat_ranges: Option<Tree>,
}

impl DecodedExport {
    /// Recovers the user's commands and options from a script that nodesmith generated, which is
    /// one for which [`Piece::is_generated_by_nodesmith`] is true. Such a script writes its parts
    /// to files: the user's scripts, a "runner" that starts them, and perhaps a "preamble" for the
    /// top of `bootstrap.sh`.
    pub fn of(script: &Piece) -> Self {
        let files = WrittenFiles::of(script);
        let runner_script = parse_file(&files, RUNNER, script.kind);
        let preamble = parse_file(&files, PREAMBLE, script.kind);

        let scripts = stages::scripts(&files);
        let runner = runner_script
            .as_ref()
            .map(|runner| DecodedRunner::of(runner, script, &files, &scripts));

        let may_set_the_proxy = [Some(script), runner_script.as_ref(), preamble.as_ref()];
        let proxy = may_set_the_proxy
            .into_iter()
            .flatten()
            .find_map(Proxy::set_by);

        Self {
            extra_mime_parts: files.extra_mime_parts().cloned().collect(),
            scripts,
            runner,
            proxy,
            bootstrap: BootstrapOptions::of(script, &files),
        }
    }
}

impl BootstrapOptions {
    /// Reads the bootstrap's settings from a generated `script`, and the `files` that it writes.
    fn of(script: &Piece, files: &WrittenFiles) -> Self {
        Self {
            added_arguments: files.get(PREAMBLE).and_then(added_arguments),
            kubelet_flags: files.get(KUBELET_FLAGS).cloned(),
            kubelet_config: files
                .get(KUBELET_CONFIG)
                .and_then(|json| tree::from_yaml(json).ok()?.pop()),
            containerd_config: files.get(CONTAINERD_CONFIG).cloned(),
            service_cidr: windows_environment_variable(script, SERVICE_CIDR_VARIABLE),
            excluded_snat_ranges: windows_environment_variable(script, EXCLUDED_SNAT_VARIABLE),
        }
    }
}

/// Parses the file `name`, one of the `files` that a generated script writes, as a script of this
/// kind. Returns `None` if there is no such file.
fn parse_file(files: &WrittenFiles, name: &str, kind: PieceKind) -> Option<Piece> {
    let text = files.get(name)?;
    Some(Piece::new(kind, text.clone(), ""))
}

/// Returns the extra bootstrap arguments in `preamble`, the lines that nodesmith inserts at the top
/// of `bootstrap.sh` when EKS or a tool makes the call.
fn added_arguments(preamble: &MappedText) -> Option<MappedText> {
    let start = preamble.find(ADD_ARGUMENTS)?;
    Some(preamble.after(start + ADD_ARGUMENTS.len()))
}

/// Returns the value that a PowerShell script last gives `variable` with
/// `SetEnvironmentVariable(name, value, scope)`. The call is recognised by its three arguments.
fn windows_environment_variable(script: &Piece, variable: &str) -> Option<Tree> {
    for command in script.script.commands.iter().rev() {
        if let [name, value, _scope] = command.arguments()
            && name == variable
        {
            return Some(Tree::string(
                value,
                script.text.place_near(command.span.start),
            ));
        }
    }
    None
}

/// Returns Windows for a PowerShell script, and AL2023 for any other. Callers only use the result
/// to choose between PowerShell and bash, so any Linux would do.
pub fn os_of(script: &Piece) -> Os {
    if script.kind == PieceKind::PowerShell {
        Os::Windows
    } else {
        Os::Al2023
    }
}
