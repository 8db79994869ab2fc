//! Decides which settings travel as flags, and which in the kubelet's config file.

use super::PresetKubeletSettings;
use crate::eks::Os;
use crate::eks::kubelet::Flag;
use crate::finding::{Finding, Rule, message};
use crate::node::kubelet::Setting;
use crate::plan::Ledger;
use crate::preset::Key;
use crate::syntax::json::{self, Table};

/// The form in which one setting reaches the kubelet.
enum WayToPass<'a> {
    Flag(Flag),
    /// The setting goes under this top-level key of the kubelet's config file.
    ConfigKey(&'a str),
}

impl PresetKubeletSettings {
    /// Splits the kubelet's settings into command-line flags and config file keys. A flag with a
    /// character that the OS's bootstrap would mangle becomes a config key if it can, and is
    /// otherwise an error.
    ///
    /// `flags_slot` and `config_slot` name the parts of the export that the two go in, for the
    /// ledger.
    pub fn into_flags_and_config(
        self,
        os: Os,
        flags_slot: &str,
        config_slot: &str,
        ledger: &mut Ledger,
    ) -> (Vec<Flag>, Table) {
        let mut flags = Vec::new();
        let mut config = Table::new();

        for setting in self.settings {
            match way_to_pass(&setting, os, ledger) {
                Some(WayToPass::Flag(flag)) => {
                    let destination = format!("a kubelet flag in {flags_slot}");
                    ledger.record_setting_destination(&setting, &destination);
                    flags.push(flag);
                }
                Some(WayToPass::ConfigKey(key)) => {
                    let destination = format!("the kubelet config in {config_slot}");
                    ledger.record_setting_destination(&setting, &destination);
                    config.insert(key.to_owned(), setting.config_value().clone());
                }
                None => {}
            }
        }
        (flags, json::sorted(config))
    }
}

/// Returns a message that names the character in `flag` that would be lost on its way to the
/// kubelet on `os`, or `None` if the flag is safe.
fn describe_unsafe_character(flag: &Flag, setting: &Setting, os: Os) -> Option<String> {
    let character = flag.describe_lost_character(os)?;
    let name = setting.name_as_written();
    Some(format!(
        "{character} in {name} would not reach the kubelet on {}",
        os.name()
    ))
}

/// Decides whether `setting` reaches the kubelet on `os` as a flag or as a config key. A flag with
/// a character that the bootstrap would mangle becomes a config key, with a note. If neither form
/// works, this reports an error and returns `None`.
fn way_to_pass<'a>(setting: &'a Setting, os: Os, ledger: &mut Ledger) -> Option<WayToPass<'a>> {
    let mut hazard_message = None;
    if setting.is_a_flag()
        && let Some(flag) = setting.flag()
    {
        match describe_unsafe_character(&flag, setting, os) {
            None => return Some(WayToPass::Flag(flag)),
            Some(message) => hazard_message = Some(message),
        }
    }

    let Some(key) = config_key(setting, os) else {
        refuse_setting(setting, hazard_message, ledger);
        return None;
    };
    if let Some(message) = hazard_message {
        ledger.report(moved_to_config_note(setting, key, &message));
    }
    Some(WayToPass::ConfigKey(key))
}

/// Returns the setting's key in the kubelet's config file, or `None` if it cannot be set there.
fn config_key(setting: &Setting, os: Os) -> Option<&str> {
    // The Windows bootstrap rewrites the config file.
    if os == Os::Windows {
        return None;
    }
    setting.names.config.as_deref()
}

/// Returns the note that a kubelet flag is set as the config file's `key` instead. `hazard` is the
/// message about the unsafe character in the flag.
fn moved_to_config_note(setting: &Setting, key: &str, hazard: &str) -> Finding {
    let message =
        format!("{hazard}, so nodesmith sets `{key}` in the kubelet's config file instead");
    let help = message![
        "move the setting to ",
        Key::KubeletConfig,
        " to silence this note"
    ];
    let note = Finding::note(Rule::UnsafeValue, message);
    note.help(help).at_key(setting.source())
}

/// Reports an error for a kubelet setting that can be passed neither as a flag nor in the config
/// file. `hazard` is the message about an unsafe character in its flag, or `None` if it has no
/// flag.
fn refuse_setting(setting: &Setting, hazard: Option<String>, ledger: &mut Ledger) {
    if let Some(hazard) = hazard {
        let error = Finding::error(Rule::UnsafeValue, hazard);
        let help = "use a value without that character";
        ledger.report(error.help(help).at_key(setting.source()));
        return;
    }

    let name = setting.name_as_written();
    let reason = format!(
        "{name} cannot be set: it has no kubelet flag, and the bootstrap script overwrites the kubelet's config file"
    );
    let instead = "build an AMI that has the setting in its kubelet config template";
    ledger.refuse(setting.source(), reason, instead);
}
