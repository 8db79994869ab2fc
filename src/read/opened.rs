//! The scripts and settings that user data holds without running them itself: the stage files
//! inside an export of ours, and the script of a Bottlerocket bootstrap container.

mod setup;

use super::UserData;
use super::yaml::InitRun;
use crate::boot::{OnFailure, Stage};
use crate::eks::{Os, scaffolding};
use crate::node::{Kind, Piece};
use crate::syntax::script::Command;
use crate::syntax::source::{At, Mapped};
use crate::syntax::tree::{self, Tree};
use crate::syntax::{encoding, shell};

#[derive(Clone, Debug, Default)]
pub struct Opened {
    /// Each with the position of the piece that holds it.
    scripts: Vec<(usize, Piece)>,
    pub kubelet_flags: Tree,
    pub kubelet_config: Tree,
    pub containerd_config: Mapped,
}

/// The files that a script of ours writes, by their names without folder and `.ps1`.
pub struct WrittenFiles(Vec<(String, Mapped)>);

impl Opened {
    pub fn of(data: &UserData, init: &[InitRun]) -> Self {
        let mut opened = Self::default();
        for (position, piece) in data.pieces.iter().enumerate() {
            let mut scripts = Vec::from_iter(encoded_part(piece));
            if piece.is_ours() {
                scripts.extend(
                    init.iter()
                        .flat_map(|run| setup::of_cfn_init(run, os_of(piece))),
                );
                scripts.extend(opened.open(piece));
            }
            for container in containers(piece) {
                scripts.extend(if container.is_ours() {
                    opened.open(&container)
                } else {
                    vec![container]
                });
            }
            opened
                .scripts
                .extend(scripts.into_iter().map(|script| (position, script)));
        }
        opened
    }

    pub fn scripts(&self) -> impl Iterator<Item = &Piece> {
        self.scripts.iter().map(|(_, script)| script)
    }

    pub fn scripts_in(&self, holder: usize) -> impl Iterator<Item = &Piece> {
        self.scripts
            .iter()
            .filter(move |(own, _)| *own == holder)
            .map(|(_, script)| script)
    }

    /// Takes the settings that a script of ours writes, and returns its stages.
    fn open(&mut self, piece: &Piece) -> Vec<Piece> {
        let files = WrittenFiles::of(piece);
        if let Some(flags) = files.get(scaffolding::KUBELET_FLAGS) {
            self.kubelet_flags = flags.clone().into();
        }
        if let Some(config) = files.get(scaffolding::KUBELET_CONFIG) {
            self.kubelet_config = tree::from_yaml(config)
                .ok()
                .and_then(|mut all| all.pop())
                .unwrap_or_default();
        }
        if let Some(config) = files.get(scaffolding::CONTAINERD_CONFIG) {
            self.containerd_config = config.clone();
        }
        files.stages(os_of(piece))
    }
}

/// An OS that would run the script, which is enough to tell the language of its stages.
fn os_of(script: &Piece) -> Os {
    if script.kind == Kind::PowerShell {
        Os::Windows
    } else {
        Os::Al2023
    }
}

/// The part that one of our stubs decodes and runs, where the part could not travel as it is.
fn encoded_part(stub: &Piece) -> Option<Piece> {
    if !stub.text.contains(scaffolding::DECODING_STUB) {
        return None;
    }
    let (_, text) = stub
        .script
        .commands
        .iter()
        .find_map(|command| encoded_file(stub, command))?;
    let kind = if stub.kind == Kind::Boothook {
        stub.kind
    } else {
        Kind::of_script(&text)
    };
    Some(Piece {
        is_inner: true,
        ..Piece::new(kind, text, stub.label.clone())
    })
}

/// The scripts that Bottlerocket's own bootstrap image runs. Another image may do anything with its
/// user data.
fn containers(piece: &Piece) -> Vec<Piece> {
    let mut scripts = Vec::new();
    for (_, container) in piece.body().key("bootstrap-containers").entries() {
        let data = container.key("user-data");
        let text = match &data.data {
            tree::Data::Encoded { text, .. } => Some(text.clone()),
            _ => decode(data.str(), data.at.clone()),
        };
        if let Some(text) = text.filter(|_| !container.key("source").is_set()) {
            scripts.push(Piece::of_stage(Stage::Pre, text, Os::Bottlerocket));
        }
    }
    scripts
}

/// Every line of the text is placed at the value that holds it, which is the line to edit.
fn decode(base64: &str, at: Option<At>) -> Option<Mapped> {
    let bytes = encoding::from_base64(&base64.replace('\n', ""))?;
    Some(Mapped::on(
        encoding::decode(&bytes)
            .ok()
            .filter(|text| !text.is_empty())?,
        at,
    ))
}

/// The path and the text of the file that a command decodes from base64.
fn encoded_file<'a>(piece: &'a Piece, command: &'a Command) -> Option<(&'a str, Mapped)> {
    let (path, base64) = match command.program() {
        "base64" => (
            command.outputs.first()?.as_str(),
            command.input.as_ref()?.1.as_str(),
        ),
        "[IO.File]::WriteAllBytes" => {
            let source = piece.text.get(command.span.clone())?;
            (
                source.split('"').nth(1)?,
                source.split_once("@'")?.1.split_once("'@")?.0,
            )
        }
        _ => return None,
    };
    Some((path, decode(base64, piece.text.near(command.span.start))?))
}

impl WrittenFiles {
    pub fn of(piece: &Piece) -> Self {
        let name = |path: &str| {
            path.rsplit(['/', '\\'])
                .next()
                .unwrap_or(path)
                .trim_end_matches(".ps1")
                .to_owned()
        };
        let plain = piece
            .written_files()
            .filter(|(path, _)| !path.starts_with("/etc/"));
        let mut files: Vec<_> = plain.map(|(path, text)| (name(path), text)).collect();
        for (path, text) in piece
            .script
            .commands
            .iter()
            .filter_map(|command| encoded_file(piece, command))
        {
            files.retain(|(own, _)| *own != name(path));
            files.push((name(path), text));
        }
        Self(files)
    }

    /// The operator's extra parts, where our script has to run them itself.
    pub fn parts(&self) -> impl Iterator<Item = &Mapped> {
        self.0
            .iter()
            .filter(|(name, _)| name.starts_with(scaffolding::PART_PREFIX))
            .map(|(_, text)| text)
    }

    /// The names and the texts of the scripts that run before the last of the stage.
    pub fn earlier_scripts(&self, stage: Stage) -> impl Iterator<Item = (String, &Mapped)> {
        let names = (1..).map(move |number| scaffolding::earlier_script(stage.id(), number));
        names.map_while(|name| self.get(&name).map(|text| (name, text)))
    }

    pub fn get(&self, name: &str) -> Option<&Mapped> {
        self.0
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, text)| text)
    }

    fn stages(&self, os: Os) -> Vec<Piece> {
        let mut stages: Vec<_> = self
            .parts()
            .map(|text| Piece::of_stage(Stage::Pre, text.clone(), os))
            .collect();
        for &stage in Stage::ALL {
            let early = (stage == Stage::Pre).then(|| scaffolding::TRUST.to_owned());
            let setup = early
                .into_iter()
                .chain([format!("{stage}{}", scaffolding::SETUP_SUFFIX)]);
            let earlier = self.earlier_scripts(stage).map(|(name, _)| name);
            for name in setup.chain(earlier).chain([stage.to_string()]) {
                let Some(text) = self.get(&name) else {
                    continue;
                };
                let piece = Piece::of_stage(stage, text.clone(), os);
                if setup::is_setup(&piece) {
                    stages.extend(setup::take_apart(piece, stage, os));
                } else {
                    stages.push(Piece {
                        on_failure: Some(if self.stops(&name, text) {
                            OnFailure::Stop
                        } else {
                            OnFailure::Continue
                        }),
                        ..piece
                    });
                }
            }
        }
        stages
    }

    /// Whether the runner ends the script `name` at its first failure.
    fn stops(&self, name: &str, script: &str) -> bool {
        let run = self.get(scaffolding::RUNNER).map_or("", |run| run.as_str());
        let Some(case) = run
            .lines()
            .find_map(|line| line.trim().strip_prefix(&format!("{name}) ")))
        else {
            return run.contains(scaffolding::STOPS_STAGE);
        };
        let in_shebang = shell::shebang(script).is_some_and(|words| words.contains(&"-e"));
        case.split(' ').filter(|word| *word == "-e").count() > usize::from(in_shebang)
    }
}
