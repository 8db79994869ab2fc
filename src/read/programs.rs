//! Programs that make node groups. Only running one shows what it makes, so it is listed and not judged.

use std::path::Path;
use std::sync::Arc;

use super::coverage::PIPE_THE_TEMPLATE;
use super::group::Unread;
use super::{Contents, NodeGroup};
use crate::syntax::source::SourceFile;

const EXTENSIONS: [&str; 11] = [
    "ts",
    "js",
    "mjs",
    "py",
    "go",
    "java",
    "cs",
    "rb",
    "jsonnet",
    "libsonnet",
    "cue",
];

/// What a program says when it makes a group, or its user data.
#[rustfmt::skip]
const MARKS: [&str; 17] = [
    "/etc/eks/bootstrap.sh", "node.eks.aws/", "eksctl.io/v", "karpenter.k8s.aws/v", "odegroupCapacity(", "odegroup_capacity(",
    "utoScalingGroupCapacity(", "auto_scaling_group_capacity(", "ManagedNodeGroup(", "NodeGroupV2(", "eks.NodeGroup(",
    "eks.NewNodeGroup(", "eks.Nodegroup(", "CfnNodegroup(", "EksNodeGroup(", "[settings.kubernetes]", "managedNodeGroups:",
];

/// A word that tells the tool, the tool's id, and what to pipe in. The first that fits is taken.
#[rustfmt::skip]
const TOOLS: [(&str, &str, &str); 6] = [
    ("cdktf", "cdktf", "run `cdktf synth`, and check the cdk.tf.json that it writes"),
    ("aws-cdk", "cdk", "pipe in `cdk synth`"),
    ("aws_cdk", "cdk", "pipe in `cdk synth`"),
    ("awscdk", "cdk", "pipe in `cdk synth`"),
    ("pulumi", "pulumi", PIPE_THE_TEMPLATE),
    ("sonnet", "jsonnet", "pipe in the output of `jsonnet`"),
];

pub fn is_a_program(name: &str) -> bool {
    Path::new(name)
        .extension()
        .is_some_and(|own| EXTENSIONS.iter().any(|known| own == *known))
}

/// A test or a declaration of types makes no nodes.
pub fn makes_nothing(name: &str) -> bool {
    ["_test.", ".test.", ".spec.", ".d.ts", "zz_generated"]
        .iter()
        .any(|mark| name.contains(mark))
}

pub fn first_mention(text: &str) -> Option<usize> {
    MARKS.iter().filter_map(|mark| text.find(mark)).min()
}

pub fn read(file: &Arc<SourceFile>) -> Contents {
    let is_its = |(word, ..): &&(&str, _, _)| file.text.contains(word) || file.name.ends_with(word);
    let (_, maker, help) =
        *TOOLS
            .iter()
            .find(is_its)
            .unwrap_or(&("", "program", PIPE_THE_TEMPLATE));
    let group = |offset| {
        let reason =
            "this program seems to make EKS nodes, and nodesmith runs no program".to_owned();
        NodeGroup::unread("", Some(file.at(offset)), maker, Unread { reason, help })
    };
    let groups = Vec::from_iter(first_mention(&file.text).map(group));
    Contents {
        is_for_eks: !groups.is_empty(),
        groups,
        ..Contents::default()
    }
}
