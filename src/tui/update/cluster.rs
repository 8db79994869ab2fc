//! Loading the cluster's values, from a file or from the `aws` CLI.

use anyhow::{Result, anyhow, ensure};

use crate::eks::ids;
use crate::finding::Rule;
use crate::preset::cluster_file::{self, LoadedCluster};
use crate::preset::{Document, Key, Scope};
use crate::syntax::text;
use crate::system::aws::{self, AwsRequest};
use crate::system::files;
use crate::tui::app::{App, Awaited, describe_error};
use crate::tui::dialog::{Dialog, PromptTopic};
use crate::tui::form::FormRow;
use crate::tui::menus;
use crate::tui::step::WizardStep;
use crate::tui::typing::Arrival;

pub fn load_file(app: &mut App, typed: &str) -> Result<()> {
    let path = files::typed_path(typed);
    ensure!(path.is_file(), "there is no file {}", path.display());
    app.go_to_step(WizardStep::Cluster);
    let source = path.display().to_string();
    let message = load(app, &source, |document| cluster_file::load(&path, document))?;
    app.report(Ok(message));
    Ok(())
}

/// A focus that is still among the cluster's rows moves past them, since they are answered.
fn load(
    app: &mut App,
    source: &str,
    apply: impl FnOnce(&mut Document) -> Result<LoadedCluster>,
) -> Result<String> {
    app.commit();
    let loaded = app.session.change(
        Key::ClusterName.into(),
        "loading the cluster".to_owned(),
        apply,
    )?;
    // An editor that is open on one of these fields would write its old text back.
    app.typing
        .take_if(|typing| typing.place.scope() == Scope::Cluster);
    let about_subnets = offer_subnets(app, &loaded.subnets);
    app.form.refresh(&app.session);
    let is_answered = |row: &FormRow| {
        !row.is_asked()
            || row
                .address()
                .is_some_and(|place| place.scope() == Scope::Cluster)
    };
    if app.form.step == WizardStep::Cluster && is_answered(&app.form.row()) {
        let next = app.form.rows.iter().position(|row| !is_answered(row));
        app.focus_on(next.unwrap_or(0), Arrival::Passing);
    }
    Ok(format!(
        "Loaded {} from {source}.{about_subnets}",
        text::count(loaded.keys.len(), "value")
    ))
}

/// Most exports look the cluster's subnets up. One that has to be told them gets the same ones.
fn offer_subnets(app: &mut App, subnets: &[String]) -> &'static str {
    let findings = &app.session.export().findings;
    let are_lacking = findings.iter().any(|finding| {
        finding.rule == Rule::MissingValue && finding.is_about(&Key::Subnets.path())
    });
    if !are_lacking || subnets.is_empty() || !app.session.document().text(Key::Subnets).is_empty() {
        return "";
    }
    app.typing
        .take_if(|typing| typing.place == Key::Subnets.into());
    app.session.set(Key::Subnets.into(), &subnets.join(", "));
    " The subnets are the control plane's: keep those that nodes may use."
}

/// Lists the clusters of the preset's region.
pub fn offer(app: &mut App) {
    let region = app.session.export().preset.cluster.region.clone();
    if let Err(error) = list(app, region) {
        app.report(Err(error));
    }
}

/// The menu is there at once, so that the answer never takes keys that were meant for the form.
fn list(app: &mut App, region: Option<String>) -> Result<()> {
    app.request = Some((
        AwsRequest::list_clusters(region.as_deref())?,
        Awaited::Names(region),
    ));
    app.show(menus::clusters("Asking aws for your clusters…", &[], None));
    Ok(())
}

/// `typed` is the cluster's name and perhaps its region, or a region alone.
pub fn ask_aws(app: &mut App, typed: &str) -> Result<()> {
    if let Ok(region) = ids::region(typed) {
        return list(app, Some(region));
    }
    let mut words = typed.split_whitespace();
    let name = checked(ids::cluster_name(words.next().unwrap_or_default()))?;
    let region = words.next().map(ids::region).map(checked).transpose()?;
    let region = region.or(app.session.export().preset.cluster.region.clone());
    app.request = Some((
        AwsRequest::describe_cluster(&name, region.as_deref())?,
        Awaited::Cluster,
    ));
    Ok(())
}

fn checked(value: ids::Checked) -> Result<String> {
    value.map_err(|fault| anyhow!("{}; {}", fault.message, fault.help))
}

/// Takes the CLI's answer, once it is there.
pub fn poll_aws(app: &mut App) {
    let Some(answer) = app.request.as_mut().and_then(|(request, _)| request.poll()) else {
        return;
    };
    match app.request.take() {
        Some((_, Awaited::Names(region))) => show_names(app, answer, region.as_deref()),
        _ => {
            let outcome = answer.and_then(|answer| {
                load(app, "aws", |document| {
                    cluster_file::apply(&answer, document)
                })
            });
            app.report(outcome);
        }
    }
}

/// A role may describe a cluster and not list them, so a failure leads on to the prompt.
fn show_names(app: &mut App, answer: Result<String>, region: Option<&str>) {
    match answer.and_then(|answer| aws::cluster_names(&answer)) {
        Ok(names) => {
            let (count, place) = (
                text::count(names.len(), "cluster"),
                region.unwrap_or("your default region"),
            );
            let mut menu = menus::clusters(&format!("{count} in {place}"), &names, region);
            if let Some(Dialog::Menu(waiting)) = app.dialog.take() {
                menu.filter = waiting.filter;
            }
            app.show(menu);
        }
        Err(error) => {
            app.ask(PromptTopic::ClusterName);
            if let Some(Dialog::Prompt(prompt)) = &mut app.dialog {
                prompt.fault = Some(describe_error(&error));
            }
        }
    }
}
