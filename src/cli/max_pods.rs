//! `nodesmith max-pods`

use anyhow::Result;

use super::{Outcome, output};
use crate::eks::instance::{self, InstanceType, Networking};
use crate::syntax::{spelling, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// The EC2 instance type, such as m6i.large
    #[arg(value_name = "TYPE")]
    instance_type: String,
    /// Assume that the VPC CNI assigns /28 prefixes instead of single addresses
    #[arg(long)]
    prefix_delegation: bool,
    /// Assume that the VPC CNI keeps pods off the first network interface
    #[arg(long, conflicts_with = "windows")]
    custom_networking: bool,
    /// Assume a Windows node, which uses only one network interface
    #[arg(long)]
    windows: bool,
    /// Leave out the cap that AWS advises: 110 pods, or 250 above 30 vCPUs
    #[arg(long)]
    uncapped: bool,
}

/// Runs `nodesmith max-pods`. Only the number goes to standard output, so that a script can use it,
/// and the explanation goes to standard error.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let name = arguments.instance_type.trim().to_lowercase();
    let Some(instance) = InstanceType::named(&name) else {
        // This is not an error, because the type may well exist. No number is printed.
        let help = spelling::did_you_mean(&name, instance::names())
            .unwrap_or_else(|| "it may be newer than nodesmith".to_owned());
        let note = format!("note: {name} is not in nodesmith's table of instance types; {help}");
        output::print_to_stderr(&text::printable(&note));
        return Ok(Outcome::Done);
    };

    let networking = Networking {
        prefix_delegation: arguments.prefix_delegation,
        custom_networking: arguments.custom_networking,
        windows: arguments.windows,
    };
    let pods = if arguments.uncapped {
        instance.pod_capacity(networking)
    } else {
        instance.max_pods(networking)
    };
    output::print(&format!("{pods}\n"))?;
    output::print_to_stderr(&explanation(&instance, networking, pods));
    Ok(Outcome::Done)
}

/// Returns the sentence that says how the limit of `pods` follows from the instance's network
/// interfaces.
fn explanation(instance: &InstanceType, networking: Networking, pods: u32) -> String {
    let name = instance.name;
    let capacity = instance.pod_capacity(networking);
    let interfaces = text::count_with_noun(instance.interfaces as usize, "network interface");
    let mut explanation = format!(
        "{name} has {interfaces} with {} addresses each, which gives room for {capacity} pods",
        instance.addresses_per_interface
    );
    if pods < capacity {
        explanation += &format!(", capped at {pods} as AWS advises");
    }
    if networking.prefix_delegation && !instance.supports_prefix_delegation {
        explanation +=
            "; prefix delegation does not apply, because this is not a Nitro instance type";
    }
    format!("{explanation}.")
}
