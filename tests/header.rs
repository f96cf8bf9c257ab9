//! The committed header is what cbindgen makes of the source, and compiles as C99 and C++.

#[path = "support/cc.rs"]
mod cc;

use std::{env, fs};

const HEADER: &str = "include/flb_output_split.h";
const GLUE_HEADER: &str = "fluent-bit/common/flb_output_split_glue.h";

fn check(header: &str, source: &str, config: cbindgen::Config) {
    let mut generated = Vec::new();
    let builder = cbindgen::Builder::new().with_config(config).with_src(source);
    builder.generate().unwrap().write(&mut generated);
    let generated = String::from_utf8(generated).unwrap();

    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(header, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(header).unwrap() == generated,
        "{header} is out of date: UPDATE_HEADER=1 cargo test --test header"
    );
}

#[test]
fn headers_match_the_source() {
    let mut config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    check(HEADER, "src/ffi/mod.rs", config.clone());

    // cbindgen does not know that the public header's types are structs.
    let public = fs::read_to_string(HEADER).unwrap();
    for line in public.lines().filter(|line| line.starts_with("struct ")) {
        let name = line.split([' ', ';']).nth(1).unwrap();
        config.export.rename.insert(name.to_owned(), format!("struct {name}"));
    }
    config.export.include.clear();
    config.include_guard = Some("FLB_OUTPUT_SPLIT_GLUE_H".to_owned());
    config.sys_includes = ["stdbool.h", "stdint.h", "flb_output_split.h"].map(Into::into).into();
    config.header = Some(
        "/* SPDX-License-Identifier: Apache-2.0 */\n\n\
         /* What only our own C calls. The rules of flb_output_split.h hold here too. */"
            .to_owned(),
    );
    check(GLUE_HEADER, "src/ffi/glue/mod.rs", config);
}

#[test]
fn header_is_c99_and_cpp() {
    for (cpp, language, standard) in [(false, "c", "-std=c99"), (true, "c++", "-std=c++11")] {
        cc::run(cc::compiler(cpp).args([
            "-pedantic",
            "-fsyntax-only",
            standard,
            "-x",
            language,
            HEADER,
        ]));
    }
}
