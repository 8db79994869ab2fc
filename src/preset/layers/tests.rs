use std::fs;

use tempfile::TempDir;

use crate::export::export;
use crate::export::tests::with;
use crate::finding::Rule;
use crate::preset::locate::{LocatedFinding, locate};
use crate::preset::{Document, Key, PresetOrigin, PresetSource, Recipe, SetupItem, Stage, lower};

const BASE: &str = r#"os = "al2023"
ami-mode = "managed"

[cluster]
kubernetes = "1.33"

[bootstrap]
max-pods = 20
taints = ["a=b:NoSchedule"]
labels = { tier = "base", "a.b/c" = "d" }
kubelet-config = "kubeReserved: {cpu: 100m}"

[commands]
pre = { file = "scripts/agent.sh" }
env = { TOKEN = { ssm = "/token" } }

[recipes.kernel]
modules = ["ip_vs"]

[[setup]]
name = "agent"
files = [{ path = "/etc/agent", file = "scripts/agent.sh" }]

[[setup]]
packages = ["jq"]
"#;

/// Makes a repository that holds `base.toml`, its script, and `files`, given as names and texts.
fn repository(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let shared = [
        (".git/HEAD", ""),
        ("base.toml", BASE),
        ("scripts/agent.sh", "echo agent\nexit 0\n"),
    ];
    for (name, text) in shared.iter().chain(files) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

/// Saves and parses `prod/web.toml`, which extends [`BASE`] and then has `text`.
fn preset_extending_base(text: &str) -> (TempDir, Document) {
    let folder = repository(&[(
        "prod/web.toml",
        &format!("extends = [\"../base.toml\"]\n{text}"),
    )]);
    let document = PresetSource::read(&folder.path().join("prod/web.toml"))
        .unwrap()
        .parse()
        .unwrap();
    (folder, document)
}

/// Writes `files` (names and texts) to a temporary repository, and exports the first as a preset.
/// Returns its errors and `unused` findings, each as `FILE:LINE RULE`.
fn faults_of_first_file(files: &[(&str, &str)]) -> Vec<String> {
    let folder = repository(files);
    let source = PresetSource::read(&folder.path().join(files[0].0)).unwrap();
    let export = export(&source.parse().unwrap());
    let mut faults = locate(&export.findings, &source, &export.preset.lineage, &[]);
    faults.retain(|located| located.finding.is_error() || located.finding.rule == Rule::Unused);
    let describe = |LocatedFinding { finding, file }: &LocatedFinding| {
        let name = file.rsplit('/').next().unwrap();
        format!("{name}:{} {}", finding.line().unwrap() + 1, finding.rule)
    };
    faults.iter().map(describe).collect()
}

#[test]
fn tables_merge_and_other_values_are_replaced() {
    let (_folder, document) = preset_extending_base(
        r#"
[bootstrap]
max-pods = ""
taints = ["c=d:NoExecute"]
labels = "tier=web"
kubelet-config.kubeReserved.memory = "1Gi"
[commands.env]
TOKEN = { var = "token" }"#,
    );
    let merged = document.merged();
    // The inherited values are in `BASE`. An empty string counts as not set, so it overrides
    // nothing.
    assert_eq!(merged.field_text(Key::MaxPods), "20");
    assert_eq!(merged.field_text(Key::Taints), "c=d:NoExecute");
    assert_eq!(merged.field_text(Key::Labels), "a.b/c=d\ntier=web");
    assert_eq!(merged.field_text(Key::Env), r#"TOKEN={ var = "token" }"#);
    let reserved = merged.field_text(Key::KubeletConfig);
    assert!(
        reserved.contains("100m") && reserved.contains("1Gi"),
        "{reserved}"
    );
}

#[test]
fn a_base_reached_twice_applies_once_and_scripts_and_blocks_accumulate() {
    // Both left.toml and right.toml extend base.toml, which has a `pre` script, the kernel recipe,
    // a block named "agent" and a block with no name. right.toml replaces "agent".
    #[rustfmt::skip]
    let folder = repository(&[
        ("left.toml", "extends = 'base.toml'\ncommands.pre = 'echo left'"),
        ("right.toml", "extends = ['base.toml']\nsetup = [{ name = 'agent', packages = ['git'] }]"),
        ("web.toml", "extends = ['left.toml', 'right.toml']\ncommands.pre = 'echo web'\n[[setup]]\nname = 'own'\npackages = ['vim']"),
    ]);
    let document = PresetSource::read(&folder.path().join("web.toml"))
        .unwrap()
        .parse()
        .unwrap();
    let preset = lower(&document).0;
    let scripts: Vec<_> = preset
        .commands
        .scripts_of(Stage::Pre)
        .map(|script| [script.name.as_str(), &script.text])
        .collect();
    assert_eq!(
        scripts,
        [
            ["pre-1", "echo agent\nexit 0\n"],
            ["pre-2", "echo left\n"],
            ["pre", "echo web\n"]
        ]
    );
    let blocks: Vec<_> = preset
        .setup
        .iter()
        .map(|block| block.name.as_str())
        .collect();
    assert_eq!(blocks, ["recipe kernel", "agent", "block-2", "own"]);
    assert!(
        preset
            .lineage
            .base_path_that_set(&SetupItem::Block(0).path())
            .unwrap()
            .ends_with("right.toml")
    );
}

#[test]
fn unset_removes_what_was_inherited() {
    let (_folder, document) = preset_extending_base(
        "unset = ['bootstrap.labels.a.b/c', 'bootstrap.max-pods', 'commands.pre',
        'setup.agent', 'recipes.kernel', 'bootstrap.kubelet-config.kubeReserved']",
    );
    let (preset, findings) = lower(&document);
    assert_eq!(findings, []);
    // Of the two labels and two `[[setup]]` blocks in `BASE`, one of each is left.
    assert_eq!(Vec::from_iter(preset.bootstrap.labels.keys()), ["tier"]);
    assert!(preset.bootstrap.max_pods.is_none() && preset.bootstrap.kubelet_config.is_empty());
    assert_eq!((preset.commands.scripts.len(), preset.setup.len()), (0, 1));
}

#[test]
fn a_finding_points_at_the_line_in_the_file_that_set_the_value() {
    // middle.toml has a bad label, a `reboot` and the misspelt key `nme`. web.toml unsets a key
    // that no base sets, and has a `/` in a block's name.
    let base = "extends = ['base.toml']\n[bootstrap.labels]\n'bad key' = 'x'\n[commands]\npre = '''\ntrue\nreboot\n'''\n[[setup]]\nnme = 'a'\npackages = ['vim']";
    let preset = "extends = ['middle.toml']\nunset = ['group.role']\n[[setup]]\nname = 'a/b'\npackages = ['git']";
    let mut faults = faults_of_first_file(&[("web.toml", preset), ("middle.toml", base)]);
    faults.sort();
    #[rustfmt::skip]
    assert_eq!(faults, [
        "middle.toml:10 unknown-key", "middle.toml:3 invalid-label", "middle.toml:7 reboot", "web.toml:2 unused",
        "web.toml:4 invalid-value",
    ]);
    // A waiver comment in the base also applies to the preset that extends it.
    let waived = base.replace("pre = ", "# nodesmith: ignore reboot\npre = ");
    assert!(
        !faults_of_first_file(&[("web.toml", preset), ("middle.toml", &waived)])
            .concat()
            .contains("reboot")
    );
}

#[test]
fn an_unusable_base_gives_one_error_and_no_follow_on_errors() {
    struct UnusableBase {
        text: &'static str,
        fault: &'static str,
    }
    let cases = [
        UnusableBase {
            text: "\nextends = ['gone.toml']",
            fault: "other.toml:2 unreadable-file",
        },
        UnusableBase {
            text: "extends = ['web.toml']",
            fault: "other.toml:1 conflict",
        },
        UnusableBase {
            text: "format = 2",
            fault: "web.toml:1 conflict",
        },
        UnusableBase {
            text: "\n\nos = ",
            fault: "other.toml:3 syntax",
        },
        UnusableBase {
            text: "extends = ['..']",
            fault: "other.toml:1 unreadable-file",
        },
    ];
    // web.toml sets no `os`, but that is not reported, because the broken base might have set it.
    for base in cases {
        let files = [
            ("web.toml", "extends = ['other.toml']"),
            ("other.toml", base.text),
        ];
        assert_eq!(faults_of_first_file(&files), [base.fault]);
    }
}

#[test]
fn a_flattened_preset_renders_the_same_user_data_without_its_files() {
    let overrides = "commands.pre = 'echo web'\nbootstrap.labels.tier = 'web'\nrecipes.kernel.sysctls = { 'vm.swappiness' = '1' }";
    for preset in ["", overrides] {
        let (folder, document) = preset_extending_base(preset);
        let wanted = export(&document);
        let flat = document.self_contained_copy().unwrap().to_string();
        // This deletes the base and its script from the disk.
        drop(folder);
        let from_flat = export(&Document::parse(&flat, PresetOrigin::default()).unwrap());
        assert!(!from_flat.has_errors(), "{:?}\n{flat}", from_flat.findings);
        assert_eq!(
            (from_flat.text, from_flat.preset.group.name),
            (wanted.text, "web".to_owned())
        );
    }
}

#[test]
fn an_edit_of_the_merged_preset_writes_only_the_difference() {
    let (_folder, mut preset) = preset_extending_base("");
    let before = preset.merged().into_owned();
    let changes = [
        (Key::Labels, "tier=web\nnew=1"),
        (Key::MaxPods, ""),
        (Key::Pre, "echo web\n"),
    ];
    let mut edited = with(&before, &changes);
    edited.delete_setup_item(SetupItem::Recipe(Recipe::Kernel));
    edited.set_text(SetupItem::Block(0).address_of("stage"), "post");
    preset.write_back_merged_edit(&before, &edited);
    assert_eq!(export(&preset).text, export(&edited).text, "{preset}");
    // Inherited values that were not edited must not be copied into the preset's own file.
    let text = preset.to_string();
    assert!(
        !text.contains("jq") && !text.contains("al2023") && !text.contains("earlier"),
        "{text}"
    );

    // Inheriting the two fields again removes their `unset` items, and leaves only the recipe's.
    let merged = preset.merged().into_owned();
    assert!(
        preset.inherit_again(&merged, Key::MaxPods) && preset.inherit_again(&merged, Key::Labels)
    );
    assert_eq!(preset.field_text(Key::Unset), "recipes.kernel");
}
