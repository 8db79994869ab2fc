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
    (Al2023, Pre, "kubectl label node a b=c", "error wrong-shell, warning wrong-order"),
    (Al2023, Post, "curl -o /usr/bin/kubectl https://example.com/k\nkubectl label node a b=c", ""),
    (Al2023, Pre, "dnf install -y jq\nkubectl get ns", "error wrong-shell"),
    (Al2023, Pre, "command -v docker && docker info", ""),
    (Al2, Pre, "docker pull alpine", "error wrong-shell"),
    (Al2023, Pre, "/usr/bin/docker pull alpine", "error wrong-shell"),
    (Al2023, Pre, "systemctl restart docker", "error wrong-shell"),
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
    (Al2023, Pre, "true\nfi", "error shell-syntax"),
    (Al2023, Pre, "echo 'open", "error shell-syntax"),
    (Al2023, Pre, "#!/usr/bin/python3\nif True:\n  print('reboot')", ""),
    (Al2023, Pre, "# ${var.a}\necho \\${var.b} ${variable}", ""),
    (Al2023, Pre, "echo '${local.a}' >/etc/a", "error unexpanded"),
    (Al2023, Pre, "echo '${var.a}' >/srv/main.tf", "warning unexpanded"),
    (Windows, Pre, "Write-Host \"${var.a}\"", "error unexpanded"),
    (Al2023, Pre, "rm -rf /var/lib/containerd/*", "error host-damage"),
    (Al2, Pre, "rm -rf /var/lib/containerd/*", ""),
    (Bottlerocket, Pre, "apiclient set motd=hello", ""),

    // A command that cannot succeed is an error only where the stage is sure to fail with it.
    (Al2023, Pre, "dnf install htop", "error package-install"),
    (Al2, Post, "sudo yum install htop\ndate", "error package-install"),
    (Al2023, Pre, "dnf install -y curl", "error package-install"),
    (Al2023, Pre, "dnf install htop && echo done # Last.", "error package-install"),
    (Al2023, Pre, "dnf install htop && echo done\ndate", "warning package-install"),
    (Al2023, Pre, "dnf install htop || true", "warning package-install"),
    (Al2023, Pre, "dnf install htop | tee /var/log/a", "warning package-install"),
    (Al2023, Pre, "set -o pipefail\ndnf install htop | tee /var/log/a", "error package-install"),
    (Al2023, Pre, "set +e\ndnf install htop\ndate", "warning package-install"),
    (Al2023, Pre, "set +o errexit\ndnf install htop\ndate", "warning package-install"),
    (Al2023, Pre, "dnf install htop &", "warning package-install"),
    (Al2023, Pre, "if [ -e /a ]; then dnf install htop; fi", "warning package-install"),
    (Al2023, Pre, "apt-get install -y jq", "error wrong-shell"),
    (Al2023, Pre, "apt-get update && apt-get install -y jq", "error wrong-shell"),
    (Al2023, Pre, "apt-get update && apt-get install -y jq\ndate", "warning wrong-shell"),
    (Al2023, Pre, "apt-get install -y jq || dnf install -y jq", ""),
    (Ubuntu, EveryBoot, "yum install -y jq", "error wrong-shell"),
    (Al2, Pre, "yum install -y dnf\ndnf install -y jq", ""),
    (Bottlerocket, Pre, "apt-get install -y jq", "error not-on-host"),
    (Bottlerocket, Pre, "systemctl restart chronyd", "error not-on-host"),
    (Al2023, Pre, "echo \"$(docker version)\"", "warning wrong-shell"),
    (Al2023, Pre, "bash -c 'docker version; true'", "warning wrong-shell"),
    (Al2023, Pre, "command -v docker || exit 0\ndocker pull alpine", "warning wrong-shell"),
    (Al2023, Pre, "test -d /srv || exit 1\ndocker pull alpine", "error wrong-shell"),
    (Al2023, Pre, "curl -f https://example.com/tools | bash\ndocker pull alpine", "warning wrong-shell"),
    (Al2023, Pre, "/opt/tools/install\ndocker pull alpine", "warning wrong-shell"),
    (Al2023, Pre, "docker() { nerdctl \"$@\"; }\ndocker pull alpine", ""),
    (Al2023, Pre, "date\nEOF\ndate", "error hidden-failure"),

    (Al2023, Pre, "if true; then\necho a", "error shell-syntax"),
    (Al2023, Pre, "if true; then\nexit 1\necho a", "error shell-syntax"),
    (Al2023, Pre, "cat <<EOF\ntext", "warning shell-syntax"),
    (Al2023, Pre, "tail -n 1 \"$0\"\nexit 0\n) data", "warning shell-syntax"),

    (Al2023, Pre, "echo ${aws_s3_bucket.boot.id}", "error unexpanded"),
    (Al2023, Pre, "echo \"${google_storage_bucket.boot.name}\"", "error unexpanded"),
    (Al2023, Pre, "echo \"${path.module}\"", "error unexpanded"),
    (Al2023, Pre, "echo \"${disks[0].name}\"", "error unexpanded"),
    (Al2023, Pre, "echo '${aws_efs_file_system.a[0].id}' >/etc/a", "error unexpanded"),
    (Al2023, Pre, "cat >/etc/a <<'EOF'\n${ jsonencode(var.a) }\nEOF", "error unexpanded"),
    (Windows, Pre, "Write-Host \"${aws_s3_bucket.boot.id}\"", "error unexpanded"),
    (Al2023, Pre, "echo \"$${DISK}\"", "error unexpanded"),
    (Al2023, Pre, "echo ${a%.b} ${a-b.c} ${a:-b.c} ${a[0]} ${a/./b} ${aws_region:-a.b.c} ${#a[@]} ${a[${b}]}", ""),
    (Al2023, Pre, "echo '${sys.home}' >/etc/a\ncat >/a <<'EOF'\n${path.join(a)}\nEOF\ndate # ${var.a}", ""),

    (Windows, Pre, "if [ ! -d /srv/a ]; then\n  mkdir -p /srv/a\nfi", "error wrong-shell"),
    (Windows, Pre, "for a in b c; do\n  echo $a\ndone", "error wrong-shell"),
    (Windows, Post, "set -eu\necho a", "error wrong-shell"),
    (Windows, Pre, "dnf install -y jq", "error wrong-shell"),
    (Windows, Pre, "curl -fsS https://example.com/a | bash", "error wrong-shell"),
    (Windows, Pre, "choco install -y git\nbash C:\\a.sh", ""),
    (Windows, Pre, "function touch($p) { New-Item $p }\ntouch C:\\a", ""),
    (Windows, Pre, "switch ($a) { done { echo fi } }\n$b = @{ source = 1 }\nWrite-Host done\n@'\nfi\n'@", ""),
    (Al2023, Pre, "Write-Host a\nNew-Item /a", "error wrong-shell"),

    (Al2023, Pre, "curl -f https://example.com/a | bash", ""),
    (Al2023, Pre, "curl -f https://example.com/a | head -n 1", "warning hidden-failure"),
    (Al2023, Pre, "curl -f https://example.com/a | sh\nif lsmod | grep -q nvme; then date; fi", "warning hidden-failure"),
    (Al2023, Pre, "curl -f https://example.com/a | sh\nyes | mkfs.xfs /dev/a", "warning hidden-failure"),
    (Al2023, Pre, "curl -f https://example.com/a | sed '/a/{p;q}'", "warning hidden-failure"),
    (Al2023, Pre, "curl -f https://example.com/a | sh\nls | head -1 || true\necho a | grep -q a\nls | sed s/a/q/", ""),
    (Al2023, Pre, "ls | head -n 1", ""),
    (Al2023, Pre, "#!/bin/bash\ncurl -f https://example.com/a | sh", "warning hidden-failure"),
    (Al2023, Pre, "#!/bin/bash\nset -o pipefail\ncurl -f https://example.com/a | head -n 1", ""),
];

#[test]
fn each_script_gets_exactly_its_findings() {
    let mut wrong = Vec::new();
    for (os, stage, script, wanted) in CASES {
        let findings = of_preset(&preset(
            *os,
            &[(*stage, script), (Key::To, "terraform"), (Key::Role, "")],
        ));
        let loud = findings
            .iter()
            .filter(|finding| finding.severity != Severity::Note);
        let found: Vec<_> = loud
            .map(|finding| format!("{} {}", finding.severity.id(), finding.rule))
            .collect();
        wrong.extend((found.join(", ") != *wanted).then(|| format!("{script:?}: {found:?}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
