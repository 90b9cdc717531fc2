//! ACLs and quotas.

use zoolet::CreateMode::*;
use zoolet::testing::TestServer;
use zoolet::{Acl, Acls, AddWatchMode, AuthId, Client, Error, Permission};

use crate::Outcome;
use crate::gate::gated_server;

#[test]
fn a_digest_acl_admits_its_user_and_the_super_user_alone() -> Outcome {
    let super_digest = AuthId::digest(b"root:secret").id().to_owned();
    let server =
        TestServer::builder().configure(move |it| it.super_digest(&super_digest)).start()?;
    let (owner, other) = (server.connect()?, server.connect()?);
    assert!(matches!(
        owner.create("/a", "", Persistent.with_acls(Acls::creator_all())),
        Err(Error::InvalidAcl { .. })
    ));
    owner.auth("digest", "owner:pass")?;
    owner.create("/a", "private", Persistent.with_acls(Acls::creator_all()))?;
    assert_eq!(*owner.get_acl("/a")?.0, [Acl::new(Permission::ALL, AuthId::digest(b"owner:pass"))]);

    other.auth("digest", "owner:guess")?;
    let refused = Error::NoAuth { path: "/a".into() };
    assert_eq!(other.get_data("/a").unwrap_err(), refused);
    assert_eq!(other.check_stat("/a").unwrap_err(), refused);
    assert_eq!(other.create("/a/b", "", Persistent).unwrap_err(), refused);
    assert_eq!(server.connect_as_super()?.get_data("/a")?.0, "private");
    other.auth("digest", "root:secret")?;
    assert_eq!(other.get_data("/a")?.0, "private");
    assert_eq!(
        Vec::from_iter(other.list_auth_users()?.into_iter().map(|it| it.scheme)),
        ["digest", "digest", "super"]
    );
    assert!(matches!(other.auth("kerberos", ""), Err(Error::AuthFailed { .. })));
    Ok(())
}

#[test]
fn a_write_behind_a_set_acl_is_judged_by_the_new_acl() -> Outcome {
    let (server, gate) = gated_server();
    let zk = server.connect()?;
    zk.create("/a", "", Persistent)?;
    gate.close();
    let locked = zk.pipeline().set_acl("/a", Acls::anyone_read(), None);
    let late = zk.pipeline().set_data("/a", "x", None);
    gate.admit(None);
    assert_eq!(locked.wait()?.aversion, 1);
    assert!(matches!(late.wait(), Err(Error::NoAuth { .. })));
    Ok(())
}

#[test]
fn events_need_read_permission() -> Outcome {
    let server = TestServer::new();
    let (owner, other) = (server.connect()?, server.connect()?);
    owner.auth("digest", "owner:pass")?;
    let mut lasting = other.watch("/", AddWatchMode::PersistentRecursive)?;
    let (_, once) = other.check_and_watch_stat("/secret")?;
    owner.create("/secret", "", Persistent.with_acls(Acls::creator_all()))?;
    owner.create("/open", "", Persistent)?;
    assert_eq!(lasting.changed()?.path, "/open");
    assert_eq!(once.changed(), Err(Error::NoAuth { path: "/secret".into() }));
    Ok(())
}

fn set_quota(
    zk: &Client,
    path: &str,
    limits: &str,
) -> Vec<zoolet::Pending<(zoolet::Stat, zoolet::CreateSequence)>> {
    [("", ""), ("/zookeeper_limits", limits), ("/zookeeper_stats", "")]
        .map(|(name, data)| {
            zk.pipeline().create(&format!("/zookeeper/quota{path}{name}"), data, Persistent)
        })
        .into()
}

#[test]
fn a_hard_quota_counts_writes_that_are_still_in_flight() -> Outcome {
    let (server, gate) = gated_server();
    let zk = server.connect()?;
    zk.create("/q", "12", Persistent)?;
    gate.close();
    let create =
        |name: &str, data: &str| zk.pipeline().create(&format!("/q/{name}"), data, Persistent);
    let mut allowed = vec![create("a", "345")];
    allowed.extend(set_quota(&zk, "/q", "count=-1,bytes=-1=;byteHardLimit=6;countHardLimit=3"));
    let too_big = create("b", "67");
    let mut multi = zk.new_multi_writer();
    multi.add_create("/q/b", "", Persistent)?;
    multi.add_create("/q/c", "", Persistent)?;
    let too_many = multi.submit();
    allowed.push(create("b", "6"));
    gate.admit(None);

    allowed.into_iter().try_for_each(|pending| pending.wait().map(drop))?;
    let exceeded = Error::QuotaExceeded { path: "/q".into() };
    assert_eq!(too_big.wait().unwrap_err(), exceeded);
    assert_eq!(
        too_many.wait().unwrap_err(),
        Error::Multi { index: 1, cause: exceeded.clone().into() }
    );
    assert_eq!(zk.get_data("/zookeeper/quota/q/zookeeper_stats")?.0, "count=3,bytes=6");

    let server = server.restart()?;
    let zk = server.connect()?;
    assert_eq!(zk.create("/q/c", "", Persistent).unwrap_err(), exceeded);
    zk.delete("/zookeeper/quota/q/zookeeper_limits", None)?;
    zk.create("/q/c", "", Persistent)?;
    Ok(())
}
