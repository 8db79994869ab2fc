//! Functions of files and their paths.

use std::path::{Path, PathBuf};

use crate::finding::{Finding, Message, Remedy, Rule, one_of};
use crate::read::evaluator::configuration::Configuration;
use crate::read::evaluator::evaluate::Evaluator;
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{Data, Tree};
use crate::system::files;

pub fn call(evaluator: &Evaluator, name: &str, arguments: &[Tree]) -> Option<Data> {
    let root = evaluator.root;
    let spelt = |path: &Path| MappedText::on(path.to_string_lossy(), arguments[0].at.clone());
    Some(Data::Text(match (name, arguments) {
        ("file", [path]) => open(root, path)?,
        ("filebase64", [path]) => {
            return Some(Data::Encoded {
                text: open(root, path)?,
                is_gzipped: false,
            });
        }
        ("templatefile", [path, variables]) => root.render(open(root, path)?, variables)?,
        ("templatestring", [text, variables]) => root.render(text.text(), variables)?,
        ("fileexists", [path]) => {
            let full = full_path(root, path)?;
            return Some(
                Tree::from_json(&(full.is_file() && root.may_read(&full)).into(), &None).data,
            );
        }
        ("abspath", [path]) => spelt(&std::path::absolute(full_path(root, path)?).ok()?),
        ("dirname", [path]) => spelt(files::folder_of(Path::new(path.known()?))),
        ("basename", [path]) => spelt(Path::new(Path::new(path.known()?).file_name()?)),
        _ => return None,
    }))
}

pub fn full_path(root: &Configuration, path: &Tree) -> Option<PathBuf> {
    Some(files::tidy(&root.root_folder.as_ref()?.join(path.known()?)))
}

pub fn open(root: &Configuration, path: &Tree) -> Option<MappedText> {
    let full = full_path(root, path)?;
    let name = full
        .strip_prefix(".")
        .unwrap_or(&full)
        .display()
        .to_string();
    let unread = |cause: &str, help: Message| {
        let message = format!("{name} {cause}, so what it holds is not checked");
        root.run.report(
            Finding::note(Rule::Unresolved, message)
                .help(help)
                .at_place(path.at.clone()),
        );
        None
    };
    if !full.is_file() {
        return unread(
            "is not there",
            "check the path, which is relative to the root's folder".into(),
        );
    }
    if !root.may_read(&full) {
        return unread(
            "is outside the repository",
            one_of!["move it into the repository", Remedy::AllowOutside],
        );
    }
    let file = files::read(&full)
        .ok()
        .and_then(|bytes| SourceFile::from_bytes(&name, &bytes).ok());
    let Some(file) = file.filter(|file| root.spend(file.text.len())) else {
        return unread("cannot be read as text", "check it on its own".into());
    };
    root.run.included.borrow_mut().push(full);
    Some(file.mapped())
}
