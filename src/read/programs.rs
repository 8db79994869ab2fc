//! Programs that make node groups. Only running one shows what it makes, so it is listed and not
//! judged.

use std::path::Path;
use std::sync::Arc;

use super::coverage::PIPE_THE_TEMPLATE;
use super::group::UnreadReason;
use super::{Contents, NodeGroup};
use crate::syntax::source::SourceFile;

/// The general languages come first, and then those that exist to generate configuration.
#[rustfmt::skip]
const EXTENSIONS: [&str; 24] = [
    "ts", "mts", "js", "mjs", "cjs", "py", "go", "java", "kt", "scala", "groovy", "cs", "fs", "rb", "php",
    "jsonnet", "libsonnet", "cue", "k", "pkl", "dhall", "ncl", "nix", "star",
];

/// A program that makes a group, or its user data, has one of these in its text.
/// Some leave out their first letter, to match it in either case.
#[rustfmt::skip]
const MARKS: [&str; 17] = [
    "/etc/eks/bootstrap.sh", "node.eks.aws/", "eksctl.io/v", "karpenter.k8s.aws/v", "odegroupCapacity(", "odegroup_capacity(",
    "utoScalingGroupCapacity(", "auto_scaling_group_capacity(", "ManagedNodeGroup(", "NodeGroupV2(", "eks.NodeGroup(",
    "eks.NewNodeGroup(", "eks.Nodegroup(", "CfnNodegroup(", "EksNodeGroup(", "[settings.kubernetes]", "managedNodeGroups:",
];

/// A tool whose node groups are written in a programming language.
struct ProgramTool {
    /// The program's text has this word in it, or its file name ends in it.
    keyword: &'static str,
    id: &'static str,
    /// The advice on what to give nodesmith in place of the program.
    help: &'static str,
}

/// The first tool that fits is taken.
#[rustfmt::skip]
const TOOLS: [ProgramTool; 6] = [
    ProgramTool { keyword: "cdktf", id: "cdktf", help: "run `cdktf synth`, and check the cdk.tf.json that it writes" },
    ProgramTool { keyword: "aws-cdk", id: "cdk", help: PIPE_CDK },
    ProgramTool { keyword: "aws_cdk", id: "cdk", help: PIPE_CDK },
    ProgramTool { keyword: "awscdk", id: "cdk", help: PIPE_CDK },
    ProgramTool { keyword: "pulumi", id: "pulumi", help: PIPE_THE_TEMPLATE },
    ProgramTool { keyword: "sonnet", id: "jsonnet", help: "pipe the output of `jsonnet` to `nodesmith check -`" },
];

const UNKNOWN_TOOL: ProgramTool = ProgramTool {
    keyword: "",
    id: "program",
    help: PIPE_THE_TEMPLATE,
};

const PIPE_CDK: &str = "pipe the output of `cdk synth` to `nodesmith check -`";

/// Says whether the file name has the extension of a programming language.
pub fn has_source_code_extension(name: &str) -> bool {
    Path::new(name)
        .extension()
        .is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

/// Says whether the file name is that of a test, a type declaration or generated code. Such source
/// files may mention node groups, but do not create any.
pub fn is_test_or_generated(name: &str) -> bool {
    ["_test.", ".test.", ".spec.", ".d.ts", "zz_generated"]
        .iter()
        .any(|mark| name.contains(mark))
}

/// Returns the offset at which a program first seems to make a node group or its user data.
pub fn first_mention(text: &str) -> Option<usize> {
    MARKS.iter().filter_map(|mark| text.find(mark)).min()
}

/// Handles source code such as CDK or Pulumi, which nodesmith cannot run. If it seems to create EKS
/// nodes, returns one placeholder group with advice on what to check in its place.
pub fn read(file: &Arc<SourceFile>) -> Contents {
    let Some(offset) = first_mention(&file.text) else {
        return Contents::default();
    };

    // A tool's `keyword` is a word in the code, such as `pulumi`, or the end of an extension, such
    // as that of `.jsonnet`.
    let tool = TOOLS
        .iter()
        .find(|tool| file.text.contains(tool.keyword) || file.name.ends_with(tool.keyword))
        .unwrap_or(&UNKNOWN_TOOL);
    let reason = "this program seems to create EKS nodes, but nodesmith does not run programs";
    let unread = UnreadReason {
        reason: reason.to_owned(),
        help: tool.help,
    };

    Contents {
        is_for_eks: true,
        groups: vec![NodeGroup::unread(
            "",
            Some(file.at(offset)),
            tool.id,
            unread,
        )],
        ..Contents::default()
    }
}
