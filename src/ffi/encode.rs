//! The encoders, for plugin authors.
