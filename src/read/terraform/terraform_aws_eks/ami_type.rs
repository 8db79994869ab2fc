//! Works out the OS that the module writes user data for, and the OS of the AMI. They may differ.
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v20.37.2/modules/_user_data/main.tf>
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/_user_data/main.tf>

use super::{EksModule, GroupKind};
use crate::eks::{AmiMode, AmiNameVerdict, AmiNaming, Kubernetes, Os};
use crate::finding::{Finding, Rule, Severity};
use crate::preset::Key;
use crate::read::terraform::inputs::unsupported_ami_type;
use crate::read::{NodeGroup, image};
use crate::syntax::tree::Tree;
use crate::tools::modules::{Availability, ModuleInterface, ModuleVersion};
use crate::tools::terraform_aws_eks as keys;

/// From this release `ami_type` picks the template. Before it, `platform` alone does.
const FIRST_BY_AMI_TYPE: ModuleVersion = ModuleVersion::new(20, 9, 0);

/// Which of its templates for user data the module renders.
pub struct TemplateChoice {
    /// This is the OS that the template is for, or `None` if that cannot be known.
    pub os: Option<Os>,
    /// This is set if the module surely follows `platform` although `ami_type` names another OS.
    pub ignored_type: Option<IgnoredAmiType>,
}

/// An `ami_type` that the module ignores, because it takes the OS from `platform`.
pub struct IgnoredAmiType {
    /// This is the OS that the type names as it was typed, or `None` if a typo hides the OS's name.
    pub os: Option<Os>,
    /// This advice tells how to get user data for the OS that the type was meant to name.
    pub help: String,
}

impl TemplateChoice {
    /// Creates a choice of the module's user data template for `os`, which is `None` if the OS
    /// cannot be known. The choice records no ignored `ami_type`.
    fn for_os(os: Option<Os>) -> Self {
        Self {
            os,
            ignored_type: None,
        }
    }
}

impl EksModule<'_> {
    /// Says whether this version of the module picks its user data template by `platform` when
    /// `ami_type` is unset or is a type that it does not know. Later versions ignore `platform`.
    fn falls_back_on_platform(&self) -> bool {
        match self.kind {
            GroupKind::Managed => self.pin.version.major < 21,
            GroupKind::SelfManaged => self.pin.version < keys::FIRST_WITHOUT_PLATFORM,
        }
    }

    /// Works out which template for user data the module picks, from `ami_type` or from `platform`.
    pub(super) fn choose_user_data_template(&self, inputs: &Tree) -> TemplateChoice {
        let version = self.pin.version;
        let ami_type = inputs.key(keys::AMI_TYPE_KEY);
        let platform = inputs.key(keys::PLATFORM);
        let type_name = image::intended_name(AmiNaming::AmiType, ami_type);
        let availability = ModuleInterface::TemplateAmiTypes.availability(type_name, version);
        let uses_platform = self.takes_os_from_platform(platform, availability);

        let depends_on_unknown_type = ami_type.is_unknown() && version >= FIRST_BY_AMI_TYPE;
        let depends_on_unknown_platform = uses_platform && platform.is_unknown();
        if depends_on_unknown_type || depends_on_unknown_platform {
            // The only clue left is the OS given on the command line, if any.
            return TemplateChoice::for_os(self.caller.context.hints.os);
        }

        let os_of_type = Os::named_in(&type_name.to_lowercase());
        if uses_platform {
            return self.choose_by_platform(inputs, os_of_type, availability);
        }

        // This is the OS that the module assumes when `ami_type` names none.
        let default_os = if version.major >= 21 {
            Os::Al2023
        } else {
            Os::Al2
        };
        TemplateChoice::for_os(Some(os_of_type.unwrap_or(default_os)))
    }

    /// Returns the template for user data that the input `platform` picks. If `ami_type` asks for
    /// a different OS, `wanted_os`, the result also records that the type is ignored.
    /// `availability` tells which versions of the module support that AMI type.
    fn choose_by_platform(
        &self,
        inputs: &Tree,
        wanted_os: Option<Os>,
        availability: Availability,
    ) -> TemplateChoice {
        let template_os = os_of_platform(inputs);
        let mut choice = TemplateChoice::for_os(Some(template_os));

        // If the version is only a guess, the installed module may follow `ami_type` after all. A
        // leftover `ami_type` does not say what the user wants.
        if !self.pin.is_pinned || ami_type_seems_left_over(inputs) {
            return choice;
        }

        if let Some(wanted_os) = wanted_os
            && wanted_os != template_os
        {
            // `wanted_os` comes from the spell-corrected type, and `os` from the type as typed.
            let ami_type = inputs.key(keys::AMI_TYPE_KEY).str();
            choice.ignored_type = Some(IgnoredAmiType {
                os: Os::named_in(&ami_type.to_lowercase()),
                help: help_for_wrong_os(self.pin.version, availability, wanted_os),
            });
        }
        choice
    }

    /// Returns the input to change in order to get user data for another OS: `platform` or
    /// `ami_type`.
    pub(super) fn input_that_picks_the_template(&self, inputs: &Tree) -> &'static str {
        let version = self.pin.version;
        if version < FIRST_BY_AMI_TYPE {
            return keys::PLATFORM;
        }

        let ami_type = inputs.key(keys::AMI_TYPE_KEY);
        let platform = inputs.key(keys::PLATFORM);
        // Either input would work here, and `ami_type` is the one that later versions keep.
        if !ami_type.is_set() && !platform.is_set() {
            return keys::AMI_TYPE_KEY;
        }

        let type_name = image::intended_name(AmiNaming::AmiType, ami_type);
        let availability = ModuleInterface::TemplateAmiTypes.availability(type_name, version);
        if self.takes_os_from_platform(platform, availability) {
            keys::PLATFORM
        } else {
            keys::AMI_TYPE_KEY
        }
    }

    /// Says whether the module picks the OS for the user data from the input `platform`, and not
    /// from `ami_type`. `availability` tells whether this version knows the group's AMI type.
    fn takes_os_from_platform(&self, platform: &Tree, availability: Availability) -> bool {
        // If the version is not pinned, a user who sets `platform` probably has a version that
        // reads it.
        let trusts_platform = platform.is_set() && !self.pin.is_pinned;
        let falls_back = self.falls_back_on_platform() && availability != Availability::Present;
        trusts_platform || falls_back
    }

    /// Returns the OS that the group's nodes run, or `None` if it cannot be known. `os_of_type` is
    /// the OS that `ami_type` names, and `template_os` the one that the module writes user data
    /// for.
    pub(super) fn os_of_the_ami(
        &self,
        group: &NodeGroup,
        inputs: &Tree,
        os_of_type: Option<Os>,
        template_os: Option<Os>,
    ) -> Option<Os> {
        // An AMI's name tells the OS better than `ami_type`, which then only picks the template.
        let lookup_text = self.caller.ami_lookup_text(inputs.key(keys::AMI_ID));
        if let Some(os) = Os::named_in(&lookup_text.to_lowercase()) {
            return Some(os);
        }
        if let Some(os) = os_of_type
            && !ami_type_seems_left_over(inputs)
        {
            return Some(os);
        }

        let ami_type = inputs.key(keys::AMI_TYPE_KEY);
        // Up to version 20 the module has no default `ami_type`, so EKS chooses the OS.
        let is_left_to_eks = group.mode == Some(AmiMode::Managed)
            && self.pin.version.major <= 20
            && !ami_type.is_set();
        // Those versions use the AL2 template by default, so it tells nothing about the AMI. Any
        // other template was asked for by the user, and is taken to match the AMI.
        let has_the_default_template = template_os == Some(Os::Al2);
        if is_left_to_eks && has_the_default_template {
            self.eks_default_os(group)
        } else if ami_type.str() == "CUSTOM" {
            // A custom AMI may run any OS.
            None
        } else {
            template_os
        }
    }

    /// Returns the OS that EKS picks for a group with no AMI type, which is AL2023 from Kubernetes
    /// 1.30 on. Returns `None` if the Kubernetes version is not known.
    /// <https://docs.aws.amazon.com/eks/latest/userguide/al2023.html>
    fn eks_default_os(&self, group: &NodeGroup) -> Option<Os> {
        let version: Kubernetes = match self.caller.context.hints.kubernetes {
            Some(hinted_version) => hinted_version,
            None => group.field(Key::Kubernetes).known_str()?.parse().ok()?,
        };
        Some(version.default_os())
    }

    /// Reports an `ami_type` that is misspelt or that this version of the module refuses, and a
    /// `platform` that it ignores.
    pub(super) fn review_ami_type(&self, group: &mut NodeGroup, inputs: &Tree) {
        self.report_misspelt_ami_type(group, inputs);

        // A version that falls back on `platform` accepts any AMI type, and does read `platform`.
        if !self.falls_back_on_platform() {
            self.report_unsupported_ami_type(group, inputs);
            self.report_ignored_platform(group, inputs);
        }
    }

    /// Reports an `ami_type` that is misspelt. It is at most a warning if the nodes work
    /// regardless.
    fn report_misspelt_ami_type(&self, group: &mut NodeGroup, inputs: &Tree) {
        let ami_type = inputs.key(keys::AMI_TYPE_KEY);
        let Some(finding) =
            image::unknown_ami_name_finding(AmiNaming::AmiType, keys::AMI_TYPE_KEY, ami_type)
        else {
            return;
        };

        // The typo is harmless if EKS never sees the type, because there is an `ami_id`, and if the
        // module falls back on a `platform` that names the intended OS.
        let intended_type = image::intended_name(AmiNaming::AmiType, ami_type);
        let intended_os = Os::named_in(&intended_type.to_lowercase());
        let is_harmless = self.falls_back_on_platform()
            && inputs.key(keys::AMI_ID).is_set()
            && intended_os.is_none_or(|os| os == os_of_platform(inputs));

        if is_harmless {
            group.findings.push(finding.at_most(Severity::Warning));
        } else {
            group.findings.push(finding);
        }
    }

    /// Reports a valid EKS AMI type for which this version of the module has no user data template.
    fn report_unsupported_ami_type(&self, group: &mut NodeGroup, inputs: &Tree) {
        let ami_type = inputs.key(keys::AMI_TYPE_KEY);
        let is_custom = image::intended_name(AmiNaming::AmiType, ami_type) == "CUSTOM";
        // `CUSTOM` names no OS to have a template for, and a misspelt type has its own finding.
        if is_custom || AmiNaming::AmiType.spelling_of(ami_type.str()) != AmiNameVerdict::Right {
            return;
        }
        let Some(finding) =
            unsupported_ami_type(ami_type, ModuleInterface::TemplateAmiTypes, self.pin)
        else {
            return;
        };

        // With a template of the operator's own, the module may never look the type up.
        if inputs.key(keys::TEMPLATE_PATH).is_set() {
            group.findings.push(finding.at_most(Severity::Warning));
        } else {
            group.findings.push(finding);
        }
    }

    /// Reports a group that names its OS only in `platform`, in a version that no longer reads
    /// that.
    fn report_ignored_platform(&self, group: &mut NodeGroup, inputs: &Tree) {
        let platform = inputs.key(keys::PLATFORM);
        // Without an `ami_type` the module writes user data for AL2, so ignoring a `platform` that
        // means AL2 does no harm.
        let relies_on_platform = platform.known_str().is_some()
            && !inputs.key(keys::AMI_TYPE_KEY).is_set()
            && os_of_platform(inputs) != Os::Al2;
        // Without a pinned version, the installed module may still read `platform`.
        if !self.pin.is_pinned || !relies_on_platform {
            return;
        }

        let message = "from version 20.14 the module ignores `platform` in a self-managed node group, so the nodes get user data for AL2";
        let finding = Finding::warning(Rule::DroppedInput, message)
            .help("set ami_type to a type of the nodes' OS");
        group.findings.push(finding.at_place(platform.at.clone()));
    }
}

/// Returns the OS that `platform` names. Both `linux` and no platform at all mean AL2.
fn os_of_platform(inputs: &Tree) -> Os {
    Os::named_in(inputs.key(keys::PLATFORM).str()).unwrap_or(Os::Al2)
}

/// Says whether a group's `ami_type` seems to be just a leftover default. That is assumed if the
/// group sets both `ami_id`, which picks the AMI, and `platform`, which picks the user data.
fn ami_type_seems_left_over(inputs: &Tree) -> bool {
    inputs.key(keys::PLATFORM).is_set() && inputs.key(keys::AMI_ID).is_set()
}

/// Returns advice on getting user data for `wanted_os`, when this `version` of the module picks the
/// OS from `platform` and ignores `ami_type`. `availability` tells which versions support the
/// group's AMI type.
fn help_for_wrong_os(version: ModuleVersion, availability: Availability, wanted_os: Os) -> String {
    let cause =
        format!("for this ami_type, version {version} of the module takes the OS from `platform`");

    if let Availability::AddedIn(later) = availability {
        format!("{cause}: upgrade the module to {later} or later")
    } else if wanted_os == Os::Al2 {
        format!("{cause}: set platform = \"linux\"")
    } else {
        format!("{cause}: set platform = \"{wanted_os}\"")
    }
}
