//! A preset as types. Whatever is in here is valid by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use ipnet::IpNet;
use serde_json::Value;

pub use crate::boot::{OnFailure, Stage};

use super::choices::{CapacityType, Console, IpFamily, JoinTest, LocalStorage, Signals, Update};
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
    /// Those of recipes, then the operator's own.
    pub setup: Vec<SetupBlock>,
    pub export: ExportOptions,
    /// The fields that hold a value. Each needs a route.
    pub given: BTreeSet<Key>,
    /// The faults of a preset that can be exported whole all the same, such as a `NEEDS YOU` comment.
    /// Unlike the other errors of lowering, a waiver lifts these.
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
    /// The preset's own name, unless one is given.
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
    /// From wherever they were typed, the weakest first.
    pub kubelet_flags: Vec<(KeyPath, Flag)>,
    /// The same. Each path ends in its config key.
    pub kubelet_config: Vec<(KeyPath, Value)>,
    pub containerd_config: Option<String>,
    pub docker_config: Option<Table>,
    pub arguments: Vec<(KeyPath, OptionValue)>,
    pub local_storage: Option<LocalStorage>,
    pub nodeconfig: Table,
    pub bottlerocket: Table,
    /// What recipes set in one of those two: their path, the key and its value.
    pub settings: Vec<(KeyPath, &'static str, Value)>,
    /// Set if a `pre` command leaves kubelet flags in a file for the bootstrap call.
    pub computed_flags: Option<KeyPath>,
    pub extra_parts: Vec<ExtraPart>,
    pub allow_unknown: Vec<String>,
}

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
    /// Those of one stage are in the order in which they run.
    pub scripts: Vec<StageScript>,
    pub on_failure: OnFailure,
    pub console: Console,
    /// In seconds.
    pub pre_timeout: Option<u32>,
    pub post_timeout: Option<u32>,
    pub post_waits_for: JoinTest,
    pub env: BTreeMap<String, EnvValue>,
    /// Not for the stages alone, but for the bootstrap and the join test too.
    pub shared_env: BTreeMap<String, String>,
    /// On Windows, what each PowerShell process runs first, so that its requests take the proxy.
    pub proxy_script: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StageScript {
    pub stage: Stage,
    /// The name of its file on the node. The last script of a stage has the stage's.
    pub name: String,
    pub source: KeyPath,
    /// It ends in a newline.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EnvValue {
    Text(String),
    /// The name of a Terraform variable.
    Variable(String),
    /// The name of an SSM parameter, read at boot.
    Parameter(String),
}

#[derive(Clone, Debug)]
pub struct ExportOptions {
    pub to: Target,
    pub destination: Option<Destination>,
    pub fragment: bool,
    /// The cluster's address in the same root, such as `module.eks` or `aws_eks_cluster.this`.
    pub cluster_address: Option<String>,
    pub has_provider: bool,
    /// The keys to pass on to this target, if there are any, and where they stand.
    pub extra: Option<(KeyPath, Table)>,
    pub namespace: Option<String>,
    pub stack: StackOptions,
}

/// Where an export is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A file that is all ours.
    Whole(PathBuf),
    /// One group in a file of the team's.
    Into {
        file: PathBuf,
        group: Option<String>,
    },
}

impl Destination {
    pub fn file(&self) -> &PathBuf {
        let (Self::Whole(file) | Self::Into { file, .. }) = self;
        file
    }
}

impl ExportOptions {
    pub fn is_into_a_file(&self) -> bool {
        matches!(self.destination, Some(Destination::Into { .. }))
    }

    /// The call of terraform-aws-eks that makes the cluster.
    pub fn cluster_module(&self) -> Option<&str> {
        self.cluster_address
            .as_deref()
            .filter(|address| address.starts_with("module."))
    }

    /// Whether the export makes a node group, and not only user data or keys to paste.
    pub fn has_group(&self) -> bool {
        !self.to.is_raw() && !self.fragment
    }
}

/// Times are in seconds.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right<'a> {
    Parameter(&'a str),
    Object(&'a str),
}

impl Right<'_> {
    pub fn action(self) -> &'static str {
        match self {
            Self::Parameter(_) => "ssm:GetParameter",
            Self::Object(_) => "s3:GetObject",
        }
    }

    pub fn arn(self, partition: &str) -> String {
        match self {
            Self::Parameter(name) => {
                format!(
                    "arn:{partition}:ssm:*:*:parameter/{}",
                    name.trim_start_matches('/')
                )
            }
            Self::Object(object) => format!("arn:{partition}:s3:::{object}"),
        }
    }
}

impl Stage {
    pub fn key(self) -> Key {
        match self {
            Self::Pre => Key::Pre,
            Self::EveryBoot => Key::EveryBoot,
            Self::Post => Key::Post,
        }
    }

    /// The key of the scripts that run before that of [`Self::key`].
    pub fn earlier_key(self) -> Key {
        match self {
            Self::Pre => Key::EarlierPre,
            Self::EveryBoot => Key::EarlierEveryBoot,
            Self::Post => Key::EarlierPost,
        }
    }

    /// Whether `key` is the [`Self::earlier_key`] of some stage.
    pub fn is_earlier_key(key: Key) -> bool {
        Self::ALL.iter().any(|stage| stage.earlier_key() == key)
    }

    /// The stage whose script is at `path`.
    pub fn holding(path: &KeyPath) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|stage| path.starts_with(&stage.key().path()))
    }
}

impl Commands {
    /// Every-boot holds the kubelet, and the wait for the join has to end, so both have a limit.
    pub const EVERY_BOOT_LIMIT: u32 = 600;
    pub const JOIN_LIMIT: u32 = 1800;

    pub fn of(&self, stage: Stage) -> impl Iterator<Item = &StageScript> {
        self.scripts
            .iter()
            .filter(move |script| script.stage == stage)
    }

    pub fn stops(&self) -> bool {
        self.on_failure == OnFailure::Stop
    }

    /// In seconds.
    pub fn limit(&self, stage: Stage) -> Option<u32> {
        match stage {
            Stage::Pre => self.pre_timeout,
            Stage::EveryBoot => self.pre_timeout.or(Some(Self::EVERY_BOOT_LIMIT)),
            Stage::Post => self.post_timeout,
        }
    }

    pub fn join_limit(&self) -> u32 {
        self.post_timeout.unwrap_or(Self::JOIN_LIMIT)
    }
}

impl Cluster {
    pub fn is_ipv6(&self) -> bool {
        let by_range = || matches!(self.service_cidr, Some(IpNet::V6(_)));
        self.ip_family
            .map_or_else(by_range, |family| family == IpFamily::Ipv6)
    }
}

impl GroupOptions {
    pub fn is_spot(&self) -> bool {
        self.capacity_type == CapacityType::Spot
    }

    /// The instance types that our table knows.
    pub fn instances(&self) -> impl Iterator<Item = InstanceType> {
        self.instance_types
            .iter()
            .filter_map(|name| InstanceType::named(name))
    }
}

impl Preset {
    pub fn blocks(&self, stage: Stage) -> impl Iterator<Item = &SetupBlock> {
        self.setup.iter().filter(move |block| block.stage == stage)
    }

    /// Whether the stage has commands or set-up.
    pub fn runs(&self, stage: Stage) -> bool {
        self.commands.of(stage).next().is_some() || self.blocks(stage).next().is_some()
    }

    pub fn runs_anything(&self) -> bool {
        Stage::ALL.iter().any(|stage| self.runs(*stage))
    }

    /// What the node reads with its role: where that was asked for, and the right that it takes.
    pub fn rights(&self) -> Vec<(KeyPath, Right<'_>)> {
        let parameters = self
            .commands
            .env
            .iter()
            .filter_map(|(name, value)| match value {
                EnvValue::Parameter(path) if self.runs_anything() => {
                    Some((Key::Env.path().key(name), Right::Parameter(path)))
                }
                _ => None,
            });
        let objects = self
            .setup
            .iter()
            .flat_map(|block| &block.elements)
            .filter_map(|element| match element.work.download()? {
                Download::S3(object) => Some((element.source.clone(), Right::Object(object))),
                Download::Url(_) => None,
            });
        parameters.chain(objects).collect()
    }

    /// An alias picks the architecture and the drivers by instance type. It knows no Ubuntu, FIPS or
    /// Windows Full.
    pub fn fits_a_karpenter_alias(&self) -> bool {
        let image = self.image();
        let is_core =
            |release: Release| release.os() == Os::Windows && release.id() == release.number();
        self.group.ami_id.is_none()
            && self.group.variant.is_none()
            && image
                .release
                .is_none_or(|release| is_core(release) && image.pinned.is_none())
    }

    /// The AMI's traits, with what is not given inferred from the instance types.
    pub fn image(&self) -> Image {
        let Self { os, group, .. } = self;
        let architecture = group
            .architecture
            .or_else(|| group.instances().find_map(|i| i.architecture));
        let plain = Image {
            os: *os,
            architecture: architecture.unwrap_or(Architecture::X86),
            variant: group.variant.unwrap_or(Variant::Standard),
            release: group
                .release
                .or(Release::default_for(*os, self.cluster.kubernetes)),
            pinned: group.ami_release.clone(),
        };
        let accelerator = group.instances().find_map(|instance| instance.accelerator);
        let inferred = accelerator.filter(|_| group.variant.is_none());
        inferred
            .map(|variant| Image {
                variant,
                ..plain.clone()
            })
            .filter(Image::exists)
            .unwrap_or(plain)
    }
}
