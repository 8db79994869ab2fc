//! The wizard, driven by keys and seen on a test terminal.

mod editing;
mod fleets;
mod guided;
mod jobs;
mod preview;
mod review;
mod screens;
mod setup;

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use tempfile::TempDir;

use super::app::{App, OnQuit, TerminalTask};
use super::{Settings, Theme, input, view};
use crate::preset::Key;
use crate::syntax::text;
use crate::system::files::FileReach;
use crate::system::home::Home;

struct Wizard {
    app: App,
    folder: TempDir,
}

/// A key as the key table spells it.
fn key(name: &str) -> Event {
    use KeyCode::*;
    for (prefix, held) in [("Shift+", KeyModifiers::SHIFT), ("Alt+", KeyModifiers::ALT)] {
        if let Some(Event::Key(plain)) = name.strip_prefix(prefix).map(key) {
            return Event::Key(KeyEvent::new(plain.code, plain.modifiers | held));
        }
    }
    let named = [
        Enter, Esc, Tab, BackTab, Up, Down, Left, Right, Backspace, Delete, PageUp, PageDown, Home,
        End,
    ];
    let (code, held) = match (
        named.into_iter().find(|code| format!("{code:?}") == name),
        name.as_bytes(),
    ) {
        (Some(code), _) => (code, KeyModifiers::NONE),
        (_, [b'^', letter]) => (
            Char(letter.to_ascii_lowercase().into()),
            KeyModifiers::CONTROL,
        ),
        (_, b"Space") => (Char(' '), KeyModifiers::NONE),
        (_, [b'F', digit]) => (F(digit - b'0'), KeyModifiers::NONE),
        _ => (Char(name.parse().unwrap()), KeyModifiers::NONE),
    };
    Event::Key(KeyEvent::new(code, held))
}

const CLICK: MouseEventKind = MouseEventKind::Down(MouseButton::Left);

fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
    Event::Mouse(MouseEvent {
        kind,
        column,
        row,
        modifiers: KeyModifiers::NONE,
    })
}

impl Wizard {
    fn new() -> Self {
        Self::in_folder(tempfile::tempdir().unwrap())
    }

    /// A new preset for raw user data, which needs no answers, at the step of the OS.
    fn begun() -> Self {
        let mut wizard = Self::new();
        wizard.press("Enter").pick("User data").press("Enter");
        wizard
    }

    fn in_folder(folder: TempDir) -> Self {
        let home = Home::at(folder.path());
        Self {
            app: App::new(
                home.clone(),
                Theme::load("default", &home).unwrap(),
                Settings::load(&home).unwrap(),
                None,
                FileReach::Repository,
            ),
            folder,
        }
    }

    fn send(&mut self, event: Event) -> &mut Self {
        input::handle(&mut self.app, event);
        self.app.settle();
        self
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        keys.split(' ')
            .fold(self, |wizard, name| wizard.send(key(name)))
    }

    fn write(&mut self, text: &str) -> &mut Self {
        text.chars()
            .fold(self, |wizard, letter| wizard.send(key(&letter.to_string())))
    }

    /// Moves the highlight down to a choice.
    fn pick(&mut self, label: &str) -> &mut Self {
        for _ in 0..10 {
            if self.screen(80, 24).contains(&format!("▸ ● {label}  ")) {
                return self;
            }
            self.press("Down");
        }
        panic!("no {label} in\n{}", self.screen(80, 24))
    }

    /// Stops typing for long enough that the findings catch up.
    fn pause(&mut self) -> &mut Self {
        self.app.session.check_syntax();
        self.app.settle();
        self
    }

    /// The screen's words, however its lines break.
    fn words(&self, width: u16, height: u16) -> String {
        text::join(
            self.screen(width, height)
                .replace('│', "")
                .split_whitespace(),
            " ",
        )
    }

    fn paste(&mut self, text: &str) -> &mut Self {
        self.send(Event::Paste(text.to_owned()))
    }

    /// Sends a mouse event to where `text` stands furthest left on a wide screen.
    fn point(&mut self, kind: MouseEventKind, text: &str) -> &mut Self {
        let screen = self.screen(140, 40);
        let found = screen
            .lines()
            .zip(0..)
            .filter_map(|(line, row)| Some((row, line.split_once(text)?.0.chars().count())))
            .min_by_key(|(_, column)| *column);
        let (row, column) = found.unwrap_or_else(|| panic!("no {text} in\n{screen}"));
        self.send(mouse(kind, column as u16, row))
    }

    fn click(&mut self, text: &str) -> &mut Self {
        self.point(CLICK, text)
    }

    /// A random answer could write outside the folder of the test.
    fn leave_any_prompt(&mut self) {
        if matches!(self.app.dialog, Some(super::dialog::Dialog::Prompt(_))) {
            self.press("Esc");
        }
    }

    fn text(&self, key: Key) -> String {
        self.app.session.document().text(key)
    }

    fn cells(&self, width: u16, height: u16) -> Buffer {
        let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| view::view(frame, &self.app)).unwrap();
        terminal.backend().buffer().clone()
    }

    fn screen(&self, width: u16, height: u16) -> String {
        let cells = self.cells(width, height);
        let rows = cells.content().chunks(width.into());
        rows.map(|row| {
            row.iter()
                .map(|cell| cell.symbol())
                .collect::<String>()
                .trim_end()
                .to_owned()
                + "\n"
        })
        .collect()
    }
}

#[test]
fn a_paste_gives_the_same_text_bracketed_or_not() {
    let script = "if x; then\n\techo é\nfi\n";
    let mut bracketed = Wizard::begun();
    bracketed.press("5").paste(&script.replace('\n', "\r"));
    let mut plain = Wizard::begun();
    plain
        .press("5")
        .write("if x; then")
        .press("Enter ^J Tab")
        .write("echo é")
        .press("^J f i Enter");
    assert_eq!(
        [bracketed.text(Key::Pre), plain.text(Key::Pre)],
        [script; 2]
    );
}

#[test]
fn undo_goes_back_a_word_a_paste_or_a_choice_at_a_time() {
    let mut wizard = Wizard::begun();
    wizard
        .press("Down Enter 5")
        .write("one two")
        .paste(" three\nfour");
    for left in ["one two\n", "one \n", ""] {
        assert_eq!(wizard.press("^Z").text(Key::Pre), left);
    }
    assert_eq!(wizard.press("^Z").text(Key::Os), "al2023");
    assert_eq!(
        wizard.press("^R ^R ^R ^R").text(Key::Pre),
        "one two three\nfour\n"
    );
}

#[test]
fn text_outlives_escape_and_an_os_that_refuses_it() {
    let mut wizard = Wizard::begun();
    wizard
        .press("5 Down")
        .paste("echo joined")
        .press("Esc Esc 1");
    assert!(
        wizard
            .words(140, 40)
            .contains("Bottlerocket has no hook after the join"),
        "said before the choice"
    );
    assert_eq!(
        wizard.press("Down Down Enter").text(Key::Post),
        "echo joined\n"
    );
}

#[test]
fn errors_block_the_export_and_lead_to_their_line() {
    let mut wizard = Wizard::begun();
    wizard
        .press("5")
        .paste("true\nreboot\ntrue")
        .press("Esc 1 y");
    assert_eq!(wizard.app.terminal_task, None);
    wizard.press("Enter ^K ^Y");
    assert_eq!(wizard.text(Key::Pre), "true\n\ntrue\n");
    assert_eq!(
        wizard.app.terminal_task,
        Some(TerminalTask::Copy(wizard.app.session.export().text.clone()))
    );
}

#[test]
fn a_draft_is_offered_to_the_next_wizard_until_it_is_saved() {
    let mut first = Wizard::begun();
    first
        .press("4 Down Down")
        .write("half")
        .app
        .session
        .keep_draft()
        .unwrap();
    let mut second = Wizard::in_folder(first.folder);
    assert_eq!(second.press("Down Down Enter").text(Key::MaxPods), "half");
    second.press("s Enter").app.session.keep_draft().unwrap();
    assert!(second.app.home.drafts().list().is_empty());
}

#[test]
fn saving_asks_before_it_replaces_what_someone_else_wrote() {
    let mut wizard = Wizard::begun();
    wizard.press("s Enter");
    let path = wizard.app.home.presets().path("workers").unwrap();
    std::fs::write(&path, "theirs").unwrap();
    wizard.press("s Enter");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "theirs");
    wizard.press("s Down Enter");
    assert!(
        std::fs::read_to_string(&path)
            .unwrap()
            .contains("on-failure = \"stop\"")
    );
}

#[test]
fn a_resumed_draft_asks_before_it_replaces_a_file_that_changed_or_may_have() {
    const THEIRS: &str = "os = 'al2'\nami-mode = 'managed'\n";
    for (is_changed, has_record, question) in [
        (false, true, None),
        (true, true, Some("has changed since you began")),
        (true, false, Some("may have changed")),
    ] {
        let mut first = Wizard::begun();
        first.press("s Enter 5").paste("date").app.keep_draft();
        let file = first.app.home.presets().path("workers").unwrap();
        if is_changed {
            std::fs::write(&file, THEIRS).unwrap();
        }
        if !has_record {
            let draft = first.app.session.draft_path();
            let text = std::fs::read_to_string(draft).unwrap();
            let kept = text
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("# Based on"));
            std::fs::write(draft, kept.collect::<String>()).unwrap();
        }
        // The record has to outlive a second resumption too.
        let mut second = Wizard::in_folder(first.folder);
        second.press("Down Down Enter");
        let mut third = Wizard::in_folder(second.folder);
        let screen = third.press("Down Down Enter ^S").screen(200, 40);
        let saved = std::fs::read_to_string(&file).unwrap();
        match question {
            Some(question) => assert!(screen.contains(question) && saved == THEIRS, "{screen}"),
            None => assert!(
                saved.contains("date") && !saved.contains("Based on"),
                "{screen}"
            ),
        }
    }
}

#[cfg(unix)]
#[test]
fn a_syntax_error_shows_after_a_pause_and_goes_with_the_next_key() {
    let mut wizard = Wizard::begun();
    wizard
        .press("5")
        .paste("echo \"x")
        .app
        .session
        .check_syntax();
    assert!(
        wizard
            .screen(80, 24)
            .contains("line 1: bash cannot read this")
    );
    assert!(!wizard.write("\"").screen(80, 24).contains("bash cannot"));
    wizard
        .paste("\nif true; then\n  ls")
        .app
        .session
        .check_syntax();
    assert!(
        wizard
            .words(80, 24)
            .contains("the `if` on line 2 of the script has no `fi`")
    );
}

#[test]
fn a_script_is_read_at_a_pause_and_before_any_action() {
    let finishes: [fn(&mut Wizard); 2] = [
        |wizard| wizard.app.session.check_syntax(),
        |wizard| _ = wizard.press("^Y"),
    ];
    for finish in finishes {
        let mut wizard = Wizard::begun();
        wizard.press("5").write("reboot");
        assert!(!wizard.app.session.export().has_errors());
        finish(&mut wizard);
        assert!(wizard.app.session.export().has_errors() && wizard.app.terminal_task.is_none());
    }
}

#[test]
fn the_mouse_reaches_steps_fields_text_the_preview_and_menus() {
    let mut wizard = Wizard::new();
    wizard
        .click("New preset")
        .click("○ User data")
        .click("1 OS")
        .click("Bottlerocket")
        .click("Amazon Linux 2023")
        .click("5 Commands");
    wizard
        .click("After the node joins")
        .paste(&format!("echo zebra\n{}", "date\n".repeat(9)))
        .click("zebra")
        .write("at ");
    assert!(wizard.text(Key::Post).starts_with("echo at zebra\n"));
    wizard.click("more:").click("Post waits until");
    assert_eq!(wizard.text(Key::PostWaitsFor), "ready");
    wizard.click("exact text").screen(140, 40);
    wizard.app.preview.top.set(0);
    wizard.app.preview.scroll(9);
    assert_eq!(
        wizard
            .point(MouseEventKind::ScrollUp, "Exact text")
            .app
            .preview
            .top
            .get(),
        6
    );
}

#[test]
fn a_paste_on_the_start_screen_is_imported_after_its_questions() {
    let mut wizard = Wizard::new();
    wizard.paste("MIME-Version: 1.0\rContent-Type: multipart/mixed; boundary=b\r\r--b\r\r#!/bin/sh\rdate\r--b--\r");
    assert!(wizard.screen(80, 24).contains("Which OS is it for?"));
    wizard.press("Down Enter Esc");
    assert_eq!(
        [wizard.text(Key::Os), wizard.text(Key::Pre)],
        ["al2", "date\n"]
    );

    let path = wizard.folder.path().join("cluster.yaml");
    let groups = "nodeGroups: [{name: a}, {name: b, labels: {c: d}}]";
    std::fs::write(
        &path,
        format!("apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n{groups}"),
    )
    .unwrap();
    wizard
        .press("o o")
        .paste(path.to_str().unwrap().trim_end_matches("r.yaml"))
        .press("Tab Enter Down Enter");
    assert_eq!(
        [wizard.text(Key::GroupName), wizard.text(Key::Labels)],
        ["b", "c=d"]
    );
    assert!(wizard.app.session.is_unsaved());
}

#[test]
fn a_migration_is_one_step_of_undo() {
    let mut wizard = Wizard::begun();
    wizard
        .press("Down Enter 5")
        .paste("export KUBELET_EXTRA_ARGS=--max-pods=9\ndate")
        .press("Esc");
    let before = wizard.app.session.document().to_string();
    wizard.press("m Enter Esc");
    assert_eq!(
        [Key::Os, Key::MaxPods, Key::Pre].map(|key| wizard.text(key)),
        ["al2023", "9", "date\n"]
    );
    assert_eq!(wizard.press("u").app.session.document().to_string(), before);
}

#[test]
fn settings_remap_keys_and_keep_the_theme() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("settings.toml"),
        "\u{feff}[keys]\r\ntheme = 'Z' # Mine.\r\n",
    )
    .unwrap();
    let mut wizard = Wizard::in_folder(folder);
    assert!(wizard.screen(80, 24).contains("Z theme"));
    wizard.press("Z Down Enter");
    assert_eq!(
        Settings::load(&wizard.app.home).unwrap().theme.as_deref(),
        Some("dark")
    );
    assert!(
        std::fs::read_to_string(wizard.app.home.settings())
            .unwrap()
            .contains("# Mine.")
    );
}

#[test]
fn settings_that_leave_no_key_to_choose_open_with_the_default_keys_and_say_so() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("settings.toml"),
        "mouse = false\nkeys.down = 'Enter'\n",
    )
    .unwrap();

    let wizard = Wizard::in_folder(folder);
    assert!(wizard.screen(80, 24).contains("gives `choose` a key"));
    assert_eq!(wizard.app.settings.keys, super::keys::KeyMap::default());
    assert!(!wizard.app.settings.has_mouse);
}

#[test]
fn a_draft_that_cannot_be_written_is_said_and_its_text_handed_back() {
    let mut wizard = Wizard::new();
    std::fs::write(wizard.app.home.drafts().folder(), "not a folder").unwrap();
    wizard
        .press("Enter 5")
        .paste("echo kept")
        .press("Esc")
        .app
        .keep_draft();
    for keys in ["t", "Down", "Left"] {
        assert!(
            wizard
                .press(keys)
                .screen(80, 24)
                .contains("No draft is being kept")
        );
    }
    let Some(Err((_, text))) = wizard.app.farewell(OnQuit::PrintNothing).draft else {
        panic!("it was kept")
    };
    assert!(text.contains("echo kept"));
}

#[test]
fn two_wizards_keep_a_draft_each() {
    let mut first = Wizard::new();
    let mut second = Wizard::new();
    second.app = App::new(
        first.app.home.clone(),
        first.app.theme.clone(),
        Settings::default(),
        None,
        FileReach::Repository,
    );
    for (wizard, pods) in [(&mut first, "11"), (&mut second, "22")] {
        wizard
            .press("Enter 4 Down Down")
            .write(pods)
            .app
            .session
            .keep_draft()
            .unwrap();
    }
    first.press("^S Enter").app.session.keep_draft().unwrap();
    let drafts = first.app.home.drafts().list();
    assert!(
        matches!(drafts.as_slice(), [(_, path)] if std::fs::read_to_string(path).unwrap().contains("22"))
    );
}
