//! Checks AWS names and ids. A value that passes is safe between quotes in every format.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::finding::{Finding, invalid_value_error};
use crate::syntax::{encoding, text, unknown};

/// The accepted value, or the finding that says what is wrong with it.
pub type Checked = Result<String, Finding>;

/// Says whether `text` is not empty, and has only ASCII letters, digits and characters of
/// `punctuation`.
pub fn is_alphanumeric_or(text: &str, punctuation: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Returns `typed` if `is_valid`. Otherwise returns the error "`typed` is not `expected`", with
/// `help` as its advice.
pub fn checked(typed: &str, is_valid: bool, expected: &str, help: &str) -> Checked {
    if is_valid {
        Ok(typed.to_owned())
    } else {
        Err(invalid_value_error(typed, expected, help))
    }
}

/// Checks the name of an EKS cluster or node group, which may have at most `longest` characters.
/// `expected` describes a valid name in the error.
fn eks_name(typed: &str, longest: usize, expected: &str) -> Checked {
    let is_valid =
        is_alphanumeric_or(typed, "-_") && !typed.starts_with(['-', '_']) && typed.len() <= longest;
    let help = format!(
        "start the name with a letter or digit, and use at most {longest} letters, digits, `-` and `_`"
    );
    checked(typed, is_valid, expected, &help)
}

pub fn cluster_name(typed: &str) -> Checked {
    eks_name(typed, 100, "a valid name for an EKS cluster")
}

pub fn group_name(typed: &str) -> Checked {
    eks_name(typed, 63, "a valid name for a node group")
}

/// Accepts a name that has the form of an AWS region, such as `eu-west-1`.
pub fn region(typed: &str) -> Checked {
    // An availability zone, such as `eu-west-1a`, ends in a digit and a letter.
    let looks_like_zone = matches!(typed.as_bytes(), [.., b'0'..=b'9', b'a'..=b'z']);
    let help = if looks_like_zone {
        "write a region such as eu-west-1, without the availability zone's letter"
    } else {
        "write a region such as eu-west-1"
    };
    checked(typed, is_region(typed), "an AWS region", help)
}

/// Says whether `text` is two or more lower-case words and a number, joined by dashes.
fn is_region(text: &str) -> bool {
    let Some((area, number)) = text.rsplit_once('-') else {
        return false;
    };
    let is_area = area.contains('-')
        && area
            .split('-')
            .all(|word| word.len() >= 2 && word.chars().all(|c| c.is_ascii_lowercase()));
    // `parse` alone would also accept a leading `+`.
    let is_number = is_alphanumeric_or(number, "") && number.parse::<u8>().is_ok();
    is_area && is_number
}

/// Returns the partition that the ARNs of a region have, such as `aws-cn`.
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

/// Returns the name by which IAM knows EC2 (its service principal) in `region`. Returns `None` in
/// the usual case, where that name is `ec2.` followed by the region's DNS suffix.
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/partitions.go>
pub fn irregular_ec2_principal(region: &str) -> Option<&'static str> {
    matches!(partition(region), "aws-eusc" | "aws-iso-e" | "aws-iso-f")
        .then_some("ec2.amazonaws.com")
}

/// Accepts the https URL of a cluster's API server.
pub fn endpoint(typed: &str) -> Checked {
    let is_valid = typed
        .strip_prefix("https://")
        .is_some_and(|host| is_alphanumeric_or(host.trim_end_matches('/'), "-.:[]"));
    let help = "copy `endpoint` from `aws eks describe-cluster`, with its https://";
    checked(typed, is_valid, "the URL of an API server", help)
}

/// Accepts a cluster's CA as base64 or as PEM text, and returns base64 on one line, as EKS gives
/// it.
pub fn certificate_authority(typed: &str) -> Checked {
    if typed.starts_with("-----BEGIN CERTIFICATE-----") {
        let pem = text::with_final_newline(&text::unix_lines(typed));
        return Ok(encoding::base64(pem));
    }

    let joined: String = typed.split_whitespace().collect();
    let is_base64 = encoding::from_base64(&joined).is_some();
    let help = "copy all of `certificateAuthority.data` from `aws eks describe-cluster`";
    checked(&joined, is_base64, "a certificate in base64", help)
}

/// Reads the CIDR range of a cluster's services, and returns it in its canonical form.
pub fn service_cidr(typed: &str) -> Result<IpNet, Finding> {
    let help = "copy `serviceIpv4Cidr` or `serviceIpv6Cidr` from `aws eks describe-cluster`";
    let network: IpNet = typed
        .parse()
        .map_err(|_| invalid_value_error(typed, "a CIDR range", help))?;

    // The cluster's DNS has the range's first address plus ten, so the smallest range that holds it
    // has four host bits, or 16 addresses.
    let host_bits = network.max_prefix_len() - network.prefix_len();
    if host_bits < 4 {
        return Err(invalid_value_error(
            typed,
            "a CIDR range that is large enough for a cluster's services",
            help,
        ));
    }

    // AL2 and AL2023 get the DNS address by editing the range's text, so the range must be written
    // with its first address: `172.20.1.5/16` becomes `172.20.0.0/16`.
    Ok(network.trunc())
}

/// Returns the address that EKS gives to the cluster's DNS service, which is the tenth of the
/// `services` range: `172.20.0.0/16` gives `172.20.0.10`.
pub fn dns_address(services: IpNet) -> IpAddr {
    // The low bits of a range's first address are zero, so `| 10` adds ten.
    match services.network() {
        IpAddr::V4(first) => IpAddr::V4((first.to_bits() | 10).into()),
        IpAddr::V6(first) => IpAddr::V6((first.to_bits() | 10).into()),
    }
}

/// Reads one IP address, or several with commas between them.
pub fn parse_ip_addresses(typed: &str) -> Result<Vec<IpAddr>, Finding> {
    typed.split(',').map(ip_address).collect()
}

fn ip_address(typed: &str) -> Result<IpAddr, Finding> {
    typed.trim().parse().map_err(|_| {
        invalid_value_error(
            typed,
            "an IP address",
            "write an address such as 172.20.0.10",
        )
    })
}

/// Returns a check that accepts an EC2 id with this prefix, such as `subnet-0123456789abcdef0`.
pub fn resource_id_checker(prefix: &'static str) -> impl Fn(&str) -> Checked {
    move |typed| {
        let digits = typed
            .strip_prefix(prefix)
            .and_then(|rest| rest.strip_prefix('-'));
        let is_valid = digits.is_some_and(|digits| is_alphanumeric_or(digits, ""));

        let expected = format!("an id that starts with {prefix}-");
        let help = format!("write an id such as {prefix}-0123456789abcdef0");
        checked(typed, is_valid, &expected, &help)
    }
}

/// Accepts a name of the form `family.size`, and returns it in lower case.
pub fn instance_type(typed: &str) -> Checked {
    let typed = typed.to_ascii_lowercase();
    let parts = typed.split_once('.');
    let is_valid = parts.is_some_and(|(family, size)| {
        is_alphanumeric_or(family, "-") && is_alphanumeric_or(size, "-")
    });
    checked(
        &typed,
        is_valid,
        "an instance type",
        "write an instance type such as m6i.large",
    )
}

/// Accepts the name or the ARN of an IAM role.
pub fn role(typed: &str) -> Checked {
    let is_arn = typed.starts_with("arn:") && typed.contains(":role/");
    let is_valid = is_alphanumeric_or(typed, if is_arn { "+=,.@_-:/" } else { "+=,.@_-" });
    checked(
        typed,
        is_valid,
        "the name or ARN of an IAM role",
        "copy the role's name or ARN from `aws iam get-role`",
    )
}

/// Says whether an IAM role is given by its ARN, and not by its name. If `role` is a placeholder
/// for Terraform code, the answer is a guess from that code: `aws_iam_role.node.name` and
/// `aws_iam_role.node.id` are names, and anything else, such as `var.role`, is an ARN.
pub fn is_role_arn(role: &str) -> bool {
    match unknown::sole_placeholder(role) {
        Some(unknown) => {
            let code = unknown.expression.trim();
            !code.ends_with("name") && !code.ends_with(".id")
        }
        None => role.starts_with("arn:"),
    }
}

/// Returns the name of an IAM role, given its name or its ARN.
pub fn role_name(role: &str) -> &str {
    role.rsplit('/').next().unwrap_or(role)
}

/// This IAM policy lets Session Manager reach a node.
pub const SESSION_MANAGER: &str = "AmazonSSMManagedInstanceCore";

/// Accepts the name of an AWS managed policy, or the ARN of any IAM policy.
pub fn policy(typed: &str) -> Checked {
    let is_arn = typed.starts_with("arn:") && typed.contains(":policy/");
    let is_valid = is_alphanumeric_or(typed, if is_arn { "+=,.@_-:/" } else { "+=,.@_-/" });
    let help = format!(
        "give an AWS managed policy by its name, such as {SESSION_MANAGER}, and your own policy by its ARN"
    );
    checked(typed, is_valid, "the name or ARN of an IAM policy", &help)
}

/// Returns the ARN of an IAM policy, given its ARN or the name of an AWS managed policy.
pub fn policy_arn(policy: &str, partition: &str) -> String {
    if policy.starts_with("arn:") {
        policy.to_owned()
    } else {
        format!("arn:{partition}:iam::aws:policy/{policy}")
    }
}

/// Returns the name of an AWS managed policy, given its name or its ARN. Returns `None` for the ARN
/// of a policy in the operator's own account.
pub fn name_of_aws_policy(policy: &str) -> Option<&str> {
    if let Some((_, name)) = policy.split_once(":iam::aws:policy/") {
        return Some(name);
    }
    if policy.starts_with("arn:") {
        return None;
    }
    Some(policy)
}

/// Accepts the id, the alias or the ARN of a KMS key.
pub fn kms_key(typed: &str) -> Checked {
    checked(
        typed,
        is_alphanumeric_or(typed, "-_:/"),
        "the id, alias or ARN of a KMS key",
        "copy the key's ARN",
    )
}

/// Accepts the name of an SSM parameter, such as `join-token` or `/nodes/token`. SSM's rules are at
/// <https://docs.aws.amazon.com/systems-manager/latest/APIReference/API_PutParameter.html>.
pub fn ssm_path(typed: &str) -> Checked {
    let lacks_its_leading_slash = typed.contains('/') && !typed.starts_with('/');
    // The node passes the name to the aws CLI, which would take it for an option.
    let looks_like_an_option = typed.starts_with('-');
    let is_valid =
        is_alphanumeric_or(typed, "-_./") && !lacks_its_leading_slash && !looks_like_an_option;
    checked(
        typed,
        is_valid,
        "the name of an SSM parameter",
        "write a parameter name such as /nodes/token",
    )
}

/// Returns a finding if EC2 would refuse a tag with this key and value.
pub fn check_ec2_tag(key: &str, value: &str) -> Result<(), Finding> {
    let is_reserved = key.to_lowercase().starts_with("aws:");
    // A part that is filled in later, such as `${var.team}`, has no length yet, so it is not
    // counted.
    let known_text = unknown::replace(value, |_| String::new());
    let fits = (1..=128).contains(&key.chars().count()) && known_text.chars().count() <= 256;
    if fits && !is_reserved {
        return Ok(());
    }

    let help = "give the tag a key of 1 to 128 characters that does not start with `aws:`, and a value of at most 256 characters";
    Err(invalid_value_error(key, "a tag that EC2 accepts", help))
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
    fn only_an_ssm_parameter_in_a_hierarchy_needs_a_leading_slash() {
        for name in ["join-token", "join_token.v2", "/nodes/join-token"] {
            assert!(ssm_path(name).is_ok(), "{name}");
        }
        for name in ["nodes/token", "--token", "a b", ""] {
            assert!(ssm_path(name).is_err(), "{name}");
        }
    }

    #[test]
    fn regions_are_accepted_but_zones_are_not_and_china_has_its_own_partition() {
        assert!(region("us-gov-west-1").is_ok());
        assert!(region("eu-west-1a").is_err());
        assert_eq!(partition("cn-north-1"), "aws-cn");
    }
}
