//! Text with holes: values that are not known until a tool fills them in. Each piece of it may
//! know its origin, which changes nothing in what is rendered.

use std::sync::Arc;

use super::key_path::KeyPath;

#[derive(Clone, Debug)]
pub enum TemplatePiece<H> {
    Literal(String),
    Hole(H),
}

/// Pieces that got their origin together share it.
type SharedOrigin<H> = Option<Arc<TextOrigin<H>>>;

#[derive(Clone, Debug)]
pub struct Template<H>(Vec<(TemplatePiece<H>, SharedOrigin<H>)>);

impl<H> Template<H> {
    pub fn hole(hole: H) -> Self {
        Self(vec![(TemplatePiece::Hole(hole), None)])
    }

    /// The whole text of the field at `key`.
    pub fn script(text: &str, key: &KeyPath) -> Self {
        Self::from(text).with_origin(TextOrigin::Script(key.clone()))
    }

    /// Gives an origin to the pieces that have none yet.
    pub fn with_origin(mut self, origin: TextOrigin<H>) -> Self {
        let origin = Arc::new(origin);
        for (_, own) in &mut self.0 {
            own.get_or_insert_with(|| Arc::clone(&origin));
        }
        self
    }

    pub fn scaffolding(self, purpose: impl Into<Purpose>) -> Self {
        self.with_origin(TextOrigin::Scaffolding(purpose.into()))
    }

    pub fn value_of(self, keys: Vec<KeyPath>) -> Self {
        if keys.is_empty() {
            self
        } else {
            self.with_origin(TextOrigin::Value(keys))
        }
    }

    /// Records that the field at `key` asks for this same value.
    pub fn also_value_of(self, key: &KeyPath) -> Self {
        let origin = Arc::new(TextOrigin::Value(vec![key.clone()]));
        self.then(Self(vec![(
            TemplatePiece::Literal(String::new()),
            Some(origin),
        )]))
    }

    pub fn push(&mut self, more: impl Into<Self>) {
        for piece in more.into().0 {
            match (self.0.last_mut(), piece) {
                (
                    Some((TemplatePiece::Literal(last), None)),
                    (TemplatePiece::Literal(text), None),
                ) => last.push_str(&text),
                (_, piece) => self.0.push(piece),
            }
        }
    }

    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.push(more);
        self
    }

    pub fn between(self, before: &str, after: &str) -> Self {
        Self::from(before).then(self).then(after)
    }

    pub fn join(items: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        items
            .into_iter()
            .reduce(|all, item| all.then(separator).then(item))
            .unwrap_or_default()
    }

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

    pub fn origins(&self) -> impl Iterator<Item = &TextOrigin<H>> {
        self.0.iter().filter_map(|(_, origin)| origin.as_deref())
    }

    pub fn holes(&self) -> impl Iterator<Item = &H> {
        self.pieces().filter_map(|piece| match piece {
            TemplatePiece::Hole(hole) => Some(hole),
            TemplatePiece::Literal(_) => None,
        })
    }

    /// Neighbouring literals are joined, so that `escape` sees `$` and `{` together.
    pub fn render(
        &self,
        escape: impl Fn(&str) -> String,
        mut fill: impl FnMut(&H) -> String,
    ) -> String {
        let (mut rendered, mut literal) = (String::new(), String::new());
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

    pub fn fill(&self, fill: impl FnMut(&H) -> String) -> String {
        self.render(str::to_owned, fill)
    }
}

impl<H: Clone> Template<H> {
    /// `template` with each slot replaced. The slots are given in the order in which they stand.
    pub fn splice(template: &str, slots: &[(&str, Self)]) -> Self {
        let (mut spliced, mut rest) = (Self::default(), template);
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
    /// Whether the two render alike, wherever they came from.
    pub fn has_text_of(&self, other: &Self) -> bool {
        let mark = |_: &H| "\0".to_owned();
        self.holes().eq(other.holes()) && self.fill(mark) == other.fill(mark)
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
    Scaffolding(Purpose),
    /// The value of these fields. It may be a part of a line.
    Value(Vec<KeyPath>),
    /// The whole text of this field, as it was typed.
    Script(KeyPath),
    Wrapper(Wrapper<H>),
}

/// What some scaffolding is for.
#[derive(Clone, Debug)]
pub struct Purpose {
    pub phrase: String,
    /// The fields that made it, or that shape it.
    pub keys: Vec<KeyPath>,
}

/// Whole lines that carry another text, as a here-document does.
#[derive(Clone, Debug)]
pub struct Wrapper<H> {
    pub purpose: Purpose,
    pub inside: Template<H>,
    pub packing: Packing,
    /// The number of spaces before each line of `inside`.
    pub indent: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Each line of the text is a line of its wrapper.
    Readable,
    Encoded,
}

impl Purpose {
    pub fn new(phrase: impl Into<String>, keys: Vec<KeyPath>) -> Self {
        Self {
            phrase: phrase.into(),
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
    pub fn wrapper(purpose: impl Into<Purpose>, inside: Template<H>, packing: Packing) -> Self {
        Self::Wrapper(Wrapper {
            purpose: purpose.into(),
            inside,
            packing,
            indent: 0,
        })
    }

    pub fn keys(&self) -> &[KeyPath] {
        match self {
            Self::Scaffolding(purpose) => &purpose.keys,
            Self::Value(keys) => keys,
            Self::Script(key) => std::slice::from_ref(key),
            Self::Wrapper(wrapper) => &wrapper.purpose.keys,
        }
    }
}
