//! Registry mirrors, and images pulled ahead of their pods.

use serde_json::{Value, json};

use super::RecipeLowering;
use crate::eks::{Os, host, ids};
use crate::finding::{Finding, Rule};
use crate::preset::reader::scalar;
use crate::preset::setup::Work;
use crate::preset::{Key, Stage};

const HOSTS: &str = "/etc/containerd/certs.d";

/// Points containerd at the folder of registry hosts, which Amazon's AMIs do already.
const POINT_AT_HOSTS: &str = r#"template=/usr/local/share/eks/containerd-config.toml
grep -q 'config_path *= *"/etc/containerd/certs.d' "$template" ||
  printf '\n[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "/etc/containerd/certs.d"\n' >>"$template"
"#;

/// The kubelet chooses credentials by the name of the image, and not by the host that is asked.
/// <https://github.com/bottlerocket-os/bottlerocket/issues/2427>
fn lacks_a_login(registry: &str, mirror: &str) -> Option<Finding> {
    host::ecr_region(mirror.split_once("://")?.1)?;
    let message = format!(
        "a pull from {registry} has no login for this mirror in ECR, which refuses it, so the image comes from {registry} itself"
    );
    let help = "name the ECR registry in the images of your pods";
    Some(
        Finding::error(Rule::SettingLost, message)
            .help(help)
            .at_key(Key::Mirrors.path().key(registry)),
    )
}

pub fn registry_mirror(lowering: &mut RecipeLowering) {
    const KEY: Key = Key::Mirrors;
    let mirrors = lowering.reader.map(KEY, |registry, item| {
        let is_host = ids::made_of(registry, "-.:")
            && registry.starts_with(|c: char| c.is_ascii_alphanumeric());
        ids::checked(
            registry,
            is_host,
            "a registry's host name",
            "write it as docker.io",
        )?;
        host::url(&scalar(item, KEY)?)
    });
    lowering.needs(&[KEY]);
    lowering.reader.findings.extend(
        mirrors
            .iter()
            .filter_map(|(registry, url)| lacks_a_login(registry, url)),
    );
    match lowering.os {
        _ if mirrors.is_empty() => {}
        Os::Windows => lowering.refuse(
            KEY,
            "where the Windows AMI's containerd reads mirrors is not documented",
            "name the mirror in the images of your pods",
        ),
        Os::Bottlerocket
            if mirrors
                .keys()
                .any(|registry| host::ecr_region(registry).is_some()) =>
        {
            let reason = "Bottlerocket ignores a mirror of a private ECR registry";
            lowering.refuse(KEY, reason, "remove that one");
        }
        Os::Bottlerocket => {
            let list: Value = mirrors
                .iter()
                .map(|(registry, url)| json!({"registry": registry, "endpoint": [url]}))
                .collect();
            lowering.set(KEY, "container-registry.mirrors", list);
        }
        os => {
            let file = |(registry, url): (&String, &String)| {
                // Without this, containerd would add a second /v2 to the path.
                let own_path = if url.contains("/v2/") {
                    "override_path = true\n"
                } else {
                    ""
                };
                Work::file(
                    format!("{HOSTS}/{registry}/hosts.toml"),
                    format!("[host.\"{url}\"]\ncapabilities = [\"pull\", \"resolve\"]\n{own_path}"),
                    0o644,
                )
            };
            let works = mirrors
                .iter()
                .map(file)
                .chain((os == Os::Ubuntu).then(|| Work::script(POINT_AT_HOSTS)));
            lowering.run(Stage::Pre, works.map(|work| (KEY, work)).collect());
        }
    }
}

pub fn pre_pull(lowering: &mut RecipeLowering) {
    const KEY: Key = Key::Images;
    let images = lowering.reader.list(KEY, host::image);
    lowering.needs(&[KEY]);
    let os = lowering.os;
    if os == Os::Bottlerocket {
        let reason = "Bottlerocket has no hook after the join";
        let instead = "pull them from a DaemonSet, or snapshot a data volume that has them";
        return lowering.refuse(KEY, reason, instead);
    }
    let pull = |image: &String| {
        let login = host::ecr_region(image).map(|region| match os {
            Os::Windows => {
                format!(" --user \"AWS:$((Get-ECRLoginCommand -Region {region}).Password)\"")
            }
            _ => format!(" --user \"AWS:$(aws ecr get-login-password --region {region})\""),
        });
        let login = login.unwrap_or_default();
        let script = match os {
            Os::Windows => format!(
                "& \"$env:ProgramFiles\\containerd\\ctr.exe\" -n k8s.io images pull{login} '{image}' | Out-Null\n"
            ),
            _ => {
                format!("ctr -n k8s.io images pull --hosts-dir {HOSTS}{login} {image} >/dev/null\n")
            }
        };
        (KEY, Work::script(script))
    };
    lowering.run(Stage::Post, images.iter().map(pull).collect());
}
