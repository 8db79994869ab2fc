//! Works out the edits for a field that holds values: one value, a list or a map.

use serde_json::Value;

use super::field_values::items_of;
use super::members::{self, Member, MemberInFile, Side};
use super::snapshot::GroupSnapshot;
use super::text_edits::TextEdit;
use super::tokens::EditableLine;
use crate::eks::label::TaintText;
use crate::preset::{FieldKind, Key};
use crate::syntax::tree::Tree;
use crate::syntax::{json, unknown};

/// A member that the group has, with the tree that knows its place.
struct OldMember<'a> {
    member: Member<'a>,
    tree: &'a Tree,
}

/// Collects the edits of one field.
struct FieldEditor<'a> {
    snapshot: &'a GroupSnapshot,
    key: Key,
    edits: Vec<TextEdit>,
    removed: Vec<MemberInFile<'a>>,
}

/// Returns the edits that turn the field `key`, a list, a map or a single value, from `old` into
/// `new`. `typed` says where in the files each part of `old` stands. Returns `None` if a part
/// cannot be found or rewritten there.
pub fn edits<'a>(
    snapshot: &'a GroupSnapshot,
    key: Key,
    typed: &'a Tree,
    old: &'a Value,
    new: &'a Value,
) -> Option<Vec<TextEdit>> {
    let mut editor = FieldEditor {
        snapshot,
        key,
        edits: Vec::new(),
        removed: Vec::new(),
    };
    if old.is_array() || old.is_object() {
        editor.change_collection(typed, old, new)?;
    } else {
        editor.change_single_value(typed, old, new)?;
    }

    editor.edits.extend(members::removals(editor.removed));
    Some(editor.edits)
}

impl<'a> FieldEditor<'a> {
    /// Returns the line on which the value `typed` stands, or `None` if it has none that may be
    /// edited.
    fn editable_line_of(&self, typed: &Tree) -> Option<EditableLine> {
        EditableLine::at(self.snapshot, typed.at.as_ref()?)
    }

    /// Finds the text of an existing list item or map entry in its file.
    fn locate(&self, old: &OldMember<'a>) -> Option<MemberInFile<'a>> {
        MemberInFile::locate(old.member, self.editable_line_of(old.tree)?)
    }

    /// Records the edit that replaces the value `old` with `new`, or removes it with its key if
    /// `new` is null. Returns `None` if the value cannot be found or rewritten in the file.
    fn change_single_value(&mut self, typed: &Tree, old: &'a Value, new: &Value) -> Option<()> {
        let editable_line = self.editable_line_of(typed)?;
        if new.is_null() {
            let member = MemberInFile::locate(Member::Item(old), editable_line)?;
            self.removed.push(member.with_its_key());
            return Some(());
        }

        if let Some(token) = editable_line.find(&json::to_unquoted_string(old)) {
            self.edits
                .push(editable_line.edit_to_replace_value(&token, old, new)?);
            return Some(());
        }

        // A tool may spell a choice such as `on-demand` as `ON_DEMAND`.
        if !matches!(self.key.kind(), FieldKind::Choice(_)) {
            return None;
        }
        let token = editable_line.find(&in_capitals(old))?;
        self.edits.push(editable_line.edit_to_replace_value(
            &token,
            old,
            &in_capitals(new).into(),
        )?);
        Some(())
    }

    /// Records the edits that turn the list or map `old` into `new`, by changing, removing and
    /// adding members. `tree` says where each member of `old` stands. Returns `None` if that
    /// cannot be done in place.
    fn change_collection(&mut self, tree: &'a Tree, old: &'a Value, new: &'a Value) -> Option<()> {
        let mut old_members = Vec::new();
        for member in self.members_of(old) {
            let tree = tree_of(member, tree)?;
            old_members.push(OldMember { member, tree });
        }
        let new_members = self.members_of(new);
        // For each new member, this has the position of the old one that is changed into it.
        let sources = old_positions_of(&new_members, &old_members);

        for (position, old) in old_members.iter().enumerate() {
            match sources.iter().position(|source| *source == Some(position)) {
                Some(successor) => self.change_member(old, new_members[successor])?,
                None => self.removed.push(self.locate(old)?),
            }
        }

        self.insert_added_members(&old_members, &new_members, &sources)
    }

    /// Records the edits that insert the added members of a list or a map. For each of
    /// `new_members`, `sources` has its position in `old_members`, or `None` if it is added.
    /// Returns `None` if a member cannot be inserted in place.
    fn insert_added_members(
        &mut self,
        old_members: &[OldMember<'a>],
        new_members: &[Member<'a>],
        sources: &[Option<usize>],
    ) -> Option<()> {
        // Added members that follow one another form one run, and are inserted together.
        let mut start = 0;
        for run in sources.chunk_by(|first, second| first.is_none() && second.is_none()) {
            let positions = start..start + run.len();
            start = positions.end;
            let is_added = run[0].is_none();
            if is_added {
                let added = &new_members[positions.clone()];
                let earlier = &sources[..positions.start];
                let later = &sources[positions.end..];
                let insertion = self.insertion_between(added, earlier, later, old_members)?;
                self.edits.extend(insertion);
            }
        }
        Some(())
    }

    /// Returns the edits that insert the `added` members of a list or a map beside an existing
    /// member, whose style they copy. `earlier` and `later` are the members before and after them,
    /// each as its position in `old_members`, or `None` if it is new too.
    ///
    /// The earlier members are tried first and then the later ones, each from the nearest on.
    /// Returns `None` if the new members cannot be written beside any of them.
    fn insertion_between(
        &self,
        added: &[Member<'a>],
        earlier: &[Option<usize>],
        later: &[Option<usize>],
        old_members: &[OldMember<'a>],
    ) -> Option<Vec<TextEdit>> {
        let insert_beside = |position: &usize, side| {
            self.locate(&old_members[*position])?
                .edits_to_insert(side, added)
        };

        let mut earlier = earlier.iter().flatten().rev();
        let mut later = later.iter().flatten();
        earlier
            .find_map(|neighbour| insert_beside(neighbour, Side::After))
            .or_else(|| later.find_map(|neighbour| insert_beside(neighbour, Side::Before)))
    }

    /// Records the edits that turn one list item or map entry into `new`. Returns `None` if that
    /// cannot be done in place.
    fn change_member(&mut self, old: &OldMember<'a>, new: Member<'a>) -> Option<()> {
        if old.member == new {
            return Some(());
        }
        // A nested map or list that keeps its key is edited member by member, to keep its layout.
        if let Member::Entry { key, value } = old.member
            && let Member::Entry {
                key: new_key,
                value: new_value,
            } = new
            && key == new_key
        {
            let are_both_maps = value.is_object() && new_value.is_object();
            let are_both_lists = value.is_array() && new_value.is_array();
            if are_both_maps || are_both_lists {
                return self.change_collection(old.tree, value, new_value);
            }
        }

        self.edits.extend(self.locate(old)?.edits_to_become(new)?);
        Some(())
    }

    /// Returns the entries of a map, or the items of a list.
    fn members_of(&self, collection: &'a Value) -> Vec<Member<'a>> {
        if let Value::Object(table) = collection {
            let entries = table.iter();
            return entries
                .map(|(key, value)| Member::Entry { key, value })
                .collect();
        }

        let items = items_of(collection).iter().map(|item| match item {
            Value::String(taint) if self.key == Key::Taints => Member::Taint(taint),
            _ => Member::Item(item),
        });
        items.collect()
    }
}

/// Returns the value in `collection`, a list or a map that knows where its values were typed, that
/// corresponds to `member`. A map entry is found by its key, and a list item or a taint by its
/// text.
fn tree_of<'t>(member: Member, collection: &'t Tree) -> Option<&'t Tree> {
    let mut items = collection.as_items().iter();
    match member {
        Member::Entry { key, .. } => Some(collection.key(key)),
        Member::Taint(taint) => {
            items.find(|item| is_the_same_text(&TaintText::new(item.str()).normalised(), taint))
        }
        Member::Item(value) => {
            let text = json::to_unquoted_string(value);
            items.find(|item| is_the_same_text(&json::to_unquoted_string(&item.to_json()), &text))
        }
    }
}

/// Says whether two texts are equal. Single quotes at their ends are ignored, since an import puts
/// a flag in quotes if it has a space. A placeholder is compared by the reference that it stands
/// for, such as `${var.team}`.
fn is_the_same_text(first: &str, second: &str) -> bool {
    unknown::restore_source_code(first.trim_matches('\''))
        == unknown::restore_source_code(second.trim_matches('\''))
}

/// Returns, for each `new` member, the position of the `old` one whose text it takes over.
///
/// `None` means that the member has to be inserted. From `[a, b]` to `[a, c, d]` the result is
/// `[Some(0), Some(1), None]`: `a` stays, `c` is written over `b`, and `d` is inserted.
fn old_positions_of(new: &[Member], old: &[OldMember]) -> Vec<Option<usize>> {
    let mut sources = Vec::new();
    for member in new {
        sources.push(
            old.iter()
                .position(|old| is_the_same_member(old.member, *member)),
        );
    }

    // If the items of a list have changed their order, each is written over the old item at its
    // own position.
    if reorders_a_list(new, &sources) {
        return (0..new.len())
            .map(|position| (position < old.len()).then_some(position))
            .collect();
    }

    reuse_removed_members(new, old.len(), &mut sources);
    sources
}

/// Lets each added member take over the text of the next removed one, unless that would reorder a
/// list. For each `new` member, `sources` has its position among the `old_count` old members, or
/// `None` if it is added.
fn reuse_removed_members(new: &[Member], old_count: usize, sources: &mut [Option<usize>]) {
    let mut removed: Vec<_> = (0..old_count)
        .filter(|position| !sources.contains(&Some(*position)))
        .collect();

    for position in 0..sources.len() {
        let is_added = sources[position].is_none();
        if is_added && let Some(&next_removed) = removed.first() {
            // The pairing is tried, and undone if it does not keep the order.
            sources[position] = Some(next_removed);
            if reorders_a_list(new, sources) {
                sources[position] = None;
            } else {
                removed.remove(0);
            }
        }
    }
}

/// Says whether the `new` members are items of a list, and their old positions (`sources`) are out
/// of order. The order of map entries and of taints does not matter.
fn reorders_a_list(new: &[Member], sources: &[Option<usize>]) -> bool {
    let is_a_list = matches!(new.first(), Some(Member::Item(_)));
    is_a_list && !sources.iter().flatten().is_sorted()
}

/// Says whether `first` and `second` are the same member of a list or a map. Two map entries are
/// the same if they have the same key, whatever their values. Two list items or taints have to be
/// equal.
fn is_the_same_member(first: Member, second: Member) -> bool {
    match (first, second) {
        (Member::Entry { key, .. }, Member::Entry { key: other_key, .. }) => key == other_key,
        _ => first == second,
    }
}

/// Spells a choice such as `on-demand` as `ON_DEMAND`.
fn in_capitals(choice: &Value) -> String {
    json::to_unquoted_string(choice)
        .to_uppercase()
        .replace('-', "_")
}
