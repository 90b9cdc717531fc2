//! A node's children, sorted by name.
//!
//! The names live in the nodes, so the caller says how to get them. Ids are kept in short runs,
//! which makes a change cheap in a folder of millions and costs four bytes a child.

use super::slab::NodeId;

const LONGEST_RUN: usize = 512;

/// Takes no memory while it is empty, as it is for most nodes.
#[derive(Debug, Default)]
pub(super) struct Children(Option<Box<Runs>>);

#[derive(Debug, Default)]
struct Runs {
    /// None is empty.
    runs: Vec<Run>,
    len: usize,
}

#[derive(Debug, Default)]
struct Run {
    ids: Vec<NodeId>,
    /// The four bytes of each name after those that all share, so that a search reads few nodes.
    /// A run has them once it has been full: a smaller folder stays in the cache anyway.
    keys: Vec<u32>,
    shared_bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    run: usize,
    offset: usize,
}

pub(super) trait NameOf<'a>: Fn(NodeId) -> &'a [u8] + Copy {}

impl<'a, F: Fn(NodeId) -> &'a [u8] + Copy> NameOf<'a> for F {}

fn key(rest: &[u8]) -> u32 {
    u32::from_be_bytes(std::array::from_fn(|place| rest.get(place).copied().unwrap_or(0)))
}

impl Run {
    fn of(ids: Vec<NodeId>) -> Self {
        Self { ids, ..Self::default() }
    }

    fn last(&self) -> NodeId {
        self.ids[self.ids.len() - 1]
    }

    fn make_keys<'a>(&mut self, name: impl NameOf<'a>) {
        let ends = name(self.ids[0]).iter().zip(name(self.last()));
        self.shared_bytes = ends.take_while(|(first, last)| first == last).count();
        self.keys = self.ids.iter().map(|&id| key(&name(id)[self.shared_bytes..])).collect();
    }

    fn key_of<'a>(&self, wanted: &[u8], name: impl NameOf<'a>) -> Option<u32> {
        let shared = (!self.keys.is_empty()).then(|| &name(self.last())[..self.shared_bytes])?;
        wanted.strip_prefix(shared).map(key)
    }

    fn find<'a>(&self, wanted: &[u8], name: impl NameOf<'a>) -> usize {
        let (start, end) = self.key_of(wanted, name).map_or((0, self.ids.len()), |key| {
            (self.keys.partition_point(|&it| it < key), self.keys.partition_point(|&it| it <= key))
        });
        start + self.ids[start..end].partition_point(|&id| name(id) < wanted)
    }

    fn insert<'a>(&mut self, offset: usize, id: NodeId, name: impl NameOf<'a>) {
        let key = self.key_of(name(id), name);
        self.ids.insert(offset, id);
        match key {
            Some(key) => self.keys.insert(offset, key),
            None if self.keys.is_empty() => {}
            None => self.make_keys(name),
        }
    }
}

impl Children {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |children| children.len)
    }

    fn runs(&self) -> &[Run] {
        self.0.as_ref().map_or(&[], |children| &children.runs)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = NodeId> {
        self.runs().iter().flat_map(|run| &run.ids).copied()
    }

    pub(super) fn iter_from(&self, Place { run, offset }: Place) -> impl Iterator<Item = NodeId> {
        let first = self.runs().get(run).map_or(&[][..], |run| &run.ids[offset..]);
        first.iter().chain(self.runs().iter().skip(run + 1).flat_map(|run| &run.ids)).copied()
    }

    /// The place of the first child whose name does not sort before `wanted`, or the end.
    pub(super) fn find<'a>(&self, wanted: &[u8], name: impl NameOf<'a>) -> Place {
        let ends_before = |run: &Run| name(run.last()) < wanted;
        let Some((last, earlier)) = self.runs().split_last() else { return Place::default() };
        // Sequential names always go at the end.
        if ends_before(last) {
            return Place { run: earlier.len(), offset: last.ids.len() };
        }
        let run = earlier.partition_point(ends_before);
        Place { run, offset: self.runs()[run].find(wanted, name) }
    }

    pub(super) fn insert<'a>(&mut self, id: NodeId, name: impl NameOf<'a>) {
        let Place { run, offset } = self.find(name(id), name);
        let children = self.0.get_or_insert_default();
        children.len += 1;
        let Some(found) = children.runs.get_mut(run) else {
            return children.runs = vec![Run::of(vec![id])];
        };
        found.insert(offset, id, name);
        if found.ids.len() > LONGEST_RUN {
            let kept = if offset == LONGEST_RUN { LONGEST_RUN } else { LONGEST_RUN / 2 };
            let mut upper = Run::of(found.ids.split_off(kept));
            found.ids.shrink_to(LONGEST_RUN);
            found.make_keys(name);
            if upper.ids.len() > 1 {
                upper.make_keys(name);
            }
            children.runs.insert(run + 1, upper);
        }
    }

    pub(super) fn remove<'a>(&mut self, id: NodeId, name: impl NameOf<'a>) {
        let Place { run, offset } = self.find(name(id), name);
        let Some(children) = &mut self.0 else { return };
        let found = &mut children.runs[run];
        children.len -= 1;
        found.ids.remove(offset);
        if !found.keys.is_empty() {
            found.keys.remove(offset);
        }
        if children.len == 0 {
            self.0 = None;
        } else if found.ids.is_empty() {
            children.runs.remove(run);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn behaves_as_a_sorted_set() {
        let mut random = fastrand::Rng::with_seed(1);
        let stems = ["", "a", "lock-000000", "lock-x", "é"];
        let stem = |id: usize| stems[if id < 2_000 { 2 } else { id % stems.len() }];
        let names = Vec::from_iter((0..8_000).map(|id| format!("{}{id:04}", stem(id))));
        let name = |id: NodeId| names[id as usize].as_bytes();
        let (mut children, mut model) = (Children::default(), BTreeSet::new());
        for step in 0..40_000 {
            let id = if step < 2_000 { step } else { random.u32(..8_000) };
            if model.insert(name(id)) {
                children.insert(id, name);
            } else {
                model.remove(name(id));
                children.remove(id, name);
            }
            assert_eq!(children.len(), model.len());
            let wanted = &name(id)[..random.usize(..=name(id).len())];
            let found = children.iter_from(children.find(wanted, name)).map(name).take(3);
            assert!(found.eq(model.range(wanted..).copied().take(3)));
        }
        assert!(children.iter().map(name).eq(model));
    }
}
