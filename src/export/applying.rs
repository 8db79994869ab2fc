//! What applying an export does, and the commands that apply it.

use super::Export;
use super::cloudformation::INLINE_LIMIT;
use crate::eks::{AmiMode, Target};
use crate::preset::{Preset, Sizes};
use crate::syntax::shell::quote;
use crate::syntax::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applying {
    /// One or two sentences.
    pub effect: String,
    /// The name to write the export under.
    pub file: String,
    /// For a POSIX shell in the file's folder. `...` stands for a value that only the operator has.
    pub commands: Vec<String>,
}

impl Export {
    pub fn applying(&self) -> Applying {
        let file = format!("{}.{}", self.preset.group.name, self.target().extension());
        let is_fragment = self.preset.export.fragment && !self.target().is_raw();
        let shared = self
            .preset
            .export
            .destination
            .as_ref()
            .filter(|_| self.preset.export.is_into_a_file());
        let (effect, commands) = if let Some(shared) = shared.filter(|_| is_fragment) {
            let file = shared.file().display();
            (
                format!(
                    "Changes this group's keys in {file}, and nothing else there. Writing shows the changes first, and what they do to nodes."
                ),
                Vec::new(),
            )
        } else if self.is_blank() {
            (self.why_blank().to_owned(), Vec::new())
        } else if is_fragment {
            let usage = self.header_line("Paste it ").unwrap_or("into your group.");
            let usage = usage
                .split_inclusive(". ")
                .next()
                .unwrap_or(usage)
                .trim_end();
            (
                format!("This fragment creates nothing by itself. Paste it {usage}"),
                Vec::new(),
            )
        } else {
            (self.effect(), self.commands(&file))
        };
        Applying {
            effect,
            file,
            commands,
        }
    }

    /// A fragment with no keys still has its header.
    fn is_blank(&self) -> bool {
        let has_header = !self.target().is_raw();
        self.text
            .lines()
            .all(|line| matches!(line.trim(), "" | "{}") || (has_header && line.starts_with('#')))
    }

    fn why_blank(&self) -> &'static str {
        if self.has_errors() {
            "There is nothing to apply until the errors are mended."
        } else if self.target().is_raw() {
            "There is nothing to apply: these nodes need no user data, so leave the launch template's empty."
        } else {
            "There is nothing to paste: the preset sets nothing that a fragment holds."
        }
    }

    /// The rest of the header's line that starts so. The last one counts, since the operator's
    /// description comes first and may say anything.
    fn header_line(&self, start: &str) -> Option<&str> {
        let header = self.text.lines().map_while(|line| line.strip_prefix('#'));
        header
            .filter_map(|line| line.trim_start().strip_prefix(start))
            .last()
    }

    fn effect(&self) -> String {
        let group = &self.preset.group;
        let (name, nodes) = (&group.name, group_in_words(&self.preset));
        let (role, template_and_role) = match group.role {
            None => (" and an IAM role", ", a launch template and an IAM role"),
            Some(_) => ("", " and a launch template"),
        };
        let first = match self.target() {
            Target::UserData | Target::UserDataBase64 => {
                "The command makes a launch template that holds only this user data; no node starts until you give it to a group".to_owned()
            }
            Target::Templatefile => {
                "This creates nothing by itself: your launch template fills it in with templatefile()".to_owned()
            }
            Target::Karpenter => format!(
                "Creates the EC2NodeClass and the NodePool {name}; Karpenter starts nodes only when pods need them"
            ),
            Target::InstanceManager => {
                format!("Creates an InstanceGroup, from which instance-manager makes {nodes}{role}")
            }
            Target::Cloudformation if self.is_single_instance() => {
                return format!("Creates one instance{template_and_role}.");
            }
            _ => format!("Creates {nodes}{template_and_role}"),
        };
        format!(
            "{first}. If the user data changes later, {}.",
            self.fate_of_nodes()
        )
    }

    fn is_single_instance(&self) -> bool {
        self.preset.export.stack.is_single_instance && self.preset.mode == AmiMode::SelfManaged
    }

    fn commands(&self, file: &str) -> Vec<String> {
        // A name that starts with a dash would be taken for an option.
        let file = quote(&format!(
            "{}{file}",
            if file.starts_with('-') { "./" } else { "" }
        ));
        let command = match self.target() {
            Target::UserData => self.create_template(&format!("base64 <{file} | tr -d '\\n'")),
            Target::UserDataBase64 => self.create_template(&format!("cat {file}")),
            Target::Templatefile => return Vec::new(),
            // https://github.com/eksctl-io/eksctl/blob/main/pkg/ctl/cmdutils/configfile.go
            Target::Eksctl => format!("eksctl create nodegroup -f {file}"),
            // Terraform takes no file name: it reads every .tf file of the folder.
            Target::Terraform | Target::TerraformAwsEks | Target::Cloudposse => {
                "terraform init && terraform apply".to_owned()
            }
            Target::Cloudformation => self.deploy_stack(&file),
            // https://github.com/keikoproj/instance-manager/blob/master/docs/INSTALL.md
            Target::InstanceManager | Target::Karpenter => format!("kubectl apply -f {file}"),
        };
        vec![command]
    }

    /// `encoder` prints the user data in base64 on one line. The flags are those of
    /// <https://github.com/aws/aws-cli/blob/01df7e3a/awscli/examples/ec2/create-launch-template.rst>.
    fn create_template(&self, encoder: &str) -> String {
        format!(
            r#"aws ec2 create-launch-template --launch-template-name {}{} --launch-template-data "{{\"UserData\":\"$({encoder})\"}}""#,
            quote(&format!("{}-nodes", self.preset.group.name)),
            self.region_option(),
        )
    }

    /// The flags are those of <https://docs.aws.amazon.com/cli/latest/reference/cloudformation/deploy>.
    fn deploy_stack(&self, file: &str) -> String {
        let group = &self.preset.group;
        let stack = quote(&group.name.replace('_', "-"));
        let mut command =
            format!("aws cloudformation deploy --template-file {file} --stack-name {stack}");
        if group.role.is_none() {
            command += " --capabilities CAPABILITY_IAM";
        }
        command += &self.region_option();
        if let Some(parameters) = self.header_line("--parameter-overrides ") {
            let parameters = text::join(parameters.split(' ').map(quote), " ");
            command += &format!(" --parameter-overrides {parameters}");
        }
        if self.text.len() > INLINE_LIMIT {
            command += " --s3-bucket ...";
        }
        command
    }

    fn region_option(&self) -> String {
        let region = self.preset.cluster.region.as_deref();
        region
            .map(|region| format!(" --region {}", quote(region)))
            .unwrap_or_default()
    }
}

fn group_in_words(preset: &Preset) -> String {
    let Sizes { min, desired, max } = preset.group.sizes;
    let kind = if preset.mode.is_managed_group() {
        "managed"
    } else {
        "self-managed"
    };
    // An InstanceGroup has no desired size.
    let start = if preset.export.to == Target::InstanceManager {
        min
    } else {
        desired
    };
    let noun = if preset.group.is_spot() {
        "Spot node"
    } else {
        "node"
    };
    let range = if min == max {
        String::new()
    } else {
        format!(" (from {min} to {max})")
    };
    let nodes = text::count(start as usize, noun);
    format!("the {kind} group {} of {nodes}{range}", preset.group.name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eks::Os;
    use crate::export::sketch;
    use crate::export::tests::{cells, complete, with};
    use crate::preset::Key;

    type Fields<'a> = &'a [(Key, &'a str)];

    fn exported(mode: AmiMode, target: Target, fields: Fields) -> Export {
        sketch(&with(&complete((Os::Al2023, mode), target), fields))
    }

    #[test]
    fn the_command_is_the_one_in_the_header() {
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
            for target in Target::ALL.iter().filter(|target| !target.is_raw()) {
                for fields in variants {
                    let export = sketch(&with(&complete(cell, *target), fields));
                    let Applying { file, commands, .. } = export.applying();
                    let joined = Export {
                        text: export.text.replace("\\\n#   ", ""),
                        ..export
                    };
                    let usage = joined.header_line("Apply: ");
                    let usage = usage.map(|usage| usage.replace("FILE", &file));
                    assert_eq!(commands, Vec::from_iter(usage), "{cell:?} {target}");
                }
            }
        }
    }

    #[test]
    fn the_effect_names_what_is_made() {
        let sizes = [
            (Key::MinSize, "1"),
            (Key::DesiredSize, "3"),
            (Key::MaxSize, "5"),
        ];
        let role = [(Key::Role, "nodes")];
        let single = [(Key::SingleInstance, "true")];
        #[rustfmt::skip]
        let cases: [(AmiMode, Target, Fields, &str); 6] = [
            (AmiMode::Managed, Target::Eksctl, &sizes, "managed group workers of 3 nodes (from 1 to 5), a launch template and an IAM role. If"),
            (AmiMode::SelfManaged, Target::Terraform, &role, " and a launch template. If the user data changes later, only new nodes"),
            (AmiMode::SelfManaged, Target::InstanceManager, &sizes, "of 1 node (from 1 to 5) and an IAM role"),
            (AmiMode::SelfManaged, Target::Cloudformation, &single, "one instance, a launch template and an IAM role."),
            (AmiMode::Managed, Target::Karpenter, &[], "only when pods need them"),
            (AmiMode::Custom, Target::Templatefile, &[], "creates nothing by itself"),
        ];
        for (mode, target, fields, words) in cases {
            let effect = exported(mode, target, fields).applying().effect;
            assert!(effect.contains(words), "{effect}");
        }
    }

    #[test]
    fn a_fragment_says_where_it_goes_and_an_empty_export_says_why() {
        let fragment = [(Key::Fragment, "true"), (Key::Pre, "true")];
        for &target in Target::ALL.iter().filter(|target| !target.is_raw()) {
            let export = exported(AmiMode::Custom, target, &fragment);
            let Applying {
                effect, commands, ..
            } = export.applying();
            assert!(commands.is_empty());
            match effect.split_once("by itself. ") {
                Some((_, usage)) => assert!(export.text.contains(usage), "{effect}"),
                None => assert!(export.has_errors() && effect.contains("errors"), "{effect}"),
            }
        }
        for (target, words) in [
            (Target::UserData, "no user data"),
            (Target::Terraform, "to paste"),
        ] {
            let applying = exported(AmiMode::Managed, target, &fragment[..1]).applying();
            assert!(
                applying.effect.contains(words) && applying.commands.is_empty(),
                "{target}"
            );
        }
    }

    #[test]
    fn a_template_too_large_to_send_inline_asks_for_a_bucket() {
        let content = "a ".repeat(INLINE_LIMIT / 2);
        let setup = format!("[{{ files = [{{ path = '/a', content = '{content}' }}] }}]");
        let export = exported(
            AmiMode::SelfManaged,
            Target::Cloudformation,
            &[(Key::Setup, &setup)],
        );
        assert!(export.applying().commands[0].ends_with(" --s3-bucket ..."));
    }

    /// A shell function stands in for `aws`, and the user data is only encoded, never run.
    #[cfg(unix)]
    #[test]
    fn the_command_for_raw_user_data_passes_it_whole_whatever_the_name() {
        let encoded = exported(AmiMode::Custom, Target::UserDataBase64, &[]).text;
        for target in [Target::UserData, Target::UserDataBase64] {
            let mut export = exported(AmiMode::Custom, target, &[]);
            export.preset.group.name = "-it's $a pool".to_owned();
            let Applying { file, commands, .. } = export.applying();
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join(file), &export.text).unwrap();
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
