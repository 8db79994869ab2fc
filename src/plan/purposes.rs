//! Holds the captions of scaffolding that several files write. In the preview, neighbouring lines
//! with the same caption fold together. A caption has room for 38 characters.

pub const SIGNATURE_CAPTION: &str = "Comment: written by nodesmith";
pub const STARTS: &str = "Script header";
pub const SAVES: &str = "Saving your scripts on the node";
pub const RUNS_STAGES: &str = "Helper that runs and logs your scripts";
pub const RUNS_PRE: &str = "Running your pre commands";
pub const RUNS_EVERY_BOOT: &str = "Running your every-boot commands";
pub const RUNS_POST: &str = "Running your post commands";
pub const WAITS: &str = "Waiting for the node to join";
pub const SIGNALS: &str = "Signal to CloudFormation";
pub const PREPARES_SETUP: &str = "Helpers for your set-up blocks";
pub const BOOTSTRAPS: &str = "Bootstrap call that joins the cluster";
