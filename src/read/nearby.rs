//! The presets and EKS files in and below a folder, found quickly enough for someone who waits.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::candidate::{
    has_known_extension, is_named_like_user_data, is_skipped, may_be_about_nodes,
};
use super::envelope::GZIP;
use super::{Contents, Reader, Reading, is_preset, terraform, text_of};
use crate::eks::{Os, Target};
use crate::finding::{Rule, Severity, safe_to_show};
use crate::node::Kind;
use crate::preset::{Key, Source};
use crate::syntax::text;
use crate::system::files;

/// How many folders down a file may be.
const DEEPEST: usize = 4;
const MOST_ENTRIES: usize = 5000;
const MOST_BYTES_READ: u64 = 4 << 20;
/// Parsing costs far more than looking for a word, so it has a bound of its own.
const MOST_BYTES_PARSED: u64 = 1 << 20;
/// One large file must not use up what is meant for all the others.
const LARGEST_FILE: u64 = 256 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Nearby {
    /// The presets, then the other files, each with the nearest first.
    pub files: Vec<NearbyFile>,
    /// Whether a bound kept the search from a file or a folder.
    pub is_cut: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NearbyFile {
    /// Relative to the folder that was searched.
    pub path: PathBuf,
    /// Such as "preset · AL2023 · prod" or "eksctl · 2 groups".
    pub what: String,
}

/// Hidden folders, caches, links to folders and other people's code are not searched.
pub fn nearby(folder: &Path) -> Nearby {
    // An empty path names no folder at all, so it starts from the current one.
    let mut search = Search {
        root: Path::new(".").join(folder),
        ..Search::default()
    };
    for path in search.walk() {
        search.look_at(path);
    }
    Nearby {
        files: [search.presets, search.others].concat(),
        is_cut: search.is_cut,
    }
}

#[derive(Default)]
struct Search {
    root: PathBuf,
    reader: Reader,
    /// The bytes of Terraform in each folder that the reader has yet to parse.
    unparsed_terraform: HashMap<PathBuf, u64>,
    bytes_read: u64,
    bytes_parsed: u64,
    presets: Vec<NearbyFile>,
    others: Vec<NearbyFile>,
    is_cut: bool,
}

impl Search {
    /// Goes level by level, so that a bound cuts off what is farthest away.
    fn walk(&mut self) -> Vec<PathBuf> {
        let home_device = self.root.metadata().ok().and_then(|root| device(&root));
        let (mut folders, mut found) = (VecDeque::from([PathBuf::new()]), Vec::new());
        let mut entries_left = MOST_ENTRIES;
        while let Some(folder) = folders.pop_front() {
            let mut listing = fs::read_dir(self.root.join(&folder)).into_iter().flatten();
            let mut entries: Vec<_> = listing.by_ref().take(entries_left).flatten().collect();
            entries_left -= entries.len();
            entries.sort_by_cached_key(fs::DirEntry::file_name);
            for entry in entries {
                let (name, Ok(metadata)) = (entry.file_name(), entry.metadata()) else {
                    continue;
                };
                let path = folder.join(&name);
                if !metadata.is_dir() {
                    self.note_terraform(&path);
                    found.extend(has_known_extension(&path).then_some(path));
                } else if is_worth_searching(&entry) {
                    // Another file system may be /proc, or a share that is slow to answer.
                    if folder.iter().count() < DEEPEST && device(&metadata) == home_device {
                        folders.push_back(path);
                    } else {
                        self.is_cut = true;
                    }
                }
            }
            if listing.next().is_some() && entries_left == 0 {
                self.is_cut = true;
                break;
            }
        }
        found
    }

    fn note_terraform(&mut self, path: &Path) {
        if super::candidate::is_native_configuration(&path.to_string_lossy()) {
            let size = size_of_file(&self.root.join(path));
            let total = self
                .unparsed_terraform
                .entry(files::folder_of(path).into())
                .or_default();
            *total = total.saturating_add(size);
        }
    }

    fn look_at(&mut self, path: PathBuf) {
        let file = self.root.join(&path);
        let is_named = is_named_like_user_data(&path);
        // Nearly all of these are archives, logs and manuals, and they are slow to unpack.
        if !is_named && path.extension().is_some_and(|extension| extension == "gz") {
            return;
        }
        let Some((bytes, text)) = self.read(&file) else {
            return;
        };
        if !(is_named || may_be_about_nodes(&text) || is_preset("", &text)) {
            return;
        }
        let name = path.display().to_string();
        if !self.may_parse(&path, &name, &text) {
            return;
        }
        match self.reader.read(&name, Some(&file), &bytes) {
            Ok(Reading::Preset(_)) => {
                self.presets
                    .extend(describe_preset(&file).map(|what| NearbyFile { path, what }));
            }
            Ok(Reading::Groups(contents)) => {
                self.count_further_work(&contents);
                if (contents.is_for_eks || is_named) && !contents.may_be_a_preset(&name) {
                    self.others
                        .extend(describe(&contents).map(|what| NearbyFile { path, what }));
                }
            }
            // Open would refuse it too.
            Err(_) => {}
        }
    }

    /// The bytes of a file and the text inside them, if the bounds allow.
    fn read(&mut self, file: &Path) -> Option<(Vec<u8>, String)> {
        let size = Some(size_of_file(file)).filter(|size| *size > 0)?;
        if size > LARGEST_FILE || self.bytes_read + size > MOST_BYTES_READ {
            self.is_cut = true;
            return None;
        }
        let bytes = files::read(file).ok()?;
        let text = text_of(&bytes).ok();
        // A small gzip may unpack to a great deal, and only then turn out not to be text.
        let unpacked = match &text {
            Some(text) => text.len() as u64,
            None if bytes.starts_with(&GZIP) => LARGEST_FILE,
            None => 0,
        };
        self.bytes_read += size.max(unpacked);
        Some((bytes, text?))
    }

    /// Terraform is read together with the rest of its folder, which counts once.
    fn may_parse(&mut self, path: &Path, name: &str, text: &str) -> bool {
        let root = terraform::is_terraform(name, text).then(|| files::folder_of(path));
        let siblings = root
            .and_then(|root| self.unparsed_terraform.get(root))
            .copied();
        let cost = siblings.unwrap_or(0).saturating_add(text.len() as u64);
        if self.bytes_parsed.saturating_add(cost) > MOST_BYTES_PARSED {
            self.is_cut = true;
            return false;
        }
        self.bytes_parsed += cost;
        if let Some(root) = root {
            self.unparsed_terraform.remove(root);
        }
        true
    }

    /// Counts the files that one file pulled in. If it ran into a limit of the reader, it has
    /// taken all the time that there is.
    fn count_further_work(&mut self, contents: &Contents) {
        let of_groups = contents.groups.iter().flat_map(|group| &group.findings);
        let mut findings = contents.findings.iter().chain(of_groups);
        if findings
            .any(|finding| finding.rule == Rule::NotChecked && finding.severity != Severity::Note)
        {
            self.bytes_parsed = MOST_BYTES_PARSED;
        }
        for file in &contents.included {
            self.bytes_parsed = self.bytes_parsed.saturating_add(size_of_file(file));
        }
    }
}

/// Build tools such as Cargo mark their output with a `CACHEDIR.TAG` file.
fn is_worth_searching(folder: &fs::DirEntry) -> bool {
    let name = folder.file_name();
    let is_hidden = name.as_encoded_bytes().starts_with(b".");
    !is_hidden && !is_skipped(&name) && !folder.path().join("CACHEDIR.TAG").exists()
}

/// It is 0 for a pipe or a device, which a read could wait on for ever.
fn size_of_file(path: &Path) -> u64 {
    path.metadata()
        .ok()
        .filter(Metadata::is_file)
        .map_or(0, |file| file.len())
}

#[cfg(unix)]
fn device(metadata: &Metadata) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::dev(metadata))
}

#[cfg(not(unix))]
fn device(_: &Metadata) -> Option<u64> {
    None
}

/// Nothing for a preset that does not parse, since the wizard cannot open that.
fn describe_preset(file: &Path) -> Option<String> {
    let document = Source::read(file).ok()?.parse().ok()?;
    let os = document.text(Key::Os).parse().map_or("", Os::name);
    let cluster = document.text(Key::ClusterName);
    let cluster = text::excerpt(cluster.lines().next().unwrap_or_default());
    let parts = ["preset", os, &cluster]
        .into_iter()
        .filter(|part| !part.is_empty());
    Some(safe_to_show(&text::join(parts, " · ")))
}

/// Nothing for a file with no group that could be imported.
fn describe(contents: &Contents) -> Option<String> {
    let group = contents
        .groups
        .iter()
        .find(|group| !group.cells().is_empty())?;
    // The reader takes data that only speaks of a NodeConfig, such as a schema, for a faulty one.
    if let [only] = group.data.pieces.as_slice()
        && group.tool == Target::UserData
        && only.kind == Kind::NodeConfig
        && only.document().key("kind").str() != "NodeConfig"
    {
        return None;
    }
    let tool = match group.tool {
        Target::UserData | Target::UserDataBase64 => "user data",
        Target::Templatefile => "user data template",
        tool => tool.label(),
    };
    Some(match contents.groups.len() {
        1 => tool.to_owned(),
        several => format!("{tool} · {several} groups"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eks::AmiMode;
    use crate::export::export;
    use crate::export::tests::complete;
    use crate::import::import;

    const PRESET: &str = "os = \"al2023\"\nami-mode = \"managed\"\n[cluster]\nname = \"prod\"\n";
    const SCRIPT: &str = "#!/bin/bash\n/etc/eks/bootstrap.sh prod\n";
    const EKSCTL: &str = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n";

    fn folder_with(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, contents) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        folder
    }

    fn lines(found: &Nearby) -> Vec<String> {
        found
            .files
            .iter()
            .map(|file| format!("{}: {}", file.path.display(), file.what))
            .collect()
    }

    #[test]
    fn presets_come_first_then_the_nearest_and_nothing_that_would_not_open() {
        let groups = format!("{EKSCTL}nodeGroups: [{{name: a}}, {{name: b}}]\n");
        let folder = folder_with(&[
            ("a/boot.sh", SCRIPT),
            ("z.yaml", &groups),
            ("a/b/workers.toml", PRESET),
            ("no-groups.yaml", EKSCTL),
            ("broken.toml", "ami-mode = \"managed\n"),
            ("Cargo.toml", "[package]\nname = \"nodeadm\"\n"),
            ("build.sh", "#!/bin/bash\nmake\n"),
            ("schema.json", "{\n\"title\": \"NodeConfig\"\n}\n"),
            ("target/CACHEDIR.TAG", ""),
            ("target/boot.sh", SCRIPT),
            (".cache/workers.toml", PRESET),
            ("node_modules/boot.sh", SCRIPT),
        ]);
        let found = nearby(folder.path());
        let expected = [
            "a/b/workers.toml: preset · AL2023 · prod",
            "z.yaml: eksctl · 2 groups",
            "a/boot.sh: user data",
        ];
        assert_eq!(lines(&found), expected);
        assert!(!found.is_cut);
        assert_eq!(nearby(&folder.path().join("missing")), Nearby::default());
    }

    #[test]
    fn an_export_for_each_target_is_listed_and_can_be_imported() {
        for &target in Target::ALL {
            let name = format!("workers.{}", target.extension());
            let text = export(&complete((Os::Al2023, AmiMode::Custom), target)).text;
            if text.is_empty() {
                continue;
            }
            let folder = folder_with(&[(&name, &text)]);
            assert_eq!(nearby(folder.path()).files.len(), 1, "{target}");
            let path = folder.path().join(&name);
            let reading = Reader::default().read(&name, Some(&path), text.as_bytes());
            let Ok(Reading::Groups(contents)) = reading else {
                panic!("{target}")
            };
            assert!(import(&contents.groups[0]).is_ok(), "{target}");
        }
    }

    #[test]
    fn each_bound_says_that_it_cut_and_spares_what_is_near() {
        let many = |count: usize, extension: &str, text: String| -> Vec<_> {
            (0..count)
                .map(|number| (format!("far/{number}.{extension}"), text.clone()))
                .collect()
        };
        let padding = "# ".repeat(100_000);
        let beyond = [
            vec![("a/b/c/d/e/workers.toml".to_owned(), PRESET.to_owned())],
            many(MOST_ENTRIES, "md", String::new()),
            many(1, "txt", padding.repeat(2)),
            many(25, "txt", padding.clone()),
            many(6, "toml", format!("{PRESET}{padding}")),
        ];
        for (case, mut files) in beyond.into_iter().enumerate() {
            files.push(("near.toml".to_owned(), PRESET.to_owned()));
            let found = nearby(folder_with(&files).path());
            assert!(found.is_cut, "case {case}");
            assert_eq!(found.files[0].path, Path::new("near.toml"));
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_pipe_and_a_loop_of_links_are_passed_over() {
        let folder = folder_with(&[("boot.sh", SCRIPT)]);
        std::os::unix::fs::symlink(".", folder.path().join("loop")).unwrap();
        let made = std::process::Command::new("mkfifo")
            .arg(folder.path().join("pipe"))
            .status();
        assert!(made.unwrap().success());
        assert_eq!(lines(&nearby(folder.path())), ["boot.sh: user data"]);
    }
}
