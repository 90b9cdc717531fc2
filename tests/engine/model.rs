//! Holds the engine against the simplest tree that could work, with several sessions whose
//! pipelined requests are prepared long before they are applied.

use std::collections::BTreeMap;

use fastrand::Rng;
use zoolet::{Client, CreateMode, Error, MultiWriteResult, Pending, Stat};

use crate::gate::gated_server;

#[derive(Clone, Debug)]
enum Write {
    Create(String, Vec<u8>, CreateMode),
    Set(String, Vec<u8>, Option<i32>),
    Delete(String, Option<i32>),
}

#[derive(Clone, Default)]
struct Model {
    /// Data, stat, and the number of children ever created.
    nodes: BTreeMap<String, (Vec<u8>, Stat, i32)>,
    zxid: i64,
    time: i64,
}

fn parent(path: &str) -> &str {
    &path[..path.rfind('/').unwrap()]
}

impl Model {
    fn node(
        &mut self,
        path: &str,
        version: Option<i32>,
    ) -> Result<&mut (Vec<u8>, Stat, i32), &'static str> {
        let node = self.nodes.get_mut(path).ok_or("NoNode")?;
        if version.is_some_and(|it| it != node.1.version) { Err("BadVersion") } else { Ok(node) }
    }

    fn children_changed(&mut self, child: &str, by: i32) {
        let (_, stat, created) = self.nodes.get_mut(parent(child)).unwrap();
        (stat.pzxid, stat.cversion, stat.num_children) =
            (self.zxid, stat.cversion + 1, stat.num_children + by);
        *created += by.max(0);
    }

    fn write(&mut self, write: &Write, session: i64) -> Result<Option<Stat>, &'static str> {
        let (zxid, time) = (self.zxid, self.time);
        match write {
            Write::Create(path, data, mode) => {
                let (_, above, created) = *self.node(parent(path), None)?;
                let path = if mode.is_sequential() {
                    format!("{path}{created:010}")
                } else {
                    path.clone()
                };
                if self.nodes.contains_key(&path) {
                    return Err("NodeExists");
                } else if above.ephemeral_owner != 0 {
                    return Err("NoChildrenForEphemerals");
                }
                let mut stat = Stat {
                    czxid: zxid,
                    mzxid: zxid,
                    pzxid: zxid,
                    ctime: time,
                    mtime: time,
                    ..Stat::default()
                };
                stat.data_length = data.len() as i32;
                stat.ephemeral_owner =
                    if matches!(mode, CreateMode::Ephemeral | CreateMode::EphemeralSequential) {
                        session
                    } else {
                        0
                    };
                self.children_changed(&path, 1);
                self.nodes.insert(path, (data.clone(), stat, 0));
                Ok(Some(stat))
            }
            Write::Set(path, data, version) => {
                let (old, stat, _) = self.node(path, *version)?;
                (stat.mzxid, stat.mtime, stat.version, stat.data_length) =
                    (zxid, time, stat.version + 1, data.len() as i32);
                *old = data.clone();
                Ok(Some(*stat))
            }
            Write::Delete(path, version) if self.node(path, *version)?.1.num_children > 0 => {
                Err("NotEmpty")
            }
            Write::Delete(path, _) => {
                self.nodes.remove(path);
                self.children_changed(path, -1);
                Ok(None)
            }
        }
    }

    fn transact(
        &mut self,
        writes: &[Write],
        session: i64,
    ) -> Result<Vec<Option<Stat>>, &'static str> {
        self.zxid += 1;
        let mut trial = self.clone();
        let stats =
            writes.iter().map(|write| trial.write(write, session)).collect::<Result<_, _>>()?;
        *self = trial;
        Ok(stats)
    }

    fn close(&mut self, session: i64) {
        let owned = self.nodes.iter().filter(|(_, node)| node.1.ephemeral_owner == session);
        self.transact(&Vec::from_iter(owned.map(|(path, _)| Write::Delete(path.clone(), None))), 0)
            .unwrap();
    }

    fn children(&self, path: &str) -> Vec<String> {
        let children = self.nodes.keys().filter(|child| !child.is_empty() && parent(child) == path);
        children.map(|child| child[path.len() + 1..].into()).collect()
    }
}

fn random_path(random: &mut Rng) -> String {
    (0..random.usize(1..4)).map(|_| ["/a", "/b", "/a0000000002"][random.usize(..3)]).collect()
}

fn random_write(random: &mut Rng) -> Write {
    use CreateMode::*;
    let (path, data) = (random_path(random), vec![random.u8(..); random.usize(..300)]);
    let version = (random.u8(..4) == 0).then(|| random.i32(0..3));
    match random.usize(..10) {
        mode @ ..5 => Write::Create(
            path,
            data,
            [Persistent, Persistent, Persistent, Ephemeral, EphemeralSequential][mode],
        ),
        5..7 => Write::Set(path, data, version),
        _ => Write::Delete(path, version),
    }
}

type Check = Box<dyn FnOnce()>;

fn expect<T: 'static, U: PartialEq + std::fmt::Debug + 'static>(
    pending: Pending<T>,
    view: impl FnOnce(T) -> U + 'static,
    expected: Result<U, &'static str>,
) -> Check {
    let kind = |error: Error| match error {
        Error::Multi { cause, .. } => format!("{cause:?}"),
        error => format!("{error:?}"),
    };
    Box::new(move || {
        let actual = pending
            .wait()
            .map(view)
            .map_err(|error| kind(error).split(' ').next().unwrap().to_owned());
        assert_eq!(actual, expected.map_err(String::from));
    })
}

fn send(zk: &Client, writes: &[Write], expected: Result<Vec<Option<Stat>>, &'static str>) -> Check {
    let mut multi = zk.new_multi_writer();
    match writes {
        [Write::Create(path, data, mode)] => {
            return expect(
                zk.pipeline().create(path, data, *mode),
                |it| vec![Some(it.0)],
                expected,
            );
        }
        [Write::Set(path, data, version)] => {
            return expect(
                zk.pipeline().set_data(path, data, *version),
                |it| vec![Some(it)],
                expected,
            );
        }
        [Write::Delete(path, version)] => {
            return expect(zk.pipeline().delete(path, *version), |()| vec![None], expected);
        }
        _ => {}
    }
    for write in writes {
        match write {
            Write::Create(path, data, mode) => multi.add_create(path, data, *mode).unwrap(),
            Write::Set(path, data, version) => multi.add_set_data(path, data, *version).unwrap(),
            Write::Delete(path, version) => multi.add_delete(path, *version).unwrap(),
        }
    }
    let stat = |result| match result {
        MultiWriteResult::Create { stat, .. } | MultiWriteResult::SetData { stat } => Some(stat),
        _ => None,
    };
    expect(multi.submit(), move |results| results.into_iter().map(stat).collect(), expected)
}

fn read(zk: &Client, model: &mut Model, path: &str) -> [Check; 2] {
    let node = model.node(path, None).map(|(data, stat, _)| (data.clone(), *stat));
    let (children, path) =
        (node.clone().map(|_| model.children(path)), if path.is_empty() { "/" } else { path });
    [
        expect(zk.pipeline().get_data(path), |(data, stat)| (data.into(), stat), node),
        expect(zk.pipeline().list_children(path), |it| it, children),
    ]
}

fn run(seed: u64) {
    let (mut random, (mut server, gate), mut model) =
        (Rng::with_seed(seed), gated_server(), Model::default());
    let (root, _) = server.connect().unwrap().create("/top", "", CreateMode::Persistent).unwrap();
    model.nodes.insert(String::new(), (Vec::new(), root, 0));
    (model.zxid, model.time) = (server.status().zxid, root.ctime);
    for round in 0..12 {
        let clients = [(); 4].map(|()| server.connect().unwrap().chroot("/top").unwrap());
        let (mut open, mut checks) = (Vec::from_iter(&clients), Vec::new());
        model.zxid += clients.len() as i64;
        gate.close();
        for _ in 0..100 {
            let (place, count) =
                (random.usize(..open.len()), [1, 1, 1, 0, 2, 4][random.usize(..6)]);
            let (zk, writes) =
                (open[place], Vec::from_iter((0..count).map(|_| random_write(&mut random))));
            checks.push(send(zk, &writes, model.transact(&writes, zk.session_id().0)));
            // These queue behind the write, and so see the state right after it.
            checks.extend(read(zk, &mut model, &random_path(&mut random)));
            if open.len() > 1 && random.u8(..30) == 0 {
                model.close(open.remove(place).session_id().0);
                checks.push(expect(zk.pipeline().close(), |()| (), Ok(())));
            }
            gate.admit(Some(random.usize(..6)));
        }
        gate.admit(None);
        open.into_iter().for_each(|zk| (zk.close().unwrap(), model.close(zk.session_id().0)).0);
        checks.into_iter().for_each(|check| check());
        server = if round % 4 == 3 { server.crash_and_restart().unwrap() } else { server };
    }
    let zk = server.connect().unwrap().chroot("/top").unwrap();
    for path in Vec::from_iter(model.nodes.keys().cloned()) {
        read(&zk, &mut model, &path).into_iter().for_each(|check| check());
    }
}

#[test]
fn the_engine_does_what_a_simple_model_does() {
    for seed in 0..20 {
        println!("seed {seed}");
        run(seed);
    }
}
