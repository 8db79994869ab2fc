//! Rules that need more than one field.

mod image;
mod kubelet;
mod network;
mod text;

use super::kubelet::Kubelet;
use super::{Delivery, Ledger};
use crate::preset::Preset;

pub fn review(preset: &Preset, delivery: &Delivery, settings: &Kubelet, ledger: &mut Ledger) {
    let mut findings = Vec::new();
    image::review(preset, delivery, &mut findings);
    network::review(preset, settings, &mut findings);
    kubelet::review(preset, settings, &mut findings);
    text::review(preset, &mut findings);
    findings.into_iter().for_each(|finding| ledger.report(finding));
}
