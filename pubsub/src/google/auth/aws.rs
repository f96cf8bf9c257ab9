//! AWS as the provider of a federated identity. Its token is a signed `GetCallerIdentity` request
//! (Signature Version 4), which Google sends to AWS to learn who signed it.

use chrono::DateTime;
use hmac::{Hmac, Mac};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::endpoint::{Endpoint, is_word};
use super::file::Fields;
use crate::config::Settings;
use crate::google::names::escape;
use crate::google::url::Url;
use crate::host::{Host, Method, Server};
use crate::time;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

pub struct Aws {
    /// With `{region}` in it.
    verification_url: String,
    region: Known<String>,
    keys: Known<Keys>,
    /// Where the metadata server starts a session, if it wants one (IMDSv2).
    session: Option<Endpoint>,
}

enum Known<T> {
    FromEnvironment(T),
    FromMetadata(Endpoint),
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Keys {
    access_key_id: String,
    secret_access_key: String,
    token: Option<String>,
}

impl Aws {
    pub fn new(source: Fields, settings: &Settings, host: &dyn Host) -> Result<Self, String> {
        if source.text("environment_id") != Some("aws1") {
            return Err("has an 'environment_id' that is not 'aws1'".to_owned());
        }
        let variable = |name| settings.variable(name).map(str::to_owned);
        let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
        let keys = (variable("AWS_ACCESS_KEY_ID").zip(variable("AWS_SECRET_ACCESS_KEY"))).map(
            |(access_key_id, secret_access_key)| Keys {
                access_key_id,
                secret_access_key,
                token: variable("AWS_SESSION_TOKEN"),
            },
        );
        let verification_url = source.required("regional_cred_verification_url")?.to_owned();
        if let (Some(region), Some(keys)) = (&region, &keys) {
            let (region, keys) = (region.clone(), keys.clone());
            let (region, keys) = (Known::FromEnvironment(region), Known::FromEnvironment(keys));
            return Ok(Self { verification_url, region, keys, session: None });
        }

        let roles = source.endpoint("url", Server::Identity, host)?;
        let beside = |name: &str| match (source.url(name)?, source.url("url")?) {
            (url, first) if url.address == first.address => Ok(roles.at(&url.path)),
            _ => Err(format!("has a '{name}' on another server than its 'url'")),
        };
        let session = source.text("imdsv2_session_token_url");
        Ok(Self {
            verification_url,
            session: session.map(|_| beside("imdsv2_session_token_url")).transpose()?,
            region: match region {
                Some(region) => Known::FromEnvironment(region),
                None => Known::FromMetadata(beside("region_url")?),
            },
            keys: keys.map_or(Known::FromMetadata(roles), Known::FromEnvironment),
        })
    }

    pub fn subject_token(&self, host: &dyn Host, audience: &str) -> Result<String, String> {
        let word = |body: Vec<u8>| {
            (String::from_utf8(body).ok().map(|text| text.trim().to_owned()))
                .filter(|text| is_word(text))
                .ok_or("the reply of AWS's metadata server is malformed")
        };
        let session = match &self.session {
            Some(endpoint) => {
                let lifetime = [("X-aws-ec2-metadata-token-ttl-seconds", "300")];
                Some(word(endpoint.fetch(host, Method::Put, &lifetime, b"")?)?)
            }
            None => None,
        };
        let header = session.as_deref().map(|token| ("X-aws-ec2-metadata-token", token));
        let get = |endpoint: &Endpoint| endpoint.fetch(host, Method::Get, header.as_slice(), b"");
        let region = match &self.region {
            Known::FromEnvironment(region) => region.clone(),
            Known::FromMetadata(endpoint) => {
                // A zone is its region and one more letter.
                let mut zone = word(get(endpoint)?)?;
                zone.pop();
                zone
            }
        };
        let keys = match &self.keys {
            Known::FromEnvironment(keys) => keys.clone(),
            Known::FromMetadata(roles) => {
                serde_json::from_slice(&get(&roles.below(&word(get(roles)?)?))?)
                    .map_err(|_| "AWS's metadata server gave no keys")?
            }
        };
        let url = self.verification_url.replace("{region}", &region);
        signed_request(&url, &region, &keys, audience)
            .ok_or_else(|| "'regional_cred_verification_url' is not a URL".to_owned())
    }
}

fn signed_request(url: &str, region: &str, keys: &Keys, audience: &str) -> Option<String> {
    let Url { address, path } = Url::with_query(url, "https")?;
    let (path, query) = path.split_once('?').unwrap_or((&path, ""));
    let mut query: Vec<_> = query.split('&').collect();
    query.sort_unstable();
    let now = DateTime::from_timestamp(time::now().as_secs() as i64, 0)?;
    let (date, moment) = (now.format("%Y%m%d"), now.format("%Y%m%dT%H%M%SZ").to_string());

    // In the order of their names.
    let mut headers = vec![("host", address.host.as_str()), ("x-amz-date", &moment)];
    headers.extend(keys.token.as_deref().map(|token| ("x-amz-security-token", token)));
    let names = Vec::from_iter(headers.iter().map(|(name, _)| *name)).join(";");
    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    let request =
        format!("POST\n{path}\n{}\n{lines}\n{names}\n{:x}", query.join("&"), Sha256::digest(""));

    let scope = format!("{date}/{region}/sts/aws4_request");
    let text = format!("{ALGORITHM}\n{moment}\n{scope}\n{:x}", Sha256::digest(request));
    let mac = |key: &[u8], text: &str| {
        Some(Hmac::<Sha256>::new_from_slice(key).ok()?.chain_update(text).finalize().into_bytes())
    };
    let secret = format!("AWS4{}", keys.secret_access_key).into_bytes();
    let key = scope.split('/').try_fold(secret, |key, part| Some(mac(&key, part)?.to_vec()))?;
    let authorization = format!(
        "{ALGORITHM} Credential={}/{scope}, SignedHeaders={names}, Signature={:x}",
        keys.access_key_id,
        mac(&key, &text)?
    );

    headers
        .extend([("Authorization", &*authorization), ("x-goog-cloud-target-resource", audience)]);
    let headers: Vec<_> =
        headers.iter().map(|(name, value)| json!({"key": name, "value": value})).collect();
    Some(escape(&json!({"url": url, "method": "POST", "headers": headers}).to_string()))
}
