fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libze_zeolite.so.1");
    // Our threads may outlive the last `dlclose`, so their code must stay mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
