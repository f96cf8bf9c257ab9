//! The URL of a server.

use http::Uri;

use crate::host::Address;

/// The seconds of silence that end a request, but for those that set their own.
const TIMEOUT: u16 = 60;

pub struct Url {
    pub address: Address,
    pub path: String,
}

impl Url {
    /// Reads `[scheme://]host[:port][/path]`, where the scheme is `http` or `https`. The path loses
    /// its final slash, and so is empty for the root.
    pub fn parse(text: &str, default_scheme: &str) -> Option<Self> {
        let Self { address, path } = Self::with_query(text, default_scheme)?;
        (!path.contains('?')).then(|| Self { address, path: path.trim_end_matches('/').to_owned() })
    }

    /// Reads the same with any query, which goes with the path as it is.
    pub fn with_query(text: &str, default_scheme: &str) -> Option<Self> {
        let scheme =
            if text.contains("://") { String::new() } else { format!("{default_scheme}://") };
        let uri: Uri = (scheme + text).parse().ok()?;
        let (tls, default_port) = match uri.scheme_str()? {
            "https" => (true, 443),
            "http" => (false, 80),
            _ => return None,
        };
        let host = uri.host().filter(|host| !host.is_empty())?;
        let port = match uri.authority()?.as_str().strip_prefix(host)? {
            "" => default_port,
            rest => rest.strip_prefix(':')?.parse().ok()?,
        };
        let host = host.trim_matches(['[', ']']).to_owned();
        Some(Self {
            address: Address { host, port, tls, direct: false, timeout: TIMEOUT, urgent: false },
            path: uri
                .query()
                .map_or_else(|| uri.path().to_owned(), |query| format!("{}?{query}", uri.path())),
        })
    }
}
