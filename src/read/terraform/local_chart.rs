//! Reads the node classes of a chart in the repository, with the values that a `helm_release` gives
//! it.
//! <https://registry.terraform.io/providers/hashicorp/helm/latest/docs/resources/release>

use std::path::Path;

use hcl_edit::structure::Block;

use crate::read::NodeGroup;
use crate::read::assumptions::Assumptions;
use crate::read::evaluator::configuration::ModuleInstance;
use crate::read::evaluator::evaluate::Evaluator;
use crate::read::evaluator::folders;
use crate::read::evaluator::functions::paths;
use crate::read::templates::{Chart, TemplateLanguage};
use crate::read::yaml::{groups_inside, mention_of_a_group};
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{self, Tree};
use crate::system::files;

/// The values that a release lays over those of its chart.
struct ReleaseValues {
    values: Tree,
    /// This is false if a document or a key cannot be known, and so may override any value.
    are_complete: bool,
}

/// Renders the local Helm chart of a `helm_release` block with the values that the block gives it,
/// and returns the node groups in the result. `instance` evaluates one `for_each` instance of the
/// block, and `documents` is its `values` argument.
pub fn groups(instance: &Evaluator, release: &Block, documents: &Tree) -> Vec<NodeGroup> {
    // `nodesmith import` leaves references unresolved, and a chart's path counts as a reference to
    // other files.
    if instance.is_for_an_import() {
        return Vec::new();
    }
    let Some(objects) = render_release(instance, release, documents) else {
        return Vec::new();
    };

    let assumptions = instance.module.context.assumptions;
    let mut groups = groups_inside(&Vec::from_iter(&objects), assumptions);
    for group in &mut groups {
        group.is_in_a_template = true;
    }
    groups
}

/// Renders the templates with user data in the local chart of a `helm_release`, and returns the
/// Kubernetes objects in them. `instance` evaluates the `release` block, and `documents` is its
/// `values` argument. Returns `None` if there are no such templates, or if the groups are already
/// checked through the values or through the chart's own files.
fn render_release(instance: &Evaluator, release: &Block, documents: &Tree) -> Option<Vec<Tree>> {
    let module = instance.module;
    let assumptions = module.context.assumptions;
    let chart_path = instance.evaluate_attribute(release, "chart")?;
    let chart_folder = paths::full_path(module, &chart_path)?;
    let templates = templates_with_user_data(module, &chart_folder);
    if templates.is_empty() {
        return None;
    }
    // If the values hold whole node groups, `manifests::groups` reads them from there.
    let values_hold_groups = !groups_inside(&[documents], assumptions).is_empty();
    if values_hold_groups {
        return None;
    }

    let arguments = instance.evaluate_body(&release.body, None);
    let given = ReleaseValues::read(documents, arguments.key("set"));
    // Without values, rendering would only repeat the check of the chart's own files.
    if !given.values.is_set() {
        return None;
    }
    let mut values = default_values(module, &chart_folder).unwrap_or_default();
    values.merge(given.values);

    let chart = Chart::with_values(&chart_folder, values);
    if given.are_complete {
        // Every value is known, so the chart's defaults are facts, and the findings need no caveat
        // that a default may be overridden.
        Some(assumptions.with_certain_defaults(|| render(chart, &templates, assumptions)))
    } else {
        Some(render(chart, &templates, assumptions))
    }
}

/// Renders the `templates` of a `chart`, and returns the YAML documents in them. A template that
/// cannot be rendered or parsed is left out.
fn render(chart: Chart, templates: &[MappedText], assumptions: &Assumptions) -> Vec<Tree> {
    let language = TemplateLanguage::HelmOrJinja(chart);
    let mut documents = Vec::new();
    for template in templates {
        if let Some(filled) = language.fill(template, assumptions) {
            documents.extend(tree::from_yaml(&filled).unwrap_or_default());
        }
    }
    documents
}

impl ReleaseValues {
    /// Merges the values that a `helm_release` gives its chart: the YAML `documents` of its
    /// `values` argument in order, and then `settings`, its `set` entries. Any that cannot be read
    /// make the result incomplete.
    fn read(documents: &Tree, settings: &Tree) -> Self {
        let mut values = Tree::default();
        let mut are_complete = true;

        for document in documents.as_items() {
            match map_in(document) {
                Some(map) => values.merge(map),
                None => are_complete = false,
            }
        }
        for setting in settings.as_items() {
            match setting.key("name").known_str() {
                // A path with an index or an escaped dot, such as `a[0]` or `a\.b`, is not
                // followed.
                Some(path) if !path.contains(['[', '\\']) => {
                    values.merge(setting.key("value").clone().wrapped_in_path(path));
                }
                _ => are_complete = false,
            }
        }
        Self {
            values,
            are_complete,
        }
    }
}

/// Returns Helm values as a map. `document` is either a map already, or YAML text that holds one.
/// Returns `None` if it has no entries, or does not parse.
fn map_in(document: &Tree) -> Option<Tree> {
    let has_entries = |value: &Tree| !value.entries().is_empty();
    if has_entries(document) {
        return Some(document.clone());
    }

    let parsed = tree::from_yaml(&document.text()).ok()?;
    parsed.into_iter().find(has_entries)
}

/// Returns the text of each template of the chart that declares a group with user data.
fn templates_with_user_data(module: &ModuleInstance, chart: &Path) -> Vec<MappedText> {
    let is_yaml = |name: &str| name.ends_with(".yaml") || name.ends_with(".yml");
    files::files_named(&chart.join("templates"), is_yaml)
        .iter()
        .filter_map(|path| read_chart_file(module, path))
        .filter(|text| text.contains("userData") && mention_of_a_group(text).is_some())
        .collect()
}

/// Returns the map in the `values.yaml` of the chart in the folder `chart`, if it can be read.
fn default_values(module: &ModuleInstance, chart: &Path) -> Option<Tree> {
    let text = read_chart_file(module, &chart.join("values.yaml"))?;
    map_in(&text.into())
}

/// Returns the text of one file of a Helm chart, or `None` if it cannot be read or the limit on
/// evaluation work is used up. An unreadable file is not reported here, because nodesmith reports
/// it when it searches the chart's folder for files to check.
fn read_chart_file(module: &ModuleInstance, path: &Path) -> Option<MappedText> {
    if !module.may_read(path) {
        return None;
    }

    let bytes = module.context.folders.bytes_of(path).ok()?;
    let file = SourceFile::from_bytes(&folders::display_name(path), &bytes).ok()?;
    let is_within_limit = module.try_spend(file.text.len());
    is_within_limit.then(|| file.to_mapped_text())
}
