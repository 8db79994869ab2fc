//! Describes where a finding is.

use std::fmt;

use super::KeyPath;
use crate::syntax::source::Place;

/// A span of a file, and the key path where there is one. With neither, the input as a whole is
/// meant.
///
/// The wizard's preset is not in a file, so a finding about a preset starts with a span of its
/// key's own text. `preset::locate` turns that into a span of the saved file.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Location {
    pub key: Option<KeyPath>,
    /// The place is boxed, since findings travel in `Result`s.
    pub place: Option<Box<Place>>,
    /// This text is at fault. The code that judges a value seldom knows where the value stands, so
    /// the text is kept to narrow the place that its caller gives later.
    culprit: Option<Box<str>>,
}

impl Location {
    /// Narrows the span to the text `culprit`, both now and whenever the place is set again.
    pub fn point_at(&mut self, culprit: &str) {
        self.culprit = Some(culprit.into());
        if let Some(place) = self.place.take() {
            self.set_place(Some(*place));
        }
    }

    /// Changes the span, and leaves the key as it is.
    pub fn set_place(&mut self, place: Option<Place>) {
        let narrowed = place.map(|place| match &self.culprit {
            Some(culprit) => place.narrowed_to_word(culprit),
            None => place,
        });
        self.place = narrowed.map(Box::new);
    }

    /// Points at the whole value of a preset's key, and forgets any span.
    pub fn move_to_key(&mut self, key: KeyPath) {
        self.key = Some(key);
        self.place = None;
    }

    /// Points at `place`. If that is in the text of a preset's key, the location gets that key too.
    pub fn move_to(&mut self, place: Option<Place>) {
        let Some(place) = place else {
            self.key = None;
            self.place = None;
            return;
        };
        self.key = place.file.key().cloned();

        // A key with no text stands for its value as a whole.
        let is_whole_value = self.key.is_some() && place.file.text.is_empty();
        if is_whole_value {
            self.place = None;
        } else {
            self.set_place(Some(place));
        }
    }
}

/// The culprit is left out, since it may be a secret.
impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Location")
            .field("key", &self.key)
            .field("place", &self.place)
            .finish_non_exhaustive()
    }
}
