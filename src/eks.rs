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
mod version;

pub use cell::{AmiMode, Os};
pub use image::{AmiNaming, Architecture, Image, PublishedAmi, Release, Spelling, Variant};
pub use target::Target;
pub use version::{AmiRelease, Kubernetes};

/// The most user data that EC2 takes, before base64.
pub const USER_DATA_LIMIT: usize = 16_384;

/// How everything that we write starts, and how we know it again.
pub const SIGNATURE: &str = "Written by nodesmith";

/// Whether a file or a script names us as its author, below any headers of its format.
pub fn is_signed(text: &str) -> bool {
    top_lines(text).any(is_signature)
}

/// Whether the comment that opens a tool's file does. User data of ours in a file of the team's may
/// stand as near the top.
pub fn has_our_header(file: &str) -> bool {
    let is_no_code = |line: &&str| line.starts_with('#') || matches!(line.trim(), "" | "---");
    top_lines(file).take_while(is_no_code).any(is_signature)
}

fn top_lines(text: &str) -> impl Iterator<Item = &str> {
    const HEADER_LINES: usize = 8;
    // A plan is one line of megabytes, and is asked about once for each of its groups.
    const HEADER_BYTES: usize = 16 << 10;
    text[..text.floor_char_boundary(HEADER_BYTES)]
        .lines()
        .take(HEADER_LINES)
}

/// Whether a line near the top of a text shows that we wrote it.
pub fn is_signature(line: &str) -> bool {
    line.strip_prefix("# ")
        .is_some_and(|comment| comment.starts_with(SIGNATURE))
        || line.ends_with("boundary=\"NODESMITH\"")
}
