//! Reads a node's log, says why the node did not join, and leads to the line of a preset.

use std::path::Path;

use anyhow::Result;

use crate::diagnose::{self, Diagnosis, Logs, NodeState};
use crate::export;
use crate::finding::Rule;
use crate::preset::locate::{LocatedFinding, locate};
use crate::preset::{Document, PresetSource};
use crate::repository::RowKind;
use crate::syntax::text;
use crate::system::files;
use crate::tui::app::App;
use crate::tui::dialog::{Menu, MenuCommand, MenuItem};
use crate::tui::home_screen::HomeRow;
use crate::tui::keys::KeyMapInMode;
use crate::tui::page::{self, PageLine};
use crate::tui::pending_write::list_names;

/// A file with one of these extensions is never taken for a log.
const CODE_EXTENSIONS: [&str; 7] = ["tf", "tofu", "hcl", "yaml", "yml", "toml", "sh"];

/// A place in a preset that may have caused the failure.
struct SuspectedCause {
    located: LocatedFinding,
    open_command: MenuCommand,
    /// The place is one line of a script, and not a whole field.
    is_a_script_line: bool,
    /// These presets have the place, themselves or through a base.
    preset_names: Vec<String>,
}

/// Says whether `path` is a file that reads like a node's log, and has no extension of source code.
pub fn is_a_log_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let is_code = CODE_EXTENSIONS.iter().any(|known| extension == *known);
    !is_code
        && path.is_file()
        && files::read_text(path).is_ok_and(|text| diagnose::looks_like_a_log(&text))
}

/// Shows the diagnosis of a node's log that was pasted.
pub fn diagnose_pasted_log(app: &mut App, pasted: &str) {
    let mut logs = Logs::default();
    match logs.add("the log", &mut text::unix_lines(pasted).as_bytes()) {
        Ok(()) => show_diagnosis(app, &logs),
        Err(error) => app.report_error(&error),
    }
}

/// Shows the diagnosis of the log, the archive or the folder of logs at `path`. Fails if one of the
/// files cannot be read, or if there is no log.
pub fn diagnose_logs_at(app: &mut App, path: &Path) -> Result<()> {
    let mut logs = Logs::default();
    if let Some(error) = logs.add_path(path).into_iter().next() {
        return Err(error);
    }
    logs.require_a_log()?;
    show_diagnosis(app, &logs);
    Ok(())
}

/// Shows what a node's logs say about why it did not join its cluster. If presets on the home
/// screen may have caused the failure, this shows a menu that leads to the suspected lines.
fn show_diagnosis(app: &mut App, logs: &Logs) {
    app.home_screen.wait_for_rows();
    let diagnosis = logs.diagnose(None);
    let title = title_of(&diagnosis);
    let whole_diagnosis = lines_of(&diagnosis.findings, app.keys_in_command_mode());

    let suspects = suspects(app, &diagnosis);
    if suspects.is_empty() {
        app.show_page(title, whole_diagnosis);
        return;
    }

    let mut items: Vec<_> = suspects
        .into_iter()
        .map(|suspect| suspect.into_item(app))
        .collect();
    // The menu's introduction shows only the first finding, so any others need a page.
    if diagnosis.findings.len() > 1 {
        items.push(MenuItem::new(
            "Read the whole diagnosis",
            "",
            MenuCommand::ShowPage(title, whole_diagnosis),
        ));
    }
    // There are suspects only if the diagnosis has a cause, which is its first finding.
    let first_finding = &diagnosis.findings[..1];
    app.show_menu(Menu {
        introduction: lines_of(first_finding, app.keys_in_command_mode()),
        ..Menu::new(title, items)
    });
}

/// Returns the title for the diagnosis of a node's logs.
fn title_of(diagnosis: &Diagnosis) -> &'static str {
    match diagnosis.state {
        NodeState::NotReady if diagnosis.has_a_cause() => "Why the node is not Ready",
        _ if diagnosis.has_a_cause() => "Why the node did not join",
        NodeState::Ready => "The node joined and became Ready",
        NodeState::Registered => "The node registered",
        _ => "The log shows no cause that nodesmith knows",
    }
}

/// Returns the page's lines for the findings of a diagnosis, each with its place in the log.
fn lines_of(findings: &[LocatedFinding], keys: KeyMapInMode) -> Vec<PageLine> {
    let mut lines = Vec::new();
    for located in findings {
        // A note on how far the boot got names no cause, so no line of the log is blamed for it.
        let place = match located.finding.line() {
            Some(index) if located.finding.rule != Rule::BootProgress => {
                format!("Line {} of {}: ", index + 1, located.file)
            }
            _ => String::new(),
        };
        lines.extend(page::finding_lines(located, &place, keys));
        lines.push(PageLine::Blank);
    }
    lines
}

/// Returns the places in the home screen's presets that may have caused the diagnosed failure. A
/// log does not name its preset, so there may be several. The selected row's place comes first.
fn suspects(app: &App, diagnosis: &Diagnosis) -> Vec<SuspectedCause> {
    let home = &app.home_screen;
    let rows = home.selected_row().into_iter().chain(home.shown_rows());

    let mut suspects = Vec::new();
    for row in rows {
        if let Some(suspect) = SuspectedCause::in_row(row, diagnosis) {
            let preset_name = row.place.trim_end_matches(".toml").to_owned();
            add_suspect(&mut suspects, suspect, preset_name);
        }
    }

    // A script can fail only on a line that holds a command. If any suspect is such a line, the
    // others (blank lines, comments and whole fields) are poorer guesses, and are dropped.
    if suspects.iter().any(SuspectedCause::is_a_command) {
        suspects.retain(SuspectedCause::is_a_command);
    }
    suspects
}

/// Adds `suspect`, a place that may have caused a failure in the preset `preset_name`, to the list.
/// Presets that share a base or a script file can lead to the same place, which is then listed
/// once, with all their names.
fn add_suspect(
    suspects: &mut Vec<SuspectedCause>,
    mut suspect: SuspectedCause,
    preset_name: String,
) {
    let same_place = suspects
        .iter_mut()
        .find(|known| known.located.identity() == suspect.located.identity());

    if let Some(known) = same_place {
        if !known.preset_names.contains(&preset_name) {
            known.preset_names.push(preset_name);
        }
    } else {
        suspect.preset_names.push(preset_name);
        suspects.push(suspect);
    }
}

impl SuspectedCause {
    /// Finds the place in the row's preset that may have caused the diagnosed failure. Returns
    /// `None` if the row is not a preset, is for another OS than the log, or has no such place.
    fn in_row(row: &HomeRow, diagnosis: &Diagnosis) -> Option<Self> {
        let found = row.inventory_row.as_ref()?;
        let runs_another_os = diagnosis.os.is_some() && diagnosis.os != found.group.os;
        if found.kind != RowKind::Preset || runs_another_os {
            return None;
        }
        Self::in_preset(found.document.as_ref()?, diagnosis)
    }

    /// Finds the place in the preset `document` that may have caused the diagnosed failure, and the
    /// way to open it. Returns `None` if nothing in the preset fits.
    fn in_preset(document: &Document, diagnosis: &Diagnosis) -> Option<Self> {
        let preset = export::export_without_linting(document).preset;
        let finding = diagnose::suggest_edit(diagnosis, &preset, document)?;

        // `locate` works out the file and the line that the finding's value was written in.
        let source = PresetSource::read(document.origin.file.as_ref()?).ok()?;
        let findings = std::slice::from_ref(&finding);
        let located = locate(findings, &source, &document.lineage, &[]).pop()?;

        // The field may be set by a base preset, and not by this one. `key_path` is its path in
        // the preset that sets it.
        let (base, key_path) = document.lineage.where_written(finding.key()?);
        let preset_with_the_field = base.map_or(source.origin, |base| base.source.origin.clone());

        // A preset opens in the wizard, and a separate script file opens in `$EDITOR`.
        let is_in_a_preset = located.file == preset_with_the_field.label();
        let open_command = if is_in_a_preset {
            MenuCommand::OpenPresetAt(preset_with_the_field, key_path, finding.line())
        } else {
            let line_number = located.finding.line().map(|index| index + 1);
            MenuCommand::EditFile(located.file.clone().into(), line_number)
        };

        Some(Self {
            located,
            open_command,
            is_a_script_line: finding.line().is_some(),
            preset_names: Vec::new(),
        })
    }

    /// Says whether the suspected place is a script line that is neither blank nor a comment.
    fn is_a_command(&self) -> bool {
        let line = self.quoted_line();
        self.is_a_script_line && !line.is_empty() && !line.starts_with('#')
    }

    /// Returns the trimmed text of the suspected line, or an empty string if the finding quotes
    /// none.
    fn quoted_line(&self) -> String {
        let place = self.located.finding.place();
        place
            .map(|place| place.line_for_display().trim().to_owned())
            .unwrap_or_default()
    }

    /// Makes the menu item that leads to the suspected place.
    fn into_item(self, app: &App) -> MenuItem {
        let finding = &self.located.finding;
        let file = app.home_screen.path_from_folder(&self.located.file);
        let place = format!("{file}:{}", finding.line().unwrap_or(0) + 1);
        let label = match self.open_command {
            MenuCommand::EditFile(..) => format!("Open {place} in $EDITOR"),
            _ => format!("Go to {place}"),
        };
        let help = format!(
            "If the node came from {}, {}.",
            list_names(&self.preset_names),
            finding.message
        );
        MenuItem::new(label, self.quoted_line(), self.open_command).with_help(help)
    }
}
