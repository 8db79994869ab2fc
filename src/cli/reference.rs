//! `nodesmith completions` and `nodesmith man`, from the definition of the command line.

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Outcome, output};

/// Prints the script that completes nodesmith's command line in this shell.
pub fn completions(mut command: Command, shell: Shell) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "nodesmith", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(Outcome::Done)
}

/// Prints one manual page, with a section for each command.
pub fn man(command: Command) -> Result<Outcome> {
    let mut command = command.disable_help_subcommand(true);
    command.build();

    let manual = Man::new(command.clone());
    let mut page = Vec::new();
    manual.render_title(&mut page)?;
    manual.render_name_section(&mut page)?;
    manual.render_synopsis_section(&mut page)?;
    manual.render_description_section(&mut page)?;
    manual.render_options_section(&mut page)?;
    for subcommand in command.get_subcommands() {
        if !subcommand.is_hide_set() {
            page.extend(section_of(subcommand)?.bytes());
        }
    }
    manual.render_extra_section(&mut page)?;

    // clap_mangen puts the text that follows the help, which lists the exit codes, under "EXTRA".
    let page = String::from_utf8_lossy(&page).replace(".SH EXTRA", ".SH \"EXIT STATUS\"");
    output::print(&page)?;
    Ok(Outcome::Done)
}

/// Renders one command as a section of the manual page, in roff.
fn section_of(subcommand: &Command) -> Result<String> {
    let manual = Man::new(subcommand.clone());
    let mut body = Vec::new();
    manual.render_description_section(&mut body)?;
    manual.render_synopsis_section(&mut body)?;
    manual.render_options_section(&mut body)?;

    let name = subcommand.get_name().to_uppercase();
    let mut section = format!(".SH \"NODESMITH {name}\"\n");
    for line in String::from_utf8_lossy(&body).lines() {
        // The command's own headings become paragraph breaks, so that it stays one section.
        section += if line.starts_with(".SH") { ".PP" } else { line };
        section.push('\n');
    }
    Ok(section)
}
