//! Lists every row that a form can have. The form then decides which of them are in sight.

use super::{FormRow, SuggestedSetting, content, relevance};
use crate::eks::{Os, Target};
use crate::preset::{Document, FieldAddress, FieldScope, Key, Recipe, SetupItem};
use crate::tui::action::Action;
use crate::tui::session::Session;
use crate::tui::step::WizardStep;

/// Returns every row that `step` can have: its opening question, its own buttons or lists, and then
/// its fields.
pub fn rows_of_step(step: WizardStep, session: &Session) -> Vec<FormRow> {
    let mut rows = Vec::new();
    if let Some(key) = step.question()
        && is_worth_asking(key, session)
    {
        rows.push(FormRow::Question(key));
    }
    match step {
        WizardStep::Cluster => {
            rows.push(FormRow::Button(Action::AskAws));
            rows.push(FormRow::Button(Action::LoadCluster));
        }
        WizardStep::Setup => rows.extend(setup_list_rows(session.document())),
        WizardStep::Review => rows.extend(review_rows(session)),
        _ => {}
    }

    rows.extend(field_rows(step, session));
    if step == WizardStep::Commands {
        rows.extend(inherited_script_rows(session));
    }
    rows
}

/// Returns a row for each field of `step`. In the Cluster step a heading precedes the node group's
/// fields, and the instance types are followed by their picker and the settings that suit them.
fn field_rows(step: WizardStep, session: &Session) -> Vec<FormRow> {
    let keys = step.keys();
    let first_group_key = keys
        .iter()
        .copied()
        .find(|key| key.scope() == FieldScope::Group);

    let mut rows = Vec::new();
    for key in keys {
        if step == WizardStep::Cluster && Some(key) == first_group_key {
            rows.push(FormRow::Heading("Node group"));
        }
        rows.push(FormRow::Field(key.into()));

        if key == Key::InstanceTypes {
            // Raw user data creates no instances, so it gets no picker.
            if !session.export().target().is_raw_user_data() {
                rows.push(FormRow::Button(Action::InstanceTypes));
            }
            let offers = SuggestedSetting::all_for(&session.export().preset);
            rows.extend(offers.into_iter().map(FormRow::SuggestedSetting));
        }
    }
    rows
}

/// Says whether a step should ask its opening question, which sets `key`. Every question is asked
/// except the AMI mode for Karpenter, which ignores it. Even that one is asked if its value has an
/// error, so that the operator can correct it.
fn is_worth_asking(key: Key, session: &Session) -> bool {
    let export = session.export();
    let is_ignored = key == Key::AmiMode && export.target() == Target::Karpenter;
    !is_ignored || export.errors().any(|error| error.is_about(&key.path()))
}

/// Returns a row for each script that the preset inherits from a preset that it extends.
fn inherited_script_rows(session: &Session) -> Vec<FormRow> {
    let lineage = &session.document().lineage;
    let scripts = session.export().preset.commands.scripts.iter();
    scripts
        .enumerate()
        .filter(|(_, script)| lineage.base_path_that_set(&script.source).is_some())
        .map(|(index, _)| FormRow::InheritedScript(index))
        .collect()
}

/// Returns the rows of the form for one set-up item, such as a proxy, a file or a package.
///
/// A file or an archive has one field for each possible source of its content (text, URL, S3, …).
/// Only `chosen_source` is listed, below the row that selects it, along with any other source that
/// already has a value.
pub fn rows_of_setup_item(
    item: SetupItem,
    chosen_source: Option<FieldAddress>,
    document: &Document,
) -> Vec<FormRow> {
    let sources = content::source_addresses(item);

    let mut rows = Vec::new();
    for address in item.field_addresses() {
        if Some(address) == chosen_source {
            rows.push(FormRow::ContentFrom(item));
            rows.push(FormRow::Field(address));
        } else if !sources.contains(&address) || relevance::is_set(address, document) {
            rows.push(FormRow::Field(address));
        }
    }
    rows
}

/// Returns the rows of the Set-up step: a checkbox for each recipe (a ready-made item, such as the
/// HTTP proxy), then the items that the operator has added, and then the buttons that add more.
fn setup_list_rows(document: &Document) -> Vec<FormRow> {
    let ticked = document.recipes();
    let mut rows = vec![FormRow::Heading("Recipes")];
    for &recipe in Recipe::ALL {
        rows.push(FormRow::SetupItem(SetupItem::Recipe(recipe)));
    }

    // The document's items start with the ticked recipes, which are listed already.
    rows.push(FormRow::Heading("Your own set-up"));
    for item in document.setup_items().into_iter().skip(ticked.len()) {
        rows.push(FormRow::SetupItem(item));
    }

    rows.push(FormRow::AddFile);
    rows.push(FormRow::Button(Action::Add));
    rows
}

/// Returns the rows of the Review step: a summary of each other step, the findings, a button to
/// migrate if the OS is AL2, and how to apply the export if it has no errors.
fn review_rows(session: &Session) -> Vec<FormRow> {
    let mut rows = Vec::new();
    for &step in WizardStep::ALL {
        if step != WizardStep::Review {
            rows.push(FormRow::Summary(step));
        }
    }

    let findings = session.findings();
    if !findings.is_empty() {
        rows.push(FormRow::Heading("Findings"));
        rows.extend((0..findings.len()).map(FormRow::Finding));
    }
    let file_findings = session.file_findings();
    if !file_findings.is_empty() {
        rows.push(FormRow::Heading("Findings in the file, as it is saved"));
        rows.extend((0..file_findings.len()).map(FormRow::FileFinding));
    }
    if session.export().preset.os == Os::Al2 {
        rows.push(FormRow::Button(Action::Migrate));
    }

    if !session.has_errors_that_block_a_write() {
        let heading = match session.group_in_place() {
            Some(_) => "Editing in place",
            None if session.is_a_base() => "This preset is a base",
            None => "How to apply the export",
        };
        rows.push(FormRow::Heading(heading));
        rows.push(FormRow::HowToApply);
    }

    // The step's own fields follow.
    rows.push(FormRow::Heading("The preset and its file"));
    rows
}
