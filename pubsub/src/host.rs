//! What the plugins need from the program that they run in.

/// One of the servers that a plugin talks to. Each has connections of its own.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    /// Pub/Sub or its emulator.
    Api,
    /// The same, for acknowledgements, which have a shorter timeout.
    Acks,
    /// The source of access tokens: Google's OAuth or token service, or the metadata server.
    Auth,
    /// Another cloud's metadata server, whose token is traded for Google's.
    Identity,
    /// The service that trades a token for a service account's.
    Impersonation,
}

/// Where a [`Server`] listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// Whether the server speaks HTTPS.
    pub tls: bool,
    /// Whether the server must be reached without a proxy.
    pub direct: bool,
    /// The seconds of silence that end a request, unless `net.io_timeout` is set.
    pub timeout: u16,
    /// Whether that setting can only shorten the timeout.
    pub urgent: bool,
}

/// An HTTP method.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Reads from the metadata server.
    Get,
    /// Calls a method of the API, or asks for a token.
    Post,
    /// Creates a topic, or a session with a metadata server.
    Put,
}

/// An HTTP request.
pub struct Request<'a> {
    /// The server to send it to.
    pub server: Server,
    /// The method.
    pub method: Method,
    /// The path, already percent-encoded.
    pub path: &'a str,
    /// Names and values.
    pub headers: &'a [(&'a str, &'a str)],
    /// The body, possibly empty.
    pub body: &'a [u8],
}

/// An HTTP reply.
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The body.
    pub body: Vec<u8>,
    /// Whether the splitter puts the failure down to the request's size. The status may then be 0.
    pub too_large: bool,
}

/// How serious a log line is.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Something failed and will not mend by itself.
    Error,
    /// Something failed and is retried or skipped.
    Warn,
    /// A change of state.
    Info,
}

/// A measurement. The host owns the names, labels and buckets.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// Records in an accepted request.
    PublishedRecords,
    /// Their message bytes before compression.
    PublishedBytes,
    /// Seconds spent compressing them.
    CompressionSeconds,
    /// The share of their bytes that compression saved.
    CompressionRatio,
    /// Messages in a pull.
    PulledMessages,
    /// Their bytes, attributes included.
    PulledBytes,
    /// An error that is expected to pass.
    RetryableError,
    /// An error that is not, or a message that cannot be read.
    PermanentError,
}

/// Networking, signing, logging and metrics.
pub trait Host {
    /// Prepares for requests to `server`, at start-up. Does not connect.
    fn open(&self, server: Server, address: &Address) -> bool;

    /// Keeps a service account's RSA key for [`sign`](Host::sign), at start-up.
    fn load_key(&self, pem: &str) -> bool;

    /// Returns the RSASSA-PKCS1-v1_5 signature of the SHA-256 of `data`.
    fn sign(&self, data: &[u8]) -> Option<Vec<u8>>;

    /// Sends a request and waits for its reply. `None` is a network fault.
    fn send(&self, request: &Request) -> Option<Reply>;

    /// Writes a log line, which never holds a record or a credential.
    fn log(&self, level: Level, line: &str);

    /// Records a measurement.
    fn observe(&self, metric: Metric, value: f64);
}
