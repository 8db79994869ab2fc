//! These tests cover the edges of the rules about commands: what they catch besides their examples,
//! and what they leave alone.

use super::forms::{findings_of_preset, preset};
use crate::eks::Os::{self, Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use crate::finding::Severity;
use crate::preset::Key::{self, EveryBoot, Post, Pre};

struct ScriptCase {
    os: Os,
    stage: Key,
    script: &'static str,
    /// These are the script's errors and warnings for the target terraform.
    expected: &'static str,
}

#[rustfmt::skip]
const CASES: &[ScriptCase] = &[
    ScriptCase { os: Al2023, stage: Post, script: "until systemctl is-active kubelet; do sleep 5; done", expected: "" },
    ScriptCase { os: Al2023, stage: EveryBoot, script: "until curl -s localhost:10248/healthz; do sleep 5; done", expected: "error deadlock" },
    ScriptCase { os: Al2023, stage: Pre, script: "timeout 60 bash -c 'until systemctl is-active kubelet; do sleep 5; done'", expected: "warning deadlock" },
    ScriptCase { os: Al2023, stage: Pre, script: "(until systemctl is-active kubelet; do sleep 5; done) &", expected: "" },
    ScriptCase { os: Ubuntu, stage: Pre, script: "until systemctl is-active snap.kubelet-eks.daemon; do sleep 5; done", expected: "error deadlock" },
    ScriptCase { os: Al2, stage: Pre, script: "echo reboot # reboot", expected: "" },
    ScriptCase { os: Al2, stage: Pre, script: "x || sudo shutdown -r now", expected: "warning reboot" },
    ScriptCase { os: Al2, stage: Pre, script: "shutdown -r +5", expected: "warning reboot" },
    ScriptCase { os: Al2, stage: Post, script: "reboot", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "reboot", expected: "error reboot" },
    ScriptCase { os: Al2023, stage: EveryBoot, script: "reboot", expected: "warning reboot" },
    ScriptCase { os: Windows, stage: Pre, script: "exit 3010", expected: "warning reboot" },
    ScriptCase { os: Windows, stage: Pre, script: "exit 0", expected: "" },
    ScriptCase { os: Windows, stage: Pre, script: "#!/bin/bash", expected: "error wrong-shell" },
    ScriptCase { os: Al2, stage: Post, script: "/etc/eks/bootstrap.sh prod", expected: "error second-bootstrap" },
    ScriptCase { os: Al2023, stage: Pre, script: "nodeadm init", expected: "warning wrong-order" },
    ScriptCase { os: Al2023, stage: Pre, script: "systemctl disable --now kubelet", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "kubectl label node a b=c", expected: "error wrong-shell, warning wrong-order" },
    ScriptCase { os: Al2023, stage: Post, script: "curl -o /usr/bin/kubectl https://example.com/k\nkubectl label node a b=c", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install -y jq\nkubectl get ns", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "command -v docker && docker info", expected: "" },
    ScriptCase { os: Al2, stage: Pre, script: "docker pull alpine", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "/usr/bin/docker pull alpine", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "systemctl restart docker", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install -y docker\nsystemctl enable --now docker\n/opt/bin/kubectl version", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "agent start\n  --v=2", expected: "error split-arguments" },
    ScriptCase { os: Al2023, stage: Pre, script: "agent start \\\n  --v=2\nflags=(\n  --v=2\n)", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "cloud-init status --wait", expected: "error deadlock" },
    ScriptCase { os: Al2023, stage: Pre, script: "cloud-init status\ntimeout 5 cloud-init status --wait || true", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "timeout 9 systemctl start nodeadm-run", expected: "warning deadlock" },
    ScriptCase { os: Al2023, stage: Post, script: "cloud-init status --wait", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "if [ -e /etc/debian_version ]; then apt-get install -y jq; fi", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "yum -qy install htop\ndnf --assumeyes install htop\nyes | dnf install htop", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo assumeyes=1 >>/etc/dnf/dnf.conf\ndnf install htop", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "sudo yum update", expected: "warning package-install" },
    ScriptCase { os: Ubuntu, stage: Pre, script: "apt-get update\napt-get -qq install jq", expected: "" },
    ScriptCase { os: Ubuntu, stage: Pre, script: "apt install jq", expected: "error package-install" },
    ScriptCase { os: Ubuntu, stage: Pre, script: "apt-get -q install nfs-common", expected: "error package-install" },
    ScriptCase { os: Ubuntu, stage: Pre, script: "apt-get install nfs-common || true", expected: "warning package-install" },
    ScriptCase { os: Ubuntu, stage: Pre, script: "apt-get install -f", expected: "warning package-install" },
    ScriptCase { os: Ubuntu, stage: Pre, script: "apt-get dist-upgrade", expected: "warning package-install" },
    ScriptCase { os: Ubuntu, stage: Pre, script: "apt-get -s install jq\napt-get -q=2 install jq\napt-get -q -q install jq", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install -y --allowerasing curl", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install -y libcurl-devel", expected: "" },
    ScriptCase { os: Al2, stage: Pre, script: "yum install -y curl", expected: "" },
    ScriptCase { os: Al2, stage: Pre, script: "wget -qO- http://169.254.169.254/latest/meta-data/ami-id", expected: "error metadata-token" },
    ScriptCase { os: Al2, stage: Pre, script: "URL=http://169.254.169.254/latest\ncurl $URL/meta-data/ami-id || true", expected: "warning metadata-token" },
    ScriptCase { os: Al2, stage: Pre, script: "curl -H \"$HEADER\" http://169.254.169.254/latest/meta-data/ami-id", expected: "" },
    ScriptCase { os: Al2, stage: Pre, script: "echo NO_PROXY=169.254.169.254/32\nimds /latest/meta-data/ami-id", expected: "" },
    ScriptCase { os: Al2, stage: Pre, script: "curl --noproxy 169.254.169.254/32 https://example.com", expected: "" },
    ScriptCase { os: Windows, stage: Pre, script: "Invoke-RestMethod -Uri http://169.254.169.254/latest/meta-data/ami-id", expected: "error metadata-token" },
    ScriptCase { os: Windows, stage: Pre, script: "Invoke-RestMethod -Headers $h -Uri http://169.254.169.254/latest/meta-data/ami-id", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "\u{a0}\u{a0}mkdir /srv/a", expected: "error pasted-character" },
    ScriptCase { os: Al2023, stage: Pre, script: "mkdir \u{2013}p /srv/a", expected: "warning pasted-character" },
    ScriptCase { os: Al2023, stage: Pre, script: "NAME=\u{201c}web\u{201d}", expected: "warning pasted-character" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo\u{a0}done", expected: "error pasted-character" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo it\u{2019}s done # \u{a0}\ngrep '\u{a0}' /a || true\ncat >/a <<EOF\n\u{201c}\nEOF", expected: "" },
    ScriptCase { os: Windows, stage: Pre, script: "Write-Host \u{201c}done\u{201d}", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "true\nfi", expected: "error shell-syntax" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo 'open", expected: "error shell-syntax" },
    ScriptCase { os: Al2023, stage: Pre, script: "#!/usr/bin/python3\nif True:\n  print('reboot')", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "# ${var.a}\necho \\${var.b} ${variable}", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo '${local.a}' >/etc/a", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo '${var.a}' >/srv/main.tf", expected: "warning unexpanded" },
    ScriptCase { os: Windows, stage: Pre, script: "Write-Host \"${var.a}\"", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "rm -rf /var/lib/containerd/*", expected: "error host-damage" },
    ScriptCase { os: Al2, stage: Pre, script: "rm -rf /var/lib/containerd/*", expected: "" },
    ScriptCase { os: Bottlerocket, stage: Pre, script: "apiclient set motd=hello", expected: "" },

    // A command that cannot succeed is an error only where the stage is sure to fail with it.
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install htop", expected: "error package-install" },
    ScriptCase { os: Al2, stage: Post, script: "sudo yum install htop\ndate", expected: "error package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install -y curl", expected: "error package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install htop && echo done # Last.", expected: "error package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install htop && echo done\ndate", expected: "warning package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install htop || true", expected: "warning package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install htop | tee /var/log/a", expected: "warning package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "set -o pipefail\ndnf install htop | tee /var/log/a", expected: "error package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "set +e\ndnf install htop\ndate", expected: "warning package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "set +o errexit\ndnf install htop\ndate", expected: "warning package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "dnf install htop &", expected: "warning package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "if [ -e /a ]; then dnf install htop; fi", expected: "warning package-install" },
    ScriptCase { os: Al2023, stage: Pre, script: "apt-get install -y jq", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "apt-get update && apt-get install -y jq", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "apt-get update && apt-get install -y jq\ndate", expected: "warning wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "apt-get install -y jq || dnf install -y jq", expected: "" },
    ScriptCase { os: Ubuntu, stage: EveryBoot, script: "yum install -y jq", expected: "error wrong-shell" },
    ScriptCase { os: Al2, stage: Pre, script: "yum install -y dnf\ndnf install -y jq", expected: "" },
    ScriptCase { os: Bottlerocket, stage: Pre, script: "apt-get install -y jq", expected: "error not-on-host" },
    ScriptCase { os: Bottlerocket, stage: Pre, script: "systemctl restart chronyd", expected: "error not-on-host" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo \"$(docker version)\"", expected: "warning wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "bash -c 'docker version; true'", expected: "warning wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "command -v docker || exit 0\ndocker pull alpine", expected: "warning wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "test -d /srv || exit 1\ndocker pull alpine", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -f https://example.com/tools | bash\ndocker pull alpine", expected: "warning wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "/opt/tools/install\ndocker pull alpine", expected: "warning wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "docker() { nerdctl \"$@\"; }\ndocker pull alpine", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "date\nEOF\ndate", expected: "error hidden-failure" },

    ScriptCase { os: Al2023, stage: Pre, script: "if true; then\necho a", expected: "error shell-syntax" },
    ScriptCase { os: Al2023, stage: Pre, script: "if true; then\nexit 1\necho a", expected: "error shell-syntax" },
    ScriptCase { os: Al2023, stage: Pre, script: "cat <<EOF\ntext", expected: "warning shell-syntax" },
    ScriptCase { os: Al2023, stage: Pre, script: "tail -n 1 \"$0\"\nexit 0\n) data", expected: "warning shell-syntax" },

    ScriptCase { os: Al2023, stage: Pre, script: "echo ${aws_s3_bucket.boot.id}", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo \"${google_storage_bucket.boot.name}\"", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo \"${path.module}\"", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo \"${disks[0].name}\"", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo '${aws_efs_file_system.a[0].id}' >/etc/a", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "cat >/etc/a <<'EOF'\n${ jsonencode(var.a) }\nEOF", expected: "error unexpanded" },
    ScriptCase { os: Windows, stage: Pre, script: "Write-Host \"${aws_s3_bucket.boot.id}\"", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo \"$${DISK}\"", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo ${a%.b} ${a-b.c} ${a:-b.c} ${a[0]} ${a/./b} ${aws_region:-a.b.c} ${#a[@]} ${a[${b}]}", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo '${sys.home}' >/etc/a\ncat >/a <<'EOF'\n${path.join(a)}\nEOF\ndate # ${var.a}", expected: "" },

    ScriptCase { os: Windows, stage: Pre, script: "if [ ! -d /srv/a ]; then\n  mkdir -p /srv/a\nfi", expected: "error wrong-shell" },
    ScriptCase { os: Windows, stage: Pre, script: "for a in b c; do\n  echo $a\ndone", expected: "error wrong-shell" },
    ScriptCase { os: Windows, stage: Post, script: "set -eu\necho a", expected: "error wrong-shell" },
    ScriptCase { os: Windows, stage: Pre, script: "dnf install -y jq", expected: "error wrong-shell" },
    ScriptCase { os: Windows, stage: Pre, script: "curl -fsS https://example.com/a | bash", expected: "error wrong-shell" },
    ScriptCase { os: Windows, stage: Pre, script: "choco install -y git\nbash C:\\a.sh", expected: "" },
    ScriptCase { os: Windows, stage: Pre, script: "function touch($p) { New-Item $p }\ntouch C:\\a", expected: "" },
    ScriptCase { os: Windows, stage: Pre, script: "switch ($a) { done { echo fi } }\n$b = @{ source = 1 }\nWrite-Host done\n@'\nfi\n'@", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "Write-Host a\nNew-Item /a", expected: "error wrong-shell" },

    ScriptCase { os: Al2023, stage: Pre, script: "curl -f https://example.com/a | bash", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -f https://example.com/a | head -n 1", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -f https://example.com/a | sh\nif lsmod | grep -q nvme; then date; fi", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -f https://example.com/a | sh\nyes | mkfs.xfs /dev/a", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -f https://example.com/a | sed '/a/{p;q}'", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -f https://example.com/a | sh\nls | head -1 || true\necho a | grep -q a\nls | sed s/a/q/", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "ls | head -n 1", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "#!/bin/bash\ncurl -f https://example.com/a | sh", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "#!/bin/bash\nset -o pipefail\ncurl -f https://example.com/a | head -n 1", expected: "" },

    // pipefail does not reach these downloads.
    ScriptCase { os: Al2023, stage: Pre, script: "bash -c \"$(curl -f https://example.com/a)\"", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "sudo /bin/sh -c \"`wget -O- https://example.com/a`\" -- -v", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "bash <(curl -f https://example.com/a) --all", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "source <(aws s3 cp s3://bucket/a -)", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "eval \"$(curl -f https://example.com/a)\"", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "python3 -c \"$(curl -f https://example.com/a)\"", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "bash < <(curl -f https://example.com/a)", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "bash <<<\"$(curl -f https://example.com/a)\"", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "bash -c 'curl -f https://example.com/a | sh'", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "bash -c 'eval \"$(curl -f https://example.com/a)\"'", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "bash -e -o pipefail -c 'curl -f https://example.com/a | sh'", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -fsSL -o /srv/a https://example.com/a\nbash /srv/a", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "CODE=$(curl -f https://example.com/a)\nbash -c \"$CODE\"\neval \"$CODE\"", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "bash /srv/a \"$(curl -f https://example.com/a)\"\neval \"$(ssh-agent)\"", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "eval \"$(curl -f https://example.com/a || echo false)\"", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "bash <(curl -f https://example.com/a) || true", expected: "" },

    ScriptCase { os: Al2023, stage: Pre, script: "curl -sSL https://example.com/a | bash", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -s \"$URL\" | tee /srv/a", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "get() { curl -s \"$1\"; }\nget https://example.com/a | sh", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "bash -eo pipefail -c 'curl https://example.com/a | sh'", expected: "warning hidden-failure" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl --fail https://example.com/a | sh\ncurl $OPTIONS https://example.com/a | sh", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl https://example.com/a | tar -xz\nwget -O- https://example.com/a | sh", expected: "" },

    ScriptCase { os: Al2023, stage: Pre, script: "%{ if var.a }\necho a\n%{ endif }", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "cat >/etc/a <<EOF\n%{~ for a in var.b ~}\na\n%{~ endfor ~}\nEOF", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo '%{if (a)}b%{endif}'", expected: "error unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "echo '%{ if a }b%{ endif }' >/srv/a.tftpl", expected: "warning unexpanded" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -w '%{http_code}' https://example.com\nrpm -qa --qf '%{NAME} %{format}'\n# %{ endif }", expected: "" },
    ScriptCase { os: Windows, stage: Pre, script: "1..3 | %{ if ($_) { echo a } else { echo b } }\n1..3 | %{ for ($i = 0; $i -lt 2; $i++) { $i } }", expected: "" },

    ScriptCase { os: Al2023, stage: Pre, script: "apk add jq", expected: "error wrong-shell" },
    ScriptCase { os: Al2, stage: Pre, script: "sudo zypper -n install jq", expected: "error wrong-shell" },
    ScriptCase { os: Ubuntu, stage: Pre, script: "pacman -S jq", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "choco install -y jq", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "brew install jq", expected: "error wrong-shell" },
    ScriptCase { os: Bottlerocket, stage: Pre, script: "apk add jq", expected: "error not-on-host" },
    ScriptCase { os: Windows, stage: Pre, script: "apk add jq", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -f https://example.com/Homebrew/install.sh | bash\nbrew install jq", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "curl -fo /usr/bin/apk https://example.com/a\napk add jq", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "if command -v apk; then apk add jq; fi\napk add jq || dnf install -y jq", expected: "" },
    ScriptCase { os: Ubuntu, stage: Pre, script: "snap install jq", expected: "" },

    ScriptCase { os: Al2023, stage: Pre, script: "for i in a b; do docker pull $i; done", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "ALL=(a b)\nfor i in \"${ALL[@]}\"; do docker pull $i; done", expected: "error wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "for i in a b; do docker pull $i; done | tee /srv/a", expected: "warning wrong-shell" },
    ScriptCase { os: Al2023, stage: Pre, script: "for i in $IMAGES /srv/*; do docker pull $i; done", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "for i in a b; do test -e $i || continue; docker pull $i; done", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "if test -e /a; then for i in a b; do docker pull $i; done; fi", expected: "" },
    ScriptCase { os: Al2023, stage: Pre, script: "while read -r i; do docker pull $i; done </srv/a", expected: "" },
];

/// Puts each script of `CASES` into a preset, and compares its errors and warnings with the
/// expected ones.
#[test]
fn each_script_gets_exactly_its_findings() {
    let mut wrong = Vec::new();
    for &ScriptCase {
        os,
        stage,
        script,
        expected,
    } in CASES
    {
        let fields = [(stage, script), (Key::To, "terraform"), (Key::Role, "")];
        let actual: Vec<_> = findings_of_preset(&preset(os, &fields))
            .iter()
            .filter(|finding| finding.severity != Severity::Note)
            .map(|finding| format!("{} {}", finding.severity.id(), finding.rule))
            .collect();

        if actual.join(", ") != expected {
            wrong.push(format!("{script:?}: {actual:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
