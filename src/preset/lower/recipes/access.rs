//! The `operator` recipe makes an account that a person can log in to, which the users of a set-up
//! block cannot.

use serde_json::json;

use super::RecipeLowering;
use crate::eks::{Os, host};
use crate::finding::{Finding, invalid_value_error, message};
use crate::preset::setup::SetupStep;
use crate::preset::{Key, Stage};
use crate::syntax::{encoding, shell, text};

const ADD_USER: &str = include_str!("add-user.sh");

/// Checks that `typed` is a public SSH key, as on one line of an `authorized_keys` file.
fn check_public_key(typed: &str) -> Result<String, Finding> {
    if !is_whole_key(typed) || typed.contains(char::is_control) {
        let help = "paste the whole line of the .pub file";
        return Err(invalid_value_error(typed, "a public SSH key", help));
    }
    Ok(typed.to_owned())
}

/// Says whether the line has a key type, such as `ssh-ed25519`, followed by base64 that holds a key
/// of that type.
fn is_whole_key(line: &str) -> bool {
    const TYPE_PREFIXES: [&str; 3] = ["ssh-", "ecdsa-", "sk-"];
    let mut words = line.split_whitespace();
    let Some(key_type) =
        words.find(|word| TYPE_PREFIXES.iter().any(|prefix| word.starts_with(prefix)))
    else {
        return false;
    };
    let Some(key) = words.next().and_then(encoding::from_base64) else {
        return false;
    };

    // The decoded key repeats the name of its type, after four bytes that give that name's length.
    key.get(4..)
        .is_some_and(|rest| rest.starts_with(key_type.as_bytes()))
}

/// Expands `[recipes.operator]` into a login account with SSH keys: a user on Linux, or the admin
/// container on Bottlerocket. Reports an error where that is not possible.
pub fn expand_operator_recipe(lowering: &mut RecipeLowering) {
    let ssh_keys = lowering.reader.list(Key::SshKeys, check_public_key);
    let default_name = Key::OperatorName.field().default_description;
    let name = lowering
        .reader
        .parse_value(Key::OperatorName, host::check_account_name)
        .unwrap_or_else(|| default_name.to_owned());
    let has_sudo = lowering.reader.boolean(Key::Sudo).unwrap_or(true);
    lowering.require_one_of(&[Key::SshKeys]);
    if ssh_keys.is_empty() {
        return;
    }

    add_account(lowering, &name, &ssh_keys, has_sudo);
}

/// Returns the settings of a Bottlerocket admin container that lets the user `name` log in with
/// these SSH keys.
fn admin_container(name: &str, ssh_keys: &[String]) -> serde_json::Value {
    let account = json!({"user": name, "ssh": {"authorized-keys": ssh_keys}});
    json!({"enabled": true, "user-data": encoding::base64(account.to_string())})
}

/// Adds the steps or settings that create the login account `name` with these SSH keys, or reports
/// why the preset's OS cannot have it.
fn add_account(lowering: &mut RecipeLowering, name: &str, ssh_keys: &[String], has_sudo: bool) {
    match lowering.os {
        Os::Windows => {
            let reason = "the Windows AMI runs no SSH server";
            lowering.refuse(Key::SshKeys, reason, "use Session Manager");
        }
        Os::Bottlerocket if !has_sudo => {
            let reason = "sudo cannot be turned off on Bottlerocket, where SSH leads to the admin container, whose user can become root";
            lowering.refuse(
                Key::Sudo,
                reason,
                message!["remove ", Key::Sudo, ", or turn it on"],
            );
        }
        Os::Bottlerocket => {
            let container = admin_container(name, ssh_keys);
            lowering.add_setting(Key::SshKeys, "host-containers.admin", container);
        }
        os if host::is_system_account(name, os) => {
            let reason = format!(
                "{} already has a system user or group `{name}`, so nodesmith cannot create an account of that name",
                os.name()
            );
            let instead = "choose another name, such as ops";
            lowering.refuse(Key::OperatorName, reason, instead);
        }
        Os::Al2 | Os::Al2023 | Os::Ubuntu => {
            let steps = linux_account(name, ssh_keys, has_sudo);
            lowering.add_block(Stage::Pre, Key::SshKeys, steps);
        }
    }
}

/// Returns the steps that create a login account with these SSH keys on Amazon Linux or Ubuntu.
fn linux_account(name: &str, ssh_keys: &[String], has_sudo: bool) -> Vec<SetupStep> {
    let mut steps = Vec::new();
    if has_sudo {
        let rule = format!("{name} ALL=(ALL) NOPASSWD:ALL\n");
        steps.push(SetupStep::file(
            format!("/etc/sudoers.d/{name}"),
            rule,
            0o440,
        ));
    }

    let quoted_keys = text::join(ssh_keys.iter().map(|key| shell::quote(key)), " \\\n  ");
    let script = text::fill(
        shell::without_first_line(ADD_USER),
        &[("NAME", name), ("KEYS", &quoted_keys)],
    );
    steps.push(SetupStep::script(script));
    steps
}
