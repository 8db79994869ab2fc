//! The version of a program, as far as it decides what the program can do.

/// The first two numbers of a version. A later version compares as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MajorMinor {
    pub major: u32,
    pub minor: u32,
}
