//! Everything that reaches the machine that nodesmith runs on.
//!
//! `files` reads files within a size limit and writes them whole, and `home` says where nodesmith
//! keeps its own. `bash`, `aws`, `editor` and `clipboard` each talk to one other program.
//! `completion` completes a path that is being typed into the wizard.

pub mod aws;
pub mod bash;
pub mod clipboard;
pub mod completion;
pub mod editor;
pub mod files;
pub mod home;
