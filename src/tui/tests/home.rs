//! Tests of the home screen, and of the jobs that start there.

use std::fs;

use super::{Wizard, work_folder};
use crate::preset::Key;
use crate::tui::action::Screen;
use crate::tui::app::TerminalTask;

pub(super) const AL2_GROUPS: &str = include_str!("../../../examples/still-on-al2/eks.tf");

const BASE: &str = r#"[cluster]
name = "prod"
kubernetes = "1.33"

[commands]
console = "line"
pre = """
mkdir -p /srv/agent
install-agent --site eu
"""

[export]
to = "terraform"
"#;

/// Returns a preset that extends [`BASE`], and writes the file `NAME.tf`.
fn preset(name: &str) -> String {
    format!(
        "extends = ['base.toml']\nos = 'al2023'\nami-mode = 'managed'\n\
         group.instance-types = ['m6i.large']\nbootstrap.max-pods = 20\n\
         commands.pre = 'prepare-{name}'\nexport.output = '{name}.tf'\n"
    )
}

impl Wizard {
    /// Returns a wizard at the home screen of a folder with these files.
    pub(super) fn in_a_repository(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(work_folder(&folder).join(name), text).unwrap();
        }
        Self::in_folder(folder)
    }

    /// Returns a wizard at the home screen of a fleet of `gpu` and `web`, whose files are current.
    pub(super) fn in_a_fleet() -> Self {
        let (gpu, web) = (preset("gpu"), preset("web"));
        let mut wizard =
            Self::in_a_repository(&[("base.toml", BASE), ("gpu.toml", &gpu), ("web.toml", &web)]);
        wizard.press("s w");
        Self::in_folder(wizard.folder)
    }

    pub(super) fn read(&self, name: &str) -> String {
        fs::read_to_string(work_folder(&self.folder).join(name)).unwrap()
    }

    pub(super) fn write(&self, name: &str, text: &str) {
        fs::write(work_folder(&self.folder).join(name), text).unwrap();
    }

    /// Filters the list, and leaves the first row that passes selected.
    pub(super) fn filter(&mut self, words: &str) -> &mut Self {
        self.press("/").type_text(words).press("Enter")
    }

    /// Returns the words of the list's row that names `file`.
    pub(super) fn row_of(&self, file: &str) -> String {
        let screen = self.screen(120, 50);
        let row = screen.lines().find(|line| line.contains(file));
        let words = row
            .unwrap_or_else(|| panic!("no {file} in\n{screen}"))
            .split_whitespace();
        Vec::from_iter(words.filter(|word| !"│┃▸│▸".contains(word))).join(" ")
    }

    /// Asserts that the screen has these pieces of text, in this order.
    #[track_caller]
    pub(super) fn sees(&mut self, pieces: &[&str]) -> &mut Self {
        let words = self.words(120, 60);
        let mut rest = words.as_str();
        for piece in pieces {
            let Some((_, after)) = rest.split_once(piece) else {
                panic!("no {piece:?} in its place in\n{}", self.screen(120, 60));
            };
            rest = after;
        }
        self
    }
}

#[test]
fn each_group_has_one_row_with_its_findings_and_its_effect() {
    let mut wizard = Wizard::in_a_fleet();
    wizard.write("eks.tf", AL2_GROUPS);
    wizard.write("web.toml", &preset("web").replace("= 20", "= 30"));
    wizard.write(
        "broken.toml",
        "os = 'al2023'\nami-mode = 'managed'\n[bootstrap\n",
    );
    wizard.press("r");

    assert_eq!(
        wizard.row_of("gpu.toml"),
        "gpu prod AL2023 1.33 gpu.toml ✓ up to date"
    );
    assert_eq!(
        wizard.row_of("web.toml"),
        "web prod AL2023 1.33 web.toml ✓ rolls the nodes"
    );
    assert_eq!(wizard.row_of("eks.tf:8"), "search prod AL2 1.32 eks.tf:8 ✓");
    assert_eq!(
        wizard.row_of("eks.tf:20"),
        "reports prod AL2023 1.32 eks.tf:20 ✗ 1"
    );
    assert_eq!(wizard.row_of("broken.toml"), "broken broken.toml ✗ 1");

    // What the presets have written gets no row of its own.
    wizard.sees(&[
        "6 groups · 2 with errors · 1 out of date",
        "New node group",
        "BASES",
        "base.toml",
    ]);
    assert!(!wizard.screen(120, 50).contains("web.tf"));
}

#[test]
fn a_group_that_a_preset_writes_into_is_listed_as_that_preset() {
    let keeper = "os = 'al2'\nami-mode = 'managed'\nbootstrap.labels.tier = 'web'\n\
                  [export]\nto = 'terraform-aws-eks'\ninto = 'eks.tf'\ngroup = 'web'\n";
    let mut wizard = Wizard::in_a_repository(&[("eks.tf", AL2_GROUPS), ("web.toml", keeper)]);

    wizard.sees(&["3 groups"]);
    assert_eq!(
        wizard.row_of("web.toml"),
        "web prod AL2 1.32 web.toml ✓ up to date"
    );
}

#[test]
fn changing_one_value_of_a_fleets_preset_and_writing_it_takes_at_most_ten_keys() {
    let mut wizard = Wizard::in_a_fleet();
    let steps = [
        ("/", "web"),
        ("Enter Enter :", "max pods"),
        ("Enter", "35"),
        ("Esc w w", ""),
    ];
    for (keys, text) in steps {
        wizard.press(keys).type_text(text);
    }

    let keys = steps.iter().flat_map(|(keys, _)| keys.split(' '));
    assert!(keys.count() <= 10);
    assert!(wizard.read("web.toml").contains("max-pods = 35"));
    assert!(wizard.read("web.tf").contains("max-pods=35"));

    // Esc leads back to the row, which is up to date again.
    assert_eq!(wizard.press("Esc").app.screen, Screen::Home);
    assert!(wizard.row_of("web.toml").ends_with("up to date"));
}

#[test]
fn a_base_is_changed_and_all_that_it_reaches_is_synced() {
    let mut wizard = Wizard::in_a_fleet();
    wizard.filter("base").press("Enter").pause();
    assert!(
        !wizard.screen(120, 50).contains('✗'),
        "{}",
        wizard.screen(120, 50)
    );

    wizard.press("5").type_text("harden-node").press("Esc s");
    wizard.sees(&["It is the base of 2 groups: gpu, web. 2 files are now out of date: press w"]);
    assert!(
        !wizard.read("base.toml").contains("os ="),
        "a base stays a base"
    );

    wizard
        .press("w")
        .sees(&["replaces the nodes of 2 groups", "gpu, web", "+harden-node"]);
    assert!(!wizard.read("gpu.tf").contains("harden-node"));
    wizard.press("w");
    assert!(
        wizard.read("gpu.tf").contains("harden-node")
            && wizard.read("web.tf").contains("harden-node")
    );
}

#[test]
fn a_hand_written_al2_group_is_migrated_in_place_and_its_neighbour_stays() {
    let mut wizard = Wizard::in_a_repository(&[("eks.tf", AL2_GROUPS)]);
    wizard.filter("search").press("m Enter");
    wizard.sees(&[
        "DESTROYS THE GROUP search",
        "would be removed",
        "AL2_x86_64",
        "Diff",
        "cloudinit_pre_nodeadm",
    ]);
    assert_eq!(wizard.read("eks.tf"), AL2_GROUPS);

    let written = wizard.press("w").read("eks.tf");
    assert!(
        !written.contains("AL2_x86_64") && written.contains("AL2_ARM_64"),
        "{written}"
    );
    assert!(wizard.row_of("eks.tf:8").starts_with("search prod AL2023"));
}

#[test]
fn only_the_marked_rows_are_synced() {
    let mut wizard = Wizard::in_a_fleet();
    wizard.write("base.toml", &BASE.replace("eu", "us"));

    // The third row is `gpu`, and marking it moves on to `web`.
    wizard
        .press("r Down Down Space")
        .sees(&["1 marked"])
        .press("s w");
    assert!(
        wizard.read("gpu.tf").contains("--site us") && wizard.read("web.tf").contains("--site eu")
    );
}

#[test]
fn a_pasted_log_leads_to_the_failing_line() {
    let mut wizard = Wizard::in_a_fleet();
    let log = "[   41.2] cloud-init[2011]: Cloud-init v. 22.2.2 running 'modules:final'\r\
               [   42.0] nodesmith: pre-1 failed with status 127 at line 2; see /var/log/nodesmith.log\r";
    wizard.paste(log);
    wizard.sees(&[
        "Why the node did not join",
        "Go to base.toml:9",
        "came from gpu, web",
    ]);

    wizard.press("Enter");
    let typing = wizard.app.field_editor.as_ref().unwrap();
    assert_eq!(typing.address, Key::Pre.into());
    assert_eq!(
        typing.editor.lines()[typing.editor.cursor().line],
        "install-agent --site eu"
    );
}

#[test]
fn a_log_file_is_diagnosed_and_not_imported() {
    let log = "Jan 02 10:00:01 ip-10-0-0-1 kubelet[9]: I0102 \"Successfully registered node\"\n";
    let mut wizard = Wizard::in_a_repository(&[("node.log", log)]);
    let path = work_folder(&wizard.folder).join("node.log");

    for key in ["l", "o"] {
        wizard
            .press(key)
            .paste(path.to_str().unwrap())
            .press("Enter");
        wizard.sees(&["The node registered"]).press("Esc");
    }
}

#[test]
fn trying_a_version_shows_only_what_would_newly_break() {
    let mut wizard = Wizard::in_a_repository(&[("eks.tf", AL2_GROUPS)]);
    wizard.press("t Enter").sees(&[
        "newly break on Kubernetes 1.33",
        "search",
        "web",
        "AL2 ended",
    ]);

    // `reports` has an error on any version.
    assert!(!wizard.screen(120, 50).contains("reports"));
    wizard.press("Esc").sees(&["reports"]);

    Wizard::in_a_fleet()
        .press("t Enter")
        .sees(&["1.34, nodesmith finds no new error or warning in 2 groups"]);
}

#[test]
fn trying_a_version_with_no_group_says_that_there_is_none() {
    Wizard::in_a_repository(&[("base.toml", "format = 1\n[cluster]\nname = 'prod'\n")])
        .press("t Enter")
        .sees(&["There is no node group here to try"]);
}

#[test]
fn a_finding_opens_its_rule_and_its_line() {
    let mut wizard = Wizard::in_a_repository(&[("eks.tf", AL2_GROUPS)]);
    wizard
        .filter("error")
        .press("f Enter")
        .sees(&["The rule dropped-input", "Faulty"]);

    wizard.press("Esc e");
    let file = work_folder(&wizard.folder).join("eks.tf");
    assert_eq!(
        wizard.app.terminal_task,
        Some(TerminalTask::EditFile(file, Some(23)))
    );
}

#[test]
fn a_hand_written_group_opens_in_place_and_its_row_stays_selected() {
    let mut wizard = Wizard::in_a_repository(&[("eks.tf", AL2_GROUPS)]);
    wizard
        .press("Down Down Down Enter")
        .sees(&["web in eks.tf"]);

    wizard
        .press(":")
        .type_text("labels")
        .press("Enter End")
        .type_text("s")
        .press("Esc w w Esc");
    assert!(wizard.read("eks.tf").contains("tier = \"webs\""));
    assert_eq!(wizard.app.home_screen.selected_row().unwrap().name, "web");
}

#[test]
fn the_filter_tells_al2_from_al2023() {
    let mut wizard = Wizard::in_a_repository(&[("eks.tf", AL2_GROUPS)]);
    let rows = wizard.filter("AL2 prod").app.home_screen.shown_rows();
    assert_eq!(
        Vec::from_iter(rows.map(|row| row.name.as_str())),
        ["search", "web"]
    );
}

#[test]
fn advice_on_the_home_screen_names_keys_and_not_commands() {
    let mut wizard = Wizard::in_a_repository(&[("eks.tf", AL2_GROUPS)]);
    let screen = wizard.filter("reports").words(200, 55);
    assert!(
        screen.contains("the wizard (Enter on the row, and then w) can"),
        "{screen}"
    );
}

#[test]
fn the_boot_order_has_eksctls_commands_before_the_bootstrap_of_al2() {
    let config = include_str!("../../../examples/still-on-al2/builds.yaml");
    let mut wizard = Wizard::in_a_repository(&[("builds.yaml", config)]);
    let screen = wizard.filter("builds").words(200, 55);
    assert!(screen.contains("1 your preBootstrapCommands"), "{screen}");
    assert!(screen.contains("2 bootstrap.sh runs"), "{screen}");
}

#[test]
fn a_group_with_a_fault_is_called_sound_only_once_its_file_is_written() {
    let mut wizard = Wizard::in_a_repository(&[("eks.tf", AL2_GROUPS)]);
    let screen = wizard
        .filter("reports")
        .press("Enter Esc")
        .pause()
        .words(120, 35);
    assert!(
        screen.contains("The group's file has a mistake"),
        "{screen}"
    );

    let screen = wizard.press("w w Up").pause().words(120, 35);
    assert!(screen.contains("✓ No errors or warnings"), "{screen}");
}

/// The module drops this group's `disk_size`, for which the form has no finding.
const GROUP_WITH_A_DROPPED_KEY: &str = r#"module "eks" {
  source          = "terraform-aws-modules/eks/aws"
  version         = "20.31.0"
  cluster_name    = "prod"
  cluster_version = "1.33"

  eks_managed_node_group_defaults = {
    disk_size = 50
  }

  eks_managed_node_groups = {
    web = {
      ami_type = "AL2023_x86_64_STANDARD"
    }
  }
}
"#;

#[test]
fn the_review_shows_a_warning_that_only_the_groups_file_has() {
    let keeper = "os = 'al2023'\nami-mode = 'managed'\n[export]\nto = 'terraform-aws-eks'\ninto = 'eks.tf'\n";
    let in_place = [("eks.tf", GROUP_WITH_A_DROPPED_KEY)];
    let with_a_preset = [in_place[0], ("web.toml", keeper)];

    for files in [&in_place[..], &with_a_preset] {
        let mut wizard = Wizard::in_a_repository(files);
        wizard.filter("web").press("Enter").pause().sees(&[
            "Findings in the file",
            "eks.tf:8",
            "disk_size",
            "! The group has 1 finding in its file",
        ]);

        wizard.click("eks.tf:8").press("Enter");
        let task = wizard.app.terminal_task.take();
        assert!(
            matches!(&task, Some(TerminalTask::EditFile(path, Some(8))) if path.ends_with("eks.tf")),
            "{task:?}"
        );
    }
}

#[test]
fn each_caller_of_a_module_has_a_row_that_opens_without_a_question() {
    let folder = tempfile::tempdir().unwrap();
    let caller = "module \"eks\" {\n  source = \"../module\"\n}\n";
    let module =
        "resource \"aws_eks_node_group\" \"web\" {\n  ami_type = \"AL2023_x86_64_STANDARD\"\n}\n";
    fs::create_dir(work_folder(&folder).join(".git")).unwrap();
    for (name, text) in [("dev", caller), ("prod", caller), ("module", module)] {
        let root = work_folder(&folder).join(name);
        fs::create_dir(&root).unwrap();
        fs::write(root.join("main.tf"), text).unwrap();
    }

    let mut wizard = Wizard::in_folder(folder);
    wizard.sees(&["eks.web dev/", "eks.web prod/"]);
    wizard.filter("prod/").press("Enter");

    assert!(wizard.app.session.group_in_place().is_some());
}

#[test]
fn syncing_a_current_row_does_not_call_the_others_current() {
    let mut wizard = Wizard::in_a_fleet();
    wizard.write("web.toml", &preset("web").replace("= 20", "= 30"));

    wizard.press("r").filter("gpu").press("s").sees(&[
        "The file of gpu is up to date",
        "one group that is out of date",
    ]);
}

#[test]
fn the_reviews_buttons_are_whole_beside_a_long_file_name() {
    let name = "the-node-groups-of-the-production-cluster.tf";
    let mut wizard = Wizard::in_a_repository(&[(name, AL2_GROUPS)]);
    wizard.filter("search").press("Enter");

    for width in [80, 100, 120, 160, 200] {
        let screen = wizard.screen(width, 35);
        assert!(screen.contains("[ Write "), "{screen}");
    }
}
