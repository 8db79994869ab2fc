//! Facts about EKS as tables, and the rules about one value.

pub mod al2;
pub mod bootstrap;
pub mod bottlerocket;
mod cell;
pub mod commands;
pub mod defaults;
pub mod feature_gates;
pub mod host;
pub mod ids;
mod image;
pub mod instance;
pub mod kubelet;
mod kubelet_table;
pub mod label;
pub mod nodeconfig;
pub mod releases;
pub mod scaffolding;
pub mod shape;
mod target;
pub mod tools;
mod version;

pub use cell::{AmiMode, Os};
pub use image::{Architecture, Image, PublishedAmi, Release, Spelling, Variant, Vocabulary};
pub use target::Target;
pub use version::{AmiRelease, Kubernetes};

/// The most user data that EC2 takes, before base64.
pub const USER_DATA_LIMIT: usize = 16_384;

/// How everything that we write starts, and how we know it again.
pub const SIGNATURE: &str = "Written by nodesmith";

/// Whether a file or a script names us as its author, below any headers of its format.
pub fn is_signed(text: &str) -> bool {
    const HEADER_LINES: usize = 8;
    // A plan is one line of megabytes, and is asked about once for each of its groups.
    const HEADER_BYTES: usize = 16 << 10;
    text[..text.floor_char_boundary(HEADER_BYTES)].lines().take(HEADER_LINES).any(is_signature)
}

/// Whether a line near the top of a text shows that we wrote it.
pub fn is_signature(line: &str) -> bool {
    line.strip_prefix("# ").is_some_and(|comment| comment.starts_with(SIGNATURE))
        || line.ends_with("boundary=\"NODESMITH\"")
}
