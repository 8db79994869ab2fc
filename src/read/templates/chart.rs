//! The files of a Helm chart that its templates draw on.
//! <https://helm.sh/docs/chart_template_guide/accessing_files/>

use std::path::{Component, Path, PathBuf};

use crate::read::neighbours;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::system::files;

#[derive(Default)]
pub struct Chart {
    /// This is the content of `values.yaml`, or null if there is none.
    pub values: Tree,
    folder: Option<PathBuf>,
}

impl Chart {
    /// Opens the chart that has `template` in its `templates` folder. Returns `None` if the file is
    /// in no folder of that name.
    pub fn containing_template(template: &Path) -> Option<Self> {
        let templates_folder = template
            .ancestors()
            .find(|folder| folder.ends_with("templates"))?;
        let folder = templates_folder.parent()?;
        Some(Self {
            values: neighbours::read_yaml(&folder.join("values.yaml")).unwrap_or_default(),
            folder: Some(folder.to_owned()),
        })
    }

    /// Opens the chart in `folder`, with `values` in place of its own.
    pub fn with_values(folder: &Path, values: Tree) -> Self {
        Self {
            values,
            folder: Some(folder.to_owned()),
        }
    }

    /// Says whether the folder has a `Chart.yaml`, which proves that it is a chart.
    pub fn has_chart_yaml(&self) -> bool {
        self.folder
            .as_ref()
            .is_some_and(|folder| folder.join("Chart.yaml").is_file())
    }

    /// Returns what `.Files.Get` gives for `name`, or `None` if the chart has no such file.
    pub fn file(&self, name: &str) -> Option<MappedText> {
        let folder = self.folder.as_ref()?;
        let stays_in_the_chart = Path::new(name)
            .components()
            .all(|step| matches!(step, Component::Normal(_)));
        if !stays_in_the_chart {
            return None;
        }

        // A chart in the current folder has an empty path, and `folder_of` turns that into `.`.
        let description = folder.join("Chart.yaml");
        neighbours::read_text(&folder.join(name), files::folder_of(&description))
    }
}
