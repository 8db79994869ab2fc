//! Rules that need more than one field.

mod commands;
mod image;
mod kubelet;
mod network;
mod secrets;

pub use commands::review as review_commands;

use super::kubelet::Kubelet;
use super::{Delivery, Ledger};
use crate::preset::Preset;

pub fn review(preset: &Preset, delivery: &Delivery, settings: &Kubelet, ledger: &mut Ledger) {
    let mut findings = Vec::new();
    image::review(preset, delivery, &mut findings);
    network::review(preset, settings, &mut findings);
    kubelet::review(preset, settings, &mut findings);
    secrets::review(preset, &mut findings);
    for finding in findings {
        ledger.report(finding);
    }
}
