//! Tells, without parsing it, that a Terraform root cannot hold a node group.
//!
//! A group shows itself by some word: in the root, in a local module that it calls, in a file of values,
//! or in a file that one of those reads. Most roots of a large repository have no such word, and to
//! evaluate them would take nearly all of the time. Where there is any doubt, the root is evaluated.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::read::candidate::is_skipped;
use crate::read::file_names::is_configuration;
use crate::system::files;

/// A word of the bootstraps, of Karpenter and the other tools, or of the modules and their inputs. The last
/// line is how user data starts in base64.
const SIGN: &str = r#"(?x-u)
    (?i: nodeadm | nodeconfig | bootstrap\.sh | eksbootstrap | settings\.kubernetes | kubelet | karpenter )
    | (?i: node[_-]?group | worker_group | by\ nodesmith | eksctl\.io | \bsource"?\s*[=:]\s*"[^"]*eks )
    | amiFamily | amiSelectorTerms | EC2NodeClass | AWSNodeTemplate | InstanceGroup | EKSConfig | AWSManagedMachinePool
    | bootstrap_(user_data|extra_args|additional_options) | cluster_joining | userdata_override | /_user_data
    | \b(IyEv|TUlNRS|Q29udGVudC|W3NldHRpbmdz|PHBvd2Vyc2hlbGw|H4sI)"#;

/// The name of an AMI may be all that shows a launch template to be for nodes. "weeks" is no such name.
const EKS: &str = r"(?i-u)(^|[^e])eks";

const LAUNCH_TEMPLATE: &str = r"(?-u)aws_launch_(template|configuration)";

/// The other resources that make a group of whatever text they are given.
const MANIFEST: &str = r"(?-u)_manifest|helm_release|local_file";

const READS_A_FILE: &str = r"(?-u)file(base64)?\s*\(";

/// A path that may lead out of the module's folder. A `source` is taken out before this is looked for.
const LEAVES_THE_FOLDER: &str = r#"(?-u)["/]\.\.[/"]|dirname\s*\(|file(base64)?\s*\(\s*"/"#;

const LOCAL_SOURCE: &str = r#"(?-u)\bsource"?\s*[=:]\s*"([./][^"]*)""#;

struct SignPatterns {
    sign: Regex,
    eks: Regex,
    launch_template: Regex,
    manifest: Regex,
    reads_a_file: Regex,
    leaves_the_folder: Regex,
    local_source: Regex,
}

static PATTERNS: LazyLock<Option<SignPatterns>> = LazyLock::new(|| {
    Some(SignPatterns {
        sign: Regex::new(SIGN).ok()?,
        eks: Regex::new(EKS).ok()?,
        launch_template: Regex::new(LAUNCH_TEMPLATE).ok()?,
        manifest: Regex::new(MANIFEST).ok()?,
        reads_a_file: Regex::new(READS_A_FILE).ok()?,
        leaves_the_folder: Regex::new(LEAVES_THE_FOLDER).ok()?,
        local_source: Regex::new(LOCAL_SOURCE).ok()?,
    })
});

/// Remembers what it has seen of each folder.
#[derive(Clone, Default)]
pub struct Signs {
    modules: HashMap<PathBuf, Rc<FolderSigns>>,
    /// Whether any other file in or below a folder has a sign.
    below: HashMap<PathBuf, bool>,
    roots: HashMap<PathBuf, bool>,
}

/// What the files of Terraform in one folder show.
#[derive(Default)]
struct FolderSigns {
    has_a_sign: bool,
    names_eks: bool,
    has_a_launch_template: bool,
    has_a_manifest: bool,
    reads_files: bool,
    may_read_elsewhere: bool,
    called: Vec<PathBuf>,
}

impl Signs {
    pub fn root_may_hold_groups(&mut self, root: &Path) -> bool {
        if let Some(known) = self.roots.get(root) {
            return *known;
        }
        let may_hold = PATTERNS
            .as_ref()
            .is_none_or(|patterns| self.search(root, patterns));
        self.roots.insert(root.to_owned(), may_hold);
        may_hold
    }

    fn search(&mut self, root: &Path, patterns: &SignPatterns) -> bool {
        let reached = self.modules_of(root, patterns);
        let any = |is_so: fn(&FolderSigns) -> bool| reached.iter().any(|(_, module)| is_so(module));

        let has_a_launch_template = any(|module| module.has_a_launch_template);
        if any(|module| module.has_a_sign)
            || (has_a_launch_template && any(|module| module.names_eks))
        {
            return true;
        }

        let takes_any_text = has_a_launch_template || any(|module| module.has_a_manifest);
        if !takes_any_text || !any(|module| module.reads_files) {
            return false;
        }
        any(|module| module.may_read_elsewhere)
            || reached
                .iter()
                .any(|(folder, _)| self.has_a_sign_below(folder, patterns))
    }

    /// The root, and each local module that it calls at any depth.
    fn modules_of(
        &mut self,
        root: &Path,
        patterns: &SignPatterns,
    ) -> Vec<(PathBuf, Rc<FolderSigns>)> {
        let mut reached = Vec::new();
        let mut met = HashSet::new();
        let mut pending = vec![root.to_owned()];

        while let Some(folder) = pending.pop() {
            let Ok(folder) = folder.canonicalize() else {
                continue;
            };
            if !met.insert(folder.clone()) {
                continue;
            }
            let module = self
                .modules
                .entry(folder.clone())
                .or_insert_with(|| Rc::new(FolderSigns::at(&folder, patterns)));
            pending.extend(module.called.iter().cloned());
            reached.push((folder, module.clone()));
        }
        reached
    }

    fn has_a_sign_below(&mut self, folder: &Path, patterns: &SignPatterns) -> bool {
        if let Some(known) = self.below.get(folder) {
            return *known;
        }

        let mut has_a_sign = false;
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            has_a_sign = match entry.file_type() {
                _ if is_skipped(&name) || is_configuration(&name.to_string_lossy()) => false,
                Ok(kind) if kind.is_dir() => self.has_a_sign_below(&entry.path(), patterns),
                Ok(kind) if kind.is_symlink() && entry.path().is_dir() => true,
                _ => is_a_text_with_a_sign(&entry.path(), patterns),
            };
            if has_a_sign {
                break;
            }
        }
        self.below.insert(folder.to_owned(), has_a_sign);
        has_a_sign
    }
}

/// The evaluator takes nothing from a file that is not text.
fn is_a_text_with_a_sign(path: &Path, patterns: &SignPatterns) -> bool {
    if !path.is_file() {
        return false;
    }
    let text = files::read_text(path).unwrap_or_default();
    patterns.sign.is_match(text.as_bytes()) || patterns.eks.is_match(text.as_bytes())
}

impl FolderSigns {
    fn at(folder: &Path, patterns: &SignPatterns) -> Self {
        let mut module = Self::default();
        for path in files::named_in(folder, |name| {
            is_configuration(name) || name.contains(".tfvars")
        }) {
            match files::read_text(&path) {
                Ok(text) if !patterns.sign.is_match(text.as_bytes()) => {
                    module.add(text.as_bytes(), folder, patterns)
                }
                // A file that cannot be read may say anything.
                _ => {
                    return Self {
                        has_a_sign: true,
                        ..module
                    };
                }
            }
        }
        module
    }

    fn add(&mut self, text: &[u8], folder: &Path, patterns: &SignPatterns) {
        for found in patterns.local_source.captures_iter(text) {
            self.called
                .push(folder.join(&*String::from_utf8_lossy(&found[1])));
        }

        self.names_eks |= patterns.eks.is_match(text);
        self.has_a_launch_template |= patterns.launch_template.is_match(text);
        self.has_a_manifest |= patterns.manifest.is_match(text);
        self.reads_files |= patterns.reads_a_file.is_match(text);

        let without_sources = patterns.local_source.replace_all(text, b"");
        self.may_read_elsewhere |= patterns.leaves_the_folder.is_match(&without_sources);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::eks::Target;
    use crate::tools::Input;

    const TEMPLATE: &str =
        "resource \"aws_launch_template\" \"a\" { user_data = filebase64(var.path) }";
    const BOOTSTRAP: &str = "/etc/eks/bootstrap.sh prod";
    const CALL: &str = "module \"a\" { source = \"../shared\" }";

    fn may_hold_groups(files: &[(&str, &str)]) -> bool {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Signs::default().root_may_hold_groups(&folder.path().join("root"))
    }

    #[test]
    fn a_sign_counts_wherever_the_root_can_take_it_from() {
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
    fn a_root_for_other_machines_cannot_hold_a_group() {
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
    fn each_input_of_a_module_that_holds_user_data_is_a_sign() {
        let inputs = Input::of(Target::TerraformAwsEks).chain(Input::of(Target::Cloudposse));
        for input in inputs.filter(|input| Input::named(input.name).is_some()) {
            assert!(
                may_hold_groups(&[("root/main.tf", input.name)]),
                "{}",
                input.name
            );
        }
    }
}
