//! Presets with bases, and groups that stay in a file of the team's.

use std::fs;

use super::Wizard;
use crate::system::files::FileReach;

impl Wizard {
    /// Opens the last of the files.
    fn with_files(files: &[(&str, &str)]) -> Self {
        let mut wizard = Self::new();
        let paths: Vec<_> = files
            .iter()
            .map(|(name, _)| wizard.folder.path().join(name))
            .collect();
        paths
            .iter()
            .zip(files)
            .for_each(|(path, (_, text))| fs::write(path, text).unwrap());
        wizard.app.reach = FileReach::Anywhere;
        wizard
            .press("o")
            .paste(&paths.last().unwrap().display().to_string())
            .press("Enter");
        wizard
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}

#[test]
fn an_inherited_value_shows_its_file_and_a_change_overrides_it_here() {
    let base = "os = 'al2023'\nami-mode = 'managed'\ncommands.pre = 'date'\n[bootstrap]\nmax-pods = 20\nlabels = { team = 'data' }\n";
    let mut wizard = Wizard::with_files(&[
        ("base.toml", base),
        ("web.toml", "extends = ['base.toml']\n"),
    ]);
    assert!(
        wizard
            .press("5")
            .screen(140, 40)
            .contains("(pre) · after base.toml")
    );
    assert!(
        wizard
            .press("Esc 4")
            .screen(140, 40)
            .contains("20 · base.toml")
    );
    wizard.press("End").write(",tier=web").press("Esc Down");
    let screen = wizard.screen(140, 40);
    assert!(
        screen.contains("team=data · base.toml") && !screen.contains("tier=web · "),
        "{screen}"
    );
    wizard.press("Down Backspace").write("5").press("^S");
    let saved = wizard.file("web.toml");
    assert!(
        saved.contains("tier = \"web\"") && saved.contains("max-pods = 25"),
        "{saved}"
    );
    assert!(
        !saved.contains("team") && !saved.contains("al2023") && wizard.file("base.toml") == base,
        "{saved}"
    );

    assert!(
        wizard
            .press("Esc x")
            .screen(140, 40)
            .contains("inherited again")
    );
    assert!(
        wizard
            .press("x s")
            .file("web.toml")
            .contains("unset = [\"bootstrap.max-pods\"]")
    );
}

#[test]
fn a_group_is_opened_changed_and_written_back_after_a_look_at_the_difference() {
    let cluster = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmanagedNodeGroups:\n  - name: web\n    efaEnabled: true # stays\n";
    let mut wizard = Wizard::with_files(&[("cluster.yaml", cluster)]);
    wizard
        .press("Esc 5")
        .paste("mkdir /srv/cache")
        .press("Esc w");
    let screen = wizard.screen(140, 90);
    assert!(
        screen.contains("eksctl skips a group") && screen.contains("+    # BEGIN nodesmith"),
        "{screen}"
    );
    assert_eq!(wizard.file("cluster.yaml"), cluster);
    let written = wizard.press("w").file("cluster.yaml");
    assert!(
        written.starts_with(cluster) && written.contains("mkdir /srv/cache"),
        "{written}"
    );
    assert!(wizard.press("w").words(200, 40).contains("is up to date"));
}
