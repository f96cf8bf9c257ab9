//! Encodes bodies as Fluent Bit does, for less CPU.
