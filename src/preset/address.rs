//! Addresses a value of a preset, which is either at a fixed key or inside a set-up block.

use super::attributes::{BLOCK, ElementKind};
use super::field::Field;
use super::{FieldKind, FieldScope, Key};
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
    /// Returns the path of the recipe's table in a preset, such as `recipes.proxy`.
    pub fn path(self) -> KeyPath {
        KeyPath::dotted("recipes").key(self.id())
    }

    /// Returns the addresses of the fields in the recipe's table.
    fn field_addresses(self) -> Vec<FieldAddress> {
        let table = self.path();
        Key::ALL
            .iter()
            .filter(|key| key.path().starts_with(&table))
            .map(|key| FieldAddress::Key(*key))
            .collect()
    }

    /// Returns the field that the wizard asks for first when this recipe is added.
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

/// One entry of a preset's node set-up: a built-in recipe (`[recipes.proxy]`), a `[[setup]]` block,
/// or an element of a block, such as one package or one file. The operator can add, move, switch
/// off and remove each.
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
    /// Returns the item's path in the preset, such as `recipes.proxy` or `setup[0].files[1]`.
    pub fn path(self) -> KeyPath {
        match self {
            Self::Recipe(recipe) => recipe.path(),
            Self::Block(block) => Key::Setup.path().index(block),
            Self::Element { block, kind, index } => {
                Self::Block(block).path().key(kind.id()).index(index)
            }
        }
    }

    /// Returns the address of every field that this recipe, block or element can have, in the order
    /// in which the wizard's form shows them.
    pub fn field_addresses(self) -> Vec<FieldAddress> {
        let attributes = match self {
            Self::Recipe(recipe) => return recipe.field_addresses(),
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
    pub fn description(self) -> &'static str {
        match self {
            Self::Recipe(recipe) => recipe.about(),
            Self::Block(_) => "Packages, files, commands and services that are set up together.",
            Self::Element { kind, .. } => kind.about(),
        }
    }

    /// Returns the address of the item's main field, such as a package's `name` or the proxy's
    /// `url`. The wizard asks for this field first.
    pub fn main_field_address(self) -> FieldAddress {
        match self {
            Self::Recipe(recipe) => recipe.main_key().into(),
            Self::Block(_) => self.address_of("name"),
            Self::Element { kind, .. } => self.address_of(kind.main_attribute()),
        }
    }

    /// Returns the address of this item's field `name`, such as `setup[0].files[1].mode` for
    /// `"mode"`.
    ///
    /// Passing a name that the item does not have is a bug. It panics in a debug build, and gives
    /// the address of the whole `setup` list in a release build.
    pub fn address_of(self, name: &str) -> FieldAddress {
        let address = self
            .field_addresses()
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

    /// Returns the innermost recipe, set-up block or block element that contains `path`. For
    /// example, `setup[0].files[1].mode` gives the second file of the first block.
    pub fn containing(path: &KeyPath) -> Option<Self> {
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

    /// Returns whether the field describes the cluster, the node group, the node or the preset
    /// itself. Every key of a `[[setup]]` block describes the node.
    pub fn scope(self) -> FieldScope {
        match self {
            Self::Key(key) => key.scope(),
            Self::Attribute(..) => FieldScope::Node,
        }
    }

    /// Returns the address of the field that is at `path` or contains it. For example,
    /// `bootstrap.labels.team` gives the address of `bootstrap.labels`.
    pub fn containing(path: &KeyPath) -> Option<Self> {
        // Set-up items are tried first, because `Key::containing` would return the whole `setup`
        // list for any path inside it.
        if let Some(item) = SetupItem::containing(path) {
            for address in item.field_addresses() {
                if path.starts_with(&address.path()) {
                    return Some(address);
                }
            }
        }
        Key::containing(path).map(Self::Key)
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
