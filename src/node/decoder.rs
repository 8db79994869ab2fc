//! Turns the scaffolding of an export of ours back into plain data: the stages with their set-up,
//! the variables, and the options.
//!
//! `plan/` writes the scaffolding, with the names in `eks/scaffolding.rs`. Whatever needs to know
//! what an export holds asks this module.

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

pub use bottlerocket::BottlerocketEntries;
pub use environment::{DecodedVariable, Proxy, VariableValue};
pub use files::{WrittenFiles, encoded_part, from_base64};
pub use runner::{DecodedRunner, TellsConsole};
pub use stages::{DecodedScript, ScriptRole};

use super::{Piece, PieceKind};
use crate::eks::Os;
use crate::eks::scaffolding::{
    ADD_ARGUMENTS, CONTAINERD_CONFIG, EXCLUDED_SNAT_VARIABLE, KUBELET_CONFIG, KUBELET_FLAGS,
    PREAMBLE, RUNNER, SERVICE_CIDR_VARIABLE,
};
use crate::syntax::source::MappedText;
use crate::syntax::tree::{self, Tree};

/// What one script of ours holds. Each text still knows where it stands in the export.
#[derive(Clone, Debug)]
pub struct Decoded {
    /// The operator's extra parts, where our script has to run them itself.
    pub parts: Vec<MappedText>,
    /// The scripts of every stage, in the order in which they run.
    pub scripts: Vec<DecodedScript>,
    /// How the stages are run. An export without stages has no runner.
    pub runner: Option<DecodedRunner>,
    pub proxy: Option<Proxy>,
    pub bootstrap: BootstrapOptions,
}

/// What our script gives to the bootstrap by other means than a call of its own.
#[derive(Clone, Debug, Default)]
pub struct BootstrapOptions {
    /// The arguments that are added to a call which someone else makes.
    pub added_arguments: Option<MappedText>,
    pub kubelet_flags: Option<MappedText>,
    pub kubelet_config: Option<Tree>,
    pub containerd_config: Option<MappedText>,
    /// On Windows, this and the next are machine variables.
    pub service_cidr: Option<Tree>,
    pub excluded_snat_ranges: Option<Tree>,
}

impl Decoded {
    /// Decodes a script for which [`Piece::is_ours`] holds.
    pub fn of(script: &Piece) -> Self {
        let files = WrittenFiles::of(script);
        let parsed = |name| Some(Piece::new(script.kind, files.get(name)?.clone(), ""));
        let run = parsed(RUNNER);
        let preamble = parsed(PREAMBLE);

        let scripts = stages::scripts(&files);
        let may_set_the_proxy = [Some(script), run.as_ref(), preamble.as_ref()];
        Self {
            parts: files.parts().cloned().collect(),
            runner: run
                .as_ref()
                .map(|run| DecodedRunner::of(run, script, &files, &scripts)),
            scripts,
            proxy: may_set_the_proxy
                .into_iter()
                .flatten()
                .find_map(Proxy::set_by),
            bootstrap: BootstrapOptions::of(script, &files),
        }
    }
}

impl BootstrapOptions {
    fn of(script: &Piece, files: &WrittenFiles) -> Self {
        Self {
            added_arguments: files.get(PREAMBLE).and_then(added_arguments),
            kubelet_flags: files.get(KUBELET_FLAGS).cloned(),
            kubelet_config: files
                .get(KUBELET_CONFIG)
                .and_then(|json| tree::from_yaml(json).ok()?.pop()),
            containerd_config: files.get(CONTAINERD_CONFIG).cloned(),
            service_cidr: machine_variable(script, SERVICE_CIDR_VARIABLE),
            excluded_snat_ranges: machine_variable(script, EXCLUDED_SNAT_VARIABLE),
        }
    }
}

fn added_arguments(preamble: &MappedText) -> Option<MappedText> {
    let start = preamble.find(ADD_ARGUMENTS)?;
    Some(preamble.after(start + ADD_ARGUMENTS.len()))
}

/// The value in the last `SetEnvironmentVariable(name, value, scope)` for this variable.
fn machine_variable(script: &Piece, variable: &str) -> Option<Tree> {
    for command in script.script.commands.iter().rev() {
        if let [name, value, _scope] = command.arguments()
            && name == variable
        {
            return Some(Tree::string(value, script.text.near(command.span.start)));
        }
    }
    None
}

/// An OS that would run the script, which is enough to tell the language of its stages.
pub fn os_of(script: &Piece) -> Os {
    if script.kind == PieceKind::PowerShell {
        Os::Windows
    } else {
        Os::Al2023
    }
}
