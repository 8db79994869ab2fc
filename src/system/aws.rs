//! Asks the `aws` CLI about clusters, without waiting for it.

use std::fs::File;
use std::io::{ErrorKind, Seek};
use std::process::{Child, Command, Stdio};

use anyhow::{Result, anyhow, bail};

use super::files;

/// A running `aws`. Dropping the request ends the process.
pub struct AwsRequest {
    child: Child,
    /// The output goes to files, since a pipe that nobody reads would fill up.
    stdout: File,
    stderr: File,
}

impl AwsRequest {
    /// Starts `aws eks describe-cluster`.
    pub fn describe_cluster(name: &str, region: Option<&str>) -> Result<Self> {
        Self::start(&["describe-cluster", &format!("--name={name}")], region)
    }

    /// Starts `aws eks list-clusters`, whose answer [`cluster_names`] reads.
    /// The CLI fetches every page by itself.
    pub fn list_clusters(region: Option<&str>) -> Result<Self> {
        Self::start(&["list-clusters"], region)
    }

    /// Starts `aws eks` with these arguments, and returns without waiting for it.
    fn start(arguments: &[&str], region: Option<&str>) -> Result<Self> {
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;

        let mut aws = Command::new("aws");
        aws.arg("eks").args(arguments).arg("--output=json");
        if let Some(region) = region {
            aws.arg(format!("--region={region}"));
        }
        aws.env("AWS_PAGER", "")
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);

        match aws.spawn() {
            Ok(child) => Ok(Self {
                child,
                stdout,
                stderr,
            }),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!(
                    "the aws CLI is not installed; load a file with the output of `aws eks describe-cluster` instead"
                )
            }
            Err(error) => bail!("cannot run the aws CLI: {error}"),
        }
    }

    /// Returns what `aws` printed, or its error. Returns `None` while the process is still running.
    pub fn poll(&mut self) -> Option<Result<String>> {
        match self.child.try_wait() {
            Ok(None) => None,
            Ok(Some(status)) if status.success() => Some(read_from_start(&self.stdout)),
            Ok(Some(_)) | Err(_) => Some(Err(self.failure())),
        }
    }

    /// Builds an error from what `aws` wrote to its standard error.
    fn failure(&self) -> anyhow::Error {
        match read_from_start(&self.stderr) {
            Ok(complaint) => anyhow!(
                "the aws CLI failed: {}",
                complaint.trim().replace('\n', " ")
            ),
            Err(error) => error,
        }
    }
}

fn read_from_start(mut file: &File) -> Result<String> {
    file.rewind()?;
    files::read_text_from(file)
}

impl Drop for AwsRequest {
    fn drop(&mut self) {
        // The process may have ended already, so a failure is ignored.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Returns the sorted cluster names in the JSON that `aws eks list-clusters` prints. See
/// <https://github.com/aws/aws-cli/blob/fe9ac2f0/awscli/examples/eks/list-clusters.rst>.
pub fn cluster_names(answer: &str) -> Result<Vec<String>> {
    #[derive(serde::Deserialize)]
    struct Answer {
        clusters: Vec<String>,
    }

    let Answer { mut clusters } = serde_json::from_str(answer).map_err(|cause| {
        anyhow!(
            "`aws eks list-clusters` gave no list of clusters ({cause}); type the cluster's name instead"
        )
    })?;
    clusters.sort();
    Ok(clusters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cluster_names_are_sorted_and_an_empty_list_is_accepted() {
        let answer = r#"{"clusters": ["stage", "prod"], "nextToken": null}"#;
        assert_eq!(cluster_names(answer).unwrap(), ["prod", "stage"]);
        assert!(cluster_names(r#"{"clusters": []}"#).unwrap().is_empty());
    }

    #[test]
    fn output_that_is_not_a_cluster_list_gives_an_error_with_advice() {
        for answer in [
            "",
            "CLUSTERS\tprod",
            "{}",
            r#"{"clusters": [1]}"#,
            r#"{"cluster": {}}"#,
        ] {
            let error = cluster_names(answer).unwrap_err().to_string();
            assert!(
                error.contains("list-clusters") && error.contains("type the"),
                "{error}"
            );
        }
    }
}
