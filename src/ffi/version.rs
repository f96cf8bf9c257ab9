//! Tells a program whether the library that it runs with is as new as its header.

use libc::c_int;

/// The version of this header, as 10000 * major + 100 * minor + patch.
pub const FLB_OUTPUT_SPLIT_VERSION: c_int = 200;

/// The version of the library. If it is below `FLB_OUTPUT_SPLIT_VERSION`, the library ignores the
/// fields that were added since. Version 0.1.0 lacks this function.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_version() -> c_int {
    FLB_OUTPUT_SPLIT_VERSION
}

#[test]
fn is_that_of_the_package() {
    let parts = env!("CARGO_PKG_VERSION").split('.').map(|part| part.parse::<c_int>().unwrap());
    assert_eq!(flb_output_split_version(), parts.fold(0, |version, part| version * 100 + part));
}
