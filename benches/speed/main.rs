//! Times the real binary from outside, beside its peers. `benches/run` installs those.

mod commands;
mod fleet;
mod repository;
mod samples;
mod timing;
mod wizard;

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;

/// `benches/run` names the binary. A plain `cargo bench` times the one that it built.
static BINARY: LazyLock<String> = LazyLock::new(|| {
    std::env::var("NODESMITH").unwrap_or_else(|_| env!("CARGO_BIN_EXE_nodesmith").to_owned())
});

/// It prints its figures, and has an empty folder to work in.
type Benchmark = fn(&Path) -> Result<()>;

const BENCHMARKS: [(&str, Benchmark); 7] = [
    ("export", commands::export),
    ("keystroke", wizard::keystroke),
    ("start", wizard::start),
    ("check", commands::check),
    ("repository", repository::check),
    ("organisation", repository::check_among_other_roots),
    ("fleet", fleet::sync),
];

fn main() -> Result<()> {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    if wanted == [wizard::CONTROL] {
        return wizard::control();
    }
    for (name, benchmark) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("{name}");
            benchmark(tempfile::tempdir()?.path())?;
        }
    }
    Ok(())
}
