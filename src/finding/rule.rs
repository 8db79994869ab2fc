//! Lists the ids of the rules. What each one means is in `rules/`.
//!
//! Scripts depend on the ids, so add to the end of the list, and rename nothing.

use std::fmt;
use std::str::FromStr;

use super::{Finding, invalid_value_error};

/// Declares the enum `Rule` from pairs of a variant and its id.
macro_rules! rules {
    ($($name:ident = $id:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $($name,)+
        }

        impl Rule {
            pub const ALL: &'static [Self] = &[$(Self::$name),+];

            pub fn id(self) -> &'static str {
                match self {
                    $(Self::$name => $id,)+
                }
            }
        }
    };
}

rules! {
    Syntax = "syntax",
    UnknownKey = "unknown-key",
    InvalidValue = "invalid-value",
    MissingValue = "missing-value",
    UnreadableFile = "unreadable-file",
    InvalidLabel = "invalid-label",
    ReservedLabel = "reserved-label",
    InvalidTaint = "invalid-taint",
    InvalidArgument = "invalid-argument",
    RemovedFlag = "removed-flag",
    OwnedFlag = "owned-flag",
    UnsafeValue = "unsafe-value",
    Overridden = "overridden",
    Conflict = "conflict",
    Unsupported = "unsupported",
    UpToYou = "up-to-you",
    Unused = "unused",
    Unrouted = "unrouted",
    OsVersion = "os-version",
    AmiTooOld = "ami-too-old",
    VersionUnknown = "version-unknown",
    InstanceMismatch = "instance-mismatch",
    UnknownInstanceType = "unknown-instance-type",
    TooManyPods = "too-many-pods",
    DnsAddress = "dns-address",
    Reboot = "reboot",
    SecondBootstrap = "second-bootstrap",
    NotOnHost = "not-on-host",
    WrongShell = "wrong-shell",
    HiddenFailure = "hidden-failure",
    Secret = "secret",
    Encoded = "encoded",
    TooLarge = "too-large",
    DroppedInput = "dropped-input",
    WrongOrder = "wrong-order",
    Deadlock = "deadlock",
    SettingLost = "setting-lost",
    WrongFormat = "wrong-format",
    MissingWrapper = "missing-wrapper",
    MimeStructure = "mime-structure",
    NonAscii = "non-ascii",
    NoBootstrap = "no-bootstrap",
    SplitArguments = "split-arguments",
    Al2Idiom = "al2-idiom",
    Unexpanded = "unexpanded",
    HostDamage = "host-damage",
    UnstableBytes = "unstable-bytes",
    ShellSyntax = "shell-syntax",
    Unresolved = "unresolved",
    Undecided = "undecided",
    Rewritten = "rewritten",
    NeedsYou = "needs-you",
    Advice = "advice",
    NotChecked = "not-checked",
    FeatureGate = "feature-gate",
    MetadataToken = "metadata-token",
    PackageInstall = "package-install",
    PastedCharacter = "pasted-character",
    MissingRight = "missing-right",
    JoinFailure = "join-failure",
    Harmless = "harmless",
    BootProgress = "boot-progress",
    UnitOrder = "unit-order",
    UnmetNeed = "unmet-need",
    WrongDisk = "wrong-disk",
    UnexplainedLine = "unexplained-line",
}

impl FromStr for Rule {
    type Err = Finding;

    fn from_str(typed: &str) -> Result<Self, Finding> {
        let wanted = typed.trim().replace('_', "-");
        for &rule in Self::ALL {
            if rule.id().eq_ignore_ascii_case(&wanted) {
                return Ok(rule);
            }
        }

        let ids = Self::ALL.iter().map(|rule| rule.id());
        let error = invalid_value_error(
            typed,
            "the id of a rule",
            "`nodesmith rule` lists the rule ids",
        );
        Err(error.suggesting_nearest(typed, ids))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}
