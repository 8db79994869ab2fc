//! `nodesmith rule`

use anyhow::{Context, Result};

use super::{Outcome, input, output};
use crate::finding::Rule;
use crate::rules::{self, Definition};
use crate::syntax::text;

/// An explanation is wrapped at this many columns.
const WIDTH: usize = 96;

#[derive(clap::Args)]
pub struct Arguments {
    /// The rule's id, as a finding shows it, such as deadlock [default: list the rules]
    #[arg(value_name = "ID", value_parser = input::parsed::<Rule>)]
    rule: Option<Rule>,
}

/// Prints the page of the named rule, or lists all rules if none is named.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let text = match arguments.rule {
        Some(rule) => {
            let definition = rules::definition(rule)
                .with_context(|| format!("the rule {rule} has no description"))?;
            page_of(definition)
        }
        None => table_of_rules(),
    };
    output::print(&text)?;
    Ok(Outcome::Done)
}

fn table_of_rules() -> String {
    let mut rows = Vec::new();
    for definition in rules::definitions() {
        rows.push([definition.rule.to_string(), definition.summary.to_owned()]);
    }
    output::table(&rows, 0)
}

/// Formats a rule's explanation, its examples and its sources, and says how to waive it.
fn page_of(definition: &Definition) -> String {
    let rule = definition.rule;
    let explanation = text::wrap(definition.explanation, WIDTH).join("\n");
    let mut page = format!("{rule}: {}\n\n{explanation}\n", definition.summary);

    for example in definition.examples {
        let heading = example.kind.describe();
        let faulty = indented(example.faulty());
        let sound = indented(example.sound());
        page += &format!("\n{heading}\n  Faulty:\n{faulty}  Correct:\n{sound}");
    }
    if !definition.sources.is_empty() {
        page += &format!("\nSources\n  {}\n", definition.sources.join("\n  "));
    }

    page += &format!(
        "\nTo ignore this rule, pass --ignore {rule} or add the comment `# nodesmith: ignore {rule}`.\n"
    );
    page
}

/// Indents each line of an example by four spaces, and leaves no space at the end of a line.
fn indented(example: &str) -> String {
    let mut indented = String::new();
    for line in example.lines() {
        indented += format!("    {line}").trim_end();
        indented.push('\n');
    }
    indented
}
