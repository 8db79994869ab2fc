//! The answer to a yes-or-no question that the input may leave open.

use std::ops::Not;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Truth {
    Yes,
    No,
    /// The input does not settle the question.
    #[default]
    Unknown,
}

impl Truth {
    /// Reads `true` or `false`. Any other text is unknown.
    pub fn from_text(text: &str) -> Self {
        match text {
            "true" => Self::Yes,
            "false" => Self::No,
            _ => Self::Unknown,
        }
    }

    /// Returns the answer if there is one, so that a caller can give up with `?`.
    pub fn known(self) -> Option<bool> {
        match self {
            Self::Yes => Some(true),
            Self::No => Some(false),
            Self::Unknown => None,
        }
    }
}

impl From<bool> for Truth {
    fn from(is_true: bool) -> Self {
        if is_true { Self::Yes } else { Self::No }
    }
}

impl Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Yes => Self::No,
            Self::No => Self::Yes,
            Self::Unknown => Self::Unknown,
        }
    }
}
