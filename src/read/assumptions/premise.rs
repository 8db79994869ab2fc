//! Words what a reading assumed, as in "with the default of var.os, when var.gpu is true".
//!
//! A reading takes the default of every variable at once, and most of those have nothing to do with
//! a given finding. The first reading, which leaves them all unknown, shows where each one is used.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::finding::Finding;
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::read::evaluator::evaluate::DECIDING_KEYS;
use crate::syntax::source::{LineId, MappedText, Place};
use crate::syntax::{text, unknown};

/// A premise names at most this many defaults, and this many conditions.
pub const MOST_NAMED: usize = 3;

/// An expression that the first reading of a group could not resolve.
#[derive(Clone, Debug)]
pub struct UnresolvedUse {
    pub expression: String,
    line: Option<LineId>,
    /// The value decides the OS, or whole lines of the user data. So any finding may depend on it.
    shapes_the_group: bool,
}

impl UnresolvedUse {
    /// Lists the unresolved expressions of a group. Those of its user data come first.
    pub fn all_in(group: &NodeGroup) -> Vec<Self> {
        let mut uses = Vec::new();
        for piece in group.user_data.pieces.iter().chain(&group.dropped) {
            // A line that is nothing but an unresolved expression may expand to any user data.
            uses.extend(Self::all_in_text(&piece.text, unknown::is_all_of));
        }

        for (key, field) in &group.fields {
            let decides_the_image = matches!(key, Key::AmiId | Key::Kubernetes);
            for value in field.walk() {
                uses.extend(Self::all_in_text(&value.text(), |_| decides_the_image));
            }
        }
        for (key, written) in &group.written_keys {
            let is_deciding = DECIDING_KEYS.contains(&key.as_str());
            for value in written.walk() {
                uses.extend(Self::all_in_text(&value.text(), |_| is_deciding));
            }
        }

        // The name of a placeholder for many groups holds the expression that they come from.
        if group.stands_for_many {
            uses.push(Self {
                expression: group.name.clone(),
                line: None,
                shapes_the_group: true,
            });
        }
        uses
    }

    /// Lists the unresolved expressions of a text. `shapes_the_group` is given an expression's
    /// trimmed line, and says whether any finding about the group may depend on the expression, as
    /// when it decides the OS.
    fn all_in_text(text: &MappedText, shapes_the_group: impl Fn(&str) -> bool) -> Vec<Self> {
        let mut uses = Vec::new();
        if !unknown::is_in(text) {
            return uses;
        }

        for row in text.rows() {
            for value in unknown::all(&row) {
                uses.push(Self {
                    line: row.place_near(value.span.start).map(|at| at.line_id()),
                    shapes_the_group: shapes_the_group(row.trim()),
                    expression: value.expression,
                });
            }
        }
        uses
    }
}

/// What one reading assumed for the groups of one declaration.
#[derive(Debug)]
pub struct Premise {
    /// The reading took the defaults of these variables.
    pub(super) defaults: Arc<BTreeSet<String>>,
    pub(super) uses: Arc<Vec<UnresolvedUse>>,
    /// This names the assumed answers that the groups depend on. It may be empty.
    pub(super) conditions: String,
    pub(super) has_answered_conditions: bool,
}

impl Premise {
    /// Returns a clause that says what was assumed to read the group, such as "with the default of
    /// var.os, when var.gpu is true".
    pub fn of_the_group(&self) -> String {
        self.wording(&self.defaults_in(|_| true))
    }

    /// Returns a clause that says what was assumed for a finding at the place `at`, such as "with
    /// the default of var.os". It names the variable defaults that are used on that line.
    fn of_a_finding(&self, at: Option<&Place>) -> String {
        let mut defaults = at.map_or_else(Vec::new, |at| self.defaults_at(at));
        if defaults.is_empty() {
            // Any finding may depend on a value that decides the OS or whole lines of user data.
            defaults = self.defaults_in(|used| used.shapes_the_group);
        }
        self.wording(&defaults)
    }

    /// Returns the variables whose defaults are typed on the line `at`, or are used there.
    fn defaults_at(&self, at: &Place) -> Vec<&str> {
        if let Some(declared) = variable_declared_around(at)
            && let Some(name) = self.defaults.get(&declared)
        {
            return vec![name];
        }

        let line = Some(at.line_id());
        self.defaults_in(|used| used.line == line)
    }

    /// Returns the variables, such as `var.os`, that were given their defaults and appear in an
    /// unresolved expression that passes `is_wanted`. Each is listed once. The search stops once
    /// there are more than a message can name.
    fn defaults_in(&self, is_wanted: impl Fn(&UnresolvedUse) -> bool) -> Vec<&str> {
        let mut names = Vec::new();
        for used in self.uses.iter().filter(|used| is_wanted(used)) {
            for name in self.defaults.iter().map(String::as_str) {
                if text::has_word(&used.expression, name) && !names.contains(&name) {
                    names.push(name);
                }
            }
            if names.len() > MOST_NAMED {
                break;
            }
        }
        names
    }

    /// Returns a clause for a message that names the variables in `defaults` and the assumed
    /// conditions, such as "with the default of var.os, when var.gpu is true".
    fn wording(&self, defaults: &[&str]) -> String {
        let conditions = &self.conditions;
        let mut names = text::join(defaults.iter().take(MOST_NAMED), ", ");
        if defaults.len() > MOST_NAMED {
            names += " and others";
        }

        if !names.is_empty() && !conditions.is_empty() {
            format!("with the default of {names}, when {conditions}")
        } else if !conditions.is_empty() {
            format!("when {conditions}")
        } else if self.has_answered_conditions {
            // Conditions were guessed, but none of them appears in the group's own expressions.
            "in one branch of a condition whose value the files do not give".to_owned()
        } else if !names.is_empty() {
            format!("with the default of {names}")
        } else {
            "with the default values".to_owned()
        }
    }
}

/// Returns `var.<name>` if the line `at` is inside Terraform's block `variable "<name>"`.
fn variable_declared_around(at: &Place) -> Option<String> {
    // The search goes upwards to the start of the top-level block.
    for number in (0..=at.line).rev() {
        let line = at.file.line(number);
        if let Some(after_keyword) = line.strip_prefix("variable ") {
            let name = after_keyword
                .split(['"', ' '])
                .find(|word| !word.is_empty())?;
            return Some(format!("var.{name}"));
        }

        let ends_an_earlier_block = line.starts_with('}');
        let starts_another_block = line.ends_with('{') && !line.starts_with([' ', '\t']);
        if ends_an_earlier_block || starts_another_block {
            return None;
        }
    }
    None
}

impl NodeGroup {
    /// Returns the clause that tells the user what was assumed for `finding`, such as "with the
    /// default of var.os", or `None` if nothing was. Unlike the group's own `premise`, it names
    /// only the defaults that bear on this finding.
    pub fn premise_of(&self, finding: &Finding) -> Option<String> {
        let whole_premise = self.premise.as_ref()?;
        let Some(assumed) = &self.assumed else {
            return Some(whole_premise.clone());
        };

        // The premise may start with a caveat such as "if amiFamily is AL2, and ", which is kept.
        let caveat = whole_premise.strip_suffix(&assumed.of_the_group());
        let narrowed = assumed.of_a_finding(finding.place());
        Some(format!("{}{narrowed}", caveat.unwrap_or_default()))
    }
}
