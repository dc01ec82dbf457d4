//! Parts that drive the `weir` binary from outside.
