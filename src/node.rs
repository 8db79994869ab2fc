//! What one machine is given, whoever wrote it.

pub mod call;
mod kind;
mod piece;

pub use call::{Argument, Call, Words};
pub use kind::Kind;
pub use piece::{CommandList, Piece, command_line};
