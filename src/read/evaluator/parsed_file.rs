//! Parses one Terraform file, in HCL or in JSON.

use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::structure::Body;

use super::{json, limits, template};
use crate::read::file_names::has_terraform_extension;
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{self, TreeFault};

/// A file may repeat this many keys of objects, since each one costs another pass over the file.
const MOST_REPEATED_KEYS: usize = 32;

pub struct ParsedFile {
    pub file: Arc<SourceFile>,
    /// This is the HCL that `body` was parsed from. For a JSON file it is not the file's text.
    pub code: Rc<MappedText>,
    pub body: Body,
}

impl ParsedFile {
    /// Parses a Terraform or `.tfvars` file, in HCL or JSON. Fails on a syntax error, or on an
    /// object too large to parse in reasonable time.
    pub fn new(file: &Arc<SourceFile>) -> Result<Rc<Self>, TreeFault> {
        let code = hcl_code_of(file)?;
        if let Some(offset) = limits::overlong_object(&code) {
            return Err(TreeFault {
                is_past_limit: true,
                cause: format!("an object has more than {} keys", limits::MOST_KEYS),
                at: code.place_near(offset),
            });
        }

        let (code, body) = parse_allowing_repeated_keys(code)?;
        Ok(Rc::new(Self {
            file: file.clone(),
            code: Rc::new(code),
            body,
        }))
    }
}

/// Returns the text of a file, rewritten as HCL if the file is JSON.
fn hcl_code_of(file: &Arc<SourceFile>) -> Result<MappedText, TreeFault> {
    let text = file.to_mapped_text();
    if !file.name.ends_with(".json") {
        return Ok(text);
    }

    // JSON is valid YAML, and the YAML parser keeps source locations.
    let documents = tree::from_yaml(&text)?;
    let document = documents.into_iter().next().unwrap_or_default();
    if has_terraform_extension(&file.name) {
        Ok(json::configuration_to_hcl(&document))
    } else {
        Ok(json::values_to_hcl(&document))
    }
}

/// Parses HCL that may repeat a key in an object. Returns the code, perhaps rewritten, and its
/// body.
///
/// Terraform uses the last of two equal keys, but the hcl-edit parser rejects them. So each
/// repeated key is rewritten as an equivalent expression, and the code is parsed again.
fn parse_allowing_repeated_keys(mut code: MappedText) -> Result<(MappedText, Body), TreeFault> {
    let mut respelt_count = 0;
    loop {
        let error = match hcl_edit::parser::parse_body(&template::hide_escapes(&code)) {
            Ok(body) => return Ok((code, body)),
            Err(error) => error,
        };
        let cause = error.message().to_owned();
        let offset = error.location().offset();

        // hcl-edit's errors have no kinds, so they can only be told apart by their messages.
        let is_repeated_key = cause.contains("redefined object key");
        if is_repeated_key
            && respelt_count < MOST_REPEATED_KEYS
            && let Some(respelt) = respell_key(&code, offset, respelt_count)
        {
            code = respelt;
            respelt_count += 1;
            continue;
        }

        return Err(TreeFault {
            // A repeat that could not be rewritten is valid Terraform, so it is a limit and not a
            // syntax error. The parser's own limits have "at most" in their messages.
            is_past_limit: is_repeated_key || cause.contains("at most"),
            cause,
            at: code.place_near(offset),
        });
    }
}

/// Rewrites the object key at `offset` as `(["key", number][0])`. That has the same value, but the
/// parser no longer sees it as a repeat. `number` has to differ in each call, so that two rewritten
/// keys are not repeats of each other. Returns `None` if no key is found at `offset`.
fn respell_key(code: &MappedText, offset: usize, number: usize) -> Option<MappedText> {
    let rest = code.get(offset..)?;
    let leading_space = rest.len() - rest.trim_start().len();
    let start = offset + leading_space;
    let end = start + length_of_key(&code[start..])?;

    let mut key = code.slice(start..end);
    // Inside a list, a bare name would be a variable, so it is quoted.
    if !key.starts_with(['"', '(']) {
        key = key.between("\"", "\"");
    }
    let respelt_key = key.between("([", &format!(", {number}][0])"));

    Some(code.slice(0..start).then(respelt_key).then(code.after(end)))
}

/// Returns the length of the object key that `code` starts with, counting any quotes.
fn length_of_key(code: &str) -> Option<usize> {
    if let Some(after_quote) = code.strip_prefix('"')
        && let Some(inner_length) = after_quote.find('"')
    {
        let length_of_quotes = 2;
        return Some(inner_length + length_of_quotes);
    }

    code.find([' ', '=', ':'])
}
