//! Turns the bytes of an existing file into its node groups.
//!
//! [`Reader::read`] first takes off any base64 and gzip (`envelope`). It then tells the kind of
//! file from its name and its content, and hands it to one reader: `terraform`, `yaml`, `heredocs`,
//! `programs`, or `user_data` for a file that is itself user data. `templates` fills in a file that
//! another program would render first.
//!
//! A file can leave variables and conditions open. So `scenarios` reads it once for each set of
//! `assumptions`, within one `budget` of work, and `coverage` says how much of a group was read.
//!
//! Every reader returns [`NodeGroup`]s. `cell` works out a group's OS and AMI mode, and `node`,
//! `settings` and `order` turn the group into what one machine is given.

mod as_typed;
mod assumptions;
mod budget;
pub mod candidate;
mod cell;
mod contents;
mod coverage;
mod envelope;
mod evaluator;
mod file_names;
mod group;
mod heredocs;
mod hints;
mod hybrid;
mod image;
mod init_run;
mod logs;
mod machine;
mod neighbours;
mod node;
mod node_group_api;
mod not_text;
mod order;
mod presets;
mod programs;
mod region;
mod scenarios;
mod selectors;
mod settings;
mod templates;
mod terraform;
mod user_data;
mod yaml;

pub use as_typed::UnresolvedGroups;
pub use cell::GuessedFact;
pub use contents::Contents;
pub use coverage::{Completeness, Coverage, exists_only_once_deployed};
pub use evaluator::launch_templates::templates_named_in;
pub use evaluator::parsed_file::ParsedFile;
pub use evaluator::variables::TerraformValues;
pub use group::{Cell, NodeGroup, UserDataKey};
pub use heredocs::heredoc_expands_at;
pub use hints::Hints;
pub use presets::is_preset;
pub use selectors::is_printed_as;
pub use user_data::{UserData, UserDataForm, place_decoded_text};

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::eks::{Target, names_nodesmith_as_author};
use crate::node::Piece;
use crate::syntax::multipart;
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::Tree;
use crate::system::files;
use assumptions::Assumptions;
use evaluator::folders::ModuleCache;
use templates::TemplateLanguage;

/// What a file turned out to hold.
pub enum FileReading {
    /// The file is a nodesmith preset, and this is its text.
    Preset(String),
    Groups(Contents),
}

/// Reads files into node groups. It keeps the parsed files of a Terraform root between calls.
#[derive(Clone, Default)]
pub struct Reader {
    pub hints: Hints,
    terraform_inputs: TerraformValues,
    folders: ModuleCache,
    keyword_scan_cache: terraform::NodeKeywordSearch,
}

/// The limit on the groups in one file, and on the items in one list of a group.
const MOST_ITEMS: usize = 2048;

impl Reader {
    pub fn new(hints: Hints) -> Self {
        Self {
            hints,
            ..Self::default()
        }
    }

    /// Sets the Terraform variables and workspace that were given on the command line.
    pub fn with_terraform_inputs(self, terraform_inputs: TerraformValues) -> Self {
        Self {
            terraform_inputs,
            ..self
        }
    }

    /// Returns a reader that sees edits which are not saved yet. `unsaved` maps a file's resolved
    /// path to its edited text, which is used wherever Terraform code refers to that file.
    pub fn with_unsaved(&self, unsaved: HashMap<PathBuf, String>) -> Self {
        Self {
            folders: ModuleCache::with_unsaved(unsaved),
            ..Self::new(self.hints).with_terraform_inputs(self.terraform_inputs.clone())
        }
    }

    /// Reads the preset or the node groups in `bytes`. `name` is the file name that messages show,
    /// and helps to tell the kind of file. `path` is the file on disk, if there is one.
    ///
    /// Fails if the bytes are not text, or exceed a limit such as the number of groups in a file.
    pub fn read(&mut self, name: &str, path: Option<&Path>, bytes: &[u8]) -> Result<FileReading> {
        self.read_any(name, path, bytes)
            .with_context(|| format!("cannot read {name}"))
    }

    /// Says whether the file can be skipped, because it is Terraform and a quick search of its
    /// root module shows that the module cannot hold a node group.
    pub fn can_skip_file(&mut self, path: &Path) -> bool {
        let is_terraform = file_names::has_terraform_extension(&path.to_string_lossy());
        // The quick search of the root's files cannot see what `--var` or `--var-file` would add.
        if !is_terraform || self.terraform_inputs.has_values() {
            return false;
        }
        !self
            .keyword_scan_cache
            .root_may_hold_groups(files::folder_of(path))
    }

    /// Parses a Terraform file, or returns `None` if it does not parse. The result is cached for
    /// files that are unchanged on disk.
    pub fn parse_terraform_file(
        &self,
        file: &Arc<SourceFile>,
        path: &Path,
    ) -> Option<Rc<ParsedFile>> {
        self.folders.parse(file, Some(path)).ok()
    }

    /// Does the work of [`Reader::read`]: decodes the bytes, detects the kind of file, and passes
    /// it to the matching reader. The caller adds the file name to any error.
    fn read_any(&mut self, name: &str, path: Option<&Path>, bytes: &[u8]) -> Result<FileReading> {
        let decoded = envelope::decode_base64_and_gzip(bytes).map_err(|cause| anyhow!(cause))?;
        // If base64 or gzip was removed, line numbers have to refer to the decoded text.
        let file = match SourceFile::from_bytes(name, bytes) {
            Ok(file) if file.text == decoded.text => file,
            _ => SourceFile::decoded(name, decoded.text.clone(), None),
        };

        let text = file.text.trim_start();
        let is_a_program = is_program_source(name, text);
        let is_a_preset =
            !is_a_program && !starts_like_user_data(text) && presets::is_preset(name, text);
        if is_a_preset {
            return Ok(FileReading::Preset(decoded.text));
        }

        let tool_contents = if is_a_program {
            Some(programs::read(&file))
        } else {
            self.read_as_tool_file(name, path, &file)?
        };
        let mut contents = tool_contents.unwrap_or_else(|| read_as_user_data(&file, &decoded));

        self.finish_groups(&mut contents)?;
        contents.keep_used_includes(name);
        Ok(FileReading::Groups(Contents {
            text: decoded.text,
            ..contents
        }))
    }

    /// Reads the node groups that `file` declares with a tool such as Terraform, eksctl or
    /// Karpenter. Returns `None` if no tool's reader recognises the file, which is then read as
    /// user data.
    fn read_as_tool_file(
        &mut self,
        name: &str,
        path: Option<&Path>,
        file: &Arc<SourceFile>,
    ) -> Result<Option<Contents>> {
        let text = file.text.trim_start();
        if starts_like_user_data(text) {
            // A script that nodesmith exported is always user data.
            if names_nodesmith_as_author(text) {
                return Ok(None);
            }
            // A deploy script also starts with `#!`, and may have manifests in its heredocs.
            return Ok(heredocs::read(file, self.hints));
        }

        if terraform::is_terraform(name, text) {
            terraform::read(
                &mut self.folders,
                file,
                path,
                self.hints,
                &self.terraform_inputs,
            )
            .map(Some)
        } else if name.ends_with(".sh")
            && let Some(contents) = heredocs::read(file, self.hints)
        {
            // This is a deploy script without a `#!` line.
            Ok(Some(contents))
        } else if name.ends_with(".tfvars") {
            // A file of variable values is read with its Terraform module, not on its own.
            Ok(Some(Contents::default()))
        } else if logs::is_a_log(text) {
            Ok(Some(logs::refuse(file)))
        } else {
            yaml::read(file, path, self.hints)
        }
    }

    /// Runs the steps that every group needs, whichever tool's file it came from. Fails if the
    /// `contents` are past one of nodesmith's limits.
    fn finish_groups(&self, contents: &mut Contents) -> Result<()> {
        ensure!(
            contents.groups.len() <= MOST_ITEMS,
            "the file has more than the limit of {MOST_ITEMS} node groups; split it into smaller files"
        );
        contents.scenarios().try_for_each(ensure_within_limits)?;

        contents.change_each_scenario(|group| {
            group.finish_reading(self.hints);
            group.review_ami_version(self.hints);
            group.review_metadata_options();
            group.mark_unread_if_hybrid();
        });
        Ok(())
    }
}

/// Says whether the text starts like a script, a cloud-config, a Windows `<powershell>` block or a
/// MIME message.
fn starts_like_user_data(text: &str) -> bool {
    let openings = ["#!", "#cloud-", "<"];
    openings.iter().any(|opening| text.starts_with(opening)) || multipart::is_multipart(text)
}

/// Says whether the file is source code that may create nodes, such as a CDK or Pulumi program.
fn is_program_source(name: &str, text: &str) -> bool {
    // A Python or Ruby file with a `#!` line may be user data, and not code that creates nodes.
    let may_run_on_a_node = text.starts_with("#!") && yaml::mention_of_a_group(text).is_none();
    programs::has_source_code_extension(name) && !may_run_on_a_node
}

/// Fails if the group has a list that is too long, or user data that is past a limit.
fn ensure_within_limits(group: &NodeGroup) -> Result<()> {
    let documents = group
        .user_data
        .pieces
        .iter()
        .flat_map(|piece| &piece.documents);
    let fields = group.fields.iter().map(|(_, value)| value);
    for value in documents.chain(fields).flat_map(Tree::walk) {
        ensure!(
            value.items().len() <= MOST_ITEMS,
            "a list in one node group, such as its kubelet flags or taints, has more than nodesmith's limit of {MOST_ITEMS} items; shorten the list"
        );
    }

    if let Some(reason) = group.user_data.reason_to_refuse() {
        bail!("{reason}");
    }
    Ok(())
}

/// Reads a file that is itself user data, or a template of user data, as one nameless group.
/// `decoded` says whether the file was gzipped, and how large it was in that form.
fn read_as_user_data(file: &Arc<SourceFile>, decoded: &envelope::DecodedText) -> Contents {
    let language = TemplateLanguage::of_user_data(file);
    let typed = file.to_mapped_text();
    let tool = match language {
        Some(TemplateLanguage::Terraform) => Target::Templatefile,
        _ => Target::UserData,
    };

    scenarios::read_every_scenario(|assumptions| {
        let Some(text) = render_user_data(&typed, language.as_ref(), assumptions) else {
            // The template has an `if` that this pass does not decide. `read_every_scenario` calls
            // again with a guess.
            return Contents::default();
        };

        let user_data = UserData {
            is_gzipped: decoded.is_gzipped,
            gzipped_size: decoded.gzipped_size,
            ..UserData::read(&text)
        };
        // `$${` is Terraform's escape for `${`, so a file that has it is most likely a Terraform
        // template, unless nodesmith wrote the file as finished user data.
        let has_terraform_escape = text.contains("$${")
            && !user_data
                .pieces
                .iter()
                .any(Piece::is_generated_by_nodesmith);
        let group = NodeGroup {
            user_data,
            is_in_a_template: language.is_some() || has_terraform_escape,
            ..NodeGroup::new(tool, "", None)
        };

        Contents {
            is_for_eks: group.has_eks_user_data(),
            groups: vec![group],
            ..Contents::default()
        }
    })
}

/// Renders user data that is a template in `language`, or copies it if it is no template. Returns
/// `None` if the template has a condition that `assumptions` do not decide.
fn render_user_data(
    text: &MappedText,
    language: Option<&TemplateLanguage>,
    assumptions: &Assumptions,
) -> Option<MappedText> {
    let Some(language) = language else {
        return Some(text.clone());
    };

    let filled = language.fill(text, assumptions)?;
    if matches!(language, TemplateLanguage::HelmOrJinja(_)) {
        // A leading `{{ if }}` leaves an empty line here that Helm or Jinja would not print.
        let leading_space = filled.len() - filled.trim_start().len();
        return Some(filled.after(leading_space));
    }
    Some(filled)
}

/// Returns `bytes` as text, after removing any base64 and gzip encoding. The error says why the
/// bytes are not text.
pub fn text_of(bytes: &[u8]) -> Result<String> {
    envelope::decode_base64_and_gzip(bytes)
        .map(|decoded| decoded.text)
        .map_err(|cause| anyhow!(cause))
}

/// Says whether `text` is the base64 of some text or of gzip.
pub fn is_base64(text: &str) -> bool {
    envelope::unwrap_base64(text).is_some()
}
