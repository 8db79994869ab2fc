//! The effect of replacing a whole export of ours by a newer one.

use super::{Differences, Verdict, differences};
use crate::eks::Target;
use crate::eks::scaffolding::FOLDER;
use crate::eks::tools::updates::Aspect;
use crate::export::Export;
use crate::read::{self, Group, Reader, Reading};

/// What applying `export` does to the nodes that were made from `earlier`, which differs.
pub fn between_exports(earlier: &str, export: &Export) -> Verdict {
    let manager = export.manager();
    let user_data = || Differences::from([(Aspect::UserData, String::new())]);
    if earlier.trim().is_empty() && !export.target().is_raw() {
        return Verdict::created();
    }
    if export.target().is_raw() {
        let decoded = |text: &str| read::text_of(text.as_bytes()).unwrap_or_default();
        let is_the_same =
            export.target() == Target::UserDataBase64 && decoded(earlier) == decoded(&export.text);
        return Verdict::of(manager, &if is_the_same { Differences::new() } else { user_data() });
    }
    let [old, new] = [earlier, &export.text].map(SplitExport::of);
    let of_scripts = if old.scripts == new.scripts { Differences::new() } else { user_data() };
    if old.frame == new.frame {
        return Verdict::of(manager, &of_scripts);
    }
    between_groups([&old.frame, &new.frame], export, &of_scripts)
}

/// `known` is what differs in a part that the two texts leave out.
fn between_groups(texts: [&str; 2], export: &Export, known: &Differences) -> Verdict {
    let manager = export.manager();
    match texts.map(|text| first_group(text, export)) {
        [Some(old), Some(new)] if old.tool != new.tool => {
            Verdict::of(manager, &[(Aspect::Identity, "the tool".to_owned())].into())
        }
        [Some(old), Some(new)] => Verdict::of(manager, &(&differences(&old, &new) | known)),
        _ => {
            let effect = manager.effect_of(Aspect::UserData);
            let reason = format!(
                "The file holds no group to compare with. If its user data differs, {}.",
                manager.fate(effect)
            );
            Verdict { effect, reason }
        }
    }
}

/// An export, taken apart so that its scripts are compared as text. They are most of it, and slow
/// to read as Terraform or YAML, and what a fleet changes most often.
#[derive(Default)]
struct SplitExport<'a> {
    /// The lines of the files that the user data writes to our folder.
    scripts: Vec<&'a str>,
    /// The export without those, but for any in which the tool may fill something in.
    frame: String,
}

impl<'a> SplitExport<'a> {
    fn of(export: &'a str) -> Self {
        let (mut split, mut open) = (Self::default(), None);
        for line in export.split_inclusive('\n') {
            let in_a_script = open.and_then(|(indent, marker)| {
                let line = line.strip_prefix(indent).unwrap_or(line);
                (line.strip_suffix('\n') != Some(marker)).then_some(line)
            });
            if in_a_script.is_none() {
                open = opened_file(line);
                split.scripts.extend(open.map(|_| line.trim_start()));
            }
            split.scripts.extend(in_a_script);
            if in_a_script.is_none() || line.contains("${") || line.contains("%{") {
                split.frame += line;
            }
        }
        split
    }
}

/// The indent of the line and the marker of its heredoc, if it starts a file in our folder.
fn opened_file(line: &str) -> Option<(&str, &str)> {
    let (indent, command) = line.split_at(line.len() - line.trim_start_matches(' ').len());
    let (_, marker) = command.strip_prefix("cat >")?.strip_prefix(FOLDER)?.split_once(" <<'")?;
    Some((indent, marker.strip_suffix("'\n")?))
}

fn first_group(text: &str, export: &Export) -> Option<Group> {
    let text =
        if export.preset.export.fragment { in_a_group(text, export) } else { text.to_owned() };
    let name = format!("export.{}", export.target().extension());
    let hints = read::Hints { os: Some(export.preset.os), ..read::Hints::default() };
    match Reader::new(hints).read(&name, None, text.as_bytes()).ok()? {
        Reading::Groups(contents) => contents.groups.into_iter().next(),
        Reading::Preset(_) => None,
    }
}

/// A fragment inside the least that makes a reader take it for a group.
fn in_a_group(fragment: &str, export: &Export) -> String {
    let (image, is_managed) = (export.preset.image(), export.preset.mode.is_managed_group());
    let in_yaml = |start: String, depth: usize| {
        fragment.lines().fold(start, |all, line| format!("{all}\n{}{line}", " ".repeat(depth)))
            + "\n"
    };
    let in_module =
        |source: &str| format!("module \"group\" {{\nsource = \"{source}\"\n{fragment}}}\n");
    match export.target() {
        Target::Eksctl => {
            let (list, family) = (
                if is_managed { "managedNodeGroups" } else { "nodeGroups" },
                image.eksctl_family(),
            );
            in_yaml(
                format!(
                    "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n{list}:\n- amiFamily: {family}"
                ),
                2,
            )
        }
        Target::Karpenter => in_yaml(
            format!(
                "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nspec:\n  amiFamily: {}",
                image.karpenter_family()
            ),
            2,
        ),
        Target::InstanceManager => {
            let provisioner = if is_managed { "eks-managed" } else { "eks" };
            in_yaml(
                format!(
                    "apiVersion: instancemgr.keikoproj.io/v1alpha1\nkind: InstanceGroup\nspec:\n  provisioner: {provisioner}\n  {provisioner}:\n    configuration:"
                ),
                6,
            )
        }
        Target::TerraformAwsEks if is_managed => {
            in_module("terraform-aws-modules/eks/aws//modules/eks-managed-node-group")
        }
        Target::TerraformAwsEks => {
            in_module("terraform-aws-modules/eks/aws//modules/self-managed-node-group")
        }
        Target::Cloudposse => in_module("cloudposse/eks-node-group/aws"),
        Target::Terraform => format!(
            "resource \"aws_launch_template\" \"group\" {{\n{fragment}}}\n\
             resource \"aws_eks_node_group\" \"group\" {{\nlaunch_template {{ id = aws_launch_template.group.id }}\n}}\n"
        ),
        _ => fragment.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eks::Os;
    use crate::export::export;
    use crate::export::tests::{cells, complete, with};
    use crate::preset::Key;

    /// With a heredoc, a blank line and what looks like a hole.
    const SCRIPT: &str = "cat >/etc/motd <<'EOF'\n\n  ${HOME}\nEOF\ndate\n";

    #[test]
    fn comparing_scripts_as_text_gives_the_verdict_of_reading_them() {
        let with_more_blanks = SCRIPT.replace("date", " date");
        let changes: [&[(Key, &str)]; 6] = [
            &[(Key::Pre, &with_more_blanks)],
            &[(Key::Pre, &SCRIPT.replace("HOME", "USER"))],
            &[(Key::Pre, "id\n"), (Key::Post, SCRIPT)],
            &[(Key::Labels, "team=data")],
            &[(Key::ClusterName, "other")],
            &[(Key::Pre, "id\n"), (Key::InstanceTypes, "c7i.large")],
        ];
        let mut taken_apart = 0;
        for cell in cells().filter(|(os, _)| matches!(os, Os::Al2023 | Os::Al2)) {
            for &target in Target::ALL.iter().filter(|target| !target.is_raw()) {
                let first = with(&complete(cell, target), &[(Key::Pre, SCRIPT), (Key::Post, "id")]);
                let earlier = export(&first).text;
                taken_apart += usize::from(SplitExport::of(&earlier).frame.len() < earlier.len());
                for change in changes {
                    let later = export(&with(&first, change));
                    if !later.has_errors() && later.text != earlier {
                        let read = between_groups([&earlier, &later.text], &later, &[].into());
                        assert_eq!(between_exports(&earlier, &later), read, "{cell:?} {target}");
                    }
                }
            }
        }
        assert!(taken_apart > 30, "{taken_apart}");
    }

    #[test]
    fn a_line_that_the_tool_fills_in_is_still_read() {
        let split =
            SplitExport::of("a\n  cat >/var/lib/nodesmith/run <<'E'\n  b\n  ${var.c}\n  E\nd\n");
        assert_eq!(split.frame, "a\n  cat >/var/lib/nodesmith/run <<'E'\n  ${var.c}\n  E\nd\n");
        assert_eq!(split.scripts[1..], ["b\n", "${var.c}\n"]);
    }
}
