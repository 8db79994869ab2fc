//! Expressions for the values that a preset may lack, and the declarations that they need.

use std::collections::{BTreeMap, BTreeSet};

use super::APPLY;
use crate::export::job::ExportJob;
use crate::export::output::Output;
use crate::plan::{Hole, Text};
use crate::preset::{Key, Preset};
use crate::syntax::hcl::{self, Expression, HclWriter};
use crate::syntax::yaml;

/// The Terraform root that an export writes. Every name in it starts with `id`, so that two exports
/// can be in one folder.
pub struct ExportedRoot<'a> {
    preset: &'a Preset,
    pub id: String,
    /// The type and the description of each variable, by its name.
    variables: BTreeMap<String, (&'static str, &'static str)>,
    lookups: BTreeSet<Lookup>,
    /// The texts of the heredocs, in their order.
    placed: Vec<Text>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Lookup {
    Partition,
    Cluster,
    Subnets,
    /// With the expression for its name.
    Parameter(String),
}

impl<'a> ExportedRoot<'a> {
    pub fn new(preset: &'a Preset) -> Self {
        Self {
            preset,
            id: hcl::identifier(&preset.group.name),
            variables: BTreeMap::new(),
            lookups: BTreeSet::new(),
            placed: Vec::new(),
        }
    }

    fn variable(&mut self, name: String, kind: &'static str, description: &'static str) -> String {
        let reference = format!("var.{name}");
        self.variables.insert(name, (kind, description));
        reference
    }

    /// An output of the cluster's module, or an attribute of its data source.
    fn of_cluster(&mut self, output: &str, attribute: &str) -> String {
        match &self.preset.export.cluster_address {
            Some(module) if module.starts_with("module.") => format!("{module}.{output}"),
            Some(address) => format!("{address}.{attribute}"),
            None => format!("{}.{attribute}", self.cluster_source()),
        }
    }

    fn cluster_source(&mut self) -> String {
        self.value(&Hole::ClusterName);
        self.lookups.insert(Lookup::Cluster);
        format!("data.aws_eks_cluster.{}", self.id)
    }

    fn ip_family(&self) -> &'static str {
        if self.preset.cluster.is_ipv6() {
            "ipv6"
        } else {
            "ipv4"
        }
    }

    pub fn value(&mut self, hole: &Hole) -> String {
        if let Some(known) = hole.value_in(&self.preset.cluster) {
            return hcl::string(&known);
        }
        match hole {
            Hole::ClusterName => match &self.preset.export.cluster_address {
                Some(_) => self.of_cluster("cluster_name", "name"),
                None => self.variable(
                    format!("{}_cluster_name", self.id),
                    "string",
                    "The EKS cluster that the nodes join",
                ),
            },
            Hole::Endpoint => self.of_cluster("cluster_endpoint", "endpoint"),
            Hole::CertificateAuthority => self.of_cluster(
                "cluster_certificate_authority_data",
                "certificate_authority[0].data",
            ),
            Hole::ServiceCidr => self.of_cluster(
                "cluster_service_cidr",
                &format!(
                    "kubernetes_network_config[0].service_{}_cidr",
                    self.ip_family()
                ),
            ),
            // These holes occur only in a plan for CloudFormation.
            Hole::StackName | Hole::Region | Hole::UrlSuffix | Hole::RoleName => "null".to_owned(),
            Hole::DnsAddress => format!("cidrhost({}, 10)", self.value(&Hole::ServiceCidr)),
            Hole::Variable(name) => format!(
                "base64encode({})",
                self.variable(name.clone(), "string", "For the nodes' commands")
            ),
        }
    }

    /// The expression for a field, which looks its value up if the preset lacks it.
    pub fn expression_for(&mut self, field: Key) -> Option<String> {
        Some(match field {
            Key::ClusterName => self.value(&Hole::ClusterName),
            Key::Endpoint => self.value(&Hole::Endpoint),
            Key::CertificateAuthority => self.value(&Hole::CertificateAuthority),
            Key::ServiceCidr => self.value(&Hole::ServiceCidr),
            Key::IpFamily => hcl::string(self.ip_family()),
            Key::Kubernetes => self.kubernetes(),
            Key::Subnets => self.subnets(),
            Key::SecurityGroups => self.security_groups(),
            Key::InstanceTypes => self.instance_types(),
            Key::AmiRelease => self.release_version()?,
            _ => return None,
        })
    }

    fn kubernetes(&mut self) -> String {
        let known = self
            .preset
            .cluster
            .kubernetes
            .map(|version| hcl::string(&version.to_string()));
        known.unwrap_or_else(|| self.of_cluster("cluster_version", "version"))
    }

    /// `attribute` is `partition` or `dns_suffix`, inside a string.
    pub fn partition(&mut self, attribute: &str) -> String {
        self.lookups.insert(Lookup::Partition);
        format!("${{data.aws_partition.{}.{attribute}}}", self.id)
    }

    /// The nodes of the cluster's module, CoreDNS among them, admit only this group. It is null
    /// where the module made none.
    pub fn node_security_group(&self) -> Option<String> {
        let module = self.preset.export.cluster_module()?;
        Some(format!("try({module}.node_security_group_id, null)"))
    }

    /// One group of the cluster's, then the preset's own. Both of the cluster's carry its tag, and
    /// the AWS Load Balancer Controller fails on a node that has two such groups.
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/docs/faq.md>
    fn security_groups(&mut self) -> String {
        let Preset { cluster, group, .. } = self.preset;
        let primary = cluster
            .security_group
            .as_deref()
            .map(hcl::string)
            .unwrap_or_else(|| {
                self.of_cluster(
                    "cluster_primary_security_group_id",
                    "vpc_config[0].cluster_security_group_id",
                )
            });
        let tagged = match self.node_security_group() {
            Some(of_nodes) => format!("coalesce({of_nodes}, {primary})"),
            None => primary,
        };
        hcl::list(
            [tagged]
                .into_iter()
                .chain(group.security_groups.iter().map(|id| hcl::string(id))),
        )
    }

    fn subnets(&mut self) -> String {
        let group = &self.preset.group;
        if !group.subnets.is_empty() {
            hcl::strings(&group.subnets)
        } else if self.preset.export.cluster_address.is_some() {
            self.variable(
                format!("{}_subnet_ids", self.id),
                "list(string)",
                "Where the nodes run",
            )
        } else {
            self.cluster_source();
            self.lookups.insert(Lookup::Subnets);
            format!(
                "coalescelist(local.{0}_subnets, keys(data.aws_subnet.{0}))",
                self.id
            )
        }
    }

    pub fn instance_types(&mut self) -> String {
        match self.preset.group.instance_types.as_slice() {
            [] => self.variable(
                format!("{}_instance_types", self.id),
                "list(string)",
                "In order of preference",
            ),
            types => hcl::strings(types),
        }
    }

    pub fn ami_id(&mut self, job: &mut ExportJob, place: &str) -> String {
        if let Some(id) = job.own_ami(place) {
            return hcl::string(id);
        }
        job.image_carried("the AMI look-up");
        job.ledger.carried(Key::Kubernetes, "the AMI look-up");
        let name = job.ami_parameter(&hcl::inside_string(&self.kubernetes()));
        self.parameter(name)
    }

    /// The pinned release of a group on EKS's AMI.
    pub fn release_version(&mut self) -> Option<String> {
        let image = self.preset.image();
        let whole = image.pinned.as_ref()?.eks_name.as_deref().map(hcl::string);
        whole.or_else(|| {
            let name = image.release_parameter(&hcl::inside_string(&self.kubernetes()))?;
            Some(self.parameter(name))
        })
    }

    fn parameter(&mut self, name: String) -> String {
        self.lookups
            .insert(Lookup::Parameter(format!("\"{name}\"")));
        format!("data.aws_ssm_parameter.{}_ami.insecure_value", self.id)
    }

    pub fn heredoc(&mut self, text: &Text) -> Expression {
        self.placed.push(text.clone());
        Expression::heredoc(hcl::template(text, |hole| self.value(hole)))
    }

    pub fn user_data_name(&self) -> String {
        format!("{}_user_data", self.id)
    }

    /// Writes the user data as a local, and returns the expression for its base64.
    pub fn user_data(&mut self, job: &ExportJob, out: &mut HclWriter) -> Option<String> {
        let user_data = Some(job.user_data()).filter(|text| !text.is_empty())?;
        let name = self.user_data_name();
        out.block("locals", |locals| {
            locals.set_expression(&name, self.heredoc(&user_data))
        });
        Some(format!("base64encode(local.{name})"))
    }

    /// The addresses of what [`Self::declarations`] declares.
    fn references(&self) -> Vec<String> {
        let variables = self.variables.keys().map(|name| format!("var.{name}"));
        let sources = self.lookups.iter().map(|lookup| match lookup {
            Lookup::Partition => format!("data.aws_partition.{}", self.id),
            Lookup::Cluster => format!("data.aws_eks_cluster.{}", self.id),
            Lookup::Subnets => format!("data.aws_subnet.{}", self.id),
            Lookup::Parameter(_) => format!("data.aws_ssm_parameter.{}_ami", self.id),
        });
        variables.chain(sources).collect()
    }

    /// The variables and data sources that the expressions so far refer to.
    pub fn declarations(mut self) -> HclWriter {
        let mut out = HclWriter::default();
        let cluster_name = self
            .lookups
            .contains(&Lookup::Cluster)
            .then(|| self.value(&Hole::ClusterName));
        for (name, (kind, description)) in &self.variables {
            out.labelled("variable", name, |variable| {
                variable.set_text("description", description);
                variable.set("type", kind);
            });
        }
        let id = &self.id;
        for lookup in &self.lookups {
            match lookup {
                Lookup::Partition => out.data_source("aws_partition", id, |_| {}),
                Lookup::Cluster => out.data_source("aws_eks_cluster", id, |source| {
                    source.set_some("name", cluster_name.as_ref());
                    self.check_ip_family(source);
                }),
                Lookup::Subnets => self.subnet_lookup(&mut out),
                Lookup::Parameter(name) => {
                    out.data_source("aws_ssm_parameter", &format!("{id}_ami"), |source| {
                        source.set("name", name)
                    })
                }
            }
        }
        out
    }

    /// A preset without an IP family is planned for IPv4, so the plan must fail on an IPv6 cluster.
    fn check_ip_family(&self, source: &mut HclWriter) {
        if self.preset.cluster.ip_family.is_some() || self.preset.cluster.service_cidr.is_some() {
            return;
        }
        source.block("lifecycle", |lifecycle| {
            lifecycle.block("postcondition", |check| {
                check.set(
                    "condition",
                    "!contains(self.kubernetes_network_config[*].ip_family, \"ipv6\")",
                );
                check.set_text(
                    "error_message",
                    "This is an IPv6 cluster. Set cluster.ip-family in the preset, and export again.",
                );
            });
        });
    }

    fn subnet_lookup(&self, out: &mut HclWriter) {
        let id = &self.id;
        let (negation, kind) = if self.preset.group.private_networking {
            ("!", "private")
        } else {
            ("", "public")
        };
        out.data_source("aws_subnet", id, |source| {
            source.set(
                "for_each",
                format!("data.aws_eks_cluster.{id}.vpc_config[0].subnet_ids"),
            );
            source.set("id", "each.value");
        });
        out.block("locals", |locals| {
            let chosen = format!("[for id, subnet in data.aws_subnet.{id} : id if {negation}subnet.map_public_ip_on_launch]");
            locals.set(&format!("{id}_subnets"), chosen);
        });
        out.labelled("check", &format!("{id}_subnets"), |check| {
            check.block("assert", |assert| {
                assert.set("condition", format!("length(local.{id}_subnets) > 0"));
                let message =
                    format!("No subnet of the cluster looks {kind}, so all are used. Set group.subnets in the preset.");
                assert.set_text("error_message", &message);
            });
        });
    }

    /// A whole file: the header, the provider, the declarations, then `body`.
    pub fn file(mut self, job: &mut ExportJob, body: HclWriter) -> Output {
        job.embedded_texts.append(&mut self.placed);
        let mut file = HclWriter::default();
        let export = &self.preset.export;
        if let Some(region) = &self.preset.cluster.region
            && export.has_provider
            && export.cluster_address.is_none()
        {
            file.comment("Leave this out of a root that has the provider already.");
            file.labelled("provider", "aws", |block| block.set_text("region", region));
            job.ledger.carried(Key::Region, "the provider");
        }

        file.append(self.declarations());
        file.append(body);
        Output::hcl(job.header(APPLY) + "\n", file)
    }

    /// Keys to paste. What they need outside their block is in the comment above them.
    pub fn fragment(mut self, job: &mut ExportJob, usage: &str, body: HclWriter) -> Output {
        job.embedded_texts.append(&mut self.placed);
        job.state_rights();
        job.outside = self.references();
        let needed = self.declarations().finish();
        let needed = if needed.is_empty() {
            needed
        } else {
            yaml::comment(&format!(
                "It refers to these, which go outside the block:\n\n{needed}"
            ))
        };
        Output::hcl(job.header(usage) + &needed, body)
    }
}
