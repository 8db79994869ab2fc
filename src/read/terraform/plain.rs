//! Reads plain resources: launch templates and launch configurations, with the groups that use
//! them.
//!
//! Here a *template* is either of the first two. Its *owner* is the `aws_eks_node_group` or the
//! `aws_autoscaling_group` that launches instances from it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{cluster, foreign_template};
use crate::eks::{AmiMode, AmiNaming, Target};
use crate::finding::Rule;
use crate::preset::Key;
use crate::read::evaluator::configuration::{ModuleBlock, ModuleInstance};
use crate::read::evaluator::launch_templates::{
    LAUNCH_CONFIGURATION_TYPE, TEMPLATE_TYPES, resource_type_of, templates_named_in,
};
use crate::read::evaluator::parsed_file::ParsedFile;
use crate::read::group::NodeGroup;
use crate::read::image;
use crate::read::machine;
use crate::read::node_group_api::{self, LaunchTemplateUse};
use crate::read::terraform::values::unchecked_user_data;
use crate::read::user_data::UserData;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::terraform::{self as keys, AUTO_SCALING_GROUP, NODE_GROUP, TOOL};

/// These are all the types of resource that this file reads.
const RESOURCE_TYPES: [&str; 4] = [
    keys::TEMPLATE_TYPE,
    LAUNCH_CONFIGURATION_TYPE,
    keys::NODE_GROUP_TYPE,
    keys::AUTO_SCALING_TYPE,
];

/// These types can make a node group. An Auto Scaling group is read only as the owner of a
/// template.
const DECLARING_TYPES: [&str; 3] = [
    keys::TEMPLATE_TYPE,
    LAUNCH_CONFIGURATION_TYPE,
    keys::NODE_GROUP_TYPE,
];

/// Returns `name` as a static string if it is the Terraform resource type of a launch template, a
/// launch configuration, an EKS node group or an Auto Scaling group.
pub fn known_resource_type(name: &str) -> Option<&'static str> {
    RESOURCE_TYPES.into_iter().find(|known| *known == name)
}

/// One instance of a resource.
#[derive(Clone)]
pub struct Resource {
    pub resource_type: &'static str,
    /// Other resources refer to this one by its address, such as `aws_launch_template.nodes`.
    pub address: String,
    /// The name is the label, with the key of a `for_each` after it. In a plan it is the full
    /// address.
    pub name: String,
    pub body: Tree,
    /// These are the addresses of the templates that this resource refers to.
    pub used_templates: BTreeSet<String>,
    /// This is true if the resource's `for_each` or `count` cannot be known.
    pub has_unknown_instances: bool,
}

impl Resource {
    /// Creates a resource from its evaluated `body`, and finds the launch templates that it refers
    /// to.
    pub fn new(resource_type: &'static str, address: &str, name: &str, body: Tree) -> Self {
        // A launch template's id is only known after the apply, so references to it are still
        // unresolved.
        let mut used_templates = BTreeSet::new();
        // `depends_on` only orders the apply. A group does not launch from a template named there.
        let arguments = body.entries().iter().filter(|(key, _)| key != "depends_on");
        for value in arguments.flat_map(|(_, value)| value.walk()) {
            for reference in unknown::placeholders_in(value.str()) {
                used_templates.extend(templates_named_in(&reference.expression));
            }
        }

        Self {
            resource_type,
            address: address.to_owned(),
            name: name.to_owned(),
            body,
            used_templates,
            has_unknown_instances: false,
        }
    }

    fn is_a_managed_group(&self) -> bool {
        self.resource_type == keys::NODE_GROUP_TYPE
    }

    pub fn is_a_template(&self) -> bool {
        TEMPLATE_TYPES.contains(&self.resource_type)
    }

    /// Returns the resource's label and instance key. For the name
    /// `module.x.aws_launch_template.nodes[a]`, that is `nodes[a]`.
    pub fn local_name(&self) -> &str {
        match self.name.rsplit_once(&format!("{}.", self.resource_type)) {
            Some((_, local_name)) => local_name,
            None => &self.name,
        }
    }

    /// Returns the key of this instance, which is `a` in `nodes[a]`.
    pub fn instance_key(&self) -> Option<&str> {
        let (_, after_bracket) = self.local_name().split_once('[')?;
        after_bracket.strip_suffix(']')
    }

    /// Returns `group` with this resource's Terraform address. If the resource's `for_each` or
    /// `count` is unknown, the group is also marked as standing for all of its instances.
    fn assign_address_to(&self, group: NodeGroup) -> NodeGroup {
        NodeGroup {
            address: self.address.clone(),
            is_collection_placeholder: self.has_unknown_instances,
            ..group
        }
    }
}

/// Returns the node groups that a module declares with `resource` blocks. With `only_file`, returns
/// just that file's groups. If a group and its launch template are in different files of the
/// module, the group counts as part of the template's file.
pub fn groups(module: &ModuleInstance, only_file: Option<&ParsedFile>) -> Vec<NodeGroup> {
    let resources = resources_of_types(module, &DECLARING_TYPES, only_file);
    if resources.is_empty() {
        return Vec::new();
    }

    let related = related_resources(module, &resources);
    let mut groups = groups_of_resources(module, &resources, &related);
    for group in &mut groups {
        cluster::add_ami_and_cluster_facts(module, group);
    }
    groups
}

/// Works out the resources of these types in one file, or in all files if `only_file` is `None`.
fn resources_of_types(
    module: &ModuleInstance,
    resource_types: &[&str],
    only_file: Option<&ParsedFile>,
) -> Vec<Resource> {
    let mut resources = Vec::new();
    for resource_type in resource_types {
        for block in module.blocks_in(only_file, &format!("resource.{resource_type}")) {
            resources.extend(instances_of(&block));
        }
    }
    resources
}

/// Works out each instance of a `resource` block that is a template or a group.
pub fn instances_of(declaration: &ModuleBlock) -> Vec<Resource> {
    let Some(resource_type) = known_resource_type(resource_type_of(declaration.block)) else {
        return Vec::new();
    };
    let address = format!("{resource_type}.{}", declaration.label);

    let mut resources = Vec::new();
    for instance in declaration.evaluator.instances(declaration.block) {
        let mut resource = Resource::new(resource_type, &address, &instance.name, instance.body);
        resource.has_unknown_instances = instance.has_unknown_instance_count;
        resources.push(resource);
    }
    resources
}

/// Searches the whole module for the resources linked to `resources`: the node groups and Auto
/// Scaling groups that may use their launch templates, and the launch templates that their groups
/// use.
fn related_resources(module: &ModuleInstance, resources: &[Resource]) -> Vec<Resource> {
    let template_addresses = resources
        .iter()
        .filter(|resource| resource.is_a_template())
        .map(|template| &template.address);
    let Some(mut group_blocks) = module.files.groups_using(template_addresses) else {
        // A local value refers to a launch template, and any group may use the template through
        // that local. So every template and group counts as related.
        return resources_of_types(module, &RESOURCE_TYPES, None);
    };
    // Managed groups are sorted before Auto Scaling groups (`false` sorts first). If several groups
    // use one template, the first of them is the one that is listed under the template's name.
    group_blocks.sort_by_key(|(_, block)| resource_type_of(block) != keys::NODE_GROUP_TYPE);

    let mut related = Vec::new();
    for (file, block) in group_blocks {
        related.extend(instances_of(&module.module_block(file, block)));
    }

    let used_templates: BTreeSet<_> = resources
        .iter()
        .flat_map(|resource| &resource.used_templates)
        .collect();
    for address in used_templates {
        for block in module.blocks(&format!("resource.{address}")) {
            related.extend(instances_of(&block));
        }
    }
    related
}

/// Builds the node groups that `resources` declare. `related` has the resources linked to them: the
/// groups that use their launch templates, and the launch templates that their groups use.
pub fn groups_of_resources(
    module: &ModuleInstance,
    resources: &[Resource],
    related: &[Resource],
) -> Vec<NodeGroup> {
    let mut groups = groups_of_templates(module, resources, related);

    let declared_templates: HashSet<_> = related
        .iter()
        .filter(|resource| resource.is_a_template())
        .map(|template| &template.address)
        .collect();
    // Add the managed groups that were not already read above, together with a launch template.
    for owner in resources {
        if !owner.is_a_managed_group() {
            continue;
        }

        let has_a_template = owner.body.key(keys::LAUNCH_TEMPLATE).is_set();
        let mut used_templates = owner.used_templates.iter();
        let is_read_with_its_template =
            has_a_template && used_templates.any(|address| declared_templates.contains(address));
        if !is_read_with_its_template {
            let group = read_with_other_modules_template(module, owner)
                .unwrap_or_else(|| read_group_without_template(module, owner));
            groups.push(owner.assign_address_to(group));
        }
    }
    groups
}

/// Builds the node groups for the launch templates in `resources` that launch EKS nodes. There is
/// one for each node group or Auto Scaling group in `related` that uses a template (its owner), or
/// just one if the template has no owner.
fn groups_of_templates(
    module: &ModuleInstance,
    resources: &[Resource],
    related: &[Resource],
) -> Vec<NodeGroup> {
    let users_by_template = users_by_template(related);

    let mut groups = Vec::new();
    for template in resources.iter().filter(|resource| resource.is_a_template()) {
        let users = match users_by_template.get(template.address.as_str()) {
            Some(users) => users.as_slice(),
            None => &[],
        };
        // `try_spend` charges the limit on evaluation work. Once that is used up, a warning tells
        // the user that the rest was not read.
        let is_within_limit = module.try_spend(users.len());
        if !is_within_limit {
            break;
        }
        add_group_for_each_owner(&mut groups, module, template, users);
    }
    groups
}

/// Indexes the node groups and Auto Scaling groups among `resources` by the address of each launch
/// template that they refer to.
fn users_by_template(resources: &[Resource]) -> HashMap<&str, Vec<&Resource>> {
    let mut users: HashMap<&str, Vec<&Resource>> = HashMap::new();
    for user in resources
        .iter()
        .filter(|resource| !resource.is_a_template())
    {
        for address in &user.used_templates {
            users.entry(address).or_default().push(user);
        }
    }
    users
}

/// Adds a node group for each of the `users` (node groups or Auto Scaling groups) that launches
/// this instance of a launch `template`, or a single group if none does. The first group is named
/// after the template, and each further one after the resource that launches it (its owner).
fn add_group_for_each_owner(
    groups: &mut Vec<NodeGroup>,
    module: &ModuleInstance,
    template: &Resource,
    users: &[&Resource],
) {
    let mut owners = owners_of(template, users).into_iter();
    let first_owner = owners.next();
    if let Some(group) = read_template(module, &template.name, template, first_owner) {
        groups.push(template.assign_address_to(group));
    }
    for owner in owners {
        // Each further group copies the template, which counts against the limit on evaluation
        // work.
        let is_within_limit = module.try_spend(template.body.size_in_memory());
        if !is_within_limit {
            break;
        }
        if let Some(group) = read_template(module, &owner.name, template, Some(owner)) {
            groups.push(owner.assign_address_to(group));
        }
    }
}

/// Picks the groups that launch one instance of a launch `template`. `users` are all the groups
/// that refer to its `resource` block. If that block has `for_each`, the template `nodes["a"]` is
/// paired with the groups whose key is `"a"` too, or with the first user if no key matches.
fn owners_of<'a>(template: &Resource, users: &[&'a Resource]) -> Vec<&'a Resource> {
    let Some(key) = template.instance_key() else {
        return users.to_vec();
    };

    let mut owners: Vec<_> = users
        .iter()
        .copied()
        .filter(|user| user.instance_key() == Some(key))
        .collect();
    if owners.is_empty() {
        owners.extend(users.first());
    }
    owners
}

/// Reads `owner`, an `aws_eks_node_group`, together with a launch template that is declared in
/// another module, such as a caller or a called one. Returns `None` if it has no such template.
fn read_with_other_modules_template(
    module: &ModuleInstance,
    owner: &Resource,
) -> Option<NodeGroup> {
    let template_block = owner.body.key(keys::LAUNCH_TEMPLATE);
    let reference = template_block.get("id").or(template_block.get("name"));

    foreign_template::read(module, reference, &|declaring_module, template| {
        let mut group = read_template(declaring_module, &owner.name, template, Some(owner))?;
        cluster::add_facts_from_ami_lookup(declaring_module, &mut group);
        Some(group)
    })
}

/// Reads `owner`, an `aws_eks_node_group` that has no launch template, or whose launch template is
/// not declared in the Terraform files.
fn read_group_without_template(module: &ModuleInstance, owner: &Resource) -> NodeGroup {
    let mut group = read_settings(module, &owner.name, Tree::NULL, Some(owner));

    // A template that is declared elsewhere may hold any AMI and any user data.
    let template_block = owner.body.key(keys::LAUNCH_TEMPLATE);
    if template_block.is_set() {
        let unknown_data = Tree::unknown(keys::LAUNCH_TEMPLATE, template_block.at.clone());
        group.mode = None;
        group.user_data = unchecked_user_data(&unknown_data);
    }
    group
}

/// Builds a node group from a launch template and its `owner`, the `aws_eks_node_group` or Auto
/// Scaling group that uses it, if any. Returns `None` if the instances are not EKS nodes.
fn read_template(
    module: &ModuleInstance,
    name: &str,
    template: &Resource,
    owner: Option<&Resource>,
) -> Option<NodeGroup> {
    let body = &template.body;
    let mut group = read_settings(module, name, body, owner);
    read_user_data(&mut group, template);

    // If no group has the template's `for_each` key, `owners_of` guesses an owner. A conflict
    // between the template and that owner may not be real, so it is not reported.
    let template_key = template.instance_key();
    let is_owner_a_guess =
        template_key.is_some() && owner.is_some_and(|owner| owner.instance_key() != template_key);
    if is_owner_a_guess {
        group
            .findings
            .retain(|finding| finding.rule != Rule::Conflict);
    }

    // EKS bootstraps a managed group unless it has a custom AMI. So if the AMI is unresolved and
    // the user data runs the bootstrap itself, the AMI is taken to be custom.
    let is_managed = owner.is_some_and(Resource::is_a_managed_group);
    if is_managed && group.mode.is_none() && group.joins_the_cluster_itself() {
        group.mode = Some(AmiMode::Custom);
    }

    let ami_lookup = module.ami_lookup_text(body.key(keys::IMAGE_ID));
    let is_for_eks =
        is_managed || ami_lookup.to_lowercase().contains("eks") || group.has_eks_user_data();
    is_for_eks.then_some(group)
}

/// Reads the group's user data from `template`, a launch template or a launch configuration.
fn read_user_data(group: &mut NodeGroup, template: &Resource) {
    let body = &template.body;
    let user_data = body
        .key(keys::ENCODED_USER_DATA)
        .or(body.key(keys::USER_DATA));
    // A launch configuration takes plain text too, whereas a launch template needs base64.
    let is_plain_text = template.resource_type == LAUNCH_CONFIGURATION_TYPE
        && UserData::from_base64(user_data).is_none();
    if is_plain_text {
        group.user_data = UserData::read(&user_data.text());
    } else {
        group.read_base64_user_data(user_data);
    }
}

/// Builds a node group, without its user data, from the arguments of a launch template and of its
/// `owner`, the `aws_eks_node_group` or Auto Scaling group. `template` is null if there is none.
fn read_settings(
    module: &ModuleInstance,
    name: &str,
    template: &Tree,
    owner: Option<&Resource>,
) -> NodeGroup {
    let owner_body = owner.map_or(Tree::NULL, |owner| &owner.body);
    let is_managed = owner.is_some_and(Resource::is_a_managed_group);
    let ami_id = template.key(keys::IMAGE_ID);

    // Findings about the group point at its user data, or else at one of the two resources.
    let main_value = template.key(keys::USER_DATA).or(template).or(owner_body);
    let mut group = NodeGroup::new(Target::Terraform, name, main_value.at.clone());
    group.block_at = template.at.clone().or(owner_body.at.clone());
    group.mode = owner.and_then(|owner| ami_mode(owner, ami_id));

    let owner_section = if is_managed {
        NODE_GROUP
    } else {
        AUTO_SCALING_GROUP
    };
    group.read_keys(owner_body, owner_section.keys);
    group.read_keys(template, TOOL.group_keys());

    read_instances(module, &mut group, template, owner_body);

    if is_managed {
        let launch = launch_template_use(&group, owner_body.key(keys::LAUNCH_TEMPLATE));
        node_group_api::review(&mut group, owner_body, &keys::API_NAMES, launch);
    }
    group
}

/// Records the type, AMI, region, cluster, taints and disks of a group's instances. `template` has
/// the arguments of the launch template, and `owner_body` those of the `aws_eks_node_group` or Auto
/// Scaling group. Either may be null.
fn read_instances(
    module: &ModuleInstance,
    group: &mut NodeGroup,
    template: &Tree,
    owner_body: &Tree,
) {
    let ami_id = template.key(keys::IMAGE_ID);
    let mixed_types = mixed_instance_types(owner_body);
    let instance_types = template.key(keys::INSTANCE_TYPE).or(&mixed_types);
    let region = cluster::region(module, template.or(owner_body));
    group.set(Key::InstanceTypes, instance_types);
    group.set(Key::AmiId, ami_id);
    group.set(Key::Region, &region);

    // An Auto Scaling group names its cluster in a tag key, `kubernetes.io/cluster/<name>`.
    let tags = owner_body.key(keys::TAG).items();
    group.set_cluster_from_tags(tags.iter().map(|tag| tag.key("key")));
    read_metadata_options(group, template);
    group.set_taints(owner_body.key(keys::TAINT));

    read_image(module, group, owner_body.key(keys::AMI_TYPE_KEY), ami_id);
    group.set_disk_size(Target::Terraform, template);
}

/// Records whether a launch `template` requires a token for the metadata service (IMDSv2).
fn read_metadata_options(group: &mut NodeGroup, template: &Tree) {
    let metadata_options = template.key(keys::METADATA_OPTIONS);
    // A `dynamic` block may not exist at all, so the token requirement stays unknown.
    if !is_dynamic(metadata_options) {
        let http_tokens = metadata_options.get("http_tokens");
        group.requires_metadata_token = machine::requires_token(http_tokens);
    }
}

/// Records what the group's `ami_type` and the data source behind its `ami_id` reveal about its
/// AMI, such as the OS. If both name an OS, `ami_type` wins.
fn read_image(module: &ModuleInstance, group: &mut NodeGroup, ami_type: &Tree, ami_id: &Tree) {
    let type_name = image::intended_name(AmiNaming::AmiType, ami_type);
    group.set_image_facts_from_name(type_name, &ami_type.at);
    group.set_image_facts_from_name(&module.ami_lookup_text(ami_id), &ami_id.at);
}

/// Returns the AMI mode of `owner`, an `aws_eks_node_group` or Auto Scaling group whose launch
/// template has this `ami_id`. Returns `None` if the mode cannot be known.
fn ami_mode(owner: &Resource, ami_id: &Tree) -> Option<AmiMode> {
    if !owner.is_a_managed_group() {
        return Some(AmiMode::SelfManaged);
    }
    if !ami_id.is_set() {
        return Some(AmiMode::Managed);
    }

    // If the id is null, EKS picks the AMI. An unresolved id is sure to be set only if it comes
    // from a data source and cannot fall back on `null` or `""`.
    let may_be_null = unknown::placeholders_in(ami_id.str()).any(|id| {
        let has_empty_fallback = id.expression.contains("null") || id.expression.contains("\"\"");
        id.data_source().is_none() || has_empty_fallback
    });
    if may_be_null {
        return None;
    }
    Some(AmiMode::Custom)
}

/// Returns the list of instance types in an Auto Scaling group's `mixed_instances_policy`.
fn mixed_instance_types(group_body: &Tree) -> Tree {
    let overrides = group_body.get("mixed_instances_policy.launch_template.override");
    let instance_types = overrides
        .items()
        .iter()
        .map(|entry| entry.key(keys::INSTANCE_TYPE).clone());
    Tree::list(instance_types, group_body.at.clone())
}

/// Returns what is certain from a managed group's `launch_template` block: whether the group has a
/// launch template, and whether that template sets an AMI.
fn launch_template_use(group: &NodeGroup, template_block: &Tree) -> LaunchTemplateUse {
    if !template_block.is_set() || is_dynamic(template_block) {
        return LaunchTemplateUse::MayHaveNoTemplate;
    }

    // A condition or a function call in one of these values may choose another template, or leave
    // the AMI out. The AMI is then not certain.
    let deciding_values = [
        template_block.get("id"),
        template_block.get("name"),
        group.field(Key::AmiId),
    ];
    // `restore_source_code` turns each unresolved placeholder back into its Terraform code, in
    // which a condition has a `?` and a function call has a `(`.
    let has_a_condition_or_call = deciding_values
        .iter()
        .any(|value| unknown::restore_source_code(value.str()).contains(['?', '(']));

    if group.mode == Some(AmiMode::Custom) && !has_a_condition_or_call {
        LaunchTemplateUse::HasTemplateWithAmi
    } else {
        LaunchTemplateUse::HasTemplate
    }
}

/// Says whether a nested block was written as `dynamic`, and so may have no instance at all.
fn is_dynamic(block: &Tree) -> bool {
    // An evaluated block does not record how it was written, so its first source line is checked.
    block
        .at
        .as_ref()
        .is_some_and(|at| at.text().trim_start().starts_with("dynamic"))
}
