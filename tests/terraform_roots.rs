//! Which files of a Terraform root are read, what is said of those that are not, and what values
//! the expressions in them get.
#![cfg(test)]

mod support;

use support::{Folder, Run};

/// A group whose module drops `post_bootstrap_user_data`, unless that is empty.
const GROUP: &str = r#"
module "eks" {
  source          = "terraform-aws-modules/eks/aws"
  version         = "~> 20.31"
  cluster_name    = "prod"
  cluster_version = "1.33"
  eks_managed_node_groups = {
    web = {
      ami_type                 = "AL2023_x86_64_STANDARD"
      post_bootstrap_user_data = local.after
    }
  }
}
"#;
const DROPPED: &str = "locals {\n  after = \"date\"\n}\n";
const EMPTY: &str = "locals {\n  after = \"\"\n}\n";
const DROPPED_IN_JSON: &str = r#"{"locals": {"after": "date"}}"#;
const EMPTY_IN_JSON: &str = r#"{"locals": {"after": ""}}"#;
const WINDOWS_1252: &[u8] = b"# Caf\xe9\nlocals {\n  after = \"date\"\n}\n";

fn root_with(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    folder.write(".git/HEAD", "");
    for (name, text) in files {
        folder.write(&format!("root/{name}"), text);
    }
    folder
}

fn finds_the_dropped_input(run: &Run) -> bool {
    run.out.contains("error[dropped-input]")
}

#[test]
fn opentofu_files_are_read_and_hide_those_of_terraform() {
    let cases = [
        (vec![("locals.tofu", DROPPED)], true),
        (vec![("locals.tofu.json", DROPPED_IN_JSON)], true),
        (vec![("locals.tf", EMPTY), ("locals.tofu", DROPPED)], true),
        (vec![("locals.tf", DROPPED), ("locals.tofu", EMPTY)], false),
        (
            vec![
                ("locals.tf.json", DROPPED_IN_JSON),
                ("locals.tofu.json", EMPTY_IN_JSON),
            ],
            false,
        ),
        (
            vec![("locals.tf", DROPPED), ("locals.tofu.json", "{}")],
            true,
        ),
    ];
    for (files, is_faulty) in cases {
        let folder = root_with(&files);
        folder.write("root/eks.tofu", GROUP);
        let run = folder.run("check root");
        assert_eq!(
            finds_the_dropped_input(&run),
            is_faulty,
            "{files:?}: {}",
            run.out
        );
    }
}

#[test]
fn a_hidden_file_gets_a_note_and_is_checked_when_it_is_named() {
    let faulty = format!("{GROUP}{DROPPED}");
    let sound = format!("{GROUP}{EMPTY}");
    let folder = root_with(&[("eks.tf", &faulty), ("eks.tofu", &sound)]);

    let run = folder.run("check --strict root");
    assert_eq!(run.code, 0, "{}", run.out);
    assert!(
        run.out.contains("OpenTofu loads root/eks.tofu instead"),
        "{}",
        run.out
    );
    assert!(finds_the_dropped_input(&folder.run("check root/eks.tf")));
}

#[test]
fn a_file_of_the_root_that_cannot_be_read_is_named_with_the_cause() {
    let cases: [(&str, &[u8], &str); 3] = [
        ("locals.tf", WINDOWS_1252, "line 1 is not UTF-8"),
        (
            "locals.tofu",
            b"locals {\n  after = = 1\n}\n",
            "line 2 does not parse",
        ),
        ("locals.tf", b"l\0o\0", "UTF-16 with no byte order mark"),
    ];
    for (name, bytes, cause) in cases {
        let folder = root_with(&[("eks.tf", GROUP)]);
        folder.write(&format!("root/{name}"), bytes);
        for path in ["root", "root/eks.tf"] {
            let run = folder.run(&format!("check --strict {path}"));
            let warning = format!("warning[not-checked]: root/{name} cannot be read");
            assert_eq!(
                (run.code, run.out.matches(&warning).count()),
                (1, 1),
                "{}",
                run.out
            );
            assert!(run.out.contains(cause), "{}", run.out);
        }
    }
}

#[test]
fn a_file_of_a_local_module_that_cannot_be_read_is_named() {
    let call = "module \"nodes\" {\n  source = \"./nodes\"\n}\n";
    let folder = root_with(&[("main.tf", call), ("nodes/eks.tf", GROUP)]);
    folder.write("root/nodes/locals.tf", WINDOWS_1252);

    let run = folder.run("check root/main.tf");
    assert!(
        run.out.contains("nodes/locals.tf cannot be read"),
        "{}",
        run.out
    );
}

#[test]
fn a_file_that_cannot_be_read_is_not_named_in_a_root_without_nodes() {
    let folder = root_with(&[("main.tf", "module \"vpc\" {\n  source = \"./vpc\"\n}\n")]);
    folder.write("root/locals.tf", WINDOWS_1252);

    let run = folder.run("check --strict root");
    assert_eq!(run.code, 0, "{}", run.out);
}

#[test]
fn a_group_in_utf_16_with_no_byte_order_mark_is_not_passed_over() {
    let folder = root_with(&[]);
    folder.write(
        "root/eks.tf",
        Vec::from_iter(GROUP.encode_utf16().flat_map(u16::to_le_bytes)),
    );

    let run = folder.run("check --strict root");
    assert_eq!(run.code, 1);
    assert!(
        run.out.contains("UTF-16 with no byte order mark"),
        "{}",
        run.out
    );
}

/// Returns the names of the groups in a root whose `eks_managed_node_groups` is `groups`.
fn group_names(declarations: &str, groups: &str, options: &str) -> Vec<String> {
    let code = format!(
        "{declarations}\nmodule \"eks\" {{\nsource = \"terraform-aws-modules/eks/aws\"\n\
         eks_managed_node_groups = {groups}\n}}\n"
    );
    let folder = root_with(&[("main.tf", &code)]);
    let run = folder.run(&format!("groups root --format json {options}"));

    let rows: Vec<serde_json::Value> = serde_json::from_str(&run.out).unwrap();
    let names = rows.iter().map(|row| row["name"].as_str().unwrap());
    names.map(str::to_owned).collect()
}

/// Returns an expression's value as JSON, read from the name of a group. Returns `None` if any of it
/// is unknown.
fn value_of(declarations: &str, expression: &str, options: &str) -> Option<String> {
    let groups = format!("{{ \"is ${{jsonencode({expression})}}\" = {{}} }}");
    let [name] = group_names(declarations, &groups, options)
        .try_into()
        .ok()?;
    let value = name.strip_prefix("is ")?;
    (!value.contains("${")).then(|| value.to_owned())
}

#[test]
fn expressions_have_the_values_that_terraform_gives_them() {
    let cases = [
        ("tostring(1.30)", r#""1.3""#),
        (r#"true ? 1 : "a""#, r#""1""#),
        (r#"false ? {} : { b = 1, a = "x" }"#, r#"{"a":"x","b":"1"}"#),
        ("[for k, v in { b = 1, a = 2 } : v]", "[2,1]"),
        (
            r#"[for k, v in toset(["b", "a", "b"]) : k]"#,
            r#"["a","b"]"#,
        ),
        ("sort([9, 10])", r#"["10","9"]"#),
        (r#"distinct([1, "1", 2])"#, r#"["1","2"]"#),
        ("[tolist([]) == [], 1 == \"1\"]", "[false,false]"),
        (r#"try("a${{}.b}", [{}.b], join("", null), 4)"#, "4"),
        ("[can([][0]), can(null)]", "[false,true]"),
        (r#""a \n ${~ 1}""#, r#""a1""#),
        ("[{ a = 1 }, { a = 2 }].*.a[1]", "2"),
    ];
    for (expression, expected) in cases {
        let value = value_of("", expression, "");
        assert_eq!(value.as_deref(), Some(expected), "{expression}");
    }
}

#[test]
fn a_value_that_is_not_certain_is_unknown() {
    let expressions = [
        "0.1 + 0.2",
        "true ? 1 : var.open",
        "merge({ a = 1 }, var.open).a",
        r#"try(length([var.open.name]), 0)"#,
        r#"length(toset(["a", var.open]))"#,
        r#"length(compact([var.open]))"#,
        r#"length(flatten([var.open]))"#,
        r#"sort(["b", var.open])[0]"#,
        r#"yamldecode("a: 010")"#,
    ];
    for expression in expressions {
        let value = value_of("variable \"open\" {}", expression, "");
        assert_eq!(value, None, "{expression}");
    }
}

#[test]
fn a_variable_gets_its_declared_type() {
    let object = "object({ a = string, b = optional(set(number), [2, 1, 2]) })";
    let cases = [
        ("number", "58", "58"),
        ("bool", "true", "true"),
        ("string", "[1]", r#""[1]""#),
        ("any", "58", "58"),
        ("map(string)", "{a=1.50}", r#"{"a":"1.5"}"#),
        (object, "{a=1,c=2}", r#"{"a":"1","b":[1,2]}"#),
    ];
    for (declared, typed, expected) in cases {
        let variable = format!("variable \"x\" {{ type = {declared} }}");
        let value = value_of(&variable, "var.x", &format!("--var x={typed}"));
        assert_eq!(value.as_deref(), Some(expected), "{declared}");
    }
}

#[test]
fn a_type_in_a_json_file_is_applied() {
    let variable = r#"{"variable": {"v": {"type": "string", "default": 1.30}}}"#;
    let group = GROUP.replace("\"1.33\"", "tostring(var.v == \"1.3\" ? 1.3 : 1.33)");
    let folder = root_with(&[("v.tf.json", variable), ("eks.tf", &group), ("l.tf", EMPTY)]);

    let run = folder.run("check root");
    assert!(run.out.contains("is read as 1.3,"), "{}", run.out);
}

#[test]
fn a_version_that_loses_its_zero_is_reported_where_it_was_typed() {
    let group = GROUP.replace("\"1.33\"", "var.v");
    let variable = format!("{EMPTY}variable \"v\" {{ type = string }}\n");
    let values = "\nv = 1.30\n";
    let folder = root_with(&[
        ("eks.tf", &group),
        ("v.tf", &variable),
        ("terraform.tfvars", values),
    ]);

    let run = folder.run("check root");
    assert_eq!(run.code, 1, "{}", run.out);
    assert!(run.out.contains("root/terraform.tfvars:2:"), "{}", run.out);
    assert!(run.out.contains("write \"1.30\""), "{}", run.out);
}

#[test]
fn a_line_keeps_its_place_when_yamlencode_has_to_quote_its_script() {
    let code = "resource \"kubectl_manifest\" \"nodes\" {
  yaml_body = yamlencode({
    apiVersion = \"karpenter.k8s.aws/v1\"
    kind       = \"EC2NodeClass\"
    metadata   = { name = \"nodes\" }
    spec = {
      amiSelectorTerms = [{ alias = \"al2023@latest\" }]
      userData = <<-EOT
        #!/bin/bash
        echo 'a\ttab'
        /etc/eks/bootstrap.sh prod
      EOT
    }
  })
}
";
    let run = root_with(&[("main.tf", code)]).run("check root");
    assert!(run.out.contains("root/main.tf:11:"), "{}", run.out);
}

#[test]
fn a_branch_that_is_not_taken_reads_no_file() {
    let local = "locals {\n  after = join(\"\", true ? [] : [file(\"missing.sh\")])\n}\n";
    let run = root_with(&[("eks.tf", GROUP), ("locals.tf", local)]).run("check root");
    assert!(!run.out.contains("missing.sh"), "{}", run.out);
    assert_eq!(run.code, 0, "{}", run.out);
}
