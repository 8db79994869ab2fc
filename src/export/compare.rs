//! An export against a file that was written earlier.

use std::path::Path;

use super::Export;
use super::job::NEEDS;
use crate::eks::tools::updates::{Aspect, Manager};
use crate::eks::{Target, is_signature};
use crate::preset::Update;
use crate::syntax::encoding;
use crate::system::files;

/// Why writing to `path` could lose more than an earlier export, if it could.
pub fn risk_of_replacing(path: &Path) -> Option<&'static str> {
    if !path.is_file() {
        None
    } else if !is_an_export(path) {
        Some("was not written by nodesmith")
    } else {
        files::is_read_only(path).then_some("is read-only")
    }
}

pub fn is_an_export(path: &Path) -> bool {
    files::read_text(path).is_ok_and(|file| is_ours(&file))
}

/// The first line of a script is its shebang or its tag, so the signature may be the second.
const SIGNATURE_LINES: usize = 2;

fn is_ours(file: &str) -> bool {
    let decoded = encoding::from_base64(file.trim())
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let file = decoded.as_deref().unwrap_or(file);
    file.trim().is_empty() || file.lines().take(SIGNATURE_LINES).any(is_signature)
}

/// The sentence of a file's header that names the oldest version of the tool.
fn needed_version(file: &str) -> Option<&str> {
    let mut header = file.lines().map_while(|line| line.strip_prefix('#')).map(str::trim_start);
    header.find(|line| line.starts_with(NEEDS.0) && line.ends_with(NEEDS.1))
}

impl Export {
    /// Today's sentence about the tool's version, if `earlier` differs in nothing else.
    pub fn corrected_version(&self, earlier: &str) -> Option<&str> {
        let (old, new) = needed_version(earlier).zip(needed_version(&self.text))?;
        (earlier.replacen(old, new, 1) == self.text).then_some(new)
    }

    /// Whether a file that holds `earlier` needs no rewriting.
    pub fn is_current(&self, earlier: &str) -> bool {
        earlier == self.text || self.corrected_version(earlier).is_some()
    }

    /// Who carries a change out, for a group as this export writes it.
    pub fn manager(&self) -> Manager {
        let (mode, stack) = (self.preset.mode, &self.preset.export.stack);
        let is_managed = mode.is_managed_group();
        match self.target() {
            Target::Eksctl => Manager::Eksctl { is_managed },
            Target::Karpenter => Manager::Karpenter,
            Target::InstanceManager => Manager::InstanceGroup { is_managed },
            Target::Cloudposse => Manager::Cloudposse,
            _ if is_managed => Manager::Eks,
            Target::Cloudformation if stack.is_single_instance => Manager::ReplacingStack,
            Target::Cloudformation => match stack.update {
                Update::Rolling | Update::InstanceRefresh => Manager::RollingStack,
                Update::Replacing => Manager::ReplacingStack,
                Update::None => Manager::AutoScaling,
            },
            _ => Manager::AutoScaling,
        }
    }

    /// What applying changed user data does to the nodes that are running.
    pub fn fate_of_nodes(&self) -> &'static str {
        let manager = self.manager();
        manager.fate(manager.effect_of(Aspect::UserData))
    }
}
