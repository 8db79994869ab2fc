//! Opens the files that a migration edits, and refuses the lines that it must not write.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::ToDo;
use super::outline::HclOutline;
use crate::read::candidate::{has_terraform_hcl_extension, overriding_tofu_file};
use crate::sync::into::block;
use crate::sync::into::text_file::TextFile;
use crate::syntax::source::Place;
use crate::syntax::{text, unknown};
use crate::system::files;

/// A file of the user's, with what is needed to find a key in it.
pub struct EditableFile {
    /// No other file of the migration has this number.
    pub id: usize,
    pub text: Rc<TextFile>,
    /// This is empty unless the file is HCL.
    pub outline: HclOutline,
    line_starts: Vec<usize>,
    /// These lines are between the two marker comments of a preset.
    generated_lines: Vec<Range<usize>>,
}

/// A top-level block of a Terraform file.
#[derive(Clone)]
pub struct BlockInFile {
    pub file: Rc<EditableFile>,
    pub span: Range<usize>,
    /// The `ami` of an EC2 instance refers to this block.
    pub gives_an_instance_its_ami: bool,
}

/// Opens each file once, by whichever name it is asked for.
#[derive(Default)]
pub struct EditableFiles {
    by_name: HashMap<String, Result<Rc<EditableFile>, String>>,
    by_resolved_path: HashMap<PathBuf, Rc<EditableFile>>,
    /// Each folder has its Terraform blocks here, by their addresses.
    blocks: HashMap<PathBuf, HashMap<String, BlockInFile>>,
}

impl EditableFile {
    fn new(id: usize, text: TextFile) -> Self {
        let mut line_starts = vec![0];
        let line_ends = text.source.text.match_indices('\n');
        line_starts.extend(line_ends.map(|(offset, _)| offset + 1));

        let is_hcl = text.is_hcl() || text.name().ends_with(".tfvars");
        Self {
            id,
            outline: if is_hcl {
                HclOutline::of(&text.source)
            } else {
                HclOutline::default()
            },
            line_starts,
            generated_lines: generated_line_ranges(&text.source.text),
            text: Rc::new(text),
        }
    }

    /// Returns the text with LF line ends, which all offsets refer to.
    pub fn code(&self) -> &str {
        &self.text.source.text
    }

    /// Returns the offset at which a line starts. For a line past the end of the file, returns the
    /// length of the text.
    pub fn start_of(&self, line: usize) -> usize {
        let start = self.line_starts.get(line);
        start.copied().unwrap_or(self.code().len())
    }

    pub fn place_at(&self, offset: usize) -> Place {
        self.text.source.at(offset)
    }

    /// Returns the name of the variable whose value is set at `place`: in a `.tfvars` file, in
    /// Helm's values file, or in a Terraform `variable` block. Returns `None` for any other line.
    fn variable_at(&self, place: &Place) -> Option<String> {
        let file_name = self.text.path.file_name()?.to_string_lossy();
        let top_level_name = self.outline.top_level_name_at(self.start_of(place.line));
        if file_name.contains(".tfvars") {
            return Some(format!("var.{}", top_level_name.unwrap_or(key_on(place))));
        }

        let is_yaml = file_name.ends_with(".yaml") || file_name.ends_with(".yml");
        if is_yaml && file_name.contains("values") {
            return Some(key_on(place).to_owned());
        }
        let address = top_level_name?;
        address.starts_with("var.").then(|| address.to_owned())
    }
}

impl EditableFiles {
    /// Returns the file that has `place`, or a to-do if that line must not be written. `manual_fix`
    /// ends the to-do, and says what the operator should do to the line, as in "set it to AL2023".
    pub fn open_to_edit(
        &mut self,
        place: &Place,
        manual_fix: &str,
    ) -> Result<Rc<EditableFile>, ToDo> {
        let why = match self.open_unless_off_limits(place) {
            Ok(file) => return Ok(file),
            Err(why) => why,
        };
        Err(ToDo::new(Some(place), format!("{why}; {manual_fix}")))
    }

    /// Returns the file that has `place`, or the reason why that line must not be written.
    fn open_unless_off_limits(&mut self, place: &Place) -> Result<Rc<EditableFile>, String> {
        let name = &place.file.name;
        // A value from the command line is located in a pretend file, named `--var NAME`.
        if let Some(variable) = name.strip_prefix("--var ") {
            return Err(why_a_variable_stays(&format!("var.{variable}")));
        }
        if place.file.is_decoded() {
            return Err("this value is inside base64, which nodesmith does not edit".to_owned());
        }

        let file = self.open(name)?;
        if let Some(variable) = file.variable_at(place) {
            return Err(why_a_variable_stays(&variable));
        }
        if name.ends_with(".json") {
            return Err("nodesmith does not edit JSON".to_owned());
        }
        if Path::new(name).iter().any(|step| step == ".terraform") {
            return Err("this value is in a module that Terraform downloaded".to_owned());
        }
        if file
            .generated_lines
            .iter()
            .any(|lines| lines.contains(&place.line))
        {
            return Err(
                "nodesmith generates this line from a preset, so migrate that preset instead"
                    .to_owned(),
            );
        }
        Ok(file)
    }

    /// Opens the file of this name. The error says why it cannot be edited.
    pub fn open(&mut self, name: &str) -> Result<Rc<EditableFile>, String> {
        if let Some(known) = self.by_name.get(name) {
            return known.clone();
        }

        let opened = self.open_path(Path::new(name));
        self.by_name.insert(name.to_owned(), opened.clone());
        opened
    }

    /// Opens the file at `path`, or returns the copy that is already open under any path to the
    /// same file.
    fn open_path(&mut self, path: &Path) -> Result<Rc<EditableFile>, String> {
        let resolved = files::resolved(path);
        if let Some(known) = self.by_resolved_path.get(&resolved) {
            return Ok(known.clone());
        }

        let text = TextFile::open(&files::for_display(path));
        let text = text.map_err(|fault| fault.message.to_string())?;
        let file = Rc::new(EditableFile::new(self.by_resolved_path.len(), text));
        self.by_resolved_path.insert(resolved, file.clone());
        Ok(file)
    }

    /// Returns the top-level blocks of the Terraform module in `folder`, by their addresses.
    pub fn blocks_in(&mut self, folder: &Path) -> &HashMap<String, BlockInFile> {
        if !self.blocks.contains_key(folder) {
            let blocks = self.read_blocks(folder);
            self.blocks.insert(folder.to_owned(), blocks);
        }
        &self.blocks[folder]
    }

    /// Reads the top-level blocks of the Terraform files in `folder`, by address. Marks each data
    /// source from which an EC2 instance takes its AMI.
    fn read_blocks(&mut self, folder: &Path) -> HashMap<String, BlockInFile> {
        let mut blocks = HashMap::new();
        let mut instance_amis = Vec::new();
        for path in files::files_named(folder, has_terraform_hcl_extension) {
            // OpenTofu ignores `x.tf` where there is an `x.tofu`.
            if overriding_tofu_file(&path).is_some() {
                continue;
            }
            let Ok(file) = self.open_path(&path) else {
                continue;
            };
            for item in &file.outline.top_level {
                let block = BlockInFile {
                    file: file.clone(),
                    span: item.span.clone(),
                    gives_an_instance_its_ami: false,
                };
                blocks.insert(item.name.clone(), block);
            }
            instance_amis.extend(data_sources_of_instance_amis(file.code()));
        }

        for address in instance_amis {
            if let Some(block) = blocks.get_mut(&address) {
                block.gives_an_instance_its_ami = true;
            }
        }
        blocks
    }
}

/// Returns the address of the first data source that Terraform `code` refers to, such as
/// `data.aws_ami.eks` for `data.aws_ami.eks[0].id`.
pub fn data_source_address(code: &str) -> Option<String> {
    let path = unknown::data_source_in(code)?;
    let type_and_label = path.split(['.', '[']).take(2);
    Some(format!("data.{}", text::join(type_and_label, ".")))
}

/// Returns the address of each data source that an `ami = ...` line of Terraform `code` refers to.
/// That key belongs to a single EC2 instance, and not to a node group.
fn data_sources_of_instance_amis(code: &str) -> impl Iterator<Item = String> {
    code.lines()
        .filter_map(|line| line.split_once('='))
        .filter(|(key, _)| key.trim() == "ami")
        .filter_map(|(_, value)| data_source_address(value))
}

/// Returns the sentence that tells the operator why a value from `variable` is not edited. A
/// variable's value differs from one deployment to the next, so only the operator can change it.
pub fn why_a_variable_stays(variable: &str) -> String {
    format!("this value comes from `{variable}`, and nodesmith never edits a variable's value")
}

/// Returns the key on the line of `place` in a YAML or JSON file, such as `ami` for `- ami: x`.
fn key_on(place: &Place) -> &str {
    let key = place.text().split(':').next().unwrap_or_default();
    key.trim_matches([' ', '\t', '-', '"', '\''])
}

/// Returns each range of lines from a `# BEGIN nodesmith` comment to its `# END nodesmith`.
fn generated_line_ranges(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = None;
    for (number, line) in text.lines().enumerate() {
        let is_a_begin_comment = block::has_markers(line);
        if is_a_begin_comment {
            start = Some(number);
        } else if line.contains(block::END) {
            ranges.extend(start.take().map(|start| start..number + 1));
        }
    }
    ranges
}
