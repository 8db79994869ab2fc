//! Text with holes: values that are not known until a tool fills them in.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TemplatePiece<H> {
    Literal(String),
    Hole(H),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template<H>(Vec<TemplatePiece<H>>);

impl<H> Template<H> {
    pub fn hole(hole: H) -> Self {
        Self(vec![TemplatePiece::Hole(hole)])
    }

    /// Neighbouring literals are joined, so that an escaper sees `$` and `{` together.
    pub fn push(&mut self, more: impl Into<Self>) {
        for piece in more.into().0 {
            match (self.0.last_mut(), piece) {
                (Some(TemplatePiece::Literal(last)), TemplatePiece::Literal(text)) => {
                    last.push_str(&text)
                }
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
        items.into_iter().reduce(|all, item| all.then(separator).then(item)).unwrap_or_default()
    }

    pub fn without_prefix(mut self, prefix: &str) -> Self {
        if let Some(TemplatePiece::Literal(first)) = self.0.first_mut() {
            *first = first.strip_prefix(prefix).unwrap_or(first).to_owned();
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn pieces(&self) -> &[TemplatePiece<H>] {
        &self.0
    }

    pub fn holes(&self) -> impl Iterator<Item = &H> {
        self.0.iter().filter_map(|piece| match piece {
            TemplatePiece::Hole(hole) => Some(hole),
            TemplatePiece::Literal(_) => None,
        })
    }

    pub fn render(
        &self,
        escape: impl Fn(&str) -> String,
        mut fill: impl FnMut(&H) -> String,
    ) -> String {
        let render = |piece: &TemplatePiece<H>| match piece {
            TemplatePiece::Literal(text) => escape(text),
            TemplatePiece::Hole(hole) => fill(hole),
        };
        self.0.iter().map(render).collect()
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

impl<H> Default for Template<H> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<H> From<String> for Template<H> {
    fn from(text: String) -> Self {
        if text.is_empty() { Self::default() } else { Self(vec![TemplatePiece::Literal(text)]) }
    }
}

impl<H> From<&str> for Template<H> {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}
