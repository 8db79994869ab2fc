//! Where a file or an archive comes from. The preset has a key for each source, and takes one.

use super::Choices;
use crate::finding::Choice;
use crate::preset::{Document, ElementKind, FieldAddress, SetupItem};

const URL: Choice = Choice {
    id: "url",
    label: "A URL",
    about: "Fetched at boot.",
};
const S3: Choice = Choice {
    id: "s3",
    label: "S3",
    about: "Fetched at boot, with the node's role.",
};

/// Each id is the name of a key.
#[rustfmt::skip]
const OF_FILE: &[Choice] = &[
    Choice { id: "content", label: "Text", about: "Typed or pasted here." },
    Choice { id: "file", label: "A local file", about: "A file beside the preset, copied into the export." },
    URL,
    S3,
    Choice { id: "json", label: "JSON", about: "A table that is written as JSON." },
    Choice { id: "base64", label: "Base64", about: "Any bytes." },
    Choice { id: "symlink", label: "A link", about: "A symbolic link to another path." },
];
const OF_ARCHIVE: &[Choice] = &[
    URL,
    Choice {
        id: "github",
        label: "GitHub",
        about: "A public repository.",
    },
    S3,
];

fn sources(entry: SetupItem) -> &'static [Choice] {
    match entry {
        SetupItem::Element(_, ElementKind::Files, _) => OF_FILE,
        SetupItem::Element(_, ElementKind::Sources, _) => OF_ARCHIVE,
        _ => &[],
    }
}

pub fn addresses(entry: SetupItem) -> Vec<FieldAddress> {
    sources(entry)
        .iter()
        .map(|source| entry.at(source.id))
        .collect()
}

/// The source that holds something, or else the one that was chosen last, or else the first.
pub fn in_force(
    entry: SetupItem,
    chosen: Option<FieldAddress>,
    document: &Document,
) -> Option<FieldAddress> {
    let places = addresses(entry);
    let filled = places
        .iter()
        .find(|place| !document.text(**place).is_empty());
    filled
        .or(places.iter().find(|place| Some(**place) == chosen))
        .or(places.first())
        .copied()
}

pub fn choices(entry: SetupItem, in_force: Option<FieldAddress>) -> Choices {
    let chosen = addresses(entry)
        .into_iter()
        .position(|place| Some(place) == in_force);
    Choices {
        all: sources(entry).iter().collect(),
        chosen,
    }
}
