//! Editing text in the operator's own editor.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::files;
use crate::syntax::shell::{self, Backslash};
use crate::syntax::text;

/// Opens `original` in the operator's editor, and returns the text that they saved.
/// The temporary file gets `extension`, so that the editor can choose its highlighting.
pub fn edit_text(original: &str, extension: &str) -> Result<String> {
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let path = folder.path().join(format!("nodesmith.{extension}"));
    files::write(&path, original, files::Access::OwnerOnlyUnflushed)?;

    edit_file(&path)?;
    Ok(text::unix_lines(&files::read_text(&path)?))
}

/// Opens a file in the operator's editor, and waits until the editor ends.
pub fn edit_file(path: &Path) -> Result<()> {
    edit_file_at(path, None)
}

/// Opens a file in the operator's editor, and waits until the editor ends. The cursor starts on
/// `line`, counted from 1, if the editor has an option for that.
pub fn edit_file_at(path: &Path, line: Option<usize>) -> Result<()> {
    let command_line = editor_command_line();
    let backslash = if cfg!(windows) {
        Backslash::IsText
    } else {
        Backslash::Escapes
    };
    // The command line is never blank, so only an unclosed quote leaves it with no words.
    let words = shell::split(&command_line, backslash).unwrap_or_default();
    let (program, arguments) = words.split_first().with_context(|| {
        format!("$VISUAL or $EDITOR has a quote that is not closed: {command_line}")
    })?;

    let status = Command::new(program)
        .args(arguments)
        .args(arguments_to_open_at_line(program, path, line))
        .status()
        .with_context(|| {
            format!("cannot start the editor `{program}`; set $EDITOR to one that is installed")
        })?;
    ensure!(
        status.success(),
        "the editor `{program}` ended with {status}, so nodesmith did not read your edits"
    );
    Ok(())
}

/// Returns the arguments with which the editor `program` opens `path` at `line`. Each form is the
/// one in that editor's `--help`.
fn arguments_to_open_at_line(program: &str, path: &Path, line: Option<usize>) -> Vec<OsString> {
    // A name that starts with a dash or a plus would be read as an option.
    let path = Path::new(".").join(path).into_os_string();
    let Some(line) = line else {
        return vec![path];
    };
    let mut path_with_line = path.clone();
    path_with_line.push(format!(":{line}"));

    let name = Path::new(program).file_stem().unwrap_or_default();
    match name.to_string_lossy().as_ref() {
        "code" | "codium" | "cursor" => vec!["--goto".into(), path_with_line],
        "hx" | "subl" | "zed" => vec![path_with_line],
        "notepad" => vec![path],
        // vi, Vim, nano, Emacs and most others take this form.
        _ => vec![format!("+{line}").into(), path],
    }
}

/// Returns `$VISUAL`, or else `$EDITOR`, or else the editor that the OS always has.
fn editor_command_line() -> String {
    for variable in ["VISUAL", "EDITOR"] {
        if let Ok(command_line) = std::env::var(variable)
            && !command_line.trim().is_empty()
        {
            return command_line;
        }
    }

    let fallback = if cfg!(windows) { "notepad" } else { "vi" };
    fallback.to_owned()
}
