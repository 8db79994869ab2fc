//! Makes the commands after a bootstrap call into a script that can run in a process of its own.
//!
//! Throughout this file, `cut` is the offset in the script at which the call stood.

use std::collections::HashSet;
use std::ops::Range;

use super::assignments::{allexport_switch, exports_before, needed_by};
use super::builder::PresetBuilder;
use super::exits::is_a_trap_on_exit;
use super::removals::Replacement;
use super::shell_options::{self, has_errexit, is_in_the_main_shell};
use crate::finding::{Finding, Rule, message, short_field_name};
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::script::isolation::{function_name, words};
use crate::syntax::script::{self, Assignment, Command};
use crate::syntax::source::MappedText;
use crate::syntax::text;

/// These commands change the shell for the commands after them.
const SHELL_STATE: [&str; 6] = ["cd", "Set-Location", "umask", "ulimit", "shopt", "trap"];

/// These commands set the variables which their arguments name.
const READ_COMMANDS: [&str; 3] = ["read", "mapfile", "readarray"];

/// An assignment with one of these gives another value each time that it runs.
const NEVER_THE_SAME: [&str; 4] = ["mktemp", "uuidgen", "RANDOM", "urandom"];

/// This is the script of the `post` stage, ready to run on its own.
pub struct PostScript {
    pub text: MappedText,
    /// This is true if a failure of the first command ended the original script.
    pub starts_with_errexit: bool,
}

/// Turns `rest`, the text after the bootstrap call at the offset `cut`, into the script of the
/// preset's `post` stage. That stage runs in its own process, so the earlier variables, functions
/// and shell options that it relies on are copied in front of it. `edits` are the removals
/// already planned for the script.
pub fn make_standalone(
    builder: &mut PresetBuilder,
    piece: &Piece,
    rest: MappedText,
    cut: usize,
    edits: &[Replacement],
) -> PostScript {
    let statements = statements_to_copy(piece, &rest, cut, edits);
    let mut preamble = copy_statements(builder, piece, &statements);

    let mut starts_with_errexit = has_errexit(piece, cut);
    if piece.kind != PieceKind::PowerShell {
        // The shell options follow the copies, whose originals may have run without those options.
        preamble.push(shell_options::commands_to_restore_options(piece, cut));
        // A copied statement that ran before `set -e` must still be allowed to fail. So the
        // script then starts with `-e` off, and turns it on after the copied statements.
        if starts_with_errexit && statements.iter().any(|span| was_free_to_fail(piece, span)) {
            starts_with_errexit = false;
            preamble.push(MappedText::with_place("set -e\n", rest.place_near(0)));
        }
    }

    let post = preamble.then(rest);
    report_missing_functions(builder, piece, cut, &post);
    report_lost_values(builder, piece, cut, &post);
    report_conditional_options(builder, piece, cut);

    note_wait_for_registration(builder, &post);
    PostScript {
        text: post,
        starts_with_errexit,
    }
}

/// Returns the statements of the script `piece` at the spans `statements`, each on its own line,
/// and reports that they were copied into the `post` stage. Lines that a tool generated are left
/// out.
fn copy_statements(
    builder: &mut PresetBuilder,
    piece: &Piece,
    statements: &[Range<usize>],
) -> MappedText {
    let copies: MappedText = statements
        .iter()
        .map(|span| piece.text.slice(span.clone()).with_final_newline())
        .collect();
    builder.mark_rewritten(
        &copies,
        message![
            short_field_name(Key::Post),
            " runs in a separate process from the commands before the bootstrap, so this line was copied to that script as well"
        ],
    );
    copies.without_generated_text()
}

/// Adds a note that the commands in `post`, which used to follow the bootstrap call at once, now
/// wait for the node to register.
fn note_wait_for_registration(builder: &mut PresetBuilder, post: &MappedText) {
    let message = message![
        "these commands used to run as soon as the bootstrap call returned; in ",
        short_field_name(Key::Post),
        " they wait until the node has registered"
    ];
    let finding = Finding::note(Rule::Rewritten, message);
    builder.findings.push(
        finding
            .help(message![
                Key::PostTimeout,
                " sets how long the commands wait for the node to register"
            ])
            .at_place(post.place_near(0)),
    );
}

/// Says whether the statement runs a command while `set -e` is off, so that a failure did not end
/// the script. Defining a function runs nothing.
fn was_free_to_fail(piece: &Piece, statement: &Range<usize>) -> bool {
    !piece.script.commands_in(statement).is_empty()
        && !is_in_a_function(piece, statement.start)
        && !has_errexit(piece, statement.start)
}

fn is_in_a_function(piece: &Piece, offset: usize) -> bool {
    let mut functions = piece.script.functions.iter();
    functions.any(|function| function.span.contains(&offset))
}

/// Returns the spans of the statements to copy in front of `later`, so that it can run in a new
/// process. `later` is the part of the script `piece` after the offset `cut`.
///
/// The statements are the earlier exports, commands such as `cd`, `ulimit` and `trap`, and the
/// definitions of the variables and functions that are used. An export is left out if one of the
/// `edits` removes it from the script.
fn statements_to_copy(
    piece: &Piece,
    later: &str,
    cut: usize,
    edits: &[Replacement],
) -> Vec<Range<usize>> {
    let removed_starts: HashSet<_> = edits.iter().map(|(span, _)| span.start).collect();
    // These are the exports that a command at `cut` would find in its environment.
    let empty_span_at_cut = cut..cut;
    let mut exports = exports_before(piece, &empty_span_at_cut);
    exports.retain(|assignment| !removed_starts.contains(&assignment.statement.start));

    let mut to_copy = Vec::new();
    for command in &piece.script.commands {
        if command.span.end <= cut && is_lasting_shell_state(command) {
            to_copy.push(command.statement.clone());
        }
    }
    // A conditional export would bring its whole `if` with it. So it is left to
    // `add_needed_definitions`, which copies it only if the code names its variable.
    for assignment in &exports {
        if !assignment.is_conditional {
            to_copy.push(assignment.statement.clone());
        }
    }
    to_copy.dedup();

    let code_in_new_process = text_to_search(piece, &to_copy, later, &exports);
    add_needed_definitions(piece, code_in_new_process, cut, &mut to_copy);

    to_copy.sort_by_key(|span| span.start);
    to_copy.dedup();
    to_copy
}

/// Returns the shell code to search for the variables and functions that the new process needs: the
/// statements of `piece` at the spans `to_copy`, and then `later`. A `$NAME` is appended for each
/// bare `export NAME` among the `exports`, because that needs the assignment of `NAME` too.
fn text_to_search(
    piece: &Piece,
    to_copy: &[Range<usize>],
    later: &str,
    exports: &[&Assignment],
) -> String {
    let statements = to_copy.iter().map(|span| &piece.text[span.clone()]);
    let mut code = text::join(statements.chain([later]), "\n");
    for assignment in exports {
        let is_bare_export = piece.text[assignment.span.clone()] == assignment.name;
        if is_bare_export {
            code += &format!(" ${}", assignment.name);
        }
    }
    code
}

/// Adds to `spans` each assignment and function before the offset `cut` of `piece` that the shell
/// `code` needs, directly or through another of them.
fn add_needed_definitions(
    piece: &Piece,
    mut code: String,
    cut: usize,
    spans: &mut Vec<Range<usize>>,
) {
    let mut included: HashSet<_> = spans.iter().cloned().collect();
    loop {
        let count_before = spans.len();
        for span in definitions_for(piece, &code, cut) {
            let is_new = included.insert(span.clone());
            if is_new {
                // The definition may name further variables and functions.
                code += &format!("\n{}", &piece.text[span.clone()]);
                spans.push(span);
            }
        }
        if spans.len() == count_before {
            return;
        }
    }
}

/// Says whether the command is a whole statement that changes the shell for the commands after it,
/// as `cd` and `set -a` do. An EXIT trap does not count.
fn is_lasting_shell_state(command: &Command) -> bool {
    let is_whole_statement =
        command.span.start == command.statement.start && command.span.end >= command.statement.end;
    // The caller copies these commands into a second script. An EXIT trap is left out, because its
    // action would then run twice.
    let changes_the_shell = SHELL_STATE.contains(&command.program()) && !is_a_trap_on_exit(command);
    is_whole_statement && (changes_the_shell || allexport_switch(command).is_some())
}

/// Returns the spans of the assignments that the shell code `text` depends on, and of the top-level
/// functions that it names. Only definitions before the offset `cut` of the script `piece` count.
fn definitions_for(piece: &Piece, text: &str, cut: usize) -> Vec<Range<usize>> {
    let assignments = needed_by(piece, text, cut).into_iter();
    let mut spans: Vec<_> = assignments
        .map(|assignment| assignment.statement.clone())
        .collect();

    let named = words(text);
    for function in &piece.script.functions {
        // A command's `statement` is the top-level statement around it. That is the function
        // itself, unless the function is defined inside something else, such as an `if`.
        let commands = piece.script.commands_in(&function.span);
        let is_at_the_top = commands
            .first()
            .is_some_and(|command| command.statement == function.span);
        if is_at_the_top && function.span.end <= cut && named.contains(function.name.as_str()) {
            spans.push(function.span.clone());
        }
    }
    spans
}

/// Adds a `NEEDS YOU` comment for each function that `post` uses but has no copy of. `post` is the
/// script for the commands after the bootstrap, and runs in a separate process. The functions are
/// those that the original script `piece` defines before its bootstrap call at the offset `cut`.
fn report_missing_functions(builder: &mut PresetBuilder, piece: &Piece, cut: usize, post: &str) {
    let words_in_post = words(post);
    let copied: HashSet<_> = post.lines().filter_map(function_name).collect();
    for row in piece.text.slice(0..cut).without_generated_text().rows() {
        let is_missing_in_post = function_name(&row)
            .is_some_and(|name| words_in_post.contains(name) && !copied.contains(name));
        if is_missing_in_post {
            let why = message![
                short_field_name(Key::Post),
                " runs in a separate process and cannot call this function; copy the function's definition into that script"
            ];
            builder.leave_to_operator(&row, why);
        }
    }
}

/// Adds a `NEEDS YOU` comment for each variable whose value does not reach `post`. `post` is the
/// script for the commands after the bootstrap, and runs in a separate process. The variables are
/// those that the original script `piece` sets before its bootstrap call at the offset `cut`.
fn report_lost_values(builder: &mut PresetBuilder, piece: &Piece, cut: usize, post: &str) {
    let used_in_post: HashSet<_> = script::variable_names_in(post).collect();
    let copied_functions = functions_defined_and_called(post);
    let mut lost = assignments_with_lost_values(piece, cut, &used_in_post, &copied_functions);
    lost.extend(read_commands_with_lost_values(piece, cut, &used_in_post));

    for span in lost {
        let why = message![
            short_field_name(Key::Post),
            " runs in a separate process and will not see the value that this variable gets here; save the value to a file, and read it back after the bootstrap"
        ];
        builder.leave_to_operator(&piece.text.slice(span).without_generated_text(), why);
    }
}

/// Returns the spans of the assignments whose values do not reach the `post` stage.
///
/// The script `piece` is cut in two at the offset `cut`, and the second part becomes `post`. That
/// stage runs in a separate process, so the assignments and functions that it needs are copied into
/// it. A copy is not always enough: `DIR=$(mktemp -d)` gives another folder the second time.
///
/// `used_in_post` names the variables that `post` uses, and `copied_functions` the functions that
/// it has.
fn assignments_with_lost_values(
    piece: &Piece,
    cut: usize,
    used_in_post: &HashSet<&str>,
    copied_functions: &HashSet<String>,
) -> Vec<Range<usize>> {
    let mut lost = Vec::new();
    for assignment in &piece.script.assignments {
        let is_before_the_cut = assignment.span.end <= cut;
        if is_before_the_cut
            && used_in_post.contains(assignment.name.as_str())
            && value_is_lost(piece, &assignment.span, copied_functions)
        {
            lost.push(assignment.span.clone());
        }
    }
    lost
}

/// Returns the spans of the commands such as `read NAME` whose values do not reach the `post`
/// stage.
///
/// The script `piece` is cut in two at the offset `cut`, and the second part becomes `post`, which
/// runs in a separate process. A `read` in the first part is not copied into `post`, so its value
/// is lost. That matters only for the variables in `used_in_post`.
fn read_commands_with_lost_values(
    piece: &Piece,
    cut: usize,
    used_in_post: &HashSet<&str>,
) -> Vec<Range<usize>> {
    let mut lost = Vec::new();
    for command in piece.script.commands_in(&(0..cut)) {
        // This leaves out `while read NAME`, whose variable serves only its loop.
        let is_whole_statement = command.span == command.statement;
        let sets_a_needed_variable = READ_COMMANDS.contains(&command.program())
            && command.operands().any(|name| used_in_post.contains(name));
        if is_whole_statement && sets_a_needed_variable {
            lost.push(command.span.clone());
        }
    }
    lost
}

/// Says whether the value of the assignment at `span` of the script `piece` fails to reach the
/// `post` stage. That stage runs in a separate process, and starts with copies of the assignments
/// and functions that it needs. `copied_functions` names those functions.
fn value_is_lost(piece: &Piece, span: &Range<usize>, copied_functions: &HashSet<String>) -> bool {
    let mut functions = piece.script.functions.iter();
    if let Some(function) = functions.find(|function| function.span.contains(&span.start)) {
        // A copied function can set the variable again in the new process, and a `local` variable
        // never outlived its function.
        return !copied_functions.contains(&function.name) && !is_local(piece, span);
    }

    // An assignment outside any function is copied. The copy gives the same value, unless it uses
    // `mktemp` or the like.
    let used = words(&piece.text[span.clone()]);
    NEVER_THE_SAME.iter().any(|word| used.contains(word))
}

/// Returns the names of the functions that the script `text` both defines and calls.
fn functions_defined_and_called(text: &str) -> HashSet<String> {
    let script = script::from_bash(text);
    // The parser lists a function only if the script calls it.
    let functions = script.functions.iter();
    functions.map(|function| function.name.clone()).collect()
}

/// Says whether the assignment at this span of the script `piece` is declared `local`: `local A=1`.
fn is_local(piece: &Piece, assignment: &Range<usize>) -> bool {
    let before_assignment = &piece.text[..assignment.start];
    // This is the text since the last line break or `;`, such as `local -r `.
    let start_of_command = before_assignment.rsplit(['\n', ';']).next();
    start_of_command.is_some_and(|text| words(text).contains("local"))
}

/// Adds a `NEEDS YOU` comment for each conditional `set` or `shopt` before the offset `cut`, such
/// as `a && set -u`. The commands after `cut` move to a new process, and nodesmith cannot tell
/// whether the option should be on there.
fn report_conditional_options(builder: &mut PresetBuilder, piece: &Piece, cut: usize) {
    for command in piece.script.commands_in(&(0..cut)) {
        if changes_shell_behaviour(command)
            && command.flow.is_conditional
            && is_in_the_main_shell(piece, command)
            && !is_in_a_function(piece, command.span.start)
        {
            let why = message![
                "the commands after the bootstrap now run in a separate shell, and this shell option was not copied there because it is set under a condition; if they need it, set it in ",
                short_field_name(Key::Post)
            ];
            builder.leave_to_operator(
                &piece
                    .text
                    .slice(command.span.clone())
                    .without_generated_text(),
                why,
            );
        }
    }
}

/// Says whether the command is a `shopt`, or a `set` of any option except `-x` and `-v`, which only
/// print.
fn changes_shell_behaviour(command: &Command) -> bool {
    match command.program() {
        "shopt" => true,
        "set" => shell_options::parse_set_arguments(command.arguments(), command.span.start)
            .iter()
            .any(|switch| switch.option != "x" && switch.option != "v"),
        _ => false,
    }
}
