//! The two lines above the panes: what the preset is, and its steps.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::draw::{cells, fitted, put_lines};
use crate::finding::{Finding, Severity};
use crate::syntax::text;
use crate::tui::app::App;
use crate::tui::hits::ClickTarget;
use crate::tui::step::WizardStep;
use crate::tui::theme::{StyleRole, symbol};

pub fn view(frame: &mut Frame, area: Rect, app: &App) {
    let [first, second] = Layout::vertical([Constraint::Length(1); 2]).areas(area);
    heading(frame, first.inner(Margin::new(1, 0)), app);
    steps(frame, second, app);
}

/// The target comes first among the facts, and takes the room of the title if it has to.
fn heading(frame: &mut Frame, area: Rect, app: &App) {
    let (theme, preset) = (&app.theme, &app.session.export().preset);
    let target = Span::styled(preset.export.to.label(), theme.get(StyleRole::Title));
    let star = if app.session.is_unsaved() { "*" } else { "" };
    let brand = if area.width >= 60 { "nodesmith  " } else { "" };
    let name = format!("{}{star}", fitted(&preset.name, area.width / 3));
    let title = Span::styled(brand, theme.get(StyleRole::Accent))
        + Span::styled(name, theme.get(StyleRole::Title));

    let version = preset.cluster.kubernetes.map(|version| version.to_string());
    let cluster = text::join(preset.cluster.name.iter().chain(&version), " ");
    let facts = [preset.os.name(), preset.mode.id(), &cluster];
    let facts: String = facts
        .iter()
        .filter(|fact| !fact.is_empty())
        .map(|fact| format!(" · {fact}"))
        .collect();
    let room = area
        .width
        .saturating_sub(cells(title.width() + 2 + target.width()));
    let facts = target + Span::styled(fitted(&facts, room), theme.get(StyleRole::Muted));
    let [_, right] = Layout::horizontal([
        Constraint::Fill(1),
        Constraint::Length(cells(facts.width())),
    ])
    .areas(area);
    app.hits.add(right, ClickTarget::Step(WizardStep::Target));
    put_lines(frame, area, [title]);
    put_lines(frame, right, [facts]);
}

/// How much the line says of the steps that are not on screen.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Everything,
    /// The header names the target anyway.
    NoTarget,
    MarksOnly,
}

fn steps(frame: &mut Frame, area: Rect, app: &App) {
    let findings = app.due_findings();
    let mut tabs = Vec::new();
    for detail in [Detail::Everything, Detail::NoTarget, Detail::MarksOnly] {
        tabs = Vec::from_iter(
            WizardStep::ALL
                .iter()
                .map(|step| tab(app, *step, detail, &findings)),
        );
        if tabs.iter().map(Line::width).sum::<usize>() <= area.width.into() {
            break;
        }
    }
    let hits = WizardStep::ALL.iter().map(|step| ClickTarget::Step(*step));
    app.hits
        .add_along(area, tabs.iter().map(Line::width).zip(hits));
    put_lines(frame, area, [tabs.into_iter().flatten().collect()]);
}

/// A finding's symbol or a tick stands in place of the digit.
fn tab(app: &App, step: WizardStep, detail: Detail, findings: &[&Finding]) -> Line<'static> {
    let (theme, digit, label) = (&app.theme, step as usize, step.label());
    let worst = findings.iter().find(|finding| {
        finding.severity != Severity::Note
            && finding.key().and_then(WizardStep::holding) == Some(step)
    });
    let is_short_target = step == WizardStep::Target && detail != Detail::Everything;
    if step == app.form.step {
        let text = if is_short_target {
            format!("[{label}]")
        } else {
            format!("[{digit} {label}]")
        };
        return Span::styled(text, theme.get(StyleRole::Accent).bold()).into();
    }
    let is_done = app.passed.contains(&step) && step != WizardStep::Review;
    let mark = match worst {
        _ if is_short_target => return Line::default(),
        Some(finding) => Span::styled(
            symbol(finding.severity),
            theme.of_severity(finding.severity),
        ),
        None if is_done => Span::styled("✓", theme.get(StyleRole::Success)),
        None => Span::styled(digit.to_string(), theme.get(StyleRole::Muted)),
    };
    let label = if detail == Detail::MarksOnly {
        " ".to_owned()
    } else {
        format!(" {label} ")
    };
    let role = if is_done {
        StyleRole::Base
    } else {
        StyleRole::Muted
    };
    Span::raw(" ") + mark + Span::styled(label, theme.get(role))
}
