//! Keys of a tool that the preset passes through as they are.

use serde_json::Value;

use super::job::ExportJob;
use crate::eks::Target;
use crate::finding::{self, Finding, KeyPath, Rule, Term, message};
use crate::syntax::hcl::{self, HclWriter};
use crate::syntax::json::Table;
use crate::syntax::text;
use crate::tools::key::ToolKey;
use crate::tools::modules::Interface;
use crate::tools::{Input, eksctl, karpenter};

/// Terraform reads these itself, and most take an expression, which a preset cannot hold.
const OF_TERRAFORM: [&str; 4] = ["count", "for_each", "depends_on", "providers"];

impl ExportJob<'_> {
    /// Those for this target, less any that would put something on the node behind our back.
    fn extras(&mut self) -> Vec<(KeyPath, String, Value)> {
        let target = self.delivery.target;
        let Some((path, table)) = &self.preset.export.extra else {
            return Vec::new();
        };
        let mut extras = Vec::new();
        for (name, value) in table {
            // eksctl has other keys beside `settings`.
            let is_shared = name == eksctl::BOTTLEROCKET && value.get("settings").is_none();
            if Input::of(target).any(|input| input.name == name) && !is_shared {
                let reason = format!("`{name}` goes into the user data, which nodesmith writes");
                self.ledger.refuse(
                    path.key(name),
                    reason,
                    message![
                        "use ",
                        KeyPath::dotted("commands"),
                        " or ",
                        KeyPath::dotted("bootstrap")
                    ],
                );
            } else {
                self.ledger.carried(path.key(name), "the group, as it is");
                extras.push((path.key(name), name.clone(), value.clone()));
            }
        }
        extras
    }

    pub fn add_extras_to_eksctl(&mut self, group: &mut Table) {
        for (path, name, value) in self.extras() {
            if !eksctl::GROUP.has(&name) {
                let known = eksctl::GROUP.keys.iter().map(ToolKey::name);
                self.doubt(&path, "a node group of eksctl", known);
            }
            self.add(group, &path, name, value);
        }
    }

    /// A key that neither the pool nor its template has is the class's. A fragment has no pool.
    pub fn add_extras_to_karpenter(&mut self, class: &mut Table, mut pool: Option<&mut Table>) {
        for (path, name, value) in self.extras() {
            let is_of_the_template = karpenter::POOL_TEMPLATE.has(&name);
            match &mut pool {
                _ if !is_of_the_template && !karpenter::POOL.has(&name) => {
                    self.add(class, &path, name, value)
                }
                Some(pool) if is_of_the_template => {
                    let spec = serde_json::json!({"spec": {name: value}});
                    self.add(pool, &path, "template".to_owned(), spec)
                }
                Some(pool) => self.add(pool, &path, name, value),
                None => {
                    let reason = "this is a key of the NodePool, and only the class is written";
                    self.ledger
                        .up_to_you(path, reason, "set it in your NodePool");
                }
            }
        }
    }

    pub fn add_extras_to_module(&mut self, call: &mut HclWriter) {
        let is_managed = self.preset.mode.is_managed_group();
        let interface = match self.delivery.target {
            Target::Cloudposse => Interface::CloudposseCall,
            _ if is_managed => Interface::ManagedCall,
            _ => Interface::SelfManagedCall,
        };
        for (path, name, value) in self.extras() {
            if call.has(&name) {
                self.refuse_twice(&path);
            } else if !hcl::is_name(&name) || OF_TERRAFORM.contains(&name.as_str()) {
                let reason = format!("`{}` is no input of a module", text::excerpt(&name));
                self.ledger
                    .refuse(path, reason, "remove it, or export into a call of your own");
            } else {
                if !self.is_fragment() && !interface.has(&name, interface.newest()) {
                    self.doubt(&path, "the module", interface.names(interface.newest()));
                }
                call.gap();
                call.set_data(&name, &value);
            }
        }
    }

    /// Tables join ours key by key.
    fn add(&mut self, table: &mut Table, path: &KeyPath, name: String, value: Value) {
        match (table.get_mut(&name), value) {
            (None, value) => _ = table.insert(name, value),
            (Some(Value::Object(ours)), Value::Object(more)) => {
                for (name, value) in more {
                    self.add(ours, &path.key(&name), name, value);
                }
            }
            _ => self.refuse_twice(path),
        }
    }

    fn refuse_twice(&mut self, path: &KeyPath) {
        let name = text::excerpt(path.last_key());
        let message = format!("the export writes `{name}` itself, and a key cannot stand twice");
        let help = message![
            "set the preset's own key for it; ",
            Term::Explain,
            " shows where each goes"
        ];
        self.ledger.report(
            Finding::error(Rule::Conflict, message)
                .help(help)
                .at_key(path),
        );
    }

    /// The key may be newer than our list.
    fn doubt<'k>(&mut self, path: &KeyPath, owner: &str, known: impl Iterator<Item = &'k str>) {
        let name = path.last_key();
        let message = message![
            "nodesmith knows no key ",
            finding::typed(name),
            format!(" of {owner}; if there is none, the tool refuses the file")
        ];

        self.ledger.report(
            Finding::warning(Rule::UnknownKey, message)
                .help("check its spelling")
                .or_nearest_key(name, known)
                .at_key(path),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eks::{AmiMode, Os};
    use crate::export::tests::{complete, with};
    use crate::export::{Export, export};
    use crate::preset::Key;

    fn exported(target: Target, typed: &str) -> Export {
        let fields = [(Key::extra_of(target).unwrap(), typed)];
        export(&with(
            &complete((Os::Al2023, AmiMode::Managed), target),
            &fields,
        ))
    }

    #[test]
    fn other_keys_stand_beside_ours_and_text_stays_text() {
        #[rustfmt::skip]
        let cases = [
            (Target::Eksctl, "efaEnabled = true\nssh.allow = false", "    efaEnabled: true\n    ssh:\n      allow: false\n"),
            (Target::Karpenter, "detailedMonitoring = true", "  detailedMonitoring: true\n---"),
            (Target::Karpenter, "expireAfter = '24h'\nlimits.cpu = 8", "      expireAfter: 24h\n  limits:\n    cpu: 8\n"),
            (Target::TerraformAwsEks, "update_config.max_unavailable = 2", "  update_config = {\n    max_unavailable = 2\n  }\n"),
            (Target::Cloudposse, "attributes = ['${a}']", "  attributes = [\"$${a}\"]\n"),
        ];
        for (target, typed, wanted) in cases {
            let export = exported(target, typed);
            assert!(export.text.contains(wanted), "{}", export.text);
            let path = Key::extra_of(target).unwrap().path();
            assert!(
                !export
                    .findings
                    .iter()
                    .any(|finding| finding.is_about(&path)),
                "{typed}"
            );
        }
    }

    #[test]
    fn eksctl_takes_policies_for_add_ons_only_where_pods_reach_the_role() {
        let base = complete((Os::Al2023, AmiMode::Managed), Target::Eksctl);
        let key = Key::extra_of(Target::Eksctl).unwrap();
        for (typed, hop_limit, is_refused) in [
            ("iam.withAddonPolicies.ebs = true", "", true),
            ("iam.withAddonPolicies.ebs = true", "2", false),
            ("iam.withAddonPolicies.ebs = false", "", false),
        ] {
            let export = export(&with(
                &base,
                &[(key, typed), (Key::ImdsHopLimit, hop_limit)],
            ));
            assert_eq!(export.has_errors(), is_refused, "{typed}, {hop_limit}");
        }
    }

    #[test]
    fn a_key_that_we_write_too_is_refused() {
        for (target, typed) in [
            (Target::Eksctl, "minSize = 3"),
            (Target::Eksctl, "preBootstrapCommands = ['true']"),
            (Target::Karpenter, "metadataOptions.httpTokens = 'optional'"),
            (Target::Karpenter, "requirements = []"),
            (
                Target::TerraformAwsEks,
                "metadata_options.http_tokens = 'optional'",
            ),
            (Target::TerraformAwsEks, "source = 'other'"),
            (Target::Cloudposse, "'a b' = 1"),
        ] {
            assert!(exported(target, typed).has_errors(), "{typed}");
        }
    }
}
