//! The forms of AWS names and ids. What passes here is safe between quotes in every format.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::finding::{Finding, invalid};
use crate::syntax::{encoding, text};

pub type Checked = Result<String, Finding>;

pub fn made_of(text: &str, others: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

pub fn checked(typed: &str, is_valid: bool, expected: &str, help: &str) -> Checked {
    if is_valid {
        Ok(typed.to_owned())
    } else {
        Err(invalid(typed, expected, help))
    }
}

fn name(typed: &str, longest: usize, expected: &str) -> Checked {
    let is_valid = made_of(typed, "-_") && !typed.starts_with(['-', '_']) && typed.len() <= longest;
    let help =
        format!("start with a letter or digit, and use at most {longest} of those, `-` and `_`");
    checked(typed, is_valid, expected, &help)
}

pub fn cluster_name(typed: &str) -> Checked {
    name(typed, 100, "the name of an EKS cluster")
}

pub fn group_name(typed: &str) -> Checked {
    name(typed, 63, "a name for a node group")
}

pub fn region(typed: &str) -> Checked {
    let words: Vec<_> = typed.split('-').collect();
    let is_word = |word: &&str| word.len() >= 2 && word.chars().all(|c| c.is_ascii_lowercase());
    let is_valid = words.split_last().is_some_and(|(number, words)| {
        words.len() >= 2
            && words.iter().all(is_word)
            && made_of(number, "")
            && number.parse::<u8>().is_ok()
    });
    let is_zone = matches!(typed.as_bytes(), [.., b'0'..=b'9', b'a'..=b'z']);
    let help = if is_zone {
        "write it as eu-west-1, without a zone's letter"
    } else {
        "write it as eu-west-1"
    };
    checked(typed, is_valid, "an AWS region", help)
}

/// The partition in the ARNs of a region.
pub fn partition(region: &str) -> &'static str {
    const BY_PREFIX: [(&str, &str); 7] = [
        ("cn-", "aws-cn"),
        ("us-gov-", "aws-us-gov"),
        ("us-iso-", "aws-iso"),
        ("us-isob-", "aws-iso-b"),
        ("eu-isoe-", "aws-iso-e"),
        ("us-isof-", "aws-iso-f"),
        ("eusc-", "aws-eusc"),
    ];
    BY_PREFIX
        .iter()
        .find(|(prefix, _)| region.starts_with(prefix))
        .map_or("aws", |(_, name)| name)
}

pub fn endpoint(typed: &str) -> Checked {
    let host = typed
        .strip_prefix("https://")
        .map(|host| host.trim_end_matches('/'));
    let help = "copy `endpoint` from `aws eks describe-cluster`, with its https://";
    checked(
        typed,
        host.is_some_and(|host| made_of(host, "-.:[]")),
        "the URL of an API server",
        help,
    )
}

/// Base64 as EKS gives it. Wrapped base64, and the PEM text itself, come out the same.
pub fn certificate_authority(typed: &str) -> Checked {
    if typed.starts_with("-----BEGIN CERTIFICATE-----") {
        return Ok(encoding::base64(text::with_final_newline(
            &text::unix_lines(typed),
        )));
    }
    let joined: String = typed.split_whitespace().collect();
    let help = "copy `certificateAuthority.data` from `aws eks describe-cluster`, whole";
    checked(
        &joined,
        encoding::from_base64(&joined).is_some(),
        "base64",
        help,
    )
}

pub fn service_cidr(typed: &str) -> Result<IpNet, Finding> {
    let help = "copy `serviceIpv4Cidr` or `serviceIpv6Cidr` from `aws eks describe-cluster`";
    let network: IpNet = typed
        .parse()
        .map_err(|_| invalid(typed, "a CIDR range", help))?;
    // Both AMIs derive the DNS address from the text, so it has to be the canonical one.
    let has_room = network.max_prefix_len() - network.prefix_len() >= 4;
    has_room
        .then(|| network.trunc())
        .ok_or_else(|| invalid(typed, "a range that holds services", help))
}

/// The address that EKS gives to the cluster's DNS service.
pub fn dns_address(services: IpNet) -> IpAddr {
    match services.network() {
        IpAddr::V4(first) => IpAddr::V4((first.to_bits() | 10).into()),
        IpAddr::V6(first) => IpAddr::V6((first.to_bits() | 10).into()),
    }
}

/// One address, or several between commas.
pub fn addresses(typed: &str) -> Result<Vec<IpAddr>, Finding> {
    let parse = |address: &str| {
        address
            .trim()
            .parse()
            .map_err(|_| invalid(address, "an IP address", "write it as 172.20.0.10"))
    };
    typed.split(',').map(parse).collect()
}

/// An id such as `subnet-0123456789abcdef0`.
pub fn resource(prefix: &'static str) -> impl Fn(&str) -> Checked {
    move |typed| {
        let digits = typed
            .strip_prefix(prefix)
            .and_then(|rest| rest.strip_prefix('-'));
        let help = format!("write it as {prefix}-0123456789abcdef0");
        let expected = format!("an id that starts with {prefix}-");
        checked(
            typed,
            digits.is_some_and(|digits| made_of(digits, "")),
            &expected,
            &help,
        )
    }
}

pub fn instance_type(typed: &str) -> Checked {
    let typed = typed.to_ascii_lowercase();
    let parts = typed.split_once('.');
    let is_valid = parts.is_some_and(|(family, size)| made_of(family, "-") && made_of(size, "-"));
    checked(
        &typed,
        is_valid,
        "an instance type",
        "write it as m6i.large",
    )
}

pub fn role(typed: &str) -> Checked {
    let is_arn = typed.starts_with("arn:") && typed.contains(":role/");
    let is_valid = made_of(typed, if is_arn { "+=,.@_-:/" } else { "+=,.@_-" });
    checked(
        typed,
        is_valid,
        "the name or ARN of an IAM role",
        "copy it from `aws iam get-role`",
    )
}

/// The name of a role, given its name or its ARN.
pub fn role_name(role: &str) -> &str {
    role.rsplit('/').next().unwrap_or(role)
}

/// The policy that lets Session Manager reach a node.
pub const SESSION_MANAGER: &str = "AmazonSSMManagedInstanceCore";

/// The name of one of AWS's policies, or the ARN of any.
pub fn policy(typed: &str) -> Checked {
    let is_arn = typed.starts_with("arn:") && typed.contains(":policy/");
    let is_valid = made_of(typed, if is_arn { "+=,.@_-:/" } else { "+=,.@_-/" });
    let help =
        format!("write one of AWS's by its name, as {SESSION_MANAGER}, and your own by its ARN");
    checked(typed, is_valid, "the name or ARN of an IAM policy", &help)
}

pub fn policy_arn(policy: &str, partition: &str) -> String {
    if policy.starts_with("arn:") {
        policy.to_owned()
    } else {
        format!("arn:{partition}:iam::aws:policy/{policy}")
    }
}

/// Nothing for a policy of the operator's own.
pub fn name_of_aws_policy(policy: &str) -> Option<&str> {
    match policy.split_once(":iam::aws:policy/") {
        Some((_, name)) => Some(name),
        None => Some(policy).filter(|_| !policy.starts_with("arn:")),
    }
}

pub fn kms_key(typed: &str) -> Checked {
    checked(
        typed,
        made_of(typed, "-_:/"),
        "the id, alias or ARN of a KMS key",
        "copy the key's ARN",
    )
}

pub fn ssm_path(typed: &str) -> Checked {
    let is_valid = made_of(typed, "-_./") && (typed.starts_with('/') || made_of(typed, "_."));
    checked(
        typed,
        is_valid,
        "the name of an SSM parameter",
        "write it as /nodes/token",
    )
}

pub fn tag(key: &str, value: &str) -> Result<(), Finding> {
    let help =
        "a key has 1 to 128 characters and does not start with aws:, and a value at most 256";
    let is_reserved = key.to_lowercase().starts_with("aws:");
    let fits = (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256;
    checked(key, fits && !is_reserved, "a tag that EC2 takes", help).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dns_is_the_tenth_address_in_both_families() {
        let dns = |cidr| dns_address(service_cidr(cidr).unwrap()).to_string();
        assert_eq!(dns("172.20.3.4/16"), "172.20.0.10");
        assert_eq!(dns("fd12:3456:789a::/108"), "fd12:3456:789a::a");
    }

    #[test]
    fn a_zone_is_not_a_region() {
        assert!(region("us-gov-west-1").is_ok());
        assert!(region("eu-west-1a").is_err());
        assert_eq!(partition("cn-north-1"), "aws-cn");
    }
}
