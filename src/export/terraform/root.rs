//! Expressions for the values that a preset may lack, and the declarations that they need.

use std::collections::{BTreeMap, BTreeSet};

use super::APPLY;
use crate::export::job::ExportJob;
use crate::export::output::Output;
use crate::plan::{Hole, Text};
use crate::preset::{Key, Preset};
use crate::syntax::hcl::{self, Expression, HclWriter};
use crate::syntax::yaml;

/// Builds the Terraform expressions of an export, and collects the variables and data sources that
/// they need. Generated names start with `id`, so that two exports can share a directory.
pub struct RootModuleBuilder<'a> {
    preset: &'a Preset,
    pub id: String,
    /// The variables that have to be declared, by their names.
    variables: BTreeMap<String, VariableDeclaration>,
    lookups: BTreeSet<Lookup>,
    /// The texts of the heredocs, in their order.
    heredoc_texts: Vec<Text>,
}

struct VariableDeclaration {
    type_name: &'static str,
    description: &'static str,
}

/// A data source that has to be declared.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Lookup {
    Partition,
    Cluster,
    Subnets,
    /// An SSM parameter is read. The string is the expression for its name.
    Parameter(String),
}

impl<'a> RootModuleBuilder<'a> {
    /// Starts an empty record of the variables and data sources that the exported Terraform needs.
    /// Their names will contain `id`, which is the group's name as a Terraform identifier.
    pub fn new(preset: &'a Preset) -> Self {
        Self {
            preset,
            id: hcl::identifier(&preset.group.name),
            variables: BTreeMap::new(),
            lookups: BTreeSet::new(),
            heredoc_texts: Vec::new(),
        }
    }

    /// Declares a variable, and returns the expression that refers to it.
    fn declare_variable(
        &mut self,
        name: String,
        type_name: &'static str,
        description: &'static str,
    ) -> String {
        let reference = format!("var.{name}");
        self.variables.insert(
            name,
            VariableDeclaration {
                type_name,
                description,
            },
        );
        reference
    }

    /// Returns the expression for a detail of the cluster, such as its endpoint. `output` is the
    /// detail's name as an output of the EKS module, and `attribute` is its name in
    /// `aws_eks_cluster`.
    ///
    /// The expression refers to the module or resource at the preset's cluster address. If the
    /// preset has no such address, it refers to a data source, which this declares.
    fn cluster_value(&mut self, output: &str, attribute: &str) -> String {
        match &self.preset.export.cluster_address {
            Some(module) if module.starts_with("module.") => format!("{module}.{output}"),
            Some(address) => format!("{address}.{attribute}"),
            None => format!("{}.{attribute}", self.cluster_source()),
        }
    }

    /// Declares the cluster's data source, and returns its address.
    fn cluster_source(&mut self) -> String {
        self.declare_cluster_source();
        format!("data.aws_eks_cluster.{}", self.id)
    }

    /// Records that the export needs the cluster's data source, which is written later.
    fn declare_cluster_source(&mut self) {
        // This declares the variable for the cluster's name, if the data source will need one.
        self.expression_for_hole(&Hole::ClusterName);
        self.lookups.insert(Lookup::Cluster);
    }

    fn ip_family(&self) -> &'static str {
        if self.preset.cluster.is_ipv6() {
            "ipv6"
        } else {
            "ipv4"
        }
    }

    /// Returns the Terraform expression for a placeholder such as the cluster's endpoint: the
    /// preset's value if it has one, or else a reference to the cluster or to an input variable.
    /// Any data source or variable that this needs is remembered, to be declared later.
    pub fn expression_for_hole(&mut self, hole: &Hole) -> String {
        if let Some(known) = hole.value_in(self.preset) {
            return hcl::string(&known);
        }

        match hole {
            Hole::ClusterName => match &self.preset.export.cluster_address {
                // The cluster is defined in the same Terraform, so its name can be referenced.
                Some(_) => self.cluster_value("cluster_name", "name"),
                None => self.declare_variable(
                    format!("{}_cluster_name", self.id),
                    "string",
                    "The EKS cluster that the nodes join",
                ),
            },
            Hole::Endpoint => self.cluster_value("cluster_endpoint", "endpoint"),
            Hole::CertificateAuthority => self.cluster_value(
                "cluster_certificate_authority_data",
                "certificate_authority[0].data",
            ),
            Hole::ServiceCidr => self.cluster_value(
                "cluster_service_cidr",
                &format!(
                    "kubernetes_network_config[0].service_{}_cidr",
                    self.ip_family()
                ),
            ),
            // These holes occur only in a plan for CloudFormation.
            Hole::StackName | Hole::Region | Hole::UrlSuffix | Hole::RoleName => "null".to_owned(),
            // The cluster's DNS address is host 10 of the service CIDR, such as 172.20.0.10.
            Hole::DnsAddress => format!(
                "cidrhost({}, 10)",
                self.expression_for_hole(&Hole::ServiceCidr)
            ),
            // The node decodes the value, so it can hold any characters without breaking the
            // script.
            Hole::Variable(name) => format!(
                "base64encode({})",
                self.declare_variable(name.clone(), "string", "For the nodes' commands")
            ),
        }
    }

    /// Returns the Terraform expression for a preset's `field`, using a look-up or a variable if
    /// the preset omits it. Returns `None` for an AMI release that is not pinned, and for a field
    /// that never needs an expression.
    pub fn expression_for(&mut self, field: Key) -> Option<String> {
        Some(match field {
            Key::ClusterName => self.expression_for_hole(&Hole::ClusterName),
            Key::Endpoint => self.expression_for_hole(&Hole::Endpoint),
            Key::CertificateAuthority => self.expression_for_hole(&Hole::CertificateAuthority),
            Key::ServiceCidr => self.expression_for_hole(&Hole::ServiceCidr),
            Key::IpFamily => hcl::string(self.ip_family()),
            Key::Kubernetes => self.kubernetes_version(),
            Key::Subnets => self.subnets(),
            Key::SecurityGroups => self.security_groups(),
            Key::InstanceTypes => self.instance_types(),
            Key::AmiRelease => self.release_version()?,
            _ => return None,
        })
    }

    /// Returns the expression for the cluster's Kubernetes version.
    fn kubernetes_version(&mut self) -> String {
        // The preset gives the version as a Terraform expression. `word` is its placeholder, which
        // is replaced by the code when the export is finished.
        if let Some(word) = self.preset.terraform.placeholder_for(Key::Kubernetes) {
            return hcl::string(word);
        }
        match self.preset.cluster.kubernetes {
            Some(version) => hcl::string(&version.to_string()),
            None => self.cluster_value("cluster_version", "version"),
        }
    }

    /// Returns a Terraform interpolation that gives the AWS partition's name, such as `aws-cn`.
    pub fn partition_name(&mut self) -> String {
        self.partition_attribute("partition")
    }

    /// Declares the `aws_partition` data source, and returns an interpolation of its `attribute`,
    /// for use inside a string: `${data.aws_partition.workers.dns_suffix}`, for example.
    pub fn partition_attribute(&mut self, attribute: &str) -> String {
        self.lookups.insert(Lookup::Partition);
        format!("${{data.aws_partition.{}.{attribute}}}", self.id)
    }

    /// Returns the expression for the node security group of the terraform-aws-eks module, or
    /// `None` if the cluster does not come from a module. It evaluates to null if the module
    /// created none.
    ///
    /// New nodes need this group to reach CoreDNS, because the module's nodes accept traffic only
    /// from it.
    pub fn node_security_group(&self) -> Option<String> {
        let module = self.preset.export.cluster_module()?;
        Some(format!("try({module}.node_security_group_id, null)"))
    }

    /// Returns the HCL list of the nodes' security groups: one group that has the cluster's tag,
    /// and then the preset's groups.
    ///
    /// The tagged group is the EKS module's node security group if there is one, and otherwise the
    /// cluster's primary group. A node never gets both, because the AWS Load Balancer Controller
    /// fails on a node with two tagged groups.
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/docs/faq.md>
    fn security_groups(&mut self) -> String {
        let Preset { cluster, group, .. } = self.preset;
        let primary = match &cluster.security_group {
            Some(id) => hcl::string(id),
            None => self.cluster_value(
                "cluster_primary_security_group_id",
                "vpc_config[0].cluster_security_group_id",
            ),
        };
        let tagged = match self.node_security_group() {
            Some(for_nodes) => format!("coalesce({for_nodes}, {primary})"),
            None => primary,
        };

        let mut groups = vec![tagged];
        groups.extend(group.security_groups.iter().map(|id| hcl::string(id)));
        hcl::list(groups)
    }

    /// Returns the expression for the nodes' subnets: the preset's, a variable, or the cluster's.
    fn subnets(&mut self) -> String {
        let group = &self.preset.group;
        if !group.subnets.is_empty() {
            hcl::string_list(&group.subnets)
        } else if self.preset.export.cluster_address.is_some() {
            // The cluster is defined in the same Terraform and may not exist yet, but the look-up
            // below needs its subnet ids at plan time.
            self.declare_variable(
                format!("{}_subnet_ids", self.id),
                "list(string)",
                "Where the nodes run",
            )
        } else {
            // The look-up of the subnets reads the cluster's data source, so both are declared.
            self.declare_cluster_source();
            self.lookups.insert(Lookup::Subnets);
            // The local has the cluster's private (or public) subnets. If it is empty, all are
            // used.
            format!(
                "coalescelist(local.{0}_subnets, keys(data.aws_subnet.{0}))",
                self.id
            )
        }
    }

    /// Returns the preset's list of instance types, or a variable if it sets none.
    pub fn instance_types(&mut self) -> String {
        match self.preset.group.instance_types.as_slice() {
            [] => self.declare_variable(
                format!("{}_instance_types", self.id),
                "list(string)",
                "In order of preference",
            ),
            types => hcl::string_list(types),
        }
    }

    /// Returns the expression for the AMI's id. If the preset gives an id, this uses it and records
    /// that it is written to the key `destination`. Otherwise the expression looks the id up in
    /// SSM.
    pub fn ami_id(&mut self, job: &mut ExportJob, destination: &str) -> String {
        if let Some(id) = job.use_given_ami_id(destination) {
            return hcl::string(id);
        }

        job.record_image_fields_carried("the look-up of the AMI in SSM");
        job.ledger
            .record_exported(Key::Kubernetes, "the look-up of the AMI in SSM");
        // The version may be a Terraform expression, which is then interpolated into the name.
        let name = job.ami_parameter(&hcl::inside_string(&self.kubernetes_version()));
        self.ssm_parameter(name)
    }

    /// Returns the expression for the full version of the pinned AMI release, or `None` if no
    /// release is pinned. If the preset gives only part of the version, such as `1.44.0` for
    /// `1.44.0-244cd3a5`, the expression looks the full version up in SSM.
    pub fn release_version(&mut self) -> Option<String> {
        let image = self.preset.image();
        let pinned = image.pinned_build.as_ref()?;
        if let Some(whole_name) = &pinned.eks_name {
            return Some(hcl::string(whole_name));
        }

        let name = image.release_parameter(&hcl::inside_string(&self.kubernetes_version()))?;
        Some(self.ssm_parameter(name))
    }

    /// Declares a look-up of the SSM parameter `name`, and returns the expression for its value.
    fn ssm_parameter(&mut self, name: String) -> String {
        self.lookups
            .insert(Lookup::Parameter(format!("\"{name}\"")));
        // `insecure_value` is the same value without the sensitive mark, so plans can show it.
        format!("data.aws_ssm_parameter.{}_ami.insecure_value", self.id)
    }

    /// Returns `text` as a Terraform heredoc, with an interpolation for each placeholder. The text
    /// is also remembered for the wizard's preview.
    pub fn heredoc(&mut self, text: &Text) -> Expression {
        self.heredoc_texts.push(text.clone());

        let body = hcl::template(text, |hole| self.expression_for_hole(hole));
        // If the entire text is one Terraform expression from the preset, such as
        // `file("boot.sh")`, that expression is the value, and needs no heredoc.
        if self
            .preset
            .terraform
            .expressions
            .sole_expression_in(&body)
            .is_some()
        {
            return Expression::OneLine(hcl::string(body.trim_end()));
        }
        Expression::heredoc(body)
    }

    /// Returns the name of the local that holds the user data.
    pub fn user_data_name(&self) -> String {
        format!("{}_user_data", self.id)
    }

    /// Writes the user data as a local, and returns the expression for its base64. Returns `None`
    /// if the user data is empty.
    pub fn write_user_data_local(
        &mut self,
        job: &ExportJob,
        out: &mut HclWriter,
    ) -> Option<String> {
        let user_data = job.user_data();
        if user_data.is_empty() {
            return None;
        }

        let name = self.user_data_name();
        out.block("locals", |locals| {
            locals.set_expression(&name, self.heredoc(&user_data))
        });
        Some(format!("base64encode(local.{name})"))
    }

    /// Returns the Terraform address of each variable and data source that the export's expressions
    /// have used so far, such as `var.workers_subnet_ids`.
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

    /// Writes the variables and data sources that the expressions so far refer to.
    pub fn declarations(mut self) -> HclWriter {
        let mut out = HclWriter::default();
        // This comes before the variables are written, since it may declare one.
        let cluster_name = if self.lookups.contains(&Lookup::Cluster) {
            Some(self.expression_for_hole(&Hole::ClusterName))
        } else {
            None
        };

        for (name, declaration) in &self.variables {
            out.labelled_block("variable", name, |variable| {
                variable.set_text("description", declaration.description);
                variable.set("type", declaration.type_name);
            });
        }

        for lookup in &self.lookups {
            self.write_lookup(lookup, cluster_name.as_ref(), &mut out);
        }
        out
    }

    /// Writes the data source for `lookup`. `cluster_name` is the expression for the cluster's
    /// name, which only the cluster's data source needs.
    fn write_lookup(&self, lookup: &Lookup, cluster_name: Option<&String>, out: &mut HclWriter) {
        let id = &self.id;
        match lookup {
            Lookup::Partition => out.data_source("aws_partition", id, |_| {}),
            Lookup::Cluster => out.data_source("aws_eks_cluster", id, |source| {
                source.set_if_some("name", cluster_name);
                self.add_ipv4_postcondition(source);
            }),
            Lookup::Subnets => self.write_subnet_lookup(out),
            Lookup::Parameter(name) => {
                out.data_source("aws_ssm_parameter", &format!("{id}_ami"), |source| {
                    source.set("name", name)
                })
            }
        }
    }

    /// Makes `terraform plan` fail on an IPv6 cluster if the preset does not state its IP family,
    /// since the user data is then written for IPv4.
    fn add_ipv4_postcondition(&self, source: &mut HclWriter) {
        // No check is needed if the preset states the IP family, or has a service CIDR that shows
        // it.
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

    /// Writes the look-up of the cluster's private or public subnets, and a check that warns if the
    /// cluster has none of that kind.
    fn write_subnet_lookup(&self, out: &mut HclWriter) {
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
        out.labelled_block("check", &format!("{id}_subnets"), |check| {
            check.block("assert", |assert| {
                assert.set("condition", format!("length(local.{id}_subnets) > 0"));
                let message =
                    format!("No subnet of the cluster looks {kind}, so all are used. Set group.subnets in the preset.");
                assert.set_text("error_message", &message);
            });
        });
    }

    /// Returns a whole file: the header, the provider, the declarations, then `body`. The heredocs'
    /// texts are handed to `job`, for the wizard's preview.
    pub fn finish_file(mut self, job: &mut ExportJob, body: HclWriter) -> Output {
        job.embedded_texts.append(&mut self.heredoc_texts);
        let mut file = HclWriter::default();
        let export = &self.preset.export;
        let preset_wants_provider = export.has_provider;
        // A Terraform directory that defines the cluster has the provider already.
        let directory_has_provider = export.cluster_address.is_some();
        // The provider block holds only the region, so without a region there is none to write.
        if let Some(region) = &self.preset.cluster.region
            && preset_wants_provider
            && !directory_has_provider
        {
            file.comment("Leave this out of a root that has the provider already.");
            file.labelled_block("provider", "aws", |block| block.set_text("region", region));
            job.ledger
                .record_exported(Key::Region, "the aws provider block");
        }

        file.append(self.declarations());
        file.append(body);
        Output::hcl(job.header(APPLY) + "\n", file)
    }

    /// Finishes an export whose `body` is to be pasted into an existing Terraform block. The header
    /// comment gives the instructions in `usage`. It also quotes any variable and data blocks that
    /// the user has to add outside that block.
    pub fn finish_fragment(mut self, job: &mut ExportJob, usage: &str, body: HclWriter) -> Output {
        job.embedded_texts.append(&mut self.heredoc_texts);
        job.warn_of_iam_to_add_by_hand();
        job.outside_references = self.references();

        let mut header = job.header(usage);
        let declarations = self.declarations().finish();
        if !declarations.is_empty() {
            header += &yaml::comment_lines(&format!(
                "It refers to these, which go outside the block:\n\n{declarations}"
            ));
        }
        Output::hcl(header, body)
    }
}
