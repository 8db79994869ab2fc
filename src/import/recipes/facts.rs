//! Works out what a statement does that a recipe could do for it, on any OS.

use crate::eks::{host, ids};
use crate::import::statement::Statement;
use crate::preset::Recipe;
use crate::syntax::script::{Command, TextAtOffset};
use crate::syntax::{shell, tree, unknown};

/// A fact is one thing that a statement does, in the terms of a recipe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    Sysctl {
        name: String,
        value: String,
    },
    /// The kernel module of this name is loaded.
    Module(String),
    /// These certificates, in PEM, are trusted.
    Certificates(String),
    /// Images of the registry are pulled from the mirror at this URL.
    Mirror {
        registry: String,
        url: String,
    },
    ProxyUrl(String),
    /// These hosts, with commas between them, are reached without the proxy.
    NoProxy(String),
    /// The statement sets the proxy for other programs than those that the recipe reaches.
    ReachesFurther,
    /// The statement only prepares or applies what other statements do for these recipes.
    Serves(&'static [Recipe]),
}

const KERNEL: &[Recipe] = &[Recipe::Kernel];
const CA: &[Recipe] = &[Recipe::PrivateCa];
const MIRROR: &[Recipe] = &[Recipe::RegistryMirror];
const PROXY: &[Recipe] = &[Recipe::Proxy];
const READ_BY_CONTAINERD: &[Recipe] = &[Recipe::PrivateCa, Recipe::RegistryMirror, Recipe::Proxy];

const REGISTRY_HOSTS_FOLDER: &str = "/etc/containerd/certs.d";

/// A file whose path starts like one of these belongs to the recipes beside it.
#[rustfmt::skip]
const PATHS: [(&str, &[Recipe]); 11] = [
    ("/etc/sysctl", KERNEL), ("/proc/sys/", KERNEL), ("/etc/modules", KERNEL),
    ("/etc/pki/ca-trust/", CA), ("/usr/share/pki/ca-trust-source", CA), ("/usr/local/share/ca-certificates", CA),
    (REGISTRY_HOSTS_FOLDER, MIRROR), ("/etc/systemd/system/containerd.service.d", PROXY), ("/etc/systemd/system/kubelet.service.d", PROXY),
    ("/etc/systemd/system/sandbox-image.service.d", PROXY), ("/etc/systemd/system/nodeadm", PROXY),
];

impl Fact {
    /// Returns the recipe that would hold this fact. A fact that only supports others has none.
    pub fn recipe(&self) -> Option<Recipe> {
        match self {
            Self::Sysctl { .. } | Self::Module(_) => Some(Recipe::Kernel),
            Self::Certificates(_) => Some(Recipe::PrivateCa),
            Self::Mirror { .. } => Some(Recipe::RegistryMirror),
            Self::ProxyUrl(_) | Self::NoProxy(_) => Some(Recipe::Proxy),
            Self::ReachesFurther | Self::Serves(_) => None,
        }
    }
}

/// Returns the facts of a statement, or `None` if it does anything that no recipe can do for it.
pub fn of_statement(statement: &Statement) -> Option<Vec<Fact>> {
    let mut facts = Vec::new();
    for assignment in &statement.assignments {
        if assignment.is_conditional {
            return None;
        }
        // Only a variable of the environment counts, which PowerShell writes as `$env:NAME`.
        let name = match assignment.name.strip_prefix("env:") {
            Some(name) => name,
            None if assignment.is_exported => &assignment.name,
            None => return None,
        };
        facts.push(proxy(name, &assignment.value)?);
    }
    for command in &statement.commands {
        facts.extend(of_command(command, statement)?);
    }

    if !statement.is_certain() || facts.is_empty() {
        return None;
    }
    Some(facts)
}

/// Returns the recipes that a command has to do with, whether or not the command is understood.
pub fn topics(command: &Command) -> impl Iterator<Item = Recipe> {
    let by_path = PATHS
        .iter()
        .filter(|(start, _)| names_path_under(command, start))
        .flat_map(|(_, recipes)| *recipes);
    let by_program = match command.program() {
        "modprobe" | "insmod" | "sysctl" => KERNEL,
        _ => &[],
    };
    by_path.chain(by_program).copied()
}

/// Says whether a word or a redirection of the command starts with `start`.
fn names_path_under(command: &Command, start: &str) -> bool {
    let mut words = command.words.iter().chain(&command.outputs);
    words.any(|word| word.starts_with(start))
}

/// Returns the recipes that the file at `path` belongs to, if any.
fn recipes_of_path(path: &str) -> Option<&'static [Recipe]> {
    PATHS
        .iter()
        .find(|(start, _)| path.starts_with(start))
        .map(|(_, recipes)| *recipes)
}

/// Returns the facts of one command of `statement`, or `None` if no recipe can stand for it.
fn of_command(command: &Command, statement: &Statement) -> Option<Vec<Fact>> {
    let operands: Vec<_> = command.operands().collect();
    match (command.program(), &operands[..]) {
        ("sysctl", _) => of_sysctl_command(command, &operands),
        ("modprobe", _) if only_loads_modules(command) => {
            operands.iter().map(|name| module(name)).collect()
        }
        ("update-ca-trust" | "update-ca-certificates", _) => serves(CA),
        ("Import-Certificate", _) if command.mentions(r"\Root") => serves(CA),
        ("systemctl", ["daemon-reload"]) => serves(READ_BY_CONTAINERD),
        (
            "systemctl",
            [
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
            .map(|path| recipes_of_path(path).map(Fact::Serves))
            .collect(),
        ("chmod", [_, path]) => serves(recipes_of_path(path)?),
        (
            "[Environment]::SetEnvironmentVariable"
            | "[System.Environment]::SetEnvironmentVariable",
            [name, value, ..],
        ) => Some(vec![proxy(name, value)?]),
        ("Set-Content", _) => certificates(command.words.last()?),
        _ => of_writing_command(command, statement),
    }
}

/// Returns the facts of a command that only prepares or applies the work of these recipes.
fn serves(recipes: &'static [Recipe]) -> Option<Vec<Fact>> {
    Some(vec![Fact::Serves(recipes)])
}

/// Reads a `sysctl` command that either sets values, or loads them from the usual files.
fn of_sysctl_command(command: &Command, operands: &[&str]) -> Option<Vec<Fact>> {
    if operands.iter().any(|word| word.contains('=')) {
        return operands.iter().map(|word| sysctl(word)).collect();
    }

    let loads_files = ["--system", "-p", "--load"]
        .iter()
        .any(|option| command.has_argument(option));
    let are_files_known = operands.iter().all(|path| recipes_of_path(path).is_some());
    if !loads_files || !are_files_known {
        return None;
    }
    serves(KERNEL)
}

/// Says whether a `modprobe` command has no option that changes what it does, as `-r` would.
fn only_loads_modules(modprobe: &Command) -> bool {
    modprobe
        .arguments()
        .iter()
        .all(|word| !word.starts_with('-') || word == "-a" || word == "--")
}

/// Reads a command that writes a known text to one file, or to the next command of a pipe.
fn of_writing_command(command: &Command, statement: &Statement) -> Option<Vec<Fact>> {
    let mut files = command.written_paths();
    files.retain(|path| !path.starts_with("/dev/") && !path.starts_with('&'));

    // The command that receives the text has the facts, so this one has none.
    let feeds_a_pipe = matches!(command.program(), "echo" | "printf" | "cat")
        && files.is_empty()
        && statement.commands.len() > 1;
    if feeds_a_pipe {
        return command.printed_text().map(|_| Vec::new());
    }

    let [path] = files[..] else {
        return None;
    };
    let mut text = command
        .printed_text()
        .or_else(|| piped_to_tee(command, statement))?
        .text;
    let has_escapes = command.program() == "printf" || command.has_argument("-e");
    if has_escapes {
        text = text.replace("\\n", "\n");
    }
    of_file(path, &text)
}

/// Returns what the first command of `statement` prints, if `command` is a `tee` that receives it.
fn piped_to_tee(command: &Command, statement: &Statement) -> Option<TextAtOffset> {
    let [first, second] = statement.commands[..] else {
        return None;
    };
    if command != second || command.program() != "tee" {
        return None;
    }
    first.printed_text()
}

/// Returns the facts of writing `text` to the file at `path`, if a recipe can stand for that.
fn of_file(path: &str, text: &str) -> Option<Vec<Fact>> {
    let facts = match recipes_of_path(path) {
        Some(KERNEL) => of_kernel_file(path, text)?,
        Some(CA) => certificates(text)?,
        Some(MIRROR) => vec![mirror(path, text)?],
        Some(_) => proxy_variables(text)?,
        None => of_system_wide_proxy_file(path, text)?,
    };

    if facts.iter().all(|fact| fact.recipe().is_none()) {
        return None;
    }
    Some(facts)
}

/// Returns the lines of a config file that are neither blank nor comments, trimmed.
fn config_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']))
}

/// Reads the text of a file under `/proc/sys`, a file of sysctls, or a file that lists modules.
fn of_kernel_file(path: &str, text: &str) -> Option<Vec<Fact>> {
    if let Some(name) = path.strip_prefix("/proc/sys/") {
        // A dot in the path could not be told from a slash in the sysctl's name.
        if name.contains('.') {
            return None;
        }
        let pair = format!("{}={text}", name.replace('/', "."));
        return Some(vec![sysctl(&pair)?]);
    }

    if path.starts_with("/etc/sysctl") {
        config_lines(text).map(sysctl).collect()
    } else {
        config_lines(text).map(module).collect()
    }
}

/// Reads a file that sets the proxy for login shells or for the package manager.
fn of_system_wide_proxy_file(path: &str, text: &str) -> Option<Vec<Fact>> {
    let mut facts = Vec::new();
    if path == "/etc/environment" || path.starts_with("/etc/profile.d/") {
        facts = proxy_variables(text)?;
    } else if ["/etc/yum.conf", "/etc/dnf/dnf.conf"].contains(&path) {
        for line in config_lines(text) {
            facts.push(proxy("http_proxy", line.strip_prefix("proxy=")?)?);
        }
    } else {
        return None;
    }

    facts.push(Fact::ReachesFurther);
    Some(facts)
}

/// Reads a shell's or a systemd unit's file of variables, if it sets nothing but the proxy.
fn proxy_variables(text: &str) -> Option<Vec<Fact>> {
    let mut facts = Vec::new();
    for line in config_lines(text) {
        if line != "[Service]" {
            facts.extend(proxy_line(line)?);
        }
    }
    Some(facts)
}

/// Reads a sysctl's `name=value`, if both sides are plain and known.
fn sysctl(pair: &str) -> Option<Fact> {
    let (name, value) = pair.split_once('=')?;
    let name = name.trim();
    let value = value.trim();

    let is_plain_name = ids::is_alphanumeric_or(name, "._-/") && !name.starts_with('-');
    let is_plain_value = !value.is_empty() && !value.contains('\n') && !unknown::is_in(value);
    if !is_plain_name || !is_plain_value {
        return None;
    }
    Some(Fact::Sysctl {
        name: name.to_owned(),
        value: value.to_owned(),
    })
}

/// Reads the name of a kernel module, if it is a plain name with no parameters.
fn module(name: &str) -> Option<Fact> {
    if !ids::is_alphanumeric_or(name, "_-") {
        return None;
    }
    Some(Fact::Module(name.to_owned()))
}

/// Reads certificates in PEM, if all of the text is known and it holds no private key.
fn certificates(text: &str) -> Option<Vec<Fact>> {
    let is_pem = text.trim_start().starts_with("-----BEGIN CERTIFICATE-----");
    if !is_pem || text.contains("PRIVATE KEY") || unknown::is_in(text) {
        return None;
    }
    Some(vec![Fact::Certificates(format!("{}\n", text.trim()))])
}

/// Reads a `hosts.toml` of containerd, if the mirror recipe can stand for it.
///
/// The recipe has one mirror for each registry, with no login and no certificate of its own.
/// <https://github.com/containerd/containerd/blob/main/docs/hosts.md>
fn mirror(path: &str, text: &str) -> Option<Fact> {
    let registry = path
        .strip_prefix(REGISTRY_HOSTS_FOLDER)?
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
    let has_only_known_keys = hosts
        .entries()
        .iter()
        .all(|(key, _)| key == "host" || (key == "server" && server == registry));
    let has_only_known_options = options
        .entries()
        .iter()
        .all(|(key, _)| key == "capabilities" || (key == "override_path" && url.contains("/v2/")));
    let is_well_formed = ids::is_alphanumeric_or(registry, "-.:") && host::url(url).is_ok();
    if !(has_only_known_keys && has_only_known_options && is_well_formed) {
        return None;
    }

    Some(Fact::Mirror {
        registry: registry.to_owned(),
        url: url.clone(),
    })
}

/// Reads one line of a shell's or a systemd unit's file of variables, if it sets nothing but the
/// proxy.
fn proxy_line(line: &str) -> Option<Vec<Fact>> {
    if line == "EnvironmentFile=/etc/environment" {
        return Some(vec![Fact::NoProxy(String::new())]);
    }

    let pairs = line
        .strip_prefix("Environment=")
        .or(line.strip_prefix("export "))
        .unwrap_or(line);
    let mut facts = Vec::new();
    for pair in shell::split(pairs, shell::Backslash::IsText)? {
        let (name, value) = pair.split_once('=')?;
        facts.push(proxy(name, value)?);
    }
    Some(facts)
}

/// Reads a variable of the environment, if it is one of the proxy variables and its value can be
/// used.
pub fn proxy(name: &str, value: &str) -> Option<Fact> {
    match name.to_lowercase().as_str() {
        "http_proxy" | "https_proxy" if !unknown::is_in(value) => {
            host::url(value).ok().map(Fact::ProxyUrl)
        }
        "no_proxy" => Some(Fact::NoProxy(value.to_owned())),
        _ => None,
    }
}
