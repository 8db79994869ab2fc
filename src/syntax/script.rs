//! What a bash or PowerShell script does, as far as can be told without running it.
//!
//! `bash` and `powershell` each turn a text into a [`Script`], which lists its commands and
//! assignments. For bash, `grammar` builds the syntax tree, `expand` removes quotes and fills in
//! variables, and `doubts` says whether bash itself has to check the syntax. `unclosed` finds the
//! block that a broken script leaves open, and `pipefail` finds downloads whose failure a pipe
//! hides. `isolation` says what a script could do to another that follows it in the same shell, and
//! `effects` what a command does to files.

mod bash;
mod doubts;
mod effects;
mod expand;
mod grammar;
pub mod isolation;
pub mod pipefail;
mod powershell;
mod unclosed;

pub use bash::read as from_bash;
pub use effects::FileEffect;
pub use expand::variable_names_in;
pub use grammar::{is_expanded, lines_of_heredocs};
pub use powershell::read as from_powershell;
pub use unclosed::{Unclosed, unclosed};

use std::ops::Range;

/// No script of more bytes than this is parsed, because parsing may take 600 times its size in
/// memory. The limit is 64 times what EC2 takes as user data.
pub const LONGEST_PARSED: usize = 1 << 20;

/// A variable is filled in only if its value has fewer bytes than this, which is four times what
/// EC2 takes as user data.
const LONGEST_VALUE: usize = 64 << 10;

/// All the expansions of a script may come to this many bytes, so that a variable that doubles
/// itself cannot fill the memory.
const MOST_EXPANDED_BYTES: usize = 4 << 20;

/// The commands and assignments that were found in the text of a script.
#[derive(Clone, Debug, Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub assignments: Vec<Assignment>,
    /// The pipelines of the script itself. Those in text that it hands to another shell are left
    /// out.
    pub pipelines: Vec<Pipeline>,
    /// The functions that a bash script defines and calls.
    pub functions: Vec<Function>,
    /// The parser got lost somewhere, so something that seems to be missing may not be.
    pub may_be_incomplete: bool,
    /// A limit was reached or the parser gave up, so a part of the script was not read.
    pub is_cut_short: bool,
    /// bash may judge the syntax otherwise than the parser did, so only bash can say.
    pub needs_bash_syntax_check: bool,
    /// The offset of a line that looks like the end of a heredoc, although that heredoc never ends.
    pub mistyped_heredoc_end: Option<usize>,
}

/// One run of a program, with its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The line on which the command starts. Lines are counted from 0.
    pub line: usize,
    /// The bytes of the command, with its redirections and its heredoc.
    pub span: Range<usize>,
    /// The bytes of the top-level statement that holds the command.
    pub statement: Range<usize>,
    /// The program and its arguments. Variables are filled in, or else are unknowns.
    pub words: Vec<String>,
    /// The offset in the script at which each of the `words` starts.
    pub word_offsets: Vec<usize>,
    pub flow: Flow,
    /// The files that the command's output is redirected to.
    pub output_files: Vec<String>,
    /// The output is redirected with `>>`.
    pub appends_output: bool,
    /// This is the command's input: a heredoc, a here-string, or what `echo` pipes in.
    pub input: Option<TextAtOffset>,
    /// The text that the command hands to another shell, as `bash -c` does.
    pub inner_script: Option<String>,
}

/// The circumstances under which a command runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    /// The command stands under a condition, in a function, or in a loop that may not reach it.
    pub is_conditional: bool,
    /// The command stands in the body of a bash loop.
    pub is_repeated: bool,
    /// Something looks at the command's status, so its failure does not end the script.
    pub is_status_checked: bool,
    pub is_background: bool,
    /// The command runs in a substitution or in another shell, so its failure may not reach the
    /// script.
    pub is_nested: bool,
    /// The command runs under `timeout`.
    pub has_timeout: bool,
    /// This is set if a loop repeats the command until it succeeds.
    pub retry_loop: Option<RetryLoop>,
    /// The command stands in a branch that a script takes only on this family of Linux.
    pub only_on_distribution: Option<Distribution>,
}

/// A family of Linux that a script can test for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    AmazonLinux,
    /// This includes Ubuntu.
    Debian,
}

impl Distribution {
    /// Returns the family of Linux that a shell condition or a `case` pattern tests for:
    /// `[ "$ID" = ubuntu ]` gives `Debian`. Returns `None` if it names neither family or both. So
    /// does a test that is negated or has an alternative after `||` or `-o`, since another family
    /// may then pass it.
    fn tested_by(condition: &str) -> Option<Self> {
        // `grep -v`, `[ -z ... ]` (is empty) and `-ne` negate a test just as `!` does.
        let has_negation_or_alternative = ["!", " -v", " -z", " -ne", "||", " -o "]
            .iter()
            .any(|sign| condition.contains(sign));
        if has_negation_or_alternative {
            return None;
        }

        let condition = condition.to_lowercase();
        let names_debian = condition.contains("ubuntu") || condition.contains("debian");
        let names_amazon_linux = condition.contains("amzn") || condition.contains("amazon linux");
        match (names_debian, names_amazon_linux) {
            (true, false) => Some(Self::Debian),
            (false, true) => Some(Self::AmazonLinux),
            _ => None,
        }
    }
}

/// Commands that are joined by `|`.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// The bytes of each member, from the first writer to the last reader.
    pub members: Vec<Range<usize>>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub span: Range<usize>,
}

/// A loop that repeats a command until it succeeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryLoop {
    Endless,
    Bounded,
}

/// A statement that gives a variable a value.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    pub value: String,
    pub span: Range<usize>,
    /// The bytes of the top-level statement that holds the assignment.
    pub statement: Range<usize>,
    pub is_exported: bool,
    pub is_conditional: bool,
}

impl Script {
    /// Returns an empty result for a script that was too large or too slow to parse. Its flags tell
    /// callers not to trust the absence of commands.
    pub fn unread() -> Self {
        Self {
            may_be_incomplete: true,
            is_cut_short: true,
            needs_bash_syntax_check: true,
            ..Self::default()
        }
    }

    /// Records that a size or depth limit kept part of the script from being analysed.
    fn mark_as_cut_short(&mut self) {
        self.is_cut_short = true;
        self.may_be_incomplete = true;
    }

    /// Returns the commands that start in `span`.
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

    /// Returns the assignment that sets the environment variable `name` for a command at the byte
    /// `offset` of the script. Returns `None` if the variable is not set before that, or is not
    /// exported.
    pub fn exported_assignment_at(&self, name: &str, offset: usize) -> Option<&Assignment> {
        let latest = self
            .assignments
            .iter()
            .rfind(|assignment| assignment.span.start < offset && assignment.name == name)?;
        latest.is_exported.then_some(latest)
    }
}

/// A text that a script holds or produces, with the byte of the script at which it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextAtOffset {
    pub offset: usize,
    pub text: String,
}

impl Command {
    /// Returns the program's name, without its folder.
    pub fn program(&self) -> &str {
        let path = self.words.first().map_or("", String::as_str);
        let slash = path.bytes().rposition(|byte| matches!(byte, b'/' | b'\\'));
        &path[slash.map_or(0, |slash| slash + 1)..]
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// Says whether one of the arguments is exactly `argument`, in any letter case.
    pub fn has_argument(&self, argument: &str) -> bool {
        self.arguments()
            .iter()
            .any(|word| word.eq_ignore_ascii_case(argument))
    }

    /// Says whether `text` is a part of the program's path or of any argument.
    pub fn mentions(&self, text: &str) -> bool {
        self.words.iter().any(|word| word.contains(text))
    }

    /// Says whether the command is an `exit` whose status may be 0. That is true of `exit 0`, a
    /// bare `exit` and `exit $status`, and false of `exit 1`.
    pub fn may_exit_successfully(&self) -> bool {
        if self.program() != "exit" {
            return false;
        }
        let status = self
            .arguments()
            .first()
            .and_then(|word| word.parse::<u8>().ok());
        status.is_none_or(|status| status == 0)
    }

    /// Returns the arguments that are not options.
    pub fn operands(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments()
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-'))
    }

    /// Returns what the command prints, if the script shows that: the arguments of `echo` or
    /// `printf`, or the input of `cat` or `tee`. A `printf` format is not interpreted.
    pub fn printed_text(&self) -> Option<TextAtOffset> {
        const ECHO_OPTIONS: [&str; 4] = ["-e", "-n", "-en", "-ne"];

        match self.program() {
            "echo" | "printf" => {
                let arguments = self.arguments().iter().map(String::as_str);
                let words: Vec<_> = arguments
                    .skip_while(|word| ECHO_OPTIONS.contains(word))
                    .collect();
                Some(TextAtOffset {
                    offset: self.span.start,
                    text: words.join(" ") + "\n",
                })
            }
            "cat" | "tee" => self.input.clone(),
            _ => None,
        }
    }
}
