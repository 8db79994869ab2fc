//! Shows and removes the `# NEEDS YOU` comment that a finding reports. An import or a migration
//! leaves such a comment wherever the user has something to finish.

use std::ops::Range;

use toml_edit::Item;

use super::expression::TerraformCode;
use super::needs_you::is_heading;
use super::{Document, Stage};
use crate::finding::{Finding, Rule};
use crate::syntax::{script, text};

/// This is a `NEEDS YOU` comment, together with the text that it is in.
struct NeedsYouComment {
    /// The text is the script of this stage. With no stage, it is the document's own text.
    stage: Option<Stage>,
    /// These are all lines of the text, each with its line end.
    lines: Vec<String>,
    /// The comment takes up these lines.
    line_range: Range<usize>,
}

impl Document {
    /// Returns the full text of the `# NEEDS YOU` comment that a finding reports, without its `#`
    /// marks. Returns `None` for any other kind of finding.
    pub fn needs_you_comment_text(&self, finding: &Finding) -> Option<String> {
        let todo = NeedsYouComment::of_finding(finding)?;
        let lines = todo
            .trimmed_lines()
            .map(|line| uncommented(line).unwrap_or_default());
        Some(text::printable(&text::join(lines, "\n")))
    }

    /// Deletes the `# NEEDS YOU` comment that a finding reports from the preset. Returns false, and
    /// changes nothing, if the comment is in a separate script file or has been edited since the
    /// finding was made.
    pub fn delete_needs_you_comment(&mut self, finding: &Finding) -> bool {
        let Some(todo) = self.find_needs_you_comment(finding) else {
            return false;
        };
        match todo.stage {
            Some(stage) => self.remove_from_script(stage, todo),
            None => self.remove_from_document(todo),
        }
    }

    /// Searches the preset's current text for the `# NEEDS YOU` comment that a finding reports.
    /// Returns `None` if the comment has moved or changed, or is in a separate script file.
    fn find_needs_you_comment(&self, finding: &Finding) -> Option<NeedsYouComment> {
        let reported = NeedsYouComment::of_finding(finding)?;
        let text = match reported.stage {
            Some(stage) => inline_script(self.get(&stage.key().path())?)?,
            None => self.to_string(),
        };

        let current = NeedsYouComment::at_line(reported.stage, &text, reported.line_range.start)?;
        let is_unchanged = current.trimmed_lines().eq(reported.trimmed_lines());
        is_unchanged.then_some(current)
    }

    /// Deletes a `# NEEDS YOU` comment from the preset's TOML text, and parses the result. Returns
    /// false, and changes nothing, if that is not valid TOML.
    fn remove_from_document(&mut self, todo: NeedsYouComment) -> bool {
        let NeedsYouComment {
            mut lines,
            mut line_range,
            ..
        } = todo;

        // If there are empty lines on both sides of the comment, one of them is deleted too.
        let is_empty_above = lines[..line_range.start]
            .last()
            .is_some_and(|line| line.trim().is_empty());
        let is_empty_below = lines
            .get(line_range.end)
            .is_none_or(|line| line.trim().is_empty());
        if is_empty_above && is_empty_below {
            line_range.start -= 1;
        }
        lines.drain(line_range);

        let Ok(document) = Self::parse(&lines.concat(), self.origin.clone()) else {
            return false;
        };
        *self = document;
        true
    }

    /// Deletes a `# NEEDS YOU` comment from a stage's inline script, which is either one string or
    /// a list of lines. Returns false if the script is left unchanged.
    fn remove_from_script(&mut self, stage: Stage, mut todo: NeedsYouComment) -> bool {
        let Some(script) = self.get_mut(&stage.key().path()) else {
            return false;
        };
        let Some(list) = script.as_array_mut() else {
            todo.lines.drain(todo.line_range);
            self.set_text(stage.key(), &todo.lines.concat());
            return true;
        };

        // If an item of the list holds several lines, line numbers are not list indices.
        if list.len() != todo.lines.len() {
            return false;
        }
        for line in todo.line_range.rev() {
            list.remove(line);
        }
        true
    }
}

impl NeedsYouComment {
    /// Reads the comment that a `NEEDS YOU` finding points at, from the copy of the text that the
    /// finding holds. Returns `None` for any other kind of finding.
    fn of_finding(finding: &Finding) -> Option<Self> {
        if finding.rule != Rule::NeedsYou {
            return None;
        }
        let place = finding.place()?;
        Self::at_line(stage_of(finding), &place.file.text, place.line)
    }

    /// Reads the comment that starts with `# NEEDS YOU` on line `line` of `text`, with the
    /// commented-out lines below that belong to it. Returns `None` if no such comment starts there.
    ///
    /// `text` is the script of `stage`, or the preset's TOML if `stage` is `None`.
    fn at_line(stage: Option<Stage>, text: &str, line: usize) -> Option<Self> {
        let lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
        let (heading, below) = lines.get(line..)?.split_first()?;
        if !is_heading(heading) {
            return None;
        }

        let until_next_heading = below.iter().take_while(|line| !is_heading(line));
        let commented: Vec<_> = until_next_heading
            .map_while(|line| uncommented(line))
            .collect();
        // The user's own comments may follow directly, and must not be included. In a script,
        // nodesmith comments out at most one statement below the `NEEDS YOU` line. In TOML, it
        // indents the lines that it adds.
        let body_length = if stage.is_some() {
            count_lines_of_first_statement(&commented)
        } else {
            count_indented_lines(&commented)
        };

        Some(Self {
            stage,
            line_range: line..line + 1 + body_length,
            lines,
        })
    }

    /// Returns the comment's lines without the white space around them.
    fn trimmed_lines(&self) -> impl Iterator<Item = &str> {
        self.lines[self.line_range.clone()]
            .iter()
            .map(|line| line.trim())
    }
}

/// Returns the stage whose script the finding is in, or `None` if it is not in one.
fn stage_of(finding: &Finding) -> Option<Stage> {
    finding.key().and_then(Stage::containing)
}

/// Returns the text of a script that is written in the preset as a string, a template or a list of
/// lines. Returns `None` for `{ file = "..." }`.
fn inline_script(item: &Item) -> Option<String> {
    if let Some(TerraformCode::Template(script)) = TerraformCode::in_item(item) {
        return Some(script.to_owned());
    }
    let Some(lines) = item.as_array() else {
        return item.as_str().map(str::to_owned);
    };

    let mut script = String::new();
    for line in lines {
        script.push_str(line.as_str()?);
        script.push('\n');
    }
    Some(script)
}

/// Returns the text of a comment line without its `# `, or `None` if the line is no comment.
fn uncommented(line: &str) -> Option<&str> {
    let rest = line.strip_prefix('#')?;
    Some(rest.strip_prefix(' ').unwrap_or(rest))
}

/// Parses `lines` as bash, and counts the lines up to the end of the first statement. For example,
/// `if a; then`, `b`, `fi`, `date` gives 3. Returns 0 if there is no statement. Each line must
/// include its newline.
fn count_lines_of_first_statement(lines: &[&str]) -> usize {
    let code = lines.concat();
    let script = script::from_bash(&code);
    let commands = script.commands.iter().map(|command| &command.statement);
    let assignments = script
        .assignments
        .iter()
        .map(|assignment| &assignment.statement);

    let Some(first) = commands
        .chain(assignments)
        .min_by_key(|statement| statement.start)
    else {
        return 0;
    };
    let through_first = code.get(..first.end).unwrap_or_default();
    through_first.trim_end().lines().count()
}

/// Counts how many lines at the start of `lines` are indented or empty.
fn count_indented_lines(lines: &[&str]) -> usize {
    lines
        .iter()
        .take_while(|line| line.starts_with(' ') || line.trim().is_empty())
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eks::Os;
    use crate::import::migrate_preset;
    use crate::preset::{Key, NEEDS_YOU, PresetOrigin, PresetSource, lower};

    const REQUIRED_KEYS: &str = "os = \"al2\"\nami-mode = \"managed\"\n";

    fn parsed(rest: &str) -> Document {
        Document::parse(&format!("{REQUIRED_KEYS}{rest}"), PresetOrigin::default()).unwrap()
    }

    /// Returns the preset's `NEEDS YOU` findings.
    fn todos(document: &Document) -> Vec<Finding> {
        crate::export::render(document)
            .1
            .into_iter()
            .filter(|finding| finding.rule == Rule::NeedsYou)
            .collect()
    }

    /// Deletes `NEEDS YOU` comment number `todo_index` from the preset text `rest`, and returns the
    /// remaining text. The keys that every preset needs are added before, and removed after.
    fn after_closing_todo(rest: &str, todo_index: usize) -> String {
        let mut document = parsed(rest);
        let finding = todos(&document).remove(todo_index);
        assert!(document.delete_needs_you_comment(&finding), "{rest}");
        document.to_string().replacen(REQUIRED_KEYS, "", 1)
    }

    #[test]
    fn closing_a_todo_in_toml_deletes_only_its_heading_and_indented_lines() {
        let first = "\n# NEEDS YOU: a.\n#   one\n#\n#     two\n";
        let second = "\n# NEEDS YOU: a.\n#   three\n";
        assert_eq!(after_closing_todo(&format!("{first}{second}"), 0), second);
        assert_eq!(after_closing_todo(&format!("{first}{second}"), 1), first);
        assert_eq!(
            after_closing_todo(&format!("{first}# Mine.\n[group]\n"), 0),
            "\n# Mine.\n[group]\n"
        );
        let document = parsed(first);
        let text = document.needs_you_comment_text(&todos(&document)[0]);
        assert_eq!(text.unwrap(), "NEEDS YOU: a.\n  one\n\n    two");
    }

    #[test]
    fn closing_a_todo_in_a_script_deletes_its_heading_and_one_commented_statement() {
        let pre = |script: &str| format!("[commands]\npre = '''\ndate\n{script}id\n''' # Mine.\n");
        struct Closing {
            before: &'static str,
            after: &'static str,
        }
        let cases = [
            Closing {
                before: "# NEEDS YOU: a.\n",
                after: "",
            },
            Closing {
                before: "# NEEDS YOU: a.\n# docker ps\n# It's mine.\n",
                after: "# It's mine.\n",
            },
            Closing {
                before: "# NEEDS YOU: a.\n# if a; then\n# \n#   b\n# fi\n# Mine.\n",
                after: "# Mine.\n",
            },
            Closing {
                before: "# NEEDS YOU: a.\n# cat >/a <<EOF\n# b\n# EOF\n# Mine.\n",
                after: "# Mine.\n",
            },
            Closing {
                before: "# NEEDS YOU: a.\n# A=$(b \\\n#  c)\n# NEEDS YOU: b.\n",
                after: "# NEEDS YOU: b.\n",
            },
        ];
        for Closing { before, after } in cases {
            assert_eq!(after_closing_todo(&pre(before), 0), pre(after));
        }
        let list = "[commands]\npre = ['date', '# NEEDS YOU: a.', '# b', 'id']\n";
        assert_eq!(
            after_closing_todo(list, 0),
            "[commands]\npre = ['date', 'id']\n"
        );
    }

    #[test]
    fn a_todo_is_not_closed_if_it_is_in_a_script_file_or_has_changed() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("pre.sh"), "# NEEDS YOU: a.\n# b\ndate\n").unwrap();
        let mut document = parsed("[commands]\npre = { file = 'pre.sh' }\n");
        document.origin = PresetOrigin::of_file(&folder.path().join("a.toml"));
        let finding = todos(&document).remove(0);
        assert_eq!(
            document.needs_you_comment_text(&finding).unwrap(),
            "NEEDS YOU: a.\nb"
        );
        assert!(!document.delete_needs_you_comment(&finding));
        document.set_text(Key::Pre, "# NEEDS YOU: another.\n");
        assert!(!document.delete_needs_you_comment(&finding));
        assert!(!document.delete_needs_you_comment(&Finding::warning(Rule::NeedsYou, "nowhere")));
    }

    #[test]
    fn every_todo_left_by_a_migration_is_reported_and_can_be_closed() {
        // The script has commands that do not work on AL2023, so migrating it leaves `NEEDS YOU`
        // comments.
        let script = "amazon-linux-extras install epel\n# Mine.\ndate; amazon-linux-extras list\n\
            curl http://169.254.169.254/latest/meta-data/ami-id\n\
            sed -i s/a/b/ /etc/eks/bootstrap.sh # Why.\ndate\n";
        let mut presets: Vec<_> = PresetSource::built_in()
            .map(|source| source.parse().unwrap())
            .collect();
        presets.push(parsed(&format!(
            "[commands]\npre = '''\n{script}'''\npost = '''\n{script}'''\n"
        )));
        for preset in presets {
            let from = lower(&preset).0.os;
            for &to in Os::ALL.iter().filter(|to| **to != from) {
                let migrated = migrate_preset(&preset, &preset.to_string(), to).unwrap();
                let mut document = migrated.document;
                let open = todos(&document);
                for line in migrated.report.lines_to_do() {
                    let why = line.why.to_string();
                    let why = why.trim_end_matches('.');
                    assert!(
                        open.iter().any(|todo| todo.message.contains(why)),
                        "{why}\n{document}"
                    );
                }
                while let Some(todo) = todos(&document).first() {
                    assert!(
                        document.delete_needs_you_comment(todo),
                        "{todo:?}\n{document}"
                    );
                }
                let text = document.to_string();
                assert!(
                    !text.contains(NEEDS_YOU) && !text.contains("\n#   "),
                    "{text}"
                );
            }
        }
    }
}
