//! Reads the user's file: its bytes, the groups that it declares, and the lines of each group.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::block::{FileLanguage, GroupBlock, cannot_edit_error};
use super::dialect::Dialect;
use super::root::{TerraformRoot, address_of};
use super::sections::{self, HclOutline};
use super::splice::NewText;
use super::text_file::{TextFile, is_hcl};
use super::{hcl, yaml};
use crate::eks::Target;
use crate::finding::{Finding, Rule, Term, command_line_only, message};
use crate::preset::Key;
use crate::read::{Contents, FileReading, NodeGroup, TypedGroups};
use crate::syntax::source::Place;
use crate::syntax::text;
use crate::syntax::tree::{self, Tree};
use crate::system::files;

/// A Terraform or YAML file that the user maintains, with the node groups that it declares.
pub struct UserFile {
    pub main: Rc<TextFile>,
    pub language: FileLanguage,
    pub contents: Contents,
    /// These are the file's YAML documents. They are not read for eksctl or for HCL.
    documents: Vec<Tree>,
    /// Each group's block is kept under the line that declares the group.
    blocks: OnceCell<HashMap<usize, Result<GroupBlock, Finding>>>,
    /// The groups take text from these files. A file that cannot be edited has `None`.
    other_files: RefCell<HashMap<String, Option<Rc<TextFile>>>>,
    outlines: RefCell<HashMap<PathBuf, Rc<HclOutline>>>,
    /// These are the groups as they were typed, without any generated lines.
    handwritten: OnceCell<Option<TypedGroups>>,
    pub root: Rc<TerraformRoot>,
}

impl UserFile {
    /// Reads the file at `path`. It is an error if the file cannot be read, or cannot be edited
    /// safely.
    pub fn open(path: &Path, root: Rc<TerraformRoot>) -> Result<Self, Finding> {
        Self::read(TextFile::open(path)?, root)
    }

    /// Reads this file as it would be if the `new_texts` were saved. If the edits are `shared`, the
    /// other files of its Terraform root see them too, which takes longer. The error tells the
    /// operator that the change would make the file invalid.
    pub fn with_texts(&self, new_texts: &[NewText], shared: bool) -> Result<Self, Finding> {
        let new_main = new_texts.iter().find(|new| new.file.path == self.main.path);
        let main_text = new_main.map_or(&self.main.saved, |new| &new.text);

        let edits_other_files = new_texts.iter().any(|new| new.file.path != self.main.path);
        let root = if shared || edits_other_files {
            Rc::new(self.root.with_unsaved(new_texts))
        } else {
            self.root.clone()
        };

        let main = TextFile::with_text(&self.main.path, main_text.clone());
        main.and_then(|main| Self::read(main, root))
            .map_err(|fault| {
                let message = message![
                    "nodesmith left the file unchanged, because the change would make it invalid: ",
                    fault.message
                ];
                Finding::error(Rule::Unsupported, message).help(
                "check whether something in the file refers to a key that nodesmith would replace",
            )
            })
    }

    /// Finds the node groups in `main`. Fails if the file has a syntax error, or is not a kind of
    /// file that declares groups.
    fn read(main: TextFile, root: Rc<TerraformRoot>) -> Result<Self, Finding> {
        let name = main.name();
        let contents = match root.read(name, &main.path, &main.saved) {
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

        let language = if is_hcl(name) {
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
            tree::from_yaml(&main.source.mapped()).unwrap_or_default()
        } else {
            Vec::new()
        };

        Ok(Self {
            main: Rc::new(main),
            language,
            contents,
            documents,
            blocks: OnceCell::new(),
            other_files: RefCell::default(),
            outlines: RefCell::default(),
            handwritten: OnceCell::new(),
            root,
        })
    }

    pub fn name(&self) -> &str {
        self.main.name()
    }

    /// Returns whether the file is a shell script. Any node group in it is then inside a heredoc.
    pub fn is_a_script(&self) -> bool {
        self.name().ends_with(".sh") || self.main.source.text.starts_with("#!")
    }

    /// Returns the file that has `place`, if a write for this file's groups may edit that line.
    pub fn editable_file_of(&self, place: &Place) -> Option<Rc<TextFile>> {
        if place.file.is_decoded() {
            return None;
        }
        let file = if self.main.line_of(place).is_some() {
            self.main.clone()
        } else {
            let mut other_files = self.other_files.borrow_mut();
            let entry = other_files.entry(place.file.name.clone());
            entry
                .or_insert_with(|| self.open_other_file(&place.file.name))
                .clone()?
        };

        // A variable's default gives way to any value that a caller passes.
        let is_a_default = self.outline_of(&file).keyword_at(place.line) == "variable";
        (!is_a_default).then_some(file)
    }

    /// Opens a file that this one takes text from. Returns `None` if a write must not edit it.
    fn open_other_file(&self, name: &str) -> Option<Rc<TextFile>> {
        // Values, in `.tfvars` or in a chart's `values.yaml`, differ from one deployment to the next.
        let holds_values = self.language == FileLanguage::Yaml || name.contains(".tfvars");
        // Other root modules may use a file outside this one, and nodesmith does not see those.
        let folder = files::resolved(files::folder_of(&self.main.path));
        let is_outside = !files::resolved(Path::new(name)).starts_with(folder);
        if holds_values || is_outside || name.ends_with(".json") {
            return None;
        }
        self.root.text_file(Path::new(name)).ok().map(Rc::new)
    }

    /// Returns where `file` has its blocks and its user data inputs. It is empty unless the file is
    /// Terraform code.
    pub fn outline_of(&self, file: &TextFile) -> Rc<HclOutline> {
        let mut outlines = self.outlines.borrow_mut();
        let outline = outlines.entry(file.path.clone()).or_insert_with(|| {
            if !is_hcl(file.name()) {
                return Rc::default();
            }
            let parsed = self.root.parsed(&file.source, &file.path);
            Rc::new(parsed.as_deref().map(HclOutline::of).unwrap_or_default())
        });
        outline.clone()
    }

    /// Returns whether groups in other files of the Terraform root could use this line of `file`.
    pub fn may_be_shared(&self, file: &TextFile, line: usize) -> bool {
        file.path != self.main.path
            || ["locals", "data"].contains(&self.outline_of(file).keyword_at(line))
    }

    /// Returns how text has to be escaped at `place`, which is a line of text that `group` has.
    pub fn dialect_at(&self, place: &Place, group: &NodeGroup) -> Dialect {
        if let Some(file) = self.editable_file_of(place)
            && file.is_hcl()
        {
            let end = self.outline_of(&file).heredoc_end_at(place.line).to_owned();
            return Dialect::TerraformHeredoc { end };
        }
        if self.language == FileLanguage::Yaml {
            return Dialect::of_yaml_file(
                &self.main.path,
                group.is_in_a_template || self.is_a_script(),
            );
        }

        // Terraform reads the other file, either with `templatefile()` or with `file()`.
        if place.is_rendered {
            Dialect::TerraformTemplate
        } else {
            Dialect::Verbatim
        }
    }

    /// Returns `group` as it was typed, with its references unresolved and without anything that
    /// nodesmith generated. Returns `None` if the group cannot be read that way.
    pub fn handwritten_part_of(&self, group: &NodeGroup) -> Option<NodeGroup> {
        let groups = self
            .handwritten
            .get_or_init(|| self.read_handwritten_parts());
        Some(groups.as_ref()?.counterpart(group))
    }

    /// Reads the file once more for all its groups, with every generated line left empty.
    fn read_handwritten_parts(&self) -> Option<TypedGroups> {
        let mut generated: Vec<(Rc<TextFile>, Range<usize>)> = Vec::new();
        for group in &self.contents.groups {
            if let Ok(GroupBlock {
                file,
                marked: Some(lines),
                ..
            }) = self.block(group)
            {
                generated.push((file, lines));
            }
            let sections = sections::find(self, group).into_iter();
            generated.extend(sections.map(|section| (section.file, section.lines)));
        }
        self.root
            .read_as_typed(&self.main, &NewText::without_lines(&generated))
    }

    /// Returns the Kubernetes object that declares a group.
    pub fn object_of(&self, group: &NodeGroup) -> Option<&Tree> {
        yaml::document_at(&self.documents, group.at.as_ref()?.line)
    }

    /// Returns the address of the top-level Terraform block that holds a group's lines.
    pub fn address_around(&self, block: &GroupBlock) -> Option<String> {
        let parsed = self.root.parsed(&block.file.source, &block.file.path)?;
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
        let block = GroupBlock {
            file: self.main.clone(),
            language: self.language,
            ..block.clone()?
        };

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
        self.main.line_of(group.at.as_ref()?)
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
                .map(|(line, group)| {
                    (
                        line,
                        yaml::block(&self.main.source, &self.documents, group, line),
                    )
                })
                .collect();
        }

        let Some(parsed) = self.root.parsed(&self.main.source, &self.main.path) else {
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
    Finding::error(Rule::UnreadableFile, message).help(help)
}

/// Returns an error if the group could not be read, or is for a tool whose files are not edited.
pub fn expect_a_supported_group(group: &NodeGroup) -> Result<(), Finding> {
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
