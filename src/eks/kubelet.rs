//! Kubelet flags and config, read as the kubelet reads them.

use std::fmt;

use super::kubelet_table::{KubeletSetting, OWNED_BY_THE_AMI, REMOVED, SETTINGS};
pub use super::kubelet_table::{RESERVED, RESOURCE, THRESHOLDS, TOPOLOGY_POLICY, TOPOLOGY_SCOPE};
use super::shape::{Newer, Shape, Sieve, TEXT_MAP, TEXTS};
use super::{Kubernetes, Os};
use crate::finding::{Finding, Fix, KeyPath, Rule, message, typed};
use crate::syntax::json::Table;
use crate::syntax::{spelling, text};

/// The flags that a preset has an option for, or that merge in a way of their own.
pub const LABELS: &str = "node-labels";
pub const TAINTS: &str = "register-with-taints";
pub const MAX_PODS: &str = "max-pods";
pub const CLUSTER_DNS: &str = "cluster-dns";
pub const FEATURE_GATES: &str = "feature-gates";

/// The tables of `settings.kubernetes` that stand for [`LABELS`] and [`TAINTS`] on Bottlerocket.
pub const LABELS_IN_BOTTLEROCKET: &str = "node-labels";
pub const TAINTS_IN_BOTTLEROCKET: &str = "node-taints";

/// The config key that [`TAINTS`] sets. It holds objects, where the flag takes text.
pub const TAINTS_IN_CONFIG: &str = "registerWithTaints";

const FATAL: &str = "the kubelet would exit and the node would not join";

/// The AMIs set protectKernelDefaults, with which the kubelet exits on any other value.
const PROTECTED_SYSCTLS: [(&str, &str); 6] = [
    ("vm.overcommit_memory", "1"),
    ("vm.panic_on_oom", "0"),
    ("kernel.panic", "10"),
    ("kernel.panic_on_oops", "1"),
    ("kernel.keys.root_maxkeys", "1000000"),
    ("kernel.keys.root_maxbytes", "25000000"),
];

/// One setting, under whichever names it has.
#[derive(Clone, Debug, PartialEq)]
pub struct Names {
    pub flag: Option<String>,
    pub config: Option<String>,
    pub bottlerocket: Option<&'static str>,
    pub shape: Shape,
}

impl Names {
    /// A flag outside the table has no other name, and takes any value.
    pub fn of_flag(name: &str) -> Self {
        let shape = removal(name).map_or(Shape::Any, |(_, shape)| shape);
        let alone = || Self {
            flag: Some(name.to_owned()),
            config: None,
            bottlerocket: None,
            shape,
        };
        Self::find(name, |row| row.flag).unwrap_or_else(alone)
    }

    pub fn of_config(key: &str) -> Self {
        let config = Some(key.to_owned());
        let alone = Self {
            flag: None,
            config,
            bottlerocket: None,
            shape: Shape::Any,
        };
        Self::find(key, |row| row.config).unwrap_or(alone)
    }

    /// Labels that have been read into a table.
    pub fn of_labels() -> Self {
        Self {
            bottlerocket: Some(LABELS_IN_BOTTLEROCKET),
            shape: TEXT_MAP,
            ..Self::of_flag(LABELS)
        }
    }

    /// Taints that have been read into a list.
    pub fn of_taints() -> Self {
        Self {
            bottlerocket: Some(TAINTS_IN_BOTTLEROCKET),
            shape: TEXTS,
            ..Self::of_flag(TAINTS)
        }
    }

    pub fn of_bottlerocket(key: &str) -> Option<Self> {
        Self::find(key, |row| row.bottlerocket)
    }

    fn find(name: &str, column: fn(&KubeletSetting) -> Option<&'static str>) -> Option<Self> {
        let row = SETTINGS.iter().find(|row| column(row) == Some(name))?;
        let (flag, config) = (row.flag.map(str::to_owned), row.config.map(str::to_owned));
        Some(Self {
            flag,
            config,
            bottlerocket: row.bottlerocket,
            shape: row.shape,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    /// Without its dashes.
    pub name: String,
    pub value: String,
}

impl Flag {
    pub fn new(name: &str, value: impl ToString) -> Self {
        Self {
            name: name.to_owned(),
            value: value.to_string(),
        }
    }

    /// What on its way through `os` would change this flag, if anything.
    pub fn hazard(&self, os: Os) -> Option<String> {
        let value = &self.value;
        let is_lost = |c: char| match os {
            Os::Bottlerocket => false,
            _ if !c.is_ascii_graphic() || c == '"' || c == '\'' => true,
            Os::Windows => false,
            // The snap's launcher evaluates the arguments as bash.
            Os::Ubuntu => "\\<>|&;()$`*?[]{}~!#".contains(c),
            Os::Al2023 | Os::Al2 => c == '\\',
        };
        let is_specifier = |(_, after): (usize, &str)| {
            after.starts_with(|c: char| c == '%' || c.is_alphanumeric())
        };
        let mut percents = value
            .match_indices('%')
            .map(|(at, _)| (at, &value[at + 1..]));
        let specifier = (os == Os::Al2 && percents.any(is_specifier)).then_some('%');
        let character = value.chars().find(|&c| is_lost(c)).or(specifier)?;
        Some(if character == ' ' {
            "a space".to_owned()
        } else {
            text::describe(character)
        })
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--{}={}", self.name, self.value)
    }
}

/// What is known about the kubelet that will read some flags.
pub struct FlagReader<'a> {
    pub kubernetes: Option<Kubernetes>,
    pub newer: Newer<'a>,
}

impl FlagReader<'_> {
    /// Reads words, each with the place where it was typed. A faulty flag is left out.
    pub fn flags(
        &self,
        words: &[(KeyPath, String)],
        findings: &mut Vec<Finding>,
    ) -> Vec<(KeyPath, Flag)> {
        let mut flags = Vec::new();
        for paired in pair_up(words) {
            let (path, name, value) = match paired {
                Ok(flag) => flag,
                Err((path, word)) => {
                    findings.push(stray(word).at_key(path));
                    continue;
                }
            };
            let verdict = self.judge(&name, value).map(|finding| finding.at_key(path));
            if !verdict.as_ref().is_some_and(Finding::is_error) {
                flags.push((path.clone(), Flag::new(&name, value.unwrap_or_default())));
            }
            findings.extend(verdict);
        }
        flags
    }

    pub fn judge(&self, name: &str, value: Option<&str>) -> Option<Finding> {
        let shape = Names::of_flag(name).shape;
        let invalid =
            |cause: String| Finding::error(Rule::InvalidArgument, format!("{cause}, so {FATAL}"));
        if shape == Shape::Any {
            return self.judge_unknown(name);
        }
        let Some(value) = value else {
            return Some(
                invalid(format!("--{name} has no value")).help(format!("write --{name}=VALUE")),
            );
        };
        if shape.read(value).is_none() {
            let cause = format!("--{name} cannot be `{}`", text::excerpt(value));
            let help = format!("it takes {}", flag_form(shape));
            return Some(invalid(cause).help(help).pointing_at(value));
        }
        if let Some((gone, _)) = removal(name) {
            let message = format!("Kubernetes {gone} removed --{name}");
            let finding = match self.kubernetes {
                Some(version) if version < gone => return None,
                Some(version) => Finding::error(
                    Rule::RemovedFlag,
                    format!("{message}, so on {version} {FATAL}"),
                ),
                None => Finding::note(
                    Rule::RemovedFlag,
                    format!("{message}: from then on {FATAL}"),
                ),
            };
            return Some(
                finding
                    .help("remove the flag")
                    .pointing_at(&format!("--{name}")),
            );
        }
        OWNED_BY_THE_AMI.contains(&name).then(|| {
            let message = format!("the AMI sets --{name} itself; yours replaces it on every node");
            Finding::note(Rule::OwnedFlag, message).help("remove it, unless that is the aim")
        })
    }

    fn judge_unknown(&self, name: &str) -> Option<Finding> {
        let is_name =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if is_name && self.newer.is_vouched_for(name) {
            return None;
        }
        let shown = text::excerpt(name);
        let near = Names::of_config(name).flag.or_else(|| {
            spelling::nearest(name, SETTINGS.iter().filter_map(|row| row.flag)).map(str::to_owned)
        });
        let finding = if is_name && self.kubernetes > Some(Kubernetes::NEWEST_KNOWN) {
            let message = format!(
                "the kubelet had no --{shown} up to {}",
                Kubernetes::NEWEST_KNOWN
            );
            Finding::warning(
                Rule::InvalidArgument,
                format!("{message}; if it still has none, {FATAL}"),
            )
        } else {
            Finding::error(
                Rule::InvalidArgument,
                format!("there is no flag --{shown}, so {FATAL}"),
            )
        };

        let flag = format!("--{name}");
        let finding = finding.pointing_at(&flag);
        if super::bootstrap::is_script_option(name) {
            return Some(finding.help(format!("{flag} is an option of bootstrap.sh, unknown to the kubelet: move it out of the kubelet's arguments")));
        }
        Some(match near {
            Some(near) => finding
                .help(format!("did you mean --{near}?"))
                .fix(Fix::replace(&flag, &format!("--{near}"))),
            None => finding.help(self.newer.help()),
        })
    }

    /// Keeps the KubeletConfiguration keys that are known and well formed. The kubelet validates
    /// no value that one of `flags` replaces.
    pub fn config(
        &self,
        table: &Table,
        flags: &[String],
        path: &KeyPath,
        findings: &mut Vec<Finding>,
    ) -> Table {
        if table.is_empty() {
            return Table::new();
        }
        let field = |row: &KubeletSetting| {
            let is_replaced = flags.iter().any(|flag| row.flag == Some(flag));
            Some((
                row.config?,
                if is_replaced {
                    row.shape.when_unused()
                } else {
                    row.shape
                },
            ))
        };
        let fields: Vec<_> = SETTINGS.iter().filter_map(field).collect();
        let on_unknown = "the kubelet would ignore it without a word";
        let mut sieve = Sieve {
            on_unknown,
            on_invalid: FATAL,
            newer: self.newer,
            findings,
        };
        let mut config = sieve.sift_record(&fields, table, path);
        config.retain(|key, _| key != "apiVersion" && key != "kind");
        config
    }
}

/// A flag's place, name and value, or a word that belongs to no flag.
pub type Paired<'a, P> = Result<(&'a P, String, Option<&'a str>), (&'a P, &'a str)>;

/// Pairs words up as the kubelet does. Each word comes with its place.
pub fn pair_up<P>(words: &[(P, String)]) -> Vec<Paired<'_, P>> {
    let mut flags = Vec::new();
    let mut words = words.iter().peekable();
    while let Some((place, word)) = words.next() {
        let Some(spelt) = word
            .strip_prefix("--")
            .or(word.strip_prefix('-').filter(|w| w.starts_with('v')))
        else {
            flags.push(Err((place, word.as_str())));
            continue;
        };
        let (name, attached) = spelt
            .split_once('=')
            .map_or((spelt, None), |(n, v)| (n, Some(v)));
        let name = name.replace('_', "-");
        let shape = Names::of_flag(&name).shape;
        let is_value = |word: &str| match shape {
            // Joining `--flag false` is the only way to give the operator what they meant.
            Shape::Bool => word == "true" || word == "false",
            _ => !word.starts_with('-') || word.parse::<f64>().is_ok(),
        };
        let next = || {
            words
                .next_if(|(_, word)| is_value(word))
                .map(|(_, word)| word.as_str())
        };
        let value = attached
            .or_else(next)
            .or(matches!(shape, Shape::Bool | Shape::Any).then_some("true"));
        flags.push(Ok((place, name, value)));
    }
    flags
}

fn removal(flag: &str) -> Option<(Kubernetes, Shape)> {
    let row = REMOVED.iter().find(|row| row.flags.contains(&flag))?;
    Some((Kubernetes(row.since), row.shape))
}

/// Whether `word` is one of the kubelet's flags, with or without a value.
pub fn is_flag(word: &str) -> bool {
    let name = word
        .split('=')
        .next()
        .and_then(|flag| flag.strip_prefix("--"));
    name.is_some_and(|name| Names::of_flag(name).shape != Shape::Any)
}

pub fn stray(word: &str) -> Finding {
    let message = message![typed(word), format!(" is not a flag, so {FATAL}")];
    Finding::error(Rule::InvalidArgument, message)
        .help("write --name=value, with two plain hyphens")
}

fn flag_form(shape: Shape) -> String {
    match shape {
        THRESHOLDS => {
            "signals and limits, such as memory.available<500Mi,nodefs.available<10%".to_owned()
        }
        Shape::Map(keys, values) => {
            format!(
                "KEY=VALUE pairs between commas: {}, then {}",
                keys.describe(),
                values.describe()
            )
        }
        other => other.describe(),
    }
}

/// Refuses a value of a sysctl on which the kubelet exits.
pub fn check_sysctl(name: &str, value: &str) -> Result<(), Finding> {
    match PROTECTED_SYSCTLS
        .iter()
        .find(|(protected, _)| *protected == name)
    {
        Some((_, wanted)) if *wanted != value => {
            let message =
                format!("the kubelet exits unless {name} is {wanted}, so the node never joins");
            Err(Finding::error(Rule::HostDamage, message).help("leave it as the AMI sets it"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str, minor: u16) -> (Vec<String>, Vec<Rule>) {
        let words: Vec<_> = line
            .split(' ')
            .map(|word| (KeyPath::default(), word.to_owned()))
            .collect();
        let mut findings = Vec::new();
        let flags = FlagReader {
            kubernetes: Some(Kubernetes(minor)),
            newer: Newer::Listed(&[]),
        }
        .flags(&words, &mut findings);
        let flags = flags.iter().map(|(_, flag)| flag.to_string()).collect();
        (flags, findings.iter().map(|finding| finding.rule).collect())
    }

    #[test]
    fn every_spelling_becomes_name_equals_value() {
        let (flags, rules) = read(
            "--max-pods 10 -v 2 --fail-swap-on false --seccomp-default --pod-max-pids -1",
            33,
        );
        let expected = [
            "--max-pods=10",
            "--v=2",
            "--fail-swap-on=false",
            "--seccomp-default=true",
            "--pod-max-pids=-1",
        ];
        assert_eq!(
            (flags, rules),
            (expected.map(String::from).to_vec(), vec![])
        );
    }

    #[test]
    fn a_removed_flag_is_an_error_from_its_version_on() {
        assert_eq!(read("--container-runtime=remote", 26).1, []);
        assert_eq!(
            read("--container-runtime=remote", 27).1,
            [Rule::RemovedFlag]
        );
    }

    #[test]
    fn each_os_loses_its_own_characters() {
        let loses = |value: &str| -> Vec<Os> {
            Os::ALL
                .iter()
                .copied()
                .filter(|&os| Flag::new("x", value).hazard(os).is_some())
                .collect()
        };
        assert_eq!(loses("a<10%,b"), [Os::Ubuntu]);
        assert_eq!(loses("%h"), [Os::Al2]);
        assert_eq!(loses(r"C:\x"), [Os::Al2023, Os::Al2, Os::Ubuntu]);
    }
}
