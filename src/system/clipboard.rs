//! Copying, and saying no more about it than is known.

use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use crossterm::clipboard::CopyToClipboard;

/// The hidden subcommand that calls [`hold`].
pub const HOLD_COMMAND: &str = "hold-clipboard";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copied {
    /// Read back from the desktop's clipboard.
    Confirmed,
    /// OSC 52 has no reply, and many terminals ignore it.
    SentToTerminal,
}

impl Copied {
    pub fn describe(self, what: &str) -> String {
        match self {
            Self::Confirmed => format!("Copied {what} to the clipboard."),
            Self::SentToTerminal => format!(
                "Sent {what} to the terminal (OSC 52), which cannot confirm it: paste to check."
            ),
        }
    }
}

pub fn copy(text: &str) -> Result<Copied> {
    let has = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    // Over SSH a desktop's clipboard is the far machine's, unless X is forwarded.
    let is_remote = has("SSH_CONNECTION") || has("SSH_TTY");
    let confirmed = if cfg!(any(windows, target_os = "macos")) {
        !is_remote && copy_directly(text)
    } else {
        (has("WAYLAND_DISPLAY") && copy_on_wayland(text)) || (has("DISPLAY") && copy_on_x11(text))
    };
    if confirmed {
        return Ok(Copied::Confirmed);
    }
    let request = CopyToClipboard::to_clipboard_from(text);
    if io::stdout().is_terminal() {
        crossterm::execute!(io::stdout(), request)?;
    } else if io::stderr().is_terminal() {
        crossterm::execute!(io::stderr(), request)?;
    } else {
        bail!("cannot copy: there is no desktop clipboard and no terminal; write a file instead");
    }
    Ok(Copied::SentToTerminal)
}

fn copy_directly(text: &str) -> bool {
    arboard::Clipboard::new().is_ok_and(|mut clipboard| {
        clipboard.set_text(text).is_ok() && clipboard.get_text().is_ok_and(|read| read == text)
    })
}

fn copy_on_wayland(text: &str) -> bool {
    let paste = || Command::new("wl-paste").arg("--no-newline").output();
    hand_over(&mut Command::new("wl-copy"), text)
        && soon(|| paste().is_ok_and(|pasted| pasted.stdout == text.as_bytes()))
}

/// On X11 the text lives only as long as the process that offers it, so a second process does.
fn copy_on_x11(text: &str) -> bool {
    let (Ok(mut clipboard), Ok(program)) = (arboard::Clipboard::new(), std::env::current_exe())
    else {
        return false;
    };
    hand_over(
        Command::new(program).arg(HOLD_COMMAND).current_dir("/"),
        text,
    ) && soon(|| clipboard.get_text().is_ok_and(|read| read == text))
}

fn hand_over(holder: &mut Command, text: &str) -> bool {
    // In a group of its own, it survives the hang-up when the terminal closes.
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
    std::thread::spawn(move || child.wait());
    sent
}

fn soon(mut holds: impl FnMut() -> bool) -> bool {
    (0..80).any(|_| {
        std::thread::sleep(Duration::from_millis(25));
        holds()
    })
}

/// Offers standard input on the clipboard until something else is copied.
pub fn hold() -> Result<()> {
    let text = io::read_to_string(io::stdin())?;
    let mut clipboard = arboard::Clipboard::new()?;
    let request = clipboard.set();
    #[cfg(not(any(windows, target_os = "macos")))]
    let request = arboard::SetExtLinux::wait(request);
    Ok(request.text(text)?)
}
