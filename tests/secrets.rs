//! Only the export itself holds a secret. Nothing else that nodesmith prints does.
#![cfg(test)]

#[allow(dead_code, reason = "each test crate uses the parts that it needs")]
mod support;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use support::{COMPLETE, Folder};

const SECRET: &str = "Zq7hunterX9pw";

const COMMANDS: &str = r#"
env = { API_TOKEN = "@" }
pre = "curl.exe -u bob:@ https://example.com"
"#;

const SETUP: &str = r#"
[[setup]]
files = [{ path = "ROOT/a.json", json = { password = "@" } }]
commands = [{ argv = ["register", "--token", "@"], env = { DB_PASSWORD = "@" } }]
"#;

const REGISTRY: &str = r#"
[bootstrap.bottlerocket.container-registry]
credentials = [{ registry = "example.com", username = "bob", password = "@" }]
"#;

/// Whether the text holds the secret, in the clear or in any layer of base64.
fn reveals(text: &str) -> bool {
    let decodes = |run: &str| {
        let bytes = STANDARD
            .decode(&run[..run.len() / 4 * 4])
            .unwrap_or_default();
        reveals(&String::from_utf8_lossy(&bytes))
    };
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/');
    text.contains("hunter") || runs.filter(|run| run.len() > SECRET.len()).any(decodes)
}

fn assert_hidden(folder: &Folder, line: &str) {
    let run = folder.run(line);
    let shown = run.out + &run.err;
    assert!(!reveals(&shown), "{line}\n{shown}");
}

#[test]
fn no_report_on_a_preset_or_its_export_shows_a_secret() {
    let folder = Folder::new();
    folder.write("empty", "\n");
    let cases = [
        (
            "al2023",
            SETUP.replace("ROOT", "/etc"),
            "userdata userdata-base64 eksctl cloudformation",
        ),
        ("al2", SETUP.replace("ROOT", "/etc"), "terraform-aws-eks"),
        (
            "windows",
            SETUP.replace("ROOT", "C:"),
            "userdata cloudformation",
        ),
        (
            "bottlerocket",
            REGISTRY.to_owned(),
            "userdata userdata-base64 eksctl terraform karpenter",
        ),
    ];
    for (os, more, targets) in cases {
        let preset = COMPLETE.replace("al2023", os) + COMMANDS + &more;
        folder.write("p.toml", preset.replace('@', SECRET));
        for format in ["text", "json", "sarif"] {
            assert_hidden(&folder, &format!("check p.toml --format {format}"));
        }
        for target in targets.split(' ') {
            let export = folder.run(&format!("export p.toml --to {target}"));
            assert!(reveals(&export.out), "{os} {target}\n{}", export.err);
            let file = if target.starts_with("terraform") {
                "out.tf"
            } else {
                "out"
            };
            folder.write(file, export.out);
            assert_hidden(
                &folder,
                &format!("export p.toml --to {target} --check empty"),
            );
            assert_hidden(&folder, &format!("explain p.toml --to {target}"));
            assert_hidden(&folder, &format!("explain {file}"));
            assert_hidden(&folder, &format!("check {file}"));
        }
    }
}

#[test]
fn no_message_about_a_faulty_value_shows_a_secret() {
    let folder = Folder::new();
    let preset = "os = \"bottlerocket\"\nami-mode = \"managed\"\n";
    let files = [
        format!("{preset}[commands]\nenv = {{ TOKEN = @ }}\n"),
        format!("{preset}[commands]\nenv = {{ TOKEN = [\"@\"] }}\n"),
        format!("{preset}[bootstrap]\nkubelet-args = [\"--token\", \"@\"]\n"),
        format!("{preset}[bootstrap.bottlerocket.kubernetes]\nserver-key = \"@!\"\n"),
        "[settings.kubernetes]\nbootstrap-token = \"@\"\nserver-key = \"@!\"\n".to_owned(),
        "#cloud-config\npassword: @: a\n".to_owned(),
        "#!/bin/bash\n/etc/eks/bootstrap.sh a --kubelet-extra-args '--token=@' --password @\n"
            .to_owned(),
        "#!/bin/bash\nif a; then b --token @ (; fi\n".to_owned(),
    ];
    for file in files {
        folder.write("f.toml", file.replace('@', SECRET));
        for command in [
            "check",
            "check --format json",
            "check --format sarif",
            "explain",
        ] {
            assert_hidden(&folder, &format!("{command} f.toml"));
        }
    }
    assert_hidden(
        &folder,
        &format!("export complete.toml --set env.API_TOKEN={SECRET}"),
    );
}
