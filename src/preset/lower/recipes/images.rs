//! These recipes set registry mirrors, and pull images ahead of the pods that use them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::RecipeLowering;
use crate::eks::{Os, host, ids};
use crate::finding::{Finding, Rule};
use crate::preset::reader::scalar;
use crate::preset::setup::SetupStep;
use crate::preset::{Key, Stage};

const HOSTS_FOLDER: &str = "/etc/containerd/certs.d";

/// This script points containerd at the folder of registry hosts, which Amazon's AMIs do already.
const POINT_AT_HOSTS: &str = r#"template=/usr/local/share/eks/containerd-config.toml
grep -q 'config_path *= *"/etc/containerd/certs.d' "$template" ||
  printf '\n[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "/etc/containerd/certs.d"\n' >>"$template"
"#;

/// Returns an error if the mirror of `registry` is hosted in ECR, which refuses a pull without
/// credentials. The kubelet chooses credentials by the image's name, such as `docker.io/nginx`, so
/// it sends none for the mirror.
/// <https://github.com/bottlerocket-os/bottlerocket/issues/2427>
fn error_for_ecr_mirror(registry: &str, mirror_url: &str) -> Option<Finding> {
    let (_, mirror_host) = mirror_url.split_once("://")?;
    let is_in_ecr = host::ecr_region(mirror_host).is_some();
    if !is_in_ecr {
        return None;
    }

    let message = format!(
        "this ECR mirror would never be used: the kubelet sends no ECR credentials for images of {registry}, so ECR refuses each pull and containerd falls back to {registry}"
    );
    let help =
        "instead of using a mirror, put the ECR registry's host in the image names of your pods";
    let finding = Finding::error(Rule::SettingLost, message).help(help);
    Some(finding.at_key(Key::Mirrors.path().key(registry)))
}

/// Checks one `REGISTRY=URL` entry, and returns the URL of the mirror.
fn check_mirror_entry(registry: &str, item: &toml_edit::Item) -> Result<String, Finding> {
    let is_host = ids::is_alphanumeric_or(registry, "-.:")
        && registry.starts_with(|c: char| c.is_ascii_alphanumeric());
    ids::checked(
        registry,
        is_host,
        "a registry's host name",
        "write it as docker.io",
    )?;
    host::check_http_url(&scalar(item, Key::Mirrors)?)
}

/// Expands `[recipes.registry-mirror]` into containerd's `hosts.toml` files on Linux, or into
/// Bottlerocket's mirror settings. Reports the mirrors that could not work.
pub fn expand_registry_mirror_recipe(lowering: &mut RecipeLowering) {
    let mirrors = lowering.reader.map(Key::Mirrors, check_mirror_entry);
    lowering.require_one_of(&[Key::Mirrors]);
    if mirrors.is_empty() {
        return;
    }
    for (registry, url) in &mirrors {
        lowering
            .reader
            .findings
            .extend(error_for_ecr_mirror(registry, url));
    }

    match lowering.os {
        Os::Windows => {
            let reason = "nodesmith cannot set registry mirrors on Windows, because AWS does not document where containerd reads them";
            let instead = "put the mirror's host in the image names of your pods instead";
            lowering.refuse(Key::Mirrors, reason, instead);
        }
        Os::Bottlerocket => set_bottlerocket_mirrors(lowering, &mirrors),
        Os::Al2 | Os::Al2023 | Os::Ubuntu => {
            let mut steps: Vec<_> = mirrors
                .iter()
                .map(|(registry, url)| hosts_file(registry, url))
                .collect();
            // Unlike Amazon Linux, Ubuntu has to be told where to find the `hosts.toml` files.
            if lowering.os == Os::Ubuntu {
                steps.push(SetupStep::script(POINT_AT_HOSTS));
            }
            lowering.add_block(Stage::Pre, Key::Mirrors, steps);
        }
    }
}

/// Sets Bottlerocket's registry mirrors, or reports an error if one is a mirror of private ECR.
/// `mirrors` maps each registry to the URL of its mirror.
fn set_bottlerocket_mirrors(lowering: &mut RecipeLowering, mirrors: &BTreeMap<String, String>) {
    let has_mirror_of_ecr = mirrors
        .keys()
        .any(|registry| host::ecr_region(registry).is_some());
    if has_mirror_of_ecr {
        let reason = "Bottlerocket ignores a mirror of a private ECR registry";
        lowering.refuse(
            Key::Mirrors,
            reason,
            "remove the mirror of the ECR registry",
        );
    } else {
        let list: Value = mirrors
            .iter()
            .map(|(registry, url)| json!({"registry": registry, "endpoint": [url]}))
            .collect();
        lowering.add_setting(Key::Mirrors, "container-registry.mirrors", list);
    }
}

/// Returns the `hosts.toml` that makes containerd try the mirror at `url` for `registry`.
fn hosts_file(registry: &str, url: &str) -> SetupStep {
    let mut config = format!("[host.\"{url}\"]\ncapabilities = [\"pull\", \"resolve\"]\n");
    // containerd appends /v2 to a mirror's URL. `override_path` stops that if the URL has it.
    if url.contains("/v2/") {
        config += "override_path = true\n";
    }
    let path = format!("{HOSTS_FOLDER}/{registry}/hosts.toml");
    SetupStep::file(path, config, 0o644)
}

/// Expands `[recipes.pre-pull]` into one `ctr` command for each image, which runs after the node
/// has joined.
pub fn expand_pre_pull_recipe(lowering: &mut RecipeLowering) {
    let images = lowering.reader.list(Key::Images, host::full_image_name);
    lowering.require_one_of(&[Key::Images]);

    let command_to_pull = match lowering.os {
        Os::Bottlerocket => {
            let reason = "Bottlerocket cannot run a script after the node has joined, so it cannot pre-pull images";
            let instead = "pull the images from a DaemonSet, or start the nodes from a snapshot of a data volume that has them";
            lowering.refuse(Key::Images, reason, instead);
            return;
        }
        Os::Windows => pull_in_powershell,
        Os::Al2 | Os::Al2023 | Os::Ubuntu => pull_in_bash,
    };

    let steps = images
        .iter()
        .map(|image| SetupStep::script(command_to_pull(image)));
    lowering.add_block(Stage::Post, Key::Images, steps.collect());
}

/// Returns the bash command that pulls `image`, with a login if the image is in private ECR.
fn pull_in_bash(image: &str) -> String {
    let login = match host::ecr_region(image) {
        Some(region) => format!(" --user \"AWS:$(aws ecr get-login-password --region {region})\""),
        None => String::new(),
    };
    format!("ctr -n k8s.io images pull --hosts-dir {HOSTS_FOLDER}{login} {image} >/dev/null\n")
}

/// Returns the PowerShell command that pulls `image`, with a login if the image is in private ECR.
fn pull_in_powershell(image: &str) -> String {
    let login = match host::ecr_region(image) {
        Some(region) => {
            format!(" --user \"AWS:$((Get-ECRLoginCommand -Region {region}).Password)\"")
        }
        None => String::new(),
    };
    format!(
        "& \"$env:ProgramFiles\\containerd\\ctr.exe\" -n k8s.io images pull{login} '{image}' | Out-Null\n"
    )
}
