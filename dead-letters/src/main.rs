//! Shows the records that Fluent Bit could not deliver, and puts them back in its queue.

#![forbid(unsafe_code)]

mod files;
mod problems;
mod requeue;
mod show;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use problems::Problems;

const USAGE: &str = "\
Usage: flb-dead-letters show PATH...
       flb-dead-letters requeue STORAGE_PATH [REJECTED_PATH]

show     Prints one line of JSON for each record in the dead letters at or under each PATH.
requeue  Puts the dead letters under Fluent Bit's storage.path back in its queue. Its next start or
         reload delivers each to the output that failed. Give storage.rejected.path too if that
         has a slash in it.

A file that cannot be read is named and left as it is, and the exit status is then 1.";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let command = arguments.first().and_then(|command| command.to_str());
    let paths: Vec<&Path> = arguments.iter().skip(1).map(Path::new).collect();
    let mut problems = Problems::default();
    match (command, &paths[..]) {
        _ if arguments.iter().any(|word| word == "--help" || word == "-h") => println!("{USAGE}"),
        (Some("--version"), []) => println!("flb-dead-letters {}", env!("CARGO_PKG_VERSION")),
        (Some("show"), [_, ..]) => show::run(&paths, &mut problems),
        (Some("requeue"), [storage]) => requeue::run(storage, None, &mut problems),
        (Some("requeue"), [storage, path]) => requeue::run(storage, Some(path), &mut problems),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    }
    if problems.0 == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
