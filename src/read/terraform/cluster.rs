//! Finds what the rest of a module says about a group's cluster, region and image.

use std::rc::Rc;

use super::network::add_network_from_cluster;
use crate::finding::{Finding, Rule};
use crate::preset::Key;
use crate::read::evaluator::configuration::{CacheKey, ModuleBlock, ModuleInstance};
use crate::read::{NodeGroup, image};
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

const CLUSTER_TYPE: &str = "aws_eks_cluster";

/// These functions give a different result at each plan.
const UNSTABLE_CALLS: [&str; 4] = ["timestamp(", "plantimestamp(", "uuid(", "bcrypt("];

/// Fills in the group's AMI details, and its cluster's name and network, from other blocks of the
/// module, such as `data "aws_ami"` and `aws_eks_cluster`. Also reports an AMI lookup that may find
/// an unsuitable image, and user data that changes at every plan.
pub fn add_ami_and_cluster_facts(module: &ModuleInstance, group: &mut NodeGroup) {
    add_facts_from_ami_lookup(module, group);
    add_network_from_cluster(module, group);

    if let Some(name) = resolve_cluster_name(module, group.field(Key::ClusterName))
        && name.known_str().is_some()
    {
        // `set` only appends, so the unresolved name has to be removed first.
        group.fields.retain(|(key, _)| *key != Key::ClusterName);
        group.set(Key::ClusterName, &name);
    }

    let ami_id = group.field(Key::AmiId).clone();
    // This is the AMI name filter or SSM parameter of the data source that gives the id.
    let lookup = module.ami_lookup_text(&ami_id);
    let fault = image::ambiguous_lookup_warning(&lookup)
        .or_else(|| group.image_without_eks_warning(&lookup));
    if let Some(finding) = fault {
        group.report_at(&ami_id, finding);
    }
    group.findings.extend(unstable_user_data(group));
}

/// Fills in what the data source behind the group's AMI id reveals, such as the OS.
pub fn add_facts_from_ami_lookup(module: &ModuleInstance, group: &mut NodeGroup) {
    let ami_id = group.field(Key::AmiId).clone();
    // This is the AMI name filter or SSM parameter of the data source that gives the id.
    let lookup_text = module.ami_lookup_text(&ami_id);
    group.set_image_facts_from_name(&lookup_text, &ami_id.at);

    // The id may name a release itself, as in `resolve:ssm:<parameter>`, so both are searched.
    let lookup_and_id = format!("{lookup_text} {}", ami_id.str());
    group.set_release_named_in(&lookup_and_id, &ami_id.at);
}

/// Follows `aws_eks_cluster.x.name` or `module.x.cluster_name` to the name that the block `x` is
/// given. Returns `None` if `cluster_name` is no such reference.
fn resolve_cluster_name(module: &ModuleInstance, cluster_name: &Tree) -> Option<Tree> {
    if !cluster_name.is_unknown() {
        return None;
    }

    let reference = unknown::placeholders_in(cluster_name.str()).next()?;
    let steps: Vec<_> = reference.expression.split('.').collect();
    let address = match steps.as_slice() {
        [CLUSTER_TYPE, label, "name" | "id"] => format!("resource.{CLUSTER_TYPE}.{label}"),
        ["data", CLUSTER_TYPE, label, "name" | "id"] => format!("data.{CLUSTER_TYPE}.{label}"),
        ["module", label, "cluster_name"] => return cluster_name_in_call(module, label),
        _ => return None,
    };
    module.blocks(&address).next()?.attribute("name")
}

/// Returns the cluster name that the module call with this label is given. Returns `None` unless it
/// calls terraform-aws-eks, since any other module may change the name.
fn cluster_name_in_call(module: &ModuleInstance, label: &str) -> Option<Tree> {
    let call = module.blocks(&format!("module.{label}")).next()?;
    let source = call.attribute("source")?;
    if !source.str().ends_with("terraform-aws-modules/eks/aws") {
        return None;
    }

    // Version 21 of the module renamed `cluster_name` to `name`.
    call.attribute("name")
        .or_else(|| call.attribute("cluster_name"))
}

/// Returns the AWS region for a resource or module call with these `arguments`: its `region`, or
/// else that of its provider. Returns null if it is not known.
pub fn region(module: &ModuleInstance, arguments: &Tree) -> Tree {
    if arguments.key("region").is_set() {
        return arguments.key("region").clone();
    }

    let chosen_provider = arguments.key("provider").or(arguments.get("providers.aws"));
    match provider_region(module, chosen_provider) {
        Some(region) if region.known_str().is_some() => region,
        _ => Tree::default(),
    }
}

/// Returns the region of the provider that `chosen` refers to, such as `aws.west`. If `chosen` is
/// null, it returns the region of the module's default provider.
/// <https://developer.hashicorp.com/terraform/language/modules/develop/providers>
fn provider_region(module: &ModuleInstance, chosen: &Tree) -> Option<Tree> {
    // The evaluator cannot resolve a provider, so `aws.west` arrives as an unresolved expression. A
    // plain `aws` is the default provider, which is handled below.
    if let Some(reference) = unknown::sole_placeholder(chosen.str())
        && reference.expression != "aws"
    {
        let alias = reference.expression.strip_prefix("aws.")?;
        return aws_provider(module, Some(alias))?.attribute("region");
    }

    let region = module.cached(CacheKey::Region, || default_provider_region(module));
    region.map(Rc::unwrap_or_clone)
}

/// Returns the region of the module's default AWS provider. A module with no provider block of its
/// own uses a provider of the module that calls it.
fn default_provider_region(module: &ModuleInstance) -> Option<Tree> {
    if let Some(provider) = aws_provider(module, None) {
        return provider.attribute("region");
    }

    // `variable_values` holds every argument of the module call, including the one that chooses a
    // provider: `providers = { aws = aws.west }`.
    let chosen_by_the_call = module.variable_values.get("providers.aws");
    provider_region(module.caller?, chosen_by_the_call)
}

/// Returns the module's `provider "aws"` block that has this `alias`. If `alias` is `None`, returns
/// the default provider, which is the block without an alias.
fn aws_provider<'a>(module: &'a ModuleInstance, alias: Option<&str>) -> Option<ModuleBlock<'a>> {
    module.blocks("provider.aws").find(|provider| {
        let declared = provider.block.body.get_attribute("alias");
        declared.and_then(|attribute| attribute.value.as_str()) == alias
    })
}

/// Returns a warning about the first call in the user data, such as `timestamp()`, that gives a new
/// value at each plan.
fn unstable_user_data(group: &NodeGroup) -> Option<Finding> {
    for piece in &group.user_data.pieces {
        // These functions are never evaluated, so each call is left in the text as a placeholder
        // that holds its source code.
        for value in unknown::placeholders_in(&piece.text) {
            let expression = &value.expression;
            if !UNSTABLE_CALLS.iter().any(|call| expression.contains(call)) {
                continue;
            }

            let message = format!(
                "`{expression}` changes the user data at every plan, and each change replaces the nodes"
            );
            let finding = Finding::warning(Rule::UnstableBytes, message)
                .help("remove the Terraform function whose result changes at every plan, or let the script compute the value on the node")
                .at_place(piece.text.place_near(value.span.start));
            return Some(finding);
        }
    }
    None
}
