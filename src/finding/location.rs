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
    /// Narrows the underlined span to the text `culprit`. The text is remembered, so a place that
    /// is set later is narrowed too.
    pub fn point_at(&mut self, culprit: &str) {
        self.culprit = Some(culprit.into());
        if let Some(place) = self.place.take() {
            self.set_place(Some(*place));
        }
    }

    /// Sets the spot in the file, narrowed to the `culprit` text if [`Self::point_at`] has named
    /// one. The preset key is left as it is.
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

    /// Points the location at `place`, or at nothing for `None`. If the place is inside the value
    /// of a preset's key, that key is recorded too.
    pub fn move_to(&mut self, place: Option<Place>) {
        let Some(place) = place else {
            self.key = None;
            self.place = None;
            return;
        };
        self.key = place.file.preset_key().cloned();

        // `Place::of_key` makes a place with a key and no text, which means the key's whole value.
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
