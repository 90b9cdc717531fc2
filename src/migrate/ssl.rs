//! The `ssl.*` keys of zoo.cfg, and their twins under `ssl.quorum.*`.

use super::properties::{Properties, Result, read_text};
use crate::net::tls::{ClientAuth, Tls, TlsStore};

/// Takes every key under `prefix`, which ends with a dot. `None` if they name no key store.
pub(super) fn read_tls(file: &mut Properties, prefix: &str) -> Result<Option<Tls>> {
    let key = |name: &str| format!("{prefix}{name}");
    file.refuse_flag(&key("crl"), "checks of revocation lists")?;
    file.refuse_flag(&key("ocsp"), "OCSP checks")?;
    file.refuse(&key("context.supplier.class"), "a Java class")?;
    file.refuse_flag(&key("clientHostnameVerification"), "a check of clients' host names")?;
    file.ignore([key("handshakeDetectionTimeoutMillis"), key("sslProvider")]);

    let key_store = read_store(file, &key("keyStore"))?;
    let trust_store = read_store(file, &key("trustStore"))?;
    let client_auth =
        file.value(&key("clientAuth"), "none, want or need", |value| {
            match &*value.to_lowercase() {
                "none" => Some(ClientAuth::None),
                "want" => Some(ClientAuth::Want),
                "need" | "" => Some(ClientAuth::Need),
                _ => None,
            }
        })?;
    let checks_host_names = file.flag(&key("hostnameVerification"))?;
    // In Java this picks an implementation, and `enabledProtocols` what it may speak.
    file.ignore([key("protocol")]);
    let protocols = file.list(&key("enabledProtocols"))?;
    let cipher_suites = file.list(&key("ciphersuites"))?;
    Ok(key_store.map(|key_store| {
        let mut tls = Tls::new(key_store)
            .with_client_auth(client_auth.unwrap_or_default())
            .with_host_name_check(checks_host_names.unwrap_or(true));
        if let Some(store) = trust_store {
            tls = tls.with_trust_store(store);
        }
        if let Some(names) = protocols {
            tls = tls.with_protocols(names);
        }
        if let Some(names) = cipher_suites {
            tls = tls.with_cipher_suites(names);
        }
        tls
    }))
}

fn read_store(file: &mut Properties, store: &str) -> Result<Option<TlsStore>> {
    let key = |name: &str| format!("{store}.{name}");
    // A store's content tells its format.
    file.ignore([key("type")]);
    let mut password = file.text(&key("password"))?.unwrap_or_default();
    if let Some(path) = file.file(&key("passwordPath"))? {
        password = read_text(&path)?.lines().next().unwrap_or_default().into();
    }
    Ok(file.file(&key("location"))?.map(|path| TlsStore::new(path).with_password(password)))
}
