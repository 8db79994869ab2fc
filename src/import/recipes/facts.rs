//! What a statement does that a recipe could do for it, on any OS.

use crate::eks::{host, ids};
use crate::import::statement::Statement;
use crate::preset::Recipe;
use crate::syntax::script::Command;
use crate::syntax::{shell, tree, unknown};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    Sysctl(String, String),
    Module(String),
    /// In PEM.
    Certificates(String),
    /// A registry, and the URL of its mirror.
    Mirror(String, String),
    ProxyUrl(String),
    /// Names with commas between them.
    NoProxy(String),
    /// It sets the proxy for other programs than those that the recipe reaches.
    ReachesFurther,
    /// It only prepares or applies what other statements do for these recipes.
    Serves(&'static [Recipe]),
}

const KERNEL: &[Recipe] = &[Recipe::Kernel];
const CA: &[Recipe] = &[Recipe::PrivateCa];
const MIRROR: &[Recipe] = &[Recipe::RegistryMirror];
const PROXY: &[Recipe] = &[Recipe::Proxy];
const READ_BY_CONTAINERD: &[Recipe] = &[Recipe::PrivateCa, Recipe::RegistryMirror, Recipe::Proxy];

const HOSTS: &str = "/etc/containerd/certs.d";

/// How the paths that each recipe stands for start.
#[rustfmt::skip]
const PATHS: [(&str, &[Recipe]); 11] = [
    ("/etc/sysctl", KERNEL), ("/proc/sys/", KERNEL), ("/etc/modules", KERNEL),
    ("/etc/pki/ca-trust/", CA), ("/usr/share/pki/ca-trust-source", CA), ("/usr/local/share/ca-certificates", CA),
    (HOSTS, MIRROR), ("/etc/systemd/system/containerd.service.d", PROXY), ("/etc/systemd/system/kubelet.service.d", PROXY),
    ("/etc/systemd/system/sandbox-image.service.d", PROXY), ("/etc/systemd/system/nodeadm", PROXY),
];

impl Fact {
    pub fn recipe(&self) -> Option<Recipe> {
        match self {
            Self::Sysctl(..) | Self::Module(_) => Some(Recipe::Kernel),
            Self::Certificates(_) => Some(Recipe::PrivateCa),
            Self::Mirror(..) => Some(Recipe::RegistryMirror),
            Self::ProxyUrl(_) | Self::NoProxy(_) => Some(Recipe::Proxy),
            Self::ReachesFurther | Self::Serves(_) => None,
        }
    }
}

/// Nothing unless they are all that the statement does.
pub fn of(statement: &Statement) -> Option<Vec<Fact>> {
    let mut facts = Vec::new();
    for set in &statement.assignments {
        let name = set
            .name
            .strip_prefix("env:")
            .or(set.is_exported.then_some(&set.name))?;
        facts.push(proxy(name, &set.value).filter(|_| !set.is_conditional)?);
    }
    for command in &statement.commands {
        facts.extend(of_command(command, statement)?);
    }
    Some(facts).filter(|facts| statement.is_certain() && !facts.is_empty())
}

/// The recipes that a command has to do with, whether or not it is understood.
pub fn topics(command: &Command) -> impl Iterator<Item = Recipe> {
    let is_named = |(start, _): &&(&str, _)| {
        command
            .words
            .iter()
            .chain(&command.outputs)
            .any(|word| word.starts_with(start))
    };
    let of_program = match command.program() {
        "modprobe" | "insmod" | "sysctl" => KERNEL,
        _ => &[],
    };
    PATHS
        .iter()
        .filter(is_named)
        .flat_map(|(_, recipes)| *recipes)
        .chain(of_program)
        .copied()
}

fn of_path(path: &str) -> Option<&'static [Recipe]> {
    PATHS
        .iter()
        .find(|(start, _)| path.starts_with(start))
        .map(|(_, recipes)| *recipes)
}

fn of_command(command: &Command, statement: &Statement) -> Option<Vec<Fact>> {
    let operands: Vec<_> = command.operands().collect();
    let serves = |recipes| Some(vec![Fact::Serves(recipes)]);
    let written: Vec<_> = command
        .written()
        .into_iter()
        .filter(|path| !path.starts_with("/dev/") && !path.starts_with('&'))
        .collect();
    match (command.program(), &operands[..]) {
        ("sysctl", _) if operands.iter().all(|word| !word.contains('=')) => {
            let loads = ["--system", "-p", "--load"]
                .iter()
                .any(|option| command.has(option));
            serves(KERNEL).filter(|_| loads && operands.iter().all(|path| of_path(path).is_some()))
        }
        ("sysctl", _) => operands.iter().map(|word| sysctl(word)).collect(),
        ("modprobe", _)
            if command
                .arguments()
                .iter()
                .all(|word| !word.starts_with('-') || word == "-a" || word == "--") =>
        {
            operands.iter().map(|name| module(name)).collect()
        }
        ("update-ca-trust" | "update-ca-certificates", _) => serves(CA),
        ("Import-Certificate", _) if command.mentions(r"\Root") => serves(CA),
        (
            "systemctl",
            ["daemon-reload"]
            | [
                "restart" | "try-restart",
                "containerd" | "containerd.service",
            ],
        ) => serves(READ_BY_CONTAINERD),
        ("systemctl", ["restart", unit])
            if unit.starts_with("systemd-sysctl") || unit.starts_with("systemd-modules-load") =>
        {
            serves(KERNEL)
        }
        ("mkdir", [_, ..]) => operands
            .iter()
            .map(|path| of_path(path).map(Fact::Serves))
            .collect(),
        ("chmod", [_, path]) => serves(of_path(path)?),
        (
            "[Environment]::SetEnvironmentVariable"
            | "[System.Environment]::SetEnvironmentVariable",
            [name, value, ..],
        ) => Some(vec![proxy(name, value)?]),
        ("Set-Content", _) => certificates(command.words.last()?),
        // It hands its text to the next command of a pipe.
        ("echo" | "printf" | "cat", _) if written.is_empty() && statement.commands.len() > 1 => {
            command.printed().map(|_| Vec::new())
        }
        _ => {
            let ([path], (_, text)) = (
                &written[..],
                command.printed().or_else(|| piped(command, statement))?,
            ) else {
                return None;
            };
            let has_escapes = command.program() == "printf" || command.has("-e");
            of_file(
                path,
                &if has_escapes {
                    text.replace("\\n", "\n")
                } else {
                    text
                },
            )
        }
    }
}

/// The heredoc that `cat` hands to `tee`.
fn piped(command: &Command, statement: &Statement) -> Option<(usize, String)> {
    let [first, second] = statement.commands[..] else {
        return None;
    };
    first
        .printed()
        .filter(|_| command == second && command.program() == "tee")
}

fn of_file(path: &str, text: &str) -> Option<Vec<Fact>> {
    let lines = || {
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']))
    };
    let variables = || {
        lines()
            .filter(|line| *line != "[Service]")
            .map(proxy_line)
            .collect::<Option<Vec<_>>>()
            .map(|all| all.concat())
    };
    let further = |facts: Vec<Fact>| [facts, vec![Fact::ReachesFurther]].concat();
    let facts = match of_path(path) {
        Some(KERNEL) if let Some(name) = path.strip_prefix("/proc/sys/") => Some(vec![
            sysctl(&format!("{}={text}", name.replace('/', ".")))
                .filter(|_| !name.contains('.'))?,
        ]),
        Some(KERNEL) if path.starts_with("/etc/sysctl") => lines().map(sysctl).collect(),
        Some(KERNEL) => lines().map(module).collect(),
        Some(CA) => certificates(text),
        Some(MIRROR) => mirror(path, text).map(|fact| vec![fact]),
        Some(_) => variables(),
        None if path == "/etc/environment" || path.starts_with("/etc/profile.d/") => {
            variables().map(further)
        }
        None if ["/etc/yum.conf", "/etc/dnf/dnf.conf"].contains(&path) => lines()
            .map(|line| proxy("http_proxy", line.strip_prefix("proxy=")?))
            .collect::<Option<_>>()
            .map(further),
        None => None,
    };
    facts.filter(|facts| facts.iter().any(|fact| fact.recipe().is_some()))
}

fn sysctl(pair: &str) -> Option<Fact> {
    let (name, value) = pair.split_once('=')?;
    let (name, value) = (name.trim(), value.trim());
    let is_plain = ids::made_of(name, "._-/")
        && !name.starts_with('-')
        && !value.is_empty()
        && !value.contains('\n');
    (is_plain && !unknown::is_in(value)).then(|| Fact::Sysctl(name.to_owned(), value.to_owned()))
}

fn module(name: &str) -> Option<Fact> {
    ids::made_of(name, "_-").then(|| Fact::Module(name.to_owned()))
}

fn certificates(text: &str) -> Option<Vec<Fact>> {
    let is_pem = text.trim_start().starts_with("-----BEGIN CERTIFICATE-----")
        && !text.contains("PRIVATE KEY");
    (is_pem && !unknown::is_in(text))
        .then(|| vec![Fact::Certificates(format!("{}\n", text.trim()))])
}

/// The recipe has one mirror for each registry, with no login and no certificate of its own.
/// <https://github.com/containerd/containerd/blob/main/docs/hosts.md>
fn mirror(path: &str, text: &str) -> Option<Fact> {
    let registry = path
        .strip_prefix(HOSTS)?
        .strip_suffix("/hosts.toml")?
        .strip_prefix('/')?;
    let hosts = tree::from_toml(&text.into()).ok()?;
    let [(url, options)] = hosts.key("host").entries() else {
        return None;
    };
    let server = hosts
        .key("server")
        .str()
        .trim_start_matches("https://")
        .trim_start_matches("registry-1.");
    let is_plain = hosts
        .entries()
        .iter()
        .all(|(key, _)| key == "host" || (key == "server" && server == registry))
        && options.entries().iter().all(|(key, _)| {
            key == "capabilities" || (key == "override_path" && url.contains("/v2/"))
        });
    (is_plain && ids::made_of(registry, "-.:") && host::url(url).is_ok())
        .then(|| Fact::Mirror(registry.to_owned(), url.clone()))
}

/// A line of a shell's or a unit's file of variables.
fn proxy_line(line: &str) -> Option<Vec<Fact>> {
    if line == "EnvironmentFile=/etc/environment" {
        return Some(vec![Fact::NoProxy(String::new())]);
    }
    let pairs = line
        .strip_prefix("Environment=")
        .or(line.strip_prefix("export "))
        .unwrap_or(line);
    let pairs = shell::split(pairs, shell::Backslash::IsText)?;
    pairs
        .iter()
        .map(|pair| {
            pair.split_once('=')
                .and_then(|(name, value)| proxy(name, value))
        })
        .collect()
}

pub fn proxy(name: &str, value: &str) -> Option<Fact> {
    match name.to_lowercase().as_str() {
        "http_proxy" | "https_proxy" if !unknown::is_in(value) => {
            host::url(value).ok().map(Fact::ProxyUrl)
        }
        "no_proxy" => Some(Fact::NoProxy(value.to_owned())),
        _ => None,
    }
}
