//! The readings of a server's status that the probes, metrics, commands and page share.

use crate::model::Role;
use crate::processor::StageStatus;
use crate::server::{Gauges, Health, Status};

/// Why the server should be sent no clients.
pub(super) fn why_unready(health: &Health, role: Role) -> Option<String> {
    match (health, role) {
        (Health::Failed(fault), _) => Some(format!("failed: {fault}")),
        (_, Role::Looking | Role::ReadOnly) => Some(format!("{role}: there is no leader")),
        _ => None,
    }
}

pub(super) fn health_name(health: &Health) -> &'static str {
    match health {
        Health::Ok => "ok",
        Health::Degraded(_) => "degraded",
        Health::Failed(_) => "failed",
    }
}

/// Each stage under a name of its own. A place would not do, since a leader has one stage more.
pub(super) fn named_stages(status: &Status) -> Vec<(String, &StageStatus)> {
    Vec::from_iter(status.stages.iter().enumerate().map(|(place, stage)| {
        match status.stages[..place].iter().filter(|other| other.name == stage.name).count() {
            0 => (stage.name.clone(), stage),
            earlier => (format!("{} {}", stage.name, earlier + 1), stage),
        }
    }))
}

/// A member of the cluster, or a standalone server by itself.
pub(super) struct Member {
    pub(super) id: u64,
    pub(super) address: String,
    pub(super) is_voter: bool,
    pub(super) is_leader: bool,
    pub(super) lag: Option<u64>,
}

pub(super) fn members(gauges: &Gauges, status: &Status) -> Vec<Member> {
    #[cfg(feature = "cluster")]
    if status.role != Role::Standalone {
        let member = |crate::cluster::MemberStatus { id, address, is_voter, is_leader, lag }| {
            Member { id, address, is_voter, is_leader, lag }
        };
        return status.members.iter().cloned().map(member).collect();
    }
    let address = gauges.ports.get().and_then(|ports| ports.plain.or(ports.secure));
    vec![Member {
        id: gauges.chain.engine.settings.server_id,
        address: address.map(|address| address.to_string()).unwrap_or_default(),
        is_voter: true,
        is_leader: status.role == Role::Standalone,
        lag: Some(0),
    }]
}
