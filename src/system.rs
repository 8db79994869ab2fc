//! The machine that nodesmith runs on.

pub mod aws;
pub mod bash;
pub mod clipboard;
pub mod completion;
pub mod editor;
pub mod files;
pub mod home;
