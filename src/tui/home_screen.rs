//! The state of the home screen, which lists the groups and presets of a folder.
//!
//! `scan` searches the folder on another thread. `rows` makes the list from what it has found so
//! far, and from the drafts and the saved presets. `details` writes the pane about the selected
//! row, and `trial` works out what another Kubernetes version would break.

pub mod details;
mod rows;
mod scan;
mod trial;
pub mod vocabulary;

pub use rows::{HomeRow, Section};
pub use trial::KubernetesTrial;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::page::PageScroll;
use super::session::Session;
use crate::eks::{Kubernetes, Os};
use crate::preset::locate::LocatedFinding;
use crate::repository::{InventoryRow, RowKind, SyncStatus, SyncSummary};
use crate::system::files::{self, FileReach};
use crate::system::home::Home;
use details::DetailPart;
use rows::{LibraryRows, RowId};
use scan::{Scan, ScanResult};

#[derive(Default)]
pub struct HomeScreen {
    pub folder: PathBuf,
    rows: Vec<HomeRow>,
    /// These are the indices of the rows that pass the filter and the trial.
    shown_indices: Vec<usize>,
    /// This index counts only the rows that are shown.
    pub selected: usize,
    /// The selection goes to this preset's row as soon as the scan has found it.
    awaited_preset: Option<PathBuf>,
    marked: HashSet<RowId>,
    /// This is the first line of the list in sight. The view changes it to follow the selection.
    pub first_visible_line: Cell<usize>,
    /// The view had room for this many lines of the list in the last frame.
    pub height: Cell<usize>,
    pub filter: String,
    pub is_typing_filter: bool,
    /// The pane about the selected row starts with this part.
    pub selected_detail_tab: DetailPart,
    pub detail_scroll: PageScroll,
    /// While this is set, the arrows move among the findings of the selected row.
    pub selected_finding: Option<usize>,
    pub kubernetes_trial: Option<KubernetesTrial>,
    pub scan: Option<Scan>,
    /// Only the files nearest to the top of the folder were searched.
    pub is_scan_incomplete: bool,
    /// This says why the last scan failed.
    pub scan_error: Option<String>,
    library: LibraryRows,
    inventory_rows: Vec<Rc<InventoryRow>>,
    /// These are keyed by the resolved path of each preset. They are `None` until they are known.
    sync_statuses: Option<HashMap<PathBuf, SyncSummary>>,
}

impl HomeScreen {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            ..Self::default()
        }
    }

    /// Lists the drafts and the saved presets anew, and starts to search the folder. The rows of
    /// the last search stay until the new ones arrive.
    pub fn refresh(&mut self, home: &Home, session: &Session, reach: FileReach) {
        self.library = LibraryRows::list(home, session);
        self.sync_statuses = None;
        self.scan_error = None;

        let mut folders = vec![self.folder.clone()];
        if home.presets().folder().is_dir() {
            folders.push(home.presets().folder().to_owned());
        }
        let version_to_try = self.kubernetes_trial.as_ref().map(|trial| trial.version);
        match Scan::start(folders, session.sync_options(), reach, version_to_try) {
            Ok(scan) => self.scan = Some(scan),
            Err(error) => self.scan_error = Some(format!("cannot search the folder: {error}")),
        }
        self.rebuild_rows();
    }

    /// Takes in what the background search of the folder has found since the last call, without
    /// waiting.
    pub fn receive_scan_results(&mut self) {
        self.wait_for_scan(Duration::ZERO);
    }

    /// Waits for the background search of the folder if that has delivered no rows yet, so that a
    /// key pressed right after the start has rows to act on. Gives up if the search sends nothing
    /// for two seconds.
    pub fn wait_for_rows(&mut self) {
        if self.inventory_rows.is_empty() {
            self.wait_for_scan(Duration::from_secs(2));
        }
    }

    /// Applies the results of the background search of the folder as they arrive, until it ends or
    /// is silent for longer than `patience`.
    pub fn wait_for_scan(&mut self, patience: Duration) {
        while let Some(result) = self.scan.as_ref().and_then(|scan| scan.next(patience)) {
            match result {
                ScanResult::Rows(inventory) => {
                    self.is_scan_incomplete = inventory.is_incomplete;
                    self.inventory_rows = inventory.rows.into_iter().map(Rc::new).collect();
                    self.rebuild_rows();
                }
                ScanResult::RowsOnTriedVersion(inventory) => {
                    if let Some(trial) = &mut self.kubernetes_trial {
                        trial.record_new_findings(&self.inventory_rows, inventory);
                    }
                    self.apply_filter();
                }
                ScanResult::SyncStatuses(standings) => {
                    self.sync_statuses = Some(standings);
                    self.apply_filter();
                }
                ScanResult::Failed(fault) => self.scan_error = Some(fault),
                ScanResult::Ended => self.scan = None,
            }
        }
    }

    /// Rebuilds the list from the drafts, the presets and what the search has found. The same row
    /// stays selected.
    fn rebuild_rows(&mut self) {
        let selected_id = self.selected_row().map(|row| row.id.clone());
        self.rows = self
            .library
            .with_found_rows(&self.inventory_rows, &self.folder);
        self.show_matching_rows(selected_id);

        // A preset may be waiting to be selected because the search had not found it yet. If it is
        // still missing, `select_preset` puts it back in `awaited_preset`.
        if let Some(path) = self.awaited_preset.take() {
            self.select_preset(&path);
        }
    }

    /// Shows the rows that pass the filter, and keeps the selection on its row if that is among
    /// them.
    pub fn apply_filter(&mut self) {
        let selected_id = self.selected_row().map(|row| row.id.clone());
        self.show_matching_rows(selected_id);
    }

    /// Works out which rows pass the filter, and selects the row with `id_to_select`. If that row
    /// is not shown, the selection keeps its position in the list.
    fn show_matching_rows(&mut self, id_to_select: Option<RowId>) {
        let filter = self.filter.to_lowercase();
        let indices = 0..self.rows.len();
        self.shown_indices = indices
            .filter(|index| self.passes_filter(&self.rows[*index], &filter))
            .collect();

        let position = self
            .shown_rows()
            .position(|row| Some(&row.id) == id_to_select.as_ref());
        match position {
            Some(position) => self.selected = position,
            None => self.select(self.selected),
        }
        // The selected finding may be gone, if the row's findings have changed.
        if self.selected_finding.is_some() && self.current_finding().is_none() {
            self.selected_finding = None;
        }
    }

    /// Says whether to show the row, which must have every word of the lower-case `filter`. While
    /// another Kubernetes version is being tried, the row must also have a finding that this
    /// version would add.
    fn passes_filter(&self, row: &HomeRow, filter: &str) -> bool {
        if self.kubernetes_trial.is_some() && self.findings_of(row).is_empty() {
            return false;
        }
        if filter.is_empty() {
            return true;
        }

        // The effect of applying the preset, such as "rolls the nodes", can be searched for too.
        let (applying, _) = details::applying_column(self, row);
        let searched = format!("{} {applying}", row.searched_text);
        filter.split_whitespace().all(|word| match word {
            // As a substring, this word would match AL2023 too, so it is compared with the OS.
            "al2" => row.os == Os::Al2.name(),
            _ => searched.contains(word),
        })
    }

    /// Changes the filter, and selects the first row that passes it. If the filter is then empty,
    /// the same row stays selected, so that the operator can filter for a row and then clear the
    /// filter without losing that row.
    pub fn edit_filter(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.filter);
        self.apply_filter();
        if !self.filter.is_empty() {
            self.select(0);
        }
    }

    /// Starts to show what would newly break on Kubernetes `version`, or stops if that is `None`.
    /// The next scan of the folder does the checking.
    pub fn set_kubernetes_trial(&mut self, version: Option<Kubernetes>) {
        self.kubernetes_trial = version.map(KubernetesTrial::new);
        // The details pane goes to the findings, where the result of a trial appears.
        self.selected_detail_tab = DetailPart::Findings;
        // During a trial, only the rows with new findings pass the filter.
        self.apply_filter();
    }

    pub fn all_rows(&self) -> &[HomeRow] {
        &self.rows
    }

    pub fn shown_rows(&self) -> impl ExactSizeIterator<Item = &HomeRow> {
        self.shown_indices.iter().map(|index| &self.rows[*index])
    }

    pub fn selected_row(&self) -> Option<&HomeRow> {
        self.rows.get(*self.shown_indices.get(self.selected)?)
    }

    /// Selects the shown row at `position`, or the last one if there are fewer.
    pub fn select(&mut self, position: usize) {
        self.selected = position.min(self.shown_indices.len().saturating_sub(1));
        self.selected_finding = None;
        self.detail_scroll.first_visible_line.set(0);
    }

    /// Moves the selection down by `offset` rows, or up if that is negative.
    pub fn move_selection(&mut self, offset: isize) {
        // Once the operator moves, a preset that the search finds later must not take the
        // selection.
        self.awaited_preset = None;
        self.select(self.selected.saturating_add_signed(offset));
    }

    /// Selects the row of the preset in `file`, now or once the scan has found it.
    pub fn select_preset(&mut self, file: &Path) {
        let path = files::resolved(file);
        let id = RowId::of_file(&path);
        let position = self.shown_rows().position(|row| row.id == id);
        match position {
            Some(position) => self.select(position),
            None => self.awaited_preset = Some(path),
        }
    }

    /// Selects the row that leads back to the unsaved work in the wizard, if it is shown.
    pub fn select_open_work(&mut self) {
        let position = self.shown_rows().position(HomeRow::is_the_open_work);
        if let Some(position) = position {
            self.select(position);
        }
    }

    pub fn is_marked(&self, row: &HomeRow) -> bool {
        self.marked.contains(&row.id)
    }

    pub fn marked_rows(&self) -> impl Iterator<Item = &HomeRow> {
        self.rows.iter().filter(|row| self.is_marked(row))
    }

    /// Marks or unmarks the selected row for an action on several rows, such as a sync. Returns
    /// whether it did so. Only a row that the search of the folder found can be marked, so a draft
    /// cannot.
    pub fn toggle_mark(&mut self) -> bool {
        let Some(row) = self
            .selected_row()
            .filter(|row| row.inventory_row.is_some())
        else {
            return false;
        };
        let id = row.id.clone();
        if !self.marked.remove(&id) {
            self.marked.insert(id);
        }
        true
    }

    /// Marks every group that is shown. If they all are marked already, it clears the marks.
    pub fn toggle_all_marks(&mut self) {
        let ids: HashSet<_> = self.shown_groups().map(|row| row.id.clone()).collect();
        if ids.is_subset(&self.marked) {
            self.clear_marks();
        } else {
            self.marked.extend(ids);
        }
    }

    pub fn clear_marks(&mut self) {
        self.marked.clear();
    }

    fn shown_groups(&self) -> impl Iterator<Item = &HomeRow> {
        self.shown_rows()
            .filter(|row| row.section == Section::Groups)
    }

    /// Returns the rows that a sync or a migration should act on: the marked ones, or else the
    /// selected one. If no row is selected, or a command such as "New node group" is, it returns
    /// every group that is shown. Rows that the search of the folder did not find, such as drafts,
    /// are left out.
    pub fn rows_to_act_on(&self) -> Vec<Rc<InventoryRow>> {
        let mut rows: Vec<_> = self.marked_rows().collect();
        if rows.is_empty() {
            rows = match self.selected_row() {
                Some(row) if row.section != Section::Start => vec![row],
                _ => self.shown_groups().collect(),
            };
        }
        rows.iter()
            .filter_map(|row| row.inventory_row.clone())
            .collect()
    }

    /// Returns the presets that extend `base`, directly or not.
    pub fn presets_extending<'a>(
        &'a self,
        base: &'a InventoryRow,
    ) -> impl Iterator<Item = &'a HomeRow> {
        self.rows.iter().filter(|row| {
            row.inventory_row.as_ref().is_some_and(|found| {
                found.kind == RowKind::Preset && found.bases.contains(&base.path)
            })
        })
    }

    /// Returns the row's findings. While another Kubernetes version is being tried, those are only
    /// the ones that this version would add.
    pub fn findings_of<'a>(&'a self, row: &'a HomeRow) -> &'a [LocatedFinding] {
        match (&row.inventory_row, &self.kubernetes_trial) {
            (None, _) => &[],
            (Some(_), Some(trial)) => trial.new_findings_of(&row.id),
            (Some(found), None) => &found.group.findings,
        }
    }

    /// Returns the selected finding in the pane about the selected row, or `None` if the focus is
    /// not on a finding.
    pub fn current_finding(&self) -> Option<&LocatedFinding> {
        self.findings_of(self.selected_row()?)
            .get(self.selected_finding?)
    }

    /// Returns whether the file that the row's preset writes is up to date, and what a sync would
    /// change. Returns `None` if the row writes no file, or has not been compared with it yet.
    pub fn sync_status_of(&self, row: &HomeRow) -> Option<&SyncSummary> {
        let found = row.inventory_row.as_ref()?;
        self.sync_statuses.as_ref()?.get(&found.path)
    }

    /// Counts the groups whose file differs from what their preset would write.
    pub fn count_out_of_date(&self) -> usize {
        let groups = self
            .rows
            .iter()
            .filter(|row| row.section == Section::Groups);
        groups
            .filter_map(|row| self.sync_status_of(row))
            .filter(|standing| standing.status != SyncStatus::UpToDate)
            .count()
    }

    /// Returns the path of `file` relative to the folder that the home screen lists, or the whole
    /// path if the file lies outside that folder.
    pub fn path_from_folder<'a>(&self, file: &'a str) -> &'a str {
        rows::relative_to(&self.folder, file)
    }
}
