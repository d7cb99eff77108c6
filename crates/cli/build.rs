//! Lets the binary find DuckDB's prebuilt library with no variable set.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_BUNDLED").is_some() {
        return;
    }
    let here = if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos") { "@loader_path" } else { "$ORIGIN" };
    // Beside the binary in `target/` and in the tarball, and under `lib/` where pip installs it.
    for folder in ["", "/../lib/siltstone"] {
        println!("cargo::rustc-link-arg-bins=-Wl,-rpath,{here}{folder}");
    }
}
