//! Plans an AL2 or Ubuntu node, where everything goes through `/etc/eks/bootstrap.sh`, whoever
//! calls it.
//!
//! `options` works out the script's options, and this file gets them to the script: in a call of
//! ours, in a tool's call, or by editing the script on the node. `configs` merges in the settings
//! that have no option.

mod configs;
mod options;

use super::arguments::{QuotedOption, join_options};
use super::hole::without_holes;
use super::kubelet::PresetKubeletSettings;
use super::{
    BootstrapCaller, ClusterValueOrigin, Hole, PlanningJob, Text, cloud_init, plain, purposes,
    systemd,
};
use crate::eks::kubelet::{CLUSTER_DNS, Flag, MAX_PODS};
use crate::eks::scaffolding::{ADD_ARGUMENTS, FOLDER, KUBELET_FLAGS, PREAMBLE};
use crate::eks::{Os, Target};
use crate::finding::Remedy;
use crate::node::kubelet::Via;
use crate::preset::Key;
use crate::syntax::json::Table;
use crate::syntax::template::{Packing, TextOrigin};
use crate::syntax::{shell, text};
use configs::{merge_containerd_config, merge_kubelet_config};
use options::{add_preset_options, cluster_options, kubelet_extra_args};

const ADD_FLAGS: &str = include_str!("templates/add-kubelet-flags.sh");
/// These lines load eksctl's helper script, which sets variables such as `$CLUSTER_NAME`.
const LOAD_EKSCTL_VARIABLES: &str =
    "# shellcheck source=/dev/null\nsource /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh\n";

/// Plans an AL2 or Ubuntu node: a script that runs the operator's commands, and gets the preset's
/// settings to `/etc/eks/bootstrap.sh`.
pub fn plan(job: &mut PlanningJob, mut kubelet: PresetKubeletSettings) {
    cloud_init::add_extra_parts(job);

    // `slot` names the part of the export that holds the options, to tell the operator.
    let slot = if must_edit_bootstrap_sh(job) {
        job.tool_key_names().script
    } else {
        job.tool_key_names().call
    };
    let dns_address = take_dns_address(job, &mut kubelet, slot);
    let mut options = cluster_options(job, dns_address.as_deref());
    // `--use-max-pods false` stops bootstrap.sh from working out a max-pods value of its own. The
    // preset's value is a kubelet flag and wins anyway, so the option is left out if passing it
    // would mean editing the script.
    if kubelet.get(MAX_PODS).is_some() && !must_edit_bootstrap_sh(job) {
        options.push(QuotedOption::new("--use-max-pods", "false"));
    }
    add_preset_options(job, &mut options, slot);
    let (flags, config) = flags_and_config_for_script(job, kubelet, slot);

    let sections = vec![
        merge_kubelet_config(job, &config),
        merge_containerd_config(job),
        deliver_options(job, options, &flags, dns_address),
    ];
    job.plan.script = systemd::script(job, sections);
}

/// Says whether the preset's options get in by editing `bootstrap.sh` on the node. That is needed
/// when EKS or a tool writes the call, and takes no arguments from nodesmith.
fn must_edit_bootstrap_sh(job: &PlanningJob) -> bool {
    matches!(job.delivery.bootstrap_caller, BootstrapCaller::EksOrTool(_))
}

/// Divides the kubelet's settings into the flags and the config keys that nodesmith's script has to
/// apply. `slot` names the part of the export that holds the options of `bootstrap.sh`.
fn flags_and_config_for_script(
    job: &mut PlanningJob,
    mut kubelet: PresetKubeletSettings,
    slot: &'static str,
) -> (Vec<Flag>, Table) {
    let os = job.preset.os;
    force_flags_where_config_would_lose(&mut kubelet, os);

    // These two names only tell the operator where in the export each setting went.
    let flags_slot = job.delivery.flags_field.unwrap_or(slot);
    let config_slot = job.tool_key_names().script;
    let (mut flags, config) =
        kubelet.into_flags_and_config(os, flags_slot, config_slot, job.ledger);

    // The tool has a key for kubelet flags, so they go there and not in our script.
    if job.delivery.flags_field.is_some() {
        job.plan.tool_settings.flags = std::mem::take(&mut flags);
    }
    (flags, config)
}

/// Gets `options` and the kubelet's `flags` to `bootstrap.sh`, in a way that depends on who calls
/// it. Returns the lines to append to nodesmith's main script. A separate bootstrap script, or
/// arguments for the tool's own call, are stored in `job.plan.bootstrap_call`.
fn deliver_options(
    job: &mut PlanningJob,
    mut options: Vec<QuotedOption>,
    flags: &[Flag],
    dns_address: Option<String>,
) -> Text {
    let dns_to_restore = overwritten_dns_address(job, dns_address);

    match job.delivery.bootstrap_caller {
        BootstrapCaller::OurScript => call_bootstrap(job, options, flags, dns_to_restore),
        BootstrapCaller::OurSecondScript => {
            let call = call_bootstrap(job, options, flags, dns_to_restore);
            job.plan.bootstrap_call = script_header(job).then(call);
            Text::default()
        }
        // If EKS or a tool makes the call, nodesmith cannot restore the address after it.
        BootstrapCaller::ToolWithOurArguments(_) | BootstrapCaller::EksOrTool(_)
            if dns_to_restore.is_some() =>
        {
            refuse_overwritten_dns_address(job);
            Text::default()
        }
        // The tool's call runs in the same shell as our script, so it inherits the proxy and CA
        // variables that are returned here.
        BootstrapCaller::ToolWithOurArguments(_) => {
            options.extend(kubelet_extra_args(job, flags));
            job.plan.bootstrap_call = join_options(options, " ");
            job.proxy_and_ca_variable_lines()
        }
        BootstrapCaller::EksOrTool(_) => patch_bootstrap(job, options, flags),
    }
}

/// Returns the preset's `dns_address` if `bootstrap.sh` would overwrite it, as Ubuntu's does on an
/// IPv6 cluster. The address then has to be set again after the call.
fn overwritten_dns_address(job: &PlanningJob, dns_address: Option<String>) -> Option<String> {
    if job.preset.os == Os::Ubuntu && job.preset.cluster.is_ipv6() {
        dns_address
    } else {
        None
    }
}

/// Reports that Ubuntu's `bootstrap.sh` would overwrite the preset's DNS address, in a call after
/// which nodesmith cannot run anything.
fn refuse_overwritten_dns_address(job: &mut PlanningJob) {
    let reason = "this DNS address would be lost: the tool that you export to calls Ubuntu's bootstrap.sh, which overwrites the address on an IPv6 cluster";
    let instead = Remedy::export_to([Target::Terraform]);
    job.ledger.refuse(Key::ClusterDnsIp, reason, instead);
}

/// Returns the first lines of a bash script that nodesmith writes. With `commands.plain` that is
/// only the shebang.
fn script_header(job: &PlanningJob) -> Text {
    if job.preset.commands.is_plain {
        plain::header()
    } else {
        systemd::header()
    }
}

/// Removes the cluster DNS address from the kubelet's settings and returns it, to be passed as
/// bootstrap.sh's `--dns-cluster-ip`. Returns `None` if there is no address, or if it stays a
/// kubelet flag. `slot` names the part of the export that the option goes in.
fn take_dns_address(
    job: &mut PlanningJob,
    kubelet: &mut PresetKubeletSettings,
    slot: &str,
) -> Option<String> {
    // When nodesmith edits the script in place of calling it, the kubelet flags that it adds come
    // last and so win. That works only on AL2: Ubuntu's script passes a DNS flag too, and a second
    // one would add to its addresses instead of replacing them.
    let stays_a_kubelet_flag = must_edit_bootstrap_sh(job) && job.preset.os == Os::Al2;
    if stays_a_kubelet_flag {
        return None;
    }

    let setting = kubelet.take(CLUSTER_DNS)?;
    job.ledger
        .record_setting_destination(&setting, &format!("--dns-cluster-ip in {slot}"));
    Some(setting.flag_value)
}

/// Forces some kubelet settings, such as max pods, to be passed as flags. The AMI or EKS passes
/// those as flags too, which would override a value in the kubelet's config file.
fn force_flags_where_config_would_lose(kubelet: &mut PresetKubeletSettings, os: Os) {
    let contested_flags: &[_] = if os == Os::Ubuntu {
        // Ubuntu's DNS address is not listed, because it becomes an option of bootstrap.sh.
        &[MAX_PODS, "cluster-domain", "cgroup-driver", "feature-gates"]
    } else {
        &[MAX_PODS, CLUSTER_DNS]
    };
    for setting in &mut kubelet.settings {
        if contested_flags
            .iter()
            .any(|flag| setting.has_flag_name(flag))
        {
            setting.via = Via::Flag;
        }
    }
}

/// Writes the command that calls `bootstrap.sh` with `options` and the kubelet's `flags`.
/// `dns_to_restore` is a DNS address that `bootstrap.sh` overwrites, and is set again after the
/// call.
fn call_bootstrap(
    job: &mut PlanningJob,
    mut options: Vec<QuotedOption>,
    flags: &[Flag],
    dns_to_restore: Option<String>,
) -> Text {
    const NEXT_LINE: &str = " \\\n  ";

    let mut command = start_of_the_call(job);
    options.extend(kubelet_extra_args(job, flags));
    if !options.is_empty() {
        command.push(join_options(options, NEXT_LINE).between(NEXT_LINE, ""));
    }

    let mut lines = job.proxy_and_ca_variable_lines().then(command).then("\n");
    if let Some(address) = dns_to_restore {
        lines.push(format!(
            "# With IPv6 the script overrides the DNS address.\n\
             snap set kubelet-eks cluster-dns={address}\n\
             snap restart kubelet-eks\n"
        ));
    }
    lines.tagged_as_scaffolding(purposes::BOOTSTRAPS)
}

/// Returns the call of `bootstrap.sh` up to the cluster's name. The name goes before the options,
/// since the script treats any unknown argument as the name.
fn start_of_the_call(job: &mut PlanningJob) -> Text {
    if job.delivery.cluster_value_origin == ClusterValueOrigin::EksctlVariable {
        Text::from(format!(
            "{LOAD_EKSCTL_VARIABLES}/etc/eks/bootstrap.sh \"$CLUSTER_NAME\""
        ))
    } else {
        job.required_cluster_value(Hole::ClusterName)
            .between("/etc/eks/bootstrap.sh '", "'")
    }
}

/// Returns shell commands that edit `bootstrap.sh` on the node before EKS or a tool calls it. The
/// edited script appends `options` and the kubelet's `flags` to that call's own, so they win. The
/// text is empty if there is nothing to add.
fn patch_bootstrap(job: &mut PlanningJob, options: Vec<QuotedOption>, flags: &[Flag]) -> Text {
    const CAPTION: &str = "Your options for bootstrap.sh";
    let add_flags = patch_kubelet_flags(job, flags, CAPTION);
    let patch = add_flags.then(patch_environment_and_options(job, options, CAPTION));
    if patch.is_empty() {
        return patch;
    }
    let caller = job.delivery.bootstrap_caller.actor().name();
    let start = format!(
        "# {caller} calls bootstrap.sh after this script. Ours follow its arguments, and so win.\n\
         mkdir -p {FOLDER}\n"
    );
    patch.between(&start, "").tagged_as_scaffolding(CAPTION)
}

/// Returns shell commands that save the kubelet's `flags` in a file, and edit `bootstrap.sh` to add
/// them. The text is empty if there are no flags. `caption` labels it in the wizard's preview.
fn patch_kubelet_flags(job: &mut PlanningJob, flags: &[Flag], caption: &str) -> Text {
    if flags.is_empty() {
        return Text::default();
    }

    let line = Text::from(text::join(flags, " ") + "\n");
    let line = line.tagged_as_value_of(job.plan.kubelet_sources.of_flags(flags));
    let path = format!("{FOLDER}/{KUBELET_FLAGS}");
    let save_flags = job.command_to_write_file(&path, line, &Key::KubeletArgs.path(), caption);
    // The template's first line is only for shellcheck.
    let edit_script = text::fill(shell::without_first_line(ADD_FLAGS), &[("FOLDER", FOLDER)]);
    save_flags.then(edit_script)
}

/// Returns shell commands that insert a preamble after the first line of `bootstrap.sh`. It sets
/// the proxy and CA variables, and appends `options` to the script's arguments. The text is empty
/// if there are none of these. `caption` labels it in the wizard's preview.
fn patch_environment_and_options(
    job: &PlanningJob,
    options: Vec<QuotedOption>,
    caption: &str,
) -> Text {
    let mut preamble = job.proxy_and_ca_variable_lines();
    if !options.is_empty() {
        preamble.push(join_options(options, " ").between(ADD_ARGUMENTS, "\n"));
    }
    if preamble.is_empty() {
        return Text::default();
    }

    let path = format!("{FOLDER}/{PREAMBLE}");
    let save_preamble = Text::from(shell::write_file(&path, &without_holes(&preamble)));
    let edit_script = format!("sed -i --follow-symlinks '1r {path}' /etc/eks/bootstrap.sh\n");
    save_preamble
        .with_origin(TextOrigin::wrapper(caption, preamble, Packing::PlainText))
        .then(edit_script)
}
