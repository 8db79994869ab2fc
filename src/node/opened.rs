//! The scripts and settings that user data holds without running them itself: the stages inside an
//! export of ours, and the script of a Bottlerocket bootstrap container.

use super::Piece;
use super::decoder::setup::{self, InitCall};
use super::decoder::{self, Decoded, ScriptRole};
use crate::boot::Stage;
use crate::eks::Os;
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, Tree};

#[derive(Clone, Debug, Default)]
pub struct OpenedExport {
    /// Each with the position of the piece that holds it.
    scripts: Vec<(usize, Piece)>,
    /// What each script of ours holds, in the order in which they are written.
    pub decoded: Vec<Decoded>,
    pub kubelet_flags: Tree,
    pub kubelet_config: Tree,
    pub containerd_config: MappedText,
}

impl OpenedExport {
    pub fn of_pieces(pieces: &[Piece], init: &[InitCall]) -> Self {
        let mut opened = Self::default();
        for (position, piece) in pieces.iter().enumerate() {
            let mut scripts = Vec::from_iter(decoder::encoded_part(piece));

            if piece.is_ours() {
                for call in init {
                    scripts.extend(setup::of_cfn_init(call, decoder::os_of(piece)));
                }
                scripts.extend(opened.open(piece));
            }

            for container in containers(piece) {
                if container.is_ours() {
                    scripts.extend(opened.open(&container));
                } else {
                    scripts.push(container);
                }
            }

            for script in scripts {
                opened.scripts.push((position, script));
            }
        }
        opened
    }

    pub fn scripts(&self) -> impl Iterator<Item = &Piece> {
        self.scripts.iter().map(|(_, script)| script)
    }

    /// The scripts inside the piece at this position.
    pub fn scripts_in(&self, holder: usize) -> impl Iterator<Item = &Piece> {
        let held = self
            .scripts
            .iter()
            .filter(move |(position, _)| *position == holder);
        held.map(|(_, script)| script)
    }

    /// Takes the settings that a script of ours writes, and returns its stages.
    fn open(&mut self, script: &Piece) -> Vec<Piece> {
        let decoded = Decoded::of(script);

        if let Some(flags) = &decoded.bootstrap.kubelet_flags {
            self.kubelet_flags = flags.clone().into();
        }
        if let Some(config) = &decoded.bootstrap.kubelet_config {
            self.kubelet_config = config.clone();
        }
        if let Some(config) = &decoded.bootstrap.containerd_config {
            self.containerd_config = config.clone();
        }

        let stages = stages(&decoded, decoder::os_of(script));
        self.decoded.push(decoded);
        stages
    }
}

fn stages(decoded: &Decoded, os: Os) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for part in &decoded.parts {
        pieces.push(Piece::of_stage(Stage::Pre, part.clone(), os));
    }

    for script in &decoded.scripts {
        let mut piece = Piece::of_stage(script.stage, script.text.clone(), os);
        if script.role == ScriptRole::Setup {
            pieces.extend(setup::take_apart(piece, script.stage, os));
        } else {
            piece.on_failure = Some(script.on_failure);
            pieces.push(piece);
        }
    }
    pieces
}

/// The scripts that Bottlerocket's own bootstrap image runs.
fn containers(piece: &Piece) -> Vec<Piece> {
    let mut scripts = Vec::new();
    for (_, container) in piece.body().key("bootstrap-containers").entries() {
        // Another image may do anything with its user data.
        if container.key("source").is_set() {
            continue;
        }

        let user_data = container.key("user-data");
        let text = match &user_data.data {
            Data::Encoded { text, .. } => Some(text.clone()),
            _ => decoder::from_base64(user_data.str(), user_data.at.clone()),
        };
        if let Some(text) = text {
            scripts.push(Piece::of_stage(Stage::Pre, text, Os::Bottlerocket));
        }
    }
    scripts
}
