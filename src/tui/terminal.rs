//! Takes over the terminal, and gives it back on every way out.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use crossterm::cursor::{Hide, Show};
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen,
    LeaveAlternateScreen,
};
use crossterm::{execute, queue};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;

use super::settings::Settings;

// These are statics because the panic hook and the signal thread restore the terminal too.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);
static HAS_MOUSE: AtomicBool = AtomicBool::new(false);

/// This sequence makes the terminal report mouse motion only while a button is held. Other motion
/// would wake the event loop for nothing.
#[cfg(unix)]
const ONLY_DRAGS: &str = "\x1b[?1003l\x1b[?1002h";

type Screen = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// The terminal while the wizard has it. Dropping this value gives the terminal back.
pub struct Terminal {
    screen: Screen,
}

impl Terminal {
    /// Takes over the terminal, and arranges for a panic or a signal to restore it.
    pub fn enter(settings: &Settings) -> Result<Self> {
        HAS_MOUSE.store(settings.has_mouse, Ordering::SeqCst);
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal() && !is_dumb,
            "the wizard needs a terminal; in a script, use `nodesmith export PRESET`"
        );

        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report_panic(panic);
        }));
        #[cfg(unix)]
        restore_on_signals()?;

        let terminal = Self {
            screen: blank_screen()?,
        };
        take_over().context("cannot set up the terminal")?;
        Ok(terminal)
    }

    /// Draws one frame with `view`, and flushes it to the terminal.
    pub fn draw(&mut self, view: impl FnOnce(&mut Frame)) -> Result<()> {
        // A terminal that supports synchronized updates shows the frame only once it is complete.
        let _ = queue!(self.screen.backend_mut(), BeginSynchronizedUpdate);
        let drawn = self.screen.draw(view).map(drop);
        let _ = queue!(self.screen.backend_mut(), EndSynchronizedUpdate);

        drawn
            .and_then(|()| self.screen.backend_mut().flush())
            .context("cannot draw on the terminal")
    }

    /// Restores the terminal, runs `borrower` (which may start `$EDITOR`), and then takes the
    /// terminal over again.
    pub fn suspend_while(&mut self, borrower: impl FnOnce()) -> Result<()> {
        restore();
        borrower();
        self.screen = blank_screen()?;
        Ok(take_over()?)
    }
}

/// Returns a screen that remembers no earlier frame, and so draws its first frame in full.
fn blank_screen() -> Result<Screen> {
    // The buffer is large so that a frame reaches the terminal in few writes.
    const BUFFER_BYTES: usize = 64 * 1024;

    let output = BufWriter::with_capacity(BUFFER_BYTES, io::stdout());
    Screen::new(CrosstermBackend::new(output)).context("cannot set up the terminal")
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Switches the terminal to raw mode and the alternate screen, with pastes and the mouse reported.
fn take_over() -> io::Result<()> {
    IS_TAKEN.store(true, Ordering::SeqCst);
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Hide)?;

    // An old Windows console has no bracketed paste, and pasting works without it.
    let _ = execute!(io::stdout(), EnableBracketedPaste);
    if HAS_MOUSE.load(Ordering::SeqCst) {
        execute!(io::stdout(), EnableMouseCapture)?;
        // Mouse motion matters only during a drag, and would otherwise wake the event loop.
        #[cfg(unix)]
        execute!(io::stdout(), crossterm::style::Print(ONLY_DRAGS))?;
    }
    Ok(())
}

/// Restores the terminal to its normal mode, if the wizard has taken it over. Errors are ignored,
/// because the terminal may already be closed.
fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(io::stdout(), EndSynchronizedUpdate, DisableMouseCapture);
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = execute!(io::stdout(), LeaveAlternateScreen, Show);
        let _ = terminal::disable_raw_mode();
    }
}

/// Starts a thread that restores the terminal before a signal ends the process.
#[cfg(unix)]
fn restore_on_signals() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            // While `$EDITOR` has the terminal, Ctrl+C is meant for it and must not end the wizard.
            let is_for_the_editor = signal == SIGINT && !IS_TAKEN.load(Ordering::SeqCst);
            if is_for_the_editor {
                continue;
            }
            restore();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
