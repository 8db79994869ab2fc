//! Tests of whole jobs, from the home screen to a copy, by the keys that the screen suggests.

use super::Wizard;
use crate::preset::Key;
use crate::tui::app::TerminalTask;

struct FinishedJob<'a> {
    copied_export: String,
    /// These keys were pressed, apart from the typed text.
    keys: Vec<&'a str>,
}

/// Drives the wizard with `job`, in which text between braces is typed and every other word is a
/// key name. Returns the copied export and the keys that were pressed.
///
/// Panics if a screen shows an error, or if the export is not copied by the end.
fn run<'a>(wizard: &mut Wizard, job: &'a str) -> FinishedJob<'a> {
    let mut keys = Vec::new();
    for (position, part) in job.split(['{', '}']).enumerate() {
        let is_between_braces = position % 2 == 1;
        if is_between_braces {
            wizard.type_text(part);
            continue;
        }
        for key in part.split_whitespace() {
            let screen = wizard.press(key).pause().screen(80, 24);
            assert!(!screen.contains('✗'), "after {keys:?} and {key}:\n{screen}");
            keys.push(key);
        }
    }

    match wizard.app.terminal_task.take() {
        Some(TerminalTask::CopyExport(copied_export)) => FinishedJob {
            copied_export,
            keys,
        },
        _ => panic!("nothing was copied:\n{}", wizard.screen(80, 24)),
    }
}

fn assert_contains_all(export: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(export.contains(piece), "no {piece} in\n{export}");
    }
}

#[test]
fn a_managed_al2023_group_for_eksctl_takes_at_most_26_keys() {
    // The lines answer the target, OS and AMI mode, then the cluster, the sizes, the options and the
    // commands.
    let job = "Enter Enter Enter Enter
               {prod} Enter {us-east-1} Enter {1.33} Enter Enter {m6i.large} Enter
               Enter Enter Enter Enter Enter Enter
               {team=data} Enter {dedicated=data:NoSchedule} Enter Enter Enter
               Enter {echo joined} Tab Enter
               Enter Enter";
    let FinishedJob {
        copied_export,
        keys,
    } = run(&mut Wizard::new(), job);
    assert_contains_all(
        &copied_export,
        &[
            "managedNodeGroups:",
            "team: data",
            "key: dedicated",
            "echo joined",
        ],
    );

    let keys_other_than_enter = keys.iter().filter(|key| **key != "Enter").count();
    assert!(keys.len() <= 26 && keys_other_than_enter == 1, "{keys:?}");
}

#[test]
fn a_self_managed_windows_node_can_be_exported_as_raw_user_data() {
    // The first line picks raw user data, Windows and self-managed.
    let job =
        "Enter Down Down Down Down Down Down Down Down Enter Down Down Down Enter Down Down Enter
               {prod} Enter Enter {172.20.0.0/16} Enter Enter
               Enter Enter Enter Enter  Enter Enter Enter  Enter Enter";
    assert_contains_all(
        &run(&mut Wizard::new(), job).copied_export,
        &["<powershell>", "-EKSClusterName 'prod'"],
    );
}

#[test]
fn bottlerocket_with_a_pre_command_can_be_exported_for_terraform() {
    // The first line picks Terraform, Bottlerocket and managed.
    let job = "Enter Down Enter Down Down Enter Enter
               {prod} Enter {1.33} Enter Enter {m6i.large} Enter
               Enter Enter Enter Enter Enter Enter
               Enter Enter Enter Enter
               {mkdir -p /.bottlerocket/rootfs/mnt/scratch} Esc Enter Enter
               Enter Enter";
    let mut wizard = Wizard::new();
    assert_contains_all(
        &run(&mut wizard, job).copied_export,
        &["aws_eks_node_group", "bootstrap-containers.nodesmith"],
    );
    assert!(wizard.text(Key::Pre).starts_with("mkdir"));
}

#[test]
fn a_proxy_a_ca_from_a_file_and_a_custom_file_all_reach_the_export() {
    let mut wizard = Wizard::new();
    let folder = wizard.folder.path().display().to_string();
    std::fs::write(
        format!("{folder}/corp-ca.pem"),
        Key::Certificates.field().example,
    )
    .unwrap();

    // After the commands, the lines tick the proxy, tick the private CA, and add a file.
    let job = "Enter Enter Enter Enter
               {prod} Enter {us-east-1} Enter Enter Enter {m6i.large} Enter
               Enter Enter Enter Enter Enter Enter
               Enter Enter Enter Enter  Enter Enter Enter
               Down Enter {http://proxy:3128} Enter Enter Enter
               Down Enter {FOLDER/co} Tab Enter Enter
               Enter Up Up Enter {/etc/motd} Enter {Managed node} Esc Enter Enter Enter
               Enter
               Enter Enter";
    let FinishedJob { copied_export, .. } = run(&mut wizard, &job.replace("FOLDER", &folder));
    assert_contains_all(
        &copied_export,
        &[
            "HTTPS_PROXY",
            "BEGIN CERTIFICATE",
            "/etc/motd",
            "Managed node",
        ],
    );
}

#[test]
fn a_karpenter_gpu_group_gets_its_taint_and_raid0_and_is_not_asked_for_an_ami_mode() {
    // The first line picks Karpenter and AL2023, and the third says yes to both offers.
    let job = "Enter Down Down Down Down Down Enter Enter
               {prod} Enter {1.33} Enter Enter {g5.xlarge} Enter
               Space Enter Space Enter
               Enter Enter Enter Enter Enter Enter
               Enter Enter Enter Enter  Enter Enter Enter  Enter Enter";
    let mut wizard = Wizard::new();
    assert_contains_all(
        &run(&mut wizard, job).copied_export,
        &[
            "kind: NodePool",
            "instanceStorePolicy: RAID0",
            "key: nvidia.com/gpu",
        ],
    );

    wizard.press("4").sees(&["58, the limit of g5.xlarge"]);
    for step in ["Alt+2", "Alt+3", "Alt+7"] {
        let words = wizard.press(step).words(120, 60);
        assert!(
            !words.contains("AMI mode")
                && !words.contains("new role")
                && !words.contains("a new one"),
            "{words}"
        );
    }
}
