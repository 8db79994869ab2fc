//! What every exporter works with.

use crate::eks::kubelet::Names;
use crate::eks::{AmiRelease, Os, SIGNATURE};
use crate::finding::{Finding, Remedy, Rule, message, one_of};
use crate::plan::{Delivery, Hole, Ledger, Plan, Text};
use crate::preset::{Key, Preset};
use crate::syntax::{json, text, yaml};
use crate::tools::versions::ToolVersion;

/// How the lines start that nodesmith puts in a header, other than the operator's description.
const HEADER_LINES: [&str; 5] = [
    SIGNATURE,
    "Needs ",
    "Apply: ",
    "Paste it ",
    "--parameter-overrides ",
];

pub struct ExportJob<'a> {
    pub preset: &'a Preset,
    pub delivery: &'a Delivery,
    pub plan: &'a Plan,
    pub ledger: &'a mut Ledger,
    /// The texts that stand in a tool's file, in their order there.
    pub embedded_texts: Vec<Text>,
    /// The addresses in Terraform that a fragment needs outside its block.
    pub outside: Vec<String>,
    /// The first version of the tool that has each key written so far, if a row names one.
    pub newest_key: Option<(u32, u32)>,
}

/// Text for a target with no variables. A hole is left only beside an error that names it.
pub fn literal(text: &Text) -> String {
    text.fill(|hole: &Hole| format!("<{}>", hole.key()))
}

/// Whether a line of the comment at the top of an export is one that nodesmith words itself.
pub fn is_header_line(line: &str) -> bool {
    let words = line.trim_start_matches(['#', ' ']);
    HEADER_LINES.iter().any(|start| words.starts_with(start))
}

impl<'a> ExportJob<'a> {
    pub fn new(
        preset: &'a Preset,
        delivery: &'a Delivery,
        plan: &'a Plan,
        ledger: &'a mut Ledger,
    ) -> Self {
        Self {
            preset,
            delivery,
            plan,
            ledger,
            embedded_texts: Vec::new(),
            outside: Vec::new(),
            newest_key: None,
        }
    }

    /// `text` as the next value in the file of a tool with no variables, unless it is empty.
    pub fn embed(&mut self, text: Text) -> Option<String> {
        let value = Some(literal(&text)).filter(|value| !value.is_empty())?;
        self.embedded_texts.push(text);
        Some(value)
    }

    pub fn is_fragment(&self) -> bool {
        self.preset.export.fragment
    }

    pub fn user_data(&self) -> Text {
        self.plan.user_data(self.preset.os, self.delivery)
    }

    /// Records the places of fields that the exporter has written.
    pub fn carried(&mut self, places: &[(Key, &str)]) {
        for (key, place) in places {
            self.ledger.carried(*key, *place);
        }
    }

    pub fn is_given(&self, key: Key) -> bool {
        self.preset.given.contains(&key)
    }

    /// Those of `keys` that the preset sets.
    pub fn given<const N: usize>(&self, keys: [Key; N]) -> Vec<Key> {
        keys.into_iter().filter(|key| self.is_given(*key)).collect()
    }

    /// A value that the tool cannot do without.
    pub fn require(&mut self, key: Key, value: Option<&str>) -> String {
        if value.is_none() {
            let help = if key.table() == "cluster" {
                one_of![Remedy::SetIt, Remedy::LoadCluster]
            } else {
                Remedy::SetIt.into()
            };
            self.ledger
                .missing(key, format!("{} needs it", self.delivery.target), help);
        }
        value.map_or_else(|| format!("<{key}>"), str::to_owned)
    }

    /// The operator's own AMI, beside which the other image fields choose nothing.
    pub fn own_ami(&mut self, place: &str) -> Option<&'a str> {
        let id = self.preset.group.ami_id.as_deref()?;
        self.ledger.carried(Key::AmiId, place);
        for key in self.given([
            Key::AmiRelease,
            Key::Release,
            Key::Variant,
            Key::Architecture,
        ]) {
            if !self.ledger.has_route(key) {
                let reason = message![
                    Key::AmiId,
                    " picks the AMI, so ",
                    key,
                    " only serves the checks"
                ];
                self.ledger.unused(key, reason);
            }
        }
        Some(id)
    }

    /// Records that the image fields chose the AMI through `place`.
    pub fn image_carried(&mut self, place: &str) {
        self.carried(
            &[
                Key::AmiRelease,
                Key::Release,
                Key::Variant,
                Key::Architecture,
            ]
            .map(|key| (key, place)),
        );
    }

    /// Refuses a part of a release's name, for a tool that cannot look the rest up.
    pub fn expect_a_whole_release(&mut self) {
        if let Some(AmiRelease {
            eks_name: None,
            name,
            ..
        }) = &self.preset.group.ami_release
        {
            let reason = format!(
                "{} needs the release as EKS names it, and `{name}` is only a part of that",
                self.delivery.target
            );
            let instead = "write it whole, as 1.33.0-20250620 or 1.44.0-244cd3a5";
            self.ledger.refuse(Key::AmiRelease, reason, instead);
        }
    }

    /// The name of the public SSM parameter that holds the AMI's id.
    pub fn ami_parameter(&mut self, kubernetes: &str) -> String {
        let name = self.preset.image().id_parameter(kubernetes);
        if name.is_none() {
            let reason = "AWS publishes no parameter for one release of a Windows AMI";
            self.ledger.refuse(
                Key::AmiRelease,
                reason,
                message!["set ", Key::AmiId, " to that release's AMI"],
            );
        }
        name.unwrap_or_default()
    }

    /// The oldest version of the tool that takes everything in this export. Where an older one
    /// would drop a setting, that is also a note.
    pub fn needed_version(&mut self) -> Option<ToolVersion> {
        let target = self.delivery.target;
        let mut needed =
            ToolVersion::for_image(target, &self.preset.image()).or(ToolVersion::oldest(target))?;
        if let Some(since) = self.newest_key {
            needed = needed.later(needed.numbered(since));
        }

        for (setting, version) in ToolVersion::for_settings(target, &self.os_settings()) {
            let message =
                format!("a version older than {version} drops `{setting}` without a word");
            let help = "check the version that applies this export";
            self.ledger.report(
                Finding::note(Rule::Advice, message)
                    .help(help)
                    .at_key(Key::To),
            );
            needed = needed.later(version);
        }
        Some(needed)
    }

    /// The OS's settings, with those that the tool writes there from its own kubelet fields.
    fn os_settings(&self) -> json::Table {
        let mut settings = self.plan.settings.clone();
        let fields = self
            .plan
            .fields
            .config
            .iter()
            .filter(|_| self.preset.os == Os::Bottlerocket);
        for (key, value) in fields {
            if let Some(name) = Names::of_config(key).bottlerocket {
                json::put(&mut settings, &format!("kubernetes.{name}"), value.clone());
            }
        }
        settings
    }

    /// The comment at the top of a tool's file. `usage` says how to apply it.
    pub fn header(&mut self, usage: &str) -> String {
        let Preset {
            name, description, ..
        } = self.preset;
        let needs = self
            .needed_version()
            .map(|version| format!("Needs {version} or later."));
        let about = description.clone().filter(|_| !self.is_fragment());
        let lines = [
            Some(format!(
                "{SIGNATURE} from the preset {name}. Edit the preset, not this text."
            )),
            about,
            needs,
            Some(usage.to_owned()),
        ];
        yaml::comment(&text::join(lines.into_iter().flatten(), "\n"))
    }
}
