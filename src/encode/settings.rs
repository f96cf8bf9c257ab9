//! What bears on the JSON that a Fluent Bit writes.

/// Turns msgpack into the JSON that a Fluent Bit with these settings would write. The default is
/// v5.1 as it is built and configured by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json {
    /// The service's `json.escape_unicode`: text beyond ASCII becomes `\u` escapes.
    pub escape_unicode: bool,
    /// The service's `json.convert_nan_to_null`.
    pub nan_to_null: bool,
    /// The host is built with `FLB_SIMD`, and so leaves most DEL characters unescaped.
    pub simd: bool,
    /// The host reads a timestamp's seconds as signed: Fluent Bit before v5.1.
    pub signed_seconds: bool,
}

impl Json {
    pub(crate) const DEFAULT: Self =
        Self { escape_unicode: true, nan_to_null: false, simd: true, signed_seconds: false };
}

impl Default for Json {
    fn default() -> Self {
        Self::DEFAULT
    }
}
