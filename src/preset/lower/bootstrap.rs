//! Lowers the `bootstrap` table.

use serde_json::Value;

use crate::eks::bootstrap::{self, OptionValue};
use crate::eks::label::{self, Taint};
use crate::eks::shape::Newer;
use crate::eks::{Kubernetes, Os, bottlerocket, ids, kubelet, nodeconfig};
use crate::finding::{Finding, KeyPath, Message, Remedy, Rule, command_line_only, message, one_of};
use crate::preset::reader::{FieldReader, scalar, split};
use crate::preset::{BootstrapSettings, ExtraPart, Key, PartKind};
use crate::syntax::json::{self, Table};
use crate::syntax::shell::Backslash;
use crate::syntax::source::SourceFile;
use crate::syntax::{toml, yaml};

type KeyedWords = Vec<(KeyPath, String)>;

pub fn lower(
    reader: &mut FieldReader,
    os: Os,
    kubernetes: Option<Kubernetes>,
) -> BootstrapSettings {
    let allowed = reader.list(Key::AllowUnknown, |name| Ok(name.to_owned()));
    let backslash = if os == Os::Windows {
        Backslash::IsText
    } else {
        Backslash::Escapes
    };
    let newer = Newer::Listed(&allowed);
    let kubelet = kubelet::FlagReader { kubernetes, newer };

    let words = reader.words(Key::BootstrapArgs, backslash);
    let mut arguments = if os.has_bootstrap_sh() || os == Os::Windows {
        bootstrap::arguments(&words, os, kubernetes, &allowed, &mut reader.findings)
    } else {
        Vec::new()
    };
    let (spec_path, spec) = reader.table(Key::NodeConfig, "spec");
    let mut spec = nodeconfig::sift(&spec, &spec_path, newer, &mut reader.findings);
    let (settings_path, settings) = reader.table(Key::Bottlerocket, "settings");

    // Kubelet settings hide in three other fields. Gathering them lets one rule settle clashes.
    let mut words = kubelet_words(reader, &mut arguments, backslash);
    let mut configs = Vec::new();
    if os == Os::Al2023 {
        let path = spec_path.key("kubelet");
        words.extend(flag_words(
            reader,
            json::take(&mut spec, "kubelet.flags"),
            &path.key("flags"),
        ));
        if let Some(Value::Object(config)) = json::take(&mut spec, "kubelet.config") {
            configs.push((path.key("config"), config));
        }
    }
    words.extend(reader.words(Key::KubeletArgs, backslash));
    configs.push(reader.table(Key::KubeletConfig, "config"));
    let mut kubelet_config = Vec::new();
    for (path, config) in configs {
        let config = json::sorted(kubelet.config(&config, &[], &path, &mut reader.findings));
        kubelet_config.extend(
            config
                .into_iter()
                .map(|(key, value)| (path.key(&key), value)),
        );
    }

    let label = |key: &str, item: &_| {
        let value = scalar(item, Key::Labels)?;
        label::check(key, &value).map_err(|fault| with_help_for_a_pair(fault, key, &value))?;
        Ok(value)
    };
    let max_pods = reader.integer(Key::MaxPods).filter(|&pods| pods > 0);
    if max_pods.is_none() {
        reader.given.remove(&Key::MaxPods);
    }
    BootstrapSettings {
        max_pods,
        cluster_dns: reader
            .one(Key::ClusterDnsIp, ids::addresses)
            .unwrap_or_default(),
        labels: reader.map(Key::Labels, label),
        taints: taints(reader),
        kubelet_flags: kubelet.flags(&words, &mut reader.findings),
        kubelet_config,
        containerd_config: containerd_config(reader),
        docker_config: docker_config(reader),
        arguments,
        local_storage: reader.choice(Key::LocalStorage),
        nodeconfig: spec,
        bottlerocket: bottlerocket::sift(&settings, &settings_path, newer, &mut reader.findings),
        settings: Vec::new(),
        computed_flags: None,
        extra_parts: extra_parts(reader),
        allow_unknown: allowed,
    }
}

/// The form reads `team:data` as a name with no value.
fn with_help_for_a_pair(fault: Finding, key: &str, value: &str) -> Finding {
    if value.is_empty() && key.contains([':', ' ']) {
        let help = one_of![command_line_only(&fault.help), Remedy::TypeAPair];
        return fault.help(help);
    }
    fault
}

/// Takes out the bootstrap arguments that are kubelet flags in disguise.
fn kubelet_words(
    reader: &mut FieldReader,
    arguments: &mut Vec<(KeyPath, OptionValue)>,
    backslash: Backslash,
) -> KeyedWords {
    let mut words = KeyedWords::new();
    arguments.retain(|(path, argument)| {
        let line = match argument.preset_key() {
            Some("bootstrap.kubelet-args") => argument.value.clone(),
            Some("bootstrap.cluster-dns-ip") => format!("--cluster-dns={}", argument.value),
            _ => return true,
        };
        let inner = reader
            .keep(path, split(&line, backslash))
            .unwrap_or_default();
        words.extend(inner.into_iter().map(|word| (path.clone(), word)));
        false
    });
    words
}

fn flag_words(reader: &mut FieldReader, flags: Option<Value>, path: &KeyPath) -> KeyedWords {
    let mut words = KeyedWords::new();
    for (index, line) in flags
        .iter()
        .filter_map(Value::as_array)
        .flatten()
        .enumerate()
    {
        let path = path.index(index);
        let split = reader
            .keep(&path, split(&json::bare(line), Backslash::Escapes))
            .unwrap_or_default();
        words.extend(split.into_iter().map(|word| (path.clone(), word)));
    }
    words
}

fn taints(reader: &mut FieldReader) -> Vec<Taint> {
    let mut taints: Vec<Taint> = Vec::new();
    for (path, item) in reader.items(Key::Taints) {
        let read = scalar(&item, Key::Taints).and_then(|typed| typed.trim().parse::<Taint>());
        let read =
            read.and_then(|taint| match taints.iter().find(|other| other.collides_with(&taint)) {
                None => Ok(taint),
                Some(other) => {
                    let message =
                        format!("`{other}` has the same key and effect, so the kubelet would exit and the node would not join");
                    Err(Finding::error(Rule::InvalidTaint, message).help("keep one of the two"))
                }
            });
        taints.extend(reader.keep(&path, read));
    }
    taints
}

fn containerd_config(reader: &mut FieldReader) -> Option<String> {
    let config = reader.script(Key::ContainerdConfig)?;
    let fault = |message: String| Finding::error(Rule::Syntax, message);
    let read = match config.parse::<toml_edit::DocumentMut>() {
        Err(error) => {
            let toml::TomlFault { cause, span, .. } = toml::TomlFault::of(&config, &error);
            let message = format!("this is not TOML ({cause}), so the node would not join");
            Err(fault(message)
                .help("write it as in /etc/containerd/config.toml")
                .in_value(Key::ContainerdConfig, &config, span.start))
        }
        Ok(_) => Ok(config),
    };
    reader.keep(&Key::ContainerdConfig.path(), read)
}

fn docker_config(reader: &mut FieldReader) -> Option<Table> {
    let config = reader.script(Key::DockerConfigJson)?;
    let read = serde_json::from_str::<Table>(&config).map_err(|error| {
        let message = format!("this is not a JSON object ({error}), so Docker would not start");
        let finding = Finding::error(Rule::InvalidValue, message)
            .help("write it as in /etc/docker/daemon.json");
        let start = SourceFile::of_value(Key::DockerConfigJson.path(), &config).at(0);
        finding.at_place(Some(start.down(error.line().saturating_sub(1))))
    });
    reader.keep(&Key::DockerConfigJson.path(), read)
}

fn extra_parts(reader: &mut FieldReader) -> Vec<ExtraPart> {
    let mut parts = Vec::new();
    for (path, item) in reader.items(Key::ExtraParts) {
        let Some(script) = reader.script_at(&path, &item) else {
            continue;
        };
        let text = script.trim_start_matches('\n').to_owned();
        let kind = reader.keep(&path, part_kind(&text));
        parts.extend(kind.map(|kind| ExtraPart { path, kind, text }));
    }
    parts
}

fn part_kind(part: &str) -> Result<PartKind, Finding> {
    let fault =
        |message: &str, help: Message| Err(Finding::error(Rule::InvalidValue, message).help(help));
    match part.lines().next().unwrap_or_default().trim_end() {
        first if first.starts_with("#!") => Ok(PartKind::Script),
        "#cloud-boothook" => Ok(PartKind::Boothook),
        "#cloud-config" => match yaml::read(part) {
            Ok(_) => Ok(PartKind::CloudConfig),
            Err(cause) => {
                let message = format!("this is not YAML ({cause}), so cloud-init would skip it");
                Err(Finding::error(Rule::Syntax, message).help("fix the YAML"))
            }
        },
        _ if part.contains("kind: NodeConfig") => fault(
            "a second NodeConfig would merge with ours unchecked",
            message!["move it to ", Key::NodeConfig],
        ),
        _ => fault(
            "cloud-init cannot tell what this part is, so it would not run",
            "start it with #cloud-config, #cloud-boothook or a shebang".into(),
        ),
    }
}
