//! How much of a group could be read.

use super::assumptions::UnresolvedUse;
use super::file_names::has_terraform_extension;
use super::group::UnreadReason;
use super::{NodeGroup, UserData};
use crate::eks::Target;
use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind};
use crate::syntax::source::Place;
use crate::syntax::unknown::Unknown;
use crate::syntax::{text, unknown};

pub const RENDER_IT: &str = "render the template, for example with `helm template`, and pipe the result to `nodesmith check -`";
const GIVE_VARIABLES_OR_PIPE_A_PLAN: &str = "give the variables with --var-file, or pipe `terraform show -json` of a plan to `nodesmith check -`";
const PIPE_A_PLAN: &str = "pipe `terraform show -json` of a plan to `nodesmith check -`";
pub const PIPE_THE_TEMPLATE: &str =
    "pipe the output of `aws ec2 describe-launch-template-versions` to `nodesmith check -`";
const CHECK_THE_CALLER: &str =
    "run `nodesmith check` on the Terraform folder that fills this template in";

/// A name with one of these in it, in lower case and without its separators, is for a value that
/// EKS gives a cluster when it creates it.
#[rustfmt::skip]
const VALUES_FROM_EKS: [&str; 12] = [
    "clusterendpoint", "apiserverendpoint", "apiserverurl", "eksendpoint", "certificateauthority", "clustercertificate",
    "clusterauthbase64", "b64clusterca", "clustercadata", "clustercacert", "servicecidr", "serviceipv",
];

/// How much of a group's user data was read. The best case comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Completeness {
    /// All of the user data was read, perhaps with single unknown values.
    Complete,
    Partial,
    NotChecked,
}

impl Completeness {
    pub const ALL: [Self; 3] = [Self::Complete, Self::Partial, Self::NotChecked];

    /// Returns the word for this level of completeness in JSON output.
    pub fn id(self) -> &'static str {
        match self {
            Self::Complete => "judged",
            Self::Partial => "partly",
            Self::NotChecked => "not-checked",
        }
    }
}

/// How much of one scenario of a group was read, and why.
pub struct Coverage {
    pub completeness: Completeness,
    /// Why not all of it was read, or else what had to be assumed to read it.
    pub reason: Option<String>,
}

impl Coverage {
    fn because(completeness: Completeness, reason: impl Into<String>) -> Self {
        Self {
            completeness,
            reason: Some(reason.into()),
        }
    }
}

impl NodeGroup {
    /// Creates a placeholder for a group that nodesmith found but cannot read, so that it is still
    /// listed. `tool_id` is the id of the tool that creates the group, such as `cdk`.
    pub fn unread(
        name: &str,
        at: Option<Place>,
        tool_id: &'static str,
        unread: UnreadReason,
    ) -> Self {
        let user_data = UserData::unknown("the user data", at.clone());
        Self {
            user_data,
            unread: Some(unread),
            ..Self::treated_as_raw_user_data(tool_id, name, at)
        }
    }

    /// Returns how much of the group's user data could be read (all, part or none), and why.
    /// `other_scenarios` are not considered.
    pub fn coverage(&self) -> Coverage {
        if let Some(unread) = &self.unread {
            return Coverage::because(Completeness::NotChecked, &unread.reason);
        }
        if self.user_data.is_too_large_to_check() {
            let reason = "the user data is larger than the limit that nodesmith reads";
            return Coverage::because(Completeness::Partial, reason);
        }

        if let Some(coverage) = self.coverage_with_unresolved_lines() {
            return coverage;
        }

        match self.user_data.outer_pieces().find_map(why_unreadable) {
            Some(reason) => Coverage::because(Completeness::Partial, reason),
            None => Coverage {
                completeness: Completeness::Complete,
                reason: self.assumption_clause.clone(),
            },
        }
    }

    /// Returns how much of the user data was read, if some of its lines hold nothing but unresolved
    /// expressions. Returns `None` if there is no such line.
    fn coverage_with_unresolved_lines(&self) -> Option<Coverage> {
        // Only the user's own text counts, without the lines that a tool adds around it. A "gap"
        // below is a line that holds nothing but unresolved expressions.
        let typed_texts: Vec<_> = self
            .user_data
            .outer_pieces()
            .map(|piece| piece.text.without_generated_text())
            .collect();
        let (gaps, readable_lines): (Vec<_>, Vec<_>) = typed_texts
            .iter()
            .flat_map(|text| text.lines())
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .partition(|line| is_only_unknowns(line));
        let first_unknown = unknown::placeholders_in(gaps.first()?).next()?;

        let completeness = if readable_lines.is_empty() {
            Completeness::NotChecked
        } else {
            Completeness::Partial
        };
        let first_line = first_unknown.expression.lines().next().unwrap_or_default();
        let expression = text::excerpt(first_line);
        let reason = format!("`{expression}` cannot be resolved from the files");
        Some(Coverage::because(completeness, reason))
    }

    /// Returns whichever of this group and its `other_scenarios` had the most user data read. A tie
    /// goes to the earliest, which rests on the fewest assumptions.
    pub fn most_fully_read_scenario(&self) -> &Self {
        // `Completeness` is ordered from the most read to the least.
        self.scenarios()
            .min_by_key(|scenario| scenario.coverage().completeness)
            .unwrap_or(self)
    }

    /// Returns how much of the user data was read, in whichever scenario of the group had the most.
    pub fn completeness(&self) -> Completeness {
        self.most_fully_read_scenario().coverage().completeness
    }

    /// Returns the advice on how to let nodesmith read the rest of this group's user data.
    pub fn advice_for_reading_the_rest(&self) -> &'static str {
        if let Some(unread) = &self.unread {
            return unread.help;
        }

        // A template that is read alone has no Terraform variables for --var-file to set.
        // Such a template has no declaration, so its `at` is `None`.
        let is_a_lone_template = self.tool == Target::Templatefile && self.at.is_none();
        if is_a_lone_template {
            CHECK_THE_CALLER
        } else if self.is_declared_in_terraform() && self.may_need_a_terraform_variable() {
            GIVE_VARIABLES_OR_PIPE_A_PLAN
        } else if self.is_declared_in_terraform() {
            PIPE_A_PLAN
        } else if self.is_in_a_template {
            RENDER_IT
        } else {
            PIPE_THE_TEMPLATE
        }
    }

    /// Says whether an unresolved value of the group may depend on a Terraform variable, so that
    /// `--var-file` could resolve it. A Helm value or the attribute of a resource does not count.
    fn may_need_a_terraform_variable(&self) -> bool {
        UnresolvedUse::all_in(self).iter().any(|used| {
            let expression = &used.expression;
            // A local, a `for_each` item and a template's `%{ if }` may all lead to a variable.
            ["var.", "local.", "each.", "%{"]
                .iter()
                .any(|start| expression.contains(start))
        })
    }

    /// Says whether Terraform declares the group, directly or in a manifest that it applies.
    pub(super) fn is_declared_in_terraform(&self) -> bool {
        let is_in_a_terraform_file = self
            .at
            .as_ref()
            .is_some_and(|at| has_terraform_extension(&at.file.name));
        self.tool.is_terraform() || self.address.starts_with("module.") || is_in_a_terraform_file
    }

    /// Returns a "not checked" note if none of the group's user data could be read.
    pub fn not_checked_note(&self) -> Option<Finding> {
        let coverage = self.coverage();
        if coverage.completeness != Completeness::NotChecked {
            return None;
        }

        let reason = coverage.reason?;
        let message = format!("{reason}, so this node group's user data is not checked");
        let start_of_user_data = self.user_data.pieces.iter().find_map(Piece::at);
        let finding = Finding::note(Rule::NotChecked, message)
            .help(self.advice_for_reading_the_rest())
            .at_place(start_of_user_data.or(self.at.clone()));
        Some(finding)
    }
}

/// Says whether `value`, an unresolved expression in `text`, is one that only AWS can supply after
/// a deployment, such as the cluster's endpoint. No file can hold such a value, so there is no
/// point in asking the user for it.
pub fn exists_only_once_deployed(value: &Unknown, text: &str) -> bool {
    let line = line_around(text, value.span.start);
    // A template directive, or a line with nothing but unknowns, may expand to many commands.
    if value.is_directive() || is_only_unknowns(line) {
        return false;
    }

    let expression = &value.expression;
    // For example, `var.cluster_endpoint` becomes `varclusterendpoint`.
    let name = expression.to_lowercase().replace(['_', '-', '.'], "");
    if VALUES_FROM_EKS.iter().any(|known| name.contains(known)) {
        return true;
    }

    // Terraform gets such a value from an attribute such as `aws_vpc.main.id`, and CloudFormation
    // from a pseudo parameter such as `AWS::Region`.
    let is_an_attribute = expression.contains('.')
        && has_word_starting_with(expression, &["data.", "module.", "aws_"]);
    let is_given_by_aws = is_an_attribute || expression.starts_with("AWS::");
    let may_come_from_the_user = has_word_starting_with(expression, &["var.", "local.", "each."]);
    is_given_by_aws && !may_come_from_the_user
}

/// Returns the line of `text` that holds the byte at `offset`.
fn line_around(text: &str, offset: usize) -> &str {
    let line_start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    text[line_start..].lines().next().unwrap_or_default()
}

/// Says whether any word of an `expression`, such as `var.x` in `lower(var.x)`, starts with one of
/// the `prefixes`.
fn has_word_starting_with(expression: &str, prefixes: &[&str]) -> bool {
    let mut words = expression.split([' ', '(', ',', '[', '{']);
    words.any(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)))
}

/// Says whether the line has only unresolved expressions, such as `${var.script}`. Such a line
/// could expand to any number of lines.
fn is_only_unknowns(line: &str) -> bool {
    unknown::has_placeholder(line) && unknown::replace(line, |_| String::new()).trim().is_empty()
}

/// Returns why the piece could not be read in full, or `None` if it could.
fn why_unreadable(piece: &Piece) -> Option<&'static str> {
    if piece.parse_fault.is_some() && unknown::has_placeholder(&piece.text) {
        Some("a part of the user data does not parse until its values are filled in")
    } else if piece.script.is_cut_short {
        Some("a script is too long or too deeply nested for nodesmith to read")
    } else if piece.kind == PieceKind::Opaque && !piece.text.trim().is_empty() {
        Some("a part of the user data has a format that nodesmith does not read")
    } else {
        None
    }
}
