//! A node's children, sorted by name.
//!
//! The names live in the nodes, so the caller does the comparing. Ids are kept in short runs, which
//! makes a change cheap in a folder of millions and costs four bytes a child.

use super::slab::NodeId;

const LONGEST_RUN: usize = 512;

/// Takes no memory while it is empty, as it is for most nodes.
#[derive(Debug, Default)]
pub(super) struct Children(Option<Box<Runs>>);

#[derive(Debug, Default)]
struct Runs {
    /// None is empty.
    runs: Vec<Vec<NodeId>>,
    len: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    run: usize,
    offset: usize,
}

impl Children {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |children| children.len)
    }

    fn runs(&self) -> &[Vec<NodeId>] {
        self.0.as_ref().map_or(&[], |children| &children.runs)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = NodeId> {
        self.runs().iter().flatten().copied()
    }

    pub(super) fn iter_from(&self, Place { run, offset }: Place) -> impl Iterator<Item = NodeId> {
        let first = self.runs().get(run).map_or(&[][..], |run| &run[offset..]);
        first.iter().chain(self.runs().iter().skip(run + 1).flatten()).copied()
    }

    /// The place of the first child for which `is_before` is false, or the end.
    pub(super) fn partition_point(&self, is_before: impl Fn(NodeId) -> bool) -> Place {
        let ends_before = |run: &Vec<NodeId>| run.last().is_some_and(|&id| is_before(id));
        let Some((last, earlier)) = self.runs().split_last() else { return Place::default() };
        // Sequential names always go at the end.
        if ends_before(last) {
            return Place { run: earlier.len(), offset: last.len() };
        }
        let run = earlier.partition_point(ends_before);
        Place { run, offset: self.runs()[run].partition_point(|&id| is_before(id)) }
    }

    pub(super) fn insert(&mut self, Place { run, offset }: Place, id: NodeId) {
        let children = self.0.get_or_insert_default();
        children.len += 1;
        match children.runs.get_mut(run) {
            None => children.runs = vec![vec![id]],
            Some(_) if offset == LONGEST_RUN => children.runs.insert(run + 1, vec![id]),
            Some(ids) => {
                ids.insert(offset, id);
                if ids.len() > LONGEST_RUN {
                    let upper = ids.split_off(LONGEST_RUN / 2);
                    ids.shrink_to(LONGEST_RUN);
                    children.runs.insert(run + 1, upper);
                }
            }
        }
    }

    pub(super) fn remove(&mut self, Place { run, offset }: Place) {
        let Some(children) = &mut self.0 else { return };
        children.len -= 1;
        children.runs[run].remove(offset);
        if children.len == 0 {
            self.0 = None;
        } else if children.runs[run].is_empty() {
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
        let (mut children, mut model) = (Children::default(), BTreeSet::new());
        for step in 0..30_000 {
            let id = if step < 2_000 { step } else { random.u32(..4_000) };
            let place = children.partition_point(|other| other < id);
            if model.insert(id) {
                children.insert(place, id);
            } else {
                model.remove(&id);
                children.remove(place);
            }
            assert_eq!(children.len(), model.len());
            if step % 500 == 0 {
                let place = children.partition_point(|other| other < id);
                assert!(children.iter_from(place).eq(model.range(id..).copied()));
            }
        }
        assert!(children.iter().eq(model));
    }
}
