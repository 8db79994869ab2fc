//! Loading the cluster's values, from a file or from the `aws` CLI.

use anyhow::{Result, anyhow, ensure};

use crate::eks::ids;
use crate::preset::{Document, Key, Scope, cluster_file};
use crate::syntax::text;
use crate::system::aws::Request;
use crate::system::files;
use crate::tui::app::App;

pub fn load_file(app: &mut App, typed: &str) -> Result<()> {
    let path = files::typed_path(typed);
    ensure!(path.is_file(), "there is no file {}", path.display());
    let message =
        load(app, &path.display().to_string(), |document| cluster_file::load(&path, document))?;
    app.go_to(&Key::ClusterName.path());
    app.report(Ok(message));
    Ok(())
}

fn load(
    app: &mut App,
    source: &str,
    apply: impl FnOnce(&mut Document) -> Result<Vec<Key>>,
) -> Result<String> {
    let loaded =
        app.session.change(Key::ClusterName.into(), "loading the cluster".to_owned(), apply)?;
    Ok(format!("Loaded {} from {source}.", text::count(loaded.len(), "value")))
}

/// `typed` is the cluster's name, and perhaps its region.
pub fn ask_aws(app: &mut App, typed: &str) -> Result<()> {
    let mut words = typed.split_whitespace();
    let checked =
        |value: ids::Checked| value.map_err(|fault| anyhow!("{}; {}", fault.message, fault.help));
    let name = checked(ids::cluster_name(words.next().unwrap_or_default()))?;
    let region = words.next().map(ids::region).map(checked).transpose()?.or(app
        .session
        .export()
        .preset
        .cluster
        .region
        .clone());
    app.request = Some(Request::describe_cluster(&name, region.as_deref())?);
    Ok(())
}

/// Takes the CLI's answer, once it is there. The focus does not move.
pub fn poll_aws(app: &mut App) {
    let Some(answer) = app.request.as_mut().and_then(Request::poll) else { return };
    app.request = None;
    app.commit();
    // An editor that is open on one of these fields would write its old text back.
    app.typing.take_if(|typing| typing.place.scope() == Scope::Cluster);
    let outcome = answer
        .and_then(|answer| load(app, "aws", |document| cluster_file::apply(&answer, document)));
    app.report(outcome);
}
