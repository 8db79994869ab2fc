//! Editing text in the operator's own editor.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::files;
use crate::syntax::shell::{self, Backslash};
use crate::syntax::text;

/// `extension` lets the editor choose its highlighting.
pub fn edit_text(original: &str, extension: &str) -> Result<String> {
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let path = folder.path().join(format!("nodesmith.{extension}"));
    files::write(&path, original, files::Access::Scratch)?;
    edit_file(&path)?;
    Ok(text::unix_lines(&files::read_text(&path)?))
}

pub fn edit_file(path: &Path) -> Result<()> {
    let (fallback, backslash) = if cfg!(windows) {
        ("notepad", Backslash::IsText)
    } else {
        ("vi", Backslash::Escapes)
    };
    let mut chosen = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok());
    let line = chosen
        .find(|line| !line.trim().is_empty())
        .unwrap_or_else(|| fallback.to_owned());
    let words = shell::split(&line, backslash).unwrap_or_default();
    let (program, arguments) = words
        .split_first()
        .with_context(|| format!("$EDITOR has an open quote: {line}"))?;
    let status = Command::new(program).args(arguments).arg(path).status();
    let status = status.with_context(|| format!("cannot start `{program}`; set $EDITOR"))?;
    ensure!(
        status.success(),
        "`{program}` ended with {status}, so your text is unchanged"
    );
    Ok(())
}
