//! Each fix makes the edit that an operator would make, and its finding goes away.

use crate::export::export;
use crate::finding::Finding;
use crate::preset::{Document, PresetOrigin};

const REQUIRED_KEYS: &str = "os = \"al2023\"\nami-mode = \"managed\"\n";

fn parsed(text: &str) -> Document {
    Document::parse(text, PresetOrigin::default()).unwrap()
}

fn first_fixable_finding(document: &Document) -> Finding {
    let findings = export(document).findings;
    let with_fix = findings.iter().find(|finding| finding.fix.is_some());
    with_fix
        .unwrap_or_else(|| panic!("no finding has a fix: {findings:#?}\n{document}"))
        .clone()
}

/// Applies the fix of the preset's first fixable finding. Returns `None` if the fix is refused.
fn with_first_fix(document: &Document) -> Option<Document> {
    document.with_fix(&first_fixable_finding(document), &document.merged().lineage)
}

/// Asserts that the first automatic fix turns the preset `faulty` into `corrected`, that its
/// finding is then gone, and that nothing else is left to fix.
#[track_caller]
fn assert_whole_preset_fixed(faulty: &str, corrected: &str) {
    let document = parsed(faulty);
    let fault = first_fixable_finding(&document);
    let fixed = with_first_fix(&document).unwrap_or_else(|| panic!("not made: {fault:#?}"));
    assert_eq!(fixed.to_string(), corrected);

    let remaining = export(&fixed).findings;
    let is_the_fault = |finding: &Finding| finding.identity() == fault.identity();
    assert!(!remaining.iter().any(is_the_fault), "{remaining:#?}");
    assert!(
        remaining.iter().all(|finding| finding.fix.is_none()),
        "{remaining:#?}"
    );
}

/// Asserts that the automatic fix changes `faulty` to `corrected` in a preset. `preset` is the TOML
/// below `os` and `ami-mode`, with `@` as the placeholder for those two texts.
#[track_caller]
fn assert_fixed(preset: &str, faulty: &str, corrected: &str) {
    let preset = format!("{REQUIRED_KEYS}{preset}");
    assert_whole_preset_fixed(
        &preset.replace('@', faulty),
        &preset.replace('@', corrected),
    );
}

#[test]
fn a_misspelt_choice_is_replaced_and_its_comment_stays() {
    assert_whole_preset_fixed(
        "os = \"al2032\" # Newest.\nami-mode = \"managed\"\n",
        "os = \"al2023\" # Newest.\nami-mode = \"managed\"\n",
    );
    assert_fixed(
        "[commands]\npre = 'date'\non-failure = \"@\"\n",
        "contine",
        "continue",
    );
    assert_fixed(
        "[[setup]]\nstage = \"@\"\ncommands = ['date']\n",
        "pots",
        "post",
    );
}

#[test]
fn a_misspelt_key_is_renamed_in_place() {
    assert_fixed(
        "[bootstrap]\n# Why.\n@ = 20 # Few.\ntaints = []\n",
        "maxPods",
        "max-pods",
    );
    assert_fixed(
        "[@]\nmax-pods = 20\n\n[commands]\npre = 'date'\n",
        "bootstrp",
        "bootstrap",
    );
    assert_fixed("[bootstrap]\n@.team = 'data'\n", "lables", "labels");
    assert_fixed(
        "[[setup]]\nfiles = [{ path = '/a', @ = '0600', content = 'a' }]\n",
        "mdoe",
        "mode",
    );
}

#[test]
fn a_key_in_the_wrong_table_is_moved_with_its_comment() {
    assert_fixed(
        "@",
        "[group]\n# Why.\nmax-pods = 20\n[bootstrap]\ntaints = []\n",
        "[group]\n[bootstrap]\ntaints = []\n# Why.\nmax-pods = 20\n",
    );
}

#[test]
fn a_misspelt_path_in_restart_on_is_corrected() {
    assert_fixed(
        "[[setup]]\nfiles = [{ path = '/etc/agent.conf', content = 'a' }]\n\
         services = [{ name = 'agent', restart-on = [\"@\"] }]\n",
        "/etc/agnet.conf",
        "/etc/agent.conf",
    );
}

#[test]
fn the_windows_only_wait_key_is_removed_on_linux() {
    assert_fixed(
        "[[setup]]\n[[setup.commands]]\nrun = 'date'\n@",
        "wait = '30s'\n",
        "",
    );
}

#[test]
fn apt_is_replaced_with_yum_on_al2023() {
    assert_fixed(
        "[[setup]]\npackages = [{ name = 'jq', manager = \"@\" }]\n",
        "apt",
        "yum",
    );
}

#[test]
fn mistakes_in_the_bootstrap_table_are_fixed() {
    struct Misspelling {
        line: &'static str,
        faulty: &'static str,
        corrected: &'static str,
    }
    let cases = [
        Misspelling {
            line: "kubelet-args = [\"--v=2\", \"@=20\"]",
            faulty: "--registry-qsp",
            corrected: "--registry-qps",
        },
        Misspelling {
            line: "kubelet-args = [\"--feature-gates=@=true\"]",
            faulty: "NodeSwp",
            corrected: "NodeSwap",
        },
        Misspelling {
            line: "kubelet-config = { @ = 10 }",
            faulty: "containerLogMaxFile",
            corrected: "containerLogMaxFiles",
        },
        Misspelling {
            line: "kubelet-config = \"@: 10\"",
            faulty: "containerLogMaxFile",
            corrected: "containerLogMaxFiles",
        },
        Misspelling {
            line: "kubelet-config.containerLogMaxFiles = @",
            faulty: "\"10\"",
            corrected: "10",
        },
        Misspelling {
            line: "nodeconfig.@.FastImagePull = true",
            faulty: "featureGate",
            corrected: "featureGates",
        },
        Misspelling {
            line: "taints = [\"a=b:@\"]",
            faulty: "NoSchedul",
            corrected: "NoSchedule",
        },
        Misspelling {
            line: "labels = { \"@/role\" = \"a\" }",
            faulty: "kubernetes.io",
            corrected: "node.kubernetes.io",
        },
    ];
    for case in cases {
        let preset = format!("[bootstrap]\n{}\n", case.line);
        assert_fixed(&preset, case.faulty, case.corrected);
    }
}

#[test]
fn invalid_node_group_settings_are_fixed() {
    assert_fixed(
        "group.instance-types = [\"m6i.large\", \"@\"]\n",
        "m6a.larg",
        "m6a.large",
    );
    // The AL2023 AMI needs a disk of at least 20 GiB.
    assert_fixed("export.to = 'terraform'\ngroup.disk-size = @\n", "5", "20");
    // An m6i.large has IP addresses for 29 pods.
    assert_fixed(
        "group.instance-types = ['m6i.large']\nbootstrap.max-pods = @\n",
        "5000",
        "29",
    );
    assert_fixed(
        "cluster.region = 'cn-north-1'\ngroup.role = \"arn:@:iam::111122223333:role/a\"\n",
        "aws",
        "aws-cn",
    );
    // EKS offers no managed Ubuntu AMI.
    assert_whole_preset_fixed(
        "os = 'ubuntu'\nami-mode = \"managed\"\n",
        "os = 'ubuntu'\nami-mode = \"custom\"\n",
    );
}

#[test]
fn a_script_is_fixed_only_on_the_line_of_the_finding() {
    // Both lines have the word `install`, but only dnf needs `-y`.
    assert_fixed(
        "[commands]\npre = '''\necho install\ndnf @ jq\n'''\n",
        "install",
        "install -y",
    );
}

#[test]
fn a_fix_never_overwrites_another_value() {
    // Each fix would rename or move a key to `bootstrap.max-pods`, which is already set.
    for rest in [
        "[bootstrap]\nmaxPods = 20\nmax-pods = 30\n",
        "[group]\nmax-pods = 20\n[bootstrap]\nmax-pods = 30\n",
    ] {
        assert!(with_first_fix(&parsed(&format!("{REQUIRED_KEYS}{rest}"))).is_none());
    }
}

#[test]
fn a_fix_is_refused_if_the_value_has_changed_since_the_finding() {
    let finding = first_fixable_finding(&parsed("os = 'al2032'\nami-mode = 'managed'\n"));
    let edited = parsed("os = 'ubuntu'\nami-mode = 'managed'\n");
    assert!(edited.with_fix(&finding, &edited.lineage).is_none());
}

#[test]
fn a_misspelt_key_in_a_base_cannot_be_fixed_from_the_preset() {
    let folder = tempfile::tempdir().unwrap();
    let base = format!("{REQUIRED_KEYS}[bootstrap]\nmaxPods = 20\n");
    std::fs::write(folder.path().join("base.toml"), base).unwrap();

    let origin = PresetOrigin::of_file(&folder.path().join("web.toml"));
    let document = Document::parse("extends = ['base.toml']\n", origin).unwrap();
    assert!(with_first_fix(&document).is_none());
}
