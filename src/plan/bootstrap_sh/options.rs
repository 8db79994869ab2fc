//! Works out the options that `bootstrap.sh` is given.

use crate::eks::kubelet::{CLUSTER_DNS, Flag};
use crate::eks::{Kubernetes, Os};
use crate::finding::{Finding, Remedy, Rule, message};
use crate::plan::arguments::{QuotedOption, single_quoted};
use crate::plan::{Caller, Hole, Job, Text, ValueOrigin, given_paths};
use crate::preset::Key;
use crate::syntax::{json, text};

/// Returns the options that tell `bootstrap.sh` about the cluster. `preset_dns` is the DNS address
/// that the preset sets, if any.
pub fn cluster_options(job: &mut Job, preset_dns: Option<&str>) -> Vec<QuotedOption> {
    let mut options = Vec::new();
    // Given the endpoint and the certificate, bootstrap.sh does not call the EKS API, and so does
    // not learn the service CIDR. terraform-aws-eks always passes both.
    let mut skips_lookup = matches!(job.delivery.caller, Caller::ToolWithOurArguments(_));

    if job.delivery.caller.is_ours() {
        options.extend(endpoint_options(job));
        // So far `options` holds either the endpoint and the certificate, or nothing.
        skips_lookup = !options.is_empty();
        if job.preset.cluster.is_ipv6() {
            options.extend(ipv6_options(job, skips_lookup));
        }
    }

    if let Some(address) = quoted_dns_address(job, preset_dns, skips_lookup) {
        options.push(QuotedOption::new("--dns-cluster-ip", address));
    }
    options
}

/// Returns bootstrap.sh's options for the API server's endpoint and certificate, or no options if
/// both are unknown.
fn endpoint_options(job: &mut Job) -> Vec<QuotedOption> {
    // eksctl's helper script sets these shell variables on the node.
    if job.delivery.cluster_values == ValueOrigin::Eksctl {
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

/// Returns bootstrap.sh's options for an IPv6 cluster. `skips_lookup` means that the script will
/// not call the EKS API, in which case the service CIDR is required.
fn ipv6_options(job: &mut Job, skips_lookup: bool) -> Vec<QuotedOption> {
    job.ledger.carried(Key::IpFamily, job.slots().call);
    let family = Text::from("ipv6").value_of(given_paths(job.preset, &[Key::IpFamily]));
    let mut options = vec![QuotedOption::new("--ip-family", family)];

    // With eksctl a missing CIDR is not reported as an error.
    let service_cidr = if skips_lookup && job.delivery.cluster_values != ValueOrigin::Eksctl {
        Some(job.required_cluster_value(Hole::ServiceCidr))
    } else {
        job.optional_cluster_value(Hole::ServiceCidr)
    };
    if let Some(cidr) = service_cidr {
        options.push(QuotedOption::new(
            "--service-ipv6-cidr",
            single_quoted(cidr),
        ));
    }
    options
}

/// Returns the shell-quoted value for bootstrap.sh's `--dns-cluster-ip`, or `None` to let the
/// script work it out. `preset_dns` is the preset's DNS address, if it sets one. `skips_lookup`
/// means that the script will not call the EKS API.
fn quoted_dns_address(job: &mut Job, preset_dns: Option<&str>, skips_lookup: bool) -> Option<Text> {
    if let Some(address) = preset_dns {
        let fields = job.plan.kubelet_sources.of_flag(CLUSTER_DNS);
        return Some(single_quoted(address.into()).value_of(fields));
    }

    // When EKS or a tool writes the call, the script can find the address without us. The exception
    // is Ubuntu under terraform-aws-eks: the module passes the service CIDR, which only AL2's
    // script reads.
    let tool_derives_dns =
        !job.delivery.caller.is_ours() && (job.preset.os == Os::Al2 || !skips_lookup);
    if tool_derives_dns {
        return None;
    }
    if job.delivery.cluster_values == ValueOrigin::Eksctl {
        return Some("\"$CLUSTER_DNS\"".into());
    }

    let address = job.optional_cluster_value(Hole::DnsAddress);
    if address.is_none() && skips_lookup && !job.preset.cluster.is_ipv6() {
        job.warn_of_guessed_dns();
    }
    address.map(single_quoted)
}

/// Adds the bootstrap.sh options for the preset's local storage, Docker config and
/// `bootstrap-args`. `slot` names the part of the export that they go in.
pub fn add_preset_options(job: &mut Job, options: &mut Vec<QuotedOption>, slot: &str) {
    let preset = job.preset;
    // Ubuntu does not support these two fields, and has already reported them.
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

/// Returns the bootstrap.sh option `name` with `value` shell-quoted, and records that the preset's
/// `field` is exported as that option, in the part of the export named `slot`.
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

/// Returns true if an AL2 node may run Docker, so that the preset's Docker config can apply.
/// Reports an error if it runs containerd, and a warning if the Kubernetes version is unknown.
fn check_node_runs_docker(job: &mut Job) -> bool {
    let arguments = &job.preset.bootstrap.arguments;
    let chose_containerd = arguments.iter().any(|(_, argument)| {
        argument.option == "--container-runtime" && argument.value == "containerd"
    });
    if chose_containerd {
        let reason =
            "--container-runtime is containerd, so bootstrap.sh would ignore the Docker config";
        refuse_docker_config(job, reason);
        return false;
    }

    let Some(version) = job.preset.cluster.kubernetes else {
        let message = format!(
            "the Kubernetes version is not set, and nodes after {} ignore the Docker config because they run containerd",
            Kubernetes::LAST_WITH_DOCKER
        );
        let finding = Finding::warning(Rule::VersionUnknown, message)
            .help(Remedy::Set(Key::Kubernetes.path()));
        job.ledger.report(finding.at_key(Key::DockerConfigJson));
        return true;
    };

    if version > Kubernetes::LAST_WITH_DOCKER {
        let reason = format!(
            "Kubernetes {version} nodes run containerd, so bootstrap.sh would ignore the Docker config"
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

/// Returns bootstrap.sh's `--kubelet-extra-args` option for `flags`, or `None` if there is nothing
/// to pass. Under eksctl it starts with `$KUBELET_EXTRA_ARGS`, which holds eksctl's own flags.
pub fn kubelet_extra_args(job: &mut Job, flags: &[Flag]) -> Option<QuotedOption> {
    let quoted_flags = job.quote(&text::join(flags, " "), &Key::KubeletArgs.path());
    let value = match (job.delivery.cluster_values, flags) {
        (ValueOrigin::Eksctl, []) => "\"$KUBELET_EXTRA_ARGS\"".to_owned(),
        (ValueOrigin::Eksctl, _) => format!("\"$KUBELET_EXTRA_ARGS \"{quoted_flags}"),
        (_, []) => return None,
        _ => quoted_flags,
    };

    let value = Text::from(value).value_of(job.plan.kubelet_sources.of_flags(flags));
    Some(QuotedOption::new("--kubelet-extra-args", value))
}
