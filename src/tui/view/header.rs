//! Draws the two lines above the panes. The first says what the preset is, and the second has a tab
//! for each step.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::draw::{draw_lines, to_u16, truncated, with_side_margins};
use crate::finding::{Finding, Severity};
use crate::preset::Key;
use crate::syntax::text;
use crate::syntax::unknown;
use crate::tui::app::App;
use crate::tui::hits::{ClickTarget, ClickableLine};
use crate::tui::step::WizardStep;
use crate::tui::theme::{StyleRole, severity_symbol};

/// A narrower header leaves out the program's name.
const MIN_WIDTH_FOR_PROGRAM_NAME: u16 = 60;

/// Draws the wizard's two header lines: the heading, and below it a tab for each step.
pub fn draw(frame: &mut Frame, area: Rect, app: &App) {
    let [first_line, second_line] = Layout::vertical([Constraint::Length(1); 2]).areas(area);
    draw_heading(frame, with_side_margins(first_line), app);
    draw_tabs(frame, second_line, app);
}

/// Draws the top line: the preset's name on the left, and its target, OS, AMI mode and cluster on
/// the right. On a narrow screen, the details after the target are cut first, and then the target
/// is drawn over the name.
fn draw_heading(frame: &mut Frame, area: Rect, app: &App) {
    let theme = &app.theme;
    let preset = &app.session.export().preset;
    let title = heading_title(app, area.width);

    let target = match app.session.viewed_target() {
        Some(target) => Span::styled(
            format!("looking at {}", target.label()),
            theme.get(StyleRole::Warning),
        ),
        None if app.session.is_a_base() => Span::styled("a base", theme.get(StyleRole::Title)),
        None => Span::styled(preset.export.target.label(), theme.get(StyleRole::Title)),
    };
    let gap_after_title = 2;
    let used_width = to_u16(title.width() + gap_after_title + target.width());
    let details = truncated(
        &details_after_target(app),
        area.width.saturating_sub(used_width),
    );
    let summary = target + Span::styled(details, theme.get(StyleRole::Muted));

    let widths = [
        Constraint::Fill(1),
        Constraint::Length(to_u16(summary.width())),
    ];
    let [_, summary_area] = Layout::horizontal(widths).areas(area);
    app.click_map
        .add(summary_area, ClickTarget::Step(WizardStep::Target));
    draw_lines(frame, area, [title]);
    draw_lines(frame, summary_area, [summary]);
}

/// Builds the left part of a top line of `width` columns, such as `nodesmith  web*`. The star marks
/// unsaved changes. A group that is edited in its own file is named as in `web in eks.tf`.
fn heading_title(app: &App, width: u16) -> Line<'static> {
    let program = if width >= MIN_WIDTH_FOR_PROGRAM_NAME {
        "nodesmith  "
    } else {
        ""
    };
    let name = match app.session.group_in_place() {
        Some(group) => format!(
            "{} in {}",
            group.name(),
            group.path().file_name().unwrap_or_default().display()
        ),
        None => app.session.export().preset.name.clone(),
    };
    let unsaved_mark = if app.session.is_unsaved() { "*" } else { "" };
    let name = truncated(&name, width / 3) + unsaved_mark;

    Span::styled(program, app.theme.get(StyleRole::Accent))
        + Span::styled(name, app.theme.get(StyleRole::Title))
}

/// Lists the preset's OS, AMI mode and cluster, as in ` · AL2023 · managed · prod 1.33`.
fn details_after_target(app: &App) -> String {
    let preset = &app.session.export().preset;
    let version = preset.cluster.kubernetes.map(|version| version.to_string());
    let cluster = text::join(preset.cluster.name.iter().chain(&version), " ");

    let cluster = unknown::restore_source_code(&cluster);

    // A base preset that sets no OS or AMI mode is previewed with stand-in values, so each is
    // listed only if the preset sets it.
    let is_set = |key| !app.session.document().field_text(key).is_empty();
    let os = if is_set(Key::Os) {
        preset.os.name()
    } else {
        ""
    };
    let has_a_mode = is_set(Key::AmiMode) && app.asks_for_the_ami_mode();
    let mode = if has_a_mode { preset.mode.id() } else { "" };

    [os, mode, &cluster]
        .iter()
        .filter(|detail| !detail.is_empty())
        .map(|detail| format!(" · {detail}"))
        .collect()
}

/// Says how much the tabs show of the steps that are not on screen.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TabDetail {
    Everything,
    /// The Target step has no tab, because the heading names the target anyway.
    WithoutTargetTab,
    /// The Target step has no tab, and the other tabs have no labels.
    MarksOnly,
}

/// Draws a tab for each step, in as much detail as fits.
fn draw_tabs(frame: &mut Frame, area: Rect, app: &App) {
    let findings = app.visible_findings();

    let mut tabs = Vec::new();
    for detail in [
        TabDetail::Everything,
        TabDetail::WithoutTargetTab,
        TabDetail::MarksOnly,
    ] {
        tabs.clear();
        for &step in WizardStep::ALL {
            let line = tab(app, step, detail, &findings);
            tabs.push(ClickableLine::new(line, ClickTarget::Step(step)));
        }

        let total_width: usize = tabs.iter().map(|tab| tab.line.width()).sum();
        if total_width <= area.width.into() {
            break;
        }
    }

    let line = app.click_map.add_side_by_side(area, tabs);
    draw_lines(frame, area, [line]);
}

/// Builds the header's tab for one step, such as `[3 Cluster]` for the current step, `✓ OS` for a
/// step that is done, or `5 Commands` for one still to come. If the step has an error or a warning,
/// its symbol replaces the digit or the tick.
fn tab(app: &App, step: WizardStep, detail: TabDetail, findings: &[&Finding]) -> Line<'static> {
    // When room is short, the Target tab loses its digit, and shows only while it is current.
    let is_shortened_target = step == WizardStep::Target && detail != TabDetail::Everything;

    if step == app.form.step {
        let digit = step as usize;
        let label = app.name_of_step(step);
        let text = match worst_severity_in(step, findings) {
            Some(severity) => format!("[{} {label}]", severity_symbol(severity)),
            None if is_shortened_target => format!("[{label}]"),
            None => format!("[{digit} {label}]"),
        };
        Span::styled(text, app.theme.get(StyleRole::Accent).bold()).into()
    } else if is_shortened_target {
        Line::default()
    } else {
        inactive_tab(app, step, detail, findings)
    }
}

/// Builds the header's tab for a step other than the current one: a mark and, if `detail` allows,
/// the step's name. The mark is the symbol of the step's worst error or warning, or else a tick if
/// the step is done, or else its digit.
fn inactive_tab(
    app: &App,
    step: WizardStep,
    detail: TabDetail,
    findings: &[&Finding],
) -> Line<'static> {
    let theme = &app.theme;
    let digit = step as usize;
    let label = app.name_of_step(step);
    // The Review step is the last one and is never finished, so it keeps its digit.
    let is_done = app.passed_steps.contains(&step) && step != WizardStep::Review;

    let mark = match worst_severity_in(step, findings) {
        Some(severity) => Span::styled(severity_symbol(severity), theme.severity_style(severity)),
        None if is_done => Span::styled("✓", theme.get(StyleRole::Success)),
        None => Span::styled(digit.to_string(), theme.get(StyleRole::Muted)),
    };
    let text = if detail == TabDetail::MarksOnly {
        " ".to_owned()
    } else {
        format!(" {label} ")
    };
    let role = if is_done {
        StyleRole::Base
    } else {
        StyleRole::Muted
    };
    Span::raw(" ") + mark + Span::styled(text, theme.get(role))
}

/// Returns the severity of the worst error or warning about a field of `step`. `findings` must have
/// the worst first.
pub fn worst_severity_in(step: WizardStep, findings: &[&Finding]) -> Option<Severity> {
    findings
        .iter()
        .filter(|finding| finding.severity != Severity::Note)
        .find(|finding| finding.key().and_then(WizardStep::showing_path) == Some(step))
        .map(|finding| finding.severity)
}
