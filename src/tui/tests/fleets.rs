//! Tests of presets with bases.

use std::fs;

use super::Wizard;
use crate::system::files::FileReach;

impl Wizard {
    /// Writes files, each given by its name and its text, and opens the last one in a new wizard.
    pub(super) fn with_files(files: &[(&str, &str)]) -> Self {
        let mut wizard = Self::new();
        for (name, text) in files {
            fs::write(wizard.folder.path().join(name), text).unwrap();
        }
        wizard.app.file_reach = FileReach::Anywhere;

        let (last_name, _) = files.last().unwrap();
        let last_path = wizard.folder.path().join(last_name);
        wizard
            .press("o")
            .paste(&last_path.display().to_string())
            .press("Enter");
        wizard
    }

    pub(super) fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}

#[test]
fn an_inherited_value_shows_its_base_file_and_editing_it_saves_an_override() {
    let base = "os = 'al2023'\nami-mode = 'managed'\ncommands.pre = 'date'\n[bootstrap]\nmax-pods = 20\nlabels = { team = 'data' }\n";
    let mut wizard = Wizard::with_files(&[
        ("base.toml", base),
        ("web.toml", "extends = ['base.toml']\n"),
    ]);

    // The Commands and Options steps name the base.
    assert!(
        wizard
            .press("5")
            .screen(140, 40)
            .contains("(pre) · runs after base.toml")
    );
    assert!(
        wizard
            .press("Esc 4")
            .screen(140, 40)
            .contains("20 · base.toml")
    );

    // A label is added to the inherited one.
    wizard.press("End").type_text(",tier=web").press("Esc Down");
    let screen = wizard.screen(140, 40);
    assert!(
        screen.contains("team=data · base.toml") && !screen.contains("tier=web · "),
        "{screen}"
    );

    // Max pods is changed from 20 to 25, and the preset is saved.
    wizard.press("Down Backspace").type_text("5").press("^S");
    let saved = wizard.read_file("web.toml");
    assert!(
        saved.contains("tier = \"web\"") && saved.contains("max-pods = 25"),
        "{saved}"
    );
    assert!(
        !saved.contains("team")
            && !saved.contains("al2023")
            && wizard.read_file("base.toml") == base,
        "{saved}"
    );

    // The first `x` removes the override, and the second unsets the inherited value.
    assert!(
        wizard
            .press("Esc x")
            .screen(140, 40)
            .contains("inherited from the base preset again")
    );
    assert!(
        wizard
            .press("x s")
            .read_file("web.toml")
            .contains("unset = [\"bootstrap.max-pods\"]")
    );
}
