//! SASL, required authentication, and embedders' schemes.

use std::net::IpAddr;

use zookeeper_client as zk;
use zoolet::{Acl, Acls, AuthId, AuthScheme, CreateMode, Error, Permission, Server};

use crate::support::wire::{Connection, Request};
use crate::{TestResult, assert_says, config, listening};

const AUTH_FAILED: i32 = -115;
const AUTH_REQUIRED: i32 = -124;

async fn log_in(server: &Server, user: &str, password: &str) -> Result<zk::Client, zk::Error> {
    let sasl = zk::SaslOptions::digest_md5(user.to_owned(), password.to_owned());
    let connector = zk::Client::connector().with_sasl(sasl).with_fail_eagerly();
    connector.connect(&server.local_addr().unwrap().to_string()).await
}

#[tokio::test]
async fn users_from_a_jaas_file_log_in_and_own_their_nodes() -> TestResult {
    let home = tempfile::tempdir()?;
    let text = "\u{feff}/* users */ Client { M required user_eve=\"e\"; };\r\n\
        Server { // größe\r\n org.apache.zookeeper.server.auth.DigestLoginModule required\r\n\
        user_ann = \"a\\\"//;é\" user_bob=plain user_root=\"r\";\r\n};";
    let jaas = config::jaas(home.path(), text);
    let lines = format!("{jaas}\nsuperUser=root\nsessionRequireClientSASLAuth=true");
    let server = config::read(home.path(), &lines)?.start()?;

    let ann = log_in(&server, "ann", "a\"//;é").await?;
    ann.create("/ann", b"", &zk::CreateMode::Persistent.with_acls(zk::Acls::creator_all())).await?;
    let acls = ann.get_acl("/ann").await?.0;
    assert_eq!((acls[0].scheme(), acls[0].id()), ("sasl", "ann"));
    let bob = log_in(&server, "bob", "plain").await?;
    assert_eq!(bob.get_data("/ann").await.unwrap_err(), zk::Error::NoAuth);
    log_in(&server, "root", "r").await?.get_data("/ann").await?;
    for (user, password) in [("ann", "wrong"), ("eve", "e"), ("nobody", "")] {
        assert_eq!(log_in(&server, user, password).await.unwrap_err(), zk::Error::AuthFailed);
    }
    Ok(())
}

#[test]
fn required_authentication_turns_others_away_before_anything_is_done() -> TestResult {
    let server = listening().sasl_user("ann", "a").require_auth(["sasl"]).start()?;
    let digest = Request::Auth { scheme: "digest", credentials: b"ann:a" };
    for request in [Request::get("/"), Request::create("/a", b"")] {
        let (mut client, _) = Connection::with_session(server.local_addr().unwrap())?;
        assert_eq!(client.call(digest)?.error, 0);
        client.send(&[request, Request::create("/b", b"")])?;
        assert_eq!(client.reply()?.error, AUTH_REQUIRED);
        assert!(client.is_closed()?);
    }
    assert_eq!(server.connect()?.list_children("/")?, ["zookeeper"]);
    Ok(())
}

struct Tokens(&'static str);

impl AuthScheme for Tokens {
    fn name(&self) -> &str {
        self.0
    }

    fn authenticate(&self, token: &[u8], address: Option<IpAddr>) -> Option<Vec<String>> {
        (token == b"good" && address.is_some()).then(|| vec!["ann".into(), "staff".into()])
    }
}

#[test]
fn an_embedders_scheme_admits_callers_and_matches_acls() -> TestResult {
    let server = listening().auth_scheme(Tokens("token")).require_auth(["token"]).start()?;
    let inside = server.connect()?;
    let create = |path: &str, scheme: &str, id: &str| {
        let acls = Acls::new([Acl::new(Permission::READ, AuthId::new(scheme, id))]);
        inside.create(path, "", CreateMode::Persistent.with_acls(acls))
    };
    create("/staff", "token", "staff")?;
    create("/board", "token", "board")?;
    for (scheme, id) in [("token", ""), ("sasl", "ann"), ("x509", "CN=ann")] {
        assert!(matches!(create("/bad", scheme, id), Err(Error::InvalidAcl { .. })), "{scheme}");
    }

    let (mut client, _) = Connection::with_session(server.local_addr().unwrap())?;
    assert_eq!(client.call(Request::Auth { scheme: "token", credentials: b"good" })?.error, 0);
    assert_eq!(client.call(Request::get("/staff"))?.error, 0);
    assert_eq!(client.call(Request::get("/board"))?.error, -102);
    let refused = client.call(Request::Auth { scheme: "token", credentials: b"bad" })?;
    assert_eq!(refused.error, AUTH_FAILED);
    assert_says(listening().auth_scheme(Tokens("sasl")).start().unwrap_err(), &["already"]);
    Ok(())
}
