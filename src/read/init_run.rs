//! What one call of cfn-init is given to do.

use crate::node::decoder::setup::CfnInitCall;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;

#[derive(Clone, Debug)]
pub struct CfnInitRun {
    pub at: Option<Place>,
    /// The config sets that the call asks for, separated by commas.
    pub config_sets: String,
    /// The configs of those sets with their names, in the order in which they run.
    pub configs: Vec<(String, Tree)>,
}

impl CfnInitRun {
    /// Borrows this cfn-init run in the form that the decoder of nodesmith's exports needs.
    pub fn as_call(&self) -> CfnInitCall<'_> {
        CfnInitCall {
            config_set: &self.config_sets,
            configs: &self.configs,
        }
    }

    /// Says whether this cfn-init run may install programs that nodesmith cannot identify. That is
    /// so if it downloads an archive (`sources`) or a file (`source`), or installs packages with
    /// anything other than yum.
    pub fn may_install_unknown_programs(&self) -> bool {
        self.configs.iter().any(|(_, config)| {
            let files = config.key("files").entries();
            let installers = config.key("packages").entries();
            config.key("sources").is_set()
                || files.iter().any(|(_, file)| file.key("source").is_set())
                || installers.iter().any(|(installer, _)| installer != "yum")
        })
    }
}
