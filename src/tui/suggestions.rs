//! Completes kubelet flags, keys of the kubelet's config and Bottlerocket settings, from the tables
//! in `eks/`.

use super::editor::Editor;
use crate::eks::shape::Shape;
use crate::eks::{bottlerocket, kubelet_table};
use crate::preset::{FieldAddress, Key};

/// A shorter word would match too many names to be of help.
const SHORTEST_WORD: usize = 2;

/// Holds the ways to complete the word before the cursor. There is at least one.
pub struct Suggestions {
    pub all: Vec<Suggestion>,
    pub selected_index: usize,
    /// A completion replaces this many characters before the cursor.
    pub typed_length: usize,
}

pub struct Suggestion {
    pub name: String,
    /// This says what kind of value the name takes.
    pub kind: &'static str,
    /// This is the name, with whatever has to follow it.
    pub completion: String,
}

impl Suggestions {
    /// Suggests kubelet flags, kubelet config keys or Bottlerocket settings that complete the word
    /// before the cursor. Returns `None` if none fits, or if the cursor is not at the end of its
    /// line.
    pub fn at_the_cursor(address: FieldAddress, editor: &Editor) -> Option<Self> {
        let FieldAddress::Key(key) = address else {
            return None;
        };
        let cursor = editor.cursor();
        let line = &editor.lines()[cursor.line];
        if cursor.column < line.chars().count() {
            return None;
        }

        let lines_above = &editor.lines()[..cursor.line];
        let (word, candidates) = match key {
            Key::KubeletArgs => {
                let word = line.rsplit(' ').next()?;
                (word, flags_or_their_values(word))
            }
            // Only top-level keys are suggested, and a key below a TOML header is inside a table.
            Key::KubeletConfig if header_above(lines_above).is_none() => (
                line.as_str(),
                kubelet_config_keys(separator_in(lines_above)),
            ),
            Key::Bottlerocket => (line.as_str(), bottlerocket_keys(lines_above)),
            _ => return None,
        };
        Self::matching(word, candidates)
    }

    /// Keeps the candidates whose name contains the typed `word`, ignoring case and leading dashes.
    /// Names that start with the word come first. Returns `None` if no candidate is left, or if the
    /// word is too short or already complete.
    fn matching(word: &str, mut candidates: Vec<Suggestion>) -> Option<Self> {
        if word.len() < SHORTEST_WORD {
            return None;
        }
        // A value that is complete needs no suggestion, so that Tab moves on.
        let is_complete = candidates
            .iter()
            .any(|candidate| candidate.completion == word);
        if is_complete {
            return None;
        }

        let wanted = word.trim_start_matches('-').to_lowercase();
        let position_in = |candidate: &Suggestion| {
            let name = candidate.name.trim_start_matches('-').to_lowercase();
            name.find(&wanted)
        };
        candidates.retain(|candidate| position_in(candidate).is_some());
        // `false` sorts first, so the matches at position 0 lead.
        candidates.sort_by_key(|candidate| position_in(candidate) != Some(0));
        if candidates.is_empty() {
            return None;
        }

        Some(Self {
            all: candidates,
            selected_index: 0,
            typed_length: word.chars().count(),
        })
    }

    pub fn selected(&self) -> &Suggestion {
        &self.all[self.selected_index]
    }

    pub fn select_next(&mut self) {
        self.selected_index = (self.selected_index + 1) % self.all.len();
    }

    pub fn select_previous(&mut self) {
        self.selected_index = self
            .selected_index
            .checked_sub(1)
            .unwrap_or(self.all.len() - 1);
    }
}

impl Suggestion {
    /// Makes a suggestion that inserts `name` and then `separator`, such as `=`. `shape` is the
    /// type of value that the setting takes.
    fn of_name(name: String, shape: Shape, separator: &str) -> Self {
        Self {
            completion: format!("{name}{separator}"),
            kind: describe(shape),
            name,
        }
    }
}

/// Returns the candidates for completing `word` in the kubelet's arguments. For a word such as
/// `--cgr`, they are all the kubelet's flags. For a word with `=`, such as `--cgroup-driver=s`,
/// they are that flag with each of its known values.
fn flags_or_their_values(word: &str) -> Vec<Suggestion> {
    if !word.starts_with('-') {
        return Vec::new();
    }
    let settings = kubelet_table::SETTINGS.iter();
    let mut flags =
        settings.filter_map(|setting| Some((format!("--{}", setting.flag?), setting.shape)));

    let Some((typed_flag, _)) = word.split_once('=') else {
        return flags
            .map(|(flag, shape)| Suggestion::of_name(flag, shape, "="))
            .collect();
    };
    match flags.find(|(flag, _)| flag == typed_flag) {
        Some((_, shape)) => flag_with_each_value(typed_flag, shape),
        None => Vec::new(),
    }
}

/// Suggests `typed_flag` with each value that its type, `shape`, allows, as in
/// `--cgroup-driver=systemd`. There are none unless the type is a boolean or a fixed list of
/// values.
fn flag_with_each_value(typed_flag: &str, shape: Shape) -> Vec<Suggestion> {
    let values = match shape {
        Shape::OneOf(values) => values,
        Shape::Bool => &["true", "false"],
        _ => &[],
    };
    values
        .iter()
        // An empty value would leave nothing to complete.
        .filter(|value| !value.is_empty())
        .map(|value| Suggestion::of_name(format!("{typed_flag}={value}"), Shape::Any, ""))
        .collect()
}

/// Suggests every key of the kubelet's config file, each followed by `separator`. A setting that
/// exists only as a flag has no such key.
fn kubelet_config_keys(separator: &str) -> Vec<Suggestion> {
    let settings = kubelet_table::SETTINGS.iter();
    settings
        .filter_map(|setting| {
            Some(Suggestion::of_name(
                setting.config?.to_owned(),
                setting.shape,
                separator,
            ))
        })
        .collect()
}

/// Suggests the Bottlerocket settings that belong in the TOML table whose header is the last one in
/// `lines_above`. Below `[settings.kubernetes]`, the setting `kubernetes.max-pods` is suggested as
/// `max-pods = `. With no header, every setting is suggested by its whole dotted path.
fn bottlerocket_keys(lines_above: &[String]) -> Vec<Suggestion> {
    let header = header_above(lines_above).map_or(String::new(), |header| format!("{header}."));
    let table_prefix = header.strip_prefix("settings.").unwrap_or(&header);

    let mut suggestions = Vec::new();
    for (path, shape) in bottlerocket::named_settings() {
        let Some(key) = path.strip_prefix(table_prefix) else {
            continue;
        };
        // A map is followed by the name of an entry, and any other setting by its value.
        let is_a_map = matches!(shape, Shape::Map(..));
        let separator = if is_a_map { "." } else { " = " };
        suggestions.push(Suggestion::of_name(key.to_owned(), shape, separator));
    }
    suggestions
}

/// Returns the name in the last TOML header among `lines`.
fn header_above(lines: &[String]) -> Option<&str> {
    let mut backwards = lines.iter().rev();
    backwards.find_map(|line| line.trim().strip_prefix('[')?.strip_suffix(']'))
}

/// Returns what stands between a key and its value: YAML's colon if `lines` use that, and otherwise
/// TOML's equals sign.
fn separator_in(lines: &[String]) -> &'static str {
    let mut characters = lines.iter().flat_map(|line| line.chars());
    match characters.find(|character| matches!(character, ':' | '=')) {
        Some(':') => ": ",
        _ => " = ",
    }
}

/// Names a setting's type of value, `shape`, in a word or two.
fn describe(shape: Shape) -> &'static str {
    match shape {
        Shape::Any => "",
        Shape::Text | Shape::Id | Shape::Matching(..) => "text",
        Shape::Bool => "true or false",
        Shape::Integer(..) | Shape::Fraction => "number",
        Shape::Duration => "duration",
        Shape::Quantity | Shape::QuantityOrPercentage => "quantity",
        Shape::Base64 => "base64",
        Shape::IpAddress => "IP address",
        Shape::OneOf(_) => "choice",
        Shape::List(_) => "list",
        Shape::Map(..) | Shape::Record(_) => "table",
        Shape::Required(inner) | Shape::Either(inner, _) => describe(*inner),
    }
}
