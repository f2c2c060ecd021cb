//! Compiles the calls that tch lacks, and tells the program where libtorch is.

use std::env;
use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    println!("cargo::rerun-if-changed=src/native/calls.cpp");
    let libtorch = env::var_os("LIBTORCH").map(PathBuf::from);
    let libtorch = libtorch.ok_or("LIBTORCH is not set: build with scripts/install-models")?;

    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(0)
        .warnings(false)
        .include(libtorch.join("include"))
        .file("src/native/calls.cpp")
        .try_compile("dj_sql_native")?;

    // RPATH, unlike RUNPATH, wins over another libtorch in LD_LIBRARY_PATH.
    println!("cargo::rustc-link-arg=-Wl,--disable-new-dtags");
    println!("cargo::rustc-link-arg=-Wl,-rpath={}", libtorch.join("lib").display());
    // tch also names libtorch_cuda, whose own dependencies are installed only beside a driver.
    println!("cargo::rustc-link-arg=-Wl,--allow-shlib-undefined");
    Ok(())
}
