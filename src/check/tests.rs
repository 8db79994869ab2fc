//! Each file under `tests/fixtures/check` holds cases. A case starts with a line `=== NAME FLAGS`,
//! and marks the line of each error or warning that it should get with `<<< RULE` at its end.
//! A finding with no line is marked on the first.

use std::io::Write;
use std::path::Path;

use super::check;
use crate::eks::Target;
use crate::export::export;
use crate::export::tests::{cells, complete, with};
use crate::finding::{Finding, Severity};
use crate::preset::{Document, Key};
use crate::read::{Contents, FileReading, Hints, Reader};
use crate::rules::AskBash;
use crate::syntax::encoding::{base64, base64_lines};
use crate::system::files::FileReach;

/// Reads the groups in a file's bytes, and panics if the file is a preset or cannot be read.
pub fn contents(name: &str, bytes: &[u8], hints: Hints) -> Contents {
    match Reader::new(hints).read(name, None, bytes).unwrap() {
        FileReading::Groups(contents) => contents,
        FileReading::Preset(_) => panic!("{name} is a preset"),
    }
}

fn errors_and_warnings(bytes: &[u8], hints: Hints) -> Vec<Finding> {
    let mut findings = check(&contents("case", bytes, hints), AskBash::InDoubt);
    findings.retain(|finding| finding.severity != Severity::Note);
    findings
}

/// One finding, as a fixture marks it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct MarkedFinding {
    /// Lines are counted from 1, and 0 means that the finding has no line.
    line: usize,
    rule: String,
}

/// Reduces findings to sorted pairs of line and rule, for comparison with a fixture's `<<< RULE`
/// marks.
fn marks_of(findings: &[Finding]) -> Vec<MarkedFinding> {
    let mut marks = Vec::new();
    for finding in findings {
        marks.push(MarkedFinding {
            line: finding.place().map_or(0, |at| at.line + 1),
            rule: finding.rule.id().to_owned(),
        });
    }
    marks.sort();
    marks
}

/// One case of a fixture: a file's text, and the findings that it should get.
pub struct Case {
    pub title: String,
    pub text: String,
    pub hints: Hints,
    expected: Vec<MarkedFinding>,
}

/// Returns the cases of every file under `tests/fixtures/check`.
pub fn cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/check");

    let mut cases = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let file = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        for written in format!("\n{file}").split("\n=== ").skip(1) {
            cases.push(parse_case(written));
        }
    }
    cases
}

/// Parses one case of a fixture file. The first line is its title, with any flags after ` @ `. The
/// rest is the input, where `<<< RULE` at the end of a line marks an expected finding and is
/// removed.
fn parse_case(written: &str) -> Case {
    let mut lines = Vec::new();
    let mut expected = Vec::new();
    for (number, line) in written.lines().enumerate() {
        let (line, rules) = line.split_once(" <<< ").unwrap_or((line, ""));
        lines.push(line);
        for rule in rules.split_whitespace() {
            expected.push(MarkedFinding {
                line: number,
                rule: rule.to_owned(),
            });
        }
    }
    expected.sort();

    let title = lines[0];
    let flags = title.split_once(" @ ").map_or("", |(_, flags)| flags);
    let hints = Hints {
        os: flags.split(' ').find_map(|flag| flag.parse().ok()),
        mode: flags.split(' ').find_map(|flag| flag.parse().ok()),
        kubernetes: flags.split(' ').find_map(|flag| flag.parse().ok()),
        file_reach: FileReach::Repository,
    };

    Case {
        title: title.to_owned(),
        text: lines[1..].join("\n") + "\n",
        hints,
        expected,
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn each_fixture_case_gets_exactly_the_findings_marked_in_it() {
    let mut failures = Vec::new();
    for case in cases() {
        let findings = errors_and_warnings(case.text.as_bytes(), case.hints);
        let marks = marks_of(&findings);
        if marks != case.expected {
            let messages: Vec<_> = findings.iter().map(|finding| &finding.message).collect();
            failures.push(format!(
                "{}\n  wanted {:?}\n  got {marks:?} {messages:?}",
                case.title, case.expected
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn findings_are_the_same_with_crlf_utf16_base64_and_gzip() {
    for case in cases() {
        let bytes = case.text.as_bytes();
        let saved_on_windows = format!("\u{feff}{}", case.text.replace('\n', "\r\n"));
        let mut forms = vec![
            saved_on_windows.clone().into_bytes(),
            saved_on_windows
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            base64_lines(bytes).replace('\n', "\r\n").into_bytes(),
            format!("\"{}\"\n", base64(bytes)).into_bytes(),
        ];
        // On Windows and in managed groups, gzip can cause a finding of its own.
        let accepts_gzip = case.title.contains("self-managed") && !case.title.contains("windows");
        if accepts_gzip {
            forms.push(base64(gzip(bytes)).into_bytes());
        }

        for form in forms {
            let findings = errors_and_warnings(&form, case.hints);
            assert_eq!(marks_of(&findings), case.expected, "{}", case.title);
        }
    }
}

#[test]
fn oversized_input_is_rejected_with_an_error_that_names_the_limit() {
    struct OversizedInput {
        bytes: Vec<u8>,
        /// The refusal names the limit in these words.
        limit: &'static str,
    }

    let mime_header = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n";
    let opening = "[".repeat(70);
    let closing = "]".repeat(70);
    let inputs = [
        OversizedInput {
            bytes: gzip(&vec![b'a'; 5 << 20]),
            limit: "4 MiB",
        },
        OversizedInput {
            bytes: format!("{mime_header}{}", "--b\n\nx\n".repeat(300)).into_bytes(),
            limit: "256 parts",
        },
        OversizedInput {
            bytes: format!("apiVersion: eksctl.io/v1alpha5\na: {opening}{closing}").into_bytes(),
            limit: "limit of 64",
        },
        OversizedInput {
            bytes: format!("module \"a\" {{\na = {opening}\n}}").into_bytes(),
            limit: "at most 64",
        },
        OversizedInput {
            bytes: format!("module \"a\" {{\na = {}1\n}}", "1+".repeat(100_000)).into_bytes(),
            limit: "operators",
        },
    ];

    for OversizedInput { bytes, limit } in inputs {
        let Err(error) = Reader::default().read("big", None, &bytes) else {
            panic!("{limit}: the input was read");
        };
        let refusal = format!("{error:#}");
        assert!(refusal.contains(limit), "{limit}: {refusal}");
    }
}

/// Makes a preset as full as possible: it tries a list of fields in turn, and keeps each one that
/// does not make the export fail.
fn with_every_field_that_fits(mut document: Document) -> Document {
    let fields = [
        (Key::Pre, "reboot-helper $HOME ${x} %{y} \"é\""),
        (Key::EveryBoot, "echo ${a}"),
        (Key::Post, "echo joined"),
        (Key::Labels, "a=b"),
        (Key::Taints, "t=v:NoSchedule"),
        (Key::MaxPods, "8"),
        (Key::ClusterDnsIp, "169.254.20.10"),
        (
            Key::KubeletArgs,
            "--registry-qps=9 --eviction-hard=memory.available<1Gi",
        ),
        (Key::ContainerdConfig, "[debug]\nlevel = 'warn'"),
        (Key::ProxyUrl, "http://proxy.example.com:3128"),
        (Key::Sysctls, "a.b=1"),
        (Key::BootLabels, "z=echo 1"),
        (Key::Endpoint, ""),
    ];

    for field in fields {
        let extended = with(&document, &[field]);
        if !export(&extended).has_errors() {
            document = extended;
        }
    }
    document
}

/// Exports a minimal and a full preset for every OS, AMI mode and target. Each export is checked
/// both with and without being told its OS and AMI mode.
#[test]
fn check_finds_no_errors_or_warnings_in_any_export() {
    let mut failures = Vec::new();
    for cell in cells() {
        let (os, mode) = cell;
        let hints = Hints {
            os: Some(os),
            mode: Some(mode),
            ..Hints::default()
        };

        for &target in Target::ALL {
            let bare = complete(cell, target);
            for document in [with_every_field_that_fits(bare.clone()), bare] {
                let export = export(&document);
                let bytes = export.text.as_bytes();
                let groups = contents("export", bytes, hints).groups;
                let mut findings = errors_and_warnings(bytes, hints);
                findings.extend(errors_and_warnings(bytes, Hints::default()));
                // This target does not support this OS and AMI mode.
                if export.has_errors() {
                    continue;
                }

                assert_eq!(groups.len(), 1, "{target} {cell:?}");
                if let Some(finding) = findings.first() {
                    let line = finding.place().map(|at| at.text());
                    failures.push(format!("{target} {cell:?}: {} {line:?}", finding.message));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
