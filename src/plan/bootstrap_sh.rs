//! Plans an AL2 or Ubuntu node, where everything goes through `/etc/eks/bootstrap.sh`, whoever
//! calls it.

use super::arguments::{QuotedOption, join_options, single_quoted};
use super::hole::without_holes;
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

/// Fills in the plan's script, and gets the preset's settings to `bootstrap.sh`.
pub fn plan(job: &mut Job, mut kubelet: Kubelet) {
    cloud_init::add_extra_parts(job);

    let os = job.preset.os;
    let is_patched = matches!(job.delivery.call, Caller::Theirs(_));
    let slot = if is_patched {
        job.slots().script
    } else {
        job.slots().call
    };

    // Ubuntu's script passes the address as a flag, and a second flag would only add to it.
    let dns_address = if !is_patched || os == Os::Ubuntu {
        take_dns_address(job, &mut kubelet, slot)
    } else {
        None
    };
    let mut options = cluster_options(job, dns_address.as_deref());
    if kubelet.get(MAX_PODS).is_some() && !is_patched {
        options.push(QuotedOption::new("--use-max-pods", "false"));
    }
    add_preset_options(job, &mut options, slot);

    raise_to_flags(&mut kubelet, os);
    let flags_slot = job.delivery.flags_field.unwrap_or(slot);
    let (mut flags, config) =
        kubelet.into_flags_and_config(os, flags_slot, job.slots().script, job.ledger);
    if job.delivery.flags_field.is_some() {
        job.plan.fields.flags = std::mem::take(&mut flags);
    }

    let mut sections = vec![
        merge_kubelet_config(job, &config),
        merge_containerd_config(job),
    ];
    sections.push(deliver_options(job, options, &flags, dns_address));
    job.plan.script = systemd::script(job, sections);
}

/// Gets `options` and `flags` to `bootstrap.sh` in the way that its caller allows. Returns what
/// our script has to do for that, which may be nothing.
fn deliver_options(
    job: &mut Job,
    mut options: Vec<QuotedOption>,
    flags: &[Flag],
    dns_address: Option<String>,
) -> Text {
    let script_overrides_dns = job.preset.os == Os::Ubuntu && job.preset.cluster.is_ipv6();
    let dns_to_restore = if script_overrides_dns {
        dns_address
    } else {
        None
    };

    match job.delivery.call {
        Caller::Ours => call_bootstrap(job, options, flags, dns_to_restore),
        Caller::OursLater => {
            let call = call_bootstrap(job, options, flags, dns_to_restore);
            job.plan.call = systemd::header().then(call);
            Text::default()
        }
        Caller::WithOurArguments(_) | Caller::Theirs(_) if dns_to_restore.is_some() => {
            let reason = "on an IPv6 cluster Ubuntu's script overrides the DNS address, and here the tool calls it";
            let instead = Remedy::export_to([Target::Terraform]);
            job.ledger.refuse(Key::ClusterDnsIp, reason, instead);
            Text::default()
        }
        Caller::WithOurArguments(_) => {
            options.extend(kubelet_extra_args(job, flags));
            job.plan.call = join_options(options, " ");
            job.shared_environment()
        }
        Caller::Theirs(_) => patch_bootstrap(job, options, flags),
    }
}

/// Takes the DNS address out of the kubelet's settings, so that `--dns-cluster-ip` can pass it.
fn take_dns_address(job: &mut Job, kubelet: &mut Kubelet, slot: &str) -> Option<String> {
    let setting = kubelet.take(CLUSTER_DNS)?;
    job.ledger
        .carried_setting(&setting, &format!("--dns-cluster-ip in {slot}"));
    Some(setting.value)
}

/// Marks as flags the settings that the AMI or EKS passes as flags too. In the config file they
/// would lose, because a flag beats that file.
fn raise_to_flags(kubelet: &mut Kubelet, os: Os) {
    let contested_flags: &[_] = if os == Os::Ubuntu {
        &[MAX_PODS, "cluster-domain", "cgroup-driver", "feature-gates"]
    } else {
        &[MAX_PODS, CLUSTER_DNS]
    };
    for setting in &mut kubelet.settings {
        if contested_flags.iter().any(|flag| setting.is(flag)) {
            setting.via = Via::Flag;
        }
    }
}

/// Writes the command that calls `bootstrap.sh`. If the script would override the DNS address,
/// `dns_to_restore` is set again after the call.
fn call_bootstrap(
    job: &mut Job,
    mut options: Vec<QuotedOption>,
    flags: &[Flag],
    dns_to_restore: Option<String>,
) -> Text {
    const NEXT_LINE: &str = " \\\n  ";

    // The name goes first: the script takes any word that it does not know for the name.
    let mut command = if job.delivery.source == ValueOrigin::Eksctl {
        Text::from(format!(
            "{EKSCTL_HELPER}/etc/eks/bootstrap.sh \"$CLUSTER_NAME\""
        ))
    } else {
        job.required_value(Hole::ClusterName)
            .between("/etc/eks/bootstrap.sh '", "'")
    };

    options.extend(kubelet_extra_args(job, flags));
    if !options.is_empty() {
        command.push(join_options(options, NEXT_LINE).between(NEXT_LINE, ""));
    }

    let mut lines = job.shared_environment().then(command).then("\n");
    if let Some(address) = dns_to_restore {
        lines.push(format!(
            "# With IPv6 the script overrides the DNS address.\n\
             snap set kubelet-eks cluster-dns={address}\n\
             snap restart kubelet-eks\n"
        ));
    }
    lines.scaffolding(purposes::BOOTSTRAPS)
}

/// Writes the commands that edit `bootstrap.sh` on the node, for a call that EKS or a tool writes.
/// After the edit, our options and flags follow those of that call, and so win.
fn patch_bootstrap(job: &mut Job, options: Vec<QuotedOption>, flags: &[Flag]) -> Text {
    const PURPOSE: &str = "adds your options to bootstrap.sh";
    let mut patch = Text::default();

    if !flags.is_empty() {
        let line = Text::from(text::join(flags, " ") + "\n");
        let line = line.value_of(job.plan.sources.of_flags(flags));
        let path = format!("{FOLDER}/{KUBELET_FLAGS}");
        patch.push(job.write_file(&path, line, &Key::KubeletArgs.path(), PURPOSE));
        patch.push(text::fill(shell::body_of(ADD_FLAGS), &[("FOLDER", FOLDER)]));
    }

    // The preamble is inserted after the script's first line.
    let mut preamble = job.shared_environment();
    if !options.is_empty() {
        preamble.push(join_options(options, " ").between(ADD_ARGUMENTS, "\n"));
    }
    if !preamble.is_empty() {
        let path = format!("{FOLDER}/{PREAMBLE}");
        let write = Text::from(shell::write_file(&path, &without_holes(&preamble)));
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
        "# {caller} calls bootstrap.sh after this script. Ours follow its arguments, and so win.\n\
         mkdir -p {FOLDER}\n"
    );
    patch.between(&start, "").scaffolding(PURPOSE)
}

/// Returns the options that tell `bootstrap.sh` about the cluster. `typed_dns` is the DNS address
/// that the preset sets, if any.
fn cluster_options(job: &mut Job, typed_dns: Option<&str>) -> Vec<QuotedOption> {
    let mut options = Vec::new();
    // A script that is given the endpoint and the certificate does not ask the EKS API for anything.
    let mut skips_lookup = matches!(job.delivery.call, Caller::WithOurArguments(_));

    if job.delivery.call.is_ours() {
        options.extend(endpoint_options(job));
        skips_lookup = !options.is_empty();
        if job.preset.cluster.is_ipv6() {
            options.extend(ipv6_options(job, skips_lookup));
        }
    }

    if let Some(address) = quoted_dns_address(job, typed_dns, skips_lookup) {
        options.push(QuotedOption::new("--dns-cluster-ip", address));
    }
    options
}

/// Returns the options for the API server's endpoint and certificate, or none if both are unknown.
fn endpoint_options(job: &mut Job) -> Vec<QuotedOption> {
    if job.delivery.source == ValueOrigin::Eksctl {
        return vec![
            QuotedOption::new("--apiserver-endpoint", "\"$API_SERVER_URL\""),
            QuotedOption::new("--b64-cluster-ca", "\"$B64_CLUSTER_CA\""),
        ];
    }

    let Some((endpoint, authority)) = job.endpoint_and_authority() else {
        return Vec::new();
    };
    vec![
        QuotedOption::new("--apiserver-endpoint", single_quoted(endpoint)),
        QuotedOption::new("--b64-cluster-ca", single_quoted(authority)),
    ]
}

/// Returns the options for an IPv6 cluster. A script that skips the lookup in the EKS API has to be
/// given the service CIDR.
fn ipv6_options(job: &mut Job, skips_lookup: bool) -> Vec<QuotedOption> {
    job.ledger.carried(Key::IpFamily, job.slots().call);
    let family = Text::from("ipv6").value_of(given_paths(job.preset, &[Key::IpFamily]));
    let mut options = vec![QuotedOption::new("--ip-family", family)];

    let service_cidr = if skips_lookup && job.delivery.source != ValueOrigin::Eksctl {
        Some(job.required_value(Hole::ServiceCidr))
    } else {
        job.optional_value(Hole::ServiceCidr)
    };
    if let Some(cidr) = service_cidr {
        options.push(QuotedOption::new(
            "--service-ipv6-cidr",
            single_quoted(cidr),
        ));
    }
    options
}

/// Returns the value for `--dns-cluster-ip`, or `None` if the script is left to work it out.
fn quoted_dns_address(job: &mut Job, typed_dns: Option<&str>, skips_lookup: bool) -> Option<Text> {
    if let Some(address) = typed_dns {
        let fields = job.plan.sources.of_flag(CLUSTER_DNS);
        return Some(single_quoted(address.into()).value_of(fields));
    }

    // terraform-aws-eks passes the service CIDR, which only AL2's script takes.
    let tool_derives_dns =
        !job.delivery.call.is_ours() && (job.preset.os == Os::Al2 || !skips_lookup);
    if tool_derives_dns {
        return None;
    }
    if job.delivery.source == ValueOrigin::Eksctl {
        return Some("\"$CLUSTER_DNS\"".into());
    }

    let address = job.optional_value(Hole::DnsAddress);
    if address.is_none() && skips_lookup && !job.preset.cluster.is_ipv6() {
        job.warn_of_guessed_dns();
    }
    address.map(single_quoted)
}

/// Adds the options that come from the preset's `bootstrap` table.
fn add_preset_options(job: &mut Job, options: &mut Vec<QuotedOption>, slot: &str) {
    let preset = job.preset;
    if preset.os == Os::Al2 {
        if let Some(storage) = job.local_storage_for_node() {
            let field = Key::LocalStorage;
            options.push(option_for_field(
                job,
                field,
                "--local-disks",
                storage.id(),
                slot,
            ));
        }
        if let Some(config) = &preset.bootstrap.docker_config
            && check_node_runs_docker(job)
        {
            let field = Key::DockerConfigJson;
            let config = json::ascii(&serde_json::Value::from(config.clone()).to_string());
            options.push(option_for_field(
                job,
                field,
                "--docker-config-json",
                &config,
                slot,
            ));
        }
    }

    job.add_bootstrap_args(options, slot, |job, argument, path| {
        job.quote(&argument.value, path)
    });
}

/// Returns the option `name` with the `value` of a preset's `field`, and records the field's route.
fn option_for_field(
    job: &mut Job,
    field: Key,
    name: &str,
    value: &str,
    slot: &str,
) -> QuotedOption {
    job.ledger.carried(field, format!("{name} in {slot}"));
    let quoted = Text::from(job.quote(value, &field.path()));
    QuotedOption::new(name, quoted.value_of(vec![field.path()]))
}

/// Says whether the node may run Docker. If it does not, the preset's Docker config is refused.
fn check_node_runs_docker(job: &mut Job) -> bool {
    let arguments = &job.preset.bootstrap.arguments;
    let chose_containerd = arguments.iter().any(|(_, argument)| {
        argument.option == "--container-runtime" && argument.value == "containerd"
    });
    if chose_containerd {
        let reason = "the runtime is containerd, so the script would ignore the Docker config";
        refuse_docker_config(job, reason);
        return false;
    }

    let Some(version) = job.preset.cluster.kubernetes else {
        let message = format!(
            "only nodes up to {} run Docker; later ones ignore this",
            Kubernetes::LAST_WITH_DOCKER
        );
        let finding = Finding::warning(Rule::VersionUnknown, message)
            .help(Remedy::Set(Key::Kubernetes.path()));
        job.ledger.report(finding.at_key(Key::DockerConfigJson));
        return true;
    };

    if version > Kubernetes::LAST_WITH_DOCKER {
        let reason = format!(
            "nodes of {version} run containerd, so the script would ignore the Docker config"
        );
        refuse_docker_config(job, &reason);
        return false;
    }
    true
}

fn refuse_docker_config(job: &mut Job, reason: &str) {
    let instead = message!["use ", Key::ContainerdConfig];
    job.ledger.refuse(Key::DockerConfigJson, reason, instead);
}

/// Returns the option `--kubelet-extra-args` with eksctl's flags and then `flags`, or `None` if
/// there are no flags to pass.
fn kubelet_extra_args(job: &mut Job, flags: &[Flag]) -> Option<QuotedOption> {
    let quoted_flags = job.quote(&text::join(flags, " "), &Key::KubeletArgs.path());
    let value = match (job.delivery.source, flags) {
        (ValueOrigin::Eksctl, []) => "\"$KUBELET_EXTRA_ARGS\"".to_owned(),
        (ValueOrigin::Eksctl, _) => format!("\"$KUBELET_EXTRA_ARGS \"{quoted_flags}"),
        (_, []) => return None,
        _ => quoted_flags,
    };

    let value = Text::from(value).value_of(job.plan.sources.of_flags(flags));
    Some(QuotedOption::new("--kubelet-extra-args", value))
}

/// Writes the commands that merge `config` into the kubelet's config file. The merge runs just
/// before the kubelet starts, because `bootstrap.sh` overwrites several keys of that file.
fn merge_kubelet_config(job: &mut Job, config: &Table) -> Text {
    const PURPOSE: &str = "merges your kubelet config";
    if config.is_empty() {
        return Text::default();
    }

    let config_json = entry::with_origins(&json::parts(config), &mut |path| {
        let fields = job.plan.sources.of_config(path.first()?);
        Some(EntryRole::Whole(TextOrigin::Value(fields)))
    });
    let write_config = job.write_file(
        &format!("{FOLDER}/{KUBELET_CONFIG}"),
        config_json.scaffolding(PURPOSE),
        &Key::KubeletConfig.path(),
        PURPOSE,
    );

    let merge_path = format!("{FOLDER}/merge-kubelet-config");
    let merge_script = text::fill(MERGE_KUBELET_CONFIG, &[("FOLDER", FOLDER)]);
    let run_before_kubelet = systemd::write_drop_in(
        job.preset.os.kubelet_unit(),
        "nodesmith-config",
        &format!("[Service]\nExecStartPre=/bin/bash {merge_path}\n"),
    );

    Text::from(format!("mkdir -p {FOLDER}\n"))
        .then(write_config)
        .then(shell::write_file(&merge_path, &merge_script))
        .then(run_before_kubelet)
        .scaffolding(PURPOSE)
}

/// Writes the commands that merge the preset's containerd config into the AMI's template for it.
fn merge_containerd_config(job: &mut Job) -> Text {
    const PURPOSE: &str = "merges your containerd config";
    let Some(typed) = &job.preset.bootstrap.containerd_config else {
        return Text::default();
    };
    refuse_ineffective_containerd_config(job, typed);

    let source = Key::ContainerdConfig.path();
    let template = match job.preset.os {
        Os::Ubuntu => "/usr/local/share/eks/containerd-config.toml",
        _ => "/etc/eks/containerd/containerd-config.toml",
    };
    let destination = format!("merged into {template} by {}", job.slots().script);
    job.ledger.carried(&source, destination);

    // The node gets the same keys in another layout, but the operator knows the text as typed.
    let origin = TextOrigin::wrapper(PURPOSE, Text::script(typed, &source), Packing::Readable);
    let config = Text::from(with_a_line_per_key(typed)).with_origin(origin);
    let path = format!("{FOLDER}/{CONTAINERD_CONFIG}");
    let write_config = job.write_file(&path, config, &source, PURPOSE);

    let merge = text::fill(
        shell::body_of(MERGE_CONTAINERD_CONFIG),
        &[("FOLDER", FOLDER), ("TEMPLATE", template)],
    );
    write_config
        .between(&format!("mkdir -p {FOLDER}\n"), &merge)
        .scaffolding(PURPOSE)
}

/// Refuses the containerd config `typed` if it would have no effect on the node.
fn refuse_ineffective_containerd_config(job: &mut Job, typed: &str) {
    let arguments = &job.preset.bootstrap.arguments;
    let is_replaced = arguments
        .iter()
        .any(|(_, argument)| argument.option == "--containerd-config-file");

    if is_replaced {
        let reason = "--containerd-config-file replaces the whole config, and this with it";
        job.ledger
            .refuse(Key::ContainerdConfig, reason, "keep one of the two");
    } else if typed.contains("io.containerd.cri.v1.") {
        let reason = "this AMI's config is in version 2, so containerd would ignore version 3 keys";
        let instead = "use the keys under `io.containerd.grpc.v1.cri`";
        job.ledger.refuse(Key::ContainerdConfig, reason, instead);
    }
}

/// Rewrites TOML with one line for each key. Text that is not TOML counts as an empty table.
fn with_a_line_per_key(typed: &str) -> String {
    let table = match typed.parse::<toml_edit::DocumentMut>() {
        Ok(document) => toml::to_table(document.as_table()),
        Err(_) => Table::new(),
    };
    text::with_final_newline(&toml::write("", &table, TableLayout::LinePerKey))
}
