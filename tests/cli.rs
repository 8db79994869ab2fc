//! The command line: what it prints, where, and with which exit code.
#![cfg(test)]

mod support;

use support::{COMPLETE, Folder, Run};

#[test]
fn every_finding_comes_at_once_with_its_line_and_nothing_is_written() {
    let folder = Folder::new();
    folder.write("pre.sh", "true\r\nsudo reboot\r\n");
    folder.write(
        "broken.toml",
        r#"os = "al2023"
ami-mode = "managed"

[cluster]
kubernetes = "1.33"

[bootstrap]
maxpods = 20
labels = { "node-role.kubernetes.io/worker" = "true" }
kubelet-args = [
  "--container-runtime=remote",
]

[commands]
pre = { file = "pre.sh" }
post = '''
echo joined
export DB_PASSWORD=correct-horse
'''
"#,
    );
    let run = folder.run("export broken.toml -o out.txt");
    assert_eq!(
        (run.code, run.out.as_str(), folder.path("out.txt").exists()),
        (1, "", false)
    );
    insta::assert_snapshot!(run.err);
}

#[test]
fn bad_input_gets_one_message_and_its_exit_code() {
    let folder = Folder::new();
    folder.write("syntax.toml", "os = \"al2\"\nami-mode = managed\n");
    folder.write("fenced.toml", "```toml\nos = \"al2\"\n```\n");
    folder.write("quotes.toml", "os = “al2”\nami-mode = “managed”\n");
    folder.write("latin1.toml", b"os = \"al2\"\n# caf\xe9\n");
    folder.write("fenced.txt", "```sh\n#!/bin/sh\n```\n");
    folder.write(
        "flags.yaml",
        format!(
            "kind: NodeConfig\nspec: {{kubelet: {{flags: [{}]}}}}",
            "a,".repeat(3000)
        ),
    );
    folder.write("huge.toml", "#".repeat(5 << 20));
    let cases = [
        ("export syntax.toml", 1, "syntax.toml:2:"),
        ("edit syntax.toml", 1, "syntax.toml:2:"),
        ("export fenced.toml", 1, "Markdown"),
        ("export quotes.toml", 1, "smart quote"),
        ("export missing.toml", 2, "cannot read missing.toml"),
        ("export latin1.toml", 2, "line 2 is not UTF-8"),
        ("export huge.toml", 2, "limit of 4 MiB"),
        ("export al2023-managd", 2, "did you mean `al2023-managed`?"),
        ("export complete", 2, "write ./complete.toml"),
        ("export complete.toml --to pulumi", 2, "possible values"),
        (
            "export complete.toml --set bootstrap.max-pod=1",
            2,
            "did you mean `max-pods`?",
        ),
        (
            "export complete.toml --set bootstrap.max-pods=many",
            1,
            "--> --set bootstrap.max-pods",
        ),
        (
            "export complete.toml --set format=2",
            1,
            "upgrade nodesmith",
        ),
        (
            "export complete.toml --cluster-file syntax.toml",
            2,
            "is not the output of",
        ),
        (
            "export complete.toml -o no/such/folder",
            2,
            "there is no folder no/such;",
        ),
        (
            "export al2023-managed --copy",
            2,
            "no desktop clipboard and no terminal",
        ),
        (
            "export al2023-self-managed --to userdata",
            1,
            "`cluster.endpoint` is not set",
        ),
        ("explain ./fenced.txt", 2, "Markdown"),
        ("import flags.yaml", 2, "limit of 2048 items"),
        ("import -", 2, "is empty"),
        ("--theme nope", 2, "there is no theme `nope`"),
        ("", 2, "the wizard needs a terminal"),
    ];
    for (line, code, message) in cases
        .into_iter()
        .filter(|(line, ..)| cfg!(target_os = "linux") || !line.contains("--copy"))
    {
        let run = folder.run(line);
        assert_eq!(
            (run.code, run.out.as_str()),
            (code, ""),
            "{line}: {}",
            run.err
        );
        assert!(run.err.contains(message), "{line}: {}", run.err);
    }
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let folder = Folder::new();
    let preset =
        "os = \"al2\"\nami-mode = \"self-managed\"\n[commands]\npre = '''\necho é\nls\n'''\n";
    let cluster = folder.read("cluster.json");
    let savers: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
    ];
    let exports = savers.map(|save| {
        folder.write("preset.toml", save(preset));
        folder.write("cluster.json", save(&cluster));
        folder
            .run("export preset.toml --cluster-file cluster.json")
            .out
    });
    assert!(exports[0].contains("--dns-cluster-ip '172.20.0.10'"));
    assert!(exports.iter().all(|export| *export == exports[0]));
}

#[test]
fn only_an_earlier_export_of_the_same_preset_is_replaced_without_force() {
    let folder = Folder::new();
    for target in [
        "userdata",
        "userdata-base64",
        "eksctl",
        "terraform",
        "templatefile",
        "karpenter",
    ] {
        for os in ["al2023", "al2", "windows", "bottlerocket"] {
            let flags = format!("--set os={os} --set commands.pre=ls --to {target}");
            let run = folder.run(&format!("export complete.toml {flags} -o out"));
            assert_eq!(run.code, 0, "{flags}: {}", run.err);
        }
    }
    let run = folder.run("export al2-managed -o out");
    assert!(
        run.code == 2 && run.err.contains("another preset, complete"),
        "{}",
        run.err
    );

    folder.write("out", "#!/bin/bash\nmine\n");
    assert_eq!(folder.run("export al2023-managed -o out").code, 2);
    assert_eq!(folder.read("out"), "#!/bin/bash\nmine\n");
    assert_eq!(folder.run("export al2023-managed -o out --force").code, 0);
    assert_eq!(folder.read("out"), folder.run("export al2023-managed").out);

    let mut permissions = folder.path("out").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(folder.path("out"), permissions).unwrap();
    assert!(
        folder
            .run("export al2023-managed --set os=al2 -o out")
            .err
            .contains("out is read-only")
    );
    assert_eq!(folder.read("out"), folder.run("export al2023-managed").out);
}

#[test]
fn check_says_whether_nodes_would_be_replaced() {
    let folder = Folder::new();
    for (target, fate) in [
        ("terraform", "EKS drains and replaces"),
        ("eksctl", "eksctl skips"),
        ("karpenter", "drifted"),
    ] {
        let export = format!("export complete.toml --set commands.pre=ls --to {target}");
        folder.run(&format!("{export} -o out"));
        let check = |change| folder.run(&format!("{export} --check out {change}"));
        assert_eq!(check("").code, 0);
        let (disk, script) = (
            check("--set group.disk-size=99"),
            check("--set commands.pre=date"),
        );
        assert_eq!((disk.code, script.code), (1, 1));
        assert!(
            disk.err.contains("The user data is the same") && disk.out.contains("99"),
            "{}",
            disk.err
        );
        assert!(
            script.err.contains("The user data changed") && script.err.contains(fate),
            "{}",
            script.err
        );
    }
}

#[test]
fn a_script_file_stays_in_the_repository_unless_allowed() {
    let folder = Folder::new();
    folder.write("outside.sh", "echo outside\n");
    folder.write(
        "repo/nodes/preset.toml",
        format!(
            "{COMPLETE}pre = {{ file = '../../outside.sh' }}\npost = {{ file = '../post.sh' }}\n"
        ),
    );
    folder.write("repo/post.sh", "echo inside\n");
    folder.write("repo/.git/HEAD", "");
    let refused = folder.run("export repo/nodes/preset.toml");
    assert_eq!(
        (refused.code, refused.err.matches("unreadable-file").count()),
        (1, 1),
        "{}",
        refused.err
    );
    let allowed = folder
        .run("export repo/nodes/preset.toml --allow-outside")
        .out;
    assert!(allowed.contains("echo outside\n") && allowed.contains("echo inside\n"));
}

#[test]
fn a_saved_preset_hides_the_built_in_one_of_its_name() {
    let folder = Folder::new();
    folder.write("presets/al2-managed.toml", COMPLETE);
    assert_eq!(folder.run("presets al2-managed").out, COMPLETE);
    insta::assert_snapshot!(folder.run("presets").out);
}

#[test]
fn explain_shows_order_routes_and_where_to_look() {
    insta::assert_snapshot!(
        Folder::new()
            .run("explain windows-managed --cluster-file cluster.json")
            .out
    );
}

#[test]
fn max_pods_prints_the_number_alone() {
    let folder = Folder::new();
    let cases = [
        ("m5.large", "29\n"),
        ("M5.4xlarge", "110\n"),
        ("m5.4xlarge --uncapped", "234\n"),
        ("m5.large --custom-networking", "20\n"),
        ("m5.24xlarge --prefix-delegation", "250\n"),
        ("m5.large --windows", "9\n"),
        ("i7ie.48xlarge --uncapped", "737\n"),
        ("z99.large", ""),
    ];
    for (arguments, pods) in cases {
        let run = folder.run(&format!("max-pods {arguments}"));
        assert_eq!((run.code, run.out.as_str()), (0, pods), "{arguments}");
    }
}

#[test]
fn every_command_in_the_manual_runs() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = std::fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut count = 0;
    for page in pages
        .chain([root.join("README.md")])
        .filter(|page| page.extension().is_some_and(|kind| kind == "md"))
    {
        let (folder, text) = (Folder::new(), std::fs::read_to_string(&page).unwrap());
        // A block that starts with a file's name is that file.
        for block in text
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(|block| Some(block.split_once('\n')?.1))
        {
            let name = block
                .lines()
                .next()
                .and_then(|first| first.strip_prefix("# "))
                .filter(|name| !name.contains(' '));
            name.into_iter().for_each(|name| folder.write(name, block));
            for line in block
                .lines()
                .filter_map(|line| line.strip_prefix("nodesmith "))
            {
                let run = folder.run(line.split(" #").next().unwrap());
                assert!(
                    run.code == 0 || run.err.contains("needs a terminal"),
                    "{}: {line}\n{}",
                    page.display(),
                    run.err
                );
                count += 1;
            }
        }
    }
    assert!(count > 10);
}

#[test]
#[cfg(target_os = "linux")]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_an_error() {
    let folder = Folder::new();
    for line in [
        "export complete.toml --to terraform",
        "check complete.toml",
        "schema",
        "man",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::of(folder.command(line).stdout(writer));
        assert!(
            run.code == 0 && !run.err.contains("pipe"),
            "{line}: {}",
            run.err
        );

        let full = std::fs::File::create("/dev/full").unwrap();
        let run = Run::of(folder.command(line).stdout(full));
        assert!(
            run.code == 2 && run.err.contains("No space left"),
            "{line}: {}",
            run.err
        );
    }
}

#[test]
fn completions_and_the_manual_page_know_the_flags() {
    let folder = Folder::new();
    for line in [
        "completions bash",
        "completions zsh",
        "completions fish",
        "man",
    ] {
        let text = folder.run(line).out.replace("\\-", "-");
        assert!(
            text.contains("cluster-file") && text.contains("to-os"),
            "{line}"
        );
    }
}

#[test]
fn the_wizards_options_may_stand_before_edit_and_before_no_other_command() {
    let folder = Folder::new();
    let cases = [
        (
            "--theme nope edit complete.toml",
            "there is no theme `nope`",
        ),
        (
            "--allow-outside --theme=nope edit",
            "there is no theme `nope`",
        ),
        (
            "--allow-outside edit complete.toml --theme nope",
            "there is no theme `nope`",
        ),
        ("--theme edit", "there is no theme `edit`"),
        (
            "--theme dark edit missing",
            "there is no preset named `missing`",
        ),
        (
            "--theme dark edit --theme light",
            "cannot be used multiple times",
        ),
        (
            "--theme dark export complete.toml",
            "'export' cannot be used with '--theme",
        ),
        (
            "--allow-outside check complete.toml",
            "'check' cannot be used with '--allow-outside",
        ),
        ("--theme dark export --help", "cannot be used with"),
    ];
    for (line, complaint) in cases {
        let run = folder.run(line);
        assert_eq!((run.code, run.out.as_str()), (2, ""), "{line}");
        assert!(run.err.contains(complaint), "{line}: {}", run.err);
    }
}
