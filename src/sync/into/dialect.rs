//! Escapes generated text for the template engine that will render the user's file, so that the
//! operator's commands reach the node as they were typed.

use std::path::Path;

use crate::finding::{Finding, message};
use crate::preset::Key;
use crate::read::heredoc_expands_at;
use crate::syntax::hcl::Expressions;

use super::verify::refusal;

/// Some template engine or shell acts on each of these.
const TEMPLATE_SYNTAX: [&str; 6] = ["$", "{{", "{%", "%{", "`", "\\"];

/// Says what renders a piece of the user's file before the tool reads it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TemplateDialect {
    /// The text is taken as it stands.
    #[default]
    Verbatim,
    /// The text is a heredoc in a Terraform file, where it can refer to variables and resources.
    TerraformHeredoc {
        /// A line with only this word ends the heredoc. It is empty if the word is yet to be
        /// chosen.
        end: String,
    },
    /// The text is in a file for `templatefile()`, which sees only the variables that it is given.
    TerraformTemplate,
    Helm,
    /// The text is in a here-document whose delimiter has no quotes, so the shell expands it.
    ShellHeredoc,
    /// Something fills the file in, such as envsubst or Jinja, and it is not known what.
    UnknownEngine,
}

impl TemplateDialect {
    /// Text in this dialect goes into a heredoc that nodesmith writes around it.
    pub const NEW_HEREDOC: Self = Self::TerraformHeredoc { end: String::new() };

    /// Returns how text has to be escaped in the YAML file at `path`, which depends on what renders
    /// the file. `looks_like_a_template` says whether its text shows that something fills in
    /// values. A file in a Helm chart's `templates` folder is rendered whatever it looks like.
    pub fn of_yaml_file(path: &Path, looks_like_a_template: bool) -> Self {
        let templates_folder = path
            .ancestors()
            .find(|folder| folder.ends_with("templates"));
        let is_in_a_chart =
            templates_folder.is_some_and(|folder| folder.with_file_name("Chart.yaml").is_file());
        if is_in_a_chart {
            Self::Helm
        } else if path
            .extension()
            .is_some_and(|extension| extension == "tftpl")
        {
            Self::TerraformTemplate
        } else if looks_like_a_template {
            Self::UnknownEngine
        } else {
            Self::Verbatim
        }
    }

    /// Returns how text has to be escaped in the here-document that has this `line` of a shell
    /// `script`. The shell expands `$` after `<<EOF`, but not after `<<'EOF'`.
    pub fn of_shell_heredoc(script: &str, line: usize) -> Self {
        // With `envsubst` or `eval`, the script may expand its here-document a second time.
        if script.contains("envsubst") || script.contains("eval ") {
            return Self::UnknownEngine;
        }
        if heredoc_expands_at(script, line) {
            Self::ShellHeredoc
        } else {
            Self::Verbatim
        }
    }

    /// Escapes `text` so that rendering gives it back. Each placeholder in it for one of the
    /// preset's Terraform `expressions` is written as `${…}`. Fails if this dialect cannot do that.
    pub fn escape(&self, text: &str, expressions: &Expressions) -> Result<String, Finding> {
        if !matches!(self, Self::TerraformHeredoc { .. }) && expressions.any_occurs_in(text) {
            return Err(refusal(
                "the preset has a Terraform expression, but this group's user data is in a file that cannot refer to Terraform's values",
                "pass the Terraform value as a variable to the file that holds the user data, for example through templatefile(), and use the variable in that file by hand",
            ));
        }

        match self {
            Self::Verbatim => Ok(text.to_owned()),
            Self::TerraformHeredoc { end } => {
                Ok(escape_heredoc_end(&expressions.to_template(text), end))
            }
            Self::TerraformTemplate => Ok(expressions.to_template(text)),
            // Go's templates have no escape, but an action can print the braces.
            // https://pkg.go.dev/text/template#hdr-Examples
            Self::Helm => Ok(text.replace("{{", "{{ \"{{\" }}")),
            // https://pubs.opengroup.org/onlinepubs/9799919799/utilities/V3_chap02.html#tag_19_07_04
            Self::ShellHeredoc => Ok(text
                .replace('\\', "\\\\")
                .replace('$', "\\$")
                .replace('`', "\\`")),
            Self::UnknownEngine => {
                match TEMPLATE_SYNTAX
                    .iter()
                    .find(|syntax| text.contains(**syntax))
                {
                    Some(syntax) => Err(unknown_engine_error(syntax)),
                    None => Ok(text.to_owned()),
                }
            }
        }
    }
}

/// Escapes each line of `template` that would close its heredoc early. If the closing word `end` is
/// `EOT`, the line `EOT` becomes `${"EOT"}`, which Terraform renders as the same text.
fn escape_heredoc_end(template: &str, end: &str) -> String {
    let mut escaped = String::new();
    for line in template.split_inclusive('\n') {
        if !end.is_empty() && line.trim() == end {
            escaped += &line.replace(end, &format!("${{\"{end}\"}}"));
        } else {
            escaped += line;
        }
    }
    escaped
}

/// Returns the error for text that contains template `syntax`, in a file where it is not known how
/// to escape that.
fn unknown_engine_error(syntax: &str) -> Finding {
    let why = format!(
        "the preset's text contains `{syntax}`, which may be changed when this file is rendered as a template or run as a script"
    );
    let help = message![
        "set ",
        Key::Plain,
        format!(
            " to true, so that nodesmith adds no lines of its own, and write the commands without `{syntax}`; or first generate the final YAML or user data from the templated file or script, and write the preset into the generated file"
        )
    ];
    refusal(why, help)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::unknown::{self, KnownAt};

    #[test]
    fn each_engine_gets_its_own_escapes() {
        let script = "echo ${HOME} %{a} {{ .Id }}";
        let escaped =
            |dialect: TemplateDialect| dialect.escape(script, &Expressions::default()).ok();

        assert_eq!(escaped(TemplateDialect::Verbatim).unwrap(), script);
        assert_eq!(
            escaped(TemplateDialect::TerraformTemplate).unwrap(),
            "echo $${HOME} %%{a} {{ .Id }}"
        );
        assert_eq!(
            escaped(TemplateDialect::Helm).unwrap(),
            "echo ${HOME} %{a} {{ \"{{\" }} .Id }}"
        );
        assert_eq!(escaped(TemplateDialect::UnknownEngine), None);
    }

    #[test]
    fn only_a_terraform_file_takes_an_expression() {
        let script = format!("echo {}", unknown::placeholder(KnownAt::Deploy, "var.team"));

        let in_a_heredoc = TemplateDialect::NEW_HEREDOC.escape(&script, &Expressions::of(&script));
        assert_eq!(in_a_heredoc.unwrap(), "echo ${var.team}");
        assert!(
            TemplateDialect::TerraformTemplate
                .escape(&script, &Expressions::of(&script))
                .is_err()
        );
    }
}
