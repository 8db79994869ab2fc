//! The lines of each kind of row.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::columns::{Columns, POINTER, label, pointed};
use super::draw::{cells, fitted, indented, padded, wrapped};
use super::{entry, field, review};
use crate::finding::{KeyPath, Severity};
use crate::preset::Key;
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::form::{Choices, FormRow};
use crate::tui::hits::ClickTarget;
use crate::tui::theme::{StyleRole, symbol};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Density {
    Roomy,
    Tight,
}

pub fn lines(
    app: &App,
    index: usize,
    columns: Columns,
    density: Density,
) -> Vec<(Line<'static>, ClickTarget)> {
    let (form, row) = (&app.form, app.form.rows[index]);
    let room = columns.width.saturating_sub(POINTER + 1);
    let lines = match row {
        _ if row.stage().is_some() => Vec::new(),
        FormRow::Continue | FormRow::Deliver(_) => Vec::new(),
        FormRow::Question(key) => return question(app, index, key, columns, density),
        FormRow::Heading(text) => {
            vec![Line::styled(
                format!(" {text}"),
                app.theme.get(StyleRole::Title),
            )]
        }
        FormRow::Field(place) => field::lines(app, head(app, index, columns), place, columns),
        FormRow::ContentFrom(_) => {
            vec![field::choice(app, head(app, index, columns), row, columns)]
        }
        FormRow::Summary(step) => {
            vec![head(app, index, columns) + review::summary(app, step, columns.value_width())]
        }
        FormRow::Finding(_) => vec![review::finding(app, index, room)],
        FormRow::Applying => indented(POINTER.into(), review::applying(app, room)).collect(),
        FormRow::AddFile => vec![pointed(app, index, "Add a file…", StyleRole::Base)],
        FormRow::Entry(entry) => {
            let mut line = head(app, index, columns);
            let from = field::base_of(app, &entry.path())
                .map(|file| format!(" · {file}"))
                .unwrap_or_default();
            let summary = entry::summary(
                app,
                entry,
                columns.value_width().saturating_sub(cells(from.width())),
            );
            line.extend(summary);
            if !from.is_empty() {
                line.push_span(from);
                line.spans
                    .iter_mut()
                    .skip(3)
                    .for_each(|span| span.style = app.theme.get(StyleRole::Muted));
            }
            vec![line]
        }
        FormRow::Button(action) => {
            let key = Span::styled(
                format!("  {}", app.key(action)),
                app.theme.get(StyleRole::Muted),
            );
            vec![pointed(app, index, button_label(action), StyleRole::Base) + key]
        }
        FormRow::More if form.shows_more => vec![pointed(app, index, "− fewer", StyleRole::Muted)],
        FormRow::More => {
            let text = format!("+ {} more: {}", form.more.len(), names(&form.more));
            vec![pointed(app, index, &fitted(&text, room), StyleRole::Muted)]
        }
        FormRow::Unavailable => unavailable(app, index, room),
    };
    let is_set_apart = index > 0
        && match row {
            FormRow::Unavailable => form.more.is_empty(),
            _ => {
                matches!(row, FormRow::Heading(_) | FormRow::More)
                    && form.rows[index - 1].stage().is_none()
            }
        };
    let gap =
        (is_set_apart && density == Density::Roomy).then(|| (Line::default(), ClickTarget::Blank));
    gap.into_iter()
        .chain(
            lines
                .into_iter()
                .map(|line| (line, ClickTarget::Row(index))),
        )
        .collect()
}

fn button_label(action: Action) -> &'static str {
    match action {
        Action::AskAws => "Pick the cluster from aws…",
        Action::LoadCluster => "Load it from a file…",
        Action::InstanceTypes => "  or pick from a list…",
        Action::Migrate => "AL2 is past its end of support. Move to another OS…",
        Action::Add => "Add a package, a service, a user or more…",
        _ => action.binding().about,
    }
}

/// Everything before the value.
fn head(app: &App, index: usize, columns: Columns) -> Line<'static> {
    let row = app.form.rows[index];
    let label = pointed(
        app,
        index,
        &padded(&label(app, row), columns.label),
        StyleRole::Base,
    );
    label + row.path().map_or(Span::raw("   "), |path| mark(app, &path))
}

fn mark(app: &App, path: &KeyPath) -> Span<'static> {
    app.findings_at(path)
        .first()
        .map_or(Span::raw("   "), |finding| {
            Span::styled(
                format!(" {} ", symbol(finding.severity)),
                app.theme.of_severity(finding.severity),
            )
        })
}

fn question(
    app: &App,
    index: usize,
    key: Key,
    columns: Columns,
    density: Density,
) -> Vec<(Line<'static>, ClickTarget)> {
    let (muted, warning) = (
        app.theme.get(StyleRole::Muted),
        app.theme.get(StyleRole::Warning),
    );
    let (choices, width) = (
        Choices::of(key.into(), app.session.document()),
        columns.width.saturating_sub(6),
    );
    let mut lines = Vec::new();
    for (position, choice) in choices.all.iter().enumerate() {
        let mut head = if choices.chosen == Some(position) {
            pointed(app, index, &format!("● {}", choice.label), StyleRole::Title)
        } else {
            Line::raw(format!("   ○ {}", choice.label))
        };
        let obstacle = app.form.obstacle_to(choice);
        let mut below = Vec::new();
        if density == Density::Roomy {
            let reason =
                obstacle.map(|reason| format!("{} {}", symbol(Severity::Warning), app.say(reason)));
            below.extend(wrapped(choice.about, width, muted));
            below.extend(wrapped(&reason.unwrap_or_default(), width, warning));
        } else if obstacle.is_some() {
            head.push_span(Span::styled("  not with this preset", muted.italic()));
        }
        let own = [head].into_iter().chain(indented(5, below));
        lines.extend(own.map(|line| (line, ClickTarget::Choice(key, choice))));
    }
    lines
}

fn unavailable(app: &App, index: usize, room: u16) -> Vec<Line<'static>> {
    let form = &app.form;
    let count = form.unavailable.len();
    if !form.shows_reasons {
        let text = format!("+ {count} cannot apply here: {}", names(&form.unavailable));
        return vec![pointed(app, index, &fitted(&text, room), StyleRole::Muted)];
    }
    let mut lines = vec![pointed(
        app,
        index,
        &format!("− {count} cannot apply here"),
        StyleRole::Muted,
    )];
    for alike in form
        .unavailable
        .chunk_by(|a, b| form.obstacle(*a) == form.obstacle(*b))
    {
        let text = format!(
            "{}: {}.",
            names(alike),
            form.obstacle(alike[0])
                .map(|reason| app.say(reason))
                .unwrap_or_default()
        );
        lines.extend(indented(
            5,
            wrapped(
                &text,
                room.saturating_sub(2),
                app.theme.get(StyleRole::Muted),
            ),
        ));
    }
    lines
}

fn names(rows: &[FormRow]) -> String {
    let names = rows.iter().filter_map(|row| match row {
        FormRow::Entry(entry) => Some(entry.label()),
        _ => row.address().map(|place| place.field().label),
    });
    text::join(names, ", ")
}
