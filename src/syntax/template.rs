//! Text with holes: values that are not known until a tool fills them in. Each piece of it may
//! know its origin, which changes nothing in what is rendered.

use std::sync::Arc;

use super::key_path::KeyPath;

/// A piece of a [`Template`]: text, or a hole of type `H` that a tool fills in.
#[derive(Clone, Debug)]
pub enum TemplatePiece<H> {
    Literal(String),
    Hole(H),
}

/// Pieces that got their origin together share it.
type SharedOrigin<H> = Option<Arc<TextOrigin<H>>>;

/// Text with holes of type `H`. Each piece may know where it came from.
#[derive(Clone, Debug)]
pub struct Template<H>(Vec<(TemplatePiece<H>, SharedOrigin<H>)>);

impl<H> Template<H> {
    /// Makes a template that is just one hole: a placeholder for a value that the deployment tool
    /// fills in, such as the cluster's name.
    pub fn hole(hole: H) -> Self {
        Self(vec![(TemplatePiece::Hole(hole), None)])
    }

    /// Makes a template of `text`, tagged as the script that the operator wrote in the preset's
    /// field `key`.
    pub fn script(text: &str, key: &KeyPath) -> Self {
        Self::from(text).with_origin(TextOrigin::Script(key.clone()))
    }

    /// Tags each piece of the text that has no origin yet with `origin`. An origin tells the
    /// wizard's preview where text came from, and does not change the output.
    pub fn with_origin(mut self, origin: TextOrigin<H>) -> Self {
        let origin = Arc::new(origin);
        for (_, piece_origin) in &mut self.0 {
            piece_origin.get_or_insert_with(|| Arc::clone(&origin));
        }
        self
    }

    /// Tags each piece that has no origin yet as boilerplate that nodesmith adds. `purpose` is the
    /// caption that the wizard's preview folds it to.
    pub fn tagged_as_scaffolding(self, purpose: impl Into<Purpose>) -> Self {
        self.with_origin(TextOrigin::Scaffolding(purpose.into()))
    }

    /// Tags each piece that has no origin yet as the value of the preset's fields `keys`, for the
    /// wizard's preview. With no keys, nothing changes.
    pub fn tagged_as_value_of(self, keys: Vec<KeyPath>) -> Self {
        if keys.is_empty() {
            self
        } else {
            self.with_origin(TextOrigin::Value(keys))
        }
    }

    /// Records that this text is also the value of the preset's field `key`, in addition to any
    /// field that it is already tagged with.
    pub fn also_tagged_as_value_of(mut self, key: &KeyPath) -> Self {
        // A piece has only one origin, so an empty piece is added to hold this one.
        let origin = Arc::new(TextOrigin::Value(vec![key.clone()]));
        self.0
            .push((TemplatePiece::Literal(String::new()), Some(origin)));
        self
    }

    /// Appends `suffix`. Adjacent pieces of literal text are merged, unless one is tagged with an
    /// origin that would be lost.
    pub fn push(&mut self, suffix: impl Into<Self>) {
        for (piece, origin) in suffix.into().0 {
            if origin.is_none()
                && let TemplatePiece::Literal(text) = &piece
                && let Some((TemplatePiece::Literal(last_text), None)) = self.0.last_mut()
            {
                last_text.push_str(text);
            } else {
                self.0.push((piece, origin));
            }
        }
    }

    /// Returns this template with `suffix` appended.
    pub fn then(mut self, suffix: impl Into<Self>) -> Self {
        self.push(suffix);
        self
    }

    /// Returns this template between the texts `before` and `after`.
    pub fn between(self, before: &str, after: &str) -> Self {
        Self::from(before).then(self).then(after)
    }

    pub fn join(items: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        items
            .into_iter()
            .reduce(|all, item| all.then(separator).then(item))
            .unwrap_or_default()
    }

    /// Removes `prefix` from the start of the text. Nothing changes unless the template's first
    /// piece is literal text that starts with the whole of `prefix`.
    pub fn without_prefix(mut self, prefix: &str) -> Self {
        if let Some((TemplatePiece::Literal(first), _)) = self.0.first_mut() {
            *first = first.strip_prefix(prefix).unwrap_or(first).to_owned();
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn pieces(&self) -> impl Iterator<Item = &TemplatePiece<H>> {
        self.0.iter().map(|(piece, _)| piece)
    }

    pub fn pieces_with_origins(
        &self,
    ) -> impl Iterator<Item = (&TemplatePiece<H>, Option<&TextOrigin<H>>)> {
        self.0
            .iter()
            .map(|(piece, origin)| (piece, origin.as_deref()))
    }

    /// Returns where each tagged piece of the text came from, such as a preset's field. Untagged
    /// pieces are skipped.
    pub fn origins(&self) -> impl Iterator<Item = &TextOrigin<H>> {
        self.0.iter().filter_map(|(_, origin)| origin.as_deref())
    }

    /// Returns the placeholders in the text, which a deployment tool fills in, in order.
    pub fn holes(&self) -> impl Iterator<Item = &H> {
        self.pieces().filter_map(|piece| match piece {
            TemplatePiece::Hole(hole) => Some(hole),
            TemplatePiece::Literal(_) => None,
        })
    }

    /// Renders the template as a string. Literal text goes through `escape`, and each placeholder
    /// (hole) is replaced by what `fill` returns. Adjacent literals are joined first, so that
    /// `escape` sees a `${` that is split between two pieces.
    pub fn render(
        &self,
        escape: impl Fn(&str) -> String,
        mut fill: impl FnMut(&H) -> String,
    ) -> String {
        let mut rendered = String::new();
        let mut literal = String::new();
        for piece in self.pieces() {
            match piece {
                TemplatePiece::Literal(text) => literal += text,
                TemplatePiece::Hole(hole) => {
                    rendered += &escape(&std::mem::take(&mut literal));
                    rendered += &fill(hole);
                }
            }
        }
        rendered + &escape(&literal)
    }

    /// Renders the template with each placeholder (hole) replaced by what `fill` returns, and
    /// nothing escaped.
    pub fn fill(&self, fill: impl FnMut(&H) -> String) -> String {
        self.render(str::to_owned, fill)
    }
}

impl<H: Clone> Template<H> {
    /// Builds a template from the string `template`, replacing the first occurrence of each slot's
    /// marker text with that slot's value. `slots` must be in the order in which they appear, and
    /// one that is not found is skipped.
    pub fn from_slots(template: &str, slots: &[(&str, Self)]) -> Self {
        let mut spliced = Self::default();
        let mut rest = template;
        for (slot, value) in slots {
            if let Some((before, after)) = rest.split_once(slot) {
                spliced = spliced.then(before).then(value.clone());
                rest = after;
            }
        }
        spliced.then(rest)
    }
}

impl<H: PartialEq> Template<H> {
    /// Says whether the two templates have the same text and the same placeholders. Their origin
    /// tags, which only the preview uses, are ignored.
    pub fn has_the_same_text_as(&self, other: &Self) -> bool {
        // Each placeholder becomes a NUL, so that comparing the texts also compares where the
        // placeholders stand.
        let mark_hole = |_: &H| "\0".to_owned();
        self.holes().eq(other.holes()) && self.fill(mark_hole) == other.fill(mark_hole)
    }
}

impl<H> Default for Template<H> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<H> From<String> for Template<H> {
    fn from(text: String) -> Self {
        if text.is_empty() {
            Self::default()
        } else {
            Self(vec![(TemplatePiece::Literal(text), None)])
        }
    }
}

impl<H> From<&str> for Template<H> {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// Where a piece of rendered text came from.
#[derive(Clone, Debug)]
pub enum TextOrigin<H> {
    /// nodesmith added the text around what the operator typed.
    Scaffolding(Purpose),
    /// The text is the value of these fields. It may be a part of a line.
    Value(Vec<KeyPath>),
    /// The text is the whole of this field, as it was typed.
    Script(KeyPath),
    /// The text holds another text, perhaps encoded.
    Wrapper(Wrapper<H>),
}

/// What some scaffolding is for.
#[derive(Clone, Debug)]
pub struct Purpose {
    pub caption: String,
    /// The fields that called for the scaffolding, or that shape it.
    pub keys: Vec<KeyPath>,
}

/// Whole lines that carry another text, as a here-document does.
#[derive(Clone, Debug)]
pub struct Wrapper<H> {
    pub purpose: Purpose,
    pub inside: Template<H>,
    pub packing: Packing,
    /// `inside` only describes the wrapping lines, and is not a part of them.
    pub is_a_summary: bool,
    /// The number of spaces before each line of `inside`.
    pub indent: usize,
}

/// How a wrapper holds its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// The text is not encoded, so each of its lines is a line of its wrapper.
    PlainText,
    /// The text is quoted or in base64, so its lines cannot be read in the wrapper.
    Encoded,
}

impl Purpose {
    pub fn new(phrase: impl Into<String>, keys: Vec<KeyPath>) -> Self {
        Self {
            caption: phrase.into(),
            keys,
        }
    }
}

impl From<&str> for Purpose {
    fn from(phrase: &str) -> Self {
        Self::new(phrase, Vec::new())
    }
}

impl<H> TextOrigin<H> {
    /// Makes the origin tag for lines that embed another text, `inside`, as a heredoc or base64
    /// does. `purpose` is the preview's caption for them, and `packing` says whether that text is
    /// still readable in them.
    pub fn wrapper(purpose: impl Into<Purpose>, inside: Template<H>, packing: Packing) -> Self {
        Self::Wrapper(Wrapper {
            purpose: purpose.into(),
            inside,
            packing,
            is_a_summary: false,
            indent: 0,
        })
    }

    /// Marks lines that the preview folds whole, and describes with the `summary` below the fold.
    pub fn summarised(purpose: impl Into<Purpose>, summary: Template<H>) -> Self {
        Self::Wrapper(Wrapper {
            purpose: purpose.into(),
            inside: summary,
            packing: Packing::PlainText,
            is_a_summary: true,
            indent: 0,
        })
    }

    /// Returns the preset's fields that the text comes from.
    pub fn keys(&self) -> &[KeyPath] {
        match self {
            Self::Scaffolding(purpose) => &purpose.keys,
            Self::Value(keys) => keys,
            Self::Script(key) => std::slice::from_ref(key),
            Self::Wrapper(wrapper) => &wrapper.purpose.keys,
        }
    }
}
