//! Launch templates and configurations, with the groups that use them.

use std::collections::{BTreeSet, HashMap, HashSet};

use hcl_edit::structure::Block;

use super::cluster;
use crate::eks::{AmiMode, AmiNaming, Target};
use crate::finding::Rule;
use crate::preset::Key;
use crate::read::evaluator::blocks::BlockInstance;
use crate::read::evaluator::configuration::Configuration;
use crate::read::evaluator::evaluate::Evaluator;
use crate::read::evaluator::launch_templates::{
    GROUPS, LAUNCH_CONFIGURATION, MANAGED, TEMPLATES, templates_named_in, type_of,
};
use crate::read::evaluator::parsed_file::ParsedFile;
use crate::read::group::NodeGroup;
use crate::read::image;
use crate::read::machine;
use crate::read::node_group_api::{self, Launch};
use crate::read::user_data::UserData;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::terraform::{self as keys, AUTO_SCALING_GROUP, NODE_GROUP, TOOL};

pub const TYPES: [&str; 4] = [TEMPLATES[0], TEMPLATES[1], GROUPS[0], GROUPS[1]];

/// One instance of a resource.
#[derive(Clone)]
pub struct Resource {
    pub of_type: &'static str,
    /// As other resources refer to it, such as `aws_launch_template.nodes`.
    pub address: String,
    /// Its label, and its key in a `for_each`.
    pub name: String,
    pub body: Tree,
    /// The addresses of the launch templates and configurations that it refers to.
    pub uses: BTreeSet<String>,
    pub stands_for_many: bool,
}

impl Resource {
    pub fn new(of_type: &'static str, address: &str, name: &str, body: Tree) -> Self {
        let mut uses = BTreeSet::new();
        for reference in body
            .walk()
            .into_iter()
            .flat_map(|node| unknown::all(node.str()))
        {
            uses.extend(templates_named_in(&reference.expression));
        }
        let (address, name) = (address.to_owned(), name.to_owned());
        Self {
            of_type,
            address,
            name,
            body,
            uses,
            stands_for_many: false,
        }
    }

    fn is_managed_group(&self) -> bool {
        self.of_type == MANAGED
    }

    pub fn is_a_template(&self) -> bool {
        TEMPLATES.contains(&self.of_type)
    }

    /// Its label and its key, without the modules and the type before them.
    pub fn local_name(&self) -> &str {
        self.name
            .rsplit_once(&format!("{}.", self.of_type))
            .map_or(&self.name, |(_, own)| own)
    }

    fn key(&self) -> Option<&str> {
        self.local_name().split_once('[')?.1.strip_suffix(']')
    }

    /// A group that this resource declares.
    fn declaring(&self, group: NodeGroup) -> NodeGroup {
        NodeGroup {
            address: self.address.clone(),
            stands_for_many: self.stands_for_many,
            ..group
        }
    }
}

/// The resources of these types, in one file or in all.
fn resources(root: &Configuration, types: &[&str], file: Option<&ParsedFile>) -> Vec<Resource> {
    let blocks = types
        .iter()
        .flat_map(|of_type| root.blocks_in(file, &format!("resource.{of_type}")));
    blocks.flat_map(instances_of).collect()
}

fn instances_of((label, block, evaluator): (&str, &Block, Evaluator)) -> Vec<Resource> {
    let Some(of_type) = TYPES.into_iter().find(|known| *known == type_of(block)) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for BlockInstance {
        name,
        body,
        stands_for_many,
    } in evaluator.instances(block)
    {
        let resource = Resource::new(of_type, &format!("{of_type}.{label}"), &name, body);
        found.push(Resource {
            stands_for_many,
            ..resource
        });
    }
    found
}

/// The groups that may use the launch templates among `here`, and the templates that its groups use.
fn related_to(root: &Configuration, here: &[Resource]) -> Vec<Resource> {
    let templates = here.iter().filter(|resource| resource.is_a_template());
    let Some(mut users) = root
        .files
        .users_of(templates.map(|template| &template.address))
    else {
        return resources(root, &TYPES, None);
    };
    // A managed group comes before an Auto Scaling group, and so gives the template its name.
    users.sort_by_key(|(_, block)| type_of(block) != MANAGED);
    let users = users
        .into_iter()
        .map(|(file, block)| root.opened(file, block));

    let used: BTreeSet<_> = here.iter().flat_map(|resource| &resource.uses).collect();
    let used = used
        .into_iter()
        .flat_map(|address| root.blocks(&format!("resource.{address}")));
    users.chain(used).flat_map(instances_of).collect()
}

/// Those in one file, or in all. A group belongs to the file of its launch template, if the
/// module declares that.
pub fn groups(root: &Configuration, own: Option<&ParsedFile>) -> Vec<NodeGroup> {
    let here = resources(root, &[TEMPLATES[0], TEMPLATES[1], MANAGED], own);
    if here.is_empty() {
        return Vec::new();
    }
    let mut groups = of_resources(root, &here, &related_to(root, &here));
    groups
        .iter_mut()
        .for_each(|group| cluster::complete(root, group));
    groups
}

/// The groups that `here` declares, where `all` has the resources that belong with them.
pub fn of_resources(root: &Configuration, here: &[Resource], all: &[Resource]) -> Vec<NodeGroup> {
    let mut users: HashMap<&str, Vec<&Resource>> = HashMap::new();
    for owner in all.iter().filter(|own| !own.is_a_template()) {
        for address in &owner.uses {
            users.entry(address).or_default().push(owner);
        }
    }

    let mut groups = Vec::new();
    for template in here.iter().filter(|own| own.is_a_template()) {
        let users = users
            .get(template.address.as_str())
            .map_or(&[][..], Vec::as_slice);
        if !root.spend(users.len()) {
            break;
        }
        let owners = owners_of(template, users);
        let first = with_template(root, &template.name, template, owners.first().copied());
        groups.extend(first.map(|group| template.declaring(group)));
        for owner in owners
            .iter()
            .skip(1)
            .take_while(|_| root.spend(template.body.weight()))
        {
            let further = with_template(root, &owner.name, template, Some(owner));
            groups.extend(further.map(|group| owner.declaring(group)));
        }
    }

    let declared: HashSet<_> = all
        .iter()
        .filter(|own| own.is_a_template())
        .map(|own| &own.address)
        .collect();
    for owner in here.iter().filter(|own| own.is_managed_group()) {
        let template = owner.body.key(keys::LAUNCH_TEMPLATE);
        if template.is_set() && owner.uses.iter().any(|address| declared.contains(address)) {
            continue;
        }
        let mut group = group(root, &owner.name, Tree::NULL, Some(owner));
        if template.is_set() {
            let elsewhere = Tree::unknown(keys::LAUNCH_TEMPLATE, template.at.clone());
            (group.mode, group.data) = (None, UserData::read(&elsewhere.text()));
        }
        groups.push(owner.declaring(group));
    }
    groups
}

/// An instance of a template with `for_each` goes with the users of its own key. Where the keys
/// differ, it is not known which takes which, and the first stands for all.
fn owners_of<'a>(template: &Resource, users: &[&'a Resource]) -> Vec<&'a Resource> {
    let Some(key) = template.key() else {
        return users.to_vec();
    };
    let paired: Vec<_> = users
        .iter()
        .copied()
        .filter(|user| user.key() == Some(key))
        .collect();
    if paired.is_empty() {
        Vec::from_iter(users.first().copied())
    } else {
        paired
    }
}

/// Nothing if the instances are not EKS nodes.
fn with_template(
    root: &Configuration,
    name: &str,
    template: &Resource,
    owner: Option<&Resource>,
) -> Option<NodeGroup> {
    let mut group = group(root, name, &template.body, owner);
    let user_data = template
        .body
        .key(keys::ENCODED_USER_DATA)
        .or(template.body.key(keys::USER_DATA));
    match UserData::from_base64(user_data) {
        // A launch configuration takes plain text too.
        None if template.of_type == LAUNCH_CONFIGURATION => {
            group.data = UserData::read(&user_data.text())
        }
        _ => group.set_base64(user_data),
    }
    // A conflict with an owner that only stands for the real one proves nothing.
    if owner.is_some_and(|owner| template.key().is_some_and(|key| owner.key() != Some(key))) {
        group
            .findings
            .retain(|finding| finding.rule != Rule::Conflict);
    }
    let is_managed = owner.is_some_and(Resource::is_managed_group);
    // Only an image of one's own explains a bootstrap in a managed group.
    if is_managed && group.mode.is_none() && group.bootstraps() {
        group.mode = Some(AmiMode::Custom);
    }
    let image = root
        .describe(template.body.key(keys::IMAGE_ID))
        .to_lowercase();
    (is_managed || image.contains("eks") || group.shows_eks()).then_some(group)
}

fn group(root: &Configuration, name: &str, template: &Tree, owner: Option<&Resource>) -> NodeGroup {
    let body = owner.map_or(Tree::NULL, |owner| &owner.body);
    let mut group = NodeGroup::new(
        Target::Terraform,
        name,
        template
            .key(keys::USER_DATA)
            .or(template)
            .or(body)
            .at
            .clone(),
    );
    let image = template.key(keys::IMAGE_ID);
    group.mode = owner.map(|owner| match owner.is_managed_group() {
        true if image.is_set() => AmiMode::Custom,
        true => AmiMode::Managed,
        false => AmiMode::SelfManaged,
    });
    // An image that is only a variable may be null, which leaves the choice to EKS.
    let may_be_null = unknown::all(image.str())
        .any(|unknown| unknown.data_source().is_none() || unknown.expression.contains("null"));
    group.mode = group
        .mode
        .filter(|mode| *mode != AmiMode::Custom || !may_be_null);
    let is_managed = owner.is_some_and(Resource::is_managed_group);
    let section = if is_managed {
        NODE_GROUP
    } else {
        AUTO_SCALING_GROUP
    };
    group.read_keys(body, section.keys);
    group.read_keys(template, TOOL.group_keys());
    let overrides = body
        .get("mixed_instances_policy.launch_template.override")
        .items()
        .iter()
        .map(|each| each.key(keys::INSTANCE_TYPE).clone());
    group.set(
        Key::InstanceTypes,
        template
            .key(keys::INSTANCE_TYPE)
            .or(&Tree::list(overrides, body.at.clone())),
    );
    group.set(Key::AmiId, image);
    group.set(Key::Region, &cluster::region(root, template.or(body)));
    group.set_cluster_from_tags(body.key(keys::TAG).items().iter().map(|tag| tag.key("key")));
    let options = template.key(keys::METADATA_OPTIONS);
    if !is_dynamic(options) {
        group.requires_metadata_token = machine::requires_token(options.get("http_tokens"));
    }
    group.set_taints(body.key(keys::TAINT));
    let ami_type = body.key(keys::AMI_TYPE_KEY);
    group.set_image(image::meant(AmiNaming::AmiType, ami_type), &ami_type.at);
    group.set_image(&root.describe(image), &image.at);
    group.set_disk_size(Target::Terraform, template);
    if is_managed {
        let launch = launch(&group, body.key(keys::LAUNCH_TEMPLATE));
        node_group_api::review(&mut group, body, &keys::API_NAMES, launch);
    }
    group
}

/// A condition or a function may choose another template, or leave the AMI out.
fn launch(group: &NodeGroup, block: &Tree) -> Launch {
    let choices = [block.get("id"), block.get("name"), group.field(Key::AmiId)];
    let is_computed = choices
        .iter()
        .any(|value| unknown::reveal(value.str()).contains(['?', '(']));
    if !block.is_set() || is_dynamic(block) {
        Launch::MayHaveNoTemplate
    } else if group.mode == Some(AmiMode::Custom) && !is_computed {
        Launch::HasTemplateWithAmi
    } else {
        Launch::HasTemplate
    }
}

/// A `dynamic` block may have no instance at all.
fn is_dynamic(block: &Tree) -> bool {
    block
        .at
        .as_ref()
        .is_some_and(|at| at.text().trim_start().starts_with("dynamic"))
}
