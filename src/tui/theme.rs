//! Reads a theme, which is a TOML file that gives a style to each role that text can have.

use anyhow::{Context, Result, anyhow, bail};
use ratatui::style::{Color, Modifier, Style};

use crate::finding::{Finding, Severity, choices};
use crate::syntax::highlight::Token;
use crate::syntax::text;
use crate::system::files;
use crate::system::home::Home;

const DEFAULT: &str = "default";
const NO_COLOUR: &str = "no-colour";
const DEFAULT_TOML: &str = include_str!("../../themes/default.toml");

/// Each pair is the name of a built-in theme and the text of its file.
#[rustfmt::skip]
const BUILT_IN: [(&str, &str); 11] = [
    (DEFAULT, DEFAULT_TOML),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("catppuccin", include_str!("../../themes/catppuccin.toml")),
    ("catppuccin-latte", include_str!("../../themes/catppuccin-latte.toml")),
    ("gruvbox", include_str!("../../themes/gruvbox.toml")),
    ("gruvbox-light", include_str!("../../themes/gruvbox-light.toml")),
    ("nord", include_str!("../../themes/nord.toml")),
    ("solarized", include_str!("../../themes/solarized.toml")),
    ("solarized-light", include_str!("../../themes/solarized-light.toml")),
    (NO_COLOUR, include_str!("../../themes/no-colour.toml")),
];

choices! {
    pub enum StyleRole {
        Base = "base", "Base", "All text, and the background.";
        Title = "title", "Title", "Names of panes and of choices.";
        Accent = "accent", "Accent", "The focused row or pane, and the keys to press.";
        Muted = "muted", "Muted", "Help and defaults.";
        Border = "border", "Border", "The frames of panes.";
        Selected = "selected", "Selected", "The current step, target or menu item.";
        Error = "error", "Error", "Errors.";
        Warning = "warning", "Warning", "Warnings, and fields that are not available.";
        Success = "success", "Success", "Confirmations.";
        Comment = "comment", "Comment", "Comments in the preview.";
        Keyword = "keyword", "Keyword", "Keywords and headers in the preview.";
        Key = "key", "Key", "Keys in the preview.";
        String = "string", "String", "Strings in the preview.";
        Number = "number", "Number", "Numbers in the preview.";
        Variable = "variable", "Variable", "Variables in the preview.";
    }
}

/// Holds one style for each [`StyleRole`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Theme([Style; StyleRole::ALL.len()]);

impl Theme {
    /// Loads the theme named by the first of these that is set: `requested`, `NODESMITH_THEME`,
    /// `saved` (from the settings), or the default.
    pub fn choose(requested: Option<&str>, saved: Option<&str>, home: &Home) -> Result<Self> {
        let from_environment = non_empty_variable("NODESMITH_THEME");
        let name = requested
            .or(from_environment.as_deref())
            .or(saved)
            .unwrap_or(DEFAULT);
        let theme = Self::load(name, home)?;

        // `NO_COLOR` overrides any theme, because the terminal library then drops colours anyway.
        // The chosen theme is still loaded first, so that a mistake in it is reported.
        if non_empty_variable("NO_COLOR").is_some() {
            return Self::load(NO_COLOUR, home);
        }
        Ok(theme)
    }

    /// Loads the user's theme of this name, or else the built-in one. Any style that the theme's
    /// file does not set comes from the default theme.
    pub fn load(name: &str, home: &Home) -> Result<Self> {
        let unstyled = Self([Style::new(); StyleRole::ALL.len()]);
        let default = unstyled.patched(DEFAULT_TOML)?;

        for (user_theme, path) in home.themes().list() {
            if user_theme == name {
                return default
                    .patched(&files::read_text(&path)?)
                    .with_context(|| format!("cannot use the theme {}", path.display()));
            }
        }
        for (built_in_theme, toml_text) in BUILT_IN {
            if built_in_theme.eq_ignore_ascii_case(name) {
                return default.patched(toml_text);
            }
        }
        bail!(
            "there is no theme `{name}`; choose one of {}, or add a theme file to {}",
            Self::names(home).join(", "),
            home.themes().folder().display()
        )
    }

    /// Returns the names of the built-in themes, and then those of the user's themes.
    pub fn names(home: &Home) -> Vec<String> {
        let mut names: Vec<_> = BUILT_IN
            .iter()
            .map(|(name, _)| (*name).to_owned())
            .collect();

        for (user_theme, _) in home.themes().list() {
            let replaces_built_in = BUILT_IN.iter().any(|(name, _)| *name == user_theme);
            if !replaces_built_in {
                names.push(user_theme);
            }
        }
        names
    }

    /// Returns this theme with the styles from a theme file applied, such as
    /// `accent = "bold cyan"`.
    fn patched(mut self, toml_text: &str) -> Result<Self> {
        for (role_name, value) in toml_text.parse::<toml::Table>()? {
            let role: StyleRole = role_name
                .parse()
                .map_err(|fault: Finding| anyhow!("{}; {}", fault.message, fault.help))?;
            let description = value.as_str().with_context(|| {
                format!("the style for `{role}` must be a string, such as \"bold cyan\"")
            })?;

            let style = parse_style(description).with_context(|| format!("in `{role}`"))?;
            self.0[role as usize] = style;
        }
        Ok(self)
    }

    pub fn get(&self, role: StyleRole) -> Style {
        self.0[role as usize]
    }

    /// Returns the style for text that is drawn on a pane's border, and must not inherit the
    /// border's style.
    pub fn on_border(&self, role: StyleRole) -> Style {
        Style::reset()
            .patch(self.get(StyleRole::Base))
            .patch(self.get(role))
    }

    pub fn severity_style(&self, severity: Severity) -> Style {
        self.get(severity_role(severity))
    }

    /// Returns the style for one kind of token in highlighted text.
    pub fn token_style(&self, token: Token) -> Style {
        let role = match token {
            Token::Plain => return Style::new(),
            Token::Comment => StyleRole::Comment,
            Token::Keyword => StyleRole::Keyword,
            Token::Key => StyleRole::Key,
            Token::String => StyleRole::String,
            Token::Number => StyleRole::Number,
            Token::Variable => StyleRole::Variable,
        };
        self.get(role)
    }
}

/// Returns the value of an environment variable, unless the variable is unset or empty.
fn non_empty_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Parses a style such as `bold red on 17`. The colour after `on` is the background.
fn parse_style(description: &str) -> Result<Style> {
    let description = description.to_lowercase();
    let mut words = description.split_whitespace();

    let mut style = Style::new();
    while let Some(word) = words.next() {
        style = match word {
            "bold" => style.add_modifier(Modifier::BOLD),
            "dim" => style.add_modifier(Modifier::DIM),
            "italic" => style.add_modifier(Modifier::ITALIC),
            "underline" => style.add_modifier(Modifier::UNDERLINED),
            "reverse" => style.add_modifier(Modifier::REVERSED),
            "on" => style.bg(parse_colour(words.next().unwrap_or_default())?),
            _ => style.fg(parse_colour(word)?),
        };
    }
    Ok(style)
}

fn parse_colour(word: &str) -> Result<Color> {
    word.parse().map_err(|_| {
        anyhow!(
            "`{}` is not a colour; write a name such as cyan, a number from 0 to 255, or #rrggbb",
            text::excerpt(word)
        )
    })
}

pub fn severity_role(severity: Severity) -> StyleRole {
    match severity {
        Severity::Error => StyleRole::Error,
        Severity::Warning => StyleRole::Warning,
        Severity::Note => StyleRole::Muted,
    }
}

/// Returns the character that marks a finding of this severity, so that colour is not the only
/// sign.
pub fn severity_symbol(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "✗",
        Severity::Warning => "!",
        Severity::Note => "i",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Saves `toml_text` as a user theme in a temporary folder, and loads it. An error is returned
    /// as text.
    fn load_user_theme(toml_text: &str) -> Result<Theme, String> {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let path = home.themes().path("mine").unwrap();
        files::write_with_folder(&path, toml_text, files::Access::Usual).unwrap();

        Theme::load("mine", &home).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn built_in_themes_style_every_role_and_only_no_colour_has_no_colours() {
        let home = Home::at("nowhere");
        for (name, toml_text) in BUILT_IN {
            let roles = toml_text.parse::<toml::Table>().unwrap();
            assert_eq!(roles.len(), StyleRole::ALL.len(), "{name}");

            let Theme(styles) = Theme::load(name, &home).unwrap();
            let has_colour = styles
                .iter()
                .any(|style| style.fg.is_some() || style.bg.is_some());
            assert_eq!(has_colour, name != NO_COLOUR);
        }
    }

    #[test]
    fn a_user_theme_overrides_the_default_and_a_misspelt_colour_or_role_is_reported() {
        let theme = load_user_theme("accent = 'Bold red on 17'").unwrap();
        assert_eq!(
            theme.get(StyleRole::Accent),
            Style::new().bold().fg(Color::Red).bg(Color::Indexed(17))
        );
        assert_eq!(theme.get(StyleRole::Success), Style::new().fg(Color::Green));

        let bad_colour = load_user_theme("accent = 'rde'").unwrap_err();
        assert!(bad_colour.contains("in `accent`: `rde` is not a colour"));

        let bad_role = load_user_theme("acent = 'red'").unwrap_err();
        assert!(bad_role.contains("did you mean `accent`"));
    }
}
