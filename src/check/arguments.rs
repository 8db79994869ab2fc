//! That the bootstrap script takes the arguments of a call, as they were meant.

use super::Case;
use crate::eks::kubelet::Names;
use crate::eks::shape::Shape;
use crate::eks::{Kubernetes, Os, bootstrap};
use crate::finding::{Finding, Rule, Severity};
use crate::read::Call;
use crate::syntax::{script, text, unknown};

pub fn review(case: &mut Case, call: &Call) {
    let (os, script) = (case.os, bootstrap::script_name(case.os));
    for (position, argument) in call.arguments.iter().enumerate() {
        let (option, at) = (argument.option, call.place_of(argument));
        let Some(value) = &argument.value else {
            case.error(
                Rule::InvalidArgument,
                at,
                format!("{option} has no value, so {script} fails"),
                "quote the value, which may be empty",
            );
            continue;
        };
        let later = call.arguments[position + 1..].iter().find(|later| later.option == option);
        if later
            .and_then(|later| later.value.as_ref())
            .is_some_and(|later| !later.contains(value.as_str()))
        {
            case.warning(
                Rule::Overridden,
                at,
                format!("a later {option} replaces this value whole"),
                "give it once, with everything in it",
            );
        } else if os == Os::Ubuntu
            && !bootstrap::options(os).any(|known| known == option)
            && call.is_typed()
        {
            case.warning(
                Rule::InvalidArgument,
                at,
                format!(
                    "Ubuntu's {script} may have no {option}, and then ignores it without a word"
                ),
                "check the script in your image",
            );
        } else if option == "--docker-config-json"
            && case.group.kubernetes > Some(Kubernetes::LAST_WITH_DOCKER)
        {
            case.warning(
                Rule::SettingLost,
                at,
                "these nodes run containerd, so the Docker config is ignored",
                "write a file under /etc/containerd/config.d",
            );
        } else if bootstrap::option_named(value, os == Os::Windows).is_some()
            && !option.ends_with("args")
        {
            case.error(
                Rule::SplitArguments,
                at,
                format!("{option} has no value of its own, and swallows {value}"),
                "give it a value, between quotes if it may be empty",
            );
        } else if let Some(finding) = unexpanded(call, value) {
            case.add(finding, at);
        } else if !unknown::is_in(value) {
            let typed = bootstrap::Argument { option: option.to_owned(), value: value.clone() };
            bootstrap::judge(typed, case.group.kubernetes)
                .err()
                .into_iter()
                .for_each(|finding| case.add(finding, at.clone()));
        }
    }
    words(case, call);
    let has = |key| call.argument(key).is_some();
    if !call.is_typed() || call.is_open {
        return;
    }
    let is_complete = !case.findings.iter().any(Finding::is_error);
    if has("cluster.endpoint") != has("cluster.certificate-authority") && is_complete {
        case.warning(
            Rule::MissingValue,
            call.at(),
            format!("{script} takes the endpoint and the CA only as a pair, so it asks the EKS API for both"),
            "pass both, or neither",
        );
    } else if has("cluster.endpoint")
        && !has("bootstrap.cluster-dns-ip")
        && !has("cluster.service-cidr")
        && !call.command.mentions("--cluster-dns")
    {
        let message = format!(
            "given the endpoint and CA, {script} guesses the cluster DNS address; with a custom service CIDR the node joins and its pods cannot resolve names"
        );
        case.add(
            Finding::note(Rule::DnsAddress, message).help("pass the DNS cluster IP too"),
            call.at(),
        );
    }
}

/// The words that no option took.
fn words(case: &mut Case, call: &Call) {
    let (is_windows, script) = (case.os == Os::Windows, bootstrap::script_name(case.os));
    let is_name = |word: &str| !word.starts_with('-') && call.argument("cluster.name").is_none();
    let mut words = call.words.iter().peekable();
    let has_name = words.next_if(|(word, _)| is_name(word)).is_some()
        || call.argument("cluster.name").is_some();
    // After an unknown, which may be an option, a word may be its value.
    let mut follows_unknown = false;
    let is_stray = |(word, _): &&(String, usize)| {
        let is_unknown = unknown::is_in(word.split('=').next().unwrap_or(word));
        follows_unknown |= is_unknown;
        !is_unknown && !word.is_empty() && (word.starts_with('-') || !follows_unknown)
    };
    let Some((word, offset)) = words.find(is_stray) else {
        if !has_name && !call.is_open {
            case.error(
                Rule::MissingValue,
                call.at(),
                format!("{script} is given no cluster name, so it fails"),
                "pass the name first",
            );
        }
        return;
    };
    let (at, shown, name) = (
        call.piece.place_of(word, *offset),
        text::excerpt(word),
        word.split('=').next().unwrap_or(word),
    );
    let follows_flags = call
        .argument("bootstrap.kubelet-args")
        .filter(|flags| !flags.is_variable && flags.offset < *offset);
    let is_kubelet_flag =
        name.strip_prefix("--").is_some_and(|name| Names::of_flag(name).shape != Shape::Any);
    let outcome = match (is_windows, has_name) {
        (true, _) => "the call fails or binds it to another parameter, and the node never joins",
        (false, true) => "it is dropped without a word",
        (false, false) => "it is taken for the cluster's name, and the node never joins",
    };
    let flags = if is_windows { "-KubeletExtraArgs" } else { "--kubelet-extra-args" };
    if is_kubelet_flag && follows_flags.is_some() {
        let message = format!(
            "the kubelet flags after {flags} are not quoted as one word, so {script} gets `{shown}` itself and {outcome}"
        );
        case.error(Rule::SplitArguments, at, message, "put all of them between one pair of quotes");
    } else if bootstrap::option_named(name, is_windows).is_some() {
        case.error(
            Rule::InvalidArgument,
            at,
            format!("{script} does not understand {name}=VALUE, so {outcome}"),
            "write a space in place of the `=`",
        );
    } else if word.starts_with('-') {
        let help =
            text::did_you_mean(name, bootstrap::options(case.os)).filter(|_| !is_kubelet_flag);
        let finding = Finding::error(
            Rule::InvalidArgument,
            format!("{script} has no option {name}, so {outcome}"),
        );
        // The script of the operator's own image may have more.
        let limit = if help.is_none() && !is_kubelet_flag && has_name && !is_windows {
            Severity::Warning
        } else {
            Severity::Error
        };
        case.add(
            finding
                .help(help.unwrap_or_else(|| format!("a kubelet flag goes inside {flags}")))
                .at_most(limit),
            at,
        );
    } else if !is_windows
        || call.argument("cluster.name").is_none()
        || word.contains(['/', '\\', '='])
    {
        let finding = Finding::error(
            Rule::SplitArguments,
            format!("`{shown}` is a stray argument of {script}, so {outcome}"),
        );
        let limit = if word.contains(['/', '=']) || follows_flags.is_some() {
            Severity::Error
        } else {
            Severity::Warning
        };
        case.add(
            finding
                .help("quote it with its option, or start a new line if it is a command")
                .at_most(limit),
            at,
        );
    }
}

/// Single quotes keep the shell from filling a value in, and nothing after it does.
fn unexpanded(call: &Call, value: &str) -> Option<Finding> {
    let is_set = |name| call.piece.script.assignments.iter().any(|set| set.name == name);
    let is_certain = value.contains("$(") || script::names_in(value).take(64).any(is_set);
    // Anything else in braces may be a placeholder, for a step before the node.
    let is_likely = value.split('$').skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
    let message = format!(
        "nothing expands a variable or command between single quotes, so the node gets `{}` as it stands",
        text::excerpt(value)
    );
    let finding = Finding::error(Rule::Unexpanded, message).help("use double quotes");
    let severity = if is_certain { Severity::Error } else { Severity::Warning };
    (value.contains('$') && (is_certain || is_likely)).then(|| finding.at_most(severity))
}
