//! Tests of what the wizard draws, at any size.

use crossterm::event::{Event, MouseEventKind};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::{CLICK, Wizard, key, mouse};
use crate::preset::Key;
use crate::tui::form::FormRow;

#[test]
fn every_screen_matches_its_snapshot_at_80x24_and_140x40() {
    /// The keys lead to this screen from the one before it.
    struct ScreenCase {
        name: &'static str,
        keys: &'static str,
    }
    #[rustfmt::skip]
    let screens = [
        ScreenCase { name: "start", keys: "Down Down" },
        ScreenCase { name: "0-target", keys: "Enter" },
        ScreenCase { name: "1-os", keys: "Enter" },
        ScreenCase { name: "2-ami-mode", keys: "Enter" },
        ScreenCase { name: "3-cluster", keys: "Enter p r o d Enter u s - e a s t - 1" },
        ScreenCase { name: "4-options", keys: "Esc 4 a = b Enter" },
        ScreenCase { name: "4-options-more", keys: "Down Down Enter Down" },
        ScreenCase { name: "5-commands", keys: "Esc 5" },
        ScreenCase { name: "5-commands-typing", keys: "Enter l s" },
        ScreenCase { name: "6-set-up-add", keys: "Esc 6 a" },
        ScreenCase { name: "6-set-up-form", keys: "f i l e Enter / a Enter" },
        ScreenCase { name: "6-set-up", keys: "Esc Esc" },
        ScreenCase { name: "7-review", keys: "x 7" },
        ScreenCase { name: "preview", keys: "t p" },
        ScreenCase { name: "exact-text", keys: "z" },
        ScreenCase { name: "findings", keys: "Esc f" },
        ScreenCase { name: "palette", keys: "Esc : p o d s" },
        ScreenCase { name: "help", keys: "Esc ?" },
        ScreenCase { name: "instance-types", keys: "Esc i m 7 g . l" },
        ScreenCase { name: "changes", keys: "Enter Esc D" },
        ScreenCase { name: "migrate", keys: "Esc m" },
        ScreenCase { name: "migrated", keys: "Down Enter" },
    ];

    for (width, height) in [(80, 24), (140, 40)] {
        let mut wizard = Wizard::new();
        for &ScreenCase { name, keys } in &screens {
            let screen = wizard.press(keys).pause().screen(width, height);
            insta::with_settings!({ snapshot_path => "../../../tests/snapshots/screens", prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(format!("{width}x{height}-{name}"), screen);
            });
        }
    }
}

/// Presses `keys`, and asserts that the focus pointer and `text` are visible on every screen that
/// is 40 columns wide and 12 to 23 rows tall.
fn assert_visible_after(wizard: &mut Wizard, keys: &str, text: &str) {
    wizard.press(keys);
    for height in 12..24 {
        let screen = wizard.screen(40, height);
        assert!(
            screen.contains('▸') && screen.contains(text),
            "after {keys}:\n{screen}"
        );
    }
}

#[test]
fn the_current_step_and_the_focus_are_visible_on_the_smallest_screens() {
    let mut wizard = Wizard::new();

    // The home screen, the form and each menu show the Enter key in their footer.
    for keys in ["Down Up", "Enter", ":", "Esc ?", "Esc i", "Esc 6 a", "Esc"] {
        assert_visible_after(&mut wizard, keys, "Enter");
    }

    for step in ["1", "2", "3", "4", "5", "6", "7"] {
        for keys in [&format!("Alt+{step}"), "Tab", "Tab", "Tab"] {
            assert_visible_after(&mut wizard, keys, &format!("[{step} "));
        }
    }

    assert_visible_after(&mut wizard, "Alt+5 ^K", "Commands");
    assert_visible_after(&mut wizard, "l s", "ls");
}

#[test]
fn the_help_of_every_field_is_shown_in_full_at_80x24() {
    let mut wizard = Wizard::new();
    wizard.press("Enter");

    for key in Key::ALL {
        // These two keys have no row.
        if matches!(key, Key::Format | Key::Setup) {
            continue;
        }

        wizard.app.go_to_field(&key.path());
        let row = wizard.app.form.focused_row();
        let help = key.field().help;
        assert_eq!(row.path(), Some(key.path()));
        if matches!(row, FormRow::Field(_)) && wizard.app.form.why_unavailable(row).is_none() {
            assert!(
                wizard
                    .words(80, 24)
                    .contains(&wizard.app.render_message(help)),
                "{}",
                wizard.screen(80, 24)
            );
        }
    }
}

/// Generates keys, clicks, turns of the wheel and awkward pastes. A key that is listed twice is
/// twice as likely.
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
    let mouse_kinds = vec![
        CLICK,
        CLICK,
        MouseEventKind::ScrollUp,
        MouseEventKind::ScrollDown,
    ];

    let any_key = select(keys.split_whitespace().collect::<Vec<_>>()).prop_map(key);
    let any_mouse_event = (select(mouse_kinds), 0..110u16, 0..30u16)
        .prop_map(|(kind, column, row)| mouse(kind, column, row));
    let any_paste = select(pastes).prop_map(|text| Event::Paste(text.to_owned()));
    prop_oneof![9 => any_key, 3 => any_mouse_event, 1 => any_paste]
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
    fn random_input_at_any_screen_size_never_panics_or_draws_control_characters(
        events in prop::collection::vec((any_event(), 1..130u16, 1..45u16), 250),
    ) {
        let mut wizard = Wizard::new();
        for (event, width, height) in events {
            let screen = wizard.send(event).screen(width, height);
            prop_assert!(!screen.contains(|letter: char| letter.is_control() && letter != '\n'));
            wizard.leave_any_prompt();
        }
    }
}
