//! The operator's `settings.toml`: the theme, the mouse and the keys.

use anyhow::{Context, Result, bail, ensure};
use toml_edit::DocumentMut;

use super::keys::KeyMap;
use crate::syntax::spelling;
use crate::system::files::{self, Access};
use crate::system::home::Home;

#[derive(Clone, Debug)]
pub struct Settings {
    pub theme: Option<String>,
    pub has_mouse: bool,
    pub keys: KeyMap,
    /// What the operator should know about a part of the file that is not in force.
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

fn document(home: &Home) -> Result<DocumentMut> {
    let path = home.settings();
    Ok(if path.exists() {
        files::read_text(&path)?.parse()?
    } else {
        DocumentMut::new()
    })
}

impl Settings {
    pub fn load(home: &Home) -> Result<Self> {
        document(home)
            .and_then(|document| Self::read(&document))
            .with_context(|| format!("cannot use {}", home.settings().display()))
    }

    fn read(document: &DocumentMut) -> Result<Self> {
        let mut settings = Self::default();
        for (name, value) in document.iter() {
            match name {
                "theme" => {
                    settings.theme = Some(
                        value
                            .as_str()
                            .context("`theme` is not text; write it as \"dark\"")?
                            .trim()
                            .to_owned(),
                    )
                }
                "mouse" => {
                    settings.has_mouse = value.as_bool().context("`mouse` is not true or false")?
                }
                "keys" => {
                    let table = value.as_table_like().context("`keys` is not a table")?;
                    let pairs = table
                        .iter()
                        .map(|(action, keys)| Some((action, keys.as_str()?)))
                        .collect::<Option<Vec<_>>>();
                    settings.keys = KeyMap::remapped(
                        pairs
                            .context("a value under `keys` is not text; write it as \"s ^S\"")?
                            .into_iter(),
                    )?;
                }
                _ => bail!(
                    "`{name}` is not a setting; {}",
                    spelling::did_you_mean(name, ["theme", "mouse", "keys"])
                        .unwrap_or("there are theme, mouse and keys".to_owned())
                ),
            }
        }

        if let Some(action) = settings.keys.missing_essential() {
            let name = action.binding().name;
            settings.keys = KeyMap::default();
            settings.caution = Some(format!(
                "The default keys apply until [keys] in settings.toml gives `{name}` a key."
            ));
        }
        Ok(settings)
    }

    /// The rest of the file stays as it is.
    pub fn keep_theme(home: &Home, name: &str) -> Result<()> {
        let (path, mut document) = (home.settings(), document(home)?);
        ensure!(
            !files::is_read_only(&path),
            "{} is read-only",
            path.display()
        );
        document["theme"] = toml_edit::value(name);
        files::write_with_folder(&path, &document.to_string(), Access::Usual)
    }
}
