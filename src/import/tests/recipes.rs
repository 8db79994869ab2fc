//! Tests what a migration lifts into recipes, and what it has to leave.

use crate::eks::Os;
use crate::import::migrate_preset;
use crate::preset::{Document, Key, PresetOrigin};

const PEM: &str = "-----BEGIN CERTIFICATE-----\nMAA=\n-----END CERTIFICATE-----";

/// Migrates a self-managed preset that has these further `keys`.
fn migrated(from: Os, keys: &str, to: Os) -> Document {
    let text = format!("os = '{from}'\nami-mode = 'self-managed'\nexport.to = 'terraform'\n{keys}");
    migrate_preset(
        &Document::parse(&text, PresetOrigin::default()).unwrap(),
        &text,
        to,
    )
    .unwrap()
    .document
}

/// Migrates a preset whose `pre` commands are `script`.
fn migrated_script(from: Os, script: &str, to: Os) -> Document {
    migrated(from, &format!("commands.pre = '''\n{script}\n'''\n"), to)
}

/// Asserts that the preset has the sample sysctl, module, CA, mirror and proxy as recipes, and that
/// no `pre` commands or `NEEDS YOU` comments are left.
fn assert_has_every_recipe(document: &Document) {
    let wanted = [
        (Key::Sysctls, "vm.max_map_count=262144"),
        (Key::Modules, "ip_vs"),
        (Key::Certificates, PEM),
        (Key::Mirrors, "docker.io=https://mirror.example.com"),
        (Key::ProxyUrl, "http://proxy.example.com:3128"),
        (Key::NoProxy, ".example.com"),
    ];
    for (key, value) in wanted {
        assert_eq!(document.field_text(key).trim(), value, "{document}");
    }
    assert!(
        !document.to_string().contains("NEEDS YOU") && document.field_text(Key::Pre).is_empty(),
        "{document}"
    );
}

#[test]
fn common_linux_commands_and_bottlerocket_settings_migrate_to_recipes() {
    let script = format!(
        r#"set -euo pipefail
PROXY=http://proxy.example.com:3128
export HTTPS_PROXY=$PROXY NO_PROXY='*.example.com'
mkdir -p /etc/systemd/system/containerd.service.d /etc/containerd/certs.d/docker.io
cat <<EOF >/etc/systemd/system/containerd.service.d/proxy.conf
[Service]
Environment="HTTP_PROXY=$PROXY" "HTTPS_PROXY=$PROXY"
EOF
sudo modprobe ip_vs
echo 'vm.max_map_count = 262144' | sudo tee -a /etc/sysctl.d/99-search.conf >/dev/null
sysctl --system
cat <<'EOF' | tee /etc/pki/ca-trust/source/anchors/corp.pem
{PEM}
EOF
update-ca-trust extract
cat >/etc/containerd/certs.d/docker.io/hosts.toml <<'EOF'
server = "https://registry-1.docker.io"
[host."https://mirror.example.com"]
  capabilities = ["pull", "resolve"]
EOF
systemctl daemon-reload && systemctl restart containerd"#
    );

    for (from, to) in [
        (Os::Al2023, Os::Bottlerocket),
        (Os::Al2, Os::Al2023),
        (Os::Ubuntu, Os::Al2023),
        (Os::Al2023, Os::Ubuntu),
    ] {
        assert_has_every_recipe(&migrated_script(from, &script, to));
    }

    let settings = format!(
        r#"[bootstrap.bottlerocket]
kernel = {{ sysctl."vm.max_map_count" = "262144", modules.ip_vs = {{ allowed = true, autoload = true }} }}
network = {{ https-proxy = "proxy.example.com:3128", no-proxy = [".example.com"] }}
pki.corp = {{ data = "{}", trusted = true }}
container-registry.mirrors = [{{ registry = "docker.io", endpoint = ["https://mirror.example.com"] }}]"#,
        crate::syntax::encoding::base64(PEM)
    );
    assert_has_every_recipe(&migrated(Os::Bottlerocket, &settings, Os::Al2023));
}

#[test]
fn the_proxy_and_the_ca_of_windows_become_recipes() {
    let script = format!(
        "[Environment]::SetEnvironmentVariable('HTTPS_PROXY', 'http://proxy.example.com:3128', 'Machine')\n$env:NO_PROXY = '.example.com'\nSet-Content C:\\ca.crt @'\n{PEM}\n'@\nImport-Certificate -FilePath C:\\ca.crt -CertStoreLocation Cert:\\LocalMachine\\Root"
    );
    let document = migrated_script(Os::Windows, &script, Os::Al2023);
    let values = [Key::ProxyUrl, Key::NoProxy, Key::Certificates]
        .map(|key| document.field_text(key).trim().to_owned());
    assert_eq!(
        values,
        ["http://proxy.example.com:3128", ".example.com", PEM],
        "{document}"
    );
    assert!(!document.to_string().contains("NEEDS YOU"), "{document}");
}

#[test]
fn commands_that_no_recipe_reproduces_exactly_stay_in_the_script() {
    for script in [
        "if [ -e /dev/nvme1n1 ]; then sysctl -w vm.swappiness=1; fi",
        "sysctl -w vm.swappiness=$(cat /etc/swappiness)",
        "modprobe nf_conntrack hashsize=4096",
        "modprobe -r floppy",
        "printf 'vm.swappiness=%s' 1 >/etc/sysctl.d/a.conf",
        "printf 'vm.swappiness=%d\\n' 1 | tee /etc/sysctl.d/a.conf",
        "echo -e 'net.ipv4.tcp_rmem=1\\t2\\t3' >/etc/sysctl.d/a.conf",
        "apt-get install -y lustre-client\nmodprobe lustre",
        "curl -o /usr/local/share/ca-certificates/a.crt https://example.com/a\nupdate-ca-certificates",
        "export https_proxy=http://a:1\ncurl -O https://example.com/a\nunset https_proxy",
        "export http_proxy=http://a:1 https_proxy=http://b:1",
        "printf '[host.\"https://a\"]\\nskip_verify = true\\n' >/etc/containerd/certs.d/docker.io/hosts.toml",
    ] {
        let document = migrated_script(Os::Ubuntu, script, Os::Al2023);
        assert_eq!(
            (document.field_text(Key::Pre).trim(), document.recipes()),
            (script, Vec::new())
        );
    }
}

#[test]
fn an_escaped_line_break_separates_sysctls_however_they_are_written() {
    for printer in ["printf", "echo -e", "echo -ne", "echo -en"] {
        for writer in [">", "| tee", "| sudo tee -a", "| tee >/dev/null"] {
            let script = format!(
                "{printer} 'fs.file-max=20000\\nvm.swappiness=1\\n' {writer} /etc/sysctl.d/a.conf"
            );
            let document = migrated_script(Os::Al2, &script, Os::Bottlerocket);

            let sysctls = document.field_text(Key::Sysctls);
            assert_eq!(
                sysctls.trim(),
                "fs.file-max=20000\nvm.swappiness=1",
                "{script}"
            );
        }
    }
}

#[test]
fn a_drop_in_stays_if_it_passes_more_than_the_proxy_to_its_service() {
    let proxy_only = "echo HTTPS_PROXY=http://proxy:3128 >>/etc/environment
mkdir -p /etc/systemd/system/containerd.service.d
cat >/etc/systemd/system/containerd.service.d/env.conf <<EOF
[Service]
EnvironmentFile=/etc/environment
EOF";
    let document = migrated_script(Os::Al2, proxy_only, Os::Al2023);
    assert!(
        !document.to_string().contains("EnvironmentFile"),
        "{document}"
    );

    let with_another = format!("echo AWS_USE_FIPS_ENDPOINT=true >>/etc/environment\n{proxy_only}");
    let document = migrated_script(Os::Al2, &with_another, Os::Al2023);
    assert_eq!(document.field_text(Key::Pre).trim(), with_another);
    assert_eq!(document.field_text(Key::ProxyUrl), "http://proxy:3128");
}
