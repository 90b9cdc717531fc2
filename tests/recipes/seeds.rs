//! Each recipe under lost requests and replies, delays, disconnects, expiries and cancelled waits.
//!
//! Besides what each test asserts, no actor may be left waiting, and no node or watch left behind.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};
use std::time::Duration;

use futures_lite::future::{or, yield_now};
use zoolet::recipes::{
    Barrier, Cache, Candidate, Counter, DoubleBarrier, Election, Group, Guard, Leadership, Lock,
    Queue, RwLock, Semaphore, Tenure,
};
use zoolet::{CreateMode, Error};

use crate::now;
use crate::world::{ACTORS, World, for_each_seed};

/// Everything of one kind that the actors still have.
struct Living<T>(RefCell<Vec<Weak<T>>>);

impl<T> Living<T> {
    fn new() -> Self {
        Self(RefCell::default())
    }

    fn add(&self, value: T) -> Rc<T> {
        let value = Rc::new(value);
        self.0.borrow_mut().push(Rc::downgrade(&value));
        value
    }

    fn count(&self, counts: impl Fn(&T) -> bool) -> usize {
        self.0.borrow().iter().filter_map(Weak::upgrade).filter(|it| counts(it)).count()
    }
}

/// Even a guard that is in doubt must not have a rival.
fn stands(guard: &Guard) -> bool {
    guard.tenure() != Tenure::Lost
}

async fn hold_and_let_go(world: &World, guard: Rc<Guard>) {
    world.pause().await;
    if !guard.is_held() {
        world.risk(guard.regained()).await;
    }
    if world.below(2) == 0 {
        world.risk(Rc::into_inner(guard).unwrap().release()).await;
    }
}

/// Repeats `round` until the storm is over, and once after it.
async fn repeat(world: &World, round: impl AsyncFn()) {
    while !world.is_calm() {
        round().await;
        yield_now().await;
    }
    round().await;
}

#[test]
fn a_lock_has_one_holder_and_rising_tokens() {
    for_each_seed(|world| {
        let (holders, last_token) = (Living::new(), Cell::new(0));
        let round = async |actor| {
            let lock = Lock::new(&world.client(actor), "/a/lock");
            let guard = match world.below(4) {
                0 => world.risk(lock.try_acquire()).await.flatten(),
                _ => world.risk(lock.acquire()).await,
            };
            let Some(guard) = guard.filter(stands) else { return };
            assert!(last_token.replace(guard.token()) < guard.token());
            let guard = holders.add(guard);
            assert_eq!(holders.count(stands), 1);
            hold_and_let_go(world, guard).await;
        };
        world.run(async |actor| repeat(world, async || round(actor).await).await);
    });
}

#[test]
fn a_writer_is_alone() {
    let most_readers = Cell::new(0);
    for_each_seed(|world| {
        let (readers, writers) = (Living::new(), Living::new());
        let round = async |actor| {
            let lock = RwLock::new(&world.client(actor), "/lock");
            let (side, guard) = match world.below(7) {
                0 => (&writers, world.risk(lock.try_write()).await.flatten()),
                1 => (&readers, world.risk(lock.try_read()).await.flatten()),
                2 | 3 => (&writers, world.risk(lock.write()).await),
                _ => (&readers, world.risk(lock.read()).await),
            };
            let Some(guard) = guard.map(|guard| side.add(guard)) else { return };
            let counts = (readers.count(stands), writers.count(stands));
            assert!(matches!(counts, (_, 0) | (0, 1)), "{counts:?}");
            most_readers.update(|most| most.max(counts.0));
            hold_and_let_go(world, guard).await;
        };
        world.run(async |actor| repeat(world, async || round(actor).await).await);
    });
    assert!(most_readers.get() > 1);
}

#[test]
fn a_semaphore_keeps_to_its_permits() {
    let most = Cell::new(0);
    for_each_seed(|world| {
        let holders = Living::new();
        let round = async |actor| {
            let semaphore = Semaphore::new(&world.client(actor), "/slots", 2);
            let Some(permit) = world.risk(semaphore.acquire()).await else { return };
            let permit = holders.add(permit);
            most.update(|most| most.max(holders.count(stands)));
            assert!(most.get() <= 2);
            hold_and_let_go(world, permit).await;
        };
        world.run(async |actor| repeat(world, async || round(actor).await).await);
    });
    assert_eq!(most.get(), 2);
}

#[test]
fn an_election_has_one_leader_and_reaches_everyone() {
    for_each_seed(|world| {
        let (candidates, last_token) = (Living::new(), Cell::new(0));
        let round = async |actor| {
            let election = Election::new(&world.client(actor), "/election");
            let Some(candidate) = world.risk(election.join([actor as u8])).await else { return };
            let candidate = candidates.add(candidate);
            let Some(token) = world.risk(candidate.elected()).await else { return };
            if candidate.is_leader() {
                assert!(last_token.replace(token) < token);
            }
            let leader = world.risk(election.leader()).await;
            if let Some(leader) = leader.filter(|_| candidate.is_leader()) {
                assert_eq!(leader.unwrap(), [actor as u8]);
            }
            world.pause().await;
            assert!(
                candidates.count(|it: &Candidate| it.leadership() != Leadership::Follower) <= 1
            );
        };
        world.run(async |actor| repeat(world, async || round(actor).await).await);
    });
}

#[test]
fn a_barrier_is_passed_only_once_it_has_been_opened() {
    for_each_seed(|world| {
        let (shut, opening) = (Cell::new(0), Cell::new(0));
        let barrier = |actor, round| Barrier::new(&world.client(actor), &format!("/gate/{round}"));
        let keep = async || {
            let round = shut.get() + 1;
            while world.risk(barrier(0, round).shut()).await.is_none() {}
            shut.set(round);
            world.pause().await;
            opening.set(round);
            while world.risk(barrier(0, round).open()).await.is_none() {}
        };
        let pass = async |actor| {
            let round = shut.get();
            if world.risk(barrier(actor, round).pass()).await.is_some() {
                assert!(opening.get() >= round);
            }
        };
        world.run(async |actor| match actor {
            0 => repeat(world, keep).await,
            _ => repeat(world, async || pass(actor).await).await,
        });
        assert_eq!(world.server.print_tree(), "/gate\n");
    });
}

#[test]
fn a_double_barrier_lets_rounds_in_and_out_together() {
    const PARTIES: usize = 3;
    for_each_seed(|world| {
        let (inside, sizes) = (Living::new(), RefCell::new(BTreeMap::<_, usize>::new()));
        let arrivals = Cell::new(0);
        let round = async |actor| {
            let client = world.client(actor);
            arrivals.update(|count| count + 1);
            let party = world.risk(DoubleBarrier::new(&client, "/step", PARTIES).enter()).await;
            let Some(party) = party else { return false };
            let round = party.round();
            *sizes.borrow_mut().entry(round).or_default() += 1;
            assert!(sizes.borrow()[&round] <= PARTIES, "a round has too many");
            assert!(sizes.borrow().len() * PARTIES <= arrivals.get(), "a round has too few");
            let presence = inside.add((round, client));
            world.pause().await;
            drop(presence);
            if world.risk(party.leave()).await.is_some() {
                assert_eq!(inside.count(|it| it.0 == round && !it.1.state().is_terminated()), 0);
            }
            true
        };
        // Those left waiting at the end have no partners, so they go home once all have had a turn.
        let (served, home) = (RefCell::new(BTreeSet::new()), event_listener::Event::new());
        world.run(async |actor| {
            let work = async {
                while served.borrow().len() < ACTORS {
                    if round(actor).await && world.is_calm() {
                        served.borrow_mut().insert(actor);
                    }
                    yield_now().await;
                }
                home.notify(usize::MAX);
            };
            or(home.listen(), work).await;
        });
    });
}

#[test]
fn a_counter_applies_each_change_once() {
    for_each_seed(|world| {
        let (sure, unsure) = (RefCell::new(BTreeSet::new()), Cell::new(0));
        let round = async |actor| {
            let counter = Counter::new(&world.client(actor), "/a/counter");
            match world.risk(counter.add(1)).await {
                Some(value) => assert!(sure.borrow_mut().insert(value), "{value} was given twice"),
                None => unsure.update(|count| count + 1),
            }
        };
        world.run(async |actor| repeat(world, async || round(actor).await).await);
        let total = now(Counter::new(&world.client(0), "/a/counter").get()).unwrap();
        let sure = sure.borrow().len() as i64;
        assert!((sure..=sure + unsure.get()).contains(&total), "{total} from {sure} + {unsure:?}");
    });
}

#[test]
fn a_queue_neither_loses_nor_repeats_an_item() {
    for_each_seed(|world| {
        let [put, completed, maybe_completed] = [(); 3].map(|()| RefCell::new(BTreeSet::new()));
        let (next, claims, nodes) = (Cell::new(0), Living::new(), RefCell::new(BTreeMap::new()));
        let queue = |actor| Queue::new(&world.client(actor), "/queue");
        let produce = async |actor| {
            let id = next.replace(next.get() + 1).to_string().into_bytes();
            if world.risk(queue(actor).put(&id)).await.is_some() {
                put.borrow_mut().insert(id);
            }
        };
        let consume = async |actor| {
            let (client, take) = (world.client(actor), queue(actor).take());
            let item = match world.below(2) {
                0 => take.timeout(Duration::from_secs(5)).await.ok(),
                _ => {
                    drop(take);
                    world.risk(queue(actor).try_take()).await.flatten()
                }
            };
            let Some(item) = item.filter(|_| !client.state().is_terminated()) else { return };
            let id = item.data().to_vec();
            assert!(!completed.borrow().contains(&id), "a completed item came back");
            let first_node = nodes.borrow_mut().insert(id.clone(), item.path().to_owned());
            assert!(first_node.is_none_or(|it| it == item.path()), "an item was put twice");
            let claim = claims.add((id.clone(), client));
            assert_eq!(claims.count(|it| it.0 == id && !it.1.state().is_terminated()), 1);
            world.pause().await;
            drop(claim);
            if world.below(4) > 0 || world.is_calm() {
                let is_sure = world.risk(item.complete()).await.is_some();
                if is_sure { &completed } else { &maybe_completed }.borrow_mut().insert(id);
            }
        };
        world.run(async |actor| match actor {
            0 => repeat(world, async || produce(actor).await).await,
            _ => repeat(world, async || consume(actor).await).await,
        });
        while let Some(item) = now(queue(0).try_take()).unwrap() {
            assert!(completed.borrow_mut().insert(item.data().to_vec()));
            now(item.complete()).unwrap();
        }
        assert!(put.take().is_subset(&(&completed.take() | &maybe_completed.take())));
        assert_eq!(world.server.print_tree(), "/queue\n/queue/items\n");
    });
}

#[test]
fn a_group_shows_exactly_its_members() {
    for_each_seed(|world| {
        let (kept, watchers) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
        let round = async |actor| {
            let client = world.client(actor);
            let group = Group::new(&client, "/group");
            if world.below(4) == 0 {
                let watcher = world.risk(group.watch()).await;
                watchers.borrow_mut().extend(watcher.map(|watcher| (client, watcher)));
            }
            let Some(guard) = world.risk(group.join([actor as u8])).await else { return };
            world.pause().await;
            if world.below(4) == 0 || world.is_calm() {
                kept.borrow_mut().push(guard);
            }
        };
        world.run(async |actor| repeat(world, async || round(actor).await).await);
        let mut kept = kept.take();
        kept.retain(Guard::is_held);
        kept.sort_by_key(Guard::token);
        let members = now(Group::new(&world.client(0), "/group").members()).unwrap();
        assert!(members.iter().map(|it| &*it.path).eq(kept.iter().map(Guard::path)));
        for (client, watcher) in watchers.take() {
            assert!(client.state().is_terminated() || watcher.members() == members);
        }
    });
}

#[test]
fn a_cache_ends_up_equal_to_the_tree() {
    for_each_seed(|world| {
        let caches = RefCell::new(Vec::new());
        let write = async |actor| {
            let steps = (0..world.below(4)).map(|_| ["/a", "/b"][world.below(2)]);
            let (client, path) = (world.client(actor), format!("/top{}", String::from_iter(steps)));
            let (zk, data) = (client.pipeline(), world.below(1000).to_string());
            let _: Result<(), Error> = match world.below(6) {
                0 => zk.delete_all(&path).await,
                1 | 2 => zk.set_data(&path, data, None).await.map(drop),
                _ => zk.mkdir(&path, CreateMode::Persistent).await,
            };
        };
        let load = async |actor| {
            let cache = world.risk(Cache::load(&world.client(actor), "/top")).await;
            caches.borrow_mut().extend(cache.filter(|_| world.below(4) == 0 || world.is_calm()));
            world.pause().await;
        };
        world.run(async |actor| match actor {
            0 => repeat(world, async || load(actor).await).await,
            _ => repeat(world, async || write(actor).await).await,
        });
        for cache in caches.take().into_iter().filter(Cache::is_live) {
            let line = |(path, (data, _)): (String, (zoolet::Data, _))| match data.is_empty() {
                true => format!("{path}\n"),
                false => format!("{path} = {}\n", data.escape_ascii()),
            };
            let text = String::from_iter(cache.snapshot().into_iter().map(line));
            assert_eq!(text, world.server.print_tree());
        }
    });
}
