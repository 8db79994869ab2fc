//! What the wizard draws, at any size.

use crossterm::event::{Event, MouseEventKind};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::{CLICK, Wizard, key, mouse};
use crate::preset::Key;
use crate::tui::form::FormRow;

#[test]
fn every_screen_at_both_sizes() {
    let screens = [
        ("start", "Down Down"),
        ("0-target", "Enter"),
        ("1-os", "Enter"),
        ("2-ami-mode", "Enter"),
        ("3-cluster", "Enter p r o d Enter u s - e a s t - 1"),
        ("4-options", "Esc 4 a = b Enter"),
        ("4-options-more", "Down Down Enter Down"),
        ("5-commands", "Esc 5"),
        ("5-commands-typing", "Enter l s"),
        ("6-set-up-add", "Esc 6 a"),
        ("6-set-up-form", "f i l e Enter / a Enter"),
        ("6-set-up", "Esc Esc"),
        ("7-review", "x 7"),
        ("preview", "t p"),
        ("exact-text", "z"),
        ("findings", "Esc f"),
        ("palette", "Esc : p o d s"),
        ("help", "Esc ?"),
        ("instance-types", "Esc i m 7 g . l"),
        ("changes", "Enter Esc D"),
        ("migrate", "Esc m"),
        ("migrated", "Down Enter"),
    ];
    for (width, height) in [(80, 24), (140, 40)] {
        let mut wizard = Wizard::new();
        for (name, keys) in screens {
            let screen = wizard.press(keys).pause().screen(width, height);
            insta::with_settings!({ snapshot_path => "../../../tests/snapshots/screens", prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(format!("{width}x{height}-{name}"), screen);
            });
        }
    }
}

#[test]
fn the_step_and_the_focus_are_in_sight_on_the_smallest_screens() {
    let mut wizard = Wizard::new();
    let mut look = |keys: &str, sign: &str| {
        wizard.press(keys);
        for height in 12..24 {
            let screen = wizard.screen(40, height);
            assert!(
                screen.contains('▸') && screen.contains(sign),
                "after {keys}:\n{screen}"
            );
        }
    };
    for keys in ["Down Up", "Enter", ":", "Esc ?", "Esc i", "Esc 6 a", "Esc"] {
        look(keys, "Enter");
    }
    for step in ["1", "2", "3", "4", "5", "6", "7"] {
        for keys in [&format!("Alt+{step}"), "Tab", "Tab", "Tab"] {
            look(keys, &format!("[{step} "));
        }
    }
    look("Alt+5 ^K", "Commands");
    look("l s", "ls");
}

#[test]
fn the_help_of_every_field_is_whole_at_80x24() {
    let mut wizard = Wizard::new();
    wizard.press("Enter");
    for key in Key::ALL
        .iter()
        .filter(|key| !matches!(key, Key::Format | Key::Setup))
    {
        wizard.app.go_to(&key.path());
        let (row, help) = (wizard.app.form.row(), key.field().help);
        assert_eq!(row.path(), Some(key.path()));
        if matches!(row, FormRow::Field(_)) && wizard.app.form.obstacle(row).is_none() {
            assert!(
                wizard.words(80, 24).contains(&wizard.app.say(help)),
                "{}",
                wizard.screen(80, 24)
            );
        }
    }
}

fn any_event() -> impl Strategy<Value = Event> {
    let keys = "Enter Enter Enter Esc Esc Tab BackTab Up Down Down Down Left Right Backspace Delete PageUp PageDown Home End \
                Space Space Shift+Left Shift+Up Alt+5 Alt+6 0 1 2 3 4 5 6 6 7 z / a a d < > x u r t T p f o v i m D é 日 = , ^Z ^R ^T ^K ^U ^W ^J ^F ^X ^V F2 F3";
    let pastes = vec![
        "",
        "a=b\r\nc",
        "\u{1b}[2J\t\0",
        "日本語日本語日本語日本語日本語日本語日本語日本語",
        "[x]\ny = {",
        "#!/bin/bash\n/etc/eks/bootstrap.sh a",
        "e\u{301}\u{200d}",
    ];
    prop_oneof![
        9 => select(keys.split_whitespace().collect::<Vec<_>>()).prop_map(key),
        3 => (select(vec![CLICK, CLICK, MouseEventKind::ScrollUp, MouseEventKind::ScrollDown]), 0..110u16, 0..30u16).prop_map(|(kind, column, row)| mouse(kind, column, row)),
        1 => select(pastes).prop_map(|text| Event::Paste(text.to_owned())),
    ]
}

proptest! {
    #![proptest_config(Config {
        cases: 8,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    })]

    #[test]
    fn nothing_typed_at_any_size_panics_or_reaches_the_terminal_raw(
        events in prop::collection::vec((any_event(), 1..130u16, 1..45u16), 250),
    ) {
        let mut wizard = Wizard::new();
        for (event, width, height) in events {
            let screen = wizard.send(event).screen(width, height);
            prop_assert!(!screen.contains(|c: char| c.is_control() && c != '\n'));
            wizard.leave_any_prompt();
        }
    }
}
