//! Writes a preset's set-up as scripts, for every target that has no cfn-init to do it.
//!
//! This file groups a stage's blocks into scripts. `bash` and `powershell` write the commands for
//! each element of a block, and `origin` gives those commands their captions for the preview.

pub mod bash;
pub mod origin;
pub mod powershell;

use super::{PlanningJob, Text, purposes};
use crate::boot::{Actor, BootMoment, Step};
use crate::eks::Os;
use crate::eks::scaffolding::{PRIVATE_CA_SETUP, SETUP_SUFFIX};
use crate::preset::setup::SetupBlock;
use crate::preset::{Preset, Stage};
use crate::syntax::template::Purpose;
use crate::syntax::text;

/// Set-up blocks of the preset that run together in one script.
pub(super) struct SetupBatch<'a> {
    /// The script is saved on the node under this name.
    pub name: String,
    /// This is set if the script gets the variables of `commands.env`.
    pub gets_commands_env: bool,
    stage: Stage,
    blocks: Vec<&'a SetupBlock>,
}

/// Groups the set-up blocks of `stage` into at most two scripts. The first has the blocks that must
/// run before `commands.env` is read, such as installing a private CA. The second has the rest.
pub(super) fn batches(preset: &Preset, stage: Stage) -> Vec<SetupBatch<'_>> {
    let (early_blocks, other_blocks): (Vec<_>, Vec<_>) = preset
        .blocks(stage)
        .partition(|block| block.runs_before_commands_env);

    let mut batches = Vec::new();
    if !early_blocks.is_empty() {
        batches.push(SetupBatch {
            name: PRIVATE_CA_SETUP.to_owned(),
            gets_commands_env: false,
            stage,
            blocks: early_blocks,
        });
    }
    if !other_blocks.is_empty() {
        batches.push(SetupBatch {
            name: format!("{stage}{SETUP_SUFFIX}"),
            gets_commands_env: true,
            stage,
            blocks: other_blocks,
        });
    }
    batches
}

impl SetupBatch<'_> {
    /// Returns the script that runs these set-up blocks and stops at the first failure, with its
    /// caption for the wizard's preview. If the export uses cfn-init, the script only calls that.
    pub fn script(&self, job: &mut PlanningJob) -> (Text, Purpose) {
        // cfn-init runs a whole stage in one call, after `commands.env` is read. A block that has
        // to run before that, such as the one that installs a private CA, needs a script of
        // nodesmith's.
        let may_use_cfn_init = self.gets_commands_env;
        if may_use_cfn_init && let Some(script) = job.cfn_init_script(self.stage) {
            return (script, "cfn-init call for your set-up blocks".into());
        }

        let script = if job.preset.os == Os::Windows {
            powershell::script(job, &self.blocks)
        } else {
            bash::script(job, &self.blocks)
        };
        (script, purposes::PREPARES_SETUP.into())
    }
}

/// Records that each step of a set-up `block` is exported in the part of the export named `slot`,
/// or in cfn-init's metadata. Also adds the block to the boot order at `moment`.
pub(super) fn record_destinations_and_boot_step(
    job: &mut PlanningJob,
    block: &SetupBlock,
    moment: BootMoment,
    slot: &str,
) {
    let stack = job.delivery.stack.as_ref();
    let has_cfn_init = stack.is_some_and(|stack| stack.cfn_init_comment.is_some());
    // cfn-init is called after `commands.env` is read. A block that has to run before that, as a
    // private CA's may, is run by nodesmith's own script.
    let is_run_by_cfn_init = has_cfn_init && !block.runs_before_commands_env;
    let slot = if is_run_by_cfn_init {
        "the AWS::CloudFormation::Init metadata"
    } else {
        slot
    };
    for element in &block.elements {
        job.ledger
            .record_exported(&element.source, format!("{}, in {slot}", block.name));
    }

    // This is text such as ` from base.toml` for an inherited value, and is otherwise empty.
    let from_base = job.preset.lineage.origin_suffix(&block.source);
    let what = format!("{} set-up: {}{from_base}", block.stage, block.name);
    job.add_boot_step(
        moment,
        Step::new(Actor::Operator, what, count_elements(block)),
    );
}

/// Counts a block's elements by kind, in the order in which they run: "2 packages, then 1 file".
fn count_elements(block: &SetupBlock) -> String {
    let runs_of_one_kind = block
        .elements
        .chunk_by(|element, next| element.step.order_in_block() == next.step.order_in_block());
    let counts =
        runs_of_one_kind.map(|alike| text::count_with_noun(alike.len(), alike[0].step.noun()));
    text::join(counts, ", then ")
}

/// Returns the source of the functions in `library` that `script` calls, directly or indirectly, so
/// that unused ones take no room in the user data. Blank lines separate the library's functions.
fn source_of_called_helpers(script: &str, library: &str) -> String {
    let helpers: Vec<_> = library.split("\n\n").collect();
    let mut needed = String::new();

    // A helper may call one above it, so the library is read from the bottom.
    for helper in helpers.into_iter().rev() {
        let Some(name) = helper_name(helper) else {
            continue;
        };
        // Every helper takes arguments, so a call is its name followed by a space.
        let call = format!("{name} ");
        let is_called = script.contains(&call) || needed.contains(&call);
        if is_called {
            // Putting it in front keeps the library's order.
            needed = format!("{}\n{needed}", helper.trim_end());
        }
    }
    needed
}

/// Returns the name of the bash or PowerShell function that `helper` defines below its comments:
/// `with_retries() {` gives `with_retries`, and `function Save-Url($Url) {` gives `Save-Url`.
fn helper_name(helper: &str) -> Option<&str> {
    let first_line = helper.lines().find(|line| !line.starts_with('#'))?;
    first_line.trim_start_matches("function ").split('(').next()
}
