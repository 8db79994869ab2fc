//! Plans a Windows node, whose user data is one PowerShell block. The block saves the operator's
//! text in separate files.

use super::arguments::{QuotedOption, join_options, single_quoted};
use super::hole::join_sections;
use super::kubelet::PresetKubeletSettings;
use super::{
    BootstrapCaller, ClusterValueOrigin, Hole, PlanningJob, Text, generated_by_comment,
    marked_as_boilerplate, purposes, tasks,
};
use crate::eks::bootstrap::OptionValue;
use crate::eks::kubelet::{CLUSTER_DNS, Flag};
use crate::eks::scaffolding::{EXCLUDED_SNAT_VARIABLE, SERVICE_CIDR_VARIABLE};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{KeyPath, message};
use crate::node::kubelet::Via;
use crate::preset::Key;
use crate::syntax::text;

/// These lines tell the waiting signal task if the script ends early, unless that is for a reboot.
const ON_FAILURE_SIGNAL: &str = r#"$bootstrapped = $true
} finally {
  if (-not $bootstrapped -and $LASTEXITCODE -ne 3010) { Set-Content "$nodesmith\post.ended" '' }
}
"#;

/// Plans a Windows node: a PowerShell script that runs the operator's commands, and gets the
/// preset's settings to `Start-EKSBootstrap.ps1`.
pub fn plan(job: &mut PlanningJob, mut kubelet: PresetKubeletSettings) {
    // The bootstrap script rewrites the kubelet's config file, so every setting has to be a flag.
    for setting in &mut kubelet.settings {
        setting.via = Via::Flag;
    }

    let save_files = tasks::save_files(job);
    let mut sections = tasks::sections_that_start_stages(job);
    sections.push(job.proxy_and_ca_variable_lines());
    sections.push(deliver_to_bootstrap(job, kubelet));

    let mut body = join_sections(sections);
    if job.signals_cloudformation() {
        body = with_cloudformation_failure_signal(body);
    }

    let script = join_sections([save_files, body]);
    // With `commands.plain` the user data has no comment that names nodesmith.
    let needs_signature = !script.is_empty() && !job.preset.commands.is_plain;
    job.plan.script = if needs_signature {
        generated_by_comment().then(script)
    } else {
        script
    };
}

/// Gets the preset's settings to `Start-EKSBootstrap.ps1`, in a way that depends on who calls it.
/// Returns the lines to append to nodesmith's main script. A separate bootstrap script, or
/// arguments for the tool's own call, are stored in `job.plan.bootstrap_call`.
fn deliver_to_bootstrap(job: &mut PlanningJob, kubelet: PresetKubeletSettings) -> Text {
    match job.delivery.bootstrap_caller {
        BootstrapCaller::OurScript => call_bootstrap(job, kubelet),
        BootstrapCaller::OurSecondScript => {
            job.plan.bootstrap_call = call_bootstrap(job, kubelet);
            Text::default()
        }
        BootstrapCaller::ToolWithOurArguments(_) => {
            job.plan.bootstrap_call = join_options(bootstrap_parameters(job, kubelet), " ");
            Text::default()
        }
        BootstrapCaller::EksOrTool(_) => {
            pass_flags_to_tool(job, kubelet);
            set_machine_variables(job)
        }
    }
}

/// Wraps the PowerShell `body` in try/finally, so that CloudFormation hears at once if it fails.
fn with_cloudformation_failure_signal(body: Text) -> Text {
    let on_failure = marked_as_boilerplate(ON_FAILURE_SIGNAL, "Failure signal if the script stops");
    marked_as_boilerplate("try {\n", purposes::SIGNALS)
        .then(body)
        .then(on_failure)
}

/// Handles the kubelet's settings on Windows when EKS or a tool writes the bootstrap call. They go
/// in the tool's key for kubelet flags, or are reported as errors if it has none.
fn pass_flags_to_tool(job: &mut PlanningJob, kubelet: PresetKubeletSettings) {
    if let Some(tool_key) = job.delivery.flags_field {
        job.plan.tool_settings.flags = into_flags(job, kubelet, tool_key);
    } else {
        for setting in &kubelet.settings {
            for source in &setting.sources {
                refuse_unpassable_setting(job, source, &setting.name_as_written());
            }
        }
    }

    if let Some(source) = &job.preset.bootstrap.field_needing_boot_time_flags {
        refuse_unpassable_setting(job, source, "kubelet flags that are computed on the node");
    }
}

/// Returns the PowerShell that passes parameters to `Start-EKSBootstrap.ps1` through machine-wide
/// environment variables, for when EKS or a tool writes the call. Only two parameters can be passed
/// that way, so any other in `bootstrap-args` is an error.
fn set_machine_variables(job: &mut PlanningJob) -> Text {
    let mut lines = Text::default();
    // Without the CIDR the node guesses it, and pods of a cluster with a custom one have no DNS.
    if let Some(cidr) = job.optional_cluster_value(Hole::ServiceCidr) {
        lines.push(set_machine_variable(
            SERVICE_CIDR_VARIABLE,
            single_quoted(cidr),
        ));
    }

    for (path, argument) in &job.preset.bootstrap.arguments {
        let variable = match argument.option.as_str() {
            "-ServiceCIDR" => SERVICE_CIDR_VARIABLE,
            "-ExcludedSnatCIDRs" => EXCLUDED_SNAT_VARIABLE,
            option => {
                refuse_unpassable_setting(job, path, option);
                continue;
            }
        };

        let destination = format!(
            "the machine variable {variable}, set by {}",
            job.tool_key_names().script
        );
        job.ledger.record_exported(path, destination);
        let value =
            Text::from(job.quote(&argument.value, path)).tagged_as_value_of(vec![path.clone()]);
        lines.push(set_machine_variable(variable, value));
    }
    lines.tagged_as_scaffolding("Service CIDR for the bootstrap script")
}

/// Returns the PowerShell line that sets the environment variable `name` for the whole machine.
fn set_machine_variable(name: &str, quoted_value: Text) -> Text {
    quoted_value.between(
        &format!("[Environment]::SetEnvironmentVariable('{name}', "),
        ", 'Machine')\n",
    )
}

/// Reports an error at the preset field `path`: `setting` has to be an argument of the Windows
/// bootstrap script, but EKS or the tool writes that call.
fn refuse_unpassable_setting(job: &mut PlanningJob, path: &KeyPath, setting: &str) {
    let caller = job.delivery.bootstrap_caller.actor().name();
    let reason = format!(
        "{caller} calls the bootstrap script of these Windows nodes itself, and offers no way to pass {setting}"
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
}

/// Writes the command that calls `Start-EKSBootstrap.ps1`.
fn call_bootstrap(job: &mut PlanningJob, kubelet: PresetKubeletSettings) -> Text {
    const NEXT_LINE: &str = " `\n  ";

    let program =
        format!("& \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\"{NEXT_LINE}");
    // Streams 3 to 6 are PowerShell's warning, verbose, debug and information messages. They would
    // miss the launch agent's log unless they were redirected to the normal output.
    let redirections = format!("{NEXT_LINE}3>&1 4>&1 5>&1 6>&1\n");
    join_options(bootstrap_parameters(job, kubelet), NEXT_LINE)
        .between(&program, &redirections)
        .tagged_as_scaffolding(purposes::BOOTSTRAPS)
}

/// Returns the parameters for `Start-EKSBootstrap.ps1`.
fn bootstrap_parameters(
    job: &mut PlanningJob,
    mut kubelet: PresetKubeletSettings,
) -> Vec<QuotedOption> {
    // `slot` names the part of the export that holds the parameters, to tell the operator.
    let slot = job.tool_key_names().call;
    let mut parameters = cluster_parameters(job);

    match quoted_cluster_value(job, Hole::ServiceCidr, "$ServiceCIDR") {
        Some(cidr) => parameters.push(QuotedOption::new("-ServiceCIDR", cidr)),
        None => job.warn_of_guessed_dns(),
    }
    if let Some(address) = take_dns_address(job, &mut kubelet, slot) {
        parameters.push(QuotedOption::new("-DNSClusterIP", address));
    }
    parameters.extend(kubelet_parameter(job, kubelet, slot));
    job.add_bootstrap_args(&mut parameters, slot, quote_argument);
    parameters
}

/// Converts the kubelet's settings to flags, and records that they go in the part of the export
/// named `slot`. A setting that cannot be a flag is reported as an error.
fn into_flags(job: &mut PlanningJob, kubelet: PresetKubeletSettings, slot: &str) -> Vec<Flag> {
    // The Windows bootstrap rewrites the kubelet's config file, so no setting is ever put there.
    let (flags, _empty_config) = kubelet.into_flags_and_config(Os::Windows, slot, slot, job.ledger);
    flags
}

/// Returns the `-KubeletExtraArgs` parameter for the kubelet's settings, or `None` if there are no
/// flags to pass. `slot` names the part of the export that it goes in.
fn kubelet_parameter(
    job: &mut PlanningJob,
    kubelet: PresetKubeletSettings,
    slot: &str,
) -> Option<QuotedOption> {
    let flags = into_flags(job, kubelet, slot);
    let expression = kubelet_extra_args(job, &flags)?;

    // The wizard's preview links the value to the preset fields that it came from.
    let mut fields = job.plan.kubelet_sources.of_flags(&flags);
    fields.extend(job.preset.bootstrap.field_needing_boot_time_flags.clone());
    let value = Text::from(expression).tagged_as_value_of(fields);
    Some(QuotedOption::new("-KubeletExtraArgs", value))
}

/// Returns the parameters for the cluster's name, endpoint and certificate, unless the tool passes
/// them.
fn cluster_parameters(job: &mut PlanningJob) -> Vec<QuotedOption> {
    // eksctl sets these PowerShell variables before it runs nodesmith's call.
    if job.delivery.cluster_value_origin == ClusterValueOrigin::EksctlVariable {
        return vec![
            QuotedOption::new("-EKSClusterName", "$EKSClusterName"),
            QuotedOption::new("-APIServerEndpoint", "$APIServerEndpoint"),
            QuotedOption::new("-Base64ClusterCA", "$Base64ClusterCA"),
        ];
    }
    if !job.delivery.bootstrap_caller.is_nodesmith() {
        return Vec::new();
    }

    let name = job.required_cluster_value(Hole::ClusterName);
    let mut parameters = vec![QuotedOption::new("-EKSClusterName", single_quoted(name))];
    if let Some((endpoint, authority)) = job.endpoint_and_authority() {
        parameters.push(QuotedOption::new(
            "-APIServerEndpoint",
            single_quoted(endpoint),
        ));
        parameters.push(QuotedOption::new(
            "-Base64ClusterCA",
            single_quoted(authority),
        ));
    }
    parameters
}

/// Returns a cluster detail, such as the service CIDR, as one PowerShell word, or `None` if it is
/// unknown. Under eksctl the word is `eksctl_variable`, a variable that eksctl sets on the node.
fn quoted_cluster_value(job: &mut PlanningJob, hole: Hole, eksctl_variable: &str) -> Option<Text> {
    if job.delivery.cluster_value_origin == ClusterValueOrigin::EksctlVariable {
        return Some(eksctl_variable.into());
    }
    job.optional_cluster_value(hole).map(single_quoted)
}

/// Returns the value for `Start-EKSBootstrap.ps1 -DNSClusterIP`, or `None` if it is unknown. If the
/// preset sets exactly one DNS address, it is removed from `kubelet` and returned. Otherwise the
/// cluster's default is returned, and a list of several addresses stays a kubelet flag.
fn take_dns_address(
    job: &mut PlanningJob,
    kubelet: &mut PresetKubeletSettings,
    slot: &str,
) -> Option<Text> {
    let has_one_address = kubelet
        .get(CLUSTER_DNS)
        .is_some_and(|setting| setting.items().count() == 1);
    if !has_one_address {
        return quoted_cluster_value(job, Hole::DnsAddress, "$DNSClusterIP");
    }

    let setting = kubelet.take(CLUSTER_DNS)?;
    job.ledger
        .record_setting_destination(&setting, &format!("-DNSClusterIP in {slot}"));
    Some(single_quoted(setting.flag_value.into()).tagged_as_value_of(setting.sources))
}

/// Returns the PowerShell expression for `-KubeletExtraArgs`. It joins eksctl's own flags, `flags`,
/// and any flags that the node computes at boot and saves in a file. Returns `None` if there are
/// none.
fn kubelet_extra_args(job: &mut PlanningJob, flags: &[Flag]) -> Option<String> {
    let mut expressions = Vec::new();
    if job.delivery.cluster_value_origin == ClusterValueOrigin::EksctlVariable {
        // eksctl puts its own flags in this variable before it runs nodesmith's call.
        expressions.push("$KubeletExtraArgs".to_owned());
    }
    if !flags.is_empty() {
        expressions.push(job.quote(&text::join(flags, " "), &Key::KubeletArgs.path()));
    }
    if job.preset.bootstrap.field_needing_boot_time_flags.is_some() {
        // The user data keeps the path of nodesmith's folder in `$nodesmith`.
        let flags_from_file = r#""$(Get-Content "$nodesmith\kubelet-flags")""#;
        expressions.push(flags_from_file.to_owned());
    }

    match expressions.as_slice() {
        [] => None,
        [only] => Some(only.clone()),
        several => Some(format!("({} -join ' ')", several.join(", "))),
    }
}

/// Quotes the value of one of the preset's `bootstrap-args` for PowerShell. For the one parameter
/// that takes an array, each comma-separated item is quoted separately. Findings point at `path`.
fn quote_argument(job: &mut PlanningJob, argument: &OptionValue, path: &KeyPath) -> String {
    let takes_an_array = argument.option == "-ExcludedSnatCIDRs";
    if !takes_an_array {
        return job.quote(&argument.value, path);
    }

    let cidrs = argument.value.split(',').map(|cidr| job.quote(cidr, path));
    text::join(cidrs, ",")
}
