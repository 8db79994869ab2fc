//! Tests of the guided path, and of what each key does along it.

use crossterm::event::MouseEventKind;

use super::Wizard;
use crate::preset::{Document, Key, PresetSource};
use crate::tui::form::FormRow;
use crate::tui::step::WizardStep;

#[test]
fn enter_alone_leads_to_the_review_and_changes_nothing() {
    let built_in = PresetSource::built_in().map(|source| source.parse().unwrap());
    for document in built_in.chain([Document::with_required_fields()]) {
        let mut wizard = Wizard::new();
        wizard.app.open_preset(document);
        let mut steps = vec![wizard.app.form.step];
        for _ in 0..40 {
            if wizard.app.form.step != WizardStep::Review {
                steps.push(wizard.press("Enter").app.form.step);
            }
        }

        steps.dedup();
        assert_eq!(steps, WizardStep::ALL, "{}", wizard.screen(80, 24));
        assert!(!wizard.app.session.is_unsaved());
    }
}

#[test]
fn text_is_typed_into_the_highlighted_field_whichever_key_led_there() {
    for keys in [
        "Enter",
        "Tab",
        "Down",
        "Down Down Up",
        "Esc Down",
        "Esc Enter",
    ] {
        let mut wizard = Wizard::new();

        // Each sequence of keys leads from Cluster name to Region.
        wizard.press("Enter 3").press(keys);
        assert!(wizard.screen(80, 24).contains("TYPING"));
        assert_eq!(
            wizard.type_text("us-east-1").text(Key::Region),
            "us-east-1",
            "after {keys}"
        );
    }
}

#[test]
fn the_cursor_starts_at_the_end_or_on_a_new_line_depending_on_how_the_field_was_reached() {
    let mut wizard = Wizard::for_user_data();

    // Up comes back to the end of the script, and a jump to the step starts a new line.
    wizard
        .press("5")
        .type_text("echo a")
        .press("Esc Enter Up")
        .type_text(" b");
    assert_eq!(
        wizard.press("Esc 5").type_text("date").text(Key::Pre),
        "echo a b\ndate\n"
    );

    // The review's finding leads to the line of the faulty label.
    wizard
        .press("Esc 4")
        .type_text("kubernetes.io/role=x, team=data")
        .press("Esc 7 Enter");
    assert_eq!(
        wizard.press("^U").type_text("tier=x").text(Key::Labels),
        "tier=x\nteam=data"
    );
}

#[test]
fn showing_the_optional_commands_focuses_the_every_boot_script() {
    let mut wizard = Wizard::for_user_data();

    // The keys pass the pre and post commands, and open the "more" row.
    assert_eq!(
        wizard
            .press("5 Down Down Enter")
            .type_text("date")
            .text(Key::EveryBoot),
        "date\n"
    );
}

#[test]
fn after_undo_and_redo_the_cursor_is_at_the_end_of_the_changed_text() {
    let mut wizard = Wizard::for_user_data();
    wizard
        .press("5")
        .paste("one\nlast")
        .press("Up End")
        .type_text(" two")
        .press("^Z ^R")
        .type_text("s");
    assert_eq!(wizard.text(Key::Pre), "one twos\nlast\n");
}

#[test]
fn a_label_typed_with_a_colon_gets_advice_to_use_an_equals_sign() {
    // `4` goes to the Options step, whose first field is Labels.
    let words = Wizard::for_user_data()
        .press("4")
        .type_text("team:data")
        .press("Enter")
        .words(80, 24);
    assert!(words.contains("Fix: write it as KEY=VALUE"), "{words}");
}

#[test]
fn letters_are_commands_after_escape_and_after_a_move_by_a_letter() {
    let mut wizard = Wizard::new();

    // `j` moves to Region, and `t` must change the target and not be typed there.
    wizard.press("Enter 3 Esc j t");
    assert!(wizard.screen(80, 24).contains(" KEYS "));
    assert_eq!(wizard.text(Key::Region), "");
    assert_eq!(wizard.app.session.export().target().id(), "terraform");
}

#[test]
fn digits_and_arrows_keep_changing_the_step_even_when_a_text_field_gets_the_focus() {
    // Steps 3 (Cluster), 4 (Options) and 5 (Commands) each open on a text field.
    let mut wizard = Wizard::new();
    assert_eq!(
        wizard.press("Enter 3 4 5 3 Right Right Left").app.form.step,
        WizardStep::Options
    );
    // After a letter, digits are typed as text, and it takes Alt with a digit to change the step.
    assert_eq!(wizard.type_text("a=1").text(Key::Labels), "a=1");
    assert_eq!(wizard.press("Alt+3").app.form.step, WizardStep::Cluster);
}

#[test]
fn arrows_change_the_answer_but_tab_and_the_wheel_only_move_the_focus() {
    let mut wizard = Wizard::new();
    assert!(
        wizard
            .press("Enter 1 Down Down")
            .screen(80, 24)
            .contains("eksctl · Bottlerocket")
    );

    // In the AMI mode step, Tab and the wheel move the focus and keep the answer.
    assert_eq!(
        wizard.press("2 Tab").app.form.focused_row(),
        FormRow::OptionalFieldsToggle
    );
    for _ in 0..3 {
        wizard.point(MouseEventKind::ScrollDown, "Self-managed");
    }
    assert_eq!(
        (
            wizard.app.form.focused_row(),
            wizard.text(Key::AmiMode).as_str()
        ),
        (FormRow::Continue, "managed")
    );
}

#[test]
fn the_ami_mode_starts_on_custom_after_ubuntu_is_chosen() {
    let mut wizard = Wizard::new();
    // EKS has no managed AMI for Ubuntu, so the usual first answer is skipped.
    wizard.press("Enter Enter").pick("Ubuntu").press("Enter");
    assert_eq!(wizard.text(Key::AmiMode), "custom");
}

#[test]
fn a_step_asks_for_what_its_target_os_and_ami_mode_need() {
    let mut wizard = Wizard::for_user_data();

    // Raw user data for a managed group asks for neither the endpoint nor subnets.
    assert!(
        !wizard
            .press("3")
            .app
            .form
            .rows
            .contains(&FormRow::Field(Key::Endpoint.into()))
    );
    assert!(
        wizard
            .app
            .form
            .unavailable_rows
            .contains(&FormRow::Field(Key::Subnets.into()))
    );

    // A self-managed group needs the endpoint.
    wizard.press("2").pick("Self-managed").press("3");
    assert!(
        wizard
            .app
            .form
            .rows
            .contains(&FormRow::Field(Key::Endpoint.into()))
    );

    // Only CloudFormation offers signals.
    let signals = FormRow::Field(Key::Signals.into());
    let mut wizard = Wizard::new();
    wizard.press("Enter").pick("Terraform").press("7");
    assert!(
        !wizard.app.form.optional_rows.contains(&signals)
            && wizard.app.form.unavailable_rows.is_empty()
    );
    assert!(
        wizard
            .press("0")
            .pick("CloudFormation")
            .press("7")
            .app
            .form
            .optional_rows
            .contains(&signals)
    );
}

#[test]
fn a_missing_value_is_an_error_only_after_its_step_is_left_and_valid_steps_get_a_tick() {
    let mut wizard = Wizard::new();
    // The keys start a preset, accept the target, OS and AMI mode, and stop in the Cluster step.
    let screen = wizard.press("Enter Enter Enter Enter").screen(80, 24);
    assert!(screen.contains("Still to answer: Cluster name, Region") && !screen.contains('✗'));
    assert!(
        wizard
            .press("Right")
            .screen(80, 24)
            .contains("✓ OS  ✓ AMI mode  ✗ Cluster [4 Options]")
    );
}

#[test]
fn ready_to_export_is_shown_only_for_a_non_empty_export_that_has_been_checked() {
    let mut wizard = Wizard::for_user_data();
    assert!(
        wizard
            .pause()
            .screen(80, 24)
            .contains("Nothing to export yet")
    );
    assert!(
        !wizard
            .press("5")
            .type_text("date")
            .screen(80, 24)
            .contains("Ready")
    );
    assert!(wizard.pause().screen(80, 24).contains("Ready to export"));
}

#[test]
fn undo_shows_a_notice_that_describes_the_change() {
    let mut wizard = Wizard::for_user_data();

    // The keys change the OS, type a label, and add the proxy recipe.
    wizard
        .press("Down Down 4")
        .type_text("a=b")
        .press("Esc 6 a")
        .type_text("proxy")
        .press("Enter");

    for notice in [
        "Undid adding HTTP proxy.",
        "Undid a change to Labels, which is now empty.",
        "Undid a change to OS, which is now Amazon Linux 2023.",
    ] {
        assert!(
            wizard.press("^Z").screen(80, 24).contains(notice),
            "{}",
            wizard.screen(80, 24)
        );
    }
}

#[test]
fn a_saved_preset_opens_at_its_review() {
    let mut first = Wizard::for_user_data();

    // The preset is saved under its default name, `workers`.
    first.press("s Enter");
    let mut second = Wizard::in_folder(first.folder);
    assert_eq!(
        second.click("workers.toml").press("Enter").app.form.step,
        WizardStep::Review
    );
}

#[test]
fn home_and_end_reach_the_ends_of_a_step() {
    let mut wizard = Wizard::for_user_data();
    assert!(
        wizard
            .press("6 Home")
            .screen(80, 24)
            .contains("▸ [ ] HTTP proxy")
    );
    assert_eq!(
        wizard.press("End").app.form.focused_row(),
        FormRow::Continue
    );
}

#[test]
fn the_save_as_prompt_warns_at_once_that_a_new_name_renames_the_node_group() {
    // `S` asks for a name to save under.
    let words = Wizard::new().press("Enter Enter S").words(80, 24);
    assert!(
        words.contains("another name also renames the node group"),
        "{words}"
    );
}

#[test]
fn the_review_offers_a_migration_once_the_os_is_al2() {
    let mut wizard = Wizard::for_user_data();
    assert!(
        !wizard
            .press("7")
            .words(80, 24)
            .contains("Move to another OS")
    );
    wizard
        .app
        .session
        .set_merging_undo_step(Key::Os.into(), "al2");
    assert!(
        wizard
            .press("1 7")
            .words(120, 35)
            .contains("Move to another OS")
    );
}
