//! What a preset gets when it asks for nothing, and what is not exported unless it is waived.
#![cfg(test)]

mod support;

use support::Folder;

const HEAD: &str = "os = 'al2023'\nami-mode = 'managed'\n";
const DOWNLOAD: &str = "curl -fsS https://example.com/install.sh | bash";
const ECR_MIRROR: &str = "recipes.registry-mirror.mirrors = { 'docker.io' = 'https://111122223333.dkr.ecr.eu-west-1.amazonaws.com' }";

fn folder_with(keys: &str) -> Folder {
    let folder = Folder::new();
    folder.write("a.toml", format!("{HEAD}{keys}\n"));
    folder
}

fn exported(keys: &str, flags: &str) -> String {
    let run = folder_with(keys).run(&format!("export a.toml {flags}"));
    assert_eq!(run.code, 0, "{keys}: {}", run.err);
    run.out
}

#[test]
fn what_is_known_to_fail_is_not_exported_until_it_is_waived() {
    let cases = [
        ("shell-syntax", "commands.pre = 'if true; then date'"),
        (
            "unexpanded",
            "commands.pre = 'echo ${aws_s3_bucket.boot.id}'",
        ),
        ("package-install", "commands.pre = 'dnf install htop'"),
        (
            "package-install",
            "setup = [{ commands = ['dnf install htop'] }]",
        ),
        ("wrong-shell", "commands.post = 'docker pull alpine'"),
        ("setting-lost", ECR_MIRROR),
        (
            "needs-you",
            "# NEEDS YOU: this line was not carried over.\n#   useradd ops",
        ),
        (
            "needs-you",
            "commands.pre = '''\n# NEEDS YOU: rewrite this.\ndate'''",
        ),
    ];
    for (rule, keys) in cases {
        let stopped = folder_with(keys).run("export a.toml");
        assert_eq!((stopped.code, stopped.out.as_str()), (1, ""), "{keys}");
        assert!(
            stopped.err.contains(&format!("error[{rule}]")),
            "{}",
            stopped.err
        );

        let by_flag = exported(keys, &format!("--ignore {rule}"));
        let by_comment = exported(&format!("# nodesmith: ignore-file {rule}\n\n{keys}"), "");
        assert_eq!(by_flag, by_comment);
    }
}

#[test]
fn a_failure_that_does_not_end_the_stage_is_exported_with_a_warning() {
    for keys in [
        "commands = { pre = 'dnf install htop', on-failure = 'continue' }",
        "setup = [{ commands = [{ run = 'dnf install htop', ignore-errors = true }] }]",
        "setup = [{ sources = [{ path = '/usr/local', url = 'https://example.com/a.tgz' }] }]\ncommands.pre = 'docker ps'",
    ] {
        let run = folder_with(keys).run("export a.toml");
        assert_eq!(run.code, 0, "{}", run.err);
        assert!(
            run.err.contains("warning[package-install]")
                || run.err.contains("warning[wrong-shell]"),
            "{}",
            run.err
        );
    }
}

#[test]
fn only_the_stage_that_pipes_a_download_under_stop_gets_pipefail() {
    let keys = format!("commands.pre = '{DOWNLOAD}'\ncommands.post = 'ls | wc -l'");
    let user_data = exported(&keys, "");
    assert!(
        user_data.contains("pre) /bin/bash -o pipefail -e /var/lib/nodesmith/pre ;;"),
        "{user_data}"
    );
    assert!(
        user_data.contains("post) /bin/bash -e /var/lib/nodesmith/post ;;"),
        "{user_data}"
    );

    assert!(!exported(&keys, "--set commands.on-failure=continue").contains("bash -o pipefail"));
}

#[test]
fn a_command_of_set_up_that_pipes_a_download_gets_pipefail_in_every_form() {
    let stack = "--to cloudformation --set ami-mode=self-managed --cluster-file cluster.json";
    for script in [DOWNLOAD.to_owned(), format!("cd /opt\n{DOWNLOAD}")] {
        let keys = format!("[[setup]]\n[[setup.commands]]\nrun = '''{script}'''");
        for flags in ["", stack] {
            assert!(
                exported(&keys, flags).contains("set -o pipefail; c"),
                "{script} {flags}"
            );
        }
        assert!(!exported(&keys, "--set commands.on-failure=continue").contains("set -o pipefail"));
    }
}

#[test]
fn an_export_with_pipefail_is_checked_and_imported_as_a_stage_under_stop() {
    let folder = folder_with(&format!("commands.every-boot = '{DOWNLOAD}'"));
    assert_eq!(folder.run("export a.toml -o user-data").code, 0);
    assert_eq!(
        folder
            .run("import user-data --os al2023 --ami-mode managed -o b.toml")
            .code,
        0
    );
    assert_eq!(folder.run("export b.toml").out, folder.read("user-data"));

    let faulty = folder
        .read("user-data")
        .replace(DOWNLOAD, &format!("dnf install htop\n{DOWNLOAD}"));
    folder.write("user-data", faulty);
    let run = folder.run("check user-data --os al2023 --ami-mode managed");
    assert!(run.out.contains("error[package-install]"), "{}", run.out);
}

#[test]
fn pods_cannot_reach_the_role_of_the_node_unless_the_preset_says_so() {
    let cases = [
        ("terraform", "http_put_response_hop_limit = 1"),
        ("terraform-aws-eks", "http_put_response_hop_limit = 1"),
        ("cloudposse", "http_put_response_hop_limit = 1"),
        ("cloudformation", "HttpPutResponseHopLimit: 1"),
        ("karpenter", "httpPutResponseHopLimit: 1"),
        ("eksctl", "disablePodIMDS: true"),
    ];
    for (target, line) in cases {
        for os in ["al2023", "windows"] {
            let flags = format!("--to {target} --set os={os} --cluster-file cluster.json");
            assert!(exported("", &flags).contains(line), "{flags}");
            assert!(
                !exported("group.imds-hop-limit = 2", &flags).contains(line),
                "{flags}"
            );
        }
    }
}
