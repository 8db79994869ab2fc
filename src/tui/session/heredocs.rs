//! Says which lines of the session's scripts are the text of a here-document, and not code.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::Session;
use crate::eks::Os;
use crate::finding::KeyPath;
use crate::preset::StageScript;
use crate::syntax::script;

/// Parsing a long script at each key would make typing lag. So until the typing pauses, a script is
/// parsed again only when it gains or loses a line.
#[derive(Default)]
pub(super) struct HeredocCache(RefCell<HashMap<KeyPath, ParsedScript>>);

struct ParsedScript {
    line_count: usize,
    heredocs: HeredocLines,
}

/// Holds the lines of one script that are in here-documents.
#[derive(Clone, Default)]
pub struct HeredocLines(Rc<[Range<usize>]>);

impl HeredocLines {
    /// Says whether `line`, counted from 0, is inside a here-document.
    pub fn contains(&self, line: usize) -> bool {
        self.0.iter().any(|range| range.contains(&line))
    }
}

impl HeredocCache {
    pub(super) fn clear(&mut self) {
        self.0.get_mut().clear();
    }

    /// Returns the script's lines that are inside here-documents.
    ///
    /// Parsing the script at each key would make typing lag, so a cached answer is reused for as
    /// long as the script has the same number of lines. The session clears the cache when the
    /// typing pauses.
    fn lines_of(&self, script: &StageScript) -> HeredocLines {
        let line_count = script.text.lines().count();
        let mut cache = self.0.borrow_mut();
        if let Some(parsed) = cache.get(&script.source)
            && parsed.line_count == line_count
        {
            return parsed.heredocs.clone();
        }

        let heredocs = HeredocLines(script::lines_of_heredocs(&script.text).into());
        let parsed = ParsedScript {
            line_count,
            heredocs: heredocs.clone(),
        };
        cache.insert(script.source.clone(), parsed);
        heredocs
    }
}

impl Session {
    /// Returns the script of a stage that comes from the field at `path`, if one does.
    pub fn script_at(&self, path: &KeyPath) -> Option<&StageScript> {
        let scripts = &self.export().preset.commands.scripts;
        scripts.iter().find(|script| script.source == *path)
    }

    /// Returns which lines of the script at `path` are inside here-documents. There are none on
    /// Windows, whose scripts are PowerShell, or if the field is no script.
    pub fn heredoc_lines(&self, path: &KeyPath) -> HeredocLines {
        match self.script_at(path) {
            Some(script) if self.export().preset.os != Os::Windows => {
                self.heredocs.lines_of(script)
            }
            _ => HeredocLines::default(),
        }
    }
}
