//! Finds the group that the operator means by a file and a name, as `nodesmith groups` prints them.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};

use super::{
    FoundGroup, GroupImporter, SourceOfGroups, folder_to_search_around, path_unless_stdin,
};
use crate::finding::{Finding, Rule};
use crate::import;
use crate::read::is_printed_as;
use crate::repository::{GroupRow, SearchScope};
use crate::syntax::text;
use crate::system::files;

/// What the operator has said about the group to import.
pub struct GroupRequest<'a> {
    pub file: PathBuf,
    /// The group is declared on this line, counted from 1.
    line: Option<usize>,
    name: Option<&'a str>,
}

/// The group that a request has led to.
pub struct ChosenGroup {
    pub found: FoundGroup,
    /// This warning says that other groups of the file fit the request too.
    pub ambiguity_warning: Option<Finding>,
}

impl<'a> GroupRequest<'a> {
    /// Makes a request for a group at `location`, which is a file or `FILE:LINE`. `name` is the
    /// group's name, if the operator gave one. A file that is really called `a:1` counts as a file.
    pub fn new(location: &str, name: Option<&'a str>) -> Self {
        let mut request = Self {
            file: location.into(),
            line: None,
            name,
        };
        if !request.file.exists()
            && let Some((file, line)) = location.rsplit_once(':')
            && let Ok(line) = line.parse()
        {
            request.file = file.into();
            request.line = Some(line);
        }
        request
    }

    /// Says whether the node group that a search found as `row` is in the requested file, and has
    /// the requested name and line, where the request gives those.
    fn fits(&self, row: &GroupRow) -> bool {
        self.name.is_none_or(|name| is_printed_as(&row.name, name))
            && self.line.is_none_or(|line| row.line == Some(line))
            && files::resolved(Path::new(&row.file)) == files::resolved(&self.file)
    }

    /// Returns the positions of the groups in `source` that have the requested name and line. A
    /// request that gives neither matches every group.
    pub(super) fn positions_in(&self, source: &SourceOfGroups) -> Vec<usize> {
        let contents = &source.contents;
        let mut positions = match self.name {
            Some(name) => contents.positions_selected_by(name),
            None => (0..contents.groups.len()).collect(),
        };

        if let Some(line) = self.line {
            positions.retain(|position| {
                let at = contents.groups[*position].at.as_ref();
                // Places count lines from 0, and the operator from 1. A group with no declaration,
                // such as raw user data, is listed on line 1.
                at.map_or(1, |at| at.line + 1) == line
            });
        }
        positions
    }
}

impl GroupImporter<'_> {
    /// Finds the group that `request` means. The error lists the groups to choose from.
    pub fn choose(&mut self, request: &GroupRequest) -> Result<ChosenGroup> {
        let source = self.open(&request.file)?;
        self.choose_in(source, request)
            .with_context(|| format!("cannot import {}", request.file.display()))
    }

    /// Finds the requested group among the groups of `source`, which is the request's file. If none
    /// fits, looks for a group that is written in that file but appears only when another file is
    /// read.
    fn choose_in(
        &mut self,
        source: Rc<SourceOfGroups>,
        request: &GroupRequest,
    ) -> Result<ChosenGroup> {
        let positions = request.positions_in(&source);
        // If several groups fit a given name or line, the first is taken, with a warning.
        let is_specific = request.name.is_some() || request.line.is_some();
        let may_take_the_first = positions.len() == 1 || is_specific;
        if may_take_the_first && let Some(&position) = positions.first() {
            let ambiguity_warning = ambiguity_warning(&source, &positions);
            let found = FoundGroup { source, position };
            return Ok(ChosenGroup {
                found,
                ambiguity_warning,
            });
        }

        if positions.is_empty()
            && let Some(found) = self.find_through_another_file(request)?
        {
            return Ok(ChosenGroup {
                found,
                ambiguity_warning: None,
            });
        }

        // `choose_group` is called only for its error, which lists the file's groups. If it
        // succeeds, the name is right and the line is wrong.
        import::choose_group(&source.contents, request.name)?;
        bail!(
            "no such node group is declared on that line; `nodesmith groups` shows the line of each group"
        )
    }

    /// Finds a group that is written in the request's file, but appears only when another file is
    /// read. For example, a file of locals may hold the groups of a module call in `main.tf`.
    /// Returns `None` if there is no such group, and fails if the request does not choose among
    /// several.
    fn find_through_another_file(&mut self, request: &GroupRequest) -> Result<Option<FoundGroup>> {
        // Standard input has no other files around it.
        if path_unless_stdin(&request.file).is_none() {
            return Ok(None);
        }
        let rows = self.rows_that_fit(request)?;
        if request.name.is_none() && request.line.is_none() && rows.len() > 1 {
            let names = text::join(rows.iter().map(|row| &row.name), ", ");
            bail!("the file has several node groups: {names}; choose one with --group NAME");
        }
        rows.first().map(|row| self.group_of(row)).transpose()
    }

    /// Searches the repository or folder of the request's file for node groups, and returns those
    /// that match `request`. Rows without a `source` are presets or unreadable files, not groups.
    pub(super) fn rows_that_fit(&self, request: &GroupRequest) -> Result<Vec<GroupRow>> {
        let search = self.new_search(SearchScope::Groups);
        let mut rows = search
            .run(&[folder_to_search_around(&request.file)])?
            .groups;
        rows.retain(|row| row.source.is_some() && request.fits(row));
        Ok(rows)
    }

    /// Loads the node group that a search has listed as `row`. Fails if the search could not read
    /// the row's file, or if the file has too few groups by now.
    pub(super) fn group_of(&mut self, row: &GroupRow) -> Result<FoundGroup> {
        let Some(origin) = &row.source else {
            let reason = row.why_incomplete.as_deref().unwrap_or_default();
            bail!("{reason}; make the file readable, or list it in a .ignore file");
        };

        let source = self.open(Path::new(&origin.file))?;
        if origin.position >= source.contents.groups.len() {
            bail!("{} has just changed; run the command again", origin.file);
        }
        Ok(FoundGroup {
            source,
            position: origin.position,
        })
    }
}

/// Warns that several groups match the operator's request, and that the first is imported.
/// `positions` are the matching groups in `source`. Returns `None` if there are fewer than two.
fn ambiguity_warning(source: &SourceOfGroups, positions: &[usize]) -> Option<Finding> {
    let [first, second, ..] = *positions else {
        return None;
    };

    let contents = &source.contents;
    let message = format!(
        "{} match the name or line that you gave; nodesmith imports the first, which is this one",
        text::count_with_noun(positions.len(), "node group")
    );
    let help = format!(
        "for the next one, pass --group '{}'",
        contents.selector_of(second)
    );
    let warning = Finding::warning(Rule::Undecided, message).help(help);
    Some(warning.at_place(contents.groups[first].at.clone()))
}
