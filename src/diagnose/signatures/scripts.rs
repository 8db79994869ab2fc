//! The lines that cloud-init, `bootstrap.sh` and our own stages write.

use super::*;

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    cause(Bootstrapped, r"bootstrap\.sh has been removed from AL2023").role(SignatureRole::RootCause)
        .says_in_parts("this is AL2 user data on AL2023, where nodeadm and a NodeConfig take the place of bootstrap.sh", static_message!(["convert the user data with ", Term::Migrate, ", or switch to an AL2 AMI type or family"]))
        .harmless_if(&[After(ConfigFilesWritten)]).harmless_message("the call of bootstrap.sh failed, but the node can still join, because nodeadm has a NodeConfig")
        .caught_by(Rule::Al2Idiom).suspect_keys(&[Key::Os]).documented_at(NODEADM),
    cause(Bootstrapped, r"/etc/eks/bootstrap\.sh: (No such file or directory|not found)").role(SignatureRole::RootCause)
        .says_in_parts("the image has no /etc/eks/bootstrap.sh: either it is not an EKS image, or it is AL2023", static_message!(["use an EKS image of AL2 or Ubuntu, or convert the user data to a NodeConfig with ", Term::Migrate]))
        .harmless_if(&[After(ConfigFilesWritten)]).harmless_message("the call of bootstrap.sh failed, but the node can still join, because nodeadm has a NodeConfig")
        .caught_by(Rule::Al2Idiom).suspect_keys(&[Key::Os]).documented_at("https://github.com/awslabs/amazon-eks-ami/issues/1885"),
    cause(Bootstrapped, r"unknown content-type \(application/node\.eks\.aws\)|x-not-multipart\) userdata: [b']*(---|apiVersion)")
        .says("the user data is a NodeConfig for AL2023, but the node runs another OS, which does not read a NodeConfig", "use an AL2023 image, or call /etc/eks/bootstrap.sh from a script")
        .harmless_if(&[OnAl2023, OnAnUnknownOs, After(ConfigFilesWritten)]).harmless_message("cloud-init skips the NodeConfig, which is normal on AL2023, where nodeadm reads it")
        .caught_by(Rule::WrongFormat).suspect_keys(&[Key::Os]).documented_at(CLOUD_INIT),
    cause(Bootstrapped, r"Unhandled non-multipart \(text/x-not-multipart\) userdata")
        .says("cloud-init ran nothing: the user data has no shebang, was base64-encoded twice, or is for another OS", "make #!/bin/bash the script's first line, and base64-encode the user data only once")
        .harmless_if(&[After(ConfigFilesWritten)]).harmless_message("cloud-init skips the NodeConfig, which is normal on AL2023, where nodeadm reads it")
        .caught_by(Rule::WrongFormat).documented_at(CLOUD_INIT),
    cause(Bootstrapped, r"Exec format error\. Missing #! in script")
        .says("a script part has no shebang on its first line, so it did not run", "make #!/bin/bash the script's first line")
        .harmless_if(&[OnAl2023, After(Bootstrapped)]).harmless_message("a script with no shebang did not run, which does not keep this node from joining").suspect_keys(&[Key::ExtraParts]).documented_at(CLOUD_INIT),
    cause(Bootstrapped, r"Failed loading yaml blob|Failed at merging in cloud config part")
        .says_in_parts("a #cloud-config part is not YAML, so cloud-init skipped that whole part", RUN_CHECK)
        .harmless_if(&[OnAl2023]).harmless_message("a #cloud-config part is not YAML and was skipped, which does not keep this node from joining").caught_by(Rule::Syntax).suspect_keys(&[Key::ExtraParts]).documented_at(CLOUD_INIT),
    cause(Bootstrapped, r"No cluster found for name: (?<subject>[\w-]+)")
        .says("this region has no cluster named ${subject}", "correct the cluster name, or launch the node in the cluster's region").suspect_keys(&[Key::ClusterName]).documented_at(BOOTSTRAP_SH),
    cause(Bootstrapped, r"not authorized to perform: eks:DescribeCluster")
        .says("the node's role lacks the permission eks:DescribeCluster, which bootstrap.sh needs to look the cluster up", "attach AmazonEKSWorkerNodePolicy, or pass --apiserver-endpoint and --b64-cluster-ca").documented_at(BOOTSTRAP_SH),
    cause(Bootstrapped, r#"(Connect timeout on|Could not connect to the) endpoint URL: .?https://eks\."#)
        .says("bootstrap.sh cannot reach the EKS API to look the cluster up", "pass --apiserver-endpoint and --b64-cluster-ca, or give the subnet a route or a VPC endpoint to EKS").documented_at(USER_GUIDE),
    cause(Bootstrapped, r"Exhausted retries while describing cluster")
        .says("bootstrap.sh could not look the cluster up, and the AWS CLI's error earlier in the log says why", "check the cluster name and the region, or pass --apiserver-endpoint and --b64-cluster-ca").suspect_keys(&[Key::ClusterName]).documented_at(BOOTSTRAP_SH),
    cause(Bootstrapped, r"failed to retrieve PrivateDnsName after")
        .says("the node cannot get its private DNS name from the EC2 API", "give the subnet a route or a VPC endpoint to EC2, allow ec2:DescribeInstances in the node's role, and turn on DNS hostnames in the VPC").documented_at(BOOTSTRAP_SH),
    cause(Bootstrapped, r"\[eks-bootstrap\] ERROR: (?<detail>.*)")
        .says("bootstrap.sh refused its arguments: ${detail}", "correct the call of bootstrap.sh").caught_by(Rule::InvalidArgument).suspect_keys(&[Key::BootstrapArgs]).documented_at(BOOTSTRAP_SH),
    harmless(r"PrivateDnsName is not available, waiting|was set but will be ignored", "bootstrap.sh continues after this warning", BOOTSTRAP_SH),
    symptom(Registered, r"nodesmith: wait-for-node failed").says("the node did not join in time, so the commands that run after it joins (`post`) did not run", READ_THE_JOURNAL).documented_at(NODESMITH_SCRIPTS),
    cause(Bootstrapped, r"nodesmith: (?<script>pre[\w-]*) failed with status 124")
        .says_in_parts("the script `${script}` ran out of time, so the node is kept from joining", static_message!(["read the file named in the quoted log line to see what the script was waiting for, or raise ", Key::PreTimeout]))
        .harmless_message("the script `${script}` ran out of time, but the boot continued").suspect_keys(&[Key::PreTimeout]).documented_at(NODESMITH_SCRIPTS),
    cause(Bootstrapped, r"nodesmith: (?<script>pre[\w-]*) failed with status (?<status>-?\d+)(?<at_line> at line (?<line>\d+))?")
        .says("the script `${script}` failed with status ${status}${at_line}, so the node is kept from joining", "correct the command that failed; its output is on the node, in the file named in the quoted log line")
        .harmless_message("the script `${script}` failed with status ${status}${at_line}, but the boot continued").suspect_keys(&[Key::Setup]).documented_at(NODESMITH_SCRIPTS),
    cause(Ready, r"nodesmith: (?<script>[\w-]+) failed with status (?<status>-?\d+)(?<at_line> at line (?<line>\d+))?").role(SignatureRole::NonBlockingFailure)
        .says("the script `${script}` failed with status ${status}${at_line}, so any later commands in that script did not run", "correct the command that failed; its output is on the node, in the file named in the quoted log line").suspect_keys(&[Key::Setup]).documented_at(NODESMITH_SCRIPTS),
    cause(Ready, r"Boothooks script .* execution error").role(SignatureRole::NonBlockingFailure).explained_by_script_output()
        .says("a boothook failed, so any later commands in that boothook did not run (cloud-init still runs the other parts of the user data)", "fix the command that failed; the boothook's output is in /var/log/cloud-init.log or, with a newer cloud-init, in /var/log/cloud-init-output.log").suspect_keys(SCRIPT_KEYS).documented_at(CLOUD_INIT),
    cause(Bootstrapped, r"user_data\.py\[WARNING\]: (?<detail>.* for url: .*|Fetching from .*)")
        .says("cloud-init could not fetch a file or URL that the user data includes with #include, so that content did not run: ${detail}", "check that the included file or URL exists when the node boots, and that the node may read it").suspect_keys(&[Key::ExtraParts]).documented_at(CLOUD_INIT),
    cause(Bootstrapped, r"Giving up on (md from|waiting for the metadata)|Used fallback datasource")
        .says("cloud-init cannot reach the instance metadata service, so it got no user data", "turn the metadata endpoint on in the launch template; if you require IMDSv2, check that the AMI's cloud-init is new enough to support it").documented_at(CLOUD_INIT),
    cause(Bootstrapped, r"Failed to run module scripts.user|Failed running /var/lib/cloud/instance/scripts/|Exited with error on line \d+|Runparts: \d+ failures").role(SignatureRole::FailedScript).explained_by_script_output()
        .says("a script of the user data failed, and the bootstrap did not finish", "fix the command that failed; if it can fail on a busy lock or a network error, make the script retry the command. The script's whole output is in /var/log/cloud-init-output.log")
        .harmless_if(&[OnAl2023, After(Bootstrapped)]).harmless_message("a script of the user data failed, so its later commands did not run; the bootstrap does not depend on that script").suspect_keys(SCRIPT_KEYS).documented_at(CLOUD_INIT),
];
