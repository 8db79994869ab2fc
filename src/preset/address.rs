//! Where a value stands in a preset: at a fixed key, or inside a set-up block.

use super::attributes::{BLOCK, ElementKind};
use super::field::Field;
use super::{FieldKind, Key, Scope};
use crate::finding::{KeyPath, Segment, choices};

choices! {
    pub enum Recipe {
        Proxy = "proxy", "HTTP proxy", "For the bootstrap, the kubelet, containerd and your commands.";
        PrivateCa = "private-ca", "Private CA", "Certificates that the node trusts.";
        RegistryMirror = "registry-mirror", "Registry mirror", "Where containerd looks for images first.";
        Kernel = "kernel", "Kernel settings", "Sysctls and modules, now and at every boot.";
        Reserved = "reserved", "Reserved resources", "What pods must leave to the node, and when they are evicted.";
        Operator = "operator", "Operator account", "A user who can log in with SSH keys.";
        PrePull = "pre-pull", "Image pre-pull", "Images that are fetched as soon as the node has joined.";
        BootLabels = "boot-labels", "Labels at boot", "Labels whose values only the node can work out.";
    }
}

impl Recipe {
    pub fn path(self) -> KeyPath {
        KeyPath::dotted("recipes").key(self.id())
    }

    fn main_key(self) -> Key {
        match self {
            Self::Proxy => Key::ProxyUrl,
            Self::PrivateCa => Key::Certificates,
            Self::RegistryMirror => Key::Mirrors,
            Self::Kernel => Key::Sysctls,
            Self::Reserved => Key::KubeReserved,
            Self::Operator => Key::SshKeys,
            Self::PrePull => Key::Images,
            Self::BootLabels => Key::BootLabels,
        }
    }
}

/// Something that can be added, moved, switched off and removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetupItem {
    Recipe(Recipe),
    Block(usize),
    Element(usize, ElementKind, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldAddress {
    Key(Key),
    Attribute(SetupItem, &'static Field),
}

impl SetupItem {
    pub fn path(self) -> KeyPath {
        match self {
            Self::Recipe(recipe) => recipe.path(),
            Self::Block(block) => Key::Setup.path().index(block),
            Self::Element(block, section, index) => {
                Self::Block(block).path().key(section.id()).index(index)
            }
        }
    }

    /// Its values, in the order of the form.
    pub fn addresses(self) -> Vec<FieldAddress> {
        let attributes = match self {
            Self::Recipe(_) => {
                let path = self.path();
                return Key::ALL
                    .iter()
                    .filter(|key| key.path().starts_with(&path))
                    .map(|key| FieldAddress::Key(*key))
                    .collect();
            }
            Self::Block(_) => BLOCK,
            Self::Element(_, section, _) => section.attributes(),
        };
        attributes
            .iter()
            .map(|field| FieldAddress::Attribute(self, field))
            .collect()
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Recipe(recipe) => recipe.label(),
            Self::Block(_) => "Block",
            Self::Element(_, section, _) => section.label(),
        }
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::Recipe(recipe) => recipe.about(),
            Self::Block(_) => "Elements that run together, before a stage's commands.",
            Self::Element(_, section, _) => section.about(),
        }
    }

    /// The value that says most about the entry. A form asks for it first.
    pub fn first(self) -> FieldAddress {
        match self {
            Self::Recipe(recipe) => recipe.main_key().into(),
            Self::Block(_) => self.at("name"),
            Self::Element(_, section, _) => self.at(section.main_attribute()),
        }
    }

    /// The value of this name. Our own code names only those that exist.
    pub fn at(self, name: &str) -> FieldAddress {
        let place = self
            .addresses()
            .into_iter()
            .find(|place| place.field().path.rsplit('.').next() == Some(name));
        debug_assert!(place.is_some(), "{self:?} has no {name}");
        place.unwrap_or(FieldAddress::Key(Key::Setup))
    }

    /// The value that switches it off, and what that has to be.
    pub fn off_switch(self) -> (FieldAddress, bool) {
        if matches!(self, Self::Element(..)) {
            (self.at("skip"), true)
        } else {
            (self.at("enabled"), false)
        }
    }

    /// The innermost entry that `path` points into.
    pub fn holding(path: &KeyPath) -> Option<Self> {
        use Segment::{Index, Key as Name};
        match path.segments() {
            [Name(table), Name(recipe), ..] if table == "recipes" => Recipe::ALL
                .iter()
                .find(|known| known.id() == recipe)
                .copied()
                .map(Self::Recipe),
            [Name(list), Index(block), rest @ ..] if list == "setup" => Some(match rest {
                [Name(section), Index(index), ..] => {
                    let section = ElementKind::ALL.iter().find(|known| known.id() == section);
                    section.map_or(Self::Block(*block), |section| {
                        Self::Element(*block, *section, *index)
                    })
                }
                _ => Self::Block(*block),
            }),
            _ => None,
        }
    }
}

impl FieldAddress {
    pub fn field(self) -> &'static Field {
        match self {
            Self::Key(key) => key.field(),
            Self::Attribute(_, field) => field,
        }
    }

    pub fn kind(self) -> FieldKind {
        self.field().kind
    }

    pub fn path(self) -> KeyPath {
        match self {
            Self::Key(key) => key.path(),
            Self::Attribute(entry, field) => entry.path().key(field.path),
        }
    }

    pub fn scope(self) -> Scope {
        match self {
            Self::Key(key) => key.scope(),
            Self::Attribute(..) => Scope::Node,
        }
    }

    /// The value at `path`, or the one that `path` points into.
    pub fn holding(path: &KeyPath) -> Option<Self> {
        let mut attributes = SetupItem::holding(path)
            .into_iter()
            .flat_map(SetupItem::addresses);
        attributes
            .find(|place| path.starts_with(&place.path()))
            .or(Key::holding(path).map(Self::Key))
    }
}

impl From<Key> for FieldAddress {
    fn from(key: Key) -> Self {
        Self::Key(key)
    }
}

impl From<FieldAddress> for KeyPath {
    fn from(place: FieldAddress) -> Self {
        place.path()
    }
}
