//! Tests of the review, and of what the wizard says when the export is copied or saved.

use super::Wizard;
use crate::preset::Key;
use crate::tui::form::FormRow;
use crate::tui::step::WizardStep;
use crate::tui::update;

/// Returns a wizard with a new preset for eksctl, whose cluster name and region are filled in.
fn for_eksctl() -> Wizard {
    let mut wizard = Wizard::new();
    wizard
        .press("Enter 3")
        .type_text("prod")
        .press("Enter")
        .type_text("us-east-1")
        .press("Esc");
    wizard
}

#[test]
fn the_review_shows_the_choices_the_findings_and_the_next_command_at_80x24() {
    let words = for_eksctl().press("7").words(80, 24);
    for part in [
        "Cluster ! prod · us-east-1",
        "! Instance types:",
        "$ eksctl create nodegroup -f workers.yaml",
    ] {
        assert!(words.contains(part), "no {part} in {words}");
    }
}

#[test]
fn the_review_starts_on_an_error_and_enter_goes_to_its_line() {
    let mut wizard = for_eksctl();
    wizard
        .press("5")
        .paste("true\nreboot\ntrue")
        .press("Esc 7 Enter");
    assert_eq!(
        wizard.type_text("# ").text(Key::Pre),
        "true\n# reboot\ntrue\n"
    );
}

#[test]
fn advice_adds_esc_before_a_key_while_a_text_field_is_being_edited() {
    let mut wizard = for_eksctl();
    assert!(wizard.press("7").words(80, 24).contains("press i to pick"));

    // The Cluster step opens on a text field, where a letter would be typed.
    assert!(
        wizard
            .press("3")
            .words(80, 24)
            .contains("press Esc i to pick")
    );
}

#[test]
fn the_notice_after_copying_mentions_the_number_of_warnings() {
    let mut wizard = for_eksctl();
    // The preset has no instance types, which is a warning. The event loop would make this call
    // after copying.
    update::report_delivery(&mut wizard.press("y").app, Ok("Copied.".to_owned()));
    assert!(
        wizard
            .screen(80, 24)
            .contains("! Copied. The export has 1 warning: press f for details.")
    );
}

#[test]
fn save_as_warns_of_renaming_the_node_group_unless_the_group_has_its_own_name() {
    let mut wizard = for_eksctl();

    // `S` asks for another name to save under.
    assert!(
        wizard
            .press("S")
            .type_text("web")
            .words(80, 24)
            .contains("also renames the node group `workers`")
    );
    assert!(
        wizard
            .press("Enter")
            .words(80, 24)
            .contains("`workers` became `web`")
    );

    // Once the group has a name, saving no longer renames it.
    wizard
        .press(":")
        .type_text("group name")
        .press("Enter")
        .type_text("web")
        .press("Esc S")
        .type_text("other");
    assert!(!wizard.press("Enter").words(80, 24).contains("is now"));
}

#[test]
fn a_migration_to_do_is_listed_in_the_review_leads_to_its_line_and_can_be_ticked_off() {
    let mut wizard = Wizard::for_user_data();

    // The script is written for Amazon Linux 2, and `m` migrates it to AL2023.
    wizard
        .press("Down 5")
        .paste("date\nsed -i s/a/b/ /etc/eks/bootstrap.sh")
        .press("Esc 1 m Enter Enter");
    assert_eq!(
        (wizard.app.form.step, wizard.app.form.focused_row()),
        (WizardStep::Review, FormRow::Finding(0))
    );

    let line = wizard.press("Enter").app.cursor_line().unwrap();
    assert!(
        wizard
            .text(Key::Pre)
            .lines()
            .nth(line)
            .unwrap()
            .contains("NEEDS YOU")
    );

    // `x` ticks off the to-do in the review.
    assert_eq!(wizard.press("Esc 7 x").text(Key::Pre), "date\n");
    assert_eq!(wizard.press("1 Enter").text(Key::Os), "al2023");
}

#[test]
fn migrating_an_imdsv1_call_to_al2023_leaves_exactly_one_to_do() {
    let mut wizard = Wizard::for_user_data();
    let script = "curl http://169.254.169.254/latest/meta-data/ami-id";

    // The script is written for Amazon Linux 2, and `m` migrates it to AL2023.
    wizard
        .press("Down 5")
        .paste(script)
        .press("Esc 1 m Enter Enter");
    assert_eq!(wizard.app.session.text().matches("NEEDS YOU").count(), 1);
}

#[test]
fn a_to_do_outside_any_field_offers_to_copy_its_lines_or_go_to_the_related_field() {
    let mut wizard = Wizard::for_user_data();

    // The migration to Bottlerocket cannot keep this script.
    wizard
        .press("5")
        .paste("if true; then\n  date\nfi")
        .press("Esc 1 m Enter Enter");

    // The keys copy the to-do's lines, and paste them into the pre commands.
    wizard.press("Enter Enter 5 ^V");
    assert_eq!(wizard.text(Key::Os), "bottlerocket");
    assert_eq!(wizard.text(Key::Pre), "if true; then\n  date\nfi\n");

    // The keys tick off the to-do.
    wizard.press("Esc 7 Enter Down Enter");
    assert!(!wizard.app.session.text().contains("NEEDS YOU"));

    // A to-do that holds the value of a field offers to go to that field.
    let mut wizard = for_eksctl();
    wizard
        .press(":")
        .type_text("ami release")
        .press("Enter")
        .type_text("v20250920")
        .press("Esc 1 m Enter");
    assert_eq!(
        wizard.press("Enter Enter Enter").app.form.focused_row(),
        FormRow::Field(Key::AmiRelease.into())
    );
}

#[test]
fn loading_a_cluster_fills_in_the_subnets_only_if_the_export_cannot_look_them_up() {
    let file = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/describe-cluster.json"
    );
    let mut wizard = for_eksctl();

    // `c` loads the cluster from a file.
    assert!(
        wizard
            .press("c")
            .type_text(file)
            .press("Enter")
            .words(80, 24)
            .contains("control plane's")
    );
    assert!(wizard.text(Key::Subnets).starts_with("subnet-"));

    let mut wizard = for_eksctl();

    // `t` switches to Terraform, which looks the subnets up.
    assert_eq!(
        wizard
            .press("t c")
            .type_text(file)
            .press("Enter")
            .text(Key::Subnets),
        ""
    );
}

#[test]
fn the_fix_key_corrects_a_misspelt_key_and_undo_reverts_it() {
    let faulty = "os = \"al2023\"\nami-mode = \"managed\"\n\n[bootstrap]\nmaxPods = 20 # Few.\n";
    let document = crate::preset::Document::parse(faulty, Default::default()).unwrap();
    let mut wizard = Wizard::new();
    wizard.app.open_at_review(document, |session| session);
    wizard.app.prepare_frame();
    let screen = wizard.words(80, 24);
    assert!(
        screen.contains("Fix: did you mean `max-pods`? Press F to apply it."),
        "{screen}"
    );

    wizard.press("F");
    assert_eq!(
        wizard.app.session.text(),
        faulty.replace("maxPods", "max-pods")
    );
    assert!(
        wizard
            .words(80, 24)
            .contains("Applied the fix. Press u to undo.")
    );

    wizard.press("u");
    assert_eq!(wizard.app.session.text(), faulty);
}
