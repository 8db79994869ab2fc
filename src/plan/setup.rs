//! Set-up as a script, for every target that has no cfn-init to do it.

pub mod bash;
pub mod origin;
pub mod powershell;

use super::{Job, Text};
use crate::boot::{Actor, Moment, Step};
use crate::eks::Os;
use crate::preset::Stage;
use crate::preset::setup::Block;
use crate::syntax::text;

/// The script that does the stage's blocks, and stops at the first failure as cfn-init does.
pub(super) fn script(job: &mut Job, stage: Stage) -> Text {
    let blocks: Vec<_> = job.preset.blocks(stage).collect();
    if job.preset.os == Os::Windows {
        powershell::script(job, &blocks)
    } else {
        bash::script(job, &blocks)
    }
}

pub(super) fn route(job: &mut Job, block: &Block, moment: Moment, place: &str) {
    let place = if job.delivery.stack.as_ref().is_some_and(|stack| stack.init.is_some()) {
        "the Init metadata"
    } else {
        place
    };
    for element in &block.elements {
        job.ledger.carried(&element.source, format!("{}, in {place}", block.name));
    }
    let kinds = block.elements.chunk_by(|a, b| a.work.rank() == b.work.rank());
    let detail =
        text::join(kinds.map(|alike| text::count(alike.len(), alike[0].work.noun())), ", then ");
    job.add_step(
        moment,
        Step::new(Actor::You, format!("{} set-up: {}", block.stage, block.name), detail),
    );
}

/// The helper functions that `body` calls, out of `library`, where an empty line ends each.
fn helpers_for(body: &str, library: &str) -> String {
    let mut used = String::new();
    // A helper may call one above it.
    for helper in library.split("\n\n").collect::<Vec<_>>().into_iter().rev() {
        let name = helper
            .lines()
            .find(|line| !line.starts_with('#'))
            .and_then(|line| line.trim_start_matches("function ").split('(').next());
        if name.is_some_and(|name| {
            body.contains(&format!("{name} ")) || used.contains(&format!("{name} "))
        }) {
            used = format!("{}\n{used}", helper.trim_end());
        }
    }
    used
}
