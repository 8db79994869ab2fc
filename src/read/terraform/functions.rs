//! The Terraform functions and data sources that people build user data with.

use std::sync::Arc;

use super::evaluate::Evaluator;
use crate::finding::{Finding, Rule};
use crate::read::user_data;
use crate::syntax::source::{At, File, Mapped};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{encoding, unknown, yaml};
use crate::system::files;

/// Marks the item of a list that stands for any number of further ones.
const MORE: &str = "more of ";

pub fn is_more(item: &Tree) -> bool {
    unknown::all(item.str()).any(|unknown| unknown.expression.starts_with(MORE))
}

/// Nothing if the result cannot be known.
pub fn call(
    evaluator: &Evaluator,
    name: &str,
    arguments: &[Tree],
    at: &Option<At>,
) -> Option<Data> {
    let encoded = |text, is_gzipped| Data::Encoded { text, is_gzipped };
    let written = |text: String| Data::Text(Mapped::on(text, at.clone()));
    let is_within_budget = |a: usize, b: usize| evaluator.root.spend(a.saturating_mul(b));
    Some(match (name, arguments) {
        ("file", [path]) => Data::Text(open(evaluator, path)?.mapped()),
        ("filebase64", [path]) => encoded(open(evaluator, path)?.mapped(), false),
        ("templatefile", [path, variables]) => {
            Data::Text(evaluator.render(open(evaluator, path)?, variables)?)
        }
        ("base64encode", [text]) => encoded(text.text(), false),
        ("base64gzip", [text]) => encoded(text.text(), true),
        ("base64decode", [Tree { data: Data::Encoded { text, is_gzipped: false }, .. }]) => {
            Data::Text(text.clone())
        }
        ("base64decode", [text]) => Data::Text(user_data::decoded(
            String::from_utf8(encoding::from_base64(text.known()?)?).ok()?,
            at.as_ref(),
        )),
        (
            "tostring" | "tolist" | "toset" | "tomap" | "nonsensitive" | "sensitive" | "distinct",
            [value],
        ) => value.data.clone(),
        ("trimspace", [text]) => Data::Text(text.text().trimmed()),
        ("chomp", [text]) => {
            Data::Text(text.text().slice(0..text.str().trim_end_matches('\n').len()))
        }
        ("lower", [text]) => written(text.known()?.to_lowercase()),
        ("upper", [text]) => written(text.known()?.to_uppercase()),
        ("indent", [width, text]) => {
            let spaces = " ".repeat(width.str().parse::<u8>().ok()?.into());
            is_within_budget(text.str().lines().count(), spaces.len())
                .then(|| Data::Text(Mapped::join(text.text().rows(), &spaces)))?
        }
        ("replace", [text, old, new])
            if !old.str().starts_with('/')
                && is_within_budget(text.str().len(), new.str().len()) =>
        {
            let old = old.known().filter(|old| {
                !old.trim_end_matches('\n').contains('\n') && !unknown::is_in(text.str())
            })?;
            Data::Text(text.text().map_rows(|row| row.replace(old, new.str())))
        }
        ("join", [separator, list])
            if !list.is_unknown()
                && is_within_budget(list.items().len(), separator.str().len()) =>
        {
            Data::Text(Mapped::join(list.items().iter().map(Tree::text), separator.str()))
        }
        ("format", [pattern, values @ ..]) => Data::Text(format(&pattern.text(), values)?),
        ("jsonencode", [value]) if !value.is_unknown() => written(value.to_json().to_string()),
        ("yamlencode", [value]) if !value.entries().is_empty() => {
            written(yaml::write(&value.to_table()))
        }
        _ => return on_collections(name, arguments),
    })
}

fn on_collections(name: &str, arguments: &[Tree]) -> Option<Data> {
    Some(match (name, arguments) {
        ("concat", lists) => Data::List(lists.iter().flat_map(items).collect()),
        ("flatten", [list]) if !list.is_unknown() => {
            Data::List(list.items().iter().flat_map(|item| item.each().to_vec()).collect())
        }
        ("compact", [list]) if !list.is_unknown() => {
            Data::List(list.items().iter().filter(|item| item.is_set()).cloned().collect())
        }
        ("merge", maps) => Data::Map(maps.iter().fold(Vec::new(), merged)),
        ("lookup", [map, key, rest @ ..]) => {
            let found = map.key(key.known()?);
            if found.at.is_some() { found } else { rest.first()? }.data.clone()
        }
        ("try", options) => {
            options.iter().find(|option| option.at.is_some()).or(options.last())?.data.clone()
        }
        ("coalesce", options) => options.iter().find(|option| option.is_set())?.data.clone(),
        _ => return None,
    })
}

fn items(list: &Tree) -> Vec<Tree> {
    match unknown::all(list.str()).next() {
        Some(unknown) => {
            vec![Tree::unknown(&format!("{MORE}{}", unknown.expression), list.at.clone())]
        }
        None => list.items().to_vec(),
    }
}

fn merged(mut entries: Vec<(String, Tree)>, map: &Tree) -> Vec<(String, Tree)> {
    let later: std::collections::HashSet<_> = map.entries().iter().map(|(key, _)| key).collect();
    entries.retain(|(key, _)| !later.contains(key));
    entries.extend(map.entries().iter().cloned());
    entries.extend(map.is_unknown().then(|| (map.str().to_owned(), map.clone())));
    entries
}

fn format(pattern: &Mapped, values: &[Tree]) -> Option<Mapped> {
    let (mut filled, mut done, mut values) = (Mapped::default(), 0, values.iter());
    while let Some(start) = pattern[done..].find('%').map(|start| done + start) {
        filled.push(pattern.slice(done..start));
        filled.push(match pattern.get(start + 1..start + 2)? {
            "%" => pattern.slice(start..start + 1),
            "s" | "d" | "v" => values.next()?.text(),
            _ => return None,
        });
        done = start + 2;
    }
    Some(filled.then(pattern.after(done)))
}

fn open(evaluator: &Evaluator, path: &Tree) -> Option<Arc<File>> {
    let (root, folder) = (evaluator.root, evaluator.root.folder.as_deref()?);
    let full: std::path::PathBuf = folder.join(path.known()?).components().collect();
    let name = full.strip_prefix(".").unwrap_or(&full).display().to_string();
    let unread = |cause: &str, help: &str| {
        let message = format!("{name} {cause}, so what it holds is not checked");
        let finding = Finding::note(Rule::Unresolved, message);
        root.findings.borrow_mut().push(finding.help(help).there(path.at.clone()));
        None
    };
    if !full.is_file() {
        return unread("is not there", "check the path, which is relative to this file's folder");
    }
    if !root.allow_outside && !files::is_within_repository(&full, folder).unwrap_or(false) {
        return unread("is outside the repository", "pass --allow-outside to read it");
    }
    let file = files::read(&full).ok().and_then(|bytes| File::from_bytes(&name, &bytes).ok());
    let Some(file) = file.filter(|file| root.spend(file.text.len())) else {
        return unread("cannot be read as text", "check it on its own");
    };
    root.included.borrow_mut().push(full);
    Some(file)
}

/// The attribute `rendered` of the cloudinit and template providers.
pub fn rendered(evaluator: &Evaluator, of_type: &str, arguments: &Tree) -> Option<Tree> {
    if of_type == "template_file" {
        let template = arguments.key("template").text();
        let file = template.near(0).map(|at| at.file).filter(|file| file.text == template.as_str());
        return Some(
            file.map_or(Some(template), |file| evaluator.render(file, arguments.key("vars")))?
                .into(),
        );
    }
    if !of_type.ends_with("cloudinit_config") {
        return None;
    }
    let text = multipart(arguments.key("part").items());
    let is_on = |key| arguments.key(key).str() != "false";
    let data = if is_on("base64_encode") {
        Data::Encoded { text, is_gzipped: is_on("gzip") }
    } else {
        Data::Text(text)
    };
    Some(Tree::new(data, arguments.at.clone()))
}

/// The message that the cloudinit provider makes of parts.
pub fn multipart(parts: &[Tree]) -> Mapped {
    const BOUNDARY: &str = "MIMEBOUNDARY";
    let part = |part: &Tree| {
        let name = part
            .key("filename")
            .known()
            .map(|name| format!("Content-Disposition: attachment; filename=\"{name}\"\n"));
        let content_type = Some(part.key("content_type").str())
            .filter(|given| !given.is_empty())
            .unwrap_or("text/plain");
        let headers = format!("Content-Type: {content_type}\n{}\n", name.unwrap_or_default());
        let at = part.key("content_type").or(part).at.clone();
        Mapped::from(format!("--{BOUNDARY}\n"))
            .then(Mapped::on(headers, at))
            .then(part.key("content").text())
            .then("\n")
    };
    let start =
        format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\n\n");
    parts.iter().map(part).collect::<Mapped>().between(&start, &format!("--{BOUNDARY}--\n"))
}
