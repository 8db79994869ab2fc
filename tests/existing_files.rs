//! `check`, `explain`, `import` and `migrate`, on files that nodesmith did not write.
#![cfg(test)]

mod support;

use std::fs::File;

use serde_json::{Value, json};
use support::{Folder, Run};

const DROPS_POST: &str = r#"module "eks" {
  source             = "terraform-aws-modules/eks/aws"
  version            = "~> 21.0"
  name               = "prod"
  kubernetes_version = "1.33"
  eks_managed_node_groups = {
    web = {
      post_bootstrap_user_data = "useradd ops"
    }
    batch = {}
  }
}
"#;

const REBOOTS: &str = "#!/bin/bash\nyum -y update\nreboot\n/etc/eks/bootstrap.sh prod\n";

/// Each finding as `file:line rule`.
fn findings(folder: &Folder, arguments: &str) -> Vec<String> {
    let run = folder.run(&format!("check --format json {arguments}"));
    let all: Vec<Value> = serde_json::from_str(&run.out).expect(&run.err);
    let place = |found: &Value| {
        let text = |key| found[key].as_str().unwrap().replace('\\', "/");
        format!("{}:{} {}", text("file"), found["line"], text("rule"))
    };
    all.iter()
        .filter(|found| found["severity"] != "note")
        .map(place)
        .collect()
}

#[test]
fn a_dropped_input_is_found_and_then_mended() {
    let folder = Folder::new();
    folder.write("eks.tf", DROPS_POST);
    let check = folder.run("check eks.tf");
    assert_eq!(check.code, 1);
    insta::assert_snapshot!(check.out);
    assert!(
        folder
            .run("explain eks.tf")
            .out
            .contains("Input that never reaches the node")
    );

    let unchosen = folder.run("import eks.tf");
    assert!(
        unchosen.code == 2 && unchosen.err.contains("web, batch"),
        "{}",
        unchosen.err
    );
    let import = folder.run("import eks.tf --group web -o web.toml");
    assert!(
        import.code == 0 && import.err.contains("will replace the nodes"),
        "{}",
        import.err
    );
    assert_eq!(folder.run("import eks.tf --group web -o web.toml").code, 2);

    assert_eq!(folder.run("export web.toml -o mended/web.tf").code, 2);
    assert_eq!(folder.run("export web.toml -o web.tf").code, 0);
    assert!(folder.read("web.tf").contains("useradd ops"));
    assert_eq!(findings(&folder, "web.tf web.toml"), [""; 0]);
}

#[test]
fn a_folder_is_searched_for_what_is_about_eks_and_not_ignored() {
    let folder = Folder::new();
    folder.write("repo/.gitignore", "build/\n");
    for name in [
        "nodes/boot.sh",
        "build/boot.sh",
        ".terraform/modules/boot.sh",
    ] {
        folder.write(&format!("repo/{name}"), REBOOTS);
    }
    folder.write("repo/deploy.sh", "#!/bin/bash\n./bootstrap.sh\nreboot\n");
    folder.write(
        "repo/packer.json",
        "{\n  \"copy\": [\n    \"build/nodeadm\"\n  ]\n}\n",
    );
    folder.write("repo/logo.txt", [0xff, 0, 0xfe, 1]);
    assert_eq!(findings(&folder, "repo"), ["repo/nodes/boot.sh:3 reboot"]);
}

#[test]
fn a_template_is_judged_once_as_its_terraform_fills_it_in() {
    let folder = Folder::new();
    folder.write(
        "repo/boot.tftpl",
        "#!/bin/bash\n${first}\n/etc/eks/bootstrap.sh prod\n${last}\n",
    );
    let template = r#"resource "aws_launch_template" "nodes" {
  user_data = base64encode(templatefile("${path.module}/boot.tftpl", { first = local.first, last = "date" }))
}
"#;
    folder.write("repo/main.tf", template);
    folder.write("repo/locals.tf", "locals {\n  first = \"reboot\"\n}\n");
    assert_eq!(findings(&folder, "repo"), ["repo/locals.tf:2 reboot"]);
}

#[test]
fn a_rule_is_waived_by_flag_or_by_comment() {
    let folder = Folder::new();
    let waived = [
        ("boot.sh --ignore secret,reboot", REBOOTS.to_owned()),
        (
            "boot.sh",
            REBOOTS.replace("reboot", "reboot # nodesmith: ignore reboot"),
        ),
        (
            "boot.sh",
            REBOOTS.replace("reboot", "# nodesmith: ignore reboot\nreboot"),
        ),
        (
            "boot.sh",
            format!("{REBOOTS}# nodesmith: ignore-file reboot\n"),
        ),
    ];
    for (arguments, script) in waived {
        folder.write("boot.sh", &script);
        assert_eq!(
            folder.run(&format!("check {arguments}")).code,
            0,
            "{script}"
        );
    }
    folder.write("boot.sh", format!("{REBOOTS}# nodesmith: ignore reboot\n"));
    assert_eq!(folder.run("check boot.sh").code, 1);
    assert!(
        folder
            .run("check boot.sh --ignore rebot")
            .err
            .contains("`reboot`")
    );
}

#[test]
fn json_and_sarif_keep_their_fields() {
    let folder = Folder::new();
    folder.write("my boot.sh", REBOOTS);
    let check = |format: &str| {
        let run = Run::of(
            folder
                .command(&format!(
                    "check --ami-mode custom --ignore os-version,undecided --format {format}"
                ))
                .arg("my boot.sh"),
        );
        serde_json::from_str::<Value>(&run.out).unwrap()
    };
    let (json, sarif) = (check("json"), check("sarif"));
    let fields: Vec<_> = json[0].as_object().unwrap().keys().collect();
    assert_eq!(
        fields,
        [
            "rule", "severity", "message", "help", "file", "line", "field", "span", "repeats",
            "fix"
        ]
    );

    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!(
        [&rule["id"], &result["ruleId"], &result["level"]],
        ["reboot", "reboot", "error"]
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "my%20boot.sh"}, "region": {"startLine": 3, "byteOffset": REBOOTS.find("reboot").unwrap(), "byteLength": 6}})
    );
}

#[test]
fn standard_input_is_read_and_one_bad_file_hides_no_other() {
    let folder = Folder::new();
    folder.write("boot.sh", REBOOTS);
    folder.write("huge.sh", "#".repeat(5 << 20));
    let script = File::open(folder.path("boot.sh")).unwrap();
    let run = Run::of(folder.command("check missing.sh huge.sh -").stdin(script));
    assert_eq!(run.code, 2);
    assert!(
        run.err.contains("missing.sh") && run.err.contains("4 MiB"),
        "{}",
        run.err
    );
    assert!(run.out.contains("error[reboot]"), "{}", run.out);
}

#[test]
fn no_secret_and_no_control_character_reaches_the_terminal() {
    let folder = Folder::new();
    let line = "DB_PASSWORD=correct-horse reboot '\x1b[2J\x07'";
    folder.write("boot.sh", REBOOTS.replace("reboot", line));
    for command in [
        "check",
        "check --format json",
        "explain",
        "migrate --to-os bottlerocket -o /dev/null",
    ] {
        let run = folder.run(&format!("{command} boot.sh"));
        let shown = run.out + &run.err;
        assert!(shown.contains("reboot"), "{command}: {shown}");
        assert!(
            !shown.contains("correct-horse") && !shown.contains(['\x1b', '\x07']),
            "{command}: {shown}"
        );
    }
}

#[test]
#[cfg(unix)]
fn a_script_that_bash_cannot_read_is_found_with_no_flag() {
    let folder = Folder::new();
    folder.write(
        "boot.sh",
        "#!/bin/bash\n/etc/eks/bootstrap.sh prod\nif true; then\nfi\n",
    );
    for arguments in ["boot.sh", "boot.sh --syntax"] {
        assert_eq!(findings(&folder, arguments), ["boot.sh:4 shell-syntax"]);
    }
}

#[test]
fn a_migration_accounts_for_every_line() {
    let folder = Folder::new();
    let script = "#!/bin/bash\nmkdir /data\namazon-linux-extras install epel\n/etc/eks/bootstrap.sh prod --kubelet-extra-args '--max-pods=20'\n";
    folder.write("boot.sh", script);
    let run = folder.run("migrate boot.sh --to-os al2023");
    assert_eq!(run.code, 0);
    insta::assert_snapshot!(format!("{}\n{}", run.err, run.out));
}

#[test]
fn a_span_holds_the_bytes_of_the_fault_in_a_file_with_crlf() {
    let folder = Folder::new();
    let script = "\u{feff}#!/bin/bash\r\n# é\r\ntrue; reboot\r\n/etc/eks/bootstrap.sh a\r\n";
    let preset = "os = 'al2'\r\nami-mode = 'managed'\r\n# é\r\n[commands]\r\npre = '''\r\ntrue; reboot\r\n'''\r\n";
    let template = "module \"eks\" {\r\n  source = \"terraform-aws-modules/eks/aws\"\r\n  eks_managed_node_groups = { a = {\r\n    ami_type = \"AL2_x86_64\"\r\n    pre_bootstrap_user_data = <<-EOT\r\n      true; reboot\r\n    EOT\r\n  } }\r\n}\r\n";
    for (name, text) in [("a.sh", script), ("b.toml", preset), ("c.tf", template)] {
        folder.write(name, text);
        let out = folder
            .run(&format!("check {name} --os al2 --format json"))
            .out;
        let findings: Vec<Value> = serde_json::from_str(&out).unwrap();
        let span = &findings
            .iter()
            .find(|finding| finding["rule"] == "reboot")
            .unwrap()["span"];
        let [start, end] = ["start", "end"].map(|key| span[key].as_u64().unwrap() as usize);
        assert_eq!(&text[start..end], "reboot", "{name}");
    }
}

#[test]
fn only_a_windows_bootstrap_that_lacks_the_service_cidr_is_said_to_guess_it() {
    let guesses_the_cidr = |family: &str, user_data: &str| {
        let folder = Folder::new();
        let class = format!(
            "apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {{name: windows}}
spec:
  amiFamily: {family}
  amiSelectorTerms: [{{id: ami-0123456789abcdef0}}]
  kubelet: {{clusterDNS: [192.168.0.10]}}
  userData: |
    {user_data}
"
        );
        folder.write("class.yaml", class);
        let run = folder.run("check class.yaml");
        (run.out + &run.err).contains("is not given the service CIDR")
    };
    let own_call = |options: &str| {
        format!(
            "<powershell>Start-EKSBootstrap.ps1 -EKSClusterName prod -APIServerEndpoint https://a.example.com -DNSClusterIP 192.168.0.10 {options}</powershell>"
        )
    };

    assert!(guesses_the_cidr("Windows2022", "Get-Date"));
    assert!(guesses_the_cidr("Custom", &own_call("")));
    assert!(!guesses_the_cidr(
        "Custom",
        &own_call("-ServiceCIDR 192.168.0.0/16")
    ));
}
