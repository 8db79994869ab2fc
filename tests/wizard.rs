//! Whole jobs in the real wizard, on a real pseudo-terminal.
#![cfg(test)]
#![cfg(unix)]

mod support;

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use base64::Engine;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use support::{BINARY, Folder, PERSONAL};

const PATIENCE: Duration = Duration::from_secs(30);

/// The row of raw user data among the targets.
const RAW: usize = 8;

struct Wizard<'a> {
    folder: &'a Folder,
    child: Box<dyn Child + Send + Sync>,
    terminal: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    written: Vec<u8>,
    screen: vt100::Parser,
}

impl<'a> Wizard<'a> {
    fn start(folder: &'a Folder, variables: &[(&str, &str)]) -> Self {
        let mut wizard = Self::start_with(folder, variables, &[]);
        wizard.see("New node group");
        wizard
    }

    fn start_with(folder: &'a Folder, variables: &[(&str, &str)], arguments: &[&str]) -> Self {
        let pair = portable_pty::native_pty_system()
            .openpty(PtySize {
                rows: 40,
                cols: 140,
                ..PtySize::default()
            })
            .unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.args(arguments);
        command.cwd(folder.path(""));
        command.env("NODESMITH_HOME", folder.path(""));
        command.env("TERM", "xterm-256color");
        PERSONAL.iter().for_each(|name| command.env_remove(name));
        variables
            .iter()
            .for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let (sender, output) = mpsc::channel();
        let mut reader = pair.master.try_clone_reader().unwrap();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                _ = sender.send(buffer[..length].to_vec());
            }
        });
        let (keyboard, screen) = (
            pair.master.take_writer().unwrap(),
            vt100::Parser::new(40.try_into().unwrap(), 140.try_into().unwrap(), 0),
        );
        Self {
            folder,
            child,
            terminal: pair.master,
            keyboard,
            output,
            written: Vec::new(),
            screen,
        }
    }

    fn read(&mut self) -> bool {
        let Ok(bytes) = self.output.recv_timeout(PATIENCE) else {
            return false;
        };
        self.screen.process(&bytes);
        self.written.extend(bytes);
        true
    }

    fn see(&mut self, text: &str) -> &mut Self {
        while !self.screen.screen().contents().contains(text) {
            assert!(
                self.read(),
                "never saw {text:?} on\n{}",
                self.screen.screen().contents()
            );
        }
        self
    }

    fn send(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn click(&mut self, text: &str) -> &mut Self {
        let screen = self.see(text).screen.screen().contents();
        let mut places = screen
            .lines()
            .zip(1..)
            .filter_map(|(line, row)| Some((line.split_once(text)?.0.chars().count() + 1, row)));
        let (column, row) = places.next().unwrap();
        self.send(&format!("\x1b[<0;{column};{row}M"))
    }

    /// Escape, spelt so that the key after it cannot be taken for Alt and that key.
    fn leave(&mut self) -> &mut Self {
        self.send("\x1b[27u")
    }

    /// A new preset for raw user data, with the OS and the mode that many rows down, and the
    /// cluster loaded.
    fn begin(&mut self, os: usize, mode: usize) -> &mut Self {
        let [target, os, mode] = [RAW, os, mode].map(|rows| "j".repeat(rows));
        self.send(&format!("\r{target}\r{os}\r{mode}c\r"))
            .see("Loaded 9 values")
            .leave()
    }

    /// Finds a field through the palette, and types into it.
    fn fill(&mut self, field: &str, text: &str) -> &mut Self {
        self.send(&format!(":{field}\r\x15{}", text.replace('\n', "\r")))
            .leave()
    }

    fn paste(&mut self, field: &str, text: &str) -> &mut Self {
        self.send(&format!(":{field}\r\x1b[200~{text}\x1b[201~"))
            .leave()
    }

    /// Saves, writes raw user data, eksctl and Terraform, and quits. The command line must then
    /// give the same three from the saved preset.
    fn finish(&mut self) -> [String; 3] {
        self.send("sjob\r").see("Saved");
        let files = [
            ("", "userdata", "job.txt"),
            ("tt", "eksctl", "job.yaml"),
            ("t", "terraform", "job.tf"),
        ];
        let exports = files.map(|(keys, target, file)| {
            self.send(&format!("{keys}w\r"))
                .see(&format!("Wrote the {target} export"));
            self.folder
                .run(&format!("export job --to {target} -o again-{file}"));
            assert_eq!(
                self.folder.read(file),
                self.folder.read(&format!("again-{file}"))
            );
            self.folder.read(file)
        });
        assert!(
            self.send("sq")
                .see("To export this preset without the wizard, run: nodesmith export job")
                .ended()
        );
        exports
    }

    /// Waits for the end, checks that the terminal is as it was, and says whether it was a success.
    fn ended(&mut self) -> bool {
        while self.read() {}
        let screen = self.screen.screen();
        assert!(!screen.alternate_screen() && !screen.bracketed_paste() && !screen.hide_cursor());
        assert!(
            format!("{:?}", self.terminal.get_termios().unwrap().local_flags).contains("ICANON")
        );
        self.child.wait().unwrap().success()
    }
}

impl Drop for Wizard<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}

fn assert_in_order(export: &str, pieces: &[&str]) {
    let mut rest = export;
    for piece in pieces {
        rest = rest
            .split_once(piece)
            .unwrap_or_else(|| panic!("no {piece:?} in its place in\n{export}"))
            .1;
    }
}

#[test]
fn a_managed_al2023_group_gets_an_ops_user_after_the_join() {
    let post = "useradd --create-home ops\n\
                install -d -m 700 -o ops -g ops /home/ops/.ssh\n\
                echo 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 ops@example.com' >/home/ops/.ssh/authorized_keys\n\
                echo 'ops ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/ops";
    let folder = Folder::new();
    let mut wizard = Wizard::start(&folder, &[]);
    wizard
        .begin(0, 0)
        .fill("commands.post", post)
        .see("2 kubelet starts")
        .see("3 your post commands");
    for export in wizard.finish() {
        let unit = ["After=kubelet.service", "run wait-for-node;", "run post'"];
        assert_in_order(
            &export,
            &[
                vec!["/var/lib/nodesmith/post <<"],
                post.lines().collect(),
                unit.to_vec(),
            ]
            .concat(),
        );
        assert!(!export.contains("secret"));
    }
}

#[test]
fn windows_runs_pre_once_before_one_bootstrap_and_post_after_the_join() {
    let (pre, post) = (
        r"New-Item -ItemType Directory C:\logs",
        "Write-Output \"joined as $env:COMPUTERNAME\"",
    );
    for (mode, calls) in [(0, [0, 0, 0]), (2, [1, 0, 1])] {
        let folder = Folder::new();
        let exports = Wizard::start(&folder, &[])
            .begin(3, mode)
            .paste("commands.pre", pre)
            .paste("commands.post", post)
            .finish();
        // Where there is no call of ours, EKS or eksctl adds the only one.
        for (export, calls) in exports.iter().zip(calls) {
            let mut order = vec![
                pre,
                post,
                "run.ps1\" pre",
                "wait-for-node 1800",
                "Start-ScheduledTask -TaskName nodesmith-post",
            ];
            order.extend((calls == 1).then_some("Start-EKSBootstrap.ps1"));
            assert_in_order(export, &order);
            let counts = [pre, "run.ps1\" pre", "Start-EKSBootstrap.ps1", "<persist>"]
                .map(|text| export.matches(text).count());
            assert_eq!(counts, [1, 1, calls, 0]);
        }
    }
}

#[test]
fn one_set_of_options_on_three_systems() {
    let systems: [(usize, &[&str]); 3] = [
        (
            1,
            &[
                "--dns-cluster-ip '10.0.0.1'",
                "--use-max-pods false",
                "'--eviction-hard=memory.available<300Mi --max-pods=20'",
                "--docker-config-json '{\"debug\":true}'",
            ],
        ),
        (
            3,
            &[
                "-DNSClusterIP '10.0.0.1'",
                "-KubeletExtraArgs",
                "'--eviction-hard=memory.available<300Mi --max-pods=20'",
            ],
        ),
        (
            2,
            &[
                "cluster-dns-ip = \"10.0.0.1\"",
                "max-pods = 20",
                "[settings.kubernetes.eviction-hard]\n\"memory.available\" = \"300Mi\"",
            ],
        ),
    ];
    for (os, expected) in systems {
        let folder = Folder::new();
        let mut wizard = Wizard::start(&folder, &[]);
        wizard
            .begin(os, 2)
            .fill("bootstrap.max-pods", "20")
            .fill("cluster-dns-ip", "10.0.0.1");
        wizard
            .fill(
                "kubelet-args",
                "--max-pods 10 --eviction-hard memory.available<300Mi",
            )
            .see("\"Max pods\" wins with 20");
        if os == 1 {
            wizard
                .fill("cluster.kubernetes", "1.23")
                .fill("docker-config-json", "{\"debug\": true}");
        }
        let [user_data, eksctl, terraform] = wizard.finish();
        let in_eksctl = if os == 2 {
            &[
                "clusterDNS: \"10.0.0.1\"",
                "maxPodsPerNode: 20",
                "memory.available: 300Mi",
            ]
        } else {
            expected
        };
        for (export, expected) in [
            (user_data, expected),
            (eksctl, in_eksctl),
            (terraform, expected),
        ] {
            expected
                .iter()
                .for_each(|piece| assert_in_order(&export, &[piece]));
            assert!(!export.contains("max-pods=10"));
        }
    }
}

#[test]
fn with_no_desktop_a_copy_goes_to_the_terminal_and_says_so() {
    let folder = Folder::new();
    let mut wizard = Wizard::start(&folder, &[("SSH_TTY", "/dev/pts/0")]);
    wizard
        .click("al2023-managed")
        .send("\rTTy")
        .see("cannot confirm the copy");
    let encoded = base64::engine::general_purpose::STANDARD.encode(
        folder
            .run("export al2023-managed --set commands.console=line")
            .out,
    );
    assert!(String::from_utf8_lossy(&wizard.written).contains(&format!("\x1b]52;c;{encoded}")));
}

#[test]
fn the_clusters_are_listed_and_the_one_that_is_picked_is_loaded() {
    let folder = Folder::new();
    let aws = "#!/bin/sh\ncase $2 in\nlist-clusters) echo '{\"clusters\": [\"dev\", \"prod\"]}' ;;\n\
               *) echo \"$@\" >asked; cat cluster.json ;;\nesac\n";
    folder.write("aws", aws);
    std::fs::set_permissions(folder.path("aws"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", folder.path("").display());
    let mut wizard = Wizard::start(&folder, &[("PATH", &path)]);
    wizard
        .send("\rC")
        .see("2 clusters in your default region")
        .send("pro\r")
        .see("Loaded 9 values");
    assert!(folder.read("asked").contains("--name=prod"));
}

#[test]
fn open_lists_the_files_nearby_and_the_home_screen_groups_the_presets() {
    let folder = Folder::new();
    let preset = "os = 'al2023'\nami-mode = 'managed'\n[cluster]\nname = 'blue'\n";
    folder.write("near.toml", preset);
    folder.write("notes.txt", "nothing about nodes");
    let mut wizard = Wizard::start(&folder, &[]);
    assert!(
        !wizard
            .send("o")
            .see("near.toml")
            .screen
            .screen()
            .contents()
            .contains("notes.txt")
    );
    wizard
        .send("near\r")
        .see("[7 Review]")
        .send("Sfar\r")
        .see("Saved")
        .send("o");
    wizard
        .see("far.toml")
        .see("YOUR SAVED PRESETS")
        .see("BUILT-IN PRESETS");
}

#[test]
fn an_editor_changes_the_text_only_if_it_succeeds() {
    let folder = Folder::new();
    folder.write(
        "editor.sh",
        "echo \"echo ${1##*.}\" >>\"$1\"; test ! -e second && touch second\n",
    );
    let mut wizard = Wizard::start(&folder, &[("EDITOR", "sh editor.sh")]);
    wizard
        .send("\rTT5\x0f")
        .see("1 echo sh")
        .send("e")
        .see("did not read your edits");
    assert!(wizard.send("P").ended());
    assert_eq!(
        String::from_utf8_lossy(&wizard.written)
            .matches("echo sh\r\n")
            .count(),
        1
    );
}

#[test]
fn a_private_draft_survives_any_signal_and_the_terminal_is_restored_if_it_can_be() {
    for signal in ["TERM", "HUP", "KILL"] {
        let folder = Folder::new();
        let mut wizard = Wizard::start(&folder, &[]);
        // Once a dialog is open, the draft is complete before the next key is read.
        wizard
            .send("\r5echo kept")
            .see("1 echo kept")
            .send("\x1bOP")
            .see("Keys")
            .send("palette")
            .see("> palette");
        let kill = format!("kill -{signal} {}", wizard.child.process_id().unwrap());
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        assert!(signal == "KILL" || !wizard.ended());
        let draft = std::fs::read_dir(folder.path("drafts"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        assert_eq!(
            draft.metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
        Wizard::start(&folder, &[])
            .click("workers")
            .send("\r5")
            .see("1 echo kept");
    }
}

const EKSCTL_GROUP: &str = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata:\n  name: prod\n  region: eu-west-1\n\
    managedNodeGroups:\n  - name: web\n    maxSize: 4 # the quota\n    labels:\n      team: web\n    preBootstrapCommands:\n      - mkdir /srv/cache\n";

#[test]
fn edit_mends_a_script_that_the_module_drops_and_leaves_no_marker() {
    let folder = Folder::new();
    folder.write("eks.tf", include_str!("../examples/existing-root/eks.tf"));
    let mut wizard = Wizard::start_with(&folder, &[], &["edit", "eks.tf"]);
    wizard
        .see("Which node group do you want to import?")
        .send("\x1b[B\r")
        .see("Imported eks.tf")
        .send("\r")
        .see("a mistake in eks.tf");
    wizard
        .send("w")
        .see("w: write eks.tf")
        .send("w")
        .see("Wrote eks.tf");

    let run = folder.run("check eks.tf");
    assert_eq!(run.code, 0, "{}", run.out);
    assert!(!folder.read("eks.tf").contains("# BEGIN nodesmith"));
}

#[test]
fn edit_writes_one_change_after_another_and_leaves_nothing_else_behind() {
    let folder = Folder::new();
    folder.write("cluster.yaml", EKSCTL_GROUP);
    let mut wizard = Wizard::start_with(&folder, &[], &["edit", "cluster.yaml"]);
    wizard.see("cluster.yaml is up to date");

    wizard
        .fill("group.max-size", "9")
        .send("w")
        .see("+    maxSize: 9 # the quota")
        .see("w: write cluster.yaml")
        .send("w")
        .see("Wrote cluster.yaml");
    wizard
        .fill("bootstrap.labels", "team=shop")
        .send("w")
        .see("+      team: shop")
        .see("w: write cluster.yaml")
        .send("w")
        .see("Wrote cluster.yaml");
    assert!(wizard.send("q").ended());

    let expected = EKSCTL_GROUP
        .replace("maxSize: 4", "maxSize: 9")
        .replace("team: web", "team: shop");
    assert_eq!(folder.read("cluster.yaml"), expected);
    assert!(!String::from_utf8_lossy(&wizard.written).contains("draft"));
    let drafts = std::fs::read_dir(folder.path("drafts"));
    assert_eq!(drafts.map_or(0, Iterator::count), 0);
}

#[test]
fn a_saved_preset_keeps_the_group_and_edit_opens_it_from_then_on() {
    let folder = Folder::new();
    folder.write("cluster.yaml", EKSCTL_GROUP);
    let mut wizard = Wizard::start_with(&folder, &[], &["edit", "cluster.yaml"]);
    wizard
        .see("is up to date")
        .send("s\r")
        .see("Saved web.toml");
    assert!(wizard.send("q").ended());

    let preset = folder.read("web.toml");
    assert!(
        preset.contains("into = \"cluster.yaml\"") && !preset.contains("max-size"),
        "{preset}"
    );
    assert_eq!(folder.read("cluster.yaml"), EKSCTL_GROUP);

    let mut wizard = Wizard::start_with(&folder, &[], &["edit", "cluster.yaml:7"]);
    wizard
        .see("web.toml, because it manages this group")
        .fill("bootstrap.max-pods", "40")
        .send("w")
        .see("w: write cluster.yaml")
        .send("w")
        .see("Wrote cluster.yaml");
    assert!(
        folder
            .read("cluster.yaml")
            .contains("# BEGIN nodesmith: the preset web.toml")
    );
}

#[test]
fn a_tab_in_a_paste_without_brackets_stays_in_the_script() {
    let folder = Folder::new();
    let mut wizard = Wizard::start(&folder, &[]);
    wizard.send("\r5if true; then\r\techo a\tb\rfi").see("3 fi");
    wizard.leave().send("stabs.toml\r").see("Saved");
    assert!(folder.read("tabs.toml").contains("\n\techo a\tb\nfi\n"));
}

#[test]
fn edit_opens_the_home_screen_of_another_folder_and_an_editor_gets_the_line() {
    let folder = Folder::new();
    folder.write(
        "infra/eks.tf",
        include_str!("../examples/still-on-al2/eks.tf"),
    );
    folder.write(
        "editor.sh",
        "echo \"$@\" >opened; sed -i.old /post_bootstrap/d \"$2\"\n",
    );
    let mut wizard = Wizard::start_with(&folder, &[("EDITOR", "sh editor.sh")], &["edit", "infra"]);

    wizard.see("3 groups · 1 with errors").send("/reports\rfe");
    wizard.see("No errors or warnings");
    assert_eq!(folder.read("opened"), "+23 ./infra/eks.tf\n");
}

/// The keys are those of the numbered steps in `docs/tutorial.md`.
#[test]
fn the_tutorial_makes_the_preset_that_it_shows() {
    let folder = Folder::new();
    let mut wizard = Wizard::start(&folder, &[]);
    wizard.send("\r\x1b[B\r");
    wizard.send("\r\r");
    wizard.send("prod\r\r\rm6i.large");
    wizard.send(&"\r".repeat(9)).send("25");
    wizard.send("\r\rmkdir -p /srv/scratch");
    wizard
        .send("\rreboot")
        .see("does not resume")
        .send(&"\x7f".repeat(7));
    wizard.send("\t").see("▸ After the node joins");
    wizard
        .send("ctr -n k8s.io images pull public.ecr.aws/docker/library/alpine:3\t")
        .see("▸[ Continue ]");
    wizard.send("\r\r").see("How to apply the export");
    wizard.send("sworkers.toml\r").see("Saved");
    assert!(wizard.send("w\r").see("Wrote the").send("q").ended());

    let tutorial = include_str!("../docs/tutorial.md");
    let shown_block = format!(
        "```toml\n# workers.toml\n{}```",
        folder.read("workers.toml")
    );
    assert!(tutorial.contains(&shown_block), "{shown_block}");

    let written_by_the_wizard = folder.read("workers.tf");
    assert_eq!(folder.run("export workers.toml -o workers.tf").code, 0);
    assert_eq!(folder.read("workers.tf"), written_by_the_wizard);
    assert_eq!(folder.run("export workers.toml --check workers.tf").code, 0);
}
