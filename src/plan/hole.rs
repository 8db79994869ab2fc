//! Defines rendered text, and the gaps in it that a tool fills in.

use crate::eks::ids;
use crate::preset::{Key, Preset};
use crate::syntax::template::Template;

/// Rendered text that may have holes.
pub type Text = Template<Hole>;

/// Returns `text` as a string, leaving out the placeholders that the tool fills in later.
pub fn without_holes(text: &Text) -> String {
    text.fill(|_| String::new())
}

/// Joins the sections that are not empty, with a blank line between them.
pub fn join_sections(sections: impl IntoIterator<Item = Text>) -> Text {
    let written = sections.into_iter().filter(|section| !section.is_empty());
    Text::join(written, "\n")
}

/// A placeholder in rendered text for a value that the target tool fills in at deploy time. The
/// value is safe between any kind of quotes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hole {
    ClusterName,
    Endpoint,
    CertificateAuthority,
    ServiceCidr,
    DnsAddress,
    /// The tool fills in the base64 of its variable of this name.
    Variable(String),
    StackName,
    Region,
    UrlSuffix,
    RoleName,
}

impl Hole {
    /// Returns the preset field that this placeholder's value comes from, or is most closely tied
    /// to.
    pub fn preset_field(&self) -> Key {
        match self {
            Self::ClusterName => Key::ClusterName,
            Self::Endpoint => Key::Endpoint,
            Self::CertificateAuthority => Key::CertificateAuthority,
            Self::ServiceCidr | Self::DnsAddress => Key::ServiceCidr,
            Self::Variable(_) => Key::Env,
            Self::StackName | Self::RoleName => Key::GroupName,
            Self::Region | Self::UrlSuffix => Key::Region,
        }
    }

    /// Returns this placeholder's value, if it can be worked out from the preset's `cluster` table.
    pub fn value_in(&self, preset: &Preset) -> Option<String> {
        let Preset {
            cluster, terraform, ..
        } = preset;
        match self {
            Self::ClusterName => cluster.name.clone(),
            Self::Endpoint => cluster.endpoint.clone(),
            Self::CertificateAuthority => cluster.certificate_authority.clone(),
            // If the preset gives the service CIDR as a Terraform expression, the CIDR and the
            // DNS address are placeholder words. The finished export has code in their place.
            Self::ServiceCidr => match terraform.placeholder_for(Key::ServiceCidr) {
                Some(word) => Some(word.to_owned()),
                None => Some(cluster.service_cidr?.to_string()),
            },
            Self::DnsAddress => match terraform.dns_address() {
                Some(word) => Some(word),
                None => Some(ids::dns_address(cluster.service_cidr?).to_string()),
            },
            // Variables and the stack's details are always left for the tool to fill in.
            _ => None,
        }
    }

    /// Returns the typical length of this placeholder's value in bytes, for estimating user data
    /// size.
    pub fn usual_length(&self) -> usize {
        match self {
            // This is a whole certificate in base64.
            Self::CertificateAuthority => 1500,
            Self::Endpoint | Self::Variable(_) => 80,
            _ => 20,
        }
    }
}
