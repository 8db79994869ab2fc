//! Turns texts that were written for the command line into the wizard's words.

use super::action::Action;
use super::keys::KeysNow;
use super::step::label_of;
use crate::eks::AmiMode;
use crate::finding::{Finding, KeyPath, Rule, Segment};
use crate::preset::{Entry, FieldKind, Key, Place, Scope, Section};

use super::vocabulary::Worded;

/// What a text says, and what the wizard says in its place. The first that fits is taken. A `*` at
/// the end stands for the rest of the word, and [`PRESSES`] has the meaning of each `<slot>`.
#[rustfmt::skip]
const PHRASES: &[(&str, &str)] = &[
    ("set it, or load it from `aws eks describe-cluster` (--cluster-file)", FROM_THE_CLUSTER),
    ("set it, load it from `aws eks describe-cluster` (--cluster-file)", "type it, <aws> to pick the cluster in AWS, <load> to load it from a file"),
    ("set it, above the first table, to one of", "choose one of"),
    ("set it, ", "type it, "),
    (" Give this, or one of the next six.", ""),
    ("a NEEDS YOU comment is still open", "to do"),
    ("it is a comment in the preset: deal with it, then delete the comment", "it stays in the review as a to-do"),
    (" bash, or PowerShell on Windows.", ""),
    ("the path is relative to the preset's folder", "type a path from the preset's folder, or <save> to save the preset beside the file"),
    ("<cluster.name>", "<the cluster's name>"),
    ("export to eksctl or terraform", "<target> until the target is eksctl or Terraform"),
    ("export to terraform", "<target> until the target is Terraform"),
    ("export to userdata", "<target> until the target is User data"),
    ("with the target terraform", "with the target Terraform"),
    ("export the whole template", "switch `export.fragment` off"),
    ("What to export when `--to` is not given.", "What will create the nodes."),
    ("`nodesmith max-pods TYPE` works it out.", "Left empty, it follows the instance type."),
    ("move to AL2023 or Bottlerocket with `nodesmith migrate`", "<migrate> to move to AL2023 or Bottlerocket"),
    ("put them in a NodeConfig; `nodesmith migrate` does that", "remove the call, and put its arguments in the Options step"),
    ("set it in a NodeConfig; `nodesmith migrate` does that", "remove it, and set it in the Options step"),
    ("; `nodesmith explain` shows the winner", ""),
    ("remove it; `nodesmith schema` lists the keys", "the form has no row for it, so remove it in a text editor"),
    ("`nodesmith schema` lists the keys", "write one key on each line"),
    ("for example: unset = [*", "write one key on each line"),
    ("`nodesmith sync`", "a sync"),
    (", or pass --kubernetes", ", or <aws> to pick the cluster in AWS"),
    (", or pass --allow-outside", ""),
    ("pass --ami-mode or change it in the preset", "change it in the AMI mode step"),
    ("pass --os or change it in the preset", "change it in the OS step"),
    ("pass --ami-mode custom", "choose a custom AMI"),
    (", or pass --set *", ", or type its value"),
    ("then delete the comment from the preset's file", "then tick it off in the review (step 7)"),
    ("write the text between ''' and ''', or { file = \"pre.sh\" }", "type the text in its place"),
    ("in a preset: env = { NAME = { ssm = \"/path\" } }", "in `commands.env`, write NAME={ ssm = \"/path\" }"),
    ("pass it to templatefile(); in a preset, write env = { NAME = { var = \"name\" } }", "in `commands.env`, write NAME={ var = \"name\" }"),
    ("a preset's `post` stage", "`post`"),
    ("under `bootstrap` in a preset", "in the Options step"),
    ("the `bootstrap` options", "the Options step"),
    ("options of `bootstrap`", "fields of the Options step"),
];

const FROM_THE_CLUSTER: &str =
    "type it, <aws> to pick the cluster in AWS, or <load> to load it from a file";

const PRESSES: [(&str, Action); 6] = [
    ("<aws>", Action::AskAws),
    ("<save>", Action::SaveAs),
    ("<list>", Action::InstanceTypes),
    ("<load>", Action::LoadCluster),
    ("<migrate>", Action::Migrate),
    ("<target>", Action::NextTarget),
];

/// The fields that texts also call by the last key of their path alone.
#[rustfmt::skip]
const KNOWN_BY_LAST_KEY: [Key; 11] = [
    Key::Os, Key::AmiMode, Key::AmiId, Key::AmiRelease, Key::KubeletArgs, Key::Pre, Key::Post, Key::EveryBoot,
    Key::OnFailure, Key::Signals, Key::Setup,
];

/// In the message of any other rule, a single quoted word may be the operator's.
const ABOUT_FIELDS: [Rule; 5] = [
    Rule::MissingValue,
    Rule::Conflict,
    Rule::Unsupported,
    Rule::Unused,
    Rule::NeedsYou,
];

/// What a quoted word with no dot in it may be.
#[derive(Clone, Copy)]
enum LoneWords {
    Foreign,
    /// A field, a choice, or a value of this entry.
    Ours(Option<Entry>),
}

pub fn in_wizard_words(finding: &Finding, worded: Worded, keys: KeysNow) -> Worded {
    let ours = LoneWords::Ours(finding.key().and_then(Entry::holding));
    let in_message = if ABOUT_FIELDS.contains(&finding.rule) {
        ours
    } else {
        LoneWords::Foreign
    };
    let Worded { message, help } = worded;
    let (quoted, rest) = message.split_at(rejected_value(&message));
    let fix = match way_to_fill_in(finding, keys) {
        Some(way) => way,
        // This is about the spelling of what was typed, so a label would not help.
        None if help.starts_with("did you mean") => help,
        None => reword(&help, ours, keys),
    };
    Worded {
        message: format!("{quoted}{}", reword(rest, in_message, keys)),
        help: fix,
    }
}

/// For a field's help, and for the reason why something is refused.
pub fn plain(text: &str, keys: KeysNow) -> String {
    // Only a service has values that the help of other fields names.
    reword(
        text,
        LoneWords::Ours(Some(Entry::Element(0, Section::Services, 0))),
        keys,
    )
}

/// The length of the operator's value at the start of a message such as "`x` is not a region".
fn rejected_value(message: &str) -> usize {
    let end = message
        .find("` is not ")
        .filter(|end| !message[*end..].starts_with("` is not set"));
    end.filter(|_| message.starts_with('`'))
        .map_or(0, |end| end + 1)
}

/// Something to do, for a fix that says no more than that the value is to be set.
fn way_to_fill_in(finding: &Finding, keys: KeysNow) -> Option<String> {
    let place = Place::holding(finding.key()?)?;
    // The form reads `team:data` as a name with no value.
    if place == Key::Labels.into() && finding.key()?.last_key().contains([':', ' ']) {
        return Some("write it as KEY=VALUE with no spaces, such as team=data".to_owned());
    }
    let help = finding.help.to_string();
    if help == "set one" {
        return Some("fill in one of them".to_owned());
    }
    if help != "set it" && help != format!("set `{}`", place.path()) {
        return None;
    }
    Some(match (place, place.kind()) {
        (Place::Key(Key::InstanceTypes), _) => {
            with_keys("type it, or <list> to pick from a list", keys)
        }
        _ if place.scope() == Scope::Cluster => with_keys(FROM_THE_CLUSTER, keys),
        (_, FieldKind::Choice(_) | FieldKind::Bool) => "choose it".to_owned(),
        _ => format!(
            "type it, for example {}",
            place.field().example.replace('\n', " ")
        ),
    })
}

/// Goes through the text once. Nothing between backticks is taken for a phrase.
fn reword(text: &str, words: LoneWords, keys: KeysNow) -> String {
    let (mut worded, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        if let Some((new, after)) = phrase_at(rest) {
            // The pieces at odd positions were between backticks, and name fields.
            for (position, piece) in with_keys(new, keys).split('`').enumerate() {
                let label = label(piece, LoneWords::Ours(None)).filter(|_| position % 2 == 1);
                worded += label.as_deref().unwrap_or(piece);
            }
            rest = after;
        } else if let Some((quoted, after)) = rest.strip_prefix('`').and_then(|r| r.split_once('`'))
        {
            worded += &label(quoted, words).unwrap_or_else(|| format!("`{quoted}`"));
            rest = after;
        } else {
            // A phrase cannot start in the middle of a word.
            let word = rest
                .find(|c: char| !c.is_alphanumeric())
                .unwrap_or(rest.len());
            let (kept, after) = rest.split_at(word.max(first.len_utf8()));
            worded += kept;
            rest = after;
        }
    }
    worded
}

/// The wizard's words for the phrase that `text` starts with, and the text after that phrase.
fn phrase_at(text: &str) -> Option<(&'static str, &str)> {
    PHRASES.iter().find_map(|(old, new)| {
        let after = match old.strip_suffix('*') {
            Some(start) => text
                .strip_prefix(start)?
                .trim_start_matches(|c| c != ' ' && c != ';'),
            None => text.strip_prefix(old)?,
        };
        Some((*new, after))
    })
}

fn with_keys(phrase: &str, keys: KeysNow) -> String {
    let mut filled = phrase.to_owned();
    for (slot, action) in PRESSES {
        let press = match keys.of(action).as_str() {
            "" => format!("choose \"{}\" in the palette", action.binding().about),
            key => format!("press {key}"),
        };
        filled = filled.replace(slot, &press);
    }
    filled
}

/// What the form calls the thing that a text has between backticks, if it is one of ours.
fn label(quoted: &str, words: LoneWords) -> Option<String> {
    if quoted.contains(['.', '[']) {
        return label_of_path(&quoted.parse().ok()?);
    }
    let LoneWords::Ours(entry) = words else {
        return None;
    };
    let fields = entry
        .into_iter()
        .flat_map(Entry::places)
        .chain(KNOWN_BY_LAST_KEY.map(Place::Key));
    let fields = fields.map(Place::field).map(|field| {
        (
            field.path.rsplit('.').next().unwrap_or(field.path),
            field.label,
        )
    });
    let modes = AmiMode::ALL.iter().map(|mode| (mode.id(), mode.label()));
    let (_, label) = fields.chain(modes).find(|(name, _)| *name == quoted)?;
    Some(format!("\"{label}\""))
}

fn label_of_path(path: &KeyPath) -> Option<String> {
    let entry = Entry::holding(path)
        .map(Entry::path)
        .filter(|entry| entry == path);
    let own = entry.or_else(|| Place::holding(path).map(Place::path))?;
    let label = label_of(&own);
    Some(match path.segments().get(own.segments().len()..)? {
        [] => format!("\"{label}\""),
        [Segment::Index(index), ..] => format!("item {} of \"{label}\"", index.saturating_add(1)),
        inside => format!("`{}` in \"{label}\"", KeyPath::default().join(inside)),
    })
}
