//! Lists the parts of a message that the command line and the wizard word differently.
//!
//! Each front end has one `match` over these, so the compiler asks for the words of a new one.

use super::{Choice, KeyPath};

/// Something that the operator can do about a finding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Remedy {
    /// Give a value to the field that the finding is about.
    SetIt,
    /// Give a value to this field.
    Set(KeyPath),
    /// Give this field a value like the example.
    SetToExample { field: KeyPath, example: String },
    /// Give a value that need not be saved in the preset.
    SetForThisExport(KeyPath),
    /// Choose a value for a field that stands in no table.
    ChooseTopLevelValue(&'static [Choice]),
    /// Write the field's value as a list.
    WriteAList {
        field: KeyPath,
        example: &'static str,
    },
    /// Write the field's value as the text of a script.
    WriteAScript,
    /// Type an entry of a map so that the form can tell its name from its value.
    TypeAPair,
    /// Give the commands a variable whose value is this reference, such as `{ ssm = "/path" }`.
    WriteAVariable(&'static str),
    /// Correct the path of a file that the preset names.
    MendThePath,
    /// Remove a key that no field has.
    RemoveUnknownKey,
    /// Look up which keys a preset may have.
    LookUpTheKeys,
    /// Remove a comment that an import or a migration left.
    CloseTodo,
    /// Look at a comment that an import or a migration has just left.
    ReadTodo,

    /// Take the cluster's values from EKS.
    LoadCluster,
    /// Tell nodesmith the version of Kubernetes, without writing it into the preset by hand.
    StateVersion,
    /// Correct the OS that nodesmith has assumed.
    StateOs,
    /// Correct the AMI mode that nodesmith has assumed.
    StateAmiMode,
    /// Tell nodesmith that the group has a custom AMI.
    StateCustomAmi,
    /// Have nodesmith work out how many pods fit on an instance type.
    WorkOutMaxPods,

    /// Export for one of these targets.
    ExportTo(Vec<&'static Choice>),
    /// Export more than a fragment.
    ExportWhole,
    /// Migrate from AL2 to another OS.
    MigrateFromAl2,
    /// Replace a call of bootstrap.sh with what AL2023 reads.
    MoveArgumentsToNodeConfig,
    /// Replace an edit of one of AL2's files with what AL2023 reads.
    MoveSettingToNodeConfig,

    /// Write a file although something in it is lost.
    Force,
    /// Let the preset name files outside its repository.
    AllowOutside,
}

impl Remedy {
    /// Returns the advice to export to one of these `targets`, such as eksctl or Terraform,
    /// instead.
    pub fn export_to(targets: impl IntoIterator<Item = impl Into<&'static Choice>>) -> Self {
        Self::ExportTo(targets.into_iter().map(Into::into).collect())
    }
}

/// A thing that each front end has its own name for. Most are commands of nodesmith.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Check,
    /// This term names the comparison of an export with the file that holds it.
    Comparison,
    Explain,
    /// This term names the export of only those keys that go into an existing group.
    Fragment,
    Groups,
    Import,
    Migrate,
    Sync,
    /// This term says that nobody has dealt with a comment that an import or a migration left.
    OpenTodo,
    /// This term stands for the cluster's name while the preset has none.
    UnknownClusterName,
}
