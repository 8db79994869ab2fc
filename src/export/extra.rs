//! Keys of a tool that the preset passes through as they are.

use serde_json::Value;

use super::job::ExportJob;
use crate::eks::Target;
use crate::finding::{self, Finding, KeyPath, Rule, Term, message};
use crate::syntax::hcl::{self, HclWriter};
use crate::syntax::json::Table;
use crate::syntax::text;
use crate::tools::key::ToolKey;
use crate::tools::modules::ModuleInterface;
use crate::tools::{UserDataInput, eksctl, karpenter};

/// Terraform reads these itself, and most take an expression, which a preset cannot hold.
const META_ARGUMENTS: [&str; 4] = ["count", "for_each", "depends_on", "providers"];

/// One key of the preset's `extra` table for the target.
struct ExtraKey {
    /// The key's path in the preset.
    path: KeyPath,
    name: String,
    value: Value,
}

impl ExportJob<'_> {
    /// Returns the entries of the preset's `extra` table, which are copied unchanged into the
    /// tool's file. An entry that would change the user data is left out and reported as an error,
    /// since nodesmith could not check it.
    fn accepted_extras(&mut self) -> Vec<ExtraKey> {
        let target = self.delivery.target;
        let Some((path, table)) = &self.preset.export.extra else {
            return Vec::new();
        };

        let mut extras = Vec::new();
        for (name, value) in table {
            if changes_user_data(target, name, value) {
                self.refuse_user_data_key(path.key(name), name);
            } else {
                self.ledger
                    .record_exported(path.key(name), "copied unchanged into the node group");
                extras.push(ExtraKey {
                    path: path.key(name),
                    name: name.clone(),
                    value: value.clone(),
                });
            }
        }
        extras
    }

    /// Refuses the extra key `name`, at `path` in the preset, because it changes the user data.
    fn refuse_user_data_key(&mut self, path: KeyPath, name: &str) {
        let reason = format!(
            "`{name}` cannot be an extra key, because it changes the user data that nodesmith writes"
        );
        let instead = message![
            "move its content to ",
            KeyPath::dotted("commands"),
            " or ",
            KeyPath::dotted("bootstrap")
        ];
        self.ledger.refuse(path, reason, instead);
    }

    /// Adds the preset's extra keys to an eksctl node group, and warns of any that eksctl may not
    /// know.
    pub fn add_extras_to_eksctl(&mut self, group: &mut Table) {
        for ExtraKey { path, name, value } in self.accepted_extras() {
            if !eksctl::GROUP.has(&name) {
                let known = eksctl::GROUP.keys.iter().map(ToolKey::outermost_name);
                self.warn_of_unknown_key(&path, "an eksctl node group", known);
            }
            self.merge_extra(group, &path, name, value);
        }
    }

    /// Copies each entry of the preset's `extra` table into the NodePool spec if it is a NodePool
    /// key, and otherwise into the EC2NodeClass spec. `pool` is `None` if the export has no
    /// NodePool, and a NodePool key then gets a warning.
    pub fn add_extras_to_karpenter(&mut self, class: &mut Table, mut pool: Option<&mut Table>) {
        for ExtraKey { path, name, value } in self.accepted_extras() {
            // A NodePool key belongs either directly in its spec, or under `template.spec`.
            let is_template_key = karpenter::POOL_TEMPLATE.has(&name);
            let is_pool_key = is_template_key || karpenter::POOL.has(&name);
            if !is_pool_key {
                self.merge_extra(class, &path, name, value);
                continue;
            }

            let Some(pool) = &mut pool else {
                let reason = format!(
                    "`{name}` is a NodePool key, and a fragment holds only keys of the EC2NodeClass"
                );
                self.ledger
                    .warn_of_manual_task(path, reason, "set it in your NodePool");
                continue;
            };
            if is_template_key {
                let template = serde_json::json!({"spec": {name: value}});
                self.merge_extra(pool, &path, "template".to_owned(), template);
            } else {
                self.merge_extra(pool, &path, name, value);
            }
        }
    }

    /// Copies the entries of the preset's `extra` table into a Terraform `module` block, as inputs.
    /// An input that is already set, or whose name is not allowed, is reported as an error.
    pub fn add_extras_to_module(&mut self, call: &mut HclWriter) {
        for ExtraKey { path, name, value } in self.accepted_extras() {
            // A meta-argument, such as `source` or `count`, belongs to Terraform and is not an
            // input.
            let is_allowed_name = hcl::is_name(&name) && !META_ARGUMENTS.contains(&name.as_str());
            if call.has(&name) {
                self.refuse_duplicate(&path);
            } else if !is_allowed_name {
                let reason = format!(
                    "`{}` cannot be passed as an input of a Terraform module",
                    text::excerpt(&name)
                );
                self.ledger.refuse(
                    path,
                    reason,
                    "remove the key from the preset; if you need the key, write it by hand in your own `module` block, and have nodesmith export into that block",
                );
            } else {
                self.warn_if_module_lacks_input(&path, &name);
                call.blank_line();
                call.set_json(&name, &value);
            }
        }
    }

    /// Warns if the newest release of the Terraform module that the export calls has no input
    /// `name`. `path` is the place of that name in the preset's `extra` table.
    fn warn_if_module_lacks_input(&mut self, path: &KeyPath, name: &str) {
        // A fragment is pasted into the user's own module call, which may have other inputs.
        if self.is_fragment() {
            return;
        }

        let module = if self.delivery.target == Target::Cloudposse {
            ModuleInterface::CloudposseCall
        } else if self.preset.mode.is_managed_group() {
            ModuleInterface::ManagedSubmodule
        } else {
            ModuleInterface::SelfManagedSubmodule
        };
        let version = module.newest_known_release();
        if !module.accepts(name, version) {
            self.warn_of_unknown_key(path, "the Terraform module", module.names(version));
        }
    }

    /// Inserts `value` into `table` under `name`. If `table` already has that name and both values
    /// are tables, they are merged recursively. If it has the name and either value is not a table,
    /// this reports an error at `path`, the entry's place in the preset's `extra` table.
    fn merge_extra(&mut self, table: &mut Table, path: &KeyPath, name: String, value: Value) {
        match (table.get_mut(&name), value) {
            (None, value) => {
                table.insert(name, value);
            }
            (Some(Value::Object(written)), Value::Object(extra)) => {
                for (name, value) in extra {
                    self.merge_extra(written, &path.key(&name), name, value);
                }
            }
            _ => self.refuse_duplicate(path),
        }
    }

    /// Refuses the extra key at `path`, because the export writes the same key.
    fn refuse_duplicate(&mut self, path: &KeyPath) {
        let name = text::excerpt(path.last_key());
        let message =
            format!("the export already writes `{name}`, so it cannot also be an extra key");
        let help = message![
            "use the preset's field for this setting instead; ",
            Term::Explain,
            " shows where each field is written"
        ];
        self.ledger.report(
            Finding::error(Rule::Conflict, message)
                .help(help)
                .at_key(path),
        );
    }

    /// Warns that the key at `path` is not one of the `known` keys of `owner`, and suggests the
    /// closest. This is not an error, because a newer version of the tool may have the key.
    fn warn_of_unknown_key<'k>(
        &mut self,
        path: &KeyPath,
        owner: &str,
        known: impl Iterator<Item = &'k str>,
    ) {
        let name = path.last_key();
        let message = message![
            "nodesmith does not know the key ",
            finding::typed(name),
            format!(" of {owner}; if the key does not exist, applying the export fails")
        ];

        self.ledger.report(
            Finding::warning(Rule::UnknownKey, message)
                .help("check the key's spelling")
                .suggesting_nearest_key(name, known)
                .at_key(path),
        );
    }
}

/// Says whether setting the tool's key `name` to `value` would change the nodes' user data.
fn changes_user_data(target: Target, name: &str, value: &Value) -> bool {
    // Of the keys under eksctl's `bottlerocket`, only `settings` is user data.
    if name == eksctl::BOTTLEROCKET && value.get("settings").is_none() {
        return false;
    }
    UserDataInput::of(target).any(|input| input.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eks::{AmiMode, Os};
    use crate::export::tests::{complete, with};
    use crate::export::{Export, export};
    use crate::preset::Key;

    /// Exports a valid AL2023 preset whose `extra` table for `target` holds the TOML `typed`.
    fn exported(target: Target, typed: &str) -> Export {
        let fields = [(Key::extra_field_of(target).unwrap(), typed)];
        export(&with(
            &complete((Os::Al2023, AmiMode::Managed), target),
            &fields,
        ))
    }

    #[test]
    fn extra_keys_are_copied_into_the_export_with_strings_escaped() {
        struct ExtraCase {
            target: Target,
            typed: &'static str,
            wanted: &'static str,
        }

        #[rustfmt::skip]
        let cases = [
            ExtraCase { target: Target::Eksctl, typed: "efaEnabled = true\nssh.allow = false", wanted: "    efaEnabled: true\n    ssh:\n      allow: false\n" },
            ExtraCase { target: Target::Karpenter, typed: "detailedMonitoring = true", wanted: "  detailedMonitoring: true\n---" },
            ExtraCase { target: Target::Karpenter, typed: "expireAfter = '24h'\nlimits.cpu = 8", wanted: "      expireAfter: 24h\n  limits:\n    cpu: 8\n" },
            ExtraCase { target: Target::TerraformAwsEks, typed: "update_config.max_unavailable = 2", wanted: "  update_config = {\n    max_unavailable = 2\n  }\n" },
            ExtraCase { target: Target::Cloudposse, typed: "attributes = ['${a}']", wanted: "  attributes = [\"$${a}\"]\n" },
        ];
        for ExtraCase {
            target,
            typed,
            wanted,
        } in cases
        {
            let export = exported(target, typed);
            assert!(export.text.contains(wanted), "{}", export.text);
            let path = Key::extra_field_of(target).unwrap().path();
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
    fn eksctl_addon_policies_need_an_imds_hop_limit_of_2() {
        let base = complete((Os::Al2023, AmiMode::Managed), Target::Eksctl);
        let key = Key::extra_field_of(Target::Eksctl).unwrap();
        let is_refused = |typed, hop_limit| {
            let fields = [(key, typed), (Key::ImdsHopLimit, hop_limit)];
            export(&with(&base, &fields)).has_errors()
        };

        // An empty value leaves the hop limit at its default of 1.
        assert!(is_refused("iam.withAddonPolicies.ebs = true", ""));
        assert!(!is_refused("iam.withAddonPolicies.ebs = true", "2"));
        assert!(!is_refused("iam.withAddonPolicies.ebs = false", ""));
    }

    #[test]
    fn an_extra_key_that_clashes_with_the_export_or_has_an_invalid_name_is_an_error() {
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
