//! The rows of the review.

use ratatui::text::{Line, Span};

use super::draw::{after_symbol, fitted, wrapped};
use super::{columns, status};
use crate::export::Applying;
use crate::preset::{Key, Scope, SetupItem, Stage};
use crate::syntax::{secrets, text};
use crate::tui::app::App;
use crate::tui::form::{Choices, is_set};
use crate::tui::step::WizardStep;
use crate::tui::theme::{StyleRole, symbol};
use crate::tui::vocabulary::Worded;

/// Values that say what they are without their label.
#[rustfmt::skip]
const SELF_EVIDENT: [Key; 8] =
    [Key::To, Key::Os, Key::AmiMode, Key::AmiId, Key::ClusterName, Key::Region, Key::Kubernetes, Key::InstanceTypes];

/// What was chosen in a step.
pub fn summary(app: &App, step: WizardStep, width: u16) -> Span<'static> {
    let document = app.session.document();
    // The rest of the cluster is long, and follows from its name.
    let is_worth_saying = |key: &Key| key.scope() != Scope::Cluster || SELF_EVIDENT.contains(key);
    let keys = step
        .keys()
        .into_iter()
        .filter(|key| is_set((*key).into(), document))
        .filter(is_worth_saying);
    let mut facts: Vec<_> = step
        .question()
        .into_iter()
        .chain(keys)
        .map(|key| fact(app, key))
        .collect();
    if step == WizardStep::Setup {
        let entries = document.entries().into_iter();
        let running = entries
            .filter(|entry| !matches!(entry, SetupItem::Block(_)) && !document.is_off(*entry));
        facts.extend(running.map(|entry| match entry {
            SetupItem::Recipe(_) => entry.label().to_owned(),
            _ => format!("{} {}", entry.label(), document.text(entry.first()).trim()),
        }));
    }
    if facts.is_empty() {
        return Span::styled("nothing", app.theme.get(StyleRole::Muted).italic());
    }
    Span::styled(
        fitted(&secrets::mask(&facts.join(" · ")), width),
        app.theme.get(StyleRole::String),
    )
}

fn fact(app: &App, key: Key) -> String {
    let typed = app.session.document().text(key);
    let value = match Choices::of(key.into(), app.session.document()).current() {
        Some(choice) => choice.label.to_owned(),
        None => text::join(typed.lines(), ", "),
    };
    match Stage::holding(&key.path()) {
        Some(stage) => format!("{} of {stage}", text::count(typed.lines().count(), "line")),
        None if SELF_EVIDENT.contains(&key) => value,
        None => format!("{} {value}", key.field().label),
    }
}

/// The status lines say it whole while it has the focus.
pub fn finding(app: &App, index: usize, width: u16) -> Line<'static> {
    let Some(finding) = app.form.rows[index].finding(&app.session) else {
        return Line::default();
    };
    let message = Worded::new(finding, app.keys_now()).message;
    let text = fitted(
        &format!(
            "{} {}",
            symbol(finding.severity),
            status::headline(finding, &message)
        ),
        width,
    );
    columns::pointed(app, index, "", StyleRole::Base)
        + Span::styled(text, app.theme.of_severity(finding.severity))
}

pub fn applying(app: &App, width: u16) -> Vec<Line<'static>> {
    let Applying {
        effect,
        file,
        commands,
    } = app.session.export().applying();
    let muted = app.theme.get(StyleRole::Muted);
    let mut lines = wrapped(&effect, width, app.theme.get(StyleRole::Base));
    if !commands.is_empty() {
        lines.extend(wrapped(
            &format!("With the export in {file}, run:"),
            width,
            muted,
        ));
    }
    for command in commands {
        lines.extend(after_symbol(
            "$",
            wrapped(
                &command,
                width.saturating_sub(2),
                app.theme.get(StyleRole::Title),
            ),
        ));
    }
    lines
}
