//! Tests of node groups that are edited in their own file.

use std::fs;

use super::Wizard;
use crate::preset::Key;
use crate::tui::draft;

const CLUSTER: &str = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmanagedNodeGroups:\n  - name: web\n    maxSize: 4\n    efaEnabled: true # stays\n";

impl Wizard {
    /// Returns a wizard that edits the group of [`CLUSTER`], whose maximum size is changed to 9.
    fn with_a_larger_group() -> Self {
        let mut wizard = Self::with_files(&[("cluster.yaml", CLUSTER)]);
        assert_eq!(wizard.text(Key::MaxSize), "4");
        wizard.app.session.set(Key::MaxSize.into(), "9");
        wizard
    }

    fn write_cluster(&self, text: &str) {
        fs::write(self.folder.path().join("cluster.yaml"), text).unwrap();
    }
}

#[test]
fn a_change_is_written_only_after_its_diff_is_shown() {
    let mut wizard = Wizard::with_files(&[("cluster.yaml", CLUSTER)]);
    assert!(!wizard.app.session.is_unsaved());

    // The first `w` only shows the difference.
    wizard.press("5").paste("mkdir /srv/cache").press("Esc w");
    let screen = wizard.screen(140, 90);
    assert!(
        screen.contains("eksctl skips a node") && screen.contains("+    preBootstrapCommands:"),
        "{screen}"
    );
    assert_eq!(wizard.read_file("cluster.yaml"), CLUSTER);

    // The second `w` writes it.
    let written = wizard.press("w").read_file("cluster.yaml");
    assert!(
        written.starts_with(CLUSTER)
            && written.contains("mkdir /srv/cache")
            && !written.contains("nodesmith"),
        "{written}"
    );
    assert!(!wizard.app.session.is_unsaved());
    assert!(wizard.press("w").words(200, 40).contains("is up to date"));
}

#[test]
fn a_change_on_disk_is_kept_and_the_diff_is_shown_again() {
    let mut wizard = Wizard::with_a_larger_group();
    wizard.press("w");
    let changed = CLUSTER.replace("# stays", "# still here");
    wizard.write_cluster(&changed);

    assert_eq!(wizard.press("w").read_file("cluster.yaml"), changed);
    assert_eq!(
        wizard.press("w").read_file("cluster.yaml"),
        changed.replace("maxSize: 4", "maxSize: 9")
    );
}

#[test]
fn a_change_on_disk_to_the_same_field_is_replaced_only_on_request() {
    let mut wizard = Wizard::with_a_larger_group();
    let changed = CLUSTER.replace("maxSize: 4", "maxSize: 5");
    wizard.write_cluster(&changed);

    let words = wizard.press("w").words(140, 40);
    assert!(words.contains("5 | maxSize: 5"), "{words}");
    assert_eq!(wizard.press("Enter").read_file("cluster.yaml"), changed);
    assert!(
        wizard
            .press("w Down Enter w")
            .read_file("cluster.yaml")
            .contains("maxSize: 9")
    );
}

#[test]
fn a_draft_holds_only_the_operators_change_against_a_newer_file() {
    let mut wizard = Wizard::with_a_larger_group();
    wizard.app.update_draft();
    assert_eq!(draft::list(&wizard.app.home).len(), 1);
    let changed = format!("{CLUSTER}    volumeSize: 90\n");
    wizard.write_cluster(&changed);

    let path = wizard.folder.path().join("cluster.yaml");
    let mut wizard = Wizard::in_folder(wizard.folder);
    wizard
        .press("o")
        .paste(path.to_str().unwrap())
        .press("Enter");
    assert!(
        wizard
            .words(140, 40)
            .contains("changes that were never written")
    );

    let written = wizard.press("Enter w w").read_file("cluster.yaml");
    assert_eq!(written, changed.replace("maxSize: 4", "maxSize: 9"));
}

#[test]
fn an_export_opens_the_preset_that_writes_it() {
    let preset = "os = 'al2023'\nami-mode = 'managed'\ncommands.pre = 'date'\n[export]\nto = 'eksctl'\noutput = 'cluster.yaml'\n";
    let wizard = Wizard::with_files(&[("web.toml", preset), ("cluster.yaml", CLUSTER)]);

    assert!(
        wizard
            .words(200, 40)
            .contains("web.toml, because it manages this group")
    );
    assert_eq!(wizard.text(Key::Pre), "date");
}
