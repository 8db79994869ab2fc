//! A preset is the TOML file in which the operator describes a node group. This module holds that
//! document, and the checked Rust types that it is converted ("lowered") to.
//!
//! - `field` and `attributes` are the tables of all keys, and `address` points at one value.
//! - `library` finds a preset's file, and `document` parses and edits it. `form` converts values
//!   to and from typed text, and `outline`, `fixes` and `todo` make the larger edits.
//! - `expression` holds the forms in which a value comes from Terraform.
//! - `layers` merges a document with the bases that it extends.
//! - `lower` reads the merged document through `reader`, into the types of `model` and `setup`.
//! - `locate` finds the line of a finding in the saved files, and `waivers` says whether a comment
//!   there waives it.

mod address;
mod attributes;
mod choices;
pub mod cluster_file;
mod comments;
mod document;
pub mod expression;
mod field;
mod fixes;
mod form;
mod layers;
pub mod library;
pub mod locate;
mod lower;
mod model;
mod needs_you;
mod outline;
mod reader;
pub mod schema;
pub mod setup;
mod suggestion;
mod todo;
mod waivers;

pub use attributes::ElementKind;
pub use choices::*;
pub use document::{Document, Lineage, PresetOrigin, PresetSource};
pub use field::{Field, FieldKind, FieldScope, Key};

pub use address::{FieldAddress, Recipe, SetupItem};
pub use lower::{destination, destination_with_findings, lower};
pub use model::*;
pub use needs_you::NEEDS_YOU;
pub use waivers::Waivers;

/// This is the newest version of the preset's keys, and of the user data that they render to.
pub const FORMAT: u32 = 1;

/// A preset with no `format` key is read as this format. The number must never change, so that such
/// a preset keeps rendering the same user data.
const UNSTATED_FORMAT: u32 = 1;
