//! Spreads work over the machine's cores.

use std::panic::resume_unwind;
use std::thread;

use anyhow::Result;

/// That of Linux's main thread, on which the limit of nesting is tested.
const STACK: usize = 8 << 20;

/// How many files are flushed at once. A disk takes about as long for many as for one.
const WRITERS: usize = 64;

/// Each core takes a run of neighbours. The results keep the order of the items.
pub fn each<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> Vec<R> + Sync) -> Result<Vec<R>> {
    on_threads(thread::available_parallelism().map_or(1, usize::from), items, work)
}

/// For work that mostly waits for the disk, and so needs no core of its own. The error is that of
/// the first item that failed.
pub fn write_each<T: Sync>(items: &[T], write: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    on_threads(WRITERS, items, |run| run.iter().map(&write).collect())?.into_iter().collect()
}

fn on_threads<T: Sync, R: Send>(
    threads: usize,
    items: &[T],
    work: impl Fn(&[T]) -> Vec<R> + Sync,
) -> Result<Vec<R>> {
    let work = &work;
    thread::scope(|scope| {
        let start =
            |run| thread::Builder::new().stack_size(STACK).spawn_scoped(scope, move || work(run));
        let workers = items.chunks(items.len().div_ceil(threads).max(1)).map(start);
        let workers = workers.collect::<Result<Vec<_>, _>>()?.into_iter();
        Ok(workers
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect())
    })
}
