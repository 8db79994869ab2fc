//! What the wizard draws, at any size.

use crossterm::event::{Event, MouseEventKind};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use ratatui::style::{Color, Modifier};

use super::{CLICK, Wizard, key, mouse};
use crate::syntax::text;
use crate::tui::step::Row;

#[test]
fn every_screen_at_both_sizes() {
    let screens = [
        ("start", "Down"),
        ("1-os", "Enter"),
        ("2-ami-mode", "2"),
        ("3-cluster", "3 Down Down Enter p r o d Enter e u"),
        ("4-options", "Esc 4 Down Down Down Down"),
        ("5-commands", "5 Down"),
        ("5-commands-typing", "Enter Enter l s"),
        ("6-set-up-add", "Esc 6 a"),
        ("6-set-up-form", "f i l e Enter / a Enter"),
        ("6-set-up", "Esc Esc"),
        ("7-export", "x 7"),
        ("preview", "t t p"),
        ("findings", "Esc f"),
        ("palette", "Esc : p o d s"),
        ("help", "Esc ?"),
        ("instance-types", "Esc i m 7 g . l"),
        ("changes", "Enter D"),
        ("migrate", "Esc m"),
        ("migrated", "Down Enter"),
    ];
    for (width, height) in [(80, 24), (140, 40)] {
        let mut wizard = Wizard::new();
        for (name, keys) in screens {
            let screen = wizard.press(keys).screen(width, height);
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
            assert!(screen.contains('▸') && screen.contains(sign), "after {keys}:\n{screen}");
        }
    };
    for keys in ["Down Up", "Enter", ":", "Esc ?", "Esc i", "Esc 6 a", "Esc"] {
        look(keys, "Enter");
    }
    for step in ["1", "2", "3", "4", "5", "6", "7"] {
        for keys in [step, "Down", "Down", "Down", "End"] {
            look(keys, &format!("[{step} "));
        }
    }
    look("5 Home", "Press Enter to type");
    look("Enter l s", "1 ls");
}

#[test]
fn the_mark_of_the_last_step_fits_at_80_columns() {
    let mut wizard = Wizard::new();
    wizard.press("Enter :").write("must succeed").press("Enter").write("101").press("Enter");
    let screen = wizard.screen(80, 24);
    assert!(screen.contains("6 Set-up  [7 Export]✗"), "{screen}");
}

#[test]
fn the_help_of_every_field_is_whole_at_80x24() {
    let mut wizard = Wizard::new();
    wizard.press("Enter");
    for step in ["3", "4", "5", "7"] {
        for _ in 0..wizard.press(step).app.rows.len() {
            if let Row::Field(place) = wizard.app.row()
                && wizard.app.obstacles[wizard.app.focus].is_none()
            {
                let screen = wizard.screen(80, 24);
                let words = text::join(screen.replace('│', "").split_whitespace(), " ");
                assert!(words.contains(place.field().help), "{screen}");
            }
            wizard.press("Down");
        }
    }
}

#[test]
fn the_fix_is_not_dimmed_by_the_counter_beside_it() {
    let mut wizard = Wizard::new();
    let cells = wizard.press("Enter 5").paste("reboot").cells(80, 24);
    let first = &cells[(3, 22)];
    assert_eq!((first.fg, first.modifier), (Color::Red, Modifier::empty()));
}

fn any_event() -> impl Strategy<Value = Event> {
    let keys = "Enter Enter Enter Esc Esc Tab BackTab Up Down Down Down Left Right Backspace Delete PageUp PageDown Home End \
                1 2 3 4 5 6 6 7 a a d < > x u r t T p f o v i m D é 日 = , ^Z ^R ^T ^K ^U ^W ^J F2 F3";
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
