//! Builds the help that a form shows below its rows, about the row that has the focus.

use ratatui::text::Line;

use super::draw::wrapped;
use super::rows::Density;
use crate::eks::Target;
use crate::finding::Message;
use crate::preset::{FieldAddress, Key};
use crate::syntax::secrets;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::form::FormRow;
use crate::tui::step::WizardStep;
use crate::tui::theme::StyleRole;

/// Returns the help text below the form for the focused row, or the reason why the preset cannot
/// use that row. There are no lines for a row that already shows its own help.
pub fn lines(app: &App, width: u16, density: Density) -> Vec<Line<'static>> {
    let row = app.form.focused_row();
    let is_question = matches!(row, FormRow::Question(_));

    // In the roomy layout each answer has its explanation below it, and a script's pane has its own
    // help.
    let explains_itself = (is_question && density == Density::Roomy) || row.script_key().is_some();
    if explains_itself {
        return Vec::new();
    }

    let choices = app.form.choices(row, app.session.document());
    let chosen = choices.and_then(|choices| choices.current());
    let why_unavailable = if is_question {
        chosen.and_then(|choice| app.form.why_answer_unavailable(choice))
    } else {
        app.form.why_unavailable(row)
    };
    if let Some(reason) = why_unavailable {
        let style = app.theme.get(StyleRole::Warning);
        return wrapped(&unavailable_notice(app, reason), width, style);
    }

    let about_choice = chosen.map_or("", |choice| choice.about);
    let help = with_inheritance_remark(app, row, about_row(app, row, about_choice));
    wrapped(&help, width, app.theme.get(StyleRole::Muted))
}

/// If the value of `row` is inherited, puts a line before its `help` that names the base preset.
fn with_inheritance_remark(app: &App, row: FormRow, help: String) -> String {
    if let Some(path) = row.path()
        && let Some(base_file) = app.session.document().lineage.base_path_that_set(&path)
    {
        return format!("This value comes from {base_file}. A change here overrides it.\n{help}");
    }
    help
}

/// Returns the sentence that tells the operator why a field or an answer cannot be used.
pub fn unavailable_notice(app: &App, reason: &Message) -> String {
    format!("Not available: {}.", app.render_message(reason))
}

/// Returns the help text for a row of the form. `about_choice` describes the row's selected option,
/// and is empty if there is none.
fn about_row(app: &App, row: FormRow, about_choice: &str) -> String {
    match row {
        FormRow::Question(_) | FormRow::ContentFrom(_) => about_choice.to_owned(),
        // A set-up item's `file` attribute names a local file to copy into the export.
        FormRow::Field(FieldAddress::Attribute(_, field)) if field.path == "file" => {
            about_local_file(app)
        }
        FormRow::Field(FieldAddress::Key(Key::Role)) if app.session.export().target() == Target::Karpenter => {
            "The name of the IAM role that Karpenter gives to the nodes. It has to exist already.".to_owned()
        }
        FormRow::SuggestedSetting(offer) => offer.about(),
        FormRow::InheritedScript(_) => {
            "Your preset inherits this script from a base preset. It runs before your own script. Press Enter to read it, or open the base preset to change it.".to_owned()
        }
        FormRow::Field(address) => format!("{}\n{about_choice}", app.render_message(address.field().help)),
        FormRow::Finding(_) => todo_details(app, row).unwrap_or_default(),
        FormRow::FileFinding(_) => "Press Enter to open the file in $EDITOR, at the line that has this problem.".to_owned(),
        FormRow::SetupItem(item) => item.description().to_owned(),
        FormRow::Button(action) => about_button(action).to_owned(),
        FormRow::AddFile => {
            "Puts a file on each node. Type its content, copy a local file, or fetch it at boot.".to_owned()
        }
        FormRow::OptionalFieldsToggle if app.form.shows_optional_rows => "Enter hides the optional fields that are not set.".to_owned(),
        FormRow::OptionalFieldsToggle => "These fields are optional. Enter shows them with their defaults.".to_owned(),
        FormRow::UnavailableFieldsToggle => {
            "These fields do not work with the OS, AMI mode or export target that you chose. Enter shows or hides the reasons.".to_owned()
        }
        FormRow::Continue => about_continue_button(app).to_owned(),
        FormRow::Heading(_) | FormRow::Summary(_) | FormRow::HowToApply | FormRow::DeliveryButton(_) => {
            String::new()
        }
    }
}

/// Returns the help for the Continue button: what the open set-up item is for, or else what the
/// next step asks.
fn about_continue_button(app: &App) -> &'static str {
    if let Some(item) = app.form.open_item {
        return item.description();
    }
    // For Karpenter, Continue skips the AMI mode step, so the help names the step after that one.
    let skips_the_ami_mode = app.form.step == WizardStep::Os && !app.asks_for_the_ami_mode();
    if skips_the_ami_mode {
        about_the_step_after(WizardStep::AmiMode)
    } else {
        about_the_step_after(app.form.step)
    }
}

/// Explains the field that names a local file, with the folder that its path starts from.
fn about_local_file(app: &App) -> String {
    let preset_folder = app.session.document().origin.folder();
    let absolute_folder = std::path::absolute(preset_folder).unwrap_or_default();
    let folder = absolute_folder.display();
    format!(
        "The local file that you name here is copied into the export. Give its path relative to the preset's folder, which is {folder}"
    )
}

/// If the row is a to-do left by an import or a migration, returns the body of its comment in the
/// preset, with secrets masked.
fn todo_details(app: &App, row: FormRow) -> Option<String> {
    let finding = row.finding(&app.session)?;
    let todo = app
        .session
        .unmerged_document()
        .needs_you_comment_text(finding)?;

    // The comment's first line is the finding's message, which the row shows already.
    let (_, details) = todo.split_once('\n')?;
    Some(secrets::mask(details))
}

/// Returns the help text for the form's button that runs `action`.
fn about_button(action: Action) -> &'static str {
    match action {
        Action::AskAws => {
            "Lists your clusters with the aws CLI, and fills in the one that you pick. Nothing in AWS is changed."
        }
        Action::LoadCluster => {
            "Fills in the cluster's details from the saved output of: aws eks describe-cluster --name NAME"
        }
        Action::InstanceTypes => "Lists every instance type with its vCPUs, memory and max pods.",
        Action::Migrate => {
            "Rewrites the preset for another OS, and lists what you must change by hand. You can undo the rewrite."
        }
        Action::Add => {
            "At boot, the ready-made recipes run first, then the items that you add here, and then your commands."
        }
        _ => "",
    }
}

/// Returns the help for the Continue button of `step`, which says what the following step asks.
fn about_the_step_after(step: WizardStep) -> &'static str {
    match step {
        WizardStep::Target => "Next: the OS.",
        WizardStep::Os => "Next: who picks the AMI.",
        WizardStep::AmiMode => "Next: the cluster and the node group.",
        WizardStep::Cluster => "Next: labels, taints and kubelet settings.",
        WizardStep::Options => "Next: your own commands, before and after the node joins.",
        WizardStep::Commands => "Next: a proxy, a CA, files and other set-up.",
        WizardStep::Setup | WizardStep::Review => {
            "Set-up is optional. To add an item, pick it with ↑↓ and press Enter. Next: the review."
        }
    }
}
