//! Authenticated calls to Pub/Sub's REST API.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::auth::{Credentials, File, discovery};
use super::failure::Failure;
use super::url::Url;
use super::{UNIVERSE, names};
use crate::config::{Error, Settings};
use crate::host::{Address, Host, Level, Method, Request, Server};
use crate::lock;

const USER_AGENT: &str = concat!("Fluent-Bit flb-pubsub/", env!("CARGO_PKG_VERSION"));

/// How long before its end a token is replaced. The metadata server hands out the same token
/// until a few minutes remain, so asking earlier gains nothing.
const REFRESH_MARGIN: Duration = Duration::from_secs(180);
/// How long others keep to a token that is still good while one caller replaces it.
const REFRESH_PAUSE: Duration = Duration::from_secs(10);

/// The seconds of silence that end a pull, which may wait for 90.
const PULL_TIMEOUT: u16 = 120;
/// And that end an acknowledgement or an extension, in time for another before the deadline.
const ACK_TIMEOUT: u16 = 5;

struct Token {
    header: String,
    refresh_at: Instant,
    expires_at: Instant,
}

pub struct Client {
    base_path: String,
    /// Empty until the metadata server has named it, if nothing else did.
    project: OnceLock<String>,
    quota_project: Option<String>,
    credentials: Option<Credentials>,
    token: Mutex<Option<Token>>,
}

impl Client {
    /// `project` is the one in a resource's full name, and overrides every other.
    pub fn new(
        settings: &Settings,
        project: Option<String>,
        host: &dyn Host,
    ) -> Result<Self, Error> {
        Self::open(settings, project, host, |address| host.open(Server::Api, &address))
    }

    /// The same, with connections for pulls and for acknowledgements.
    pub fn for_subscriber(
        settings: &Settings,
        project: Option<String>,
        host: &dyn Host,
    ) -> Result<Self, Error> {
        Self::open(settings, project, host, |address| {
            host.open(Server::Api, &Address { timeout: PULL_TIMEOUT, ..address.clone() })
                && host
                    .open(Server::Acks, &Address { timeout: ACK_TIMEOUT, urgent: true, ..address })
        })
    }

    fn open(
        settings: &Settings,
        project: Option<String>,
        host: &dyn Host,
        open: impl FnOnce(Address) -> bool,
    ) -> Result<Self, Error> {
        let file = discovery::file(settings)?;
        let file = file.as_ref();
        let Url { address, path } = endpoint(settings, file)?;
        let project = project.or_else(|| discovery::project(settings, file));
        let quota_project = discovery::quota_project(settings, file).filter(|_| address.tls);
        if let Some(bad) = project.iter().chain(&quota_project).find(|id| !names::is_project(id)) {
            return Err(format!("'{bad}' is not a project id"));
        }
        if project.is_none() && (file.is_some() || !address.tls) {
            return Err("'project' is required".to_owned());
        }
        if !open(address.clone()) {
            return Err(format!("cannot set up connections to {}", address.host));
        }
        // Plain HTTP means an emulator: a token never travels to Pub/Sub in the clear.
        let credentials =
            address.tls.then(|| Credentials::new(file, settings, host)).transpose()?;
        let origin = file.map_or("the metadata server", |file| file.origin.trim_end_matches(','));
        host.log(
            Level::Info,
            &match credentials {
                Some(_) => format!("credentials come from {origin}"),
                None => "the endpoint is plain HTTP, so no credentials are sent".to_owned(),
            },
        );
        Ok(Self {
            base_path: path,
            project: project.map_or_else(OnceLock::new, OnceLock::from),
            quota_project,
            credentials,
            token: Mutex::default(),
        })
    }

    /// Calls `resource`, a path below the project, and returns the body of the reply.
    pub fn call(
        &self,
        host: &dyn Host,
        method: Method,
        resource: &str,
        body: &[u8],
    ) -> Result<Vec<u8>, Failure> {
        self.call_at(host, Server::Api, method, resource, body)
    }

    /// The same, over the connections of `server`.
    pub fn call_at(
        &self,
        host: &dyn Host,
        server: Server,
        method: Method,
        resource: &str,
        body: &[u8],
    ) -> Result<Vec<u8>, Failure> {
        let path = format!("{}/v1/projects/{}/{resource}", self.base_path, self.project(host)?);
        let attempt = || {
            let authorization = self.authorization(host)?;
            let mut headers =
                vec![("Content-Type", "application/json"), ("User-Agent", USER_AGENT)];
            headers.extend(authorization.as_deref().map(|value| ("Authorization", value)));
            headers.extend(self.quota_project.as_deref().map(|id| ("X-Goog-User-Project", id)));
            let request = Request { server, method, path: &path, headers: &headers, body };
            Failure::check(host.send(&request)).inspect_err(|failure| {
                if failure.status == 401 {
                    lock(&self.token)
                        .take_if(|token| Some(&token.header) == authorization.as_ref());
                }
            })
        };
        match attempt() {
            Err(failure) if failure.status == 401 && self.credentials.is_some() => attempt(),
            result => result,
        }
    }

    fn project(&self, host: &dyn Host) -> Result<&str, Failure> {
        if let Some(project) = self.project.get() {
            return Ok(project);
        }
        let credentials = self.credentials.as_ref().ok_or(Failure::transport("no project"))?;
        let project = credentials.metadata(host, "project/project-id").and_then(|body| {
            Some(String::from_utf8_lossy(&body).trim().to_owned())
                .filter(|project| names::is_project(project))
                .ok_or_else(|| "the metadata server's reply is not a project id".to_owned())
        });
        let project =
            project.map_err(|why| Failure::transport(format!("cannot find the project: {why}")))?;
        Ok(self.project.get_or_init(|| project))
    }

    /// The value of the `Authorization` header, if the endpoint needs one.
    fn authorization(&self, host: &dyn Host) -> Result<Option<String>, Failure> {
        let Some(credentials) = &self.credentials else {
            return Ok(None);
        };
        let now = Instant::now();
        let mut still_good = None;
        if let Some(token) = lock(&self.token).as_mut().filter(|token| now < token.expires_at) {
            if now < token.refresh_at {
                return Ok(Some(token.header.clone()));
            }
            token.refresh_at = now + REFRESH_PAUSE;
            still_good = Some(token.header.clone());
        }
        match credentials.fetch_token(host) {
            Ok((token, lifetime)) => {
                let header = format!("Bearer {token}");
                let expires_at = now + lifetime;
                let refresh_at = expires_at - REFRESH_MARGIN.min(lifetime / 2);
                *lock(&self.token) = Some(Token { header: header.clone(), refresh_at, expires_at });
                Ok(Some(header))
            }
            Err(failure) if still_good.is_some() => {
                host.log(Level::Warn, &format!("{failure}; the current one is still good"));
                Ok(still_good)
            }
            Err(failure) => Err(failure),
        }
    }
}

fn endpoint(settings: &Settings, file: Option<&File>) -> Result<Url, Error> {
    if let Some(endpoint) = settings.text("endpoint") {
        return Url::parse(&endpoint, "https")
            .ok_or_else(|| format!("'endpoint' must be a URL such as https://pubsub.{UNIVERSE}"));
    }
    if let Some(emulator) = settings.variable("PUBSUB_EMULATOR_HOST") {
        return Url::parse(emulator, "http").ok_or_else(|| {
            format!("PUBSUB_EMULATOR_HOST must be a host and port, not '{emulator}'")
        });
    }
    let wanted = settings.variable("GOOGLE_CLOUD_UNIVERSE_DOMAIN");
    let own = file.map(|file| file.universe().unwrap_or(UNIVERSE));
    if let (Some(wanted), Some(own), Some(file)) = (wanted, own, file)
        && wanted != own
    {
        return Err(file.blame(&format!("is not for GOOGLE_CLOUD_UNIVERSE_DOMAIN, '{wanted}'")));
    }
    let universe = wanted.or(own).unwrap_or(UNIVERSE);
    Url::parse(&format!("pubsub.{universe}"), "https")
        .ok_or_else(|| format!("the universe '{universe}' is not a domain"))
}
