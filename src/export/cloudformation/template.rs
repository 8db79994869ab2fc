//! The template in the making: its resources, and a parameter for each value that the preset lacks.

use serde_json::{Value, json};

use crate::export::job::ExportJob;
use crate::export::output::Output;
use crate::finding::{Finding, Rule};
use crate::plan::{Hole, Text};
use crate::preset::{Key, Preset};
use crate::syntax::json::{Table, put, put_unless_empty};
use crate::syntax::template::TemplatePiece;
use crate::syntax::text;
use crate::tools::cloudformation as keys;

/// The logical id of the node role.
pub const ROLE: &str = "NodeRole";

/// A template of more bytes than this has to go through S3.
pub const INLINE_LIMIT: usize = 51_200;
/// CloudFormation takes no template of more bytes than this, even through S3.
const S3_LIMIT: usize = 1_000_000;

/// Returns a resource of the type `kind`, such as `AWS::IAM::Role`.
pub fn resource(kind: &str, properties: Table) -> Table {
    Table::from_iter([
        ("Type".to_owned(), kind.into()),
        ("Properties".to_owned(), properties.into()),
    ])
}

/// Returns a `Ref` to a parameter or a resource.
pub fn reference(name: &str) -> Value {
    json!({"Ref": name})
}

/// Returns an `Fn::GetAtt` for one attribute of a resource.
pub fn attribute(resource: &str, name: &str) -> Value {
    json!({"Fn::GetAtt": [resource, name]})
}

/// Concatenates the pieces with `Fn::Join`, unless there is only one. `Fn::Join` has no special
/// characters, whereas `Fn::Sub` would expand `${`.
pub fn joined(pieces: Vec<Value>) -> Value {
    match <[Value; 1]>::try_from(pieces) {
        Ok([only]) => only,
        Err(pieces) => json!({"Fn::Join": ["", pieces]}),
    }
}

/// Returns the expression for the part of `text` at `index`, when it is split at `separator`.
fn split_and_select(text: &Value, separator: &str, index: usize) -> Value {
    json!({"Fn::Select": [index, {"Fn::Split": [separator, text]}]})
}

/// A CloudFormation template that is being built. A parameter is declared for each value that the
/// template needs and the preset omits.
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

    /// Adds a resource under the logical id `name`.
    pub fn add(&mut self, name: &str, resource: Table) {
        self.resources.insert(name.to_owned(), resource.into());
    }

    /// Declares a parameter of the type `kind`, and returns a reference to it.
    pub fn declare_parameter(&mut self, name: &str, kind: &str, description: &str) -> Value {
        self.parameters.insert(
            name.to_owned(),
            json!({"Type": kind, "Description": description}),
        );
        reference(name)
    }

    /// Declares a template parameter for a cluster detail, and returns a `Ref` to it. `source`
    /// names the field of `aws eks describe-cluster` to copy it from.
    ///
    /// The value ends up between quotes in the user data, so it is limited to the regex class
    /// `characters`.
    fn declare_cluster_parameter(&mut self, name: &str, characters: &str, source: &str) -> Value {
        let value = self.declare_parameter(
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

    /// Returns the CloudFormation expression for a placeholder such as the cluster's endpoint: the
    /// preset's value if it has one, or else a parameter (declared here) or an intrinsic function.
    pub fn expression_for_hole(&mut self, hole: &Hole) -> Value {
        if let Some(known) = hole.value_in(self.preset) {
            return known.into();
        }

        match hole {
            Hole::ClusterName => {
                self.declare_cluster_parameter("ClusterName", r"A-Za-z0-9_\-", "name")
            }
            Hole::Endpoint => {
                self.declare_cluster_parameter("ClusterEndpoint", r"A-Za-z0-9:/.\-", "endpoint")
            }
            Hole::CertificateAuthority => self.declare_cluster_parameter(
                "ClusterCertificateAuthority",
                "A-Za-z0-9+/=",
                "certificateAuthority.data",
            ),
            Hole::ServiceCidr if self.preset.cluster.is_ipv6() => {
                self.declare_cluster_parameter("ClusterServiceCidr", "a-f0-9:/", "serviceIpv6Cidr")
            }
            Hole::ServiceCidr => {
                self.declare_cluster_parameter("ClusterServiceCidr", "0-9./", "serviceIpv4Cidr")
            }
            Hole::DnsAddress => self.dns_address(),
            // The node decodes the value, so it can hold any characters without breaking the
            // script.
            Hole::Variable(name) => {
                let value = self.declare_parameter(
                    &parameter_name(name),
                    "String",
                    "For the nodes' commands",
                );
                json!({"Fn::Base64": value})
            }
            Hole::StackName => reference("AWS::StackName"),
            Hole::Region => reference("AWS::Region"),
            Hole::UrlSuffix => reference("AWS::URLSuffix"),
            Hole::RoleName => reference(ROLE),
        }
    }

    /// Returns the expression for the cluster's DNS address, which is address 10 of the service
    /// CIDR.
    fn dns_address(&mut self) -> Value {
        let cidr = self.expression_for_hole(&Hole::ServiceCidr);
        // `fd00::/108` gives `fd00::a`, and `172.20.0.0/16` gives `172.20.0.10`.
        if self.preset.cluster.is_ipv6() {
            return joined(vec![split_and_select(&cidr, "/", 0), "a".into()]);
        }

        let [first, second, third] = [0, 1, 2].map(|index| split_and_select(&cidr, ".", index));
        json!({"Fn::Join": [".", [first, second, third, "10"]]})
    }

    /// Converts `text` to a CloudFormation string, using `Fn::Join` where a placeholder in it needs
    /// a parameter or a function. `role_name` fills the placeholder for the node role's name.
    pub fn expression_for_text(&mut self, text: &Text, role_name: &Value) -> Value {
        let mut pieces: Vec<Value> = Vec::new();
        for piece in text.pieces() {
            let value = match piece {
                TemplatePiece::Literal(literal) => literal.as_str().into(),
                TemplatePiece::Hole(Hole::RoleName) => role_name.clone(),
                TemplatePiece::Hole(hole) => self.expression_for_hole(hole),
            };

            // Neighbouring strings become one piece.
            match (pieces.last_mut(), value) {
                (Some(Value::String(last)), Value::String(next)) => last.push_str(&next),
                (_, value) => pieces.push(value),
            }
        }
        joined(pieces)
    }

    /// Returns the list of the nodes' security groups: the cluster's, and then the preset's.
    pub fn security_groups(&mut self) -> Value {
        let Preset { cluster, group, .. } = self.preset;
        let cluster_security_group = match &cluster.security_group {
            Some(id) => json!(id),
            None => self.declare_parameter(
                "ClusterSecurityGroup",
                "AWS::EC2::SecurityGroup::Id",
                "From aws eks describe-cluster: clusterSecurityGroupId",
            ),
        };

        let mut groups = vec![cluster_security_group];
        groups.extend(group.security_groups.iter().map(|id| json!(id)));
        groups.into()
    }

    /// Returns the preset's subnets, or a parameter if it sets none.
    pub fn subnets(&mut self) -> Value {
        match self.preset.group.subnets.as_slice() {
            [] => self.declare_parameter(
                "Subnets",
                "List<AWS::EC2::Subnet::Id>",
                "Where the nodes run",
            ),
            subnets => json!(subnets),
        }
    }

    /// Returns the subnet for a single instance: the preset's first, or else a parameter.
    pub fn first_subnet(&mut self) -> Value {
        match self.preset.group.subnets.first() {
            Some(id) => json!(id),
            None => self.declare_parameter("Subnet", "AWS::EC2::Subnet::Id", "Where the node runs"),
        }
    }

    /// Returns the preset's instance types, or one parameter if it sets none.
    pub fn instance_types(&mut self) -> Vec<Value> {
        match self.preset.group.instance_types.as_slice() {
            [] => vec![self.declare_parameter("InstanceType", "String", "Such as m6i.large")],
            types => types.iter().map(|name| json!(name)).collect(),
        }
    }

    /// Returns the preset's AMI id, or else a parameter that reads the id from SSM.
    pub fn ami_id(&mut self, job: &mut ExportJob) -> Value {
        const PARAMETER_TYPE: &str = "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>";

        if let Some(id) = job.use_given_ami_id(keys::IMAGE_ID) {
            return id.into();
        }
        job.record_image_fields_carried("the parameter AmiId");
        job.ledger
            .record_exported(Key::Kubernetes, "the parameter AmiId");

        let Some(version) = self.preset.cluster.kubernetes else {
            // The SSM path includes the Kubernetes version, so the template's parameter can have no
            // default. Its description shows the path as an example.
            let name = job.ami_parameter("VERSION");
            return self.declare_parameter("AmiId", PARAMETER_TYPE, &format!("Such as {name}"));
        };

        let ssm_path = job.ami_parameter(&version.to_string());
        let description = "The SSM parameter that holds the AMI's id";
        let reference = self.declare_parameter("AmiId", PARAMETER_TYPE, description);
        put(&mut self.parameters, "AmiId.Default", ssm_path);
        reference
    }

    /// Returns the `NAME=VALUE` list for `--parameter-overrides`, with `...` where the operator has
    /// to supply the value. Parameters with defaults are listed too: on an existing stack, `deploy`
    /// keeps the old value of an omitted parameter, so a changed default would be ignored.
    /// <https://github.com/aws/aws-cli/blob/develop/awscli/customizations/cloudformation/deploy.py>
    fn parameter_overrides(&self) -> String {
        let assignments = self.parameters.iter().map(|(name, parameter)| {
            format!("{name}={}", parameter["Default"].as_str().unwrap_or("..."))
        });
        text::join(assignments, " ")
    }

    /// Returns the `Apply: aws cloudformation deploy ...` line for the comment at the top of the
    /// template.
    fn usage(&self, job: &mut ExportJob) -> String {
        let Preset { cluster, group, .. } = self.preset;
        // A stack's name cannot contain underscores.
        let mut usage = format!(
            "Apply: aws cloudformation deploy --template-file FILE --stack-name {}",
            group.name.replace('_', "-")
        );

        // The template then creates an IAM role, which CloudFormation wants acknowledged.
        if group.role.is_none() {
            usage += " --capabilities CAPABILITY_IAM";
        }
        if let Some(region) = &cluster.region {
            usage += &format!(" --region {region}");
            job.ledger
                .record_exported(Key::Region, "the deploy command in the template's header");
        }
        let overrides = self.parameter_overrides();
        if !overrides.is_empty() {
            usage += &format!(" \\\n  --parameter-overrides {overrides}");
        }
        usage
    }

    /// Returns `${Name` for each parameter and resource of the template, and `${AWS::`. Text that
    /// contains one of these looks like an `Fn::Sub` reference.
    fn reference_prefixes(&self) -> Vec<String> {
        let names = self.parameters.keys().chain(self.resources.keys());
        let mut prefixes: Vec<_> = names.map(|name| format!("${{{name}")).collect();
        prefixes.push("${AWS::".to_owned());
        prefixes
    }

    /// Writes the template as YAML, and reports it if it is too large.
    pub fn finish(self, job: &mut ExportJob) -> Output {
        let usage = self.usage(job);
        let prefixes = self.reference_prefixes();
        let mut resources = self.resources.into();
        break_up_false_references(&mut resources, &prefixes);

        let mut file = Table::new();
        put(&mut file, "AWSTemplateFormatVersion", "2010-09-09");
        put_unless_empty(&mut file, "Parameters", self.parameters);
        put(&mut file, "Resources", resources);

        // Some CloudFormation calls return characters outside ASCII as `?`.
        let header = job
            .header(&usage)
            .replace(|character: char| !character.is_ascii(), "?");
        let output = Output::yaml(header, vec![file]);
        if let Some(finding) = size_finding(output.text.len()) {
            // The finding points at the set-up blocks, since their embedded files are the likely
            // cause.
            job.ledger.findings.push(finding.at_key(Key::Setup));
        }
        output
    }
}

/// Returns the finding for a template of this many bytes, if it is over one of the limits.
fn size_finding(bytes: usize) -> Option<Finding> {
    if bytes > S3_LIMIT {
        let message = "the template is over CloudFormation's limit of 1 MB";
        let finding = Finding::error(Rule::TooLarge, message);
        return Some(finding.help("download the largest files from S3 instead of embedding them"));
    }
    if bytes > INLINE_LIMIT {
        let message = format!(
            "the template is over {INLINE_LIMIT} bytes, so CloudFormation accepts it only through S3"
        );
        let finding = Finding::note(Rule::TooLarge, message);
        return Some(finding.help("pass --s3-bucket to `aws cloudformation deploy`"));
    }
    None
}

/// Returns the name of the template parameter that supplies a placeholder's value, such as
/// `ClusterEndpoint`. Returns `None` if the value is a literal or is computed.
pub fn parameter_for(hole: &Hole, preset: &Preset) -> Option<String> {
    // A throwaway template is enough, since only the `Ref` is wanted.
    let value = StackTemplate::new(preset).expression_for_hole(hole);
    // The parameter for a variable is wrapped in `Fn::Base64`.
    let reference = value.get("Fn::Base64").unwrap_or(&value);
    Some(reference.get("Ref")?.as_str()?.to_owned())
}

/// Turns the name of a variable into that of a parameter: `cache_url` becomes `CacheUrl`.
fn parameter_name(variable: &str) -> String {
    let mut name = String::new();
    for word in variable.split(['_', '-']) {
        let mut characters = word.chars();
        if let Some(first) = characters.next() {
            name.extend(first.to_uppercase());
            name.extend(characters);
        }
    }
    name
}

/// Rewrites each string in `value` that only looks like an `Fn::Sub` reference, such as a shell
/// variable in a script, because cfn-lint would report a forgotten `Fn::Sub` there. `prefixes` are
/// the ways in which a reference can start. With the prefix `${AWS::`, the text `${AWS::Region}`
/// becomes an `Fn::Join` of `$` and `{AWS::Region}`.
fn break_up_false_references(value: &mut Value, prefixes: &[String]) {
    match value {
        Value::String(text) => {
            let pieces = split_inside_references(text, prefixes);
            if pieces.len() > 1 {
                *value = joined(pieces.into_iter().map(Value::from).collect());
            }
        }
        Value::Array(items) => {
            for item in items {
                break_up_false_references(item, prefixes);
            }
        }
        Value::Object(table) if !table.contains_key("Fn::Sub") => {
            for inner in table.values_mut() {
                break_up_false_references(inner, prefixes);
            }
        }
        // The references in an `Fn::Sub` are real, and other values hold no text.
        _ => {}
    }
}

/// Splits `text` between the `$` and the `{` of each occurrence of one of the `prefixes`. With the
/// prefix `${AWS::`, the text `in ${AWS::Region}` gives `in $` and `{AWS::Region}`.
fn split_inside_references<'a>(text: &'a str, prefixes: &[String]) -> Vec<&'a str> {
    let mut pieces = Vec::new();
    let mut piece_start = 0;
    for (dollar, _) in text.match_indices("${") {
        let from_dollar = &text[dollar..];
        if prefixes
            .iter()
            .any(|prefix| from_dollar.starts_with(prefix))
        {
            let brace = dollar + 1;
            pieces.push(&text[piece_start..brace]);
            piece_start = brace;
        }
    }
    pieces.push(&text[piece_start..]);
    pieces
}
