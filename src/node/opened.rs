//! The scripts and settings that user data holds without running them itself: the stages inside an
//! export of ours, and the script of a Bottlerocket bootstrap container.

use super::Piece;
use super::decoder::setup::{self, CfnInitCall};
use super::decoder::{self, DecodedExport, ScriptRole};
use crate::boot::Stage;
use crate::eks::Os;
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, Tree};

/// The scripts and settings that were found inside the pieces of some user data.
#[derive(Clone, Debug, Default)]
pub struct EmbeddedContent {
    /// Each script is paired with the index of the piece that holds it.
    scripts: Vec<(usize, Piece)>,
    /// There is one entry for each script of ours, in the order in which they are written.
    pub decoded: Vec<DecodedExport>,
    pub kubelet_flags: Tree,
    pub kubelet_config: Tree,
    pub containerd_config: MappedText,
}

impl EmbeddedContent {
    /// Extracts the scripts and settings that are embedded in the `pieces` of some user data:
    /// inside a script that nodesmith generated, or in a Bottlerocket bootstrap container.
    /// `init_calls` are the template's calls of cfn-init, whose metadata holds the set-up of a
    /// CloudFormation export.
    pub fn of_pieces(pieces: &[Piece], init_calls: &[CfnInitCall]) -> Self {
        let mut opened = Self::default();
        for (position, piece) in pieces.iter().enumerate() {
            for script in opened.extract_from(piece, init_calls) {
                opened.scripts.push((position, script));
            }
        }
        opened
    }

    /// Returns the scripts that are embedded in one `piece` of user data, and records the kubelet
    /// and containerd settings that are embedded with them. `init_calls` are the calls of cfn-init
    /// in the CloudFormation template, if there is one.
    fn extract_from(&mut self, piece: &Piece, init_calls: &[CfnInitCall]) -> Vec<Piece> {
        let mut scripts = Vec::new();
        scripts.extend(decoder::script_embedded_in_stub(piece));

        // `is_generated_by_nodesmith` means that nodesmith generated the script.
        if piece.is_generated_by_nodesmith() {
            for call in init_calls {
                scripts.extend(setup::of_cfn_init(call, decoder::os_of(piece)));
            }
            scripts.extend(self.extract_from_generated_script(piece));
        }

        for container in bootstrap_container_scripts(piece) {
            if container.is_generated_by_nodesmith() {
                scripts.extend(self.extract_from_generated_script(&container));
            } else {
                scripts.push(container);
            }
        }
        scripts
    }

    /// Returns every script that was found embedded in another part of the user data.
    pub fn scripts(&self) -> impl Iterator<Item = &Piece> {
        self.scripts.iter().map(|(_, script)| script)
    }

    /// Returns the scripts that are embedded in the piece of user data at the index `holder`.
    pub fn scripts_in(&self, holder: usize) -> impl Iterator<Item = &Piece> {
        self.scripts
            .iter()
            .filter(move |(index, _)| *index == holder)
            .map(|(_, script)| script)
    }

    /// Decodes a script that nodesmith generated. Records the kubelet and containerd settings that
    /// it writes, and returns the user's scripts that are embedded in it.
    fn extract_from_generated_script(&mut self, script: &Piece) -> Vec<Piece> {
        let decoded = DecodedExport::of(script);

        if let Some(flags) = &decoded.bootstrap.kubelet_flags {
            self.kubelet_flags = flags.clone().into();
        }
        if let Some(config) = &decoded.bootstrap.kubelet_config {
            self.kubelet_config = config.clone();
        }
        if let Some(config) = &decoded.bootstrap.containerd_config {
            self.containerd_config = config.clone();
        }

        let stages = stage_pieces(&decoded, decoder::os_of(script));
        self.decoded.push(decoded);
        stages
    }
}

/// Parses each script that is embedded in nodesmith's generated user data, and returns them in the
/// order in which they run.
fn stage_pieces(decoded: &DecodedExport, os: Os) -> Vec<Piece> {
    let mut pieces = Vec::new();
    // The operator's extra MIME parts have no stage, and are checked like `pre` scripts.
    for part in &decoded.extra_mime_parts {
        pieces.push(Piece::of_stage(Stage::Pre, part.clone(), os));
    }

    for script in &decoded.scripts {
        let mut piece = Piece::of_stage(script.stage, script.text.clone(), os);
        if script.role == ScriptRole::Setup {
            pieces.extend(setup::split_into_checkable_scripts(piece, script.stage, os));
        } else {
            piece.on_failure = Some(script.on_failure);
            pieces.push(piece);
        }
    }
    pieces
}

/// Decodes the `user-data` script of each bootstrap container in Bottlerocket's settings. Only
/// containers that use the default image count.
fn bootstrap_container_scripts(piece: &Piece) -> Vec<Piece> {
    let mut scripts = Vec::new();
    for (_, container) in piece
        .spec_or_settings()
        .key("bootstrap-containers")
        .entries()
    {
        // Another image may do anything with its user data.
        if container.key("source").is_set() {
            continue;
        }

        let user_data = container.key("user-data");
        let text = match &user_data.data {
            Data::TextToEncode { text, .. } => Some(text.clone()),
            _ => decoder::from_base64(user_data.str(), user_data.at.clone()),
        };
        if let Some(text) = text {
            scripts.push(Piece::of_stage(Stage::Pre, text, Os::Bottlerocket));
        }
    }
    scripts
}
