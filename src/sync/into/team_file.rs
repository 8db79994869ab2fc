//! A file of the team's: its bytes, the groups that it makes, and where each is written.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::block::{Block, Language, not_written_out};
use super::{hcl, yaml};
use crate::eks::Target;
use crate::finding::{Finding, Rule};
use crate::preset::Key;
use crate::read::{Contents, Group, Hints, Inputs, Reader, Reading};
use crate::syntax::source::{At, File};
use crate::syntax::tree::{self, Tree};
use crate::syntax::{encoding, text};
use crate::system::files;

pub struct TeamFile {
    path: PathBuf,
    /// With its byte order mark and its own line ends.
    pub saved: String,
    pub text: Arc<File>,
    pub language: Language,
    pub contents: Contents,
    /// The YAML's.
    documents: Vec<Tree>,
    /// By the line of the group.
    blocks: OnceCell<HashMap<usize, Result<Block, Finding>>>,
    declared: OnceCell<Vec<(String, String)>>,
    /// It keeps the root's files, so that none is parsed twice.
    reader: Reader,
}

impl TeamFile {
    pub fn open(path: &Path, allow_outside: bool, inputs: &Inputs) -> Result<Self, Finding> {
        let fault =
            |message: String, help| Finding::error(Rule::UnreadableFile, message).help(help);
        let help = "name the file that declares the group; for a new file use `export.output`";
        if path.exists() && !path.is_file() {
            return Err(fault(format!("{} is not a file", path.display()), help));
        }
        let bytes = files::read(path).map_err(|error| fault(format!("{error:#}"), help))?;
        let saved = editable_text(bytes).map_err(|cause| {
            let message = format!("{} cannot be edited: {cause}", path.display());
            fault(message, "save it as UTF-8, with LF or CRLF")
        })?;
        let reader = Reader::new(Hints { allow_outside, ..Hints::default() });
        Self::read(path, saved, reader.with_inputs(inputs.clone()))
    }

    /// The same file, as it would be with another text.
    pub fn with_text(&self, text: &str) -> Result<Self, Finding> {
        Self::read(&self.path, text.to_owned(), self.reader.clone()).map_err(|fault| {
            let message = format!(
                "the file would not read after the change, so it is left alone: {}",
                fault.message
            );
            Finding::error(Rule::Unsupported, message)
                .help("does another key refer to one that is taken over?")
        })
    }

    fn read(path: &Path, saved: String, mut reader: Reader) -> Result<Self, Finding> {
        let name = path.display().to_string();
        let fault = |message: String| {
            Finding::error(Rule::UnreadableFile, message)
                .help("`nodesmith groups` shows what it holds")
        };
        let contents = match reader.read(&name, Some(path), saved.as_bytes()) {
            Ok(Reading::Groups(contents)) => contents,
            Ok(Reading::Preset(_)) => return Err(fault(format!("{name} is a preset"))),
            Err(error) => return Err(fault(format!("{error:#}"))),
        };
        if let Some(broken) =
            contents.findings.iter().find(|own| own.rule == Rule::Syntax && own.is_error())
        {
            return Err(broken.clone());
        }
        let text = File::from_bytes(&name, saved.as_bytes()).map_err(fault)?;
        let language = if name.ends_with(".tf") || name.ends_with(".hcl") {
            Language::Hcl
        } else {
            Language::Yaml
        };
        let has_objects = contents.groups.iter().any(|group| group.tool != Target::Eksctl)
            && language == Language::Yaml;
        let documents =
            has_objects.then(|| tree::from_yaml(&text.mapped()).ok()).flatten().unwrap_or_default();
        Ok(Self {
            path: path.to_owned(),
            saved,
            text,
            language,
            contents,
            documents,
            blocks: OnceCell::new(),
            declared: OnceCell::new(),
            reader,
        })
    }

    pub fn name(&self) -> &str {
        &self.text.name
    }

    /// Each with its line end.
    pub fn lines(&self) -> Vec<String> {
        self.saved.split_inclusive('\n').map(str::to_owned).collect()
    }

    /// As far as the block goes.
    pub fn lines_of(&self, block: &Block) -> Vec<String> {
        self.saved.split_inclusive('\n').take(block.lines.end + 1).map(str::to_owned).collect()
    }

    /// The group that is `wanted`, or else the one that is named like the preset's, or the only one.
    pub fn group(&self, wanted: Option<&str>, own_name: &str) -> Result<&Group, Finding> {
        let (groups, name) = (&self.contents.groups, wanted.unwrap_or(own_name));
        let class_of = |group: &Group| {
            let document = yaml::document_at(&self.documents, group.at.as_ref()?.line)?;
            Some(document.get("metadata.name").str())
        };
        let mut named: Vec<_> = groups.iter().filter(|group| group.name == name).collect();
        if named.is_empty() {
            named.extend(groups.iter().filter(|own| {
                own.field(Key::GroupName).str() == name || class_of(own) == Some(name)
            }));
        }
        if named.is_empty() && wanted.is_none() && groups.len() == 1 {
            named.extend(groups);
        }
        // It may be among those that could not be read, whose refusal then gives the reason.
        if named.is_empty() {
            named.extend(groups.iter().find(|own| own.unread.is_some() && own.name.is_empty()));
        }
        named.dedup_by_key(|group| group.at.clone());
        let (file, name) = (self.name(), text::excerpt(name));
        let (message, help) = match named[..] {
            [only] => return Ok(only),
            [_, _, ..] => (
                format!("{file} has several groups named `{name}`"),
                "rename one, or move it to another file".to_owned(),
            ),
            [] if groups.iter().all(|group| group.tool.is_raw()) => {
                (format!("{file} declares no EKS node group"), "name the file that does".to_owned())
            }
            [] => {
                let names = groups.iter().map(|group| &group.name).filter(|name| !name.is_empty());
                let help = match text::join(names, ", ") {
                    names if names.is_empty() => "give the group that name in the file".to_owned(),
                    names => {
                        format!("name one of these in `export.group`, or with --group: {names}")
                    }
                };
                (format!("{file} has no group named `{name}`"), help)
            }
        };
        Err(Finding::error(Rule::MissingValue, message).help(help))
    }

    pub fn block(&self, group: &Group) -> Result<Block, Finding> {
        let is_here =
            |at: &&At| files::direct(Path::new(&at.file.name)) == files::direct(&self.path);
        let here = group.at.as_ref().filter(is_here);
        let shares_its_keys =
            || self.contents.groups.iter().filter(|other| other.at == group.at).count() > 1;
        let found = match (&group.unread, here) {
            (Some(unread), _) => Err(Finding::error(Rule::Unsupported, format!("nodesmith cannot read this group: {}", unread.reason))
                .help("paste the keys of `nodesmith export --fragment` by hand")),
            _ if !group.tool.can_share_a_file() || group.maker.is_some() => {
                Err(Finding::error(Rule::Unsupported, "nodesmith cannot write into a file of this kind")
                    .help("it can for eksctl, Terraform and its two modules, Karpenter and instance-manager; else use `export.output`"))
            }
            (_, None) => Err(not_written_out("another file declares it", "name the file that `nodesmith groups` shows for it")),
            _ if group.tool.is_terraform() != (self.language == Language::Hcl) => {
                Err(not_written_out("it is inside JSON or text of another language, or the file is not named *.tf", "give it a file of its own"))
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
        found.map_err(|fault| fault.there(group.at.clone()))
    }

    fn find_blocks(&self) -> HashMap<usize, Result<Block, Finding>> {
        let is_here =
            |group: &&Group| group.at.as_ref().is_some_and(|at| at.file.text == self.text.text);
        let groups = self
            .contents
            .groups
            .iter()
            .filter(is_here)
            .filter_map(|group| Some((group.at.as_ref()?.line, group)));
        if self.language == Language::Yaml {
            return groups
                .map(|(line, group)| (line, yaml::block(&self.text, &self.documents, group, line)))
                .collect();
        }
        let Some(parsed) = self.reader.terraform(&self.text, &self.path) else {
            return HashMap::new();
        };
        let outline = hcl::Outline::of(&parsed);
        groups.map(|(line, group)| (line, outline.block(group, line))).collect()
    }

    /// The address of each variable, resource, data source and module call in the file's folder,
    /// with the `source` of a call.
    fn declared(&self) -> &[(String, String)] {
        self.declared.get_or_init(|| self.find_declared())
    }

    fn find_declared(&self) -> Vec<(String, String)> {
        let paths = files::named_in(files::folder_of(&self.path), |name| name.ends_with(".tf"));
        let parse = |path: &PathBuf| {
            self.reader.terraform(&File::from_bytes("", &files::read(path).ok()?).ok()?, path)
        };
        let mut declared = Vec::new();
        for file in paths.iter().filter_map(parse) {
            for block in file.body.blocks() {
                let labels = text::join(block.labels.iter().map(|label| label.as_str()), ".");
                let address = match block.ident.as_str() {
                    "variable" => format!("var.{labels}"),
                    "resource" => labels,
                    kind => format!("{kind}.{labels}"),
                };
                let source = block.body.get_attribute("source").and_then(|own| own.value.as_str());
                let is_many = ["count", "for_each"].iter().any(|key| block.body.has_attribute(key));
                declared
                    .extend((!is_many).then(|| (address, source.unwrap_or_default().to_owned())));
            }
        }
        declared
    }

    /// The address of the root's cluster, if it plainly has one.
    pub fn cluster(&self) -> Option<String> {
        let declared = self.declared();
        let those = |is_one: &dyn Fn(&str, &str) -> bool| -> Vec<_> {
            declared
                .iter()
                .filter(|(address, source)| is_one(address, source))
                .map(|(address, _)| address.clone())
                .collect()
        };
        let made = those(&|address, source| {
            address.starts_with("aws_eks_cluster.")
                || source.ends_with("terraform-aws-modules/eks/aws")
        });
        let mut all = if made.is_empty() {
            those(&|address, _| address.starts_with("data.aws_eks_cluster."))
        } else {
            made
        };
        all.pop().filter(|_| all.is_empty())
    }

    /// An error for each of `addresses` that `keys` refer to, and that the root lacks.
    pub fn undeclared(&self, addresses: &[String], keys: &str) -> Vec<Finding> {
        let mut needed: Vec<_> =
            addresses.iter().filter(|address| text::has_word(keys, address)).collect();
        if !needed.is_empty() {
            let declared = self.declared();
            needed.retain(|address| declared.iter().all(|(own, _)| own != *address));
        }
        let finding = |address: &String| {
            let message = format!(
                "the keys refer to {address}, which this root does not declare, and nothing is written outside the markers"
            );
            let help = "declare it as the top of `nodesmith export --fragment` shows, or give the value in the preset, or name your cluster in `export.terraform.cluster`";
            Finding::error(Rule::MissingValue, message).help(help).at(Key::Into)
        };
        needed.into_iter().map(finding).collect()
    }
}

/// The text with every byte as it is. The error says why it could not be written back so.
fn editable_text(bytes: Vec<u8>) -> Result<String, String> {
    let decoded = encoding::decode(&bytes)?;
    // UTF-16 may pass for UTF-8, but then differs from its decoding by more than a byte order mark.
    let text = String::from_utf8(bytes).ok().filter(|text| text.ends_with(&decoded));
    let text = text.ok_or("it is UTF-16")?;
    let has_bare_cr = text.replace("\r\n", "").contains('\r');
    if has_bare_cr { Err("a line ends in CR alone".to_owned()) } else { Ok(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_cannot_be_written_back_is_refused_for_its_own_cause() {
        let cause = |bytes: &[u8]| editable_text(bytes.to_vec()).unwrap_err();
        assert_eq!(cause(b"a\0=\0"), "it is UTF-16");
        assert_eq!(cause(b"\xff\xfea\0"), "it is UTF-16");
        assert_eq!(cause(b"a\rb\r\n"), "a line ends in CR alone");
        assert!(cause(b"a\n\xe9").starts_with("line 2 is not UTF-8"));
        assert_eq!(editable_text("\u{feff}é\r\n".into()).unwrap(), "\u{feff}é\r\n");
    }
}
