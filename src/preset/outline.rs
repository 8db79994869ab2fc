//! Lists, adds, moves and removes a document's recipes, blocks and elements.

use toml_edit::{ArrayOfTables, InlineTable, Item, Table, Value};

use super::{Document, ElementKind, Key, Recipe, SetupItem, form};
use crate::finding::KeyPath;

impl Document {
    /// Returns the recipes, blocks and elements in the order in which they run. Each block comes
    /// before its elements.
    pub fn setup_items(&self) -> Vec<SetupItem> {
        let mut items: Vec<_> = self.recipes().into_iter().map(SetupItem::Recipe).collect();
        for block in 0..self.list_length(&Key::Setup.path()) {
            items.push(SetupItem::Block(block));
            for &kind in ElementKind::ALL {
                for index in 0..self.list_length(&element_list(block, kind)) {
                    items.push(SetupItem::Element { block, kind, index });
                }
            }
        }
        items
    }

    /// Returns the recipes that the document has a table for, in the order of those tables.
    pub fn recipes(&self) -> Vec<Recipe> {
        let Some(tables) = self
            .get(&KeyPath::dotted("recipes"))
            .and_then(Item::as_table_like)
        else {
            return Vec::new();
        };

        let mut recipes = Vec::new();
        for (name, _) in tables.iter() {
            if let Some(recipe) = Recipe::ALL.iter().find(|recipe| recipe.id() == name) {
                recipes.push(*recipe);
            }
        }
        recipes
    }

    /// Returns the length of the list at `path`, which is 0 if there is no list.
    pub fn list_length(&self, path: &KeyPath) -> usize {
        match self.get(path) {
            Some(Item::ArrayOfTables(tables)) => tables.len(),
            Some(Item::Value(Value::Array(items))) => items.len(),
            _ => 0,
        }
    }

    /// Returns the first free position in a block's list of elements of this `kind`, such as
    /// `setup[block].files[2]` for a block with two files. The document is not changed.
    pub fn next_element(&self, block: usize, kind: ElementKind) -> SetupItem {
        let index = self.list_length(&element_list(block, kind));
        SetupItem::Element { block, kind, index }
    }

    pub fn has_setup_item(&self, setup_item: SetupItem) -> bool {
        self.get(&setup_item.path()).is_some()
    }

    /// Says whether the export leaves a set-up item out, because the item is switched off or is
    /// inside a `[[setup]]` block that is.
    pub fn is_left_out(&self, setup_item: SetupItem) -> bool {
        if self.is_off(setup_item) {
            return true;
        }
        match setup_item {
            SetupItem::Element { block, .. } => self.is_off(SetupItem::Block(block)),
            SetupItem::Recipe(_) | SetupItem::Block(_) => false,
        }
    }

    /// Says whether a recipe, block or element is switched off, with `enabled = false` or
    /// `skip = true`.
    pub fn is_off(&self, setup_item: SetupItem) -> bool {
        let switch = setup_item.off_switch();
        let value_when_off = setup_item.switch_value_when_off();
        form::read_bool(&self.field_text(switch)) == Some(value_when_off)
    }

    /// Makes sure that a recipe, set-up block or block element exists as a TOML table, creating it
    /// if needed. Returns false if that would leave a gap in its list, as `setup[5]` would in a
    /// list of two.
    pub fn ensure_table_for_setup_item(&mut self, setup_item: SetupItem) -> bool {
        // An element needs its block. If the block cannot be created, the element fails below too.
        if let SetupItem::Element { block, .. } = setup_item {
            self.ensure_table_for_setup_item(SetupItem::Block(block));
        }

        let path = setup_item.path();
        match self.get(&path) {
            // A plain string is expanded, so that more keys can be set: `"jq"` becomes
            // `{ name = "jq" }`.
            Some(Item::Value(bare @ Value::String(_))) => {
                let main_attribute = setup_item.main_field_address().field().path;
                let table =
                    InlineTable::from_iter([(main_attribute, bare.clone().decorated(" ", " "))]);
                self.put(&path, toml_edit::value(table))
            }
            Some(_) => true,
            None => match list_and_index(setup_item) {
                Some((list, index)) => self.push_table(&list, index),
                // A recipe is a table of its own, in no list.
                None => self.put(&path, Item::Table(Table::new())),
            },
        }
    }

    /// Appends an empty table to the TOML list at the path `list`, creating the list if needed.
    /// Returns false, and changes nothing, unless `index` is the next free index.
    fn push_table(&mut self, list: &KeyPath, index: usize) -> bool {
        if index != self.list_length(list) {
            return false;
        }
        // The first table needs an empty list to go into.
        if index == 0 && !self.put(list, Item::ArrayOfTables(ArrayOfTables::new())) {
            return false;
        }

        match self.get_mut(list) {
            Some(Item::ArrayOfTables(tables)) => tables.push(Table::new()),
            Some(Item::Value(Value::Array(items))) => items.push(InlineTable::new()),
            // The code above has made sure that there is a list.
            _ => {}
        }
        true
    }

    /// Deletes a recipe, a set-up block or a block element. If that empties its list, the list is
    /// removed too.
    pub fn delete_setup_item(&mut self, setup_item: SetupItem) {
        let Some((list, index)) = list_and_index(setup_item) else {
            self.delete_with_comment(&setup_item.path());
            return;
        };

        match self.get_mut(&list) {
            Some(Item::ArrayOfTables(tables)) if index < tables.len() => {
                tables.remove(index);
            }
            Some(Item::Value(Value::Array(items))) if index < items.len() => {
                items.remove(index);
            }
            // The item does not exist, so there is nothing to delete.
            _ => {}
        }

        if self.list_length(&list) == 0 {
            self.remove_keeping_comment(&list);
        }
    }

    /// Moves a recipe, set-up block or block element by swapping it with the one `by` positions
    /// later in its list, or earlier if `by` is negative. Returns the item at its new position, or
    /// `None` if the list has no such position.
    pub fn move_setup_item(&mut self, setup_item: SetupItem, by: isize) -> Option<SetupItem> {
        let Some((list, index)) = list_and_index(setup_item) else {
            return self.move_recipe(setup_item, by);
        };
        let new_index = shifted_index(index, by, self.list_length(&list))?;

        swap_items(self.get_mut(&list)?, index, new_index)?;
        reset_print_order(self.get_mut(&Key::Setup.path())?);

        match setup_item {
            SetupItem::Element { block, kind, .. } => Some(SetupItem::Element {
                block,
                kind,
                index: new_index,
            }),
            _ => Some(SetupItem::Block(new_index)),
        }
    }

    /// Swaps a recipe with the one `by` positions away, or returns `None` if there is none there.
    fn move_recipe(&mut self, moved: SetupItem, by: isize) -> Option<SetupItem> {
        let mut order = self.recipes();
        let index = order
            .iter()
            .position(|recipe| SetupItem::Recipe(*recipe) == moved)?;
        let new_index = shifted_index(index, by, order.len())?;
        order.swap(index, new_index);

        // A table that is taken out and put back goes to the end.
        let recipes = self.get_mut(&KeyPath::dotted("recipes"))?;
        let tables = recipes.as_table_like_mut()?;
        for recipe in order {
            let table = tables.remove(recipe.id())?;
            tables.insert(recipe.id(), table);
        }
        reset_print_order(recipes);
        Some(moved)
    }
}

/// Returns the path of the list that holds the item, and its index there. A recipe is in no list.
fn list_and_index(setup_item: SetupItem) -> Option<(KeyPath, usize)> {
    match setup_item {
        SetupItem::Recipe(_) => None,
        SetupItem::Block(block) => Some((Key::Setup.path(), block)),
        SetupItem::Element { block, kind, index } => Some((element_list(block, kind), index)),
    }
}

/// Returns the path of a block's list of elements of one kind, such as `setup[0].files`.
fn element_list(block: usize, kind: ElementKind) -> KeyPath {
    SetupItem::Block(block).path().key(kind.id())
}

/// Returns `index + by`, if that is an index of a list of this length.
fn shifted_index(index: usize, by: isize, length: usize) -> Option<usize> {
    index
        .checked_add_signed(by)
        .filter(|shifted| *shifted < length)
}

/// Swaps the items at two indices of `list`, which is a list of `[[tables]]` or an inline array.
/// Returns `None` if it is neither. Both indices must exist.
fn swap_items(list: &mut Item, first: usize, second: usize) -> Option<()> {
    if let Item::ArrayOfTables(tables) = list {
        let mut swapped: Vec<_> = std::mem::take(tables).into_iter().collect();
        swapped.swap(first, second);
        tables.extend(swapped);
    } else {
        let items = list.as_array_mut()?;
        let first_item = items.get(first)?.clone();
        let second_item = items.get(second)?.clone();
        items.replace(first, second_item);
        items.replace(second, first_item);
    }
    Some(())
}

/// Makes the tables in `item` print in their current order, starting where the first of them was in
/// the file. toml_edit otherwise prints each table at its original position, which would undo a
/// reordering.
fn reset_print_order(item: &mut Item) {
    let mut positions = Vec::new();
    for_each_table(item, &mut |table| positions.extend(table.position()));

    // Tables that share one position are printed in their current order.
    let first_position = positions.into_iter().min();
    for_each_table(item, &mut |table| table.set_position(first_position));
}

/// Calls `visit` for every table in `item`, at any depth. Inline tables are skipped.
fn for_each_table(item: &mut Item, visit: &mut impl FnMut(&mut Table)) {
    let tables: Vec<&mut Table> = match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
        _ => Vec::new(),
    };
    for table in tables {
        visit(table);
        for (_, inner) in table.iter_mut() {
            for_each_table(inner, visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::preset::PresetOrigin;

    #[test]
    fn a_block_moves_with_its_elements_and_comments() {
        let first = "\n# First.\n[[setup]]\nname = 'a'\n\n[[setup.files]]\npath = '/a'\n";
        let second = "\n[[setup]]\npackages = ['jq', 'git']\n";
        let mut document = Document::parse(
            &format!("os = 'al2'\n{first}{second}\n[export]\n"),
            PresetOrigin::default(),
        )
        .unwrap();
        assert_eq!(
            document.move_setup_item(SetupItem::Block(0), 1),
            Some(SetupItem::Block(1))
        );
        assert_eq!(
            document.to_string(),
            format!("os = 'al2'\n{second}{first}\n[export]\n")
        );
        assert_eq!(document.move_setup_item(SetupItem::Block(1), 1), None);

        // After the swap, block 0 has the packages. Move "git" ahead of "jq", and give it a
        // version, which expands it from a string to a table.
        let git = document
            .move_setup_item(
                SetupItem::Element {
                    block: 0,
                    kind: ElementKind::Packages,
                    index: 1,
                },
                -1,
            )
            .unwrap();
        document.set_text(git.address_of("version"), "2");
        assert!(
            document.to_string().contains("packages = [{ name = 'git'"),
            "{document}"
        );
        assert_eq!(
            document.field_text(
                SetupItem::Element {
                    block: 0,
                    kind: ElementKind::Packages,
                    index: 1
                }
                .main_field_address()
            ),
            "jq"
        );
    }
}
