//! Reads the user's file: its bytes, the groups that it declares, and the files that they take text
//! from.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::block::{FileLanguage, GroupBlock};
use super::dialect::TemplateDialect;
use super::hcl_file::HclFile;
use super::hcl_search::local_in;
use super::root::{TerraformRoot, address_of};
use super::sections::{self, HclOutline};
use super::splice::NewText;
use super::text_file::{TextFile, is_hcl};
use crate::finding::{Finding, Rule, Term, message};
use crate::read::{Contents, FileReading, NodeGroup, ParsedFile, UnresolvedGroups};
use crate::syntax::source::Place;

/// A Terraform or YAML file that the user maintains, with the node groups that it declares.
pub struct UserFile {
    pub main: Rc<TextFile>,
    pub language: FileLanguage,
    pub contents: Contents,
    /// The groups take text from these files. A file that cannot be edited has `None`.
    other_files: RefCell<HashMap<String, Option<Rc<TextFile>>>>,
    parsed_files: RefCell<HashMap<PathBuf, Option<Rc<ParsedFile>>>>,
    outlines: RefCell<HashMap<PathBuf, Rc<HclOutline>>>,
    /// These are the groups as they were typed, without any generated lines.
    handwritten_groups: OnceCell<Option<UnresolvedGroups>>,
    pub root: Rc<TerraformRoot>,
}

impl UserFile {
    /// Reads the file at `path`. It is an error if the file cannot be read, or cannot be edited
    /// safely.
    pub fn open(path: &Path, root: Rc<TerraformRoot>) -> Result<Self, Finding> {
        Self::read(TextFile::open(path)?, root)
    }

    /// Reads this file as it would be if the `new_texts` were saved. Fails if it would be invalid.
    ///
    /// `may_reach_other_files` says that other files of the Terraform root may use the edited
    /// lines, as with a `locals` block. The whole root is then read again with the new texts, which
    /// takes longer.
    pub fn with_texts(
        &self,
        new_texts: &[NewText],
        may_reach_other_files: bool,
    ) -> Result<Self, Finding> {
        let new_main = new_texts.iter().find(|new| new.file.path == self.main.path);
        let main_text = new_main.map_or(&self.main.saved_text, |new| &new.text);

        let edits_other_files = new_texts.iter().any(|new| new.file.path != self.main.path);
        let root = if may_reach_other_files || edits_other_files {
            Rc::new(self.root.with_unsaved(new_texts))
        } else {
            self.root.clone()
        };

        TextFile::with_text(&self.main.path, main_text.clone())
            .and_then(|main| Self::read(main, root))
            .map_err(invalid_result_error)
    }

    /// Finds the node groups in `main`. Fails if the file has a syntax error, or is not a kind of
    /// file that declares groups.
    fn read(main: TextFile, root: Rc<TerraformRoot>) -> Result<Self, Finding> {
        let name = main.name();
        let contents = match root.read(name, &main.path, &main.saved_text) {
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

        Ok(Self {
            main: Rc::new(main),
            language,
            contents,
            other_files: RefCell::default(),
            parsed_files: RefCell::default(),
            outlines: RefCell::default(),
            handwritten_groups: OnceCell::new(),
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
            self.other_file(&place.file.name)?
        };

        // A variable's default gives way to any value that a caller passes.
        let is_a_default = self.outline_of(&file).keyword_at(place.line) == "variable";
        (!is_a_default).then_some(file)
    }

    /// Returns the Terraform file of this module that defines the local `name`, if it can be
    /// edited.
    pub fn file_with_local(&self, name: &str) -> Option<HclFile> {
        let main = self.hcl_file(&self.main)?;
        if local_in(&main, name).is_some() {
            return Some(main);
        }
        self.hcl_file(&self.other_file(self.root.file_with_local(name)?)?)
    }

    /// Returns `file` with its syntax tree, or `None` unless it is valid Terraform code.
    pub fn hcl_file(&self, file: &Rc<TextFile>) -> Option<HclFile> {
        Some(HclFile {
            text: file.clone(),
            parsed: self.parsed(file)?,
        })
    }

    /// Returns the syntax tree of `file`, which is parsed only once. Returns `None` unless the file
    /// is valid HCL.
    fn parsed(&self, file: &TextFile) -> Option<Rc<ParsedFile>> {
        if !file.is_hcl() {
            return None;
        }
        let mut parsed_files = self.parsed_files.borrow_mut();
        let entry = parsed_files.entry(file.path.clone());
        entry
            .or_insert_with(|| self.root.parsed(&file.source, &file.path))
            .clone()
    }

    /// Returns a file that this one takes text from, which is opened only once.
    fn other_file(&self, name: &str) -> Option<Rc<TextFile>> {
        let mut other_files = self.other_files.borrow_mut();
        let entry = other_files.entry(name.to_owned());
        entry.or_insert_with(|| self.open_other_file(name)).clone()
    }

    /// Opens a file that this one takes text from. Returns `None` if a write must not edit it.
    fn open_other_file(&self, name: &str) -> Option<Rc<TextFile>> {
        // Values differ from one deployment to the next, so they are not edited. They are in
        // `.tfvars` files, and in any file that a YAML file takes text from, such as a chart's
        // `values.yaml`.
        let holds_values = self.language == FileLanguage::Yaml || name.contains(".tfvars");
        // JSON has no comments, and so cannot hold nodesmith's markers.
        if holds_values || name.ends_with(".json") {
            return None;
        }
        // A change to a file that other root modules use would reach groups that are neither
        // checked nor reported.
        if !self.root.owns(Path::new(name)) {
            return None;
        }
        self.root.text_file(Path::new(name)).ok().map(Rc::new)
    }

    /// Returns where `file` has its blocks and its user data inputs. It is empty unless the file is
    /// Terraform code.
    pub fn outline_of(&self, file: &TextFile) -> Rc<HclOutline> {
        let mut outlines = self.outlines.borrow_mut();
        let outline = outlines.entry(file.path.clone()).or_insert_with(|| {
            let parsed = self.parsed(file);
            Rc::new(parsed.as_deref().map(HclOutline::of).unwrap_or_default())
        });
        outline.clone()
    }

    /// Returns whether groups in other files of the Terraform root could use this line of `file`.
    /// That is so for any line outside the main file, such as in a template, and for a line of a
    /// `locals` or `data` block, which any file can refer to.
    pub fn may_be_shared(&self, file: &TextFile, line: usize) -> bool {
        file.path != self.main.path
            || ["locals", "data"].contains(&self.outline_of(file).keyword_at(line))
    }

    /// Returns how text has to be escaped at `place`, a line of `group`. That depends on what
    /// renders the file, such as Helm or Terraform. Template syntax that only nodesmith's own lines
    /// contain is ignored.
    ///
    /// For example, a `{{` in a generated script does not make a plain YAML file count as a
    /// template.
    pub fn dialect_at(&self, place: &Place, group: &NodeGroup) -> TemplateDialect {
        let dialect = self.dialect_judged_by_all_lines(place, group);
        // Only `UnknownEngine` is a guess from the file's text. For a shell script that guess
        // stands, since it does not rest on template syntax.
        let is_certain = dialect != TemplateDialect::UnknownEngine || self.is_a_script();
        if is_certain {
            return dialect;
        }

        // A generated script may make a plain file look like a template, so the group is read again
        // without its generated lines.
        match self.handwritten_part_of(group) {
            Some(typed) if typed.unread.is_none() && !typed.is_in_a_template => {
                TemplateDialect::Verbatim
            }
            _ => dialect,
        }
    }

    /// Returns what seems to render the text at `place`, such as Terraform, Helm or a shell. All of
    /// the file's lines count as evidence, including those that nodesmith generated.
    pub fn dialect_judged_by_all_lines(&self, place: &Place, group: &NodeGroup) -> TemplateDialect {
        if let Some(file) = self.editable_file_of(place)
            && file.is_hcl()
        {
            let end = self.outline_of(&file).heredoc_end_at(place.line).to_owned();
            return TemplateDialect::TerraformHeredoc { end };
        }
        if self.is_a_script() {
            return TemplateDialect::of_shell_heredoc(&self.main.source.text, place.line);
        }
        if self.language == FileLanguage::Yaml {
            return TemplateDialect::of_yaml_file(&self.main.path, group.is_in_a_template);
        }

        // Terraform reads the other file, either with `templatefile()` or with `file()`.
        if place.is_in_terraform_template {
            TemplateDialect::TerraformTemplate
        } else {
            TemplateDialect::Verbatim
        }
    }

    /// Returns `group` as it was typed, with its references unresolved and without anything that
    /// nodesmith generated. Returns `None` if the group cannot be read that way.
    pub fn handwritten_part_of(&self, group: &NodeGroup) -> Option<NodeGroup> {
        let groups = self
            .handwritten_groups
            .get_or_init(|| self.read_handwritten_parts());
        Some(groups.as_ref()?.unresolved_version_of(group))
    }

    /// Reads the file once more for all its groups, with every generated line left empty.
    fn read_handwritten_parts(&self) -> Option<UnresolvedGroups> {
        let mut generated: Vec<(Rc<TextFile>, Range<usize>)> = Vec::new();
        for group in &self.contents.groups {
            if let Ok(GroupBlock {
                file,
                generated_lines: Some(lines),
                ..
            }) = self.block(group)
            {
                generated.push((file, lines));
            }
            let sections = sections::find(self, group).into_iter();
            generated.extend(sections.map(|section| (section.file, section.lines)));
        }
        self.root
            .read_unresolved_groups(&self.main, &NewText::with_lines_blanked(&generated))
    }

    /// Returns the address of the top-level Terraform block that holds a group's lines.
    pub fn address_around(&self, block: &GroupBlock) -> Option<String> {
        let file = self.hcl_file(&block.file)?;
        file.block_at(file.start_of_line(block.lines.start))
            .map(address_of)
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

/// Makes the error for a change after which reading the file would fail with `fault`.
fn invalid_result_error(fault: Finding) -> Finding {
    let message = message![
        "nodesmith left the file unchanged, because the change would make it invalid: ",
        fault.message
    ];
    Finding::error(Rule::Unsupported, message)
        .help("check whether something in the file refers to a key that nodesmith would replace")
}
