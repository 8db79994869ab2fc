//! Shows and removes the `NEEDS YOU` comment that a finding stands for.

use std::ops::Range;

use toml_edit::Item;

use super::needs_you::is_heading;
use super::{Document, Stage};
use crate::finding::{Finding, Rule};
use crate::syntax::{script, text};

/// A comment, and the text that it is in.
struct Todo {
    /// The stage whose script that text is, or none for the document's own.
    stage: Option<Stage>,
    /// Each with its line end.
    lines: Vec<String>,
    comment: Range<usize>,
}

impl Document {
    /// The whole comment without its `#` marks, also if it is in a script file.
    pub fn todo_text(&self, finding: &Finding) -> Option<String> {
        let at = finding.place().filter(|_| finding.rule == Rule::NeedsYou)?;
        let Todo { lines, comment, .. } = Todo::at(stage_of(finding), &at.file.text, at.line)?;
        let lines = lines[comment]
            .iter()
            .map(|line| uncommented(line.trim()).unwrap_or_default());
        Some(text::printable(&text::join(lines, "\n")))
    }

    /// Removes the comment. Returns false, and changes nothing, if it is in a script file or the
    /// text has changed since the finding was made.
    pub fn close_todo(&mut self, finding: &Finding) -> bool {
        self.todo(finding)
            .and_then(|todo| self.remove_todo(todo))
            .is_some()
    }

    fn todo(&self, finding: &Finding) -> Option<Todo> {
        let at = finding.place().filter(|_| finding.rule == Rule::NeedsYou)?;
        let stage = stage_of(finding);
        let text = match stage {
            Some(stage) => script_of(self.get(&stage.key().path())?)?,
            None => self.to_string(),
        };
        let (now, then) = (
            Todo::at(stage, &text, at.line)?,
            Todo::at(stage, &at.file.text, at.line)?,
        );
        now.trimmed().eq(then.trimmed()).then_some(now)
    }

    fn remove_todo(
        &mut self,
        Todo {
            stage,
            mut lines,
            mut comment,
        }: Todo,
    ) -> Option<()> {
        let Some(stage) = stage else {
            // The empty line that set the comment apart goes with it.
            let is_empty = |line: &String| line.trim().is_empty();
            let is_last = lines.get(comment.end).is_none_or(is_empty);
            if is_last && lines[..comment.start].last().is_some_and(is_empty) {
                comment.start -= 1;
            }
            lines.drain(comment);
            *self = Self::parse(&lines.concat(), self.origin.clone()).ok()?;
            return Some(());
        };
        if let Some(list) = self.get_mut(&stage.key().path())?.as_array_mut() {
            // An item of several lines would have to be cut in two.
            (list.len() == lines.len()).then_some(())?;
            comment.rev().for_each(|line| _ = list.remove(line));
        } else {
            lines.drain(comment);
            self.set_text(stage.key(), &lines.concat());
        }
        Some(())
    }
}

impl Todo {
    fn at(stage: Option<Stage>, text: &str, line: usize) -> Option<Self> {
        let lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
        let (heading, below) = lines.get(line..)?.split_first()?;
        if !is_heading(heading) {
            return None;
        }
        let below = below.iter().take_while(|line| !is_heading(line));
        let kept: Vec<_> = below.map_while(|line| uncommented(line)).collect();
        let length = if stage.is_some() {
            first_statement(&kept)
        } else {
            indented(&kept)
        };
        Some(Self {
            stage,
            comment: line..line + 1 + length,
            lines,
        })
    }

    fn trimmed(&self) -> impl Iterator<Item = &str> {
        self.lines[self.comment.clone()]
            .iter()
            .map(|line| line.trim())
    }
}

fn stage_of(finding: &Finding) -> Option<Stage> {
    finding.key().and_then(Stage::holding)
}

/// Nothing for a script that is a file of its own.
fn script_of(item: &Item) -> Option<String> {
    let Some(list) = item.as_array() else {
        return item.as_str().map(str::to_owned);
    };
    let lines = list
        .iter()
        .map(|line| line.as_str().map(|line| format!("{line}\n")));
    lines.collect()
}

fn uncommented(line: &str) -> Option<&str> {
    let rest = line.strip_prefix('#')?;
    Some(rest.strip_prefix(' ').unwrap_or(rest))
}

/// How many of these lines a migration commented out in a script. That is always one statement,
/// and any comment after it is the operator's own.
fn first_statement(lines: &[&str]) -> usize {
    let code = lines.concat();
    let read = script::from_bash(&code);
    let statements = read.commands.iter().map(|command| &command.statement);
    let statements = statements.chain(read.assignments.iter().map(|set| &set.statement));
    let first = statements.min_by_key(|statement| statement.start);
    let text = first.and_then(|statement| code.get(..statement.end));
    text.map_or(0, |text| text.trim_end().lines().count())
}

/// How many of these lines an import kept below a heading, which it indents.
fn indented(lines: &[&str]) -> usize {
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
    use crate::preset::{Key, NEEDS_YOU, Origin, Source, lower};

    const HEAD: &str = "os = \"al2\"\nami-mode = \"managed\"\n";

    fn parsed(rest: &str) -> Document {
        Document::parse(&format!("{HEAD}{rest}"), Origin::default()).unwrap()
    }

    fn todos(document: &Document) -> Vec<Finding> {
        crate::export::render(document)
            .1
            .into_iter()
            .filter(|finding| finding.rule == Rule::NeedsYou)
            .collect()
    }

    fn closed(rest: &str, which: usize) -> String {
        let mut document = parsed(rest);
        let finding = todos(&document).remove(which);
        assert!(document.close_todo(&finding), "{rest}");
        document.to_string().replacen(HEAD, "", 1)
    }

    #[test]
    fn a_comment_of_the_document_goes_with_its_lines_and_no_others() {
        let first = "\n# NEEDS YOU: a.\n#   one\n#\n#     two\n";
        let second = "\n# NEEDS YOU: a.\n#   three\n";
        assert_eq!(closed(&format!("{first}{second}"), 0), second);
        assert_eq!(closed(&format!("{first}{second}"), 1), first);
        assert_eq!(
            closed(&format!("{first}# Mine.\n[group]\n"), 0),
            "\n# Mine.\n[group]\n"
        );
        let document = parsed(first);
        let text = document.todo_text(&todos(&document)[0]);
        assert_eq!(text.unwrap(), "NEEDS YOU: a.\n  one\n\n    two");
    }

    #[test]
    fn a_comment_in_a_script_goes_with_one_statement() {
        let pre = |script: &str| format!("[commands]\npre = '''\ndate\n{script}id\n''' # Mine.\n");
        let cases = [
            ("# NEEDS YOU: a.\n", ""),
            (
                "# NEEDS YOU: a.\n# docker ps\n# It's mine.\n",
                "# It's mine.\n",
            ),
            (
                "# NEEDS YOU: a.\n# if a; then\n# \n#   b\n# fi\n# Mine.\n",
                "# Mine.\n",
            ),
            (
                "# NEEDS YOU: a.\n# cat >/a <<EOF\n# b\n# EOF\n# Mine.\n",
                "# Mine.\n",
            ),
            (
                "# NEEDS YOU: a.\n# A=$(b \\\n#  c)\n# NEEDS YOU: b.\n",
                "# NEEDS YOU: b.\n",
            ),
        ];
        for (before, after) in cases {
            assert_eq!(closed(&pre(before), 0), pre(after));
        }
        let list = "[commands]\npre = ['date', '# NEEDS YOU: a.', '# b', 'id']\n";
        assert_eq!(closed(list, 0), "[commands]\npre = ['date', 'id']\n");
    }

    #[test]
    fn a_script_file_and_a_stale_finding_change_nothing() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("pre.sh"), "# NEEDS YOU: a.\n# b\ndate\n").unwrap();
        let mut document = parsed("[commands]\npre = { file = 'pre.sh' }\n");
        document.origin = Origin::of_file(&folder.path().join("a.toml"));
        let finding = todos(&document).remove(0);
        assert_eq!(document.todo_text(&finding).unwrap(), "NEEDS YOU: a.\nb");
        assert!(!document.close_todo(&finding));
        document.set_text(Key::Pre, "# NEEDS YOU: another.\n");
        assert!(!document.close_todo(&finding));
        assert!(!document.close_todo(&Finding::warning(Rule::NeedsYou, "nowhere")));
    }

    #[test]
    fn every_to_do_of_a_migration_stays_a_finding_until_it_is_closed() {
        let script = "amazon-linux-extras install epel\n# Mine.\ndate; amazon-linux-extras list\n\
            curl http://169.254.169.254/latest/meta-data/ami-id\n\
            sed -i s/a/b/ /etc/eks/bootstrap.sh # Why.\ndate\n";
        let mut presets: Vec<_> = Source::built_in()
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
                for line in &migrated.report.sections()[2].1 {
                    let why = line.why.to_string();
                    let why = why.trim_end_matches('.');
                    assert!(
                        open.iter().any(|todo| todo.message.contains(why)),
                        "{why}\n{document}"
                    );
                }
                while let Some(todo) = todos(&document).first() {
                    assert!(document.close_todo(todo), "{todo:?}\n{document}");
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
