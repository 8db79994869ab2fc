//! Works out what a statement does that a recipe could do for it, on any OS.

use crate::eks::{host, ids};
use crate::import::statement::Statement;
use crate::preset::Recipe;
use crate::syntax::script::{Command, TextAtOffset};
use crate::syntax::tree::{self, Tree};
use crate::syntax::{shell, unknown};

/// One thing that a shell statement does, and that a recipe of the preset could do instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScriptEffect {
    Sysctl {
        name: String,
        value: String,
    },
    /// The kernel module of this name is loaded.
    KernelModule(String),
    /// These certificates, in PEM, are trusted.
    Certificates(String),
    /// Images of the registry are pulled from the mirror at this URL.
    Mirror {
        registry: String,
        url: String,
    },
    ProxyUrl(String),
    /// These hosts, with commas between them, are reached without the proxy.
    HostsBypassingProxy(String),
    /// A service is given the proxy variables of `/etc/environment`.
    PassesProxyToService,
    /// The statement also sets the proxy for login shells or the package manager.
    SetsSystemWideProxy,
    /// The statement only prepares or applies other statements' work for these recipes, as `mkdir`
    /// or `sysctl --system` does.
    OnlyHelperFor(&'static [Recipe]),
}

const KERNEL: &[Recipe] = &[Recipe::Kernel];
const CA: &[Recipe] = &[Recipe::PrivateCa];
const MIRROR: &[Recipe] = &[Recipe::RegistryMirror];
const PROXY: &[Recipe] = &[Recipe::Proxy];
/// A restart of containerd, or `systemctl daemon-reload`, counts as a helper for these recipes.
pub const READ_BY_CONTAINERD: &[Recipe] =
    &[Recipe::PrivateCa, Recipe::RegistryMirror, Recipe::Proxy];

const REGISTRY_HOSTS_FOLDER: &str = "/etc/containerd/certs.d";

/// A file whose path starts like one of these belongs to the recipes beside it.
#[rustfmt::skip]
const PATHS: [(&str, &[Recipe]); 11] = [
    ("/etc/sysctl", KERNEL), ("/proc/sys/", KERNEL), ("/etc/modules", KERNEL),
    ("/etc/pki/ca-trust/", CA), ("/usr/share/pki/ca-trust-source", CA), ("/usr/local/share/ca-certificates", CA),
    (REGISTRY_HOSTS_FOLDER, MIRROR), ("/etc/systemd/system/containerd.service.d", PROXY), ("/etc/systemd/system/kubelet.service.d", PROXY),
    ("/etc/systemd/system/sandbox-image.service.d", PROXY), ("/etc/systemd/system/nodeadm", PROXY),
];

impl ScriptEffect {
    /// Returns the preset recipe that can produce this effect. Returns `None` for the effects that
    /// only decide whether their statement can be deleted.
    pub fn recipe(&self) -> Option<Recipe> {
        match self {
            Self::Sysctl { .. } | Self::KernelModule(_) => Some(Recipe::Kernel),
            Self::Certificates(_) => Some(Recipe::PrivateCa),
            Self::Mirror { .. } => Some(Recipe::RegistryMirror),
            Self::ProxyUrl(_) | Self::HostsBypassingProxy(_) | Self::PassesProxyToService => {
                Some(Recipe::Proxy)
            }
            Self::SetsSystemWideProxy | Self::OnlyHelperFor(_) => None,
        }
    }
}

/// Returns what a shell statement does, such as setting a sysctl or exporting a proxy. Returns
/// `None` if the statement has to stay in the script: it does something that no recipe can do, has
/// no effect that concerns a recipe, or may not run exactly once.
pub fn of_statement(statement: &Statement) -> Option<Vec<ScriptEffect>> {
    let mut effects = Vec::new();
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
        effects.push(of_proxy_variable(name, &assignment.value)?);
    }
    for command in &statement.commands {
        effects.extend(of_command(command, statement)?);
    }

    if !statement.runs_exactly_once() || effects.is_empty() {
        return None;
    }
    Some(effects)
}

/// Returns the preset recipes whose files or settings a command may touch, judging only by its
/// program and the paths that it names. For example, any command that names `/etc/sysctl.d/x` gives
/// the `kernel` recipe.
pub fn recipes_touched_by(command: &Command) -> impl Iterator<Item = Recipe> {
    let by_path = PATHS
        .iter()
        .filter(|(prefix, _)| names_path_under(command, prefix))
        .flat_map(|(_, recipes)| *recipes);
    let by_program = match command.program() {
        "modprobe" | "insmod" | "sysctl" => KERNEL,
        _ => &[],
    };
    by_path.chain(by_program).copied()
}

/// Says whether a word or a redirection of the command starts with `prefix`.
fn names_path_under(command: &Command, prefix: &str) -> bool {
    let mut words = command.words.iter().chain(&command.output_files);
    words.any(|word| word.starts_with(prefix))
}

/// Returns the preset recipes that do the job of the file at `path`, such as `kernel` for
/// `/etc/sysctl.conf`. Returns `None` for a file that no recipe covers.
fn recipes_of_path(path: &str) -> Option<&'static [Recipe]> {
    PATHS
        .iter()
        .find(|(prefix, _)| path.starts_with(prefix))
        .map(|(_, recipes)| *recipes)
}

/// Returns what one bash or PowerShell command of `statement` does, or `None` if no recipe of the
/// preset could do that instead. A command that sets nothing itself, such as
/// `systemctl daemon-reload`, has the effect [`ScriptEffect::OnlyHelperFor`].
fn of_command(command: &Command, statement: &Statement) -> Option<Vec<ScriptEffect>> {
    let operands: Vec<_> = command.operands().collect();
    match (command.program(), &operands[..]) {
        ("sysctl", _) => of_sysctl_command(command, &operands),
        ("modprobe", _) if only_loads_modules(command) => {
            operands.iter().map(|name| parse_module(name)).collect()
        }
        ("update-ca-trust" | "update-ca-certificates", _) => as_helper_for(CA),
        // A path such as `Cert:\LocalMachine\Root` is the store of the CAs that Windows trusts.
        ("Import-Certificate", _) if command.mentions(r"\Root") => as_helper_for(CA),
        ("systemctl", _) if let Some(recipes) = recipes_applied_by_systemctl(&operands) => {
            as_helper_for(recipes)
        }
        ("mkdir", [_, ..]) => operands
            .iter()
            .map(|path| recipes_of_path(path).map(ScriptEffect::OnlyHelperFor))
            .collect(),
        ("chmod", [_, path]) => as_helper_for(recipes_of_path(path)?),
        (
            "[Environment]::SetEnvironmentVariable"
            | "[System.Environment]::SetEnvironmentVariable",
            [name, value, ..],
        ) => Some(vec![of_proxy_variable(name, value)?]),
        // The last word is the text that is written, which counts only if it is a PEM certificate.
        ("Set-Content", _) => parse_certificates(command.words.last()?),
        _ => of_output(command, statement),
    }
}

/// Returns the recipes whose kind of settings a `systemctl` command with these `operands` puts into
/// effect, or `None` if there are none. For example, `restart systemd-sysctl` applies sysctls, so
/// it gives the `kernel` recipe.
fn recipes_applied_by_systemctl(operands: &[&str]) -> Option<&'static [Recipe]> {
    match operands {
        ["daemon-reload"]
        | [
            "restart" | "try-restart",
            "containerd" | "containerd.service",
        ] => Some(READ_BY_CONTAINERD),
        ["restart", unit]
            if unit.starts_with("systemd-sysctl") || unit.starts_with("systemd-modules-load") =>
        {
            Some(KERNEL)
        }
        _ => None,
    }
}

/// Returns the effects of a helper command, such as `update-ca-trust`, that sets nothing itself and
/// only supports the work of these recipes. The result is always `Some`, for callers to return.
fn as_helper_for(recipes: &'static [Recipe]) -> Option<Vec<ScriptEffect>> {
    Some(vec![ScriptEffect::OnlyHelperFor(recipes)])
}

/// Returns the effects of `sysctl -w a=1`, which sets values, or of `sysctl --system` or `-p`,
/// which only loads config files. Returns `None` for any other use of `sysctl`, or if it names a
/// file that no recipe covers.
fn of_sysctl_command(command: &Command, operands: &[&str]) -> Option<Vec<ScriptEffect>> {
    if operands.iter().any(|word| word.contains('=')) {
        return operands.iter().map(|word| parse_sysctl(word)).collect();
    }

    let loads_files = ["--system", "-p", "--load"]
        .iter()
        .any(|option| command.has_argument(option));
    let are_files_covered = operands.iter().all(|path| recipes_of_path(path).is_some());
    if !loads_files || !are_files_covered {
        return None;
    }
    as_helper_for(KERNEL)
}

/// Says whether a `modprobe` command has no option that changes what it does, as `-r` would.
fn only_loads_modules(modprobe: &Command) -> bool {
    modprobe
        .arguments()
        .iter()
        .all(|word| !word.starts_with('-') || word == "-a" || word == "--")
}

/// Returns the effects of the text that a command of `statement` outputs:
///
/// - For a write to one file, such as `echo a=1 >/etc/sysctl.conf`, they are that file's settings.
/// - For the `echo` in `echo a=1 | tee FILE`, the list is empty. The settings are returned when
///   this function is called for `tee`, which writes the file.
///
/// Returns `None` if no recipe can replace the command, as when its text is not in the script, it
/// writes several files, or no recipe covers the file.
fn of_output(command: &Command, statement: &Statement) -> Option<Vec<ScriptEffect>> {
    let mut files = command.written_paths();
    // Redirections such as `>/dev/null` and `2>&1` write no file.
    files.retain(|path| !path.starts_with("/dev/") && !path.starts_with('&'));

    // A pipe needs a second command to read from it.
    let may_feed_a_pipe = statement.commands.len() > 1;
    match files[..] {
        [path] => of_file(path, &written_text(command, statement)?),
        [] if may_feed_a_pipe && prints_known_text(command) => Some(Vec::new()),
        _ => None,
    }
}

/// Says whether the command is an `echo`, `printf` or `cat` whose text is in the script. That holds
/// for `cat <<EOF`, but not for `cat FILE`.
fn prints_known_text(command: &Command) -> bool {
    matches!(command.program(), "echo" | "printf" | "cat") && command.printed_text().is_some()
}

/// Returns the text that a command of `statement` writes to its file, or `None` if the script does
/// not show that text.
fn written_text(command: &Command, statement: &Statement) -> Option<String> {
    let printed = command
        .printed_text()
        .or_else(|| piped_to_tee(command, statement))?;

    // The command that prints the text decides what its escapes mean, and in
    // `printf ... | tee FILE` that is not `command`. The text of an `echo` or `printf` has that
    // command's offset. Any other text, such as a heredoc, is taken as it is.
    let mut commands = statement.commands.iter();
    match commands.find(|printer| printer.span.start == printed.offset) {
        Some(printer) => with_escapes_expanded(printed.text, printer),
        None => Some(printed.text),
    }
}

/// Returns `text` as the command `printer` outputs it: `printf` and `echo -e` turn the two
/// characters `\n` into a line break. Returns `None` for any other escape and for a format such as
/// `%s`, which nodesmith does not work out.
fn with_escapes_expanded(text: String, printer: &Command) -> Option<String> {
    const ECHO_OPTIONS_FOR_ESCAPES: [&str; 3] = ["-e", "-ne", "-en"];

    let is_printf = printer.program() == "printf";
    let is_echo_with_escapes = printer.program() == "echo"
        && ECHO_OPTIONS_FOR_ESCAPES
            .iter()
            .any(|option| printer.has_argument(option));
    if !is_printf && !is_echo_with_escapes {
        return Some(text);
    }

    let text = text.replace("\\n", "\n");
    let has_another_escape = text.contains('\\');
    let has_a_format = is_printf && text.contains('%');
    if has_another_escape || has_a_format {
        return None;
    }
    Some(text)
}

/// Returns the text that `command` receives, if it is the `tee` in a `statement` of two commands,
/// such as `echo a | tee FILE`.
fn piped_to_tee(command: &Command, statement: &Statement) -> Option<TextAtOffset> {
    let [first, second] = statement.commands[..] else {
        return None;
    };
    if command != second || command.program() != "tee" {
        return None;
    }
    first.printed_text()
}

/// Returns the effects of writing `text` to the file at `path`, such as the sysctls in a file under
/// `/etc/sysctl.d`. Returns `None` if the preset's recipes could not do the same.
fn of_file(path: &str, text: &str) -> Option<Vec<ScriptEffect>> {
    let effects = match recipes_of_path(path) {
        Some(KERNEL) => of_kernel_file(path, text)?,
        Some(CA) => parse_certificates(text)?,
        Some(MIRROR) => vec![parse_mirror(path, text)?],
        // The remaining known paths are systemd drop-ins, which may give a service its proxy.
        Some(_) => parse_proxy_file(text)?,
        None => of_system_wide_proxy_file(path, text)?,
    };

    // The file sets nothing that a recipe could store.
    if effects.iter().all(|effect| effect.recipe().is_none()) {
        return None;
    }
    Some(effects)
}

/// Returns the lines of a config file that are neither blank nor comments, trimmed.
fn config_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']))
}

/// Returns the sysctls that are set, or the modules that are loaded, by writing `text` to `path`.
/// The path is under `/proc/sys`, or starts with `/etc/sysctl` or `/etc/modules`. Returns `None` if
/// any line is not understood.
fn of_kernel_file(path: &str, text: &str) -> Option<Vec<ScriptEffect>> {
    if let Some(name) = path.strip_prefix("/proc/sys/") {
        // The path `vm/swappiness` becomes the name `vm.swappiness`. A dot that is already in the
        // path, as in the interface `eth0.100`, would then be mistaken for a separator.
        if name.contains('.') {
            return None;
        }
        let pair = format!("{}={text}", name.replace('/', "."));
        return Some(vec![parse_sysctl(&pair)?]);
    }

    if path.starts_with("/etc/sysctl") {
        config_lines(text).map(parse_sysctl).collect()
    } else {
        config_lines(text).map(parse_module).collect()
    }
}

/// Returns the proxy settings in `text`, if `path` is a file for login shells or for the package
/// manager. The list ends with [`ScriptEffect::SetsSystemWideProxy`]. Returns `None` for any other
/// file, or if the text sets anything else.
fn of_system_wide_proxy_file(path: &str, text: &str) -> Option<Vec<ScriptEffect>> {
    let mut effects = Vec::new();
    if path == "/etc/environment" || path.starts_with("/etc/profile.d/") {
        effects = parse_proxy_file(text)?;
    } else if ["/etc/yum.conf", "/etc/dnf/dnf.conf"].contains(&path) {
        for line in config_lines(text) {
            let url = line.strip_prefix("proxy=")?;
            effects.push(of_proxy_variable("http_proxy", url)?);
        }
    } else {
        return None;
    }

    effects.push(ScriptEffect::SetsSystemWideProxy);
    Some(effects)
}

/// Returns the proxy settings in a shell profile or a systemd drop-in, or `None` if the file sets
/// anything else.
fn parse_proxy_file(text: &str) -> Option<Vec<ScriptEffect>> {
    let mut effects = Vec::new();
    for line in config_lines(text) {
        if line != "[Service]" {
            effects.extend(parse_proxy_line(line)?);
        }
    }
    Some(effects)
}

/// Parses a sysctl such as `vm.swappiness = 1`. Returns `None` unless the name is well formed and
/// the value is a literal on one line.
fn parse_sysctl(pair: &str) -> Option<ScriptEffect> {
    let (name, value) = pair.split_once('=')?;
    let name = name.trim();
    let value = value.trim();

    let is_plain_name = ids::is_alphanumeric_or(name, "._-/") && !name.starts_with('-');
    let is_plain_value =
        !value.is_empty() && !value.contains('\n') && !unknown::has_placeholder(value);
    if !is_plain_name || !is_plain_value {
        return None;
    }
    Some(ScriptEffect::Sysctl {
        name: name.to_owned(),
        value: value.to_owned(),
    })
}

/// Returns the effect of loading the kernel module `name`. Returns `None` if `name` is not a plain
/// module name, for example if it is the parameter `hashsize=4096`.
fn parse_module(name: &str) -> Option<ScriptEffect> {
    if !ids::is_alphanumeric_or(name, "_-") {
        return None;
    }
    Some(ScriptEffect::KernelModule(name.to_owned()))
}

/// Returns the effect of trusting the PEM certificates in `text`. Returns `None` if the text is not
/// PEM, holds a private key, or has a part that is only known at deploy or boot time.
fn parse_certificates(text: &str) -> Option<Vec<ScriptEffect>> {
    let is_pem = text.trim_start().starts_with("-----BEGIN CERTIFICATE-----");
    if !is_pem || text.contains("PRIVATE KEY") || unknown::has_placeholder(text) {
        return None;
    }
    Some(vec![ScriptEffect::Certificates(format!(
        "{}\n",
        text.trim()
    ))])
}

/// Parses containerd's `certs.d/REGISTRY/hosts.toml` as a registry mirror. Returns `None` if the
/// preset's mirror recipe cannot express it: the recipe has one mirror for each registry, with no
/// login and no certificate of its own.
/// <https://github.com/containerd/containerd/blob/main/docs/hosts.md>
fn parse_mirror(path: &str, text: &str) -> Option<ScriptEffect> {
    let registry = path
        .strip_prefix(REGISTRY_HOSTS_FOLDER)?
        .strip_suffix("/hosts.toml")?
        .strip_prefix('/')?;
    let hosts = tree::from_toml(&text.into()).ok()?;
    let [(url, options)] = hosts.key("host").entries() else {
        return None;
    };

    let is_well_formed =
        ids::is_alphanumeric_or(registry, "-.:") && host::check_http_url(url).is_ok();
    if !is_well_formed || !fits_mirror_recipe(&hosts, registry, url, options) {
        return None;
    }

    Some(ScriptEffect::Mirror {
        registry: registry.to_owned(),
        url: url.clone(),
    })
}

/// Says whether `hosts`, the parsed `hosts.toml` of `registry`, has only keys that the preset's
/// mirror recipe writes too, or that change nothing. `url` and `options` are the name and the keys
/// of the file's one `[host."URL"]` table.
fn fits_mirror_recipe(hosts: &Tree, registry: &str, url: &str, options: &Tree) -> bool {
    // A `server` that names the registry itself is containerd's default, and adds nothing. Docker
    // Hub's server is `registry-1.docker.io`, although its folder is `docker.io`.
    let server = hosts
        .key("server")
        .str()
        .trim_start_matches("https://")
        .trim_start_matches("registry-1.");
    let has_only_known_keys = hosts
        .entries()
        .iter()
        .all(|(key, _)| key == "host" || (key == "server" && server == registry));
    // The recipe writes `override_path` only for a URL that has `/v2/` in it.
    let has_only_known_options = options
        .entries()
        .iter()
        .all(|(key, _)| key == "capabilities" || (key == "override_path" && url.contains("/v2/")));
    has_only_known_keys && has_only_known_options
}

/// Parses one line of a shell profile or a systemd drop-in, such as `export https_proxy=...` or
/// `Environment="NO_PROXY=..."`. Returns `None` if the line does anything but set or pass on proxy
/// variables.
fn parse_proxy_line(line: &str) -> Option<Vec<ScriptEffect>> {
    // This line is the usual way to pass the system's proxy variables to a service. The preset's
    // proxy recipe does that job too, so it can replace the line.
    if line == "EnvironmentFile=/etc/environment" {
        return Some(vec![ScriptEffect::PassesProxyToService]);
    }

    let pairs = line
        .strip_prefix("Environment=")
        .or(line.strip_prefix("export "))
        .unwrap_or(line);
    let mut effects = Vec::new();
    for pair in shell::split(pairs, shell::Backslash::IsText)? {
        let (name, value) = pair.split_once('=')?;
        effects.push(of_proxy_variable(name, value)?);
    }
    Some(effects)
}

/// Returns the effect of setting the environment variable `http_proxy`, `https_proxy` or
/// `no_proxy`, in upper or lower case. Returns `None` for any other variable, or if a proxy's value
/// is not a literal, valid URL.
pub fn of_proxy_variable(name: &str, value: &str) -> Option<ScriptEffect> {
    match name.to_lowercase().as_str() {
        "http_proxy" | "https_proxy" if !unknown::has_placeholder(value) => {
            host::check_http_url(value).ok().map(ScriptEffect::ProxyUrl)
        }
        "no_proxy" => Some(ScriptEffect::HostsBypassingProxy(value.to_owned())),
        _ => None,
    }
}
