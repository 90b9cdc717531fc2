//! Does to a cluster all that it should survive.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::time::Duration;

use fastrand::Rng;
use zoolet::testing::{LinkFaults, TestCluster};
use zoolet::{Health, Role};

pub(super) struct Nemesis {
    members: BTreeSet<u64>,
    paused: BTreeSet<u64>,
    ever_paused: BTreeSet<u64>,
    /// No more disks are lost, and no votes moved, until this one has been replaced.
    wiped: Option<u64>,
}

impl Nemesis {
    pub(super) fn new(cluster: &TestCluster) -> Self {
        let (paused, ever_paused, wiped) = Default::default();
        Self { members: cluster.running().into_iter().collect(), paused, ever_paused, wiped }
    }

    pub(super) fn has_paused(&self, id: u64) -> bool {
        self.ever_paused.contains(&id)
    }

    pub(super) fn serving(&self, cluster: &TestCluster) -> Vec<u64> {
        let serves =
            |&id: &u64| crate::role(cluster, id).is_serving() && !self.paused.contains(&id);
        cluster.running().into_iter().filter(serves).collect()
    }

    pub(super) fn strike(&mut self, cluster: &mut TestCluster, random: &mut Rng) {
        let (running, serving) = (cluster.running(), self.serving(cluster));
        if running.is_empty() || random.u8(..16) == 0 {
            return self.relent(cluster);
        }
        self.wiped.take_if(|id| serving.contains(id));
        let leader = running.iter().copied().find(|&id| crate::role(cluster, id) == Role::Leader);
        let [any, other] = [(); 2].map(|()| running[random.usize(..running.len())]);
        let victim = leader.filter(|_| random.bool()).unwrap_or(any);
        let is_whole = serving.len() == self.members.len() && self.wiped.is_none();
        match random.u8(..90) {
            0 | 1 => self.end(cluster, victim, TestCluster::crash),
            2 => self.end(cluster, victim, TestCluster::stop),
            3 => {
                running.iter().for_each(|&id| self.end(cluster, id, TestCluster::crash));
                // Those that start without the leader must still have all that it acknowledged.
                running.iter().filter(|&&id| id != victim).for_each(|&id| start(cluster, id));
            }
            4 => cluster.isolate(&[victim]),
            5 => cluster.isolate(&[victim, other]),
            6 => cluster.cut(victim, other),
            7 => cluster.cut(other, victim),
            8 | 9 => {
                cluster.pause(victim);
                self.paused.insert(victim);
                self.ever_paused.insert(victim);
            }
            10 => self.paused.pop_first().into_iter().for_each(|id| cluster.resume(id)),
            11 => cluster.heal(),
            12 | 13 => {
                let mut faults = LinkFaults::default();
                faults.delay = Duration::ZERO..=Duration::from_millis(random.u64(..20));
                [faults.lost, faults.repeated, faults.late] = [(); 3].map(|()| random.f64() / 16.0);
                cluster.set_link_faults(faults);
            }
            14 => cluster.disk(victim).fail(random.u64(..20), 1, ErrorKind::Other),
            15 | 16 => self.down(cluster).into_iter().take(1).for_each(|id| start(cluster, id)),
            17 if is_whole && cluster.connect(victim).is_ok() => {
                self.wiped = Some(victim);
                self.end(cluster, victim, TestCluster::wipe);
            }
            18 if serving.contains(&any) => drop(cluster.server(any).transfer_leadership(other)),
            19 if self.members.len() < 6 => {
                self.members.insert(self.members.len() as u64 + 1);
                start(cluster, self.members.len() as u64);
            }
            // The first three always vote, so that one lost disk never takes the quorum along.
            20..24 if is_whole && self.members.len() > 3 => {
                let (server, id) = (cluster.server(any), random.u64(4..=self.members.len() as u64));
                let _ = match random.u8(..4) {
                    0 => server.remove_member(id),
                    kind => server.put_member(&cluster.member(id).with_vote(kind > 1)),
                };
            }
            _ => {}
        }
    }

    fn end(&mut self, cluster: &mut TestCluster, id: u64, how: fn(&mut TestCluster, u64)) {
        self.paused.remove(&id);
        how(cluster, id);
    }

    fn down(&self, cluster: &TestCluster) -> Vec<u64> {
        self.members.iter().copied().filter(|id| !cluster.running().contains(id)).collect()
    }

    pub(super) fn relent(&mut self, cluster: &mut TestCluster) {
        cluster.heal();
        cluster.set_link_faults(LinkFaults::default());
        std::mem::take(&mut self.paused).into_iter().for_each(|id| cluster.resume(id));
        for id in cluster.running() {
            cluster.disk(id).fail(0, 0, ErrorKind::Other);
            if matches!(cluster.server(id).health(), Health::Failed(_)) {
                // Without a power cut, what a failed sync left in memory can still be read.
                cluster.stop(id);
            }
        }
        self.down(cluster).into_iter().for_each(|id| start(cluster, id));
    }
}

fn start(cluster: &mut TestCluster, id: u64) {
    if let Err(error) = cluster.start(id) {
        assert!(error.to_string().contains("simulated"), "member {id}: {error}");
        cluster.start(id).unwrap();
    }
}
