//! That the bootstrap script takes the arguments of a call, as they were meant.

use super::Review;
use crate::eks::{Kubernetes, Os, bootstrap, kubelet};
use crate::finding::{self, Finding, Rule, Severity, message};
use crate::node::{Argument, BootstrapCall};
use crate::syntax::{script, spelling, text, unknown};

pub fn review(review: &mut Review, call: &BootstrapCall) {
    for (position, argument) in call.arguments.iter().enumerate() {
        if let Some(finding) = judge(review, call, position) {
            review.add(finding, call.place_of(argument));
        }
    }
    words(review, call);
    if call.is_typed() && !call.is_open {
        completeness(review, call);
    }
}

fn judge(review: &Review, call: &BootstrapCall, position: usize) -> Option<Finding> {
    let (os, script) = (review.os, bootstrap::script_name(review.os));
    let Argument { option, value, .. } = &call.arguments[position];
    let Some(value) = value else {
        let message = format!("{option} has no value, so {script} fails");
        return Some(
            Finding::error(Rule::InvalidArgument, message)
                .help("quote the value, which may be empty"),
        );
    };
    let later = call.arguments[position + 1..]
        .iter()
        .find(|later| later.option == *option);
    let later = later.and_then(|later| later.value.as_ref());
    let has_docker = review.group.kubernetes <= Some(Kubernetes::LAST_WITH_DOCKER);
    let is_an_option = bootstrap::option_named(value, os).is_some();
    Some(if later.is_some_and(|later| !later.contains(value)) {
        let message = format!("a later {option} replaces this value whole");
        Finding::warning(Rule::Overridden, message).help("give it once, with everything in it")
    } else if os == Os::Ubuntu
        && call.is_typed()
        && !bootstrap::options(os).any(|known| known == *option)
    {
        let message =
            format!("Ubuntu's {script} may have no {option}, and then ignores it without a word");
        Finding::warning(Rule::InvalidArgument, message).help("check the script in your image")
    } else if *option == "--docker-config-json" && !has_docker {
        let message = "these nodes run containerd, so the Docker config is ignored";
        Finding::warning(Rule::SettingLost, message)
            .help("write a file under /etc/containerd/config.d")
    } else if is_an_option && !option.ends_with("args") {
        let message = format!("{option} has no value of its own, and swallows {value}");
        Finding::error(Rule::SplitArguments, message)
            .help("give it a value, between quotes if it may be empty")
    } else if let Some(finding) = unexpanded(call, value) {
        finding
    } else {
        let typed = bootstrap::OptionValue {
            option: (*option).to_owned(),
            value: value.clone(),
        };
        bootstrap::judge(typed, review.group.kubernetes)
            .err()
            .filter(|_| !unknown::is_in(value))?
    })
}

fn completeness(review: &mut Review, call: &BootstrapCall) {
    let (script, has) = (bootstrap::script_name(review.os), |key| {
        call.argument(key).is_some()
    });
    let has_dns = has("bootstrap.cluster-dns-ip")
        || has("cluster.service-cidr")
        || call.command.mentions("--cluster-dns");
    let is_sound = !review.findings.iter().any(Finding::is_error);
    if has("cluster.endpoint") != has("cluster.certificate-authority") && is_sound {
        let message = format!(
            "{script} takes the endpoint and the CA only as a pair, so it asks the EKS API for both"
        );
        review.warning(
            Rule::MissingValue,
            call.at(),
            message,
            "pass both, or neither",
        );
    } else if has("cluster.endpoint") && !has_dns {
        let message = format!(
            "given the endpoint and CA, {script} guesses the cluster DNS address; with a custom service CIDR the node joins and its pods cannot resolve names"
        );
        let finding = Finding::note(Rule::DnsAddress, message);
        review.add(finding.help("pass the DNS cluster IP too"), call.at());
    }
}

/// The words that no option took.
fn words(review: &mut Review, call: &BootstrapCall) {
    let is_name = |word: &str| !word.starts_with('-') && call.argument("cluster.name").is_none();
    let mut words = call.words.iter().peekable();
    words.next_if(|(word, _)| is_name(word));
    // After an unknown, which may be an option, a word may be its value.
    let mut follows_unknown = false;
    let is_stray = |(word, _): &&(String, usize)| {
        let is_unknown = unknown::is_in(word.split('=').next().unwrap_or(word));
        follows_unknown |= is_unknown;
        !is_unknown && !word.is_empty() && (word.starts_with('-') || !follows_unknown)
    };
    if let Some((word, offset)) = words.find(is_stray) {
        let finding = stray(review.os, call, word, *offset);
        review
            .findings
            .extend(finding.map(|finding| finding.at_place(call.piece.place_of(word, *offset))));
    } else if !has_name(call) && !call.is_open {
        let message = format!(
            "{} is given no cluster name, so it fails",
            bootstrap::script_name(review.os)
        );
        review.error(
            Rule::MissingValue,
            call.at(),
            message,
            "pass the name first",
        );
    }
}

fn has_name(call: &BootstrapCall) -> bool {
    call.argument("cluster.name").is_some()
        || call
            .words
            .first()
            .is_some_and(|(word, _)| !word.starts_with('-'))
}

fn stray(os: Os, call: &BootstrapCall, word: &str, offset: usize) -> Option<Finding> {
    let has_name = has_name(call);
    let (is_windows, script) = (os == Os::Windows, bootstrap::script_name(os));
    let (shown, name) = (text::excerpt(word), word.split('=').next().unwrap_or(word));
    let flags = call.argument("bootstrap.kubelet-args");
    let follows_flags = flags.is_some_and(|flags| !flags.is_variable && flags.offset < offset);
    let is_kubelet_flag = kubelet::is_flag(word);
    let outcome = match (is_windows, has_name) {
        (true, _) => "the call fails or binds it to another parameter, and the node never joins",
        (false, true) => "it is dropped without a word",
        (false, false) => "it is taken for the cluster's name, and the node never joins",
    };
    let flags = if is_windows {
        "-KubeletExtraArgs"
    } else {
        "--kubelet-extra-args"
    };
    Some(if is_kubelet_flag && follows_flags {
        let message = format!(
            "the kubelet flags after {flags} are not quoted as one word, so {script} gets `{shown}` itself and {outcome}"
        );
        Finding::error(Rule::SplitArguments, message)
            .help("put all of them between one pair of quotes")
    } else if bootstrap::option_named(name, os).is_some() {
        let message = format!("{script} does not understand {name}=VALUE, so {outcome}");
        // Since Kubernetes 1.24 that is what the script does anyway.
        let is_a_loss = !has_name || word != "--container-runtime=containerd";
        Finding::new(
            Rule::InvalidArgument,
            Severity::error_if(is_a_loss),
            message,
        )
        .help("write a space in place of the `=`")
    } else if word.starts_with('-') {
        let meant = if is_kubelet_flag {
            None
        } else {
            spelling::nearest(name, bootstrap::options(os))
        };
        // The script of the operator's own image may have more.
        let is_certain = meant.is_some() || is_kubelet_flag || !has_name || is_windows;
        let message = format!("{script} has no option {name}, so {outcome}");
        let finding = Finding::new(
            Rule::InvalidArgument,
            Severity::error_if(is_certain),
            message,
        );
        match meant {
            Some(meant) => finding.suggesting(name, meant),
            None => finding.help(format!("a kubelet flag goes inside {flags}")),
        }
    } else if !is_windows
        || call.argument("cluster.name").is_none()
        || word.contains(['/', '\\', '='])
    {
        let severity = Severity::error_if(word.contains(['/', '=']) || follows_flags);
        let message = format!("`{shown}` is a stray argument of {script}, so {outcome}");
        let help = "quote it with its option, or start a new line if it is a command";
        Finding::new(Rule::SplitArguments, severity, message).help(help)
    } else {
        return None;
    })
}

/// Single quotes keep the shell from filling a value in, and nothing after it does.
fn unexpanded(call: &BootstrapCall, value: &str) -> Option<Finding> {
    let is_set = |name| {
        call.piece
            .script
            .assignments
            .iter()
            .any(|set| set.name == name)
    };
    let is_certain = value.contains("$(") || script::names_in(value).any(is_set);
    // Anything else in braces may be a placeholder, for a step before the node.
    let is_likely = value
        .split('$')
        .skip(1)
        .any(|rest| rest.starts_with(char::is_alphabetic));
    let message = message![
        "nothing expands a variable or command between single quotes, so the node gets ",
        finding::typed(value),
        " as it stands"
    ];
    let finding = Finding::new(Rule::Unexpanded, Severity::error_if(is_certain), message);
    (value.contains('$') && (is_certain || is_likely)).then(|| finding.help("use double quotes"))
}
