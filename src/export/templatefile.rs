//! User data for Terraform's `templatefile()`.

use std::collections::BTreeMap;

use super::job::ExportJob;
use super::output::Output;
use super::terraform::RootModuleBuilder;
use super::{Exporter, userdata};
use crate::eks::Target;
use crate::finding::{Finding, Remedy, Rule};
use crate::plan::Hole;
use crate::syntax::hcl::Expressions;
use crate::syntax::unknown::{self, KnownAt};
use crate::syntax::{hcl, json, text};

pub const EXPORTER: Exporter = Exporter {
    delivery: userdata::delivery,
    write,
};

/// The template's variable for each value of the cluster.
const CLUSTER_VARIABLES: [(Hole, &str); 5] = [
    (Hole::ClusterName, "cluster_name"),
    (Hole::Endpoint, "cluster_endpoint"),
    (Hole::CertificateAuthority, "cluster_certificate_authority"),
    (Hole::ServiceCidr, "cluster_service_cidr"),
    (Hole::DnsAddress, "cluster_dns_ip"),
];

/// Returns the name of the `templatefile()` variable, such as `cluster_endpoint`, for `hole`, a
/// value that Terraform fills in later. A variable that the preset defines keeps its name, with the
/// prefix `env_` if a cluster variable already has that name.
fn variable_name(hole: &Hole) -> String {
    if let Hole::Variable(variable) = hole {
        let is_taken = CLUSTER_VARIABLES.iter().any(|(_, name)| name == variable);
        let prefix = if is_taken { "env_" } else { "" };
        return format!("{prefix}{variable}");
    }

    // The placeholders that are not in this list occur only in CloudFormation exports.
    CLUSTER_VARIABLES
        .iter()
        .find(|(cluster_hole, _)| cluster_hole == hole)
        .map_or("", |(_, name)| name)
        .to_owned()
}

/// Returns the expression that the template interpolates for `hole`, a value that Terraform fills
/// in later. A variable that the preset defines is passed in base64, so that no value can break the
/// script's quoting.
pub fn expression(hole: &Hole) -> String {
    match hole {
        Hole::Variable(_) => format!("base64encode({})", variable_name(hole)),
        _ => variable_name(hole),
    }
}

/// Writes the user data as a template, with a variable for each value that the preset leaves out.
fn write(job: &mut ExportJob) -> Output {
    // `variables` and `root` collect what a call of the template has to pass in and declare.
    let mut root = RootModuleBuilder::new(job.preset);
    let mut variables = BTreeMap::new();
    let template = hcl::template(&userdata::user_data(job), |hole| {
        let value = match hole {
            Hole::Variable(variable) => format!("var.{variable}"),
            _ => root.expression_for_hole(hole),
        };
        variables.insert(variable_name(hole), value);
        expression(hole)
    });

    refuse_nested_templatefile(job, &template);
    variables.extend(objects_for_references(job, &template));
    note_how_to_call(job, &variables, root);
    Output::raw(template)
}

/// Adds a note with example Terraform that calls the template with `variables`, and declares what
/// `root` has collected. A comment in the template itself would become part of the user data.
fn note_how_to_call(
    job: &mut ExportJob,
    variables: &BTreeMap<String, String>,
    root: RootModuleBuilder,
) {
    let file = format!(
        "{}.{}",
        job.preset.group.name,
        job.delivery.target.extension()
    );
    let call = example_call(&file, variables, root);
    let call = job.plan.expressions.restore_in_line(&call);

    let needs = job
        .needed_version()
        .map(|version| version.to_string())
        .unwrap_or_default();
    let message = format!(
        "save this template as {file}, and load it with templatefile() as shown below; it needs {needs} or later"
    );
    job.ledger
        .report(Finding::note(Rule::Advice, message).help(call));
}

/// Returns the extra arguments for `templatefile()`, as names and HCL values, that the preset's
/// Terraform expressions need. A template file sees nothing of its module, so `var.zone` in
/// `template` needs `var = { zone = var.zone }` in the call.
fn objects_for_references(job: &ExportJob, template: &str) -> Vec<(String, String)> {
    // `var.zone` is stored as `{"var": {"zone": WORD}}`, where WORD is a placeholder for the code
    // `var.zone`. The code itself would be taken for a string, and written in quotes.
    let mut objects = json::Table::new();
    for unknown in job.plan.expressions.found_in(template) {
        let code = unknown::restore_source_code(&template[unknown.span]);
        for names in hcl::references(&code) {
            let address = names.join(".");
            let placeholder = unknown::placeholder(KnownAt::Deploy, &address);
            json::put(&mut objects, &address, placeholder);
        }
    }

    // Each top-level object is written as HCL, with the placeholders turned back into code.
    let mut variables = Vec::new();
    for (name, object) in objects {
        let code = hcl::literal(&object);
        variables.push((name, Expressions::of(&code).restore_in_line(&code)));
    }
    variables
}

/// Reports an error for each Terraform expression of the preset that calls `templatefile()`, which
/// Terraform forbids inside a template file. `template` is the exported template file.
fn refuse_nested_templatefile(job: &mut ExportJob, template: &str) {
    // https://developer.hashicorp.com/terraform/language/functions/templatefile
    let mut exported = job.plan.expressions.found_in(template);
    if !exported.any(calls_templatefile) {
        return;
    }

    for (path, value) in &job.preset.terraform.values_written_as_code {
        if unknown::placeholders_in(value).any(calls_templatefile) {
            let reason = "Terraform does not allow a call of templatefile() inside a template file";
            job.ledger
                .refuse(path, reason, Remedy::export_to([Target::Terraform]));
        }
    }
}

/// Says whether the Terraform code behind a placeholder calls `templatefile()`.
fn calls_templatefile(placeholder: unknown::Unknown) -> bool {
    placeholder.expression.contains("templatefile(")
}

/// Returns example Terraform that calls `templatefile()` on `file` with `variables`, followed by
/// the variable and data blocks that the call needs.
fn example_call(
    file: &str,
    variables: &BTreeMap<String, String>,
    root: RootModuleBuilder,
) -> String {
    let assignments = variables
        .iter()
        .map(|(name, value)| format!("{name} = {value}"));
    let arguments = if variables.is_empty() {
        "{}".to_owned()
    } else {
        format!("{{ {} }}", text::join(assignments, ", "))
    };
    let call =
        format!("user_data = base64encode(templatefile(\"${{path.module}}/{file}\", {arguments}))");

    let declarations = root.declarations().finish();
    if declarations.is_empty() {
        return call;
    }
    format!("{call}\n\n{}", declarations.trim_end())
}
