//! The server's side of SASL DIGEST-MD5 (RFC 2831), with authentication alone.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

const REALM: &str = "zk-sasl-md5";
const URI: &str = "zookeeper/zk-sasl-md5";
/// RFC 2831, section 2.1.2.
const LARGEST_RESPONSE_BYTES: usize = 4096;

/// A challenge that awaits its one response.
pub(super) struct Challenge {
    nonce: String,
}

impl Challenge {
    pub(super) fn new(random: [u8; 30]) -> Self {
        Self { nonce: BASE64_STANDARD.encode(random) }
    }

    pub(super) fn token(&self) -> String {
        format!(r#"realm="{REALM}",nonce="{}",charset=utf-8,algorithm=md5-sess"#, self.nonce)
    }

    /// The user whom `response` proves, and the token that proves the server in return.
    pub(super) fn judge(
        self,
        response: &[u8],
        passwords: &BTreeMap<String, String>,
    ) -> Option<(String, String)> {
        let text = str::from_utf8(response).ok().filter(|it| it.len() <= LARGEST_RESPONSE_BYTES)?;
        let fields = directives(text)?;
        let field = |name: &str| fields.get(name).map(String::as_str);
        let (user, cnonce, proof) = (field("username")?, field("cnonce")?, field("response")?);
        let (realm, uri) = (field("realm").unwrap_or_default(), field("digest-uri")?);
        let is_sound = field("nonce")? == self.nonce
            && field("nc")? == "00000001"
            && field("qop").is_none_or(|qop| qop == "auth")
            && uri.eq_ignore_ascii_case(URI);
        // An unknown user costs the same work as a known one.
        let password = passwords.get(user);
        let secret = format!("{user}:{realm}:{}", password.map_or("", String::as_str));
        let suffix = field("authzid").map(|id| format!(":{id}")).unwrap_or_default();
        let sign = |secret: &[u8], method: &str| {
            let nonce = &self.nonce;
            let tail = format!(":{nonce}:{cnonce}{suffix}");
            let a1 = hex_digest([&Md5::digest(secret)[..], tail.as_bytes()].concat());
            let a2 = hex_digest(format!("{method}:{uri}"));
            hex_digest(format!("{a1}:{nonce}:00000001:{cnonce}:auth:{a2}"))
        };
        // The RFC hashes Latin-1 where that is possible, and some clients hash UTF-8 regardless.
        let latin1: Option<Vec<u8>> = secret.chars().map(|it| it.try_into().ok()).collect();
        let secret = latin1.into_iter().chain([secret.into_bytes()]).find(|secret| {
            sign(secret, "AUTHENTICATE").as_bytes().ct_eq(proof.as_bytes()).into()
        })?;
        (is_sound && password.is_some())
            .then(|| (user.into(), format!("rspauth={}", sign(&secret, ""))))
    }
}

fn hex_digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(bytes).into()))
}

/// Reads `name=value,name="quoted \" value"`. A name may come once.
fn directives(mut text: &str) -> Option<BTreeMap<String, String>> {
    let mut fields = BTreeMap::new();
    loop {
        text = text.trim_start_matches(|it: char| it == ',' || it.is_ascii_whitespace());
        if text.is_empty() {
            return Some(fields);
        }
        let (name, rest) = text.split_once('=')?;
        let value;
        (value, text) = match rest.trim_start().strip_prefix('"') {
            Some(quoted) => unquote(quoted)?,
            None => {
                let (value, rest) = rest.split_once(',').unwrap_or((rest, ""));
                (value.trim().into(), rest)
            }
        };
        if fields.insert(name.trim().to_ascii_lowercase(), value).is_some() {
            return None;
        }
    }
}

fn unquote(text: &str) -> Option<(String, &str)> {
    let (mut value, mut characters) = (String::new(), text.chars());
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => value.push(characters.next()?),
            other => value.push(other),
        }
    }
}
