//! The `proxy` recipe sends the node's HTTP and HTTPS requests through a proxy.

use std::collections::BTreeMap;

use ipnet::Ipv4Net;
use serde_json::json;

use super::RecipeLowering;
use crate::eks::{Os, host, ids};
use crate::finding::Finding;
use crate::preset::setup::SetupStep;
use crate::preset::{Cluster, Key, Stage};
use crate::syntax::unknown;
use crate::syntax::{powershell, systemd, text};

/// Requests to these bypass the proxy: the node itself, instance metadata, and every range that a
/// VPC or its services can have.
#[rustfmt::skip]
const DIRECT: [&str; 10] = [
    "localhost", "127.0.0.1", "169.254.169.254", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10",
    ".internal", ".svc", ".cluster.local",
];
const DIRECT_ON_IPV6: [&str; 4] = ["::1", "fd00:ec2::254", "fc00::/7", ".api.aws"];

const WINDOWS_PROXY: &str = include_str!("proxy.ps1");
/// This script makes one PowerShell process use the proxy.
/// <https://learn.microsoft.com/powershell/azure/az-powershell-proxy>
const USE_PROXY: &str = include_str!("use-proxy.ps1");

/// Returns every host, domain and range that bypasses the proxy: those that each node needs, those
/// of this cluster, and then the operator's `no_proxy`.
fn hosts_that_bypass_the_proxy(cluster: &Cluster, no_proxy: Vec<String>) -> Vec<String> {
    let is_china = cluster
        .region
        .as_deref()
        .is_some_and(|region| ids::partition(region) == "aws-cn");
    let eks_domain = if is_china {
        ".eks.amazonaws.com.cn"
    } else {
        ".eks.amazonaws.com"
    };

    let mut exemptions = DIRECT.map(str::to_owned).to_vec();
    exemptions.push(eks_domain.to_owned());
    if cluster.is_ipv6() {
        exemptions.extend(DIRECT_ON_IPV6.map(str::to_owned));
    }

    let of_cluster = addresses_of_cluster(cluster, eks_domain);
    for name in of_cluster.into_iter().chain(no_proxy) {
        if !exemptions.contains(&name) {
            exemptions.push(name);
        }
    }
    exemptions
}

/// Returns the host of the cluster's API server and its service range, as far as the preset gives
/// them. The host is left out if it is under `eks_domain`, which bypasses the proxy anyway.
fn addresses_of_cluster(cluster: &Cluster, eks_domain: &str) -> Vec<String> {
    let mut addresses = Vec::new();
    // If the endpoint is Terraform code, its host is not known here.
    if let Some(url) = &cluster.endpoint
        && !unknown::has_placeholder(url)
    {
        let api_server = url.trim_start_matches("https://").trim_end_matches('/');
        if !api_server.ends_with(eks_domain) {
            addresses.push(api_server.to_owned());
        }
    }
    if let Some(range) = cluster.service_cidr {
        addresses.push(range.to_string());
    }
    addresses
}

/// Checks one item of the `no-proxy` list: a host, a domain or a CIDR range.
fn check_no_proxy_item(typed: &str) -> Result<String, Finding> {
    let is_valid = ids::is_alphanumeric_or(typed, "-.:/");
    let help = "write a domain as .example.com, with no *";
    ids::checked(typed, is_valid, "a host, a domain or a range", help)
}

/// Expands `[recipes.proxy]` into each OS's own proxy settings, and into the proxy variables of the
/// preset's scripts.
pub fn lower(lowering: &mut RecipeLowering) {
    let url = lowering
        .reader
        .parse_value(Key::ProxyUrl, host::check_http_url);
    let no_proxy = lowering.reader.list(Key::NoProxy, check_no_proxy_item);
    lowering.require_one_of(&[Key::ProxyUrl]);
    let Some(url) = url else { return };

    let direct = hosts_that_bypass_the_proxy(&lowering.preset.cluster, no_proxy);
    let variables = proxy_variables(&url, &direct, lowering.os);
    match lowering.os {
        // nodeadm calls EC2 before any script runs, so only its own config is early enough.
        Os::Al2023 => {
            lowering.add_setting(
                Key::ProxyUrl,
                "instance.environment.default",
                json!(variables),
            );
        }
        Os::Bottlerocket => {
            let network = json!({"https-proxy": url, "no-proxy": direct});
            lowering.add_setting(Key::ProxyUrl, "network", network);
        }
        Os::Al2 | Os::Ubuntu => {
            let steps = systemd_drop_ins(&variables, lowering.os);
            lowering.add_block(Stage::Pre, Key::ProxyUrl, steps);
        }
        Os::Windows => {
            let steps = vec![SetupStep::script(winhttp_script(&url, &direct))];
            lowering.add_block(Stage::Pre, Key::ProxyUrl, steps);

            // PowerShell reads neither the variables nor WinHTTP's setting, so it is told too.
            let pattern = powershell::quote(&bypass_pattern(&direct));
            let script = text::fill(USE_PROXY, &[("DIRECT", &pattern)]);
            lowering.preset.commands.proxy_script = Some(script);
        }
    }
    lowering.preset.commands.proxy_and_ca_env.extend(variables);
}

/// Returns `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` for the proxy at `url`. `direct` lists the
/// hosts that bypass it.
fn proxy_variables(url: &str, direct: &[String], os: Os) -> BTreeMap<String, String> {
    let no_proxy = direct.join(",");
    let mut variables = BTreeMap::new();
    for (name, value) in [
        ("HTTP_PROXY", url),
        ("HTTPS_PROXY", url),
        ("NO_PROXY", &no_proxy),
    ] {
        variables.insert(name.to_owned(), value.to_owned());
        // Linux also gets each name in lower case, because curl ignores `HTTP_PROXY` in capitals.
        // On Windows the two spellings are the same variable.
        if os != Os::Windows {
            variables.insert(name.to_lowercase(), value.to_owned());
        }
    }
    variables
}

/// Returns the steps that pass the proxy variables to containerd and the kubelet in systemd
/// drop-ins, and then restart containerd.
fn systemd_drop_ins(variables: &BTreeMap<String, String>, os: Os) -> Vec<SetupStep> {
    let mut units = vec!["containerd.service", os.kubelet_unit()];
    // On AL2 a separate unit pulls the pause image before the kubelet starts.
    if os == Os::Al2 {
        units.push("sandbox-image.service");
    }

    let drop_in = format!("[Service]\n{}", systemd::environment(variables));
    let mut steps = Vec::new();
    for unit in units {
        let path = format!("/etc/systemd/system/{unit}.d/proxy.conf");
        // Only root may read the file, since the proxy's URL may have a password in it.
        steps.push(SetupStep::file(path, &drop_in, 0o600));
    }
    steps.push(SetupStep::script(
        "systemctl daemon-reload\nsystemctl try-restart containerd\n",
    ));
    steps
}

/// Returns the script that sets WinHTTP's proxy to `url`, except for the hosts in `direct`. The
/// script also passes the proxy variables to the whole machine and to containerd.
fn winhttp_script(url: &str, direct: &[String]) -> String {
    // WinHTTP takes no CIDR ranges, so those are left out. It writes `.internal` as `*.internal`.
    let mut patterns = Vec::new();
    for name in direct.iter().filter(|name| !name.contains('/')) {
        let wildcard = if name.starts_with('.') { "*" } else { "" };
        patterns.push(format!("{wildcard}{name}"));
    }

    // WinHTTP takes only the host and port: `http://me:secret@proxy:3128/` gives `proxy:3128`.
    let after_scheme = url.rsplit("://").next().unwrap_or_default();
    let after_login = after_scheme.rsplit('@').next().unwrap_or_default();
    let server = powershell::quote(after_login.trim_end_matches('/'));
    let bypass = powershell::quote(&patterns.join(";"));
    text::fill(WINDOWS_PROXY, &[("SERVER", &server), ("BYPASS", &bypass)])
}

/// Converts the hosts, domains and CIDR ranges that bypass the proxy to one regular expression for
/// .NET's proxy bypass list. .NET matches it against `scheme://host:port`.
///
/// For example, `10.0.0.0/8` and `.internal` give
/// `://(10\.\d+\.\d+\.\d+|(.*\.)?(internal))(:\d+)?$`. A name also matches its subdomains.
fn bypass_pattern(direct: &[String]) -> String {
    let mut ranges = Vec::new();
    let mut names = Vec::new();
    for exemption in direct {
        // An IPv4 range is expanded to match its addresses. Anything else is matched literally.
        let pattern = match exemption.parse::<Ipv4Net>() {
            Ok(range) => range_pattern(range),
            Err(_) => exemption.trim_start_matches('.').replace('.', r"\."),
        };
        if exemption.contains('/') {
            ranges.push(pattern);
        } else {
            names.push(pattern);
        }
    }

    let ranges = ranges.join("|");
    let names = names.join("|");
    format!(r"://({ranges}|(.*\.)?({names}))(:\d+)?$")
}

/// Returns a regular expression that matches the addresses in `range`.
fn range_pattern(range: Ipv4Net) -> String {
    let first_address = range.network().octets();
    let last_address = range.broadcast().octets();
    let octets = first_address
        .into_iter()
        .zip(last_address)
        .map(|(first, last)| octet_pattern(first, last));
    text::join(octets, r"\.")
}

/// Returns a regular expression that matches the numbers from `first` to `last`.
fn octet_pattern(first: u8, last: u8) -> String {
    if first == 0 && last == u8::MAX {
        return r"\d+".to_owned();
    }
    if first == last {
        return first.to_string();
    }

    // Each run of ten is one alternative, so 16 to 31 becomes `(1[6-9]|2[0-9]|3[0-1])`.
    let mut alternatives = Vec::new();
    for tens in first / 10..=last / 10 {
        let leading_digits = if tens == 0 {
            String::new()
        } else {
            tens.to_string()
        };
        let low = if tens == first / 10 { first % 10 } else { 0 };
        let high = if tens == last / 10 { last % 10 } else { 9 };
        alternatives.push(format!("{leading_digits}[{low}-{high}]"));
    }
    format!("({})", alternatives.join("|"))
}
