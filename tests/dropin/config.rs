//! zoo.cfg and JAAS files.

use std::path::Path;

use zoolet::migrate::{ConfigError, read_config};
use zoolet::{Acls, AuthId, CreateMode, ServerBuilder};

use crate::support::process::{Product, ServerProcess};
use crate::{TestResult, ask, assert_says};

const JAAS: &str = "java.security.auth.login.config";

/// A working file with these lines added.
pub(crate) fn read(home: &Path, lines: &str) -> Result<ServerBuilder, ConfigError> {
    let base = "clientPort=0\nclientPortAddress=127.0.0.1\n4lw.commands.whitelist=*";
    let data = home.join("data").display().to_string().replace('\\', "/");
    std::fs::write(home.join("zoo.cfg"), format!("dataDir={data}\n{base}\n{lines}\n")).unwrap();
    read_config(home.join("zoo.cfg"))
}

/// The line that names a JAAS file with this text.
pub(crate) fn jaas(home: &Path, text: &str) -> String {
    std::fs::write(home.join("jaas.conf"), text).unwrap();
    format!("{JAAS}={}", home.join("jaas.conf").display()).replace('\\', "/")
}

#[test]
fn the_way_a_file_was_typed_makes_no_difference() -> TestResult {
    let home = tempfile::tempdir()?;
    let data = home.path().join("data").display().to_string().replace('\\', "/");
    let clean = format!(
        "tickTime=500\ndataDir={data}\nclientPort=0\nclientPortAddress=127.0.0.1\n\
         maxClientCnxns=7\n4lw.commands.whitelist=ruok,conf\n"
    );
    let forms = [
        clean.clone().into_bytes(),
        clean.replace('\n', "\r\n").into(),
        format!("\u{feff}{clean}").into(),
        format!("# größe 大小\n! too\n{clean}").into(),
        format!("# It was in C:\\users\\zk\\\n{clean}").into(),
        [b"# gr\xf6\xdfe\n", clean.as_bytes()].concat(),
        clean.replace('=', " = ").replace('\n', " \t\n  ").replace(',', " , ").into(),
        clean.replace('=', ": ").into(),
        clean.replace('=', " ").replace(',', ",\\\n   ").trim_end().into(),
        clean.replace("4lw", "zookeeper.4lw").into(),
        clean.replace("4lw", "-Dzookeeper.4lw").into(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for form in forms {
        std::fs::write(home.path().join("zoo.cfg"), &form)?;
        let server = read_config(home.path().join("zoo.cfg"))?.start()?;
        let timing =
            "tickTime=500\nmaxClientCnxns=7\nminSessionTimeout=1000\nmaxSessionTimeout=10000\n";
        assert_says(ask(&server, "conf"), &[timing, &format!("dataDir={data}\n")]);
    }
    Ok(())
}

#[test]
fn a_bad_value_is_named_with_what_is_expected() -> TestResult {
    let home = tempfile::tempdir()?;
    for (line, parts) in [
        ("tickTime=2s", ["`tickTime`", "\"2s\"", "whole number"]),
        ("clientPort=2181 # usual", ["`clientPort`", "2181 # usual", "65535"]),
        ("minSessionTimeout=99999", ["`minSessionTimeout`", "99999", "at most"]),
        ("dataLogDir=C:\\users", ["zoo.cfg", "line 5", "backslash"]),
        ("enforceQuota=maybe", ["`enforceQuota`", "maybe", "true or false"]),
        ("jute.maxbuffer=4M", ["`jute.maxbuffer`", "4M", "bytes"]),
        ("ssl.clientAuth=yes", ["`ssl.clientAuth`", "yes", "none, want or need"]),
        ("secureClientPort=0", ["`ssl.keyStore.location`", "missing", "secureClientPort"]),
        (
            "secureClientPortAddress=127.0.0.1\nsecureclientport=0",
            ["`secureClientPort`", "missing", "letter case"],
        ),
        ("secureClientPortAddress=127.0.0.1", ["`secureClientPort`", "missing", "address"]),
    ] {
        assert_says(read(home.path(), line).unwrap_err(), &parts);
    }
    assert_says(format!("{:?}", read(home.path(), "jute.maxbuffer=0xfff")?), &["bytes: 4095"]);
    Ok(())
}

#[test]
fn comments_in_a_jaas_file_are_javas() -> TestResult {
    let home = tempfile::tempdir()?;
    let read = |text| read(home.path(), &jaas(home.path(), text));
    read("// users\rServer { M required user_ann=a; };").map(drop)?;
    assert_says(read("\n# users\nServer {};").unwrap_err(), &["line 2", "`//`"]);
    Ok(())
}

#[test]
fn a_safeguard_is_given_up_only_by_the_word_that_zookeeper_obeys() -> TestResult {
    let home = tempfile::tempdir()?;
    for line in ["forceSync=false", "forceSync=NO", "skipACL=true", "skipACL=Yes"] {
        assert_says(read(home.path(), line).unwrap_err(), &["yes or no"]);
    }
    for (lines, is_safe) in
        [("", true), ("forceSync=true\nskipACL=false", true), ("forceSync=no\nskipACL=yes", false)]
    {
        let home = tempfile::tempdir()?;
        let builder = read(home.path(), lines)?;
        assert_says(format!("{builder:?}"), &[&format!("fsync: {is_safe}")]);
        let server = builder.start()?;
        let zk = server.connect()?;
        zk.create("/a", "", CreateMode::Persistent.with_acls(Acls::anyone_read()))?;
        assert_eq!(zk.set_data("/a", "", None).is_err(), is_safe);
    }
    Ok(())
}

#[test]
fn security_that_is_lacking_stops_the_start() -> TestResult {
    let home = tempfile::tempdir()?;
    let kerberos = "Server { com.sun.security.auth.module.Krb5LoginModule required; };";
    for line in [
        "authProvider.1=com.example.Provider",
        "DigestAuthenticationProvider.digestAlg=SHA3-256",
        "DigestAuthenticationProvider.enabled=false",
        "ssl.crl=true",
        "ssl.ocsp=true",
        "ssl.authProvider=mine",
        "admin.forceHttps=true",
        "client.portUnification=true",
        "enforce.auth.enabled=true\nenforce.auth.schemes=sasl,mine",
        &jaas(home.path(), kerberos),
    ] {
        assert!(matches!(read(home.path(), line), Err(ConfigError::Unsupported { .. })), "{line}");
    }
    let provider = "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider";
    for line in [provider, "sessionRequireClientSASLAuth=true"] {
        assert_says(read(home.path(), line).unwrap_err(), &[JAAS, "missing"]);
    }
    let builder = read(home.path(), "enforce.auth.enabled=true\nenforce.auth.schemes=x509")?;
    assert_says(builder.start().unwrap_err(), &["x509", "not set up"]);
    Ok(())
}

#[test]
fn an_unknown_key_is_logged_with_the_nearest_and_an_inert_one_is_not() -> TestResult {
    let lines = [("tickTme", "1"), ("serverCnxnFactory", "netty"), ("electionAlg", "3")];
    let lines = [&lines[..], &[("4lw.commands.whitelist", "ruok mntr")]].concat();
    let output = ServerProcess::standalone(Product::Zoolet, &lines)?.output()?;
    assert_says(&output, &["item=\"ruok mntr\""]);
    assert_says(&output, &["key=\"tickTme\" nearest=\"tickTime\""]);
    assert_eq!(output.matches("unknown key").count(), 1, "{output}");
    Ok(())
}

#[test]
fn secrets_are_never_shown() -> TestResult {
    let home = tempfile::tempdir()?;
    let digest = AuthId::digest(b"super:hunter2");
    let lines = format!(
        "{}\nDigestAuthenticationProvider.superDigest={}\nssl.keyStore.password=hunter2",
        jaas(home.path(), "Server { M required user_ann=\"hunter2\"; };"),
        digest.id()
    );
    let builder = read(home.path(), &lines)?;
    let mut shown = format!("{builder:?}");
    let server = builder.start()?;
    shown.extend([format!("{server:?}"), ask(&server, "conf"), ask(&server, "envi")]);
    for text in ["Server { M required user_ann \"hunter2\"; };", "Server {\nM hunter2"] {
        let error = read(home.path(), &jaas(home.path(), text)).unwrap_err();
        assert_says(&error, &["jaas.conf", &format!("line {}", text.lines().count())]);
        shown += &format!("{error:?}");
    }
    let plain = "DigestAuthenticationProvider.superDigest=super:hunter2";
    shown += &format!("{:?}", read(home.path(), plain).unwrap_err());
    assert!(!shown.contains("hunter2") && !shown.contains(digest.id()), "{shown}");
    Ok(())
}
