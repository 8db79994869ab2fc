//! These types hold a preset after lowering. Each value in them is valid by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use ipnet::IpNet;
use serde_json::Value;

pub use crate::boot::{OnFailure, Stage};

use super::choices::{CapacityType, Console, IpFamily, JoinTest, LocalStorage, Signals, Update};
use super::expression::PresetTerraformCode;
use super::setup::{Download, SetupBlock};
use super::{Key, Lineage};
use crate::eks::bootstrap::OptionValue;
use crate::eks::instance::InstanceType;
use crate::eks::kubelet::Flag;
use crate::eks::label::Taint;
use crate::eks::{
    AmiMode, AmiRelease, Architecture, Image, Kubernetes, Os, Release, Target, Variant,
};
use crate::finding::{Finding, KeyPath};
use crate::syntax::json::Table;
use crate::syntax::script::pipefail;

#[derive(Clone, Debug)]
pub struct Preset {
    pub name: String,
    pub description: Option<String>,
    pub os: Os,
    pub mode: AmiMode,
    pub cluster: Cluster,
    pub group: GroupOptions,
    pub bootstrap: BootstrapSettings,
    pub commands: Commands,
    /// The blocks that recipes made come first, and then the operator's own.
    pub setup: Vec<SetupBlock>,
    pub export: ExportOptions,
    /// The texts of the other members have placeholders for these values.
    pub terraform: Arc<PresetTerraformCode>,
    /// These are the fields that hold a value. An export has to record where each of them went.
    pub given_fields: BTreeSet<Key>,
    /// Errors that a comment may waive, such as an unresolved `NEEDS YOU` comment. Other errors
    /// from reading the preset cannot be waived, because the invalid value is missing from the
    /// export.
    pub waivable_errors: Vec<Finding>,
    pub lineage: Arc<Lineage>,
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub name: Option<String>,
    pub region: Option<String>,
    pub kubernetes: Option<Kubernetes>,
    pub endpoint: Option<String>,
    pub certificate_authority: Option<String>,
    pub service_cidr: Option<IpNet>,
    pub ip_family: Option<IpFamily>,
    pub vpc_id: Option<String>,
    pub security_group: Option<String>,
}

#[derive(Clone, Debug)]
pub struct GroupOptions {
    pub ami_id: Option<String>,
    pub ami_release: Option<AmiRelease>,
    pub release: Option<Release>,
    pub variant: Option<Variant>,
    pub architecture: Option<Architecture>,
    /// The group is named after the preset, unless the preset gives a name.
    pub name: String,
    pub instance_types: Vec<String>,
    pub capacity_type: CapacityType,
    pub sizes: Sizes,
    pub subnets: Vec<String>,
    pub security_groups: Vec<String>,
    pub private_networking: bool,
    pub role: Option<String>,
    pub policies: Vec<String>,
    pub access_entry: Option<bool>,
    pub disk_size: u32,
    pub kms_key: Option<String>,
    pub imds_hop_limit: u32,
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub min: u32,
    pub desired: u32,
    pub max: u32,
}

#[derive(Clone, Debug)]
pub struct BootstrapSettings {
    pub max_pods: Option<u32>,
    pub cluster_dns: Vec<IpAddr>,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// The flags are gathered from every field that can hold one, each with the path where it was
    /// typed. A later flag overrides an earlier one.
    pub kubelet_flags: Vec<(KeyPath, Flag)>,
    /// The config keys are gathered and ordered like the flags. Each path ends in its config key.
    pub kubelet_config: Vec<(KeyPath, Value)>,
    pub containerd_config: Option<String>,
    pub docker_config: Option<Table>,
    /// These are the options for the bootstrap script, each with the path where it was typed.
    pub arguments: Vec<(KeyPath, OptionValue)>,
    pub local_storage: Option<LocalStorage>,
    pub nodeconfig: Table,
    pub bottlerocket: Table,
    /// Recipes set these keys in the NodeConfig or in Bottlerocket's settings.
    pub recipe_settings: Vec<RecipeSetting>,
    /// Is set on Windows if a `pre` command writes kubelet flags to a file, which the bootstrap
    /// call must read. The path is the preset field that needs this, such as the boot labels.
    pub field_needing_boot_time_flags: Option<KeyPath>,
    pub extra_parts: Vec<ExtraPart>,
    pub allow_unknown: Vec<String>,
}

/// A key that a recipe sets in the NodeConfig or in Bottlerocket's settings.
#[derive(Clone, Debug)]
pub struct RecipeSetting {
    /// This is the path of the recipe's field that asks for the setting.
    pub source: KeyPath,
    /// This is the dotted key that is set.
    pub key: &'static str,
    pub value: Value,
}

/// This is a cloud-init part that the operator wrote, which goes into the user data as it is.
#[derive(Clone, Debug)]
pub struct ExtraPart {
    pub path: KeyPath,
    pub kind: PartKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartKind {
    Script,
    Boothook,
    CloudConfig,
}

#[derive(Clone, Debug)]
pub struct Commands {
    /// The scripts of one stage are in the order in which they run.
    pub scripts: Vec<StageScript>,
    /// The `pre` scripts go into the user data as they were typed, and nothing else is run.
    pub is_plain: bool,
    pub on_failure: OnFailure,
    pub console: Console,
    /// Both time limits are in seconds.
    pub pre_timeout: Option<u32>,
    pub post_timeout: Option<u32>,
    pub post_waits_for: JoinTest,
    pub env: BTreeMap<String, EnvValue>,
    /// These variables are set for the bootstrap and the join test, as well as for the stages.
    pub proxy_and_ca_env: BTreeMap<String, String>,
    /// On Windows, each PowerShell process runs this script first, so that it uses the proxy.
    pub proxy_script: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StageScript {
    pub stage: Stage,
    /// This names the script's file on the node. The last script of a stage has the stage's name.
    pub name: String,
    pub source: KeyPath,
    /// The text always ends in a newline.
    pub text: String,
    /// This keeps the answer of [`Self::needs_pipefail`], which may take a parse of the script.
    pub(super) pipefail: OnceLock<bool>,
}

impl StageScript {
    /// Says whether the script needs bash's `pipefail` option in order to stop at a failed download
    /// in a pipe, as in `curl … | sh`.
    pub fn needs_pipefail(&self) -> bool {
        *self
            .pipefail
            .get_or_init(|| pipefail::is_added_to_stage(&self.text))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EnvValue {
    Text(String),
    /// The value comes from the Terraform variable of this name.
    ToolVariable(String),
    /// The value is read at boot from the SSM parameter of this name.
    SsmParameter(String),
}

#[derive(Clone, Debug)]
pub struct ExportOptions {
    pub target: Target,
    pub destination: Option<Destination>,
    pub is_fragment: bool,
    /// This is the cluster's address in the same Terraform root module, such as `module.eks` or
    /// `aws_eks_cluster.this`.
    pub cluster_address: Option<String>,
    /// Says whether a Terraform export includes a `provider "aws"` block.
    pub has_provider: bool,
    /// These keys are passed on to the target as they are. The path says where the preset has them.
    pub extra: Option<(KeyPath, Table)>,
    pub namespace: Option<String>,
    pub stack: StackOptions,
}

/// The destination is the file in which an export is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// nodesmith writes the whole file.
    WholeFile(PathBuf),
    /// nodesmith updates one node group in an existing file of the user's.
    GroupInFile {
        file: PathBuf,
        group: Option<String>,
    },
}

impl Destination {
    /// Returns the file that the export is written to, whether whole or into one of its node
    /// groups.
    pub fn file(&self) -> &PathBuf {
        let (Self::WholeFile(file) | Self::GroupInFile { file, .. }) = self;
        file
    }
}

impl ExportOptions {
    /// Says whether the export updates one node group in an existing file of the user's
    /// (`export.into`).
    pub fn updates_group_in_existing_file(&self) -> bool {
        matches!(self.destination, Some(Destination::GroupInFile { .. }))
    }

    /// Returns the Terraform address of the cluster if it is a module call, such as `module.eks`.
    /// Returns `None` if it is a resource or a data source, or is not set.
    pub fn cluster_module(&self) -> Option<&str> {
        self.cluster_address
            .as_deref()
            .filter(|address| address.starts_with("module."))
    }

    /// Says whether the export makes a node group, and not only user data or keys to paste.
    pub fn makes_a_node_group(&self) -> bool {
        !self.target.is_raw_user_data() && !self.is_fragment
    }
}

/// These options shape a CloudFormation stack. All times are in seconds.
#[derive(Clone, Debug)]
pub struct StackOptions {
    pub is_single_instance: bool,
    pub signals: Signals,
    pub signal_count: Option<u32>,
    pub signal_timeout: u32,
    pub min_success_percent: Option<u32>,
    pub ignores_failures: bool,
    pub update: Update,
    pub max_batch_size: Option<u32>,
    pub min_in_service: Option<u32>,
    pub pause: Option<u32>,
    pub suspend_processes: Vec<String>,
    pub uses_cfn_init: bool,
    pub has_fingerprint: bool,
    pub prints_log: bool,
    pub includes_url: bool,
    pub includes_role: bool,
}

/// An IAM permission that the node needs, to read an SSM parameter or an S3 object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IamPermission<'a> {
    ReadSsmParameter(&'a str),
    ReadS3Object(&'a str),
}

impl IamPermission<'_> {
    /// Returns the IAM action that grants this permission.
    pub fn action(self) -> &'static str {
        match self {
            Self::ReadSsmParameter(_) => "ssm:GetParameter",
            Self::ReadS3Object(_) => "s3:GetObject",
        }
    }

    /// Returns the ARN of the SSM parameter or S3 object, for the `Resource` of an IAM policy.
    pub fn arn(self, partition: &str) -> String {
        match self {
            Self::ReadSsmParameter(name) => {
                format!(
                    "arn:{partition}:ssm:*:*:parameter/{}",
                    name.trim_start_matches('/')
                )
            }
            Self::ReadS3Object(object) => format!("arn:{partition}:s3:::{object}"),
        }
    }
}

impl Stage {
    /// Returns the field that holds the stage's script.
    pub fn key(self) -> Key {
        match self {
            Self::Pre => Key::Pre,
            Self::EveryBoot => Key::EveryBoot,
            Self::Post => Key::Post,
        }
    }

    /// Returns the field that lists the scripts to run before this stage's main script, such as
    /// `commands.earlier.pre` for `commands.pre`. Scripts inherited from base presets go there.
    pub fn key_of_preceding_scripts(self) -> Key {
        match self {
            Self::Pre => Key::EarlierPre,
            Self::EveryBoot => Key::EarlierEveryBoot,
            Self::Post => Key::EarlierPost,
        }
    }

    /// Says whether `key` is one of the lists under `commands.earlier`, such as
    /// `commands.earlier.pre`. Such a list holds the scripts that run before a stage's main script,
    /// including those inherited from base presets.
    pub fn is_key_of_preceding_scripts(key: Key) -> bool {
        Self::ALL
            .iter()
            .any(|stage| stage.key_of_preceding_scripts() == key)
    }

    /// Returns the stage whose script field is at `path` or contains it, such as `Pre` for
    /// `commands.pre`.
    pub fn containing(path: &KeyPath) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|stage| path.starts_with(&stage.key().path()))
    }
}

impl Commands {
    /// The kubelet waits for the every-boot stage, so by default that may take this many seconds.
    pub const EVERY_BOOT_LIMIT: u32 = 600;
    /// The wait for the join has to end, so by default it lasts at most this many seconds.
    pub const JOIN_LIMIT: u32 = 1800;

    /// Returns the scripts of one stage, in the order in which they run.
    pub fn scripts_of(&self, stage: Stage) -> impl Iterator<Item = &StageScript> {
        self.scripts
            .iter()
            .filter(move |script| script.stage == stage)
    }

    /// Gives each script the cached answer to [`StageScript::needs_pipefail`] from the same field's
    /// script in `previous`, an older version of these commands. That saves parsing the scripts. An
    /// edit may have changed the answer, so the result is good only for a preview.
    pub fn assume_pipefail_as_in(&mut self, previous: &Self) {
        for script in &mut self.scripts {
            if let Some(before) = previous
                .scripts
                .iter()
                .find(|before| before.source == script.source)
            {
                script.pipefail.clone_from(&before.pipefail);
            }
        }
    }

    /// Says whether a failed command stops its stage.
    pub fn stops_on_failure(&self) -> bool {
        self.on_failure == OnFailure::Stop
    }

    /// Returns how many seconds the boot stage may run, or `None` if it has no limit. The
    /// every-boot stage shares the `pre` stage's limit, and has a default if that is not set.
    pub fn time_limit(&self, stage: Stage) -> Option<u32> {
        match stage {
            Stage::Pre => self.pre_timeout,
            Stage::EveryBoot => self.pre_timeout.or(Some(Self::EVERY_BOOT_LIMIT)),
            Stage::Post => self.post_timeout,
        }
    }

    /// Returns how many seconds the `post` stage waits for the node to join.
    pub fn join_timeout_seconds(&self) -> u32 {
        self.post_timeout.unwrap_or(Self::JOIN_LIMIT)
    }
}

impl Cluster {
    /// Says whether the cluster uses IPv6. If `cluster.ip-family` is not set, the service CIDR
    /// decides.
    pub fn is_ipv6(&self) -> bool {
        match self.ip_family {
            Some(family) => family == IpFamily::Ipv6,
            None => matches!(self.service_cidr, Some(IpNet::V6(_))),
        }
    }
}

impl GroupOptions {
    pub fn is_spot(&self) -> bool {
        self.capacity_type == CapacityType::Spot
    }

    /// Returns the details of each of the group's instance types. Types that are missing from
    /// nodesmith's table are skipped.
    pub fn known_instance_types(&self) -> impl Iterator<Item = InstanceType> {
        self.instance_types
            .iter()
            .filter_map(|name| InstanceType::named(name))
    }
}

impl Preset {
    pub fn blocks(&self, stage: Stage) -> impl Iterator<Item = &SetupBlock> {
        self.setup.iter().filter(move |block| block.stage == stage)
    }

    /// Says whether the preset has any script or set-up block to run at this stage.
    pub fn has_work_in_stage(&self, stage: Stage) -> bool {
        self.commands.scripts_of(stage).next().is_some() || self.blocks(stage).next().is_some()
    }

    pub fn runs_anything(&self) -> bool {
        Stage::ALL
            .iter()
            .any(|stage| self.has_work_in_stage(*stage))
    }

    /// Returns the IAM permissions that the node needs to read the preset's SSM parameters and S3
    /// objects, each with the path of the preset value that needs it.
    pub fn needed_iam_permissions(&self) -> Vec<(KeyPath, IamPermission<'_>)> {
        let mut permissions = Vec::new();

        // The variables are read only if there is something to run.
        for (name, value) in &self.commands.env {
            if let EnvValue::SsmParameter(parameter) = value
                && self.runs_anything()
            {
                permissions.push((
                    Key::Env.path().key(name),
                    IamPermission::ReadSsmParameter(parameter),
                ));
            }
        }

        for element in self.setup.iter().flat_map(|block| &block.elements) {
            if let Some(Download::S3(object)) = element.step.download() {
                permissions.push((element.source.clone(), IamPermission::ReadS3Object(object)));
            }
        }
        permissions
    }

    /// Says whether a Karpenter AMI alias, such as `al2023@latest`, can select the preset's AMI.
    /// There is no alias for an explicit AMI id or variant, Ubuntu, Windows Full or a pinned
    /// Windows build.
    pub fn fits_a_karpenter_alias(&self) -> bool {
        // An alias chooses the architecture and drivers from the instance type. It cannot ask for
        // one AMI, or for a variant such as FIPS.
        if self.group.ami_id.is_some() || self.group.variant.is_some() {
            return false;
        }

        // Only Windows and Ubuntu have an OS release, such as `2022`. Every other OS has an alias.
        let image = self.image();
        let Some(release) = image.release else {
            return true;
        };
        // The id of a Core release is just its year: `2022`, as against `2022-full`.
        let is_windows_core = release.os() == Os::Windows && release.id() == release.number();
        is_windows_core && image.pinned_build.is_none()
    }

    /// Describes the AMI that the nodes run. If the preset sets no architecture or variant, they
    /// are inferred from its instance types.
    pub fn image(&self) -> Image {
        let group = &self.group;
        let architecture = group.architecture.or_else(|| {
            group
                .known_instance_types()
                .find_map(|instance| instance.architecture)
        });
        let default_release = Release::default_for(self.os, self.cluster.kubernetes);
        let image = Image {
            os: self.os,
            architecture: architecture.unwrap_or(Architecture::X86),
            variant: group.variant.unwrap_or(Variant::Standard),
            release: group.release.or(default_release),
            pinned_build: group.ami_release.clone(),
        };

        // An instance type with an accelerator gets the AMI with its drivers, if there is such an
        // AMI.
        if group.variant.is_none()
            && let Some(variant) = group
                .known_instance_types()
                .find_map(|instance| instance.accelerator)
        {
            let with_drivers = Image {
                variant,
                ..image.clone()
            };
            if with_drivers.is_published() {
                return with_drivers;
            }
        }
        image
    }
}
