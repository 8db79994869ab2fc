//! The types of Terraform's values.
//! <https://developer.hashicorp.com/terraform/language/expressions/type-constraints>

use std::collections::BTreeMap;

/// The type of a value in Terraform. A tree's data does not always show it, since a list, a set and
/// a tuple look alike, and so do a map and an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TerraformType {
    /// This is `any` in a declaration, and the type of a bare `null`.
    Any,
    /// The value has a type, but the files do not show which.
    Unknown,
    /// The value is a list whose length depends on unknown values, as in `compact([var.a])`.
    ListOfUnknownLength,
    String,
    Number,
    Bool,
    List(Box<Self>),
    Set(Box<Self>),
    Map(Box<Self>),
    Tuple(Vec<Self>),
    Object(BTreeMap<String, Self>),
}

impl TerraformType {
    pub fn list_of(element: Self) -> Self {
        Self::List(Box::new(element))
    }

    pub fn set_of(element: Self) -> Self {
        Self::Set(Box::new(element))
    }

    pub fn map_of(element: Self) -> Self {
        Self::Map(Box::new(element))
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Bool)
    }

    /// Returns the types directly inside this one: those of its elements or its attributes.
    pub fn inner_types(&self) -> Vec<&Self> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => vec![element],
            Self::Tuple(elements) => elements.iter().collect(),
            Self::Object(attributes) => attributes.values().collect(),
            _ => Vec::new(),
        }
    }

    /// Says whether this type is `part`, or has it inside at any depth.
    pub fn contains(&self, part: &Self) -> bool {
        self == part || self.inner_types().iter().any(|inner| inner.contains(part))
    }
}
