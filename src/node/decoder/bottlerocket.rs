//! The entries that an export of ours adds to Bottlerocket's settings.

use crate::eks::scaffolding::{BOOTSTRAP_CONTAINER, SETTINGS_COMMAND, STORAGE_COMMAND};
use crate::syntax::encoding;
use crate::syntax::tree::Tree;

/// Our entries in Bottlerocket's settings. Each is null if the export does not have it.
pub struct GeneratedBottlerocketEntries {
    /// This bootstrap container runs the stages.
    pub container: Tree,
    /// This bootstrap command stripes the local disks.
    pub storage_command: Tree,
    /// This bootstrap command sets what the tool would not pass on.
    pub settings_command: Tree,
}

impl GeneratedBottlerocketEntries {
    /// Removes the entries that nodesmith generated from Bottlerocket's `settings` table, and
    /// returns them. Only the user's own settings are left.
    pub fn take_from(settings: &mut Tree) -> Self {
        Self {
            container: settings.take(BOOTSTRAP_CONTAINER),
            storage_command: settings.take(&format!("bootstrap-commands.{STORAGE_COMMAND}")),
            settings_command: settings.take(&format!("bootstrap-commands.{SETTINGS_COMMAND}")),
        }
    }

    /// Decodes the script that nodesmith's bootstrap container runs, if there is such a container.
    pub fn script(&self) -> Option<String> {
        let bytes = encoding::from_base64(self.container.key("user-data").str())?;
        String::from_utf8(bytes).ok()
    }

    /// Returns the settings that nodesmith's bootstrap command applies at boot with
    /// `apiclient set`. Each is written as JSON or as `path=value`, and the command's other words
    /// are skipped.
    pub fn settings_set_by_apiclient(&self) -> Vec<Tree> {
        let commands = self.settings_command.key("commands").items();

        let mut settings = Vec::new();
        for word in commands.iter().flat_map(Tree::items) {
            if let Ok(json) = serde_json::from_str(word.str()) {
                settings.push(Tree::from_json(&json, &word.at));
            } else if let Some((path, value)) = word.str().split_once('=') {
                settings.push(Tree::string(value, word.at.clone()).wrapped_in_path(path));
            }
        }
        settings
    }
}
