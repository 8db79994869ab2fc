//! The HTTP proxy.

use std::collections::BTreeMap;

use ipnet::Ipv4Net;
use serde_json::json;

use super::RecipeLowering;
use crate::eks::{Os, host, ids};
use crate::preset::setup::Work;
use crate::preset::{Cluster, Key, Stage};
use crate::syntax::{powershell, systemd, text};

/// The node itself, instance metadata, and every range that a VPC or its services can have.
#[rustfmt::skip]
const DIRECT: [&str; 10] = [
    "localhost", "127.0.0.1", "169.254.169.254", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10",
    ".internal", ".svc", ".cluster.local",
];
const DIRECT_ON_IPV6: [&str; 4] = ["::1", "fd00:ec2::254", "fc00::/7", ".api.aws"];

const WINDOWS_PROXY: &str = include_str!("proxy.ps1");
/// <https://learn.microsoft.com/powershell/azure/az-powershell-proxy>
const USE_PROXY: &str = include_str!("use-proxy.ps1");

fn exemptions(cluster: &Cluster, own: Vec<String>) -> Vec<String> {
    let is_china = cluster
        .region
        .as_deref()
        .is_some_and(|region| ids::partition(region) == "aws-cn");
    let api_servers = if is_china {
        ".eks.amazonaws.com.cn"
    } else {
        ".eks.amazonaws.com"
    };
    let mut all: Vec<_> = DIRECT
        .iter()
        .chain([&api_servers])
        .chain(DIRECT_ON_IPV6.iter().filter(|_| cluster.is_ipv6()))
        .map(|name| (*name).to_owned())
        .collect();
    let api_server = cluster.endpoint.as_deref().map(|url| {
        url.trim_start_matches("https://")
            .trim_end_matches('/')
            .to_owned()
    });
    let known = api_server
        .filter(|name| !name.ends_with(api_servers))
        .into_iter()
        .chain(cluster.service_cidr.map(|range| range.to_string()));
    for name in known.chain(own) {
        all.extend(Some(name).filter(|name| !all.contains(name)));
    }
    all
}

pub fn lower(lowering: &mut RecipeLowering) {
    const KEY: Key = Key::ProxyUrl;
    let exemption = |typed: &str| {
        ids::checked(
            typed,
            ids::made_of(typed, "-.:/"),
            "a host, a domain or a range",
            "write a domain as .example.com, with no *",
        )
    };
    let (url, own) = (
        lowering.reader.one(KEY, host::url),
        lowering.reader.list(Key::NoProxy, exemption),
    );
    lowering.needs(&[KEY]);
    let Some(url) = url else { return };
    let direct = exemptions(&lowering.preset.cluster, own);
    let upper = [
        ("HTTP_PROXY", url.clone()),
        ("HTTPS_PROXY", url.clone()),
        ("NO_PROXY", direct.join(",")),
    ];
    // curl reads only the lower-case http_proxy, and Windows has one variable for both spellings.
    let lower = upper
        .iter()
        .filter(|_| lowering.os != Os::Windows)
        .map(|(name, value)| (name.to_lowercase(), value.clone()));
    let variables: BTreeMap<_, _> = upper
        .iter()
        .map(|(name, value)| ((*name).to_owned(), value.clone()))
        .chain(lower)
        .collect();

    match lowering.os {
        // nodeadm calls EC2 before any script runs, so only its own config is early enough.
        Os::Al2023 => lowering.set(KEY, "instance.environment.default", json!(variables)),
        Os::Bottlerocket => lowering.set(
            KEY,
            "network",
            json!({"https-proxy": url, "no-proxy": direct}),
        ),
        Os::Al2 | Os::Ubuntu => {
            let drop_in = format!("[Service]\n{}", systemd::environment(&variables));
            let units = [
                "containerd.service",
                lowering.os.kubelet_unit(),
                "sandbox-image.service",
            ];
            let files = units
                .iter()
                .take(if lowering.os == Os::Al2 { 3 } else { 2 })
                .map(|unit| {
                    Work::file(
                        format!("/etc/systemd/system/{unit}.d/proxy.conf"),
                        &drop_in,
                        0o600,
                    )
                });
            let reload =
                Work::script("systemctl daemon-reload\nsystemctl try-restart containerd\n");
            lowering.run(
                Stage::Pre,
                files.chain([reload]).map(|work| (KEY, work)).collect(),
            );
        }
        Os::Windows => {
            lowering.run(
                Stage::Pre,
                vec![(KEY, Work::script(winhttp(&url, &direct)))],
            );
            let pattern = powershell::quote(&bypass_pattern(&direct));
            lowering.preset.commands.proxy_script =
                Some(text::fill(USE_PROXY, &[("DIRECT", &pattern)]));
        }
    }
    lowering.preset.commands.shared_env.extend(variables);
}

/// The script that sets WinHTTP's proxy, which takes patterns, and no ranges.
fn winhttp(url: &str, direct: &[String]) -> String {
    let pattern = |name: &String| {
        if name.starts_with('.') {
            format!("*{name}")
        } else {
            name.clone()
        }
    };
    let patterns = direct
        .iter()
        .filter(|name| !name.contains('/'))
        .map(pattern);
    let address = url
        .rsplit("://")
        .next()
        .and_then(|rest| rest.rsplit('@').next());
    let server = powershell::quote(address.unwrap_or_default().trim_end_matches('/'));
    let bypass = powershell::quote(&text::join(patterns, ";"));
    text::fill(WINDOWS_PROXY, &[("SERVER", &server), ("BYPASS", &bypass)])
}

/// The exemptions as the regular expression that .NET matches with `scheme://host:port`.
fn bypass_pattern(direct: &[String]) -> String {
    let host = |name: &String| match name.parse::<Ipv4Net>() {
        Ok(range) => range_pattern(range),
        Err(_) => name.trim_start_matches('.').replace('.', r"\."),
    };
    let (ranges, names): (Vec<_>, Vec<_>) = direct.iter().partition(|name| name.contains('/'));
    let [ranges, names] = [ranges, names].map(|list| text::join(list.into_iter().map(host), "|"));
    format!(r"://({ranges}|(.*\.)?({names}))(:\d+)?$")
}

fn range_pattern(range: Ipv4Net) -> String {
    let octet = |bounds| match bounds {
        (0, u8::MAX) => r"\d+".to_owned(),
        (first, last) if first == last => format!("{first}"),
        (first, last) => {
            let by_tens = (first / 10..=last / 10).map(|tens| {
                let low = if tens == first / 10 { first % 10 } else { 0 };
                let high = if tens == last / 10 { last % 10 } else { 9 };
                format!(
                    "{}[{low}-{high}]",
                    text::join(Some(tens).filter(|tens| *tens > 0), "")
                )
            });
            format!("({})", text::join(by_tens, "|"))
        }
    };
    text::join(
        range
            .network()
            .octets()
            .into_iter()
            .zip(range.broadcast().octets())
            .map(octet),
        r"\.",
    )
}
