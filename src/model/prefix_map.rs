//! A map from paths that can be asked about a node's ancestors.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::path;

/// Only ancestors as long as some key are looked up, so a deep path does not cost depth squared.
#[derive(Clone, Debug)]
pub(crate) struct PrefixMap<V> {
    entries: HashMap<Arc<str>, V>,
    keys_by_length: BTreeMap<usize, usize>,
}

impl<V> Default for PrefixMap<V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), keys_by_length: BTreeMap::new() }
    }
}

impl<V> PrefixMap<V> {
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn get(&self, path: &str) -> Option<&V> {
        self.entries.get(path)
    }

    pub(crate) fn get_mut(&mut self, path: &str) -> Option<&mut V> {
        self.entries.get_mut(path)
    }

    pub(crate) fn get_or_insert_with(&mut self, path: Arc<str>, new: impl Fn() -> V) -> &mut V {
        let length = path.len();
        self.entries.entry(path).or_insert_with(|| {
            *self.keys_by_length.entry(length).or_default() += 1;
            new()
        })
    }

    pub(crate) fn remove(&mut self, path: &str) -> Option<V> {
        let value = self.entries.remove(path)?;
        match self.keys_by_length.get_mut(&path.len()) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.keys_by_length.remove(&path.len())),
        }
        Some(value)
    }

    /// The entries for `node` and for its ancestors, outermost first.
    pub(crate) fn enclosing<'a>(
        &'a self,
        node: &'a str,
    ) -> impl Iterator<Item = (&'a Arc<str>, &'a V)> {
        self.keys_by_length
            .range(..=node.len())
            .filter_map(|(&length, _)| node.get(..length))
            .filter(|prefix| {
                *prefix == path::ROOT
                    || matches!(node.as_bytes().get(prefix.len()), None | Some(b'/'))
            })
            .filter_map(|prefix| self.entries.get_key_value(prefix))
    }
}
