//! The wizard on a pseudo-terminal, timed up to the mark that ends each frame.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::io::{Read, Write};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portable_pty::{Child, CommandBuilder, PtySize};

use crate::timing::{Times, cpu_time, milliseconds, peak_megabytes};
use crate::{BINARY, samples};

/// The argument that makes this program the control.
pub const CONTROL: &str = "be-the-control";
const KEYS: usize = 300;
const END_OF_FRAME: &[u8] = b"\x1b[?2026l";
const TYPED: &str = "echo \"node $HOSTNAME is ready\" | tee -a /var/log/set-up.log\r";
/// As fast as a held key repeats.
const BETWEEN_KEYS: Duration = Duration::from_millis(30);
#[rustfmt::skip]
const TARGETS: [&str; 10] = [
    "userdata", "userdata-base64", "eksctl", "terraform", "templatefile",
    "terraform-aws-eks", "cloudposse", "cloudformation", "instance-manager", "karpenter",
];

struct Wizard {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    screen: Box<dyn Read + Send>,
}

impl Wizard {
    fn start(folder: &Path, arguments: &[&str]) -> Result<Self> {
        Self::start_program(Path::new(&*BINARY), folder, arguments)
    }

    fn start_program(program: &Path, folder: &Path, arguments: &[&str]) -> Result<Self> {
        let size = PtySize {
            cols: 200,
            rows: 60,
            ..PtySize::default()
        };
        let pair = portable_pty::native_pty_system().openpty(size)?;
        let mut command = CommandBuilder::new(program);
        command.args(arguments);
        command.cwd(folder);
        command.env("NODESMITH_HOME", folder);
        command.env("TERM", "xterm-256color");
        let (keyboard, screen) = (pair.master.take_writer()?, pair.master.try_clone_reader()?);
        let mut wizard = Self {
            child: pair.slave.spawn_command(command)?,
            keyboard,
            screen,
        };
        wizard.frame().map(|()| wizard)
    }

    fn frame(&mut self) -> Result<()> {
        let (mut drawn, mut buffer) = (Vec::new(), [0; 1 << 14]);
        while !drawn.ends_with(END_OF_FRAME) {
            let length = self.screen.read(&mut buffer)?;
            ensure!(
                length > 0,
                "the wizard ended: {}",
                String::from_utf8_lossy(&drawn)
            );
            drawn.extend(&buffer[..length]);
        }
        Ok(())
    }

    fn press(&mut self, key: u8) -> Result<f64> {
        sleep(BETWEEN_KEYS);
        milliseconds(|| {
            self.keyboard
                .write_all(&[key])
                .map_err(Into::into)
                .and_then(|()| self.frame())
        })
    }
}

impl Drop for Wizard {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Types at the end of a long `pre`, with each target in the preview.
pub fn keystroke(folder: &Path) -> Result<()> {
    let mut control = Wizard::start_program(&std::env::current_exe()?, folder, &[CONTROL])?;
    report("control", &Times::of(KEYS, |_| control.press(b'a'))?);
    for (kilobytes, keys) in [(16, KEYS), (160, KEYS / 3)] {
        for target in TARGETS {
            let mode = if target == "instance-manager" {
                "self-managed"
            } else {
                "managed"
            };
            let preset = samples::preset(&samples::script(kilobytes * 1024, 0))
                .replace("\"managed\"", &format!("\"{mode}\""));
            let folder = tempfile::tempdir()?;
            let preset = format!("{preset}\n[export]\nto = \"{target}\"\n");
            std::fs::write(folder.path().join("nodes.toml"), &preset)?;
            let mut wizard = Wizard::start(folder.path(), &["edit", "nodes.toml"])?;
            wizard.press(b'5')?;
            let times = Times::of(keys, |count| {
                wizard.press(TYPED.as_bytes()[count % TYPED.len()])
            })?;
            ensure!(
                has_draft_with(folder.path(), "is ready")?,
                "the keys did not reach the script"
            );
            report(&format!("{kilobytes} KB, {target}"), &times);
        }
    }
    Ok(())
}

fn report(what: &str, times: &Times) {
    println!("  {what}: median {:.1} ms", times.percentile(50));
}

/// Answers each key after the same work, so its time shows how fast the machine is.
pub fn control() -> Result<()> {
    crossterm::terminal::enable_raw_mode()?;
    let (mut keyboard, mut screen) = (std::io::stdin(), std::io::stdout());
    loop {
        screen
            .write_all(END_OF_FRAME)
            .and_then(|()| screen.flush())?;
        keyboard.read_exact(&mut [0])?;
        black_box(
            (0..10_000)
                .map(|number| number.to_string())
                .collect::<BTreeSet<_>>(),
        );
    }
}

fn has_draft_with(home: &Path, text: &str) -> Result<bool> {
    let drafts = std::fs::read_dir(home.join("drafts"))?.flatten();
    Ok(drafts
        .filter_map(|draft| std::fs::read_to_string(draft.path()).ok())
        .any(|draft| draft.contains(text)))
}

pub fn start(folder: &Path) -> Result<()> {
    std::fs::write(
        folder.join("nodes.toml"),
        samples::preset(&samples::script(16 * 1024, 0)),
    )?;
    for (what, arguments) in [
        ("the home screen", &[][..]),
        ("a 16 KB preset", &["edit", "nodes.toml"]),
    ] {
        let times = Times::of(21, |_| {
            let start = Instant::now();
            Wizard::start(folder, arguments).map(|_wizard| start.elapsed().as_secs_f64() * 1000.0)
        })?;
        let wizard = Wizard::start(folder, arguments)?;
        let process = wizard
            .child
            .process_id()
            .context("the wizard has no process")?;
        // The syntax check comes after a pause.
        sleep(Duration::from_secs(2));
        let before = cpu_time(process)?;
        sleep(Duration::from_secs(3));
        let (idle, memory) = (
            cpu_time(process)? - before,
            peak_megabytes(process).context("no /proc")?,
        );
        let first = times.percentile(50);
        println!(
            "  {what}: first frame {first:.1} ms, {memory:.0} MB, {idle} ns of CPU in 3 idle seconds"
        );
    }
    Ok(())
}
