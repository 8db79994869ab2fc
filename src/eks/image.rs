//! The AMIs that exist, and what each tool calls them.

mod published;
mod vocabulary;

pub use published::PublishedAmi;
pub use vocabulary::{AmiNameVerdict, AmiNaming};

use std::ops::RangeInclusive;

use super::{AmiRelease, Kubernetes, Os};
use crate::finding::choices;

choices! {
    pub enum Architecture {
        X86 = "x86_64", "x86_64", "For Intel and AMD instances.";
        Arm = "arm64", "arm64", "For Graviton instances.";
    }
}

choices! {
    pub enum Variant {
        Standard = "standard", "Standard", "The AMI has no accelerator drivers.";
        Nvidia = "nvidia", "NVIDIA", "The AMI has GPU drivers and the NVIDIA container runtime.";
        Neuron = "neuron", "Neuron", "The AMI has drivers for Inferentia and Trainium.";
        Fips = "fips", "FIPS", "Bottlerocket with FIPS-validated cryptography.";
        NvidiaFips = "nvidia-fips", "NVIDIA and FIPS", "Bottlerocket with GPU drivers and FIPS-validated cryptography.";
    }
}

choices! {
    pub enum Release {
        Core2019 = "2019", "Windows 2019 Core", "On this release, user data does not resume after a reboot.";
        Full2019 = "2019-full", "Windows 2019 Full", "This edition includes the Windows desktop.";
        Core2022 = "2022", "Windows 2022 Core", "This is the default Windows release.";
        Full2022 = "2022-full", "Windows 2022 Full", "This edition includes the Windows desktop.";
        Core2025 = "2025", "Windows 2025 Core", "For Kubernetes 1.35 and later.";
        Full2025 = "2025-full", "Windows 2025 Full", "This edition includes the Windows desktop.";
        Focal = "20.04", "Ubuntu 20.04", "For Kubernetes 1.29 and earlier.";
        Jammy = "22.04", "Ubuntu 22.04", "For Kubernetes 1.29 and later.";
        Noble = "24.04", "Ubuntu 24.04", "The default Ubuntu release for Kubernetes 1.31 and later.";
        Resolute = "26.04", "Ubuntu 26.04", "For Kubernetes 1.35 and later.";
        FocalPro = "20.04-pro", "Ubuntu Pro 20.04", "Canonical charges for Ubuntu Pro.";
        JammyPro = "22.04-pro", "Ubuntu Pro 22.04", "Canonical charges for Ubuntu Pro.";
        NoblePro = "24.04-pro", "Ubuntu Pro 24.04", "Canonical charges for Ubuntu Pro.";
        ResolutePro = "26.04-pro", "Ubuntu Pro 26.04", "Canonical charges for Ubuntu Pro.";
    }
}

impl Architecture {
    /// Returns Go's name for the architecture, which Kubernetes and Canonical use.
    pub fn go_name(self) -> &'static str {
        if self == Self::X86 { "amd64" } else { "arm64" }
    }

    /// Returns the architecture that Go and Kubernetes call `name`, such as `amd64`.
    pub fn from_go_name(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|architecture| architecture.go_name() == name)
    }
}

impl Variant {
    /// Returns the accelerator that this variant has drivers for, as `Nvidia` or `Neuron`.
    pub fn supported_accelerator(self) -> Option<Self> {
        match self {
            Self::Nvidia | Self::NvidiaFips => Some(Self::Nvidia),
            Self::Neuron => Some(Self::Neuron),
            Self::Standard | Self::Fips => None,
        }
    }
}

impl Release {
    /// Returns the OS release that is used when none is chosen: Windows Server 2022 Core, or the
    /// newest Ubuntu up to 24.04 that has an AMI for `kubernetes`. Other OSes have no releases.
    pub fn default_for(os: Os, kubernetes: Option<Kubernetes>) -> Option<Self> {
        match os {
            Os::Windows => Some(Self::Core2022),
            Os::Ubuntu => {
                let newest_that_fits = [Self::Noble, Self::Jammy]
                    .into_iter()
                    .find(|release| kubernetes.is_none_or(|version| release.has_ami_for(version)));
                Some(newest_that_fits.unwrap_or(Self::Focal))
            }
            _ => None,
        }
    }

    /// Guesses the Windows or Ubuntu release from the name of an AMI or an AMI family, which must
    /// be in lower case. For example, `ubuntupro2204` gives Ubuntu Pro 22.04.
    pub fn named_in(name: &str) -> Option<Self> {
        let os = Os::named_in(name)?;
        let name_without_dots = name.replace('.', "");
        let wants_full_or_pro = name.contains("full") || name.contains("pro");

        Self::ALL.iter().copied().find(|release| {
            // Only Windows Full and Ubuntu Pro have a dash in their id: `2022-full`, `22.04-pro`.
            let is_full_or_pro = release.id().contains('-');
            release.os() == os
                && is_full_or_pro == wants_full_or_pro
                && name_without_dots.contains(&release.number().replace('.', ""))
        })
    }

    pub fn os(self) -> Os {
        use Release::*;
        match self {
            Core2019 | Full2019 | Core2022 | Full2022 | Core2025 | Full2025 => Os::Windows,
            _ => Os::Ubuntu,
        }
    }

    /// Returns the release's number without its edition, such as `2022` or `24.04`.
    pub fn number(self) -> &'static str {
        self.id().split('-').next().unwrap_or_default()
    }

    /// Says whether this release has an AMI for that version of Kubernetes. The ranges come from
    /// <https://github.com/eksctl-io/eksctl/blob/main/pkg/ami/ssm_resolver.go>.
    pub fn has_ami_for(self, kubernetes: Kubernetes) -> bool {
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

    /// Returns the edition of a Windows release, as AMI names spell it.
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

/// Everything that selects one published AMI, apart from the Kubernetes version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub os: Os,
    pub architecture: Architecture,
    pub variant: Variant,
    /// Only Windows and Ubuntu have a release.
    pub release: Option<Release>,
    /// This is the one build that was asked for. `None` means the latest build.
    pub pinned_build: Option<AmiRelease>,
}

impl Image {
    /// Says whether the OS's maker publishes an AMI with this architecture and variant.
    pub fn is_published(&self) -> bool {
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

    /// Returns the EKS API's `amiType` for this image. Ubuntu has none.
    pub fn ami_type(&self) -> Option<String> {
        let processor = match self.architecture {
            Architecture::X86 => "x86_64",
            Architecture::Arm => "ARM_64",
        };
        let variant = self.variant.id().to_uppercase().replace('-', "_");
        let is_standard = self.variant == Variant::Standard;

        let ami_type = match self.os {
            Os::Al2023 => format!("AL2023_{processor}_{variant}"),
            Os::Al2 if is_standard => format!("AL2_{processor}"),
            Os::Al2 => format!("AL2_{processor}_GPU"),
            Os::Bottlerocket if is_standard => format!("BOTTLEROCKET_{processor}"),
            Os::Bottlerocket => format!("BOTTLEROCKET_{processor}_{variant}"),
            Os::Windows => {
                let release = self.release?;
                let edition = release.edition().to_uppercase();
                format!("WINDOWS_{edition}_{}_x86_64", release.number())
            }
            Os::Ubuntu => return None,
        };
        Some(ami_type)
    }

    /// Returns eksctl's `amiFamily` for this image.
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
            (Os::Bottlerocket, _) if is_fips => "BottlerocketFips".to_owned(),
            (Os::Bottlerocket, _) => "Bottlerocket".to_owned(),
            (Os::Al2, _) => "AmazonLinux2".to_owned(),
            _ => "AmazonLinux2023".to_owned(),
        }
    }

    /// Returns Karpenter's `amiFamily` for this image.
    pub fn karpenter_family(&self) -> String {
        match (self.os, self.release) {
            (Os::Windows, Some(release)) => format!("Windows{}", release.number()),
            (os, _) => os.name().to_owned(),
        }
    }

    /// Returns the public SSM parameter that holds the AMI's id. A pinned Windows build has none.
    pub fn id_parameter(&self, kubernetes: &str) -> Option<String> {
        let leaf = if self.os == Os::Ubuntu {
            "ami-id"
        } else {
            "image_id"
        };
        Some(format!("{}/{leaf}", self.parameter_folder(kubernetes)?))
    }

    /// Returns the public SSM parameter that holds the AMI's release version, as a managed node
    /// group's `releaseVersion` needs it. A pinned Windows build has none.
    pub fn release_parameter(&self, kubernetes: &str) -> Option<String> {
        let leaf = if self.os == Os::Bottlerocket {
            "image_version"
        } else {
            "release_version"
        };
        Some(format!("{}/{leaf}", self.parameter_folder(kubernetes)?))
    }

    /// Returns the folder of public SSM parameters that describe this image. The paths come from
    /// <https://github.com/eksctl-io/eksctl/blob/main/pkg/ami/ssm_resolver.go> and
    /// <https://github.com/aws/karpenter-provider-aws/tree/v1.14.1/pkg/providers/amifamily>.
    fn parameter_folder(&self, kubernetes: &str) -> Option<String> {
        let folder = match self.os {
            Os::Al2023 => self.al2023_folder(kubernetes),
            Os::Al2 => self.al2_folder(kubernetes),
            Os::Bottlerocket => self.bottlerocket_folder(kubernetes),
            Os::Windows => self.windows_folder(kubernetes)?,
            Os::Ubuntu => self.ubuntu_folder(kubernetes)?,
        };
        Some(format!("/aws/service/{folder}"))
    }

    /// Returns the name of the pinned AMI build, such as `v20250620`, or `None` for the latest
    /// build.
    fn pinned_name(&self) -> Option<&str> {
        self.pinned_build
            .as_ref()
            .map(|release| release.name.as_str())
    }

    /// Returns the SSM folder of an AL2023 image, below `/aws/service/`.
    fn al2023_folder(&self, kubernetes: &str) -> String {
        let Self {
            architecture,
            variant,
            ..
        } = self;
        let product = format!("amazon-linux-2023/{architecture}/{variant}");
        let ami_name = format!("amazon-eks-node-al2023-{architecture}-{variant}");
        self.amazon_linux_folder(kubernetes, &product, &ami_name)
    }

    /// Returns the SSM folder of an AL2 image, below `/aws/service/`.
    fn al2_folder(&self, kubernetes: &str) -> String {
        let flavour = match (self.architecture, self.variant) {
            (Architecture::Arm, _) => "-arm64",
            (_, Variant::Standard) => "",
            _ => "-gpu",
        };
        let product = format!("amazon-linux-2{flavour}");
        let ami_name = format!("amazon-eks{flavour}-node");
        self.amazon_linux_folder(kubernetes, &product, &ami_name)
    }

    /// Returns the SSM folder of the pinned build of an Amazon Linux product, or of its recommended
    /// build.
    fn amazon_linux_folder(&self, kubernetes: &str, product: &str, ami_name: &str) -> String {
        let build = match self.pinned_name() {
            Some(date) => format!("{ami_name}-{kubernetes}-{date}"),
            None => "recommended".to_owned(),
        };
        format!("eks/optimized-ami/{kubernetes}/{product}/{build}")
    }

    /// Returns the SSM folder of a Bottlerocket image, below `/aws/service/`.
    fn bottlerocket_folder(&self, kubernetes: &str) -> String {
        let flavour = match self.variant {
            Variant::Standard => String::new(),
            variant => format!("-{variant}"),
        };
        let architecture = self.architecture;
        let build = self.pinned_name().unwrap_or("latest");
        format!("bottlerocket/aws-k8s-{kubernetes}{flavour}/{architecture}/{build}")
    }

    /// Returns the SSM folder of a Windows image, below `/aws/service/`. Only the latest build has
    /// one.
    fn windows_folder(&self, kubernetes: &str) -> Option<String> {
        if self.pinned_build.is_some() {
            return None;
        }
        let release = self.release?;
        let name = format!("{}-English-{}", release.number(), release.edition());
        Some(format!(
            "ami-windows-latest/Windows_Server-{name}-EKS_Optimized-{kubernetes}"
        ))
    }

    /// Returns the SSM folder of an Ubuntu image, below `/aws/service/`.
    fn ubuntu_folder(&self, kubernetes: &str) -> Option<String> {
        let release = self.release?;
        let product = if release.is_pro() { "eks-pro" } else { "eks" };
        let number = release.number();
        let build = self.pinned_name().unwrap_or("current");
        // Ubuntu's numbers all have the form YY.MM, so they can be compared as text.
        let volume = if number < "24.04" {
            "ebs-gp2"
        } else {
            "ebs-gp3"
        };
        let machine = format!("{}/hvm/{volume}", self.architecture.go_name());
        Some(format!(
            "canonical/ubuntu/{product}/{number}/{kubernetes}/stable/{build}/{machine}"
        ))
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
            pinned_build: None,
        }
    }

    #[test]
    fn images_have_the_expected_eks_ami_type_and_eksctl_family() {
        let gpu = image(Os::Bottlerocket, Architecture::Arm, Variant::NvidiaFips);
        assert_eq!(gpu.ami_type().unwrap(), "BOTTLEROCKET_ARM_64_NVIDIA_FIPS");
        assert_eq!(gpu.eksctl_family(), "BottlerocketFips");
        let windows = image(Os::Windows, Architecture::X86, Variant::Standard);
        assert_eq!(windows.ami_type().unwrap(), "WINDOWS_CORE_2022_x86_64");
        assert_eq!(windows.eksctl_family(), "WindowsServer2022CoreContainer");
    }

    #[test]
    fn the_ssm_parameter_of_a_pinned_release_names_that_build() {
        let mut gpu = image(Os::Al2, Architecture::X86, Variant::Nvidia);
        gpu.pinned_build = AmiRelease::parse("v20250620", Os::Al2).ok();
        assert_eq!(
            gpu.id_parameter("1.32").unwrap(),
            "/aws/service/eks/optimized-ami/1.32/amazon-linux-2-gpu/amazon-eks-gpu-node-1.32-v20250620/image_id"
        );
    }
}
