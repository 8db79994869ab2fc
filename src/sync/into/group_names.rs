//! Finds a group of the user's file by one of its names.

use super::user_file::UserFile;
use crate::finding::{Finding, Rule, command_line_only, message};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::text;

impl UserFile {
    /// Returns whether `name` is one of the names that the file gives to the group.
    pub fn is_named(&self, group: &NodeGroup, name: &str) -> bool {
        group.name == name
            || group.field(Key::GroupName).str() == name
            || group
                .kubernetes_object
                .as_ref()
                .is_some_and(|object| object.name == name)
    }

    /// Finds the group named `wanted`. If none is wanted, finds the group named `default_name`, or
    /// else the file's only group.
    pub fn find_group(
        &self,
        wanted: Option<&str>,
        default_name: &str,
    ) -> Result<&NodeGroup, Finding> {
        let name = wanted.unwrap_or(default_name);
        let is_a_default = wanted.is_none();
        let mut matches = self.best_matches(name, is_a_default);
        // Groups that share a launch template or an EC2NodeClass are edited in the same lines.
        matches.dedup_by_key(|group| group.at.clone());

        match matches[..] {
            [only] => Ok(only),
            [] => Err(self.no_such_group(name)),
            _ => {
                let file = self.name();
                let message = format!("{file} has several groups named `{}`", text::excerpt(name));
                Err(Finding::error(Rule::MissingValue, message).help(format!(
                    "add the position of the group to its name, as in `{}#2` for the second group of that name",
                    text::excerpt(name)
                )))
            }
        }
    }

    /// Returns the groups that `name` may mean, by the first way of matching that finds any. A name
    /// that `is_a_default`, which the operator did not choose, also matches the file's only group.
    fn best_matches(&self, name: &str, is_a_default: bool) -> Vec<&NodeGroup> {
        let groups = &self.contents.groups;
        let exact: Vec<_> = groups.iter().filter(|group| group.name == name).collect();
        if !exact.is_empty() {
            return exact;
        }
        // A name such as `web#2` selects the second group called `web`.
        if let Some(position) = self.contents.position_of_numbered(name) {
            return vec![&groups[position]];
        }

        let by_another_name: Vec<_> = groups
            .iter()
            .filter(|group| self.is_named(group, name))
            .collect();
        if !by_another_name.is_empty() {
            return by_another_name;
        }
        if is_a_default && groups.len() == 1 {
            return vec![&groups[0]];
        }

        // A group that could not be parsed may have no name. Returning it lets the caller explain
        // why.
        let unparsed = groups
            .iter()
            .find(|group| group.unread.is_some() && group.name.is_empty());
        unparsed.into_iter().collect()
    }

    /// Returns the error for a name that none of the file's groups has.
    fn no_such_group(&self, name: &str) -> Finding {
        let file = self.name();
        let groups = &self.contents.groups;
        // A file of raw user data is parsed as a group too, but declares none.
        if groups.iter().all(|group| group.tool.is_raw_user_data()) {
            let message = format!("{file} declares no EKS node group");
            return Finding::error(Rule::MissingValue, message)
                .help("name the file that declares the group");
        }

        let names = groups.iter().map(|group| &group.name);
        let names = text::join(names.filter(|name| !name.is_empty()), ", ");
        let help = if names.is_empty() {
            "the file's groups have no names, so add the name that you asked for to one of them"
                .into()
        } else {
            message![
                "name one of the file's groups in ",
                Key::IntoGroup,
                command_line_only(", or with --group"),
                ": ",
                names
            ]
        };
        let message = format!("{file} has no group named `{}`", text::excerpt(name));
        Finding::error(Rule::MissingValue, message).help(help)
    }
}
