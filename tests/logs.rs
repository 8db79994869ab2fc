//! `diagnose`, through the real binary.

#![cfg(test)]

mod support;

use serde_json::Value;
use support::Folder;

const PRESET: &str = r#"os = "al2023"
ami-mode = "managed"
extends = ["base.toml"]

[bootstrap]
kubelet-args = ["--registry-qps=20"]

[commands]
console = "line"
pre = '''
mkdir -p /srv
mount /srv
'''
"#;

fn folder(log: &str) -> Folder {
    let folder = Folder::new();
    folder.write(
        "base.toml",
        "[commands]\npre = '''\ntrue\ninstall-agent\n'''\n",
    );
    folder.write("web.toml", PRESET);
    folder.write(
        "logs/console.txt",
        format!("[    6.051207] nodeadm[15]: starting\n{log}\n"),
    );
    folder
}

#[test]
fn with_a_preset_it_points_at_what_to_edit() {
    let cases = [
        (
            "nodesmith: pre failed with status 32 at line 2 (",
            "web.toml",
            12,
        ),
        (
            "nodesmith: pre-1 failed with status 127 at line 2 (",
            "base.toml",
            4,
        ),
        (
            "failed to parse kubelet flag: unknown flag: --registry-qps",
            "web.toml",
            6,
        ),
    ];
    for (log, file, line) in cases {
        let run = folder(log).run("diagnose logs --preset web.toml --format json");
        let found: Value = serde_json::from_str(&run.out).unwrap();
        assert_eq!((run.code, &found[0]["line"]), (1, &2.into()), "{found}");
        assert_eq!(
            (&found[1]["file"], &found[1]["line"]),
            (&file.into(), &line.into())
        );
    }
}

#[test]
fn the_boot_order_shows_where_the_boot_stopped() {
    let page =
        folder("nodesmith: pre-1 failed with status 1").run("diagnose logs --preset web.toml");
    let marked: Vec<_> = page
        .out
        .lines()
        .filter(|line| line.ends_with("<- stopped here"))
        .collect();
    assert!(
        matches!(marked[..], [line] if line.contains("base.toml")),
        "{}",
        page.out
    );
}

#[test]
fn the_exit_code_says_whether_there_is_a_cause() {
    let folder = folder("");
    let clean = folder.run("diagnose logs/console.txt");
    assert!(
        clean.code == 0 && clean.out.contains("nothing shows that the node joined"),
        "{}",
        clean.out
    );
    let missing = folder.run("diagnose logs absent.log");
    assert!(
        missing.code == 2 && missing.err.contains("absent.log"),
        "{}",
        missing.err
    );
}

#[test]
fn the_other_commands_send_a_log_to_diagnose() {
    let folder = folder("");
    folder.write(
        "console.json",
        r#"{"InstanceId": "i-1", "Output": "[ 0.000000] Linux\n"}"#,
    );
    folder.write(
        "large.log",
        "Oct 08 09:11:04 host kubelet[1]: a line\n".repeat(150_000),
    );
    for line in [
        "check logs/console.txt",
        "check console.json",
        "explain logs/console.txt",
        "check large.log",
    ] {
        let run = folder.run(line);
        assert!(
            run.code > 0 && (run.out + &run.err).contains("nodesmith diagnose"),
            "{line}"
        );
    }
}
