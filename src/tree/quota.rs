//! Quotas: limits that clients write under `/zookeeper/quota`, and the usage counted against them.

use std::ops::{Add, Neg};
use std::sync::Arc;

use super::Tree;
use crate::model::{Data, PrefixMap, path};

const LIMITS_NODE: &str = "zookeeper_limits";
const STATS_NODE: &str = "zookeeper_stats";

/// A number of nodes and their data bytes, or a change in them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Usage {
    pub(crate) count: i64,
    pub(crate) bytes: i64,
}

impl Usage {
    pub(crate) fn of_node(data_length: usize) -> Self {
        Self { count: 1, bytes: data_length as i64 }
    }

    /// Whether `growth` leaves a figure that it changes above its limit. A negative limit is none.
    fn overflows(self, growth: Self, limit: Self) -> bool {
        let over =
            |used: i64, growth: i64, limit: i64| growth != 0 && limit >= 0 && used + growth > limit;
        over(self.count, growth.count, limit.count) || over(self.bytes, growth.bytes, limit.bytes)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { count: self.count + other.count, bytes: self.bytes + other.bytes }
    }
}

impl Neg for Usage {
    type Output = Self;

    fn neg(self) -> Self {
        Self { count: -self.count, bytes: -self.bytes }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Quota {
    soft: Usage,
    hard: Usage,
    pub(crate) used: Usage,
}

impl Quota {
    /// Reads text such as `count=5,bytes=-1=;byteHardLimit=-1;countHardLimit=9`.
    fn new(limits: &[u8], used: Usage) -> Self {
        let text = String::from_utf8_lossy(limits);
        let figure = |name: &str| {
            let mut fields = text.split([',', ';']).filter_map(|field| field.split_once('='));
            let value = fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value);
            value.and_then(|value| value.trim_end_matches('=').trim().parse().ok()).unwrap_or(-1)
        };
        Self {
            soft: Usage { count: figure("count"), bytes: figure("bytes") },
            hard: Usage { count: figure("countHardLimit"), bytes: figure("byteHardLimit") },
            used,
        }
    }

    pub(crate) fn forbids(&self, growth: Usage) -> bool {
        self.used.overflows(growth, self.hard)
    }

    /// Whether `growth` takes the usage from within the soft limits to beyond them.
    pub(crate) fn crosses_soft_limit(&self, growth: Usage) -> bool {
        self.used.overflows(growth, self.soft)
            && !(self.used + -growth).overflows(growth, self.soft)
    }
}

/// The quotas in force, by the path that each governs. One is in force while both its limits node
/// and its stats node exist.
#[derive(Clone, Debug, Default)]
pub(crate) struct Quotas(PrefixMap<Quota>);

impl Quotas {
    /// The path that is governed, if `node` is a limits or stats node.
    fn governed_by(node: &str) -> Option<&str> {
        let (governed, name) = node.strip_prefix(path::QUOTA)?.rsplit_once('/')?;
        let governs = governed.starts_with('/') && !path::is_within(governed, path::SYSTEM);
        (governs && matches!(name, LIMITS_NODE | STATS_NODE)).then_some(governed)
    }

    fn limits_node(governed: &str) -> String {
        format!("{}{governed}/{LIMITS_NODE}", path::QUOTA)
    }

    fn stats_node(governed: &str) -> String {
        format!("{}{governed}/{STATS_NODE}", path::QUOTA)
    }

    /// Whether a change to `node` may matter to any quota.
    #[inline]
    pub(crate) fn concern(&self, node: &str) -> bool {
        !self.0.is_empty() || node.starts_with(path::QUOTA)
    }

    pub(crate) fn set(&mut self, governed: &str, quota: Option<Quota>) {
        match (quota, self.0.get_mut(governed)) {
            (Some(quota), Some(old)) => *old = quota,
            (Some(quota), None) => drop(self.0.get_or_insert_with(governed.into(), || quota)),
            (None, _) => drop(self.0.remove(governed)),
        }
    }

    /// The quotas that count `node`.
    pub(crate) fn enclosing<'a>(
        &'a self,
        node: &'a str,
    ) -> impl Iterator<Item = (&'a Arc<str>, &'a Quota)> {
        self.0.enclosing(node)
    }

    /// The new value of each quota that a change to `node` affects. `source` has the change.
    pub(crate) fn revised(
        &self,
        node: &str,
        growth: Usage,
        source: &impl QuotaSource,
    ) -> Vec<(Arc<str>, Option<Quota>)> {
        let grown = |quota: &Quota| Some(Quota { used: quota.used + growth, ..*quota });
        let read = |governed: &str| {
            let stats = source.data(&Self::stats_node(governed));
            let limits = stats.and(source.data(&Self::limits_node(governed)))?;
            let known = self.0.get(governed).map(|quota| quota.used);
            Some(Quota::new(&limits, known.unwrap_or_else(|| source.count_usage(governed))))
        };
        (self.enclosing(node).map(|(governed, quota)| (governed.clone(), grown(quota))))
            .chain(Self::governed_by(node).map(|governed| (governed.into(), read(governed))))
            .collect()
    }

    pub(crate) fn get(&self, governed: &str) -> Option<Quota> {
        self.0.get(governed).copied()
    }
}

/// The nodes that quotas are read from: the tree, or the tree with changes still to be applied.
pub(crate) trait QuotaSource {
    fn data(&self, path: &str) -> Option<Data>;

    /// What the subtree at `top` uses, counted now.
    fn count_usage(&self, top: &str) -> Usage;
}

impl QuotaSource for Tree {
    fn data(&self, path: &str) -> Option<Data> {
        self.get(path).map(|node| node.data.clone())
    }

    fn count_usage(&self, top: &str) -> Usage {
        let nodes = self.get(top).into_iter().flat_map(|top| self.subtree(top));
        nodes.fold(Usage::default(), |sum, node| sum + Usage::of_node(node.data.len()))
    }
}

impl Tree {
    /// Brings quotas up to date after a change to `node`.
    #[inline]
    pub(super) fn charge_quotas(&mut self, node: &str, growth: Usage) {
        if !self.quotas.concern(node) {
            return;
        }
        for (governed, quota) in self.quotas.revised(node, growth, self) {
            self.quotas.set(&governed, quota);
            // The stats node is rewritten in place, with no new version, zxid or event.
            if let Some((quota, id)) = quota.zip(self.id_of(&Quotas::stats_node(&governed))) {
                let text = format!("count={},bytes={}", quota.used.count, quota.used.bytes);
                self.update(id, |node| node.data = text.as_bytes().into());
            }
        }
    }

    pub(super) fn restore_quotas(&mut self) {
        let nodes = self.get(path::QUOTA).into_iter().flat_map(|top| self.subtree(top));
        let stats = nodes.filter(|node| node.path.name == STATS_NODE);
        for node in stats.map(|node| node.path.text()).collect::<Vec<_>>() {
            self.charge_quotas(&node, Usage::default());
        }
    }
}
