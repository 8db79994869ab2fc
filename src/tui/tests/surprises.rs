//! Tests that looking changes nothing, that nothing jumps, and that typing does what it seems to.

use super::{Wizard, work_folder};
use crate::eks::Target;
use crate::preset::Key;
use crate::tui::action::Screen;
use crate::tui::app::{OnQuit, TerminalTask};
use crate::tui::form::FormRow;
use crate::tui::{DraftOutcome, Theme, draft};

#[test]
fn looking_at_another_target_changes_neither_the_preset_nor_its_file() {
    let mut wizard = Wizard::in_a_fleet();
    wizard.filter("web").press("Enter t y");

    let Some(TerminalTask::CopyExport(copied)) = &wizard.app.terminal_task else {
        panic!("nothing was copied:\n{}", wizard.screen(120, 40));
    };
    assert!(copied.contains("terraform-aws-modules/eks"));
    assert!(!wizard.app.session.is_unsaved());

    // `w` asks for a file, because `web.tf` is for the preset's own target.
    wizard
        .press("w")
        .sees(&["Write the export to"])
        .press("Esc Esc");
    assert_eq!(wizard.app.session.export().target(), Target::Terraform);
}

#[test]
fn typing_at_a_highlighted_value_replaces_it_unless_the_operator_starts_to_edit_it() {
    struct TypingCase {
        keys: &'static str,
        value: &'static str,
    }
    #[rustfmt::skip]
    let cases = [
        TypingCase { keys: "c", value: "c" },
        TypingCase { keys: "End c", value: "m6i.largec" },
        TypingCase { keys: "Backspace c", value: "m6i.largc" },
        TypingCase { keys: "Esc Space c", value: "m6i.largec" },
        TypingCase { keys: ", c", value: "m6i.large, c" },
        TypingCase { keys: "c ^Z", value: "m6i.large" },
    ];

    let mut wizard = Wizard::new();
    wizard.press("Enter");
    for TypingCase { keys, value } in cases {
        wizard.app.stop_typing();
        wizard
            .app
            .session
            .set(Key::InstanceTypes.into(), "m6i.large");
        wizard.app.go_to_field(&Key::InstanceTypes.path());
        assert_eq!(
            wizard.press(keys).text(Key::InstanceTypes),
            value,
            "after {keys}"
        );
    }
}

#[test]
fn a_ticked_recipe_stays_in_its_row() {
    let mut wizard = Wizard::for_user_data();
    let rows_before = wizard.press("6").app.form.rows.clone();

    wizard
        .click("Kernel settings")
        .type_text("vm.swappiness=1")
        .press("Esc Esc");
    wizard.sees(&["[x] Kernel settings"]);
    assert_eq!(wizard.app.form.rows, rows_before);
}

#[test]
fn opening_or_exporting_leaves_no_draft_but_a_later_change_does() {
    let mut wizard = Wizard::new();
    wizard
        .paste("#!/bin/bash\n/etc/eks/bootstrap.sh prod\n")
        .press("Enter Esc");
    assert_eq!(wizard.app.screen, Screen::Wizard);
    wizard.app.update_draft();
    assert_eq!(draft::list(&wizard.app.home).len(), 0);

    let mut wizard = Wizard::for_user_data();
    let export = wizard.folder.path().join("out.txt");
    wizard
        .press("5")
        .paste("date")
        .press("Esc w")
        .paste(export.to_str().unwrap())
        .press("Enter");
    wizard.app.update_draft();
    assert_eq!(draft::list(&wizard.app.home).len(), 0);

    wizard.press("Space").type_text(" -u").app.update_draft();
    assert_eq!(draft::list(&wizard.app.home).len(), 1);

    let DraftOutcome::Exported(copy) = wizard.app.save_draft_and_finish(OnQuit::PrintExport).draft
    else {
        panic!("a draft was left");
    };
    assert!(std::fs::read_to_string(copy).unwrap().contains("date -u"));
}

#[test]
fn a_draft_shows_its_file_and_its_age() {
    let mut wizard = Wizard::in_a_fleet();
    wizard
        .filter("web")
        .press("Enter 5")
        .paste("date")
        .app
        .update_draft();
    Wizard::in_folder(wizard.folder).sees(&["DRAFTS", "web.toml · just now"]);
}

#[test]
fn one_escape_too_many_does_not_leave_unsaved_work() {
    let mut wizard = Wizard::for_user_data();
    wizard.press("5").type_text("date").press("Esc Esc");
    assert_eq!(wizard.app.screen, Screen::Wizard);

    wizard
        .press("Esc")
        .sees(&["open in the wizard, and not saved"])
        .press("Enter");
    assert_eq!(
        (wizard.app.screen, wizard.text(Key::Pre).as_str()),
        (Screen::Wizard, "date\n")
    );
}

#[test]
fn the_script_of_a_base_can_be_read_from_a_preset_that_extends_it() {
    let mut wizard = Wizard::in_a_fleet();
    wizard.filter("web").press("Enter 5 Tab Tab Enter");
    wizard.sees(&["The pre commands of base.toml", "install-agent --site eu"]);
}

#[test]
fn the_panes_stay_where_they_are_when_a_message_comes() {
    for (width, height) in [(80, 24), (120, 35)] {
        let mut wizard = Wizard::for_user_data();
        wizard.press("5").type_text("date").pause();
        let corners = |wizard: &Wizard| {
            Vec::from_iter(
                wizard
                    .screen(width, height)
                    .lines()
                    .map(|line| line.contains('╰')),
            )
        };
        let before = corners(&wizard);

        wizard.type_text("; reboot").pause();
        assert!(wizard.screen(width, height).contains('✗'));
        assert_eq!(corners(&wizard), before);
    }
}

#[test]
fn a_finding_stays_on_screen_while_the_typing_goes_on() {
    let mut wizard = Wizard::for_user_data();
    wizard.press("5").type_text("reboot # n").pause();
    for letter in ["o", "w"] {
        assert!(
            wizard
                .press(letter)
                .screen(80, 24)
                .contains("✗ Before the kubelet, line 1")
        );
    }
}

#[test]
fn tab_leads_into_and_out_of_a_script_and_leaves_nothing_in_it() {
    let mut wizard = Wizard::for_user_data();
    wizard
        .press("5")
        .type_text("date")
        .press("Tab")
        .type_text("id")
        .press("BackTab Tab Tab");
    assert_eq!(
        [wizard.text(Key::Pre), wizard.text(Key::Post)],
        ["date\n", "id\n"]
    );
}

#[test]
fn names_complete_from_the_tables() {
    struct CompletionCase {
        key: Key,
        typed: &'static str,
        keys: &'static str,
        completed: &'static str,
    }
    #[rustfmt::skip]
    let cases = [
        CompletionCase { key: Key::KubeletArgs, typed: "--registry-q", keys: "Tab 5", completed: "--registry-qps=5" },
        CompletionCase { key: Key::KubeletArgs, typed: "--cpu-manager-pol", keys: "Tab Down Tab", completed: "--cpu-manager-policy=static" },
        CompletionCase { key: Key::KubeletConfig, typed: "logmaxf", keys: "Tab 9", completed: "containerLogMaxFiles = 9" },
        CompletionCase { key: Key::Bottlerocket, typed: "max-concurrent-d", keys: "Tab 4", completed: "container-runtime.max-concurrent-downloads = 4" },
    ];

    for case in cases {
        let mut wizard = Wizard::for_user_data();
        wizard.app.go_to_field(&case.key.path());
        wizard
            .type_text(case.typed)
            .sees(&["Tab completes"])
            .press(case.keys);
        assert_eq!(
            wizard.app.field_editor.as_ref().unwrap().editor.text(),
            case.completed
        );
    }
}

#[test]
fn the_palette_knows_common_words_shows_values_and_sets_a_choice() {
    let mut wizard = Wizard::new();
    wizard.press("Enter");
    for (word, key) in [
        ("nvme", Key::LocalStorage),
        ("secret", Key::Env),
        ("ebs", Key::DiskSize),
    ] {
        wizard.press("^P").type_text(word).press("Enter");
        assert_eq!(
            wizard.app.form.focused_row(),
            FormRow::Field(key.into()),
            "{word}"
        );
    }

    wizard
        .press("^P")
        .type_text("spot")
        .press("Enter ^P")
        .type_text("raid")
        .press("Enter");
    assert_eq!(
        [
            wizard.text(Key::CapacityType),
            wizard.text(Key::LocalStorage)
        ],
        ["spot", "raid0"]
    );
    wizard
        .press("^P")
        .type_text("capacity")
        .sees(&["Capacity Spot"]);
}

#[test]
fn the_menu_of_themes_shows_each_one_and_escape_takes_it_back() {
    let mut wizard = Wizard::new();
    let theme_before = wizard.app.theme.clone();

    wizard.press("v Down");
    assert_eq!(
        wizard.app.theme,
        Theme::load("dark", &wizard.app.home).unwrap()
    );
    assert_eq!(wizard.press("Esc").app.theme, theme_before);
    assert!(!wizard.app.home.settings_file().exists());
}

#[test]
fn typing_beside_a_script_file_leaves_the_reference_whole() {
    let preset = "os = 'al2023'\nami-mode = 'managed'\ncommands.pre = { file = 'agent.sh' }\n";
    let files = [("web.toml", preset), ("agent.sh", "install-agent\n")];
    let mut wizard = Wizard::in_a_repository(&files);
    wizard.filter("web").press("Enter 5");
    let reference = wizard.text(Key::Pre);

    wizard.type_text("sysctl -p").paste("echo pasted\n");
    assert_eq!(wizard.text(Key::Pre), reference);
    assert!(
        wizard
            .words(100, 30)
            .contains("This script is kept in agent.sh")
    );

    // The path itself can still be changed, and Enter then adds no line.
    wizard.press("Left Left Left").type_text("x").press("Enter");
    assert_eq!(
        wizard.text(Key::Pre),
        reference.replace("agent.sh", "agent.shx")
    );
}

#[test]
fn saving_a_preset_with_an_error_says_so() {
    let mut wizard = Wizard::in_a_fleet();
    wizard.filter("base").press("Enter 5").type_text("if true");
    let screen = wizard.press("^S").words(120, 35);
    assert!(screen.contains("The preset has 1 error"), "{screen}");
    assert!(!screen.contains("out of date"), "{screen}");
}

#[test]
fn saving_a_preset_to_its_own_file_adds_no_line() {
    let mut wizard = Wizard::in_a_fleet();
    let before = wizard.read("web.toml");
    wizard.filter("web").press("Enter ^S");
    assert_eq!(wizard.read("web.toml"), before);
}

#[test]
fn left_moves_the_cursor_in_a_field_that_a_digit_led_to() {
    let mut wizard = Wizard::in_a_fleet();
    wizard.filter("web").press("Enter 3 Left").type_text("-");
    assert_eq!(wizard.text(Key::ClusterName), "pro-d");
}

#[test]
fn a_new_preset_that_is_saved_beside_its_export_keeps_that_file() {
    let mut wizard = Wizard::in_a_repository(&[]);
    wizard.press("Enter");
    for (key, value) in [
        (Key::ClusterName, "prod"),
        (Key::Region, "eu-west-1"),
        (Key::GroupName, "batch"),
    ] {
        wizard.app.session.set(key.into(), value);
    }
    let export_file = work_folder(&wizard.folder).join("nodes.yaml");
    wizard.press("7 w").type_text(export_file.to_str().unwrap());
    wizard.press("Enter s Enter");
    assert!(
        wizard
            .read("batch.toml")
            .contains("output = \"nodes.yaml\"")
    );

    let wizard = Wizard::in_folder(wizard.folder);
    assert!(wizard.row_of("batch.toml").contains("up to date"));
    assert!(wizard.words(120, 35).contains("1 group"));
}

#[test]
fn typing_at_labels_starts_another_label() {
    let mut wizard = Wizard::for_user_data();
    wizard.app.session.set(Key::Labels.into(), "owner=platform");

    wizard.app.go_to_field(&Key::Labels.path());
    wizard.type_text("team=ml").press("Esc");

    assert_eq!(wizard.text(Key::Labels), "owner=platform\nteam=ml");
}

#[test]
fn a_complete_preset_that_others_extend_syncs_them_and_writes_no_file_of_its_own() {
    let base =
        "os = 'al2023'\nami-mode = 'managed'\ncluster.name = 'prod'\nexport.to = 'terraform'\n";
    let web = "extends = ['linux.toml']\nexport.output = 'web.tf'\n";
    let mut wizard = Wizard::in_a_repository(&[("linux.toml", base), ("web.toml", web)]);

    wizard
        .filter("linux.toml")
        .press("Enter w")
        .sees(&["Before you write", "web.tf"]);
}

#[test]
fn a_write_says_when_a_variable_stops_reaching_the_group() {
    let group = "variable \"most\" {}\nresource \"aws_eks_node_group\" \"web\" {\n  ami_type = \"AL2023_x86_64_STANDARD\"\n  scaling_config {\n    min_size = 1\n    desired_size = 1\n    max_size = var.most\n  }\n}\n";
    let mut wizard = Wizard::with_files(&[("eks.tf", group)]);

    wizard.app.session.set(Key::MaxSize.into(), "9");

    wizard.press("w").sees(&["no longer comes from `var.most`"]);
}
