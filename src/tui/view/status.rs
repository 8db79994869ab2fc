//! Builds the lines below the panes. They show the result of the last action, or else the finding
//! that matters most.

use ratatui::text::{Line, Span};

use super::draw::{SYMBOL_INDENT, indented, limit_lines, with_leading_symbol, wrapped};
use crate::finding::{Finding, Rule, Severity};
use crate::sync::InPlaceGroup;
use crate::syntax::text;
use crate::tui::action::{Action, Screen};
use crate::tui::app::{App, AwsQuestion, Notice};
use crate::tui::home_screen::HomeScreen;
use crate::tui::keys::KeyMode;
use crate::tui::step::{WizardStep, label_of};
use crate::tui::theme::{StyleRole, severity_role, severity_symbol};
use crate::tui::vocabulary::WordedFinding;

const MOST_NOTICE_LINES: usize = 8;

/// Holds a message for the status lines, before it is wrapped.
struct StatusText {
    text: String,
    role: StyleRole,
}

impl StatusText {
    fn new(text: impl Into<String>, role: StyleRole) -> Self {
        Self {
            text: text.into(),
            role,
        }
    }
}

/// Returns the warning that unsaved changes cannot be written to a draft file, or no lines if they
/// can. It is drawn apart from the status lines, so that no other message replaces it.
pub fn draft_warning(app: &App, width: u16) -> Vec<Line<'static>> {
    let Some(fault) = &app.draft_fault else {
        return Vec::new();
    };

    // This picks a key such as ^S, which works even in a text field.
    let save_key = app.settings.keys.key_for(Action::Save, KeyMode::Typing);
    let text =
        format!("! Press {save_key} to save your work, because autosave has failed: {fault}");
    let lines = wrapped(&text, width, app.theme.get(StyleRole::Warning));
    limit_lines(2, lines, width)
}

/// Builds the status lines. If the last action left a notice, they show that, and may then be more
/// than `max_lines`. Otherwise the "Before you write" page has no status, the home screen reports
/// on its search, and the wizard reports on the preset.
pub fn lines(app: &App, width: u16, max_lines: usize) -> Vec<Line<'static>> {
    if let Some(notice) = &app.notice {
        wrap_status_text(app, notice_text(notice), width, MOST_NOTICE_LINES)
    } else if app.pending_write.is_some() {
        Vec::new()
    } else if app.screen == Screen::Home {
        wrap_status_text(app, about_the_search(&app.home_screen), width, max_lines)
    } else {
        lines_in_the_wizard(app, width, max_lines)
    }
}

/// Builds the wizard's status lines from the first of these that applies: the wait for `aws`, the
/// review's counts, the most relevant finding, or whether the preset is ready to export.
fn lines_in_the_wizard(app: &App, width: u16, max_lines: usize) -> Vec<Line<'static>> {
    let is_waiting_for_aws = matches!(app.aws_question(), Some(AwsQuestion::DescribeCluster));
    if is_waiting_for_aws {
        let leave_key = app.key_for(Action::Leave);
        let text = format!(
            "Waiting for the aws CLI. You can keep working, or press {leave_key} to cancel."
        );
        let status = StatusText::new(text, StyleRole::Accent);
        wrap_status_text(app, status, width, max_lines)
    } else if let Some(counts) = counts_in_the_review(app) {
        wrap_status_text(app, counts, width, max_lines)
    } else if let Some(finding) = app.finding_for_status_line() {
        finding_lines(app, finding, width, max_lines)
    } else {
        wrap_status_text(app, readiness(app), width, max_lines)
    }
}

/// Wraps a status text to `width` in the colour of its role, and cuts it down to `max_lines`.
fn wrap_status_text(
    app: &App,
    status: StatusText,
    width: u16,
    max_lines: usize,
) -> Vec<Line<'static>> {
    let lines = wrapped(&status.text, width, app.theme.get(status.role));
    limit_lines(max_lines, lines, width)
}

/// Returns the home screen's status text: why the search for node groups failed, or that it skipped
/// some files. The text is empty if all went well.
fn about_the_search(home: &HomeScreen) -> StatusText {
    if let Some(fault) = &home.scan_error {
        return StatusText::new(format!("✗ {fault}"), StyleRole::Error);
    }
    let text = if home.is_scan_incomplete {
        "Not all files were searched. Start nodesmith in your repository's folder."
    } else {
        ""
    };
    StatusText::new(text, StyleRole::Muted)
}

/// Returns the Review step's status text: the number of errors or, if there are none, of warnings.
/// A number is enough, because that step lists every finding in full. Returns `None` if there are
/// no warnings either, or if another step or the full preview is on screen.
fn counts_in_the_review(app: &App) -> Option<StatusText> {
    if app.form.step != WizardStep::Review || app.shows_preview_alone {
        return None;
    }
    let findings = app.session.findings();
    let count_of = |severity| {
        findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    };

    match (count_of(Severity::Error), count_of(Severity::Warning)) {
        (0, 0) => None,
        (0, warnings) => {
            let text = format!(
                "! You can export, in spite of {}.",
                text::count_with_noun(warnings, "warning")
            );
            Some(StatusText::new(text, StyleRole::Warning))
        }
        (errors, _) => {
            let key = app.keys_in_command_mode().key_for(Action::Choose);
            let number_of_errors = text::count_with_noun(errors, "error");
            let text = format!(
                "✗ {number_of_errors} left to fix. Press {key} on a finding to go to its field."
            );
            Some(StatusText::new(text, StyleRole::Error))
        }
    }
}

fn notice_text(notice: &Notice) -> StatusText {
    match notice {
        Notice::Done(text) => StatusText::new(text, StyleRole::Success),
        Notice::Hint(text) => StatusText::new(text, StyleRole::Muted),
        Notice::Caution(text) => StatusText::new(format!("! {text}"), StyleRole::Warning),
        Notice::Fault(text) => StatusText::new(format!("✗ {text}"), StyleRole::Error),
    }
}

/// Returns the status text for when there is no finding to show: the fields that are still to be
/// answered, the problems in the node group's saved file, or that the preset is ready. It is empty
/// while the syntax check is pending, or while the preset has other errors or warnings.
fn readiness(app: &App) -> StatusText {
    let mut problems = app.session.findings();
    problems.retain(|finding| finding.severity != Severity::Note);

    let missing_fields = labels_of_missing_fields(app, &problems);
    if !missing_fields.is_empty() {
        let text = format!("Still to answer: {}.", missing_fields.join(", "));
        return StatusText::new(text, StyleRole::Muted);
    }

    // A preset is called ready only after it has passed every check.
    if app.session.awaits_syntax_check() || !problems.is_empty() {
        return StatusText::new("", StyleRole::Muted);
    }
    if let Some(status) = problems_in_the_saved_file(app) {
        return status;
    }
    // Neither a group that is edited in its own file nor a base preset is meant to be exported.
    if app.session.group_in_place().is_some() || app.session.is_a_base() {
        return StatusText::new("✓ No errors or warnings.", StyleRole::Success);
    }
    if app.session.export().text.is_empty() {
        let text = "Nothing to export yet: these nodes need only the user data that EKS adds.";
        return StatusText::new(text, StyleRole::Muted);
    }
    StatusText::new("✓ Ready to export.", StyleRole::Success)
}

/// Returns the status text for problems of the node group as it stands on disk: a mistake that
/// nodesmith would correct by writing the group back, or else the number of findings. Returns
/// `None` if there is neither.
fn problems_in_the_saved_file(app: &App) -> Option<StatusText> {
    let group_in_place = app.session.group_in_place();
    if group_in_place.is_some_and(InPlaceGroup::has_a_fault_to_mend) {
        let write_key = app.key_for(Action::Write);
        let text = format!(
            "! The group's file has a mistake. Press {write_key} to preview nodesmith's fix."
        );
        return Some(StatusText::new(text, StyleRole::Warning));
    }

    let findings = app.session.file_findings();
    let worst = findings.first()?;
    let symbol = severity_symbol(worst.severity);
    let number_of_findings = text::count_with_noun(findings.len(), "finding");
    let text = format!(
        "{symbol} The group has {number_of_findings} in its file. See the Review step for details."
    );
    Some(StatusText::new(text, severity_role(worst.severity)))
}

/// Returns the form labels of the fields that `findings` report as missing.
fn labels_of_missing_fields(app: &App, findings: &[&Finding]) -> Vec<String> {
    let mut labels = Vec::new();
    for finding in findings {
        if finding.rule == Rule::MissingValue
            && let Some(path) = finding.key()
        {
            labels.push(label_of(&app.form.path_shown_for(path)));
        }
    }
    labels.dedup();
    labels
}

/// Shows a finding in at most `max_lines`: its message, and below that the advice.
fn finding_lines(app: &App, finding: &Finding, width: u16, max_lines: usize) -> Vec<Line<'static>> {
    let worded = WordedFinding::new(finding, app.keys_now());
    let text_width = width.saturating_sub(SYMBOL_INDENT);

    // The message leaves at least one line to the advice.
    let style = app.theme.severity_style(finding.severity);
    let message_lines = wrapped(&headline(finding, &worded.message), text_width, style);
    let message_lines = limit_lines(max_lines - 1, message_lines, text_width);
    let mut lines = with_leading_symbol(severity_symbol(finding.severity), message_lines);

    let advice = advice_with_fix_key(app, finding, &worded);
    let advice_lines = wrapped(&advice, text_width, app.theme.get(StyleRole::Base));
    let advice_lines = limit_lines(max_lines - lines.len(), advice_lines, text_width);
    lines.extend(indented(SYMBOL_INDENT.into(), advice_lines));

    // The review lists every finding, so it needs no counter.
    if app.form.step != WizardStep::Review
        && let Some(last_line) = lines.last_mut()
    {
        append_findings_counter(app, last_line, width);
    }
    lines
}

/// Adds the number of other findings at the right end of `line`, if there are any and it fits.
fn append_findings_counter(app: &App, line: &mut Line<'static>, width: u16) {
    // One of the findings is already shown in the status lines.
    let other_count = app.visible_findings().len() - 1;
    if other_count == 0 {
        return;
    }

    let counter = format!("  {}: {other_count} more", app.key_for(Action::Findings));
    if let Some(gap) = usize::from(width).checked_sub(line.width() + counter.len()) {
        let muted = app.theme.on_border(StyleRole::Muted);
        line.push_span(Span::styled(" ".repeat(gap) + &counter, muted));
    }
}

/// Returns the finding's advice. If the wizard can make the fix, the advice names the key for that.
pub fn advice_with_fix_key(app: &App, finding: &Finding, worded: &WordedFinding) -> String {
    let fix_key = app.key_for(Action::Fix);
    if fix_key.is_empty() || app.session.document_with_fix(finding).is_none() {
        return worded.advice();
    }
    format!("{} Press {fix_key} to apply it.", worded.advice())
}

/// Prefixes `message` with the label of the finding's field and any line number, as
/// `LABEL, line 2: …`. A message that already starts with its field is returned unchanged.
pub fn headline(finding: &Finding, message: &str) -> String {
    let Some(path) = finding.key() else {
        return message.to_owned();
    };
    if finding.message.starts_with_field(path) {
        return message.to_owned();
    }

    let field = label_of(path);
    match finding.line() {
        Some(line_index) => format!("{field}, line {}: {message}", line_index + 1),
        None => format!("{field}: {message}"),
    }
}
