//! The rows of the step that is on screen, and which of them has the focus.

mod choices;
mod content;
mod probe;
mod relevance;
mod row;

pub use choices::{Choices, TARGETS};
pub use probe::obstacle;
pub use relevance::is_set;
pub use row::FormRow;

use std::cell::Cell;

use super::action::Action;
use super::session::Session;
use super::step::WizardStep;
use crate::eks::Os;
use crate::finding::{Choice, Finding, KeyPath, Message, Severity};
use crate::preset::{Document, FieldAddress, Key, Recipe, Scope, SetupItem, Stage};

pub struct Form {
    pub step: WizardStep,
    /// The recipe or element whose form stands in place of the Set-up list.
    pub opened: Option<SetupItem>,
    /// The key that gives the open entry its content, though it may be empty yet.
    pub content_from: Option<FieldAddress>,
    /// There is always one.
    pub rows: Vec<FormRow>,
    pub focus: usize,
    /// The first line that the form shows, which the view keeps so that the focus is in sight.
    pub top: Cell<usize>,
    /// The fields that [`Row::More`] stands for. While it is open, one that gets a value stays.
    pub more: Vec<FormRow>,
    pub shows_more: bool,
    /// The rows that [`Row::Unavailable`] stands for.
    pub unavailable: Vec<FormRow>,
    pub shows_reasons: bool,
    /// The focused entry's form has just been finished, so Enter goes on and does not open it again.
    pub is_just_done: bool,
    obstacles: probe::Obstacles,
}

/// Where a form puts a field.
#[derive(PartialEq, Eq)]
enum Shelf {
    InSight,
    More,
    Unavailable,
    Nowhere,
}

impl Form {
    /// The form before its first [`Self::refresh`], which puts the focus on its first row.
    pub fn unlisted(step: WizardStep) -> Self {
        Self {
            step,
            opened: None,
            content_from: None,
            rows: vec![FormRow::Heading("")],
            focus: 0,
            top: Cell::new(0),
            more: Vec::new(),
            shows_more: false,
            unavailable: Vec::new(),
            shows_reasons: false,
            is_just_done: false,
            obstacles: probe::Obstacles::default(),
        }
    }

    /// The focus is on `wanted`, which is shown even if it is rare, or else on the first question.
    pub fn new(
        step: WizardStep,
        opened: Option<SetupItem>,
        wanted: Option<FormRow>,
        session: &Session,
    ) -> Self {
        let mut form = Self {
            opened,
            content_from: wanted.and_then(FormRow::address),
            rows: vec![wanted.unwrap_or(FormRow::Heading(""))],
            ..Self::unlisted(step)
        };
        form.refresh(session);
        if Some(form.row()) != wanted {
            let is_start = |row: &FormRow| match step {
                WizardStep::Review => {
                    row.is_in_the_frame() || row.finding(session).is_some_and(needs_the_operator)
                }
                _ => row.is_asked(),
            };
            form.focus = form.rows.iter().position(is_start).unwrap_or(0);
        }
        form
    }

    pub fn row(&self) -> FormRow {
        self.rows[self.focus]
    }

    /// Lists the rows again, since they change with the document. The focus stays on its row.
    pub fn refresh(&mut self, session: &Session) {
        let document = session.document();
        self.opened = self
            .opened
            .filter(|entry| matches!(entry, SetupItem::Recipe(_)) || document.has(*entry));
        self.content_from = self
            .opened
            .and_then(|entry| content::in_force(entry, self.content_from, document));
        let candidates = self.candidates(session);
        self.obstacles.refresh(&candidates, session);
        let shelves: Vec<_> = candidates
            .iter()
            .map(|row| self.shelf(*row, session))
            .collect();
        let on_shelf = |wanted: Shelf| -> Vec<FormRow> {
            let pairs = candidates.iter().zip(&shelves);
            pairs
                .filter(|(_, shelf)| **shelf == wanted)
                .map(|(row, _)| *row)
                .collect()
        };
        let (focused, mut rows) = (self.row(), on_shelf(Shelf::InSight));
        (self.more, self.unavailable) = (on_shelf(Shelf::More), on_shelf(Shelf::Unavailable));
        // Sizes and capacity are wanted more often than the cluster's details.
        self.more.sort_by_key(|row| {
            row.address()
                .is_some_and(|place| place.scope() == Scope::Cluster)
        });
        rows.pop_if(|row| matches!(row, FormRow::Heading(_)));
        rows.extend((!self.more.is_empty()).then_some(FormRow::More));
        rows.extend(self.more.iter().filter(|_| self.shows_more));
        rows.extend((!self.unavailable.is_empty()).then_some(FormRow::Unavailable));
        match self.step {
            WizardStep::Review => {
                rows.extend([Action::Copy, Action::Write, Action::Save].map(FormRow::Deliver))
            }
            _ => rows.push(FormRow::Continue),
        }
        let nearest = (self.focus..rows.len()).find(|index| rows[*index].takes_focus());
        let same = rows.iter().position(|row| *row == focused);
        self.focus = same.or(nearest).unwrap_or(rows.len() - 1);
        self.rows = rows;
    }

    /// Every row that the step can have.
    fn candidates(&self, session: &Session) -> Vec<FormRow> {
        if let Some(entry) = self.opened {
            return self.rows_of_entry(entry, session.document());
        }
        let mut rows = Vec::from_iter(self.step.question().map(FormRow::Question));
        match self.step {
            WizardStep::Cluster => {
                rows.extend([Action::AskAws, Action::LoadCluster].map(FormRow::Button))
            }
            WizardStep::Setup => rows.extend(checklist(session.document())),
            WizardStep::Review => rows.extend(review(session)),
            _ => {}
        }
        let keys = self.step.keys();
        let first_of_the_group = keys.iter().copied().find(|key| key.scope() == Scope::Group);
        for key in keys {
            if self.step == WizardStep::Cluster && Some(key) == first_of_the_group {
                rows.push(FormRow::Heading("The group"));
            }
            rows.push(FormRow::Field(key.into()));
            let has_a_list = key == Key::InstanceTypes && !session.export().target().is_raw();
            rows.extend(has_a_list.then_some(FormRow::Button(Action::InstanceTypes)));
        }
        rows
    }

    /// One choice stands for the sources of its content. A second that holds something stays.
    fn rows_of_entry(&self, entry: SetupItem, document: &Document) -> Vec<FormRow> {
        let (sources, mut rows) = (content::addresses(entry), Vec::new());
        for place in entry.addresses() {
            if Some(place) == self.content_from {
                rows.extend([FormRow::ContentFrom(entry), FormRow::Field(place)]);
            } else if !sources.contains(&place) || relevance::is_set(place, document) {
                rows.push(FormRow::Field(place));
            }
        }
        rows
    }

    /// A finding about missing content names the first source, and the form shows the chosen one.
    pub fn path_shown_for(&self, path: &KeyPath) -> KeyPath {
        let mut sources = self.opened.into_iter().flat_map(content::addresses);
        let chosen = self
            .content_from
            .filter(|_| sources.any(|source| source.path() == *path));
        chosen.map_or_else(|| path.clone(), FieldAddress::path)
    }

    /// What the row can be turned through.
    pub fn choices(&self, row: FormRow, document: &Document) -> Option<Choices> {
        match row {
            FormRow::ContentFrom(entry) => Some(content::choices(entry, self.content_from)),
            _ if row.typed_address().is_some() => None,
            _ => row.address().map(|place| Choices::of(place, document)),
        }
    }

    fn shelf(&self, row: FormRow, session: &Session) -> Shelf {
        let FormRow::Field(place) = row else {
            return if self.obstacle(row).is_some() {
                Shelf::Unavailable
            } else {
                Shelf::InSight
            };
        };
        let preset = &session.export().preset;
        // An entry is switched off in the list, so its form has no row for that.
        let is_off_switch = self
            .opened
            .is_some_and(|entry| entry.off_switch().0 == place);
        // The pane of a stage says what its bases run before it.
        let is_of_the_bases = matches!(place, FieldAddress::Key(key) if Stage::is_earlier_key(key))
            && session.own_document().text(place).is_empty();
        if is_of_the_bases && row != self.row() {
            Shelf::Nowhere
        } else if self.shows_more && self.more.contains(&row) {
            Shelf::More
        } else if row == self.row() || Some(place) == self.content_from || is_in_use(place, session)
        {
            Shelf::InSight
        } else if relevance::is_for_another_target(place, preset.export.to) || is_off_switch {
            Shelf::Nowhere
        } else if self.obstacle(row).is_some() {
            Shelf::Unavailable
        } else if relevance::is_usual(place, preset) || (self.shows_more && row.stage().is_some()) {
            Shelf::InSight
        } else {
            Shelf::More
        }
    }

    pub fn toggle_more(&mut self) {
        self.shows_more ^= true;
        // A script has a pane above the form, so it does not stay among the rows that open.
        self.more.retain(|row| row.stage().is_none());
    }

    /// Why the row cannot be used here, if it cannot.
    pub fn obstacle(&self, row: FormRow) -> Option<&Message> {
        self.obstacles.of(row, "")
    }

    /// Why this answer to the step's question would be refused, if it would.
    pub fn obstacle_to(&self, choice: &Choice) -> Option<&Message> {
        self.obstacles
            .of(FormRow::Question(self.step.question()?), choice.id)
    }
}

fn review(session: &Session) -> Vec<FormRow> {
    let steps = WizardStep::ALL
        .iter()
        .filter(|step| **step != WizardStep::Review);
    let mut rows: Vec<_> = steps.map(|step| FormRow::Summary(*step)).collect();
    let count = session.findings().len();
    rows.extend((count > 0).then_some(FormRow::Heading("Findings")));
    rows.extend((0..count).map(FormRow::Finding));
    rows.extend(
        (session.export().preset.os == Os::Al2).then_some(FormRow::Button(Action::Migrate)),
    );
    if !session.findings().iter().any(|finding| finding.is_error()) {
        rows.extend([FormRow::Heading("Applying it"), FormRow::Applying]);
    }
    rows
}

fn needs_the_operator(finding: &Finding) -> bool {
    finding.is_error()
}

/// The ticked recipes come first, in the order in which they run.
fn checklist(document: &Document) -> Vec<FormRow> {
    let ticked = document.recipes();
    let unticked = Recipe::ALL.iter().filter(|recipe| !ticked.contains(recipe));
    let mut rows = vec![FormRow::Heading("Recipes")];
    rows.extend(
        ticked
            .iter()
            .chain(unticked)
            .map(|recipe| FormRow::Entry(SetupItem::Recipe(*recipe))),
    );
    rows.push(FormRow::Heading("Your own"));
    rows.extend(
        document
            .entries()
            .into_iter()
            .skip(ticked.len())
            .map(FormRow::Entry),
    );
    rows.extend([FormRow::AddFile, FormRow::Button(Action::Add)]);
    rows
}

fn is_in_use(place: FieldAddress, session: &Session) -> bool {
    let (path, findings) = (place.path(), &session.export().findings);
    relevance::is_set(place, session.document())
        || findings
            .iter()
            .any(|finding| finding.severity != Severity::Note && finding.is_about(&path))
}
