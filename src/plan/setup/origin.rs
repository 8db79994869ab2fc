//! Tags the lines of a set-up block or step for the wizard's preview, whichever language they are
//! in. The preview shows what the operator wrote, and folds the rest away under one-line captions.

use crate::eks::Os;
use crate::finding::KeyPath;
use crate::plan::{Hole, Text, transport_hazard};
use crate::preset::setup::{Element, FileContent, SetupBlock, SetupStep};
use crate::preset::{ElementKind, SetupItem};
use crate::syntax::template::{Packing, Purpose, TextOrigin};
use crate::syntax::{shell, text};

/// A tag on exported lines that says where they came from, which decides how the wizard's preview
/// shows them. It does not change the export.
type PreviewTag = TextOrigin<Hole>;

/// A caption in the preview has room for this many characters.
const LONGEST_PHRASE: usize = 38;

/// A file's content, a script or a test that an element of set-up holds.
struct ElementText<'a> {
    /// The text stands at this path of the preset.
    key: KeyPath,
    text: &'a str,
}

/// Returns the preview's caption for a set-up block: "Set-up block: NAME", or "Recipe: NAME" if a
/// recipe generated it.
pub fn block_caption(block: &SetupBlock) -> Purpose {
    if let Some(caption) = recipe_caption(&block.source) {
        return caption;
    }
    Purpose::new(
        shortened_caption("Set-up block:", &block.name),
        vec![block.source.clone()],
    )
}

/// Returns the preview's caption "Recipe: NAME" if the preset path `source` is inside a recipe.
fn recipe_caption(source: &KeyPath) -> Option<Purpose> {
    let item = SetupItem::containing(source)?;
    let SetupItem::Recipe(recipe) = item else {
        return None;
    };
    let phrase = format!("Recipe: {recipe}");
    Some(Purpose::new(phrase, vec![item.path()]))
}

/// Returns the tag that tells the wizard's preview how to show the bash or PowerShell lines that
/// run one set-up step.
pub(super) fn tag_for_script_lines(element: &Element, os: Os) -> PreviewTag {
    // A recipe's lines are nodesmith's own scaffolding, so only their caption is shown.
    if let Some(caption) = recipe_caption(&element.source) {
        return PreviewTag::Scaffolding(caption);
    }
    // An `argv` command is a value from the preset, so its line is shown as it is.
    if operator_argv(element).is_some() {
        return PreviewTag::Value(vec![element.source.clone()]);
    }

    // Any other lines wrap the operator's file content or script, if the step has one. That text
    // is shown below the step's caption.
    let texts = texts_in(element);
    let operator_text = join_with_origins(element, &texts);
    let packing = packing_in_a_script(&texts, os);
    PreviewTag::wrapper(step_caption(element), operator_text, packing)
}

/// Returns whether the operator's `texts` stay readable in a set-up script, or are encoded there so
/// that the preview has to show the originals.
fn packing_in_a_script(texts: &[ElementText], os: Os) -> Packing {
    // Bash gets a text with no final newline as one quoted word, in which newlines are escaped.
    let has_escaped_newlines = os != Os::Windows
        && texts
            .iter()
            .any(|ElementText { text, .. }| is_multiline_without_final_newline(text));
    if has_escaped_newlines {
        Packing::Encoded
    } else {
        packing_in_user_data(texts, os)
    }
}

fn is_multiline_without_final_newline(text: &str) -> bool {
    text.contains('\n') && !text.ends_with('\n')
}

/// Returns the tag that tells the wizard's preview how to show the YAML that makes cfn-init run the
/// set-up `block`.
pub fn tag_for_cfn_init_yaml(block: &SetupBlock, os: Os) -> PreviewTag {
    // A recipe's YAML is nodesmith's own scaffolding, so only its caption is shown.
    if let Some(caption) = recipe_caption(&block.source) {
        return PreviewTag::Scaffolding(caption);
    }

    // The preview folds any other YAML under the block's caption, and shows a summary of each of
    // the operator's steps below that.
    let mut step_summaries = Text::default();
    for element in &block.elements {
        step_summaries.push(summarize_step(element, os));
    }
    PreviewTag::summarised(block_caption(block), step_summaries)
}

/// Returns the summary that the wizard's preview shows in place of cfn-init's YAML for one set-up
/// step. For an `argv` command that is the command line. For any other step it is a caption, and
/// then any file content or script that the operator wrote.
fn summarize_step(element: &Element, os: Os) -> Text {
    if let Some(argv) = operator_argv(element) {
        let line = text::join(argv.iter().map(|word| shell::quote(word)), " ") + "\n";
        return Text::from(line).tagged_as_value_of(vec![element.source.clone()]);
    }

    // The preview shows a caption only in place of lines that it hides, so it is given one line to
    // hide, such as `file`.
    let hidden_line = Text::from(format!("{}\n", element.step.noun()));
    let caption = step_caption(element);
    let texts = texts_in(element);
    let operator_text = join_with_origins(element, &texts);

    match packing_in_user_data(&texts, os) {
        Packing::PlainText => hidden_line
            .tagged_as_scaffolding(caption)
            .then(operator_text),
        // An encoded wrapper also makes the preview mark the operator's text as decoded.
        Packing::Encoded => hidden_line.with_origin(PreviewTag::wrapper(
            caption,
            operator_text,
            Packing::Encoded,
        )),
    }
}

/// Returns the list of the preset's set-up block that the step was written in, such as `files` or
/// `services`. Returns `None` if a recipe generated the step.
fn kind_in_preset(element: &Element) -> Option<ElementKind> {
    match SetupItem::containing(&element.source)? {
        SetupItem::Element { kind, .. } => Some(kind),
        SetupItem::Block(_) | SetupItem::Recipe(_) => None,
    }
}

/// Returns the preview's caption for a set-up step, such as "Package: jq".
fn step_caption(element: &Element) -> Purpose {
    // Symlinks, systemd units and pip or gem packages have become commands and files by now, so the
    // list that the operator wrote them in tells them apart.
    let phrase = match (&element.step, kind_in_preset(element)) {
        (SetupStep::Package(package), _) => shortened_caption("Package:", &package.name),
        (SetupStep::Group { name, .. }, _) => shortened_caption("Group:", name),
        (SetupStep::User(user), _) => shortened_caption("User:", &user.name),
        (SetupStep::Archive { path, .. }, _) => shortened_caption("Archive for", path),
        (SetupStep::File(file), _) => shortened_caption("File:", &file.path),
        (SetupStep::Service(service), _) => shortened_caption("Service:", &service.name),
        (SetupStep::Command(_), Some(ElementKind::Services)) => {
            "Reload of systemd for the new unit".to_owned()
        }
        (SetupStep::Command(_), Some(ElementKind::Files)) => "Symbolic link".to_owned(),
        (SetupStep::Command(command), kind) => {
            let label = if kind == Some(ElementKind::Packages) {
                "Package:"
            } else {
                "Command:"
            };
            shortened_caption(label, command.name.as_deref().unwrap_or("(no name)"))
        }
    };
    Purpose::new(phrase, vec![element.source.clone()])
}

/// Returns the words of a command that the operator wrote as `argv`, with no `run` or `test`
/// script. Returns `None` for any other set-up step.
fn operator_argv(element: &Element) -> Option<&[String]> {
    let SetupStep::Command(command) = &element.step else {
        return None;
    };
    let has_script = command.script.is_some() || command.test.is_some();
    // nodesmith generates commands too, for a recipe, a symlink or a pip package.
    let is_generated = kind_in_preset(element) != Some(ElementKind::Commands);
    if has_script || is_generated {
        return None;
    }
    Some(&command.argv)
}

/// Returns the operator's text in a set-up step: a file's content, or a command's `test` and then
/// its `run` script.
fn texts_in(element: &Element) -> Vec<ElementText<'_>> {
    let source = &element.source;
    let mut texts = Vec::new();
    match &element.step {
        SetupStep::File(file) => {
            if let FileContent::Bytes(bytes) = &file.content
                && let Ok(text) = std::str::from_utf8(bytes)
            {
                let key = source.clone();
                texts.push(ElementText { key, text });
            }
        }
        SetupStep::Command(command) => {
            if let Some(text) = &command.test {
                let key = source.key("test");
                texts.push(ElementText { key, text });
            }
            if let Some(text) = &command.script {
                let key = source.key("run");
                texts.push(ElementText { key, text });
            }
        }
        // Packages, users, groups, archives and services hold no free text.
        _ => {}
    }
    texts
}

/// Returns `Encoded` if any of the operator's `texts` would be altered or misread as plain user
/// data, as a non-ASCII character would. Otherwise returns `PlainText`.
fn packing_in_user_data(texts: &[ElementText], os: Os) -> Packing {
    let is_encoded = texts
        .iter()
        .any(|ElementText { text, .. }| transport_hazard(text, os).is_some());
    if is_encoded {
        Packing::Encoded
    } else {
        Packing::PlainText
    }
}

/// Joins the file content or scripts of a set-up step, labelling each with its path in the preset
/// so that the wizard's preview can link to it.
fn join_with_origins(element: &Element, texts: &[ElementText]) -> Text {
    let mut joined = Text::default();
    for ElementText { key, text } in texts {
        if text.is_empty() {
            continue;
        }

        let lines = text::with_final_newline(text);
        if kind_in_preset(element) == Some(ElementKind::Services) {
            // A service's unit holds the operator's values, but the operator did not type its
            // lines.
            joined.push(Text::from(lines).tagged_as_value_of(vec![key.clone()]));
        } else {
            joined.push(Text::script(&lines, key));
        }
    }
    joined
}

/// Joins `label` and `name` into a caption that fits the preview. A name that is too long loses its
/// start, since the end of a path or a URL says more.
fn shortened_caption(label: &str, name: &str) -> String {
    const ELLIPSIS: &str = "...";

    let room_for_name = LONGEST_PHRASE - label.len() - " ".len();
    let name_length = name.chars().count();
    if name_length <= room_for_name {
        return format!("{label} {name}");
    }

    let kept_length = room_for_name - ELLIPSIS.len();
    let end_of_name: String = name.chars().skip(name_length - kept_length).collect();
    format!("{label} {ELLIPSIS}{end_of_name}")
}
