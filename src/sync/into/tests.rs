use std::fs;

use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::{Config, RngSeed};

use crate::eks::{Os, Target};
use crate::export::export;
use crate::export::tests::{cells, complete, with};
use crate::preset::{Destination, Document, Key, Origin, Scope};
use crate::sync::{Change, Options, Request, plan};
use crate::tools::updates::Effect;

const WEB: &str = "os = 'al2023'\nami-mode = 'managed'\n";

fn preset(text: &str) -> Document {
    Document::parse(
        text,
        Origin {
            name: "web".to_owned(),
            ..Origin::default()
        },
    )
    .unwrap()
}

fn change(name: &str, text: &str, document: &Document, force: bool) -> Change {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(name);
    fs::write(&file, text).unwrap();
    let request = Request::new(document.clone(), Destination::Into { file, group: None });
    plan(
        request,
        &Options {
            force,
            ..Options::default()
        },
    )
}

fn errors(change: &Change) -> String {
    let errors = change.groups[0]
        .export
        .findings
        .iter()
        .filter(|finding| finding.is_error());
    errors
        .map(|finding| format!("{}\n", finding.message))
        .collect()
}

/// The new text, once a second run is seen to change nothing.
fn written(name: &str, text: &str, document: &Document, force: bool) -> String {
    let first = change(name, text, document, force);
    assert_eq!(errors(&first), "", "{text}\n{}", first.after);
    let second = change(name, &first.after, document, false);
    assert_eq!(
        (errors(&second).as_str(), &second.after),
        ("", &first.after)
    );
    assert_eq!(second.groups[0].verdict.effect, Effect::None);
    first.after
}

/// Each case is `=== FILE TITLE`, the file, `--- preset` with its keys, and perhaps `--- force`.
#[test]
fn what_becomes_of_each_file() {
    let mut all = String::new();
    for case in include_str!("../../../tests/fixtures/into.txt")
        .split("=== ")
        .skip(1)
    {
        let (title, rest) = case.split_once('\n').unwrap();
        let (text, keys) = rest.split_once("--- preset\n").unwrap();
        let (name, force) = (title.split(' ').next().unwrap(), keys.contains("--- force"));
        let keys = keys.replace("--- force\n", "");
        let document = preset(&if keys.starts_with("os") {
            keys
        } else {
            format!("{WEB}{keys}")
        });
        let first = change(name, text, &document, force);
        let group = &first.groups[0];
        let outcome = match errors(&first) {
            errors if errors.is_empty() => {
                let mut outcome = written(name, text, &document, force);
                for (group, verdict) in group.verdicts() {
                    outcome += &format!("{group} {}: {}\n", verdict.effect, verdict.reason);
                }
                outcome
            }
            errors => {
                format!(
                    "{}: {errors}",
                    if group.needs_force {
                        "needs force"
                    } else {
                        "refused"
                    }
                )
            }
        };
        let outcome = outcome.replace(&first.path.display().to_string(), name);
        all += &format!("=== {title}\n{outcome}");
    }
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("../../../tests/snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!("into", all));
}

/// A whole export with no commands, less its header, stands in for the team's file.
#[test]
fn commands_go_into_every_tool_in_every_cell_with_either_line_end() {
    let script = "echo \"${HOME} %{a} {{ .Id }}\"\n# END nodesmith\necho <<EOT\nEOT";
    for (cell, target) in
        cells().flat_map(|cell| Target::ALL.iter().map(move |target| (cell, *target)))
    {
        let bare = complete(cell, target);
        let pre = if cell.0 == Os::Windows {
            "Write-Output '${a}'\n# END nodesmith"
        } else {
            script
        };
        // The file has all that describes the group, and only a NodePool or a node group has labels.
        let has_labels = !matches!(target, Target::Karpenter | Target::Terraform);
        let mut document = with(&bare, &[(Key::Pre, pre)]);
        document.set_text(Key::Labels, if has_labels { "team=data" } else { "" });
        if !target.can_share_a_file() || export(&document).has_errors() {
            continue;
        }
        for key in Key::ALL.iter().filter(|key| key.scope() == Scope::Group) {
            document.set_text(*key, "");
        }

        let text = export(&bare).text;
        let text: String = text
            .split_inclusive('\n')
            .skip_while(|line| line.starts_with('#'))
            .collect();
        let name = format!("nodes.{}", target.extension());
        let unix = written(&name, &text, &document, true);
        assert!(
            unix.contains("# END nodesmith") && unix.contains("team") == has_labels,
            "{unix}"
        );
        let windows = written(&name, &text.replace('\n', "\r\n"), &document, true);
        assert!(
            !windows.replace("\r\n", "").contains('\n'),
            "{cell:?} {target}"
        );
        // A checkout that changes the line ends leaves the file current.
        assert!(!change(&name, &windows.replace("\r\n", "\n"), &document, false).is_stale());
    }
}

/// Keys of a group, each with whether nodesmith takes it over.
#[rustfmt::skip]
const YAML_KEYS: [(&str, bool); 9] = [
    ("name: web\n", false), ("instanceType:   m6i.large   # why\n", false), ("# A comment: with a colon.\n", false),
    ("\n", false), ("tags: {a: 'b # c',\n    d: é}\n", false), ("ssh:\n  allow: false\n", false),
    ("labels:\n  team: data\n", true), ("preBootstrapCommands:\n- |\n  # BEGIN nodesmith\n  date\n\n- uptime\n", true),
    ("maxPodsPerNode: 20\n", true),
];
#[rustfmt::skip]
const HCL_KEYS: [(&str, bool); 9] = [
    ("min_size=1\n", false), ("instance_types   =  [\"m6i.large\"], # why\n", false), ("// A comment = {\n", false),
    ("\n", false), ("tags = {\n  a = \"} # é\"\n}\n", false), ("/* labels = {} */\n", false),
    ("labels = {\n  team = \"data\"\n}\n", true), ("post_bootstrap_user_data = <<-E\n  # END nodesmith\n  date }\nE\n", true),
    ("bootstrap_extra_args = \"\",\n", true),
];

/// The file, and what has to be left of it outside the markers.
fn team_file(is_hcl: bool, picked: &[usize], depth: usize) -> (String, String) {
    let (keys, start, end) = match is_hcl {
        true => (
            HCL_KEYS,
            "module \"eks\" {\nsource=\"terraform-aws-modules/eks/aws\"\nversion = \"21.1.0\"\neks_managed_node_groups = {\n other = {}\n web = {\n max_size  =3\n",
            " }\n}\n} # end",
        ),
        false => (
            YAML_KEYS,
            "apiVersion: eksctl.io/v1alpha5\nkind:   ClusterConfig\nmanagedNodeGroups:\n- {name: other}\n-\n",
            "# end\naddons: []",
        ),
    };
    let mut picked = picked.to_vec();
    picked.extend((!picked.contains(&0)).then_some(0));
    let text = |keeps_all: bool| {
        let kept = picked
            .iter()
            .map(|position| keys[*position])
            .filter(|(_, is_taken)| keeps_all || !is_taken);
        let lines = kept.flat_map(|(text, _)| text.split_inclusive('\n'));
        format!(
            "{start}{}{end}",
            lines
                .map(|line| format!("{}{line}", " ".repeat(depth)))
                .collect::<String>()
        )
    };
    (text(true), text(false))
}

proptest! {
    #![proptest_config(Config { cases: 120, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_byte_changes_outside_the_markers_but_the_keys_that_are_taken_over(
        is_hcl: bool,
        picked in subsequence(Vec::from_iter(0..9), 0..=9).prop_shuffle(),
        depth in 2..7_usize,
        line_end in prop_oneof![Just("\n"), Just("\r\n")],
        mark in prop_oneof![Just(""), Just("\u{feff}")],
    ) {
        let (text, left) = team_file(is_hcl, &picked, depth);
        let saved = |text: &str| format!("{mark}{}", text.replace('\n', line_end));
        let document = preset(&format!("{WEB}bootstrap.labels.tier = 'web'\ncommands.post = 'date'"));
        let after = written(if is_hcl { "eks.tf" } else { "eks.yaml" }, &saved(&text), &document, true);
        let begin = after.find("# BEGIN nodesmith: the preset web").unwrap();
        let begin = after[..begin].rfind('\n').unwrap() + 1;
        let end = after.rfind("# END nodesmith").unwrap() + "# END nodesmith".len() + line_end.len();
        // An empty line may stand where a long value kept two runs of keys apart.
        let without_gaps = |text: &str| text.replace(&line_end.repeat(2), line_end).replace(&line_end.repeat(2), line_end);
        prop_assert_eq!(without_gaps(&format!("{}{}", &after[..begin], &after[end..])), saved(&left));
    }
}
