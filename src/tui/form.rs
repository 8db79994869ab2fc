//! Works out the rows of the step that is on screen, and which of them has the focus.
//!
//! The rows are listed anew after each change of the preset. `candidates` lists every [`FormRow`]
//! that the step can have. [`Form`] then puts each row in a section: in plain sight, among the
//! optional fields, or among those that this preset cannot use. For that, `relevance` says which
//! fields are usual, and `probe` finds what would be refused by trying an export.
//!
//! `choices` lists the values of a field that is picked and not typed. `content` does the same for
//! the row that says where a file's content comes from, and `offers` adds the rows that depend on
//! the instance types.

mod candidates;
mod choices;
mod content;
mod offers;
mod probe;
mod relevance;
mod row;

pub use choices::{Choices, TARGETS, family_of};
pub use offers::SuggestedSetting;
pub use probe::why_value_refused;
pub use relevance::is_set;
pub use row::FormRow;

use std::cell::Cell;

use super::action::Action;
use super::session::Session;
use super::step::WizardStep;
use crate::finding::{Choice, Finding, KeyPath, Message, Severity};
use crate::preset::{Document, FieldAddress, FieldScope, SetupItem, Stage};

pub struct Form {
    pub step: WizardStep,
    /// While this is set, the fields of this set-up item replace the Set-up step's list.
    pub open_item: Option<SetupItem>,
    /// This field gives the open file or archive its content. The field may still be empty.
    pub content_source: Option<FieldAddress>,
    /// A form always has at least one row.
    pub rows: Vec<FormRow>,
    /// This is the index of the focused row in `rows`.
    pub focus: usize,
    /// This is the first line in sight. The view changes it to keep the focus in sight.
    pub first_visible_line: Cell<usize>,
    /// These are the optional fields behind [`FormRow::OptionalFieldsToggle`]. While they are
    /// shown, a field that gets a value stays among them.
    pub optional_rows: Vec<FormRow>,
    pub shows_optional_rows: bool,
    /// These are the rows behind [`FormRow::UnavailableFieldsToggle`], which this preset cannot
    /// use.
    pub unavailable_rows: Vec<FormRow>,
    /// Says whether the form lists why each unavailable row cannot be used.
    pub shows_why_unavailable: bool,
    /// Says whether the form of the focused set-up item has just been finished. Enter then goes on,
    /// and does not open that form again.
    pub has_just_closed_item: bool,
    probe_results: probe::ProbeResults,
}

/// Says where a form puts a row.
enum FormSection {
    InSight,
    /// The row is behind [`FormRow::OptionalFieldsToggle`].
    Optional,
    /// The row is behind [`FormRow::UnavailableFieldsToggle`].
    Unavailable,
    /// The form does not mention the row at all.
    Omitted,
}

impl Form {
    /// Returns a placeholder form whose only row is a blank heading, because a form must never be
    /// empty. [`Self::refresh`] fills in the real rows.
    pub fn without_rows(step: WizardStep) -> Self {
        Self {
            step,
            open_item: None,
            content_source: None,
            rows: vec![FormRow::Heading("")],
            focus: 0,
            first_visible_line: Cell::new(0),
            optional_rows: Vec::new(),
            shows_optional_rows: false,
            unavailable_rows: Vec::new(),
            shows_why_unavailable: false,
            has_just_closed_item: false,
            probe_results: probe::ProbeResults::default(),
        }
    }

    /// Builds the form of a step, or of the set-up item `open_item`. The focus goes to
    /// `wanted_row`, which is shown even if it is optional. Without such a row, it goes to the
    /// first input row or, in the Review step, to the first error or button.
    pub fn new(
        step: WizardStep,
        open_item: Option<SetupItem>,
        wanted_row: Option<FormRow>,
        session: &Session,
    ) -> Self {
        // `refresh` never hides the focused row, so starting with `wanted_row` as the only row
        // makes it visible and keeps the focus on it.
        let mut form = Self {
            open_item,
            // If the wanted field is a source of a file's content, such as its URL, it becomes the
            // chosen one. `refresh` discards any other field.
            content_source: wanted_row.and_then(FormRow::address),
            rows: vec![wanted_row.unwrap_or(FormRow::Heading(""))],
            ..Self::without_rows(step)
        };
        form.refresh(session);

        if Some(form.focused_row()) != wanted_row {
            form.focus = form.starting_row(session).unwrap_or(0);
        }
        form
    }

    /// Returns the index of the row that gets the focus when the form opens. In the Review step
    /// that is the first error, or else the first button. In any other step it is the first input
    /// row, or else the Continue button.
    fn starting_row(&self, session: &Session) -> Option<usize> {
        if self.step != WizardStep::Review {
            return self.rows.iter().position(|row| row.is_stop_for_enter());
        }
        self.rows.iter().position(|row| {
            row.is_border_button() || row.finding(session).is_some_and(Finding::is_error)
        })
    }

    /// Returns the row that has the focus.
    pub fn focused_row(&self) -> FormRow {
        self.rows[self.focus]
    }

    /// Says whether the focus is on a file's "Content from" selector.
    pub fn is_on_content_selector(&self) -> bool {
        matches!(self.focused_row(), FormRow::ContentFrom(_))
    }

    /// Rebuilds the form's rows from the current preset, sorting them into visible, optional and
    /// unavailable ones. The focus stays on the same row if that row still exists.
    pub fn refresh(&mut self, session: &Session) {
        // A set-up item, such as a file, has its own form, which is shown in place of the step's.
        self.refresh_open_item(session.document());

        let candidates = match self.open_item {
            Some(item) => {
                candidates::rows_of_setup_item(item, self.content_source, session.document())
            }
            None => candidates::rows_of_step(self.step, session),
        };
        // Trial exports show which rows the preset's OS, AMI mode or target rules out.
        self.probe_results.refresh(&candidates, session);

        let mut rows = self.set_aside_hidden_rows(candidates, session);

        // A heading is dropped if no row is left below it.
        rows.pop_if(|row| matches!(row, FormRow::Heading(_)));
        rows.extend(self.bottom_rows(session));
        self.focus = self.focus_among(&rows);
        self.rows = rows;
    }

    /// Sorts `candidates` into the form's sections. Stores the optional and the unavailable rows in
    /// the form, and returns the visible ones.
    fn set_aside_hidden_rows(
        &mut self,
        candidates: Vec<FormRow>,
        session: &Session,
    ) -> Vec<FormRow> {
        let mut visible = Vec::new();
        let mut optional = Vec::new();
        let mut unavailable = Vec::new();
        for row in candidates {
            match self.section_for(row, session) {
                FormSection::InSight => visible.push(row),
                FormSection::Optional => optional.push(row),
                FormSection::Unavailable => unavailable.push(row),
                FormSection::Omitted => {}
            }
        }

        // The cluster's fields go last, because the node group's sizes and capacity type are
        // changed more often.
        optional.sort_by_key(|row| {
            row.address()
                .is_some_and(|address| address.scope() == FieldScope::Cluster)
        });
        self.optional_rows = optional;
        self.unavailable_rows = unavailable;
        visible
    }

    /// Closes the form of the open set-up item if the item has been removed from the preset, for
    /// example by an undo. Then updates `content_source`, the field that supplies an open file's or
    /// archive's content.
    fn refresh_open_item(&mut self, document: &Document) {
        // A recipe (a ready-made item, such as the HTTP proxy) stays open, because its form is
        // shown even while the preset has none of its keys.
        if let Some(item) = self.open_item
            && !matches!(item, SetupItem::Recipe(_))
            && !document.has_setup_item(item)
        {
            self.open_item = None;
        }

        // `active_source` returns `None` for an item that is neither a file nor an archive.
        self.content_source = match self.open_item {
            Some(item) => content::active_source(item, self.content_source, document),
            None => None,
        };
    }

    /// Returns the rows at the bottom of the form: the toggle for the optional fields (and those
    /// fields, if shown), the toggle for the unavailable fields, and the buttons.
    fn bottom_rows(&self, session: &Session) -> Vec<FormRow> {
        let mut rows = Vec::new();
        if !self.optional_rows.is_empty() {
            rows.push(FormRow::OptionalFieldsToggle);
        }
        if self.shows_optional_rows {
            rows.extend(&self.optional_rows);
        }
        if !self.unavailable_rows.is_empty() {
            rows.push(FormRow::UnavailableFieldsToggle);
        }

        if self.step != WizardStep::Review {
            rows.push(FormRow::Continue);
            return rows;
        }

        // A group that is edited directly in its own file is only written back there, and a base
        // preset describes no group.
        let has_no_export_to_copy = session.group_in_place().is_some() || session.is_a_base();
        // The likeliest action comes first. That is Write if there is already a file to write.
        if has_no_export_to_copy {
            rows.extend([Action::Write, Action::Save].map(FormRow::DeliveryButton));
        } else if session.export().preset.export.destination.is_some() {
            rows.extend([Action::Write, Action::Copy, Action::Save].map(FormRow::DeliveryButton));
        } else {
            rows.extend([Action::Copy, Action::Write, Action::Save].map(FormRow::DeliveryButton));
        }
        rows
    }

    /// Returns the index that the focus should have in `new_rows`. That is the same row as now if
    /// it still exists, or else the next focusable row, or else the last row.
    fn focus_among(&self, new_rows: &[FormRow]) -> usize {
        let focused_row = self.focused_row();
        if let Some(index) = new_rows.iter().position(|row| *row == focused_row) {
            return index;
        }
        (self.focus..new_rows.len())
            .find(|index| new_rows[*index].is_focusable())
            .unwrap_or(new_rows.len() - 1)
    }

    /// Returns the path of the form field that should display a finding about `path`.
    ///
    /// This is usually `path` itself. But a file's content can come from one of several keys
    /// (`content`, `url`, …), and the form shows only the chosen one, so a finding about any of
    /// them maps to that one.
    pub fn path_shown_for(&self, path: &KeyPath) -> KeyPath {
        // `content_source` is set only while the form of a file or an archive is open.
        if let Some(item) = self.open_item
            && let Some(chosen_source) = self.content_source
        {
            let sources = content::source_addresses(item);
            if sources.iter().any(|source| source.path() == *path) {
                return chosen_source.path();
            }
        }
        path.clone()
    }

    /// Returns the options of a row whose value is picked from a list. Returns `None` for a text
    /// field, and for a row that has no value.
    pub fn choices(&self, row: FormRow, document: &Document) -> Option<Choices> {
        if let FormRow::ContentFrom(item) = row {
            return Some(content::source_choices(item, self.content_source));
        }
        if let FormRow::SuggestedSetting(offer) = row {
            return Some(Choices::yes_or_no(offer.is_set_in(document)));
        }
        if row.text_field_address().is_some() {
            return None;
        }
        row.address()
            .map(|address| Choices::for_field(address, document))
    }

    /// Decides whether `row` is visible, folded away as optional, listed as unavailable, or left
    /// out.
    fn section_for(&self, row: FormRow, session: &Session) -> FormSection {
        if let FormRow::Field(address) = row {
            return self.section_for_field(address, session);
        }

        // Only fields can be optional. Any other row is visible unless the preset cannot use it.
        match self.why_unavailable(row) {
            // An offer only suggests a setting, such as a GPU taint, so one that cannot be used is
            // not worth listing.
            Some(_) if matches!(row, FormRow::SuggestedSetting(_)) => FormSection::Omitted,
            Some(_) => FormSection::Unavailable,
            None => FormSection::InSight,
        }
    }

    /// Decides whether the field at `address` is visible, folded away as optional, listed as
    /// unavailable, or left out. The first case that applies wins.
    fn section_for_field(&self, address: FieldAddress, session: &Session) -> FormSection {
        let row = FormRow::Field(address);
        let preset = &session.export().preset;
        let has_focus = row == self.focused_row();
        // This is the field, such as a URL, from which the open file or archive gets its content.
        let is_chosen_source = Some(address) == self.content_source;
        // An optional field does not jump to another section when the operator fills it in.
        let is_shown_as_optional = self.shows_optional_rows && self.optional_rows.contains(&row);
        // An optional script is drawn in its own pane, so once revealed it counts as a visible row.
        let is_revealed_script = self.shows_optional_rows && row.script_key().is_some();

        if lists_only_inherited_scripts(address, session) && !has_focus {
            FormSection::Omitted
        } else if is_shown_as_optional {
            FormSection::Optional
        } else if has_focus || is_chosen_source || is_set_or_has_a_problem(address, session) {
            // This holds even if the export cannot use the field, so that it can be cleared.
            FormSection::InSight
        } else if relevance::is_for_another_target(address, preset.export.target)
            || self.is_off_switch_of_open_item(address)
        {
            FormSection::Omitted
        } else if self.why_unavailable(row).is_some() {
            FormSection::Unavailable
        } else if relevance::is_commonly_set(address, preset) || is_revealed_script {
            FormSection::InSight
        } else {
            FormSection::Optional
        }
    }

    /// Says whether `address` is the field that switches the open set-up item off. The operator
    /// does that in the Set-up list, so the item's form needs no row for it.
    fn is_off_switch_of_open_item(&self, address: FieldAddress) -> bool {
        let Some(item) = self.open_item else {
            return false;
        };
        item.off_switch() == address
    }

    /// Shows the optional fields if they are hidden, and hides them if they are shown.
    pub fn toggle_optional_rows(&mut self) {
        self.shows_optional_rows = !self.shows_optional_rows;
        // The next `refresh` keeps shown optional rows in their section. Scripts are taken out of
        // it, because a revealed script is drawn in its own pane above the form.
        self.optional_rows.retain(|row| row.script_key().is_none());
    }

    /// Returns why the preset's OS, AMI mode or target rules out `row`, or `None` if it can be
    /// used.
    pub fn why_unavailable(&self, row: FormRow) -> Option<&Message> {
        self.probe_results.reason(row, None)
    }

    /// Returns why `answer` to this step's question (the target, the OS or the AMI mode) would make
    /// the export fail, or `None` if it would not.
    pub fn why_answer_unavailable(&self, answer: &Choice) -> Option<&Message> {
        let question = FormRow::Question(self.step.question()?);
        self.probe_results.reason(question, Some(answer.id))
    }
}

/// Says whether `address` is a list of scripts that run before a stage's main script, and this
/// preset adds nothing to what it inherits there from base presets. Such a field needs no row,
/// because each of those scripts has a row of its own.
fn lists_only_inherited_scripts(address: FieldAddress, session: &Session) -> bool {
    let lists_earlier_scripts =
        matches!(address, FieldAddress::Key(key) if Stage::is_key_of_preceding_scripts(key));
    lists_earlier_scripts && session.unmerged_document().field_text(address).is_empty()
}

/// Says whether the field holds a value other than its default, or has an error or a warning.
fn is_set_or_has_a_problem(address: FieldAddress, session: &Session) -> bool {
    if relevance::is_set(address, session.document()) {
        return true;
    }

    let path = address.path();
    let findings = &session.export().findings;
    findings
        .iter()
        .any(|finding| finding.severity != Severity::Note && finding.is_about(&path))
}
