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

static IS_TAKEN: AtomicBool = AtomicBool::new(false);
static HAS_MOUSE: AtomicBool = AtomicBool::new(false);

/// Reports motion only while a button is held. Any other would wake the event loop for nothing.
#[cfg(unix)]
const ONLY_DRAGS: &str = "\x1b[?1003l\x1b[?1002h";

type Screen = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

pub struct Terminal(Screen);

impl Terminal {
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
        let terminal = Self(blank_screen()?);
        take().context("cannot set up the terminal")?;
        Ok(terminal)
    }

    pub fn draw(&mut self, view: impl FnOnce(&mut Frame)) -> Result<()> {
        // A terminal that knows these marks shows no half-drawn frame.
        let _ = queue!(self.0.backend_mut(), BeginSynchronizedUpdate);
        let drawn = self.0.draw(view).map(drop);
        let _ = queue!(self.0.backend_mut(), EndSynchronizedUpdate);
        drawn
            .and_then(|()| self.0.backend_mut().flush())
            .context("cannot draw on the terminal")
    }

    /// Lets another program have the terminal for a while.
    pub fn lend(&mut self, borrower: impl FnOnce()) -> Result<()> {
        restore();
        borrower();
        self.0 = blank_screen()?;
        Ok(take()?)
    }
}

/// It draws its first frame in full.
fn blank_screen() -> Result<Screen> {
    let output = BufWriter::with_capacity(1 << 16, io::stdout());
    Screen::new(CrosstermBackend::new(output)).context("cannot set up the terminal")
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

fn take() -> io::Result<()> {
    IS_TAKEN.store(true, Ordering::SeqCst);
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Hide)?;
    // An old Windows console has no bracketed paste, and pasting works without it.
    let _ = execute!(io::stdout(), EnableBracketedPaste);
    if HAS_MOUSE.load(Ordering::SeqCst) {
        execute!(io::stdout(), EnableMouseCapture)?;
        #[cfg(unix)]
        execute!(io::stdout(), crossterm::style::Print(ONLY_DRAGS))?;
    }
    Ok(())
}

/// Each step is tried, since the terminal may be half gone.
fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(io::stdout(), EndSynchronizedUpdate, DisableMouseCapture);
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = execute!(io::stdout(), LeaveAlternateScreen, Show);
        let _ = terminal::disable_raw_mode();
    }
}

#[cfg(unix)]
fn restore_on_signals() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            // Ctrl+C in the operator's editor is meant for the editor.
            if signal != SIGINT || IS_TAKEN.load(Ordering::SeqCst) {
                restore();
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    });
    Ok(())
}
