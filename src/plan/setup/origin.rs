//! What the lines that do a block or an element are for, whichever language they are in.

use crate::eks::Os;
use crate::finding::KeyPath;
use crate::plan::{Hole, Text, hazard};
use crate::preset::setup::{Element, FileContent, SetupBlock, SetupCommand, SetupFile, Work};
use crate::preset::{ElementKind, SetupItem};
use crate::syntax::template::{Packing, Purpose, TextOrigin};
use crate::syntax::{shell, text};

/// The characters that a purpose may have.
const LONGEST_PHRASE: usize = 38;

/// For the lines that belong to the block as a whole.
pub fn block_purpose(block: &SetupBlock) -> Purpose {
    recipe_purpose(&block.source)
        .unwrap_or_else(|| Purpose::new(phrase("sets up", &block.name), vec![block.source.clone()]))
}

fn recipe_purpose(source: &KeyPath) -> Option<Purpose> {
    let entry @ SetupItem::Recipe(recipe) = SetupItem::holding(source)? else {
        return None;
    };
    Some(Purpose::new(
        format!("applies the {recipe} recipe"),
        vec![entry.path()],
    ))
}

/// For the lines of a script that do one element.
pub(super) fn of_element(element: &Element, os: Os) -> TextOrigin<Hole> {
    if let Some(purpose) = recipe_purpose(&element.source) {
        return TextOrigin::Scaffolding(purpose);
    }
    if typed_words(element).is_some() {
        return TextOrigin::Value(vec![element.source.clone()]);
    }
    let texts = texts(element);
    // Bash gets a file with no final newline as one quoted word, in which newlines are escaped.
    let is_one_word = os != Os::Windows
        && texts
            .iter()
            .any(|(_, text)| text.contains('\n') && !text.ends_with('\n'));
    let packing = if is_one_word {
        Packing::Encoded
    } else {
        packing(&texts, os)
    };
    TextOrigin::wrapper(element_purpose(element), marked(element, &texts), packing)
}

/// For lines that do all of a block's elements at once, as a config of cfn-init does.
pub fn of_block(block: &SetupBlock, os: Os) -> TextOrigin<Hole> {
    if let Some(purpose) = recipe_purpose(&block.source) {
        return TextOrigin::Scaffolding(purpose);
    }
    let mut inside = Text::default();
    for element in &block.elements {
        // Each element has a line that names it in the config, and this line stands for that.
        let heading = Text::from(format!("{}\n", element.work.noun()));
        let (purpose, texts) = (element_purpose(element), texts(element));
        inside.push(match (typed_words(element), packing(&texts, os)) {
            (Some(words), _) => {
                let line = text::join(words.iter().map(|word| shell::quote(word)), " ") + "\n";
                Text::from(line).value_of(vec![element.source.clone()])
            }
            (None, Packing::Readable) => heading.scaffolding(purpose).then(marked(element, &texts)),
            (None, packing) => heading.with_origin(TextOrigin::wrapper(
                purpose,
                marked(element, &texts),
                packing,
            )),
        });
    }
    TextOrigin::wrapper(block_purpose(block), inside, Packing::Readable)
}

fn section(element: &Element) -> Option<ElementKind> {
    match SetupItem::holding(&element.source)? {
        SetupItem::Element(_, section, _) => Some(section),
        SetupItem::Block(_) | SetupItem::Recipe(_) => None,
    }
}

fn element_purpose(element: &Element) -> Purpose {
    // Lowering has turned links, units and the packages of pip and gem into commands and files.
    let phrase = match (&element.work, section(element)) {
        (Work::Package(package), _) => phrase("installs", &package.name),
        (Work::Group { name, .. }, _) => phrase("adds the group", name),
        (Work::User(user), _) => phrase("adds the user", &user.name),
        (Work::Source { path, .. }, _) => phrase("unpacks into", path),
        (Work::File(file), _) => phrase("writes", &file.path),
        (Work::Service(service), _) => phrase("sets up the service", &service.name),
        (Work::Command(_), Some(ElementKind::Services)) => "has systemd read the unit".to_owned(),
        (Work::Command(_), Some(ElementKind::Files)) => "makes the link".to_owned(),
        (Work::Command(command), section) => {
            let verb = if section == Some(ElementKind::Packages) {
                "installs"
            } else {
                "runs"
            };
            phrase(verb, command.name.as_deref().unwrap_or("your command"))
        }
    };
    Purpose::new(phrase, vec![element.source.clone()])
}

/// The words of a command that the operator gave as `argv`, with no script beside them.
fn typed_words(element: &Element) -> Option<&[String]> {
    let Work::Command(SetupCommand {
        script: None,
        test: None,
        argv,
        ..
    }) = &element.work
    else {
        return None;
    };
    (section(element) == Some(ElementKind::Commands)).then_some(argv)
}

/// The texts in an element, in the order in which the node meets them.
fn texts(Element { source, work }: &Element) -> Vec<(KeyPath, &str)> {
    match work {
        Work::File(SetupFile {
            content: FileContent::Bytes(bytes),
            ..
        }) => std::str::from_utf8(bytes)
            .into_iter()
            .map(|text| (source.clone(), text))
            .collect(),
        Work::Command(SetupCommand { test, script, .. }) => [("test", test), ("run", script)]
            .into_iter()
            .filter_map(|(name, text)| Some((source.key(name), text.as_deref()?)))
            .collect(),
        _ => Vec::new(),
    }
}

fn packing(texts: &[(KeyPath, &str)], os: Os) -> Packing {
    let is_encoded = texts.iter().any(|(_, text)| hazard(text, os).is_some());
    if is_encoded {
        Packing::Encoded
    } else {
        Packing::Readable
    }
}

fn marked(element: &Element, texts: &[(KeyPath, &str)]) -> Text {
    let mut marked = Text::default();
    for (key, text) in texts.iter().filter(|(_, text)| !text.is_empty()) {
        let lines = text::with_final_newline(text);
        // A service's unit holds the operator's values, but its lines are not theirs.
        marked.push(match section(element) {
            Some(ElementKind::Services) => Text::from(lines).value_of(vec![key.clone()]),
            _ => Text::script(&lines, key),
        });
    }
    marked
}

/// A name that is too long loses its start, since the end of a path or a URL says more.
fn phrase(verb: &str, name: &str) -> String {
    let room = LONGEST_PHRASE - verb.len() - 1;
    match name.chars().count().saturating_sub(room) {
        0 => format!("{verb} {name}"),
        surplus => format!(
            "{verb} ...{}",
            name.chars().skip(surplus + 3).collect::<String>()
        ),
    }
}
