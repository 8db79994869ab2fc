//! The lines above the panes, and the status below them.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::draw::{cells, fitted, put_lines, wrapped};
use crate::finding::{Finding, Severity};
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::fold::clean;
use crate::tui::hits::Hit;
use crate::tui::keys::KeyMode;
use crate::tui::step::{WizardStep, label_of};
use crate::tui::theme::{StyleRole, symbol};

pub fn top(frame: &mut Frame, area: Rect, app: &App) {
    let [first, second] =
        Layout::vertical([Constraint::Length(1); 2]).areas(area.inner(Margin::new(1, 0)));
    heading(frame, first, app);
    // At 80 columns, the last step's mark needs the margin.
    steps(frame, Rect { width: second.width + 1, ..second }, app);
}

fn heading(frame: &mut Frame, area: Rect, app: &App) {
    let (theme, preset) = (&app.theme, &app.session.export().preset);
    let star = if app.session.is_unsaved() { "*" } else { "" };
    let name = format!("  {}{star}", fitted(&preset.name, area.width / 3));
    let title = Span::styled("nodesmith", theme.get(StyleRole::Accent))
        + Span::styled(name, theme.get(StyleRole::Title));
    let cluster = preset
        .cluster
        .name
        .iter()
        .cloned()
        .chain(preset.cluster.kubernetes.map(|version| version.to_string()));
    let facts = [preset.os.name().to_owned(), preset.mode.to_string(), text::join(cluster, " ")];
    let facts = text::join(facts.into_iter().filter(|fact| !fact.is_empty()), " · ");
    let facts = fitted(&facts, area.width.saturating_sub(cells(title.width() + 2)));
    put_lines(frame, area, [title]);
    put_lines(
        frame,
        area,
        [Span::styled(facts, theme.get(StyleRole::Muted)).into_right_aligned_line()],
    );
}

/// Where there is no room for every name, the other steps keep only their numbers.
fn steps(frame: &mut Frame, area: Rect, app: &App) {
    let (theme, findings) = (&app.theme, app.findings());
    let names: usize = WizardStep::ALL.iter().map(|step| "[1 ]!".len() + step.label().len()).sum();
    let tab = |(step, number): (&WizardStep, usize)| {
        let is_its = |finding: &Finding| finding.key().and_then(WizardStep::holding) == Some(*step);
        let worst =
            findings.iter().find(|finding| finding.severity != Severity::Note && is_its(finding));
        let mark = worst.map_or(Span::raw(" "), |finding| {
            Span::styled(symbol(finding.severity), theme.of_severity(finding.severity))
        });
        let label = match (*step == app.step, names <= area.width.into()) {
            (true, _) => {
                Span::styled(format!("[{number} {}]", step.label()), theme.get(StyleRole::Accent))
            }
            (false, true) => Span::raw(format!(" {number} {} ", step.label())),
            (false, false) => Span::raw(format!(" {number}")),
        };
        [label, mark]
    };
    let tabs: Line = WizardStep::ALL.iter().zip(1..).flat_map(tab).collect();
    let widths = tabs.spans.chunks(2).map(|tab| tab.iter().map(Span::width).sum());
    app.hits.add_along(area, widths.zip(WizardStep::ALL.iter().map(|step| Hit::Step(*step))));
    put_lines(frame, area, [tabs]);
}

/// It has lines of its own, so that no other message takes its place.
pub fn draft_warning(app: &App, width: u16) -> Vec<Line<'static>> {
    let Some(fault) = &app.draft_fault else { return Vec::new() };
    let save = app.settings.keys.of(Action::Save, KeyMode::Typing);
    let text = format!("! No draft is being kept, so save with {save}: {fault}");
    let lines = wrapped(&text, width.saturating_sub(2), app.theme.get(StyleRole::Warning));
    lines.into_iter().take(2).map(|line| Line::styled(format!(" {line}"), line.style)).collect()
}

/// The last action's result, or else the finding that matters most here.
pub fn status(frame: &mut Frame, area: Rect, app: &App) {
    let (theme, area) = (&app.theme, area.inner(Margin::new(1, 0)));
    if let Some(message) = &app.message {
        let (text, role) = match message {
            Ok(text) => (text.clone(), StyleRole::Success),
            Err(text) => (format!("{} {text}", symbol(Severity::Error)), StyleRole::Error),
        };
        return put_lines(frame, area, wrapped(&text, area.width, theme.get(role)));
    }
    if app.start.is_some() {
        return;
    }
    if app.request.is_some() {
        let text = format!(
            "Asking aws about the cluster. Go on meanwhile; {} gives up.",
            app.key(Action::Leave)
        );
        return put_lines(frame, area, wrapped(&text, area.width, theme.get(StyleRole::Accent)));
    }
    app.hits.add(area, Hit::Action(Action::Findings));
    let findings = app.findings();
    let focused =
        app.row().path().and_then(|path| findings.iter().find(|finding| finding.is_about(&path)));
    let are_notes = findings.iter().all(|finding| finding.severity == Severity::Note);
    let mode = if app.typing.is_some() { KeyMode::Typing } else { KeyMode::Commands };
    let more = format!(
        "  {}: {}",
        app.settings.keys.of(Action::Findings, mode),
        text::count(findings.len(), if are_notes { "note" } else { "finding" })
    );
    let counter =
        Span::styled(if findings.is_empty() { "" } else { &more }, theme.get(StyleRole::Muted));
    put_lines(frame, area, [Line::default(), counter.into_right_aligned_line()]);
    let Some(finding) =
        focused.or(findings.iter().find(|finding| finding.severity != Severity::Note))
    else {
        return put_lines(
            frame,
            area,
            [Line::styled("✓ Ready to export.", theme.get(StyleRole::Success))],
        );
    };
    let field = finding.key().map(label_of);
    let line = finding.line().map(|line| format!(", line {}", line + 1)).unwrap_or_default();
    let place = field.map(|field| format!("{field}{line}: ")).unwrap_or_default();
    let style = theme.of_severity(finding.severity);
    let message = format!("{} {place}{}", symbol(finding.severity), finding.message);
    let first = wrapped(&message, area.width, style).into_iter().next().unwrap_or_default();
    // The second line finishes the message before it starts on the fix.
    let rest = clean(&message)
        .split_whitespace()
        .skip(first.to_string().split(' ').count())
        .collect::<Vec<_>>()
        .join(" ");
    let rest = format!("  {rest}{}Fix: {}", if rest.is_empty() { "" } else { ". " }, finding.help);
    let rest = fitted(&rest, area.width.saturating_sub(cells(more.len())));
    put_lines(frame, area, [first, Span::styled(rest, style.not_bold()).into()]);
}
