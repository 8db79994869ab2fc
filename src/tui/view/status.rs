//! The lines below the panes: the last action's result, or else the finding that matters most.

use ratatui::text::{Line, Span};

use super::draw::{after_symbol, at_most, indented, wrapped};
use crate::finding::{Finding, Rule, Severity};
use crate::tui::action::Action;
use crate::tui::app::{App, Awaited, Notice};
use crate::tui::keys::KeyMode;
use crate::tui::step::{WizardStep, label_of};
use crate::tui::theme::{StyleRole, symbol};
use crate::tui::vocabulary::Worded;

/// It has lines of its own, so that no other message takes its place.
pub fn draft_warning(app: &App, width: u16) -> Vec<Line<'static>> {
    let Some(fault) = &app.draft_fault else {
        return Vec::new();
    };
    let save = app.settings.keys.of(Action::Save, KeyMode::Typing);
    let text = format!("! No draft is being kept, so save with {save}: {fault}");
    at_most(
        2,
        wrapped(&text, width, app.theme.get(StyleRole::Warning)),
        width,
    )
}

pub fn lines(app: &App, width: u16, most: usize) -> Vec<Line<'static>> {
    let (text, role) = match &app.message {
        Some(Notice::Done(text)) => (text.clone(), StyleRole::Success),
        Some(Notice::Hint(text)) => (text.clone(), StyleRole::Muted),
        Some(Notice::Caution(text)) => (format!("! {text}"), StyleRole::Warning),
        Some(Notice::Fault(text)) => (format!("✗ {text}"), StyleRole::Error),
        None if app.start.is_some() => return Vec::new(),
        None if matches!(app.request, Some((_, Awaited::Cluster))) => {
            let leave = app.key(Action::Leave);
            let text = format!("Asking aws about the cluster. Go on meanwhile; {leave} gives up.");
            (text, StyleRole::Accent)
        }
        None => match app.foremost_finding() {
            Some(finding) => return described(app, finding, width, most),
            None => standing(app),
        },
    };
    at_most(most, wrapped(&text, width, app.theme.get(role)), width)
}

/// Where the preset stands when no finding is due. Only what has been checked is called ready.
fn standing(app: &App) -> (String, StyleRole) {
    let mut open = app.session.findings();
    open.retain(|finding| finding.severity != Severity::Note);
    let mut missing: Vec<_> = open
        .iter()
        .filter(|finding| finding.rule == Rule::MissingValue)
        .filter_map(|finding| Some(label_of(&app.form.path_shown_for(finding.key()?))))
        .collect();
    missing.dedup();
    let text = if !missing.is_empty() {
        format!("Still to answer: {}.", missing.join(", "))
    } else if app.session.awaits_syntax_check() || !open.is_empty() {
        String::new()
    } else if app.session.export().text.is_empty() {
        "Nothing to export yet: EKS supplies all that these nodes are to do.".to_owned()
    } else {
        return ("✓ Ready to export.".to_owned(), StyleRole::Success);
    };
    (text, StyleRole::Muted)
}

fn described(app: &App, finding: &Finding, width: u16, most: usize) -> Vec<Line<'static>> {
    let style = app.theme.of_severity(finding.severity);
    let worded = Worded::new(finding, app.keys_now());
    let head = headline(finding, &worded.message);
    let room = width.saturating_sub(2);
    let mut lines = after_symbol(
        symbol(finding.severity),
        at_most(most - 1, wrapped(&head, room, style), room),
    );
    let fix = wrapped(
        &advice(app, finding, &worded),
        room,
        app.theme.get(StyleRole::Base),
    );
    lines.extend(indented(2, at_most(most - lines.len(), fix, room)));

    let others = if app.form.step == WizardStep::Review {
        0
    } else {
        app.due_findings().len() - 1
    };
    let counter = format!("  {}: {} more", app.key(Action::Findings), others);
    if let Some(last) = lines.last_mut().filter(|_| others > 0)
        && let Some(gap) = usize::from(width).checked_sub(last.width() + counter.len())
    {
        let muted = app.theme.on_border(StyleRole::Muted);
        last.push_span(Span::styled(" ".repeat(gap) + &counter, muted));
    }
    lines
}

fn advice(app: &App, finding: &Finding, worded: &Worded) -> String {
    let key = app.key(Action::Fix);
    if key.is_empty() || app.session.with_fix(finding).is_none() {
        return worded.advice();
    }
    format!("{} Press {key} to apply it.", worded.advice())
}

/// The message after its field and line, unless it starts with the field itself.
pub fn headline(finding: &Finding, message: &str) -> String {
    let line = finding
        .line()
        .map(|line| format!(", line {}", line + 1))
        .unwrap_or_default();
    let field = finding
        .key()
        .filter(|key| !finding.message.starts_with_field(key))
        .map(label_of);
    let place = field
        .map(|field| format!("{field}{line}: "))
        .unwrap_or_default();
    format!("{place}{message}")
}
