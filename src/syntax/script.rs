//! What a bash or PowerShell script does, as far as can be told without running it.

mod bash;
mod doubts;
mod expand;
mod grammar;
pub mod pipefail;
mod powershell;
mod unclosed;

pub use bash::read as from_bash;
pub use expand::names_in;
pub use grammar::is_expanded;
pub use powershell::read as from_powershell;
pub use unclosed::{Unclosed, unclosed};

use std::ops::Range;

/// The most text that is parsed, which may take 600 times its size in memory. It is 64 times what
/// EC2 takes as user data.
pub const LONGEST_PARSED: usize = 1 << 20;

/// The longest value of a variable that is filled in. It is four times what EC2 takes as user data.
const LONGEST_VALUE: usize = 64 << 10;

/// What all the variables of a script may come to. One that doubles itself must not fill the memory.
const MOST_EXPANDED_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub assignments: Vec<Assignment>,
    /// Those of bash itself, and not those in the text that it hands to another shell.
    pub pipelines: Vec<Pipeline>,
    /// The functions that a bash script defines and calls.
    pub functions: Vec<Function>,
    /// The parser got lost somewhere, so something that seems to be missing may not be.
    pub has_gaps: bool,
    /// A limit was reached or the parser gave up, so a part of the script was not read.
    pub is_cut_short: bool,
    /// bash may judge the syntax otherwise than the parser did, so only bash can say.
    pub has_doubts: bool,
    /// Where a line looks like the end of a heredoc that in fact never ends.
    pub false_end: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// Counted from 0.
    pub line: usize,
    /// With its redirections and heredoc.
    pub span: Range<usize>,
    /// The statement at the top of the script that holds it.
    pub statement: Range<usize>,
    /// The program and its arguments. Variables are filled in, or else are unknowns.
    pub words: Vec<String>,
    /// Where each word starts.
    pub offsets: Vec<usize>,
    pub flow: Flow,
    /// The files that its output is redirected to.
    pub outputs: Vec<String>,
    /// A heredoc or here-string, or what `echo` pipes to it, with its offset.
    pub input: Option<(usize, String)>,
    /// The text that it hands to another shell, as `bash -c` does.
    pub inner_script: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    /// Under a condition, in a function, or in a loop that may not reach it.
    pub is_conditional: bool,
    /// In the body of a bash loop.
    pub is_repeated: bool,
    /// Something looks at its status, so a failure does not end the script.
    pub is_tested: bool,
    pub is_background: bool,
    /// It runs in a substitution or in another shell, so its failure may not reach the script.
    pub is_nested: bool,
    /// `timeout` ends it.
    pub is_timed: bool,
    pub wait: Option<Wait>,
}

/// Commands that are joined by `|`.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// Where each member stands, from the first writer to the last reader.
    pub members: Vec<Range<usize>>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub span: Range<usize>,
}

/// A loop that repeats a command until it succeeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Endless,
    Bounded,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    pub value: String,
    pub span: Range<usize>,
    pub statement: Range<usize>,
    pub is_exported: bool,
    pub is_conditional: bool,
}

impl Script {
    /// One of which a limit let nothing be read.
    pub fn unread() -> Self {
        Self {
            has_gaps: true,
            is_cut_short: true,
            has_doubts: true,
            ..Self::default()
        }
    }

    /// Notes that a limit kept a part of the script from being read.
    fn cut_short(&mut self) {
        (self.is_cut_short, self.has_gaps) = (true, true);
    }

    /// The commands that start in `span`.
    pub fn commands_in(&self, span: &Range<usize>) -> &[Command] {
        let start = self
            .commands
            .partition_point(|command| command.span.start < span.start);
        let length =
            self.commands[start..].partition_point(|command| command.span.start < span.end);
        &self.commands[start..start + length]
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }

    /// What a program started at `offset` finds in its environment under `name`.
    pub fn exported(&self, name: &str, offset: usize) -> Option<&Assignment> {
        let mut earlier = self
            .assignments
            .iter()
            .rev()
            .filter(|set| set.span.start < offset);
        earlier
            .find(|set| set.name == name)
            .filter(|set| set.is_exported)
    }
}

impl Command {
    /// The program's name, without its folder.
    pub fn program(&self) -> &str {
        let path = self.words.first().map_or("", String::as_str);
        let slash = path.bytes().rposition(|byte| matches!(byte, b'/' | b'\\'));
        &path[slash.map_or(0, |slash| slash + 1)..]
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    pub fn has(&self, argument: &str) -> bool {
        self.arguments()
            .iter()
            .any(|word| word.eq_ignore_ascii_case(argument))
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.words.iter().any(|word| word.contains(text))
    }

    /// The arguments that are not options.
    pub fn operands(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments()
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-'))
    }

    /// The files and folders that it plainly writes.
    pub fn written(&self) -> Vec<&str> {
        let edits = |word: &String| {
            word.starts_with("--in-place")
                || (!word.starts_with("--") && word.starts_with('-') && word.contains('i'))
        };
        let operands: Vec<_> = match self.program() {
            "tee" | "sponge" | "touch" | "mkdir" => self.operands().collect(),
            "cp" | "mv" | "install" | "Set-Content" | "Add-Content" => {
                self.operands().next_back().into_iter().collect()
            }
            "sed" if self.arguments().iter().any(edits) => self.operands().skip(1).collect(),
            _ => Vec::new(),
        };
        self.outputs
            .iter()
            .map(String::as_str)
            .chain(operands)
            .collect()
    }

    /// What it prints, where that is plain to see, with its offset.
    pub fn printed(&self) -> Option<(usize, String)> {
        match self.program() {
            "echo" | "printf" => {
                let is_option =
                    |word: &&String| ["-e", "-n", "-en", "-ne"].contains(&word.as_str());
                let words: Vec<_> = self
                    .arguments()
                    .iter()
                    .skip_while(is_option)
                    .map(String::as_str)
                    .collect();
                Some((self.span.start, words.join(" ") + "\n"))
            }
            "cat" | "tee" => self.input.clone(),
            _ => None,
        }
    }
}
