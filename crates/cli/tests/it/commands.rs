//! The commands themselves: their lines, exit codes and artifacts.
