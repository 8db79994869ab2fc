//! Supplies the cluster's details, from the preset if it has them, and otherwise as holes for the
//! tool to fill.

use super::{ClusterValueOrigin, Hole, PlanningJob, Text};
use crate::eks::Target;
use crate::finding::{Finding, KeyPath, Remedy, Rule, message, one_of};
use crate::preset::Key;
use crate::syntax::json::{self, Table};
use crate::syntax::toml;

impl PlanningJob<'_> {
    /// Returns a cluster detail, such as the endpoint: the preset's value if it has one, or else a
    /// placeholder if the target tool can look it up. Otherwise returns `None`.
    pub(super) fn optional_cluster_value(&mut self, hole: Hole) -> Option<Text> {
        if let Some(value) = hole.value_in(self.preset) {
            self.ledger
                .record_exported(hole.preset_field(), self.tool_key_names().call);
            return Some(Text::from(value).tagged_as_value_of(vec![hole.preset_field().path()]));
        }
        if self.delivery.cluster_value_origin == ClusterValueOrigin::ToolLookup {
            return Some(Text::hole(hole));
        }
        None
    }

    /// Returns a cluster detail that the node needs in order to join, such as the endpoint. If the
    /// preset omits it and the target tool cannot look it up, this reports an error and returns a
    /// placeholder.
    pub(super) fn required_cluster_value(&mut self, hole: Hole) -> Text {
        if let Some(value) = self.optional_cluster_value(hole.clone()) {
            return value;
        }

        let help = one_of![
            Remedy::SetIt,
            Remedy::LoadCluster,
            message![
                Remedy::export_to([Target::Terraform]),
                ", which looks the value up"
            ]
        ];
        self.ledger.report_missing(
            hole.preset_field(),
            "the node cannot join the cluster without it",
            help,
        );
        Text::hole(hole)
    }

    /// Returns the API server's endpoint and certificate authority, and reports an error if only
    /// one is available. Returns `None` if neither is, and the bootstrap script then asks the EKS
    /// API.
    pub(super) fn endpoint_and_authority(&mut self) -> Option<(Text, Text)> {
        let has_endpoint = self.optional_cluster_value(Hole::Endpoint).is_some();
        let has_authority = self
            .optional_cluster_value(Hole::CertificateAuthority)
            .is_some();
        if !has_endpoint && !has_authority {
            return None;
        }

        // At least one is known, so asking for both as required reports the one that is missing.
        let endpoint = self.required_cluster_value(Hole::Endpoint);
        let authority = self.required_cluster_value(Hole::CertificateAuthority);
        Some((endpoint, authority))
    }

    /// Warns that the node has to guess the DNS address, because the service CIDR is unknown.
    pub(super) fn warn_of_guessed_dns(&mut self) {
        let message = "the service CIDR is not set, so the node guesses the cluster's DNS address; if the cluster has a custom CIDR, pods cannot resolve names";
        let finding =
            Finding::warning(Rule::DnsAddress, message).help(Remedy::Set(Key::ServiceCidr.path()));
        self.ledger.report(finding.at_key(Key::ServiceCidr));
    }

    /// Returns a cluster detail, such as the endpoint, in double quotes, to be written under the
    /// key `name` of a NodeConfig or of Bottlerocket's settings. `hole` says which detail it is.
    ///
    /// The operator may also have set `name` in `table`, the raw config from `table_path` in the
    /// preset. That entry is always removed. Its value is used only if the preset's `cluster` table
    /// omits the detail, and gets a warning if the two differ.
    pub(super) fn take_cluster_value(
        &mut self,
        hole: Hole,
        table: &mut Table,
        name: &str,
        table_path: &KeyPath,
    ) -> Text {
        if let Some(raw_value) = table.shift_remove(name) {
            let raw_value = json::to_unquoted_string(&raw_value);
            let raw_path = table_path.key(name);
            let Some(from_field) = hole.value_in(self.preset) else {
                let quoted = toml::basic_string(&raw_value);
                return Text::from(quoted).tagged_as_value_of(vec![raw_path]);
            };
            if raw_value != from_field {
                self.ledger.warn_overridden(
                    &raw_path,
                    name,
                    &hole.preset_field().path(),
                    "a different value",
                );
            }
        }

        // The value now comes from the preset's `cluster` table, or is a placeholder for the tool.
        self.required_cluster_value(hole).between("\"", "\"")
    }
}
