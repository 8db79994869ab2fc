//! `nodesmith completions` and `nodesmith man`, from the definition of the command line.

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Outcome, output};
use crate::syntax::text;

pub fn completions(mut command: Command, shell: Shell) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "nodesmith", &mut script);
    output::print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Done)
}

/// One page, with a section for each command.
pub fn man(command: Command) -> Result<Outcome> {
    let (mut command, mut page) = (command.disable_help_subcommand(true), Vec::new());
    command.build();
    let whole = Man::new(command.clone());
    let sections = [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_description_section,
        Man::render_options_section,
    ];
    sections
        .iter()
        .try_for_each(|render| render(&whole, &mut page))?;
    for subcommand in command
        .get_subcommands()
        .filter(|subcommand| !subcommand.is_hide_set())
    {
        let (own, mut section) = (Man::new(subcommand.clone()), Vec::new());
        [
            Man::render_description_section,
            Man::render_synopsis_section,
            Man::render_options_section,
        ]
        .iter()
        .try_for_each(|render| render(&own, &mut section))?;
        let section = String::from_utf8_lossy(&section);
        let lines = section
            .lines()
            .map(|line| if line.starts_with(".SH") { ".PP" } else { line });
        let body = text::join(lines, "\n") + "\n";
        page.extend(
            format!(
                ".SH \"NODESMITH {}\"\n{body}",
                subcommand.get_name().to_uppercase()
            )
            .bytes(),
        );
    }
    whole.render_extra_section(&mut page)?;
    output::print(&String::from_utf8_lossy(&page).replace(".SH EXTRA", ".SH \"EXIT STATUS\""))
        .map(|()| Outcome::Done)
}
