//! The AMI that a file asks for.

use super::Group;
use crate::eks::PublishedAmi;
use crate::preset::Key;
use crate::syntax::source::At;
use crate::syntax::unknown;

/// The published AMI that all of these names or parameters select. Other words are passed over.
pub fn published(names: &str) -> Option<PublishedAmi> {
    // An expression such as `var.cluster_version` is taken for a Kubernetes version.
    let names = unknown::replace(names, |unknown| {
        if unknown.expression.to_lowercase().contains("version") { "1.*" } else { "*" }.to_owned()
    });
    let mut all = names.split_whitespace().filter_map(PublishedAmi::named);
    let first = all.next()?;
    all.all(|other| other == first).then_some(first)
}

impl Group {
    /// Takes the build that the name or the SSM parameter of a published AMI pins.
    pub(super) fn set_release_named_in(&mut self, names: &str, at: &Option<At>) {
        let release = published(names).and_then(|ami| ami.release);
        self.set_text(Key::AmiRelease, &release.unwrap_or_default(), at);
    }
}
