//! Raw user data, plain or in base64.

use super::Exporter;
use super::job::{ExportJob, render_without_variables};
use super::output::Output;
use crate::finding::{Finding, Rule};
use crate::plan::{Delivery, Text};
use crate::preset::Preset;
use crate::syntax::encoding;

pub const PLAIN: Exporter = Exporter {
    delivery,
    write: write_plain,
};
pub const BASE64: Exporter = Exporter {
    delivery,
    write: write_base64,
};

/// Describes to the planner user data that goes into a launch template unchanged.
pub fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    Ok(Delivery::raw(preset.export.target, preset.mode))
}

/// Returns the user data for an export that holds nothing else. Also warns about IAM permissions
/// that the operator has to grant, and adds a note if the nodes need no user data.
pub fn user_data(job: &mut ExportJob) -> Text {
    job.warn_of_iam_to_add_by_hand();

    let user_data = job.user_data();
    // After an error the user data may be empty only because it could not be written.
    if user_data.is_empty() && !job.ledger.findings.iter().any(Finding::is_error) {
        let message = "these nodes need no user data: EKS bootstraps them, and the preset adds nothing to run";
        let note = Finding::note(Rule::Advice, message);
        job.ledger
            .report(note.help("leave the launch template's user data empty"));
    }
    user_data
}

/// Writes the user data as it is, without encoding it.
fn write_plain(job: &mut ExportJob) -> Output {
    Output::raw(render_without_variables(&user_data(job)))
}

/// Writes the user data as one line of base64. Empty user data stays empty, with no newline.
fn write_base64(job: &mut ExportJob) -> Output {
    let plain = render_without_variables(&user_data(job));
    if plain.is_empty() {
        return Output::raw(plain);
    }
    Output::raw(encoding::base64(plain) + "\n")
}
