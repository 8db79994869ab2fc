//! What the form says below its rows about the one in focus.

use ratatui::text::Line;

use super::draw::wrapped;
use super::rows::Density;
use crate::preset::FieldAddress;
use crate::syntax::secrets;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::form::FormRow;
use crate::tui::step::WizardStep;
use crate::tui::theme::StyleRole;

const ABOUT_SETUP: &str = "All of this is optional: ↑↓ and Enter add something. Next: the review.";

pub fn lines(app: &App, width: u16, density: Density) -> Vec<Line<'static>> {
    let row = app.form.row();
    let chosen = app
        .form
        .choices(row, app.session.document())
        .and_then(|choices| choices.current());
    let obstacle = match row {
        FormRow::Question(_) if density == Density::Roomy => return Vec::new(),
        _ if row.stage().is_some() => return Vec::new(),
        FormRow::Question(_) => chosen.and_then(|choice| app.form.obstacle_to(choice)),
        _ => app.form.obstacle(row),
    };
    if let Some(reason) = obstacle {
        return wrapped(
            &format!("Not here: {}.", app.say(reason)),
            width,
            app.theme.get(StyleRole::Warning),
        );
    }
    let about = chosen.map_or("", |choice| choice.about);
    let text = match row {
        FormRow::Question(_) | FormRow::ContentFrom(_) => about.to_owned(),
        FormRow::Field(FieldAddress::Attribute(_, field)) if field.path == "file" => {
            let folder =
                std::path::absolute(app.session.document().origin.folder()).unwrap_or_default();
            format!(
                "Copied into the export. The path starts from the preset's folder, {}",
                folder.display()
            )
        }
        FormRow::Field(place) => format!("{}\n{about}", app.say(place.field().help)),
        FormRow::Finding(_) => {
            let todo = row
                .finding(&app.session)
                .and_then(|finding| app.session.own_document().todo_text(finding));
            // Its first line is the finding's message.
            secrets::mask(
                todo.unwrap_or_default()
                    .split_once('\n')
                    .unwrap_or_default()
                    .1,
            )
        }
        _ => about_row(app, row).to_owned(),
    };
    let base = row
        .path()
        .and_then(|path| app.session.document().lineage.base_of(&path));
    let inherited =
        base.map(|file| format!("From {file}. A change overrides it in this preset.\n"));
    wrapped(
        &(inherited.unwrap_or_default() + &text),
        width,
        app.theme.get(StyleRole::Muted),
    )
}

fn about_row(app: &App, row: FormRow) -> &'static str {
    match (row, app.form.opened) {
        (FormRow::Entry(entry), _) | (FormRow::Continue, Some(entry)) => entry.about(),
        (FormRow::Button(Action::AskAws), _) => {
            "Lists your clusters with the aws CLI, and fills in the one that you pick. It only reads."
        }
        (FormRow::Button(Action::LoadCluster), _) => {
            "Fills in the cluster from the output of: aws eks describe-cluster --name NAME"
        }
        (FormRow::Button(Action::InstanceTypes), _) => {
            "Every type, with its processors, memory and max pods."
        }
        (FormRow::Button(Action::Migrate), _) => {
            "Rewrites what it can, and lists the rest as to-dos. Undo takes it back."
        }
        (FormRow::Button(Action::Add), _) => {
            "Recipes run first, then blocks, then the stage's commands."
        }
        (FormRow::AddFile, _) => {
            "Its content is typed here, copied from a local file, or fetched at boot."
        }
        (FormRow::More, _) if app.form.shows_more => "Enter hides those that are not set.",
        (FormRow::More, _) => "These are optional. Enter shows them, with their defaults.",
        (FormRow::Unavailable, _) => "What this OS, AMI mode or target cannot carry, and why.",
        (FormRow::Continue, _) => match app.form.step {
            WizardStep::Target => "Next: the OS.",
            WizardStep::Os => "Next: who picks the AMI.",
            WizardStep::AmiMode => "Next: the cluster and the group.",
            WizardStep::Cluster => "Next: labels, taints and kubelet settings.",
            WizardStep::Options => "Next: your own commands, before and after the join.",
            WizardStep::Commands => "Next: a proxy, a CA, files and other set-up.",
            WizardStep::Setup | WizardStep::Review => ABOUT_SETUP,
        },
        _ => "",
    }
}
