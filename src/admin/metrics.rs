//! `/metrics`, read from the server at each scrape.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::summary::{health_name, members, named_stages, why_unready};
use crate::processor::{Histogram, StageStatus};
use crate::server::facts::Fact;
use crate::server::{Gauges, Status};

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) fn encode(gauges: Arc<Gauges>) -> Result<String, fmt::Error> {
    let (mut registry, mut output) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Scrape(gauges)));
    text::encode(&mut output, &registry).map(|()| output)
}

struct Scrape(Arc<Gauges>);

impl fmt::Debug for Scrape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Scrape")
    }
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let (status, mut output) = (self.0.status(), Output(encoder));
        output.server(&status)?;
        output.stages(&named_stages(&status))?;
        output.members(&self.0, &status)?;
        // Under the names that ZooKeeper's own provider gives them, so that dashboards carry over.
        self.0.monitor_facts().into_iter().try_for_each(|(name, fact)| {
            let help = "As in ZooKeeper's mntr.";
            match fact {
                Fact::Whole(number) => output.gauge(name, help)?.encode_gauge(&number),
                Fact::Decimal(number) => output.gauge(name, help)?.encode_gauge(&number),
                Fact::Text(_) => Ok(()),
            }
        })
    }
}

struct Output<'a>(DescriptorEncoder<'a>);

impl Output<'_> {
    fn begin<'s>(
        &'s mut self,
        kind: MetricType,
        name: &'s str,
        help: &str,
    ) -> Result<MetricEncoder<'s>, fmt::Error> {
        self.0.encode_descriptor(name, help, None, kind)
    }

    fn gauge<'s>(&'s mut self, name: &'s str, help: &str) -> Result<MetricEncoder<'s>, fmt::Error> {
        self.begin(MetricType::Gauge, name, help)
    }

    fn server(&mut self, status: &Status) -> fmt::Result {
        let role = status.role.to_string();
        self.gauge("zoolet_server", "Always 1. The labels say what the server is.")?
            .encode_family(&[("version", env!("CARGO_PKG_VERSION")), ("role", &role)])?
            .encode_gauge(&1_i64)?;
        let mut health = self.gauge("zoolet_health", "1 for the state that the server is in.")?;
        for state in ["ok", "degraded", "failed"] {
            let is_current = i64::from(state == health_name(&status.health));
            health.encode_family(&[("state", state)])?.encode_gauge(&is_current)?;
        }
        let is_ready = i64::from(why_unready(&status.health, status.role).is_none());
        self.gauge("zoolet_ready", "1 if /ready says so.")?.encode_gauge(&is_ready)?;
        self.gauge("zoolet_zxid", "The last transaction applied.")?.encode_gauge(&status.zxid)?;
        self.gauge("zoolet_queued_bytes", "The memory of requests in the chain.")?
            .encode_gauge(&(status.queued_bytes as i64))?;
        let help = "The time to write and fsync a batch.";
        histogram(self.begin(MetricType::Histogram, "zoolet_fsync_seconds", help)?, &status.fsync)
    }

    fn stages(&mut self, stages: &[(String, &StageStatus)]) -> fmt::Result {
        let mut each = |kind, name, help, write: fn(MetricEncoder, &StageStatus) -> fmt::Result| {
            let mut metric = self.begin(kind, name, help)?;
            stages.iter().try_for_each(|(name, stage)| {
                write(metric.encode_family(&[("stage", name.as_str())])?, stage)
            })
        };
        let help = "Requests that the stage has been given.";
        each(MetricType::Counter, "zoolet_stage_requests", help, |mut metric, stage| {
            metric.encode_counter::<NoLabelSet, _, u64>(&stage.requests, None)
        })?;
        let help = "Batches waiting for the stage's thread.";
        each(MetricType::Gauge, "zoolet_stage_queued_batches", help, |mut metric, stage| {
            metric.encode_gauge(&(stage.queued_batches as i64))
        })?;
        let help = "The time that the stage takes over a batch. One in 64 is timed.";
        each(MetricType::Histogram, "zoolet_stage_seconds", help, |metric, stage| {
            histogram(metric, &stage.latency)
        })
    }

    fn members(&mut self, gauges: &Gauges, status: &Status) -> fmt::Result {
        let members = members(gauges, status);
        let mut leads = self.gauge("zoolet_member_is_leader", "1 for the member that leads.")?;
        for member in &members {
            let labels = [("member", member.id)];
            leads.encode_family(&labels)?.encode_gauge(&i64::from(member.is_leader))?;
        }
        let help = "Log entries that a member lacks. Only the leader reports it.";
        let mut lags = self.gauge("zoolet_member_lag_entries", help)?;
        for (id, lag) in members.iter().filter_map(|member| Some((member.id, member.lag?))) {
            lags.encode_family(&[("member", id)])?.encode_gauge(&(lag as i64))?;
        }
        Ok(())
    }
}

fn histogram(mut metric: MetricEncoder, histogram: &Histogram) -> fmt::Result {
    let mut buckets =
        Vec::from_iter(histogram.buckets().map(|(bound, count)| (bound.as_secs_f64(), count)));
    if let Some((longest, _)) = buckets.last_mut() {
        *longest = f64::INFINITY;
    }
    let sum = histogram.sum().as_secs_f64();
    metric.encode_histogram::<NoLabelSet>(sum, histogram.count(), &buckets, None)
}
