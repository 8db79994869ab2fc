//! A CloudFormation template: its launch templates, their groups, and what cfn-init runs.

use super::group::Group;
use super::piece::{Kind, Piece};
use super::user_data::UserData;
use crate::eks::{AmiMode, Target};
use crate::finding::{Finding, Rule};
use crate::preset::Key;
use crate::syntax::script::Command;
use crate::syntax::source::{At, Mapped};
use crate::syntax::tree::{Data, Node};
use crate::syntax::{shell, unknown};

const INIT: &str = "AWS::CloudFormation::Init";

/// One call of cfn-init.
#[derive(Clone, Debug)]
pub struct InitRun {
    pub at: Option<At>,
    /// The config sets that it asks for.
    pub sets: String,
    pub configs: Vec<(String, Node)>,
}

#[rustfmt::skip]
const NODEGROUP: [(Key, &str); 10] = [
    (Key::ClusterName, "ClusterName"), (Key::GroupName, "NodegroupName"), (Key::Kubernetes, "Version"),
    (Key::InstanceTypes, "InstanceTypes"), (Key::Subnets, "Subnets"), (Key::Labels, "Labels"),
    (Key::CapacityType, "CapacityType"), (Key::MinSize, "ScalingConfig.MinSize"),
    (Key::DesiredSize, "ScalingConfig.DesiredSize"), (Key::MaxSize, "ScalingConfig.MaxSize"),
];
const AUTO_SCALING: [(Key, &str); 4] = [
    (Key::MinSize, "MinSize"),
    (Key::DesiredSize, "DesiredCapacity"),
    (Key::MaxSize, "MaxSize"),
    (Key::Subnets, "VPCZoneIdentifier"),
];

struct Template<'a> {
    root: &'a Node,
    findings: Vec<Finding>,
}

pub fn groups(root: &Node) -> Vec<Group> {
    let resources = root.key("Resources").entries();
    let of_type = |kind: &'static str| {
        resources.iter().filter(move |(_, resource)| resource.key("Type").str() == kind)
    };
    let refers = |resource: &Node, name: &str| {
        resource.key("Properties").walk().iter().any(|node| node.key("Ref").str() == name)
    };
    let holders =
        ["AWS::EC2::LaunchTemplate", "AWS::AutoScaling::LaunchConfiguration", "AWS::EC2::Instance"];
    let mut groups = Vec::new();
    for (name, holder) in holders.into_iter().flat_map(of_type).take(256) {
        let owners =
            ["AWS::EKS::Nodegroup", "AWS::AutoScaling::AutoScalingGroup", "AWS::EC2::Instance"]
                .into_iter()
                .flat_map(of_type);
        let owner = owners.into_iter().find(|(_, owner)| refers(owner, name));
        groups.extend(Template { root, findings: Vec::new() }.group(
            owner.map_or(name, |(name, _)| name),
            holder,
            owner.map_or(Node::NULL, |(_, owner)| owner),
        ));
    }
    for (name, owner) in of_type("AWS::EKS::Nodegroup")
        .filter(|(_, owner)| !owner.get("Properties.LaunchTemplate").is_set())
    {
        groups.extend(Template { root, findings: Vec::new() }.group(name, Node::NULL, owner));
    }
    groups
}

impl Template<'_> {
    /// Nothing if the instances are not EKS nodes.
    fn group(mut self, name: &str, holder: &Node, owner: &Node) -> Option<Group> {
        let written = holder.get("Properties.LaunchTemplateData").or(holder.key("Properties"));
        let (data, properties) = (self.resolve(written), self.resolve(owner.key("Properties")));
        let mut group = Group::new(
            Target::Cloudformation,
            name,
            written.key("UserData").or(owner).or(holder).at.clone(),
        );
        let image = data.key("ImageId");
        let is_managed = owner.key("Type").str() == "AWS::EKS::Nodegroup";
        group.mode = match is_managed {
            true => Some(if image.is_set() { AmiMode::Custom } else { AmiMode::Managed }),
            false if owner.is_set() || holder.key("Type").str() != "AWS::EC2::LaunchTemplate" => {
                Some(AmiMode::SelfManaged)
            }
            false => None,
        };
        group.set_all(
            &properties,
            if is_managed { &NODEGROUP } else { &AUTO_SCALING },
            &["LaunchTemplate", "AmiType", "Taints"],
        );
        let lower = |taint: &Node| {
            Data::Map(
                taint
                    .entries()
                    .iter()
                    .map(|(key, value)| (key.to_lowercase(), value.clone()))
                    .collect(),
            )
        };
        let taints = properties
            .key("Taints")
            .items()
            .iter()
            .map(|taint| Node::new(lower(taint), taint.at.clone()));
        group.set_taints(&Node::new(
            Data::List(taints.collect()),
            properties.key("Taints").at.clone(),
        ));
        group.set(Key::AmiId, image);
        group.set(Key::InstanceTypes, data.key("InstanceType"));
        let defaults = unknown::all(image.str()).map(|parameter| {
            self.root.key("Parameters").key(&parameter.expression).key("Default").str()
        });
        let hint = format!(
            "{} {} {}",
            properties.key("AmiType").str(),
            image.str(),
            defaults.collect::<String>()
        );
        group.set_image(&hint, &image.at);
        group.set_base64(data.key("UserData"));
        self.init(&mut group, [holder, owner]);
        group.findings.extend(self.findings);
        (is_managed || hint.contains("eks") || hint.contains("EKS") || group.shows_eks())
            .then_some(group)
    }

    /// The node with its intrinsic functions worked out, or made unknowns.
    fn resolve(&mut self, node: &Node) -> Node {
        let at = node.at.clone();
        let data = match (node.entries(), &node.data) {
            ([(name, argument)], _) if name == "Ref" || name.starts_with("Fn::") => {
                match (name.as_str(), argument.items()) {
                    ("Ref", _) if argument.str() == "AWS::NoValue" => Data::Null,
                    ("Ref", _) => return Node::unknown(argument.str(), at),
                    ("Fn::Base64", _) => {
                        Data::Encoded { text: self.resolve(argument).text(), is_gzipped: false }
                    }
                    ("Fn::Sub", [text, variables]) => {
                        Data::Text(self.substitute(&text.text(), variables))
                    }
                    ("Fn::Sub", []) if !argument.str().is_empty() => {
                        Data::Text(self.substitute(&argument.text(), Node::NULL))
                    }
                    ("Fn::Join", [separator, items])
                        if !items.items().is_empty() && separator.str().len() < 64 =>
                    {
                        Data::Text(Mapped::join(
                            items.items().iter().map(|item| self.resolve(item).text()),
                            separator.str(),
                        ))
                    }
                    _ => return Node::unknown(name, at),
                }
            }
            (_, Data::Map(entries)) => Data::Map(
                entries.iter().map(|(key, value)| (key.clone(), self.resolve(value))).collect(),
            ),
            (_, Data::List(items)) => {
                Data::List(items.iter().map(|item| self.resolve(item)).collect())
            }
            (_, data) => data.clone(),
        };
        Node::new(data, at)
    }

    fn substitute(&mut self, text: &Mapped, variables: &Node) -> Mapped {
        let (mut filled, mut done, variables) = (Mapped::default(), 0, self.resolve(variables));
        while let Some((start, length)) = text[done..]
            .find("${")
            .and_then(|start| Some((done + start, text[done + start..].find('}')?)))
        {
            let (name, at) = (text[start + 2..start + length].trim(), text.at(start));
            filled.push(text.slice(done..start));
            done = start + length + 1;
            let first = name.split('.').next().unwrap_or_default();
            let is_declared = name.starts_with("AWS::")
                || ["Parameters", "Resources"]
                    .iter()
                    .any(|section| self.root.key(section).key(first).is_set());
            if let Some(literal) = name.strip_prefix('!') {
                filled.push(Mapped::on(format!("${{{literal}}}"), at));
            } else if variables.key(name).is_set() && filled.len() < 1 << 20 {
                filled.push(variables.key(name).text());
            } else {
                if !is_declared
                    && !self.root.key("Transform").is_set()
                    && variables.key(name).at.is_none()
                {
                    let message = format!(
                        "`{name}` is no parameter or resource, so CloudFormation refuses this Fn::Sub"
                    );
                    self.findings.push(
                        Finding::error(Rule::Unexpanded, message)
                            .help(format!("for a shell variable, write ${{!{name}}}"))
                            .there(at.clone()),
                    );
                }
                filled.push(Node::unknown(name, at).text());
            }
        }
        filled.then(text.after(done))
    }

    fn init(&mut self, group: &mut Group, own: [&Node; 2]) {
        let is_init = |command: &&Command| command.program().trim_end_matches(".exe") == "cfn-init";
        // One of our own scripts runs it from a file that it writes.
        let written = group
            .data
            .pieces
            .iter()
            .flat_map(|piece| piece.written_scripts("cfn-init"))
            .collect::<Vec<_>>();
        let calls: Vec<_> = (group.data.pieces.iter().chain(&written))
            .flat_map(|piece| {
                piece
                    .script
                    .commands
                    .iter()
                    .filter(is_init)
                    .map(|command| (piece.text.near(command.span.start), command.clone()))
            })
            .take(16)
            .collect();
        for (at, command) in &calls {
            let named = self
                .root
                .key("Resources")
                .key(option(command, ["-r", "--resource"]).unwrap_or_default());
            let init = self.resolve(named.key("Metadata").key(INIT));
            let sets = option(command, ["-c", "--configsets"]).unwrap_or("default").to_owned();
            let mut names = Vec::new();
            sets.split(',').for_each(|set| expand(&init, set.trim(), 8, &mut names));
            let missing =
                names.iter().find(|name| init.key(name).at.is_none() && !unknown::is_in(name));
            if let Some(name) = missing.filter(|_| {
                !command.words.iter().skip(1).any(|word| {
                    unknown::is_in(word) && option(command, ["-r", "--resource"]) == Some(word)
                })
            }) {
                let finding = Finding::error(
                    Rule::DroppedInput,
                    format!(
                        "the resource that cfn-init is given has no Init config or config set `{name}`, so none of it runs"
                    ),
                );
                self.findings.push(
                    finding
                        .help("check --resource and --configsets against the Metadata")
                        .there(at.clone()),
                );
            }
            let configs = names
                .iter()
                .map(|name| (name.clone(), init.key(name).clone()))
                .filter(|(_, config)| config.is_set());
            group.init.push(InitRun { at: at.clone(), sets, configs: configs.collect() });
        }
        for (name, config) in
            own.iter().flat_map(|resource| resource.key("Metadata").key(INIT).entries())
        {
            let is_run = group.init.iter().any(|run| {
                unknown::is_in(&run.sets) || run.configs.iter().any(|(own, _)| own == name)
            });
            if name != "configSets"
                && !is_run
                && !group.data.text.contains("cfn-hup")
                && !config.walk().iter().any(|node| node.str().contains("cfn-hup"))
            {
                let message = format!(
                    "no call of cfn-init in the user data asks for the config `{name}`, so it never runs"
                );
                self.findings.push(
                    Finding::warning(Rule::DroppedInput, message)
                        .help("put it in the config set that cfn-init is given")
                        .there(config.at.clone()),
                );
            }
        }
        let configs: Vec<_> = group.init.iter().flat_map(|run| run.configs.clone()).collect();
        configs.iter().for_each(|(name, config)| self.commands(&mut group.data, name, config));
    }

    /// cfn-init runs a config's commands in the order of their names.
    fn commands(&mut self, data: &mut UserData, config_name: &str, config: &Node) {
        let mut commands: Vec<_> = config.key("commands").entries().iter().collect();
        if let Some([first, second]) =
            commands.array_windows().find(|[first, second]| first.0 > second.0)
        {
            let message = format!(
                "cfn-init sorts commands by name, so `{}` runs before `{}`",
                second.0, first.0
            );
            self.findings.push(
                Finding::warning(Rule::WrongOrder, message)
                    .help("number them, with leading zeros")
                    .there(second.1.at.clone()),
            );
        }
        commands.sort_by_key(|(name, _)| name);
        for (name, command) in commands.into_iter().take(256) {
            let text = match command.key("command").items() {
                [] => command.key("command").text(),
                words => Mapped::join(
                    words.iter().map(|word| Mapped::on(shell::quote(word.str()), word.at.clone())),
                    " ",
                ),
            };
            let kind = if data.form == super::Form::Tags { Kind::Batch } else { Kind::Shell };
            data.pieces.push(Piece {
                is_inner: true,
                ..Piece::new(kind, text, format!("cfn-init {config_name}.{name}"))
            });
        }
    }
}

fn option<'a>(command: &'a Command, names: [&str; 2]) -> Option<&'a str> {
    let apart = command
        .words
        .array_windows()
        .find(|[name, _]| names.contains(&name.as_str()))
        .map(|[_, value]| value.as_str());
    apart.or_else(|| {
        command.words.iter().find_map(|word| word.strip_prefix(names[1])?.strip_prefix('='))
    })
}

/// The configs of a set, in order. With no sets, `default` is the config named `config`.
fn expand(init: &Node, set: &str, depth: usize, names: &mut Vec<String>) {
    let members = init.key("configSets").key(set);
    if !members.is_set() {
        return names.push(if set == "default" { "config" } else { set }.to_owned());
    }
    for member in members.each() {
        match member.key("ConfigSet").known() {
            _ if names.len() > 256 || depth == 0 => {
                return names.push(unknown::word(unknown::Until::Deploy, set));
            }
            Some(inner) => expand(init, inner, depth - 1, names),
            None => names.push(member.str().to_owned()),
        }
    }
}
