//! Samples of time, and of what a process uses. The latter come from Linux's `/proc`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Milliseconds, sorted.
pub struct Times(Vec<f64>);

impl Times {
    pub fn of(count: usize, mut sample: impl FnMut(usize) -> Result<f64>) -> Result<Self> {
        let mut times = (0..count).map(&mut sample).collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        Ok(Self(times))
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }
}

pub fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1000.0)
}

pub fn command(folder: &Path, program: &str, line: &str) -> Command {
    let mut command = Command::new(program);
    command.args(line.split(' ')).current_dir(folder);
    command
}

/// The median time of the whole process, which has to succeed.
pub fn median(count: usize, command: &mut Command) -> Result<f64> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut run = || {
        let status = command
            .status()
            .with_context(|| format!("cannot run {command:?}"))?;
        ensure!(status.success(), "{command:?} ended with {status}");
        Ok(())
    };
    Ok(Times::of(count, |_| milliseconds(&mut run))?.percentile(50))
}

/// The peak, in megabytes.
pub fn memory_of(command: &mut Command) -> Result<f64> {
    let (mut child, mut peak) = (command.stdout(Stdio::null()).spawn()?, 0.0);
    while let Some(so_far) = peak_megabytes(child.id()) {
        peak = so_far;
        std::thread::sleep(Duration::from_millis(1));
    }
    ensure!(child.wait()?.success(), "{command:?} failed");
    Ok(peak)
}

/// The most that a running process has had resident.
pub fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kilobytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kilobytes.parse::<f64>().ok()? / 1024.0)
}

/// The nanoseconds that all its threads have run.
pub fn cpu_time(process: u32) -> Result<u64> {
    let of_thread = |thread: std::io::Result<std::fs::DirEntry>| -> Result<u64> {
        let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(figures.split(' ').next().unwrap_or_default().parse()?)
    };
    std::fs::read_dir(format!("/proc/{process}/task"))?
        .map(of_thread)
        .sum()
}
