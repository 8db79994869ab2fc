//! The edges of the rules about commands: what they catch besides their examples, and what they
//! leave alone.

use super::forms::{of_preset, preset};
use crate::eks::Os::{self, Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use crate::finding::Severity;
use crate::preset::Key::{self, EveryBoot, Post, Pre};

/// A stage's commands, and its errors and warnings for the target terraform.
#[rustfmt::skip]
const CASES: &[(Os, Key, &str, &str)] = &[
    (Al2023, Post, "until systemctl is-active kubelet; do sleep 5; done", ""),
    (Al2023, EveryBoot, "until curl -s localhost:10248/healthz; do sleep 5; done", "error deadlock"),
    (Al2023, Pre, "timeout 60 bash -c 'until systemctl is-active kubelet; do sleep 5; done'", "warning deadlock"),
    (Al2023, Pre, "(until systemctl is-active kubelet; do sleep 5; done) &", ""),
    (Ubuntu, Pre, "until systemctl is-active snap.kubelet-eks.daemon; do sleep 5; done", "error deadlock"),
    (Al2, Pre, "echo reboot # reboot", ""),
    (Al2, Pre, "x || sudo shutdown -r now", "warning reboot"),
    (Al2, Pre, "shutdown -r +5", "warning reboot"),
    (Al2, Post, "reboot", ""),
    (Al2023, Pre, "reboot", "error reboot"),
    (Al2023, EveryBoot, "reboot", "warning reboot"),
    (Windows, Pre, "exit 3010", "warning reboot"),
    (Windows, Pre, "exit 0", ""),
    (Windows, Pre, "#!/bin/bash", "error wrong-shell"),
    (Al2, Post, "/etc/eks/bootstrap.sh prod", "error second-bootstrap"),
    (Al2023, Pre, "nodeadm init", "warning wrong-order"),
    (Al2023, Pre, "systemctl disable --now kubelet", ""),
    (Al2023, Pre, "kubectl label node a b=c", "warning wrong-order, warning wrong-shell"),
    (Al2023, Post, "curl -o /usr/bin/kubectl https://example.com/k\nkubectl label node a b=c", ""),
    (Al2023, Pre, "dnf install -y jq\nkubectl get ns", "warning wrong-shell"),
    (Al2023, Pre, "command -v docker && docker info", ""),
    (Al2, Pre, "docker pull alpine", "warning wrong-shell"),
    (Al2023, Pre, "/usr/bin/docker pull alpine", "warning wrong-shell"),
    (Al2023, Pre, "systemctl restart docker", "warning wrong-shell"),
    (Al2023, Pre, "dnf install -y docker\nsystemctl enable --now docker\n/opt/bin/kubectl version", ""),
    (Al2023, Pre, "agent start\n  --v=2", "error split-arguments"),
    (Al2023, Pre, "agent start \\\n  --v=2\nflags=(\n  --v=2\n)", ""),
    (Al2023, Pre, "cloud-init status --wait", "error deadlock"),
    (Al2023, Pre, "cloud-init status\ntimeout 5 cloud-init status --wait || true", ""),
    (Al2023, Pre, "timeout 9 systemctl start nodeadm-run", "warning deadlock"),
    (Al2023, Post, "cloud-init status --wait", ""),
    (Al2023, Pre, "if [ -e /etc/debian_version ]; then apt-get install -y jq; fi", ""),
    (Al2023, Pre, "yum -qy install htop\ndnf --assumeyes install htop\nyes | dnf install htop", ""),
    (Al2023, Pre, "echo assumeyes=1 >>/etc/dnf/dnf.conf\ndnf install htop", ""),
    (Al2023, Pre, "sudo yum update", "warning package-install"),
    (Ubuntu, Pre, "apt-get update\napt-get -qq install jq", ""),
    (Ubuntu, Pre, "apt install jq", "warning package-install"),
    (Al2023, Pre, "dnf install -y --allowerasing curl", ""),
    (Al2023, Pre, "dnf install -y libcurl-devel", ""),
    (Al2, Pre, "yum install -y curl", ""),
    (Al2, Pre, "wget -qO- http://169.254.169.254/latest/meta-data/ami-id", "error metadata-token"),
    (Al2, Pre, "URL=http://169.254.169.254/latest\ncurl $URL/meta-data/ami-id || true", "warning metadata-token"),
    (Al2, Pre, "curl -H \"$HEADER\" http://169.254.169.254/latest/meta-data/ami-id", ""),
    (Al2, Pre, "echo NO_PROXY=169.254.169.254/32\nimds /latest/meta-data/ami-id", ""),
    (Al2, Pre, "curl --noproxy 169.254.169.254/32 https://example.com", ""),
    (Windows, Pre, "Invoke-RestMethod -Uri http://169.254.169.254/latest/meta-data/ami-id", "error metadata-token"),
    (Windows, Pre, "Invoke-RestMethod -Headers $h -Uri http://169.254.169.254/latest/meta-data/ami-id", ""),
    (Al2023, Pre, "\u{a0}\u{a0}mkdir /srv/a", "error pasted-character"),
    (Al2023, Pre, "mkdir \u{2013}p /srv/a", "warning pasted-character"),
    (Al2023, Pre, "NAME=\u{201c}web\u{201d}", "warning pasted-character"),
    (Al2023, Pre, "echo\u{a0}done", "error pasted-character"),
    (Al2023, Pre, "echo it\u{2019}s done # \u{a0}\ngrep '\u{a0}' /a || true\ncat >/a <<EOF\n\u{201c}\nEOF", ""),
    (Windows, Pre, "Write-Host \u{201c}done\u{201d}", ""),
    (Al2023, Pre, "true\nfi", "warning shell-syntax"),
    (Al2023, Pre, "echo 'open", "warning shell-syntax"),
    (Al2023, Pre, "#!/usr/bin/python3\nif True:\n  print('reboot')", ""),
    (Al2023, Pre, "# ${var.a}\necho \\${var.b} ${variable}", ""),
    (Al2023, Pre, "echo '${local.a}' >/etc/a", "error unexpanded"),
    (Al2023, Pre, "echo '${var.a}' >/srv/main.tf", "warning unexpanded"),
    (Windows, Pre, "Write-Host \"${var.a}\"", "error unexpanded"),
    (Al2023, Pre, "rm -rf /var/lib/containerd/*", "error host-damage"),
    (Al2, Pre, "rm -rf /var/lib/containerd/*", ""),
    (Bottlerocket, Pre, "apiclient set motd=hello", ""),
];

#[test]
fn each_script_gets_exactly_its_findings() {
    let mut wrong = Vec::new();
    for (os, stage, script, wanted) in CASES {
        let findings =
            of_preset(&preset(*os, &[(*stage, script), (Key::To, "terraform"), (Key::Role, "")]));
        let loud = findings.iter().filter(|finding| finding.severity != Severity::Note);
        let found: Vec<_> =
            loud.map(|finding| format!("{} {}", finding.severity.id(), finding.rule)).collect();
        wrong.extend((found.join(", ") != *wanted).then(|| format!("{script:?}: {found:?}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
