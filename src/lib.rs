pub mod eks;
pub mod finding;
pub mod preset;
pub mod syntax;
pub mod system;
