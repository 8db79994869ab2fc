//! The preview, and the comparison that can take its place.

use super::Wizard;
use crate::preset::Key;

#[test]
fn it_shows_and_marks_the_line_being_typed_beside_the_form_and_in_a_strip() {
    let mut wizard = Wizard::begun();
    wizard
        .press("t t t 5")
        .paste(&"true\n".repeat(60))
        .write("echo here");
    assert!(wizard.screen(140, 40).contains("▌echo here"));
    let screen = Wizard::begun()
        .press("5 Enter")
        .write("echo here")
        .screen(80, 24);
    assert!(
        screen.contains("▌echo here") && screen.contains("your post"),
        "{screen}"
    );
}

#[test]
fn scaffolding_is_folded_until_one_key_shows_the_exact_text() {
    let mut wizard = Wizard::begun();
    let folded = wizard.press("5 Enter").paste("date").screen(200, 120);
    assert!(
        folded.contains("▹ waits for the join") && !folded.contains("<<'EOF'"),
        "{folded}"
    );
    let exact = wizard.press("F5").screen(400, 120);
    for line in wizard.app.session.export().text.lines() {
        assert!(exact.contains(line), "no {line} in\n{exact}");
    }
}

#[test]
fn a_script_that_travels_encoded_is_shown_decoded() {
    let mut wizard = Wizard::begun();
    let screen = wizard
        .pick("Bottlerocket")
        .press("5")
        .paste("echo readable")
        .screen(140, 40);
    assert!(!wizard.app.session.export().text.contains("readable"));
    assert!(
        screen.contains("▌echo readable") && screen.contains("your pre, decoded"),
        "{screen}"
    );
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
        .write(&"c".repeat(90));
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
    let mut wizard = Wizard::begun();
    wizard.press("t t t s Enter D");
    assert!(
        wizard
            .screen(140, 40)
            .contains("the same as that of the saved preset")
    );
    wizard.press("i").write("m5.large").press("Enter");
    assert!(wizard.screen(140, 40).contains("The user data is the same"));
    wizard.press("Esc 5").paste("date");
    assert!(
        wizard
            .screen(140, 40)
            .contains("The user data changed, and so did the")
    );
    assert!(
        wizard
            .press("Esc T T T")
            .screen(140, 60)
            .contains("+#!/bin/bash")
    );
}

#[test]
fn the_comparison_and_the_dialogs_mask_a_secret() {
    let mut wizard = Wizard::begun();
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
    let screen = wizard
        .press("o o")
        .write("TOKEN=Zq7hunterX9pw")
        .press("Enter")
        .screen(140, 60);
    assert!(
        screen.contains("cannot read TOKEN=*************"),
        "{screen}"
    );
}
