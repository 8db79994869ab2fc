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
        "Cluster prod · us-east-1",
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
fn a_fix_names_the_keys_that_work_at_that_moment() {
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
fn a_copy_with_warnings_says_so() {
    let mut wizard = for_eksctl();
    update::report_delivery(&mut wizard.press("y").app, Ok("Copied.".to_owned()));
    assert!(
        wizard
            .screen(80, 24)
            .contains("! Copied. The export has 1 warning: press f for details.")
    );
}

#[test]
fn saving_under_a_name_says_if_that_renames_the_group() {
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
            .contains("`workers` is now `web`")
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
fn the_to_dos_of_a_migration_stay_lead_to_their_lines_and_can_be_ticked_off() {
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
fn a_line_gets_one_to_do() {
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
fn a_to_do_that_no_field_holds_leads_to_its_field_and_gives_its_lines() {
    let mut wizard = Wizard::for_user_data();

    // The migration to Bottlerocket cannot keep this script.
    wizard
        .press("5")
        .paste("if true; then\n  date\nfi")
        .press("Esc 1 m Down Enter Enter");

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
fn a_loaded_cluster_gives_its_subnets_to_an_export_that_cannot_look_them_up() {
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
fn one_key_applies_a_fix_and_undo_takes_it_back() {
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
