//! User data for Terraform's `templatefile()`.

use std::collections::BTreeMap;

use super::job::ExportJob;
use super::output::Output;
use super::terraform::ExportedRoot;
use super::{Exporter, userdata};
use crate::finding::{Finding, Rule};
use crate::plan::Hole;
use crate::syntax::{hcl, text};

pub const EXPORTER: Exporter = Exporter {
    delivery: userdata::delivery,
    write,
};

const OWN_NAMES: [(Hole, &str); 5] = [
    (Hole::ClusterName, "cluster_name"),
    (Hole::Endpoint, "cluster_endpoint"),
    (Hole::CertificateAuthority, "cluster_certificate_authority"),
    (Hole::ServiceCidr, "cluster_service_cidr"),
    (Hole::DnsAddress, "cluster_dns_ip"),
];

fn variable_name(hole: &Hole) -> String {
    if let Hole::Variable(variable) = hole {
        let is_taken = OWN_NAMES.iter().any(|(_, name)| name == variable);
        return format!("{}{variable}", if is_taken { "env_" } else { "" });
    }
    OWN_NAMES
        .iter()
        .find(|(own, _)| own == hole)
        .map_or("", |(_, name)| name)
        .to_owned()
}

/// What the template has in a hole.
pub fn expression(hole: &Hole) -> String {
    match hole {
        Hole::Variable(_) => format!("base64encode({})", variable_name(hole)),
        _ => variable_name(hole),
    }
}

fn write(job: &mut ExportJob) -> Output {
    let mut root = ExportedRoot::new(job.preset);
    let mut variables = BTreeMap::new();
    let template = hcl::template(&userdata::user_data(job), |hole| {
        let value = match hole {
            Hole::Variable(variable) => format!("var.{variable}"),
            _ => root.value(hole),
        };
        variables.insert(variable_name(hole), value);
        expression(hole)
    });

    // A comment in the template would be part of the user data, so the call is a note.
    let pairs = text::join(
        variables
            .iter()
            .map(|(name, value)| format!("{name} = {value}")),
        ", ",
    );
    let file = format!(
        "{}.{}",
        job.preset.group.name,
        job.delivery.target.extension()
    );
    let mut call = format!(
        "user_data = base64encode(templatefile(\"${{path.module}}/{file}\", {{ {pairs} }}))"
    )
    .replace("{  }", "{}");
    call.extend(
        Some(root.declarations().finish())
            .filter(|needed| !needed.is_empty())
            .map(|needed| format!("\n\n{}", needed.trim_end())),
    );
    let needs = job
        .needed_version()
        .map(|version| version.to_string())
        .unwrap_or_default();
    let message = format!("save this as {file}, and call it like this, with {needs} or later");
    job.ledger
        .report(Finding::note(Rule::Advice, message).help(call));
    Output::raw(template)
}
