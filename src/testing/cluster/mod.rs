//! A whole cluster for one test.

mod world;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::server::small_storage;
use super::{ManualClock, SimDisk, listing};
use crate::client::Client;
use crate::cluster::{Cluster, Hosting};
use crate::host::Clock;
use crate::model::{Member, Result, Role};
use crate::server::{Server, ServerBuilder, StartError};
pub use world::LinkFaults;
use world::World;

/// Members that run the production code with no thread, socket or sleep, on a manual clock, a seed
/// and simulated disks.
///
/// Time moves in [`advance`](Self::advance), and while a call blocks. The same seed and the same
/// calls give the same history. Its `Debug` form shows the seed.
///
/// ```
/// use zoolet::CreateMode;
/// use zoolet::testing::TestCluster;
///
/// let mut cluster = TestCluster::new(3);
/// let leader = cluster.leader();
/// let zk = cluster.connect(leader % 3 + 1)?;
/// zk.create("/before", "", CreateMode::Ephemeral)?;
/// cluster.crash(leader);
/// zk.create("/after", "", CreateMode::Persistent)?; // waits for the next leader
/// assert!(zk.check_stat("/before")?.is_some());
/// # Ok::<(), zoolet::Error>(())
/// ```
///
/// Members have the ids 1, 2, 3 and so on, voters first. Naming one that is down panics, except to
/// start it.
pub struct TestCluster {
    setup: TestClusterBuilder,
    random: Rng,
    clock: ManualClock,
    world: Arc<Mutex<World>>,
    servers: BTreeMap<u64, Server>,
    disks: BTreeMap<u64, SimDisk>,
}

type Configure = dyn Fn(u64, Cluster, ServerBuilder) -> ServerBuilder + Send + Sync;

/// The settings for a [`TestCluster`].
#[must_use = "a cluster starts only with `start`"]
pub struct TestClusterBuilder {
    seed: u64,
    voters: u64,
    observers: u64,
    disks: BTreeMap<u64, SimDisk>,
    configure: Box<Configure>,
}

impl TestClusterBuilder {
    /// Decides ids, timing, what is lost and what a crash keeps. Default 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Default 3.
    pub fn voters(self, voters: u64) -> Self {
        Self { voters, ..self }
    }

    /// Default 0.
    pub fn observers(self, observers: u64) -> Self {
        Self { observers, ..self }
    }

    /// Starts one member from what is in `/data` on this disk.
    pub fn disk(mut self, id: u64, disk: SimDisk) -> Self {
        self.disks.insert(id, disk);
        self
    }

    /// Finishes a member's settings at each start. It is given the member's id and its [`Cluster`],
    /// which it must pass to [`ServerBuilder::cluster`].
    pub fn configure(
        self,
        configure: impl Fn(u64, Cluster, ServerBuilder) -> ServerBuilder + Send + Sync + 'static,
    ) -> Self {
        Self { configure: Box::new(configure), ..self }
    }

    /// Starts every member. They elect a leader as time moves.
    pub fn start(mut self) -> Result<TestCluster, StartError> {
        let (clock, mut random) = (ManualClock::default(), Rng::with_seed(self.seed));
        let world = Arc::new(Mutex::new(World::new(clock.clone(), random.u64(..))));
        let (disks, count) = (std::mem::take(&mut self.disks), self.voters + self.observers);
        let mut cluster =
            TestCluster { setup: self, random, clock, world, servers: BTreeMap::new(), disks };
        (1..=count).try_for_each(|id| cluster.start(id)).map(|()| cluster)
    }
}

impl TestCluster {
    /// This many voters, with seed 0.
    pub fn new(voters: u64) -> Self {
        Self::builder().voters(voters).start().expect("a cluster needs 1 to 255 voters")
    }

    /// Starts on the settings for a cluster. Unless they are changed, members can be
    /// [put](Server::put_member).
    pub fn builder() -> TestClusterBuilder {
        let configure =
            Box::new(|_, cluster: Cluster, it: ServerBuilder| it.cluster(cluster.with_reconfig()));
        TestClusterBuilder { seed: 0, voters: 3, observers: 0, disks: BTreeMap::new(), configure }
    }

    /// The member with this id as a voter, for [`Server::put_member`].
    pub fn member(&self, id: u64) -> Member {
        Member::voter(id, world::address(id))
    }

    /// The ids of the members that are up.
    pub fn running(&self) -> Vec<u64> {
        self.servers.keys().copied().collect()
    }

    /// One member's server.
    pub fn server(&self, id: u64) -> &Server {
        self.servers.get(&id).unwrap_or_else(|| panic!("member {id} is down"))
    }

    /// Opens a session on one member, once that serves.
    pub fn connect(&self, id: u64) -> Result<Client> {
        self.server(id).connect()
    }

    /// The member that leads. Time moves until there is just one; it panics after a minute without.
    pub fn leader(&self) -> u64 {
        for _ in 0..60_000 {
            let is_leader = |&id: &u64| {
                self.server(id).chain.engine.role.load() == Role::Leader
                    && self.world.lock().running.get(&id).is_some_and(|it| !it.is_paused)
            };
            match *Vec::from_iter(self.running().into_iter().filter(is_leader)) {
                [leader] => return leader,
                _ => self.advance(Duration::from_millis(1)),
            }
        }
        panic!("there is no leader in {self:?}")
    }

    /// Moves the clock, and returns once all that fell due has happened, each thing at its time.
    pub fn advance(&self, duration: Duration) {
        let (target, mut world) =
            (self.clock.monotonic().saturating_add(duration), self.world.lock());
        world.step(target);
        while self.clock.monotonic() < target {
            world.step(target);
        }
    }

    /// The clock that all members share.
    pub fn clock(&self) -> &ManualClock {
        &self.clock
    }

    /// Starts a member that is down, from what its disk has. One with a new id joins without a
    /// vote.
    pub fn start(&mut self, id: u64) -> Result<(), StartError> {
        assert!(!self.servers.contains_key(&id), "member {id} is up");
        let TestClusterBuilder { voters, observers, .. } = self.setup;
        let others = (1..=voters + observers).filter(|&other| other != id);
        let members = others.chain([id]).map(|it| self.member(it).with_vote(it <= voters));
        let cluster = Cluster::new(id, members);
        let disk = self.disks.entry(id).or_insert_with(|| SimDisk::new(self.random.u64(..)));
        let builder = (self.setup.configure)(id, cluster, small_storage(disk.clone()));

        let mut builder = self.clock.govern(builder, self.random.u64(..));
        let (world, weak, clock) =
            (self.world.clone(), Arc::downgrade(&self.world), self.clock.clone());
        builder.cluster.hosting =
            Some(Hosting::Simulation(Box::new(move |it| world.lock().add(id, it))));
        builder.settings.simulation = Some(Arc::new(move |limit| match weak.upgrade() {
            Some(world) => world.lock().step(limit),
            None => clock.move_to(limit),
        }));
        let server = builder.start().inspect_err(|_| self.world.lock().remove(id))?;
        if let Some(running) = self.world.lock().running.get_mut(&id) {
            running.keeper = Some((server.keeper.clone(), server.chain.engine.timers.clone()));
        }
        self.servers.insert(id, server);
        Ok(())
    }

    /// Stops a member cleanly.
    pub fn stop(&mut self, id: u64) {
        self.resume(id);
        self.servers.remove(&id);
    }

    /// Ends a member at once, and loses some of what it had not synced. The others see its sockets
    /// close, unless it is [isolated](Self::isolate).
    pub fn crash(&mut self, id: u64) {
        self.disks.insert(id, self.disk(id).crash());
        self.world.lock().remove(id);
        self.servers.remove(&id);
    }

    /// Crashes a member, and leaves it an empty disk.
    pub fn wipe(&mut self, id: u64) {
        self.crash(id);
        self.set_disk(id, SimDisk::new(self.random.clone().u64(..)));
    }

    /// A member's disk.
    pub fn disk(&self, id: u64) -> &SimDisk {
        self.disks.get(&id).unwrap_or_else(|| panic!("there is no member {id}"))
    }

    /// The disk that a member will next start from.
    pub fn set_disk(&mut self, id: u64, disk: SimDisk) {
        self.disks.insert(id, disk);
    }

    /// Freezes a member's timers and links, as SIGSTOP does. Its in-process clients can still read.
    pub fn pause(&self, id: u64) {
        self.set_paused(id, true);
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self, id: u64) {
        self.set_paused(id, false);
    }

    fn set_paused(&self, id: u64, is_paused: bool) {
        self.world.lock().running.entry(id).and_modify(|running| running.is_paused = is_paused);
    }

    /// Drops all that one member sends to another. The other way stays open.
    pub fn cut(&self, from: u64, to: u64) {
        self.world.lock().cuts.insert((from, to));
    }

    /// Cuts these members off from all others, both ways.
    pub fn isolate(&self, ids: &[u64]) {
        for &other in self.disks.keys().filter(|other| !ids.contains(other)) {
            self.world.lock().cuts.extend(ids.iter().flat_map(|&id| [(id, other), (other, id)]));
        }
    }

    /// Undoes every [`cut`](Self::cut) and [`isolate`](Self::isolate).
    pub fn heal(&self) {
        self.world.lock().cuts.clear();
    }

    /// Has all links lose, delay and repeat messages.
    pub fn set_link_faults(&self, faults: LinkFaults) {
        self.world.lock().faults = faults;
    }

    /// One member's tree, as [`TestServer::print_tree`](super::TestServer::print_tree) gives it.
    pub fn print_tree(&self, id: u64) -> String {
        listing::print(&self.server(id).chain.engine.tree.read())
    }
}

impl Drop for TestCluster {
    fn drop(&mut self) {
        let running = std::mem::take(&mut self.world.lock().running);
        drop(running);
    }
}

impl fmt::Debug for TestCluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = |server: &Server| (server.status().role, server.status().zxid, server.health());
        formatter
            .debug_struct("TestCluster")
            .field("seed", &self.setup.seed)
            .field("time", &self.clock.monotonic())
            .field(
                "members",
                &BTreeMap::from_iter(self.servers.iter().map(|(id, it)| (id, state(it)))),
            )
            .finish()
    }
}

impl fmt::Debug for TestClusterBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("TestClusterBuilder")
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}
