//! What applying an export does, and the commands that apply it.

use super::Export;
use super::cloudformation::INLINE_LIMIT;
use crate::eks::{AmiMode, Target};
use crate::preset::{Key, Preset, Sizes};
use crate::syntax::shell::quote;
use crate::syntax::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApplyInstructions {
    /// What applying the export does, in one or two sentences.
    pub effect: String,
    /// The name to write the export under.
    pub file: String,
    /// The commands to run in a POSIX shell, in the file's folder. `...` stands for a value that
    /// only the operator has.
    pub commands: Vec<String>,
}

impl Export {
    /// Says what applying this export does, and gives the commands that apply it.
    pub fn apply_instructions(&self) -> ApplyInstructions {
        let file = format!("{}.{}", self.preset.group.name, self.target().extension());
        // An empty export or a fragment gets an explanation instead of commands.
        let (effect, commands) = match self.effect_without_a_command() {
            Some(effect) => (effect, Vec::new()),
            None => (self.effect_of_command(), self.commands(&file)),
        };
        ApplyInstructions {
            effect,
            file,
            commands,
        }
    }

    /// Tells the operator what to do with an export that is not applied by a shell command. Returns
    /// `None` if the export is none of these three kinds:
    ///
    /// 1. A fragment (some keys of a node group) that nodesmith merges into the user's file.
    /// 2. An empty export.
    /// 3. A fragment to paste by hand.
    fn effect_without_a_command(&self) -> Option<String> {
        let options = &self.preset.export;
        // Raw user data is always complete, so the `fragment` option means nothing for it.
        let is_fragment = options.is_fragment && !self.target().is_raw_user_data();

        if is_fragment
            && options.updates_group_in_existing_file()
            && let Some(destination) = &options.destination
        {
            let file = destination.file().display();
            return Some(format!(
                "Changes only this node group's keys in {file}. Before writing, nodesmith shows the changes and what they do to running nodes."
            ));
        }
        if self.is_blank() {
            return Some(self.why_blank().to_owned());
        }
        if is_fragment {
            return Some(self.effect_of_fragment());
        }
        None
    }

    /// Tells the operator that a fragment creates nothing, and where to paste it. The place is
    /// copied from the first sentence of the "Paste it ..." line in the export's header comment.
    fn effect_of_fragment(&self) -> String {
        let usage = self.header_line("Paste it ").unwrap_or("into your group.");
        let first_sentence = usage.split_inclusive(". ").next().unwrap_or(usage);
        let where_to_paste = first_sentence.trim_end();
        format!("This fragment creates nothing by itself. Paste it {where_to_paste}")
    }

    /// Returns true if the export has no content: only blank lines, an empty YAML map, or its
    /// header comment. In raw user data a `#` line is content.
    fn is_blank(&self) -> bool {
        let has_header = !self.target().is_raw_user_data();
        self.text.lines().all(|line| {
            let is_empty = matches!(line.trim(), "" | "{}");
            let is_header_comment = has_header && line.starts_with('#');
            is_empty || is_header_comment
        })
    }

    /// Returns the sentence that tells the operator why the export is empty.
    fn why_blank(&self) -> &'static str {
        if self.has_errors() {
            "There is nothing to apply until the errors are fixed."
        } else if self.target().is_raw_user_data() {
            "There is nothing to apply: these nodes need no user data, so leave the launch template's user data empty."
        } else {
            "There is nothing to paste: none of the preset's settings belongs in a fragment."
        }
    }

    /// Finds the line of the export's leading `#` comment that begins with `start`, and returns the
    /// rest of it. The last match is used, because the preset's free-text description comes earlier
    /// in the comment and could begin with the same words.
    fn header_line(&self, start: &str) -> Option<&str> {
        let header = self.text.lines().map_while(|line| line.strip_prefix('#'));
        header
            .filter_map(|line| line.trim_start().strip_prefix(start))
            .last()
    }

    /// Describes, for the operator, what applying the export creates, and what a later change to
    /// the user data does to running nodes.
    fn effect_of_command(&self) -> String {
        // The usual sentences describe a node group, which a single instance does not have.
        if self.target() == Target::Cloudformation && self.is_single_instance() {
            let template_and_role = self.template_and_role_in_words();
            return format!("Creates one instance{template_and_role}.");
        }

        let creation = self.what_the_command_creates();
        format!(
            "{creation}. If the user data changes later, {}.",
            self.fate_of_nodes()
        )
    }

    /// Returns a sentence, without its full stop, that says what applying the export creates. It
    /// does not cover a single CloudFormation instance.
    fn what_the_command_creates(&self) -> String {
        let group = &self.preset.group;
        let name = &group.name;
        let nodes = group_in_words(&self.preset);
        // The export creates an IAM role only if the preset does not name an existing one.
        let creates_role = group.role.is_none();
        let template_and_role = self.template_and_role_in_words();

        match self.target() {
            Target::UserData | Target::UserDataBase64 => {
                "The command creates a launch template that holds only this user data; no node starts until a node group uses that template".to_owned()
            }
            Target::Templatefile => {
                "This file creates nothing by itself: your launch template reads it with templatefile()".to_owned()
            }
            Target::Karpenter => format!(
                "Creates the EC2NodeClass and the NodePool {name}; Karpenter starts nodes only when pods need them"
            ),
            Target::InstanceManager => {
                let role = if creates_role { " and an IAM role" } else { "" };
                format!("Creates an InstanceGroup, from which instance-manager creates {nodes}{role}")
            }
            _ => format!("Creates {nodes}{template_and_role}"),
        }
    }

    /// Returns the end of a list of what the export creates: a launch template, and an IAM role
    /// unless the preset names an existing one.
    fn template_and_role_in_words(&self) -> &'static str {
        if self.preset.group.role.is_none() {
            ", a launch template and an IAM role"
        } else {
            " and a launch template"
        }
    }

    /// Returns true if the CloudFormation template creates one EC2 instance instead of a group. The
    /// single-instance option is ignored for a managed group.
    fn is_single_instance(&self) -> bool {
        self.preset.export.stack.is_single_instance && self.preset.mode == AmiMode::SelfManaged
    }

    /// Returns the shell commands that apply the export once it is saved as `file`.
    fn commands(&self, file: &str) -> Vec<String> {
        // The command would parse a name that starts with a dash as an option.
        let prefix = if file.starts_with('-') { "./" } else { "" };
        let file = quote(&format!("{prefix}{file}"));

        let command = match self.target() {
            Target::UserData => {
                self.launch_template_command(&format!("base64 <{file} | tr -d '\\n'"))
            }
            Target::UserDataBase64 => self.launch_template_command(&format!("cat {file}")),
            // The user's own Terraform reads this file, so there is nothing to run.
            Target::Templatefile => return Vec::new(),
            // https://github.com/eksctl-io/eksctl/blob/main/pkg/ctl/cmdutils/configfile.go
            Target::Eksctl => format!("eksctl create nodegroup -f {file}"),
            // Terraform takes no file name: it reads every .tf file of the folder.
            Target::Terraform | Target::TerraformAwsEks | Target::Cloudposse => {
                "terraform init && terraform apply".to_owned()
            }
            Target::Cloudformation => self.deploy_command(&file),
            // https://github.com/keikoproj/instance-manager/blob/master/docs/INSTALL.md
            Target::InstanceManager | Target::Karpenter => format!("kubectl apply -f {file}"),
        };
        vec![command]
    }

    /// Returns the AWS CLI command that creates a launch template. `encoder` is a shell command
    /// that prints the user data in base64 on one line. The flags are those of
    /// <https://github.com/aws/aws-cli/blob/01df7e3a/awscli/examples/ec2/create-launch-template.rst>.
    fn launch_template_command(&self, encoder: &str) -> String {
        format!(
            r#"aws ec2 create-launch-template --launch-template-name {}{} --launch-template-data "{{\"UserData\":\"$({encoder})\"}}""#,
            quote(&format!("{}-nodes", self.preset.group.name)),
            self.region_option(),
        )
    }

    /// Returns the AWS CLI command that deploys the template in `file`. The flags are those of
    /// <https://docs.aws.amazon.com/cli/latest/reference/cloudformation/deploy>.
    fn deploy_command(&self, file: &str) -> String {
        let group = &self.preset.group;
        // A stack's name cannot contain underscores.
        let stack = quote(&group.name.replace('_', "-"));
        let mut command =
            format!("aws cloudformation deploy --template-file {file} --stack-name {stack}");

        // The template then creates an IAM role, which CloudFormation wants acknowledged.
        if group.role.is_none() {
            command += " --capabilities CAPABILITY_IAM";
        }
        command += &self.region_option();
        // The template's header comment already lists its parameters, so they are copied from
        // there.
        if let Some(parameters) = self.header_line("--parameter-overrides ") {
            let parameters = text::join(parameters.split(' ').map(quote), " ");
            command += &format!(" --parameter-overrides {parameters}");
        }
        // A large template has to go through S3. The operator replaces `...` with a bucket.
        if self.text.len() > INLINE_LIMIT {
            command += " --s3-bucket ...";
        }
        command
    }

    /// Returns the `--region` option with a space before it, or nothing if no region is set.
    fn region_option(&self) -> String {
        match &self.preset.cluster.region {
            Some(region) => format!(" --region {}", quote(region)),
            None => String::new(),
        }
    }
}

/// Describes the group, as in "the managed node group workers with 3 nodes (from 1 to 5)".
fn group_in_words(preset: &Preset) -> String {
    let kind = if preset.mode.is_managed_group() {
        "managed"
    } else {
        "self-managed"
    };

    let has_size_from_terraform = [Key::MinSize, Key::DesiredSize, Key::MaxSize]
        .into_iter()
        .any(|key| preset.terraform.placeholder_for(key).is_some());
    if has_size_from_terraform {
        return format!(
            "the {kind} node group {}, with as many nodes as your Terraform expressions give",
            preset.group.name
        );
    }

    let nodes = initial_nodes_in_words(preset);
    let Sizes { min, max, .. } = preset.group.sizes;
    let range = if min == max {
        String::new()
    } else {
        format!(" (from {min} to {max})")
    };
    format!(
        "the {kind} node group {} with {nodes}{range}",
        preset.group.name
    )
}

/// Describes the nodes that the group starts with, as in "3 Spot nodes".
fn initial_nodes_in_words(preset: &Preset) -> String {
    let Sizes { min, desired, .. } = preset.group.sizes;
    // instance-manager's InstanceGroup has no desired size, and starts at its minimum.
    let initial_size = if preset.export.target == Target::InstanceManager {
        min
    } else {
        desired
    };
    let noun = if preset.group.is_spot() {
        "Spot node"
    } else {
        "node"
    };
    text::count_with_noun(initial_size as usize, noun)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eks::Os;
    use crate::export::export_without_linting;
    use crate::export::tests::{cells, complete, with};
    use crate::preset::Key;

    type Fields<'a> = &'a [(Key, &'a str)];

    struct ApplyingCase<'a> {
        mode: AmiMode,
        target: Target,
        fields: Fields<'a>,
        /// Words that the effect must contain.
        words: &'a str,
    }

    /// Exports a valid AL2023 preset with `fields` set, without running the lint rules.
    fn exported(mode: AmiMode, target: Target, fields: Fields) -> Export {
        export_without_linting(&with(&complete((Os::Al2023, mode), target), fields))
    }

    #[test]
    fn the_apply_command_matches_the_one_in_the_header_comment() {
        // The variants are a description that imitates the header's own line, a role and name that
        // change the command's options, and missing values that become stack parameters.
        let variants: [Fields; 3] = [
            &[(Key::Description, "Apply: nothing")],
            &[
                (Key::Role, Key::Role.field().example),
                (Key::GroupName, "a_b"),
            ],
            &[
                (Key::ClusterName, ""),
                (Key::Region, ""),
                (Key::Subnets, ""),
            ],
        ];
        for cell in cells() {
            for target in Target::ALL
                .iter()
                .filter(|target| !target.is_raw_user_data())
            {
                for fields in variants {
                    let export = export_without_linting(&with(&complete(cell, *target), fields));
                    let ApplyInstructions { file, commands, .. } = export.apply_instructions();

                    // The header breaks a long command with a backslash.
                    let joined = Export {
                        text: export.text.replace("\\\n#   ", ""),
                        ..export
                    };
                    let usage = joined.header_line("Apply: ");
                    let usage = usage.map(|usage| usage.replace("FILE", &file));
                    // If the tool cannot export this OS and mode, there is no header and no
                    // command.
                    assert_eq!(commands, Vec::from_iter(usage), "{cell:?} {target}");
                }
            }
        }
    }

    #[test]
    fn the_effect_text_names_the_resources_that_are_created() {
        let sizes = [
            (Key::MinSize, "1"),
            (Key::DesiredSize, "3"),
            (Key::MaxSize, "5"),
        ];
        let role = [(Key::Role, "nodes")];
        let single = [(Key::SingleInstance, "true")];
        #[rustfmt::skip]
        let cases = [
            ApplyingCase { mode: AmiMode::Managed, target: Target::Eksctl, fields: &sizes, words: "managed node group workers with 3 nodes (from 1 to 5), a launch template and an IAM role. If" },
            ApplyingCase { mode: AmiMode::SelfManaged, target: Target::Terraform, fields: &role, words: " and a launch template. If the user data changes later, only new nodes" },
            ApplyingCase { mode: AmiMode::SelfManaged, target: Target::InstanceManager, fields: &sizes, words: "with 1 node (from 1 to 5) and an IAM role" },
            ApplyingCase { mode: AmiMode::SelfManaged, target: Target::Cloudformation, fields: &single, words: "one instance, a launch template and an IAM role." },
            ApplyingCase { mode: AmiMode::Managed, target: Target::Karpenter, fields: &[], words: "only when pods need them" },
            ApplyingCase { mode: AmiMode::Custom, target: Target::Templatefile, fields: &[], words: "creates nothing by itself" },
        ];

        for case in cases {
            let effect = exported(case.mode, case.target, case.fields)
                .apply_instructions()
                .effect;
            assert!(effect.contains(case.words), "{effect}");
        }
    }

    #[test]
    fn fragments_and_empty_exports_get_an_explanation_and_no_command() {
        let fragment = [(Key::Fragment, "true"), (Key::Pre, "true")];
        for &target in Target::ALL
            .iter()
            .filter(|target| !target.is_raw_user_data())
        {
            let export = exported(AmiMode::Custom, target, &fragment);
            let ApplyInstructions {
                effect, commands, ..
            } = export.apply_instructions();
            assert!(commands.is_empty());
            match effect.split_once("by itself. ") {
                Some((_, usage)) => assert!(export.text.contains(usage), "{effect}"),
                // Some targets, such as CloudFormation, refuse this fragment.
                None => assert!(export.has_errors() && effect.contains("errors"), "{effect}"),
            }
        }
        // Without the pre command, a managed group on EKS's AMI has no user data at all.
        for (target, words) in [
            (Target::UserData, "no user data"),
            (Target::Terraform, "to paste"),
        ] {
            let applying = exported(AmiMode::Managed, target, &fragment[..1]).apply_instructions();
            assert!(
                applying.effect.contains(words) && applying.commands.is_empty(),
                "{target}"
            );
        }
    }

    #[test]
    fn the_deploy_command_of_a_large_template_has_an_s3_bucket_option() {
        let content = "a ".repeat(INLINE_LIMIT / 2);
        let setup = format!("[{{ files = [{{ path = '/a', content = '{content}' }}] }}]");
        let export = exported(
            AmiMode::SelfManaged,
            Target::Cloudformation,
            &[(Key::Setup, &setup)],
        );
        assert!(export.apply_instructions().commands[0].ends_with(" --s3-bucket ..."));
    }

    /// A shell function stands in for `aws`, and the user data is only encoded, never run.
    #[cfg(unix)]
    #[test]
    fn the_launch_template_command_works_with_shell_characters_in_the_group_name() {
        let encoded = exported(AmiMode::Custom, Target::UserDataBase64, &[]).text;
        for target in [Target::UserData, Target::UserDataBase64] {
            let mut export = exported(AmiMode::Custom, target, &[]);
            export.preset.group.name = "-it's $a pool".to_owned();
            let ApplyInstructions { file, commands, .. } = export.apply_instructions();
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join(file), &export.text).unwrap();
            // The fake `aws` prints its last argument, which is the launch template's JSON.
            let script = format!("aws() {{ printf %s \"${{@: -1}}\"; }}; {}", commands[0]);
            let mut bash = std::process::Command::new("bash");
            let output = bash
                .args(["-c", &script])
                .current_dir(&folder)
                .output()
                .unwrap();
            let data: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
            assert_eq!(data["UserData"], encoded.trim_end());
        }
    }
}
