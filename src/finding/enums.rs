//! Declares enums whose values the operator types. One declaration gives the parser, the menu and
//! the reference page.

use super::{Choice, Finding, invalid_value_error};

/// Returns the index of the choice whose id is the operator's input `typed`, or else an error that
/// lists the ids. Letter case does not matter, and `_` counts as `-`.
pub fn pick(choices: &[Choice], typed: &str) -> Result<usize, Finding> {
    let wanted = typed.trim().replace('_', "-");
    let position = choices
        .iter()
        .position(|choice| choice.id.replace('_', "-").eq_ignore_ascii_case(&wanted));
    if let Some(position) = position {
        return Ok(position);
    }

    let ids: Vec<_> = choices.iter().map(|choice| choice.id).collect();
    let expected = format!("one of {}", ids.join(", "));
    Err(
        invalid_value_error(typed, &expected, "use one of the listed values")
            .suggesting_nearest(typed, ids),
    )
}

/// Declares an enum with a [`Choice`] for each variant: `Variant = "id", "label", "about";`.
macro_rules! choices {
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $id:literal, $label:literal, $about:literal;)+
    }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        #[allow(dead_code, reason = "not every enum is shown in every way")]
        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];
            pub const CHOICES: &'static [$crate::finding::Choice] =
                &[$($crate::finding::Choice { id: $id, label: $label, about: $about }),+];

            pub fn id(self) -> &'static str {
                Self::CHOICES[self as usize].id
            }

            pub fn label(self) -> &'static str {
                Self::CHOICES[self as usize].label
            }

            pub fn about(self) -> &'static str {
                Self::CHOICES[self as usize].about
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::finding::Finding;

            fn from_str(typed: &str) -> Result<Self, Self::Err> {
                $crate::finding::pick(Self::CHOICES, typed).map(|position| Self::ALL[position])
            }
        }

        impl From<$name> for &'static $crate::finding::Choice {
            fn from(value: $name) -> Self {
                &$name::CHOICES[value as usize]
            }
        }

        impl From<$name> for $crate::finding::Message {
            fn from(value: $name) -> Self {
                <&$crate::finding::Choice>::from(value).into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.id())
            }
        }
    };
}

pub(crate) use choices;
