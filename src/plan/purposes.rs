//! Holds the captions of scaffolding that several files write. In the preview, neighbouring lines
//! with the same caption fold together. A caption has room for 38 characters.

pub const SIGNATURE_CAPTION: &str = "Header comment";
pub const STARTS: &str = "Script header";
pub const SAVES: &str = "Script files on the node";
pub const RUNS_STAGES: &str = "Helper that runs and logs your scripts";
pub const RUNS_PRE: &str = "Launcher of your pre commands";
pub const RUNS_EVERY_BOOT: &str = "Launcher of your every-boot commands";
pub const RUNS_POST: &str = "Launcher of your post commands";
pub const WAITS: &str = "Helper that waits for the join";
pub const SIGNALS: &str = "Signal to CloudFormation";
pub const PREPARES_SETUP: &str = "Helpers for your set-up blocks";
pub const BOOTSTRAPS: &str = "Bootstrap call that joins the cluster";
