//! Windows: one PowerShell block, with the operator's text in files of its own.

use super::kubelet::Kubelet;
use super::stages::Variable;
use super::{CLUSTER_DNS, Call, Hole, Job, SIGNATURE, Source, Text};
use crate::eks::Os;
use crate::eks::bootstrap::Argument;
use crate::eks::kubelet::Flag;
use crate::finding::KeyPath;
use crate::preset::{JoinTest, Key, Stage};
use crate::syntax::powershell::{self, DECODE_AFTER, DECODE_BEFORE};
use crate::syntax::text;

const RUN: &str = include_str!("templates/run.ps1");
const AFTER_JOIN: &str = include_str!("templates/after-join.ps1");
const WAIT_FOR_NODE: &str = include_str!("templates/wait-for-node.ps1");
const TASK: &str = include_str!("templates/task.ps1");

/// Parameters that the script also reads from a machine variable.
const BY_VARIABLE: [(&str, &str); 2] =
    [("-ServiceCIDR", "SERVICE_IPV4_CIDR"), ("-ExcludedSnatCIDRs", "EXCLUDED_SNAT_CIDRS")];

/// Parameters with their quoted values.
type Parameters = Vec<(String, Text)>;

pub fn plan(job: &mut Job, mut kubelet: Kubelet) {
    // The bootstrap rewrites the config file, so a flag is the only way in.
    kubelet.settings.iter_mut().for_each(|setting| setting.as_flag = true);
    let mut sections = stages(job);
    match job.delivery.call {
        Call::Theirs(_) => sections.push(without_a_call(job, kubelet)),
        Call::WithOurArguments(_) => job.plan.call = words(parameters(job, kubelet), " "),
        Call::OursLater => job.plan.call = invocation(job, kubelet),
        Call::Ours => sections.push(invocation(job, kubelet)),
    }
    sections.retain(|section| !section.is_empty());
    if !sections.is_empty() {
        job.plan.script = Text::from(format!("# {SIGNATURE}.\n")).then(Text::join(sections, "\n"));
    }
}

fn stages(job: &mut Job) -> Vec<Text> {
    let commands = &job.preset.commands;
    if commands.scripts.is_empty() {
        return Vec::new();
    }
    // Unlike ProgramData, only administrators can write there.
    let mut files = "$nodesmith = (New-Item -Force -ItemType Directory \"$env:ProgramFiles\\nodesmith\").FullName\n".to_owned();
    for (stage, script) in &commands.scripts {
        files += &job.write_file(&format!("$nodesmith\\{stage}.ps1"), script, &stage.key().path());
    }
    let limit =
        |stage| commands.limit(stage).map(|seconds| format!(" {seconds}")).unwrap_or_default();
    let run = |stage| {
        format!(
            "powershell.exe -NoProfile -ExecutionPolicy Bypass -File \"$nodesmith\\run.ps1\" {stage}{}\n",
            limit(stage)
        )
    };
    let task = |stage: Stage, file, arguments: &str| {
        text::fill(TASK, &[("STAGE", stage.id()), ("FILE", file), ("ARGUMENTS", arguments)])
    };
    let start = |&stage: &Stage| match stage {
        // 3010 is how a script asks the launch agent for a reboot.
        Stage::Pre if commands.stops() => {
            run(stage) + "if ($LASTEXITCODE) { exit $LASTEXITCODE }\n"
        }
        Stage::Pre => run(stage) + "if ($LASTEXITCODE -eq 3010) { exit 3010 }\n",
        Stage::EveryBoot => {
            task(stage, "run.ps1", &format!(" {stage}{}", limit(stage))) + &run(stage)
        }
        Stage::Post => {
            let limits = [commands.join_limit(), commands.limit(stage).unwrap_or(0)]
                .map(|seconds| seconds.to_string());
            let after_join =
                text::fill(AFTER_JOIN, &[("JOIN_LIMIT", &limits[0]), ("LIMIT", &limits[1])]);
            powershell::write_file(
                "$nodesmith\\wait-for-node.ps1",
                &wait_for_node(commands.post_waits_for),
            ) + &powershell::write_file("$nodesmith\\after-join.ps1", &after_join)
                + &task(stage, "after-join.ps1", "")
                + "Start-ScheduledTask -TaskName nodesmith-post\n"
        }
    };
    let mut sections = vec![
        Text::from(files)
            .then(runner(job).between("Set-Content \"$nodesmith\\run.ps1\" @'\n", "'@\n")),
    ];
    sections.extend(commands.scripts.keys().map(start).map(Text::from));
    sections
}

fn runner(job: &mut Job) -> Text {
    let invocation = if job.preset.commands.stops() {
        "-Command `\"`$ErrorActionPreference = 'Stop'; & '$file.ps1'; exit `$LASTEXITCODE`\""
    } else {
        "-File `\"$file.ps1`\""
    };
    let mut environment = Text::default();
    for (name, variable) in job.variables() {
        let value = match variable {
            Variable::Quoted(value) => value.into(),
            Variable::Base64(value) => value.between(DECODE_BEFORE, DECODE_AFTER),
            Variable::Parameter(path) => {
                format!("(Get-SSMParameter -Name '{path}' -WithDecryption $true).Value").into()
            }
        };
        environment.push(value.between(&format!("    $env:{name} = "), "\n"));
    }
    if !environment.is_empty() {
        environment = environment.between("  if ($Stage -ne 'wait-for-node') {\n", "  }\n");
    }
    Text::splice(
        &text::fill(RUN, &[("INVOCATION", invocation)]),
        &[("#@ENVIRONMENT@\n", environment)],
    )
}

fn wait_for_node(test: JoinTest) -> String {
    let filter = match test {
        JoinTest::Registered => "",
        JoinTest::Ready => {
            " -and (($node | Out-String | ConvertFrom-Json).status.conditions | Where-Object { $_.type -eq 'Ready' -and $_.status -eq 'True' })"
        }
    };
    text::fill(WAIT_FOR_NODE, &[("FILTER", filter)])
}

/// What can still be set when EKS or a tool writes the call.
fn without_a_call(job: &mut Job, kubelet: Kubelet) -> Text {
    let caller = job.delivery.call.caller().name();
    let refuse = |job: &mut Job, path: &KeyPath, what: &str| {
        let reason = format!(
            "{caller} writes the bootstrap call of these Windows nodes, and has no place for {what}"
        );
        job.ledger.refuse(
            path,
            reason,
            "use the AMI mode `custom` or `self-managed` with the target terraform",
        );
    };
    if let Some(field) = job.delivery.flags_field {
        (job.plan.fields.flags, _) = kubelet.split(Os::Windows, field, field, job.ledger);
    } else {
        for setting in &kubelet.settings {
            setting.sources.iter().for_each(|source| refuse(job, source, &setting.name()));
        }
    }

    let known_range = job.preset.cluster.service_cidr.map(|range| {
        (
            Key::ServiceCidr.path(),
            Argument { option: "-ServiceCIDR".to_owned(), value: range.to_string() },
        )
    });
    let mut lines = String::new();
    for (path, argument) in job.preset.bootstrap.arguments.iter().chain(&known_range) {
        let Some((_, variable)) = BY_VARIABLE.iter().find(|(option, _)| *option == argument.option)
        else {
            refuse(job, path, &argument.option);
            continue;
        };
        job.ledger.carried(
            path,
            format!("the machine variable {variable}, set by {}", job.slots().script),
        );
        lines += &format!(
            "[Environment]::SetEnvironmentVariable('{variable}', {}, 'Machine')\n",
            job.quote(&argument.value, path)
        );
    }
    lines.into()
}

fn parameters(job: &mut Job, mut kubelet: Kubelet) -> Parameters {
    let place = job.slots().call;
    let from_eksctl = job.delivery.source == Source::Eksctl;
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
        if from_eksctl { Some(variable.into()) } else { job.optional(hole).map(quoted) }
    };
    match derived(job, Hole::ServiceCidr, "$ServiceCIDR") {
        Some(range) => parameters.push(("-ServiceCIDR", range)),
        None => job.warn_of_guessed_dns(),
    }
    // The parameter takes one address. Several stay a kubelet flag.
    let is_single = kubelet
        .get(CLUSTER_DNS)
        .is_some_and(|dns| dns.value.as_array().is_some_and(|list| list.len() == 1));
    let dns = match is_single.then(|| kubelet.take(CLUSTER_DNS)).flatten() {
        Some(dns) => {
            dns.carried(&format!("-DNSClusterIP in {place}"), job.ledger);
            Some(quoted(dns.names.shape.spell(&dns.value).into()))
        }
        None => derived(job, Hole::DnsAddress, "$DNSClusterIP"),
    };
    parameters.extend(dns.map(|address| ("-DNSClusterIP", address)));
    let (flags, _) = kubelet.split(Os::Windows, place, place, job.ledger);
    parameters.extend(extra_args(job, &flags).map(|value| ("-KubeletExtraArgs", value.into())));

    let mut parameters =
        parameters.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    job.add_raw_arguments(&mut parameters, place, |job, argument, path| {
        let is_list = argument.option == "-ExcludedSnatCIDRs";
        text::join(
            argument.value.split(|c| is_list && c == ',').map(|item| job.quote(item, path)),
            ",",
        )
    });
    parameters
}

fn extra_args(job: &mut Job, flags: &[Flag]) -> Option<String> {
    let ours = job.quote(&text::join(flags, " "), &Key::KubeletArgs.path());
    match (job.delivery.source, flags) {
        (Source::Eksctl, []) => Some("$KubeletExtraArgs".to_owned()),
        (Source::Eksctl, _) => Some(format!("(\"$KubeletExtraArgs \" + {ours})")),
        (_, []) => None,
        _ => Some(ours),
    }
}

fn words(parameters: Parameters, separator: &str) -> Text {
    Text::join(
        parameters.into_iter().map(|(name, value)| value.between(&format!("{name} "), "")),
        separator,
    )
}

fn invocation(job: &mut Job, kubelet: Kubelet) -> Text {
    const NEXT_LINE: &str = " `\n  ";
    // Without the redirections its messages would miss the launch agent's log.
    words(parameters(job, kubelet), NEXT_LINE).between(
        &format!("& \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\"{NEXT_LINE}"),
        &format!("{NEXT_LINE}3>&1 4>&1 5>&1 6>&1\n"),
    )
}
