//! Copies text to the clipboard, and reports success only if the text could be read back.

use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use crossterm::clipboard::CopyToClipboard;

/// This hidden subcommand calls [`hold_stdin_on_clipboard`].
pub const HOLD_COMMAND: &str = "hold-clipboard";

/// How sure it is that a text reached the clipboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyOutcome {
    /// The text was read back from the desktop's clipboard.
    Confirmed,
    /// The text was sent to the terminal as OSC 52, which has no reply. Many terminals ignore it.
    SentToTerminal,
}

impl CopyOutcome {
    /// Returns the sentence that tells the operator about the copy. `what` names the copied text.
    pub fn describe(self, what: &str) -> String {
        match self {
            Self::Confirmed => format!("Copied {what} to the clipboard."),
            Self::SentToTerminal => format!(
                "Sent {what} to the terminal (OSC 52), which cannot confirm the copy. Paste to check."
            ),
        }
    }
}

/// Copies `text` to the desktop's clipboard, or else asks the terminal to do so.
pub fn copy(text: &str) -> Result<CopyOutcome> {
    if copy_to_desktop(text) {
        return Ok(CopyOutcome::Confirmed);
    }

    let request = CopyToClipboard::to_clipboard_from(text);
    if io::stdout().is_terminal() {
        crossterm::execute!(io::stdout(), request)?;
    } else if io::stderr().is_terminal() {
        crossterm::execute!(io::stderr(), request)?;
    } else {
        bail!(
            "cannot copy: there is no desktop clipboard and no terminal; write the text to a file instead"
        );
    }
    Ok(CopyOutcome::SentToTerminal)
}

/// Tries the clipboard of the operator's desktop, and says whether the text arrived there.
fn copy_to_desktop(text: &str) -> bool {
    if cfg!(any(windows, target_os = "macos")) {
        // Over SSH, this machine's clipboard is not the one in front of the operator.
        let is_remote = is_variable_set("SSH_CONNECTION") || is_variable_set("SSH_TTY");
        return !is_remote && copy_with_native_api(text);
    }

    if is_variable_set("WAYLAND_DISPLAY") && copy_on_wayland(text) {
        return true;
    }
    // X can be forwarded over SSH, so it is tried in a remote session too.
    is_variable_set("DISPLAY") && copy_on_x11(text)
}

fn is_variable_set(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| !value.is_empty())
}

/// Copies with the clipboard API of Windows or macOS, and says whether the text could be read back.
fn copy_with_native_api(text: &str) -> bool {
    arboard::Clipboard::new().is_ok_and(|mut clipboard| {
        clipboard.set_text(text).is_ok() && clipboard.get_text().is_ok_and(|pasted| pasted == text)
    })
}

/// Copies with `wl-copy`, and says whether the text could be read back.
fn copy_on_wayland(text: &str) -> bool {
    if !spawn_with_input(&mut Command::new("wl-copy"), text) {
        return false;
    }
    becomes_true_soon(|| {
        let pasted = Command::new("wl-paste").arg("--no-newline").output();
        pasted.is_ok_and(|pasted| pasted.stdout == text.as_bytes())
    })
}

/// Copies on X11, and says whether the text could be read back.
fn copy_on_x11(text: &str) -> bool {
    let Ok(mut clipboard) = arboard::Clipboard::new() else {
        return false;
    };
    let Ok(nodesmith) = std::env::current_exe() else {
        return false;
    };

    // On X11 the text lives only as long as the process that offers it, so a second process offers
    // it.
    let mut holder = Command::new(nodesmith);
    holder.arg(HOLD_COMMAND).current_dir("/");
    if !spawn_with_input(&mut holder, text) {
        return false;
    }
    becomes_true_soon(|| clipboard.get_text().is_ok_and(|pasted| pasted == text))
}

/// Starts `holder`, a background process that will keep `text` on the clipboard, and writes the
/// text to its standard input. Says whether both steps succeeded.
fn spawn_with_input(holder: &mut Command, text: &str) -> bool {
    // In a process group of its own, the holder survives the hang-up when the terminal closes.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(holder, 0);
    let holder = holder
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let Ok(mut child) = holder.spawn() else {
        return false;
    };

    let sent = child
        .stdin
        .take()
        .is_some_and(|mut input| input.write_all(text.as_bytes()).is_ok());
    // The holder may run for long, so another thread waits for it.
    std::thread::spawn(move || child.wait());
    sent
}

/// Tests `condition` again and again for about two seconds, and says whether it became true.
fn becomes_true_soon(mut condition: impl FnMut() -> bool) -> bool {
    const ATTEMPTS: usize = 80;
    const PAUSE: Duration = Duration::from_millis(25);

    for _ in 0..ATTEMPTS {
        std::thread::sleep(PAUSE);
        if condition() {
            return true;
        }
    }
    false
}

/// Puts standard input on the clipboard. On Linux it then blocks until something else is copied,
/// because X11 keeps the text only while the process that offers it is alive.
pub fn hold_stdin_on_clipboard() -> Result<()> {
    let text = io::read_to_string(io::stdin())?;
    let mut clipboard = arboard::Clipboard::new()?;
    let request = clipboard.set();
    #[cfg(not(any(windows, target_os = "macos")))]
    let request = arboard::SetExtLinux::wait(request);
    Ok(request.text(text)?)
}
