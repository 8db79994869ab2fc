//! The AMIs that exist, and what each tool calls them.

mod published;
mod vocabulary;

pub use published::PublishedAmi;
pub use vocabulary::{AmiNaming, Spelling};

use std::ops::RangeInclusive;

use super::{AmiRelease, Kubernetes, Os};
use crate::finding::choices;

choices! {
    pub enum Architecture {
        X86 = "x86_64", "x86_64", "Intel and AMD instances.";
        Arm = "arm64", "arm64", "Graviton instances.";
    }
}

choices! {
    pub enum Variant {
        Standard = "standard", "Standard", "No accelerator drivers.";
        Nvidia = "nvidia", "NVIDIA", "GPU drivers and the NVIDIA container runtime.";
        Neuron = "neuron", "Neuron", "Drivers for Inferentia and Trainium.";
        Fips = "fips", "FIPS", "Bottlerocket with validated cryptography.";
        NvidiaFips = "nvidia-fips", "NVIDIA and FIPS", "Bottlerocket with both.";
    }
}

choices! {
    pub enum Release {
        Core2019 = "2019", "Windows 2019 Core", "Its launch agent cannot resume after a reboot.";
        Full2019 = "2019-full", "Windows 2019 Full", "With the desktop.";
        Core2022 = "2022", "Windows 2022 Core", "The default on Windows.";
        Full2022 = "2022-full", "Windows 2022 Full", "With the desktop.";
        Core2025 = "2025", "Windows 2025 Core", "Kubernetes 1.35 and later.";
        Full2025 = "2025-full", "Windows 2025 Full", "With the desktop.";
        Focal = "20.04", "Ubuntu 20.04", "Up to Kubernetes 1.29.";
        Jammy = "22.04", "Ubuntu 22.04", "Kubernetes 1.29 and later.";
        Noble = "24.04", "Ubuntu 24.04", "Kubernetes 1.31 and later, where it is the default.";
        Resolute = "26.04", "Ubuntu 26.04", "Kubernetes 1.35 and later.";
        FocalPro = "20.04-pro", "Ubuntu Pro 20.04", "Billed by Canonical.";
        JammyPro = "22.04-pro", "Ubuntu Pro 22.04", "Billed by Canonical.";
        NoblePro = "24.04-pro", "Ubuntu Pro 24.04", "Billed by Canonical.";
        ResolutePro = "26.04-pro", "Ubuntu Pro 26.04", "Billed by Canonical.";
    }
}

impl Architecture {
    /// As Kubernetes and Canonical spell it.
    pub fn go_name(self) -> &'static str {
        if self == Self::X86 { "amd64" } else { "arm64" }
    }

    pub fn of_go(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|architecture| architecture.go_name() == name)
    }
}

impl Variant {
    /// The accelerator that it has drivers for.
    pub fn drivers(self) -> Option<Self> {
        match self {
            Self::Nvidia | Self::NvidiaFips => Some(Self::Nvidia),
            Self::Neuron => Some(Self::Neuron),
            Self::Standard | Self::Fips => None,
        }
    }
}

impl Release {
    pub fn default_for(os: Os, kubernetes: Option<Kubernetes>) -> Option<Self> {
        let fits = |release: &Self| kubernetes.is_none_or(|version| release.runs(version));
        match os {
            Os::Windows => Some(Self::Core2022),
            Os::Ubuntu => [Self::Noble, Self::Jammy]
                .into_iter()
                .find(fits)
                .or(Some(Self::Focal)),
            _ => None,
        }
    }

    /// The release that the lower-case name of an AMI or a family speaks of.
    pub fn named_in(name: &str) -> Option<Self> {
        let is_other_edition = name.contains("full") || name.contains("pro");
        let is_named = |release: &Self| {
            name.replace('.', "")
                .contains(&release.number().replace('.', ""))
                && release.id().contains('-') == is_other_edition
        };
        Self::ALL
            .iter()
            .copied()
            .filter(|release| Os::named_in(name) == Some(release.os()))
            .find(is_named)
    }

    pub fn os(self) -> Os {
        use Release::*;
        match self {
            Core2019 | Full2019 | Core2022 | Full2022 | Core2025 | Full2025 => Os::Windows,
            _ => Os::Ubuntu,
        }
    }

    /// `2022` or `24.04`.
    pub fn number(self) -> &'static str {
        self.id().split('-').next().unwrap_or_default()
    }

    /// <https://github.com/eksctl-io/eksctl/blob/main/pkg/ami/ssm_resolver.go>
    pub fn runs(self, kubernetes: Kubernetes) -> bool {
        let versions: RangeInclusive<u16> = match self.number() {
            "20.04" => 21..=29,
            "22.04" => 29..=u16::MAX,
            "24.04" => 31..=u16::MAX,
            "26.04" | "2025" => 35..=u16::MAX,
            "2022" => 23..=u16::MAX,
            _ => 0..=u16::MAX,
        };
        versions.contains(&kubernetes.0)
    }

    fn edition(self) -> &'static str {
        if matches!(self, Self::Full2019 | Self::Full2022 | Self::Full2025) {
            "Full"
        } else {
            "Core"
        }
    }

    fn is_pro(self) -> bool {
        matches!(
            self,
            Self::FocalPro | Self::JammyPro | Self::NoblePro | Self::ResolutePro
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub os: Os,
    pub architecture: Architecture,
    pub variant: Variant,
    /// On Windows and Ubuntu.
    pub release: Option<Release>,
    pub pinned: Option<AmiRelease>,
}

impl Image {
    /// Whether the OS's maker publishes this combination.
    pub fn exists(&self) -> bool {
        use {Architecture::*, Variant::*};
        matches!(
            (self.os, self.architecture, self.variant),
            (Os::Windows, X86, Standard)
                | (Os::Al2 | Os::Ubuntu, _, Standard)
                | (Os::Al2, X86, Nvidia | Neuron)
                | (Os::Al2023, _, Standard | Nvidia)
                | (Os::Al2023, X86, Neuron)
                | (Os::Bottlerocket, _, Standard | Nvidia | Fips | NvidiaFips)
        )
    }

    /// The EKS API's `amiType`. Ubuntu has none.
    pub fn ami_type(&self) -> Option<String> {
        let processor = if self.architecture == Architecture::X86 {
            "x86_64"
        } else {
            "ARM_64"
        };
        let variant = self.variant.id().to_uppercase().replace('-', "_");
        let is_standard = self.variant == Variant::Standard;
        Some(match self.os {
            Os::Al2023 => format!("AL2023_{processor}_{variant}"),
            Os::Al2 => format!("AL2_{processor}{}", if is_standard { "" } else { "_GPU" }),
            Os::Bottlerocket if is_standard => format!("BOTTLEROCKET_{processor}"),
            Os::Bottlerocket => format!("BOTTLEROCKET_{processor}_{variant}"),
            Os::Windows => {
                let release = self.release?;
                format!(
                    "WINDOWS_{}_{}_x86_64",
                    release.edition().to_uppercase(),
                    release.number()
                )
            }
            Os::Ubuntu => return None,
        })
    }

    pub fn eksctl_family(&self) -> String {
        let is_fips = matches!(self.variant, Variant::Fips | Variant::NvidiaFips);
        match (self.os, self.release) {
            (Os::Windows, Some(release)) => {
                format!(
                    "WindowsServer{}{}Container",
                    release.number(),
                    release.edition()
                )
            }
            (Os::Ubuntu, Some(release)) => {
                let pro = if release.is_pro() { "Pro" } else { "" };
                format!("Ubuntu{pro}{}", release.number().replace('.', ""))
            }
            (Os::Bottlerocket, _) => format!("Bottlerocket{}", if is_fips { "Fips" } else { "" }),
            (Os::Al2, _) => "AmazonLinux2".to_owned(),
            _ => "AmazonLinux2023".to_owned(),
        }
    }

    pub fn karpenter_family(&self) -> String {
        match (self.os, self.release) {
            (Os::Windows, Some(release)) => format!("Windows{}", release.number()),
            (os, _) => os.name().to_owned(),
        }
    }

    /// The public SSM parameter that holds the AMI's id. Windows has none for a pinned release.
    pub fn id_parameter(&self, kubernetes: &str) -> Option<String> {
        let leaf = if self.os == Os::Ubuntu {
            "ami-id"
        } else {
            "image_id"
        };
        Some(format!("{}/{leaf}", self.parameter_folder(kubernetes)?))
    }

    /// The parameter that holds what the EKS API calls this release.
    pub fn release_parameter(&self, kubernetes: &str) -> Option<String> {
        let leaf = if self.os == Os::Bottlerocket {
            "image_version"
        } else {
            "release_version"
        };
        Some(format!("{}/{leaf}", self.parameter_folder(kubernetes)?))
    }

    /// <https://github.com/eksctl-io/eksctl/blob/main/pkg/ami/ssm_resolver.go>
    /// <https://github.com/aws/karpenter-provider-aws/tree/v1.14.1/pkg/providers/amifamily>
    fn parameter_folder(&self, kubernetes: &str) -> Option<String> {
        let Self {
            architecture,
            variant,
            ..
        } = self;
        let pinned = self.pinned.as_ref().map(|release| release.name.as_str());
        let amazon_linux = |folder: String, ami_name: String| {
            let build = pinned.map(|date| format!("{ami_name}-{kubernetes}-{date}"));
            let build = build.as_deref().unwrap_or("recommended");
            format!("eks/optimized-ami/{kubernetes}/{folder}/{build}")
        };
        let folder = match self.os {
            Os::Al2023 => amazon_linux(
                format!("amazon-linux-2023/{architecture}/{variant}"),
                format!("amazon-eks-node-al2023-{architecture}-{variant}"),
            ),
            Os::Al2 => {
                let flavour = match (architecture, variant) {
                    (Architecture::Arm, _) => "-arm64",
                    (_, Variant::Standard) => "",
                    _ => "-gpu",
                };
                amazon_linux(
                    format!("amazon-linux-2{flavour}"),
                    format!("amazon-eks{flavour}-node"),
                )
            }
            Os::Bottlerocket => {
                let flavour = format!("-{variant}").replace("-standard", "");
                let build = pinned.unwrap_or("latest");
                format!("bottlerocket/aws-k8s-{kubernetes}{flavour}/{architecture}/{build}")
            }
            Os::Windows => {
                let release = self.release.filter(|_| pinned.is_none())?;
                let name = format!("{}-English-{}", release.number(), release.edition());
                format!("ami-windows-latest/Windows_Server-{name}-EKS_Optimized-{kubernetes}")
            }
            Os::Ubuntu => {
                let release = self.release?;
                let product = if release.is_pro() { "eks-pro" } else { "eks" };
                let (number, build) = (release.number(), pinned.unwrap_or("current"));
                let volume = if number < "24.04" {
                    "ebs-gp2"
                } else {
                    "ebs-gp3"
                };
                let machine = format!("{}/hvm/{volume}", architecture.go_name());
                format!("canonical/ubuntu/{product}/{number}/{kubernetes}/stable/{build}/{machine}")
            }
        };
        Some(format!("/aws/service/{folder}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(os: Os, architecture: Architecture, variant: Variant) -> Image {
        Image {
            os,
            architecture,
            variant,
            release: Release::default_for(os, None),
            pinned: None,
        }
    }

    #[test]
    fn each_tool_gets_its_own_name_for_an_image() {
        let gpu = image(Os::Bottlerocket, Architecture::Arm, Variant::NvidiaFips);
        assert_eq!(gpu.ami_type().unwrap(), "BOTTLEROCKET_ARM_64_NVIDIA_FIPS");
        assert_eq!(gpu.eksctl_family(), "BottlerocketFips");
        let windows = image(Os::Windows, Architecture::X86, Variant::Standard);
        assert_eq!(windows.ami_type().unwrap(), "WINDOWS_CORE_2022_x86_64");
        assert_eq!(windows.eksctl_family(), "WindowsServer2022CoreContainer");
    }

    #[test]
    fn a_pinned_release_has_its_own_parameter() {
        let mut gpu = image(Os::Al2, Architecture::X86, Variant::Nvidia);
        gpu.pinned = AmiRelease::parse("v20250620", Os::Al2).ok();
        assert_eq!(
            gpu.id_parameter("1.32").unwrap(),
            "/aws/service/eks/optimized-ami/1.32/amazon-linux-2-gpu/amazon-eks-gpu-node-1.32-v20250620/image_id"
        );
    }
}
