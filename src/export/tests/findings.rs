//! The findings of a busy preset in every cell and target.

use super::{OsAndMode, cells, complete, with};
use crate::eks::{AmiMode, Os, Target};
use crate::export::export;
use crate::finding::Finding;
use crate::preset::{Document, Key};

/// Returns a preset that sets labels, taints, variables, commands and kubelet options, as far as
/// this OS and AMI mode support them.
fn preset_with_many_options(cell @ (os, mode): OsAndMode, target: Target) -> Document {
    let pre = if os == Os::Windows {
        "Write-Output \"pre ${env:STAGE}\""
    } else {
        "echo \"pre ${STAGE}\""
    };
    let mut fields = vec![
        (Key::Labels, "team=data\nexample.com/on=on"),
        (Key::Taints, "dedicated=data:NoSchedule"),
        (Key::Env, "STAGE=it's $live"),
        (Key::Pre, pre),
        (Key::EveryBoot, "echo booted"),
    ];
    if os != Os::Bottlerocket {
        fields.push((Key::Post, "echo joined"));
    }
    if (os, mode) != (Os::Windows, AmiMode::Managed) {
        fields.extend([
            (Key::MaxPods, "8"),
            (Key::ClusterDnsIp, "169.254.20.10"),
            (Key::KubeletArgs, "--registry-qps 20"),
        ]);
    }
    with(&complete(cell, target), &fields)
}

#[test]
fn findings_for_each_os_mode_and_target_match_the_snapshot() {
    let mut report = String::new();
    // Base64 user data has the same findings as plain user data.
    for &target in Target::ALL
        .iter()
        .filter(|target| **target != Target::UserDataBase64)
    {
        for cell @ (os, mode) in cells() {
            report += &format!("{target}, {os}, {mode}\n");
            for finding in export(&preset_with_many_options(cell, target)).findings {
                let Finding {
                    severity,
                    rule,
                    message,
                    ..
                } = &finding;
                let key = finding.key().cloned().unwrap_or_default();
                report += &format!("  {}[{rule}] {key}: {message}\n", severity.id());
            }
        }
    }
    insta::with_settings!({ snapshot_path => "../../../tests/snapshots", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("findings-of-each-cell", report);
    });
}
