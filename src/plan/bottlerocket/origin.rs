//! Where each of Bottlerocket's settings came from, whether it is written as TOML or as YAML.

use serde_json::Value;

use crate::eks::scaffolding::{BOOTSTRAP_CONTAINER, SETTINGS_COMMAND, STORAGE_COMMAND};
use crate::finding::KeyPath;
use crate::plan::{Hole, Plan, Text, sources};
use crate::preset::{Key, Preset};
use crate::syntax::encoding;
use crate::syntax::template::{Packing, Purpose, TextOrigin};

/// The key under which a container takes its input, in base64.
const USER_DATA: &str = "user-data";

impl Plan {
    /// The origin of the entry at `path` below `settings`. A table of mixed origin has none.
    pub fn origin_of_setting(&self, preset: &Preset, path: &[&str]) -> Option<TextOrigin<Hole>> {
        const CONTAINER: &str = "runs your commands in a container";
        let ours: Vec<_> = BOOTSTRAP_CONTAINER.split('.').collect();
        Some(match path {
            ["bootstrap-commands", STORAGE_COMMAND, ..] => TextOrigin::Scaffolding(Purpose::new(
                "stripes the local disks",
                vec![Key::LocalStorage.path()],
            )),
            _ if path.is_empty() || sources::is_table_at(&self.settings, path) => return None,
            ["bootstrap-commands", SETTINGS_COMMAND, "commands"] => {
                let keys = self.own_entries.set_by_apiclient.iter();
                let sources = keys.flat_map(|key| self.sources_of(preset, &["kubernetes", key]));
                TextOrigin::Value(sources.collect())
            }
            ["bootstrap-commands", SETTINGS_COMMAND, ..] => {
                TextOrigin::Scaffolding("sets that once, at first boot".into())
            }
            [container @ .., USER_DATA] if container == ours => {
                TextOrigin::wrapper(CONTAINER, self.own_entries.script.clone(), Packing::Encoded)
            }
            _ if path.starts_with(&ours) => TextOrigin::Scaffolding(CONTAINER.into()),
            [_, _, USER_DATA] | ["pki", _, "data"] if let Some(text) = self.decoded(path) => {
                let keys = self.sources_of(preset, path);
                let phrase = match path[0] {
                    "pki" => "gives the node its certificates",
                    _ => "gives the container its user data",
                };
                let purpose = Purpose::new(phrase, keys.clone());
                TextOrigin::wrapper(purpose, Text::from(text).value_of(keys), Packing::Encoded)
            }
            _ => TextOrigin::Value(self.sources_of(preset, path)),
        })
    }

    fn sources_of(&self, preset: &Preset, path: &[&str]) -> Vec<KeyPath> {
        let of_kubelet = match path {
            ["kubernetes", key, ..] => self.sources.of_bottlerocket(key),
            _ => Vec::new(),
        };
        if of_kubelet.is_empty() {
            sources::of_setting(preset, Key::Bottlerocket, path)
        } else {
            of_kubelet
        }
    }

    fn decoded(&self, path: &[&str]) -> Option<String> {
        let (first, rest) = path.split_first()?;
        let value = rest
            .iter()
            .try_fold(self.settings.get(*first)?, |value, key| value.get(key));
        String::from_utf8(encoding::from_base64(value.and_then(Value::as_str)?)?).ok()
    }
}
