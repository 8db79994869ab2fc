use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::signature::SignatureRole;
use super::signatures::SIGNATURES;
use super::*;
use crate::finding::{Finding, Rule, Severity};
use crate::syntax::encoding;

const REFUSED: &str = r#"E0319 21:48:42.3 1 status.go:107] "Unable to register node with API server" err="Unauthorized""#;
const REGISTERED: &str = r#"I0319 21:49:00.1 1 status.go:78] "Successfully registered node""#;

/// Diagnoses `logs` as the logs of one node, and returns the findings. The cause comes first.
fn findings_of_logs(logs: &[&[u8]]) -> Vec<Finding> {
    let mut reader = Logs::default();
    for (index, mut bytes) in logs.iter().copied().enumerate() {
        reader.add(&format!("{index}.log"), &mut bytes).unwrap();
    }
    reader
        .diagnose(None)
        .findings
        .into_iter()
        .map(|located| located.finding)
        .collect()
}

pub fn findings(log: &str) -> Vec<Finding> {
    findings_of_logs(&[log.as_bytes()])
}

/// Returns the line number, counted from 1, and the message of the cause that the logs show.
fn cause_in(logs: &[&[u8]]) -> Option<(usize, String)> {
    let first = findings_of_logs(logs)
        .into_iter()
        .next()
        .filter(Finding::is_error)?;
    Some((first.line()? + 1, first.message.to_string()))
}

/// This holds a sample log for each row that can be blamed or warned of. Each sample starts with
/// `== ` and some words that its message must have.
const SAMPLES: &str = include_str!("samples.txt");

#[test]
fn each_known_error_has_a_source_and_is_diagnosed_from_a_sample_log() {
    let mut reported_rows = Vec::new();
    for sample in SAMPLES.split("\n== ").skip(1) {
        let (words, log) = sample.split_once('\n').unwrap();
        let mut logs = Logs::default();
        logs.add("sample", &mut log.as_bytes()).unwrap();

        let finding = logs.diagnose(None).findings.remove(0).finding;
        assert!(
            finding.severity < Severity::Note && finding.message.contains(words),
            "{finding:?} for {log}"
        );
        for (row, line) in &logs.logs[0].matches {
            if finding.message.to_string() == line.message {
                reported_rows.push(*row);
            }
        }
    }

    for (index, row) in SIGNATURES.iter().enumerate() {
        assert!(!row.documented_at.is_empty(), "{}", row.pattern);
        if row.role < SignatureRole::Symptom {
            assert!(
                reported_rows.contains(&index),
                "no sample of {}",
                row.pattern
            );
        }
    }
}

#[test]
fn nothing_is_blamed_once_the_node_has_become_ready() {
    let causes = SAMPLES
        .split("\n== ")
        .skip(1)
        .map(|sample| sample.split_once('\n').unwrap().1);
    for log in causes {
        // Each sample log shows an error. The lines added here show a later boot that succeeded.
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
    // The same log with other spaces and line ends, colour codes, stray bytes, as UTF-16, as the
    // JSON of `get-console-output` (whole, cut off, and in base64), and in each kind of archive.
    let forms: [Vec<u8>; 12] = [
        clean.replace(' ', "\u{a0}").into(),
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
fn the_right_line_is_blamed_in_a_log_with_several_errors() {
    struct CauseCase {
        log: String,
        line_of_cause: usize,
    }
    let timeout = REFUSED.replace("Unauthorized", "dial tcp 10.0.0.1:443: i/o timeout");
    let first_flag = unknown_flag_line("one");
    let second_flag = unknown_flag_line("two");
    let cases = [
        CauseCase {
            // "Unauthorized" proves that the API server answers, so timeouts do not count.
            log: format!("{timeout}\n{REFUSED}\n{timeout}"),
            line_of_cause: 2,
        },
        CauseCase {
            // A specific error wins over cloud-init's general report of a failed script.
            log: format!("Job failed\nFailed to run module scripts-user\n{first_flag}"),
            line_of_cause: 3,
        },
        CauseCase {
            // The second line is only a symptom.
            log: "InsufficientFreeAddresses\nInstances failed to join the kubernetes cluster"
                .into(),
            line_of_cause: 1,
        },
        CauseCase {
            // A failed script is blamed on its last output, not on bootstrap.sh's ERR trap.
            log: "no jq\nExited with error on line 9\nFailed to run module scripts-user".into(),
            line_of_cause: 1,
        },
        CauseCase {
            log: "+ ./install\nno licence\nFailed to run module scripts-user".into(),
            line_of_cause: 2,
        },
        CauseCase {
            // A new error from the kubelet means that the earlier one was fixed.
            log: format!("{first_flag}\n{second_flag}\n{second_flag}"),
            line_of_cause: 2,
        },
        CauseCase {
            // The registration resolves the first error.
            log: format!("{REFUSED}\n{REGISTERED}\n-- Reboot --\n{first_flag}"),
            line_of_cause: 4,
        },
        CauseCase {
            // containerd can start although the bootstrap failed, so that resolves nothing.
            log: "nodesmith: pre failed with status 1\nStart subscribing containerd event".into(),
            line_of_cause: 1,
        },
    ];

    for CauseCase { log, line_of_cause } in cases {
        assert_eq!(
            cause_in(&[log.as_bytes()]).map(|(line, _)| line),
            Some(line_of_cause),
            "{log}"
        );
    }
}

/// Returns the line with which the kubelet exits when it is given a flag that it does not have.
fn unknown_flag_line(name: &str) -> String {
    format!("] \"command failed\" err=\"failed to parse kubelet flag: unknown flag: --{name}\"")
}

#[test]
fn two_logs_are_weighed_together_in_either_order() {
    let script =
        b"Cloud-init v. 19.3-46.amzn2.0.7\nx: command not finding\nFailed to run module scripts-user";
    let containerd = b"containerd: failed to load TOML: /etc/containerd/config.toml: (3, 1): bad";
    let symptom = br#"] "command failed" err="failed to run Kubelet: validate service connection""#;
    for order in [[0, 1], [1, 0]] {
        let cause = |pair: [&[u8]; 2]| cause_in(&order.map(|index| pair[index]));
        // The second log shows that the node registered, so the failed script is not a cause.
        assert_eq!(cause([script, REGISTERED.as_bytes()]), None);
        // The kubelet's error is only a symptom of containerd's.
        assert!(
            cause([symptom, containerd])
                .unwrap()
                .1
                .starts_with("containerd refuses")
        );
    }
}

#[test]
fn logs_with_no_cause_give_a_note_on_boot_progress_and_the_next_log_to_fetch() {
    struct ProgressCase {
        log: &'static str,
        in_message: &'static str,
        in_help: &'static str,
    }
    let cases = [
        ProgressCase {
            log: "2026-03-12 08:14:13 all is quiet",
            in_message: "do not show how far",
            in_help: "get-console-output",
        },
        ProgressCase {
            log: r#"{"level":"INFO","logger":"controller","message":"created nodeclaim"}"#,
            in_message: "do not show how far",
            in_help: "kubectl describe nodeclaim",
        },
        ProgressCase {
            log: r#"{"nodegroupName": "web", "status": "CREATING"}"#,
            in_message: "do not show how far",
            in_help: "describe-scaling-activities",
        },
        ProgressCase {
            log: "kubelet[7]: I0312 08:14:13.1 7 server.go:1] \"Started kubelet\"",
            in_message: "the kubelet started",
            in_help: "whole journal",
        },
        ProgressCase {
            log: "NodeCreationFailure: Instances failed to join the kubernetes cluster",
            in_message: "was launched",
            in_help: "get-console-output",
        },
        ProgressCase {
            log: "Cloud-init v. 22.2.2 running",
            in_message: "OS started",
            in_help: "nodeadm-config",
        },
        ProgressCase {
            log: "Cloud-init v. 25.2-0ubuntu1\n[eks-bootstrap] INFO: complete!",
            in_message: "bootstrap ended",
            in_help: "snap.kubelet-eks",
        },
        ProgressCase {
            log: "Bottlerocket\nReached target Multi-User",
            in_message: "not that the node registered",
            in_help: "console",
        },
        ProgressCase {
            log: REGISTERED,
            in_message: "the node registered",
            in_help: "kubectl",
        },
    ];

    for case in cases {
        let reported = findings(case.log);
        let are_all_notes = reported
            .iter()
            .all(|finding| finding.severity == Severity::Note);
        assert!(are_all_notes, "{reported:?}");

        let has_expected_note = reported.iter().any(|finding| {
            finding.message.contains(case.in_message) && finding.help.contains(case.in_help)
        });
        assert!(has_expected_note, "{reported:?}");
    }
}

#[test]
fn secrets_and_control_characters_are_not_shown() {
    let log = "[eks-bootstrap] ERROR: \x1b]0;title\x07\x08bad key AKIAIOSFODNN7QWERTYU \u{9b}31m";
    let finding = &findings(log)[0];
    let shown = format!(
        "{} {}",
        finding.message,
        finding.place().unwrap().excerpt().text
    );
    assert!(
        shown.contains("bad key") && !shown.contains("IOSFODNN7QWERTYU"),
        "{shown}"
    );
    assert!(!shown.contains(char::is_control), "{shown:?}");
}

#[test]
fn an_archive_nested_too_deeply_gives_a_not_checked_warning() {
    // Six layers of gzip are more than the four that are unpacked.
    let mut nested = REFUSED.as_bytes().to_vec();
    for _ in 0..6 {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(&nested).unwrap();
        nested = gzip.finish().unwrap();
    }
    let finding = &findings_of_logs(&[&nested])[0];
    assert_eq!(
        (finding.rule, finding.severity),
        (Rule::NotChecked, Severity::Warning)
    );
}

fn diagnosis_of(log: &str) -> Diagnosis {
    let mut logs = Logs::default();
    logs.add("log", &mut log.as_bytes()).unwrap();
    logs.diagnose(None)
}

#[test]
fn registered_is_told_from_ready() {
    let ready = format!("{REGISTERED}\nas it just became ready");
    let karpenter = "launched nodeclaim\nregistered nodeclaim\ninitialized nodeclaim";
    let cases = [
        (
            "[eks-bootstrap] INFO: complete!".into(),
            NodeState::NotRegistered,
        ),
        (REGISTERED.into(), NodeState::Registered),
        (ready.clone(), NodeState::Ready),
        (karpenter.into(), NodeState::Ready),
        (
            "Unhealthy nodes in the kubernetes cluster".into(),
            NodeState::NotReady,
        ),
        (
            format!("{ready}\nKubelet stopped posting node status."),
            NodeState::NotReady,
        ),
        // Karpenter's log covers many nodes, and the last word is on one that failed.
        (
            format!("{karpenter}\nterminating due to registration ttl"),
            NodeState::NotRegistered,
        ),
    ];

    for (log, state) in cases {
        assert_eq!(diagnosis_of(&log).state, state, "{log}");
    }
}

#[test]
fn the_cni_is_blamed_only_if_nothing_before_it_failed() {
    let no_network = |time| format!("E0319 {time}.1 1 kubelet.go:1] cni plugin not initialized");
    let lasting = format!(
        "{REGISTERED}\n{}\n{}",
        no_network("21:49:05"),
        no_network("21:53:00")
    );
    assert_eq!(cause_in(&[lasting.as_bytes()]).unwrap().0, 2);

    let no_image = r#"failed to get sandbox image "1.dkr.ecr.eu-west-1.amazonaws.com/eks/pause:3.5": 401 Unauthorized"#;
    let with_pull = format!("{lasting}\n{no_image}");
    assert_eq!(cause_in(&[with_pull.as_bytes()]).unwrap().0, 4);

    // A few seconds without a pod network are normal, unless EKS has given up on the node.
    let brief = format!("{REGISTERED}\n{}", no_network("21:49:05"));
    let given_up = b"NodeCreationFailure: Unhealthy nodes in the kubernetes cluster";
    assert_eq!(cause_in(&[brief.as_bytes()]), None);
    assert_eq!(cause_in(&[brief.as_bytes(), given_up]).unwrap().0, 2);
}

#[test]
fn a_failed_request_of_a_joined_node_counts_only_while_it_goes_on() {
    let refused =
        |time| format!("E0319 {time}.1 1 lease.go:1] Failed to update lease: Unauthorized");
    let once = format!("{REGISTERED}\n{}", refused("22:00:00"));
    let hours_apart = format!("{once}\n{}", refused("23:30:00"));
    let going_on = format!("{once}\n{}", refused("22:03:00"));
    let over = format!("{going_on}\nI0319 23:00:00.1 1 kubelet.go:1] all is well");

    for log in [once, hours_apart, over] {
        assert!(!diagnosis_of(&log).has_a_cause(), "{log}");
    }
    assert!(diagnosis_of(&going_on).has_a_cause());
}

#[test]
fn the_errors_of_a_healthy_boot_raise_no_warning() {
    let logs = [
        "Cloud-init v. 22.2.2 running\nagent[7]: ERROR not yet\nFinished EKS Nodeadm Run.",
        "amazon-ssm-agent[7]: ERROR NoCredentialProviders: no valid providers in chain",
        "2026-03-12 08:14:13 util.py[DEBUG]: Error: none. FATAL is a level",
        "[FAILED] Failed to start Crash recovery kernel arming.\n[eks-bootstrap] INFO: complete!",
        "as it just became ready\nagent[7]: panic: not about the node",
    ];
    for log in logs {
        let reported = findings(log);
        let is_quiet = reported
            .iter()
            .all(|finding| finding.severity == Severity::Note);
        assert!(is_quiet, "{reported:?}");
    }
}

#[test]
fn an_unknown_fatal_line_is_a_warning_and_no_cause() {
    let diagnosis =
        diagnosis_of("Reached target Network.\nagent[7]: ERROR early\nagent[7]: panic: boom");
    let first = &diagnosis.findings[0].finding;
    assert_eq!((first.rule, first.line()), (Rule::UnexplainedLine, Some(2)));
    assert!(!diagnosis.has_a_cause());
}

#[test]
fn a_script_that_fails_on_al2023_is_a_warning_with_its_output() {
    let log = "Cloud-init v. 22.2.2 running\npart-001: line 2: helm: command not found\nFailed to run module scripts-user";
    let first = &findings(log)[0];
    assert_eq!(first.severity, Severity::Warning);
    assert!(first.message.contains("helm: command not found"));
}

#[test]
fn a_zip_that_was_written_to_a_pipe_is_read() {
    let mut zip = zip::ZipWriter::new_stream(Vec::new());
    zip.start_file("kubelet.log", zip::write::SimpleFileOptions::default())
        .unwrap();
    zip.write_all(REFUSED.as_bytes()).unwrap();
    let bytes = zip.finish().unwrap().into_inner();

    assert_eq!(cause_in(&[&bytes]), cause_in(&[REFUSED.as_bytes()]));
}

#[test]
fn input_with_no_log_is_refused_with_the_reason() {
    let cases: [(&[u8], &str); 3] = [
        (b"", "does not look like a log"),
        (
            b"Dear team,\nplease have a look.\n",
            "does not look like a log",
        ),
        (b"\xfd7zXZ\0\0", "xz -d"),
    ];
    for (mut bytes, words) in cases {
        let mut logs = Logs::default();
        logs.add("input", &mut bytes).unwrap();
        let error = logs.require_a_log().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
