//! Reads the operator's `settings.toml`, which sets the theme, the mouse and the keys.

use anyhow::{Context, Result, bail, ensure};
use toml_edit::{DocumentMut, Item};

use super::keys::KeyMap;
use crate::syntax::spelling;
use crate::system::files::{self, Access};
use crate::system::home::Home;

#[derive(Clone, Debug)]
pub struct Settings {
    pub theme: Option<String>,
    pub has_mouse: bool,
    pub keys: KeyMap,
    /// This tells the operator about a part of the file that was ignored.
    pub caution: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            theme: None,
            has_mouse: true,
            keys: KeyMap::default(),
            caution: None,
        }
    }
}

impl Settings {
    /// Reads `settings.toml`. Without that file, the defaults apply.
    pub fn load(home: &Home) -> Result<Self> {
        read_document(home)
            .and_then(|document| Self::from_document(&document))
            .with_context(|| format!("cannot use {}", home.settings_file().display()))
    }

    /// Builds the settings from the parsed `settings.toml`. An unknown or malformed setting is an
    /// error.
    fn from_document(document: &DocumentMut) -> Result<Self> {
        let mut settings = Self::default();
        for (name, value) in document.iter() {
            match name {
                "theme" => {
                    let theme = value
                        .as_str()
                        .context("`theme` must be a name in quotes, such as \"dark\"")?;
                    settings.theme = Some(theme.trim().to_owned());
                }
                "mouse" => {
                    settings.has_mouse = value
                        .as_bool()
                        .context("`mouse` must be true or false, without quotes")?;
                }
                "keys" => settings.keys = parse_key_map(value)?,
                _ => {
                    let advice = spelling::did_you_mean(name, ["theme", "mouse", "keys"])
                        .unwrap_or("the settings are `theme`, `mouse` and `keys`".to_owned());
                    bail!("`{name}` is not a setting; {advice}");
                }
            }
        }

        settings.restore_default_keys_if_unusable();
        Ok(settings)
    }

    /// Goes back to the default keys, and records a caution, if remapping has left no key to
    /// choose, leave or quit. The wizard would be unusable without them.
    fn restore_default_keys_if_unusable(&mut self) {
        if let Some(action) = self.keys.essential_action_without_key() {
            let name = action.binding().name;
            self.keys = KeyMap::default();
            self.caution = Some(format!(
                "Using the default keys: settings.toml leaves the action `{name}` with no key."
            ));
        }
    }

    /// Writes the theme's name to `settings.toml`, and leaves the rest of the file as it is.
    pub fn save_theme(home: &Home, name: &str) -> Result<()> {
        let path = home.settings_file();
        let mut document = read_document(home)?;
        ensure!(
            !files::is_read_only(&path),
            "the theme applies only until you quit, because {} is read-only",
            path.display()
        );

        document["theme"] = toml_edit::value(name);
        files::write_with_folder(&path, &document.to_string(), Access::Usual)
    }
}

/// Parses `settings.toml`. A file that does not exist counts as empty.
fn read_document(home: &Home) -> Result<DocumentMut> {
    let path = home.settings_file();
    if !path.exists() {
        return Ok(DocumentMut::new());
    }
    Ok(files::read_text(&path)?.parse()?)
}

/// Builds the key map from the `[keys]` table of the settings.
fn parse_key_map(value: &Item) -> Result<KeyMap> {
    let table = value
        .as_table_like()
        .context("`keys` must be a table, such as [keys] with save = \"s ^S\" below it")?;

    let mut pairs = Vec::new();
    for (action_name, keys) in table.iter() {
        let Some(keys) = keys.as_str() else {
            bail!("`{action_name}` under [keys] must be keys in quotes, such as \"s ^S\"");
        };
        pairs.push((action_name, keys));
    }
    KeyMap::remapped(pairs.into_iter())
}
