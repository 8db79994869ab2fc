//! The cluster's details: from the preset if it has them, and holes if not.

use super::{Hole, Job, Text, ValueOrigin};
use crate::eks::Target;
use crate::finding::{Finding, KeyPath, Remedy, Rule, message, one_of};
use crate::preset::Key;
use crate::syntax::json::{self, Table};
use crate::syntax::toml;

impl Job<'_> {
    pub(super) fn optional(&mut self, hole: Hole) -> Option<Text> {
        match hole.value_in(&self.preset.cluster) {
            Some(value) => {
                self.ledger.carried(hole.key(), self.slots().call);
                Some(Text::from(value).value_of(vec![hole.key().path()]))
            }
            None => (self.delivery.source == ValueOrigin::Lookup).then(|| Text::hole(hole)),
        }
    }

    pub(super) fn required(&mut self, hole: Hole) -> Text {
        self.optional(hole.clone()).unwrap_or_else(|| {
            let help = one_of![
                Remedy::SetIt,
                Remedy::LoadCluster,
                message![
                    Remedy::export_to([Target::Terraform]),
                    ", which looks it up"
                ]
            ];
            self.ledger
                .missing(hole.key(), "the node cannot join without it", help);
            Text::hole(hole)
        })
    }

    /// Both or neither: without them a bootstrap script asks the EKS API.
    pub(super) fn endpoint_and_authority(&mut self) -> Option<(Text, Text)> {
        let known = self
            .optional(Hole::Endpoint)
            .or(self.optional(Hole::CertificateAuthority));
        known.map(|_| {
            (
                self.required(Hole::Endpoint),
                self.required(Hole::CertificateAuthority),
            )
        })
    }

    pub(super) fn warn_of_guessed_dns(&mut self) {
        let message = "without the service CIDR the node guesses it; if the cluster has a custom one, pods cannot resolve names";
        let finding =
            Finding::warning(Rule::DnsAddress, message).help(Remedy::Set(Key::ServiceCidr.path()));
        self.ledger.report(finding.at_key(Key::ServiceCidr));
    }

    /// The quoted value of a config key that the operator may also have set in `table`, which
    /// stands at `path`. The value is taken out of the table.
    pub(super) fn cluster_value(
        &mut self,
        hole: Hole,
        table: &mut Table,
        name: &str,
        path: &KeyPath,
    ) -> Text {
        let own = hole.value_in(&self.preset.cluster);
        match (table.shift_remove(name).as_ref().map(json::bare), own) {
            (Some(passed), None) => {
                return Text::from(toml::basic_string(&passed)).value_of(vec![path.key(name)]);
            }
            (Some(passed), Some(own)) if passed != own => {
                self.ledger
                    .overridden(&path.key(name), name, &hole.key().path(), "its own value");
            }
            _ => {}
        }
        self.required(hole).between("\"", "\"")
    }
}
