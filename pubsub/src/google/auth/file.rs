//! A credentials file, whose content never goes into a message.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::endpoint::Endpoint;
use crate::config::Error;
use crate::google::url::Url;
use crate::host::{Host, Server};

const OAUTH_URL: &str = "https://oauth2.googleapis.com/token";

pub struct File {
    json: Value,
    /// Where it was found, as the subject of a sentence.
    pub origin: String,
}

/// An object in the file. Its errors continue a sentence about the file.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Value);

impl File {
    /// Reads a path, or the JSON itself, that `source` names.
    pub fn read(source: &str, value: &str) -> Result<Self, Error> {
        // The value is only echoed when it cannot be a secret.
        let is_inline = value.contains(['{', '"']) || value.contains("PRIVATE KEY");
        let (origin, text) = if is_inline || value.len() > 1024 {
            (format!("the key in {source}"), Ok(value.to_owned()))
        } else {
            (format!("the key file '{value}', named by {source},"), std::fs::read_to_string(value))
        };
        let text = text.map_err(|error| format!("{origin} cannot be read: {error}"))?;
        let json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("{origin} is not JSON: {error}"))?;
        Ok(Self { json, origin })
    }

    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.json)
    }

    pub fn blame(&self, why: &str) -> Error {
        format!("{} {why}", self.origin)
    }

    /// The domain of the Google Cloud that it belongs to, if it names one.
    pub fn universe(&self) -> Option<&str> {
        let fields = self.fields();
        let of_source = || fields.object("source_credentials").text("universe_domain");
        fields.text("universe_domain").or_else(of_source)
    }

    /// The project that it belongs to. A workload identity pool gives its project's number.
    pub fn project(&self) -> Option<&str> {
        let fields = self.fields();
        let of_pool = || fields.text("audience")?.split_once("/projects/")?.1.split('/').next();
        (fields.text("project_id").or_else(of_pool))
            .or_else(|| fields.text("workforce_pool_user_project"))
    }
}

impl<'a> Fields<'a> {
    pub fn text(self, name: &str) -> Option<&'a str> {
        self.0[name].as_str().filter(|text| !text.is_empty())
    }

    pub fn required(self, name: &str) -> Result<&'a str, String> {
        self.text(name).ok_or_else(|| format!("has no '{name}'"))
    }

    pub fn object(self, name: &str) -> Self {
        Self(&self.0[name])
    }

    pub fn url(self, name: &str) -> Result<Url, String> {
        let url = Url::with_query(self.required(name)?, "https");
        url.ok_or_else(|| format!("has a '{name}' that is not a URL"))
    }

    /// Opens the server at the URL in the field `name`.
    pub fn endpoint(self, name: &str, server: Server, host: &dyn Host) -> Result<Endpoint, String> {
        let Url { mut address, path } = self.url(name)?;
        // Such a server is on the machine's own link.
        address.direct = server == Server::Identity && !address.tls;
        Endpoint::open(host, server, address, &path)
    }

    pub fn oauth_url(self) -> &'a str {
        self.text("token_uri").unwrap_or(OAUTH_URL)
    }

    pub fn oauth_endpoint(self, host: &dyn Host) -> Result<Endpoint, String> {
        let with_default = serde_json::json!({"token_uri": self.oauth_url()});
        Fields(&with_default).endpoint("token_uri", Server::Auth, host)
    }

    /// The `Authorization` header by which a client names itself to the token service.
    pub fn client_authorization(self) -> Option<String> {
        let (id, secret) = (self.text("client_id")?, self.text("client_secret").unwrap_or(""));
        Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}"))))
    }
}
