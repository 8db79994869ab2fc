//! Says where each of Bottlerocket's settings came from, whether it is written as TOML or as YAML.

use crate::eks::scaffolding::{BOOTSTRAP_CONTAINER, SETTINGS_COMMAND, STORAGE_COMMAND};
use crate::finding::KeyPath;
use crate::plan::{Hole, Plan, Text, sources};
use crate::preset::{Key, Preset};
use crate::syntax::encoding;
use crate::syntax::template::{Packing, Purpose, TextOrigin};

/// A container takes its input under this key, in base64.
const USER_DATA: &str = "user-data";

impl Plan {
    /// Returns where the Bottlerocket setting at `path` (below `settings`) came from: preset
    /// fields, or nodesmith's boilerplate. The wizard's preview uses this to link and fold lines.
    /// Returns `None` for a table, whose entries have to be asked about one by one.
    pub fn origin_of_setting(&self, preset: &Preset, path: &[&str]) -> Option<TextOrigin<Hole>> {
        if let ["bootstrap-commands", STORAGE_COMMAND, ..] = path {
            let purpose = Purpose::new(
                "RAID 0 over the local disks",
                vec![Key::LocalStorage.path()],
            );
            return Some(TextOrigin::Scaffolding(purpose));
        }
        if path.is_empty() || sources::has_entries_at(&self.config_data, path) {
            return None;
        }

        if let Some(origin) = self.origin_in_apiclient_command(preset, path) {
            return Some(origin);
        }
        if let Some(origin) = self.origin_in_bootstrap_container(path) {
            return Some(origin);
        }
        if let Some(origin) = self.origin_of_base64_setting(preset, path) {
            return Some(origin);
        }
        Some(TextOrigin::Value(self.fields_that_set(preset, path)))
    }

    /// Returns the preview's label for a Bottlerocket setting that is part of the bootstrap command
    /// in which nodesmith runs `apiclient set`. Returns `None` for any other `path`.
    fn origin_in_apiclient_command(
        &self,
        preset: &Preset,
        path: &[&str],
    ) -> Option<TextOrigin<Hole>> {
        let ["bootstrap-commands", SETTINGS_COMMAND, in_command @ ..] = path else {
            return None;
        };
        // Only `commands` holds the operator's values. `mode` and `essential` are boilerplate.
        if in_command != ["commands"] {
            return Some(TextOrigin::Scaffolding(
                "Options of the apiclient command".into(),
            ));
        }

        let keys = self.generated_settings.set_by_apiclient.iter();
        let fields = keys.flat_map(|key| self.fields_that_set(preset, &["kubernetes", key]));
        Some(TextOrigin::Value(fields.collect()))
    }

    /// Returns the preview's label for a Bottlerocket setting that is part of nodesmith's bootstrap
    /// container, whose user data is shown decoded. Returns `None` for any other `path`.
    fn origin_in_bootstrap_container(&self, path: &[&str]) -> Option<TextOrigin<Hole>> {
        const PURPOSE: &str = "Container that runs your commands";

        let container_path: Vec<_> = BOOTSTRAP_CONTAINER.split('.').collect();
        let in_container = path.strip_prefix(container_path.as_slice())?;
        if in_container == [USER_DATA] {
            let script = self.generated_settings.container_script.clone();
            return Some(TextOrigin::wrapper(PURPOSE, script, Packing::Encoded));
        }
        Some(TextOrigin::Scaffolding(PURPOSE.into()))
    }

    /// Returns the preview's label for a Bottlerocket setting that holds base64 (a certificate, or
    /// a container's user data), including the decoded text to show. Returns `None` for any other
    /// setting, or if the value does not decode to text.
    fn origin_of_base64_setting(&self, preset: &Preset, path: &[&str]) -> Option<TextOrigin<Hole>> {
        let phrase = match path {
            ["pki", _, "data" | USER_DATA] => "Certificates for the node",
            // The first two names are the kind of container, such as `host-containers`, and its
            // name.
            [_, _, USER_DATA] => "User data of the container",
            _ => return None,
        };
        let decoded = self.decode_setting(path)?;

        let fields = self.fields_that_set(preset, path);
        let purpose = Purpose::new(phrase, fields.clone());
        let inside = Text::from(decoded).tagged_as_value_of(fields);
        Some(TextOrigin::wrapper(purpose, inside, Packing::Encoded))
    }

    /// Returns the fields of the preset that the Bottlerocket setting at `path` came from.
    fn fields_that_set(&self, preset: &Preset, path: &[&str]) -> Vec<KeyPath> {
        if let ["kubernetes", key, ..] = path {
            let kubelet_fields = self.kubelet_sources.of_bottlerocket(key);
            if !kubelet_fields.is_empty() {
                return kubelet_fields;
            }
        }
        sources::fields_that_set(preset, Key::Bottlerocket, path)
    }

    /// Decodes the Bottlerocket setting at `path` from base64. Returns `None` if it is missing or
    /// does not decode to UTF-8.
    fn decode_setting(&self, path: &[&str]) -> Option<String> {
        let (first_key, inner_keys) = path.split_first()?;
        let mut value = self.config_data.get(*first_key)?;
        for key in inner_keys {
            value = value.get(key)?;
        }

        let bytes = encoding::from_base64(value.as_str()?)?;
        String::from_utf8(bytes).ok()
    }
}
