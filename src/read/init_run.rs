//! What one call of cfn-init is given to do.

use crate::node::decoder::setup::InitCall;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;

#[derive(Clone, Debug)]
pub struct InitRun {
    pub at: Option<Place>,
    /// The config sets that it asks for.
    pub sets: String,
    pub configs: Vec<(String, Tree)>,
}

impl InitRun {
    pub fn as_call(&self) -> InitCall<'_> {
        InitCall {
            config_set: &self.sets,
            configs: &self.configs,
        }
    }

    /// Whether it fetches archives, files or packages whose programs cannot be told from their names.
    pub fn downloads(&self) -> bool {
        self.configs.iter().any(|(_, config)| {
            let mut files = config.key("files").entries().iter();
            let mut installers = config.key("packages").entries().iter();
            config.key("sources").is_set()
                || files.any(|(_, file)| file.key("source").is_set())
                || installers.any(|(installer, _)| installer != "yum")
        })
    }
}
