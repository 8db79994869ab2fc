//! The formats and tools that an export can be written for.

use crate::finding::choices;

choices! {
    #[derive(Default)]
    pub enum Target {
        #[default]
        UserData = "userdata", "User data", "The raw text for a launch template.";
        UserDataBase64 = "userdata-base64", "User data, base64", "User data as one line of base64, for the EC2 API.";
        Eksctl = "eksctl", "eksctl", "A ClusterConfig with one node group.";
        Terraform = "terraform", "Terraform", "Plain resources: launch template, group, role and AMI look-up.";
        Templatefile = "templatefile", "templatefile", "User data for templatefile(), with unknown values as its variables.";
        TerraformAwsEks = "terraform-aws-eks", "terraform-aws-eks", "A call of terraform-aws-eks's node group submodule.";
        Cloudposse = "cloudposse", "cloudposse", "A call of cloudposse/eks-node-group. Managed groups only.";
        Cloudformation = "cloudformation", "CloudFormation", "A template with cfn-init, which waits until the nodes have joined.";
        InstanceManager = "instance-manager", "instance-manager", "A keikoproj InstanceGroup.";
        Karpenter = "karpenter", "Karpenter", "An EC2NodeClass and a NodePool. The AMI mode is ignored.";
    }
}

impl Target {
    /// Says whether this output format is only the user data, with no definition of a node group
    /// around it.
    pub fn is_raw_user_data(self) -> bool {
        matches!(
            self,
            Self::UserData | Self::UserDataBase64 | Self::Templatefile
        )
    }

    /// Says whether nodesmith can update one node group in this tool's file, and leave the rest
    /// alone. Raw user data has no node group in it, and a CloudFormation template is only ever
    /// written whole.
    pub fn can_update_one_group(self) -> bool {
        !self.is_raw_user_data() && self != Self::Cloudformation
    }

    pub fn is_terraform(self) -> bool {
        matches!(
            self,
            Self::Terraform | Self::Templatefile | Self::TerraformAwsEks | Self::Cloudposse
        )
    }

    /// Returns the file extension of an export, without its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::UserData => "txt",
            Self::UserDataBase64 => "b64",
            Self::Templatefile => "tftpl",
            Self::Eksctl | Self::Cloudformation | Self::InstanceManager | Self::Karpenter => "yaml",
            Self::Terraform | Self::TerraformAwsEks | Self::Cloudposse => "tf",
        }
    }
}
