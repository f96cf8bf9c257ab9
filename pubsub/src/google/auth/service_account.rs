//! A service account's key.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::endpoint::{Endpoint, Grant, HOUR, SCOPE};
use super::file::Fields;
use crate::google::UNIVERSE;
use crate::host::Host;
use crate::time;

const JWT_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

pub struct ServiceAccount {
    header: Value,
    claims: Value,
    /// Where a signed claim is traded for a token (RFC 7523). In another universe than Google's
    /// own there is no such service, and the claim is itself the token.
    oauth: Option<Endpoint>,
}

impl ServiceAccount {
    pub fn new(fields: Fields, universe: Option<&str>, host: &dyn Host) -> Result<Self, String> {
        let email = fields.required("client_email")?;
        let pem = fields.required("private_key")?;
        let mut header = json!({"alg": "RS256", "typ": "JWT"});
        if let Some(id) = fields.text("private_key_id") {
            header["kid"] = json!(id);
        }
        let account = if universe.is_none_or(|universe| universe == UNIVERSE) {
            let claims = json!({"iss": email, "aud": fields.oauth_url()});
            Self { header, claims, oauth: Some(fields.oauth_endpoint(host)?) }
        } else {
            Self { header, claims: json!({"iss": email, "sub": email}), oauth: None }
        };
        if !host.load_key(pem) || account.sign(host, SCOPE).is_none() {
            return Err("has a 'private_key' that is not an RSA key in PEM format".to_owned());
        }
        Ok(account)
    }

    pub fn grant(&self, host: &dyn Host, scope: &str) -> Result<Grant, String> {
        let claim = self.sign(host, scope).ok_or("signing failed")?;
        match &self.oauth {
            Some(oauth) => {
                oauth.grant(host, &[("grant_type", JWT_GRANT), ("assertion", &claim)], None)
            }
            None => Grant::new(claim, Some(Duration::from_secs(HOUR))),
        }
    }

    fn sign(&self, host: &dyn Host, scope: &str) -> Option<String> {
        let (mut claims, now) = (self.claims.clone(), time::now().as_secs());
        claims["scope"] = json!(scope);
        claims["iat"] = json!(now);
        claims["exp"] = json!(now + HOUR);
        let parts = [&self.header, &claims];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = BASE64_URL_SAFE_NO_PAD.encode(host.sign(signed.as_bytes())?);
        Some(format!("{signed}.{signature}"))
    }
}
