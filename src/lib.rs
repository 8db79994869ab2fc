//! nodesmith builds the user data for Amazon EKS worker nodes.
//!
//! It is a program first. The library offers [`run`], which is the whole command line.

mod boot;
mod check;
mod cli;
mod diagnose;
mod eks;
mod export;
mod finding;
// The tests compile this module too, so that it keeps up with the code that it calls.
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod import;
#[cfg(test)]
mod manual;
mod node;
mod plan;
mod preset;
mod read;
mod repository;
mod rules;
mod sync;
mod syntax;
mod system;
mod tools;
mod tui;

pub use cli::run;
