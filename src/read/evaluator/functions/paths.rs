//! Terraform's functions of files and their paths.

use std::path::{Component, Path, PathBuf, is_separator};

use super::Call;
use crate::finding::{Finding, Message, Remedy, Rule, one_of};
use crate::read::evaluator::configuration::ModuleInstance;
use crate::read::evaluator::evaluate::data_from_json;
use crate::read::evaluator::outcome::{Evaluated, NoValue};
use crate::read::evaluator::{folders, types};
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{Data, Tree};
use crate::system::files;

/// Evaluates a function on paths or files, such as `dirname()` or `file()`. Any other function
/// gives `Unknown`.
pub fn call(call: &Call) -> Evaluated {
    let data = match (call.name, call.arguments) {
        ("dirname", [path]) => path_as_text(&dirname(&types::known_string_of(path)?), path),
        ("basename", [path]) => {
            let text = types::known_string_of(path)?;
            path_as_text(Path::new(basename(&text)), path)
        }
        // A file that is read counts as checked, so none is read for a value that is not used.
        _ if call.evaluator.is_evaluating_for_type_only() => return Err(NoValue::Unknown),
        _ => call_on_files(call.evaluator.module, call.name, call.arguments)
            .ok_or(NoValue::Unknown)?,
    };
    Ok(call.result(data))
}

/// Returns all but the last part of a path, tidied up as Go's `filepath.Dir` does. For example,
/// `a/./b/../c/file` gives `a/c`, and `file` gives `.`.
fn dirname(path: &str) -> PathBuf {
    let start_of_last_part = path
        .rfind(is_separator)
        .map_or(0, |separator| separator + 1);

    let mut folder = PathBuf::new();
    for part in Path::new(&path[..start_of_last_part]).components() {
        let previous_part = folder.components().next_back();
        match (part, previous_part) {
            // `.` changes nothing, and nor does `..` at the root.
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => {
                folder.pop();
            }
            _ => folder.push(part),
        }
    }

    if folder.as_os_str().is_empty() {
        folder.push(".");
    }
    folder
}

/// Returns the last part of a path, as Go's `filepath.Base` does.
fn basename(path: &str) -> &str {
    match path.rsplit(is_separator).find(|part| !part.is_empty()) {
        Some(last) => last,
        None if path.is_empty() => ".",
        None => "/",
    }
}

/// Evaluates a function that looks at files or renders a template, such as `templatefile()`.
/// Returns `None` for any other function, or if the result cannot be known.
fn call_on_files(module: &ModuleInstance, name: &str, arguments: &[Tree]) -> Option<Data> {
    let data = match (name, arguments) {
        ("file", [path]) => Data::Text(read_file(module, path)?),
        ("filebase64", [path]) => Data::TextToEncode {
            text: read_file(module, path)?,
            is_gzipped: false,
        },
        ("templatefile", [path, variables]) => {
            let template = read_file(module, path)?;
            Data::Text(module.render_reporting_foreign_syntax(template, variables)?)
        }
        ("templatestring", [template, variables]) => {
            Data::Text(module.render_reporting_foreign_syntax(template.text(), variables)?)
        }
        ("fileexists", [path]) => {
            let path = full_path(module, path)?;
            // A file outside the repository counts as missing, unless the user allows reading
            // there.
            data_from_json(path.is_file() && module.may_read(&path), &None)
        }
        ("abspath", [path]) => {
            let absolute = std::path::absolute(full_path(module, path)?).ok()?;
            path_as_text(&absolute, path)
        }
        _ => return None,
    };
    Some(data)
}

/// Converts `path` to a Terraform string, with the source location of `argument`.
fn path_as_text(path: &Path, argument: &Tree) -> Data {
    Data::Text(MappedText::with_place(
        path.to_string_lossy(),
        argument.at.clone(),
    ))
}

/// Joins `path` to the folder that Terraform runs in. Returns `None` if that folder or the path is
/// unknown.
pub fn full_path(module: &ModuleInstance, path: &Tree) -> Option<PathBuf> {
    let root_folder = module.root_folder.as_ref()?;
    Some(files::shortest_path(&root_folder.join(path.known_str()?)))
}

/// Reads a file as `file()` does. Returns `None` if the path is unknown, and also, with a note to
/// the operator, if the file cannot or may not be read.
pub fn read_file(module: &ModuleInstance, path: &Tree) -> Option<MappedText> {
    let full_path = full_path(module, path)?;
    let name = folders::display_name(&full_path);

    if !full_path.is_file() {
        let problem = format!("the file {name} does not exist");
        let help = "check the path, which is relative to the folder where you run Terraform";
        report_unread_file(module, path, &problem, help.into());
        return None;
    }
    if !module.may_read(&full_path) {
        let problem = format!("the file {name} is outside the repository");
        let help = one_of!["move the file into the repository", Remedy::AllowOutside];
        report_unread_file(module, path, &problem, help);
        return None;
    }
    let Some(text) = load_text(module, &full_path, &name) else {
        let problem = format!("the file {name} cannot be read as text");
        report_unread_file(module, path, &problem, "check that file separately".into());
        return None;
    };

    // This keeps the file from being checked again as user data of its own.
    module.context.included_files.borrow_mut().push(full_path);
    Some(text)
}

/// Loads the text of the file at `path`, which messages call `name`. Returns `None` if the file
/// cannot be read as text, or if its size uses up the limit on evaluation work.
fn load_text(module: &ModuleInstance, path: &Path, name: &str) -> Option<MappedText> {
    let bytes = module.context.folders.bytes_of(path).ok()?;
    let file = SourceFile::from_bytes(name, &bytes).ok()?;
    let is_within_limit = module.try_spend(file.text.len());
    is_within_limit.then(|| file.to_mapped_text())
}

/// Reports that a file was not read, as a note that points at the `path` expression in the
/// Terraform.
fn report_unread_file(module: &ModuleInstance, path: &Tree, problem: &str, help: Message) {
    let message = format!("{problem}, so its content is not checked");
    let note = Finding::note(Rule::Unresolved, message)
        .help(help)
        .at_place(path.at.clone());
    module.context.report(note);
}
