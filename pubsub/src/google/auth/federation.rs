//! Workload identity federation: another provider's token is traded for Google's (RFC 8693).

use jiter::Jiter;
use serde_json::json;

use super::aws::Aws;
use super::endpoint::{Endpoint, Grant, is_word};
use super::file::Fields;
use crate::config::Settings;
use crate::google::names::escape;
use crate::host::{Host, Method, Server};

pub struct Federation {
    endpoint: Endpoint,
    audience: String,
    token_type: String,
    client: Option<String>,
    /// Names the project that a workforce pool's use is billed to.
    options: Option<String>,
    provider: Provider,
    /// The field that holds the provider's token, if that comes in JSON.
    field: Option<String>,
}

enum Provider {
    /// Read for each trade, because the platform replaces it.
    File(String),
    Url(Endpoint, Vec<(String, String)>),
    Aws(Box<Aws>),
}

impl Federation {
    pub fn new(fields: Fields, settings: &Settings, host: &dyn Host) -> Result<Self, String> {
        let source = fields.object("credential_source");
        let format = source.object("format");
        let field = (format.text("type") == Some("json"))
            .then(|| format.required("subject_token_field_name").map(str::to_owned));
        let client = fields.client_authorization();
        let user_project = fields.text("workforce_pool_user_project").filter(|_| client.is_none());
        Ok(Self {
            audience: fields.required("audience")?.to_owned(),
            token_type: fields.required("subject_token_type")?.to_owned(),
            endpoint: fields.endpoint("token_url", Server::Auth, host)?,
            options: user_project.map(|id| escape(&json!({"userProject": id}).to_string())),
            provider: Provider::new(source, settings, host)?,
            field: field.transpose()?,
            client,
        })
    }

    pub fn grant(&self, host: &dyn Host, scope: &str) -> Result<Grant, String> {
        let subject = self.subject_token(host)?;
        let mut form = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("audience", &self.audience),
            ("scope", scope),
            ("subject_token_type", &self.token_type),
            ("subject_token", &subject),
        ];
        form.extend(self.options.as_deref().map(|options| ("options", options)));
        self.endpoint.grant(host, &form, self.client.as_deref())
    }

    fn subject_token(&self, host: &dyn Host) -> Result<String, String> {
        let bytes = match &self.provider {
            Provider::Aws(aws) => return aws.subject_token(host, &self.audience),
            Provider::File(path) => {
                std::fs::read(path).map_err(|error| format!("cannot read '{path}': {error}"))?
            }
            Provider::Url(endpoint, headers) => {
                let headers: Vec<_> = headers.iter().map(|(a, b)| (&**a, &**b)).collect();
                endpoint.fetch(host, Method::Get, &headers, b"")?
            }
        };
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim();
        match &self.field {
            Some(name) => string_field(text, name)
                .ok_or_else(|| format!("the provider's token is not JSON with '{name}'")),
            None => Ok(text.to_owned()),
        }
    }
}

impl Provider {
    fn new(source: Fields, settings: &Settings, host: &dyn Host) -> Result<Self, String> {
        if source.text("environment_id").is_some() {
            return Ok(Self::Aws(Box::new(Aws::new(source, settings, host)?)));
        }
        if let Some(path) = source.text("file") {
            return Ok(Self::File(path.to_owned()));
        }
        if source.text("url").is_none() {
            return Err("needs a 'credential_source' that is a file, a URL or AWS; \
                        an executable or a certificate is not supported"
                .to_owned());
        }
        let headers = source.0["headers"].as_object().into_iter().flatten().map(|(name, value)| {
            let value = value.as_str().filter(|value| !value.contains(char::is_control));
            let value = value.filter(|_| is_word(name)).ok_or("has a header that is not valid")?;
            Ok((name.clone(), value.to_owned()))
        });
        let headers = headers.collect::<Result<_, String>>()?;
        Ok(Self::Url(source.endpoint("url", Server::Identity, host)?, headers))
    }
}

/// Reads one member of an object without building the rest, which would recurse.
fn string_field(json: &str, name: &str) -> Option<String> {
    let mut json = Jiter::new(json.as_bytes());
    let mut found = json.next_object().ok()?? == name;
    while !found {
        json.next_skip().ok()?;
        found = json.next_key().ok()?? == name;
    }
    json.next_str().ok().map(str::to_owned)
}
