//! Tests of the screen that comes before a write.

use super::Wizard;
use crate::preset::Key;

impl Wizard {
    /// Returns a wizard on the fleet's preset `web`, with one field changed and not yet saved.
    fn with_a_change(key: Key, value: &str) -> Self {
        let mut wizard = Self::in_a_fleet();
        wizard.filter("web").press("Enter");
        wizard.app.session.set(key.into(), value);
        wizard
    }
}

#[test]
fn the_effect_comes_first_then_what_is_removed_and_then_the_diff() {
    let mut wizard = Wizard::with_a_change(Key::InstanceTypes, "c6i.large");
    wizard.press("w").sees(&[
        "APPLYING THIS DESTROYS THE GROUP web",
        "Lines that would be removed",
        "m6i.large",
        "Diff",
        "c6i.large",
        "and save web.toml",
    ]);

    // The banner stays in sight, wherever the page is scrolled to.
    let screen = wizard.press("J J J").screen(40, 12);
    assert!(
        screen
            .lines()
            .next()
            .unwrap()
            .contains("DESTROYS THE GROUP")
    );
}

#[test]
fn neither_enter_nor_escape_writes() {
    let mut wizard = Wizard::with_a_change(Key::MaxPods, "35");
    let before = [wizard.read("web.tf"), wizard.read("web.toml")];

    wizard
        .press("Enter Enter Enter")
        .sees(&["Press w to write"])
        .press("Esc");
    assert_eq!([wizard.read("web.tf"), wizard.read("web.toml")], before);
}

#[test]
fn a_hand_edit_is_shown_and_is_removed_only_after_a_confirmation() {
    let mut wizard = Wizard::with_a_change(Key::MaxPods, "35");
    wizard.write(
        "web.tf",
        &(wizard.read("web.tf") + "# Ask Platform first.\n"),
    );

    wizard
        .press("w")
        .sees(&["would be removed", "edited by hand", "Ask Platform first"]);
    assert!(
        wizard
            .press("w Enter")
            .read("web.tf")
            .contains("Ask Platform")
    );
    assert!(
        !wizard
            .press("w Down Enter")
            .read("web.tf")
            .contains("Ask Platform")
    );
}

#[test]
fn a_file_that_changes_during_the_look_is_shown_again_and_not_written() {
    let mut wizard = Wizard::with_a_change(Key::MaxPods, "35");
    wizard.press("w");
    let theirs = wizard.read("web.tf") + "# Added meanwhile.\n";
    wizard.write("web.tf", &theirs);

    wizard
        .press("w")
        .sees(&["Added meanwhile", "has just changed on disk"]);
    assert_eq!(wizard.read("web.tf"), theirs);
}

#[test]
fn a_preset_that_has_changed_on_disk_is_not_saved_over_by_a_write() {
    let mut wizard = Wizard::with_a_change(Key::MaxPods, "35");
    let theirs = wizard.read("web.toml") + "# Added meanwhile.\n";
    wizard.write("web.toml", &theirs);

    wizard.press("w w").sees(&["has changed on disk"]);
    assert_eq!(wizard.read("web.toml"), theirs);
}

#[test]
fn one_refused_preset_stops_a_sync_of_several() {
    let mut wizard = Wizard::in_a_fleet();
    wizard.write(
        "gpu.toml",
        &wizard.read("gpu.toml").replace("prepare-gpu", "reboot"),
    );
    wizard.write("web.toml", &wizard.read("web.toml").replace("20\n", "35\n"));

    wizard
        .press("r s")
        .sees(&["NOTHING CAN BE WRITTEN", "gpu:"])
        .press("w");
    assert!(!wizard.read("web.tf").contains("max-pods=35"));
}
