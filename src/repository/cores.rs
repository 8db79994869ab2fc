//! Spreads work over the machine's cores.

use std::panic::resume_unwind;
use std::thread;

use anyhow::Result;

/// Each thread gets as much stack as Linux's main thread, on which the limit of nesting is tested.
const STACK_BYTES: usize = 8 << 20;

/// Each thread reserves address space for its stack and its heap, and a build machine with many
/// cores may still limit that with `ulimit -v`.
const MOST_THREADS: usize = 8;

/// Splits `items` into one chunk for each core, up to `MOST_THREADS`, and runs `work` on the chunks
/// in parallel. The results keep the order of the items. Fails if a thread cannot be started.
pub fn map_in_chunks<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&[T]) -> Vec<R> + Sync,
) -> Result<Vec<R>> {
    let threads = thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MOST_THREADS);
    let chunk_size = items.len().div_ceil(threads).max(1);
    let work = &work;

    thread::scope(|scope| {
        let mut workers = Vec::new();
        for chunk in items.chunks(chunk_size) {
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            workers.push(builder.spawn_scoped(scope, move || work(chunk))?);
        }

        let mut results = Vec::new();
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        Ok(results)
    })
}
