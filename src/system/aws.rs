//! Asks the `aws` CLI about a cluster, without waiting for it.

use std::fs::File;
use std::io::{ErrorKind, Seek};
use std::process::{Child, Command, Stdio};

use anyhow::{Result, anyhow, bail};

use super::files;

/// A running `aws`. Dropping the request ends the process.
pub struct Request {
    child: Child,
    /// The output goes to files, since a pipe that nobody reads would fill up.
    answer: File,
    complaint: File,
}

impl Request {
    pub fn describe_cluster(name: &str, region: Option<&str>) -> Result<Self> {
        let (answer, complaint) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut aws = Command::new("aws");
        aws.args(["eks", "describe-cluster", "--output=json", &format!("--name={name}")]);
        aws.args(region.map(|region| format!("--region={region}"))).env("AWS_PAGER", "");
        match aws
            .stdin(Stdio::null())
            .stdout(answer.try_clone()?)
            .stderr(complaint.try_clone()?)
            .spawn()
        {
            Ok(child) => Ok(Self { child, answer, complaint }),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("the aws CLI is not installed; load a file of its output instead")
            }
            Err(error) => bail!("cannot run the aws CLI: {error}"),
        }
    }

    /// Returns `None` until the process has ended.
    pub fn poll(&mut self) -> Option<Result<String>> {
        let status = self.child.try_wait().transpose()?;
        let read = |mut file: &File| {
            file.rewind().map_err(Into::into).and_then(|()| files::read_text_from(file))
        };
        Some(match status {
            Ok(status) if status.success() => read(&self.answer),
            _ => read(&self.complaint).and_then(|complaint| {
                Err(anyhow!("aws failed: {}", complaint.trim().replace('\n', " ")))
            }),
        })
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
