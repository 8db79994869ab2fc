//! Builds the lines of the preview: the folded outline with its dividers, or the exact text.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{Preview, PreviewMode};
use crate::eks::Target;
use crate::export::OutlineLine;
use crate::finding::KeyPath;
use crate::preset::{Stage, StageScript};
use crate::syntax::text;
use crate::tui::session::{HeredocLines, Session};
use crate::tui::step::label_of;

pub struct PreviewLine<'a> {
    pub text: Cow<'a, str>,
    pub colouring: LineColouring,
    pub label: Option<FieldLabel>,
    /// A line is marked if it comes from the field that has the focus.
    pub is_from_focused_field: bool,
    pub link: LineLink<'a>,
    /// This is the index of the outline's line that this one shows, if it shows one.
    pub outline_index: Option<usize>,
}

/// Says how a line of the preview is coloured.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineColouring {
    /// The operator typed this code, so it is the brightest.
    TypedCode,
    /// The operator typed this text into a here-document.
    TypedText,
    /// The tool's file or nodesmith has this code around the operator's text.
    Scaffolding,
    /// This code is part of the exact text, in which nothing stands out.
    Code,
    /// This part of the exact text is not code.
    Text,
    FoldCaption,
    /// The line is the title of the script below it.
    ScriptTitle,
}

/// Says what Enter or a click does on a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineLink<'a> {
    None,
    /// It opens or closes the fold at this index of the outline.
    Fold(usize),
    /// It goes to this field, and to a line of its text, counted from 0.
    Field(&'a KeyPath, Option<usize>),
}

/// Names the field that a line comes from. The label is drawn at the right end of the line's first
/// row.
pub struct FieldLabel {
    pub text: String,
    /// A line wraps earlier to make room for a required label. Any other label shows only if it
    /// fits.
    pub is_required: bool,
}

/// Identifies a fold while the text around it changes: by its caption, and by how many folds above
/// it have the same one.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct FoldName(String, usize);

impl FoldName {
    /// Names the folded section at `index` by its caption, and by how many earlier sections have
    /// that caption. Unlike the index, this name stays the same when lines are added above it.
    pub(super) fn at(outline: &[OutlineLine], index: usize) -> Self {
        let caption = caption_if_folded(&outline[index]);
        let namesakes = outline[..index]
            .iter()
            .filter(|line| caption_if_folded(line) == caption);
        Self(caption.unwrap_or_default().to_owned(), namesakes.count())
    }
}

/// Returns the caption of a folded section of the preview, or `None` for any other line.
fn caption_if_folded(line: &OutlineLine) -> Option<&str> {
    match line {
        OutlineLine::Folded { purpose, .. } => Some(purpose),
        OutlineLine::ToolSyntax(_) | OutlineLine::FromOperator { .. } => None,
    }
}

impl<'a> PreviewLine<'a> {
    fn new(text: impl Into<Cow<'a, str>>, colouring: LineColouring) -> Self {
        Self {
            text: text.into(),
            colouring,
            label: None,
            is_from_focused_field: false,
            link: LineLink::None,
            outline_index: None,
        }
    }
}

impl Preview {
    /// Returns every line of the preview. In the diff mode there are none, because that mode shows
    /// [`Self::changes`] instead.
    pub fn lines<'a>(&self, session: &'a Session) -> Vec<PreviewLine<'a>> {
        match self.mode {
            PreviewMode::Outline => self.outline_lines(session),
            PreviewMode::Exact => exact_lines(session),
            PreviewMode::Changes => Vec::new(),
        }
    }

    /// Returns the lines of the folded preview. The operator's own text is shown with the field
    /// that it comes from, and each stretch of boilerplate is one caption, followed by its lines if
    /// it is open.
    fn outline_lines<'a>(&self, session: &'a Session) -> Vec<PreviewLine<'a>> {
        let outline = &session.outline().lines;
        let mut lines = Vec::with_capacity(outline.len());
        // These are the here-documents of the field whose lines are being listed.
        let mut heredocs = HeredocLines::default();

        for (index, outline_line) in outline.iter().enumerate() {
            // The first line of a field says where it comes from. A script gets a title above that
            // line, and any other field gets a label beside it.
            let mut needs_a_label = false;
            if let OutlineLine::FromOperator {
                key, is_decoded, ..
            } = outline_line
                && !follows_a_line_of(key, outline, index)
            {
                heredocs = session.heredoc_lines(key);
                match session.script_at(key) {
                    Some(script) => lines.push(script_title_line(session, script, *is_decoded)),
                    None => needs_a_label = true,
                }
            }
            self.push_outline_line(&mut lines, outline, index, &heredocs, needs_a_label);
        }
        lines
    }

    /// Adds the preview's line for `outline[index]` to `lines`. If that is the caption of a folded
    /// section that the operator has opened, the section's lines follow.
    ///
    /// The last two arguments matter only for a line that the operator typed. `heredocs` says which
    /// lines of its script are inside here-documents, and `needs_a_label` puts its field's name
    /// beside it.
    fn push_outline_line<'a>(
        &self,
        lines: &mut Vec<PreviewLine<'a>>,
        outline: &'a [OutlineLine],
        index: usize,
        heredocs: &HeredocLines,
        needs_a_label: bool,
    ) {
        let unfolded_lines = self.lines_of_open_fold(outline, index);
        let is_open = unfolded_lines.is_some();

        let mut line = match &outline[index] {
            OutlineLine::ToolSyntax(text) => PreviewLine::new(text, LineColouring::Scaffolding),
            OutlineLine::Folded {
                indent,
                purpose,
                hidden_lines,
                ..
            } => fold_caption(index, *indent, purpose, hidden_lines.len(), is_open),
            typed @ OutlineLine::FromOperator { .. } => typed_line(typed, heredocs, needs_a_label),
        };
        line.outline_index = Some(index);
        line.is_from_focused_field = self.lines_of_focused_field.binary_search(&index).is_ok();
        lines.push(line);

        for text in unfolded_lines.unwrap_or_default() {
            lines.push(PreviewLine {
                link: LineLink::Fold(index),
                ..PreviewLine::new(text, LineColouring::Scaffolding)
            });
        }
    }

    /// Returns the boilerplate lines inside the fold at `index` of the outline, if the operator has
    /// opened that fold. Returns `None` for a closed fold, and for any other line.
    fn lines_of_open_fold<'a>(
        &self,
        outline: &'a [OutlineLine],
        index: usize,
    ) -> Option<&'a [String]> {
        let OutlineLine::Folded { hidden_lines, .. } = &outline[index] else {
            return None;
        };
        // Naming a fold searches the lines above it, so that is skipped while no fold is open.
        let is_open =
            !self.open_folds.is_empty() && self.open_folds.contains(&FoldName::at(outline, index));
        is_open.then_some(hidden_lines)
    }
}

/// Returns the line that stands for a fold, such as `▹ Script header · 3 lines`.
fn fold_caption<'a>(
    outline_index: usize,
    indent: usize,
    purpose: &str,
    line_count: usize,
    is_open: bool,
) -> PreviewLine<'a> {
    let arrow = if is_open { '▿' } else { '▹' };
    let length = text::count_with_noun(line_count, "line");
    PreviewLine {
        link: LineLink::Fold(outline_index),
        ..PreviewLine::new(
            format!("{:indent$}{arrow} {purpose} · {length}", ""),
            LineColouring::FoldCaption,
        )
    }
}

/// Returns the title above a script. It says when the script runs, or which base it comes from.
fn script_title_line<'a>(
    session: &Session,
    script: &'a StageScript,
    is_decoded: bool,
) -> PreviewLine<'a> {
    let remark = match session.document().lineage.base_file_name(&script.source) {
        Some(base) => format!("from {base}"),
        None => match script.stage {
            Stage::Pre => "before the kubelet",
            Stage::EveryBoot => "at every boot",
            Stage::Post => "after the node joins",
        }
        .to_owned(),
    };
    let decoded = if is_decoded { ", decoded" } else { "" };

    PreviewLine {
        link: LineLink::Field(&script.source, Some(0)),
        ..PreviewLine::new(
            format!("{} commands{decoded} · {remark}", script.stage),
            LineColouring::ScriptTitle,
        )
    }
}

/// Makes the preview's line for an `OutlineLine::FromOperator`, which holds text that the operator
/// typed. With `needs_a_label`, the label beside the line names its field. A line that Terraform
/// partly fills in is always labelled as such.
fn typed_line<'a>(
    outline_line: &'a OutlineLine,
    heredocs: &HeredocLines,
    needs_a_label: bool,
) -> PreviewLine<'a> {
    let OutlineLine::FromOperator {
        text,
        key,
        line: script_line,
        is_decoded,
        has_code,
        ..
    } = outline_line
    else {
        return PreviewLine::new("", LineColouring::Text);
    };

    let label = label_text(key, needs_a_label, *is_decoded, *has_code).map(|text| FieldLabel {
        text,
        // The line wraps earlier to make room for the label of a script, and for a label which
        // warns that the text is decoded or comes from Terraform.
        is_required: script_line.is_some() || *is_decoded || *has_code,
    });

    let is_in_a_heredoc = script_line.is_some_and(|index| heredocs.contains(index));
    let colouring = if is_in_a_heredoc {
        LineColouring::TypedText
    } else {
        LineColouring::TypedCode
    };
    PreviewLine {
        label,
        link: LineLink::Field(key, *script_line),
        ..PreviewLine::new(text, colouring)
    }
}

/// Returns the words to show beside a preview line from the field at `key`, such as "Labels" or
/// "Labels, decoded, from Terraform". Returns `None` if there is nothing to say.
///
/// `names_the_field` is set only for the first line of a field, so that its name and "decoded" are
/// said once. "from Terraform" is said on each line that `has_terraform_code`.
fn label_text(
    key: &KeyPath,
    names_the_field: bool,
    is_decoded: bool,
    has_terraform_code: bool,
) -> Option<String> {
    let mut parts = Vec::new();
    if names_the_field {
        parts.push(label_of(key));
    }
    if names_the_field && is_decoded {
        parts.push("decoded".to_owned());
    }
    if has_terraform_code {
        parts.push("from Terraform".to_owned());
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Says whether the line just above `outline[index]` is text that was typed in the field at
/// `field`.
fn follows_a_line_of(field: &KeyPath, outline: &[OutlineLine], index: usize) -> bool {
    let line_above = outline[..index].last();
    matches!(line_above, Some(OutlineLine::FromOperator { key, .. }) if key == field)
}

/// Returns the lines of the export exactly as it is written. All are coloured as code, except
/// base64 and the contents of a script's here-documents, which are plain text.
fn exact_lines(session: &Session) -> Vec<PreviewLine<'_>> {
    let export = session.export();
    let is_base64 = export.target() == Target::UserDataBase64;

    // The export's text does not say which script line each of its lines comes from. So a line
    // counts as part of a here-document if some here-document has the same text, apart from the
    // indent.
    let mut texts_in_heredocs = HashSet::new();
    for script in &export.preset.commands.scripts {
        let heredocs = session.heredoc_lines(&script.source);
        let numbered_lines = script.text.lines().enumerate();
        let in_heredocs = numbered_lines.filter(|(index, _)| heredocs.contains(*index));
        texts_in_heredocs.extend(in_heredocs.map(|(_, line)| line.trim()));
    }

    let mut lines = Vec::new();
    for line in export.text.split_terminator('\n') {
        let is_text = is_base64 || texts_in_heredocs.contains(line.trim());
        lines.push(PreviewLine::new(
            line,
            if is_text {
                LineColouring::Text
            } else {
                LineColouring::Code
            },
        ));
    }
    lines
}
