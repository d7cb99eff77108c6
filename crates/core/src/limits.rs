//! The sizes past which input is refused. Each is far above what real projects bring.

/// The largest SQL, YAML or Markdown file.
pub const FILE_BYTES: u64 = 64 << 20;
