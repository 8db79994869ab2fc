//! AL2 and Ubuntu: everything goes through `/etc/eks/bootstrap.sh`, whoever calls it.

use super::kubelet::Kubelet;
use super::{Caller, Hole, Job, Text, ValueOrigin, cloud_init, given_paths, purposes, systemd};
use crate::eks::kubelet::{CLUSTER_DNS, Flag, MAX_PODS};
use crate::eks::scaffolding::{
    ADD_ARGUMENTS, CONTAINERD_CONFIG, FOLDER, KUBELET_CONFIG, KUBELET_FLAGS, PREAMBLE,
};
use crate::eks::{Kubernetes, Os, Target};
use crate::finding::{Finding, Remedy, Rule, message};
use crate::node::kubelet::Via;
use crate::preset::Key;
use crate::syntax::entry::{self, EntryRole};
use crate::syntax::json::{self, Table};
use crate::syntax::template::{Packing, TextOrigin};
use crate::syntax::toml::{self, TableLayout};
use crate::syntax::{shell, text};

const ADD_FLAGS: &str = include_str!("templates/add-kubelet-flags.sh");
const MERGE_KUBELET_CONFIG: &str = include_str!("templates/merge-kubelet-config.sh");
const MERGE_CONTAINERD_CONFIG: &str = include_str!("templates/merge-containerd-config.sh");
const EKSCTL_HELPER: &str =
    "# shellcheck source=/dev/null\nsource /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh\n";

/// Options with their quoted values.
type QuotedOptions = Vec<(String, Text)>;

pub fn plan(job: &mut Job, mut kubelet: Kubelet) {
    cloud_init::add_parts(job);
    let (os, call) = (job.preset.os, job.delivery.call);
    let is_theirs = matches!(call, Caller::Theirs(_));
    let place = if is_theirs {
        job.slots().script
    } else {
        job.slots().call
    };

    // Ubuntu's script passes the address as a flag, and a second flag would only add to it.
    let dns = (!is_theirs || os == Os::Ubuntu)
        .then(|| kubelet.take(CLUSTER_DNS))
        .flatten();
    let dns = dns.map(|setting| {
        job.ledger
            .carried_setting(&setting, &format!("--dns-cluster-ip in {place}"));
        setting.value.clone()
    });
    let mut arguments = cluster_arguments(job, dns.as_deref());
    if kubelet.get(MAX_PODS).is_some() && !is_theirs {
        arguments.push(("--use-max-pods".to_owned(), "false".into()));
    }
    own_arguments(job, &mut arguments, place);

    raise_to_flags(&mut kubelet, os);
    let flags_place = job.delivery.flags_field.unwrap_or(place);
    let (mut flags, config) = kubelet.split(os, flags_place, job.slots().script, job.ledger);
    if job.delivery.flags_field.is_some() {
        job.plan.fields.flags = std::mem::take(&mut flags);
    }

    let mut sections = vec![kubelet_config(job, &config), containerd_config(job)];
    let dns_after_call = dns.filter(|_| os == Os::Ubuntu && job.preset.cluster.is_ipv6());
    match call {
        Caller::Ours => sections.push(invocation(job, arguments, &flags, dns_after_call)),
        Caller::OursLater => {
            job.plan.call =
                systemd::header().then(invocation(job, arguments, &flags, dns_after_call))
        }
        Caller::WithOurArguments(_) | Caller::Theirs(_) if dns_after_call.is_some() => {
            let reason = "on an IPv6 cluster Ubuntu's script overrides the DNS address, and here the tool calls it";
            job.ledger.refuse(
                Key::ClusterDnsIp,
                reason,
                Remedy::export_to([Target::Terraform]),
            );
        }
        Caller::WithOurArguments(_) => {
            job.plan.call = words(with_flags(job, arguments, &flags), " ");
            sections.push(job.shared_environment());
        }
        Caller::Theirs(_) => sections.push(patch(job, arguments, &flags)),
    }
    job.plan.script = systemd::script(job, sections);
}

/// A flag beats the config file, so what the AMI or EKS passes as a flag has to be one.
fn raise_to_flags(kubelet: &mut Kubelet, os: Os) {
    let always: &[_] = if os == Os::Ubuntu {
        &[MAX_PODS, "cluster-domain", "cgroup-driver", "feature-gates"]
    } else {
        &[MAX_PODS, CLUSTER_DNS]
    };
    for setting in &mut kubelet.settings {
        if always.iter().any(|flag| setting.is(flag)) {
            setting.via = Via::Flag;
        }
    }
}

fn cluster_arguments(job: &mut Job, dns: Option<&str>) -> QuotedOptions {
    let (call, from_eksctl) = (
        job.delivery.call,
        job.delivery.source == ValueOrigin::Eksctl,
    );
    let quoted = |value: Text| value.between("'", "'");
    let mut arguments = Vec::new();
    let mut skips_lookup = matches!(call, Caller::WithOurArguments(_));
    if call.is_ours() {
        let pair = if from_eksctl {
            Some(("\"$API_SERVER_URL\"".into(), "\"$B64_CLUSTER_CA\"".into()))
        } else {
            job.endpoint_and_authority()
                .map(|(endpoint, authority)| (quoted(endpoint), quoted(authority)))
        };
        if let Some((endpoint, authority)) = pair {
            skips_lookup = true;
            arguments.extend([
                ("--apiserver-endpoint", endpoint),
                ("--b64-cluster-ca", authority),
            ]);
        }
        if job.preset.cluster.is_ipv6() {
            job.ledger.carried(Key::IpFamily, job.slots().call);
            let family = Text::from("ipv6").value_of(given_paths(job.preset, &[Key::IpFamily]));
            arguments.push(("--ip-family", family));
            let range = if skips_lookup && !from_eksctl {
                Some(job.required(Hole::ServiceCidr))
            } else {
                job.optional(Hole::ServiceCidr)
            };
            arguments.extend(range.map(|range| ("--service-ipv6-cidr", quoted(range))));
        }
    }
    // terraform-aws-eks passes the service CIDR, which only AL2's script takes.
    let tool_derives_dns = !call.is_ours() && (job.preset.os == Os::Al2 || !skips_lookup);
    let dns = match dns {
        Some(typed) => Some(quoted(typed.into()).value_of(job.plan.sources.of_flag(CLUSTER_DNS))),
        None if tool_derives_dns => None,
        None if from_eksctl => Some("\"$CLUSTER_DNS\"".into()),
        None => job.optional(Hole::DnsAddress).map(quoted),
    };
    if dns.is_none() && skips_lookup && !tool_derives_dns && !job.preset.cluster.is_ipv6() {
        job.warn_of_guessed_dns();
    }
    arguments.extend(dns.map(|address| ("--dns-cluster-ip", address)));
    arguments
        .into_iter()
        .map(|(option, value)| (option.to_owned(), value))
        .collect()
}

/// The arguments that come from the `bootstrap` table.
fn own_arguments(job: &mut Job, arguments: &mut QuotedOptions, place: &str) {
    let preset = job.preset;
    let mut add = |job: &mut Job, option: &str, value: &str, key: Key| {
        job.ledger.carried(key, format!("{option} in {place}"));
        let value = Text::from(job.quote(value, &key.path()));
        arguments.push((option.to_owned(), value.value_of(vec![key.path()])));
    };
    if preset.os == Os::Al2 {
        if let Some(storage) = job.local_storage() {
            add(job, "--local-disks", storage.id(), Key::LocalStorage);
        }
        if let Some(config) = preset
            .bootstrap
            .docker_config
            .as_ref()
            .filter(|_| has_docker(job))
        {
            let config = json::ascii(&serde_json::Value::from(config.clone()).to_string());
            add(job, "--docker-config-json", &config, Key::DockerConfigJson);
        }
    }
    job.add_raw_arguments(arguments, place, |job, argument, path| {
        job.quote(&argument.value, path)
    });
}

fn has_docker(job: &mut Job) -> bool {
    let arguments = &job.preset.bootstrap.arguments;
    let chose_containerd = arguments
        .iter()
        .any(|(_, a)| a.option == "--container-runtime" && a.value == "containerd");
    let reason = match job.preset.cluster.kubernetes {
        _ if chose_containerd => {
            "the runtime is containerd, so the script would ignore the Docker config".to_owned()
        }
        Some(version) if version > Kubernetes::LAST_WITH_DOCKER => {
            format!(
                "nodes of {version} run containerd, so the script would ignore the Docker config"
            )
        }
        Some(_) => return true,
        None => {
            let message = format!(
                "only nodes up to {} run Docker; later ones ignore this",
                Kubernetes::LAST_WITH_DOCKER
            );
            let finding = Finding::warning(Rule::VersionUnknown, message)
                .help(Remedy::Set(Key::Kubernetes.path()));
            job.ledger.report(finding.at_key(Key::DockerConfigJson));
            return true;
        }
    };
    job.ledger.refuse(
        Key::DockerConfigJson,
        reason,
        message!["use ", Key::ContainerdConfig],
    );
    false
}

fn with_flags(job: &mut Job, mut arguments: QuotedOptions, flags: &[Flag]) -> QuotedOptions {
    let ours = job.quote(&text::join(flags, " "), &Key::KubeletArgs.path());
    let value = match (job.delivery.source, flags) {
        (ValueOrigin::Eksctl, []) => "\"$KUBELET_EXTRA_ARGS\"".to_owned(),
        (ValueOrigin::Eksctl, _) => format!("\"$KUBELET_EXTRA_ARGS \"{ours}"),
        (_, []) => return arguments,
        _ => ours,
    };
    let value = Text::from(value).value_of(job.plan.sources.of_flags(flags));
    arguments.push(("--kubelet-extra-args".to_owned(), value));
    arguments
}

fn words(arguments: QuotedOptions, separator: &str) -> Text {
    Text::join(
        arguments
            .into_iter()
            .map(|(option, value)| value.between(&format!("{option} "), "")),
        separator,
    )
}

fn invocation(
    job: &mut Job,
    arguments: QuotedOptions,
    flags: &[Flag],
    dns_after_call: Option<String>,
) -> Text {
    const NEXT_LINE: &str = " \\\n  ";
    // The name goes first: the script takes any word that it does not know for the name.
    let mut command = match job.delivery.source {
        ValueOrigin::Eksctl => Text::from(format!(
            "{EKSCTL_HELPER}/etc/eks/bootstrap.sh \"$CLUSTER_NAME\""
        )),
        _ => job
            .required(Hole::ClusterName)
            .between("/etc/eks/bootstrap.sh '", "'"),
    };
    let arguments = with_flags(job, arguments, flags);
    if !arguments.is_empty() {
        command.push(words(arguments, NEXT_LINE).between(NEXT_LINE, ""));
    }
    let correction = dns_after_call
        .map(|address| format!("# With IPv6 the script overrides the DNS address.\nsnap set kubelet-eks cluster-dns={address}\nsnap restart kubelet-eks\n"));
    job.shared_environment()
        .then(command)
        .then("\n")
        .then(correction.unwrap_or_default())
        .scaffolding(purposes::BOOTSTRAPS)
}

/// Edits the script so that our arguments and flags follow those of a call that is not ours.
fn patch(job: &mut Job, arguments: QuotedOptions, flags: &[Flag]) -> Text {
    const PURPOSE: &str = "adds your options to bootstrap.sh";
    let mut patch = Text::default();
    if !flags.is_empty() {
        let line = Text::from(text::join(flags, " ") + "\n");
        let line = line.value_of(job.plan.sources.of_flags(flags));
        let path = format!("{FOLDER}/{KUBELET_FLAGS}");
        patch.push(job.write_file(&path, line, &Key::KubeletArgs.path(), PURPOSE));
        patch.push(text::fill(shell::body_of(ADD_FLAGS), &[("FOLDER", FOLDER)]));
    }
    let mut preamble = job.shared_environment();
    if !arguments.is_empty() {
        preamble.push(words(arguments, " ").between(ADD_ARGUMENTS, "\n"));
    }
    if !preamble.is_empty() {
        let path = format!("{FOLDER}/{PREAMBLE}");
        let write = Text::from(shell::write_file(&path, &preamble.fill(|_| String::new())));
        patch.push(write.with_origin(TextOrigin::wrapper(PURPOSE, preamble, Packing::Readable)));
        patch.push(format!(
            "sed -i --follow-symlinks '1r {path}' /etc/eks/bootstrap.sh\n"
        ));
    }
    if patch.is_empty() {
        return patch;
    }
    let caller = job.delivery.call.caller().name();
    let start = format!(
        "# {caller} calls bootstrap.sh after this script. Ours follow its arguments, and so win.\nmkdir -p {FOLDER}\n"
    );
    patch.between(&start, "").scaffolding(PURPOSE)
}

/// The script overwrites several keys of the config file, so ours are merged in after it.
fn kubelet_config(job: &mut Job, config: &Table) -> Text {
    const PURPOSE: &str = "merges your kubelet config";
    if config.is_empty() {
        return Text::default();
    }
    let config = entry::with_origins(&json::parts(config), &mut |path| {
        let sources = job.plan.sources.of_config(path.first()?);
        Some(EntryRole::Whole(TextOrigin::Value(sources)))
    });
    let (path, source) = (
        format!("{FOLDER}/{KUBELET_CONFIG}"),
        Key::KubeletConfig.path(),
    );
    let merge = format!("{FOLDER}/merge-kubelet-config");
    Text::from(format!("mkdir -p {FOLDER}\n"))
        .then(job.write_file(&path, config.scaffolding(PURPOSE), &source, PURPOSE))
        .then(shell::write_file(
            &merge,
            &text::fill(MERGE_KUBELET_CONFIG, &[("FOLDER", FOLDER)]),
        ))
        .then(systemd::drop_in(
            job.preset.os.kubelet_unit(),
            "nodesmith-config",
            &format!("[Service]\nExecStartPre=/bin/bash {merge}\n"),
        ))
        .scaffolding(PURPOSE)
}

fn containerd_config(job: &mut Job) -> Text {
    const PURPOSE: &str = "merges your containerd config";
    let (key, bootstrap) = (Key::ContainerdConfig, &job.preset.bootstrap);
    let Some(typed) = &bootstrap.containerd_config else {
        return Text::default();
    };
    if bootstrap
        .arguments
        .iter()
        .any(|(_, argument)| argument.option == "--containerd-config-file")
    {
        let reason = "--containerd-config-file replaces the whole config, and this with it";
        job.ledger.refuse(key, reason, "keep one of the two");
    } else if typed.contains("io.containerd.cri.v1.") {
        let reason = "this AMI's config is in version 2, so containerd would ignore version 3 keys";
        job.ledger.refuse(
            key,
            reason,
            "use the keys under `io.containerd.grpc.v1.cri`",
        );
    }
    let config = typed
        .parse::<toml_edit::DocumentMut>()
        .map(|document| toml::to_table(document.as_table()))
        .unwrap_or_default();
    let template = match job.preset.os {
        Os::Ubuntu => "/usr/local/share/eks/containerd-config.toml",
        _ => "/etc/eks/containerd/containerd-config.toml",
    };
    job.ledger.carried(
        key,
        format!("merged into {template} by {}", job.slots().script),
    );
    let config = text::with_final_newline(&toml::write("", &config, TableLayout::LinePerKey));
    // The node gets the same keys in another layout, but the operator knows the text as typed.
    let origin = TextOrigin::wrapper(PURPOSE, Text::script(typed, &key.path()), Packing::Readable);
    let (path, config) = (format!("{FOLDER}/{CONTAINERD_CONFIG}"), Text::from(config));
    let write = job.write_file(&path, config.with_origin(origin), &key.path(), PURPOSE);
    let merge = text::fill(
        shell::body_of(MERGE_CONTAINERD_CONFIG),
        &[("FOLDER", FOLDER), ("TEMPLATE", template)],
    );
    write
        .between(&format!("mkdir -p {FOLDER}\n"), &merge)
        .scaffolding(PURPOSE)
}
