//! Quoting, writing and reading of the languages that user data passes through.
//! Nothing here knows about EKS, or about findings.

pub mod diff;
pub mod duration;
pub mod encoding;
pub mod entry;
pub mod hcl;
pub mod highlight;
pub mod json;
pub mod key_path;
pub mod lookalike;
pub mod mime;
pub mod multipart;
pub mod powershell;
pub mod script;
pub mod secrets;
pub mod shell;
pub mod source;
pub mod spelling;
pub mod systemd;
pub mod template;
pub mod text;
pub mod toml;
pub mod tree;
pub mod tsv;
pub mod unknown;
pub mod yaml;
