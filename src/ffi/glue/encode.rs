//! The encoders, for the adopted outputs.
