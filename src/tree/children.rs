//! A node's children, sorted by name.
//!
//! The names live in the nodes, so the caller says how to get them. Ids are kept in short runs,
//! which makes a change cheap in a folder of millions and costs four bytes a child.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;

use smol_str::SmolStr;

use super::slab::NodeId;

const LONGEST_RUN: usize = 256;

/// Takes no memory while it is empty.
#[derive(Debug, Default)]
pub(super) struct Children(Option<Box<Runs>>);

/// No run is empty.
#[derive(Debug, Default)]
struct Runs {
    first: Run,
    /// Each by the least name that belongs in it.
    later: BTreeMap<SmolStr, Run>,
    len: usize,
}

#[derive(Debug, Default)]
struct Run {
    ids: Vec<NodeId>,
    /// The four bytes of each name after `shared`, so that a search reads few nodes. A run has them
    /// once it has been full: a smaller folder stays in the cache anyway.
    keys: Vec<u32>,
    shared: SmolStr,
}

pub(super) trait NameOf<'a>: Fn(NodeId) -> &'a str + Copy {}

impl<'a, F: Fn(NodeId) -> &'a str + Copy> NameOf<'a> for F {}

fn key(rest: &str) -> u32 {
    let byte = |place| rest.as_bytes().get(place).copied().unwrap_or(0);
    u32::from_be_bytes(std::array::from_fn(byte))
}

impl Run {
    fn make_keys<'a>(&mut self, name: impl NameOf<'a>) {
        let (first, last) = (name(self.ids[0]), name(self.ids[self.ids.len() - 1]));
        let same = first.bytes().zip(last.bytes()).take_while(|(a, b)| a == b).count();
        let shared = first.floor_char_boundary(same);
        self.shared = first[..shared].into();
        self.keys = self.ids.iter().map(|&id| key(&name(id)[shared..])).collect();
    }

    fn key_of(&self, wanted: &str) -> Option<u32> {
        wanted.strip_prefix(&*self.shared).filter(|_| !self.keys.is_empty()).map(key)
    }

    /// Where `wanted` can be, as far as the keys tell.
    fn narrow(&self, wanted: &str) -> Range<usize> {
        let Some(key) = self.key_of(wanted) else { return 0..self.ids.len() };
        // Counting reads memory in order, which beats a binary search outside the cache.
        let start = self.keys.iter().filter(|&&it| it < key).count();
        start..start + self.keys[start..].iter().take_while(|&&it| it == key).count()
    }

    /// The place of the first child whose name sorts after `wanted`, or the end.
    fn after<'a>(&self, wanted: &str, name: impl NameOf<'a>) -> usize {
        let range = self.narrow(wanted);
        match &self.ids[range.clone()] {
            // Sequential names always go at the end.
            [.., last] if name(*last) <= wanted => range.end,
            ids => range.start + ids.partition_point(|&id| name(id) <= wanted),
        }
    }

    /// Returns the upper part if that makes it too long.
    fn insert<'a>(&mut self, id: NodeId, name: impl NameOf<'a>) -> Option<Self> {
        let offset = self.after(name(id), name);
        if self.ids.len() < LONGEST_RUN {
            self.put(offset, id, name);
            return None;
        }
        // Names that keep rising leave full runs. The last goes along, or each name that came
        // between it and the new one would split this run again.
        let kept = if offset == LONGEST_RUN { LONGEST_RUN - 1 } else { LONGEST_RUN / 2 };
        let mut upper = Self { ids: self.ids.split_off(kept), ..Self::default() };
        match offset.checked_sub(kept) {
            Some(offset) => upper.ids.insert(offset, id),
            None => self.ids.insert(offset, id),
        }
        self.make_keys(name);
        if upper.ids.len() > 2 {
            upper.make_keys(name);
        }
        Some(upper)
    }

    fn put<'a>(&mut self, offset: usize, id: NodeId, name: impl NameOf<'a>) {
        self.ids.insert(offset, id);
        match self.key_of(name(id)) {
            Some(key) => self.keys.insert(offset, key),
            None if self.keys.is_empty() => {}
            None => self.make_keys(name),
        }
    }

    fn remove(&mut self, id: NodeId, name: &str) {
        if let Some(offset) = self.narrow(name).find(|&offset| self.ids[offset] == id) {
            self.ids.remove(offset);
            if !self.keys.is_empty() {
                self.keys.remove(offset);
            }
        }
    }
}

impl Runs {
    /// The run where `name` belongs, with its key in `later`.
    fn holding(&mut self, name: &str) -> (Option<&SmolStr>, &mut Run) {
        // Most folders have one run, and even an empty map is slow to give a range.
        if self.later.is_empty() {
            return (None, &mut self.first);
        }
        let found = self.later.range_mut::<str, _>((Unbounded, Included(name))).next_back();
        found.map_or((None, &mut self.first), |(least, run)| (Some(least), run))
    }
}

impl Children {
    pub(super) const NONE: Self = Self(None);

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |children| children.len)
    }

    pub(super) fn first(&self) -> Option<NodeId> {
        self.0.as_ref().map(|runs| runs.first.ids[0])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = NodeId> {
        let runs = self.0.iter().flat_map(|it| std::iter::once(&it.first).chain(it.later.values()));
        runs.flat_map(|run| &run.ids).copied()
    }

    /// The children whose names sort after `wanted`, a run at a time.
    pub(super) fn after<'a, 'n, Name: NameOf<'n>>(
        &'a self,
        wanted: &str,
        name: Name,
    ) -> impl Iterator<Item = &'a [NodeId]> + use<'a, Name> {
        let runs = self.0.as_deref().map(|Runs { first, later, .. }| {
            let found = later.range::<str, _>((Unbounded, Included(wanted))).next_back();
            let run = found.map_or(first, |(_, run)| run);
            let start = if wanted.is_empty() { 0 } else { run.after(wanted, name) };
            let rest = later.range::<str, _>((Excluded(wanted), Unbounded));
            std::iter::once(&run.ids[start..]).chain(rest.map(|(_, run)| &*run.ids))
        });
        runs.into_iter().flatten()
    }

    pub(super) fn insert<'a>(&mut self, id: NodeId, name: impl NameOf<'a>) {
        let runs = self.0.get_or_insert_default();
        runs.len += 1;
        if let Some(upper) = runs.holding(name(id)).1.insert(id, name) {
            runs.later.insert(name(upper.ids[0]).into(), upper);
        }
    }

    pub(super) fn remove(&mut self, id: NodeId, name: &str) {
        let Some(runs) = &mut self.0 else { return };
        runs.len -= 1;
        let (least, run) = runs.holding(name);
        run.remove(id, name);
        if !run.ids.is_empty() {
            return;
        }
        match least.cloned() {
            Some(least) => drop(runs.later.remove(&least)),
            None => match runs.later.pop_first() {
                Some((_, next)) => runs.first = next,
                None => self.0 = None,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn falling_names_behind_a_full_run_share_runs() {
        let names = Vec::from_iter((0..10_000).map(|id| format!("{id:04}")));
        let mut children = Children::NONE;
        for id in (0..LONGEST_RUN).chain((LONGEST_RUN..names.len()).rev()) {
            children.insert(id as NodeId, |id| &*names[id as usize]);
        }
        assert!(children.0.unwrap().later.len() <= names.len() / (LONGEST_RUN / 2));
    }

    #[test]
    fn behaves_as_a_sorted_set() {
        let mut random = fastrand::Rng::with_seed(1);
        let stems = ["", "a", "lock-000000", "lock-x", "é", "è"];
        let stem = |id: usize| stems[if id < 2_000 { 2 } else { id % stems.len() }];
        let names = Vec::from_iter((0..8_000).map(|id| format!("{}{id:04}", stem(id))));
        let name = |id: NodeId| &*names[id as usize];
        let (mut children, mut model) = (Children::NONE, BTreeSet::new());
        let random_ids = Vec::from_iter((0..38_000).map(|_| random.u32(..8_000)));
        let mut toggle = |id: NodeId, may_insert: bool| {
            if model.remove(name(id)) {
                children.remove(id, name(id));
            } else if may_insert {
                model.insert(name(id));
                children.insert(id, name);
            }
            assert_eq!(children.len(), model.len());
            assert_eq!(children.first().map(name), model.first().copied());
            let wanted = &name(id)[..name(id).floor_char_boundary(random.usize(..20))];
            let found = children.after(wanted, name).flatten().map(|&id| name(id)).take(3);
            assert!(
                found.eq(model.range::<str, _>((Excluded(wanted), Unbounded)).copied().take(3))
            );
            if id.is_multiple_of(500) {
                assert!(children.iter().map(name).eq(model.iter().copied()));
            }
        };
        (0..2_000).chain(random_ids).for_each(|id| toggle(id, true));
        (0..8_000).for_each(|id| toggle(id, false));
        assert!(children.0.is_none());
    }
}
