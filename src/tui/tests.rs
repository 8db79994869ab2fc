//! Tests of the wizard, which is driven by keys and seen on a test terminal.
//!
//! This file has the [`Wizard`] that all tests drive, and the tests of the session as a whole. Each
//! file in `tests/` covers one area. Keys are written as in the table in `action.rs`. A digit jumps
//! to a step: 0 Target, 1 OS, 2 AMI mode, 3 Cluster, 4 Options, 5 Commands, 6 Set-up and 7 Review.

mod editing;
mod fleets;
mod guided;
mod home;
mod in_place;
mod jobs;
mod preview;
mod review;
mod screens;
mod setup;
mod surprises;
mod writes;

use std::path::PathBuf;
use std::time::Duration;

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

/// A wizard whose presets, drafts and settings are in a temporary folder.
struct Wizard {
    app: App,
    folder: TempDir,
}

/// Returns the folder that the home screen lists, which has the same name in every test.
fn work_folder(folder: &TempDir) -> PathBuf {
    let path = folder.path().join("infra");
    std::fs::create_dir_all(&path).unwrap();
    path
}

/// Returns the event for a key name such as `s`, `^S`, `F5`, `Enter` or `Shift+Up`.
fn key(name: &str) -> Event {
    Event::Key(key_event(name))
}

/// Parses a key name such as `s`, `^S`, `F5`, `Enter` or `Shift+Up`.
fn key_event(name: &str) -> KeyEvent {
    use KeyCode::*;

    for (prefix, modifier) in [("Shift+", KeyModifiers::SHIFT), ("Alt+", KeyModifiers::ALT)] {
        if let Some(rest) = name.strip_prefix(prefix) {
            let plain = key_event(rest);
            return KeyEvent::new(plain.code, plain.modifiers | modifier);
        }
    }

    let named_keys = [
        Enter, Esc, Tab, BackTab, Up, Down, Left, Right, Backspace, Delete, PageUp, PageDown, Home,
        End,
    ];
    if let Some(code) = named_keys
        .into_iter()
        .find(|code| format!("{code:?}") == name)
    {
        return code.into();
    }

    match name.as_bytes() {
        [b'^', letter] => KeyEvent::new(
            Char(letter.to_ascii_lowercase().into()),
            KeyModifiers::CONTROL,
        ),
        b"Space" => Char(' ').into(),
        [b'F', digit] => F(digit - b'0').into(),
        _ => Char(name.parse().unwrap()).into(),
    }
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
    /// Returns a wizard at the home screen.
    fn new() -> Self {
        Self::in_folder(tempfile::tempdir().unwrap())
    }

    /// Returns a wizard at the OS step of a new preset whose target is raw user data, which has no
    /// required fields.
    fn for_user_data() -> Self {
        let mut wizard = Self::new();
        wizard.press("Enter").pick("User data").press("Enter");
        wizard
    }

    /// Returns a wizard at the home screen, with its presets, drafts and settings in `folder`.
    fn in_folder(folder: TempDir) -> Self {
        let home = Home::at(folder.path());
        let mut wizard = Self {
            app: App::new(
                home.clone(),
                Theme::load("default", &home).unwrap(),
                Settings::load(&home).unwrap(),
                work_folder(&folder),
                None,
                FileReach::Repository,
            ),
            folder,
        };
        wizard.settle();
        wizard
    }

    /// Waits until the search of the folder has ended, and prepares the next frame.
    fn settle(&mut self) {
        self.app.home_screen.wait_for_scan(Duration::from_secs(60));
        self.app.prepare_frame();
    }

    fn send(&mut self, event: Event) -> &mut Self {
        input::handle(&mut self.app, event);
        self.settle();
        self
    }

    /// Presses keys whose names are separated by spaces.
    fn press(&mut self, keys: &str) -> &mut Self {
        for name in keys.split(' ') {
            self.send(key(name));
        }
        self
    }

    fn type_text(&mut self, text: &str) -> &mut Self {
        for letter in text.chars() {
            self.send(key(&letter.to_string()));
        }
        self
    }

    /// Moves the highlight down to the choice with this label.
    fn pick(&mut self, label: &str) -> &mut Self {
        for _ in 0..10 {
            if self.screen(80, 24).contains(&format!("▸ ● {label}  ")) {
                return self;
            }
            self.press("Down");
        }
        panic!("no {label} in\n{}", self.screen(80, 24))
    }

    /// Simulates a pause in the typing, which runs the lint rules and the syntax check.
    fn pause(&mut self) -> &mut Self {
        self.app.session.check_syntax();
        self.app.prepare_frame();
        self
    }

    /// Returns the screen's words on one line, so that a test need not know where lines break.
    fn words(&self, width: u16, height: u16) -> String {
        let without_borders = self.screen(width, height).replace('│', "");
        text::join(without_borders.split_whitespace(), " ")
    }

    fn paste(&mut self, text: &str) -> &mut Self {
        self.send(Event::Paste(text.to_owned()))
    }

    /// Sends a mouse event to the leftmost occurrence of `text` on a 140x40 screen.
    fn point(&mut self, kind: MouseEventKind, text: &str) -> &mut Self {
        let screen = self.screen(140, 40);
        let leftmost = screen
            .lines()
            .zip(0..)
            .filter_map(|(line, row)| Some((row, line.split_once(text)?.0.chars().count())))
            .min_by_key(|(_, column)| *column);

        let (row, column) = leftmost.unwrap_or_else(|| panic!("no {text} in\n{screen}"));
        self.send(mouse(kind, column as u16, row))
    }

    fn click(&mut self, text: &str) -> &mut Self {
        self.point(CLICK, text)
    }

    /// Closes an open prompt, since a random answer could write outside the folder of the test.
    fn leave_any_prompt(&mut self) {
        if matches!(self.app.dialog, Some(super::dialog::Dialog::Prompt(_))) {
            self.press("Esc");
        }
    }

    /// Returns the value of a field, as it would be typed.
    fn text(&self, key: Key) -> String {
        self.app.session.document().field_text(key)
    }

    /// Draws the wizard on a test terminal of this size, and returns the screen buffer.
    fn cells(&self, width: u16, height: u16) -> Buffer {
        let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| view::view(frame, &self.app)).unwrap();
        terminal.backend().buffer().clone()
    }

    /// Draws the wizard on a terminal of this size, and returns the text that it shows.
    fn screen(&self, width: u16, height: u16) -> String {
        let cells = self.cells(width, height);
        let mut screen = String::new();
        for row in cells.content().chunks(width.into()) {
            let line: String = row.iter().map(|cell| cell.symbol()).collect();
            screen.push_str(line.trim_end());
            screen.push('\n');
        }
        screen
    }
}

#[test]
fn pasting_gives_the_same_text_with_or_without_bracketed_paste() {
    let script = "if x; then\n\techo é\nfi\n";
    let mut bracketed = Wizard::for_user_data();
    // `5` goes to the Commands step, where the pre script has the focus.
    bracketed.press("5").paste(&script.replace('\n', "\r"));

    // Without brackets a paste arrives as keys, and a line break is Enter, Ctrl+J or both.
    let mut plain = Wizard::for_user_data();
    plain.press("5").type_text("if x; then").press("Enter ^J");
    assert!(input::is_tab_in_a_script(&plain.app, &key("Tab")));
    input::insert_pasted_tab(&mut plain.app);
    plain.type_text("echo é").press("^J f i Enter");
    assert_eq!(
        [bracketed.text(Key::Pre), plain.text(Key::Pre)],
        [script; 2]
    );
}

#[test]
fn undo_reverts_one_word_one_paste_or_one_choice_at_a_time() {
    let mut wizard = Wizard::for_user_data();

    // The keys choose another OS, and go to the pre commands.
    wizard
        .press("Down Enter 5")
        .type_text("one two")
        .paste(" three\nfour");
    for remaining in ["one two\n", "one \n", ""] {
        assert_eq!(wizard.press("^Z").text(Key::Pre), remaining);
    }
    assert_eq!(wizard.press("^Z").text(Key::Os), "al2023");

    // Four redos bring everything back.
    assert_eq!(
        wizard.press("^R ^R ^R ^R").text(Key::Pre),
        "one two three\nfour\n"
    );
}

#[test]
fn a_script_is_kept_after_escape_and_after_choosing_an_os_that_cannot_run_it() {
    let mut wizard = Wizard::for_user_data();

    // The keys fill in the post commands, and go back to the OS step.
    wizard
        .press("5 Down")
        .paste("echo joined")
        .press("Esc Esc 1");
    assert!(
        wizard
            .words(140, 40)
            .contains("Bottlerocket cannot run commands after the node joins"),
        "said before the choice"
    );

    // Choosing Bottlerocket keeps the text.
    assert_eq!(
        wizard.press("Down Down Enter").text(Key::Post),
        "echo joined\n"
    );
}

#[test]
fn an_error_blocks_copying_and_enter_goes_to_the_faulty_line() {
    let mut wizard = Wizard::for_user_data();

    // `reboot` in the pre script is an error, so `y` lists the findings and does not copy.
    wizard
        .press("5")
        .paste("true\nreboot\ntrue")
        .press("Esc 1 y");
    assert_eq!(wizard.app.terminal_task, None);

    // Enter goes to the faulty line, ^K deletes its text, and ^Y copies again.
    wizard.press("Enter ^K ^Y");
    assert_eq!(wizard.text(Key::Pre), "true\n\ntrue\n");
    assert_eq!(
        wizard.app.terminal_task,
        Some(TerminalTask::CopyExport(
            wizard.app.session.export().text.clone()
        ))
    );
}

#[test]
fn a_draft_is_offered_to_the_next_wizard_until_it_is_saved() {
    let mut first = Wizard::for_user_data();

    // The keys go to Max pods in the Options step.
    first
        .press("4 Down Down")
        .type_text("half")
        .app
        .session
        .update_draft()
        .unwrap();

    // The draft is the third row of the home screen.
    let mut second = Wizard::in_folder(first.folder);
    assert_eq!(second.press("Down Down Enter").text(Key::MaxPods), "half");

    // Saving removes the draft.
    second.press("s Enter").app.session.update_draft().unwrap();
    assert!(second.app.home.drafts().list().is_empty());
}

#[test]
fn saving_asks_before_overwriting_a_file_that_changed_on_disk() {
    let mut wizard = Wizard::for_user_data();

    // The preset is saved as `workers`, and then someone else changes its file.
    wizard.press("s Enter");
    let path = wizard.app.home.presets().path("workers").unwrap();
    std::fs::write(&path, "theirs").unwrap();
    wizard.press("s Enter");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "theirs");

    // Enter alone chose "Cancel". The second answer replaces the file.
    wizard.press("s Down Enter");
    assert!(
        std::fs::read_to_string(&path)
            .unwrap()
            .contains("on-failure = \"stop\"")
    );
}

#[test]
fn saving_a_resumed_draft_asks_first_if_the_file_changed_or_the_draft_has_no_digest() {
    struct ResumeCase {
        has_file_changed: bool,
        draft_has_digest: bool,
        expected_question: Option<&'static str>,
    }
    const FOREIGN_TEXT: &str = "os = 'al2'\nami-mode = 'managed'\n";
    let cases = [
        ResumeCase {
            has_file_changed: false,
            draft_has_digest: true,
            expected_question: None,
        },
        ResumeCase {
            has_file_changed: true,
            draft_has_digest: true,
            expected_question: Some("has changed on disk since you started"),
        },
        ResumeCase {
            has_file_changed: true,
            draft_has_digest: false,
            expected_question: Some("may have changed"),
        },
    ];

    for case in cases {
        // The first wizard saves the preset, and then leaves a change in its draft.
        let mut first = Wizard::for_user_data();
        first.press("s Enter 5").paste("date").app.update_draft();
        let file = first.app.home.presets().path("workers").unwrap();
        if case.has_file_changed {
            std::fs::write(&file, FOREIGN_TEXT).unwrap();
        }
        if !case.draft_has_digest {
            let draft = first.app.session.draft_path();
            let text = std::fs::read_to_string(draft).unwrap();
            let kept = text
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("# Based on"));
            std::fs::write(draft, kept.collect::<String>()).unwrap();
        }

        // The draft, which is the home screen's third row, is resumed twice, because its digest
        // must survive being rewritten. The third wizard then saves it.
        let mut second = Wizard::in_folder(first.folder);
        second.press("Down Down Enter");
        let mut third = Wizard::in_folder(second.folder);
        let screen = third.press("Down Down Enter ^S").screen(200, 40);
        let saved = std::fs::read_to_string(&file).unwrap();
        match case.expected_question {
            Some(question) => assert!(
                screen.contains(question) && saved == FOREIGN_TEXT,
                "{screen}"
            ),
            None => assert!(
                saved.contains("date") && !saved.contains("Based on"),
                "{screen}"
            ),
        }
    }
}

#[cfg(unix)]
#[test]
fn a_syntax_error_appears_after_a_pause_and_disappears_at_the_pause_after_its_fix() {
    let mut wizard = Wizard::for_user_data();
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

    // The closing quote removes the error.
    assert!(
        !wizard
            .type_text("\"")
            .pause()
            .screen(80, 24)
            .contains("bash cannot")
    );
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
fn a_script_is_linted_after_a_pause_or_before_an_action_but_not_while_typing() {
    let ways_to_stop_typing: [fn(&mut Wizard); 2] = [
        |wizard| wizard.app.session.check_syntax(),
        |wizard| {
            wizard.press("^Y");
        },
    ];

    for stop_typing in ways_to_stop_typing {
        let mut wizard = Wizard::for_user_data();
        // `reboot` in the pre script is an error, once the rules have run.
        wizard.press("5").type_text("reboot");
        assert!(!wizard.app.session.export().has_errors());

        stop_typing(&mut wizard);
        assert!(wizard.app.session.export().has_errors() && wizard.app.terminal_task.is_none());
    }
}

#[test]
fn the_mouse_works_on_steps_fields_text_the_preview_and_menus() {
    let mut wizard = Wizard::new();
    wizard
        .click("+ New node group")
        .click("○ User data")
        .click("1 OS")
        .click("Bottlerocket")
        .click("Amazon Linux 2023")
        .click("5 Commands");
    wizard
        .click("After the node joins")
        .paste(&format!("echo zebra\n{}", "date\n".repeat(9)))
        .click("zebra")
        .type_text("at ");
    assert!(wizard.text(Key::Post).starts_with("echo at zebra\n"));
    wizard.click("more:").click("Post waits until");
    assert_eq!(wizard.text(Key::PostWaitsFor), "ready");

    // A notch of the wheel scrolls the preview by three lines.
    wizard.click("exact text").screen(140, 40);
    wizard.app.preview.first_visible_row.set(0);
    wizard.app.preview.scroll(9);
    assert_eq!(
        wizard
            .point(MouseEventKind::ScrollUp, "Exact text")
            .app
            .preview
            .first_visible_row
            .get(),
        6
    );
}

#[test]
fn importing_asks_for_the_os_of_pasted_user_data_and_for_the_group_of_a_file() {
    let mut wizard = Wizard::new();
    wizard.paste("MIME-Version: 1.0\rContent-Type: multipart/mixed; boundary=b\r\r--b\r\r#!/bin/sh\rdate\r--b--\r");
    assert!(
        wizard
            .screen(80, 24)
            .contains("Which OS is this user data for?")
    );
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

    // Tab completes the path, and the second group is chosen.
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
    let mut wizard = Wizard::for_user_data();

    // The preset starts on Amazon Linux 2.
    wizard
        .press("Down Enter 5")
        .paste("export KUBELET_EXTRA_ARGS=--max-pods=9\ndate")
        .press("Esc");
    let before = wizard.app.session.document().to_string();

    // The keys migrate to the first OS of the menu, and close the report.
    wizard.press("m Enter Esc");
    assert_eq!(
        [Key::Os, Key::MaxPods, Key::Pre].map(|key| wizard.text(key)),
        ["al2023", "9", "date\n"]
    );
    assert_eq!(wizard.press("u").app.session.document().to_string(), before);
}

#[test]
fn a_remapped_key_works_and_saving_a_theme_keeps_the_comments_in_the_settings() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("settings.toml"),
        "\u{feff}[keys]\r\ntheme = 'Z' # Mine.\r\n",
    )
    .unwrap();
    let mut wizard = Wizard::in_folder(folder);
    assert!(wizard.screen(160, 24).contains("Z theme"));

    // The keys choose the second theme.
    wizard.press("Z Down Enter");
    assert_eq!(
        Settings::load(&wizard.app.home).unwrap().theme.as_deref(),
        Some("dark")
    );
    assert!(
        std::fs::read_to_string(wizard.app.home.settings_file())
            .unwrap()
            .contains("# Mine.")
    );
}

#[test]
fn settings_that_unbind_the_choose_action_fall_back_to_the_default_keys_with_a_warning() {
    // Enter is the only key of `choose`, and these settings give it to `down`.
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("settings.toml"),
        "mouse = false\nkeys.down = 'Enter'\n",
    )
    .unwrap();

    let wizard = Wizard::in_folder(folder);
    assert!(wizard.screen(80, 24).contains("leaves the action `choose`"));
    assert_eq!(wizard.app.settings.keys, super::keys::KeyMap::default());
    assert!(!wizard.app.settings.has_mouse);
}

#[test]
fn an_unwritable_draft_shows_a_warning_and_its_text_is_returned_on_quitting() {
    let mut wizard = Wizard::new();
    // A file in place of the drafts folder makes every write of a draft fail.
    std::fs::write(wizard.app.home.drafts().folder(), "not a folder").unwrap();
    wizard
        .press("Enter 5")
        .paste("echo kept")
        .press("Esc")
        .app
        .update_draft();

    // The warning outlasts further keys.
    for keys in ["t", "Down", "Left"] {
        assert!(
            wizard
                .press(keys)
                .screen(80, 24)
                .contains("autosave has failed")
        );
    }
    let super::DraftOutcome::Lost {
        preset_text: text, ..
    } = wizard.app.save_draft_and_finish(OnQuit::PrintNothing).draft
    else {
        panic!("it was kept")
    };
    assert!(text.contains("echo kept"));
}

#[test]
fn two_wizards_with_the_same_home_keep_separate_drafts() {
    let mut first = Wizard::new();
    let mut second = Wizard::new();
    second.app = App::new(
        first.app.home.clone(),
        first.app.theme.clone(),
        Settings::default(),
        work_folder(&first.folder),
        None,
        FileReach::Repository,
    );

    // Each wizard starts a preset and types a value for Max pods.
    for (wizard, pods) in [(&mut first, "11"), (&mut second, "22")] {
        wizard
            .press("Enter 4 Down Down")
            .type_text(pods)
            .app
            .session
            .update_draft()
            .unwrap();
    }

    // Saving removes only the first wizard's draft.
    first.press("^S Enter").app.session.update_draft().unwrap();
    let drafts = first.app.home.drafts().list();
    assert!(
        matches!(drafts.as_slice(), [(_, path)] if std::fs::read_to_string(path).unwrap().contains("22"))
    );
}
