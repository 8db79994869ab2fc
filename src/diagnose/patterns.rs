//! Finds the patterns that a line of a log matches.
//!
//! There are too many patterns for one automaton, which would be slow to build and to run. So one
//! search looks for the words with which the patterns start, and only those patterns are tried.

use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::{Captures, Regex};
use regex_syntax::hir::literal::Extractor;

use super::milestone::{Milestone, NEW_BOOT, PROOFS, SYSTEMS};
use super::signature::SignatureRole;
use super::signatures::SIGNATURES;
use crate::eks::Os;

/// This matches lines that say nothing about a join, whatever errors they hold. They come from
/// agents that run beside the kubelet, or only introduce a message that follows.
const IRRELEVANT: &str = r#"(amazon-ssm-agent|cloudwatch-agent|sshd|chronyd)(\[\d+\])?: |ssm-agent-worker|SSM Agent unable|[Cc]ode"?: +"?NodeCreationFailure"?,?$| errors? occurred:$"#;

/// A shorter prefix would be found in most lines, and a longer one would tell no more.
const SHORTEST_PREFIX: usize = 2;
const LONGEST_PREFIX: usize = 24;

/// What a line tells when it matches a pattern.
#[derive(Clone, Copy)]
pub enum Clue {
    Irrelevant,
    NewBoot,
    /// The node runs this OS.
    RunsOs(Os),
    /// The boot reached this milestone.
    ProvesMilestone(Milestone),
    /// systemd gave up on a unit, because one that it depends on failed.
    FailedDependency,
    /// The line matches the row of `SIGNATURES` that has this index.
    Signature(usize),
}

/// One regular expression, and what a line tells when it matches.
pub struct LogPattern {
    pub clue: Clue,
    expression: String,
    /// The expression is compiled when a line first may match it.
    compiled: OnceLock<Option<Regex>>,
}

impl LogPattern {
    /// Makes a pattern from a regular expression, with `\b`, `\w` and `\d` limited to ASCII. `clue`
    /// is what a matching log line means.
    fn new(clue: Clue, expression: &str) -> Self {
        // A Unicode word boundary would make the regex crate use its slow engine on every line that
        // is not ASCII.
        let expression = expression
            .replace(r"\b", r"(?-u:\b)")
            .replace(r"\w", "[0-9A-Za-z_]")
            .replace(r"\d", "[0-9]");
        Self {
            clue,
            expression,
            compiled: OnceLock::new(),
        }
    }

    /// Returns where the pattern and its groups match in `line`.
    pub fn captures<'a>(&self, line: &'a str) -> Option<Captures<'a>> {
        self.regex()?.captures(line)
    }

    /// Returns the regular expression, which is compiled on first use. `None` means that it is
    /// invalid, which the tests rule out.
    fn regex(&self) -> Option<&Regex> {
        self.compiled
            .get_or_init(|| Regex::new(&self.expression).ok())
            .as_ref()
    }

    /// Returns the literal texts with which a match can start, such as `Error` and `error` for
    /// `[Ee]rror.*`. Returns `None` if there are too many to list, or if one is too short to rule
    /// any lines out.
    fn literal_prefixes(&self) -> Option<Vec<Vec<u8>>> {
        let syntax = regex_syntax::parse(&self.expression).ok()?;
        let prefixes = Extractor::new()
            .limit_literal_len(LONGEST_PREFIX)
            .extract(&syntax);

        let literals = prefixes.literals()?;
        if literals
            .iter()
            .any(|literal| literal.len() < SHORTEST_PREFIX)
        {
            return None;
        }
        Some(
            literals
                .iter()
                .map(|literal| literal.as_bytes().to_vec())
                .collect(),
        )
    }
}

/// Every pattern, and the search for their prefixes.
struct LogPatterns {
    patterns: Vec<LogPattern>,
    prefix_searcher: Option<AhoCorasick>,
    /// For each prefix, this has the index of its pattern.
    pattern_of_prefix: Vec<usize>,
    /// The patterns at these indices have no prefixes, so they are tried on every line.
    always_tried: Vec<usize>,
}

static ALL: LazyLock<LogPatterns> = LazyLock::new(|| LogPatterns::new(all_patterns()));

impl LogPatterns {
    /// Indexes the patterns by the literal texts that their matches start with (their prefixes), so
    /// that one fast search of a line rules most patterns out. A pattern with no usable prefixes is
    /// tried on every line.
    fn new(patterns: Vec<LogPattern>) -> Self {
        let mut prefixes = Vec::new();
        let mut pattern_of_prefix = Vec::new();
        let mut always_tried = Vec::new();

        for (index, pattern) in patterns.iter().enumerate() {
            let Some(own_prefixes) = pattern.literal_prefixes() else {
                always_tried.push(index);
                continue;
            };
            for prefix in own_prefixes {
                prefixes.push(prefix);
                pattern_of_prefix.push(index);
            }
        }

        Self {
            patterns,
            prefix_searcher: AhoCorasick::new(prefixes).ok(),
            pattern_of_prefix,
            always_tried,
        }
    }

    /// Returns the indices of the patterns that `line` may match, in rising order.
    fn candidates(&self, line: &str) -> Vec<usize> {
        let mut indices = self.always_tried.clone();
        if let Some(search) = &self.prefix_searcher {
            for found in search.find_overlapping_iter(line) {
                indices.push(self.pattern_of_prefix[found.pattern()]);
            }
        }

        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

/// Lists every regular expression that log lines are matched against, with what a match means.
fn all_patterns() -> Vec<LogPattern> {
    let mut patterns = vec![
        LogPattern::new(Clue::Irrelevant, IRRELEVANT),
        LogPattern::new(Clue::NewBoot, NEW_BOOT),
        LogPattern::new(Clue::FailedDependency, "Dependency failed for"),
    ];
    for (os, expression) in SYSTEMS {
        patterns.push(LogPattern::new(Clue::RunsOs(*os), expression));
    }
    for (milestone, expression) in PROOFS {
        patterns.push(LogPattern::new(
            Clue::ProvesMilestone(*milestone),
            expression,
        ));
    }
    for (row, signature) in SIGNATURES.iter().enumerate() {
        patterns.push(LogPattern::new(Clue::Signature(row), signature.pattern));
    }
    patterns
}

/// Lists the patterns that match a log line. Those of known errors come last, in the order of
/// `SIGNATURES`.
pub fn matching(line: &str) -> impl Iterator<Item = &'static LogPattern> {
    let candidates = ALL.candidates(line).into_iter();
    candidates
        .map(|index| &ALL.patterns[index])
        .filter(move |pattern| pattern.regex().is_some_and(|regex| regex.is_match(line)))
}

/// Says whether `line` is known to be harmless, or to follow from some other error.
pub fn is_never_a_reason(line: &str) -> bool {
    for pattern in matching(line) {
        match pattern.clue {
            Clue::Irrelevant => return true,
            // The first known error that matches is the most specific, so it decides.
            Clue::Signature(row) => {
                let role = SIGNATURES[row].role;
                return matches!(role, SignatureRole::Symptom | SignatureRole::Harmless);
            }
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_few_are_tried_on_every_line() {
        for pattern in &ALL.patterns {
            assert!(pattern.regex().is_some(), "{}", pattern.expression);
        }

        let always_tried = ALL.always_tried.iter();
        let expressions: Vec<_> = always_tried
            .map(|index| &ALL.patterns[*index].expression)
            .collect();
        assert!(expressions.len() <= 3, "{expressions:#?}");
    }
}
