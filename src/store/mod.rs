//! What is kept under `storage.path`: a journal beside each chunk, and dead letters.
//!
//! Nothing here can lose a record by failing. Without its journal a chunk is sent again, and a
//! dead letter that cannot be written is logged. `docs/storage.md` gives both formats.

pub mod attempt;
pub mod disk;
pub mod journal;
pub mod key;
pub mod letter;
pub mod records;
pub mod rejected;
pub mod released;
pub mod shutdown;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use disk::Durability;
pub use journal::Place;
use journal::{Journal, Mark};
use key::{Content, Key, OutputKey};
use letter::Note;
use rejected::Rejected;

/// One running configuration's view of its `storage.path`.
pub struct Store {
    root: PathBuf,
    durability: Durability,
    outputs: Vec<Output>,
    /// Of a journal that could not be written. A full disk would fail every request's entry.
    has_warned: AtomicBool,
    /// Where its dead letters go.
    pub rejected: Rejected,
}

/// An output instance of any plugin.
pub struct Output {
    /// The engine's number for it, which another configuration may give to another output.
    pub id: i32,
    /// Its alias, or else a name such as `http.0`.
    pub name: Vec<u8>,
    /// Where it sends.
    pub key: OutputKey,
}

impl Store {
    /// Also removes what a crash, or a Fluent Bit without this library, left behind.
    pub fn open(root: PathBuf, durability: Durability, rejected: Rejected) -> Self {
        journal::sweep(&root);
        rejected.sweep();
        Self { root, durability, outputs: Vec::new(), has_warned: false.into(), rejected }
    }

    /// Outputs that are configured alike are told apart by their order.
    pub fn add_output(&mut self, mut output: Output) {
        while self.outputs.iter().any(|other| other.key == output.key) {
            output.key = output.key.twin();
        }
        self.outputs.push(output);
    }

    /// The output that the engine numbers so.
    pub fn output(&self, id: i32) -> Option<&Output> {
        self.outputs.iter().find(|output| output.id == id)
    }

    /// The output that a requeued letter is for: the one that sends where the failed one did,
    /// whatever it is called now, or else the one that has its name.
    pub fn addressee(&self, note: &Note) -> Option<&Output> {
        let outputs = || self.outputs.iter();
        outputs()
            .find(|output| Some(output.key) == note.key)
            .or_else(|| outputs().find(|output| output.name == note.output))
            .or_else(|| outputs().find(|output| released::is_named(note, &output.name)))
    }

    /// The journal of a chunk.
    pub fn journal(&self, chunk: Place) -> io::Result<Journal> {
        Ok(Journal::new(journal::path(&self.root, chunk)?, self.durability))
    }

    /// Notes that the engine will not offer `chunk`, which holds `data`, to `output` again.
    pub fn finish(&self, output: &Output, chunk: Place, data: &[u8]) -> io::Result<()> {
        let key = Key::new(output.key, chunk.name, Content::of(data));
        self.journal(chunk)?.append(key, [(0..0, Mark::Finished)])
    }

    /// Whether an earlier run called [`finish`](Self::finish) with the same arguments.
    pub fn has_finished(&self, output: &Output, chunk: Place, data: &[u8]) -> bool {
        let bytes = self.journal(chunk).map(|journal| journal.read()).unwrap_or_default();
        let mut key = None;
        journal::entries(&bytes).any(|entry| {
            let hash = || Key::new(output.key, chunk.name, Content::of(data));
            entry.mark == Mark::Finished && entry.key == *key.get_or_insert_with(hash)
        })
    }
}
