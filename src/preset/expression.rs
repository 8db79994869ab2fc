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
pub enum Code<'a> {
    Expression(&'a str),
    Template(&'a str),
}

/// What a lowered preset takes from Terraform.
#[derive(Clone, Debug, Default)]
pub struct TerraformValues {
    pub expressions: Expressions,
    /// Each value that was typed as code is listed with its path and its text with placeholders.
    pub typed: Vec<(KeyPath, String)>,
    /// These fields have a type that cannot hold a placeholder, such as a number, so theirs is here.
    pub(super) stand_ins: BTreeMap<Key, String>,
}

impl<'a> Code<'a> {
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

    pub(super) fn named(name: &str, code: &'a str) -> Option<Self> {
        match name {
            EXPR => Some(Self::Expression(code)),
            TEMPLATE => Some(Self::Template(code)),
            _ => None,
        }
    }

    pub fn as_typed(self) -> &'a str {
        let (Self::Expression(code) | Self::Template(code)) = self;
        code
    }

    pub fn to_data(self) -> Value {
        match self {
            Self::Expression(code) => json!({ EXPR: code }),
            Self::Template(code) => json!({ TEMPLATE: code }),
        }
    }

    /// Checks the code, and returns it as a text with placeholders.
    pub fn to_text(self) -> Result<String, CodeFault> {
        match self {
            Self::Expression(code) => typed::read_expression(code),
            Self::Template(code) => typed::read_template(code),
        }
    }

    /// Says whether the code gives a whole map. A label or a tag may be called `expr` or `template`,
    /// so only an expression that refers to something does.
    pub(super) fn is_a_whole_map(self) -> bool {
        matches!(self, Self::Expression(code) if typed::has_a_reference(code))
    }
}

/// Converts a text with placeholders to what a preset holds for it: `{ expr }` if it is one
/// expression, with or without a final newline, `{ template }` if it has any, and otherwise the
/// text itself. [`Code::to_text`] is the way back.
pub fn to_data(text: &str) -> Value {
    let expressions = Expressions::of(text);
    if let Some(code) = expressions.whole_of(text) {
        return Code::Expression(&code).to_data();
    }
    if expressions.are_in(text) {
        return Code::Template(&expressions.to_template(text)).to_data();
    }
    text.into()
}

/// Says whether `item`, the value of a field of this `kind`, is code and so no table to merge.
pub(super) fn is_whole_field(kind: FieldKind, item: &Item) -> bool {
    match (kind, Code::in_item(item)) {
        (_, None) | (FieldKind::Env, _) => false,
        (FieldKind::Map, Some(code)) => code.is_a_whole_map(),
        (_, Some(_)) => true,
    }
}

/// Returns code as TOML on one line, such as `{ expr = "var.zone" }`.
pub(super) fn on_one_line(code: Code) -> String {
    let name = match code {
        Code::Expression(_) => EXPR,
        Code::Template(_) => TEMPLATE,
    };
    format!("{{ {name} = {} }}", toml::string(code.as_typed()))
}

impl TerraformValues {
    /// Returns the placeholder of a field that is not text, if Terraform gives its value.
    pub fn stand_in(&self, key: Key) -> Option<&str> {
        self.stand_ins.get(&key).map(String::as_str)
    }

    /// Returns the placeholder of the cluster's DNS address, if Terraform gives the service CIDR.
    pub fn dns_address(&self) -> Option<String> {
        let range = self.stand_in(Key::ServiceCidr)?;
        let code = self
            .expressions
            .restore_in_line(&format!("cidrhost(\"{range}\", 10)"));
        typed::read_expression(&code).ok()
    }

    /// Says whether Terraform gives the value at `path`, or a part of it.
    pub fn are_at(&self, path: &KeyPath) -> bool {
        self.typed
            .iter()
            .any(|(typed, _)| typed.starts_with(path) || path.starts_with(typed))
    }
}

impl Key {
    /// Says whether the field may take its value, or values inside it, from Terraform. One that
    /// decides what nodesmith writes, such as `os`, may not.
    pub fn takes_code(self) -> bool {
        use Key::*;

        #[rustfmt::skip]
        let is_a_value = matches!(
            self,
            ClusterName | Region | Kubernetes | Endpoint | CertificateAuthority | ServiceCidr | VpcId
            | ClusterSecurityGroup | AmiId | InstanceTypes | MinSize | DesiredSize | MaxSize | Subnets
            | SecurityGroups | Role | DiskSize | DiskKms | ImdsHopLimit | Tags | MaxPods | ClusterDnsIp
            | Labels | Taints | KubeletArgs | KubeletConfig | ContainerdConfig | BootstrapArgs
            | NodeConfig | Bottlerocket | ModuleExtra | CloudposseExtra
        );
        is_a_value || self.holds_scripts()
    }

    /// Says whether the field holds the scripts of a stage, or cloud-init parts.
    pub fn holds_scripts(self) -> bool {
        self == Self::ExtraParts
            || Stage::is_earlier_key(self)
            || Stage::holding(&self.path()).is_some()
    }
}
