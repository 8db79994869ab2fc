//! Draws the panes of the Commands step, which has an editor for the script of each stage.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Block;
use unicode_width::UnicodeWidthStr;

use super::draw::{
    BORDER_SIZE, Focus, draw_lines, draw_pane, highlighted, limit_lines, pane, to_u16, truncated,
    with_side_margins, wrapped,
};
use super::{editor, field, help};
use crate::eks::Os;
use crate::finding::Finding;
use crate::preset::{Key, Stage};
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::form::FormRow;
use crate::tui::hits::ClickTarget;
use crate::tui::theme::{StyleRole, severity_symbol};
use crate::tui::typing::OpenFieldEditor;

/// The smallest pane has its two borders and one line.
const MIN_PANE_HEIGHT: u16 = 3;
const MIN_FOCUSED_PANE_HEIGHT: u16 = 5;

const ABOUT_BOTTLEROCKET_SCRIPTS: &str = "This script runs before the kubelet, in a bootstrap container. The host's files are under /.bottlerocket/rootfs.";

/// These are the panes above the form, one for each script. Only the Commands step has any.
pub struct ScriptPanes {
    panes: Vec<ScriptPane>,
}

struct ScriptPane {
    /// This is the position of the script among the rows of the form.
    row_index: usize,
    key: Key,
    wanted_height: u16,
}

impl ScriptPanes {
    /// Collects a pane for each script in the current form, with the height that it wants within
    /// `area`.
    pub fn new(app: &App, area: Rect) -> Self {
        let mut panes = Vec::new();
        for (row_index, row) in app.form.rows.iter().enumerate() {
            if let Some(key) = row.script_key() {
                let has_focus = row_index == app.form.focus;
                panes.push(ScriptPane {
                    row_index,
                    key,
                    wanted_height: wanted_height(app, key, has_focus, area),
                });
            }
        }
        Self { panes }
    }

    /// Returns the number of rows that the panes would like to have in all.
    pub fn height(&self) -> u16 {
        self.panes
            .iter()
            .map(|pane| pane.wanted_height)
            .fold(0, u16::saturating_add)
    }

    /// Draws the script panes at the top of `area`, and returns the area left for the form below
    /// them. `form_height` is the height that the form wants.
    pub fn draw(self, frame: &mut Frame, area: Rect, app: &App, form_height: u16) -> Rect {
        let sharing = self.height_sharing(area, form_height);

        let mut heights = Vec::new();
        for pane in &self.panes {
            let has_focus = pane.row_index == app.form.focus;
            heights.push(match sharing {
                // The scripts share the rows that the form does not need.
                HeightSharing::AllFit => Constraint::Min(pane.wanted_height),
                _ => sharing.height(has_focus, pane.wanted_height, MIN_PANE_HEIGHT),
            });
        }

        // The form comes last in the layout, and shrinks by the same rules as the scripts.
        let form_has_focus = app.form.focused_row().script_key().is_none();
        // A shrunk form keeps two lines, which is one more than a shrunk script.
        let min_form_height = form_height.min(MIN_PANE_HEIGHT + 1);
        heights.push(sharing.height(form_has_focus, form_height, min_form_height));

        let areas = Layout::vertical(heights).split(area);
        for (pane, pane_area) in self.panes.iter().zip(areas.iter()) {
            draw_script_pane(frame, *pane_area, app, pane);
        }
        areas[self.panes.len()]
    }

    /// Decides how the script panes and a form of `form_height` rows share the height of `area`.
    fn height_sharing(&self, area: Rect, form_height: u16) -> HeightSharing {
        let wanted_height = self.height().saturating_add(form_height);
        // With the form there is one more pane than there are scripts. One of them has the focus,
        // and the others can shrink to a single line.
        let shrunk_panes_height = MIN_PANE_HEIGHT * to_u16(self.panes.len());
        // The others are shown only if the focused pane still gets a little more than its minimum.
        let spare_rows = 2;
        let min_height = shrunk_panes_height + MIN_FOCUSED_PANE_HEIGHT + spare_rows;

        if wanted_height <= area.height {
            HeightSharing::AllFit
        } else if min_height <= area.height {
            HeightSharing::OthersShrink
        } else {
            HeightSharing::OnlyFocusedFits
        }
    }
}

/// Says how the panes of a step share its rows.
#[derive(Clone, Copy)]
enum HeightSharing {
    /// Every pane gets the height that it would like.
    AllFit,
    /// The focused pane gets all the rows that the other panes can spare.
    OthersShrink,
    /// The focused pane gets every row.
    OnlyFocusedFits,
}

impl HeightSharing {
    /// Returns the layout constraint for one pane's height. If not all panes fit, the focused pane
    /// takes the rows that are left, and any other shrinks to `min_height` or is hidden.
    fn height(self, has_focus: bool, wanted_height: u16, min_height: u16) -> Constraint {
        match self {
            Self::AllFit => Constraint::Length(wanted_height),
            Self::OthersShrink | Self::OnlyFocusedFits if has_focus => Constraint::Fill(1),
            Self::OthersShrink => Constraint::Length(min_height),
            Self::OnlyFocusedFits => Constraint::Length(0),
        }
    }
}

/// Returns the preferred height, border included, of the pane for the script at `key`. The focused
/// pane grows with its text, and any other shows at most a seventh of the step's height in lines.
fn wanted_height(app: &App, key: Key, has_focus: bool, step_area: Rect) -> u16 {
    let line_count = app.session.document().field_text(key).lines().count();

    if has_focus {
        let min_height = (step_area.height / 4).max(MIN_FOCUSED_PANE_HEIGHT);
        let text_rows = match &app.field_editor {
            // The border and the line numbers take about six columns.
            Some(typing) => field::editor_rows(&typing.editor, step_area.width.saturating_sub(6)),
            None => line_count,
        };
        // The border takes two rows, and one row is left blank below the text.
        return to_u16(text_rows + 3).max(min_height);
    }

    if line_count == 0 {
        // An empty pane has two lines to say what its script is for.
        return MIN_PANE_HEIGHT + 1;
    }
    let max_lines = usize::from(step_area.height / 7).max(1);
    to_u16(line_count.min(max_lines) + usize::from(BORDER_SIZE))
}

/// Draws one script's pane. It shows the editor if the script is being edited, help text if the
/// script is empty, and otherwise the script with line numbers.
fn draw_script_pane(frame: &mut Frame, area: Rect, app: &App, pane: &ScriptPane) {
    let has_focus = pane.row_index == app.form.focus;
    let script = app.session.document().field_text(pane.key);
    let findings = app.findings_at(&pane.key.path());

    let border = script_border(app, pane, area, script.lines().count(), &findings);
    let inner = draw_pane(frame, area, border);

    if has_focus && let Some(typing) = &app.field_editor {
        draw_script_editor(frame, inner, app, pane.key, typing, &findings);
        return;
    }

    app.click_map.add(area, ClickTarget::Row(pane.row_index));
    if script.trim().is_empty() {
        draw_stage_help(frame, inner, app, pane.key);
    } else {
        draw_numbered_script(frame, inner, app, pane.key, &findings);
    }
}

/// Builds the border of a script's pane. Its bottom edge shows the symbol of the worst finding, the
/// length of a script that does not fit, and what Enter does.
fn script_border(
    app: &App,
    script_pane: &ScriptPane,
    area: Rect,
    line_count: usize,
    findings: &[&Finding],
) -> Block<'static> {
    let theme = &app.theme;
    let muted = theme.on_border(StyleRole::Muted);
    let has_focus = script_pane.row_index == app.form.focus;
    let receives_keys = has_focus && app.dialog.is_none();

    // The two corners and a space on each side of the title take four columns.
    let title_width = area.width.saturating_sub(4);
    let title = script_title(app, script_pane.key, has_focus, title_width);
    let mut border = pane(theme, &title, Focus::here_if(receives_keys));

    if let Some(worst) = findings.first() {
        let style = theme
            .on_border(StyleRole::Base)
            .patch(theme.severity_style(worst.severity));
        border = border.title_bottom(Span::styled(
            format!(" {} ", severity_symbol(worst.severity)),
            style,
        ));
    }
    if line_count > border.inner(area).height.into() {
        let length = Span::styled(format!(" {line_count} lines "), muted);
        border = border.title_bottom(length.into_right_aligned_line());
    }
    if receives_keys
        && let Some(typing) = &app.field_editor
        && let Some(hint) = enter_key_hint(app, typing)
    {
        border = border.title_bottom(Span::styled(hint, muted).into_right_aligned_line());
    }
    border
}

/// Returns the title of a script's pane: its label and key and, if it fits in `width`, either the
/// base presets whose scripts run first or what happens when a command fails.
fn script_title(app: &App, key: Key, has_focus: bool, width: u16) -> String {
    let pointer = if has_focus { "▸ " } else { "" };
    let label = key.field().label;
    let path = key.path();
    let remark = match bases_that_run_first(app, key) {
        Some(files) => format!("runs after {files}"),
        None => failure_policy(app, key).to_owned(),
    };
    // The title also says if the script is a template, or has Terraform code in it.
    let kind_suffix = if app.session.document().is_a_template(key) {
        " · template"
    } else if app.session.export().preset.terraform.has_code_at(&path) {
        " · from Terraform"
    } else {
        ""
    };
    let name = format!("{pointer}{label} ({}){kind_suffix}", path.last_key());

    let whole_title = format!("{name} · {remark}");
    if whole_title.width() <= usize::from(width) {
        whole_title
    } else {
        truncated(&name, width)
    }
}

/// Says in a few words what happens when a command of the script at `key` fails.
fn failure_policy(app: &App, key: Key) -> &'static str {
    let commands = &app.session.export().preset.commands;
    if commands.is_plain && key == Key::Pre {
        // A plain script is exported with nothing added, so it handles its own failures.
        "plain, as typed"
    } else if !commands.stops_on_failure() {
        "continues on failure"
    } else if key == Key::Pre {
        // This script runs before the kubelet starts.
        "failure stops the join"
    } else {
        "stops on failure"
    }
}

/// Returns the comma-separated file names of the base presets that also have a script at `key`, or
/// `None` if there are none. Their scripts run first, and have rows in the form below.
fn bases_that_run_first(app: &App, key: Key) -> Option<String> {
    let stage = Stage::containing(&key.path())?;
    let scripts = app.session.export().preset.commands.scripts_of(stage);
    let lineage = &app.session.document().lineage;
    let base_files = scripts.filter_map(|script| lineage.base_file_name(&script.source));

    let list = text::join(base_files, ", ");
    if list.is_empty() { None } else { Some(list) }
}

/// Returns the hint, for a script pane's border, on how to get to the next field. It depends on
/// whether Enter would add a line or move on. Returns `None` for an empty script.
fn enter_key_hint(app: &App, typing: &OpenFieldEditor) -> Option<String> {
    if typing.script_file().is_some() {
        let key = app.key_for(Action::ExternalEditor);
        return Some(format!(" {key} edits the script's file; Enter moves on "));
    }
    if typing.enter_adds_a_line() {
        let key = app.keys_in_command_mode().key_for(Action::NextField);
        return Some(format!(" Enter adds a line; {key} moves on "));
    }
    if typing.editor.widget().is_empty() {
        return None;
    }
    Some(" Type to add a line; Enter moves on ".to_owned())
}

/// Draws the editor of the script at `key`. While the script is empty, help text is shown below the
/// cursor.
fn draw_script_editor(
    frame: &mut Frame,
    area: Rect,
    app: &App,
    key: Key,
    typing: &OpenFieldEditor,
    findings: &[&Finding],
) {
    let is_windows = app.session.export().preset.os == Os::Windows;
    let language = if is_windows { "PowerShell" } else { "bash" };
    let placeholder = format!("Type or paste a {language} script, or press Enter to skip it.");
    editor::draw_script(frame, area, app, typing, &placeholder, findings);

    if typing.editor.widget().is_empty() && area.height > 1 {
        let below_cursor = Rect {
            y: area.y + 1,
            height: area.height - 1,
            ..area
        };
        draw_stage_help(frame, below_cursor, app, key);
    }
}

/// Draws a script that is not being typed, with line numbers and colours.
fn draw_numbered_script(frame: &mut Frame, area: Rect, app: &App, key: Key, findings: &[&Finding]) {
    let script = app.session.document().field_text(key);
    let heredocs = app.session.heredoc_lines(&key.path());
    let digits = script.lines().count().to_string().len();
    let text_width = area.width.saturating_sub(editor::gutter_width(digits));

    // The iterator is lazy, so only the lines in sight are coloured.
    let lines = script.lines().enumerate().map(|(index, text)| {
        let mut line = Line::from(editor::line_number(&app.theme, index, digits, findings));
        let text = truncated(text, text_width);
        if heredocs.contains(index) {
            line.push_span(Span::styled(text, app.theme.get(StyleRole::String)));
        } else {
            line.extend(highlighted(&app.theme, &text));
        }
        line
    });
    draw_lines(frame, area, lines);
}

/// Draws the help text for the empty script at `key`: what the script is for, or why this preset
/// cannot use it.
fn draw_stage_help(frame: &mut Frame, area: Rect, app: &App, key: Key) {
    let obstacle = app.form.why_unavailable(FormRow::Field(key.into()));
    let is_bottlerocket = app.session.export().preset.os == Os::Bottlerocket;
    let (text, role) = match obstacle {
        Some(reason) => (help::unavailable_notice(app, reason), StyleRole::Warning),
        None if is_bottlerocket => (ABOUT_BOTTLEROCKET_SCRIPTS.to_owned(), StyleRole::Muted),
        None => (app.render_message(key.field().help), StyleRole::Muted),
    };

    let area = with_side_margins(area);
    let lines = wrapped(&text, area.width, app.theme.get(role));
    draw_lines(
        frame,
        area,
        limit_lines(area.height.into(), lines, area.width),
    );
}
