//! Tells, without parsing it, that a Terraform root cannot hold a node group.
//!
//! A group shows itself by some word: in the root, in a local module that it calls, in a file of
//! values, or in a file that one of those reads. Most roots of a large repository have no such
//! word, and to evaluate them would take nearly all of the time. Where there is any doubt, the root
//! is evaluated.

use std::collections::{HashMap, HashSet};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::read::candidate::is_skipped_folder;
use crate::read::file_names::has_terraform_extension;
use crate::system::files;

/// A *node keyword* is a word of the bootstraps, of Karpenter and the other tools, or of the
/// modules and their inputs. The last line is how user data starts in base64.
const NODE_KEYWORD: &str = r#"(?x-u)
    (?i: nodeadm | nodeconfig | bootstrap\.sh | eksbootstrap | settings\.kubernetes | kubelet | karpenter )
    | (?i: node[_-]?group | worker_group | by\ nodesmith | eksctl\.io | \bsource"?\s*[=:]\s*"[^"]*eks )
    | amiFamily | amiSelectorTerms | EC2NodeClass | AWSNodeTemplate | InstanceGroup | EKSConfig | AWSManagedMachinePool
    | bootstrap_(user_data|extra_args|additional_options) | cluster_joining | userdata_override | /_user_data
    | \b(IyEv|TUlNRS|Q29udGVudC|W3NldHRpbmdz|PHBvd2Vyc2hlbGw|H4sI)"#;

/// The name of an AMI may be all that shows a launch template to be for nodes. "weeks" is no such
/// name.
const EKS: &str = r"(?i-u)(^|[^e])eks";

const LAUNCH_TEMPLATE: &str = r"(?-u)aws_launch_(template|configuration)";

/// Like a launch template, these resources and arguments can make a group of whatever text they are
/// given.
const MANIFEST: &str = r"(?-u)_manifest|helm_release|local_file|user_?data";

/// A `helm_release` reads the files of a local chart.
const READS_A_FILE: &str = r#"(?-u)file(base64)?\s*\(|chart\s*=\s*"[.$]"#;

/// This matches a path that may lead out of the module's folder. Each `source` is taken out first.
const LEAVES_THE_FOLDER: &str = r#"(?-u)["/]\.\.[/"]|dirname\s*\(|file(base64)?\s*\(\s*"/"#;

const LOCAL_SOURCE: &str = r#"(?-u)\bsource"?\s*[=:]\s*"([./][^"]*)""#;

struct KeywordPatterns {
    node_keyword: Regex,
    eks: Regex,
    launch_template: Regex,
    manifest: Regex,
    reads_a_file: Regex,
    leaves_the_folder: Regex,
    local_source: Regex,
}

/// This is `None` only if a pattern does not compile, and then every root is evaluated.
static PATTERNS: LazyLock<Option<KeywordPatterns>> = LazyLock::new(|| {
    Some(KeywordPatterns {
        node_keyword: Regex::new(NODE_KEYWORD).ok()?,
        eks: Regex::new(EKS).ok()?,
        launch_template: Regex::new(LAUNCH_TEMPLATE).ok()?,
        manifest: Regex::new(MANIFEST).ok()?,
        reads_a_file: Regex::new(READS_A_FILE).ok()?,
        leaves_the_folder: Regex::new(LEAVES_THE_FOLDER).ok()?,
        local_source: Regex::new(LOCAL_SOURCE).ok()?,
    })
});

/// Searches Terraform roots for keywords of node groups, and remembers what it has seen of each
/// folder.
#[derive(Clone, Default)]
pub struct NodeKeywordSearch {
    keywords_by_module: HashMap<PathBuf, Rc<FolderKeywords>>,
    /// This says, for each folder, whether a file in or below it that is not Terraform has a
    /// keyword.
    keyword_in_other_files: HashMap<PathBuf, bool>,
    answers_by_root: HashMap<PathBuf, bool>,
}

/// What the Terraform files in one folder show.
#[derive(Default)]
struct FolderKeywords {
    has_a_node_keyword: bool,
    names_eks: bool,
    has_a_launch_template: bool,
    has_a_manifest: bool,
    reads_files: bool,
    may_read_outside_its_folder: bool,
    called_folders: Vec<PathBuf>,
}

impl NodeKeywordSearch {
    /// Says whether the Terraform root module in this folder may declare a node group, using a
    /// quick keyword search. `false` is certain, and `true` means that it has to be evaluated to
    /// find out.
    pub fn root_may_hold_groups(&mut self, root: &Path) -> bool {
        if let Some(known) = self.answers_by_root.get(root) {
            return *known;
        }

        let may_hold = match PATTERNS.as_ref() {
            Some(patterns) => self.search_root(root, patterns),
            // The patterns failed to compile, so nothing can be ruled out.
            None => true,
        };
        self.answers_by_root.insert(root.to_owned(), may_hold);
        may_hold
    }

    /// Searches for keywords related to EKS nodes in a root module, the local modules that it
    /// calls, and the files that they may read. Returns `false` only if there can be no node group.
    fn search_root(&mut self, root: &Path, patterns: &KeywordPatterns) -> bool {
        let (folders, modules): (Vec<_>, Vec<_>) =
            self.modules_of(root, patterns).into_iter().unzip();

        // A node keyword is a definite one, such as `nodeadm` or `node_group`.
        let has_a_node_keyword = modules.iter().any(|module| module.has_a_node_keyword);
        let has_a_launch_template = modules.iter().any(|module| module.has_a_launch_template);
        let names_eks = modules.iter().any(|module| module.names_eks);
        // A launch template that is for nodes may show it only by "eks" in the name of its AMI.
        if has_a_node_keyword || (has_a_launch_template && names_eks) {
            return true;
        }

        // A group may still come from a file that is read into a launch template or a manifest.
        let has_a_manifest = modules.iter().any(|module| module.has_a_manifest);
        let can_hold_user_data = has_a_launch_template || has_a_manifest;
        let reads_files = modules.iter().any(|module| module.reads_files);
        if !can_hold_user_data || !reads_files {
            return false;
        }

        let may_read_anywhere = modules
            .iter()
            .any(|module| module.may_read_outside_its_folder);
        if may_read_anywhere {
            return true;
        }
        folders
            .iter()
            .any(|folder| self.has_a_keyword_in_other_files(folder, patterns))
    }

    /// Returns the folder of the root module and of each local module that it calls at any depth,
    /// each with the result of its keyword search.
    fn modules_of(
        &mut self,
        root: &Path,
        patterns: &KeywordPatterns,
    ) -> Vec<(PathBuf, Rc<FolderKeywords>)> {
        let mut modules = Vec::new();
        let mut visited_folders = HashSet::new();
        let mut pending_folders = vec![root.to_owned()];

        while let Some(folder) = pending_folders.pop() {
            // A folder that does not exist holds no groups.
            let Ok(folder) = folder.canonicalize() else {
                continue;
            };
            if !visited_folders.insert(folder.clone()) {
                continue;
            }

            let keywords = self
                .keywords_by_module
                .entry(folder.clone())
                .or_insert_with(|| Rc::new(FolderKeywords::read(&folder, patterns)));
            pending_folders.extend(keywords.called_folders.iter().cloned());
            modules.push((folder, keywords.clone()));
        }
        modules
    }

    /// Says whether any non-Terraform file in or below `folder` has a keyword related to EKS nodes.
    fn has_a_keyword_in_other_files(&mut self, folder: &Path, patterns: &KeywordPatterns) -> bool {
        if let Some(known) = self.keyword_in_other_files.get(folder) {
            return *known;
        }

        let has_a_node_keyword = match folder.read_dir() {
            Ok(entries) => entries
                .flatten()
                .any(|entry| self.entry_has_a_node_keyword(&entry, patterns)),
            Err(_) => false,
        };
        self.keyword_in_other_files
            .insert(folder.to_owned(), has_a_node_keyword);
        has_a_node_keyword
    }

    /// Says whether a file, or any file in a subfolder, has a keyword related to EKS nodes.
    /// Terraform files are skipped, because they are searched separately.
    fn entry_has_a_node_keyword(&mut self, entry: &DirEntry, patterns: &KeywordPatterns) -> bool {
        let name = entry.file_name();
        if is_skipped_folder(&name) || has_terraform_extension(&name.to_string_lossy()) {
            return false;
        }

        let path = entry.path();
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => self.has_a_keyword_in_other_files(&path, patterns),
            // A link to a folder is not followed, so anything may be behind it.
            Ok(kind) if kind.is_symlink() && path.is_dir() => true,
            _ => is_text_with_a_node_keyword(&path, patterns),
        }
    }
}

/// Says whether `path` is a text file with a keyword related to EKS nodes. Binary files do not
/// count, because nodesmith's Terraform evaluator does not read them.
fn is_text_with_a_node_keyword(path: &Path, patterns: &KeywordPatterns) -> bool {
    if !path.is_file() {
        return false;
    }

    let Ok(text) = files::read_text(path) else {
        return false;
    };
    patterns.node_keyword.is_match(text.as_bytes()) || patterns.eks.is_match(text.as_bytes())
}

impl FolderKeywords {
    /// Searches the Terraform and `.tfvars` files in a folder for keywords related to EKS nodes,
    /// and stops at the first definite one.
    fn read(folder: &Path, patterns: &KeywordPatterns) -> Self {
        let paths = files::files_named(folder, |name| {
            has_terraform_extension(name) || name.contains(".tfvars")
        });

        let mut keywords = Self::default();
        for path in paths {
            // A file that cannot be read could contain anything.
            let Ok(text) = files::read_text(&path) else {
                keywords.has_a_node_keyword = true;
                break;
            };
            if patterns.node_keyword.is_match(text.as_bytes()) {
                keywords.has_a_node_keyword = true;
                break;
            }
            keywords.add_file(text.as_bytes(), folder, patterns);
        }
        keywords
    }

    /// Records what one Terraform file in `folder` contains: calls of local modules, and indirect
    /// hints of a node group, such as a launch template or a `file()` call.
    fn add_file(&mut self, text: &[u8], folder: &Path, patterns: &KeywordPatterns) {
        for captures in patterns.local_source.captures_iter(text) {
            let source = String::from_utf8_lossy(&captures[1]);
            self.called_folders.push(folder.join(&*source));
        }

        self.names_eks |= patterns.eks.is_match(text);
        self.has_a_launch_template |= patterns.launch_template.is_match(text);
        self.has_a_manifest |= patterns.manifest.is_match(text);
        self.reads_files |= patterns.reads_a_file.is_match(text);

        // A `source = "../x"` is a module call, which is followed, and not a read of an outside
        // file.
        let without_sources = patterns.local_source.replace_all(text, b"");
        self.may_read_outside_its_folder |= patterns.leaves_the_folder.is_match(&without_sources);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::eks::Target;
    use crate::tools::UserDataInput;

    const TEMPLATE: &str =
        "resource \"aws_launch_template\" \"a\" { user_data = filebase64(var.path) }";
    const BOOTSTRAP: &str = "/etc/eks/bootstrap.sh prod";
    const CALL: &str = "module \"a\" { source = \"../shared\" }";

    /// Writes the `(path, text)` files to a temporary folder, and says whether the Terraform in its
    /// `root/` subfolder may declare a node group.
    fn may_hold_groups(files: &[(&str, &str)]) -> bool {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        NodeKeywordSearch::default().root_may_hold_groups(&folder.path().join("root"))
    }

    #[test]
    fn a_root_may_hold_groups_if_any_file_it_can_reach_mentions_eks_nodes() {
        // The evidence is, in order: an AMI name, a resource type, a `.tfvars` file, a script that
        // may be read, a path out of the folder, base64 of `#!/bin/bash`, a called module, and a
        // script that a called module may read.
        let cases: [&[(&str, &str)]; 8] = [
            &[
                ("root/main.tf", TEMPLATE),
                ("root/a.tf", "locals { ami = \"team-eks-*\" }"),
            ],
            &[("root/main.tf", "resource \"aws_eks_node_group\" \"a\" {}")],
            &[
                ("root/main.tf", TEMPLATE),
                ("root/a.auto.tfvars", BOOTSTRAP),
            ],
            &[
                ("root/main.tf", TEMPLATE),
                ("root/scripts/any.name", BOOTSTRAP),
            ],
            &[
                ("root/main.tf", TEMPLATE),
                ("root/a.tf", "locals { a = \"../a\" }"),
            ],
            &[("root/main.tf", "locals { a = \"IyEvYmluL2Jhc2g=\" }")],
            &[("root/main.tf", CALL), ("shared/main.tf", BOOTSTRAP)],
            &[
                ("root/main.tf", CALL),
                ("shared/main.tf", TEMPLATE),
                ("root/a.sh", BOOTSTRAP),
            ],
        ];
        for files in cases {
            assert!(may_hold_groups(files), "{files:?}");
        }
    }

    #[test]
    fn a_root_that_reaches_no_eks_node_keyword_cannot_hold_groups() {
        // In order: "eks" without a launch template, a bootstrap script outside the root, modules
        // that call each other with no keyword, and a script that no launch template or manifest
        // can use.
        let cases: [&[(&str, &str)]; 4] = [
            &[("root/main.tf", "locals { column = \"eks_cluster\" }")],
            &[
                ("root/main.tf", TEMPLATE),
                ("root/a.sh", "sleep 2 weeks"),
                ("other/a.sh", BOOTSTRAP),
            ],
            &[
                ("root/main.tf", CALL),
                ("shared/main.tf", TEMPLATE),
                ("shared/more.tf", CALL),
            ],
            &[
                ("root/main.tf", "locals { a = file(\"a.sh\") }"),
                ("root/a.sh", BOOTSTRAP),
            ],
        ];
        for files in cases {
            assert!(!may_hold_groups(files), "{files:?}");
        }
    }

    #[test]
    fn the_keyword_search_matches_every_user_data_input_of_the_known_modules() {
        let inputs =
            UserDataInput::of(Target::TerraformAwsEks).chain(UserDataInput::of(Target::Cloudposse));
        // Only names that `UserDataInput::named` recognises mark a module call as being about
        // nodes.
        for input in inputs.filter(|input| UserDataInput::named(input.name).is_some()) {
            assert!(
                may_hold_groups(&[("root/main.tf", input.name)]),
                "{}",
                input.name
            );
        }
    }
}
