//! `nodesmith explain`

use anyhow::Result;

use super::{Outcome, input, output};
use crate::boot;
use crate::eks::USER_DATA_LIMIT;
use crate::export::Export;
use crate::syntax::text;

pub fn run(arguments: &input::Arguments) -> Result<Outcome> {
    let Some((export, findings)) = arguments.export()? else { return Ok(Outcome::Faulty) };
    output::findings(&findings);
    output::print(&explanation(&export))?;
    Ok(if export.has_errors() { Outcome::Faulty } else { Outcome::Done })
}

fn explanation(export: &Export) -> String {
    let preset = &export.preset;
    let about = if export.size.is_estimate { "about " } else { "" };
    let title = format!(
        "{}: {}, {}, for {}\nUser data: {about}{} of {USER_DATA_LIMIT} bytes\n",
        text::printable(&preset.name),
        preset.os.name(),
        preset.mode,
        export.target(),
        export.size.bytes,
    );
    let steps = export.boot_order.iter().zip(1..);
    let steps: Vec<_> = steps
        .map(|(step, number)| {
            [
                format!("{number}"),
                step.what.clone(),
                step.actor.name().to_owned(),
                step.detail.clone(),
            ]
        })
        .collect();
    let routes: Vec<_> = export
        .routes
        .iter()
        .map(|route| {
            [route.key.to_string(), route.fate.label().to_lowercase(), route.detail.clone()]
        })
        .collect();
    let places: Vec<_> = boot::where_to_look(preset.os)
        .into_iter()
        .map(|(what, how)| [what.to_owned(), how.to_owned()])
        .collect();
    let prerequisites: Vec<_> = boot::prerequisites(preset.os, preset.mode)
        .into_iter()
        .map(|what| ["-".to_owned(), what.to_owned()])
        .collect();
    let sections = [
        ("Boot order", output::table(&steps, 2)),
        ("Routes", output::table(&routes, 2)),
        ("Where to look if it fails", output::table(&places, 2)),
        ("What must be true outside user data", output::table(&prerequisites, 2)),
    ];
    let sections = sections.into_iter().filter(|(_, body)| !body.is_empty());
    title + &sections.map(|(heading, body)| format!("\n{heading}\n{body}")).collect::<String>()
}
