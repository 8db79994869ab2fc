//! Windows: one PowerShell block, with the operator's text in files of its own.

use super::kubelet::Kubelet;
use super::{Caller, Hole, Job, Text, ValueOrigin, purposes, scaffolding, signature, tasks};
use crate::eks::kubelet::{CLUSTER_DNS, Flag};
use crate::eks::scaffolding::{EXCLUDED_SNAT_VARIABLE, SERVICE_CIDR_VARIABLE};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{KeyPath, message};
use crate::node::kubelet::Via;
use crate::preset::Key;
use crate::syntax::text;

/// Tells the waiting signal task if the script ends early, unless that is for a reboot.
const ON_FAILURE_SIGNAL: &str = r#"$bootstrapped = $true
} finally {
  if (-not $bootstrapped -and $LASTEXITCODE -ne 3010) { Set-Content "$nodesmith\post.ended" '' }
}
"#;

/// Parameters that the script also reads from a machine variable.
const BY_VARIABLE: [(&str, &str); 2] = [
    ("-ServiceCIDR", SERVICE_CIDR_VARIABLE),
    ("-ExcludedSnatCIDRs", EXCLUDED_SNAT_VARIABLE),
];

/// Parameters with their quoted values.
type Parameters = Vec<(String, Text)>;

pub fn plan(job: &mut Job, mut kubelet: Kubelet) {
    // The bootstrap rewrites the config file, so a flag is the only way in.
    for setting in &mut kubelet.settings {
        setting.via = Via::Flag;
    }
    let (files, mut sections) = tasks::stages(job);
    sections.push(job.shared_environment());
    match job.delivery.call {
        Caller::Theirs(_) => sections.push(without_a_call(job, kubelet)),
        Caller::WithOurArguments(_) => job.plan.call = words(parameters(job, kubelet), " "),
        Caller::OursLater => job.plan.call = invocation(job, kubelet),
        Caller::Ours => sections.push(invocation(job, kubelet)),
    }
    let mut body = Text::join(
        sections.into_iter().filter(|section| !section.is_empty()),
        "\n",
    );
    if job.signals() {
        let on_failure = scaffolding(ON_FAILURE_SIGNAL, "tells the signal of an early end");
        body = scaffolding("try {\n", purposes::SIGNALS)
            .then(body)
            .then(on_failure);
    }
    let script = Text::join(
        [files, body]
            .into_iter()
            .filter(|section| !section.is_empty()),
        "\n",
    );
    if !script.is_empty() {
        job.plan.script = signature().then(script);
    }
}

/// What can still be set when EKS or a tool writes the call.
fn without_a_call(job: &mut Job, kubelet: Kubelet) -> Text {
    let caller = job.delivery.call.caller().name();
    let refuse = |job: &mut Job, path: &KeyPath, what: &str| {
        let reason = format!(
            "{caller} writes the bootstrap call of these Windows nodes, and has no place for {what}"
        );
        let instead = message![
            "use the AMI mode ",
            AmiMode::Custom,
            " or ",
            AmiMode::SelfManaged,
            " with the target ",
            Target::Terraform
        ];
        job.ledger.refuse(path, reason, instead);
    };
    if let Some(field) = job.delivery.flags_field {
        (job.plan.fields.flags, _) = kubelet.split(Os::Windows, field, field, job.ledger);
    } else {
        for setting in &kubelet.settings {
            for source in &setting.sources {
                refuse(job, source, &setting.typed_name());
            }
        }
    }

    if let Some(source) = &job.preset.bootstrap.computed_flags {
        refuse(job, source, "flags that the node works out");
    }
    // Without it the node guesses the range, and pods of a cluster with a custom one have no DNS.
    let set = |variable: &str, value: Text| {
        value.between(
            &format!("[Environment]::SetEnvironmentVariable('{variable}', "),
            ", 'Machine')\n",
        )
    };
    let mut lines = job
        .optional(Hole::ServiceCidr)
        .map(|range| set(BY_VARIABLE[0].1, range.between("'", "'")))
        .unwrap_or_default();
    for (path, argument) in &job.preset.bootstrap.arguments {
        let Some((_, variable)) = BY_VARIABLE
            .iter()
            .find(|(option, _)| *option == argument.option)
        else {
            refuse(job, path, &argument.option);
            continue;
        };
        job.ledger.carried(
            path,
            format!(
                "the machine variable {variable}, set by {}",
                job.slots().script
            ),
        );
        let value = Text::from(job.quote(&argument.value, path));
        lines.push(set(variable, value.value_of(vec![path.clone()])));
    }
    lines.scaffolding("tells the bootstrap the service CIDR")
}

fn parameters(job: &mut Job, mut kubelet: Kubelet) -> Parameters {
    let place = job.slots().call;
    let from_eksctl = job.delivery.source == ValueOrigin::Eksctl;
    let quoted = |value: Text| value.between("'", "'");
    let mut parameters: Vec<(&str, Text)> = Vec::new();
    if from_eksctl {
        parameters.extend([
            ("-EKSClusterName", "$EKSClusterName".into()),
            ("-APIServerEndpoint", "$APIServerEndpoint".into()),
            ("-Base64ClusterCA", "$Base64ClusterCA".into()),
        ]);
    } else if job.delivery.call.is_ours() {
        parameters.push(("-EKSClusterName", quoted(job.required(Hole::ClusterName))));
        if let Some((endpoint, authority)) = job.endpoint_and_authority() {
            parameters.extend([
                ("-APIServerEndpoint", quoted(endpoint)),
                ("-Base64ClusterCA", quoted(authority)),
            ]);
        }
    }
    let derived = |job: &mut Job, hole, variable: &str| {
        if from_eksctl {
            Some(variable.into())
        } else {
            job.optional(hole).map(quoted)
        }
    };
    match derived(job, Hole::ServiceCidr, "$ServiceCIDR") {
        Some(range) => parameters.push(("-ServiceCIDR", range)),
        None => job.warn_of_guessed_dns(),
    }
    // The parameter takes one address. Several stay a kubelet flag.
    let is_single = kubelet
        .get(CLUSTER_DNS)
        .is_some_and(|dns| dns.items().count() == 1);
    let dns = match is_single.then(|| kubelet.take(CLUSTER_DNS)).flatten() {
        Some(dns) => {
            job.ledger
                .carried_setting(&dns, &format!("-DNSClusterIP in {place}"));
            Some(quoted(dns.value.into()).value_of(dns.sources))
        }
        None => derived(job, Hole::DnsAddress, "$DNSClusterIP"),
    };
    parameters.extend(dns.map(|address| ("-DNSClusterIP", address)));
    let (flags, _) = kubelet.split(Os::Windows, place, place, job.ledger);
    let mut sources = job.plan.sources.of_flags(&flags);
    sources.extend(job.preset.bootstrap.computed_flags.clone());
    let extra_args = extra_args(job, &flags).map(|value| Text::from(value).value_of(sources));
    parameters.extend(extra_args.map(|value| ("-KubeletExtraArgs", value)));

    let mut parameters = parameters
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    job.add_raw_arguments(&mut parameters, place, |job, argument, path| {
        let is_list = argument.option == "-ExcludedSnatCIDRs";
        text::join(
            argument
                .value
                .split(|c| is_list && c == ',')
                .map(|item| job.quote(item, path)),
            ",",
        )
    });
    parameters
}

fn extra_args(job: &mut Job, flags: &[Flag]) -> Option<String> {
    let theirs =
        (job.delivery.source == ValueOrigin::Eksctl).then(|| "$KubeletExtraArgs".to_owned());
    let ours =
        (!flags.is_empty()).then(|| job.quote(&text::join(flags, " "), &Key::KubeletArgs.path()));
    let computed = job
        .preset
        .bootstrap
        .computed_flags
        .as_ref()
        .map(|_| r#""$(Get-Content "$nodesmith\kubelet-flags")""#.to_owned());
    match [theirs, ours, computed]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .as_slice()
    {
        [] => None,
        [only] => Some(only.clone()),
        several => Some(format!("({} -join ' ')", several.join(", "))),
    }
}

fn words(parameters: Parameters, separator: &str) -> Text {
    Text::join(
        parameters
            .into_iter()
            .map(|(name, value)| value.between(&format!("{name} "), "")),
        separator,
    )
}

fn invocation(job: &mut Job, kubelet: Kubelet) -> Text {
    const NEXT_LINE: &str = " `\n  ";
    // Without the redirections its messages would miss the launch agent's log.
    words(parameters(job, kubelet), NEXT_LINE)
        .between(
            &format!("& \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\"{NEXT_LINE}"),
            &format!("{NEXT_LINE}3>&1 4>&1 5>&1 6>&1\n"),
        )
        .scaffolding(purposes::BOOTSTRAPS)
}
