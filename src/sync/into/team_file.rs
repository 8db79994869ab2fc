//! A file of the team's: its bytes, the groups that it makes, and where each is written.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::block::{FileLanguage, GroupBlock, not_written_out};
use super::root::{TeamRoot, address_of};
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

pub struct TeamFile {
    pub path: PathBuf,
    /// With its byte order mark and its own line ends.
    pub saved: String,
    line_ends: Vec<&'static str>,
    pub text: Arc<SourceFile>,
    pub language: FileLanguage,
    pub contents: Contents,
    /// The YAML's.
    documents: Vec<Tree>,
    /// By the line of the group.
    blocks: OnceCell<HashMap<usize, Result<GroupBlock, Finding>>>,
    pub root: Rc<TeamRoot>,
}

impl TeamFile {
    pub fn open(path: &Path, root: Rc<TeamRoot>) -> Result<Self, Finding> {
        let fault = |message: String, help: Message| {
            Finding::error(Rule::UnreadableFile, message).help(help)
        };
        let help = message![
            "name the file that declares the group; for a new file use ",
            Key::Output
        ];
        if path.exists() && !path.is_file() {
            return Err(fault(format!("{} is not a file", path.display()), help));
        }
        let bytes = files::read(path).map_err(|error| fault(format!("{error:#}"), help))?;
        let saved = editable_text(bytes).map_err(|cause| {
            let message = format!("{} cannot be edited: {cause}", path.display());
            fault(message, "save it as UTF-8, with LF or CRLF".into())
        })?;
        Self::read(path, saved, root)
    }

    /// The same file, as it would be with another text.
    pub fn with_text(&self, text: &str) -> Result<Self, Finding> {
        Self::read(&self.path, text.to_owned(), self.root.clone()).map_err(|fault| {
            let message = message![
                "the file would not read after the change, so it is left alone: ",
                fault.message
            ];
            Finding::error(Rule::Unsupported, message)
                .help("does another key refer to one that is taken over?")
        })
    }

    fn read(path: &Path, saved: String, root: Rc<TeamRoot>) -> Result<Self, Finding> {
        let name = path.display().to_string();
        let fault = |message: String| {
            Finding::error(Rule::UnreadableFile, message)
                .help(message![Term::Groups, " shows what it holds"])
        };
        let contents = match root.read(&name, path, &saved) {
            Ok(FileReading::Groups(contents)) => contents,
            Ok(FileReading::Preset(_)) => return Err(fault(format!("{name} is a preset"))),
            Err(error) => return Err(fault(format!("{error:#}"))),
        };
        if let Some(broken) = contents
            .findings
            .iter()
            .find(|own| own.rule == Rule::Syntax && own.is_error())
        {
            return Err(broken.clone());
        }
        let text = SourceFile::from_bytes(&name, saved.as_bytes()).map_err(fault)?;
        let language = if is_native_configuration(&name) || name.ends_with(".hcl") {
            FileLanguage::Hcl
        } else {
            FileLanguage::Yaml
        };
        let has_objects = contents
            .groups
            .iter()
            .any(|group| group.tool != Target::Eksctl)
            && language == FileLanguage::Yaml;
        let documents = has_objects
            .then(|| tree::from_yaml(&text.mapped()).ok())
            .flatten()
            .unwrap_or_default();
        Ok(Self {
            path: path.to_owned(),
            line_ends: saved.split_inclusive('\n').map(line_end_of).collect(),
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

    /// Whether its groups stand in here-documents.
    pub fn is_a_script(&self) -> bool {
        self.name().ends_with(".sh") || self.text.text.starts_with("#!")
    }

    /// Each with its line end.
    pub fn lines(&self) -> Vec<String> {
        self.saved
            .split_inclusive('\n')
            .map(str::to_owned)
            .collect()
    }

    /// The line end that the file has where a block starts.
    pub fn line_end_at(&self, block: &GroupBlock) -> &'static str {
        self.line_ends
            .get(block.lines.start.saturating_sub(1))
            .copied()
            .unwrap_or("\n")
    }

    /// The place of a line, counted from 0.
    pub fn at(&self, line: usize) -> Place {
        self.text.at(0).down(line)
    }

    /// The line of this file that a place is on, unless it is in another file or in decoded text.
    pub fn line_of(&self, at: &Place) -> Option<usize> {
        let is_here = !at.file.is_decoded()
            && files::direct(Path::new(&at.file.name)) == files::direct(&self.path);
        is_here.then_some(at.line)
    }

    /// The object of Kubernetes that declares a group.
    pub fn object_of(&self, group: &NodeGroup) -> Option<&Tree> {
        yaml::document_at(&self.documents, group.at.as_ref()?.line)
    }

    /// The address of the block of Terraform that holds a group's lines.
    pub fn address_around(&self, block: &GroupBlock) -> Option<String> {
        let parsed = self.root.parsed(&self.text, &self.path)?;
        let (around, _) = hcl::HclLayout::without_objects(&parsed).surroundings(block)?;
        Some(address_of(around))
    }

    /// Whether `name` is one by which the file knows the group.
    pub fn is_named(&self, group: &NodeGroup, name: &str) -> bool {
        group.name == name
            || group.field(Key::GroupName).str() == name
            || self
                .object_of(group)
                .is_some_and(|object| object.get("metadata.name").str() == name)
    }

    /// The group that is `wanted`, or else the one that is named like the preset's, or the only one.
    pub fn group(&self, wanted: Option<&str>, own_name: &str) -> Result<&NodeGroup, Finding> {
        let (groups, name) = (&self.contents.groups, wanted.unwrap_or(own_name));
        let mut named: Vec<_> = groups.iter().filter(|group| group.name == name).collect();
        if named.is_empty() {
            named.extend(groups.iter().filter(|group| self.is_named(group, name)));
        }
        if named.is_empty() && wanted.is_none() && groups.len() == 1 {
            named.extend(groups);
        }
        // It may be among those that could not be read, whose refusal then gives the reason.
        if named.is_empty() {
            named.extend(
                groups
                    .iter()
                    .find(|own| own.unread.is_some() && own.name.is_empty()),
            );
        }
        named.dedup_by_key(|group| group.at.clone());
        let (file, name) = (self.name(), text::excerpt(name));
        let (message, help) = match named[..] {
            [only] => return Ok(only),
            [_, _, ..] => (
                format!("{file} has several groups named `{name}`"),
                "rename one, or move it to another file".into(),
            ),
            [] if groups.iter().all(|group| group.tool.is_raw()) => (
                format!("{file} declares no EKS node group"),
                "name the file that does".into(),
            ),
            [] => {
                let names = groups
                    .iter()
                    .map(|group| &group.name)
                    .filter(|name| !name.is_empty());
                let help = match text::join(names, ", ") {
                    names if names.is_empty() => "give the group that name in the file".into(),
                    names => {
                        message![
                            "name one of these in ",
                            Key::IntoGroup,
                            command_line_only(", or with --group"),
                            ": ",
                            names
                        ]
                    }
                };
                (format!("{file} has no group named `{name}`"), help)
            }
        };
        Err(Finding::error(Rule::MissingValue, message).help(help))
    }

    pub fn block(&self, group: &NodeGroup) -> Result<GroupBlock, Finding> {
        let here = group.at.as_ref().filter(|at| self.line_of(at).is_some());
        let shares_its_keys = || {
            self.contents
                .groups
                .iter()
                .filter(|other| other.at == group.at)
                .count()
                > 1
        };
        let found = match (&group.unread, here) {
            (Some(unread), _) => Err(Finding::error(Rule::Unsupported, format!("nodesmith cannot read this group: {}", unread.reason))
                .help(message!["paste the keys of ", Term::Fragment, " by hand"])),
            _ if !group.tool.can_share_a_file() || group.maker.is_some() => {
                Err(Finding::error(Rule::Unsupported, "nodesmith cannot write into a file of this kind")
                    .help(message!["it can for eksctl, Terraform and its two modules, Karpenter and instance-manager; else use ", Key::Output]))
            }
            (_, None) => Err(not_written_out("another file declares it", message!["name the file that ", Term::Groups, " shows for it"])),
            _ if group.tool.is_terraform() != (self.language == FileLanguage::Hcl) => {
                Err(not_written_out("it is inside JSON or text of another language, or the file is not named *.tf or *.tofu", "give it a file of its own"))
            }
            _ if group.tool == Target::TerraformAwsEks && shares_its_keys() => {
                Err(not_written_out("the same keys make several groups", "give each an entry of its own"))
            }
            (_, Some(at)) => self.blocks.get_or_init(|| self.find_blocks()).get(&at.line).cloned()
                .unwrap_or_else(|| Err(not_written_out("its keys cannot be found", "write it with a key on each line"))),
        };
        let in_a_template = || {
            not_written_out(
                "something fills the file in first, and would change the commands too",
                "write into a file that is no template",
            )
        };
        let found = found.and_then(|block| {
            if group.is_in_a_template && block.marked.is_none() {
                Err(in_a_template())
            } else {
                Ok(block)
            }
        });
        found.map_err(|fault| fault.at_place(group.at.clone()))
    }

    fn find_blocks(&self) -> HashMap<usize, Result<GroupBlock, Finding>> {
        let groups = self.contents.groups.iter();
        let groups = groups.filter_map(|group| Some((self.line_of(group.at.as_ref()?)?, group)));
        if self.language == FileLanguage::Yaml {
            return groups
                .map(|(line, group)| (line, yaml::block(&self.text, &self.documents, group, line)))
                .collect();
        }
        let Some(parsed) = self.root.parsed(&self.text, &self.path) else {
            return HashMap::new();
        };
        let outline = hcl::HclLayout::of(&parsed);
        groups
            .map(|(line, group)| (line, outline.block(group, line)))
            .collect()
    }
}

pub fn line_end_of(line: &str) -> &'static str {
    if line.ends_with("\r\n") { "\r\n" } else { "\n" }
}

/// The text with every byte as it is. The error says why it could not be written back so.
fn editable_text(bytes: Vec<u8>) -> Result<String, String> {
    let decoded = encoding::decode(&bytes)?;
    // UTF-16 may pass for UTF-8, but then differs from its decoding by more than a byte order mark.
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| text.ends_with(&decoded));
    let text = text.ok_or("it is UTF-16")?;
    let has_bare_cr = text.replace("\r\n", "").contains('\r');
    if has_bare_cr {
        Err("a line ends in CR alone".to_owned())
    } else {
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_cannot_be_written_back_is_refused_for_its_own_cause() {
        let cause = |bytes: &[u8]| editable_text(bytes.to_vec()).unwrap_err();
        assert!(cause(b"a\0=\0").contains("UTF-16 with no byte order mark"));
        assert_eq!(cause(b"\xff\xfea\0"), "it is UTF-16");
        assert_eq!(cause(b"a\rb\r\n"), "a line ends in CR alone");
        assert!(cause(b"a\n\xe9").starts_with("line 2 is not UTF-8"));
        assert_eq!(
            editable_text("\u{feff}é\r\n".into()).unwrap(),
            "\u{feff}é\r\n"
        );
    }
}
