//! Describes what a pass assumed, as in "with the default of var.os, when var.gpu is true".
//!
//! A pass over a file takes the default of every variable at once, and most of those have nothing
//! to do with a given finding. The first pass, which leaves them all unknown, shows where each one
//! is used.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::finding::Finding;
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::read::evaluator::evaluate::DECIDING_KEYS;
use crate::syntax::source::{LineId, MappedText, Place};
use crate::syntax::{text, unknown};

/// An assumption clause names at most this many defaults, and this many conditions.
pub const MOST_NAMED_IN_A_CLAUSE: usize = 3;

/// An expression that the first pass over a file could not resolve.
#[derive(Clone, Debug)]
pub struct UnresolvedUse {
    pub expression: String,
    line: Option<LineId>,
    /// The value decides the OS, or whole lines of the user data. So any finding may depend on it.
    affects_whole_group: bool,
}

/// How much of a group an unresolved expression can affect.
#[derive(Clone, Copy)]
enum AffectedExtent {
    OwnLine,
    WholeGroup,
    /// It affects the whole group if its line holds nothing else, and otherwise only that line.
    WholeGroupIfAloneOnLine,
}

impl UnresolvedUse {
    /// Lists the expressions in a node group, such as `var.os`, whose values are unknown. Those in
    /// its user data come first.
    pub fn all_in(group: &NodeGroup) -> Vec<Self> {
        let mut uses = Vec::new();
        // `dropped_inputs` holds user data that the file gives, but that never reaches the node.
        for piece in group.user_data.pieces.iter().chain(&group.dropped_inputs) {
            // A line that is nothing but an unresolved expression may expand to any user data.
            uses.extend(Self::all_in_text(
                &piece.text,
                AffectedExtent::WholeGroupIfAloneOnLine,
            ));
        }

        // `fields` holds the group's settings by their preset keys.
        for (key, field) in &group.fields {
            let extent = match key {
                // These decide which image the nodes run.
                Key::AmiId | Key::Kubernetes => AffectedExtent::WholeGroup,
                _ => AffectedExtent::OwnLine,
            };
            for value in field.walk() {
                uses.extend(Self::all_in_text(&value.text(), extent));
            }
        }

        // `written_keys` holds the settings by the keys that the user's file gives them.
        for (key, written) in &group.written_keys {
            // A deciding key, such as `ami_type`, picks the user data or whether the group exists.
            let extent = if DECIDING_KEYS.contains(&key.as_str()) {
                AffectedExtent::WholeGroup
            } else {
                AffectedExtent::OwnLine
            };
            for value in written.walk() {
                uses.extend(Self::all_in_text(&value.text(), extent));
            }
        }

        // If a collection of groups cannot be known, one placeholder group stands for all of them,
        // and its name holds the collection's expression.
        if group.is_collection_placeholder {
            uses.push(Self {
                expression: group.name.clone(),
                line: None,
                affects_whole_group: true,
            });
        }
        uses
    }

    /// Lists the unresolved expressions of a text, each with its source line. `extent` says how
    /// much of the group an expression in this text can affect.
    fn all_in_text(text: &MappedText, extent: AffectedExtent) -> Vec<Self> {
        let mut uses = Vec::new();
        if !unknown::has_placeholder(text) {
            return uses;
        }

        for row in text.rows() {
            for value in unknown::placeholders_in(&row) {
                let affects_whole_group = match extent {
                    AffectedExtent::OwnLine => false,
                    AffectedExtent::WholeGroup => true,
                    AffectedExtent::WholeGroupIfAloneOnLine => {
                        unknown::is_one_placeholder(row.trim())
                    }
                };
                uses.push(Self {
                    line: row.place_near(value.span.start).map(|at| at.line_id()),
                    affects_whole_group,
                    expression: value.expression,
                });
            }
        }
        uses
    }
}

/// What one pass assumed for the groups of one declaration.
#[derive(Debug)]
pub struct RelevantAssumptions {
    /// The pass took the defaults of these variables.
    pub(super) defaults: Arc<BTreeSet<String>>,
    pub(super) uses: Arc<Vec<UnresolvedUse>>,
    /// This names the assumed answers that the groups depend on. It may be empty.
    pub(super) answers_description: String,
    pub(super) has_guessed_conditions: bool,
}

impl RelevantAssumptions {
    /// Returns a clause that says what was assumed to read the group, such as "with the default of
    /// var.os, when var.gpu is true".
    pub fn describe(&self) -> String {
        let defaults = self.defaults_used_in(self.uses.iter());
        self.describe_with_defaults(&defaults)
    }

    /// Returns a clause that says what was assumed for a finding at the place `at`, such as "with
    /// the default of var.os". It names the variable defaults that affect that line or, if there
    /// are none, those that affect the whole node group.
    fn describe_for_finding_at(&self, at: Option<&Place>) -> String {
        let mut defaults = at.map_or_else(Vec::new, |at| self.defaults_affecting_line(at));
        if defaults.is_empty() {
            // Any finding may depend on a value that decides the OS or whole lines of user data.
            let group_wide = self.uses.iter().filter(|used| used.affects_whole_group);
            defaults = self.defaults_used_in(group_wide);
        }
        self.describe_with_defaults(&defaults)
    }

    /// Returns the variables, such as `var.os`, whose assumed defaults affect the line `at`. A
    /// line inside a `variable` block is affected by the default of that variable, if it was
    /// assumed. Any other line is affected by the defaults of the variables that it uses.
    fn defaults_affecting_line(&self, at: &Place) -> Vec<&str> {
        if let Some(declared) = variable_declared_around(at)
            && let Some(name) = self.defaults.get(&declared)
        {
            return vec![name];
        }

        let line = Some(at.line_id());
        self.defaults_used_in(self.uses.iter().filter(|used| used.line == line))
    }

    /// Returns the variables, such as `var.os`, that were given their defaults and appear in one of
    /// the expressions in `uses`. Each is listed once. The search stops once there are more than a
    /// message can name.
    fn defaults_used_in<'a>(&self, uses: impl Iterator<Item = &'a UnresolvedUse>) -> Vec<&str> {
        let mut names = Vec::new();
        for used in uses {
            for name in self.defaults.iter().map(String::as_str) {
                if text::has_word(&used.expression, name) && !names.contains(&name) {
                    names.push(name);
                }
            }
            if names.len() > MOST_NAMED_IN_A_CLAUSE {
                break;
            }
        }
        names
    }

    /// Returns a clause for a message that names the variables in `defaults` and the assumed
    /// conditions, such as "with the default of var.os, when var.gpu is true". If conditions were
    /// guessed but none can be named, the clause says only that, and leaves `defaults` out.
    fn describe_with_defaults(&self, defaults: &[&str]) -> String {
        let conditions = &self.answers_description;
        let mut names = text::join(defaults.iter().take(MOST_NAMED_IN_A_CLAUSE), ", ");
        if defaults.len() > MOST_NAMED_IN_A_CLAUSE {
            names += " and others";
        }

        if !names.is_empty() && !conditions.is_empty() {
            format!("with the default of {names}, when {conditions}")
        } else if !conditions.is_empty() {
            format!("when {conditions}")
        } else if self.has_guessed_conditions {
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
    /// default of var.os", or `None` if nothing was. Unlike the group's own `assumption_clause`, it
    /// names only the defaults that bear on this finding.
    pub fn describe_assumptions_for(&self, finding: &Finding) -> Option<String> {
        let whole_clause = self.assumption_clause.as_ref()?;
        let Some(assumed) = &self.assumptions else {
            // No default or condition was assumed, so the clause is a caveat that always applies.
            return Some(whole_clause.clone());
        };

        // The group's clause is an optional caveat, such as "if amiFamily is AL2, and ", followed
        // by the description of `assumed`. Only that description is replaced.
        let caveat = whole_clause.strip_suffix(&assumed.describe());
        let narrowed = assumed.describe_for_finding_at(finding.place());
        Some(format!("{}{narrowed}", caveat.unwrap_or_default()))
    }
}
