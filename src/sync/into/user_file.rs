//! Reads the user's file: its bytes, the groups that it declares, and the lines of each group.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::block::{FileLanguage, GroupBlock, cannot_edit_error};
use super::root::{TerraformRoot, address_of};
use super::{hcl, yaml};
use crate::eks::Target;
use crate::finding::{Finding, Message, Rule, Term, command_line_only, message};
use crate::preset::Key;
use crate::read::candidate::is_native_configuration;
use crate::read::{Contents, FileReading, NodeGroup};
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::tree::{self, Tree};
use crate::syntax::{encoding, text};
use crate::system::files;

/// A Terraform or YAML file that the user maintains, and that nodesmith writes keys into.
pub struct UserFile {
    pub path: PathBuf,
    /// This is the text as it was saved, with its byte order mark and its line endings.
    pub saved: String,
    line_endings: Vec<&'static str>,
    pub text: Arc<SourceFile>,
    pub language: FileLanguage,
    pub contents: Contents,
    /// These are the file's YAML documents. They are not read for eksctl or for HCL.
    documents: Vec<Tree>,
    /// Each group's block is kept under the line that declares the group.
    blocks: OnceCell<HashMap<usize, Result<GroupBlock, Finding>>>,
    pub root: Rc<TerraformRoot>,
}

impl UserFile {
    /// Reads the file at `path`. It is an error if the file cannot be read, or cannot be edited
    /// safely.
    pub fn open(path: &Path, root: Rc<TerraformRoot>) -> Result<Self, Finding> {
        let help = message![
            "name the file that declares the group; to write a new file, use ",
            Key::Output
        ];
        if path.exists() && !path.is_file() {
            return Err(unreadable(
                format!("{} is not a file", path.display()),
                help,
            ));
        }
        let bytes = files::read(path).map_err(|error| unreadable(format!("{error:#}"), help))?;
        let saved = editable_text(bytes).map_err(|cause| {
            let message = format!("{} cannot be edited: {cause}", path.display());
            unreadable(
                message,
                "save the file as UTF-8, with LF or CRLF line endings",
            )
        })?;
        Self::read(path, saved, root)
    }

    /// Parses `text` as the new content of this file, without saving it. The error tells the
    /// operator that the change would make the file invalid.
    pub fn with_text(&self, text: &str) -> Result<Self, Finding> {
        Self::read(&self.path, text.to_owned(), self.root.clone()).map_err(|fault| {
            let message = message![
                "nodesmith left the file unchanged, because the change would make it invalid: ",
                fault.message
            ];
            Finding::error(Rule::Unsupported, message).help(
                "check whether something in the file refers to a key that nodesmith would replace",
            )
        })
    }

    /// Parses `saved`, the text of the file at `path`, and finds its node groups. Fails if the file
    /// has a syntax error, or is not a kind of file that declares groups.
    fn read(path: &Path, saved: String, root: Rc<TerraformRoot>) -> Result<Self, Finding> {
        let name = path.display().to_string();
        let contents = match root.read(&name, path, &saved) {
            Ok(FileReading::Groups(contents)) => contents,
            Ok(FileReading::Preset(_)) => {
                return Err(not_a_file_of_groups(format!(
                    "{name} is a preset, not a file that declares node groups"
                )));
            }
            Err(error) => return Err(not_a_file_of_groups(format!("{error:#}"))),
        };
        for finding in &contents.findings {
            if finding.rule == Rule::Syntax && finding.is_error() {
                return Err(finding.clone());
            }
        }

        let text = SourceFile::from_bytes(&name, saved.as_bytes()).map_err(not_a_file_of_groups)?;
        let language = if is_native_configuration(&name) || name.ends_with(".hcl") {
            FileLanguage::Hcl
        } else {
            FileLanguage::Yaml
        };
        // Groups of Karpenter and instance-manager are later located through their YAML documents.
        let has_kubernetes_objects = contents
            .groups
            .iter()
            .any(|group| group.tool != Target::Eksctl)
            && language == FileLanguage::Yaml;
        let documents = if has_kubernetes_objects {
            tree::from_yaml(&text.mapped()).unwrap_or_default()
        } else {
            Vec::new()
        };

        Ok(Self {
            path: path.to_owned(),
            line_endings: saved.split_inclusive('\n').map(line_ending_of).collect(),
            saved,
            text,
            language,
            contents,
            documents,
            blocks: OnceCell::new(),
            root,
        })
    }

    pub fn name(&self) -> &str {
        &self.text.name
    }

    /// Returns whether the file is a shell script. Any node group in it is then inside a heredoc.
    pub fn is_a_script(&self) -> bool {
        self.name().ends_with(".sh") || self.text.text.starts_with("#!")
    }

    /// Returns the saved lines, each with its line ending.
    pub fn lines(&self) -> Vec<String> {
        self.saved
            .split_inclusive('\n')
            .map(str::to_owned)
            .collect()
    }

    /// Returns the line ending that the file uses where `block` starts.
    pub fn line_ending_at(&self, block: &GroupBlock) -> &'static str {
        self.line_endings
            .get(block.lines.start.saturating_sub(1))
            .copied()
            .unwrap_or("\n")
    }

    /// Returns the place at which a line starts. Lines are counted from 0.
    pub fn place_of_line(&self, line: usize) -> Place {
        self.text.at(0).lines_below(line)
    }

    /// Returns the line number of `at` in this file, or `None` if `at` is in another file or in
    /// text that was decoded from base64.
    pub fn line_of(&self, at: &Place) -> Option<usize> {
        let is_here = !at.file.is_decoded()
            && files::for_display(Path::new(&at.file.name)) == files::for_display(&self.path);
        is_here.then_some(at.line)
    }

    /// Returns the Kubernetes object that declares a group.
    pub fn object_of(&self, group: &NodeGroup) -> Option<&Tree> {
        yaml::document_at(&self.documents, group.at.as_ref()?.line)
    }

    /// Returns the address of the top-level Terraform block that holds a group's lines.
    pub fn address_around(&self, block: &GroupBlock) -> Option<String> {
        let parsed = self.root.parsed(&self.text, &self.path)?;
        let enclosing = hcl::HclLayout::without_objects(&parsed).enclosing_block(block)?;
        Some(address_of(enclosing.block))
    }

    /// Returns whether `name` is one of the names that the file gives to the group.
    pub fn is_named(&self, group: &NodeGroup, name: &str) -> bool {
        group.name == name
            || group.field(Key::GroupName).str() == name
            || self
                .object_of(group)
                .is_some_and(|object| object.get("metadata.name").str() == name)
    }

    /// Finds the group named `wanted`. If none is wanted, finds the group named `default_name`, or
    /// else the file's only group.
    pub fn find_group(
        &self,
        wanted: Option<&str>,
        default_name: &str,
    ) -> Result<&NodeGroup, Finding> {
        let groups = &self.contents.groups;
        let name = wanted.unwrap_or(default_name);

        let mut matches: Vec<_> = groups.iter().filter(|group| group.name == name).collect();
        if matches.is_empty()
            && let Some(position) = self.contents.position_of_numbered(name)
        {
            return Ok(&groups[position]);
        }
        if matches.is_empty() {
            matches.extend(groups.iter().filter(|group| self.is_named(group, name)));
        }
        if matches.is_empty() && wanted.is_none() && groups.len() == 1 {
            matches.extend(groups);
        }
        // A group that could not be parsed may have no name. Returning it lets the caller explain
        // why.
        if matches.is_empty() {
            matches.extend(
                groups
                    .iter()
                    .find(|group| group.unread.is_some() && group.name.is_empty()),
            );
        }
        // Groups that share a launch template or an EC2NodeClass are edited in the same lines.
        matches.dedup_by_key(|group| group.at.clone());

        match matches[..] {
            [only] => Ok(only),
            [] => Err(self.no_such_group(name)),
            _ => {
                let file = self.name();
                let message = format!("{file} has several groups named `{}`", text::excerpt(name));
                Err(Finding::error(Rule::MissingValue, message).help(format!(
                    "add its number, as in `{}#2` for the second",
                    text::excerpt(name)
                )))
            }
        }
    }

    /// Returns the error for a name that none of the file's groups has.
    fn no_such_group(&self, name: &str) -> Finding {
        let file = self.name();
        let groups = &self.contents.groups;
        // A file of raw user data is parsed as a group too, but declares none.
        if groups.iter().all(|group| group.tool.is_raw()) {
            let message = format!("{file} declares no EKS node group");
            return Finding::error(Rule::MissingValue, message)
                .help("name the file that declares the group");
        }

        let names = groups.iter().map(|group| &group.name);
        let names = text::join(names.filter(|name| !name.is_empty()), ", ");
        let help = if names.is_empty() {
            "give that name to the group in the file".into()
        } else {
            message![
                "name one of the file's groups in ",
                Key::IntoGroup,
                command_line_only(", or with --group"),
                ": ",
                names
            ]
        };
        let message = format!("{file} has no group named `{}`", text::excerpt(name));
        Finding::error(Rule::MissingValue, message).help(help)
    }

    /// Returns the lines that `group` has in this file, or the reason why they cannot be edited.
    pub fn block(&self, group: &NodeGroup) -> Result<GroupBlock, Finding> {
        self.editable_block(group)
            .map_err(|fault| fault.at_place(group.at.clone()))
    }

    /// Returns the lines, keys and comments that `group` has in this file, or an error that
    /// explains why they cannot be edited. [`Self::block`] adds the group's location to the error.
    fn editable_block(&self, group: &NodeGroup) -> Result<GroupBlock, Finding> {
        expect_a_supported_group(group)?;

        let Some(line) = self.line_of_group(group) else {
            let help = message![
                "write into the file that ",
                Term::Groups,
                " shows for the group"
            ];
            return Err(cannot_edit_error(
                "the group is declared in another file",
                help,
            ));
        };
        if group.tool.is_terraform() != (self.language == FileLanguage::Hcl) {
            let why = "the group is inside JSON or embedded in another language, or its Terraform file is not named *.tf or *.tofu";
            return Err(cannot_edit_error(
                why,
                "move the group into a separate YAML or *.tf file",
            ));
        }
        if group.tool == Target::TerraformAwsEks && self.shares_its_keys(group) {
            let why = "one entry creates several groups";
            return Err(cannot_edit_error(why, "give each group a separate entry"));
        }

        let blocks = self.blocks.get_or_init(|| self.find_blocks());
        let Some(block) = blocks.get(&line) else {
            let why = "the group's keys could not be located in the file";
            return Err(cannot_edit_error(
                why,
                "write the group with one key on each line",
            ));
        };
        let block = block.clone()?;

        // A Helm or Jinja template is refused, unless nodesmith has already written into this
        // group.
        if group.is_in_a_template && block.marked.is_none() {
            let why =
                "the file is a template, and rendering it would also alter the preset's commands";
            return Err(cannot_edit_error(
                why,
                "write into a file that is not a template",
            ));
        }
        Ok(block)
    }

    /// Returns the line that declares `group`, or `None` if another file declares it.
    fn line_of_group(&self, group: &NodeGroup) -> Option<usize> {
        self.line_of(group.at.as_ref()?)
    }

    /// Returns whether the lines that declare `group` declare another group too.
    fn shares_its_keys(&self, group: &NodeGroup) -> bool {
        let groups = self.contents.groups.iter();
        groups.filter(|other| other.at == group.at).count() > 1
    }

    /// Finds the lines of each group in this file, or the reason why they cannot be edited. The
    /// map's key is the line that declares the group.
    fn find_blocks(&self) -> HashMap<usize, Result<GroupBlock, Finding>> {
        let groups = self.contents.groups.iter();
        let groups = groups.filter_map(|group| Some((self.line_of_group(group)?, group)));
        if self.language == FileLanguage::Yaml {
            return groups
                .map(|(line, group)| (line, yaml::block(&self.text, &self.documents, group, line)))
                .collect();
        }

        let Some(parsed) = self.root.parsed(&self.text, &self.path) else {
            return HashMap::new();
        };
        let layout = hcl::HclLayout::new(&parsed);
        groups
            .map(|(line, group)| (line, layout.block(group, line)))
            .collect()
    }
}

/// Makes the error for a file from which no node group can be read.
fn not_a_file_of_groups(message: String) -> Finding {
    let help = message![
        "name a file that declares a node group; ",
        Term::Groups,
        " lists those files"
    ];
    unreadable(message, help)
}

/// Makes an error of the `UnreadableFile` rule.
fn unreadable(message: String, help: impl Into<Message>) -> Finding {
    Finding::error(Rule::UnreadableFile, message).help(help)
}

/// Returns an error if the group could not be read, or is for a tool whose files are not edited.
fn expect_a_supported_group(group: &NodeGroup) -> Result<(), Finding> {
    if let Some(unread) = &group.unread {
        let message = format!("nodesmith cannot read this group: {}", unread.reason);
        let help = message![
            "copy the keys from ",
            Term::Fragment,
            " into the group by hand"
        ];
        return Err(Finding::error(Rule::Unsupported, message).help(help));
    }
    // `maker` is set if the group comes from a tool that nodesmith does not export to.
    if !group.tool.can_share_a_file() || group.maker.is_some() {
        let message = "nodesmith cannot edit a group in this kind of file";
        let help = message![
            "nodesmith edits files for eksctl, Terraform (plain, terraform-aws-eks or Cloud Posse), Karpenter and instance-manager; for other tools, export a whole file with ",
            Key::Output
        ];
        return Err(Finding::error(Rule::Unsupported, message).help(help));
    }
    Ok(())
}

pub fn line_ending_of(line: &str) -> &'static str {
    if line.ends_with("\r\n") { "\r\n" } else { "\n" }
}

/// Turns a file's bytes into text without changing any of them. The error says why the file could
/// not be written back byte for byte.
fn editable_text(bytes: Vec<u8>) -> Result<String, String> {
    let decoded = encoding::decode(&bytes)?;
    // UTF-16 can also be valid UTF-8, but then differs from `decoded` by more than a byte order
    // mark.
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| text.ends_with(&decoded));
    let text = text.ok_or("the file is encoded as UTF-16")?;

    let has_bare_cr = text.replace("\r\n", "").contains('\r');
    if has_bare_cr {
        Err("a line ends in CR without LF".to_owned())
    } else {
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_encodings_and_bare_crs_are_refused_with_a_specific_reason() {
        let cause = |bytes: &[u8]| editable_text(bytes.to_vec()).unwrap_err();
        assert!(cause(b"a\0=\0").contains("UTF-16 with no byte order mark"));
        assert_eq!(cause(b"\xff\xfea\0"), "the file is encoded as UTF-16");
        assert_eq!(cause(b"a\rb\r\n"), "a line ends in CR without LF");
        assert!(cause(b"a\n\xe9").starts_with("line 2 is not UTF-8"));
        assert_eq!(
            editable_text("\u{feff}é\r\n".into()).unwrap(),
            "\u{feff}é\r\n"
        );
    }
}
