//! A server that gives tokens, and its replies.

use std::time::Duration;

use serde::Deserialize;

use crate::google::failure::{Failure, printable};
use crate::google::names::escape;
use crate::host::{Address, Host, Method, Reply, Request, Server};

pub const SCOPE: &str = "https://www.googleapis.com/auth/pubsub";
/// The seconds that a token is asked to last.
pub const HOUR: u64 = 3600;

pub struct Endpoint {
    server: Server,
    /// For messages.
    name: String,
    /// The path, and any query.
    pub target: String,
}

/// An access token.
pub struct Grant {
    pub token: String,
    pub lifetime: Duration,
}

impl Endpoint {
    pub fn open(
        host: &dyn Host,
        server: Server,
        address: Address,
        target: &str,
    ) -> Result<Self, String> {
        if !host.open(server, &address) {
            return Err(format!("cannot set up connections to {}", address.host));
        }
        Ok(Self { server, name: address.host, target: target.to_owned() })
    }

    /// Another path of the same server.
    pub fn at(&self, target: &str) -> Self {
        Self { server: self.server, name: self.name.clone(), target: target.to_owned() }
    }

    pub fn below(&self, path: &str) -> Self {
        self.at(&format!("{}/{path}", self.target.trim_end_matches('/')))
    }

    /// Returns the body of a successful reply.
    pub fn fetch(
        &self,
        host: &dyn Host,
        method: Method,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Vec<u8>, String> {
        #[derive(Deserialize)]
        struct Refusal {
            error: String,
            #[serde(default)]
            error_description: String,
        }

        let request = Request { server: self.server, method, path: &self.target, headers, body };
        let reply = host.send(&request);
        // OAuth has its own form of error.
        let oauth = reply.as_ref().filter(|reply| reply.status != 200).and_then(|reply| {
            let Reply { status, body, .. } = reply;
            let Refusal { error, error_description } = serde_json::from_slice(body).ok()?;
            Some(printable(format!("HTTP {status} {error} {error_description}").trim_end()))
        });
        Failure::check(reply).map_err(|failure| {
            format!("{} from {}", oauth.unwrap_or_else(|| failure.to_string()), self.name)
        })
    }

    /// Posts a form that asks for a token, with the header that names a `client`, if any.
    pub fn grant(
        &self,
        host: &dyn Host,
        form: &[(&str, &str)],
        client: Option<&str>,
    ) -> Result<Grant, String> {
        let mut headers = vec![("Content-Type", "application/x-www-form-urlencoded")];
        headers.extend(client.map(|value| ("Authorization", value)));
        let pairs: Vec<_> =
            form.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect();
        Grant::read(&self.fetch(host, Method::Post, &headers, pairs.join("&").as_bytes())?)
    }
}

impl Grant {
    pub fn new(token: String, lifetime: Option<Duration>) -> Result<Self, String> {
        let lifetime = lifetime.filter(|_| is_word(&token));
        Ok(Self { lifetime: lifetime.ok_or("the reply holds no usable token")?, token })
    }

    /// Reads OAuth's reply.
    pub fn read(body: &[u8]) -> Result<Self, String> {
        #[derive(Default, Deserialize)]
        struct Reply {
            access_token: String,
            expires_in: Option<u32>,
        }

        let reply: Reply = serde_json::from_slice(body).unwrap_or_default();
        Self::new(reply.access_token, reply.expires_in.map(|n| Duration::from_secs(n.into())))
    }
}

/// Whether text from a server may go into a header or a path.
pub fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|c| c.is_ascii_graphic())
}
