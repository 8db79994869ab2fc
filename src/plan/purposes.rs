//! Holds the captions of scaffolding that several files write. In the preview, neighbouring lines
//! with the same caption fold together. A caption has room for 38 characters.

pub const SIGNS: &str = "says where this text came from";
pub const STARTS: &str = "starts the script";
pub const SAVES: &str = "saves your scripts on the node";
pub const RUNS_STAGES: &str = "runs and logs each stage";
pub const RUNS_PRE: &str = "runs pre";
pub const RUNS_EVERY_BOOT: &str = "runs every-boot at each boot";
pub const RUNS_POST: &str = "runs post after the join";
pub const WAITS: &str = "waits for the join";
pub const SIGNALS: &str = "signals CloudFormation";
pub const PREPARES_SETUP: &str = "prepares the set-up";
pub const BOOTSTRAPS: &str = "joins the cluster";
