//! Tests of the Set-up step.

use super::Wizard;
use crate::preset::{ElementKind, Key, SetupItem};

/// Returns the set-up commands of the export, quoted and in the order in which they run.
fn exported_commands(wizard: &Wizard) -> Vec<String> {
    let lines = wizard.app.session.export().text.lines();
    lines
        .filter_map(|line| line.strip_prefix("/bin/bash -e -c "))
        .map(str::to_owned)
        .collect()
}

#[test]
fn set_up_is_added_edited_moved_switched_off_and_removed() {
    let mut wizard = Wizard::for_user_data();
    wizard.press("6");
    for script in ["echo one", "echo two"] {
        wizard
            .press("a")
            .type_text("command")
            .press("Enter")
            .type_text(script)
            .press("Esc Esc");
    }
    assert_eq!(exported_commands(&wizard), ["'echo one'", "'echo two'"]);

    // `<` moves up, `d` switches off or on, `x` removes, and `u` undoes.
    assert_eq!(
        exported_commands(wizard.press("<")),
        ["'echo two'", "'echo one'"]
    );
    assert_eq!(exported_commands(wizard.press("d")), ["'echo one'"]);
    assert_eq!(exported_commands(wizard.press("d Down x")), ["'echo two'"]);
    assert_eq!(exported_commands(wizard.press("u")).len(), 2);

    // Recipes can be reordered too, and run before the blocks.
    wizard
        .press("a")
        .type_text("kernel")
        .press("Enter")
        .type_text("vm.max_map_count=1")
        .press("Esc Esc");
    wizard
        .press("a")
        .type_text("account")
        .press("Enter")
        .paste(Key::SshKeys.field().example)
        .press("Esc Esc <");
    let steps = wizard
        .app
        .session
        .export()
        .boot_order
        .iter()
        .filter_map(|step| step.what.strip_prefix("pre set-up: "));
    assert_eq!(
        steps.collect::<Vec<_>>(),
        ["recipe operator", "recipe kernel", "block-1"]
    );
}

#[test]
fn the_review_leaves_out_the_items_of_a_block_that_is_switched_off() {
    let preset = "os = 'al2023'\nami-mode = 'managed'\n\
        [[setup]]\nname = 'old'\nenabled = false\ncommands = [{ run = 'echo old' }]\n\
        [[setup]]\nname = 'new'\ncommands = [{ run = 'echo new' }]\n";
    let mut wizard = Wizard::in_a_repository(&[("web.toml", preset)]);

    let screen = wizard.filter("web").press("Enter").pause().screen(200, 40);

    let summary = screen.lines().find(|line| line.contains("│   Set-up"));
    let summary = summary.expect(&screen);
    assert!(summary.contains("Command echo new"), "{screen}");
    assert!(!summary.contains("Command echo old"), "{screen}");
}

#[test]
fn a_blank_set_up_item_is_dropped_and_a_filled_in_recipe_can_be_switched_off() {
    let mut wizard = Wizard::for_user_data();
    let blank = wizard.app.session.text().to_owned();

    // A recipe and a file are opened, and left blank.
    wizard
        .press("6")
        .click("HTTP proxy")
        .press("Esc Esc")
        .click("Add a file")
        .press("Esc Esc");
    assert_eq!(wizard.app.session.text(), blank);

    wizard
        .click("HTTP proxy")
        .type_text("http://proxy:3128")
        .press("Esc Esc");
    assert!(wizard.screen(80, 24).contains("▸ [x] HTTP proxy"));
    assert!(
        wizard
            .press("Space")
            .words(80, 24)
            .contains("[ ] HTTP proxy off: http://proxy:3128")
    );
}

#[test]
fn kernel_settings_are_listed_as_unavailable_on_windows_with_the_reason() {
    let mut wizard = Wizard::for_user_data();
    wizard
        .pick("Windows Server")
        .press("6")
        .click("not available");
    assert!(
        wizard
            .words(80, 40)
            .contains("Kernel settings: Windows has no sysctls")
    );
}

#[test]
fn changing_the_content_source_of_a_file_moves_the_typed_text_to_the_new_source() {
    let file = SetupItem::Element {
        block: 0,
        kind: ElementKind::Files,
        index: 0,
    };
    let mut wizard = Wizard::for_user_data();

    // Right changes "Content from", first to a URL and later to S3.
    wizard
        .press("6")
        .click("Add a file")
        .type_text("/etc/motd")
        .press("Enter Right Right Enter");
    wizard
        .type_text("https://example.com/motd")
        .press("Up Right");
    let document = wizard.app.session.document();
    let texts = ["content", "url", "s3"].map(|source| document.field_text(file.address_of(source)));
    assert_eq!(texts, ["", "", "https://example.com/motd"]);
    assert!(!wizard.screen(80, 24).contains("Base64"));
}

#[test]
fn the_private_ca_field_accepts_a_pem_file_and_rejects_a_private_key_or_der() {
    struct WrongFile {
        bytes: &'static [u8],
        fault: &'static str,
    }
    let wrong_files = [
        WrongFile {
            bytes: b"-----BEGIN PRIVATE KEY-----\nsecret\n",
            fault: "holds a private key",
        },
        WrongFile {
            bytes: b"\x30\x82\xff\x00",
            fault: "holds no PEM certificate",
        },
    ];

    for WrongFile { bytes, fault } in wrong_files {
        let mut wizard = Wizard::for_user_data();
        let path = wizard.folder.path().join("ca.crt");
        std::fs::write(&path, bytes).unwrap();
        wizard
            .press("6")
            .click("Private CA")
            .type_text(path.to_str().unwrap())
            .press("Enter");
        assert!(
            wizard.words(80, 24).contains(fault),
            "{}",
            wizard.screen(80, 24)
        );
        assert!(
            !wizard
                .press("Esc")
                .text(Key::Certificates)
                .contains("secret")
        );

        // The same path is accepted once it holds a certificate.
        std::fs::write(
            &path,
            Key::Certificates.field().example.replace('\n', "\r\n"),
        )
        .unwrap();
        assert_eq!(
            wizard.press("Space Enter").text(Key::Certificates).trim(),
            Key::Certificates.field().example
        );
    }
}

#[test]
fn a_file_with_no_content_is_an_error_after_its_form_is_closed_and_is_listed_first() {
    let mut wizard = Wizard::new();
    wizard
        .press("Enter 3")
        .type_text("prod")
        .press("Enter")
        .type_text("us-east-1")
        .press("Esc 6");

    // The file gets a path, and no content.
    wizard
        .click("Add a file")
        .type_text("/etc/motd")
        .press("Enter Right");
    assert!(!wizard.screen(80, 24).contains('✗'));
    assert!(wizard.press("Esc").screen(80, 24).contains("✗ /etc/motd"));

    // `y` cannot copy, and lists the findings.
    assert!(wizard.press("y").screen(80, 24).contains("▸ ✗ File"));
}

#[test]
fn opening_a_disabled_private_ca_enables_it_and_a_typed_path_replaces_its_file() {
    // The built-in `al2023-enterprise` preset has a private CA that is off and refers to a file.
    let mut wizard = Wizard::new();
    let path = wizard.folder.path().join("corp.pem");
    std::fs::write(&path, Key::Certificates.field().example).unwrap();
    wizard
        .click("al2023-enterprise")
        .press("Enter 6")
        .click("Private CA")
        .type_text(path.to_str().unwrap());
    assert!(
        wizard
            .press("Enter Enter")
            .words(80, 24)
            .contains("▸ [x] Private CA 1 certificate")
    );
}
