//! A folder of its own for each run of the real binary.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_nodesmith");
pub const COMPLETE: &str = include_str!("../fixtures/complete.toml");

/// Variables of the person who runs the tests, which must not reach nodesmith.
pub const PERSONAL: [&str; 6] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "NO_COLOR",
    "NODESMITH_THEME",
    "VISUAL",
    "EDITOR",
];

pub struct Folder(TempDir);

#[allow(dead_code, reason = "each test crate reads the fields that it needs")]
pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    /// It holds `cluster.json`, and is both the current folder and `NODESMITH_HOME`.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write(
            "cluster.json",
            include_str!("../fixtures/describe-cluster.json"),
        );
        folder.write("complete.toml", COMPLETE);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    #[allow(dead_code, reason = "not every test crate reads a file back")]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(line.split_whitespace())
            .current_dir(self.path(""))
            .env("NODESMITH_HOME", self.path(""));
        PERSONAL
            .iter()
            .for_each(|name| _ = command.env_remove(name));
        command
    }

    #[allow(
        dead_code,
        reason = "some test crates set variables of their own first"
    )]
    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}
