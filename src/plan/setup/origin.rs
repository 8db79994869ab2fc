//! What the lines that do a block or an element are for, whichever language they are in.

use crate::eks::Os;
use crate::finding::KeyPath;
use crate::plan::{Hole, Text, hazard};
use crate::preset::Entry;
use crate::preset::setup::{Block, Command, Content, Element, File, Work};
use crate::syntax::origin::{Packing, Purpose, TextOrigin};

/// The characters that a purpose may have.
const LONGEST_PHRASE: usize = 38;

/// For the lines that belong to the block as a whole.
pub fn block_purpose(block: &Block) -> Purpose {
    recipe_purpose(&block.source)
        .unwrap_or_else(|| Purpose::new(phrase("sets up", &block.name), vec![block.source.clone()]))
}

fn recipe_purpose(source: &KeyPath) -> Option<Purpose> {
    let entry @ Entry::Recipe(recipe) = Entry::holding(source)? else { return None };
    Some(Purpose::new(format!("applies the {recipe} recipe"), vec![entry.path()]))
}

/// For the lines of a script that do one element.
pub(super) fn of_element(element: &Element, os: Os) -> TextOrigin<Hole> {
    if let Some(purpose) = recipe_purpose(&element.source) {
        return TextOrigin::Scaffolding(purpose);
    }
    let phrase = match &element.work {
        Work::Command(Command { script: None, test: None, .. }) => {
            return TextOrigin::Value(vec![element.source.clone()]);
        }
        Work::Package(package) => phrase("installs", &package.name),
        Work::Group { name, .. } => phrase("adds the group", name),
        Work::User(user) => phrase("adds the user", &user.name),
        Work::Source { path, .. } => phrase("unpacks into", path),
        Work::File(file) => phrase("writes", &file.path),
        Work::Command(command) => phrase("runs", command.name.as_deref().unwrap_or("your command")),
        Work::Service(service) => phrase("sets up the service", &service.name),
    };
    let purpose = Purpose::new(phrase, vec![element.source.clone()]);
    let texts = typed_texts(element);
    // Bash gets a file with no final newline as one quoted word, in which newlines are escaped.
    let is_one_word =
        |text: &str| os != Os::Windows && text.contains('\n') && !text.ends_with('\n');
    let is_encoded = texts.iter().any(|(_, text)| hazard(text, os).is_some() || is_one_word(text));
    wrapper(purpose, &texts, if is_encoded { Packing::Encoded } else { Packing::Readable })
}

/// For lines that do all of a block's elements at once, as a config of cfn-init does.
pub fn of_block(block: &Block, os: Os) -> TextOrigin<Hole> {
    if let Some(purpose) = recipe_purpose(&block.source) {
        return TextOrigin::Scaffolding(purpose);
    }
    let mut purpose = block_purpose(block);
    purpose.keys.extend(block.elements.iter().map(|element| element.source.clone()));
    let texts: Vec<_> = block.elements.iter().flat_map(typed_texts).collect();
    let is_encoded = texts.iter().any(|(_, text)| hazard(text, os).is_some());
    wrapper(purpose, &texts, if is_encoded { Packing::Encoded } else { Packing::Readable })
}

fn wrapper(purpose: Purpose, texts: &[(KeyPath, &str)], packing: Packing) -> TextOrigin<Hole> {
    let scripts = texts.iter().map(|(key, text)| Text::script(text, key));
    TextOrigin::wrapper(purpose, Text::join(scripts, ""), packing)
}

/// The operator's texts in an element, in the order in which the node meets them.
fn typed_texts(Element { source, work }: &Element) -> Vec<(KeyPath, &str)> {
    match work {
        Work::File(File { content: Content::Bytes(bytes), .. }) => {
            std::str::from_utf8(bytes).into_iter().map(|text| (source.clone(), text)).collect()
        }
        Work::Command(Command { test, script, .. }) => [("test", test), ("run", script)]
            .into_iter()
            .filter_map(|(name, text)| Some((source.key(name), text.as_deref()?)))
            .collect(),
        _ => Vec::new(),
    }
}

/// A name that is too long loses its start, since the end of a path or a URL says more.
fn phrase(verb: &str, name: &str) -> String {
    let room = LONGEST_PHRASE - verb.len() - 1;
    match name.chars().count().saturating_sub(room) {
        0 => format!("{verb} {name}"),
        surplus => format!("{verb} ...{}", name.chars().skip(surplus + 3).collect::<String>()),
    }
}
