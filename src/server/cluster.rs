//! Starting a cluster's member, and changing the cluster through it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::builder::{Storage, Wrap};
use super::start::stage;
use super::{Server, ServerBuilder, StartError, Status};
use crate::cluster::{Cluster, Handle, Hosting, Links, Parts, Recovered, View};
use crate::model::{Error, Member, MembersChange, Result, Role, path};
use crate::net::{self, Port};
use crate::processor::{
    CommitProcessor, LeaderPrep, ObserverProcessor, Stage, StageStatus, Uplink,
};
use crate::tree::Tree;

#[derive(Default)]
pub(crate) struct ClusterSettings {
    pub(crate) cluster: Option<Cluster>,
    /// Unless a simulation has set it, the member gets a thread and sockets.
    pub(crate) hosting: Option<Hosting>,
    wrap_observer: Wrap<ObserverProcessor>,
    wrap_commit: Wrap<CommitProcessor>,
}

pub(super) struct MemberGauges {
    view: Arc<Mutex<View>>,
    prep: Box<dyn Fn() -> StageStatus + Send + Sync>,
}

impl MemberGauges {
    pub(super) fn complete(&self, mut status: Status) -> Status {
        let View { leader, members } = self.view.lock().clone();
        // On the leader, that is the way that a write takes.
        let commit = status.stages.iter().position(|stage| stage.name == "commit");
        if let Some(place) = commit.filter(|_| status.role == Role::Leader) {
            status.stages.insert(place, (self.prep)());
        }
        Status { leader, members, ..status }
    }
}

impl ServerBuilder {
    /// Makes the server a member of a cluster. `start` does not wait for the other members.
    ///
    /// With [`in_memory`](Self::in_memory) it keeps no log and gets all data from the leader at
    /// each start. That suits an observer: it is ZooKeeper's `syncEnabled=false`.
    pub fn cluster(mut self, cluster: Cluster) -> Self {
        self.cluster.cluster = Some(cluster);
        self
    }

    /// Like [`wrap_prep`](Self::wrap_prep), for a member's Observer.
    pub fn wrap_observer<S: Into<Stage>>(
        mut self,
        wrap: impl FnOnce(ObserverProcessor) -> S + Send + 'static,
    ) -> Self {
        self.cluster.wrap_observer = Some(Box::new(|observer| wrap(observer).into()));
        self
    }

    /// The same for a member's Commit.
    pub fn wrap_commit<S: Into<Stage>>(
        mut self,
        wrap: impl FnOnce(CommitProcessor) -> S + Send + 'static,
    ) -> Self {
        self.cluster.wrap_commit = Some(Box::new(|commit| wrap(commit).into()));
        self
    }

    pub(super) fn start_member(&mut self, cluster: &Cluster) -> Result<Server, StartError> {
        let settings = cluster.check().map_err(StartError::Settings)?;
        let hosting = match self.cluster.hosting.take() {
            Some(hosting) => hosting,
            None => Hosting::Thread(Box::new(self.bind_links(cluster, &settings.own)?)),
        };
        (self.settings.server_id, self.settings.allows_reconfig) =
            (cluster.id, cluster.allows_reconfig);
        self.settings.session_timeouts = settings.safe_timeouts(&self.settings.session_timeouts);
        let (options, mut recovered) =
            (self.storage_options.clone(), Recovered::in_memory(cluster.id, &*self.random)?);
        let engine = self.engine(match &self.storage {
            Storage::Dir(dir) => recovered.read(dir, options.clone(), &*self.random)?,
            _ => Tree::default(),
        });
        engine.role.store(Role::Looking);

        let (uplink, wrap_prep) = (Arc::<Uplink>::default(), self.wrap_prep.take());
        let prep = LeaderPrep::start(&engine, |prep| stage(prep, wrap_prep, "prep", false));
        let prep = prep.map_err(Error::ServerFailed)?;
        let observer = ObserverProcessor::new(engine.clone(), uplink.clone());
        let core = vec![
            stage(observer, self.cluster.wrap_observer.take(), "observer", false),
            stage(CommitProcessor::default(), self.cluster.wrap_commit.take(), "commit", false),
        ];
        let chain = self.start_chain(engine, core, false)?;
        let (mut server, prep_gauge) =
            (Server::new(chain.clone(), recovered.store()), prep.gauge());
        let member =
            Handle::start(Parts { settings, options, recovered, chain, uplink, prep }, hosting)?;
        server
            .gauges
            .member
            .get_or_init(|| MemberGauges { view: member.view(), prep: Box::new(prep_gauge) });
        server.member = Some(member);
        Ok(server)
    }

    fn bind_links(&self, cluster: &Cluster, own: &Member) -> Result<Links, StartError> {
        const BACKLOG: i32 = 512;
        let (address, security) = cluster.port(own).map_err(StartError::Settings)?;
        let socket =
            net::bind(address, BACKLOG).map_err(|cause| StartError::Listen { address, cause })?;
        Ok(Links::new(Port { socket, security }, cluster.may_leave_host(), &self.settings.limits)?)
    }
}

impl Server {
    /// Waits until a member has a leader and has caught up. A standalone server always has.
    ///
    /// [`connect`](Self::connect) does this too, for as long as the session's timeout.
    pub fn wait_until_serving(&self, timeout: Duration) -> Result<()> {
        self.member.as_ref().map_or(Ok(()), |member| member.wait_until_serving(timeout))
    }

    /// The members, as `/zookeeper/config` lists them.
    pub fn members(&self) -> Vec<Member> {
        self.chain.engine.tree.read().members().0.into_values().collect()
    }

    /// Adds a member or replaces the one with its id, which is how one is promoted or demoted.
    ///
    /// Start the new server first: it catches up without a vote. This needs
    /// [`Cluster::with_reconfig`], and fails with [`Error::NewConfigNoQuorum`] unless most of the
    /// new voters are caught up.
    pub fn put_member(&self, member: &Member) -> Result<()> {
        self.amend_members(vec![member.to_string()], Vec::new())
    }

    /// Removes a member. It can be stopped when this returns; until then it follows without a vote.
    pub fn remove_member(&self, id: u64) -> Result<()> {
        self.amend_members(Vec::new(), vec![id])
    }

    fn amend_members(&self, joining: Vec<String>, leaving: Vec<u64>) -> Result<()> {
        self.connect_as_super()?.reconfig(MembersChange::Amend { joining, leaving })
    }

    /// Has this voter lead, and waits until it does. No write fails meanwhile.
    pub fn transfer_leadership(&self, to: u64) -> Result<()> {
        let is_voter = self.chain.engine.tree.read().members().has_voter(to);
        match &self.member {
            Some(member) if is_voter => member.transfer_leadership(to),
            _ => Err(Error::bad_arguments(path::CONFIG, &format!("no voter has the id {to}"))),
        }
    }
}
