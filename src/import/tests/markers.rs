//! Puts a unique word, a marker, into every value of a generated input, and finds each in the
//! preset.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{imported, migrated};
use crate::eks::Os;
use crate::preset::{Document, PresetOrigin};
use crate::read::Hints;

/// In a template each `@` becomes a marker, and each line `<NAME>` some lines of that pool.
const TEMPLATES: [&str; 12] = [
    "#!/bin/bash\n<SHELL>\n<CALL>\n<SHELL>\n",
    "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"b\"\nX-Note: @\n\n@\n--b\n\
     Content-Type: text/x-shellscript\nContent-Disposition: attachment; filename=\"cfn-init.sh\"\n\n\
     #!/bin/bash\n<SHELL>\n--b\nContent-Type: text/cloud-config\nMerge-Type: @\n\n# @\n<CLOUD_CONFIG>\n\
     --b\nContent-Type: text/x-include-url\n\nhttps://example.com/@\n--b\n\
     Content-Type: text/x-shellscript\nContent-Disposition: attachment; filename=\"bootcmd\"\n\n\
     #!/bin/bash\n<SHELL>\n<CALL>\n--b--\n@\n",
    "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"b\"\n\n--b\n\
     Content-Type: application/node.eks.aws\n\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n\
     metadata: {name: @}\nspec:\n  <NODE_CONFIG>\n--b\nContent-Type: application/node.eks.aws\n\n\
     apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  <NODE_CONFIG>\n--b\n\
     Content-Type: text/x-shellscript\n\n#!/bin/bash\n<SHELL>\nA=@ nodeadm init && touch /@\n--b--\n",
    "# @\n<SETTINGS>\n[settings.kubernetes]\ncluster-name = \"@\" # @\n",
    "@\n<powershell>\n<POWERSHELL>\n& 'Start-EKSBootstrap.ps1' -EKSClusterName @ -KubeletExtraArgs '--node-labels=@=@' *> C:\\@\n\
     <POWERSHELL>\n</powershell>\n<powershellArguments>-@</powershellArguments>\n",
    "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: @, region: eu-west-1}\n\
     nodeGroups:\n  - name: @\n    amiFamily: AmazonLinux2\n    <EKSCTL>\n    overrideBootstrapCommand: |\n      \
     <SHELL>\n      <CALL>\n      <SHELL>\n",
    "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: @, region: eu-west-1}\n\
     managedNodeGroups:\n  - name: @\n    <EKSCTL>\n",
    "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: @}\nspec:\n  amiFamily: AL2\n  \
     amiSelectorTerms: [{name: @}]\n  role: @\n  tags: {@: @}\n  subnetSelectorTerms: [{tags: {@: @}}]\n  \
     userData: |\n    #!/bin/bash\n    <SHELL>\n",
    "module \"eks\" {\nsource = \"terraform-aws-modules/eks/aws//modules/self-managed-node-group\"\n\
     version = \"~> 20.0\"\nami_type = \"AL2_x86_64\"\ncluster_name = var.@\n<MODULE>\n\
     pre_bootstrap_user_data = <<-EOT\n<SHELL>\necho ${var.@} '${local.@}'\nEOT\n\
     post_bootstrap_user_data = <<-EOT\n<SHELL>\nEOT\n}\n",
    "resource \"aws_launch_template\" \"nodes\" {\nimage_id = var.@\nkey_name = \"@\"\n\
     block_device_mappings {\ndevice_name = \"/dev/@\"\n}\nuser_data = base64encode(<<-EOT\n\
     #!/bin/bash\n<SHELL>\n<CALL>\nEOT\n)\n}\n",
    "Resources:\n  Nodes:\n    Type: AWS::EC2::LaunchTemplate\n    Metadata:\n      AWS::CloudFormation::Init:\n        \
     config:\n          <INIT>\n    Properties:\n      LaunchTemplateData:\n        KeyName: @\n        UserData:\n          \
     Fn::Base64: |\n            #!/bin/bash\n            /opt/aws/bin/cfn-init --resource Nodes || touch /@\n            \
     <SHELL>\n            <CALL>\n",
    "apiVersion: instancemgr.keikoproj.io/v1alpha1\nkind: InstanceGroup\nmetadata: {name: @}\nspec:\n  \
     provisioner: eks\n  eks:\n    configuration:\n      keyPairName: @\n      bootstrapArguments: --@=@\n      userData:\n      \
     - stage: PreBootstrap\n        data: |\n          <SHELL>\n      - stage: PostBootstrap\n        data: |\n          \
     <SHELL>\n      - stage: PostBootstrap\n        data: {@: @}\n",
];

const SHELL: &[&str] = &[
    "touch /@ # @",
    "# @",
    "set -e # @",
    "export A@=@",
    "V@=@",
    "export HTTPS_PROXY=http://@:3128",
    "export no_proxy=@,.@",
    "export KUBELET_EXTRA_ARGS=--@=@",
    "source /etc/@",
    "exec >/var/log/@",
    "cd /@",
    "cat >/@ <<EOF\n@\nEOF",
    "if test -e /@; then export B@=@; fi",
    "f@() { echo @; }",
    "echo $(cat /@) | tee /@",
    "amazon-linux-extras install @",
];

const CALL: &[&str] = &[
    "/etc/eks/bootstrap.sh @ --kubelet-extra-args '--node-labels=k=@,k=@ --@=@ @'",
    "C@=@ /etc/eks/bootstrap.sh @ --pause-container-version @ --pause-container-version @ @",
    "/etc/eks/bootstrap.sh @ >/@ 2>&1",
    "/etc/eks/bootstrap.sh @ 2>/@",
    "LOG=/@\n/etc/eks/bootstrap.sh @ | tee $LOG",
    "/etc/eks/bootstrap.sh @ || echo @",
    "/etc/eks/bootstrap.sh @ || FAILED=@",
    "/etc/eks/bootstrap.sh @ && touch /@ # @",
    "env D@=@ /etc/eks/bootstrap.sh @",
    "bash -c '/etc/eks/bootstrap.sh @; touch /@'",
    "/etc/eks/bootstrap.sh @ --dns-cluster-ip $(cat /@) &",
    "N=@\n/etc/eks/bootstrap.sh $N \\\n  --apiserver-endpoint https://@",
];

const CLOUD_CONFIG: &[&str] = &[
    "runcmd: # @\n  - touch /@\n  # @\n  - echo @: @\n  - [touch, /@]\n  - [echo, @: @]\n  - |\n    touch /@",
    "bootcmd:\n  - touch /@\n  - echo @: @",
    "packages: [@]",
    "runcmd_@: @",
];

const NODE_CONFIG: &[&str] = &[
    "cluster:\n  name: @ # @\n  @: @",
    "kubelet:\n  config:\n    clusterDomain: @\n    @: [@]\n  flags:\n    - --node-labels=k=@\n    - --@=@: @\n    - @",
    "containerd:\n  config: |\n    # @\n    root = \"/@\"",
    "instance:\n  localStorage:\n    strategy: {@: @}",
    "# @",
];

const SETTINGS: &[&str] = &[
    "[@]\n@ = \"@\"",
    "[settings.kubernetes.node-labels]\n@ = \"@\"",
    "[settings.kubernetes.node-taints]\n@ = [\"@:NoSchedule\"]\n@ = { @ = \"@\" }",
    "[settings.host-containers.@]\n# @\nsource = \"@\"",
];

const POWERSHELL: &[&str] = &[
    "Write-Host @ # @",
    "$env:E@ = '@'",
    "$v@ = '@'",
    "$ErrorActionPreference = 'Stop'; Write-Host @",
];

const EKSCTL: &[&str] = &[
    "preBootstrapCommands:\n  - touch /@\n  - echo @: @\n  - [@, @]",
    "labels: {@: @, @: [@]}",
    "taints: [{key: @, value: @, effect: NoSchedule}]",
    "ssh: {publicKeyName: @}",
    "volumeType: @",
    "subnets: [@]",
    "kubeletExtraConfig: {@: @}",
    "iam: {attachPolicyARNs: [@]}",
];

const MODULE: &[&str] = &[
    "min_size = var.@",
    "tags = { @ = \"@\", @ = var.@ }",
    "subnet_ids = module.@.ids",
    "key_name = \"@\"",
    "bootstrap_extra_args = \"--kubelet-extra-args '--@=@'\"",
    "bootstrap_extra_arg = \"@\"",
];

const INIT: &[&str] = &[
    "commands:\n  @:\n    command: sed -i s/@/@/ /etc/eks/bootstrap.sh\n    cwd: /@\n    files: @\n  \
     z@:\n    command: /etc/eks/bootstrap.sh @\n    env: {@: @}",
    "packages:\n  yum:\n    @: [@, @]",
    "files:\n  /@:\n    content: |\n      @\n    @: @",
    "@: {@: @}",
];

/// Returns the sample lines that may replace a template's placeholder, such as `<SHELL>`. Returns
/// `None` if `name` is not a placeholder.
fn pool(name: &str) -> Option<&'static [&'static str]> {
    Some(match name {
        "<SHELL>" => SHELL,
        "<CALL>" => CALL,
        "<CLOUD_CONFIG>" => CLOUD_CONFIG,
        "<NODE_CONFIG>" => NODE_CONFIG,
        "<SETTINGS>" => SETTINGS,
        "<POWERSHELL>" => POWERSHELL,
        "<EKSCTL>" => EKSCTL,
        "<MODULE>" => MODULE,
        "<INIT>" => INIT,
        _ => return None,
    })
}

/// Replaces each placeholder line of the template, such as `<SHELL>`, with sample lines from its
/// pool. Each placeholder uses the next random number in `choices`: its remainder picks one sample,
/// and its higher bits add more. `<CALL>` gets exactly one.
fn fill(template: &str, choices: &[u32]) -> String {
    let mut text = String::new();
    let mut choices = choices.iter().cycle();
    for line in template.lines() {
        let Some(entries) = pool(line.trim()) else {
            text += &format!("{line}\n");
            continue;
        };

        let indent = &line[..line.len() - line.trim_start().len()];
        let choice = *choices.next().unwrap() as usize;
        for (position, entry) in entries.iter().enumerate() {
            let is_first_pick = position == choice % entries.len();
            let has_its_bit_set = (choice >> 8 >> position) & 1 == 1;
            if is_first_pick || (has_its_bit_set && line.trim() != "<CALL>") {
                text.extend(entry.lines().map(|line| format!("{indent}{line}\n")));
            }
        }
    }
    text
}

/// Replaces each `@` with a unique word: `mark0x`, `mark1x`, and so on. Returns the new text, and
/// those words.
fn with_markers(text: &str) -> (String, Vec<String>) {
    let mut marked = text.to_owned();
    let mut markers = Vec::new();
    for number in 0..text.matches('@').count() {
        let marker = format!("mark{number}x");
        marked = marked.replacen('@', &marker, 1);
        markers.push(marker);
    }
    (marked, markers)
}

proptest! {
    #![proptest_config(Config {
        cases: 12,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    })]

    /// Every value of the input is a unique word. Each has to appear in the preset, as a value or
    /// in a comment, or else the import dropped it silently.
    #[test]
    fn no_value_of_a_generated_input_is_lost(choices in prop::collection::vec(any::<u32>(), 6)) {
        for template in TEMPLATES {
            let (text, markers) = with_markers(&fill(template, &choices));
            let mut results = vec![imported(&text, Hints::default())];
            if template.starts_with("#!") {
                results.extend([Os::Al2023, Os::Bottlerocket].map(|os| migrated(&text, os)));
            }

            for result in results {
                let preset = result.document.to_string();
                prop_assert!(Document::parse(&preset, PresetOrigin::default()).is_ok(), "{preset}");
                let lost: Vec<_> =
                    markers.iter().filter(|marker| !preset.contains(*marker)).collect();
                prop_assert!(lost.is_empty(), "lost {lost:?} of\n{text}\nin\n{preset}");
            }
        }
    }
}
