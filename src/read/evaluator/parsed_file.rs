//! One file of Terraform, parsed.

use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::structure::Body;

use super::{json, limits, template};
use crate::read::file_names::is_configuration;
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{self, TreeFault};

/// Each costs another pass over the file.
const MOST_REPEATED_KEYS: usize = 32;

pub struct ParsedFile {
    pub file: Arc<SourceFile>,
    /// The HCL that `body` was parsed from, which for a JSON file is not the file's own text.
    pub code: Rc<MappedText>,
    pub body: Body,
}

impl ParsedFile {
    pub fn new(file: &Arc<SourceFile>) -> Result<Rc<Self>, TreeFault> {
        let mut code = file.mapped();
        if file.name.ends_with(".json") {
            let document = tree::from_yaml(&code)?
                .into_iter()
                .next()
                .unwrap_or_default();
            code = json::to_hcl(&document, is_configuration(&file.name));
        }
        if let Some(offset) = limits::overlong_object(&code) {
            return Err(TreeFault {
                is_past_limit: true,
                cause: format!("an object has more than {} keys", limits::MOST_KEYS),
                at: code.near(offset),
            });
        }

        let mut respellings = 0..MOST_REPEATED_KEYS;
        let body = loop {
            let error = match hcl_edit::parser::parse_body(&template::hide_escapes(&code)) {
                Ok(body) => break body,
                Err(error) => error,
            };
            let (cause, offset) = (error.message().to_owned(), error.location().offset());
            // hcl-edit has no kinds of error, so only its words tell them apart.
            let is_repeated = cause.contains("redefined object key");
            match respellings
                .next()
                .filter(|_| is_repeated)
                .and_then(|n| respelt(&code, offset, n))
            {
                Some(respelt) => code = respelt,
                None => {
                    let is_past_limit = is_repeated || cause.contains("at most");
                    return Err(TreeFault {
                        is_past_limit,
                        cause,
                        at: code.near(offset),
                    });
                }
            }
        };
        Ok(Rc::new(Self {
            file: file.clone(),
            code: Rc::new(code),
            body,
        }))
    }
}

/// Terraform takes the last of two equal keys in an object, and hcl-edit refuses them. So the key at
/// `offset` gets a spelling of its own.
fn respelt(code: &MappedText, offset: usize, number: usize) -> Option<MappedText> {
    let rest = code.get(offset..)?;
    let start = offset + rest.len() - rest.trim_start().len();
    let quoted = code[start..]
        .strip_prefix('"')
        .and_then(|inside| Some(inside.find('"')? + 2));
    let end = start + quoted.or(code[start..].find([' ', '=', ':']))?;
    let key = code.slice(start..end);
    let key = if key.starts_with(['"', '(']) {
        key
    } else {
        key.between("\"", "\"")
    };
    let key = key.between("([", &format!(", {number}][0])"));
    Some(code.slice(0..start).then(key).then(code.after(end)))
}
