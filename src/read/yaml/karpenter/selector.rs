//! The family and the AMI selector of an EC2NodeClass. The rules that Karpenter enforces are in
//! <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/apis/v1/ec2nodeclass.go>.

use crate::eks::{AmiNaming, AmiRelease, Os, Spelling};
use crate::finding::Rule;
use crate::preset::Key;
use crate::read::{NodeGroup, image};
use crate::syntax::tree::Tree;
use crate::tools::karpenter as keys;

/// Takes the OS and the release from the class, and reports what does not fit.
pub fn read(group: &mut NodeGroup, class: &Tree) {
    let (family, terms) = (
        class.get("spec.amiFamily"),
        class.get("spec.amiSelectorTerms"),
    );
    let alias = terms
        .items()
        .iter()
        .map(|term| term.key("alias"))
        .find(|alias| alias.is_set());
    let selector = alias.unwrap_or_else(|| selector_of(terms.items().first().unwrap_or(terms)));
    let meant = image::meant(AmiNaming::KarpenterFamily, family);

    // Karpenter writes user data for the family, whatever the selector finds.
    group.os = Os::named_in(&meant.to_lowercase());
    group.set_image(
        &format!("{meant} {}", selector.str()),
        &family.or(selector).at,
    );
    group.set_release_named_in(selector.str(), &selector.at);

    if meant == "Custom" && group.os == Some(Os::Windows) {
        let message = "Karpenter takes the family Custom for Linux, so it launches no Windows node";
        let help = "use the family Windows2022, and remove the bootstrap call from userData";
        group.report(Rule::Unsupported, family, message, help);
    }
    // Before v1 there was a family for Ubuntu.
    if meant != "Ubuntu" || class.key("apiVersion").str().ends_with("/v1") {
        group.findings.extend(image::misspelling(
            AmiNaming::KarpenterFamily,
            keys::AMI_FAMILY,
            family,
        ));
    }
    if let Some(alias) = alias {
        if terms.items().len() > 1 {
            let message = "Karpenter refuses an alias beside any other of the amiSelectorTerms";
            group.report(
                Rule::Conflict,
                alias,
                message,
                "keep the alias, or the other terms",
            );
        }
        return read_alias(group, alias, meant);
    }
    let Some(os) = Os::named_in(&meant.to_lowercase()) else {
        return;
    };
    for selector in terms.items().iter().map(selector_of) {
        let finding = image::published(selector.str())
            .and_then(|ami| image::contradiction(keys::AMI_FAMILY, os, ami.os));
        group
            .findings
            .extend(finding.map(|finding| finding.at_place(selector.at.clone())));
    }
}

fn selector_of(term: &Tree) -> &Tree {
    term.key("ssmParameter").or(term.key("name"))
}

fn read_alias(group: &mut NodeGroup, alias: &Tree, class_family: &str) {
    let (family, version) = alias.str().split_once('@').unwrap_or((alias.str(), ""));
    if !image::is_plain(family) {
        return;
    }
    if version.is_empty() {
        let message = "an alias has the form family@version, so Karpenter refuses this class";
        return group.report(
            Rule::InvalidValue,
            alias,
            message,
            "write it as al2023@latest",
        );
    }
    if AmiNaming::KarpenterAlias.spelling_of(family) != Spelling::Right {
        let typed = Tree::string(family, alias.at.clone());
        let finding = image::misspelling(AmiNaming::KarpenterAlias, "alias family", &typed);
        return group.findings.extend(finding);
    }
    let names_another = AmiNaming::KarpenterAlias
        .words()
        .any(|other| other != family && other.eq_ignore_ascii_case(class_family));
    if names_another {
        let message =
            format!("Karpenter refuses amiFamily {class_family} beside an alias of {family}");
        group.report(
            Rule::Conflict,
            alias,
            message,
            "remove amiFamily, which the alias implies",
        );
    }
    if let Some(os) =
        Os::named_in(family).filter(|_| version != "latest" && image::is_plain(version))
    {
        read_version(group, alias, os, version);
    }
}

/// The version becomes a part of an SSM parameter's name, with its `v` except on Bottlerocket.
/// <https://github.com/aws/karpenter-provider-aws/tree/v1.14.1/pkg/providers/amifamily>
fn read_version(group: &mut NodeGroup, alias: &Tree, os: Os, version: &str) {
    let release = AmiRelease::parse(version, os).ok();
    let (is_valid, help) = match os {
        Os::Windows => (
            false,
            "write @latest, the only version that a Windows alias takes",
        ),
        Os::Bottlerocket => (
            release.is_some(),
            "write @latest, or a release such as @v1.44.0",
        ),
        _ => (
            release.is_some_and(|release| release.name == version),
            "write @latest, or a release such as @v20250620",
        ),
    };
    if is_valid {
        group.set_text(Key::AmiRelease, version.trim_start_matches('v'), &alias.at);
    } else {
        let message = format!(
            "no AMI fits the version `{version}` of this alias, so Karpenter launches no node"
        );
        group.report(Rule::InvalidValue, alias, message, help);
    }
}
