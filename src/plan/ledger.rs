//! Where each field ended up, and what the operator has to be told.

use crate::finding::{Finding, KeyPath, Message, Rule, choices, message};
use crate::preset::Key;

choices! {
    pub enum Fate {
        Carried = "carried", "Carried", "It is in the export.";
        NotNeeded = "not-needed", "Not needed", "The node gets it from elsewhere, or nothing reads it.";
        Overridden = "overridden", "Overridden", "Another field sets the same, and wins.";
        UpToYou = "up-to-you", "Up to you", "The export cannot hold it, so you set it elsewhere.";
        Refused = "refused", "Refused", "It cannot work, so nothing is exported.";
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub key: Key,
    pub fate: Fate,
    /// The place that carries it, or the reason why none does.
    pub detail: String,
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub routes: Vec<Route>,
    pub findings: Vec<Finding>,
}

impl Ledger {
    pub fn route(&mut self, path: impl Into<KeyPath>, fate: Fate, detail: impl Into<String>) {
        let route = Key::holding(&path.into()).map(|key| Route {
            key,
            fate,
            detail: detail.into(),
        });
        self.routes
            .extend(route.filter(|route| !self.routes.contains(route)));
    }

    pub fn has_route(&self, key: Key) -> bool {
        self.routes.iter().any(|route| route.key == key)
    }

    pub fn carried(&mut self, path: impl Into<KeyPath>, place: impl Into<String>) {
        self.route(path, Fate::Carried, place);
    }

    /// A finding that decides a field's fate is its route too.
    pub fn report(&mut self, finding: Finding) {
        let fate = match finding.rule {
            _ if finding.is_error() => Some(Fate::Refused),
            Rule::UpToYou => Some(Fate::UpToYou),
            Rule::Overridden => Some(Fate::Overridden),
            Rule::Unused => Some(Fate::NotNeeded),
            _ => None,
        };
        if let Some((fate, path)) = fate.zip(finding.key()) {
            self.route(path, fate, finding.message.to_string());
        }
        let identity = finding.identity();
        if !self
            .findings
            .iter()
            .any(|known| known.identity() == identity)
        {
            self.findings.push(finding);
        }
    }

    pub fn refuse(
        &mut self,
        path: impl Into<KeyPath>,
        reason: impl Into<Message>,
        instead: impl Into<Message>,
    ) {
        self.report(
            Finding::error(Rule::Unsupported, reason)
                .help(instead)
                .at_key(path),
        );
    }

    pub fn up_to_you(
        &mut self,
        path: impl Into<KeyPath>,
        reason: impl Into<Message>,
        task: impl Into<Message>,
    ) {
        self.report(
            Finding::warning(Rule::UpToYou, reason)
                .help(task)
                .at_key(path),
        );
    }

    pub fn unused(&mut self, path: impl Into<KeyPath>, reason: impl Into<Message>) {
        self.report(
            Finding::note(Rule::Unused, reason)
                .help("remove it, or leave it for later")
                .at_key(path),
        );
    }

    pub fn missing(&mut self, key: Key, need: impl Into<Message>, help: impl Into<Message>) {
        let message = message![key, " is not set, and ", need];
        self.report(
            Finding::error(Rule::MissingValue, message)
                .help(help)
                .at_key(key),
        );
    }

    /// Says that `winner` beats the value at `loser`.
    pub fn overridden(&mut self, loser: &KeyPath, what: &str, winner: &KeyPath, value: &str) {
        let value = if value.is_empty() {
            "an empty value"
        } else {
            value
        };
        let message = message![what, " is set twice, and ", winner, " wins with ", value];
        self.report(
            Finding::warning(Rule::Overridden, message)
                .help("remove one of the two")
                .at_key(loser),
        );
    }
}
