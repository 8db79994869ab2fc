//! The template in the making: its resources, and a parameter for each value that the preset lacks.

use serde_json::{Value, json};

use crate::export::job::ExportJob;
use crate::export::output::Output;
use crate::finding::{Finding, Rule};
use crate::plan::{Hole, Text};
use crate::preset::{Key, Preset};
use crate::syntax::json::{Table, put, put_some};
use crate::syntax::template::TemplatePiece;
use crate::syntax::text;
use crate::tools::cloudformation as keys;

/// The logical id of the node role.
pub const ROLE: &str = "NodeRole";

/// A template of more bytes than this has to go through S3.
pub const INLINE_LIMIT: usize = 51_200;
const LIMIT: usize = 1_000_000;

pub fn resource(kind: &str, properties: Table) -> Table {
    Table::from_iter([
        ("Type".to_owned(), kind.into()),
        ("Properties".to_owned(), properties.into()),
    ])
}

pub fn reference(name: &str) -> Value {
    json!({"Ref": name})
}

pub fn attribute(resource: &str, name: &str) -> Value {
    json!({"Fn::GetAtt": [resource, name]})
}

/// Uses `Fn::Join`, which has no special characters, whereas `Fn::Sub` would expand `${`.
pub fn joined(pieces: Vec<Value>) -> Value {
    match <[Value; 1]>::try_from(pieces) {
        Ok([only]) => only,
        Err(pieces) => json!({"Fn::Join": ["", pieces]}),
    }
}

pub struct StackTemplate<'a> {
    preset: &'a Preset,
    parameters: Table,
    resources: Table,
}

impl<'a> StackTemplate<'a> {
    pub fn new(preset: &'a Preset) -> Self {
        Self {
            preset,
            parameters: Table::new(),
            resources: Table::new(),
        }
    }

    pub fn add(&mut self, name: &str, resource: Table) {
        self.resources.insert(name.to_owned(), resource.into());
    }

    pub fn parameter(&mut self, name: &str, kind: &str, description: &str) -> Value {
        self.parameters.insert(
            name.to_owned(),
            json!({"Type": kind, "Description": description}),
        );
        reference(name)
    }

    /// A parameter that lands in user data between quotes, and so may hold only these characters.
    fn safe_parameter(&mut self, name: &str, characters: &str, source: &str) -> Value {
        let value = self.parameter(
            name,
            "String",
            &format!("From aws eks describe-cluster: {source}"),
        );
        put(
            &mut self.parameters,
            &format!("{name}.AllowedPattern"),
            format!("[{characters}]+"),
        );
        value
    }

    pub fn value(&mut self, hole: &Hole) -> Value {
        if let Some(known) = hole.value_in(&self.preset.cluster) {
            return known.into();
        }
        match hole {
            Hole::ClusterName => self.safe_parameter("ClusterName", r"A-Za-z0-9_\-", "name"),
            Hole::Endpoint => self.safe_parameter("ClusterEndpoint", r"A-Za-z0-9:/.\-", "endpoint"),
            Hole::CertificateAuthority => self.safe_parameter(
                "ClusterCertificateAuthority",
                "A-Za-z0-9+/=",
                "certificateAuthority.data",
            ),
            Hole::ServiceCidr if self.preset.cluster.is_ipv6() => {
                self.safe_parameter("ClusterServiceCidr", "a-f0-9:/", "serviceIpv6Cidr")
            }
            Hole::ServiceCidr => {
                self.safe_parameter("ClusterServiceCidr", "0-9./", "serviceIpv4Cidr")
            }
            Hole::DnsAddress => {
                let range = self.value(&Hole::ServiceCidr);
                let part = |separator, index: usize| json!({"Fn::Select": [index, {"Fn::Split": [separator, range]}]});
                if self.preset.cluster.is_ipv6() {
                    joined(vec![part("/", 0), "a".into()])
                } else {
                    json!({"Fn::Join": [".", [part(".", 0), part(".", 1), part(".", 2), "10"]]})
                }
            }
            Hole::Variable(name) => {
                let value =
                    self.parameter(&parameter_name(name), "String", "For the nodes' commands");
                json!({"Fn::Base64": value})
            }
            Hole::StackName => reference("AWS::StackName"),
            Hole::Region => reference("AWS::Region"),
            Hole::UrlSuffix => reference("AWS::URLSuffix"),
            Hole::RoleName => reference(ROLE),
        }
    }

    pub fn text(&mut self, text: &Text, role_name: &Value) -> Value {
        let mut pieces: Vec<Value> = Vec::new();
        for piece in text.pieces() {
            let value = match piece {
                TemplatePiece::Literal(literal) => literal.as_str().into(),
                TemplatePiece::Hole(Hole::RoleName) => role_name.clone(),
                TemplatePiece::Hole(hole) => self.value(hole),
            };
            match (pieces.last_mut(), value) {
                (Some(Value::String(last)), Value::String(more)) => last.push_str(&more),
                (_, value) => pieces.push(value),
            }
        }
        joined(pieces)
    }

    pub fn security_groups(&mut self) -> Value {
        let Preset { cluster, group, .. } = self.preset;
        let own = cluster
            .security_group
            .clone()
            .map(Value::from)
            .unwrap_or_else(|| {
                self.parameter(
                    "ClusterSecurityGroup",
                    "AWS::EC2::SecurityGroup::Id",
                    "From aws eks describe-cluster: clusterSecurityGroupId",
                )
            });
        [own]
            .into_iter()
            .chain(group.security_groups.iter().map(|id| id.as_str().into()))
            .collect()
    }

    pub fn subnets(&mut self) -> Value {
        match self.preset.group.subnets.as_slice() {
            [] => self.parameter(
                "Subnets",
                "List<AWS::EC2::Subnet::Id>",
                "Where the nodes run",
            ),
            subnets => json!(subnets),
        }
    }

    pub fn first_subnet(&mut self) -> Value {
        let given = self.preset.group.subnets.first().map(|id| json!(id));
        given.unwrap_or_else(|| {
            self.parameter("Subnet", "AWS::EC2::Subnet::Id", "Where the node runs")
        })
    }

    pub fn instance_types(&mut self) -> Vec<Value> {
        match self.preset.group.instance_types.as_slice() {
            [] => vec![self.parameter("InstanceType", "String", "Such as m6i.large")],
            types => types.iter().map(|name| json!(name)).collect(),
        }
    }

    pub fn ami_id(&mut self, job: &mut ExportJob) -> Value {
        if let Some(id) = job.own_ami(keys::IMAGE_ID) {
            return id.into();
        }
        job.image_carried("the parameter AmiId");
        job.ledger.carried(Key::Kubernetes, "the parameter AmiId");
        let version = self
            .preset
            .cluster
            .kubernetes
            .map(|version| version.to_string());
        let name = job.ami_parameter(version.as_deref().unwrap_or("VERSION"));
        let description = if version.is_some() {
            "The SSM parameter that holds the AMI's id".to_owned()
        } else {
            format!("Such as {name}")
        };
        let value = self.parameter(
            "AmiId",
            "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>",
            &description,
        );
        put_some(&mut self.parameters, "AmiId.Default", version.map(|_| name));
        value
    }

    /// Every parameter as `NAME=VALUE`, also one that has a default. For a stack that exists, `deploy`
    /// keeps the earlier value of any that it is not given, so a new default would never reach it.
    /// <https://github.com/aws/aws-cli/blob/develop/awscli/customizations/cloudformation/deploy.py>
    fn overrides(&self) -> String {
        let assignments = self.parameters.iter().map(|(name, parameter)| {
            format!("{name}={}", parameter["Default"].as_str().unwrap_or("..."))
        });
        text::join(assignments, " ")
    }

    pub fn finish(self, job: &mut ExportJob) -> Output {
        let preset = self.preset;
        let mut usage = format!(
            "Apply: aws cloudformation deploy --template-file FILE --stack-name {}",
            preset.group.name.replace('_', "-")
        );
        usage.extend(
            preset
                .group
                .role
                .is_none()
                .then_some(" --capabilities CAPABILITY_IAM"),
        );
        if let Some(region) = &preset.cluster.region {
            usage += &format!(" --region {region}");
            job.ledger.carried(Key::Region, "the command in the header");
        }
        let overrides = self.overrides();
        if !overrides.is_empty() {
            usage += &format!(" \\\n  --parameter-overrides {overrides}");
        }

        let names: Vec<_> = self
            .parameters
            .keys()
            .chain(self.resources.keys())
            .map(|name| format!("${{{name}"))
            .chain(["${AWS::".to_owned()])
            .collect();
        let mut file = Table::new();
        put(&mut file, "AWSTemplateFormatVersion", "2010-09-09");
        put_some(&mut file, "Parameters", self.parameters);
        let mut resources = self.resources.into();
        keep_literal(&mut resources, &names);
        put(&mut file, "Resources", resources);
        // Some CloudFormation calls return other characters as `?`.
        let header = job.header(&usage).replace(|c: char| !c.is_ascii(), "?");
        let output = Output::yaml(header, vec![file]);

        if output.text.len() > LIMIT {
            let message = "the template is over CloudFormation's limit of 1 MB";
            let finding = Finding::error(Rule::TooLarge, message);
            job.ledger.findings.push(
                finding
                    .help("fetch the largest files from S3")
                    .at_key(Key::Setup),
            );
        } else if output.text.len() > INLINE_LIMIT {
            let finding = Finding::note(
                Rule::TooLarge,
                format!("the template is over {INLINE_LIMIT} bytes"),
            );
            job.ledger.findings.push(
                finding
                    .help("deploy it with --s3-bucket")
                    .at_key(Key::Setup),
            );
        }
        output
    }
}

/// The name of the parameter that fills a hole, if a single one does.
pub fn parameter_for(hole: &Hole, preset: &Preset) -> Option<String> {
    let value = StackTemplate::new(preset).value(hole);
    let reference = value.get("Fn::Base64").unwrap_or(&value);
    Some(reference.get("Ref")?.as_str()?.to_owned())
}

/// `cache_url` is the parameter `CacheUrl`.
fn parameter_name(variable: &str) -> String {
    let capitalise = |word: &str| {
        word.chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(word.chars().skip(1))
            .collect::<String>()
    };
    variable.split(['_', '-']).map(capitalise).collect()
}

/// Cuts text that looks like a reference in two, or it would be taken for a forgotten `Fn::Sub`.
fn keep_literal(value: &mut Value, references: &[String]) {
    let inside = |value| keep_literal(value, references);
    match value {
        Value::String(text) => {
            let is_reference =
                |at: &usize| references.iter().any(|name| text[*at..].starts_with(name));
            let cuts = text
                .match_indices("${")
                .map(|(offset, _)| offset)
                .filter(is_reference)
                .map(|at| at + 1);
            let cuts: Vec<_> = [0].into_iter().chain(cuts).chain([text.len()]).collect();
            if cuts.len() > 2 {
                *value = joined(
                    cuts.windows(2)
                        .map(|piece| text[piece[0]..piece[1]].into())
                        .collect(),
                )
            }
        }
        Value::Array(items) => items.iter_mut().for_each(inside),
        Value::Object(table) if !table.contains_key("Fn::Sub") => {
            table.values_mut().for_each(inside)
        }
        _ => {}
    }
}
