//! A folder imports only from the rows below it. `docs/architecture.md` says what each is for.
#![cfg(test)]

use std::path::Path;

use regex::Regex;

/// From the bottom row up.
const ROWS: [&[&str]; 13] = [
    &["syntax"],
    &["finding", "system"],
    &["eks"],
    &["boot"],
    &["node", "preset"],
    &["tools"],
    &["plan", "read", "rules"],
    &["export", "check", "diagnose"],
    &["import"],
    &["sync"],
    &["repository"],
    &["tui"],
    &["cli"],
];

fn row_of(folder: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&folder))
}

/// Tests may use any part of the program to make their inputs.
fn without_tests(code: &str) -> &str {
    code.split("\nmod tests {").next().unwrap_or(code)
}

#[test]
fn each_folder_imports_only_from_the_rows_below_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let import = Regex::new(r"\bcrate::(\w+)").unwrap();
    let mut faults = Vec::new();
    let mut files = 0;

    for entry in ignore::Walk::new(&source).map(Result::unwrap) {
        let path = entry.path().strip_prefix(&source).unwrap();
        let steps: Vec<_> = path
            .iter()
            .map(|step| step.to_str().unwrap().trim_end_matches(".rs"))
            .collect();
        let is_code = path.extension().is_some_and(|extension| extension == "rs");
        if !is_code
            || steps.contains(&"tests")
            || ["lib", "main", "manual", "fuzz"].contains(&steps[0])
        {
            continue;
        }

        files += 1;
        let row = row_of(steps[0]).expect("every folder has a row");
        let code = std::fs::read_to_string(entry.path()).unwrap();
        for found in import.captures_iter(without_tests(&code)) {
            let other = &found[1];
            let other_row = row_of(other).expect("every folder has a row");
            let is_allowed = other == steps[0] || other_row < row;
            if !is_allowed {
                faults.push(format!("{} imports from {other}", path.display()));
            }
        }
    }

    assert!(files > 300, "only {files} files were read");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
