//! Checks that the bootstrap script takes the arguments of a call as they were meant.

use super::{Review, spacing};
use crate::eks::{Kubernetes, Os, bootstrap, kubelet};
use crate::finding::{self, Finding, Rule, Severity, message};
use crate::node::{Argument, BootstrapCall};
use crate::syntax::script::TextAtOffset;
use crate::syntax::{script, spelling, text, unknown};

/// Reports the faults in one call of the bootstrap script.
pub fn review(review: &mut Review, call: &BootstrapCall) {
    // A missing or extra space shifts the later arguments, so their faults would only be symptoms.
    if let Some(finding) = spacing::spacing_fault_in_call(call, review.os) {
        review.findings.push(finding);
        return;
    }

    for (index, argument) in call.arguments.iter().enumerate() {
        let later_arguments = &call.arguments[index + 1..];
        if let Some(finding) = argument_fault(review, call, argument, later_arguments) {
            review.add(finding, call.place_of(argument));
        }
    }

    check_positional_words(review, call);
    if call.is_user_written() && !call.may_have_unseen_options {
        check_cluster_details(review, call);
    }
}

/// Checks one option in a call of the bootstrap script, and returns the first problem with it or
/// its value. `later_arguments` are the options after it in the same call.
fn argument_fault(
    review: &Review,
    call: &BootstrapCall,
    argument: &Argument,
    later_arguments: &[Argument],
) -> Option<Finding> {
    let script = bootstrap::script_name(review.os);
    let option = argument.option;

    let Some(value) = &argument.value else {
        let message = format!("{option} has no value, so {script} fails");
        let help = "give the option a value; if the value is a variable, put it in double quotes, because bash drops an unquoted variable that is empty";
        return Some(Finding::error(Rule::InvalidArgument, message).help(help));
    };

    // A repeated option loses nothing if its later value includes this one.
    let repeat = later_arguments.iter().find(|later| later.option == option);
    let later_value = repeat.and_then(|later| later.value.as_ref());
    if later_value.is_some_and(|later_value| !later_value.contains(value)) {
        let message = format!(
            "{option} is given twice, and the later value replaces the earlier value entirely"
        );
        let help = format!("pass {option} once, with everything in one value");
        return Some(Finding::warning(Rule::Overridden, message).help(help));
    }

    ignored_option(review, call, option).or_else(|| value_fault(review, call, option, value))
}

/// Warns if an `option` of the bootstrap script may have no effect on these nodes, because Ubuntu's
/// script may lack it or because it configures Docker.
fn ignored_option(review: &Review, call: &BootstrapCall, option: &str) -> Option<Finding> {
    let os = review.os;
    let is_users_call_on_ubuntu = os == Os::Ubuntu && call.is_user_written();
    if is_users_call_on_ubuntu && !bootstrap::options(os).any(|known| known == option) {
        let script = bootstrap::script_name(os);
        let message = format!(
            "Ubuntu's {script} may not have the option {option}, and silently ignores options that it does not know"
        );
        let help = format!("check that the {script} in your AMI has {option}");
        return Some(Finding::warning(Rule::InvalidArgument, message).help(help));
    }

    let version = review.group.kubernetes;
    let lacks_docker = version.is_some_and(Kubernetes::lacks_docker);
    if option == "--docker-config-json" && lacks_docker {
        let message =
            "these nodes run containerd, so the Docker config in --docker-config-json is ignored";
        let help =
            "rewrite the Docker settings for containerd, in a file under /etc/containerd/config.d";
        return Some(Finding::warning(Rule::SettingLost, message).help(help));
    }
    None
}

/// Checks the `value` that a call of the bootstrap script gives to `option`, and returns the first
/// problem with it.
fn value_fault(
    review: &Review,
    call: &BootstrapCall,
    option: &str,
    value: &str,
) -> Option<Finding> {
    let script = bootstrap::script_name(review.os);

    let value_is_an_option = bootstrap::option_named(value, review.os).is_some();
    // The value of an option such as `--kubelet-extra-args` is meant to look like an option.
    let takes_flags = option.ends_with("args");
    if value_is_an_option && !takes_flags {
        let message = format!(
            "{option} has no value, so {script} mistakes the next option, {value}, for its value"
        );
        let help = "give the option a value; if the value is a variable, put it in double quotes, because bash drops an unquoted variable that is empty";
        return Some(Finding::error(Rule::SplitArguments, message).help(help));
    }

    if let Some(finding) = unexpanded_variable(call, value) {
        return Some(finding);
    }
    // A value that is only known at deploy time or at boot cannot be validated.
    if unknown::has_placeholder(value) {
        return None;
    }
    let option_value = bootstrap::OptionValue {
        option: option.to_owned(),
        value: value.to_owned(),
    };
    bootstrap::check_option_value(option_value, review.group.kubernetes).err()
}

/// Checks the cluster's details in a call of the bootstrap script. Passing only one of the endpoint
/// and the CA certificate gets a warning. Passing both without a DNS address gets a note, because
/// the script then skips its look-up of the cluster, and guesses that address.
fn check_cluster_details(review: &mut Review, call: &BootstrapCall) {
    let script = bootstrap::script_name(review.os);
    let passes = |preset_key| call.argument_for_preset_key(preset_key).is_some();
    let has_endpoint = passes("cluster.endpoint");
    let has_authority = passes("cluster.certificate-authority");
    // The script can work the DNS address out from the service CIDR.
    let has_dns = passes("bootstrap.cluster-dns-ip")
        || passes("cluster.service-cidr")
        || call.command.mentions("--cluster-dns");
    // An earlier error, such as bad quoting, may be why one of the two seems to be missing.
    let has_errors = review.findings.iter().any(Finding::is_error);

    if has_endpoint != has_authority && !has_errors {
        let message = format!(
            "{script} needs the cluster's endpoint and CA certificate together, but is given only one of them, so it ignores the given value and asks the EKS API for both"
        );
        let help = "pass both the endpoint and the CA certificate, or neither";
        review.warning(Rule::MissingValue, call.at(), message, help);
    } else if has_endpoint && !has_dns {
        let message = format!(
            "given the endpoint and CA certificate, {script} skips its cluster look-up and guesses the DNS address; if the cluster has a custom service CIDR, pods cannot resolve names"
        );
        let help = "pass the cluster's DNS IP address too";
        review.add(
            Finding::note(Rule::DnsAddress, message).help(help),
            call.at(),
        );
    }
}

/// Checks the arguments of a bootstrap call that are neither an option nor an option's value. The
/// only valid one is the cluster's name, which is required.
fn check_positional_words(review: &mut Review, call: &BootstrapCall) {
    if let Some((word, offset)) = first_stray_word(call) {
        if let Some(finding) = stray_word_fault(review.os, call, word, offset) {
            review.add(finding, call.piece.place_of(word, offset));
        }
    } else if !has_cluster_name(call) && !call.may_have_unseen_options {
        let script = bootstrap::script_name(review.os);
        let message = format!("{script} is given no cluster name, so it fails");
        let help = "pass the cluster's name as the first argument";
        review.error(Rule::MissingValue, call.at(), message, help);
    }
}

/// Returns the first argument of a bootstrap call that is not a known option, an option's value or
/// the cluster's name, with its byte offset in the script.
fn first_stray_word<'a>(call: &'a BootstrapCall) -> Option<(&'a str, usize)> {
    let first_is_the_name =
        call.argument_for_preset_key("cluster.name").is_none() && starts_with_a_name(call);
    let words = call
        .positional_words
        .iter()
        .skip(usize::from(first_is_the_name));

    let mut follows_a_variable = false;
    for TextAtOffset { text: word, offset } in words {
        // A variable such as `$ARGS` may expand to a valid option, so it is not reported.
        if unknown::has_placeholder(before_equals_sign(word)) {
            follows_a_variable = true;
            continue;
        }

        // An earlier variable may expand to an option, and this word may be that option's value.
        let may_be_a_value = follows_a_variable && !word.starts_with('-');
        if !word.is_empty() && !may_be_a_value {
            return Some((word, *offset));
        }
    }
    None
}

fn before_equals_sign(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

/// Says whether a bootstrap call names the cluster, with an option or as its first positional word.
fn has_cluster_name(call: &BootstrapCall) -> bool {
    call.argument_for_preset_key("cluster.name").is_some() || starts_with_a_name(call)
}

/// Says whether the first positional argument of a bootstrap call could be the cluster's name.
fn starts_with_a_name(call: &BootstrapCall) -> bool {
    call.positional_words
        .first()
        .is_some_and(|word| !word.text.starts_with('-'))
}

/// Builds the finding for an argument (`word`, at `offset`) that the bootstrap script does not
/// expect. Returns `None` for a plain word on Windows, which may be a valid positional parameter.
fn stray_word_fault(os: Os, call: &BootstrapCall, word: &str, offset: usize) -> Option<Finding> {
    if follows_kubelet_args(call, offset) && kubelet::is_flag(word) {
        return Some(unquoted_kubelet_flag_fault(os, call, word));
    }
    // A known option ends up as a stray word only when it is written as `--option=value`.
    if bootstrap::option_named(before_equals_sign(word), os).is_some() {
        return Some(equals_sign_fault(os, call, word));
    }
    if word.starts_with('-') {
        return Some(unknown_option_fault(os, call, word));
    }

    // Once the cluster has its name, PowerShell gives a further word to another parameter. A word
    // with `/`, `\` or `=` is more likely a piece of a value that lacks its quotes.
    let may_be_positional = os == Os::Windows
        && call.argument_for_preset_key("cluster.name").is_some()
        && !word.contains(['/', '\\', '=']);
    if may_be_positional {
        return None;
    }

    let script = bootstrap::script_name(os);
    let shown = text::excerpt(word);
    let outcome = outcome_of_a_stray_word(os, call);
    let message = format!("`{shown}` belongs to no option of {script}, so {outcome}");
    let help = "if this word is part of an option's value, quote the whole value; if it is a separate command, put it on a new line";
    let looks_like_part_of_a_value =
        word.contains(['/', '=']) || follows_kubelet_args(call, offset);
    let severity = Severity::error_if(looks_like_part_of_a_value);
    Some(Finding::new(Rule::SplitArguments, severity, message).help(help))
}

/// Says whether the word at `offset` comes after `--kubelet-extra-args` (on Windows,
/// `-KubeletExtraArgs`) on the command line of a bootstrap call.
fn follows_kubelet_args(call: &BootstrapCall, offset: usize) -> bool {
    call.argument_for_preset_key("bootstrap.kubelet-args")
        .is_some_and(|argument| !argument.is_from_environment && argument.offset < offset)
}

/// Builds the error for a kubelet `flag` that goes to the bootstrap script for lack of quotes, as
/// `--v=2` does in `--kubelet-extra-args --max-pods=9 --v=2`.
fn unquoted_kubelet_flag_fault(os: Os, call: &BootstrapCall, flag: &str) -> Finding {
    let script = bootstrap::script_name(os);
    let kubelet_option = kubelet_args_option(os);
    let shown = text::excerpt(flag);
    let outcome = outcome_of_a_stray_word(os, call);

    let message = format!(
        "the kubelet flags after {kubelet_option} are not quoted as one word, so `{shown}` goes to {script} and not to the kubelet; {outcome}"
    );
    let help = "put all the kubelet flags between one pair of quotes";
    Finding::error(Rule::SplitArguments, message).help(help)
}

/// Builds the finding for a `word` such as `--use-max-pods=false`. The bootstrap script has that
/// option, but takes its value only after a space.
fn equals_sign_fault(os: Os, call: &BootstrapCall, word: &str) -> Finding {
    // containerd is the default from Kubernetes 1.24 on, so losing this argument changes nothing.
    let is_harmless = has_cluster_name(call) && word == "--container-runtime=containerd";
    let severity = Severity::error_if(!is_harmless);

    let script = bootstrap::script_name(os);
    let name = before_equals_sign(word);
    let outcome = outcome_of_a_stray_word(os, call);
    let message = format!("{script} does not understand {name}=VALUE, so {outcome}");
    let help = "write a space in place of the `=`";
    Finding::new(Rule::InvalidArgument, severity, message).help(help)
}

/// Builds the finding for an option that the bootstrap script does not have, and suggests a similar
/// name if it looks like a typo.
fn unknown_option_fault(os: Os, call: &BootstrapCall, word: &str) -> Finding {
    let name = before_equals_sign(word);
    let is_kubelet_flag = kubelet::is_flag(word);
    let meant = if is_kubelet_flag {
        None
    } else {
        spelling::nearest(name, bootstrap::options(os))
    };

    // The script in the operator's own image may have more options than the stock one. So this is
    // an error only if the word is a clear mistake, or keeps the node from joining.
    let is_a_clear_mistake = meant.is_some() || is_kubelet_flag;
    let stops_the_join = !has_cluster_name(call) || os == Os::Windows;
    let is_certain = is_a_clear_mistake || stops_the_join;
    let script = bootstrap::script_name(os);
    let outcome = outcome_of_a_stray_word(os, call);
    let message = format!("{script} has no option {name}, so {outcome}");
    let finding = Finding::new(
        Rule::InvalidArgument,
        Severity::error_if(is_certain),
        message,
    );

    match meant {
        Some(meant) => finding.suggesting(name, meant),
        None => finding.help(format!(
            "remove the option, or move it inside {} if it is a kubelet flag",
            kubelet_args_option(os)
        )),
    }
}

/// Returns the end of a message, which says what the bootstrap script does with a stray word.
fn outcome_of_a_stray_word(os: Os, call: &BootstrapCall) -> &'static str {
    if os == Os::Windows {
        "PowerShell refuses the argument or gives it to another parameter, and the node never joins"
    } else if has_cluster_name(call) {
        "the argument is silently dropped"
    } else {
        "the argument is mistaken for the cluster's name, and the node never joins"
    }
}

/// Returns the option with which the OS's bootstrap script takes flags for the kubelet.
fn kubelet_args_option(os: Os) -> &'static str {
    if os == Os::Windows {
        "-KubeletExtraArgs"
    } else {
        "--kubelet-extra-args"
    }
}

/// Reports a literal `$NAME` or `$(command)` in the value of a bootstrap option. The parser has
/// already resolved shell quoting, so a `$` that is still there was quoted and is never expanded.
fn unexpanded_variable(call: &BootstrapCall, value: &str) -> Option<Finding> {
    if !value.contains('$') {
        return None;
    }

    let assignments = &call.piece.script.assignments;
    let names_a_variable_of_the_script = script::variable_names_in(value)
        .any(|name| assignments.iter().any(|assignment| assignment.name == name));
    let is_certain = value.contains("$(") || names_a_variable_of_the_script;
    // Of the names that the script does not set, only `$NAME` is reported. A `${name}` may be a
    // placeholder that a step before the boot fills in.
    let has_a_variable_without_braces = value
        .split('$')
        .skip(1)
        .any(|rest| rest.starts_with(char::is_alphabetic));
    if !is_certain && !has_a_variable_without_braces {
        return None;
    }

    let message = message![
        "the shell does not expand a variable or command between single quotes, so the node gets the literal text ",
        finding::typed(value)
    ];
    let finding = Finding::new(Rule::Unexpanded, Severity::error_if(is_certain), message);
    Some(finding.help("put the value between double quotes"))
}
