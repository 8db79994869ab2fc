//! Styles by role, read from a TOML file.

use anyhow::{Context, Result, anyhow, bail};
use ratatui::style::{Color, Modifier, Style};

use crate::finding::{Finding, Severity, choices};
use crate::syntax::highlight::Token;
use crate::syntax::text;
use crate::system::files;
use crate::system::home::Home;

const DEFAULT: &str = "default";
const NO_COLOUR: &str = "no-colour";
const BUILT_IN: [(&str, &str); 4] = [
    (DEFAULT, include_str!("../../themes/default.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    (NO_COLOUR, include_str!("../../themes/no-colour.toml")),
];

choices! {
    pub enum StyleRole {
        Base = "base", "Base", "All text, and the background.";
        Title = "title", "Title", "Names of panes and of choices.";
        Accent = "accent", "Accent", "What has the focus, and keys.";
        Muted = "muted", "Muted", "Help and defaults.";
        Border = "border", "Border", "The frames of panes.";
        Selected = "selected", "Selected", "The current step, target or menu item.";
        Error = "error", "Error", "Errors.";
        Warning = "warning", "Warning", "Warnings, and what cannot be done here.";
        Success = "success", "Success", "Confirmations.";
        Comment = "comment", "Comment", "Comments in the preview.";
        Keyword = "keyword", "Keyword", "Keywords and headers in the preview.";
        Key = "key", "Key", "Keys in the preview.";
        String = "string", "String", "Strings in the preview.";
        Number = "number", "Number", "Numbers in the preview.";
        Variable = "variable", "Variable", "Variables in the preview.";
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Theme([Style; StyleRole::ALL.len()]);

impl Theme {
    /// `NO_COLOR` beats any choice: the terminal library obeys it whatever the theme says.
    pub fn choose(name: Option<&str>, kept: Option<&str>, home: &Home) -> Result<Self> {
        let set = |variable| {
            std::env::var(variable)
                .ok()
                .filter(|value| !value.is_empty())
        };
        let chosen = Self::load(
            name.or(set("NODESMITH_THEME").as_deref())
                .or(kept)
                .unwrap_or(DEFAULT),
            home,
        )?;
        if set("NO_COLOR").is_some() {
            Self::load(NO_COLOUR, home)
        } else {
            Ok(chosen)
        }
    }

    /// A user's theme changes the roles that it names, and takes the rest from the default.
    pub fn load(name: &str, home: &Home) -> Result<Self> {
        let default = Self([Style::new(); StyleRole::ALL.len()]).patched(BUILT_IN[0].1)?;
        if let Some((_, path)) = home
            .themes()
            .list()
            .into_iter()
            .find(|(own, _)| own == name)
        {
            return default
                .patched(&files::read_text(&path)?)
                .with_context(|| format!("cannot use the theme {}", path.display()));
        }
        let Some((_, source)) = BUILT_IN
            .iter()
            .find(|(built_in, _)| built_in.eq_ignore_ascii_case(name))
        else {
            bail!(
                "there is no theme `{name}`; choose one of {}, or add it to {}",
                Self::names(home).join(", "),
                home.themes().folder().display()
            );
        };
        default.patched(source)
    }

    pub fn names(home: &Home) -> Vec<String> {
        let mut names: Vec<_> = BUILT_IN
            .iter()
            .map(|(name, _)| (*name).to_owned())
            .collect();
        let own: Vec<_> = home
            .themes()
            .list()
            .into_iter()
            .map(|(name, _)| name)
            .filter(|name| !names.contains(name))
            .collect();
        names.extend(own);
        names
    }

    fn patched(mut self, source: &str) -> Result<Self> {
        for (role, style) in source.parse::<toml::Table>()? {
            let role: StyleRole = role
                .parse()
                .map_err(|fault: Finding| anyhow!("{}; {}", fault.message, fault.help))?;
            let words = style
                .as_str()
                .with_context(|| format!("`{role}` is not text; write it as \"bold cyan\""))?;
            self.0[role as usize] = parse_style(words).with_context(|| format!("in `{role}`"))?;
        }
        Ok(self)
    }

    pub fn get(&self, role: StyleRole) -> Style {
        self.0[role as usize]
    }

    /// For text that stands on a border, and must not inherit the border's style.
    pub fn on_border(&self, role: StyleRole) -> Style {
        Style::reset()
            .patch(self.get(StyleRole::Base))
            .patch(self.get(role))
    }

    pub fn of_severity(&self, severity: Severity) -> Style {
        self.get(match severity {
            Severity::Error => StyleRole::Error,
            Severity::Warning => StyleRole::Warning,
            Severity::Note => StyleRole::Muted,
        })
    }

    pub fn of_token(&self, token: Token) -> Style {
        self.get(match token {
            Token::Plain => return Style::new(),
            Token::Comment => StyleRole::Comment,
            Token::Keyword => StyleRole::Keyword,
            Token::Key => StyleRole::Key,
            Token::String => StyleRole::String,
            Token::Number => StyleRole::Number,
            Token::Variable => StyleRole::Variable,
        })
    }
}

fn parse_style(words: &str) -> Result<Style> {
    const ATTRIBUTES: [(&str, Modifier); 5] = [
        ("bold", Modifier::BOLD),
        ("dim", Modifier::DIM),
        ("italic", Modifier::ITALIC),
        ("underline", Modifier::UNDERLINED),
        ("reverse", Modifier::REVERSED),
    ];
    let colour = |word: &str| {
        word.parse::<Color>().map_err(|_| {
            anyhow!(
                "`{}` is not a colour; write a name, a number or #rrggbb",
                text::excerpt(word)
            )
        })
    };
    let words = words.to_lowercase();
    let mut words = words.split_whitespace();
    let mut style = Style::new();
    while let Some(word) = words.next() {
        style = match ATTRIBUTES.iter().find(|(name, _)| *name == word) {
            Some((_, attribute)) => style.add_modifier(*attribute),
            None if word == "on" => style.bg(colour(words.next().unwrap_or_default())?),
            None => style.fg(colour(word)?),
        };
    }
    Ok(style)
}

pub fn symbol(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "✗",
        Severity::Warning => "!",
        Severity::Note => "i",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_themes_name_every_role_and_one_has_no_colour() {
        let home = Home::at("nowhere");
        for (name, source) in BUILT_IN {
            assert_eq!(
                source.parse::<toml::Table>().unwrap().len(),
                StyleRole::ALL.len(),
                "{name}"
            );
            let has_colour = Theme::load(name, &home)
                .unwrap()
                .0
                .iter()
                .any(|style| style.fg.or(style.bg).is_some());
            assert_eq!(has_colour, name != NO_COLOUR);
        }
    }

    #[test]
    fn a_theme_of_the_user_patches_the_default_or_names_its_fault() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let load = |source| {
            files::write_with_folder(
                &home.themes().path("mine").unwrap(),
                source,
                files::Access::Usual,
            )
            .unwrap();
            Theme::load("mine", &home).map_err(|error| format!("{error:#}"))
        };
        let theme = load("accent = 'Bold red on 17'").unwrap();
        assert_eq!(
            theme.get(StyleRole::Accent),
            Style::new().bold().fg(Color::Red).bg(Color::Indexed(17))
        );
        assert_eq!(theme.get(StyleRole::Success), Style::new().fg(Color::Green));
        assert!(
            load("accent = 'rde'")
                .unwrap_err()
                .contains("in `accent`: `rde` is not a colour")
        );
        assert!(
            load("acent = 'red'")
                .unwrap_err()
                .contains("did you mean `accent`")
        );
    }
}
