//! Tests of edits in place. Each states the whole diff, as its removed and added lines.

use std::fs;

use tempfile::TempDir;

use super::InPlaceGroup;
use crate::preset::{Document, Key};
use crate::sync::{FileChange, FileWriter, WriteOptions};
use crate::syntax::diff;
use crate::tools::updates::Effect;

const MODULE: &str = r#"module "eks" {
  source             = "terraform-aws-modules/eks/aws"
  version            = "21.3.1"
  name               = "prod"
  kubernetes_version = "1.33"

  eks_managed_node_groups = {
    web = {
      ami_type       = "AL2023_x86_64_STANDARD"
      instance_types = ["m6i.large", "m6a.large"]
      min_size       = 1
      max_size       = 4 # the quota
      desired_size   = var.desired

      labels = {
        team = "web" # for billing
        zone = var.zone
      }
      taints = {
        web = {
          key    = "web"
          value  = "true"
          effect = "NO_SCHEDULE"
        }
      }

      cloudinit_pre_nodeadm = [
        {
          content_type = "text/x-shellscript"
          content      = <<-EOT
            #!/bin/bash
            # The cache is large.
            mkdir -p /srv/cache
            echo ${var.zone} >/etc/zone
          EOT
        },
        {
          content_type = "application/node.eks.aws"
          content      = <<-EOT
            apiVersion: node.eks.aws/v1alpha1
            kind: NodeConfig
            spec:
              kubelet:
                config:
                  maxPods: 58
                  containerLogMaxFiles: 5
                flags:
                  - --v=2
          EOT
        },
      ]
    }
  }
}

variable "zone" {}
variable "desired" {}
"#;

const EKSCTL: &str = r#"apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: prod, region: eu-west-1, version: "1.33"}
managedNodeGroups:
  - name: web
    amiFamily: AmazonLinux2023
    instanceType: m6i.large
    minSize: 1
    desiredCapacity: 2
    maxSize: 4
    volumeSize: 80
    labels: {team: web, tier: front}
    taints:
      - key: web
        value: "true"
        effect: NoSchedule
    preBootstrapCommands:
      - mkdir -p /srv/cache # for the images
      - |
        echo one
        echo two
      - "echo last"
"#;

const KARPENTER: &str = r#"apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: web
spec:
  role: nodes
  amiSelectorTerms:
    - alias: al2023@v20250620
  subnetSelectorTerms:
    - id: subnet-0123456789abcdef0
  securityGroupSelectorTerms:
    - id: sg-0123456789abcdef0
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs:
        volumeSize: 100Gi
  kubelet:
    maxPods: 110
  userData: |
    MIME-Version: 1.0
    Content-Type: multipart/mixed; boundary="B"

    --B
    Content-Type: text/x-shellscript

    #!/bin/bash
    echo first

    --B
    Content-Type: text/x-shellscript

    #!/bin/bash
    echo second

    --B--
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: web
spec:
  template:
    metadata:
      labels:
        team: web
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: web}
      requirements:
        - key: node.kubernetes.io/instance-type
          operator: In
          values:
            - m6i.large
"#;

const LAUNCH_TEMPLATE: &str = r#"resource "aws_launch_template" "web" {
  image_id  = "ami-0123456789abcdef0"
  user_data = base64encode(templatefile("${path.module}/boot.sh.tpl", { cluster = var.cluster }))
}

resource "aws_eks_node_group" "web" {
  cluster_name    = var.cluster
  node_group_name = "web"
  scaling_config {
    min_size     = 1
    desired_size = 2
    max_size     = 4
  }
  launch_template {
    id      = aws_launch_template.web.id
    version = aws_launch_template.web.latest_version
  }
}

variable "cluster" {}
"#;

const TEMPLATE: &str = r#"MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: text/x-shellscript

#!/bin/bash
echo ${cluster} >/etc/cluster
/etc/eks/bootstrap.sh ${cluster} \
  --kubelet-extra-args '--node-labels=team=web,tier=front --register-with-taints=web=true:NoSchedule --v=2'

--B--
"#;

/// A group that is open for editing, with the operator's version of it.
struct Editing {
    group: InPlaceGroup,
    document: Document,
    folder: TempDir,
}

impl Editing {
    /// Saves the files, each given by its name and its text, and opens the group `web` of the
    /// first.
    fn open(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }

        let mut adopted = Document::with_required_fields();
        adopted.set_text(Key::Into, folder.path().join(files[0].0).to_str().unwrap());
        adopted.set_text(Key::IntoGroup, "web");
        let group = InPlaceGroup::open(&adopted, &WriteOptions::default()).unwrap();
        Self {
            document: group.document().clone(),
            group,
            folder,
        }
    }

    fn set(mut self, key: Key, text: &str) -> Self {
        self.document.set_text(key, text);
        self
    }

    #[track_caller]
    fn replace(self, key: Key, old: &str, new: &str) -> Self {
        let text = self.document.field_text(key);
        assert!(text.contains(old), "no {old} in\n{}", self.document);
        self.set(key, &text.replace(old, new))
    }

    fn plan(&self) -> FileChange {
        self.group.plan(&self.document)
    }

    /// Returns the errors of the write, or else the lines that it removes and adds.
    fn outcome(&self) -> String {
        let change = self.plan();
        let mut outcome = String::new();
        for error in change.groups[0].export.errors() {
            outcome += &format!("error: {}\n", error.message);
        }
        if !outcome.is_empty() {
            return outcome;
        }

        outcome += &changed_lines(&change.before, &change.after);
        for other in &change.other_files {
            outcome += &changed_lines(&other.before, &other.after);
        }
        outcome
    }
}

fn changed_lines(before: &str, after: &str) -> String {
    let old: Vec<_> = before.split_inclusive('\n').collect();
    let new: Vec<_> = after.split_inclusive('\n').collect();
    let mut lines = String::new();
    for hunk in diff::hunks(before, after) {
        lines.extend(old[hunk.old].iter().map(|line| format!("-{line}")));
        lines.extend(new[hunk.new].iter().map(|line| format!("+{line}")));
    }
    lines
}

/// Asserts the outcome of each edit, and reports all that differ.
#[track_caller]
fn assert_outcomes(cases: &[(Editing, &str)]) {
    let mut report = String::new();
    for (editing, expected) in cases {
        let outcome = editing.outcome();
        if outcome != *expected {
            report += &format!("expected:\n{expected}but got:\n{outcome}\n");
        }
    }
    assert!(report.is_empty(), "{report}");
}

fn module() -> Editing {
    Editing::open(&[("eks.tf", MODULE)])
}

fn eksctl() -> Editing {
    Editing::open(&[("cluster.yaml", EKSCTL)])
}

fn karpenter() -> Editing {
    Editing::open(&[("web.yaml", KARPENTER)])
}

fn launch_template() -> Editing {
    Editing::open(&[("nodes.tf", LAUNCH_TEMPLATE), ("boot.sh.tpl", TEMPLATE)])
}

#[test]
fn a_group_that_is_not_changed_is_up_to_date() {
    for editing in [module(), eksctl(), karpenter(), launch_template()] {
        let change = editing.plan();
        assert!(!change.is_stale() && !change.has_errors());
        assert_eq!(change.groups[0].verdict.effect, Effect::None);
        assert!(!editing.group.is_changed_by(&editing.document));
    }
}

#[test]
#[rustfmt::skip]
fn a_modules_script_is_changed_line_by_line() {
    assert_outcomes(&[
        (module().replace(Key::Pre, "/srv/cache", "/srv/data"),
            "-            mkdir -p /srv/cache\n+            mkdir -p /srv/data\n"),
        (module().replace(Key::Pre, "/etc/zone\n", "/etc/zone\necho \"$${HOME}\"\n"),
            "+            echo \"$${HOME}\"\n"),
        (module().replace(Key::Pre, "/etc/zone", "/etc/az"),
            "-            echo ${var.zone} >/etc/zone\n+            echo ${var.zone} >/etc/az\n"),
        (module().replace(Key::Pre, "# The cache is large.\n", ""),
            "-            # The cache is large.\n"),
    ]);

    let without_the_script = module().set(Key::Pre, "").plan().after;
    assert!(!without_the_script.contains("x-shellscript") && without_the_script.contains("maxPods: 58"));
}

#[test]
#[rustfmt::skip]
fn a_modules_values_are_retyped_where_they_stand() {
    assert_outcomes(&[
        (module().set(Key::MaxSize, "9"),
            "-      max_size       = 4 # the quota\n+      max_size       = 9 # the quota\n"),
        (module().set(Key::DesiredSize, "3"),
            "-      desired_size   = var.desired\n+      desired_size   = 3\n"),
        (module().set(Key::InstanceTypes, "m6a.large, m7i.large"),
            "-      instance_types = [\"m6i.large\", \"m6a.large\"]\n+      instance_types = [\"m6a.large\", \"m7i.large\"]\n"),
        (module().replace(Key::Labels, "team=web", "team=shop"),
            "-        team = \"web\" # for billing\n+        team = \"shop\" # for billing\n"),
        (module().replace(Key::Labels, "team=web", "team=web\ntier=1"),
            "+        tier = \"1\"\n"),
        (module().replace(Key::Labels, "team=web\n", ""),
            "-        team = \"web\" # for billing\n+        # for billing\n"),
        (module().set(Key::Taints, "web=true:NoExecute"),
            "-          effect = \"NO_SCHEDULE\"\n+          effect = \"NO_EXECUTE\"\n"),
        (module().set(Key::MaxPods, "110"),
            "-                  maxPods: 58\n+                  maxPods: 110\n"),
        (module().set(Key::MaxPods, ""),
            "-                  maxPods: 58\n"),
        (module().set(Key::KubeletConfig, "containerLogMaxFiles = 5\nserializeImagePulls = false"),
            "+                  serializeImagePulls: false\n"),
        (module().set(Key::KubeletArgs, ""),
            "-                flags:\n-                  - --v=2\n"),
    ]);

    let two_taints = module().set(Key::Taints, "web=true:NoSchedule, zoo=a:NoExecute").plan().after;
    assert!(two_taints.contains("        }\n        zoo = {\n          key    = \"zoo\"\n          value  = \"a\"\n"), "{two_taints}");
}

#[test]
#[rustfmt::skip]
fn an_eksctl_group_keeps_its_style() {
    assert_outcomes(&[
        (eksctl().replace(Key::EarlierPre, "/srv/cache", "/srv/data"),
            "-      - mkdir -p /srv/cache # for the images\n+      - mkdir -p /srv/data # for the images\n"),
        (eksctl().replace(Key::EarlierPre, "echo two", "echo 2"),
            "-        echo two\n+        echo 2\n"),
        (eksctl().set(Key::Pre, "echo \"a: b\""),
            "-      - \"echo last\"\n+      - \"echo \\\"a: b\\\"\"\n"),
        (eksctl().set(Key::Pre, "echo last\ndate"),
            "-      - \"echo last\"\n+      - |\n+        echo last\n+        date\n"),
        (eksctl().set(Key::Pre, ""),
            "-      - \"echo last\"\n"),
        (eksctl().set(Key::Labels, "tier=front, gpu=true").set(Key::DiskSize, "100"),
            "-    volumeSize: 80\n-    labels: {team: web, tier: front}\n+    volumeSize: 100\n+    labels: {gpu: \"true\", tier: front}\n"),
        (eksctl().set(Key::Labels, "team=web"),
            "-    labels: {team: web, tier: front}\n+    labels: {team: web}\n"),
        (eksctl().set(Key::Taints, ""),
            "-    taints:\n-      - key: web\n-        value: \"true\"\n-        effect: NoSchedule\n"),
        (eksctl().set(Key::InstanceTypes, "m7i.large"),
            "-    instanceType: m6i.large\n+    instanceType: m7i.large\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_karpenter_class_and_its_pool_are_edited() {
    assert_outcomes(&[
        (karpenter().replace(Key::Pre, "echo second", "echo second\necho third"),
            "+    echo third\n"),
        (karpenter().set(Key::DiskSize, "200"),
            "-        volumeSize: 100Gi\n+        volumeSize: 200Gi\n"),
        (karpenter().set(Key::MaxPods, ""),
            "-  kubelet:\n-    maxPods: 110\n"),
        (karpenter().set(Key::Labels, "team=web, example.com/tier=front"),
            "+        example.com/tier: front\n"),
        (karpenter().set(Key::InstanceTypes, "m6i.large, m7i.large"),
            "+            - m7i.large\n"),
    ]);

    let one_part = karpenter().set(Key::Pre, "").plan().after;
    assert!(one_part.contains("echo first\n\n    --B--\n"), "{one_part}");
}

#[test]
#[rustfmt::skip]
fn a_template_file_is_edited_and_keeps_its_variables() {
    let call = "  --kubelet-extra-args '--node-labels=team=web,tier=front --register-with-taints=web=true:NoSchedule --v=2'\n";
    let with = |old: &str, new: &str| format!("-{call}+{}", call.replace(old, new));
    assert_outcomes(&[
        (launch_template().replace(Key::Pre, "/etc/cluster", "/etc/name"),
            "-echo ${cluster} >/etc/cluster\n+echo ${cluster} >/etc/name\n"),
        (launch_template().replace(Key::Pre, "/etc/cluster\n", "/etc/cluster\necho $${HOME}\n"),
            "+echo $${HOME}\n"),
        (launch_template().set(Key::Labels, "team=web, tier=back, gpu=true"), &with("tier=front", "tier=back,gpu=true")),
        (launch_template().set(Key::Taints, ""), &with(" --register-with-taints=web=true:NoSchedule", "")),
        (launch_template().set(Key::KubeletArgs, "--v=4 --registry-qps=20"), &with("--v=2", "--v=4 --registry-qps=20")),
        (launch_template().set(Key::MaxSize, "6"), "-    max_size     = 4\n+    max_size     = 6\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_first_label_goes_into_the_node_group_or_the_bootstrap_call() {
    let managed = LAUNCH_TEMPLATE.replace("  image_id  = \"ami-0123456789abcdef0\"\n", "");
    let managed = managed.replace("  node_group_name = \"web\"\n", "  node_group_name = \"web\"\n  ami_type        = \"AL2023_x86_64_STANDARD\"\n\n");
    let script = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\nContent-Type: text/x-shellscript\n\n#!/bin/bash\ndate\n--B--\n";
    let call = "#!/bin/bash\n/etc/eks/bootstrap.sh ${cluster} --kubelet-extra-args '--v=2'\n";

    assert_outcomes(&[
        (Editing::open(&[("nodes.tf", &managed), ("boot.sh.tpl", script)]).set(Key::Labels, "team=web"),
            "+  labels = {\n+    team = \"web\"\n+  }\n+\n"),
        (Editing::open(&[("nodes.tf", LAUNCH_TEMPLATE), ("boot.sh.tpl", call)]).set(Key::Labels, "team=web"),
            "-/etc/eks/bootstrap.sh ${cluster} --kubelet-extra-args '--v=2'\n\
             +/etc/eks/bootstrap.sh ${cluster} --kubelet-extra-args '--node-labels=team=web --v=2'\n"),
    ]);
}

#[test]
fn a_reference_that_the_operator_did_not_remove_needs_force() {
    let from_a_variable = MODULE.replace(
        "      min_size       = 1\n",
        "      min_size       = 1\n      capacity_type  = var.capacity\n",
    ) + "variable \"capacity\" {}\n";
    let editing = Editing::open(&[("eks.tf", &from_a_variable)]).set(Key::CapacityType, "spot");

    assert!(
        editing.plan().groups[0].needs_force,
        "{}",
        editing.outcome()
    );
    assert!(
        editing
            .outcome()
            .contains("12 | capacity_type  = var.capacity"),
        "{}",
        editing.outcome()
    );
}

#[test]
fn a_removed_command_needs_no_force_even_if_the_keys_are_written_anew() {
    let folded = EKSCTL.replace(
        "      - |\n        echo one\n        echo two\n",
        "      - >\n        echo one\n        and more\n",
    );
    let editing =
        Editing::open(&[("cluster.yaml", &folded)]).replace(Key::EarlierPre, "one and more", "two");
    let after = editing.plan().after;

    assert!(
        after.contains("echo two") && !after.contains("echo one"),
        "{}",
        editing.outcome()
    );
    assert!(
        after.contains("# for the images") && !after.contains("BEGIN nodesmith"),
        "{after}"
    );
}

#[test]
fn what_cannot_be_retyped_is_written_as_keys_with_no_marker_and_no_force() {
    let editing = eksctl()
        .set(Key::InstanceTypes, "m6i.large, m7i.large")
        .set(Key::MaxPods, "40")
        .set(Key::Pre, "echo final");
    let outcome = editing.outcome();

    for line in [
        "-    instanceType: m6i.large",
        "--max-pods=40",
        "+      - \"echo final\"",
    ] {
        assert!(outcome.contains(line), "{outcome}");
    }
    assert!(
        !outcome.contains("nodesmith") && !outcome.contains("echo one"),
        "{outcome}"
    );
}

#[test]
fn a_change_that_cannot_be_made_is_refused_and_not_passed_over() {
    let other_version = eksctl().set(Key::Kubernetes, "1.34");
    assert!(
        other_version
            .outcome()
            .contains("cannot make this change to `cluster.kubernetes`")
    );

    let no_size = launch_template().set(Key::MaxSize, "");
    assert!(
        no_size.outcome().contains("cannot make this change"),
        "{}",
        no_size.outcome()
    );

    let bad_label = module().replace(Key::Labels, "team=web", "kubernetes.io/role=web");
    assert!(bad_label.plan().has_errors() && !bad_label.plan().is_stale());
}

#[test]
fn a_shared_text_gets_a_row_for_each_group_and_an_inherited_size_is_overridden() {
    let shared = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: prod, region: eu-west-1}\n\
        managedNodeGroups:\n  - name: api\n    preBootstrapCommands: &commands\n      - date\n  - name: web\n    preBootstrapCommands: *commands\n";
    let change = Editing::open(&[("cluster.yaml", shared)])
        .set(Key::Pre, "uptime")
        .plan();
    let names: Vec<_> = change.groups[0].verdicts().map(|(name, _)| name).collect();
    assert_eq!(names, ["web", "api"]);
    assert_eq!(change.after, shared.replace("date", "uptime"));

    let defaults = "module \"eks\" {\n  source  = \"terraform-aws-modules/eks/aws\"\n  version = \"20.37.2\"\n\n  \
        eks_managed_node_group_defaults = {\n    ami_type = \"AL2023_x86_64_STANDARD\"\n    max_size = 4\n  }\n  \
        eks_managed_node_groups = {\n    api = {}\n    web = {\n      min_size = 1\n    }\n  }\n}\n";
    let editing = Editing::open(&[("eks.tf", defaults)]).set(Key::MaxSize, "9");
    assert_eq!(editing.outcome().trim(), "+      max_size = 9");
    assert!(editing.plan().groups[0].also_affected_groups.is_empty());
}

#[test]
fn line_ends_and_a_byte_order_mark_stay() {
    let windows = format!("\u{feff}{}", EKSCTL.trim_end().replace('\n', "\r\n"));
    let editing = Editing::open(&[("cluster.yaml", &windows)]).replace(
        Key::EarlierPre,
        "echo two",
        "echo two\ndate",
    );
    assert_eq!(
        editing.plan().after,
        windows.replace("echo two", "echo two\r\n        date")
    );
}

#[test]
fn a_change_on_disk_is_kept_and_one_in_the_same_field_is_listed() {
    let editing = eksctl().set(Key::MaxSize, "9");
    let path = editing.folder.path().join("cluster.yaml");
    fs::write(&path, EKSCTL.replace("volumeSize: 80", "volumeSize: 90")).unwrap();

    assert!(editing.group.file_changed_on_disk().is_some());
    let stale_write = FileWriter::for_preset_destinations(&WriteOptions::default())
        .write_and_finish(&editing.plan());
    assert!(stale_write.is_err());

    let reopened = editing.group.reopen().unwrap();
    let carried = reopened.reapply_changes(editing.group.document(), &editing.document);
    assert!(carried.conflict.is_none());
    let after = reopened.plan(&carried.document).after;
    assert!(after.contains("volumeSize: 90") && after.contains("maxSize: 9"));

    fs::write(&path, EKSCTL.replace("maxSize: 4", "maxSize: 5")).unwrap();
    let carried = editing
        .group
        .reopen()
        .unwrap()
        .reapply_changes(editing.group.document(), &editing.document);
    assert!(
        carried
            .conflict
            .unwrap()
            .message
            .to_string()
            .contains("10 | maxSize: 5")
    );
}

#[test]
fn a_saved_preset_holds_neither_the_files_sizes_nor_its_template() {
    let editing = launch_template();
    let preset = editing
        .group
        .to_preset(&editing.document)
        .unwrap()
        .to_string();
    assert!(
        !preset.contains("max-size") && !preset.contains("/etc/cluster"),
        "{preset}"
    );

    let editing = editing.replace(Key::Pre, "/etc/cluster", "/etc/name");
    assert!(editing.group.to_preset(&editing.document).is_err());
}
