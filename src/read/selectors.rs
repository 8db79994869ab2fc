//! Picks a node group of a file by its name.
//!
//! A *selector* is what `--group` and `export.group` take. It is the group's name, with a number if
//! several groups of the file have that name: `web#2` is the second group named `web`.

use super::{Contents, NodeGroup};
use crate::finding::safe_to_show;
use crate::preset::Key;
use crate::syntax::text;

/// `nodesmith groups` prints this in place of an empty name.
const NO_NAME: &str = "-";

impl Contents {
    /// Returns the text by which a user picks the group at `position` on the command line. That is
    /// its name, with a number as in `web#2` if the name is shared or empty. A file's only group
    /// never gets a number.
    pub fn selector_of(&self, position: usize) -> String {
        let name = &self.groups[position].name;
        let namesakes = self.positions_where(|group| group.name == *name);

        let has_a_unique_name = namesakes.len() == 1 && !name.is_empty();
        if has_a_unique_name || self.groups.len() == 1 {
            return name.clone();
        }
        // The groups that share the name are numbered from 1, in the order of their positions.
        let number = namesakes.iter().filter(|other| **other <= position).count();
        format!("{name}#{number}")
    }

    /// Returns the positions of the groups that a user may mean by `selector`. It is a group's
    /// name, a numbered name such as `web#2`, a name as `nodesmith groups` prints it, or the name
    /// in EKS.
    pub fn positions_selected_by(&self, selector: &str) -> Vec<usize> {
        let namesakes = self.positions_where(|group| group.name == selector);
        if !namesakes.is_empty() {
            return namesakes;
        }
        if let Some(position) = self.position_of_numbered(selector) {
            return vec![position];
        }

        self.positions_where(|group| {
            group.field(Key::GroupName).str() == selector || is_printed_as(&group.name, selector)
        })
    }

    /// Returns the position of the group that a numbered name picks: `web#2` is the second group
    /// named `web`.
    pub fn position_of_numbered(&self, selector: &str) -> Option<usize> {
        let (name, number) = selector.rsplit_once('#')?;
        let index = number.parse::<usize>().ok()?.checked_sub(1)?;
        let namesakes = self.positions_where(|group| group.name == name);
        namesakes.get(index).copied()
    }

    fn positions_where(&self, is_wanted: impl Fn(&NodeGroup) -> bool) -> Vec<usize> {
        let positions = 0..self.groups.len();
        positions
            .filter(|position| is_wanted(&self.groups[*position]))
            .collect()
    }
}

/// Says whether `nodesmith groups` shows a group's `name` as `printed`, in its table or its JSON.
pub fn is_printed_as(name: &str, printed: &str) -> bool {
    if name.is_empty() {
        return printed.is_empty() || printed == NO_NAME;
    }
    let safe_name = safe_to_show(name);
    safe_name == printed || text::excerpt(&safe_name) == printed
}
