//! One of the values that a field or an option takes.

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Choice {
    /// The spelling in files and on the command line.
    pub id: &'static str,
    pub label: &'static str,
    /// What choosing it means.
    pub about: &'static str,
}
