use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::signature::SignatureRole;
use super::signatures::SIGNATURES;
use super::*;
use crate::finding::{Finding, Rule, Severity};
use crate::syntax::encoding;

const REFUSED: &str = r#"E0319 21:48:42.3 1 status.go:107] "Unable to register node with API server" err="Unauthorized""#;
const REGISTERED: &str = r#"I0319 21:49:00.1 1 status.go:78] "Successfully registered node""#;

fn of_logs(logs: &[&[u8]]) -> Vec<Finding> {
    let mut read = Logs::default();
    for (index, mut bytes) in logs.iter().copied().enumerate() {
        read.add(&format!("{index}.log"), &mut bytes).unwrap();
    }
    read.diagnose(None)
        .findings
        .into_iter()
        .map(|found| found.finding)
        .collect()
}

pub fn findings(log: &str) -> Vec<Finding> {
    of_logs(&[log.as_bytes()])
}

/// The line from 1 and the message of the cause.
fn cause_in(logs: &[&[u8]]) -> Option<(usize, String)> {
    let first = of_logs(logs).into_iter().next().filter(Finding::is_error)?;
    Some((first.line()? + 1, first.message.to_string()))
}

/// A sample of each cause and trouble, in the order of the table, after a word of its message.
const SAMPLES: &str = include_str!("samples.txt");

#[test]
fn each_row_has_a_source_and_a_sample_that_it_alone_explains() {
    let rows = SIGNATURES
        .iter()
        .filter(|row| row.role <= SignatureRole::Trouble);
    let samples: Vec<_> = SAMPLES.split("\n== ").skip(1).collect();
    assert_eq!(samples.len(), rows.clone().count());
    for (row, sample) in rows.zip(samples) {
        let (word, log) = sample.split_once('\n').unwrap();
        let found = &findings(log)[0];
        assert!(
            found.severity < Severity::Note && found.message.contains(word),
            "{found:?} for {log}"
        );
        assert!(
            found.help.contains(&row.fix.message().to_string()),
            "{found:?} is not of {}",
            row.pattern
        );
    }
    assert!(SIGNATURES.iter().all(|row| !row.source.is_empty()));
}

#[test]
fn nothing_is_blamed_once_the_node_has_become_ready() {
    let causes = SAMPLES
        .split("\n== ")
        .skip(1)
        .map(|sample| sample.split_once('\n').unwrap().1);
    for log in causes {
        let later = format!("{log}\n-- Reboot --\n{REGISTERED}\nas it just became ready\n");
        assert_eq!(cause_in(&[later.as_bytes()]), None, "{log}");
    }
}

#[test]
fn a_log_gives_the_same_cause_however_it_was_saved() {
    let clean = format!("one\n\nthree\n{REFUSED}\nfive\n");
    let utf16 = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    let mut tar = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(gzip.len() as u64);
    tar.append_data(&mut header, "kubelet/kubelet.log.gz", &gzip[..])
        .unwrap();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("kubelet.csv", zip::write::SimpleFileOptions::default())
        .unwrap();
    zip.write_all(clean.as_bytes()).unwrap();
    let json = |output: &str| {
        format!(
            "{{\n\"InstanceId\": \"i-1\",\n\n\"Output\": {}\n}}",
            serde_json::json!(output)
        )
    };
    let forms: [Vec<u8>; 11] = [
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean
            .replace("register", "\x1b[0;1;31mregister\x1b[0m")
            .into(),
        [b"\xff\x00", clean.as_bytes()].concat(),
        utf16,
        json(&clean).into(),
        json(&clean).split("five").next().unwrap().into(),
        json(&encoding::base64(&clean)).into(),
        gzip,
        tar.into_inner().unwrap(),
        zip.finish().unwrap().into_inner(),
    ];
    let wanted = cause_in(&[clean.as_bytes()]);
    assert_eq!(wanted.as_ref().unwrap().0, 4);
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(cause_in(&[form]), wanted, "form {index}");
    }
}

#[test]
fn the_cause_is_the_error_that_still_stands() {
    let timeout = REFUSED.replace("Unauthorized", "dial tcp 10.0.0.1:443: i/o timeout");
    let flag = |name| {
        format!("] \"command failed\" err=\"failed to parse kubelet flag: unknown flag: --{name}\"")
    };
    let cases = [
        (format!("{timeout}\n{REFUSED}\n{timeout}"), 2),
        (
            format!(
                "Job failed\nFailed to run module scripts-user\n{}",
                flag("one")
            ),
            3,
        ),
        (
            "InsufficientFreeAddresses\nInstances failed to join the kubernetes cluster".to_owned(),
            1,
        ),
        (
            "no jq\nExited with error on line 9\nFailed to run module scripts-user".to_owned(),
            1,
        ),
        (
            "+ ./install\nno licence\nFailed to run module scripts-user".to_owned(),
            2,
        ),
        (
            format!("{}\n{}\n{}", flag("one"), flag("two"), flag("two")),
            2,
        ),
        (
            format!("{REFUSED}\n{REGISTERED}\n-- Reboot --\n{}", flag("one")),
            4,
        ),
        (
            format!(
                "{}\nStart subscribing containerd event",
                "nodesmith: pre failed with status 1"
            ),
            1,
        ),
    ];
    for (log, line) in cases {
        assert_eq!(
            cause_in(&[log.as_bytes()]).map(|(line, _)| line),
            Some(line),
            "{log}"
        );
    }
}

#[test]
fn one_log_speaks_for_another_in_any_order() {
    let script =
        b"Cloud-init v. 19.3-46.amzn2.0.7\nx: command not found\nFailed to run module scripts-user";
    let containerd = b"containerd: failed to load TOML: /etc/containerd/config.toml: (3, 1): bad";
    let symptom = br#"] "command failed" err="failed to run Kubelet: validate service connection""#;
    for order in [[0, 1], [1, 0]] {
        let cause = |pair: [&[u8]; 2]| cause_in(&order.map(|index| pair[index]));
        assert_eq!(cause([script, REGISTERED.as_bytes()]), None);
        assert!(
            cause([symptom, containerd])
                .unwrap()
                .1
                .starts_with("containerd refuses")
        );
    }
}

#[test]
fn without_a_cause_it_says_how_far_the_boot_came_and_what_to_fetch() {
    let cases = [
        ("", "no line here", "get-console-output"),
        (
            "NodeCreationFailure: Instances failed to join the kubernetes cluster",
            "was launched",
            "get-console-output",
        ),
        (
            "Cloud-init v. 22.2.2 running\nFailed to run module scripts-user",
            "OS started",
            "nodeadm-config",
        ),
        (
            "Cloud-init v. 25.2-0ubuntu1\n[eks-bootstrap] INFO: complete!",
            "bootstrap ended",
            "snap.kubelet-eks",
        ),
        (
            "Bottlerocket\n[FAILED] Failed to start Kubelet.\nReached target Multi-User",
            "no registration",
            "console",
        ),
        (REGISTERED, "the node registered", "kubectl"),
    ];
    for (log, progress, next) in cases {
        let found = findings(log);
        assert!(
            found
                .iter()
                .all(|finding| finding.severity == Severity::Note),
            "{found:?}"
        );
        assert!(
            found
                .iter()
                .any(|own| own.message.contains(progress) && own.help.contains(next)),
            "{found:?}"
        );
    }
}

#[test]
fn secrets_and_control_characters_are_not_shown() {
    let log = "[eks-bootstrap] ERROR: \x1b]0;title\x07\x08bad key AKIAIOSFODNN7QWERTYU \u{9b}31m";
    let found = &findings(log)[0];
    let shown = format!("{} {}", found.message, found.place().unwrap().excerpt().0);
    assert!(
        shown.contains("bad key") && !shown.contains("IOSFODNN7QWERTYU"),
        "{shown}"
    );
    assert!(!shown.contains(char::is_control), "{shown:?}");
}

#[test]
fn what_is_past_a_limit_is_said_to_be_unread() {
    let mut nested = REFUSED.as_bytes().to_vec();
    for _ in 0..6 {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(&nested).unwrap();
        nested = gzip.finish().unwrap();
    }
    let found = &of_logs(&[&nested])[0];
    assert_eq!(
        (found.rule, found.severity),
        (Rule::NotChecked, Severity::Warning)
    );
}
