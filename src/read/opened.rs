//! Hands a group's user data to the decoder.

use super::UserData;
use super::yaml::InitRun;
pub use crate::node::decoder::WrittenFiles;
use crate::node::decoder::setup::InitCall;
pub use crate::node::opened::Opened;

// This is the only use of the re-export in `read.rs`.
const _: Option<super::WrittenFiles> = None;

impl Opened {
    pub fn of(data: &UserData, init: &[InitRun]) -> Self {
        let calls = init.iter().map(|run| InitCall {
            config_set: &run.sets,
            configs: &run.configs,
        });
        Self::of_pieces(&data.pieces, &calls.collect::<Vec<_>>())
    }
}
