//! An account that a person can log in to, which the users of a set-up block cannot.

use serde_json::json;

use super::RecipeLowering;
use crate::eks::{Os, host};
use crate::finding::{Finding, invalid};
use crate::preset::setup::Work;
use crate::preset::{Key, Stage};
use crate::syntax::{encoding, shell, text};

const ADD_USER: &str = include_str!("add-user.sh");

fn public_key(typed: &str) -> Result<String, Finding> {
    let mut words = typed.split_whitespace();
    let kind = words.find(|word| {
        ["ssh-", "ecdsa-", "sk-"]
            .iter()
            .any(|prefix| word.starts_with(prefix))
    });
    // The key's own bytes start with the name of its kind.
    let is_whole = kind
        .zip(words.next().and_then(encoding::from_base64))
        .is_some_and(|(kind, key)| {
            key.get(4..)
                .is_some_and(|rest| rest.starts_with(kind.as_bytes()))
        });
    let is_valid = is_whole && !typed.contains(char::is_control);
    is_valid.then(|| typed.to_owned()).ok_or_else(|| {
        invalid(
            typed,
            "a public SSH key",
            "paste the whole line of the .pub file",
        )
    })
}

pub fn operator(lowering: &mut RecipeLowering) {
    const KEY: Key = Key::SshKeys;
    let keys = lowering.reader.list(KEY, public_key);
    let name = lowering
        .reader
        .one(Key::OperatorName, host::account)
        .unwrap_or_else(|| Key::OperatorName.field().default.to_owned());
    let has_sudo = lowering.reader.switch(Key::Sudo).unwrap_or(true);
    lowering.needs(&[KEY]);
    match lowering.os {
        _ if keys.is_empty() => {}
        Os::Windows => lowering.refuse(
            KEY,
            "the Windows AMI runs no SSH server",
            "use Session Manager",
        ),
        Os::Bottlerocket if !has_sudo => lowering.refuse(
            Key::Sudo,
            "SSH on Bottlerocket leads to the admin container, whose user can become root",
            "remove it",
        ),
        Os::Bottlerocket => {
            let account = json!({"user": name, "ssh": {"authorized-keys": keys}});
            lowering.set(
                KEY,
                "host-containers.admin",
                json!({"enabled": true, "user-data": encoding::base64(account.to_string())}),
            );
        }
        os if host::is_system_account(&name, os) => {
            let reason = format!(
                "{} has a system user or group `{name}`, so no login of that name can be made",
                os.name()
            );
            lowering.refuse(
                Key::OperatorName,
                &reason,
                "choose another name, such as ops",
            );
        }
        _ => {
            let keys = text::join(keys.iter().map(|key| shell::quote(key)), " \\\n  ");
            let script = text::fill(
                shell::body_of(ADD_USER),
                &[("NAME", &name), ("KEYS", &keys)],
            );
            let sudoers = has_sudo.then(|| {
                Work::file(
                    format!("/etc/sudoers.d/{name}"),
                    format!("{name} ALL=(ALL) NOPASSWD:ALL\n"),
                    0o440,
                )
            });
            lowering.run(
                Stage::Pre,
                sudoers
                    .into_iter()
                    .chain([Work::script(script)])
                    .map(|work| (KEY, work))
                    .collect(),
            );
        }
    }
}
