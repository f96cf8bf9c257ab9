//! The command, run on letters of both formats. `released/` was written by Fluent Bit v5.1.1 with
//! the first release of this project: an oversized record in a group, and a chunk that got a 400.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use flb_output_split::store::letter::{Letter, Note, Reason, Signal};
use rmpv::Value;
use serde_json::json;
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_flb-dead-letters");
const NOTE: Note = Note {
    signal: Signal::Logs,
    tag: b"app/\"web\"",
    output: b"es.0",
    key: None,
    reason: Reason::Rejected,
    time: Duration::from_secs(1_800_000_000),
};

struct Run {
    status: i32,
    out: String,
    errors: String,
}

fn run(command: &str, paths: &[&dyn AsRef<OsStr>]) -> Run {
    let done = Command::new(PROGRAM).arg(command).args(paths).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { status: done.status.code().unwrap(), out: text(done.stdout), errors: text(done.stderr) }
}

/// The records at `path`, all of which must be readable, without the names of their files.
fn show(path: &Path) -> Vec<serde_json::Value> {
    let run = run("show", &[&path]);
    assert_eq!((run.status, &run.errors[..]), (0, ""));
    let parse = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let mut lines: Vec<_> = run.out.lines().map(parse).collect();
    for line in &mut lines {
        let file = line.as_object_mut().unwrap().remove("file").unwrap();
        assert!(Path::new(file.as_str().unwrap()).is_file());
    }
    lines.sort_by_key(|line| line["record"]["id"].as_u64());
    lines
}

fn pack(value: Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &value).unwrap();
    bytes
}

fn record(id: usize) -> Vec<u8> {
    pack(vec![Value::from(1_700_000_000), vec![(Value::from("id"), id.into())].into()].into())
}

fn put(storage: &TempDir, name: &str, note: Note, content: &[u8]) -> PathBuf {
    let path = storage.path().join(format!("rejected/letters/{name}.letter"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, [&Letter { note, content }.head().unwrap(), content].concat()).unwrap();
    path
}

/// A storage folder with the released version's files, under each of `tags` as a prefix.
fn released(tags: impl IntoIterator<Item = String>) -> TempDir {
    let storage = TempDir::new().unwrap();
    fs::create_dir(storage.path().join("rejected")).unwrap();
    for tag in tags {
        for file in fs::read_dir("tests/released").unwrap().map(Result::unwrap) {
            let name = format!("rejected/{tag}{}", file.file_name().display());
            fs::copy(file.path(), storage.path().join(name)).unwrap();
        }
    }
    storage
}

#[test]
fn the_released_versions_letters_are_shown_with_all_that_they_say() {
    let lines = show(Path::new("tests/released"));
    let text = lines[0]["record"]["log"].as_str().unwrap();
    assert_eq!(text.len(), 5000);
    assert_eq!(
        lines[0],
        json!({
            "time": "2023-11-14T22:13:20Z", "tag": "app_web.log", "output": "http.0",
            "reason": "oversized", "failed_at": "2027-01-04T13:29:59.218183518Z",
            "group": {"resource": {"attributes": {"service.name": "service-4"}},
                      "scope": {"name": "scope-2"}},
            "group_metadata": {"schema": "otlp", "resource_id": 4, "scope_id": 2},
            "record": {"id": 1, "log": text},
        })
    );
    let whose = |line: &serde_json::Value| {
        json!([line["tag"], line["output"], line["reason"], line["record"]["id"]])
    };
    let expected = [10, 11, 12].map(|id| json!(["audit", "audit_log", "failed_chunk", id]));
    assert_eq!(lines[1..].iter().map(whose).collect::<Vec<_>>(), expected);
}

#[test]
fn any_msgpack_is_shown_as_valid_json() {
    let fields: Vec<(Value, Value)> = vec![
        ("nan".into(), f64::NAN.into()),
        ("bin".into(), vec![0xabu8, 1].into()),
        (7.into(), Value::Array(vec![Value::Nil, true.into(), (-1).into(), 0.5f32.into()])),
        (Value::Nil, Value::Map(vec![])),
        ("text".into(), "a\n\"X".into()),
    ];
    let time = Value::Ext(0, [[0, 0, 0, 1], [0, 0, 0, 5]].concat());
    let header = Value::Array(vec![time, Value::Map(vec![("k".into(), 1.into())])]);
    let mut content = pack(Value::Array(vec![header, fields.into()]));
    *content.last_mut().unwrap() = 0xff;
    let storage = TempDir::new().unwrap();

    let expected = json!({
        "time": "1970-01-01T00:00:01.000000005Z", "tag": "app/\"web\"", "output": "es.0",
        "reason": "rejected", "failed_at": "2027-01-15T08:00:00Z", "metadata": {"k": 1},
        "record": {
            "nan": null, "bin": "ab01", "7": [null, true, -1, 0.5], "c0": {},
            "text": "a\n\"\u{fffd}",
        },
    });
    assert_eq!(show(&put(&storage, "a", NOTE, &content)), [expected]);
}

#[test]
fn requeue_moves_each_letter_once_and_changes_nothing_that_it_says() {
    let storage = released([String::new()]);
    put(&storage, "a", NOTE, &[record(20), record(21)].concat());
    let chunk = storage.path().join("tail.0/12-1700000000.5.flb");
    fs::create_dir(chunk.parent().unwrap()).unwrap();
    fs::write(&chunk, "Fluent Bit's own").unwrap();
    let before = show(storage.path());

    let first = run("requeue", &[&storage.path()]);
    assert_eq!(
        (first.status, &first.out[..]),
        (0, "Requeued 6 record(s) from 3 dead letter(s).\n")
    );
    assert!(run("requeue", &[&storage.path()]).out.starts_with("Requeued 0 "));
    assert!(show(storage.path()).is_empty() && chunk.exists());
    assert_eq!(show(&storage.path().join("requeued")), before);
}

#[test]
fn what_cannot_be_read_is_named_and_left_and_the_rest_goes_on() {
    let storage = TempDir::new().unwrap();
    let whole = fs::read(put(&storage, "whole", NOTE, &record(1))).unwrap();
    let changed = |at: usize, byte: u8| [&whole[..at], &[byte], &whole[at + 1..]].concat();
    let mut newer = changed(whole.windows(5).position(|word| word == b"split").unwrap() + 5, 3);
    newer[2..6].fill(0);
    let mut bad = Vec::new();
    for (name, bytes, cause) in [
        ("empty", &[][..], "cut off"),
        ("short", &whole[..whole.len() - 1], "cut off"),
        ("flipped", &changed(whole.len() - 1, 2), "checksum"),
        ("text", &[b'x'; 100], "not a dead letter"),
        ("newer", &newer, "later release"),
    ] {
        let path = put(&storage, name, NOTE, &[]);
        fs::write(&path, bytes).unwrap();
        bad.push((path, cause));
    }
    let damaged = put(&storage, "damaged", NOTE, &[record(2), vec![1], record(3)].concat());
    bad.push((damaged.clone(), "is no record"));
    let contents = || bad.iter().map(|(path, _)| fs::read(path).unwrap()).collect::<Vec<_>>();
    let before = contents();

    let requeued = run("requeue", &[&storage.path()]);
    assert_eq!((requeued.status, requeued.errors.lines().count()), (1, bad.len()));
    for (path, cause) in &bad {
        let line = requeued.errors.lines().find(|line| line.contains(path.to_str().unwrap()));
        assert!(line.unwrap().contains(cause), "{line:?}");
    }
    assert_eq!(contents(), before);
    assert_eq!(show(&storage.path().join("requeued")).len(), 1);

    let shown = run("show", &[&damaged]);
    assert_eq!((shown.status, shown.out.lines().count()), (1, 2));
}

#[test]
fn a_path_that_is_not_storage_path_moves_nothing() {
    let storage = released([String::new()]);
    put(&storage, "a", NOTE, &record(1));
    let outer = TempDir::new().unwrap();
    let inner = outer.path().join("inner");
    fs::rename(storage.path(), &inner).unwrap();

    for wrong in [outer.path(), &inner.join("rejected"), &inner.join("rejected/letters")] {
        let run = run("requeue", &[&wrong]);
        assert!(run.status == 1 && run.errors.contains("storage.path"), "{}", run.errors);
    }
    assert_eq!(run("requeue", &[&inner.join("missing")]).status, 1);
    assert_eq!(show(&inner).len(), 5);

    assert_eq!(run("requeue", &[&outer.path(), &"inner/rejected"]).status, 0);
    assert_eq!(show(&outer.path().join("requeued")).len(), 5);
}

#[test]
fn a_requeue_that_is_killed_leaves_each_record_in_one_place() {
    let storage = released((0..100).map(|tag| format!("{tag}.")));
    let queue = storage.path().join("requeued");
    let queued = || fs::read_dir(&queue).map_or(0, Iterator::count);
    let sorted = |mut lines: Vec<serde_json::Value>| {
        lines.sort_by_cached_key(ToString::to_string);
        lines
    };
    let all = sorted(show(storage.path()));

    while queued() < 200 {
        let goal = (queued() + 20).min(200);
        let mut command = Command::new(PROGRAM);
        let command = command.arg("requeue").arg(storage.path()).stdout(Stdio::null());
        let mut child = command.spawn().unwrap();
        while queued() < goal && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(queued() >= goal);
        assert!(sorted([show(storage.path()), show(&queue)].concat()) == all);
    }
}

#[test]
fn run_as_root_it_leaves_the_queue_to_fluent_bits_user() {
    let storage = released([String::new()]);
    for file in fs::read_dir(storage.path().join("rejected")).unwrap() {
        if chown(file.unwrap().path(), Some(1234), Some(1234)).is_err() {
            return eprintln!("skipped: this needs root");
        }
    }
    assert_eq!(run("requeue", &[&storage.path()]).status, 0);

    let queue = storage.path().join("requeued");
    let files = fs::read_dir(&queue).unwrap().map(|file| file.unwrap().path());
    let owners: Vec<_> = files.chain([queue]).map(|path| path.metadata().unwrap().uid()).collect();
    assert_eq!(owners, [1234; 3]);
}

#[test]
fn wrong_arguments_get_the_usage() {
    for run in [run("show", &[]), run("requeue", &[]), run("replay", &[&"."])] {
        assert!(run.status == 2 && run.errors.starts_with("Usage:"));
    }
    assert!(run("requeue", &[&"--help"]).out.starts_with("Usage:"));
}
