//! `nodesmith explain`

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::input::{self, Facts, Prepared, Subject};
use super::{Outcome, output};
use crate::boot::{self, Step};
use crate::check;
use crate::eks::USER_DATA_LIMIT;
use crate::export::Export;
use crate::finding::{Finding, safe_to_show};
use crate::node::kubelet::{self, Via};
use crate::plan::Route;
use crate::preset::locate::Located;
use crate::preset::{self, Destination};
use crate::read::{Cell, Completeness, Coverage, NodeGroup};
use crate::rules::AskBash;
use crate::sync::{self, WriteOptions, WriteRequest};
use crate::syntax::{text, unknown};
use crate::system::files::FileReach;

#[derive(clap::Args)]
#[command(mut_arg("preset", |preset| preset.value_name("PRESET-OR-FILE").help("A preset, user data or a tool's file; - is standard input")))]
pub struct Arguments {
    #[command(flatten)]
    input: input::Arguments,
    #[command(flatten)]
    facts: Facts,
}

pub fn run(Arguments { input, facts }: &Arguments) -> Result<Outcome> {
    let is_faulty = match input::open(
        &input.preset,
        facts,
        FileReach::from_flag(input.allow_outside),
    )? {
        Subject::Preset(source) => {
            let Some(preset) = input.prepare(source, facts)? else {
                return Ok(Outcome::Faulty);
            };
            let export = export_of(&preset, input, facts)?;
            output::findings(&preset.locate(&export));
            output::print(&explanation(&export))?;
            export.has_errors()
        }
        Subject::Groups(contents) => {
            let mut findings = check::check(&contents, AskBash::InDoubt);
            findings.retain(|finding| !finding.is_one_of(&input.ignore.rules));
            ensure!(
                !contents.groups.is_empty() || !findings.is_empty(),
                "{} holds no EKS node group",
                input.preset
            );
            let is_faulty = findings.iter().any(Finding::is_error);
            output::findings(&Located::all(findings, &input.preset));
            output::print(&text::join(
                contents
                    .groups
                    .iter()
                    .map(|group| of_group(group, &input.preset)),
                "\n",
            ))?;
            is_faulty
        }
    };
    Ok(if is_faulty {
        Outcome::Faulty
    } else {
        Outcome::Done
    })
}

/// A preset that writes into a file of the team's is explained as it is written there.
fn export_of(preset: &Prepared, input: &input::Arguments, facts: &Facts) -> Result<Export> {
    let ignored = input.ignore.rules.clone();
    match preset::destination(&preset.document).0 {
        Some(destination @ Destination::Into { .. }) if input.to.is_none() => {
            let inputs = facts.terraform.inputs()?;
            let options = WriteOptions {
                force: true,
                ignored,
                inputs,
                home: None,
            };
            let request = WriteRequest::new(preset.document.clone(), destination);
            Ok(sync::plan(request, &options).groups.swap_remove(0).export)
        }
        _ => Ok(preset.export(&ignored)),
    }
}

fn of_group(group: &NodeGroup, file: &str) -> String {
    let name = text::printable(if group.name.is_empty() {
        file
    } else {
        &group.name
    });
    let Coverage { seen, reason } = group.coverage();
    let reason = safe_to_show(&reason.unwrap_or_default());
    let Some(&(os, mode)) = group
        .cells()
        .first()
        .filter(|_| seen != Completeness::NotChecked)
    else {
        return format!(
            "{name}: its boot order is not known, since {reason}.\nTo see it, {}.\n",
            group.way_to_see_more()
        );
    };
    let flags = text::join(
        group
            .open_questions((os, mode))
            .iter()
            .map(|open| open.flag),
        " and ",
    );
    let caveats = [
        (!flags.is_empty()).then(|| format!("The file does not show all of that: pass {flags}.\n")),
        group
            .premise
            .as_ref()
            .map(|premise| format!("This holds {}.\n", safe_to_show(premise))),
        (seen == Completeness::Partly)
            .then(|| format!("More may run than is shown, since {reason}.\n")),
    ];
    let caveats: String = caveats.into_iter().flatten().collect();
    let title = format!(
        "{name}: {}, {mode}, in {}\n{caveats}",
        os.name(),
        group.tool.label()
    );
    let dropped: Vec<_> = group
        .dropped
        .iter()
        .filter_map(|piece| piece.at())
        .map(|at| [at.input.to_owned(), format!("line {}", at.line + 1)])
        .collect();
    let sections = [
        ("Never reaches the node", output::table(&dropped, 2)),
        ("Kubelet settings", winners(group, (os, mode))),
    ];
    title
        + &page(
            &group.boot_order((os, mode)),
            sections.to_vec(),
            (os, mode),
            None,
        )
}

fn winners(group: &NodeGroup, cell: Cell) -> String {
    let mut all = group.settings(cell);
    all.sort_by_key(|setting| setting.name.clone());
    let winners = kubelet::winners(&all);
    let winning: HashSet<_> = winners
        .iter()
        .flatten()
        .map(|winner| std::ptr::from_ref(*winner))
        .collect();
    let rows = all.iter().zip(&winners).map(|(setting, winner)| {
        let via = match setting.via {
            Via::Config => "config",
            Via::Field => "field",
            Via::Flag => "flag",
        };
        let place = setting
            .at
            .as_ref()
            .map(|at| format!(", line {}", at.line + 1))
            .unwrap_or_default();
        let verdict = match winner {
            Some(_) => "loses",
            None if winning.contains(&std::ptr::from_ref(setting)) => "wins",
            None => "",
        };
        [
            safe_to_show(&setting.name),
            if unknown::is_whole(&setting.value) {
                "(not known)".to_owned()
            } else {
                text::excerpt_of(&setting.name, &setting.value)
            },
            format!("{via} from {}{place}", setting.actor.name()),
            verdict.to_owned(),
        ]
    });
    output::table(&rows.collect::<Vec<_>>(), 2)
}

fn explanation(export: &Export) -> String {
    let preset = &export.preset;
    let about = if export.size.is_estimate {
        "about "
    } else {
        ""
    };
    let title = format!(
        "{}: {}, {}, for {}\nUser data: {about}{} of {USER_DATA_LIMIT} bytes\n",
        text::printable(&preset.name),
        preset.os.name(),
        preset.mode,
        export.target(),
        export.size.bytes,
    );
    let route = |route: &Route| {
        let files = preset.lineage.files_of(&route.key.path()).join(", ");
        let from = if files.is_empty() {
            files
        } else {
            format!("from {files}")
        };
        [
            route.key.to_string(),
            route.fate.label().to_lowercase(),
            route.detail.clone(),
            from,
        ]
    };
    let routes: Vec<_> = export.routes.iter().map(route).collect();
    title
        + &page(
            &export.boot_order,
            vec![("Routes", output::table(&routes, 2))],
            (preset.os, preset.mode),
            Some(boot::log_of_commands(preset.os)),
        )
}

/// The boot order, then `sections`, then what to do if it fails.
fn page(
    boot_order: &[Step],
    sections: Vec<(&str, String)>,
    (os, mode): Cell,
    own_log: Option<boot::Lead>,
) -> String {
    let steps = boot_order.iter().zip(1..);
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
    let places: Vec<_> = boot::where_to_look(os, own_log)
        .into_iter()
        .map(|(what, how)| [what.to_owned(), how.to_owned()])
        .collect();
    let prerequisites: Vec<_> = boot::prerequisites(os, mode)
        .into_iter()
        .map(|what| ["-".to_owned(), what.to_owned()])
        .collect();
    let last = [
        ("Where to look if it fails", output::table(&places, 2)),
        (
            "What must be true outside user data",
            output::table(&prerequisites, 2),
        ),
    ];
    let all = [("Boot order", output::table(&steps, 2))]
        .into_iter()
        .chain(sections)
        .chain(last);
    all.filter(|(_, body)| !body.is_empty())
        .map(|(heading, body)| format!("\n{heading}\n{body}"))
        .collect()
}
