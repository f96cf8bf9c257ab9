//! A [`Host`] made of C callbacks.

use std::ffi::{c_char, c_int, c_void};

use super::boundary::{Pair, c_string, slice};
use crate::host::{Address, Host, Level, Method, Metric, Reply, Request, Server};

/// A buffer that a callback writes its result to.
#[derive(Default)]
pub struct Bytes(pub(super) Vec<u8>);

/// Appends to a callback's result. Returns false if there is no memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_pubsub_bytes_append(
    bytes: &mut Bytes,
    data: *const c_void,
    size: usize,
) -> bool {
    let reserved = bytes.0.try_reserve(size);
    reserved.map(|()| bytes.0.extend_from_slice(unsafe { slice(data.cast(), size) })).is_ok()
}

/// Where a server listens.
#[repr(C)]
pub struct CAddress {
    /// A name or an IP address, without brackets.
    pub host: *const c_char,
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

/// An HTTP request.
#[repr(C)]
pub struct CRequest {
    pub server: Server,
    pub method: Method,
    /// Already percent-encoded.
    pub path: *const c_char,
    pub headers: *const Pair,
    pub header_count: usize,
    pub body: *const c_char,
    pub body_size: usize,
}

/// Networking, signing, logging and metrics. Only `send` may be NULL, which fails every request.
#[repr(C)]
pub struct CHost {
    /// Passed to every callback but `send`.
    pub ctx: *mut c_void,
    /// Whether a record's seconds are signed, as they are before Fluent Bit v5.1.
    pub signed_seconds: bool,
    /// Prepares for requests to a server, at start-up. Does not connect.
    pub open: unsafe extern "C" fn(ctx: *mut c_void, server: Server, address: &CAddress) -> bool,
    /// Keeps a service account's RSA key for `sign`, at start-up.
    pub load_key: unsafe extern "C" fn(ctx: *mut c_void, pem: *const c_char, size: usize) -> bool,
    /// Writes the RSASSA-PKCS1-v1_5 signature of the SHA-256 of `data`.
    pub sign: unsafe extern "C" fn(
        ctx: *mut c_void,
        data: *const c_char,
        size: usize,
        signature: &mut Bytes,
    ) -> bool,
    /// Writes a log line, which never holds a record or a credential.
    pub log: unsafe extern "C" fn(ctx: *mut c_void, level: Level, line: *const c_char),
    /// Records a measurement.
    pub observe: unsafe extern "C" fn(ctx: *mut c_void, metric: Metric, value: f64),
    /// Passed to `send`, so that each coroutine can have its own.
    pub send_ctx: *mut c_void,
    /// Sends a request, writes the body of the reply and returns its status, or -1 after a network
    /// fault. It sets `too_large` if the splitter puts a failure down to the request's size. It may
    /// switch to other coroutines meanwhile.
    pub send: Option<
        unsafe extern "C" fn(
            send_ctx: *mut c_void,
            request: &CRequest,
            reply: &mut Bytes,
            too_large: &mut bool,
        ) -> c_int,
    >,
}

impl Host for CHost {
    fn open(&self, server: Server, address: &Address) -> bool {
        let Address { port, tls, direct, timeout, urgent, .. } = *address;
        let host = c_string(&address.host);
        unsafe {
            (self.open)(
                self.ctx,
                server,
                &CAddress { host: host.as_ptr(), port, tls, direct, timeout, urgent },
            )
        }
    }

    fn load_key(&self, pem: &str) -> bool {
        unsafe { (self.load_key)(self.ctx, pem.as_ptr().cast(), pem.len()) }
    }

    fn sign(&self, data: &[u8]) -> Option<Vec<u8>> {
        let mut signature = Bytes::default();
        unsafe { (self.sign)(self.ctx, data.as_ptr().cast(), data.len(), &mut signature) }
            .then_some(signature.0)
    }

    fn send(&self, request: &Request) -> Option<Reply> {
        let path = c_string(request.path);
        let texts = Vec::from_iter(
            request.headers.iter().map(|(name, value)| (c_string(name), c_string(value))),
        );
        let headers = Vec::from_iter(
            texts.iter().map(|(name, value)| Pair { name: name.as_ptr(), value: value.as_ptr() }),
        );
        let request = CRequest {
            server: request.server,
            method: request.method,
            path: path.as_ptr(),
            headers: headers.as_ptr(),
            header_count: headers.len(),
            body: request.body.as_ptr().cast(),
            body_size: request.body.len(),
        };
        let (mut body, mut too_large) = (Bytes::default(), false);
        let status = unsafe { (self.send?)(self.send_ctx, &request, &mut body, &mut too_large) };
        let status = u16::try_from(status).ok().or(too_large.then_some(0))?;
        Some(Reply { status, body: body.0, too_large })
    }

    fn log(&self, level: Level, line: &str) {
        unsafe { (self.log)(self.ctx, level, c_string(line).as_ptr()) }
    }

    fn observe(&self, metric: Metric, value: f64) {
        unsafe { (self.observe)(self.ctx, metric, value) }
    }
}
