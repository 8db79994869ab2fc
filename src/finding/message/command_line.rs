//! Words a field, a choice, a term and a remedy for the command line.

use super::Vocabulary;
use crate::finding::{Choice, KeyPath, Remedy, Term};
use crate::syntax::text;

pub struct CommandLine;

impl Vocabulary for CommandLine {
    fn field(&self, path: &KeyPath) -> String {
        format!("`{path}`")
    }

    fn short_field(&self, path: &KeyPath) -> String {
        format!("`{}`", path.last_key())
    }

    fn choice(&self, choice: &Choice) -> String {
        format!("`{}`", choice.id)
    }

    fn term(&self, term: Term) -> String {
        let words = match term {
            Term::Check => "`nodesmith check`",
            Term::Comparison => "`nodesmith export --check`",
            Term::Explain => "`nodesmith explain`",
            Term::Fragment => "`nodesmith export --fragment`",
            Term::Groups => "`nodesmith groups`",
            Term::Import => "`nodesmith import`",
            Term::Migrate => "`nodesmith migrate`",
            Term::Sync => "`nodesmith sync`",
            Term::UnknownClusterName => "<cluster.name>",
            Term::OpenTodo => "a NEEDS YOU comment is still open",
        };
        words.to_owned()
    }

    /// Returns the command line's advice for `remedy`: one entry, or none if it applies only in the
    /// wizard.
    fn ways(&self, remedy: &Remedy) -> Vec<String> {
        Vec::from_iter(word_remedy(remedy))
    }

    fn shows_command_line_hints(&self) -> bool {
        true
    }
}

/// Returns the advice that the command line prints for a suggested fix, or `None` if the fix
/// applies only in the wizard.
fn word_remedy(remedy: &Remedy) -> Option<String> {
    let way = match remedy {
        Remedy::SetIt => "set it".into(),
        Remedy::Set(path) => format!("set `{path}`"),
        Remedy::SetToExample { field, example } => {
            format!("set `{field}`, for example to {example}")
        }
        Remedy::SetForThisExport(path) => format!("pass --set {path}=VALUE"),
        Remedy::ChooseTopLevelValue(choices) => {
            let ids = text::join(choices.iter().map(|choice| choice.id), ", ");
            format!("set the missing key to one of {ids}, at the top of the preset, above any [table] header")
        }
        Remedy::WriteAList { field, example } => format!("write a list, such as {field} = [\"{example}\"]"),
        // This advice is about typing a name and a value into one field of the wizard's form.
        Remedy::TypeAPair => return None,
        Remedy::WriteAScript => {
            "write the script between ''' and ''', or name its file with { file = \"pre.sh\" }".into()
        }
        Remedy::WriteAVariable(reference) => format!("env = {{ NAME = {reference} }}"),
        Remedy::MendThePath => "check the path, which is relative to the preset's folder".into(),
        Remedy::RemoveUnknownKey => "remove the unknown key from the preset; `nodesmith schema` lists the valid keys".into(),
        Remedy::LookUpTheKeys => "`nodesmith schema` lists the valid keys".into(),
        Remedy::CloseTodo => "delete the comment from the preset's file".into(),

        Remedy::ReadTodo => {
            "find the comment marked NEEDS YOU in the preset, make the change that it describes, and then delete the comment".into()
        }

        Remedy::LoadCluster => "load it from `aws eks describe-cluster` (--cluster-file)".into(),
        Remedy::StateVersion => "pass --kubernetes VERSION".into(),
        Remedy::StateOs => "pass --os, or change `os` in the preset".into(),
        Remedy::StateAmiMode => "pass --ami-mode, or change `ami-mode` in the preset".into(),
        Remedy::StateCustomAmi => "pass --ami-mode custom".into(),
        Remedy::WorkOutMaxPods => "`nodesmith max-pods TYPE` works out the limit for an instance type".into(),

        Remedy::ExportTo(targets) => {
            let ids = text::join(targets.iter().map(|target| target.id), " or ");
            format!("export to {ids}")
        }
        Remedy::ExportWhole => "export the whole template, without --fragment".into(),
        Remedy::MigrateFromAl2 => "move to AL2023 or Bottlerocket with `nodesmith migrate`".into(),
        Remedy::MoveArgumentsToNodeConfig => {
            "replace the arguments of bootstrap.sh with settings in a NodeConfig, by hand or with `nodesmith migrate`".into()
        }
        Remedy::MoveSettingToNodeConfig => {
            "move this AL2 setting to a NodeConfig, by hand or with `nodesmith migrate`".into()
        }

        Remedy::Force => "pass --force".into(),
        Remedy::AllowOutside => "pass --allow-outside".into(),
    };
    Some(way)
}
