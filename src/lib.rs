pub mod eks;
pub mod finding;
pub mod syntax;
pub mod system;
