//! Turns the parts of a message into the wizard's words. Where the command line names a key path or
//! a flag, the wizard names the label of a field or a key to press.

use super::action::Action;
use super::keys::KeyMapInMode;
use super::step::{WizardStep, label_of};
use crate::finding::{Choice, Finding, KeyPath, Message, Remedy, Segment, Term, Vocabulary};
use crate::preset::{FieldAddress, FieldKind, FieldScope, Key, SetupItem};
use crate::syntax::text;

/// Holds the message and the help of a finding, in the wizard's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WordedFinding {
    pub message: String,
    pub help: String,
}

impl WordedFinding {
    /// Renders a finding's message and help for the wizard, with form labels and keys to press in
    /// place of TOML key paths and command-line flags.
    pub fn new(finding: &Finding, keys: KeyMapInMode) -> Self {
        let vocabulary = WizardVocabulary {
            keys,
            subject: finding.key(),
        };
        Self {
            message: finding.message.render_masked(&vocabulary),
            help: finding.help.render_masked(&vocabulary),
        }
    }

    /// Returns the help as a sentence that starts with "Fix: ".
    pub fn advice(&self) -> String {
        let full_stop = if self.help.ends_with('?') { "" } else { "." };
        format!("Fix: {}{full_stop}", self.help)
    }
}

/// Renders a message that belongs to no finding, such as a field's help, with form labels and keys
/// to press in place of TOML key paths and command-line flags.
pub fn render_message(message: &Message, keys: KeyMapInMode) -> String {
    let vocabulary = WizardVocabulary {
        keys,
        subject: None,
    };
    message.render_masked(&vocabulary)
}

struct WizardVocabulary<'a> {
    keys: KeyMapInMode<'a>,
    /// This is the field that the finding is about, if the message belongs to a finding.
    subject: Option<&'a KeyPath>,
}

impl Vocabulary for WizardVocabulary<'_> {
    /// Names a field by its form label, or by its TOML key path if the form does not show it.
    fn field(&self, path: &KeyPath) -> String {
        form_name_of(path).unwrap_or_else(|| format!("`{path}`"))
    }

    /// Names a field by its label alone, without the set-up item that holds it.
    fn short_field(&self, path: &KeyPath) -> String {
        match FieldAddress::containing(path) {
            Some(address) if address.path() == *path => quoted(address.field().label),
            _ => self.field(path),
        }
    }

    fn choice(&self, choice: &Choice) -> String {
        quoted(choice.label)
    }

    /// Returns the wizard's wording for something that the command line names differently, which is
    /// usually a subcommand.
    fn term(&self, term: Term) -> String {
        match term {
            Term::Check => "nodesmith's check command".into(),
            Term::Comparison => {
                format!("a comparison with the file ({})", self.press(Action::Diff))
            }
            Term::Explain => "the preview".into(),
            Term::Fragment => format!("the export with {} on", self.field(&Key::Fragment.path())),
            Term::Groups => "nodesmith's groups command".into(),
            Term::Import => "an import".into(),
            Term::Migrate => format!("a move to another OS ({})", self.press(Action::Migrate)),
            Term::Sync => "nodesmith's sync command".into(),
            Term::UnknownClusterName => "<the cluster's name>".into(),
            Term::OpenTodo => "to do".into(),
        }
    }

    /// Returns advice on how to carry out `remedy` in the wizard, with one phrase for each
    /// alternative. The list is empty if the wizard cannot do it.
    fn ways(&self, remedy: &Remedy) -> Vec<String> {
        let way = match remedy {
            Remedy::SetIt => return self.ways_to_fill_in(),
            Remedy::Set(path) => return self.ways_to_set(path),
            Remedy::SetToExample { field, example } => {
                format!("set {}, for example to {example}", self.field(field))
            }
            Remedy::SetForThisExport(_) => "type the value here".into(),
            Remedy::ChooseTopLevelValue(choices) => {
                let labels = choices.iter().map(|choice| choice.label);
                format!("choose one of {}", text::join(labels, "; "))
            }
            Remedy::WriteAList { .. } => "write one item on each line".into(),
            Remedy::TypeAPair => "write it as KEY=VALUE with no spaces, such as team=data".into(),
            Remedy::WriteAScript => "replace the value with the text of the script".into(),
            Remedy::WriteAVariable(reference) => {
                format!("NAME={reference} in {}", self.field(&Key::Env.path()))
            }
            Remedy::MendThePath => {
                let save = self.press_to(Action::SaveAs, "save the preset beside the file");
                return vec!["type a path relative to the preset's folder".into(), save];
            }
            Remedy::RemoveUnknownKey => {
                "remove the key in a text editor, because the wizard has no field for it".into()
            }
            Remedy::LookUpTheKeys => self.press_to(Action::Palette, "see the key of each field"),
            Remedy::CloseTodo => {
                let digit = WizardStep::Review as usize;
                format!("mark the to-do as done in the Review step (step {digit})")
            }

            Remedy::ReadTodo => {
                "make the change by hand, then mark its to-do as done in the Review step".into()
            }

            Remedy::LoadCluster => return self.ways_to_load_the_cluster(),
            Remedy::StateVersion => self.press_to(Action::AskAws, "pick the cluster in AWS"),
            Remedy::StateOs => "choose the right OS in the OS step".into(),
            Remedy::StateAmiMode => "choose the right mode in the AMI mode step".into(),
            Remedy::StateCustomAmi => "choose a custom AMI".into(),
            Remedy::WorkOutMaxPods => "If you leave this field empty, the instance type sets the pod limit".into(),

            Remedy::ExportTo(targets) => {
                let labels = text::join(targets.iter().map(|target| target.label), " or ");
                format!("choose {labels} in the Target step (step 0)")
            }
            Remedy::ExportWhole => format!("switch {} off", self.field(&Key::Fragment.path())),
            Remedy::MigrateFromAl2 => {
                self.press_to(Action::Migrate, "move to AL2023 or Bottlerocket")
            }
            Remedy::MoveArgumentsToNodeConfig => {
                "remove the call of bootstrap.sh, and enter its settings in the wizard's Options step".into()
            }
            Remedy::MoveSettingToNodeConfig => {
                "remove the line that sets the variable, and enter the value in the wizard's Options step".into()
            }

            Remedy::Force => "confirm the write".into(),
            // Only the command that starts the wizard can allow this.
            Remedy::AllowOutside => return Vec::new(),
        };
        vec![way]
    }

    /// The wizard has fields and keys in place of flags and TOML, so it leaves those hints out.
    fn shows_command_line_hints(&self) -> bool {
        false
    }
}

impl WizardVocabulary<'_> {
    /// Returns advice on setting the field at `path`, with one phrase for each alternative. If the
    /// finding is about another field, the advice just names this one. Otherwise it says how to
    /// enter a value.
    fn ways_to_set(&self, path: &KeyPath) -> Vec<String> {
        let is_about_another_field = self.subject != Some(path);
        if is_about_another_field {
            return vec![format!("set {}", self.field(path))];
        }

        let mut ways = self.ways_to_fill_in();
        if Key::containing(path).is_some_and(|key| key.scope() == FieldScope::Cluster) {
            ways.extend(self.ways_to_load_the_cluster());
        }
        ways
    }

    /// Returns advice on entering a value in the field that the finding is about, with one phrase
    /// for each alternative.
    fn ways_to_fill_in(&self) -> Vec<String> {
        let Some(address) = self.subject.and_then(FieldAddress::containing) else {
            return vec!["set it".into()];
        };

        if address == Key::InstanceTypes.into() {
            let pick = self.press_to(Action::InstanceTypes, "pick from a list");
            return vec!["type a value".into(), pick];
        }
        if matches!(address.kind(), FieldKind::Choice(_) | FieldKind::Bool) {
            return vec!["choose a value".into()];
        }
        // The cluster's values are looked up and not made up, so an example would not help.
        if address.scope() == FieldScope::Cluster {
            return vec!["type a value".into()];
        }
        let example = address.field().example_on_one_line();
        vec![format!("type a value, for example {example}")]
    }

    fn ways_to_load_the_cluster(&self) -> Vec<String> {
        vec![
            self.press_to(Action::AskAws, "pick the cluster in AWS"),
            self.press_to(Action::LoadCluster, "load the cluster from a file"),
        ]
    }

    /// Returns advice such as "press i to pick from a list".
    fn press_to(&self, action: Action, purpose: &str) -> String {
        format!("{} to {purpose}", self.press(action))
    }

    /// Returns advice such as "press i". If remapping has left the action without a key, the advice
    /// points to the command palette.
    fn press(&self, action: Action) -> String {
        let key = self.keys.key_for(action);
        if key.is_empty() {
            return format!(
                "choose {} in the command palette",
                quoted(action.binding().about)
            );
        }
        format!("press {key}")
    }
}

fn quoted(label: &str) -> String {
    format!("\"{label}\"")
}

/// Returns the wizard's name for whatever is at `path` in the preset, or `None` if the form does
/// not show it.
///
/// For example, `bootstrap` gives `the Options step`, `bootstrap.max-pods` gives `"Max pods"`, and
/// `bootstrap.kubelet-args[1]` gives `item 2 of "Kubelet args"`.
fn form_name_of(path: &KeyPath) -> Option<String> {
    if let [Segment::Key(table)] = path.segments()
        && let Some(step) = WizardStep::showing_table(table)
    {
        return Some(format!("the {} step", step.label()));
    }
    if SetupItem::containing(path).is_some_and(|item| item.path() == *path) {
        return Some(quoted(&label_of(path)));
    }

    let field_path = FieldAddress::containing(path)?.path();
    let label = quoted(&label_of(&field_path));
    let inside_field = &path.segments()[field_path.segments().len()..];
    let name = match inside_field {
        [] => label,
        [Segment::Index(index), ..] => format!("item {} of {label}", index.saturating_add(1)),
        _ => format!("`{}` in {label}", KeyPath::default().join(inside_field)),
    };
    Some(name)
}

#[cfg(test)]
mod tests;
