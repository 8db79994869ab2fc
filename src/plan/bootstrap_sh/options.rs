//! Works out the options that `bootstrap.sh` is given.

use crate::eks::kubelet::{CLUSTER_DNS, Flag};
use crate::eks::{Kubernetes, Os};
use crate::finding::{Finding, Remedy, Rule, message};
use crate::plan::arguments::{QuotedOption, single_quoted};
use crate::plan::{BootstrapCaller, ClusterValueOrigin, Hole, PlanningJob, Text, given_paths};
use crate::preset::Key;
use crate::syntax::{json, text};

/// Returns the options that tell `bootstrap.sh` about the cluster. `preset_dns` is the DNS address
/// that the preset sets, if any.
pub fn cluster_options(job: &mut PlanningJob, preset_dns: Option<&str>) -> Vec<QuotedOption> {
    let caller = job.delivery.bootstrap_caller;
    // If EKS or a tool writes the call, it passes the cluster's details itself.
    let mut options = if caller.is_nodesmith() {
        endpoint_options(job)
    } else {
        Vec::new()
    };

    // Given the endpoint and the certificate, bootstrap.sh does not call the EKS API, and so does
    // not learn the service CIDR. terraform-aws-eks always passes both.
    let nodesmith_passes_both = !options.is_empty();
    let module_passes_both = matches!(caller, BootstrapCaller::ToolWithOurArguments(_));
    let skips_lookup = nodesmith_passes_both || module_passes_both;

    if caller.is_nodesmith() && job.preset.cluster.is_ipv6() {
        options.extend(ipv6_options(job, skips_lookup));
    }
    if let Some(address) = quoted_dns_address(job, preset_dns, skips_lookup) {
        options.push(QuotedOption::new("--dns-cluster-ip", address));
    }
    options
}

/// Returns bootstrap.sh's options for the API server's endpoint and certificate, or no options if
/// both are unknown.
fn endpoint_options(job: &mut PlanningJob) -> Vec<QuotedOption> {
    // eksctl's helper script sets these shell variables on the node.
    if job.delivery.cluster_value_origin == ClusterValueOrigin::EksctlVariable {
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
/// not call the EKS API, in which case it needs the service CIDR to work out the DNS address.
fn ipv6_options(job: &mut PlanningJob, skips_lookup: bool) -> Vec<QuotedOption> {
    job.ledger
        .record_exported(Key::IpFamily, job.tool_key_names().call);
    let family = Text::from("ipv6").tagged_as_value_of(given_paths(job.preset, &[Key::IpFamily]));
    let mut options = vec![QuotedOption::new("--ip-family", family)];

    // Under eksctl the script is given the DNS address from `$CLUSTER_DNS`, and so needs no CIDR.
    let requires_cidr =
        skips_lookup && job.delivery.cluster_value_origin != ClusterValueOrigin::EksctlVariable;
    let service_cidr = if requires_cidr {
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
fn quoted_dns_address(
    job: &mut PlanningJob,
    preset_dns: Option<&str>,
    skips_lookup: bool,
) -> Option<Text> {
    if let Some(address) = preset_dns {
        let fields = job.plan.kubelet_sources.of_flag(CLUSTER_DNS);
        return Some(single_quoted(address.into()).tagged_as_value_of(fields));
    }

    if call_by_eks_or_tool_derives_dns_address(job, skips_lookup) {
        return None;
    }
    if job.delivery.cluster_value_origin == ClusterValueOrigin::EksctlVariable {
        // eksctl's helper script sets this shell variable on the node.
        return Some("\"$CLUSTER_DNS\"".into());
    }

    let address = job.optional_cluster_value(Hole::DnsAddress);
    // On IPv6 the script never guesses: it requires the service CIDR, which is passed separately.
    let script_would_guess = skips_lookup && !job.preset.cluster.is_ipv6();
    if address.is_none() && script_would_guess {
        job.warn_of_guessed_dns();
    }
    address.map(single_quoted)
}

/// Says whether a call of bootstrap.sh that EKS or a tool writes needs no DNS address from
/// nodesmith, because the script learns the service CIDR and derives the address from it. Returns
/// false if nodesmith writes the call. `skips_lookup` means that the script will not ask the EKS
/// API for the CIDR.
fn call_by_eks_or_tool_derives_dns_address(job: &PlanningJob, skips_lookup: bool) -> bool {
    if job.delivery.bootstrap_caller.is_nodesmith() {
        return false;
    }
    if skips_lookup {
        // terraform-aws-eks supplies the CIDR instead, but only AL2's script reads that value.
        return job.preset.os == Os::Al2;
    }
    true
}

/// Adds the bootstrap.sh options for the preset's local storage, Docker config and
/// `bootstrap-args`. `slot` names the part of the export that they go in.
pub fn add_preset_options(job: &mut PlanningJob, options: &mut Vec<QuotedOption>, slot: &str) {
    // Ubuntu does not support these two fields, which have already been reported there.
    if job.preset.os == Os::Al2 {
        options.extend(local_disks_option(job, slot));
        options.extend(docker_config_option(job, slot));
    }

    job.add_bootstrap_args(options, slot, |job, argument, path| {
        job.quote(&argument.value, path)
    });
}

/// Returns bootstrap.sh's `--local-disks` option, or `None` if the user data does not have to set
/// up the local disks. `slot` names the part of the export that the option goes in.
fn local_disks_option(job: &mut PlanningJob, slot: &str) -> Option<QuotedOption> {
    let storage = job.local_storage_for_node()?;
    let option = option_for_field(job, Key::LocalStorage, "--local-disks", storage.id(), slot);
    Some(option)
}

/// Returns bootstrap.sh's `--docker-config-json` option, or `None` if the preset has no Docker
/// config. If the node does not run Docker, this reports an error and returns `None`. `slot` names
/// the part of the export that the option goes in.
fn docker_config_option(job: &mut PlanningJob, slot: &str) -> Option<QuotedOption> {
    let config = job.preset.bootstrap.docker_config.as_ref()?;
    let may_run_docker = check_node_runs_docker(job);
    if !may_run_docker {
        return None;
    }

    // Escaping non-ASCII characters in JSON's own way saves encoding the whole option.
    let config = json::escape_non_ascii(&serde_json::Value::from(config.clone()).to_string());
    let option = option_for_field(
        job,
        Key::DockerConfigJson,
        "--docker-config-json",
        &config,
        slot,
    );
    Some(option)
}

/// Returns the bootstrap.sh option `name` with `value` shell-quoted, and records that the preset's
/// `field` is exported as that option, in the part of the export named `slot`.
fn option_for_field(
    job: &mut PlanningJob,
    field: Key,
    name: &str,
    value: &str,
    slot: &str,
) -> QuotedOption {
    job.ledger
        .record_exported(field, format!("{name} in {slot}"));
    let quoted = Text::from(job.quote(value, &field.path()));
    QuotedOption::new(name, quoted.tagged_as_value_of(vec![field.path()]))
}

/// Returns true if an AL2 node may run Docker, so that the preset's Docker config can apply.
/// Reports an error if it runs containerd, and a warning if the Kubernetes version is unknown.
fn check_node_runs_docker(job: &mut PlanningJob) -> bool {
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
        warn_that_docker_is_uncertain(job);
        return true;
    };

    if version.lacks_docker() {
        let reason = format!(
            "Kubernetes {version} nodes run containerd, so bootstrap.sh would ignore the Docker config"
        );
        refuse_docker_config(job, &reason);
        return false;
    }
    true
}

/// Warns that the Docker config may be ignored, since the Kubernetes version is unknown.
fn warn_that_docker_is_uncertain(job: &mut PlanningJob) {
    let message = format!(
        "the Kubernetes version is not set, and nodes newer than Kubernetes {} run containerd, which ignores the Docker config",
        Kubernetes::LAST_WITH_DOCKER
    );
    let finding =
        Finding::warning(Rule::VersionUnknown, message).help(Remedy::Set(Key::Kubernetes.path()));
    job.ledger.report(finding.at_key(Key::DockerConfigJson));
}

/// Reports an error at the preset's Docker config, and suggests the containerd config instead.
fn refuse_docker_config(job: &mut PlanningJob, reason: &str) {
    let instead = message!["use ", Key::ContainerdConfig];
    job.ledger.refuse(Key::DockerConfigJson, reason, instead);
}

/// Returns bootstrap.sh's `--kubelet-extra-args` option for `flags`, or `None` if there is nothing
/// to pass. Under eksctl it starts with `$KUBELET_EXTRA_ARGS`, which holds eksctl's own flags.
pub fn kubelet_extra_args(job: &mut PlanningJob, flags: &[Flag]) -> Option<QuotedOption> {
    let quoted_flags = job.quote(&text::join(flags, " "), &Key::KubeletArgs.path());
    let value = match (job.delivery.cluster_value_origin, flags) {
        (ClusterValueOrigin::EksctlVariable, []) => "\"$KUBELET_EXTRA_ARGS\"".to_owned(),
        (ClusterValueOrigin::EksctlVariable, _) => {
            format!("\"$KUBELET_EXTRA_ARGS \"{quoted_flags}")
        }
        (_, []) => return None,
        _ => quoted_flags,
    };

    let value = Text::from(value).tagged_as_value_of(job.plan.kubelet_sources.of_flags(flags));
    Some(QuotedOption::new("--kubelet-extra-args", value))
}
