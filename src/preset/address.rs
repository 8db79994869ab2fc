//! Addresses a value of a preset, which is either at a fixed key or inside a set-up block.

use super::attributes::{BLOCK, ElementKind};
use super::field::Field;
use super::{FieldKind, Key, Scope};
use crate::finding::{KeyPath, Segment, choices};

choices! {
    pub enum Recipe {
        Proxy = "proxy", "HTTP proxy", "A proxy for the bootstrap, the kubelet, containerd and your commands.";
        PrivateCa = "private-ca", "Private CA", "Certificates that the node trusts.";
        RegistryMirror = "registry-mirror", "Registry mirror", "Mirrors that containerd tries before the registry itself.";
        Kernel = "kernel", "Kernel settings", "Sysctls and kernel modules, applied at every boot.";
        Reserved = "reserved", "Reserved resources", "CPU and memory kept for the node, and eviction thresholds.";
        Operator = "operator", "Operator account", "A user who can log in with SSH keys.";
        PrePull = "pre-pull", "Image pre-pull", "Images that are fetched as soon as the node has joined.";
        BootLabels = "boot-labels", "Labels at boot", "Labels whose values come from commands run on the node.";
    }
}

impl Recipe {
    pub fn path(self) -> KeyPath {
        KeyPath::dotted("recipes").key(self.id())
    }

    /// Returns the addresses of the fields in the recipe's table.
    fn addresses(self) -> Vec<FieldAddress> {
        let table = self.path();
        Key::ALL
            .iter()
            .filter(|key| key.path().starts_with(&table))
            .map(|key| FieldAddress::Key(*key))
            .collect()
    }

    /// Returns the recipe's most important field.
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

/// A set-up item is something that the operator can add, move, switch off and remove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetupItem {
    Recipe(Recipe),
    /// The number is the block's index in the `setup` list.
    Block(usize),
    Element {
        /// This is the index of the element's block in the `setup` list.
        block: usize,
        kind: ElementKind,
        /// This is the element's index among those of its kind in the block.
        index: usize,
    },
}

/// An address names one field of a preset, or one attribute of a set-up block or element.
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
            Self::Element { block, kind, index } => {
                Self::Block(block).path().key(kind.id()).index(index)
            }
        }
    }

    /// Returns the addresses of the item's values, in the order in which the form shows them.
    pub fn addresses(self) -> Vec<FieldAddress> {
        let attributes = match self {
            Self::Recipe(recipe) => return recipe.addresses(),
            Self::Block(_) => BLOCK,
            Self::Element { kind, .. } => kind.attributes(),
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
            Self::Element { kind, .. } => kind.label(),
        }
    }

    /// Returns the description that the wizard and the manual show.
    pub fn about(self) -> &'static str {
        match self {
            Self::Recipe(recipe) => recipe.about(),
            Self::Block(_) => "Packages, files, commands and services that are set up together.",
            Self::Element { kind, .. } => kind.about(),
        }
    }

    /// Returns the address of the value that says most about the item. A form asks for it first.
    pub fn main_address(self) -> FieldAddress {
        match self {
            Self::Recipe(recipe) => recipe.main_key().into(),
            Self::Block(_) => self.address_of("name"),
            Self::Element { kind, .. } => self.address_of(kind.main_attribute()),
        }
    }

    /// Returns the address of the item's value called `name`, which must be one that it has.
    pub fn address_of(self, name: &str) -> FieldAddress {
        let address = self
            .addresses()
            .into_iter()
            .find(|address| address.field().name() == name);
        debug_assert!(address.is_some(), "{self:?} has no {name}");
        address.unwrap_or(FieldAddress::Key(Key::Setup))
    }

    /// Returns the address of the boolean that switches the item off.
    pub fn off_switch(self) -> FieldAddress {
        match self {
            Self::Element { .. } => self.address_of("skip"),
            Self::Recipe(_) | Self::Block(_) => self.address_of("enabled"),
        }
    }

    /// Returns the value that [`Self::off_switch`] has while the item is off: `skip = true` for an
    /// element, and `enabled = false` for any other item.
    pub fn switch_value_when_off(self) -> bool {
        matches!(self, Self::Element { .. })
    }

    /// Returns the innermost recipe, block or element that `path` points into.
    pub fn holding(path: &KeyPath) -> Option<Self> {
        match path.segments() {
            [Segment::Key(table), Segment::Key(id), ..] if table == "recipes" => {
                let recipe = Recipe::ALL.iter().find(|recipe| recipe.id() == id)?;
                Some(Self::Recipe(*recipe))
            }
            [Segment::Key(list), Segment::Index(block), inside @ ..] if list == "setup" => {
                if let [Segment::Key(id), Segment::Index(index), ..] = inside
                    && let Some(kind) = ElementKind::ALL.iter().find(|kind| kind.id() == id)
                {
                    return Some(Self::Element {
                        block: *block,
                        kind: *kind,
                        index: *index,
                    });
                }
                Some(Self::Block(*block))
            }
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
            Self::Attribute(item, field) => item.path().key(field.path),
        }
    }

    pub fn scope(self) -> Scope {
        match self {
            Self::Key(key) => key.scope(),
            Self::Attribute(..) => Scope::Node,
        }
    }

    /// Returns the address of the value at `path`, or of the value that `path` points into.
    pub fn holding(path: &KeyPath) -> Option<Self> {
        if let Some(item) = SetupItem::holding(path) {
            for address in item.addresses() {
                if path.starts_with(&address.path()) {
                    return Some(address);
                }
            }
        }
        Key::holding(path).map(Self::Key)
    }
}

impl From<Key> for FieldAddress {
    fn from(key: Key) -> Self {
        Self::Key(key)
    }
}

impl From<FieldAddress> for KeyPath {
    fn from(address: FieldAddress) -> Self {
        address.path()
    }
}
