//! These recipes tune the kernel, reserve resources for the node, and work out labels at boot.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::RecipeLowering;
use crate::eks::shape::Shape;
use crate::eks::sysctl::ProtectedSysctl;
use crate::eks::{Os, ids, kubelet, label};
use crate::finding::{Finding, Rule, invalid_value_error, message, short_field_name, typed};
use crate::preset::reader::scalar;
use crate::preset::setup::SetupStep;
use crate::preset::{Key, Stage};
use crate::syntax::{powershell, shell, text};

/// Checks one `NAME=VALUE` sysctl, and returns its value.
fn check_sysctl_entry(name: &str, item: &toml_edit::Item) -> Result<String, Finding> {
    // A name is a path under /proc/sys, with `.` or `/` between two or more parts. In a sysctl
    // file, a leading `-` would mean that errors are ignored.
    let is_name = ids::is_alphanumeric_or(name, "._-/")
        && name.contains(['.', '/'])
        && !name.starts_with(['.', '/', '-'])
        && !name.contains("..");
    if !is_name {
        let help = "write it as net.core.somaxconn";
        return Err(invalid_value_error(name, "the name of a sysctl", help));
    }

    let value = scalar(item, Key::Sysctls)?;
    if let Some(sysctl) = ProtectedSysctl::violated_by(name, &value) {
        return Err(sysctl.error_for_change_before_join());
    }
    if value.is_empty() {
        let message = message!["the sysctl ", typed(name), " has no value"];
        let finding = Finding::error(Rule::InvalidValue, message).help("write it as NAME=VALUE");
        return Err(finding.pointing_at(name));
    }
    if value.contains('\n') {
        return Err(invalid_value_error(
            &value,
            "a value on one line",
            "write the sysctl's value on one line, such as 4096",
        ));
    }
    Ok(value)
}

/// Checks the name of a kernel module.
fn check_module_name(name: &str) -> Result<String, Finding> {
    // `modprobe` would read a leading `-` as an option.
    let is_valid = ids::is_alphanumeric_or(name, "_-") && !name.starts_with('-');
    let help = "write it as br_netfilter";
    ids::checked(name, is_valid, "the name of a kernel module", help)
}

/// Expands `[recipes.kernel]` into the steps or settings that load its modules and set its sysctls.
pub fn expand_kernel_recipe(lowering: &mut RecipeLowering) {
    let sysctls = lowering.reader.map(Key::Sysctls, check_sysctl_entry);
    let modules = lowering.reader.list(Key::Modules, check_module_name);
    lowering.require_one_of(&[Key::Sysctls, Key::Modules]);

    // The modules come first, since a sysctl may exist only once its module is loaded.
    if !modules.is_empty() {
        load_modules(lowering, &modules);
    }
    if !sysctls.is_empty() {
        set_sysctls(lowering, &sysctls);
    }
}

/// Adds the steps or settings that load these kernel modules, at once and at every later boot.
fn load_modules(lowering: &mut RecipeLowering, modules: &[String]) {
    match lowering.os {
        Os::Windows => refuse_kernel_field_on_windows(lowering, Key::Modules),
        Os::Bottlerocket => {
            let settings = modules
                .iter()
                .map(|name| (name.as_str(), json!({"allowed": true, "autoload": true})));
            lowering.add_setting(Key::Modules, "kernel.modules", settings.collect());
        }
        Os::Al2 | Os::Al2023 | Os::Ubuntu => {
            let file = "/etc/modules-load.d/nodesmith.conf";
            let steps = vec![
                SetupStep::file(file, modules.join("\n") + "\n", 0o644),
                SetupStep::script(format!("modprobe -a {}\n", modules.join(" "))),
            ];
            lowering.add_block(Stage::Pre, Key::Modules, steps);
        }
    }
}

/// Adds the steps or settings that apply these sysctls, at once and at every later boot.
fn set_sysctls(lowering: &mut RecipeLowering, sysctls: &BTreeMap<String, String>) {
    match lowering.os {
        Os::Windows => refuse_kernel_field_on_windows(lowering, Key::Sysctls),
        Os::Bottlerocket => lowering.add_setting(Key::Sysctls, "kernel.sysctl", json!(sysctls)),
        Os::Al2 | Os::Al2023 | Os::Ubuntu => {
            // This name sorts after the AMI's own 99-amazon.conf and 99-kubernetes-cri.conf.
            let file = "/etc/sysctl.d/99-zz-nodesmith.conf";
            let lines: String = sysctls
                .iter()
                .map(|(name, value)| format!("{name} = {value}\n"))
                .collect();
            let steps = vec![
                SetupStep::file(file, lines, 0o644),
                SetupStep::script(format!("sysctl -p {file}\n")),
            ];
            lowering.add_block(Stage::Pre, Key::Sysctls, steps);
        }
    }
}

fn refuse_kernel_field_on_windows(lowering: &mut RecipeLowering, key: Key) {
    let reason = "Windows has no sysctls or kernel modules";
    let instead = message!["set registry values in ", short_field_name(Key::Pre)];
    lowering.refuse(key, reason, instead);
}

/// Expands `[recipes.reserved]` into `kubeReserved`, `systemReserved` and `evictionHard` in the
/// kubelet's config.
pub fn expand_reserved_recipe(lowering: &mut RecipeLowering) {
    add_kubelet_map(
        lowering,
        Key::KubeReserved,
        "kubeReserved",
        kubelet::RESERVED,
    );
    add_kubelet_map(
        lowering,
        Key::SystemReserved,
        "systemReserved",
        kubelet::RESERVED,
    );
    add_kubelet_map(
        lowering,
        Key::EvictionHard,
        "evictionHard",
        kubelet::THRESHOLDS,
    );
    lowering.require_one_of(&[Key::KubeReserved, Key::SystemReserved, Key::EvictionHard]);
}

/// Copies one field of `[recipes.reserved]` into the kubelet's config, under `config_key`. The
/// field maps names to amounts, as in `memory=1Gi`. `shape` must be a `Shape::Map`, which says what
/// names and amounts are valid. An invalid entry is reported and left out.
fn add_kubelet_map(lowering: &mut RecipeLowering, field: Key, config_key: &str, shape: Shape) {
    let Shape::Map(name_shape, amount_shape) = shape else {
        return;
    };
    let amounts = lowering.reader.map(field, |name, item| {
        let amount = scalar(item, field)?;
        parse_name_or_amount(name, name_shape, field)?;
        parse_name_or_amount(&amount, amount_shape, field)
    });

    // Later entries override earlier ones, so inserting at the front lets the preset's own
    // `bootstrap.kubelet-config` override the recipe.
    if !amounts.is_empty() {
        let entry = (field.path().key(config_key), json!(amounts));
        lowering.preset.bootstrap.kubelet_config.insert(0, entry);
    }
}

/// Parses one side of an entry such as `memory=1Gi`, so `text` is the name or the amount.
///
/// Fails if `text` does not have the `expected` shape. The error's help then shows an example entry
/// for `preset_field`, which is the field that holds the entry.
fn parse_name_or_amount(text: &str, expected: &Shape, preset_field: Key) -> Result<Value, Finding> {
    expected.parse_flag_value(text).ok_or_else(|| {
        let help = format!("write an entry such as {}", preset_field.field().example);
        invalid_value_error(text, &expected.describe(), help)
    })
}

const LABELS_IN_BASH: &str = include_str!("boot-labels.sh");
const LABELS_IN_POWERSHELL: &str = include_str!("boot-labels.ps1");

// Each of these three scripts hands `$labels` to the kubelet in the way that one OS needs.
const INTO_NODECONFIG: &str = r#"mkdir -p /etc/eks/nodeadm.d
printf 'apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    flags: ["--node-labels=%s"]\n' "$labels" >/etc/eks/nodeadm.d/boot-labels.yaml
"#;
const INTO_BOOTSTRAP_SH: &str = r#"sed -i --follow-symlinks "/^KUBELET_EXTRA_ARGS=/a KUBELET_EXTRA_ARGS+=' --node-labels=$labels'" /etc/eks/bootstrap.sh
grep -qF -- "$labels" /etc/eks/bootstrap.sh
"#;
const INTO_SETTINGS: &str = r#"apiclient set --json "$(jq -cn --arg labels "$labels" '{kubernetes: {"node-labels": ($labels | split(",") | map(split("=") | {(.[0]): .[1]}) | add)}}')"
"#;

/// Expands `[recipes.boot-labels]` into a script that runs each label's command on the node, and
/// passes the results to the kubelet as node labels.
pub fn expand_boot_labels_recipe(lowering: &mut RecipeLowering) {
    let labels = lowering.reader.map(Key::BootLabels, check_label_entry);
    lowering.require_one_of(&[Key::BootLabels]);
    check_ami_reads_boot_labels(lowering);
    if labels.is_empty() {
        return;
    }

    let script = match lowering.os {
        Os::Windows => {
            // The script saves the labels to a file, which the bootstrap call must be told to read.
            lowering.preset.bootstrap.field_needing_boot_time_flags = Some(Key::BootLabels.path());
            let calls = label_calls(&labels, "Add-Label", powershell::quote);
            LABELS_IN_POWERSHELL.replace("#@LABELS@\n", &calls)
        }
        // Each `INTO_*` script passes the gathered labels to the kubelet in that OS's way.
        Os::Al2023 => labels_in_bash(&labels) + INTO_NODECONFIG,
        Os::Bottlerocket => labels_in_bash(&labels) + INTO_SETTINGS,
        Os::Al2 | Os::Ubuntu => labels_in_bash(&labels) + INTO_BOOTSTRAP_SH,
    };
    lowering.add_block(Stage::Pre, Key::BootLabels, vec![SetupStep::script(script)]);
}

/// Checks one `KEY=COMMAND` entry, and returns the command that prints the label's value.
fn check_label_entry(key: &str, item: &toml_edit::Item) -> Result<String, Finding> {
    // Only the key can be checked now, because the value is not known until boot.
    label::check(key, "")?;
    let command = scalar(item, Key::BootLabels)?;
    let is_valid = !command.trim().is_empty() && !command.contains('\0');
    let help = "write a command that prints the label's value";
    ids::checked(&command, is_valid, "a command", help)
}

/// Reports an error if the preset pins an AL2023 AMI that would ignore the boot labels. The labels
/// are written to `/etc/eks/nodeadm.d`, and an older nodeadm does not read that folder.
fn check_ami_reads_boot_labels(lowering: &mut RecipeLowering) {
    /// This is the date of the first AMI release that reads the folder, v20251023.
    const NODEADM_D_SINCE: u32 = 20_251_023;
    let pinned = lowering.preset.group.ami_release.as_ref();
    let is_too_old = pinned.is_some_and(|release| release.number < NODEADM_D_SINCE);

    if lowering.os == Os::Al2023 && is_too_old {
        let message = format!(
            "the pinned AMI would ignore labels that are computed at boot, because they need AMI release v{NODEADM_D_SINCE} or later"
        );
        let finding = Finding::error(Rule::AmiTooOld, message).help(message![
            "set ",
            Key::AmiRelease,
            " to a newer release"
        ]);
        lowering
            .reader
            .findings
            .push(finding.at_key(Key::BootLabels));
    }
}

/// Returns the bash script that runs each label's command and gathers the results in `$labels`.
fn labels_in_bash(labels: &BTreeMap<String, String>) -> String {
    let calls = label_calls(labels, "add_label", shell::quote);
    text::fill(
        shell::without_first_line(LABELS_IN_BASH),
        &[("LABELS", calls.trim_end())],
    )
}

/// Returns one line of script for each label, such as `add_label KEY COMMAND`. `function` is the
/// shell function to call, and `quote` quotes an argument for that shell.
fn label_calls(
    labels: &BTreeMap<String, String>,
    function: &str,
    quote: fn(&str) -> String,
) -> String {
    labels
        .iter()
        .map(|(key, command)| format!("{function} {} {}\n", quote(key), quote(command)))
        .collect()
}
