//! The family and the AMI selector of an EC2NodeClass. The rules that Karpenter enforces are in
//! <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/apis/v1/ec2nodeclass.go>.

use crate::eks::{AmiNameVerdict, AmiNaming, AmiRelease, Os};
use crate::finding::Rule;
use crate::preset::Key;
use crate::read::{NodeGroup, image};
use crate::syntax::tree::Tree;
use crate::tools::karpenter as keys;

/// Sets the group's OS and AMI release from an EC2NodeClass's `amiFamily` and `amiSelectorTerms`,
/// and reports values that are invalid or contradict each other.
pub fn read(group: &mut NodeGroup, class: &Tree) {
    let family = class.get("spec.amiFamily");
    let family_name = image::intended_name(AmiNaming::KarpenterFamily, family);
    let family_os = Os::named_in(&family_name.to_lowercase());

    let terms = class.get("spec.amiSelectorTerms");
    let alias = terms
        .items()
        .iter()
        .map(|term| term.key("alias"))
        .find(|alias| alias.is_set());

    // Karpenter writes user data for the family, whatever the terms select.
    group.os = family_os;
    read_selected_ami(group, family, family_name, terms, alias);

    review_family(group, class, family_name);
    if let Some(alias) = alias {
        report_alias_beside_other_terms(group, alias, terms);
        read_alias(group, alias, family_name);
    } else if let Some(os) = family_os {
        report_amis_of_another_os(group, terms, os);
    }
}

/// Records the OS, release and Kubernetes version that an EC2NodeClass's `amiFamily` and
/// `amiSelectorTerms` reveal. `family_name` is the `family` with any recognisable typo corrected,
/// and `alias` is the alias among the `terms`, if there is one.
fn read_selected_ami(
    group: &mut NodeGroup,
    family: &Tree,
    family_name: &str,
    terms: &Tree,
    alias: Option<&Tree>,
) {
    // The selector is the alias, or else the first term. If the terms are not a list, as with
    // an unresolved expression, the selector ends up null.
    let first_term = terms.items().first().unwrap_or(terms);
    let selector = alias.unwrap_or_else(|| parameter_or_name(first_term));

    // If the family names no OS, because it is Custom or unset, `set_image_facts_from_name` gets
    // the OS from the selector.
    let image_name = format!("{family_name} {}", selector.str());
    group.set_image_facts_from_name(&image_name, &family.or(selector).at);
    group.set_release_named_in(selector.str(), &selector.at);

    // A later term may select an AMI for a newer version of Kubernetes.
    for other in terms.items().iter().skip(1).map(parameter_or_name) {
        group.set_ami_version_named_in(other.str(), &other.at);
    }
}

/// Reports an `amiFamily` of the `class` that is misspelt, or that is Custom for a Windows AMI.
/// `family_name` is the family with any recognisable typo corrected.
fn review_family(group: &mut NodeGroup, class: &Tree, family_name: &str) {
    let family = class.get("spec.amiFamily");
    if family_name == "Custom" && group.os == Some(Os::Windows) {
        let message = "Karpenter treats amiFamily Custom as Linux, so it launches no Windows node";
        let help = "set amiFamily to Windows2022, and remove the bootstrap call from userData";
        group.report(Rule::Unsupported, family, message, help);
    }

    // Before v1 there was a family for Ubuntu.
    let is_old_ubuntu = family_name == "Ubuntu" && !class.key("apiVersion").str().ends_with("/v1");
    if !is_old_ubuntu {
        let misspelling =
            image::unknown_ami_name_finding(AmiNaming::KarpenterFamily, keys::AMI_FAMILY, family);
        group.findings.extend(misspelling);
    }
}

/// Reports an `alias` that is not the only one of the `amiSelectorTerms`.
fn report_alias_beside_other_terms(group: &mut NodeGroup, alias: &Tree, terms: &Tree) {
    if terms.items().len() > 1 {
        let message =
            "Karpenter refuses amiSelectorTerms that have an alias together with other terms";
        let help = "remove either the alias or the other terms";
        group.report(Rule::Conflict, alias, message, help);
    }
}

/// Reports each of the `amiSelectorTerms` that selects an AMI for a different OS than `amiFamily`.
fn report_amis_of_another_os(group: &mut NodeGroup, terms: &Tree, family_os: Os) {
    for selector in terms.items().iter().map(parameter_or_name) {
        if let Some(ami) = image::published_ami(selector.str())
            && let Some(finding) = image::os_mismatch(keys::AMI_FAMILY, family_os, ami.os)
        {
            group.findings.push(finding.at_place(selector.at.clone()));
        }
    }
}

/// Returns the SSM parameter or the AMI name by which one of the `amiSelectorTerms` selects.
fn parameter_or_name(term: &Tree) -> &Tree {
    term.key("ssmParameter").or(term.key("name"))
}

/// Checks an alias such as `al2023@v20250620` against the class's `amiFamily`, and reads its
/// version.
fn read_alias(group: &mut NodeGroup, alias: &Tree, class_family: &str) {
    let (family, version) = alias.str().split_once('@').unwrap_or((alias.str(), ""));
    // The family is a template expression, so it cannot be checked.
    if !image::is_literal(family) {
        return;
    }

    if version.is_empty() {
        let message =
            "this alias is not of the form family@version, so Karpenter refuses the EC2NodeClass";
        let help = "add a version to the alias, as in al2023@latest";
        group.report(Rule::InvalidValue, alias, message, help);
        return;
    }
    if AmiNaming::KarpenterAlias.spelling_of(family) != AmiNameVerdict::Right {
        let typed = Tree::string(family, alias.at.clone());
        let misspelling =
            image::unknown_ami_name_finding(AmiNaming::KarpenterAlias, "alias family", &typed);
        group.findings.extend(misspelling);
        return;
    }

    report_conflicting_family(group, alias, family, class_family);

    let is_pinned = version != "latest" && image::is_literal(version);
    if is_pinned && let Some(os) = Os::named_in(family) {
        read_pinned_version(group, alias, os, version);
    }
}

/// Reports an `alias` for `family`, such as `al2023`, in an EC2NodeClass whose `amiFamily`
/// (`class_family`) names a different one.
fn report_conflicting_family(
    group: &mut NodeGroup,
    alias: &Tree,
    family: &str,
    class_family: &str,
) {
    // Only a family that has an alias of its own can conflict, so Custom is allowed with any alias.
    let class_has_another_family = AmiNaming::KarpenterAlias
        .words()
        .any(|other| other != family && other.eq_ignore_ascii_case(class_family));
    if class_has_another_family {
        let message = format!(
            "Karpenter refuses amiFamily {class_family} together with an alias for {family}"
        );
        let help = "remove amiFamily, since the alias already sets the family";
        group.report(Rule::Conflict, alias, message, help);
    }
}

/// Records the AMI release that an alias pins, or reports that no AMI can have that version.
///
/// The version becomes a part of an SSM parameter's name, with its `v` except on Bottlerocket.
/// <https://github.com/aws/karpenter-provider-aws/tree/v1.14.1/pkg/providers/amifamily>
fn read_pinned_version(group: &mut NodeGroup, alias: &Tree, os: Os, version: &str) {
    let release = AmiRelease::parse(version, os).ok();
    let is_valid = match os {
        Os::Windows => false,
        Os::Bottlerocket => release.is_some(),
        // `parse` accepts other spellings too, but Karpenter needs the exact name of the release.
        _ => release.is_some_and(|release| release.name == version),
    };
    if is_valid {
        group.set_text(Key::AmiRelease, version.trim_start_matches('v'), &alias.at);
        return;
    }

    let message =
        format!("no AMI fits the version `{version}` of this alias, so Karpenter launches no node");
    let help = match os {
        Os::Windows => "write @latest, the only version that a Windows alias takes",
        Os::Bottlerocket => "write @latest, or a release such as @v1.44.0",
        _ => "write @latest, or a release such as @v20250620",
    };
    group.report(Rule::InvalidValue, alias, message, help);
}
