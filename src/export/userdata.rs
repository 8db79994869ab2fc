//! Raw user data, plain or in base64.

use super::Exporter;
use super::job::{ExportJob, literal};
use super::output::Output;
use crate::finding::{Finding, Rule};
use crate::plan::{Delivery, Text};
use crate::preset::Preset;
use crate::syntax::encoding;

pub const PLAIN: Exporter = Exporter {
    delivery,
    write: |job| Output::raw(literal(&user_data(job))),
};
pub const BASE64: Exporter = Exporter {
    delivery,
    write: base64,
};

pub fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    Ok(Delivery::raw(preset.export.to, preset.mode))
}

pub fn user_data(job: &mut ExportJob) -> Text {
    job.state_rights();
    let user_data = job.user_data();
    if user_data.is_empty() && !job.ledger.findings.iter().any(Finding::is_error) {
        let message = "these nodes need no user data: EKS supplies all that they are to do";
        let note = Finding::note(Rule::Advice, message);
        job.ledger
            .report(note.help("leave the launch template's user data empty"));
    }
    user_data
}

fn base64(job: &mut ExportJob) -> Output {
    let plain = literal(&user_data(job));
    if plain.is_empty() {
        return Output::raw(plain);
    }
    Output::raw(encoding::base64(plain) + "\n")
}
