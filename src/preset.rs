//! What the operator asked for: the document that they edit, and the types that it lowers to.

mod address;
mod attributes;
mod choices;
pub mod cluster_file;
mod comments;
mod document;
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
pub use document::{Document, Lineage, Origin, Source};
pub use field::{Field, FieldKind, Key, Scope};

pub use address::{FieldAddress, Recipe, SetupItem};
pub use lower::{destination, lower};
pub use model::*;
pub use needs_you::NEEDS_YOU;
pub use waivers::Waivers;

/// The version of the preset's keys, and of the user data that they render to.
pub const FORMAT: u32 = 1;

/// The format of a preset that names none. It never changes, so that such a preset keeps its bytes.
const UNSTATED_FORMAT: u32 = 1;
