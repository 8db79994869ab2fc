//! These rules are about how a file hands things to the node: its wrapper, and the tool in between.
//! nodesmith writes those itself for a preset, so their checks are in `check/` and `read/`.

use crate::eks::Os;
use crate::finding::Rule;
use crate::rules::{Definition, Example, ExampleKind};

pub const RULES: &[Definition] = &[
    Definition {
        rule: Rule::DroppedInput,
        summary: "The tool that builds the user data ignores one of your settings",
        explanation: "A setting that the tool ignores never reaches the node, so move it to a key or input that the tool reads. For example, on AL2023 the Terraform EKS module ignores `pre_bootstrap_user_data`, and reads `cloudinit_pre_nodeadm`.",
        sources: &[
            "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/3186",
            "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2780",
            "https://github.com/aws/karpenter-provider-aws/issues/6350",
        ],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::FileToCheck(""),
            faulty: r#"
module "eks" {
  source             = "terraform-aws-modules/eks/aws"
  version            = "~> 21.0"
  name               = "prod"
  kubernetes_version = "1.32"

  eks_managed_node_groups = {
    web = {
      ami_type                = "AL2023_x86_64_STANDARD"
      pre_bootstrap_user_data = "useradd ops"
    }
  }
}"#,
            sound: r#"
module "eks" {
  source             = "terraform-aws-modules/eks/aws"
  version            = "~> 21.0"
  name               = "prod"
  kubernetes_version = "1.32"

  eks_managed_node_groups = {
    web = {
      ami_type                = "AL2_x86_64"
      pre_bootstrap_user_data = "useradd ops"
    }
  }
}"#,
        }],
    },
    Definition {
        rule: Rule::WrongFormat,
        summary: "The user data is written for another OS",
        explanation: "A node cannot read user data that is written for another OS. Use the format of the node's OS, or convert the user data with `nodesmith migrate`.",
        sources: &[
            "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/3476",
            "https://github.com/aws/karpenter-provider-aws/issues/8220",
        ],
        checks: &[],
        examples: &[
            Example {
                kind: ExampleKind::FileToCheck("--os bottlerocket --ami-mode managed"),
                faulty: "
#!/bin/bash
sysctl -w vm.max_map_count=262144",
                sound: r#"
[settings.kernel.sysctl]
"vm.max_map_count" = "262144""#,
            },
            Example {
                kind: ExampleKind::Commands(Os::Al2),
                faulty: "nodeadm init",
                sound: "mkdir -p /srv/scratch",
            },
        ],
    },
    Definition {
        rule: Rule::MissingWrapper,
        summary: "The user data is missing its MIME wrapper, shebang, tags or base64",
        explanation: "User data that is not wrapped as its reader expects is refused, or never runs. Add what is missing: the MIME wrapper that a managed group needs, a script's `#!` line, Windows' `<powershell>` tags, or the base64 encoding.",
        sources: &[
            "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/1875",
            "https://github.com/eksctl-io/eksctl/issues/3208",
        ],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::FileToCheck("--os al2023 --ami-mode managed"),
            faulty: "
#!/bin/bash
mkdir /srv/scratch",
            sound: r#"
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: text/x-shellscript

#!/bin/bash
mkdir /srv/scratch
--B--"#,
        }],
    },
    Definition {
        rule: Rule::MimeStructure,
        summary: "A MIME document is malformed",
        explanation: "In a malformed MIME document, cloud-init skips the broken parts, and nodeadm refuses the whole document. Put an empty line after each block of headers, and use the same boundary throughout.",
        sources: &[
            "https://github.com/awslabs/amazon-eks-ami/issues/2318",
            "https://github.com/aws/karpenter-provider-aws/issues/2098",
        ],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::FileToCheck("--os al2023 --ami-mode managed"),
            faulty: r#"
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: text/x-shellscript
#!/bin/bash
mkdir /srv/scratch
--B--"#,
            sound: r#"
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: text/x-shellscript

#!/bin/bash
mkdir /srv/scratch
--B--"#,
        }],
    },
    Definition {
        rule: Rule::NonAscii,
        summary: "A non-ASCII character is damaged by cloud-init or by Windows' launch agent",
        explanation: "A non-ASCII character can make cloud-init drop or change the script. Use only ASCII, or encode the text.",
        sources: &["https://github.com/canonical/cloud-init/blob/main/cloudinit/user_data.py"],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::FileToCheck("--os al2023 --ami-mode managed"),
            faulty: "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"B\"\n\n--B\nContent-Type: text/x-shellscript\n\n#!/bin/bash\necho \"Caf\u{e9}\"\n--B--",
            sound: r#"
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: text/x-shellscript

#!/bin/bash
echo "Cafe"
--B--"#,
        }],
    },
    Definition {
        rule: Rule::NoBootstrap,
        summary: "Nothing joins the node to the cluster",
        explanation: "EKS adds the step that joins the node to the cluster only in a managed group with no AMI id. In any other group, your user data must call the bootstrap script, or, on AL2023 and Bottlerocket, give the cluster's details.",
        sources: &[
            "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/1740",
            "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2738",
        ],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::FileToCheck("--os al2 --ami-mode custom"),
            faulty: "
#!/bin/bash
mkdir /srv/scratch",
            sound: "
#!/bin/bash
mkdir /srv/scratch
/etc/eks/bootstrap.sh prod",
        }],
    },
    Definition {
        rule: Rule::UnstableBytes,
        summary: "The user data changes at every plan",
        explanation: "A timestamp or a random value changes the user data, so every apply replaces the nodes. Remove that value.",
        sources: &["https://github.com/aws-ia/terraform-aws-eks-blueprints/issues/1597"],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::FileToCheck("--os al2 --ami-mode custom"),
            faulty: r#"
resource "aws_launch_template" "web" {
  image_id = "ami-0123456789abcdef0"
  user_data = base64encode(<<-EOT
    #!/bin/bash
    echo ${timestamp()} >/etc/built
    /etc/eks/bootstrap.sh prod
  EOT
  )
}"#,
            sound: r#"
resource "aws_launch_template" "web" {
  image_id = "ami-0123456789abcdef0"
  user_data = base64encode(<<-EOT
    #!/bin/bash
    echo $(date) >/etc/built
    /etc/eks/bootstrap.sh prod
  EOT
  )
}"#,
        }],
    },
    Definition {
        rule: Rule::Unresolved,
        summary: "A value cannot be worked out from the file",
        explanation: "A value that is only known at deploy time is not checked. To check the complete user data, check the launch template that your tool created.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::FileToCheck("--os al2 --ami-mode custom"),
            faulty: r#"
resource "aws_launch_template" "web" {
  image_id = "ami-0123456789abcdef0"
  user_data = base64encode(<<-EOT
    #!/bin/bash
    echo ${var.build} >/etc/built
    /etc/eks/bootstrap.sh prod
  EOT
  )
}"#,
            sound: r#"
resource "aws_launch_template" "web" {
  image_id = "ami-0123456789abcdef0"
  user_data = base64encode(<<-EOT
    #!/bin/bash
    echo 17 >/etc/built
    /etc/eks/bootstrap.sh prod
  EOT
  )
}"#,
        }],
    },
    Definition {
        rule: Rule::Undecided,
        summary: "A problem applies only to some OS or AMI mode, and the file does not say which the nodes use",
        explanation: "Without the nodes' OS and AMI mode, nodesmith cannot tell whether some problems affect them. Pass `--os` and `--ami-mode` to get a definite result.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::FileToCheck(""),
            faulty: "
#!/bin/bash
mkdir /srv/scratch",
            sound: r#"
[settings.kubernetes]
cluster-name = "prod"
api-server = "https://example.com"
cluster-certificate = "LS0tLS1CRUdJTg==""#,
        }],
    },
];
