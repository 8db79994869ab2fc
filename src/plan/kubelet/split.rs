//! Which settings travel as flags, and which in the kubelet's config file.

use super::Kubelet;
use crate::eks::Os;
use crate::eks::kubelet::Flag;
use crate::finding::{Finding, Rule, message};
use crate::node::kubelet::Setting;
use crate::plan::Ledger;
use crate::preset::Key;
use crate::syntax::json::{self, Table};

impl Kubelet {
    /// Splits the settings into flags and config keys, for an OS that takes both. A flag that
    /// the OS would mangle goes through the config file, if it has a key there.
    pub fn split(
        self,
        os: Os,
        flags_place: &str,
        config_place: &str,
        ledger: &mut Ledger,
    ) -> (Vec<Flag>, Table) {
        let mut flags = Vec::new();
        let mut config = Table::new();

        for setting in self.settings {
            let mut hazard = None;
            if setting.is_a_flag()
                && let Some(flag) = setting.flag()
            {
                hazard = hazard_of(&flag, &setting, os);
                if hazard.is_none() {
                    ledger.carried_setting(&setting, &format!("a kubelet flag in {flags_place}"));
                    flags.push(flag);
                    continue;
                }
            }

            let Some(key) = config_key(&setting, os) else {
                refuse(&setting, hazard, ledger);
                continue;
            };
            if let Some(hazard) = hazard {
                let message = format!("{hazard}, so it travels as `{key}` in the config file");
                let note = Finding::note(Rule::UnsafeValue, message);
                let help = message!["move it to ", Key::KubeletConfig, " to say so"];
                ledger.report(note.help(help).at_key(setting.source()));
            }
            ledger.carried_setting(&setting, &format!("the kubelet config in {config_place}"));
            config.insert(key.to_owned(), setting.data().clone());
        }
        (flags, json::sorted(config))
    }
}

fn hazard_of(flag: &Flag, setting: &Setting, os: Os) -> Option<String> {
    let character = flag.hazard(os)?;
    let name = setting.typed_name();
    Some(format!(
        "{character} in {name} would not reach the kubelet on {}",
        os.name()
    ))
}

fn config_key(setting: &Setting, os: Os) -> Option<&str> {
    // The Windows bootstrap rewrites the config file.
    if os == Os::Windows {
        return None;
    }
    setting.names.config.as_deref()
}

/// Reports a setting that can travel neither way.
fn refuse(setting: &Setting, hazard: Option<String>, ledger: &mut Ledger) {
    if let Some(hazard) = hazard {
        let error = Finding::error(Rule::UnsafeValue, hazard);
        let help = "use a value without that character";
        ledger.report(error.help(help).at_key(setting.source()));
        return;
    }

    let name = setting.typed_name();
    let reason = format!("{name} has no flag, and the bootstrap rewrites the config file");
    let instead = "bake it into the AMI's config template";
    ledger.refuse(setting.source(), reason, instead);
}
