//! Finds where each key of a Terraform file is typed, at any depth.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::{Object, ObjectKey};
use hcl_edit::structure::{Block, Structure};
use hcl_edit::visit::{self, Visit};

use crate::read::ParsedFile;
use crate::sync::into::root::address_of;
use crate::syntax::source::SourceFile;

/// The blocks, objects and keys of one file. Each span counts bytes of its text.
#[derive(Default)]
pub struct HclOutline {
    /// These are in the order of the file.
    pub top_level: Vec<TopLevelItem>,
    /// Each block and each object is kept under the offset at which it starts.
    tables: BTreeMap<usize, HclTable>,
    /// Each key is kept under its line.
    keys_by_line: HashMap<usize, Vec<HclKey>>,
}

/// A block, which is named by its address, or an attribute.
pub struct TopLevelItem {
    pub name: String,
    pub span: Range<usize>,
}

/// A block or an object.
pub struct HclTable {
    pub span: Range<usize>,
    /// A nested block is not among these.
    pub keys: Vec<HclKey>,
}

#[derive(Clone)]
pub struct HclKey {
    pub name: String,
    pub start: usize,
    pub value: Range<usize>,
    /// The table that has the key starts at this offset.
    pub table_start: usize,
}

impl HclOutline {
    /// Returns the outline of a file. It is empty if the file does not parse as it stands.
    pub fn of(file: &Arc<SourceFile>) -> Self {
        let mut outline = Self::default();
        let Ok(parsed) = ParsedFile::new(file) else {
            return outline;
        };
        // The code may have been rewritten for the parser, as for a repeated key. Its offsets then
        // do not fit the file's text.
        if parsed.code.as_str() != file.text {
            return outline;
        }

        outline.visit_body(&parsed.body);
        for item in parsed.body.iter() {
            let name = match item {
                Structure::Attribute(attribute) => attribute.key.to_string(),
                Structure::Block(block) => address_of(block),
            };
            let span = item.span().unwrap_or_default();
            outline.top_level.push(TopLevelItem { name, span });
        }
        for key in outline.tables.values().flat_map(|table| &table.keys) {
            let on_its_line = outline.keys_by_line.entry(file.at(key.start).line);
            on_its_line.or_default().push(key.clone());
        }
        outline
    }

    /// Returns the name of the top-level item that holds `offset`, or else of the next one.
    pub fn top_level_name_at(&self, offset: usize) -> Option<&str> {
        Some(&self.top_level_item_at(offset)?.name)
    }

    /// Returns the top-level item that holds `offset`, or else the next one.
    fn top_level_item_at(&self, offset: usize) -> Option<&TopLevelItem> {
        let position = self
            .top_level
            .partition_point(|item| item.span.end <= offset);
        self.top_level.get(position)
    }

    pub fn keys_on(&self, line: usize) -> &[HclKey] {
        self.keys_by_line.get(&line).map_or(&[], Vec::as_slice)
    }

    /// Returns the block or object in which `key` is written.
    pub fn table_of(&self, key: &HclKey) -> Option<&HclTable> {
        self.tables.get(&key.table_start)
    }

    /// Returns the last of the outermost blocks or objects that start within `span`. In
    /// `merge({ a = 1 }, { b = { c = 2 } })` that is the object with `b`, whose keys win.
    pub fn last_table_in(&self, span: Range<usize>) -> Option<&HclTable> {
        let mut last: Option<&HclTable> = None;
        for (start, table) in self.tables.range(span) {
            let is_nested = last.is_some_and(|outer| *start < outer.span.end);
            if !is_nested {
                last = Some(table);
            }
        }
        last
    }

    /// Returns the top-level block that holds `offset`, or else the next one.
    pub fn top_level_table_at(&self, offset: usize) -> Option<&HclTable> {
        self.tables.get(&self.top_level_item_at(offset)?.span.start)
    }

    /// Records where a block or an object and its `keys` are written.
    fn add_table(&mut self, block_or_object: &dyn Span, keys: Vec<KeySyntax>) {
        let Some(span) = block_or_object.span() else {
            return;
        };

        let mut located = Vec::new();
        for KeySyntax { name, key, value } in keys {
            if let (Some(key), Some(value)) = (key.span(), value.span()) {
                located.push(HclKey {
                    name: name.to_owned(),
                    start: key.start,
                    value,
                    table_start: span.start,
                });
            }
        }
        let table = HclTable {
            span,
            keys: located,
        };
        self.tables.insert(table.span.start, table);
    }
}

/// A key and its value, as the parser gives them.
struct KeySyntax<'a> {
    name: &'a str,
    key: &'a dyn Span,
    value: &'a dyn Span,
}

impl Visit for HclOutline {
    fn visit_block(&mut self, block: &Block) {
        let keys = block.body.attributes().map(|attribute| KeySyntax {
            name: attribute.key.as_str(),
            key: &attribute.key,
            value: &attribute.value,
        });
        self.add_table(block, keys.collect());
        visit::visit_block(self, block);
    }

    fn visit_object(&mut self, object: &Object) {
        let mut keys = Vec::new();
        for (key, value) in object {
            let name = match key {
                ObjectKey::Ident(name) => name.as_str(),
                ObjectKey::Expression(expression) => expression.as_str().unwrap_or_default(),
            };
            keys.push(KeySyntax {
                name,
                key,
                value: value.expr(),
            });
        }
        self.add_table(object, keys);
        visit::visit_object(self, object);
    }
}
