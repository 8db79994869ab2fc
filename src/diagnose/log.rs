//! What one log shows, gathered line by line in constant memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex, RegexSet};

use super::milestone::{Milestone, NEW_BOOT, PROOFS, SYSTEMS};
use super::signature::{Excuse, Signature, SignatureRole};
use super::signatures::SIGNATURES;
use crate::eks::Os;
use crate::syntax::secrets;
use crate::syntax::source::Place;

/// A healthy node has a pod network well within this.
const BRIEF_SECONDS: u32 = 120;
const DAY: u32 = 24 * 60 * 60;

/// How many lines above cloud-init's report the complaint of a failed command is looked for.
const LOOK_BACK: usize = 12;
const COMPLAINT: &str = r"command not found|No such file or directory|Permission denied|Could not (get lock|open file|resolve)|syntax error|unbound variable|(^|\]: )(E|[Ee]rror|ERROR|fatal|curl): |An error occurred";

/// Bytes of a line that are kept for a message.
const LONGEST_KEPT: usize = 700;

#[derive(Clone, Copy)]
enum Clue {
    NewBoot,
    System(Os),
    Proof(Milestone),
    FailedDependency,
    Complaint,
    /// The index of a signature.
    Row(usize),
}

/// Every pattern, so that a line is read once.
struct LogPatterns {
    all: RegexSet,
    clues: Vec<(Clue, OnceLock<Option<Regex>>)>,
}

static PATTERNS: LazyLock<LogPatterns> = LazyLock::new(|| {
    let fixed = [
        (Clue::NewBoot, NEW_BOOT),
        (Clue::FailedDependency, "Dependency failed for"),
        (Clue::Complaint, COMPLAINT),
    ];
    let (clues, patterns): (Vec<_>, Vec<_>) = (fixed.into_iter())
        .chain(
            SYSTEMS
                .iter()
                .map(|(os, pattern)| (Clue::System(*os), *pattern)),
        )
        .chain(
            PROOFS
                .iter()
                .map(|(reached, pattern)| (Clue::Proof(*reached), *pattern)),
        )
        .chain(
            SIGNATURES
                .iter()
                .enumerate()
                .map(|(row, own)| (Clue::Row(row), own.pattern)),
        )
        .map(|(clue, pattern)| ((clue, OnceLock::new()), pattern))
        .unzip();
    // A Unicode word boundary would put every line with an ellipsis on the slow path.
    let ascii = |pattern: &&str| {
        pattern
            .replace(r"\b", r"(?-u:\b)")
            .replace(r"\w", "[0-9A-Za-z_]")
            .replace(r"\d", "[0-9]")
    };
    // The patterns are constants, and no test passes unless they all compile.
    LogPatterns {
        all: RegexSet::new(patterns.iter().map(ascii)).unwrap_or_default(),
        clues,
    }
});

fn captures(index: usize, line: &str) -> Option<Captures<'_>> {
    let compile = || Regex::new(&PATTERNS.all.patterns()[index]).ok();
    PATTERNS.clues[index]
        .1
        .get_or_init(compile)
        .as_ref()?
        .captures(line)
}

/// The first line of a signature since it was last made good.
#[derive(Clone)]
pub struct MatchedLine {
    pub signature: &'static Signature,
    pub at: Place,
    /// Lines that share a number, as in JSON, are still in order.
    pub position: usize,
    pub message: String,
    pub otherwise: String,
    /// The flag, label or name that the line is about.
    pub subject: Option<String>,
    /// The script of ours that failed, and its line from 1.
    pub script: Option<(String, Option<usize>)>,
    /// How far the boot had come.
    pub after: Option<Milestone>,
    pub is_made_good: bool,
    /// Whether it has gone on for minutes on a registered node.
    pub is_lasting: bool,
    since: Option<u32>,
}

#[derive(Default)]
struct Remembered {
    position: usize,
    number: usize,
    text: String,
}

impl Remembered {
    fn set(&mut self, position: usize, number: usize, line: &str) {
        (self.position, self.number) = (position, number);
        line.clone_into(&mut self.text);
    }
}

#[derive(Default)]
pub struct Log {
    pub name: String,
    pub os: Option<Os>,
    /// The furthest that the last boot came.
    pub progress: Option<(Milestone, Place)>,
    pub hits: BTreeMap<usize, MatchedLine>,
    pub last_failed_dependency: Option<usize>,
    position: usize,
    /// The last line that reads like the error of a command.
    complaint: Remembered,
    previous: Remembered,
}

impl Log {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    pub fn reached(&self) -> Option<Milestone> {
        self.progress.as_ref().map(|(reached, _)| *reached)
    }

    pub fn read(&mut self, number: usize, line: &str) {
        self.position += 1;
        if PATTERNS.all.is_match(line) {
            self.take_clues(number, line);
        }
        // The ERR trap of bootstrap.sh adds this below the reason.
        if !line.contains("Exited with error on line") {
            self.previous.set(self.position, number, line);
        }
    }

    fn take_clues(&mut self, number: usize, line: &str) {
        for index in &PATTERNS.all.matches(line) {
            match PATTERNS.clues[index].0 {
                Clue::NewBoot => self.progress = None,
                Clue::System(os) => self.os = self.os.or(Some(os)),
                Clue::Proof(reached) => self.reach(reached, index, number, line),
                Clue::FailedDependency => self.last_failed_dependency = Some(self.position),
                Clue::Complaint => self.complaint.set(self.position, number, line),
                Clue::Row(row) => return self.hit(row, index, number, line),
            }
        }
    }

    fn reach(&mut self, reached: Milestone, index: usize, number: usize, line: &str) {
        for hit in self.hits.values_mut() {
            hit.is_made_good |= reached.vouches_for(hit.signature.blocks);
        }
        self.advance(reached, index, number, line);
    }

    fn advance(&mut self, reached: Milestone, index: usize, number: usize, line: &str) {
        if self.reached() < Some(reached) {
            let span = captures(index, line).map_or(0..0, |found| found.get_match().range());
            self.progress = Some((reached, self.place(number, line, span)));
        }
    }

    fn hit(&mut self, row: usize, index: usize, number: usize, line: &str) {
        let signature = &SIGNATURES[row];
        match signature.proves {
            // Health issues are a list, so a later one mends no earlier one.
            Some(far) if signature.role == SignatureRole::Symptom => {
                self.advance(far, index, number, line)
            }
            Some(far) => self.reach(far, index, number, line),
            None => {}
        }
        let is_registered = self.reached() >= Some(Milestone::Registered);
        let is_a_start =
            signature.blocks == Milestone::KubeletRunning && signature.role.is_a_cause();
        // One lost connection does not outweigh an answer that the API server still gives.
        let mut standing = self.hits.values().filter(|hit| !hit.is_made_good);
        if standing.any(|hit| {
            hit.signature.role.is_a_cause() && hit.signature.proves == Some(signature.blocks)
        }) {
            return;
        }
        if let Some(hit) = self.hits.get_mut(&row) {
            if signature.unless.contains(&Excuse::Brief) && is_registered && !hit.is_made_good {
                hit.goes_on(line);
            }
            if !(hit.is_made_good || is_a_start) || signature.role == SignatureRole::Harmless {
                return;
            }
        }
        let Some(mut hit) = self.describe(signature, index, number, line) else {
            return;
        };
        if is_a_start {
            if self
                .hits
                .get(&row)
                .is_some_and(|old| !old.is_made_good && old.message == hit.message)
            {
                return;
            }
            // A start of the kubelet ends at its first error, so a new one means that the last is mended.
            let earlier = self
                .hits
                .values_mut()
                .filter(|old| old.signature.blocks == signature.blocks);
            earlier.for_each(|old| old.is_made_good = true);
        }
        if signature.unless.contains(&Excuse::Brief) && is_registered {
            hit.goes_on(line);
        }
        self.hits.insert(row, hit);
    }

    fn describe(
        &self,
        signature: &'static Signature,
        index: usize,
        number: usize,
        line: &str,
    ) -> Option<MatchedLine> {
        let masked = secrets::mask(line);
        let found = captures(index, &masked).or_else(|| captures(index, line))?;
        let fill = |template: &str| {
            let mut text = String::new();
            found.expand(template, &mut text);
            shortened(text.replace("\\\"", "\"").trim())
        };
        let group = |name: &str| found.name(name).map(|own| own.as_str().to_owned());
        let mut hit = MatchedLine {
            signature,
            at: self.place(number, line, found.get_match().range()),
            position: self.position,
            message: fill(signature.message),
            otherwise: fill(signature.otherwise),
            subject: group("it").filter(|subject| !subject.is_empty()),
            script: group("script").map(|name| (name, group("line").and_then(|n| n.parse().ok()))),
            after: self.reached(),
            is_made_good: false,
            is_lasting: false,
            since: None,
        };
        if signature.role == SignatureRole::FailedScript
            && let Some(Remembered {
                number,
                text: complaint,
                ..
            }) = self.last_words()
        {
            let start = complaint
                .find("]: ")
                .map_or(0, |prefix| prefix + "]: ".len());
            hit.at = self.place(*number, complaint, start..complaint.len());
            hit.message += &format!(": {}", shortened(&secrets::mask(&complaint[start..])));
        }
        Some(hit)
    }

    /// What the script that has just failed wrote last.
    fn last_words(&self) -> Option<&Remembered> {
        [&self.complaint, &self.previous].into_iter().find(|line| {
            self.position - line.position <= LOOK_BACK
                && !line.text.is_empty()
                && !line.text.contains("Cloud-init v.")
        })
    }

    /// A journal's prefix can fill the screen, so a long line is shown from what matched.
    fn place(&self, number: usize, line: &str, span: Range<usize>) -> Place {
        let masked = secrets::mask(line);
        let start = if span.end > Place::LONGEST_SHOWN {
            span.start
        } else {
            0
        };
        let rest = &masked[masked.floor_char_boundary(start)..];
        let text = format!("{}{}", if start > 0 { "..." } else { "" }, shortened(rest));
        let matched = masked.get(span).unwrap_or_default();
        let matched = &matched[..matched.floor_char_boundary(Place::LONGEST_SHOWN / 2)];
        Place::of_line(&self.name, number, text).narrowed(matched, 0)
    }
}

impl MatchedLine {
    fn goes_on(&mut self, line: &str) {
        let Some(now) = time_of_day(line) else { return };
        let since = *self.since.get_or_insert(now);
        self.is_lasting |= (BRIEF_SECONDS..DAY / 2).contains(&((now + DAY - since) % DAY));
    }
}

/// The seconds of the first word that reads as `HH:MM:SS`.
fn time_of_day(line: &str) -> Option<u32> {
    line.split([' ', 'T']).find_map(|word| {
        let numbers: Option<Vec<u32>> = word.get(..8)?.split(':').map(|n| n.parse().ok()).collect();
        let [hours, minutes, seconds] = numbers?[..] else {
            return None;
        };
        Some(((hours * 60 + minutes) * 60 + seconds) % DAY)
    })
}

fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(LONGEST_KEPT)];
    format!("{kept}{}", if kept.len() < text.len() { "..." } else { "" })
}
