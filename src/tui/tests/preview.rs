//! Tests of the preview, and of the comparison that can replace it.

use super::Wizard;
use crate::preset::Key;
use crate::tui::preview::LineColouring;

#[test]
fn the_preview_marks_the_line_being_typed_on_both_wide_and_narrow_screens() {
    let mut wizard = Wizard::for_user_data();

    // Each `t` chooses the next target. A wide screen has the preview beside the form.
    wizard
        .press("t t t 5")
        .paste(&"true\n".repeat(60))
        .type_text("echo here");
    assert!(wizard.screen(140, 40).contains("▌echo here"));

    // A narrow screen has a strip of the preview. Enter leads on to the post commands.
    let screen = Wizard::for_user_data()
        .press("5 Enter")
        .type_text("echo here")
        .screen(80, 24);
    assert!(
        screen.contains("▌echo here") && screen.contains("post commands"),
        "{screen}"
    );
}

#[test]
fn generated_lines_are_folded_in_the_preview_until_f5_shows_the_exact_text() {
    let mut wizard = Wizard::for_user_data();
    let folded = wizard.press("5 Enter").paste("date").screen(200, 120);
    assert!(
        folded.contains("▹ Helper that waits for the join") && !folded.contains("<<'EOF'"),
        "{folded}"
    );

    // F5 shows the exact text.
    let exact = wizard.press("F5").screen(400, 120);
    for line in wizard.app.session.export().text.lines() {
        assert!(exact.contains(line), "no {line} in\n{exact}");
    }
}

#[test]
fn the_preview_decodes_a_script_that_the_export_encodes() {
    // Bottlerocket's user data holds scripts and certificates as base64.
    let mut wizard = Wizard::for_user_data();
    let screen = wizard
        .pick("Bottlerocket")
        .press("5")
        .paste("echo readable")
        .screen(140, 40);
    assert!(!wizard.app.session.export().text.contains("readable"));
    assert!(
        screen.contains("▌echo readable") && screen.contains("pre commands, decoded"),
        "{screen}"
    );

    // A certificate is shown decoded too.
    wizard
        .press("Esc 6")
        .click("Private CA")
        .paste(Key::Certificates.field().example);
    let screen = wizard.press("Esc Esc").screen(140, 40);
    assert!(screen.contains("BEGIN CERTIFICATE"), "{screen}");
}

#[test]
fn the_header_names_the_target_at_any_width() {
    let mut wizard = Wizard::new();
    wizard
        .press("Enter")
        .pick("terraform-aws-eks")
        .press("3")
        .type_text(&"c".repeat(90));

    // The long cluster name must not push the target out of the first line.
    for width in [40, 60, 80, 200] {
        assert!(
            wizard
                .screen(width, 24)
                .lines()
                .next()
                .unwrap()
                .contains("terraform-aws-eks")
        );
    }
}

#[test]
fn the_comparison_says_whether_nodes_would_be_replaced() {
    let mut wizard = Wizard::for_user_data();

    // The keys change the target, save the preset, and show the comparison.
    wizard.press("t t t s Enter D");
    assert!(
        wizard
            .screen(140, 40)
            .contains("the same as that of the saved preset")
    );

    // Another instance type leaves the user data as it is.
    wizard.press("i").type_text("m5.large").press("Enter");
    assert!(wizard.screen(140, 40).contains("The user data is the same"));

    // A command changes the user data.
    wizard.press("Esc 5").paste("date");
    assert!(
        wizard
            .screen(140, 40)
            .contains("The user data changed, and so did the")
    );

    // Each `T` goes back one target, to raw user data.
    assert!(
        wizard
            .press("Esc T T T")
            .screen(140, 60)
            .contains("+#!/bin/bash")
    );
}

#[test]
fn the_comparison_and_the_dialogs_mask_a_secret() {
    let mut wizard = Wizard::for_user_data();

    // The preset is saved and then changed, and `D` shows the comparison.
    wizard
        .press("s Enter 5")
        .paste("register --token Zq7hunterX9pw")
        .press("Esc 1 D");
    let screen = wizard.screen(140, 60);
    assert!(
        screen.contains("+register --token *************"),
        "{screen}"
    );
    assert!(!screen.contains("hunter"), "{screen}");

    // The prompt for a file quotes a path that it cannot read.
    let screen = wizard
        .press("o o")
        .type_text("TOKEN=Zq7hunterX9pw")
        .press("Enter")
        .screen(140, 60);
    assert!(
        screen.contains("cannot read TOKEN=*************"),
        "{screen}"
    );
}

#[test]
fn each_stage_has_a_divider_and_a_here_document_is_not_coloured_as_code() {
    let mut wizard = Wizard::for_user_data();
    wizard
        .press("5")
        .paste("cat <<EOF\nif # text\nEOF\nif true; then date; fi");
    wizard.press("Tab").paste("id").press("Esc p");
    wizard.sees(&[
        "── pre commands · before the kubelet",
        "date",
        "── post commands · after",
        "id",
    ]);

    let lines = wizard.app.preview.lines(&wizard.app.session);
    let paint_of = |start| {
        lines
            .iter()
            .find(|line| line.text.starts_with(start))
            .unwrap()
            .colouring
    };
    assert!(
        paint_of("if #") == LineColouring::TypedText
            && paint_of("if true") == LineColouring::TypedCode
    );
}

#[test]
fn a_fold_opens_with_a_click_a_key_or_a_search() {
    let mut wizard = Wizard::for_user_data();
    wizard.press("5").paste("date").press("Esc");
    assert!(!wizard.screen(140, 40).contains("#!/bin/bash"));
    assert!(
        wizard
            .click("▹ Script header")
            .screen(140, 40)
            .contains("#!/bin/bash")
    );
    assert!(
        !wizard
            .press("p Enter")
            .screen(140, 40)
            .contains("#!/bin/bash")
    );

    wizard.press("/").type_text("DAEMON-reload").press("Esc");
    wizard.sees(&["▿ Join blocker", "▸systemctl daemon-reload"]);
}

#[test]
fn enter_on_a_line_of_the_preview_goes_to_that_line_of_its_field() {
    let mut wizard = Wizard::for_user_data();
    wizard
        .press("5 Enter")
        .paste("echo one\necho two\necho three")
        .press("Esc 1 /");
    wizard
        .type_text("echo two")
        .press("Esc Enter")
        .type_text("# ");
    assert_eq!(wizard.text(Key::Post), "echo one\n# echo two\necho three\n");
}
