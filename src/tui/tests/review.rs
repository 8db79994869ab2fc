//! The review, and what is said when the export is taken away.

use super::Wizard;
use crate::preset::Key;
use crate::tui::form::Row;
use crate::tui::step::WizardStep;
use crate::tui::update;

fn for_eksctl() -> Wizard {
    let mut wizard = Wizard::new();
    wizard.press("Enter 3").write("prod").press("Enter").write("us-east-1").press("Esc");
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
    wizard.press("5").paste("true\nreboot\ntrue").press("Esc 7 Enter");
    assert_eq!(wizard.write("# ").text(Key::Pre), "true\n# reboot\ntrue\n");
}

#[test]
fn a_fix_names_the_keys_that_work_at_that_moment() {
    let mut wizard = for_eksctl();
    assert!(wizard.press("7").words(80, 24).contains("press i to pick"));
    assert!(wizard.press("3").words(80, 24).contains("press Esc i to pick"));
}

#[test]
fn a_copy_with_warnings_says_so() {
    let mut wizard = for_eksctl();
    update::report_delivery(&mut wizard.press("y").app, Ok("Copied.".to_owned()));
    assert!(wizard.screen(80, 24).contains("! Copied. It has 1 warning: press f to look."));
}

#[test]
fn saving_under_a_name_says_if_that_renames_the_group() {
    let mut wizard = for_eksctl();
    assert!(
        wizard.press("S").write("web").words(80, 24).contains("also renames the group `workers`")
    );
    assert!(wizard.press("Enter").words(80, 24).contains("`workers` is now `web`"));
    wizard.press(":").write("group name").press("Enter").write("web").press("Esc S").write("other");
    assert!(!wizard.press("Enter").words(80, 24).contains("is now"));
}

#[test]
fn the_to_dos_of_a_migration_stay_lead_to_their_lines_and_can_be_ticked_off() {
    let mut wizard = Wizard::begun();
    wizard
        .press("Down 5")
        .paste("date\nsed -i s/a/b/ /etc/eks/bootstrap.sh")
        .press("Esc 1 m Enter Enter");
    assert_eq!(
        (wizard.app.form.step, wizard.app.form.row()),
        (WizardStep::Review, Row::Finding(0))
    );

    let line = wizard.press("Enter").app.typing.as_ref().unwrap().editor.cursor().0;
    assert!(wizard.text(Key::Pre).lines().nth(line).unwrap().contains("NEEDS YOU"));
    assert_eq!(wizard.press("Esc 7 x").text(Key::Pre), "date\n");
    assert_eq!(wizard.press("1 Enter").text(Key::Os), "al2023");
}
