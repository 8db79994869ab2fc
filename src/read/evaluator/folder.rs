//! The blocks of one module, by their names.
//!
//! A root is read once for each of its files. So nothing that one reading asks of a `Folder` may take
//! longer with more files in it.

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

#[derive(Default)]
pub struct Folder {
    /// A warning for each file of the module that could not be read.
    pub unread: Vec<Finding>,
    /// The files of values that Terraform loads by itself, in its order.
    pub value_files: Vec<PathBuf>,
    pub(super) may_hold_groups: OnceCell<bool>,
    files: Vec<Rc<ParsedFile>>,
    addresses_of_files: HashSet<*const ParsedFile>,
    blocks: HashMap<Listing, Vec<BlockIndex>>,
    /// The block of each local, and the local's position in that.
    locals: HashMap<String, (BlockIndex, usize)>,
    /// Where this folder has only a file that is being edited, the others are here.
    saved: Option<Saved>,
}

struct Saved {
    folder: Rc<Folder>,
    /// The names of its files that do not count.
    replaced: Vec<String>,
}

/// A list that a block may be on.
#[derive(PartialEq, Eq, Hash)]
enum Listing {
    /// Its kind, or that with its first labels, such as `resource.aws_launch_template`.
    Named(String),
    /// It is a group, and names the launch template or configuration at this address.
    UserOf(String),
    /// It is a group, and names its launch template in some other way.
    UserOfAny,
    /// It has locals that name a launch template, so any group may use that.
    Relay,
}

#[derive(Clone, Copy)]
struct BlockIndex {
    file: usize,
    block: usize,
}

impl Folder {
    pub fn of(files: Vec<Rc<ParsedFile>>) -> Self {
        let mut folder = Self::default();
        for (number, file) in files.iter().enumerate() {
            for (index, structure) in file.body.iter().enumerate() {
                if let Some(block) = structure.as_block() {
                    folder.add(
                        file,
                        block,
                        BlockIndex {
                            file: number,
                            block: index,
                        },
                    );
                }
            }
        }
        let addresses_of_files = files.iter().map(Rc::as_ptr).collect();
        Self {
            files,
            addresses_of_files,
            ..folder
        }
    }

    /// The saved folder, with `edited` in place of the files that are named in `replaced`.
    pub fn with_edited(saved: Rc<Self>, edited: Rc<ParsedFile>, replaced: Vec<String>) -> Self {
        Self {
            saved: Some(Saved {
                folder: saved,
                replaced,
            }),
            ..Self::of(vec![edited])
        }
    }

    fn add(&mut self, file: &ParsedFile, block: &Block, position: BlockIndex) {
        for listing in listings_of(file, block) {
            self.blocks.entry(listing).or_default().push(position);
        }
        if !block.has_ident("locals") {
            return;
        }
        for (index, structure) in block.body.iter().enumerate() {
            if let Some(local) = structure.as_attribute() {
                self.locals
                    .entry(local.key.to_string())
                    .or_insert((position, index));
            }
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &ParsedFile> {
        let saved = self
            .saved
            .iter()
            .flat_map(|saved| saved.folder.files.iter().filter(|file| saved.counts(file)));
        self.files.iter().chain(saved).map(Rc::as_ref)
    }

    /// Whether this very reading of a file is the one that the folder has.
    pub fn has(&self, file: &Rc<ParsedFile>) -> bool {
        self.addresses_of_files.contains(&Rc::as_ptr(file))
    }

    /// The blocks that `name` stands for, such as `module` or `resource.aws_launch_template`.
    pub fn blocks(&self, name: &str) -> impl Iterator<Item = (&ParsedFile, &Block)> + use<'_> {
        self.listed(&Listing::Named(name.to_owned()))
    }

    /// The groups that may use the launch templates at these addresses, in the order of their files.
    /// Nothing if any group may.
    pub fn users_of<'a>(
        &self,
        addresses: impl Iterator<Item = &'a String>,
    ) -> Option<Vec<(&ParsedFile, &Block)>> {
        if self.listed(&Listing::Relay).next().is_some() {
            return None;
        }
        let mut users: Vec<_> = self.listed(&Listing::UserOfAny).collect();
        for address in addresses {
            users.extend(self.listed(&Listing::UserOf(address.clone())));
        }

        users.sort_by_key(|(file, block)| (&file.file.name, block.span().map(|span| span.start)));
        users.dedup_by_key(|(_, block)| std::ptr::from_ref(*block));
        Some(users)
    }

    pub fn local(&self, name: &str) -> Option<(&ParsedFile, &Expression)> {
        let Some(&(position, index)) = self.locals.get(name) else {
            let saved = self.saved.as_ref()?;
            return saved
                .folder
                .local(name)
                .filter(|(file, _)| saved.counts(file));
        };
        let (file, block) = self.at(position)?;
        Some((file, &block.body.get(index)?.as_attribute()?.value))
    }

    fn listed(&self, listing: &Listing) -> impl Iterator<Item = (&ParsedFile, &Block)> + use<'_> {
        let saved = self.saved.as_ref().map(|saved| {
            saved
                .folder
                .listed_here(listing)
                .filter(|(file, _)| saved.counts(file))
        });
        self.listed_here(listing).chain(saved.into_iter().flatten())
    }

    fn listed_here(
        &self,
        listing: &Listing,
    ) -> impl Iterator<Item = (&ParsedFile, &Block)> + use<'_> {
        self.blocks
            .get(listing)
            .into_iter()
            .flatten()
            .filter_map(|position| self.at(*position))
    }

    fn at(&self, position: BlockIndex) -> Option<(&ParsedFile, &Block)> {
        let file = &*self.files[position.file];
        Some((file, file.body.get(position.block)?.as_block()?))
    }
}

impl Saved {
    fn counts(&self, file: &ParsedFile) -> bool {
        !self.replaced.contains(&file.file.name)
    }
}

/// Each name that stands for the block: its kind, and that with each further label.
pub fn names_of(block: &Block) -> Vec<String> {
    let mut name = block.ident.to_string();
    let mut names = vec![name.clone()];
    for label in &block.labels {
        name = format!("{name}.{}", label.as_str());
        names.push(name.clone());
    }
    names
}

fn listings_of(file: &ParsedFile, block: &Block) -> Vec<Listing> {
    let mut listings: Vec<_> = names_of(block).into_iter().map(Listing::Named).collect();
    let code = block
        .span()
        .and_then(|span| file.code.get(span))
        .unwrap_or_default();

    if block.has_ident("locals") && !templates_named_in(code).is_empty() {
        listings.push(Listing::Relay);
    } else if is_a_group(block) {
        let templates = templates_named_in(code);
        if templates.is_empty() && code.contains("launch_") {
            listings.push(Listing::UserOfAny);
        }
        listings.extend(templates.into_iter().map(Listing::UserOf));
    }
    listings
}
