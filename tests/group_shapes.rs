//! A group is written where its text is, whatever shape that text has.

#![cfg(test)]

mod support;

use support::Folder;

/// Each case has a line `=== TITLE | GROUPS`, and then its files, each below a line `--- NAME`. The
/// first group is imported from the first file, and all of the groups share its text.
const SHAPES: &str = include_str!("fixtures/shapes.txt");

/// Each layer between a preset and a node would change some part of this script.
const BASE: &str =
    "[commands]\nplain = true\npre = '''\necho \"${HOME} %{a} {{ .Id }}\"\ncat <<EOT\nEOT\n'''\n";

const NODE_GROUP: &str = r#"resource "aws_eks_node_group" "web" {
  cluster_name = "larch"
  ami_type     = "AL2_x86_64"
MORE}
"#;

const CLASS: &str = "apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: web
spec:
  amiSelectorTerms:
    - alias: al2023@latest
";

struct Shape {
    title: &'static str,
    groups: Vec<&'static str>,
    files: Vec<SampleFile>,
}

struct SampleFile {
    name: &'static str,
    text: String,
}

fn shapes() -> Vec<Shape> {
    let mut shapes = Vec::new();
    for case in SHAPES.split("=== ").skip(1) {
        let mut parts = case.trim_end().split("\n--- ");
        let (title, groups) = parts.next().unwrap().split_once(" | ").unwrap();
        let files = parts.map(|part| {
            let (name, text) = part.split_once('\n').unwrap();
            let text = format!("{text}\n");
            SampleFile { name, text }
        });
        shapes.push(Shape {
            title,
            groups: groups.split(' ').collect(),
            files: files.collect(),
        });
    }
    shapes
}

impl Shape {
    /// Returns a folder with the shape's files, which have this line ending, and the group's preset.
    fn adopted(&self, line_ending: &str) -> Folder {
        let folder = Folder::new();
        for file in &self.files {
            folder.write(file.name, file.text.replace('\n', line_ending));
        }
        adopt(&folder, self.files[0].name, self.groups[0]);
        folder
    }
}

fn adopt(folder: &Folder, file: &str, group: &str) {
    std::fs::create_dir_all(folder.path("presets")).unwrap();
    let run = folder.run(&format!(
        "import {file} --group {group} -o presets/{group}.toml"
    ));
    assert_eq!(run.code, 0, "{}", run.err);
    let preset = folder.read(&format!("presets/{group}.toml"));
    assert!(preset.contains("into = "), "{}", run.err);
}

fn add_the_script(folder: &Folder, group: &str) {
    let name = format!("presets/{group}.toml");
    folder.write("presets/base.toml", BASE);
    folder.write(
        &name,
        format!("extends = [\"base.toml\"]\n{}", folder.read(&name)),
    );
}

/// Returns a folder with one file, whose group `web` has a preset that adds the script.
fn with_a_script_to_write(file: &str, text: &str) -> Folder {
    let folder = Folder::new();
    folder.write(file, text);
    adopt(&folder, file, "web");
    add_the_script(&folder, "web");
    folder
}

/// Runs `sync` with these flags, and returns each row as `GROUP EFFECT`.
fn sync(folder: &Folder, flags: &str) -> Vec<String> {
    let run = folder.run(&format!("sync presets --format json {flags}"));
    assert_eq!(run.code, 0, "{}", run.err);
    let rows: Vec<serde_json::Value> = serde_json::from_str(&run.out).unwrap();
    let text_of = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    rows.iter()
        .map(|row| format!("{} {}", text_of(&row["group"]), text_of(&row["effect"])))
        .collect()
}

/// Asserts that `sync` fails and leaves `file` alone, and returns what it says.
fn refusal(folder: &Folder, file: &str) -> String {
    let before = folder.read(file);
    let run = folder.run("sync presets");
    assert_ne!(run.code, 0, "{}", run.out);
    assert_eq!(folder.read(file), before);
    run.err
}

fn eks_module(groups: &str) -> String {
    format!(
        "module \"eks\" {{\n  source  = \"terraform-aws-modules/eks/aws\"\n  version = \"~> 21.0\"\n\n  eks_managed_node_groups = {groups}\n}}\n"
    )
}

#[test]
fn each_shape_is_adopted_unchanged_and_then_takes_a_script() {
    let mut report = String::new();
    for shape in shapes() {
        let title = shape.title;
        let folder = shape.adopted("\n");
        sync(&folder, "");
        for file in &shape.files {
            assert_eq!(folder.read(file.name), file.text, "{title}");
        }

        add_the_script(&folder, shape.groups[0]);
        let rows = sync(&folder, "");
        let names: Vec<_> = rows
            .iter()
            .filter_map(|row| row.split(' ').next())
            .collect();
        assert_eq!(names, shape.groups, "{title}");
        sync(&folder, "--check");

        report += &format!("=== {title}: {}\n", rows.join(", "));
        for file in &shape.files {
            let text = folder.read(file.name);
            if text != file.text {
                report += &format!("--- {}\n{text}", file.name);
            }
        }
    }
    insta::assert_snapshot!(report);
}

#[test]
fn each_shape_keeps_its_crlf_and_notices_a_hand_edit() {
    for shape in shapes() {
        let folder = shape.adopted("\r\n");
        add_the_script(&folder, shape.groups[0]);
        sync(&folder, "");

        let mut names = shape.files.iter().map(|file| file.name);
        let edited = names
            .find(|name| folder.read(name).contains("BEGIN nodesmith"))
            .unwrap();
        let text = folder.read(edited);
        assert!(!text.replace("\r\n", "").contains('\n'), "{}", shape.title);

        folder.write(edited, text.replace("echo \"", "echo edited \""));
        let said = refusal(&folder, edited);
        assert!(said.contains("edited by hand"), "{}: {said}", shape.title);
    }
}

#[test]
fn only_a_group_with_something_to_write_gets_a_launch_template() {
    let web = NODE_GROUP.replace("MORE", "");
    let jobs = web.replace("web", "jobs");
    let folder = with_a_script_to_write("nodes.tf", &format!("{jobs}\n{web}"));
    adopt(&folder, "nodes.tf", "jobs");

    assert_eq!(sync(&folder, ""), ["jobs none", "web replaces-group"]);
    let text = folder.read("nodes.tf");
    assert!(text.starts_with(&jobs), "{text}");
    assert!(text.contains("http_put_response_hop_limit = 2"), "{text}");
    assert_eq!(sync(&folder, ""), ["jobs none", "web none"]);
}

#[test]
fn the_ssh_key_moves_to_the_template_and_losing_its_security_group_needs_force() {
    let plain = "  remote_access {\n    ec2_ssh_key = var.key\n  }\n";
    let dynamic = "  dynamic \"remote_access\" {\n    for_each = var.keys\n    content {\n      ec2_ssh_key = remote_access.value\n    }\n  }\n";

    for (block, key) in [
        (plain, "var.key"),
        (dynamic, "one([for access in var.keys : access])"),
    ] {
        let folder = with_a_script_to_write("nodes.tf", &NODE_GROUP.replace("MORE", block));
        let said = refusal(&folder, "nodes.tf");
        assert!(
            said.contains("port 22") && said.contains("--force"),
            "{said}"
        );

        assert_eq!(sync(&folder, "--force"), ["web replaces-group"]);
        let text = folder.read("nodes.tf");
        assert!(text.contains(&format!("key_name    = {key}\n")), "{text}");
        assert!(!text.contains("remote_access"), "{text}");
    }
}

#[test]
fn a_module_group_without_a_template_is_written_once_the_advice_is_followed() {
    let keys =
        "ami_type = \"AL2023_x86_64_STANDARD\", use_custom_launch_template = false, disk_size = 80";
    let text = eks_module(&format!("{{ web = {{ {keys} }} }}"));
    let folder = with_a_script_to_write("eks.tf", &text);

    let said = refusal(&folder, "eks.tf");
    assert!(
        said.contains("set `use_custom_launch_template = true`"),
        "{said}"
    );
    let disk = said
        .split('`')
        .find(|code| code.starts_with("block_device_mappings"));
    let disk = disk.unwrap().replace("SIZE", "80");
    folder.write(
        "eks.tf",
        text.replace("false", "true")
            .replace("disk_size = 80", &disk),
    );

    sync(&folder, "");
    assert_eq!(folder.run("check eks.tf").code, 0);
}

#[test]
fn two_groups_on_one_line_each_take_their_own_preset() {
    let keys = "{ ami_type = \"AL2023_x86_64_STANDARD\" }";
    let folder = with_a_script_to_write(
        "eks.tf",
        &eks_module(&format!("{{ web = {keys}, jobs = {keys} }}")),
    );
    adopt(&folder, "eks.tf", "jobs");
    add_the_script(&folder, "jobs");

    assert_eq!(sync(&folder, ""), ["jobs rolls-nodes", "web rolls-nodes"]);
    assert_eq!(folder.read("eks.tf").matches("BEGIN nodesmith").count(), 2);
}

#[test]
fn presets_that_disagree_about_one_loop_write_nothing() {
    let groups =
        "{ for name in [\"web\", \"jobs\"] : name => { ami_type = \"AL2023_x86_64_STANDARD\" } }";
    let folder = with_a_script_to_write("eks.tf", &eks_module(groups));
    adopt(&folder, "eks.tf", "jobs");
    assert!(refusal(&folder, "eks.tf").contains("would write different values"));

    add_the_script(&folder, "jobs");
    assert_eq!(sync(&folder, ""), ["jobs rolls-nodes", "web rolls-nodes"]);
}

#[test]
fn a_key_that_would_give_a_condition_two_types_is_refused() {
    let keys = "{ ami_type = \"AL2023_x86_64_STANDARD\" }";
    let around = format!(
        "variable \"on\" {{\n  default = true\n}}\nlocals {{\n  groups = {{ web = {keys}, jobs = {keys} }}\n}}\n"
    );
    let text = around + &eks_module("var.on ? local.groups : {}");

    let folder = with_a_script_to_write("eks.tf", &text);
    assert!(refusal(&folder, "eks.tf").contains("a separate condition for each group"));
}

#[test]
fn a_template_of_an_unknown_engine_takes_only_text_that_it_cannot_alter() {
    let folder = with_a_script_to_write("class.yaml", &format!("{CLASS}  role: ${{ROLE}}\n"));
    assert!(refusal(&folder, "class.yaml").contains("commands.plain"));

    folder.write(
        "presets/base.toml",
        "[commands]\nplain = true\npre = 'date'\n",
    );
    assert_eq!(sync(&folder, ""), ["web rolls-nodes"]);
    sync(&folder, "--check");
}

#[test]
fn a_charts_values_are_never_written() {
    let folder = Folder::new();
    folder.write(
        "values.yaml",
        "web:\n  amiSelectorTerms:\n    - alias: al2023@latest\n",
    );
    folder.write(
        "presets/web.toml",
        format!("os = 'al2023'\nami-mode = 'self-managed'\nexport.into = '../values.yaml'\n{BASE}"),
    );
    assert!(refusal(&folder, "values.yaml").contains("Helm chart's values"));
}

#[test]
fn a_tool_that_is_not_edited_is_shown_the_lines_that_load_a_file() {
    let stack = "Resources:\n  Web:\n    Type: AWS::EKS::Nodegroup\n    Properties:\n      AmiType: AL2023_x86_64_STANDARD\n";
    let cases = [
        ("stack.yaml", stack, "UserData: {Ref: NodeUserData}"),
        (
            "app.ts",
            "import 'aws-cdk-lib';\ncluster.addNodegroupCapacity('web');\n",
            "cdk.Fn.base64(fs.readFileSync(",
        ),
        (
            "app.py",
            "import aws_cdk\ncluster.add_nodegroup_capacity('web')\n",
            "launch_template_spec=",
        ),
        (
            "index.ts",
            "import '@pulumi/eks';\nnew eks.ManagedNodeGroup('web');\n",
            "new aws.ec2.LaunchTemplate(",
        ),
        (
            "main.go",
            "import \"pulumi\"\neks.NewNodeGroup(ctx)\n",
            "os.ReadFile(\"user-data.txt\")",
        ),
    ];

    for (file, text, line) in cases {
        let folder = Folder::new();
        folder.write(file, text);
        let imported = folder.run(&format!("import {file} -o imported.toml"));
        assert!(imported.err.contains(line), "{}", imported.err);

        let start = "os = 'al2023'\nami-mode = 'managed'\n";
        folder.write(
            "presets/web.toml",
            format!("{start}export.into = '../{file}'\n{BASE}"),
        );
        let said = refusal(&folder, file);
        assert!(said.contains(line), "{said}");

        // The advice quotes the target first, and then the file.
        let advice: Vec<_> = said
            .split_once("`export.to`")
            .unwrap()
            .1
            .split('"')
            .collect();
        let export = format!(
            "export.to = '{}'\nexport.output = '../{}'\n",
            advice[1], advice[3]
        );
        folder.write("presets/web.toml", format!("{start}{export}{BASE}"));
        sync(&folder, "");
        assert!(!folder.read("user-data.txt").is_empty());
    }
}
