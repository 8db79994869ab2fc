//! Lowers the `bootstrap` table.

use serde_json::Value;

use crate::eks::bootstrap::{self, OptionValue};
use crate::eks::label::{self, Taint};
use crate::eks::shape::UnknownNamePolicy;
use crate::eks::{Kubernetes, Os, bottlerocket, ids, kubelet, nodeconfig};
use crate::finding::{Finding, KeyPath, Remedy, Rule, command_line_only, message, one_of};
use crate::preset::reader::{FieldReader, scalar, split_into_words};
use crate::preset::{BootstrapSettings, ExtraPart, Key, PartKind};
use crate::syntax::json::{self, Table};
use crate::syntax::shell::Backslash;
use crate::syntax::source::SourceFile;
use crate::syntax::{toml, unknown, yaml};

/// These are the words of a command line, each with the path at which it was typed.
type KeyedWords = Vec<(KeyPath, String)>;

/// Reads and checks the preset's `[bootstrap]` table. Invalid values are reported and left out.
pub fn lower(
    reader: &mut FieldReader,
    os: Os,
    kubernetes: Option<Kubernetes>,
) -> BootstrapSettings {
    let allow_unknown = reader.list(Key::AllowUnknown, |name| Ok(name.to_owned()));
    // `allow-unknown` lists names that are newer than nodesmith, and so are accepted unchecked.
    let unknown_name_policy = UnknownNamePolicy::ReportUnlessListedIn(&allow_unknown);
    let kubelet = kubelet::KubeletChecker {
        kubernetes,
        unknown_name_policy,
    };
    let backslash = if os == Os::Windows {
        Backslash::IsText
    } else {
        Backslash::Escapes
    };

    let mut arguments = bootstrap_arguments(reader, os, kubernetes, &allow_unknown, backslash);
    let (spec_path, spec) = reader.table(Key::NodeConfig, "spec");
    let mut spec =
        nodeconfig::keep_valid_spec(&spec, &spec_path, unknown_name_policy, &mut reader.findings);
    let (settings_path, settings) = reader.table(Key::Bottlerocket, "settings");

    let typed = take_kubelet_settings(reader, os, backslash, &mut arguments, &mut spec, &spec_path);
    let kubelet_config = checked_kubelet_config(reader, &kubelet, typed.configs);

    BootstrapSettings {
        max_pods: max_pods(reader),
        cluster_dns: reader
            .parse_value(Key::ClusterDnsIp, ids::parse_ip_addresses)
            .unwrap_or_default(),
        labels: reader.map(Key::Labels, label_value),
        taints: taints(reader),
        kubelet_flags: kubelet.parse_flags(&typed.flag_words, &mut reader.findings),
        kubelet_config,
        containerd_config: containerd_config(reader),
        docker_config: docker_config(reader),
        arguments,
        local_storage: reader.choice(Key::LocalStorage),
        nodeconfig: spec,
        bottlerocket: bottlerocket::keep_valid_settings(
            &settings,
            &settings_path,
            unknown_name_policy,
            &mut reader.findings,
        ),
        recipe_settings: Vec::new(),
        field_needing_boot_time_flags: None,
        extra_parts: extra_parts(reader),
        allow_unknown,
    }
}

/// The kubelet's settings as a preset gives them, before they are checked. Each has its path in the
/// preset.
struct UncheckedKubeletSettings {
    flag_words: KeyedWords,
    configs: Vec<(KeyPath, Table)>,
}

/// Gathers the kubelet's flags and configs from every place in which a preset can have them. They
/// are removed from the bootstrap `arguments` and from the NodeConfig's `spec`, which is at
/// `spec_path`. The preset's own fields for the kubelet come last, and so win.
fn take_kubelet_settings(
    reader: &mut FieldReader,
    os: Os,
    backslash: Backslash,
    arguments: &mut Vec<(KeyPath, OptionValue)>,
    spec: &mut Table,
    spec_path: &KeyPath,
) -> UncheckedKubeletSettings {
    let mut flag_words = take_kubelet_words(reader, arguments, backslash);
    let mut configs = Vec::new();
    // Only AL2023 has a NodeConfig.
    if os == Os::Al2023 {
        flag_words.extend(take_nodeconfig_flags(reader, spec, spec_path));
        configs.extend(take_nodeconfig_kubelet_config(spec, spec_path));
    }
    flag_words.extend(reader.words(Key::KubeletArgs, backslash));
    // The config may be pasted from a NodeConfig, with its outer `config` key.
    configs.push(reader.table(Key::KubeletConfig, "config"));
    UncheckedKubeletSettings {
        flag_words,
        configs,
    }
}

/// Removes `kubelet.config` from the NodeConfig's `spec`, which is at `spec_path` in the preset.
/// Returns that config with its own path, or `None` if there is no such table.
fn take_nodeconfig_kubelet_config(
    spec: &mut Table,
    spec_path: &KeyPath,
) -> Option<(KeyPath, Table)> {
    let Value::Object(config) = json::take(spec, "kubelet.config")? else {
        return None;
    };
    Some((spec_path.key("kubelet").key("config"), config))
}

/// Reads `bootstrap-args`, and returns each valid option with the path at which it was typed. The
/// list is empty on an OS that has no bootstrap script. Options in `allow_unknown` are accepted
/// although nodesmith does not know them.
fn bootstrap_arguments(
    reader: &mut FieldReader,
    os: Os,
    kubernetes: Option<Kubernetes>,
    allow_unknown: &[String],
    backslash: Backslash,
) -> Vec<(KeyPath, OptionValue)> {
    let words = reader.words(Key::BootstrapArgs, backslash);
    let has_bootstrap_script = os.has_bootstrap_sh() || os == Os::Windows;
    if !has_bootstrap_script {
        return Vec::new();
    }
    bootstrap::read_arguments(&words, os, kubernetes, allow_unknown, &mut reader.findings)
}

/// Checks the kubelet `configs`, each of which is paired with its path in the preset. Returns their
/// valid top-level entries in order, each with its own path.
fn checked_kubelet_config(
    reader: &mut FieldReader,
    kubelet: &kubelet::KubeletChecker,
    configs: Vec<(KeyPath, Table)>,
) -> Vec<(KeyPath, Value)> {
    let mut kubelet_config = Vec::new();
    for (path, config) in configs {
        let overriding_flags = &[];
        let checked =
            kubelet.keep_valid_config(&config, overriding_flags, &path, &mut reader.findings);
        for (key, value) in json::sorted(checked) {
            kubelet_config.push((path.key(&key), value));
        }
    }
    kubelet_config
}

/// Reads `max-pods`, where 0 means the same as leaving the field out.
fn max_pods(reader: &mut FieldReader) -> Option<u32> {
    let max_pods = reader.integer(Key::MaxPods).filter(|&pods| pods > 0);
    let is_terraform_code = reader.terraform.placeholder_for(Key::MaxPods).is_some();
    let has_a_limit = max_pods.is_some() || is_terraform_code;
    if !has_a_limit {
        // `integer` records a 0 as a field that is set. An export must use or report every such
        // field, so the record is removed.
        reader.given_fields.remove(&Key::MaxPods);
    }
    max_pods
}

/// Checks one node label, and returns its value.
fn label_value(key: &str, item: &toml_edit::Item) -> Result<String, Finding> {
    let value = scalar(item, Key::Labels)?;
    label::check(key, &value).map_err(|fault| add_key_value_hint(fault, key, &value))?;
    Ok(value)
}

/// Adds a hint about `KEY=VALUE` to a label's error, if the user seems to have used another
/// separator. The wizard parses `team:data` or `team data` as a key with no value.
fn add_key_value_hint(fault: Finding, key: &str, value: &str) -> Finding {
    if value.is_empty() && key.contains([':', ' ']) {
        let help = one_of![command_line_only(&fault.help), Remedy::TypeAPair];
        return fault.help(help);
    }
    fault
}

/// Removes the bootstrap script's options that only configure the kubelet, such as
/// `--kubelet-extra-args` and `--dns-cluster-ip`, from `arguments`. Returns the equivalent kubelet
/// flags as words, each with the preset path that it came from.
fn take_kubelet_words(
    reader: &mut FieldReader,
    arguments: &mut Vec<(KeyPath, OptionValue)>,
    backslash: Backslash,
) -> KeyedWords {
    let mut words = KeyedWords::new();
    for (path, argument) in std::mem::take(arguments) {
        let flags = match argument.preset_key() {
            Some("bootstrap.kubelet-args") => argument.value,
            Some("bootstrap.cluster-dns-ip") => format!("--cluster-dns={}", argument.value),
            _ => {
                arguments.push((path, argument));
                continue;
            }
        };
        words.extend(keyed_words(reader, &path, &flags, backslash));
    }
    words
}

/// Removes the list `kubelet.flags` from the NodeConfig's `spec`, which is at `spec_path` in the
/// preset. Returns its words, each with the path of the item that it came from.
fn take_nodeconfig_flags(
    reader: &mut FieldReader,
    spec: &mut Table,
    spec_path: &KeyPath,
) -> KeyedWords {
    let Some(Value::Array(flags)) = json::take(spec, "kubelet.flags") else {
        return KeyedWords::new();
    };

    let path = spec_path.key("kubelet").key("flags");
    let mut words = KeyedWords::new();
    for (index, flag) in flags.iter().enumerate() {
        let line = json::to_unquoted_string(flag);
        words.extend(keyed_words(
            reader,
            &path.index(index),
            &line,
            Backslash::Escapes,
        ));
    }
    words
}

/// Splits a line of arguments into words as a shell would, and pairs each with `path`, the line's
/// key in the preset. A line that cannot be split is reported, and gives no words.
fn keyed_words(
    reader: &mut FieldReader,
    path: &KeyPath,
    line: &str,
    backslash: Backslash,
) -> KeyedWords {
    let read = split_into_words(line, backslash);
    let words = reader.keep_or_report(path, read).unwrap_or_default();
    words.into_iter().map(|word| (path.clone(), word)).collect()
}

/// Reads `bootstrap.taints`. An invalid or duplicate taint is reported and left out.
fn taints(reader: &mut FieldReader) -> Vec<Taint> {
    let mut taints = Vec::new();
    for (path, item) in reader.items(Key::Taints) {
        let read = next_taint(&item, &taints);
        taints.extend(reader.keep_or_report(&path, read));
    }
    taints
}

/// Parses one taint, which must not have the key and the effect of an earlier one.
fn next_taint(item: &toml_edit::Item, earlier: &[Taint]) -> Result<Taint, Finding> {
    let taint: Taint = scalar(item, Key::Taints)?.trim().parse()?;
    if let Some(other) = earlier.iter().find(|other| other.collides_with(&taint)) {
        let message = format!(
            "this taint has the same key and effect as `{other}`, so the kubelet would exit and the node would not join"
        );
        return Err(
            Finding::error(Rule::InvalidTaint, message).help("remove one of the two taints")
        );
    }
    Ok(taint)
}

/// Reads the containerd config, and reports it if it is not TOML.
fn containerd_config(reader: &mut FieldReader) -> Option<String> {
    let config = reader.script(Key::ContainerdConfig)?;
    let read = match config.parse::<toml_edit::DocumentMut>() {
        Err(error) => {
            let toml::TomlFault { cause, span, .. } = toml::TomlFault::from_error(&config, &error);
            let message = format!(
                "the containerd config is not valid TOML ({cause}), so the node would not join"
            );
            Err(Finding::error(Rule::Syntax, message)
                .help("write it as in /etc/containerd/config.toml")
                .at_line_in_value(Key::ContainerdConfig, &config, span.start))
        }
        Ok(_) => Ok(config),
    };
    reader.keep_or_report(&Key::ContainerdConfig.path(), read)
}

/// Reads Docker's `daemon.json`, and reports it if it is not a JSON object.
fn docker_config(reader: &mut FieldReader) -> Option<Table> {
    let config = reader.script(Key::DockerConfigJson)?;
    let read = serde_json::from_str::<Table>(&config).map_err(|error| {
        let message =
            format!("the Docker config is not a JSON object ({error}), so Docker would not start");
        let finding = Finding::error(Rule::InvalidValue, message)
            .help("write it as in /etc/docker/daemon.json");
        let start = SourceFile::of_value(Key::DockerConfigJson.path(), &config).at(0);
        finding.at_place(Some(start.lines_below(error.line().saturating_sub(1))))
    });
    reader.keep_or_report(&Key::DockerConfigJson.path(), read)
}

/// Reads the operator's own cloud-init parts. A part that cloud-init would not run is reported.
fn extra_parts(reader: &mut FieldReader) -> Vec<ExtraPart> {
    let mut parts = Vec::new();
    for (path, item) in reader.items(Key::ExtraParts) {
        let Some(script) = reader.script_at(&path, &item) else {
            continue;
        };
        // cloud-init tells the kind of a part from its very first line.
        let text = script.trim_start_matches('\n').to_owned();
        let kind = reader.keep_or_report(&path, part_kind(&text));
        parts.extend(kind.map(|kind| ExtraPart { path, kind, text }));
    }
    parts
}

/// Tells the kind of a cloud-init part from its first line, as cloud-init does. Fails if the node
/// would not run the part.
fn part_kind(part: &str) -> Result<PartKind, Finding> {
    let first_line = part.lines().next().unwrap_or_default().trim_end();
    // The text of a part such as `{ expr = "var.script" }` is not known here. It is assumed to be a
    // script with its own shebang.
    let is_one_terraform_value = unknown::is_one_placeholder(part.trim_end());
    if first_line.starts_with("#!") || is_one_terraform_value {
        return Ok(PartKind::Script);
    }
    if first_line == "#cloud-boothook" {
        return Ok(PartKind::Boothook);
    }
    if first_line == "#cloud-config" {
        check_cloud_config(part)?;
        return Ok(PartKind::CloudConfig);
    }

    Err(error_for_unknown_part(part))
}

/// Fails if a `#cloud-config` part is not valid YAML.
fn check_cloud_config(part: &str) -> Result<(), Finding> {
    // A Terraform directive such as `%{ if }` may produce any lines, so the YAML around it need
    // not parse.
    let has_a_directive = unknown::placeholders_in(part).any(|unknown| unknown.is_directive());
    if !has_a_directive && let Err(cause) = yaml::read(part) {
        let message = format!(
            "this #cloud-config part is not valid YAML ({cause}), so cloud-init would skip it"
        );
        return Err(Finding::error(Rule::Syntax, message).help("fix the YAML"));
    }
    Ok(())
}

/// Returns the error for an extra part whose first line names no type that cloud-init knows.
fn error_for_unknown_part(part: &str) -> Finding {
    if part.contains("kind: NodeConfig") {
        let message = "a NodeConfig cannot be a cloud-init part, because the node would merge it with nodesmith's own NodeConfig without any check";
        let help = message!["move its settings to ", Key::NodeConfig];
        return Finding::error(Rule::InvalidValue, message).help(help);
    }
    let message = "cloud-init cannot tell the type of this part from its first line, so the part would not run";
    let help = "start the part with #cloud-config, #cloud-boothook or a shebang";
    Finding::error(Rule::InvalidValue, message).help(help)
}
