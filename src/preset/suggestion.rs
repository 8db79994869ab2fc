//! What a key that no preset has was meant to be.

use super::Key;
use crate::finding::KeyPath;
use crate::syntax::spelling;

/// The key that an unknown one was meant to be: one beside it, or its namesake in another table.
pub(super) fn suggest(unknown: &KeyPath) -> Option<String> {
    let (name, depth) = (unknown.last_key(), unknown.segments().len().checked_sub(1)?);
    let parent = &unknown.segments()[..depth];
    let siblings = Key::ALL
        .iter()
        .filter(|key| key.path().segments().starts_with(parent));
    let siblings = siblings.filter_map(|key| key.field().path.split('.').nth(depth));
    let leaf = |key: &&Key| key.field().path.rsplit('.').next().unwrap_or_default();
    let elsewhere = |name: &str| {
        let key = Key::ALL.iter().find(|key| leaf(key) == name)?;
        let table = key
            .field()
            .path
            .rsplit_once('.')
            .map(|(table, _)| format!("under [{table}]"));
        Some(format!(
            "`{name}` belongs {}",
            table.as_deref().unwrap_or("above the first table")
        ))
    };
    elsewhere(name)
        .or_else(|| spelling::did_you_mean(name, siblings))
        .or_else(|| {
            elsewhere(spelling::nearest(
                name,
                Key::ALL.iter().map(|key| leaf(&key)),
            )?)
        })
}
