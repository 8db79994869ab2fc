//! The bound on the work that one file can cause, and the finding when a limit cuts a file short.
//!
//! A small file can stand for a great deal of text: locals double each other, and many groups
//! share one script.

use std::cell::Cell;

use super::{NodeGroup, UserData};
use crate::eks::Target;
use crate::finding::{Finding, Rule};
use crate::syntax::source::Place;

const LIMIT_IN_MIB: usize = 96;

/// A step that copies no text still costs this many bytes, so that a loop of such steps ends too.
pub const STEP_COST: usize = 256;

/// Counts the bytes of the values that a reader has worked out.
#[derive(Default)]
pub struct Budget {
    spent: Cell<usize>,
}

impl Budget {
    /// Charges `bytes` to the budget, and returns `false` if it is now used up. It then stays used
    /// up.
    pub fn try_spend(&self, bytes: usize) -> bool {
        self.spent.update(|spent| spent.saturating_add(bytes));
        !self.is_used_up()
    }

    pub fn is_used_up(&self) -> bool {
        self.spent.get() >= LIMIT_IN_MIB * 1024 * 1024
    }

    /// Returns the warning that the budget is used up, or `None` while some of it is left.
    pub fn warning_if_used_up(&self, at: Option<Place>) -> Option<Finding> {
        if !self.is_used_up() {
            return None;
        }
        let limit = format!("the values in this file expand to more than {LIMIT_IN_MIB} MiB");
        Some(limit_warning(&limit, "the rest of the file is", at))
    }

    /// If the budget is used up, returns a placeholder group that represents all the groups not yet
    /// read, and carries the warning about the limit.
    pub fn placeholder_if_used_up(&self, tool: Target, at: Option<Place>) -> Option<NodeGroup> {
        let findings = vec![self.warning_if_used_up(at.clone())?];
        let user_data = UserData::unknown("the remaining node groups", at.clone());
        Some(NodeGroup {
            findings,
            user_data,
            ..NodeGroup::new(tool, "", at)
        })
    }
}

/// Builds the warning "{limit}, so {unread} not checked". `unread` names what was skipped and ends
/// in its verb, as in "the rest of the file is".
pub fn limit_warning(limit: &str, unread: &str, at: Option<Place>) -> Finding {
    Finding::warning(
        Rule::NotChecked,
        format!("{limit}, so {unread} not checked"),
    )
    .help(
        "split the file into smaller ones, or check the user data of the deployed launch template",
    )
    .at_place(at)
}

#[cfg(test)]
mod tests {
    use crate::check::tests::contents;
    use crate::finding::{Rule, Severity};
    use crate::read::{Completeness, Contents, Hints};

    const MODULE: &str = "module \"a\" {\nsource = \"terraform-aws-modules/eks/aws\"\n";
    const CLASS: &str =
        "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: c}\n";

    fn read(text: &str) -> Contents {
        contents("file", text.as_bytes(), Hints::default())
    }

    /// Joins `count` lines, each made from its number.
    fn numbered_lines(count: usize, line: impl Fn(usize) -> String) -> String {
        (0..count).map(line).collect()
    }

    /// Says whether the file or one of its groups has a warning or an error of this rule.
    fn reports(contents: &Contents, rule: Rule) -> bool {
        let group_findings = contents.groups.iter().flat_map(|group| &group.findings);
        let mut findings = contents.findings.iter().chain(group_findings);
        findings.any(|finding| finding.rule == rule && finding.severity != Severity::Note)
    }

    /// Returns Terraform with these locals, and one group that is named by the local `l{last}`.
    fn named_by_a_local(locals: &str, last: usize) -> String {
        format!(
            "locals {{\nl0 = \"x\"\n{locals}}}\n{MODULE}eks_managed_node_groups = {{ a = {{ name = local.l{last} }} }}\n}}\n"
        )
    }

    /// Returns YAML for `count` Karpenter NodePools, which all use the EC2NodeClass in [`CLASS`].
    fn pools(count: usize) -> String {
        let spec = "{template: {spec: {nodeClassRef: {name: c}}}}";
        numbered_lines(count, |n| {
            format!(
                "---\napiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {{name: p{n}}}\nspec: {spec}\n"
            )
        })
    }

    /// Returns a CloudFormation template with this cfn-init metadata, and `script` in its user
    /// data.
    fn with_init(init: &str, script: &str) -> String {
        format!(
            "Resources:\n  T:\n    Type: AWS::EC2::LaunchTemplate\n    Metadata: {{AWS::CloudFormation::Init: {{{init}}}}}\n    Properties: {{LaunchTemplateData: {{UserData: {{Fn::Base64: \"#!/bin/bash\\n{script}/etc/eks/bootstrap.sh a\"}}}}}}\n"
        )
    }

    #[test]
    fn every_group_of_a_long_file_is_read() {
        let entries = numbered_lines(300, |n| format!("g{n} = {{}}\n"));
        let holder =
            "Type: AWS::EC2::LaunchTemplate, Properties: {LaunchTemplateData: {ImageId: eks}}";
        let files = [
            format!("{MODULE}eks_managed_node_groups = {{\n{entries}}}\n}}\n"),
            format!("resource \"aws_eks_node_group\" \"a\" {{\nfor_each = {{\n{entries}}}\n}}\n"),
            numbered_lines(300, |n| {
                format!(
                    "resource \"aws_launch_template\" \"t{n}\" {{\nuser_data = base64encode(\"#!/bin/bash\\n/etc/eks/bootstrap.sh a\")\n}}\n"
                )
            }),
            "Resources:\n".to_owned() + &numbered_lines(300, |n| format!("  T{n}: {{{holder}}}\n")),
            format!("{CLASS}spec: {{amiFamily: AL2023}}\n{}", pools(300)),
        ];
        for file in files {
            let contents = read(&file);
            assert_eq!(contents.groups.len(), 300, "{}", &file[..80]);
            assert!(!reports(&contents, Rule::NotChecked));
        }
    }

    #[test]
    fn every_key_of_an_eksctl_group_is_read() {
        let keys = numbered_lines(300, |n| format!("    key{n}: 1\n"));
        let file = format!(
            // The misspelt `lables` comes after 300 other keys, so it is found only if all are
            // read.
            "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nnodeGroups:\n  - name: a\n{keys}    lables: {{}}\n"
        );
        assert!(reports(&read(&file), Rule::UnknownKey));
    }

    #[test]
    fn every_call_and_command_of_cfn_init_is_read() {
        let commands = numbered_lines(300, |n| format!("c{n:03}: {{command: date}},"));
        let calls = "cfn-init -r T\\n".repeat(20);
        let contents = read(&with_init(
            &format!("config: {{commands: {{{commands}}}}}"),
            &calls,
        ));
        assert_eq!(contents.groups[0].cfn_init_runs.len(), 20);
        assert!(contents.groups[0].user_data.pieces.len() > 20 * 300);
        assert!(!reports(&contents, Rule::NotChecked));
    }

    #[test]
    fn oversized_user_data_is_recognised_as_eks_and_reported_as_partly_checked() {
        // Both sizes are over the 256 KiB of user data that nodesmith checks.
        for comment_length in [300 << 10, 1100 << 10] {
            let script = format!(
                "#!/bin/bash\n{}\n/etc/eks/bootstrap.sh a\n",
                "#".repeat(comment_length)
            );
            let contents = read(&script);
            assert!(
                contents.is_for_eks && contents.groups[0].completeness() == Completeness::Partial,
                "{comment_length}"
            );
        }
    }

    #[test]
    fn hitting_a_work_limit_gives_a_not_checked_warning() {
        // Each file expands without bound or nests too deeply: locals that double, a long chain of
        // locals, a cyclic config set, config sets that double, a huge join, and a large class that
        // 1000 NodePools share.
        let doubling = numbered_lines(40, |n| {
            format!("l{} = \"${{local.l{n}}}${{local.l{n}}}\"\n", n + 1)
        });
        let chain = numbered_lines(80, |n| format!("l{} = local.l{n}\n", n + 1));
        let sets = numbered_lines(20, |n| {
            format!("s{n}: [{{ConfigSet: s{0}}}, {{ConfigSet: s{0}}}],", n + 1)
        });
        let long = "x".repeat(200_000);
        let items = "a,".repeat(1000);

        let files = [
            named_by_a_local(&doubling, 40),
            named_by_a_local(&chain, 80),
            with_init("configSets: {a: [{ConfigSet: a}]}", "cfn-init -r T -c a\\n"),
            with_init(
                &format!("configSets: {{{sets} s20: [c]}}, c: {{}}"),
                "cfn-init -r T -c s0\\n",
            ),
            with_init(
                &format!("config: {{Fn::Join: [{long}, [{items}]]}}"),
                "cfn-init -r T\\n",
            ),
            format!(
                "{CLASS}spec: {{amiFamily: AL2023, tags: {{a: {long}}}}}\n{}",
                pools(1000)
            ),
        ];
        for (number, file) in files.iter().enumerate() {
            let contents = read(file);
            assert!(
                contents.is_for_eks && reports(&contents, Rule::NotChecked),
                "file {number}"
            );
        }
    }
}
