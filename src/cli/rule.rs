//! `nodesmith rule`

use anyhow::{Context, Result};

use super::{Outcome, input, output};
use crate::finding::Rule;
use crate::rules::{self, Definition};
use crate::syntax::text;

const WIDTH: usize = 96;

#[derive(clap::Args)]
pub struct Arguments {
    /// The id that a finding shows, such as deadlock [default: list the rules]
    #[arg(value_name = "ID", value_parser = input::parsed::<Rule>)]
    rule: Option<Rule>,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let page = match arguments.rule {
        Some(rule) => {
            page(rules::definition(rule).with_context(|| format!("{rule} has no entry"))?)
        }
        None => list(),
    };
    output::print(&page).map(|()| Outcome::Done)
}

fn list() -> String {
    let rows = rules::definitions()
        .into_iter()
        .map(|entry| [entry.rule.to_string(), entry.summary.to_owned()]);
    output::table(&rows.collect::<Vec<_>>(), 0)
}

fn page(
    Definition {
        rule,
        summary,
        explanation,
        sources,
        examples,
        ..
    }: &Definition,
) -> String {
    let mut page = format!(
        "{rule}: {summary}\n\n{}\n",
        text::wrap(explanation, WIDTH).join("\n")
    );
    for example in *examples {
        let (faulty, sound) = (indented(example.faulty()), indented(example.sound()));
        page += &format!(
            "\n{}\n  Faulty:\n{faulty}  Sound:\n{sound}",
            example.input.describe()
        );
    }
    if !sources.is_empty() {
        page += &format!("\nSources\n  {}\n", sources.join("\n  "));
    }
    page + &format!(
        "\nWaive it with --ignore {rule}, or with the comment `# nodesmith: ignore {rule}`.\n"
    )
}

fn indented(example: &str) -> String {
    example
        .lines()
        .map(|line| format!("    {line}").trim_end().to_owned() + "\n")
        .collect()
}
