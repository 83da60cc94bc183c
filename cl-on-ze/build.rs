fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcl_on_ze.so.1");
    // Our threads and the loader's copies of our function pointers outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
