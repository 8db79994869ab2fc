//! The AMI that a file asks for.

use super::NodeGroup;
use crate::eks::{AmiNaming, Os, PublishedAmi, Spelling};
use crate::finding::{Finding, Rule, Severity};
use crate::preset::Key;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};

/// The published AMI that all of these names or parameters select. Other words are passed over.
pub fn published(names: &str) -> Option<PublishedAmi> {
    // An expression such as `var.cluster_version` is taken for a Kubernetes version.
    let names = unknown::replace(names, |unknown| {
        if unknown.expression.to_lowercase().contains("version") {
            "1.*"
        } else {
            "*"
        }
        .to_owned()
    });
    let mut all = names.split_whitespace().filter_map(PublishedAmi::named);
    let first = all.next()?;
    all.all(|other| other == first).then_some(first)
}

impl NodeGroup {
    /// Takes the build that the name or the SSM parameter of a published AMI pins.
    pub(super) fn set_release_named_in(&mut self, names: &str, at: &Option<Place>) {
        let release = published(names).and_then(|ami| ami.release);
        self.set_text(Key::AmiRelease, &release.unwrap_or_default(), at);
    }
}

/// Templates fill values in with marks such as `${x}`, `{{ x }}` and `<x>`.
pub fn is_plain(value: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c))
        && !unknown::is_in(value)
}

/// The finding about a word that the tool does not have. `name` is the input that holds it.
pub fn misspelling(vocabulary: AmiNaming, name: &str, node: &Tree) -> Option<Finding> {
    let typed = node.known().filter(|typed| is_plain(typed))?;
    let refuser = match vocabulary {
        AmiNaming::AmiType => "EKS",
        AmiNaming::EksctlFamily => "eksctl",
        AmiNaming::KarpenterFamily | AmiNaming::KarpenterAlias => "Karpenter",
    };
    let shown = text::excerpt(typed);
    let finding = match vocabulary.spelling_of(typed) {
        Spelling::Right => return None,
        Spelling::Mistaken { meant } => {
            let case = if meant.eq_ignore_ascii_case(typed) {
                " in this letter case"
            } else {
                ""
            };
            let message =
                format!("{refuser} has no {name} `{shown}`{case}, so no node starts as intended");
            Finding::error(Rule::InvalidValue, message).suggesting(typed, meant)
        }
        Spelling::Unknown { nearest } => {
            let message = format!(
                "nodesmith knows no {name} `{shown}`; unless it is a new one, {refuser} refuses it"
            );
            match nearest {
                Some(nearest) => {
                    Finding::warning(Rule::InvalidValue, message).suggesting(typed, nearest)
                }
                // It resembles nothing, so it is likelier a placeholder than a slip.
                None => Finding::note(Rule::InvalidValue, message).help(format!(
                    "the known ones are {}",
                    text::join(vocabulary.words(), ", ")
                )),
            }
        }
    };
    Some(finding.at_place(node.at.clone()))
}

/// The word that was meant, so that one slip gets one finding.
pub fn meant(vocabulary: AmiNaming, node: &Tree) -> &str {
    match node.known().map(|typed| vocabulary.spelling_of(typed)) {
        Some(Spelling::Mistaken { meant }) => meant,
        _ => node.str(),
    }
}

/// The finding about user data for one OS on the published AMI of another. `name` is the input
/// that picks the user data.
pub fn contradiction(name: &str, written_for: Os, of_the_ami: Os) -> Option<Finding> {
    if written_for == of_the_ami
        || (written_for.has_bootstrap_sh() && of_the_ami.has_bootstrap_sh())
    {
        return None;
    }
    let (chosen, actual) = (written_for.name(), of_the_ami.name());
    let message = format!(
        "{name} picks user data for {chosen}, but the AMI is of the {actual} family, so the node never joins"
    );
    // Canonical may come to ship nodeadm.
    let is_certain = (written_for, of_the_ami) != (Os::Al2023, Os::Ubuntu);
    let fitting = if of_the_ami == Os::Ubuntu {
        Os::Al2.name()
    } else {
        actual
    };
    Some(
        Finding::new(Rule::Conflict, Severity::error_if(is_certain), message).help(format!(
            "set {name} for {fitting}, or select an AMI of {chosen}"
        )),
    )
}
