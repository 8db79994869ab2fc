//! The OS that the module writes user data for, which need not be the OS of the AMI.
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v20.37.2/modules/_user_data/main.tf>
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/_user_data/main.tf>

use super::{EksModule, GroupKind};
use crate::eks::{AmiNaming, Os, Spelling};
use crate::finding::{Finding, Rule, Severity};
use crate::read::terraform::inputs;
use crate::read::{NodeGroup, image};
use crate::syntax::tree::Tree;
use crate::tools::modules::{Availability, Interface, ModuleVersion};
use crate::tools::terraform_aws_eks as keys;

/// Before this release `platform` alone picks the template.
pub const FIRST_BY_TYPE: ModuleVersion = ModuleVersion::new(20, 9, 0);
/// From this release a self-managed group ignores `platform`.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/pull/3068>
const FIRST_WITHOUT_PLATFORM: ModuleVersion = ModuleVersion::new(20, 14, 0);

/// The template that the module renders.
pub struct TemplateChoice {
    /// Nothing if it cannot be known.
    pub os: Option<Os>,
    /// The fix, where the module passes over an `ami_type` of another OS.
    pub remedy: Option<String>,
}

impl EksModule<'_> {
    /// Whether `platform` picks the template for an AMI type that the module does not know.
    fn falls_back(&self) -> bool {
        match self.kind {
            GroupKind::Managed => self.pin.version.major < 21,
            GroupKind::SelfManaged => self.pin.version < FIRST_WITHOUT_PLATFORM,
        }
    }

    pub(super) fn template_choice(&self, given: &Tree) -> TemplateChoice {
        let (ami_type, platform) = (given.key(keys::AMI_TYPE_KEY), given.key(keys::PLATFORM));
        let (meant, version) = (image::meant(AmiNaming::AmiType, ami_type), self.pin.version);
        let by_type = Os::named_in(&meant.to_lowercase());
        let availability = Interface::TemplateAmiTypes.availability(meant, version);
        // Where the release is a guess, one that still reads `platform` is the likelier.
        let trusts_platform = platform.is_set() && !self.pin.is_stated;
        let goes_by_platform =
            trusts_platform || (self.falls_back() && availability != Availability::Present);
        if (ami_type.is_unknown() && version >= FIRST_BY_TYPE)
            || (goes_by_platform && platform.is_unknown())
        {
            return TemplateChoice {
                os: self.hints.os,
                remedy: None,
            };
        }
        if !goes_by_platform {
            let default = if version.major >= 21 {
                Os::Al2023
            } else {
                Os::Al2
            };
            return TemplateChoice {
                os: by_type.or(Some(default)),
                remedy: None,
            };
        }
        let os = platform_os(given);
        // Beside an AMI id and a platform the type does nothing, and is often just a default.
        let is_idle = platform.is_set() && given.key(keys::AMI_ID).is_set();
        let remedy = by_type
            .filter(|own| *own != os && !is_idle && self.pin.is_stated)
            .map(|own| {
                let cause =
                    format!("version {version} of the module goes by `platform` for this ami_type");
                match availability {
                    Availability::AddedIn(later) => format!("{cause}: move to {later} or later"),
                    _ if own == Os::Al2 => format!("{cause}: set it to \"linux\""),
                    _ => format!("{cause}: set it to \"{own}\""),
                }
            });
        TemplateChoice {
            os: Some(os),
            remedy,
        }
    }

    pub(super) fn review_ami_type(&self, group: &mut NodeGroup, given: &Tree) {
        let ami_type = given.key(keys::AMI_TYPE_KEY);
        let meant = image::meant(AmiNaming::AmiType, ami_type);
        // Beside an AMI id EKS never sees the type, and the fallback may be the right template.
        let is_harmless = self.falls_back()
            && given.key(keys::AMI_ID).is_set()
            && Os::named_in(&meant.to_lowercase()).is_none_or(|os| os == platform_os(given));
        let limit = if is_harmless {
            Severity::Warning
        } else {
            Severity::Error
        };
        let misspelt = image::misspelling(AmiNaming::AmiType, keys::AMI_TYPE_KEY, ami_type);
        group
            .findings
            .extend(misspelt.map(|finding| finding.at_most(limit)));
        if self.falls_back() {
            return;
        }
        if meant != "CUSTOM" && AmiNaming::AmiType.spelling_of(ami_type.str()) == Spelling::Right {
            let lacking = inputs::lacking_ami_type(ami_type, Interface::TemplateAmiTypes, self.pin);
            // A template of the operator's own may spare the look-up.
            let has_own = given.key(super::TEMPLATE).is_set();
            let limit = if has_own {
                Severity::Warning
            } else {
                Severity::Error
            };
            group
                .findings
                .extend(lacking.map(|finding| finding.at_most(limit)));
        }
        let platform = given.key(keys::PLATFORM);
        if self.pin.is_stated
            && platform.known().is_some()
            && !ami_type.is_set()
            && platform_os(given) != Os::Al2
        {
            let message = "from version 20.14 a self-managed group ignores platform, so the node gets the user data of AL2";
            let finding = Finding::warning(Rule::DroppedInput, message).help("set ami_type");
            group.findings.push(finding.at_place(platform.at.clone()));
        }
    }
}

fn platform_os(given: &Tree) -> Os {
    Os::named_in(given.key(keys::PLATFORM).str()).unwrap_or(Os::Al2)
}
