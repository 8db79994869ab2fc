//! Lists the sources that the content of a file or an archive can come from. The preset has a key
//! for each source, and accepts one of them at a time.

use super::Choices;
use crate::finding::Choice;
use crate::preset::{Document, ElementKind, FieldAddress, SetupItem};

const URL: Choice = Choice {
    id: "url",
    label: "A URL",
    about: "The node downloads the content at boot.",
};
const S3: Choice = Choice {
    id: "s3",
    label: "S3",
    about: "The node downloads the content from S3 at boot, with its IAM role.",
};

/// The id of each source is the name of its key in the preset.
#[rustfmt::skip]
const FILE_SOURCES: &[Choice] = &[
    Choice { id: "content", label: "Text", about: "You type or paste the content here." },
    Choice { id: "file", label: "A local file", about: "You name a file on this computer, and the export carries its content to the node." },
    URL,
    S3,
    Choice { id: "json", label: "JSON", about: "You give a TOML table, and the node gets it as a JSON file." },
    Choice { id: "base64", label: "Base64", about: "You paste the content as base64, which suits a binary file." },
    Choice { id: "symlink", label: "A link", about: "The file is a symbolic link to another path on the node." },
];
const ARCHIVE_SOURCES: &[Choice] = &[
    URL,
    Choice {
        id: "github",
        label: "GitHub",
        about: "The node downloads a public GitHub repository at boot.",
    },
    S3,
];

/// Returns the possible sources of the item's content. Only files and archives have any.
fn sources(item: SetupItem) -> &'static [Choice] {
    match item {
        SetupItem::Element {
            kind: ElementKind::Files,
            ..
        } => FILE_SOURCES,
        SetupItem::Element {
            kind: ElementKind::Sources,
            ..
        } => ARCHIVE_SOURCES,
        _ => &[],
    }
}

/// Returns the field for each possible source of the item's content.
pub fn source_addresses(item: SetupItem) -> Vec<FieldAddress> {
    sources(item)
        .iter()
        .map(|source| item.address_of(source.id))
        .collect()
}

/// Returns the field that supplies the content of a file or an archive: the first source that has a
/// value, or else `last_chosen`, or else the first source. Returns `None` for any other kind of
/// item.
pub fn active_source(
    item: SetupItem,
    last_chosen: Option<FieldAddress>,
    document: &Document,
) -> Option<FieldAddress> {
    let addresses = source_addresses(item);

    for &address in &addresses {
        if !document.field_text(address).is_empty() {
            return Some(address);
        }
    }
    if let Some(address) = last_chosen
        && addresses.contains(&address)
    {
        return Some(address);
    }
    addresses.first().copied()
}

/// Returns the sources of the item's content as choices, with `chosen_source` as the current one.
pub fn source_choices(item: SetupItem, chosen_source: Option<FieldAddress>) -> Choices {
    let chosen = source_addresses(item)
        .into_iter()
        .position(|address| Some(address) == chosen_source);
    Choices {
        all: sources(item).iter().collect(),
        chosen,
    }
}
