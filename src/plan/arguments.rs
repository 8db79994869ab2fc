//! Builds the list of arguments for a bootstrap script, in bash or in PowerShell.

use super::{PlanningJob, Text};
use crate::eks::bootstrap::OptionValue;
use crate::finding::{Finding, KeyPath, Message, Rule, message};
use crate::syntax::unknown;

/// An option of a bootstrap script, with a value that is already quoted for the node's shell.
pub struct QuotedOption {
    /// The name includes its dashes.
    name: String,
    value: Text,
}

impl QuotedOption {
    /// Makes the option `name`, such as `--ip-family`. `value` must already be quoted for the
    /// shell.
    pub fn new(name: &str, value: impl Into<Text>) -> Self {
        Self {
            name: name.to_owned(),
            value: value.into(),
        }
    }

    /// Writes the option as `name value`.
    fn into_text(self) -> Text {
        // The name may be entirely a placeholder for a Terraform expression, such as
        // `var.extra_args`. Terraform fills in whole options there, so no value follows it.
        let is_filled_in_by_terraform = unknown::is_one_placeholder(&self.name);
        let separator = if is_filled_in_by_terraform { "" } else { " " };
        self.value.between(&format!("{}{separator}", self.name), "")
    }

    /// Records that the value also comes from `path` in the preset, for the wizard's preview.
    fn link_also_to(&mut self, path: &KeyPath) {
        self.value = std::mem::take(&mut self.value).also_tagged_as_value_of(path);
    }
}

/// Writes each option as `name value`, with `separator` between the options.
pub fn join_options(options: Vec<QuotedOption>, separator: &str) -> Text {
    let written = options.into_iter().map(QuotedOption::into_text);
    Text::join(written, separator)
}

/// Puts single quotes around a value that is known to hold none, such as a cluster's name.
pub fn single_quoted(value: Text) -> Text {
    value.between("'", "'")
}

impl PlanningJob<'_> {
    /// Adds the preset's `bootstrap-args` to `options`, the arguments generated so far for the
    /// bootstrap script. `slot` names the part of the export that they go in, and `quote` quotes a
    /// value for the node's shell.
    ///
    /// Each option appears once. A generated option wins over the preset's, and a later one wins
    /// over an earlier one. A losing value that differs gets a warning.
    pub(super) fn add_bootstrap_args(
        &mut self,
        options: &mut Vec<QuotedOption>,
        slot: &str,
        quote: fn(&mut Self, &OptionValue, &KeyPath) -> String,
    ) {
        // The arguments are read from the last, so the winner of a repeat is always added first.
        let generated_count = options.len();
        for (path, argument) in self.preset.bootstrap.arguments.iter().rev() {
            let value = self.quoted_value_of(argument, path, quote);
            let repeated = options
                .iter()
                .position(|option| option.name == argument.option);

            match repeated {
                None => options.push(QuotedOption::new(&argument.option, value)),
                // The same value twice is harmless.
                Some(winner) if options[winner].value.has_the_same_text_as(&value) => {
                    options[winner].link_also_to(path);
                }
                Some(winner) => {
                    let lost_to_a_field = winner < generated_count;
                    let warning = repeated_option(argument, lost_to_a_field);
                    self.ledger.report(warning.at_key(path));
                    continue;
                }
            }
            let destination = format!("an argument of the bootstrap script in {slot}");
            self.ledger.record_exported(path, destination);
        }

        // Reversing the added arguments again restores the preset's order.
        options[generated_count..].reverse();
    }

    /// Returns the value of a bootstrap script's `argument`, quoted by `quote`. The text is linked
    /// to `path`, the argument's place in the preset, so that the wizard's preview can lead there.
    fn quoted_value_of(
        &mut self,
        argument: &OptionValue,
        path: &KeyPath,
        quote: fn(&mut Self, &OptionValue, &KeyPath) -> String,
    ) -> Text {
        // An argument that is entirely a Terraform expression, such as `var.extra_args`, stands for
        // whole options with their values. Its own value is empty, and only holds the link.
        let is_filled_in_by_terraform = unknown::is_one_placeholder(&argument.option);
        if is_filled_in_by_terraform {
            return Text::default().also_tagged_as_value_of(path);
        }
        Text::from(quote(self, argument, path)).tagged_as_value_of(vec![path.clone()])
    }
}

/// Returns the warning for a bootstrap `argument` that is set twice and loses. The winner is an
/// option generated from a preset field if `lost_to_a_field` is true, and otherwise a later
/// argument.
fn repeated_option(argument: &OptionValue, lost_to_a_field: bool) -> Finding {
    let winner = if lost_to_a_field {
        // `--use-max-pods` has no field of its own, and is generated for `max-pods`.
        let field = argument.preset_key().unwrap_or("bootstrap.max-pods");
        Message::from(KeyPath::dotted(field))
    } else {
        "the later argument".into()
    };
    let message = message![&argument.option, " is set twice, and ", winner, " wins"];
    Finding::warning(Rule::Overridden, message).help("remove this argument")
}
