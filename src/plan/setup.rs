//! Set-up as a script, for every target that has no cfn-init to do it.

pub mod bash;
pub mod origin;
pub mod powershell;

use super::{Job, Text, purposes};
use crate::boot::{Actor, Moment, Step};
use crate::eks::Os;
use crate::eks::scaffolding::{SETUP_SUFFIX, TRUST};
use crate::preset::setup::SetupBlock;
use crate::preset::{Preset, Stage};
use crate::syntax::template::Purpose;
use crate::syntax::text;

/// The blocks that one script does.
pub(super) struct SetupBatch<'a> {
    pub name: String,
    pub has_variables: bool,
    stage: Stage,
    blocks: Vec<&'a SetupBlock>,
}

/// The scripts of the stage's set-up, in their order.
pub(super) fn batches(preset: &Preset, stage: Stage) -> Vec<SetupBatch<'_>> {
    let (early, rest) = preset
        .blocks(stage)
        .partition(|block| block.precedes_variables);
    let all = [
        SetupBatch {
            name: TRUST.to_owned(),
            has_variables: false,
            stage,
            blocks: early,
        },
        SetupBatch {
            name: format!("{stage}{SETUP_SUFFIX}"),
            has_variables: true,
            stage,
            blocks: rest,
        },
    ];
    all.into_iter()
        .filter(|batch| !batch.blocks.is_empty())
        .collect()
}

impl SetupBatch<'_> {
    /// The script that does the blocks and stops at the first failure, or that has cfn-init do so.
    pub fn script(&self, job: &mut Job) -> (Text, Purpose) {
        if let Some(call) = job.cfn_init(self.stage).filter(|_| self.has_variables) {
            return (call, "has cfn-init do the set-up".into());
        }
        let script = if job.preset.os == Os::Windows {
            powershell::script(job, &self.blocks)
        } else {
            bash::script(job, &self.blocks)
        };
        (script, purposes::PREPARES_SETUP.into())
    }
}

pub(super) fn route(job: &mut Job, block: &SetupBlock, moment: Moment, place: &str) {
    let has_init = job
        .delivery
        .stack
        .as_ref()
        .is_some_and(|stack| stack.init.is_some());
    let place = if has_init && !block.precedes_variables {
        "the Init metadata"
    } else {
        place
    };
    for element in &block.elements {
        job.ledger
            .carried(&element.source, format!("{}, in {place}", block.name));
    }
    let kinds = block
        .elements
        .chunk_by(|a, b| a.work.rank() == b.work.rank());
    let detail = text::join(
        kinds.map(|alike| text::count(alike.len(), alike[0].work.noun())),
        ", then ",
    );
    let from = job.preset.lineage.mention(&block.source);
    let what = format!("{} set-up: {}{from}", block.stage, block.name);
    job.add_step(moment, Step::new(Actor::You, what, detail));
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
