//! Searches and checks a folder on another thread, so that keys stay quick meanwhile.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use crate::eks::Kubernetes;
use crate::repository::{Inventory, InventoryRequest, Progress, SyncSummary};
use crate::sync::WriteOptions;
use crate::system::files::FileReach;
use crate::tui::app::describe_error;

/// A search that is under way. If this is dropped, the thread ends after its current stage.
pub struct Scan {
    results: Receiver<ScanResult>,
    progress: Arc<Progress>,
    started_at: Instant,
}

/// The results arrive in this order, each as soon as it is known.
pub enum ScanResult {
    Rows(Inventory),
    /// These are the same rows, checked for the Kubernetes version that is being tried.
    RowsOnTriedVersion(Inventory),
    SyncStatuses(HashMap<PathBuf, SyncSummary>),
    Failed(String),
    Ended,
}

impl Scan {
    /// Starts a thread that finds and checks the node groups in `folders`. With `version_to_try`,
    /// it also checks them against that Kubernetes version. [`Self::next`] returns the results.
    pub fn start(
        folders: Vec<PathBuf>,
        options: WriteOptions,
        reach: FileReach,
        version_to_try: Option<Kubernetes>,
    ) -> std::io::Result<Self> {
        let progress = Arc::<Progress>::default();
        let request = InventoryRequest {
            folders,
            reach,
            kubernetes: None,
            progress: progress.clone(),
        };

        let (sender, results) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            if let Err(error) = search(request, version_to_try, &options, &sender) {
                // If nobody listens any more, there is nobody to tell.
                let _ = sender.send(ScanResult::Failed(describe_error(&error)));
            }
        })?;
        Ok(Self {
            results,
            progress,
            started_at: Instant::now(),
        })
    }

    /// Returns the next result, or `None` if there is none within `patience`.
    pub fn next(&self, patience: Duration) -> Option<ScanResult> {
        match self.results.recv_timeout(patience) {
            Ok(result) => Some(result),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(ScanResult::Ended),
        }
    }

    /// Returns a spinner followed by how far the search has come, such as "◐ read 3 of 10 files".
    pub fn describe_progress(&self) -> String {
        const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];
        const MILLISECONDS_PER_TURN: u128 = 120;

        let turns = self.started_at.elapsed().as_millis() / MILLISECONDS_PER_TURN;
        let spinner = SPINNER[turns as usize % SPINNER.len()];
        let listed = self.progress.listed_files();
        let opened = self.progress.opened_files();

        if listed == 0 {
            format!("{spinner} listing the files")
        } else if opened < listed {
            format!("{spinner} read {opened} of {listed} files")
        } else {
            format!("{spinner} checking the groups")
        }
    }
}

/// Does the work of the background search, and sends each result as soon as it is ready: the node
/// groups, then their findings on `version_to_try` if there is one, and then how each preset
/// compares with the file that it writes.
fn search(
    request: InventoryRequest,
    version_to_try: Option<Kubernetes>,
    options: &WriteOptions,
    sender: &Sender<ScanResult>,
) -> Result<()> {
    let send = |result| {
        sender
            .send(result)
            .map_err(|_| anyhow!("the scan was dropped"))
    };

    let (inventory, destinations) = Inventory::build(&request)?;
    send(ScanResult::Rows(inventory))?;

    if version_to_try.is_some() {
        let trial_request = InventoryRequest {
            kubernetes: version_to_try,
            progress: Arc::default(),
            ..request
        };
        let (inventory, _) = Inventory::build(&trial_request)?;
        send(ScanResult::RowsOnTriedVersion(inventory))?;
    }
    send(ScanResult::SyncStatuses(
        destinations.sync_summaries(options)?,
    ))
}
