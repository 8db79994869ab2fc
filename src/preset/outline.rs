//! Lists, adds, moves and removes a document's recipes, blocks and elements.

use toml_edit::{ArrayOfTables, InlineTable, Item, Table, Value};

use super::{Document, ElementKind, Key, Recipe, SetupItem, form};
use crate::finding::KeyPath;

impl Document {
    /// In the order in which they run, each block before its elements.
    pub fn entries(&self) -> Vec<SetupItem> {
        let elements = |block: usize| {
            let of_section = move |section: &ElementKind| {
                let (section, count) = (
                    *section,
                    self.count(&SetupItem::Block(block).path().key(section.id())),
                );
                (0..count).map(move |index| SetupItem::Element(block, section, index))
            };
            [SetupItem::Block(block)]
                .into_iter()
                .chain(ElementKind::ALL.iter().flat_map(of_section))
        };
        self.recipes()
            .into_iter()
            .map(SetupItem::Recipe)
            .chain((0..self.count(&Key::Setup.path())).flat_map(elements))
            .collect()
    }

    pub fn recipes(&self) -> Vec<Recipe> {
        let tables = self
            .get(&KeyPath::dotted("recipes"))
            .and_then(Item::as_table_like);
        let names = tables
            .into_iter()
            .flat_map(|tables| tables.iter().map(|(name, _)| name));
        names
            .filter_map(|name| {
                Recipe::ALL
                    .iter()
                    .copied()
                    .find(|recipe| recipe.id() == name)
            })
            .collect()
    }

    /// The length of the list at `path`.
    pub fn count(&self, path: &KeyPath) -> usize {
        match self.get(path) {
            Some(Item::ArrayOfTables(tables)) => tables.len(),
            other => other
                .and_then(Item::as_array)
                .map_or(0, |items| items.len()),
        }
    }

    /// The element that would come last among its kind, if it were added.
    pub fn next_element(&self, block: usize, section: ElementKind) -> SetupItem {
        SetupItem::Element(
            block,
            section,
            self.count(&SetupItem::Block(block).path().key(section.id())),
        )
    }

    pub fn has(&self, entry: SetupItem) -> bool {
        self.get(&entry.path()).is_some()
    }

    pub fn is_off(&self, entry: SetupItem) -> bool {
        let (switch, off) = entry.off_switch();
        form::read_bool(&self.text(switch)) == Some(off)
    }

    /// Makes sure that the entry is a table. It may be new, if it is the next of its list.
    pub fn add(&mut self, entry: SetupItem) -> bool {
        if let SetupItem::Element(block, ..) = entry {
            self.add(SetupItem::Block(block));
        }
        if let Some(existing) = self.get(&entry.path()) {
            // `"jq"` is short for `{ name = "jq" }`.
            let long = existing
                .as_value()
                .filter(|value| value.is_str())
                .map(|value| {
                    InlineTable::from_iter([(
                        entry.first().field().path,
                        value.clone().decorated(" ", " "),
                    )])
                });
            return long.is_none_or(|table| self.put(&entry.path(), toml_edit::value(table)));
        }
        let Some((list, index)) = position(entry) else {
            return self.put(&entry.path(), Item::Table(Table::new()));
        };
        if index != self.count(&list)
            || (index == 0 && !self.put(&list, Item::ArrayOfTables(ArrayOfTables::new())))
        {
            return false;
        }
        match self.get_mut(&list) {
            Some(Item::ArrayOfTables(tables)) => tables.push(Table::new()),
            Some(Item::Value(Value::Array(items))) => items.push(InlineTable::new()),
            _ => {}
        }
        true
    }

    pub fn delete(&mut self, entry: SetupItem) {
        let Some((list, index)) = position(entry) else {
            if let Some(recipes) = self
                .get_mut(&KeyPath::dotted("recipes"))
                .and_then(Item::as_table_like_mut)
            {
                recipes.remove(entry.path().last_key());
            }
            return;
        };
        match self.get_mut(&list) {
            Some(Item::ArrayOfTables(tables)) if index < tables.len() => _ = tables.remove(index),
            Some(Item::Value(Value::Array(items))) if index < items.len() => {
                _ = items.remove(index)
            }
            _ => {}
        }
        if self.count(&list) == 0 {
            self.remove(&list);
        }
    }

    /// Swaps the entry with its neighbour of the same kind, and returns where it is then.
    pub fn shift(&mut self, entry: SetupItem, by: isize) -> Option<SetupItem> {
        let Some((list, index)) = position(entry) else {
            return self.shift_recipe(entry, by);
        };
        let other = index
            .checked_add_signed(by)
            .filter(|other| *other < self.count(&list))?;
        match self.get_mut(&list)? {
            Item::ArrayOfTables(tables) => {
                let mut swapped: Vec<_> = std::mem::take(tables).into_iter().collect();
                swapped.swap(index, other);
                tables.extend(swapped);
            }
            item => {
                let items = item.as_array_mut()?;
                let (moved, displaced) = (items.get(index)?.clone(), items.get(other)?.clone());
                items.replace(index, displaced);
                items.replace(other, moved);
            }
        }
        print_in_order(self.get_mut(&Key::Setup.path())?);
        Some(match entry {
            SetupItem::Element(block, section, _) => SetupItem::Element(block, section, other),
            _ => SetupItem::Block(other),
        })
    }

    fn shift_recipe(&mut self, entry: SetupItem, by: isize) -> Option<SetupItem> {
        let mut order = self.recipes();
        let index = order
            .iter()
            .position(|recipe| SetupItem::Recipe(*recipe) == entry)?;
        let other = index
            .checked_add_signed(by)
            .filter(|other| *other < order.len())?;
        order.swap(index, other);
        let item = self.get_mut(&KeyPath::dotted("recipes"))?;
        let tables = item.as_table_like_mut()?;
        for recipe in order {
            let table = tables.remove(recipe.id())?;
            tables.insert(recipe.id(), table);
        }
        print_in_order(item);
        Some(entry)
    }
}

/// The list that holds the entry, and its index there.
fn position(entry: SetupItem) -> Option<(KeyPath, usize)> {
    match entry {
        SetupItem::Recipe(_) => None,
        SetupItem::Block(block) => Some((Key::Setup.path(), block)),
        SetupItem::Element(block, section, index) => {
            Some((SetupItem::Block(block).path().key(section.id()), index))
        }
    }
}

/// A header remembers its place in the file. This makes those in `item` follow the tree instead,
/// from where the first of them stood.
fn print_in_order(item: &mut Item) {
    fn visit(item: &mut Item, each: &mut impl FnMut(&mut Table)) {
        let tables: Vec<&mut Table> = match item {
            Item::Table(table) => vec![table],
            Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
            _ => Vec::new(),
        };
        for table in tables {
            each(table);
            for (_, inner) in table.iter_mut() {
                visit(inner, each);
            }
        }
    }
    let mut positions = Vec::new();
    visit(item, &mut |table| positions.extend(table.position()));
    visit(item, &mut |table| {
        table.set_position(positions.iter().min().copied())
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::preset::Origin;

    #[test]
    fn a_block_moves_with_its_elements_and_comments() {
        let [first, second] = [
            "\n# First.\n[[setup]]\nname = 'a'\n\n[[setup.files]]\npath = '/a'\n",
            "\n[[setup]]\npackages = ['jq', 'git']\n",
        ];
        let mut document = Document::parse(
            &format!("os = 'al2'\n{first}{second}\n[export]\n"),
            Origin::default(),
        )
        .unwrap();
        assert_eq!(
            document.shift(SetupItem::Block(0), 1),
            Some(SetupItem::Block(1))
        );
        assert_eq!(
            document.to_string(),
            format!("os = 'al2'\n{second}{first}\n[export]\n")
        );
        assert_eq!(document.shift(SetupItem::Block(1), 1), None);

        let git = document
            .shift(SetupItem::Element(0, ElementKind::Packages, 1), -1)
            .unwrap();
        document.set_text(git.at("version"), "2");
        assert!(
            document.to_string().contains("packages = [{ name = 'git'"),
            "{document}"
        );
        assert_eq!(
            document.text(SetupItem::Element(0, ElementKind::Packages, 1).first()),
            "jq"
        );
    }
}
