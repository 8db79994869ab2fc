//! Text to read and scroll through: the details of a row, a planned write, a rule or a diagnosis.
//!
//! A page says what each line is. `view/page.rs` wraps and colours the lines that are in sight.

use std::cell::Cell;

use super::action::Action;
use super::home_screen::vocabulary::HomeVocabulary;
use super::keys::KeyMapInMode;
use super::theme::{StyleRole, severity_role, severity_symbol};
use crate::preset::locate::LocatedFinding;
use crate::syntax::secrets;
use crate::tools::updates::Effect;

pub struct Page {
    pub title: String,
    pub lines: Vec<PageLine>,
    pub scroll: PageScroll,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PageLine {
    Blank,
    /// A heading is drawn in a rule across the page.
    Heading(String),
    /// A banner is a bar across the page, in the colour of its role.
    Banner(String, StyleRole),
    /// Words wrap at spaces. The label stands before their first row, and indents the others.
    WrappedText {
        label: String,
        label_role: StyleRole,
        text: String,
        role: StyleRole,
    },
    /// Code keeps its indent. Without a role, it is coloured by its syntax.
    Code(String, Option<StyleRole>),
}

/// Says how far a page is scrolled. Only the view knows how lines wrap, so the view may change it.
#[derive(Default)]
pub struct PageScroll {
    /// This is the index of the first line in sight.
    pub first_visible_line: Cell<usize>,
    /// The last frame showed this many lines.
    pub lines_in_sight: Cell<usize>,
}

impl Page {
    pub fn new(title: impl Into<String>, lines: Vec<PageLine>) -> Self {
        Self {
            title: title.into(),
            lines,
            scroll: PageScroll::default(),
        }
    }
}

impl PageScroll {
    /// Scrolls by a line or a page, if the action is such a move.
    pub fn navigate(&self, action: Action) {
        let page_length = self.lines_in_sight.get().saturating_sub(1).max(1);
        let offset = match action {
            Action::Down => 1,
            Action::Up => -1,
            // Edit is the Space key by default, which goes down a page as in a pager.
            Action::ScrollDown | Action::Edit => page_length.cast_signed(),
            Action::ScrollUp => -page_length.cast_signed(),
            _ => 0,
        };
        self.first_visible_line
            .update(|top| top.saturating_add_signed(offset));
    }
}

impl PageLine {
    pub fn heading(text: &str) -> Self {
        Self::Heading(text.to_owned())
    }

    pub fn wrapped_text(text: impl Into<String>, role: StyleRole) -> Self {
        Self::labelled("", role, text, role)
    }

    /// Makes a line of text that is indented by two columns, to show that it belongs to the line
    /// above.
    pub fn indented(text: impl Into<String>, role: StyleRole) -> Self {
        Self::labelled("  ", role, text, role)
    }

    /// Makes a line of `text` in the style `role`, after a `label` that has a style of its own.
    pub fn labelled(
        label: impl Into<String>,
        label_role: StyleRole,
        text: impl Into<String>,
        role: StyleRole,
    ) -> Self {
        Self::WrappedText {
            label: label.into(),
            label_role,
            text: text.into(),
            role,
        }
    }
}

/// Returns the lines of a script or a preset, with secrets masked.
pub fn code_lines(text: &str) -> Vec<PageLine> {
    let masked = secrets::mask(text);
    let lines = masked.lines();
    lines
        .map(|line| PageLine::Code(line.to_owned(), None))
        .collect()
}

/// Returns the lines of a unified diff. The header of each file becomes one line with its name.
pub fn diff_lines(diff: &str) -> Vec<PageLine> {
    let mut page = Vec::new();
    let mut lines = diff.lines().peekable();
    while let Some(line) = lines.next() {
        // A header has two lines, `--- FILE` and `+++ FILE`.
        if let Some(file) = line.strip_prefix("--- ")
            && lines.peek() == Some(&format!("+++ {file}").as_str())
        {
            // The header's second line is skipped.
            lines.next();
            if !page.is_empty() {
                page.push(PageLine::Blank);
            }
            page.push(PageLine::wrapped_text(file, StyleRole::Title));
        } else {
            page.push(PageLine::Code(line.to_owned(), Some(diff_line_role(line))));
        }
    }
    page
}

/// Picks the style for a line of a unified diff.
pub fn diff_line_role(line: &str) -> StyleRole {
    match line.chars().next() {
        Some('+') => StyleRole::Success,
        Some('-') => StyleRole::Error,
        Some('@') => StyleRole::Muted,
        _ => StyleRole::Base,
    }
}

/// Returns the lines for a finding in a file: its message, the faulty line, and the advice. `place`
/// goes before the message and says where the finding is, such as `line 3: `.
pub fn finding_lines(located: &LocatedFinding, place: &str, keys: KeyMapInMode) -> Vec<PageLine> {
    let finding = &located.finding;
    let role = severity_role(finding.severity);
    let label = format!("{} ", severity_symbol(finding.severity));
    let headline = format!("{place}{} [{}]", finding.message, finding.rule);

    let mut lines = vec![PageLine::labelled(label, role, headline, role)];
    if let Some(faulty_line) = finding.place() {
        let quoted = faulty_line.line_for_display();
        lines.push(PageLine::Code(format!("  │ {}", quoted.trim()), None));
    }
    if !finding.help.is_empty() {
        let advice = format!(
            "Fix: {}",
            finding.help.render_masked(&HomeVocabulary { keys })
        );
        lines.push(PageLine::indented(advice, StyleRole::Base));
    }
    lines
}

/// Returns the short name of what applying a change does to a node group, such as "rolls the
/// nodes".
pub fn effect_name(effect: Effect) -> &'static str {
    match effect {
        Effect::None => "up to date",
        Effect::Creates => "creates a group",
        Effect::InPlace => "touches no node",
        Effect::NewNodesOnly => "new nodes only",
        Effect::RollsNodes => "rolls the nodes",
        Effect::Unknown => "effect unknown",
        Effect::ReplacesGroup => "destroys the group",
    }
}

/// Returns the colour that an effect has on every screen.
pub fn effect_role(effect: Effect) -> StyleRole {
    match effect {
        Effect::None => StyleRole::Muted,
        Effect::Creates | Effect::InPlace => StyleRole::Success,
        Effect::NewNodesOnly => StyleRole::Accent,
        Effect::RollsNodes => StyleRole::Warning,
        Effect::Unknown => StyleRole::Keyword,
        Effect::ReplacesGroup => StyleRole::Error,
    }
}
