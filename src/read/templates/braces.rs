//! Takes out the actions of Helm and Jinja, so that the text around them can be read.
//!
//! This is no template engine. A block is kept or left out, a loop runs once, and only a plain
//! `.Values.name` or `.Files.Get` is looked up. Every other action is an unknown.

use serde_json::Value;

use super::{Chart, ESCAPED_BRACES};
use crate::read::assumptions::Assumptions;
use crate::read::yaml::mention_of_a_group;
use crate::syntax::source::MappedText;
use crate::syntax::tree::{self, Tree};
use crate::syntax::truth::Truth;

/// An action stands between one of these pairs of marks.
const MARKS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("{# ", "#}")];

/// A value that passes through one of these filters can still be worked out. `apply_filter` applies
/// the ones that indent, trim or quote, and the others change nothing that matters here.
#[rustfmt::skip]
const KNOWN_FILTERS: [&str; 11] = [
    "indent", "nindent", "quote", "squote", "default", "toYaml", "trim", "toString", "int", "required", "tpl",
];

/// A wider indent is cut down to this many spaces.
const WIDEST_INDENT: usize = 200;

/// One `{{ … }}`, `{% … %}` or `{# … #}` of a template.
struct TemplateAction<'a> {
    start: usize,
    end: usize,
    /// The text between the marks.
    inside: &'a str,
}

/// What an action does to the output.
#[derive(PartialEq)]
enum ActionRole {
    PrintsAValue,
    PrintsNothing,
}

/// A block, such as an `if` or a `range`, whose end has not been reached yet.
struct OpenBlock {
    /// The text of the current branch goes into the output.
    is_kept: bool,
    /// The current branch or an earlier one is kept, so any later `else` is left out.
    has_kept_a_branch: bool,
}

impl OpenBlock {
    const KEPT: Self = Self::first_branch(true);
    const LEFT_OUT: Self = Self::first_branch(false);

    /// Starts a template block, such as an `if`. Its text goes into the output only if `is_kept`.
    const fn first_branch(is_kept: bool) -> Self {
        Self {
            is_kept,
            has_kept_a_branch: is_kept,
        }
    }
}

struct TemplateRenderer<'a> {
    chart: &'a Chart,
    assumptions: &'a Assumptions,
    blocks: Vec<OpenBlock>,
    /// How many of the open blocks are left out.
    blocks_left_out: usize,
}

/// Renders a Helm or Jinja template: copies its plain text, and replaces each action (a tag such as
/// `{{ .Values.x }}`) with what it prints. Returns `None` if `assumptions` leave a condition open.
pub fn fill(text: &MappedText, chart: &Chart, assumptions: &Assumptions) -> Option<MappedText> {
    let mut renderer = TemplateRenderer {
        chart,
        assumptions,
        blocks: Vec::new(),
        blocks_left_out: 0,
    };
    // Helm has only `{{ }}`. Jinja's `{% %}` and `{# #}` are plain text in its templates.
    let marks = if is_for_helm(text) {
        &MARKS[..1]
    } else {
        &MARKS[..]
    };

    let mut filled = MappedText::default();
    let mut previous: Option<TemplateAction> = None;
    loop {
        let position = previous.as_ref().map_or(0, |action| action.end);
        let next = next_action(text, position, marks);
        if renderer.is_printing() {
            filled.push(text_between(text, previous.as_ref(), next.as_ref()));
        }

        let Some(action) = next else {
            return Some(filled);
        };
        renderer.run_action(&action, text, &mut filled)?;
        previous = Some(action);
    }
}

/// Returns the plain text between two actions of a template, less the white space that a `-}}`
/// before it or a `{{-` after it trims. A missing action stands for the start or end of `text`.
fn text_between(
    text: &MappedText,
    previous: Option<&TemplateAction>,
    next: Option<&TemplateAction>,
) -> MappedText {
    let mut start = previous.map_or(0, |action| action.end);
    let mut end = next.map_or(text.len(), |action| action.start);
    let plain = &text[start..end];

    if previous.is_some_and(|action| action.inside.ends_with(" -")) {
        start += plain.len() - plain.trim_start().len();
    }
    if next.is_some_and(|action| action.inside.starts_with("- ")) {
        end -= plain.len() - plain.trim_end().len();
    }
    // The two ends cross if the text is all white space and is trimmed from both sides.
    text.slice(start..end.max(start))
}

/// Says whether a Helm `define` block declares a node group. `rest` is all the text after its
/// opening tag, and is searched up to the next `define`.
fn definition_declares_a_group(rest: &str) -> bool {
    let body = rest.split("define \"").next().unwrap_or_default();
    let has_a_top_level_kind = body.lines().any(|line| line.starts_with("kind:"));
    has_a_top_level_kind && mention_of_a_group(body).is_some()
}

/// Says whether a template is Helm's and not Jinja's.
fn is_for_helm(text: &str) -> bool {
    if text.contains(".Values") || text.contains(".Release") || text.contains(".Files.") {
        return true;
    }

    // Both languages print literal braces with `{{ "{{" }}`. A file that does so is taken for
    // Helm's, unless it has a `{% %}` statement, which only Jinja has.
    let is_a_jinja_statement = |line: &str| line.trim_start().starts_with("{%");
    text.contains(ESCAPED_BRACES) && !text.lines().any(is_a_jinja_statement)
}

/// Finds the next tag between a pair of `marks` at or after the offset `from`. Returns `None` if
/// there is none, or it is never closed.
fn next_action<'t>(
    text: &'t str,
    from: usize,
    marks: &[(&str, &str)],
) -> Option<TemplateAction<'t>> {
    for (offset, _) in text[from..].match_indices('{') {
        let start = from + offset;
        for (open, close) in marks {
            if let Some(rest) = text[start..].strip_prefix(open) {
                let (inside, _) = rest.split_once(close)?;
                let end = start + open.len() + inside.len() + close.len();
                return Some(TemplateAction { start, end, inside });
            }
        }
    }
    None
}

impl TemplateRenderer<'_> {
    /// Says whether the current text goes into the output, which it does unless it is in a skipped
    /// block.
    fn is_printing(&self) -> bool {
        self.blocks_left_out == 0
    }

    /// Carries out one `action` of the template `text`, and appends what it prints to `filled`.
    /// Returns `None` if the action has a condition that cannot be decided.
    fn run_action(
        &mut self,
        action: &TemplateAction,
        text: &MappedText,
        filled: &mut MappedText,
    ) -> Option<()> {
        let code = action.inside.trim_matches(['-', ' ', '\n', '\t']);
        // A named template that declares a group is read where it is defined, as a YAML document of
        // its own.
        if code.starts_with("define ") && definition_declares_a_group(&text[action.end..]) {
            self.open_block(OpenBlock::KEPT);
            filled.push("\n---\n");
            return Some(());
        }

        self.assumptions
            .note_condition_at(text.place_near(action.start));
        let role = self.apply_action(code)?;
        // A Jinja `{% %}` or `{# #}` tag that is not recognised is assumed to print nothing.
        let is_a_value = role == ActionRole::PrintsAValue && text[action.start..].starts_with("{{");
        if is_a_value && self.is_printing() {
            filled.push(self.output_of_action(code, text, action.start));
        }
        Some(())
    }

    /// Handles `code`, the inside of one Helm or Jinja tag. Opens or closes a block for `if`,
    /// `else`, `end` and the like, and returns whether the tag prints a value. Returns `None` if
    /// its condition cannot be decided.
    fn apply_action(&mut self, code: &str) -> Option<ActionRole> {
        let (keyword, rest) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        match keyword {
            "if" | "with" => {
                let is_kept = self.evaluate_condition(rest).known()?;
                self.open_block(OpenBlock::first_branch(is_kept));
            }
            // The body of a loop is kept once.
            "range" | "for" | "block" | "raw" => self.open_block(OpenBlock::KEPT),
            // A definition prints nothing where it is written.
            "define" | "macro" => self.open_block(OpenBlock::LEFT_OUT),
            "else" | "elif" => self.open_else_branch(rest)?,
            "end" | "endif" | "endfor" | "endblock" | "endmacro" | "endraw" => {
                self.close_block();
            }
            // Helm's `fail` aborts the rendering, and prints nothing.
            "fail" => {}
            _ => {
                let is_assignment =
                    keyword.starts_with('$') && (rest.starts_with(":=") || rest.starts_with('='));
                let is_comment = code.starts_with("/*");
                if !is_assignment && !is_comment {
                    return Some(ActionRole::PrintsAValue);
                }
            }
        }
        Some(ActionRole::PrintsNothing)
    }

    /// Ends the current branch of a template's `if`, and starts the next. `after_keyword` is what
    /// follows `else` or `elif` in the tag, such as `if .Values.gpu`, and is empty for a plain
    /// `else`. Returns `None` if the condition cannot be decided.
    fn open_else_branch(&mut self, after_keyword: &str) -> Option<()> {
        let earlier_branch = self.close_block();
        let has_kept_an_earlier_branch =
            earlier_branch.is_some_and(|block| block.has_kept_a_branch);

        let condition = after_keyword.strip_prefix("if ").unwrap_or(after_keyword);
        let is_kept = if has_kept_an_earlier_branch {
            false
        } else {
            condition.is_empty() || self.evaluate_condition(condition).known()?
        };
        self.open_block(OpenBlock {
            is_kept,
            has_kept_a_branch: is_kept || has_kept_an_earlier_branch,
        });
        Some(())
    }

    /// Enters a template block, or a further branch of one, such as its `else`.
    fn open_block(&mut self, block: OpenBlock) {
        if !block.is_kept {
            self.blocks_left_out += 1;
        }
        self.blocks.push(block);
    }

    /// Leaves the innermost template block, and returns it. Returns `None` for an unmatched `end`.
    fn close_block(&mut self) -> Option<OpenBlock> {
        let block = self.blocks.pop()?;
        if !block.is_kept {
            self.blocks_left_out -= 1;
        }
        Some(block)
    }

    /// Decides the condition of a Helm or Jinja `if`, from the chart's values or else from the
    /// answer assumed for this pass over the file. Returns `Unknown` if neither decides it.
    fn evaluate_condition(&self, condition: &str) -> Truth {
        // The whole block is being skipped, so there is no need to try both branches.
        if !self.is_printing() {
            return Truth::No;
        }

        let mut subject = condition;
        let mut is_negated = false;
        while let Some(rest) = subject.strip_prefix("not ") {
            subject = rest;
            is_negated = !is_negated;
        }

        // Only a true value in `values.yaml` decides the condition. A block that it turns off may
        // be turned on at install time, so both branches are tried, as for a missing value.
        let is_on_by_default = self
            .look_up(subject)
            .is_some_and(|value| value.is_set() && value.str() != "false");
        let holds = if is_on_by_default {
            Truth::Yes
        } else {
            self.assumptions.guess_whether(subject)
        };
        if is_negated { !holds } else { holds }
    }

    /// Returns the value in the chart's `values.yaml` for a word such as `.Values.name`. Returns
    /// `None` if it is not there, or if this pass over the file does not assume defaults.
    fn look_up(&self, word: &str) -> Option<&Tree> {
        let path = word.trim_start_matches('$').strip_prefix(".Values.")?;
        let value = self.chart.values.get(path);
        // A missing key gives a null with no source location.
        let is_in_the_chart = value.at.is_some();
        if is_in_the_chart && self.assumptions.request_default_of(word) {
            Some(value)
        } else {
            None
        }
    }

    /// Returns what the action `code`, at `offset` in `text`, prints: the chart's value or else an
    /// unknown, indented and quoted as the action's filters say.
    fn output_of_action(&self, code: &str, text: &MappedText, offset: usize) -> MappedText {
        // A string prints itself, which is how a template writes braces as text.
        if let Ok(literal) = serde_json::from_str::<String>(code) {
            return MappedText::with_place(literal, text.place_near(offset));
        }

        // `.Values.x | indent 4` becomes `[[".Values.x"], ["indent", "4"]]`.
        let pipeline: Vec<Vec<&str>> = code
            .split('|')
            .map(|stage| stage.split_whitespace().collect())
            .collect();
        let mut printed = self.chart_default(&pipeline).unwrap_or_else(|| {
            let subject = code.split('|').next().unwrap_or_default().trim();
            Tree::unknown(subject, text.place_near(offset)).text()
        });

        for stage in &pipeline {
            printed = apply_filter(stage, printed);
        }
        printed
    }

    /// Returns the text that a Helm pipeline such as `.Values.x | quote` gets from the chart,
    /// before any filter is applied. Each stage of `pipeline` is a list of words. Returns `None` if
    /// the value is missing, or the pipeline may change it in a way that nodesmith cannot follow.
    fn chart_default(&self, pipeline: &[Vec<&str>]) -> Option<MappedText> {
        let (head, filters) = pipeline.split_first()?;
        let are_filters_known = filters.iter().all(|stage| is_a_known_filter(stage));
        if are_filters_known && let [".Files.Get" | "$.Files.Get", name] = head.as_slice() {
            return self.chart_file(name);
        }
        let value = head.iter().find_map(|word| self.look_up(word))?;

        // The first stage is either the value alone, or a call such as `toYaml .Values.x`.
        let is_head_known = head.len() == 1 || is_a_known_filter(head);
        if !is_head_known || !are_filters_known {
            return None;
        }

        // In place of an empty value, `default` would print its own argument.
        let has_fallback = pipeline
            .iter()
            .any(|stage| stage.first() == Some(&"default"));
        if has_fallback && !value.is_set() {
            return None;
        }
        text_of_value(value)
    }

    /// Returns the text of the chart's file whose name is the string literal `quoted_name`. Returns
    /// `None` if there is no such file, or if it has `{{ }}` tags of its own, which nodesmith does
    /// not render.
    fn chart_file(&self, quoted_name: &str) -> Option<MappedText> {
        let name = quoted_name.strip_prefix('"')?.strip_suffix('"')?;
        let text = self.chart.file(name)?;
        if text.contains("{{") {
            return None;
        }
        Some(text)
    }
}

/// Says whether nodesmith can follow one `stage` of a Helm pipeline, given as its words, such as
/// `["indent", "4"]`.
fn is_a_known_filter(stage: &[&str]) -> bool {
    stage
        .first()
        .is_some_and(|name| KNOWN_FILTERS.contains(name))
}

/// Returns `text` after one `stage` of a Helm pipeline, given as its words, such as
/// `["indent", "4"]`. Only the filters that indent, trim or quote affect the YAML around a value,
/// so any other stage leaves the text as it is.
fn apply_filter(stage: &[&str], text: MappedText) -> MappedText {
    match stage {
        ["indent", width, ..] => indent(&text, width),
        ["nindent", width, ..] => MappedText::from("\n").then(indent(&text, width)),
        ["quote" | "squote" | "toJson", ..] => {
            let quoted = Value::from(text.as_str()).to_string();
            MappedText::with_place(quoted, text.place_near(0))
        }
        ["trim"] => text.trimmed(),
        _ => text,
    }
}

/// Returns the text that Helm prints for a `value` of a chart, which is YAML for a map or a list.
/// Returns `None` if that text has `{{ }}` tags of its own, which nodesmith does not render.
fn text_of_value(value: &Tree) -> Option<MappedText> {
    let text = if value.is_a_collection() {
        tree::to_yaml(value)
    } else {
        value.text()
    };
    if text.contains("{{") {
        return None;
    }
    Some(text)
}

/// Puts `width` spaces before each line, as Helm's `indent` does. A `width` that is not a number
/// counts as 0, and a very large one is capped so that the text cannot grow without bound.
fn indent(text: &MappedText, width: &str) -> MappedText {
    let spaces = " ".repeat(width.parse().unwrap_or(0).min(WIDEST_INDENT));
    text.rows()
        .map(|row| MappedText::with_place(&spaces, row.place_near(0)).then(row))
        .collect()
}
