mod rows;

use std::fs;

use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::{Config, RngSeed};

use crate::eks::{Os, Target};
use crate::export::export;
use crate::export::tests::{cells, complete, with};
use crate::preset::{Destination, Document, FieldScope, Key, PresetOrigin};
use crate::sync::{FileChange, WriteOptions, WriteRequest, plan};
use crate::tools::updates::Effect;

const WEB: &str = "os = 'al2023'\nami-mode = 'managed'\n";

/// Parses the TOML `text` as a preset named `web`.
fn preset(text: &str) -> Document {
    Document::parse(
        text,
        PresetOrigin {
            name: "web".to_owned(),
            ..PresetOrigin::default()
        },
    )
    .unwrap()
}

/// Saves `text` in a temporary file called `name`, and plans writing the preset `document` into the
/// node group there.
fn plan_write(name: &str, text: &str, document: &Document, force: bool) -> FileChange {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(name);
    fs::write(&file, text).unwrap();
    let request = WriteRequest::new(
        document.clone(),
        Destination::GroupInFile { file, group: None },
    );
    plan(
        request,
        &WriteOptions {
            force,
            ..WriteOptions::default()
        },
    )
}

/// Returns the messages of the first group's errors, one on each line.
fn errors(planned: &FileChange) -> String {
    let errors = planned.groups[0]
        .export
        .findings
        .iter()
        .filter(|finding| finding.is_error());
    errors
        .map(|finding| format!("{}\n", finding.message))
        .collect()
}

/// Writes the preset `document` into a file with this name and text, and returns the new text.
/// Asserts that there is no error, and that a second write changes nothing.
fn text_after_write(name: &str, text: &str, document: &Document, force: bool) -> String {
    let first = plan_write(name, text, document, force);
    assert_eq!(errors(&first), "", "{text}\n{}", first.after);
    let second = plan_write(name, &first.after, document, false);
    assert_eq!(
        (errors(&second).as_str(), &second.after),
        ("", &first.after)
    );
    assert_eq!(second.groups[0].verdict.effect, Effect::None);
    first.after
}

/// Each case in the fixture has a line `=== FILE TITLE`, the file's text, a line `--- preset`, the
/// preset's TOML, and perhaps a line `--- force`.
#[test]
fn writing_into_each_fixture_file_matches_the_snapshot() {
    let mut report = String::new();
    let cases = include_str!("../../../tests/fixtures/into.txt");
    for case in cases.split("=== ").skip(1) {
        let (title, rest) = case.split_once('\n').unwrap();
        let (text, keys) = rest.split_once("--- preset\n").unwrap();
        let name = title.split(' ').next().unwrap();
        let force = keys.contains("--- force");

        let mut keys = keys.replace("--- force\n", "");
        // A preset that names no OS is for a managed AL2023 group.
        if !keys.starts_with("os") {
            keys.insert_str(0, WEB);
        }
        let outcome = describe_write(name, text, &preset(&keys), force);
        report += &format!("=== {title}\n{outcome}");
    }

    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("../../../tests/snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!("into", report));
}

/// Describes the result of writing the preset `document` into a file, for a snapshot: the new text
/// and each group's effect, or else the errors that stop the write.
fn describe_write(name: &str, text: &str, document: &Document, force: bool) -> String {
    let planned = plan_write(name, text, document, force);
    let group = &planned.groups[0];
    let errors = errors(&planned);

    let description = if errors.is_empty() {
        let mut description = text_after_write(name, text, document, force);
        for (group_name, verdict) in group.verdicts() {
            description += &format!("{group_name} {}: {}\n", verdict.effect, verdict.reason);
        }
        description
    } else if group.needs_force {
        format!("needs force: {errors}")
    } else {
        format!("refused: {errors}")
    };
    description.replace(&planned.path.display().to_string(), name)
}

/// The user's file is simulated by an export with no commands and no header. The script contains
/// text that could be mistaken for a template, a heredoc or nodesmith's END comment.
#[test]
fn commands_are_written_for_every_tool_os_and_ami_mode_with_lf_or_crlf() {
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
        // The edited EC2NodeClass or launch template has no key for labels.
        let has_labels = !matches!(target, Target::Karpenter | Target::Terraform);
        let mut document = with(&bare, &[(Key::Pre, pre)]);
        document.set_text(Key::Labels, if has_labels { "team=data" } else { "" });
        if !target.can_update_one_group() || export(&document).has_errors() {
            continue;
        }
        // The file already has the group's settings, such as its sizes, so the preset drops them.
        for key in Key::ALL
            .iter()
            .filter(|key| key.scope() == FieldScope::Group)
        {
            document.set_text(*key, "");
        }

        let text = export(&bare).text;
        let text: String = text
            .split_inclusive('\n')
            .skip_while(|line| line.starts_with('#'))
            .collect();
        let name = format!("nodes.{}", target.extension());
        let unix = text_after_write(&name, &text, &document, true);
        assert!(
            unix.contains("# END nodesmith") && unix.contains("team") == has_labels,
            "{unix}"
        );

        let windows = text_after_write(&name, &text.replace('\n', "\r\n"), &document, true);
        assert!(
            !windows.replace("\r\n", "").contains('\n'),
            "{cell:?} {target}"
        );
        // A checkout that changes the line ends leaves the file current.
        assert!(!plan_write(&name, &windows.replace("\r\n", "\n"), &document, false).is_stale());
    }
}

/// Holds the lines of one key, or of one comment, in a sample group.
#[derive(Clone, Copy)]
struct SampleKey {
    text: &'static str,
    /// nodesmith replaces this key with one of its own.
    is_replaced: bool,
}

#[rustfmt::skip]
const YAML_KEYS: [SampleKey; 9] = [
    SampleKey { is_replaced: false, text: "name: web\n" },
    SampleKey { is_replaced: false, text: "instanceType:   m6i.large   # why\n" },
    SampleKey { is_replaced: false, text: "# A comment: with a colon.\n" },
    SampleKey { is_replaced: false, text: "\n" },
    SampleKey { is_replaced: false, text: "tags: {a: 'b # c',\n    d: é}\n" },
    SampleKey { is_replaced: false, text: "ssh:\n  allow: false\n" },
    SampleKey { is_replaced: true, text: "labels:\n  team: data\n" },
    SampleKey { is_replaced: true, text: "preBootstrapCommands:\n- |\n  # BEGIN nodesmith\n  date\n\n- uptime\n" },
    SampleKey { is_replaced: true, text: "maxPodsPerNode: 20\n" },
];

#[rustfmt::skip]
const HCL_KEYS: [SampleKey; 9] = [
    SampleKey { is_replaced: false, text: "min_size=1\n" },
    SampleKey { is_replaced: false, text: "instance_types   =  [\"m6i.large\"], # why\n" },
    SampleKey { is_replaced: false, text: "// A comment = {\n" },
    SampleKey { is_replaced: false, text: "\n" },
    SampleKey { is_replaced: false, text: "tags = {\n  a = \"} # é\"\n}\n" },
    SampleKey { is_replaced: false, text: "/* labels = {} */\n" },
    SampleKey { is_replaced: true, text: "labels = {\n  team = \"data\"\n}\n" },
    SampleKey { is_replaced: true, text: "post_bootstrap_user_data = <<-E\n  # END nodesmith\n  date }\nE\n" },
    SampleKey { is_replaced: true, text: "bootstrap_extra_args = \"-x\",\n" },
];

/// Describes a sample file: the keys that its group may have, and the text around them.
struct SampleLayout {
    start: &'static str,
    keys: [SampleKey; 9],
    end: &'static str,
}

const HCL_LAYOUT: SampleLayout = SampleLayout {
    start: "module \"eks\" {\nsource=\"terraform-aws-modules/eks/aws\"\nversion = \"21.1.0\"\neks_managed_node_groups = {\n other = {}\n web = {\n max_size  =3\n",
    keys: HCL_KEYS,
    end: " }\n}\n} # end",
};

const YAML_LAYOUT: SampleLayout = SampleLayout {
    start: "apiVersion: eksctl.io/v1alpha5\nkind:   ClusterConfig\nmanagedNodeGroups:\n- {name: other}\n-\n",
    keys: YAML_KEYS,
    end: "# end\naddons: []",
};

/// Builds an HCL or YAML file whose group has the sample keys at the `picked` indexes, indented by
/// `depth` spaces. Returns that file, and the same file without the keys that nodesmith replaces.
fn sample_file(is_hcl: bool, picked: &[usize], depth: usize) -> (String, String) {
    let SampleLayout { start, keys, end } = if is_hcl { HCL_LAYOUT } else { YAML_LAYOUT };

    // The first key is always there, since in YAML it names the group.
    let mut picked = picked.to_vec();
    if !picked.contains(&0) {
        picked.push(0);
    }

    let indent = " ".repeat(depth);
    let mut all_keys = String::new();
    let mut kept_keys = String::new();
    for position in picked {
        let key = keys[position];
        for line in key.text.split_inclusive('\n') {
            let line = format!("{indent}{line}");
            all_keys += &line;
            if !key.is_replaced {
                kept_keys += &line;
            }
        }
    }
    (
        format!("{start}{all_keys}{end}"),
        format!("{start}{kept_keys}{end}"),
    )
}

proptest! {
    #![proptest_config(Config { cases: 120, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_write_changes_nothing_outside_the_markers_except_removing_replaced_keys(
        is_hcl: bool,
        picked in subsequence(Vec::from_iter(0..9), 0..=9).prop_shuffle(),
        depth in 2..7_usize,
        line_end in prop_oneof![Just("\n"), Just("\r\n")],
        byte_order_mark in prop_oneof![Just(""), Just("\u{feff}")],
    ) {
        let (text, expected_outside) = sample_file(is_hcl, &picked, depth);
        let saved = |text: &str| format!("{byte_order_mark}{}", text.replace('\n', line_end));
        let document = preset(&format!("{WEB}bootstrap.labels.tier = 'web'\ncommands.post = 'date'"));
        let after = text_after_write(if is_hcl { "eks.tf" } else { "eks.yaml" }, &saved(&text), &document, true);

        let begin = after.find("# BEGIN nodesmith: the preset web").unwrap();
        let begin = after[..begin].rfind('\n').unwrap() + 1;
        let end = after.rfind("# END nodesmith").unwrap() + "# END nodesmith".len() + line_end.len();

        // An empty line may stand where a long value kept two runs of keys apart.
        let without_gaps = |text: &str| text.replace(&line_end.repeat(2), line_end).replace(&line_end.repeat(2), line_end);
        prop_assert_eq!(without_gaps(&format!("{}{}", &after[..begin], &after[end..])), saved(&expected_outside));
    }
}

const ROLE: &str = "arn:aws:iam::111122223333:role/nodes";
const KMS_KEY: &str = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab";

const EKSCTL_GROUP: &str = "apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: { name: prod, version: \"1.33\" }
managedNodeGroups:
  - name: web
";

const NODE_CLASS: &str = "apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: web
spec:
  role: nodes
  amiSelectorTerms:
    - alias: al2023@v20251103
";

/// Returns a preset for a managed AL2023 group, with the TOML lines in `keys` added.
fn managed_preset_with(keys: &str) -> Document {
    preset(&format!("{WEB}{keys}\n"))
}

/// Returns Terraform that calls this version of terraform-aws-eks with one managed group, `web`.
/// The HCL lines in `keys` are added to that group.
fn eks_module_with(version: &str, keys: &str) -> String {
    format!(
        "module \"eks\" {{
  source  = \"terraform-aws-modules/eks/aws\"
  version = \"{version}\"

  eks_managed_node_groups = {{
    web = {{
      ami_type = \"AL2023_x86_64_STANDARD\"
{keys}    }}
  }}
}}
"
    )
}

/// Returns the value at a JSON pointer in a YAML text, or null if there is none.
fn yaml_at(text: &str, pointer: &str) -> serde_json::Value {
    let data = crate::syntax::yaml::read(text).unwrap();
    data.pointer(pointer).cloned().unwrap_or_default()
}

#[test]
fn eksctl_gets_role_kms_key_and_hop_limit_and_keeps_other_iam_keys() {
    let file = format!("{EKSCTL_GROUP}    iam:\n      instanceRoleName: web\n");
    let keys =
        format!("group.role = '{ROLE}'\ngroup.kms-key = '{KMS_KEY}'\ngroup.imds-hop-limit = 1");
    let after = text_after_write("eks.yaml", &file, &managed_preset_with(&keys), false);

    let expected = serde_json::json!({
        "name": "web",
        "iam": {"instanceRoleName": "web", "instanceRoleARN": ROLE},
        "volumeKmsKeyID": KMS_KEY,
        "volumeEncrypted": true,
        "disablePodIMDS": true,
    });
    assert_eq!(yaml_at(&after, "/managedNodeGroups/0"), expected);

    // The user's `instanceRoleName` also survives once the preset no longer sets a role.
    let without_fields = text_after_write("eks.yaml", &after, &managed_preset_with(""), false);
    let iam = yaml_at(&without_fields, "/managedNodeGroups/0/iam");
    assert_eq!(iam["instanceRoleName"], "web");
}

#[test]
fn an_existing_disk_gains_a_kms_key_but_resizing_it_needs_force() {
    let disks = "  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs: { volumeSize: 100Gi, iops: 4000 }
    - deviceName: /dev/sdf
      ebs: { volumeSize: 5Gi }
";
    let file = format!("{NODE_CLASS}{disks}");
    let with_a_key = managed_preset_with(&format!("group.kms-key = '{KMS_KEY}'"));
    let after = text_after_write("class.yaml", &file, &with_a_key, false);

    let expected = serde_json::json!([
        {
            "deviceName": "/dev/xvda",
            "ebs": {"volumeSize": "100Gi", "iops": 4000, "kmsKeyID": KMS_KEY, "encrypted": true},
        },
        {"deviceName": "/dev/sdf", "ebs": {"volumeSize": "5Gi"}},
    ]);
    assert_eq!(yaml_at(&after, "/spec/blockDeviceMappings"), expected);
    // The disks stay as they are when the preset no longer mentions them.
    assert_eq!(
        text_after_write("class.yaml", &after, &managed_preset_with(""), false),
        after
    );

    let smaller = managed_preset_with("group.disk-size = 50");
    assert!(
        plan_write("class.yaml", &file, &smaller, false).groups[0]
            .export
            .has_errors()
    );
    let forced = text_after_write("class.yaml", &file, &smaller, true);
    let ebs = yaml_at(&forced, "/spec/blockDeviceMappings/0/ebs");
    assert_eq!(ebs, serde_json::json!({"volumeSize": "50Gi", "iops": 4000}));
}

/// The class lists no disk, so its nodes have Karpenter's default of 20Gi. Listing a disk for the
/// KMS key replaces that default, so the size has to be written too.
#[test]
fn a_disk_added_for_a_kms_key_gets_karpenters_default_size() {
    let with_a_key = managed_preset_with(&format!("group.kms-key = '{KMS_KEY}'"));
    let after = text_after_write("class.yaml", NODE_CLASS, &with_a_key, false);
    assert_eq!(
        yaml_at(&after, "/spec/blockDeviceMappings/0/ebs/volumeSize"),
        "20Gi"
    );
}

/// Before version 21, `metadata_options` replaces the module's whole default, so `http_tokens` has
/// to be written with the hop limit. The test also checks that a role turns `create_iam_role` off.
#[test]
fn writing_a_hop_limit_into_module_20_keeps_imdsv2_required() {
    let keys = format!("group.imds-hop-limit = 3\ngroup.role = '{ROLE}'");
    let after = text_after_write(
        "eks.tf",
        &eks_module_with("20.37.2", ""),
        &managed_preset_with(&keys),
        false,
    );
    for line in [
        "http_tokens                 = \"required\"",
        "http_put_response_hop_limit = 3",
        "create_iam_role = false",
        &format!("iam_role_arn    = \"{ROLE}\""),
    ] {
        assert!(after.contains(line), "{line} is not in\n{after}");
    }
}

/// Setting the hop limit means regenerating `metadata_options`, which would lose `local.tokens`.
#[test]
fn a_write_into_a_table_with_a_reference_is_refused_even_with_force() {
    let options = "      metadata_options = { http_tokens = local.tokens }\n";
    let file = eks_module_with("21.1.0", options) + "locals {\n  tokens = \"required\"\n}\n";
    let refused = plan_write(
        "eks.tf",
        &file,
        &managed_preset_with("group.imds-hop-limit = 3"),
        true,
    );

    assert!(refused.groups[0].export.has_errors());
    assert_eq!(refused.after, file);
}

#[test]
fn writing_into_a_launch_template_keeps_its_other_disks_and_disk_settings() {
    let file = r#"resource "aws_launch_template" "web" {
  name = "web"

  block_device_mappings {
    device_name = "/dev/xvda"

    ebs {
      iops = 4000
    }
  }

  block_device_mappings {
    device_name = "/dev/sdf"
  }
}

resource "aws_eks_node_group" "web" {
  ami_type = "AL2023_x86_64_STANDARD"

  launch_template {
    id      = aws_launch_template.web.id
    version = aws_launch_template.web.latest_version
  }
}
"#;
    let keys = "group.disk-size = 60\ngroup.imds-hop-limit = 2";
    let after = text_after_write("eks.tf", file, &managed_preset_with(keys), false);

    assert_eq!(
        after.matches("block_device_mappings {").count(),
        2,
        "{after}"
    );
    for lines in [
        "    ebs {\n      iops        = 4000\n      volume_size = 60\n    }\n",
        "  metadata_options {\n    http_put_response_hop_limit = 2\n  }\n",
    ] {
        assert!(after.contains(lines), "{lines} is not in\n{after}");
    }
}

/// nodesmith edits only the EC2NodeClass, so the NodePool has to agree with the preset already.
#[test]
fn an_on_demand_preset_is_refused_if_the_node_pool_allows_spot() {
    let with_a_pool = |capacity_types: &str| {
        format!(
            "{NODE_CLASS}---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: web
spec:
  template:
    spec:
      nodeClassRef: {{group: karpenter.k8s.aws, kind: EC2NodeClass, name: web}}
      requirements:
        - {{key: karpenter.sh/capacity-type, operator: In, values: [{capacity_types}]}}
"
        )
    };
    let on_demand = managed_preset_with("group.capacity-type = 'on-demand'\ncommands.pre = 'date'");

    let either = plan_write(
        "web.yaml",
        &with_a_pool("spot, on-demand"),
        &on_demand,
        false,
    );
    assert!(errors(&either).contains("group.capacity-type"));

    let only_on_demand = plan_write("web.yaml", &with_a_pool("on-demand"), &on_demand, false);
    assert_eq!(errors(&only_on_demand), "");
}
