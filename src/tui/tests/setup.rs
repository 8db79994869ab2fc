//! The Set-up step.

use super::Wizard;
use crate::preset::{ElementKind, Key, SetupItem};

#[test]
fn set_up_is_added_edited_moved_switched_off_and_removed() {
    let mut wizard = Wizard::begun();
    wizard.press("6");
    for script in ["echo one", "echo two"] {
        wizard
            .press("a")
            .write("command")
            .press("Enter")
            .write(script)
            .press("Esc Esc");
    }
    let order = |wizard: &mut Wizard| -> Vec<String> {
        let text = &wizard.app.session.export().text;
        text.lines()
            .filter_map(|line| Some(line.strip_prefix("/bin/bash -e -c ")?.to_owned()))
            .collect()
    };
    assert_eq!(order(&mut wizard), ["'echo one'", "'echo two'"]);
    assert_eq!(order(wizard.press("<")), ["'echo two'", "'echo one'"]);
    assert_eq!(order(wizard.press("d")), ["'echo one'"]);
    assert_eq!(order(wizard.press("d Down x")), ["'echo two'"]);
    assert_eq!(order(wizard.press("u")).len(), 2);

    wizard
        .press("a")
        .write("kernel")
        .press("Enter")
        .write("vm.max_map_count=1")
        .press("Esc Esc");
    wizard
        .press("a")
        .write("account")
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
fn a_recipe_is_ticked_switched_off_and_dropped_if_it_is_left_blank() {
    let mut wizard = Wizard::begun();
    let blank = wizard.app.session.text().to_owned();
    wizard
        .press("6")
        .click("HTTP proxy")
        .press("Esc Esc")
        .click("Add a file")
        .press("Esc Esc");
    assert_eq!(wizard.app.session.text(), blank);

    wizard
        .click("HTTP proxy")
        .write("http://proxy:3128")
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
fn a_recipe_that_the_os_refuses_is_among_the_reasons() {
    let mut wizard = Wizard::begun();
    wizard
        .pick("Windows Server")
        .press("6")
        .click("cannot apply here");
    assert!(
        wizard
            .words(80, 40)
            .contains("Kernel settings: Windows has no sysctls")
    );
}

#[test]
fn a_file_has_one_source_and_its_text_follows_the_choice() {
    let file = SetupItem::Element(0, ElementKind::Files, 0);
    let mut wizard = Wizard::begun();
    wizard
        .press("6")
        .click("Add a file")
        .write("/etc/motd")
        .press("Enter Right Right Enter");
    wizard.write("https://example.com/motd").press("Up Right");
    let document = wizard.app.session.document();
    let texts = ["content", "url", "s3"].map(|source| document.text(file.at(source)));
    assert_eq!(texts, ["", "", "https://example.com/motd"]);
    assert!(!wizard.screen(80, 24).contains("Base64"));
}

#[test]
fn the_private_ca_takes_the_path_of_a_certificate_and_of_nothing_else() {
    for (bytes, fault) in [
        (
            &b"-----BEGIN PRIVATE KEY-----\nsecret\n"[..],
            "holds a private key",
        ),
        (b"\x30\x82\xff\x00", "holds no certificate in PEM"),
    ] {
        let mut wizard = Wizard::begun();
        let path = wizard.folder.path().join("ca.crt");
        std::fs::write(&path, bytes).unwrap();
        wizard
            .press("6")
            .click("Private CA")
            .write(path.to_str().unwrap())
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
fn a_file_with_no_content_is_a_fault_once_its_form_is_left_and_leads_the_findings() {
    let mut wizard = Wizard::new();
    wizard
        .press("Enter 3")
        .write("prod")
        .press("Enter")
        .write("us-east-1")
        .press("Esc 6");
    wizard
        .click("Add a file")
        .write("/etc/motd")
        .press("Enter Right");
    assert!(!wizard.screen(80, 24).contains('✗'));
    assert!(wizard.press("Esc").screen(80, 24).contains("✗ /etc/motd"));
    assert!(wizard.press("y").screen(80, 24).contains("▸ ✗ File"));
}

#[test]
fn opening_a_recipe_that_is_off_ticks_it_and_a_typed_path_replaces_the_named_file() {
    let mut wizard = Wizard::new();
    let path = wizard.folder.path().join("corp.pem");
    std::fs::write(&path, Key::Certificates.field().example).unwrap();
    wizard
        .click("al2023-enterprise")
        .press("6")
        .click("Private CA")
        .write(path.to_str().unwrap());
    assert!(
        wizard
            .press("Enter Enter")
            .words(80, 24)
            .contains("▸ [x] Private CA 1 certificate")
    );
}
