//! Accounts for whatever a preset does not hold, in the report and in comments below the preset.

use super::PresetBuilder;
use super::shapes::as_unquoted_json;
use crate::finding::Message;
use crate::import::report::Disposition;
use crate::import::sections;
use crate::preset::NEEDS_YOU;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown, yaml};

/// Text from the input file that the preset keeps only as a comment, under a heading.
pub struct KeptText {
    heading: String,
    text: String,
}

impl PresetBuilder {
    /// Reports that the lines of `text` have another form in the preset, and says why.
    pub fn mark_rewritten(&mut self, text: &MappedText, why: impl Into<Message>) {
        self.report.mark_rewritten(text.places(), why);
    }

    /// Flags input `text` for the user to handle by hand. The text is copied below the preset as a
    /// `NEEDS YOU` comment headed by `why`, and the report lists its lines under "Needs you".
    pub fn leave_to_operator(&mut self, text: &MappedText, why: impl Into<Message>) {
        self.report_text_not_in_preset(text.places(), text, why.into());
    }

    /// Flags a setting for the user to handle by hand. It is copied below the preset as
    /// `name = value`, in a `NEEDS YOU` comment headed by `why`, and the report lists its lines
    /// under "Needs you".
    pub fn leave_value_to_operator(
        &mut self,
        name: &impl ToString,
        value: &Tree,
        why: impl Into<Message>,
    ) {
        self.report_text_not_in_preset(&value.places(), &as_assignment(name, value), why.into());
    }

    /// Reports that the preset does not hold `text`, which is on the lines `places`. Normally the
    /// text becomes a `NEEDS YOU` comment headed by `why`. If the input file stays as it is, the
    /// text goes on working there, so it is only listed as staying.
    fn report_text_not_in_preset<'a>(
        &mut self,
        places: impl IntoIterator<Item = &'a Place>,
        text: &str,
        why: Message,
    ) {
        if !text.trim().is_empty() {
            self.inexact_count += 1;
        }

        if self.leaves_the_file_alone() {
            self.leave_text_in_the_file(places, text);
        } else {
            self.report.mark(places, Disposition::NeedsYou, &why);
            self.keep_as_comment(text, &format!("{NEEDS_YOU}: {why}."));
        }
    }

    /// Adds `text` to the comments below the preset. Texts with the same `heading` share one block.
    pub fn keep_as_comment(&mut self, text: &str, heading: &str) {
        if text.trim().is_empty() {
            return;
        }

        let text = text::with_final_newline(&unknown::restore_source_code(text.trim_matches('\n')));
        let heading = unknown::restore_source_code(heading);
        match self
            .comments
            .iter_mut()
            .find(|comment| comment.heading == heading)
        {
            Some(comment) => comment.text += &text,
            None => self.comments.push(KeptText { heading, text }),
        }
    }

    /// Copies comments from the input file into the comment block below the preset. The markers
    /// that `sync` writes are not the operator's comments.
    pub fn keep_comments(&mut self, comments: &str) {
        let typed = comments
            .lines()
            .filter(|line| !sections::is_a_sync_marker(line));
        self.keep_as_comment(
            &text::join(typed, "\n"),
            "These comments were in the original file:",
        );
    }

    /// Reports that `text`, which is on the lines `places`, stays in the group's file. A comment
    /// below the preset names it. A full copy would only go out of date.
    pub fn leave_text_in_the_file<'a>(
        &mut self,
        places: impl IntoIterator<Item = &'a Place>,
        text: &str,
    ) {
        self.report.mark_as_staying(places);
        self.keep_as_comment(
            &one_line_summary(text),
            "The preset does not hold these, so they stay in the original file. Edit them there:",
        );
    }

    /// Reports that a value is left out of the preset because EKS adds it to a managed node group
    /// itself, and lists it in a comment below the preset. An unset value is ignored.
    pub fn leave_to_eks(&mut self, name: &impl ToString, value: &Tree) {
        if value.is_set() {
            self.report
                .mark_left_out(&value.places(), "this value is not in the preset, because EKS adds it to a managed node group itself");
            self.keep_as_comment(
                &as_assignment(name, value),
                "These values are left out, because EKS adds them itself:",
            );
        }
    }

    /// Returns the comment lines that go below the preset.
    pub fn comments_below_preset(&self) -> String {
        let mut comment = String::new();
        for KeptText { heading, text } in &self.comments {
            let mut block = format!("{heading}\n");
            for line in text.lines() {
                block += &format!("  {}\n", text::printable(line).replace('\t', "    "));
            }
            comment += &format!("\n{}", yaml::comment_lines(&block));
        }
        comment
    }
}

/// Shortens `text` to one line, as in `yum install -y jq ... (12 lines)`. A text of one line is
/// only trimmed.
fn one_line_summary(text: &str) -> String {
    let lines: Vec<_> = text.trim().lines().map(str::trim).collect();
    if lines.len() < 2 {
        return lines.concat();
    }

    // A shebang, a comment, a MIME boundary or YAML's `---` says little about the text.
    let telling_line = lines
        .iter()
        .find(|line| !line.is_empty() && !line.starts_with(['#', '-']));
    let opening = telling_line.unwrap_or(&lines[0]);
    format!("{opening} ... ({} lines)", lines.len())
}

/// Writes `name = value` for a comment. A value of several lines starts on a new line.
pub fn as_assignment(name: &impl ToString, value: &Tree) -> String {
    let value = as_unquoted_json(value);
    let separator = if value.contains('\n') { '\n' } else { ' ' };
    format!("{} ={separator}{value}", name.to_string())
}
