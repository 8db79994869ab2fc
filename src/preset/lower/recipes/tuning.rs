//! The kernel, the kubelet's reserves, and labels worked out at boot.

use std::collections::BTreeMap;

use serde_json::json;

use super::RecipeLowering;
use crate::eks::shape::Shape;
use crate::eks::{Os, ids, kubelet, label};
use crate::finding::{Finding, Rule, invalid, message, short};
use crate::preset::reader::scalar;
use crate::preset::setup::Work;
use crate::preset::{Key, Stage};
use crate::syntax::{powershell, shell, text};

fn sysctl(name: &str, item: &toml_edit::Item) -> Result<String, Finding> {
    let is_name = ids::made_of(name, "._-/")
        && name.contains(['.', '/'])
        && !name.starts_with(['.', '/', '-'])
        && !name.contains("..");
    ids::checked(
        name,
        is_name,
        "the name of a sysctl",
        "write it as net.core.somaxconn",
    )?;
    let value = scalar(item, Key::Sysctls)?;
    kubelet::check_sysctl(name, &value)?;
    ids::checked(
        name,
        !value.is_empty(),
        "given a value",
        "write it as NAME=VALUE",
    )?;
    ids::checked(
        &value,
        !value.contains('\n'),
        "a value on one line",
        "write it as 4096",
    )
}

pub fn kernel(lowering: &mut RecipeLowering) {
    let sysctls = lowering.reader.map(Key::Sysctls, sysctl);
    let module = |name: &str| {
        ids::checked(
            name,
            ids::made_of(name, "_-") && !name.starts_with('-'),
            "the name of a module",
            "write it as br_netfilter",
        )
    };
    let modules = lowering.reader.list(Key::Modules, module);
    lowering.needs(&[Key::Sysctls, Key::Modules]);
    let given = [
        (Key::Modules, !modules.is_empty()),
        (Key::Sysctls, !sysctls.is_empty()),
    ];
    // A module comes first, since it may bring the sysctl.
    for (key, _) in given.into_iter().filter(|(_, is_given)| *is_given) {
        let (file, text, apply) = match (lowering.os, key) {
            (Os::Windows, _) => {
                let reason = "Windows has no sysctls or kernel modules";
                let instead = message!["set registry values in ", short(Key::Pre)];
                lowering.refuse(key, reason, instead);
                continue;
            }
            (Os::Bottlerocket, Key::Sysctls) => {
                lowering.set(key, "kernel.sysctl", json!(sysctls));
                continue;
            }
            (Os::Bottlerocket, _) => {
                let loaded = modules
                    .iter()
                    .map(|name| (name.as_str(), json!({"allowed": true, "autoload": true})));
                lowering.set(key, "kernel.modules", loaded.collect());
                continue;
            }
            (_, Key::Sysctls) => {
                // After the AMI's own 99-amazon.conf and 99-kubernetes-cri.conf.
                let file = "/etc/sysctl.d/99-zz-nodesmith.conf";
                (
                    file,
                    sysctls
                        .iter()
                        .map(|(name, value)| format!("{name} = {value}\n"))
                        .collect(),
                    format!("sysctl -p {file}\n"),
                )
            }
            _ => (
                "/etc/modules-load.d/nodesmith.conf",
                modules.join("\n") + "\n",
                format!("modprobe -a {}\n", modules.join(" ")),
            ),
        };
        lowering.run(
            Stage::Pre,
            vec![
                (key, Work::file(file, text, 0o644)),
                (key, Work::script(apply)),
            ],
        );
    }
}

pub fn reserved(lowering: &mut RecipeLowering) {
    let tables = [
        (Key::KubeReserved, "kubeReserved", kubelet::RESERVED),
        (Key::SystemReserved, "systemReserved", kubelet::RESERVED),
        (Key::EvictionHard, "evictionHard", kubelet::THRESHOLDS),
    ];
    for (key, config_key, shape) in tables {
        let Shape::Map(names, amounts) = shape else {
            continue;
        };
        let table = lowering.reader.map(key, |name, item| {
            let amount = scalar(item, key)?;
            let check = |shape: &Shape, typed: &str| {
                shape.read(typed).ok_or_else(|| {
                    let help = format!("for example: {}", key.field().example);
                    invalid(typed, &shape.describe(), &help)
                })
            };
            check(names, name).and(check(amounts, &amount))
        });
        if !table.is_empty() {
            lowering
                .preset
                .bootstrap
                .kubelet_config
                .insert(0, (key.path().key(config_key), json!(table)));
        }
    }
    lowering.needs(&tables.map(|(key, ..)| key));
}

const LABELS_IN_BASH: &str = include_str!("boot-labels.sh");
const LABELS_IN_POWERSHELL: &str = include_str!("boot-labels.ps1");

const INTO_NODECONFIG: &str = r#"mkdir -p /etc/eks/nodeadm.d
printf 'apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    flags: ["--node-labels=%s"]\n' "$labels" >/etc/eks/nodeadm.d/boot-labels.yaml
"#;
const INTO_BOOTSTRAP_SH: &str = r#"sed -i --follow-symlinks "/^KUBELET_EXTRA_ARGS=/a KUBELET_EXTRA_ARGS+=' --node-labels=$labels'" /etc/eks/bootstrap.sh
grep -qF -- "$labels" /etc/eks/bootstrap.sh
"#;
const INTO_SETTINGS: &str = r#"apiclient set --json "$(jq -cn --arg labels "$labels" '{kubernetes: {"node-labels": ($labels | split(",") | map(split("=") | {(.[0]): .[1]}) | add)}}')"
"#;

pub fn boot_labels(lowering: &mut RecipeLowering) {
    const KEY: Key = Key::BootLabels;
    const NODEADM_D_SINCE: u32 = 20_251_023;
    let labels: BTreeMap<_, String> = lowering.reader.map(KEY, |key, item| {
        label::check(key, "")?;
        let command = scalar(item, KEY)?;
        ids::checked(
            &command,
            !command.trim().is_empty() && !command.contains('\0'),
            "a command",
            "write one that prints the value",
        )
    });
    lowering.needs(&[KEY]);
    let os = lowering.os;
    if os == Os::Al2023
        && lowering
            .preset
            .group
            .ami_release
            .as_ref()
            .is_some_and(|release| release.number < NODEADM_D_SINCE)
    {
        let message = format!(
            "nodeadm reads labels from a script since v{NODEADM_D_SINCE}, so the pinned AMI would ignore them"
        );
        let finding = Finding::error(Rule::AmiTooOld, message);
        lowering.reader.findings.push(
            finding
                .help(message!["raise ", Key::AmiRelease])
                .at_key(KEY),
        );
    }
    let lines = |quote: fn(&str) -> String, verb| {
        labels
            .iter()
            .map(|(key, command)| format!("{verb} {} {}\n", quote(key), quote(command)))
            .collect::<String>()
    };
    let script = match os {
        _ if labels.is_empty() => return,
        Os::Windows => {
            lowering.preset.bootstrap.computed_flags = Some(KEY.path());
            LABELS_IN_POWERSHELL.replace("#@LABELS@\n", &lines(powershell::quote, "Add-Label"))
        }
        Os::Al2023 | Os::Al2 | Os::Ubuntu | Os::Bottlerocket => {
            let delivery = match os {
                Os::Al2023 => INTO_NODECONFIG,
                Os::Bottlerocket => INTO_SETTINGS,
                _ => INTO_BOOTSTRAP_SH,
            };
            text::fill(
                shell::body_of(LABELS_IN_BASH),
                &[("LABELS", lines(shell::quote, "add_label").trim_end())],
            ) + delivery
        }
    };
    lowering.run(Stage::Pre, vec![(KEY, Work::script(script))]);
}
