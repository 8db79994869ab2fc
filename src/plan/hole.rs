//! The places in rendered text that a tool fills in.

use crate::eks::ids;
use crate::preset::{Cluster, Key};
use crate::syntax::template::Template;

pub type Text = Template<Hole>;

/// A value that a tool fills in. What it holds is safe between any quotes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hole {
    ClusterName,
    Endpoint,
    CertificateAuthority,
    ServiceCidr,
    DnsAddress,
    /// The base64 of the variable of this name.
    Variable(String),
    StackName,
    Region,
    UrlSuffix,
    RoleName,
}

impl Hole {
    /// The field that would fill it.
    pub fn key(&self) -> Key {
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

    pub fn value_in(&self, cluster: &Cluster) -> Option<String> {
        match self {
            Self::ClusterName => cluster.name.clone(),
            Self::Endpoint => cluster.endpoint.clone(),
            Self::CertificateAuthority => cluster.certificate_authority.clone(),
            Self::ServiceCidr => cluster.service_cidr.map(|range| range.to_string()),
            Self::DnsAddress => cluster
                .service_cidr
                .map(|range| ids::dns_address(range).to_string()),
            _ => None,
        }
    }

    /// For estimating the size of user data.
    pub fn usual_length(&self) -> usize {
        match self {
            Self::CertificateAuthority => 1500,
            Self::Endpoint | Self::Variable(_) => 80,
            _ => 20,
        }
    }
}
