//! The keys of zoo.cfg that say who may connect, and what they may do.

use super::jaas::Jaas;
use super::properties::{Properties, Result, read_text, unreadable};
use crate::hooks::AuditLog;
use crate::model::AuthId;
use crate::processor::Stage;
use crate::server::ServerBuilder;

const JAAS_KEY: &str = "java.security.auth.login.config";

pub(super) fn security(file: &mut Properties, builder: ServerBuilder) -> Result<ServerBuilder> {
    file.refuse_flag("allowSaslFailedClients", "sessions for clients whose SASL login fails")?;
    let builder = match file.flag("audit.enable")? {
        Some(true) => builder.commit_hook(Stage::threaded(AuditLog::traced())),
        _ => builder,
    };
    file.refuse("ensembleAuthName", "the `ensemble` scheme")?;
    let checks_acls = !file.waiver("skipACL", "yes")?;
    let builder = digest(file, builder.check_acls(checks_acls))?;
    let (builder, requires_sasl) = required_schemes(file, builder)?;
    let needs_users = names_sasl_provider(file)? | requires_sasl;
    let mut builder = sasl(file, builder, needs_users)?;
    let supers = file
        .keys_under("superUser.")
        .into_iter()
        .map(|key| (key, "sasl"))
        .chain([("superUser".into(), "sasl")])
        .chain([("X509AuthenticationProvider.superUser".into(), "x509")]);
    for (key, scheme) in supers {
        if let Some(id) = file.text(&key)? {
            builder = builder.super_user(AuthId::new(scheme, id));
        }
    }
    Ok(builder)
}

fn digest(file: &mut Properties, builder: ServerBuilder) -> Result<ServerBuilder> {
    let key = "DigestAuthenticationProvider.enabled";
    if file.flag(key)? == Some(false) {
        return Err(file.unsupported(key, "a server without the `digest` scheme"));
    }
    let key = "DigestAuthenticationProvider.digestAlg";
    if file.text(key)?.is_some_and(|name| !matches!(&*name.to_uppercase(), "SHA1" | "SHA-1")) {
        return Err(file.unsupported(key, "another digest than SHA-1"));
    }
    let key = "DigestAuthenticationProvider.superDigest";
    match file.text(key)? {
        Some(id) if id.split_once(':').is_none_or(|(_, hash)| hash.len() != 28) => {
            Err(file.bad(key, "<not shown>", "`user:` and the base64 of a SHA-1 digest"))
        }
        Some(id) => Ok(builder.super_digest(id)),
        None => Ok(builder),
    }
}

/// Also tells whether `sasl` is among them.
fn required_schemes(
    file: &mut Properties,
    builder: ServerBuilder,
) -> Result<(ServerBuilder, bool)> {
    let key = "enforce.auth.schemes";
    let (is_enforced, listed) = (file.flag("enforce.auth.enabled")?, file.list(key)?);
    let schemes = if file.flag("sessionRequireClientSASLAuth")? == Some(true) {
        vec!["sasl".into()]
    } else if is_enforced == Some(true) {
        listed
            .filter(|schemes| !schemes.is_empty())
            .ok_or_else(|| file.missing(key, "`enforce.auth.enabled` needs it"))?
    } else {
        Vec::new()
    };
    let is_known = |scheme: &str| matches!(scheme, "digest" | "ip" | "sasl" | "x509");
    if let Some(scheme) = schemes.iter().find(|scheme| !is_known(scheme)) {
        return Err(file.unsupported(key, format_args!("the scheme {scheme:?}")));
    }
    if file.text("requireClientAuthScheme")?.is_some() && schemes.is_empty() {
        tracing::warn!(
            key = "requireClientAuthScheme",
            "the key has no effect, as in ZooKeeper; \
             set `sessionRequireClientSASLAuth=true` to turn other clients away"
        );
    }
    let has_sasl = schemes.iter().any(|scheme| scheme == "sasl");
    Ok((builder.require_auth(schemes), has_sasl))
}

fn names_sasl_provider(file: &mut Properties) -> Result<bool> {
    let mut has_sasl = false;
    for key in file.keys_under("authProvider.") {
        let class = file.text(&key)?.unwrap_or_default();
        let name = class.strip_prefix("org.apache.zookeeper.server.auth.");
        match name.and_then(|name| name.strip_suffix("AuthenticationProvider")) {
            Some("SASL") => has_sasl = true,
            Some("Digest" | "IP" | "X509") => {}
            _ => return Err(file.unsupported(&key, format_args!("the Java class {class:?}"))),
        }
    }
    Ok(has_sasl)
}

fn sasl(file: &mut Properties, builder: ServerBuilder, is_needed: bool) -> Result<ServerBuilder> {
    let section = file.text("sasl.serverconfig")?.unwrap_or("Server".into());
    let super_password = file.text("SASLAuthenticationProvider.superPassword")?;
    let Some(path) = file.file(JAAS_KEY)? else {
        let reason = "SASL needs users, so name the JAAS file that the JVM was given";
        return if is_needed { Err(file.missing(JAAS_KEY, reason)) } else { Ok(builder) };
    };
    let jaas = Jaas::parse(&read_text(&path)?).map_err(|error| unreadable(&path, error))?;
    let mut users = Vec::new();
    for module in jaas.section(&section) {
        if module.class.contains("Krb5") {
            return Err(file.unsupported(JAAS_KEY, "Kerberos"));
        }
        for (option, password) in &module.options {
            let Some(user) = option.strip_prefix("user_") else { continue };
            if password.contains("${") {
                return Err(unreadable(&path, format_args!("{option:?} uses a Java property")));
            }
            users.push((user, password));
        }
    }
    users.extend(super_password.iter().map(|password| ("super", password)));
    if users.is_empty() && (is_needed || jaas.section(&section).next().is_some()) {
        let problem = format_args!("it has no section {section:?} with a `user_NAME` option");
        return Err(unreadable(&path, problem));
    }
    Ok(users.into_iter().fold(builder, |builder, (user, secret)| builder.sasl_user(user, secret)))
}
