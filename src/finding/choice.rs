//! Describes the values that the operator can choose from.

/// One of the values that a field or an option takes.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Choice {
    /// Files and the command line spell the choice this way.
    pub id: &'static str,
    /// The wizard shows the choice under this name.
    pub label: &'static str,
    /// This sentence says what the choice means.
    pub about: &'static str,
}
