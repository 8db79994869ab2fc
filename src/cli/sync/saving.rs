//! Writes the planned changes one after another, and says how far it came if it has to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Error, Result, anyhow, ensure};

use crate::repository::DestinationFile;
use crate::sync::{FileChange, FileChangedMeanwhile, FileWriter, Planner, WriteOptions};
use crate::syntax::text;

/// A file is planned anew at most this often while other runs keep changing it.
const MOST_RETRIES: usize = 16;

/// Why the writing ended early, and how far it had come.
pub struct UnfinishedSave {
    /// The changes before this position were written, and no others.
    pub first_unwritten_index: usize,
    cause: Error,
}

/// Writes the planned changes in order, and stops at the first failure or at Ctrl+C. `files` and
/// `changes` are parallel lists. If another process changed a file meanwhile, its entry in
/// `changes` is replaced with a fresh plan.
pub fn save(
    files: &[DestinationFile],
    changes: &mut [FileChange],
    options: &WriteOptions,
) -> Result<(), UnfinishedSave> {
    let is_interrupted = watch_for_interrupts();
    let mut writer = FileWriter::for_preset_destinations(options);

    let mut outcome = Ok(());
    for (first_unwritten_index, (file, change)) in files.iter().zip(changes.iter_mut()).enumerate()
    {
        let written = if is_interrupted.load(Ordering::SeqCst) {
            Err(anyhow!("the run was interrupted"))
        } else {
            write(&mut writer, file, change, options)
        };
        if let Err(cause) = written {
            outcome = Err(UnfinishedSave {
                first_unwritten_index,
                cause,
            });
            break;
        }
    }

    // `finish` must run even after a failure, but the earlier error is the one to report.
    let finished = writer.finish().map_err(|cause| UnfinishedSave {
        first_unwritten_index: changes.len(),
        cause,
    });
    outcome.and(finished)
}

/// Writes one planned `change` to its `file`. If another process has changed the file since the
/// plan was made, `change` is replaced with a fresh plan and tried again, up to [`MOST_RETRIES`]
/// times.
fn write(
    writer: &mut FileWriter,
    file: &DestinationFile,
    change: &mut FileChange,
    options: &WriteOptions,
) -> Result<()> {
    for _ in 0..MOST_RETRIES {
        match writer.write(change) {
            Err(error) if error.is::<FileChangedMeanwhile>() => {
                let replanned = file.plan(&mut Planner::new(options));
                // A fresh plan with errors cannot be written, so the conflict is reported.
                ensure!(!replanned.has_errors(), error);
                *change = replanned;
            }
            outcome => return outcome,
        }
    }
    writer.write(change)
}

/// Returns a flag that the first Ctrl+C or `kill` sets, so that the current file can be finished. A
/// second signal ends the run at once.
fn watch_for_interrupts() -> Arc<AtomicBool> {
    let is_interrupted = Arc::new(AtomicBool::new(false));

    #[cfg(unix)]
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        // The first handler ends the run if the flag is set already, so it must run before the
        // second, which sets the flag. If registering fails, the signal ends the run as usual,
        // which leaves every file whole too.
        let _ = signal_hook::flag::register_conditional_default(signal, is_interrupted.clone());
        let _ = signal_hook::flag::register(signal, is_interrupted.clone());
    }
    is_interrupted
}

impl UnfinishedSave {
    /// Makes the error to print, which lists the files that were written and those that were not.
    pub fn into_error(self, changes: &[FileChange]) -> Error {
        let (written, unwritten) = changes.split_at(self.first_unwritten_index);
        anyhow!(
            "{:#}\nWritten: {}\nNot written: {}",
            self.cause,
            names_of_stale(written),
            names_of_stale(unwritten)
        )
    }
}

/// Lists the paths of the files that these changes alter, or returns "no file".
fn names_of_stale(changes: &[FileChange]) -> String {
    let stale = changes.iter().filter(|change| change.is_stale());
    let names = text::join(stale.map(|change| change.path.display()), ", ");
    if names.is_empty() {
        "no file".to_owned()
    } else {
        names
    }
}
