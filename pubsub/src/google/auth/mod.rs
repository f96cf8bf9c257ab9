//! Where access tokens come from: a credentials file of any of Google's kinds, or the metadata
//! server.

mod aws;
pub mod discovery;
mod endpoint;
mod federation;
mod file;
mod service_account;

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use self::endpoint::{Endpoint, Grant, HOUR, SCOPE};
use self::federation::Federation;
pub use self::file::File;
use self::service_account::ServiceAccount;
use super::failure::{Failure, printable};
use super::url::Url;
use crate::config::{Error, Settings};
use crate::host::{Host, Method, Server};
use crate::time;

/// The scope of a token that is traded for a service account's.
const WIDE_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const METADATA_HOST: &str = "metadata.google.internal";

pub struct Credentials {
    source: Source,
    impersonation: Option<Impersonation>,
}

enum Source {
    MetadataServer(Endpoint),
    ServiceAccount(ServiceAccount),
    /// A person who has signed in with gcloud.
    User {
        endpoint: Endpoint,
        form: Vec<(&'static str, String)>,
        client: Option<String>,
    },
    Federation(Federation),
}

struct Impersonation {
    endpoint: Endpoint,
    request: String,
}

impl Credentials {
    /// Opens the connections that the credentials need. Without a file, that is the metadata server.
    pub fn new(file: Option<&File>, settings: &Settings, host: &dyn Host) -> Result<Self, Error> {
        if let Some(file) = file {
            return Self::from_file(file, settings, host).map_err(|why| file.blame(&why));
        }
        let name = settings.variable("GCE_METADATA_HOST").unwrap_or(METADATA_HOST);
        let mut url = Url::parse(name, "http")
            .ok_or_else(|| format!("GCE_METADATA_HOST must be a host and port, not '{name}'"))?;
        url.address.direct = true;
        let endpoint = Endpoint::open(host, Server::Auth, url.address, "/computeMetadata/v1")?;
        Ok(Self { source: Source::MetadataServer(endpoint), impersonation: None })
    }

    fn from_file(file: &File, settings: &Settings, host: &dyn Host) -> Result<Self, String> {
        const IMPERSONATION_URL: &str = "service_account_impersonation_url";
        let outer = file.fields();
        let impersonates = outer.required("type")? == "impersonated_service_account";
        let fields = if impersonates { outer.object("source_credentials") } else { outer };
        if impersonates && fields.text(IMPERSONATION_URL).is_some() {
            return Err("impersonates twice; list the first account under 'delegates'".to_owned());
        }
        let source = match fields.required("type")? {
            "service_account" => {
                Source::ServiceAccount(ServiceAccount::new(fields, file.universe(), host)?)
            }
            "authorized_user" => {
                let names = ["refresh_token", "client_id", "client_secret"];
                let form = names.map(|name| fields.required(name).map(|text| (name, text.into())));
                Source::User {
                    form: form.into_iter().collect::<Result<_, _>>()?,
                    endpoint: fields.oauth_endpoint(host)?,
                    client: None,
                }
            }
            "external_account_authorized_user" => Source::User {
                form: vec![("refresh_token", fields.required("refresh_token")?.to_owned())],
                endpoint: fields.endpoint("token_url", Server::Auth, host)?,
                client: fields.client_authorization(),
            },
            "external_account" => Source::Federation(Federation::new(fields, settings, host)?),
            other => return Err(format!("is of type '{}', which is not known", printable(other))),
        };
        let mut impersonation = None;
        if impersonates || outer.text(IMPERSONATION_URL).is_some() {
            let lifetime = &outer.0["service_account_impersonation"]["token_lifetime_seconds"];
            let request = json!({
                "scope": [SCOPE],
                "delegates": outer.0["delegates"],
                "lifetime": format!("{}s", lifetime.as_u64().unwrap_or(HOUR)),
            });
            let endpoint = outer.endpoint(IMPERSONATION_URL, Server::Impersonation, host)?;
            impersonation = Some(Impersonation { endpoint, request: request.to_string() });
        }
        Ok(Self { source, impersonation })
    }

    /// Returns a new access token and how long it lasts.
    pub fn fetch_token(&self, host: &dyn Host) -> Result<(String, Duration), Failure> {
        let grant = match &self.impersonation {
            None => self.grant(host, SCOPE),
            Some(impersonation) => {
                self.grant(host, WIDE_SCOPE).and_then(|own| impersonation.grant(host, &own))
            }
        };
        (grant.map(|grant| (grant.token, grant.lifetime)))
            .map_err(|why| Failure::transport(format!("cannot get an access token: {why}")))
    }

    fn grant(&self, host: &dyn Host, scope: &str) -> Result<Grant, String> {
        match &self.source {
            Source::MetadataServer(_) => {
                Grant::read(&self.metadata(host, "instance/service-accounts/default/token")?)
            }
            Source::ServiceAccount(account) => account.grant(host, scope),
            Source::User { endpoint, form, client } => {
                let mut fields = vec![("grant_type", "refresh_token")];
                fields.extend(form.iter().map(|(name, value)| (*name, value.as_str())));
                endpoint.grant(host, &fields, client.as_deref())
            }
            Source::Federation(federation) => federation.grant(host, scope),
        }
    }

    /// Reads one value from the metadata server.
    pub fn metadata(&self, host: &dyn Host, name: &str) -> Result<Vec<u8>, String> {
        let Source::MetadataServer(root) = &self.source else {
            return Err("there is no metadata server".to_owned());
        };
        (root.below(name).fetch(host, Method::Get, &[("Metadata-Flavor", "Google")], b""))
            .map_err(|why| format!("{why}, the metadata server (outside Google Cloud, set 'key')"))
    }
}

impl Impersonation {
    fn grant(&self, host: &dyn Host, own: &Grant) -> Result<Grant, String> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Reply {
            access_token: String,
            expire_time: String,
        }

        let bearer = format!("Bearer {}", own.token);
        let headers = [("Content-Type", "application/json"), ("Authorization", &bearer)];
        let body = self.endpoint.fetch(host, Method::Post, &headers, self.request.as_bytes())?;
        let reply: Reply = serde_json::from_slice(&body).unwrap_or_default();
        let end = time::rfc3339(&reply.expire_time);
        Grant::new(reply.access_token, end.map(|end| end.saturating_sub(time::now())))
    }
}
