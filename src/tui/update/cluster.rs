//! Loads the cluster's values, from a file or from the `aws` CLI.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use crate::eks::ids;
use crate::finding::Rule;
use crate::preset::cluster_file;
use crate::preset::{FieldScope, Key};
use crate::syntax::text;
use crate::syntax::unknown;
use crate::system::aws::{self, AwsRequest};
use crate::system::files;
use crate::tui::app::{App, AwsQuestion, PendingAwsRequest, describe_error};
use crate::tui::dialog::{Dialog, PromptTopic};
use crate::tui::form::FormRow;
use crate::tui::menus;
use crate::tui::step::WizardStep;
use crate::tui::typing::FocusReason;

/// Where the output of `aws eks describe-cluster` comes from.
#[derive(Clone, Copy)]
enum ClusterSource<'a> {
    File(&'a Path),
    Aws { json: &'a str },
}

impl ClusterSource<'_> {
    /// Returns what a notice calls this source.
    fn name(self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Aws { .. } => "aws".to_owned(),
        }
    }
}

/// Fills in the cluster's fields from a file that holds the output of `aws eks describe-cluster`.
pub fn load_file(app: &mut App, typed_path: &str) -> Result<()> {
    let path = files::expand_typed_path(typed_path);
    ensure!(path.is_file(), "there is no file {}", path.display());

    app.go_to_step(WizardStep::Cluster);
    let message = load(app, ClusterSource::File(&path))?;
    app.show_outcome(Ok(message));
    Ok(())
}

/// Sets the cluster's fields (name, endpoint and so on) from `source`, as one undo step. If the
/// node group needs subnets and has none, it also gets the cluster's. Returns the success message.
fn load(app: &mut App, source: ClusterSource) -> Result<String> {
    app.store_typed_text_and_lint();
    let description = "loading the cluster".to_owned();
    let loaded = app.session.change(
        Key::ClusterName.into(),
        description,
        |document| match source {
            ClusterSource::File(path) => cluster_file::load(path, document),
            ClusterSource::Aws { json } => cluster_file::apply(json, document),
        },
    )?;

    // An editor that is open on one of these fields would write its old text back.
    app.field_editor
        .take_if(|typing| typing.address.scope() == FieldScope::Cluster);

    let takes_cluster_subnets = lacks_required_subnets(app) && !loaded.subnets.is_empty();
    if takes_cluster_subnets {
        set_subnets(app, &loaded.subnets);
    }

    app.form.refresh(&app.session);
    // The focus moves off the cluster's fields, because they have just been filled in.
    if app.form.step == WizardStep::Cluster && !is_left_to_answer(app.form.focused_row()) {
        focus_on_first_row_to_answer(app);
    }

    let source = source.name();
    let values = text::count_with_noun(loaded.keys.len(), "value");
    let mut notice = format!("Loaded {values} from {source}.");
    if takes_cluster_subnets {
        notice.push_str(
            " \"Subnets\" now lists the control plane's subnets: remove any that nodes must not use.",
        );
    }
    Ok(notice)
}

/// Moves the focus to the first row that still needs the operator, or else to the form's first row.
fn focus_on_first_row_to_answer(app: &mut App) {
    let next = app.form.rows.iter().position(|row| is_left_to_answer(*row));
    app.focus_on(next.unwrap_or(0), FocusReason::PassingThrough);
}

/// Says whether the row still needs the operator after the cluster's details are loaded: that is,
/// Enter stops at it, and it is not one of the cluster's fields.
fn is_left_to_answer(row: FormRow) -> bool {
    let is_about_the_cluster = row
        .address()
        .is_some_and(|address| address.scope() == FieldScope::Cluster);
    row.is_stop_for_enter() && !is_about_the_cluster
}

/// Says whether the node group's subnets are empty and the export reports them as missing. Most
/// exports look the subnets up themselves, and so do not need the field.
fn lacks_required_subnets(app: &App) -> bool {
    let findings = &app.session.export().findings;
    let needs_subnets = findings.iter().any(|finding| {
        finding.rule == Rule::MissingValue && finding.is_about(&Key::Subnets.path())
    });
    let has_subnets = !app.session.document().field_text(Key::Subnets).is_empty();
    needs_subnets && !has_subnets
}

/// Sets the node group's subnets, and drops any text that is being typed into that field.
fn set_subnets(app: &mut App, subnets: &[String]) {
    // An editor that is open on this field would write its old text back.
    app.field_editor
        .take_if(|typing| typing.address == Key::Subnets.into());
    app.session.set(Key::Subnets.into(), &subnets.join(", "));
}

/// Opens the menu of the clusters in the preset's region.
pub fn offer_clusters(app: &mut App) {
    let region = known_region(app);
    if let Err(error) = request_cluster_names(app, region) {
        app.report_error(&error);
    }
}

/// Starts `aws eks list-clusters`, and opens the menu that its answer will fill. Without a
/// `region`, `aws` uses the operator's default one.
fn request_cluster_names(app: &mut App, region: Option<String>) -> Result<()> {
    let request = AwsRequest::list_clusters(region.as_deref())?;
    app.aws_request = Some(PendingAwsRequest {
        request,
        question: AwsQuestion::ListClusters(region),
    });

    // The menu opens now, empty. If it popped up only when the answer came, it would capture keys
    // that were meant for the form.
    app.show_menu(menus::clusters("Asking aws for your clusters…", &[], None));
    Ok(())
}

/// Starts an `aws eks` command for what the operator typed. `NAME` or `NAME REGION` starts
/// `describe-cluster`, and a region alone starts `list-clusters`.
pub fn ask_aws(app: &mut App, typed: &str) -> Result<()> {
    if let Ok(region) = ids::region(typed) {
        return request_cluster_names(app, Some(region));
    }

    let mut words = typed.split_whitespace();
    let name = valid_or_error(ids::cluster_name(words.next().unwrap_or_default()))?;
    let region = match words.next() {
        Some(word) => Some(valid_or_error(ids::region(word))?),
        None => known_region(app),
    };

    let request = AwsRequest::describe_cluster(&name, region.as_deref())?;
    app.aws_request = Some(PendingAwsRequest {
        request,
        question: AwsQuestion::DescribeCluster,
    });
    Ok(())
}

/// Converts the result of validating a name or a region to an `anyhow` result. The error has the
/// validation's message and help.
fn valid_or_error(value: ids::Checked) -> Result<String> {
    value.map_err(|fault| anyhow!("{}; {}", fault.message, fault.help))
}

/// Checks whether the running `aws` command has finished. If so, shows the clusters that it listed,
/// or copies the cluster that it described into the preset.
pub fn poll_aws(app: &mut App) {
    let Some(PendingAwsRequest { request, .. }) = &mut app.aws_request else {
        return;
    };
    let Some(answer) = request.poll() else {
        return;
    };

    let question = app.aws_request.take().map(|pending| pending.question);
    if let Some(AwsQuestion::ListClusters(region)) = question {
        show_cluster_names(app, answer, region.as_deref());
    } else {
        let outcome = answer.and_then(|json| load(app, ClusterSource::Aws { json: &json }));
        app.show_outcome(outcome);
    }
}

/// Shows the answer of `aws eks list-clusters` as a menu. If the listing failed, asks for the
/// cluster's name instead.
fn show_cluster_names(app: &mut App, answer: Result<String>, region: Option<&str>) {
    match answer.and_then(|json| aws::cluster_names(&json)) {
        Ok(names) => {
            let clusters = text::count_with_noun(names.len(), "cluster");
            let region_name = region.unwrap_or("your default region");
            let mut menu = menus::clusters(&format!("{clusters} in {region_name}"), &names, region);

            // The search text that was typed during the wait is kept.
            if let Some(Dialog::Menu(waiting_menu)) = app.dialog.take() {
                menu.filter = waiting_menu.filter;
            }
            app.show_menu(menu);
        }
        // An IAM role may be allowed to describe a cluster but not to list clusters, so the
        // operator is asked to type the name.
        Err(error) => {
            app.open_prompt(PromptTopic::ClusterName);
            if let Some(Dialog::Prompt(prompt)) = &mut app.dialog {
                prompt.fault = Some(describe_error(&error));
            }
        }
    }
}

/// Returns the preset's region. Returns `None` if it has none, or if the region is an expression
/// such as `var.region`, whose value only Terraform knows.
fn known_region(app: &App) -> Option<String> {
    let region = app.session.export().preset.cluster.region.clone();
    region.filter(|region| !unknown::has_placeholder(region))
}
