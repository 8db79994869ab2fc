pub mod boot;
pub mod eks;
pub mod finding;
pub mod plan;
pub mod preset;
pub mod syntax;
pub mod system;
