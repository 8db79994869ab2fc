//! User data for Terraform's `templatefile()`.

use std::collections::BTreeMap;

use super::job::ExportJob;
use super::terraform::Root;
use super::{Exporter, userdata};
use crate::finding::{Finding, Rule};
use crate::plan::Hole;
use crate::syntax::{hcl, text};

pub const EXPORTER: Exporter = Exporter { delivery: userdata::delivery, write };

const OWN_NAMES: [(Hole, &str); 5] = [
    (Hole::ClusterName, "cluster_name"),
    (Hole::Endpoint, "cluster_endpoint"),
    (Hole::CertificateAuthority, "cluster_certificate_authority"),
    (Hole::ServiceCidr, "cluster_service_cidr"),
    (Hole::DnsAddress, "cluster_dns_ip"),
];

fn write(job: &mut ExportJob) -> String {
    let mut root = Root::new(job.preset);
    let mut variables = BTreeMap::new();
    let template = hcl::template(&userdata::user_data(job), |hole| match hole {
        Hole::Variable(variable) => {
            let is_taken = OWN_NAMES.iter().any(|(_, name)| name == variable);
            let name = format!("{}{}", if is_taken { "env_" } else { "" }, variable);
            variables.insert(name.clone(), format!("var.{variable}"));
            format!("base64encode({name})")
        }
        _ => {
            let name = OWN_NAMES.iter().find(|(own, _)| own == hole).map_or("", |(_, name)| name);
            variables.insert(name.to_owned(), root.value(hole));
            name.to_owned()
        }
    });

    // A comment in the template would be part of the user data, so the call is a note.
    let pairs = text::join(variables.iter().map(|(name, value)| format!("{name} = {value}")), ", ");
    let file = format!("{}.{}", job.preset.group.name, job.delivery.target.extension());
    let mut call = format!(
        "user_data = base64encode(templatefile(\"${{path.module}}/{file}\", {{ {pairs} }}))"
    )
    .replace("{  }", "{}");
    call.extend(
        Some(root.declarations())
            .filter(|needed| !needed.is_empty())
            .map(|needed| format!("\n\n{}", needed.trim_end())),
    );
    let needs = job.delivery.target.needs().unwrap_or_default();
    let message = format!("save this as {file}, and call it like this, with {needs} or later");
    job.ledger.report(Finding::note(Rule::Advice, message).help(call));
    template
}
