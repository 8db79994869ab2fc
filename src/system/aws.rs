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
    answer: File,
    complaint: File,
}

impl AwsRequest {
    pub fn describe_cluster(name: &str, region: Option<&str>) -> Result<Self> {
        Self::start(&["describe-cluster", &format!("--name={name}")], region)
    }

    /// [`cluster_names`] reads the answer. The CLI fetches every page by itself.
    pub fn list_clusters(region: Option<&str>) -> Result<Self> {
        Self::start(&["list-clusters"], region)
    }

    fn start(arguments: &[&str], region: Option<&str>) -> Result<Self> {
        let (answer, complaint) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut aws = Command::new("aws");
        aws.arg("eks").args(arguments).arg("--output=json");
        aws.args(region.map(|region| format!("--region={region}")))
            .env("AWS_PAGER", "");
        match aws
            .stdin(Stdio::null())
            .stdout(answer.try_clone()?)
            .stderr(complaint.try_clone()?)
            .spawn()
        {
            Ok(child) => Ok(Self {
                child,
                answer,
                complaint,
            }),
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
            file.rewind()
                .map_err(Into::into)
                .and_then(|()| files::read_text_from(file))
        };
        Some(match status {
            Ok(status) if status.success() => read(&self.answer),
            _ => read(&self.complaint).and_then(|complaint| {
                Err(anyhow!(
                    "aws failed: {}",
                    complaint.trim().replace('\n', " ")
                ))
            }),
        })
    }
}

impl Drop for AwsRequest {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The names in the output of `aws eks list-clusters`, sorted. Its shape is shown in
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
    fn the_names_come_sorted_and_there_may_be_none() {
        let answer = r#"{"clusters": ["stage", "prod"], "nextToken": null}"#;
        assert_eq!(cluster_names(answer).unwrap(), ["prod", "stage"]);
        assert!(cluster_names(r#"{"clusters": []}"#).unwrap().is_empty());
    }

    #[test]
    fn any_other_answer_is_an_error_that_says_what_to_do() {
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
