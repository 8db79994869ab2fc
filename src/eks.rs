//! Facts about EKS as tables, and the checks of single values.
//!
//! Presets and other people's files are checked against the same tables.
//!
//! - `cell`, `target`, `version`, `image`, `releases` and `instance` describe what a node runs on:
//!   its OS, its AMI, its Kubernetes version and its instance type.
//! - `kubelet`, `bootstrap`, `nodeconfig` and `bottlerocket` list the settings that each program on
//!   a node accepts. They describe a value with a [`shape::Shape`], and `shape` checks data
//!   against it.
//! - `ids`, `host` and `label` each check one typed value, and return the value or a finding.
//! - `defaults`, `al2`, `commands`, `feature_gates` and `sysctl` hold further facts that the rules
//!   look up.
//! - `requirements` says what a setting needs beside it, and which releases are broken.
//! - `stock` describes what is on the AMIs that AWS and Canonical publish.
//! - `scaffolding` names the files and lines that nodesmith adds to user data.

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
pub mod kubelet_table;
pub mod label;
pub mod nodeconfig;
pub mod releases;
pub mod requirements;
pub mod scaffolding;
pub mod shape;
pub mod stock;
pub mod sysctl;
mod target;
mod version;

pub use cell::{AmiMode, Os};
pub use image::{AmiNameVerdict, AmiNaming, Architecture, Image, PublishedAmi, Release, Variant};
pub use target::Target;
pub use version::{AmiRelease, Kubernetes};

/// EC2 accepts at most this many bytes of user data, counted before base64.
pub const USER_DATA_LIMIT: usize = 16_384;

/// Everything that nodesmith writes starts with these words, and is recognised by them later.
pub const SIGNATURE: &str = "Written by nodesmith";

/// Says whether a file or a script names nodesmith as its author in one of its first lines.
pub fn names_nodesmith_as_author(text: &str) -> bool {
    top_lines(text).any(is_signature)
}

/// Says whether the comment block at the very top of a file, such as Terraform or YAML, says that
/// nodesmith wrote it.
///
/// This is stricter than [`names_nodesmith_as_author`], which would also match a user's own file
/// that has nodesmith's user data embedded in its first lines.
pub fn has_our_header(file: &str) -> bool {
    top_lines(file)
        .take_while(|line| line.starts_with('#') || matches!(line.trim(), "" | "---"))
        .any(is_signature)
}

/// Returns the first few lines of a text, which are the only ones searched for nodesmith's
/// signature.
fn top_lines(text: &str) -> impl Iterator<Item = &str> {
    const HEADER_LINES: usize = 8;
    // Bytes are limited too, for speed. A Terraform plan in JSON is a single line of megabytes, and
    // is searched once for each of its groups.
    const HEADER_BYTES: usize = 16 << 10;

    text[..text.floor_char_boundary(HEADER_BYTES)]
        .lines()
        .take(HEADER_LINES)
}

/// Says whether a line marks a text as nodesmith's output. It is either the comment
/// `# Written by nodesmith`, or the MIME header with nodesmith's boundary.
pub fn is_signature(line: &str) -> bool {
    let is_signed_comment = line
        .strip_prefix("# ")
        .is_some_and(|comment| comment.starts_with(SIGNATURE));
    is_signed_comment || line.ends_with("boundary=\"NODESMITH\"")
}
