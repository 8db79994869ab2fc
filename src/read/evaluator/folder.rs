//! Finds the blocks of one module by their names.
//!
//! A root is read once for each of its files. So nothing that one reading asks of a `ParsedModule`
//! may take longer with more files in it.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::Block;

use super::launch_templates::{is_a_group, templates_named_in};
use super::parsed_file::ParsedFile;
use crate::finding::Finding;

/// The parsed files of one module, with an index of their blocks and locals.
#[derive(Default)]
pub struct ParsedModule {
    /// This holds a warning for each file of the module that could not be read.
    pub unread_file_warnings: Vec<Finding>,
    /// These are the `.tfvars` files that Terraform loads by itself, in the order that it loads
    /// them.
    pub auto_loaded_tfvars: Vec<PathBuf>,
    /// This remembers the answer of `ModuleCache::may_hold_groups`.
    pub(super) may_hold_groups: OnceCell<bool>,
    files: Vec<Rc<ParsedFile>>,
    file_pointers: HashSet<*const ParsedFile>,
    blocks: HashMap<BlockIndexKey, Vec<BlockIndex>>,
    locals: HashMap<String, LocalIndex>,
    /// If `files` holds only a file that is being edited, the module's other files are here.
    saved: Option<SavedFolder>,
}

/// A module as it is on disk, while one of its files is being edited.
struct SavedFolder {
    folder: Rc<ParsedModule>,
    /// The edited file takes the place of the files with these names.
    replaced_names: Vec<String>,
}

/// A list in the index of blocks. One block may be on several lists.
#[derive(PartialEq, Eq, Hash)]
enum BlockIndexKey {
    /// The blocks of one kind, perhaps with their first labels, such as
    /// `resource.aws_launch_template`.
    Named(String),
    /// The groups that refer to the launch template or launch configuration at this address.
    GroupsUsing(String),
    /// The groups that refer to their launch template in some other way than by its address.
    GroupsUsingAnyTemplate,
    /// The `locals` blocks that refer to a launch template, through which any group may use it.
    LocalsNamingATemplate,
}

/// The position of a file in the folder, and of a block in that file.
#[derive(Clone, Copy)]
struct BlockIndex {
    file: usize,
    block: usize,
}

/// The position of a `locals` block, and of one local in that block.
#[derive(Clone, Copy)]
struct LocalIndex {
    block: BlockIndex,
    attribute: usize,
}

impl ParsedModule {
    /// Builds a module from its parsed files, and indexes their blocks and locals.
    pub fn from_files(files: Vec<Rc<ParsedFile>>) -> Self {
        let mut module = Self::default();
        for (file_index, file) in files.iter().enumerate() {
            for (block_index, structure) in file.body.iter().enumerate() {
                let Some(block) = structure.as_block() else {
                    continue;
                };
                let position = BlockIndex {
                    file: file_index,
                    block: block_index,
                };
                module.add_to_index(file, block, position);
            }
        }

        module.file_pointers = files.iter().map(Rc::as_ptr).collect();
        module.files = files;
        module
    }

    /// Makes the module as it stands while one of its files has unsaved edits. It has the files of
    /// `saved`, the module on disk, with `edited` in place of those named in `replaced_names`.
    pub fn with_edited(
        saved: Rc<Self>,
        edited: Rc<ParsedFile>,
        replaced_names: Vec<String>,
    ) -> Self {
        Self {
            saved: Some(SavedFolder {
                folder: saved,
                replaced_names,
            }),
            ..Self::from_files(vec![edited])
        }
    }

    /// Indexes one top-level block. For a `locals` block, each local is also indexed by its name.
    fn add_to_index(&mut self, file: &ParsedFile, block: &Block, position: BlockIndex) {
        for index_key in index_keys_of(file, block) {
            self.blocks.entry(index_key).or_default().push(position);
        }

        if !block.has_ident("locals") {
            return;
        }
        for (attribute_index, structure) in block.body.iter().enumerate() {
            if let Some(local) = structure.as_attribute() {
                let index = LocalIndex {
                    block: position,
                    attribute: attribute_index,
                };
                self.locals.entry(local.key.to_string()).or_insert(index);
            }
        }
    }

    /// Returns the files of the module. A file that is being edited comes first.
    pub fn files(&self) -> impl Iterator<Item = &ParsedFile> {
        let saved_files = self.saved.iter().flat_map(SavedFolder::remaining_files);
        self.files.iter().map(Rc::as_ref).chain(saved_files)
    }

    /// Says whether the module holds this very `Rc`, and not just a file of the same name.
    pub fn holds(&self, file: &Rc<ParsedFile>) -> bool {
        self.file_pointers.contains(&Rc::as_ptr(file))
    }

    /// Returns the top-level blocks that match `name`: a block type, optionally followed by labels,
    /// such as `module` or `resource.aws_launch_template`.
    pub fn blocks(&self, name: &str) -> impl Iterator<Item = (&ParsedFile, &Block)> + use<'_> {
        self.blocks_under(&BlockIndexKey::Named(name.to_owned()))
    }

    /// Returns the node group blocks that may use one of the launch templates at these addresses,
    /// in the order of their files. Returns `None` if the groups cannot be narrowed down: a local
    /// refers to a launch template, and any group could use that local.
    pub fn groups_using<'a>(
        &self,
        template_addresses: impl Iterator<Item = &'a String>,
    ) -> Option<Vec<(&ParsedFile, &Block)>> {
        let mut locals_naming_a_template = self.blocks_under(&BlockIndexKey::LocalsNamingATemplate);
        if locals_naming_a_template.next().is_some() {
            return None;
        }

        let mut groups: Vec<_> = self
            .blocks_under(&BlockIndexKey::GroupsUsingAnyTemplate)
            .collect();
        for address in template_addresses {
            groups.extend(self.blocks_under(&BlockIndexKey::GroupsUsing(address.clone())));
        }

        groups.sort_by_key(|(file, block)| (&file.file.name, block.span().map(|span| span.start)));
        // A group that names several of the templates was found once for each.
        groups.dedup_by_key(|(_, block)| std::ptr::from_ref(*block));
        Some(groups)
    }

    /// Returns the expression that defines `local.<name>`, and the file that contains it.
    pub fn local(&self, name: &str) -> Option<(&ParsedFile, &Expression)> {
        if let Some(index) = self.locals.get(name) {
            let (file, block) = self.block_at(index.block)?;
            let attribute = block.body.get(index.attribute)?.as_attribute()?;
            return Some((file, &attribute.value));
        }

        // While one file is being edited, the module's other files are indexed in `saved`.
        let saved = self.saved.as_ref()?;
        let (file, expression) = saved.folder.local(name)?;
        if saved.is_replaced(file) {
            return None;
        }
        Some((file, expression))
    }

    /// Returns the blocks indexed under `index_key`. If a file is being edited, its blocks come
    /// first, followed by those of the module's other files on disk.
    fn blocks_under(
        &self,
        index_key: &BlockIndexKey,
    ) -> impl Iterator<Item = (&ParsedFile, &Block)> + use<'_> {
        let saved_blocks = self.saved.as_ref().map(|saved| {
            let blocks = saved.folder.own_blocks_under(index_key);
            blocks.filter(|(file, _)| !saved.is_replaced(file))
        });
        self.own_blocks_under(index_key)
            .chain(saved_blocks.into_iter().flatten())
    }

    /// Returns the blocks indexed under `index_key` in `self.files` only, ignoring `self.saved`.
    fn own_blocks_under(
        &self,
        index_key: &BlockIndexKey,
    ) -> impl Iterator<Item = (&ParsedFile, &Block)> + use<'_> {
        let positions = self.blocks.get(index_key).into_iter().flatten();
        positions.filter_map(|position| self.block_at(*position))
    }

    fn block_at(&self, position: BlockIndex) -> Option<(&ParsedFile, &Block)> {
        let file = self.files[position.file].as_ref();
        let block = file.body.get(position.block)?.as_block()?;
        Some((file, block))
    }
}

impl SavedFolder {
    /// Says whether this file on disk is overridden by the unsaved file that is being edited.
    fn is_replaced(&self, file: &ParsedFile) -> bool {
        self.replaced_names.contains(&file.file.name)
    }

    /// Returns the saved files that the edited file does not replace.
    fn remaining_files(&self) -> impl Iterator<Item = &ParsedFile> {
        let files = self.folder.files.iter().map(Rc::as_ref);
        files.filter(|file| !self.is_replaced(file))
    }
}

/// Returns each name that a block can be looked up by. For `resource "a" "b"` these are `resource`,
/// `resource.a` and `resource.a.b`.
pub fn names_of(block: &Block) -> Vec<String> {
    let mut name = block.ident.to_string();
    let mut names = vec![name.clone()];
    for label in &block.labels {
        name = format!("{name}.{}", label.as_str());
        names.push(name.clone());
    }
    names
}

/// Returns the keys to index a block under: its names, and the launch templates that it refers to.
fn index_keys_of(file: &ParsedFile, block: &Block) -> Vec<BlockIndexKey> {
    let mut index_keys: Vec<_> = names_of(block)
        .into_iter()
        .map(BlockIndexKey::Named)
        .collect();
    let code = block
        .span()
        .and_then(|span| file.code.get(span))
        .unwrap_or_default();

    if block.has_ident("locals") && !templates_named_in(code).is_empty() {
        index_keys.push(BlockIndexKey::LocalsNamingATemplate);
    } else if is_a_group(block) {
        let templates = templates_named_in(code);
        // The group has a key such as `launch_template` but names no template. It gets one
        // indirectly, as from a variable, so it could be any.
        if templates.is_empty() && code.contains("launch_") {
            index_keys.push(BlockIndexKey::GroupsUsingAnyTemplate);
        }
        index_keys.extend(templates.into_iter().map(BlockIndexKey::GroupsUsing));
    }
    index_keys
}
