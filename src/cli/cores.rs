//! Spreads work over the machine's cores.

use std::panic::resume_unwind;
use std::thread;

use anyhow::Result;

/// That of Linux's main thread, on which the limit of nesting is tested.
const STACK: usize = 8 << 20;

/// Each core takes a run of neighbours. The results keep the order of the items.
pub fn each<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> Vec<R> + Sync) -> Result<Vec<R>> {
    let (cores, work) = (thread::available_parallelism().map_or(1, usize::from), &work);
    thread::scope(|scope| {
        let start =
            |run| thread::Builder::new().stack_size(STACK).spawn_scoped(scope, move || work(run));
        let workers = items.chunks(items.len().div_ceil(cores).max(1)).map(start);
        let workers = workers.collect::<Result<Vec<_>, _>>()?.into_iter();
        Ok(workers
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect())
    })
}
