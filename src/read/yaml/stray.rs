//! Finds EKS user data in YAML of no known format, such as a chart's values or a Kustomize patch.
//! Nothing shows how it reaches a node, so it is listed and not judged.

use super::fragments;
use crate::node::PieceKind;
use crate::read::group::UnreadReason;
use crate::read::{NodeGroup, envelope, starts_like_user_data};
use crate::syntax::tree::Tree;

/// Text with one of these in it is the user data of an EKS node.
const EKS_MARKS: [&str; 4] = [
    "/etc/eks/bootstrap.sh",
    "node.eks.aws/",
    "[settings.kubernetes",
    "Start-EKSBootstrap.ps1",
];

/// Says whether the name or the text of the file that holds `value` mentions Karpenter or a node
/// class.
pub fn is_in_a_file_about_karpenter(value: &Tree) -> bool {
    let Some(at) = &value.at else {
        return false;
    };
    // Leaving out the first letters matches them in either case.
    ["arpenter", "odeClass"]
        .iter()
        .any(|word| at.file.name.contains(word) || at.file.text.contains(word))
}

/// Returns a placeholder group if `value`, which stands under `key`, is EKS user data. In a file
/// that `is_about_karpenter`, any user data counts.
pub fn group(key: &str, value: &Tree, is_about_karpenter: bool) -> Option<NodeGroup> {
    if !is_eks_user_data(key, value, is_about_karpenter) {
        return None;
    }

    let unread = UnreadReason {
        reason:
            "this value looks like EKS user data, but nodesmith cannot tell which tool reads it"
                .to_owned(),
        help: "render the manifests, with `kustomize build` or `helm template`, and pipe them to `nodesmith check -`",
    };
    Some(NodeGroup::unread(key, value.at.clone(), "unknown", unread))
}

/// Says whether `value`, which stands under `key` in a YAML or JSON file, is user data for EKS
/// nodes. The evidence is the key's name, an EKS mark (telltale text such as
/// `/etc/eks/bootstrap.sh`) in the value, or that the file `is_about_karpenter`.
fn is_eks_user_data(key: &str, value: &Tree, is_about_karpenter: bool) -> bool {
    let is_a_node_config = value.key("apiVersion").str().starts_with("node.eks.aws/");
    if is_a_node_config {
        return value.key("spec").is_a_collection() && !fragments::is_in_plain_json(value);
    }

    // In a JSON patch, the path names the key that gets the value.
    if value.key("path").str() == "/spec/userData" {
        let text = value.key("value").str();
        // Text with an EKS mark is listed when the search reaches the key `value`, so it must not
        // be listed here too.
        return !text.is_empty() && !is_plain_eks_user_data(text);
    }

    let text = value.str();
    // Kustomize's `patch` holds a whole patch as text, which may set `userData`.
    if key == "patch" {
        return text.contains("userData") && (is_about_karpenter || has_an_eks_mark(text));
    }
    if is_named_user_data(key) {
        let is_for_karpenter = is_about_karpenter && looks_like_user_data(text);
        return is_for_karpenter || has_an_eks_mark(text) || is_encoded_eks_user_data(text);
    }
    is_plain_eks_user_data(text) && !fragments::is_in_plain_json(value)
}

/// Says whether a key has the words "user data", as `userData` and `extra_user_data` do.
fn is_named_user_data(key: &str) -> bool {
    key.to_lowercase()
        .replace(['_', '-'], "")
        .contains("userdata")
}

fn has_an_eks_mark(text: &str) -> bool {
    EKS_MARKS.iter().any(|mark| text.contains(mark))
}

/// Says whether the text is user data by its form, and is for EKS by its words.
fn is_plain_eks_user_data(text: &str) -> bool {
    has_an_eks_mark(text) && looks_like_user_data(text)
}

/// Says whether the text has several lines, and is a script, MIME, a NodeConfig or Bottlerocket's
/// settings. A single line is more likely a path or a placeholder such as `<user data>`.
fn looks_like_user_data(text: &str) -> bool {
    text.contains('\n')
        && (starts_like_user_data(text.trim_start())
            || matches!(
                PieceKind::of_text(text),
                PieceKind::NodeConfig | PieceKind::BottlerocketSettings
            ))
}

/// Says whether the text is the base64 of EKS user data, as a launch template holds it.
fn is_encoded_eks_user_data(text: &str) -> bool {
    envelope::text_inside_base64(text).is_some_and(|decoded| has_an_eks_mark(&decoded))
}
