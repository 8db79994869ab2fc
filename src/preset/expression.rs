//! The two forms in which a preset takes a value from Terraform: `{ expr = "..." }` and
//! `{ template = "..." }`.
//!
//! After lowering, such a value is a text with the placeholders of `syntax::unknown`. This file
//! converts between the two, and says which fields take them.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toml_edit::Item;

use super::{FieldKind, Key, Stage};
use crate::finding::KeyPath;
use crate::syntax::hcl::Expressions;
use crate::syntax::hcl::typed::{self, CodeFault};
use crate::syntax::toml;

pub const EXPR: &str = "expr";
pub const TEMPLATE: &str = "template";

/// Terraform code as it stands in a preset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TerraformCode<'a> {
    Expression(&'a str),
    Template(&'a str),
}

/// What a lowered preset takes from Terraform.
#[derive(Clone, Debug, Default)]
pub struct PresetTerraformCode {
    pub expressions: Expressions,
    /// Each value that was typed as code is listed with its path and its text with placeholders.
    pub values_written_as_code: Vec<(KeyPath, String)>,
    /// These fields have a type that cannot hold a placeholder, such as a number, so theirs is
    /// here.
    pub(super) placeholders_by_field: BTreeMap<Key, String>,
}

impl<'a> TerraformCode<'a> {
    /// Returns the code in `data`, if that is a table with only `expr` or only `template`.
    pub fn in_data(data: &'a Value) -> Option<Self> {
        let table = data.as_object().filter(|table| table.len() == 1)?;
        let (name, code) = table.iter().next()?;
        Self::named(name, code.as_str()?)
    }

    /// Returns the code in `item`, if that is a table with only `expr` or only `template`.
    pub fn in_item(item: &'a Item) -> Option<Self> {
        let table = item.as_table_like().filter(|table| table.len() == 1)?;
        let (name, code) = table.iter().next()?;
        Self::named(name, code.as_str()?)
    }

    /// Returns the Terraform code that the entry `name = "code"` stands for, or `None` unless
    /// `name` is `expr` or `template`.
    pub(super) fn named(name: &str, code: &'a str) -> Option<Self> {
        match name {
            EXPR => Some(Self::Expression(code)),
            TEMPLATE => Some(Self::Template(code)),
            _ => None,
        }
    }

    /// Returns the Terraform code exactly as the preset spells it, such as `var.zone`.
    pub fn as_typed(self) -> &'a str {
        let (Self::Expression(code) | Self::Template(code)) = self;
        code
    }

    /// Returns the table that a preset holds for this code, such as `{ "expr": "var.zone" }`.
    pub fn to_data(self) -> Value {
        match self {
            Self::Expression(code) => json!({ EXPR: code }),
            Self::Template(code) => json!({ TEMPLATE: code }),
        }
    }

    /// Parses the Terraform code, and returns it as text in which a placeholder word stands for
    /// each value that only Terraform knows. For example, the template `a-${var.zone}` gives `a-`
    /// and the placeholder of `var.zone`.
    pub fn to_text_with_placeholders(self) -> Result<String, CodeFault> {
        match self {
            Self::Expression(code) => typed::expression_to_placeholder(code),
            Self::Template(code) => typed::template_with_placeholders(code),
        }
    }

    /// Says whether this code, as the value of a map field such as `labels`, is a Terraform
    /// expression for the entire map.
    ///
    /// The form is ambiguous, because a label or a tag may itself be called `expr` or `template`.
    /// So `{ expr = "var.labels" }`, which refers to a Terraform value, is the entire map, while
    /// `{ expr = "blue" }` is one label.
    pub(super) fn is_a_whole_map(self) -> bool {
        matches!(self, Self::Expression(code) if typed::has_a_reference(code))
    }
}

/// Converts text that may hold placeholders of Terraform values to the value to write in a preset.
/// This is the reverse of [`TerraformCode::to_text_with_placeholders`].
///
/// One placeholder alone, with or without a final newline, gives `{ expr = "var.zone" }`.
/// Placeholders among other text give `{ template = "a-${var.zone}" }`. Text with none stays a
/// string.
pub fn to_data(text: &str) -> Value {
    let expressions = Expressions::of(text);
    if let Some(code) = expressions.sole_expression_in(text) {
        return TerraformCode::Expression(&code).to_data();
    }
    if expressions.any_occurs_in(text) {
        return TerraformCode::Template(&expressions.to_template(text)).to_data();
    }
    text.into()
}

/// Says whether `item`, the value of a field of this `kind`, is Terraform code for the entire
/// field, as in `labels = { expr = "var.labels" }`. Such a value looks like a TOML table, but must
/// not be merged or shown key by key.
pub(super) fn is_code_for_whole_field(kind: FieldKind, item: &Item) -> bool {
    match (kind, TerraformCode::in_item(item)) {
        (_, None) => false,
        // In a table of environment variables, `expr` is always the name of a variable.
        (FieldKind::Env, _) => false,
        (FieldKind::Map, Some(code)) => code.is_a_whole_map(),
        (_, Some(_)) => true,
    }
}

/// Returns code as TOML on one line, such as `{ expr = "var.zone" }`.
pub(super) fn on_one_line(code: TerraformCode) -> String {
    let name = match code {
        TerraformCode::Expression(_) => EXPR,
        TerraformCode::Template(_) => TEMPLATE,
    };
    format!("{{ {name} = {} }}", toml::string(code.as_typed()))
}

impl PresetTerraformCode {
    /// Returns the placeholder word for the Terraform code that sets `key`, as in
    /// `max-size = { expr = "var.max" }`. Returns `None` if the field is not set by code.
    ///
    /// Only fields that are parsed to numbers, versions or addresses are found here. A text field
    /// holds its placeholder itself.
    pub fn placeholder_for(&self, key: Key) -> Option<&str> {
        self.placeholders_by_field.get(&key).map(String::as_str)
    }

    /// If the service CIDR is Terraform code, returns a placeholder word for `cidrhost(CIDR, 10)`,
    /// which is the address of the cluster's DNS service.
    pub fn dns_address(&self) -> Option<String> {
        let cidr_placeholder = self.placeholder_for(Key::ServiceCidr)?;
        // `restore_in_line` replaces the quoted placeholder with the Terraform code that it stands
        // for, which gives, for example, `cidrhost(var.cidr, 10)`.
        let code = self
            .expressions
            .restore_in_line(&format!("cidrhost(\"{cidr_placeholder}\", 10)"));
        typed::expression_to_placeholder(&code).ok()
    }

    /// Says whether the preset has `{ expr }` or `{ template }` at `path`, inside the value at
    /// `path`, or for a whole list or table that contains `path`.
    pub fn has_code_at(&self, path: &KeyPath) -> bool {
        self.values_written_as_code
            .iter()
            .any(|(code_path, _)| code_path.starts_with(path) || path.starts_with(code_path))
    }
}

impl Key {
    /// Says whether a preset may write Terraform code (`{ expr }` or `{ template }`) for this
    /// field, or for values inside it. That is not allowed for a field such as `os`, whose value
    /// nodesmith must know in order to write the export.
    pub fn allows_terraform_code(self) -> bool {
        use Key::*;

        #[rustfmt::skip]
        let is_passed_to_the_export = matches!(
            self,
            ClusterName | Region | Kubernetes | Endpoint | CertificateAuthority | ServiceCidr | VpcId
            | ClusterSecurityGroup | AmiId | InstanceTypes | MinSize | DesiredSize | MaxSize | Subnets
            | SecurityGroups | Role | DiskSize | DiskKms | ImdsHopLimit | Tags | MaxPods | ClusterDnsIp
            | Labels | Taints | KubeletArgs | KubeletConfig | ContainerdConfig | BootstrapArgs
            | NodeConfig | Bottlerocket | ModuleExtra | CloudposseExtra
        );
        is_passed_to_the_export || self.holds_scripts()
    }

    /// Says whether the field holds scripts or cloud-init parts that run on the node: a boot
    /// stage's own script such as `commands.pre`, a list such as `commands.earlier.pre`, or
    /// `bootstrap.extra-parts`.
    pub fn holds_scripts(self) -> bool {
        let is_main_script_of_a_stage = Stage::containing(&self.path()).is_some();
        // A list under `commands.earlier` runs before its stage's main script, and holds the
        // scripts that are inherited from base presets.
        let is_list_of_preceding_scripts = Stage::is_key_of_preceding_scripts(self);

        is_main_script_of_a_stage || is_list_of_preceding_scripts || self == Self::ExtraParts
    }
}
