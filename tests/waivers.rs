//! Waiving a rule, and looking it up.
#![cfg(test)]

mod support;

use support::Folder;

const HEAD: &str = "os = 'al2023'\nami-mode = 'managed'\n";
const WAIT: &str = "pre = '''\ntrue\nuntil systemctl is-active kubelet; do sleep 5; done\n'''\n";

#[test]
fn a_flag_or_a_comment_lets_the_same_bytes_through() {
    let folder = Folder::new();
    folder.write("a.toml", format!("{HEAD}[commands]\n{WAIT}"));
    for command in ["export", "explain", "check"] {
        assert_eq!(
            folder.run(&format!("{command} a.toml")).code,
            1,
            "{command}"
        );
        assert_eq!(
            folder
                .run(&format!("{command} a.toml --ignore deadlock"))
                .code,
            0,
            "{command}"
        );
    }
    folder.run("export a.toml --ignore deadlock -o user-data");
    let bytes = folder.read("user-data");
    assert!(bytes.contains("until systemctl"));
    for (preset, code) in [
        (
            format!("{HEAD}[commands]\n# nodesmith: ignore deadlock\n{WAIT}"),
            0,
        ),
        (
            format!("{HEAD}# nodesmith: ignore reboot, deadlock\n[commands]\n{WAIT}"),
            0,
        ),
        (
            format!(
                "{HEAD}[commands]\n{} # nodesmith: ignore deadlock\n",
                WAIT.trim_end()
            ),
            0,
        ),
        (
            format!("# nodesmith: ignore-file deadlock\n{HEAD}[commands]\n{WAIT}"),
            0,
        ),
        (
            format!("{HEAD}[commands]\n# nodesmith: ignore reboot\n{WAIT}"),
            1,
        ),
        (
            format!("# nodesmith: ignore deadlock\n{HEAD}[commands]\n{WAIT}"),
            1,
        ),
    ] {
        folder.write("a.toml", &preset);
        let run = folder.run("export a.toml");
        assert_eq!(
            (run.code, folder.run("check a.toml").code),
            (code, code),
            "{preset}"
        );
        assert_eq!(
            run.out,
            if code == 0 { bytes.as_str() } else { "" },
            "{preset}"
        );
    }
}

#[test]
fn only_the_id_that_is_reported_waives_a_fault() {
    let folder = Folder::new();
    folder.write(
        "a.toml",
        format!("{HEAD}commands.pre = '/etc/eks/bootstrap.sh prod'\n"),
    );
    let run = folder.run("export a.toml");
    assert!(run.err.contains("error[al2-idiom]") && !run.err.contains("second-bootstrap"));
    assert_eq!(folder.run("export a.toml --ignore al2-idiom").code, 0);
    assert_eq!(
        folder.run("export a.toml --ignore second-bootstrap").code,
        1
    );
}

#[test]
fn no_waiver_exports_a_preset_without_a_value_that_it_asks_for() {
    let folder = Folder::new();
    folder.write(
        "a.toml",
        format!("{HEAD}bootstrap.labels = {{ 'kubernetes.io/role' = 'a' }}\n"),
    );
    let run = folder.run("export a.toml --to terraform --ignore reserved-label");
    assert_eq!((run.code, run.out.as_str()), (1, ""));
    assert!(
        run.err.contains("this error cannot be waived"),
        "{}",
        run.err
    );
    assert_eq!(
        folder
            .run("check a.toml --to terraform --ignore reserved-label")
            .code,
        0
    );
}

#[test]
fn a_rule_is_printed_with_its_examples_and_its_source() {
    let folder = Folder::new();
    assert!(
        folder
            .run("rule")
            .out
            .lines()
            .any(|line| line.starts_with("deadlock "))
    );
    insta::assert_snapshot!(folder.run("rule deadlock").out);
    let misspelt = folder.run("rule dedlock");
    assert_eq!(misspelt.code, 2);
    assert!(
        misspelt.err.contains("did you mean `deadlock`?"),
        "{}",
        misspelt.err
    );
}
