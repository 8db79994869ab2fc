//! Changes the AMI type, family or alias of a group, and deals with a pinned release.

use super::ToDo;
use super::files::why_a_variable_stays;
use super::plan::{Change, GroupPlanner};
use crate::eks::instance::InstanceType;
use crate::eks::{AmiMode, Architecture, Image, Target, Variant};
use crate::preset::Key;
use crate::sync::effect;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::terraform_aws_eks::{self as module, AMI_TYPE_KEY};
use crate::tools::{cloudposse, eksctl, karpenter, terraform};

impl GroupPlanner<'_> {
    /// Plans the edits that make the group start from an AMI of the new OS.
    pub fn migrate_image(&mut self) -> Result<(), ToDo> {
        match self.group.tool {
            Target::Eksctl => self.migrate_eksctl_family(),
            Target::Karpenter => self.migrate_karpenter_selector(),
            _ => self.migrate_terraform_image(),
        }
    }

    /// Returns the new OS's image for the processor and the accelerator of an AL2 image.
    /// `is_accelerated` says that the AL2 image is the one for GPUs, which serves Neuron too.
    pub fn new_image(
        &self,
        architecture: Architecture,
        is_accelerated: bool,
    ) -> Result<Image, ToDo> {
        let variant = if is_accelerated {
            self.accelerator()?
        } else {
            Variant::Standard
        };
        let image = Image {
            os: self.target_os,
            architecture,
            variant,
            release: None,
            pinned_build: None,
        };

        if !image.is_published() {
            let message = format!(
                "{} has no {variant} AMI for {architecture}; choose the group's AMI by hand",
                self.target_os.name()
            );
            return Err(self.to_do_at(Tree::NULL, message));
        }
        Ok(image)
    }

    /// Returns the AMI variant, NVIDIA or Neuron, that the group's instance types need. It is
    /// NVIDIA unless a type is known to need Neuron. Fails if the group needs both.
    fn accelerator(&self) -> Result<Variant, ToDo> {
        let instance_types = self.group.field(Key::InstanceTypes);
        let mut accelerators = Vec::new();
        for name in instance_types.as_items() {
            accelerators
                .extend(InstanceType::named(name.str()).and_then(|found| found.accelerator));
        }

        if !accelerators.contains(&Variant::Neuron) {
            return Ok(Variant::Nvidia);
        }
        if accelerators.contains(&Variant::Nvidia) {
            let message = "the group has both NVIDIA and Neuron instance types, and only AL2 has one AMI for both; split the group in two";
            return Err(self.to_do_at(instance_types, message));
        }
        Ok(Variant::Neuron)
    }

    /// Plans the edit that sets `amiFamily` to the new OS. Fails if the group has its own AMI or
    /// launch template.
    fn migrate_eksctl_family(&mut self) -> Result<(), ToDo> {
        // eksctl chooses the processor and the drivers from the instance types, so any architecture
        // gives the right family.
        let is_accelerated = false;
        let family = self
            .new_image(Architecture::X86, is_accelerated)?
            .eksctl_family();
        self.plan_to_set_key(eksctl::AMI_FAMILY, &family)?;

        // These checks come after the edit is planned. Even for a group that stays on AL2, the edit
        // shows which line the group depends on, so that no other group changes it.
        let ami = self.group.field(Key::AmiId);
        if ami.is_set() {
            return Err(self.custom_ami_to_do(ami));
        }
        let template = self.group.written_value(eksctl::LAUNCH_TEMPLATE);
        if template.is_set() {
            let message = "the group uses a launch template that is defined elsewhere, which may hold an AMI and user data for AL2; migrate the launch template and the group by hand";
            return Err(self.to_do_at(template, message));
        }
        Ok(())
    }

    /// Plans the edits that point an EC2NodeClass's `amiFamily` and `amiSelectorTerms` at the new
    /// OS.
    fn migrate_karpenter_selector(&mut self) -> Result<(), ToDo> {
        let group = self.group;
        let family = group.written_value(karpenter::AMI_FAMILY);
        if group.has_custom_family() {
            let message = "nodesmith cannot migrate a node class with amiFamily Custom, whose user data bootstraps the node; set amiFamily to AL2 first, or migrate the class by hand";
            return Err(self.to_do_at(family, message));
        }
        // `AWSNodeTemplate` was last supported by Karpenter 0.32, which does not know AL2023.
        let declaration = group.at.as_ref().map_or("", |at| at.text());
        if declaration.contains("AWSNodeTemplate") {
            let message = "this AWSNodeTemplate is for Karpenter 0.32 or older; upgrade it to an EC2NodeClass first";
            return Err(self.to_do_at(Tree::NULL, message));
        }

        if family.is_set() {
            self.plan_to_set_key(karpenter::AMI_FAMILY, self.target_os.name())?;
        }
        let terms = group.written_value(karpenter::AMI_TERMS);
        for term in terms.as_items() {
            self.migrate_karpenter_term(term)?;
        }
        Ok(())
    }

    /// Plans the edit that points one of an EC2NodeClass's `amiSelectorTerms` at the new OS. An
    /// alias becomes that OS's `@latest`, and an SSM parameter or a name pattern is converted.
    fn migrate_karpenter_term(&mut self, term: &Tree) -> Result<(), ToDo> {
        let alias = term.key("alias");
        if !alias.is_set() {
            // Any other term, such as an `id` or `tags`, is passed whole and reported as a custom
            // AMI.
            let selector = term.key("ssmParameter").or(term.key("name")).or(term);
            self.migrate_selector(selector, term.key("owner").str())?;
            return Ok(());
        }

        let new_alias = format!("{}@latest", self.target_os.id());
        let edit = self.edit_to_replace_word(alias, "alias", alias.str(), &new_alias)?;
        self.add_edit(edit);
        if !alias.str().ends_with("@latest") {
            self.note(format!(
                "The alias was pinned to {}, and is now {new_alias}, so Karpenter will replace the nodes at each new AMI release until you pin it again.",
                alias.str()
            ));
        }
        Ok(())
    }

    /// Plans the edits that point a Terraform group's AMI id, its `ami_type`, or both at the new
    /// OS.
    fn migrate_terraform_image(&mut self) -> Result<(), ToDo> {
        let group = self.group;
        let ami_id = match group.tool {
            Target::Cloudposse => group.written_value(cloudposse::AMI_ID),
            _ => group.field(Key::AmiId),
        };
        // Cloud Posse's module takes the id as a list of one.
        let ami_id = ami_id.as_items().first().unwrap_or(Tree::NULL);

        // A failure to migrate the id is returned only after the edit of `ami_type` is planned.
        // That edit shows which line this group depends on, so that no other group changes it.
        let mut architecture = group.architecture.unwrap_or(Architecture::X86);
        let mut id_outcome = Ok(());
        if ami_id.is_set() {
            match self.migrate_ami_id(ami_id) {
                Ok(image) => architecture = image.architecture,
                Err(to_do) => id_outcome = Err(to_do),
            }
        }

        // A module needs a type even with an AMI id, to pick its template for user data.
        let is_a_module = group.tool != Target::Terraform;
        if is_a_module || !ami_id.is_set() {
            self.migrate_ami_type(architecture)?;
        }
        id_outcome
    }

    /// Plans the edit that sets `ami_type` to the new OS's type, such as from `AL2_x86_64` to
    /// `AL2023_x86_64_STANDARD`. Fails if that would not take effect.
    fn migrate_ami_type(&mut self, architecture: Architecture) -> Result<(), ToDo> {
        let group = self.group;
        // In plain Terraform, `ami_type` chooses the AMI only if EKS picks it. In any other mode
        // the AMI comes from the launch template.
        if group.tool == Target::Terraform && group.mode != Some(AmiMode::Managed) {
            let message = "the group's launch template is defined elsewhere, or names no AMI that nodesmith can see; migrate the launch template and the group by hand";
            return Err(self.to_do_at(group.written_value(terraform::LAUNCH_TEMPLATE), message));
        }

        let old_type = group.written_value(AMI_TYPE_KEY);
        let is_accelerated = old_type.str().ends_with("_GPU");
        let image = self.new_image(architecture, is_accelerated)?;
        let new_type = image.ami_type().unwrap_or_default();
        self.plan_to_set_key(AMI_TYPE_KEY, &new_type)?;
        if let Some(error) = effect::ignored_key_error(group, AMI_TYPE_KEY) {
            return Err(ToDo::of_finding(&error));
        }

        match group.tool {
            Target::TerraformAwsEks => self.migrate_platform(&new_type),
            Target::Cloudposse => self.expect_a_recent_cloudposse(),
            _ => Ok(()),
        }
    }

    /// Fails if the group pins Cloud Posse's module to version 0 or 1, whose inputs nodesmith does
    /// not know. A constraint such as `>= 1.0` passes, since it allows a newer version.
    fn expect_a_recent_cloudposse(&self) -> Result<(), ToDo> {
        let version = self.group.written_value("version");
        let number = version.str().trim_start_matches(['~', '>', '=', ' ', 'v']);
        let is_old = number.starts_with("0.") || number.starts_with("1.");
        let allows_newer_versions = version.str().trim_start().starts_with('>');
        if !is_old || allows_newer_versions {
            return Ok(());
        }

        let message = format!(
            "version {number} of the Cloud Posse module is too old for {}; upgrade the module to version 3",
            self.target_os.name()
        );
        Err(self.to_do_at(version, message))
    }

    /// Plans the edit that sets the group's `key` to `word`. It replaces the old value where that
    /// is written, or adds the key if the group has none.
    pub fn plan_to_set_key(&mut self, key: &'static str, word: &str) -> Result<(), ToDo> {
        let old = self.group.written_value(key);
        if !old.is_set() {
            let edit = self.edit_to_add_key(key, word)?;
            self.add_edit(edit);
            return Ok(());
        }

        let edit = self.edit_to_replace_word(old, key, old.str(), word)?;
        // The old value may be on a line that other groups share. If one of them needs the old
        // value, adding the key to this group alone is the fallback.
        let fallback = self.edit_to_add_key(key, word).ok();
        self.add_change(Change { edit, fallback });
        Ok(())
    }

    /// Returns the to-do for a group that names an AMI which only the operator can replace.
    pub fn custom_ami_to_do(&self, ami: &Tree) -> ToDo {
        let os = self.target_os.name();
        // If a part of the AMI is filled in later, as by a variable, the message names that
        // expression.
        let message = match unknown::placeholders_in(ami.str()).next() {
            Some(reference) => format!(
                "the AMI comes from `{}`, which nodesmith cannot point at {os}; migrate the group by hand, with an AMI for {os}",
                reference.expression
            ),
            None => format!(
                "the group has a custom AMI; build or choose one for {os}, and migrate the group by hand"
            ),
        };
        self.to_do_at(ami, message)
    }

    /// Plans the edit for a group that pins an AMI release, since a release of AL2 does not exist
    /// on the new OS. A literal release is removed, and a Terraform data source is pointed at the
    /// new OS. A release from a variable fails with a to-do for the operator.
    pub fn migrate_pinned_release(&mut self) -> Result<(), ToDo> {
        let key = match self.group.tool {
            Target::Eksctl => eksctl::RELEASE,
            Target::Terraform => terraform::RELEASE,
            Target::TerraformAwsEks => module::RELEASE,
            Target::Cloudposse => cloudposse::RELEASE,
            _ => return Ok(()),
        };
        let written = self.group.written_value(key);
        // Cloud Posse's module takes the release as a list of one.
        let release = written.as_items().first().unwrap_or(Tree::NULL);
        if !release.is_set() {
            return Ok(());
        }

        let reference = unknown::placeholders_in(release.str()).next();
        if reference.is_some_and(|reference| reference.data_source().is_some()) {
            self.migrate_data_source(release)?;
            return Ok(());
        }
        self.remove_release(key, release)
    }

    /// Plans the edit that removes the group's `key`, which pins `release`, a release of AL2. Fails
    /// if the release comes from a variable, or is written where nodesmith may not edit it.
    fn remove_release(&mut self, key: &'static str, release: &Tree) -> Result<(), ToDo> {
        let written = self.group.written_value(key);
        let os = self.target_os.name();
        let manual_fix = format!("remove it, or give a release of {os}");
        if let Some(reference) = unknown::placeholders_in(release.str()).next() {
            let why = why_a_variable_stays(&reference.expression);
            return Err(self.to_do_at(written, format!("{why}; {manual_fix}")));
        }

        // This only checks that the value is written on a line that may be edited, and not in a
        // `.tfvars` file, for example.
        if let Some(typed_at) = release.text().place_at(0) {
            self.files.open_to_edit(&typed_at, &manual_fix)?;
        }
        let entry = self.entry_at(written.at.as_ref(), key, &manual_fix)?;
        self.replace_entries(&[entry], String::new())?;
        self.note(format!(
            "`{key}` pinned the release {} of AL2 and is removed, so the group starts on the newest {os} AMI.",
            release.str()
        ));
        Ok(())
    }
}
