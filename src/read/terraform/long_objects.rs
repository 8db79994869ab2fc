//! hcl-edit compares each key of an object with all those before it, which takes minutes for a
//! generated table. So a long object is respelt as a `merge` of short ones, which has the same value.

use crate::syntax::source::Mapped;

/// The most lines, or entries on one line, that stay in one object.
const LONGEST: usize = 512;

enum Open {
    Object {
        start: usize,
        separators: Vec<usize>,
    },
    Quote,
    /// Any other bracket, or an interpolation.
    Bracket,
}

pub fn shortened(code: Mapped) -> Mapped {
    let mut insertions = insertions(&code);
    if insertions.is_empty() {
        return code;
    }
    insertions.sort_by_key(|(offset, _)| *offset);
    let (mut respelt, mut done) = (Mapped::default(), 0);
    for (offset, text) in insertions {
        respelt.push(code.slice(done..offset));
        respelt.push(Mapped::on(text, code.near(offset)));
        done = offset;
    }
    respelt.then(code.after(done))
}

fn insertions(code: &str) -> Vec<(usize, &'static str)> {
    let (mut open, mut insertions) = (Vec::new(), Vec::new());
    let (mut offset, mut previous) = (0, b' ');
    while offset < code.len() {
        let (rest, mut length) = (&code.as_bytes()[offset..], 1);
        let text = || &code[offset..];
        match (open.last_mut(), rest) {
            (Some(Open::Quote), [b'"', ..]) => drop(open.pop()),
            (Some(Open::Quote), [b'\\', ..]) => length = 2,
            (Some(Open::Quote), [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => length = 3,
            (Some(Open::Quote), [b'$' | b'%', b'{', ..]) => {
                open.push(Open::Bracket);
                length = 2;
            }
            (Some(Open::Quote), _) => {}
            (_, [b'"', ..]) => open.push(Open::Quote),
            (_, [b'#', ..] | [b'/', b'/', ..]) => length = text().find('\n').unwrap_or(rest.len()),
            (_, [b'/', b'*', ..]) => length = text().find("*/").map_or(rest.len(), |end| end + 2),
            (_, [b'<', b'<', ..]) => length = heredoc_length(text()),
            (_, [b'{', ..]) if opens_an_object(previous, &text()[1..]) => {
                open.push(Open::Object {
                    start: offset,
                    separators: Vec::new(),
                });
            }
            (_, [b'{' | b'[' | b'(', ..]) => open.push(Open::Bracket),
            (Some(Open::Object { separators, .. }), [b',' | b'\n', ..]) => {
                separators.push(offset + 1);
            }
            (_, [b'}' | b']' | b')', ..]) => {
                if let Some(Open::Object { start, separators }) = open.pop()
                    && separators.len() > LONGEST
                {
                    let cuts = separators.into_iter().skip(LONGEST).step_by(LONGEST);
                    insertions.push((start, "merge("));
                    insertions.extend(cuts.map(|cut| (cut, "}, {")));
                    insertions.push((offset + 1, ")"));
                }
            }
            _ => {}
        }
        previous = Some(rest[0])
            .filter(|own| !own.is_ascii_whitespace())
            .unwrap_or(previous);
        offset += length;
    }
    insertions
}

/// A block's brace follows its name or a label.
fn opens_an_object(previous: u8, inside: &str) -> bool {
    b"=([,:?>".contains(&previous) && inside.split_whitespace().next() != Some("for")
}

/// Up to the newline after its closing marker.
fn heredoc_length(text: &str) -> usize {
    let mut lines = text.split('\n');
    let first = lines.next().unwrap_or_default();
    let marker = first.trim_start_matches(['<', '-']).trim_end();
    let mut length = first.len();
    for line in lines {
        length += 1 + line.len();
        if line.trim() == marker {
            break;
        }
    }
    length
}

#[cfg(test)]
mod tests {
    use hcl::eval::{Context, Evaluate, FuncArgs, FuncDef, ParamType};
    use hcl::{Body, Value};

    use super::*;

    fn value_of(code: &str) -> Body {
        let merge = |maps: FuncArgs| {
            Ok(Value::Object(
                maps.iter()
                    .flat_map(|map| map.as_object().unwrap().clone())
                    .collect(),
            ))
        };
        let mut context = Context::new();
        context.declare_func(
            "merge",
            FuncDef::builder()
                .variadic_param(ParamType::Any)
                .build(merge),
        );
        hcl::parse(code).unwrap().evaluate(&context).unwrap()
    }

    fn entries(value: &str) -> String {
        (0..LONGEST * 2)
            .map(|key| format!("k{key} = {value}"))
            .collect()
    }

    #[test]
    fn a_long_object_is_split_and_keeps_its_value() {
        for value in [
            "1\n",
            "1,",
            "1, # a \"comment }\r\n",
            "1 /* { , */\n",
            "[1,\n2]\n",
            "{ a = 1, b = 2 }\n",
            "\"é \\\" $${ }, ${\"{\"} %{ if true },%{ endif }\"\n",
            "<<-E\n  }, \"\n  E\n",
        ] {
            let code = format!("locals {{\n  table = {{\n{}}}\n}}\n", entries(value));
            let short = shortened(code.as_str().into());
            assert!(
                short.contains("table = merge({") && short.contains("}, {"),
                "{value}"
            );
            assert_eq!(value_of(&short), value_of(&code), "{value}");
        }
    }

    #[test]
    fn blocks_texts_and_loops_stay_as_they_are() {
        let lines = entries("1\n");
        for code in [
            format!("locals {{\n{lines}}}\n"),
            format!("module \"a\" {{\n{lines}}}\n"),
            format!("a = <<E\nb = {{\n{lines}}}\nE\n"),
            format!(
                "a = {{\n for k in b :{} k => 1 }}\n",
                "\n".repeat(LONGEST * 2)
            ),
        ] {
            assert_eq!(shortened(code.as_str().into()).as_str(), code);
        }
    }
}
