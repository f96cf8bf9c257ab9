use std::ptr::NonNull;

use super::*;
use crate::encode::Storage;

/// Grows by no more than it must, and has a fence behind its room that shows a write past the end.
struct Fenced {
    bytes: Vec<u8>,
    written: usize,
}

const FENCE: [u8; 64] = [0xee; 64];

impl Fenced {
    fn run<T>(room: usize, write: impl FnOnce(&mut Out) -> Result<T, NoMemory>) -> (T, Vec<u8>) {
        let mut this = Self { bytes: vec![FENCE[0]; room + FENCE.len()], written: 0 };
        let result = Out::append(&mut this, |out| Ok(write(out)?)).unwrap();
        assert!(this.bytes.ends_with(&FENCE));
        (result, this.bytes[..this.written].to_vec())
    }
}

// SAFETY: all of `bytes` is there, and it moves only in `grow`.
unsafe impl Storage for Fenced {
    fn parts(&mut self) -> (NonNull<u8>, usize, usize) {
        let capacity = self.bytes.len() - FENCE.len();
        (NonNull::from(&mut self.bytes[..]).cast(), self.written, capacity)
    }

    fn grow(&mut self, more: usize) -> Result<(), NoMemory> {
        assert!(self.bytes.ends_with(&FENCE));
        self.bytes.resize(self.written + more + FENCE.len(), FENCE[0]);
        Ok(())
    }

    unsafe fn set_written(&mut self, count: usize) {
        self.written = count;
    }
}

fn letters(len: usize) -> Vec<u8> {
    (b'a'..=b'z').cycle().take(len).collect()
}

#[test]
fn plain_text_of_every_length_is_copied_within_its_room() {
    for text in (0..=100).map(letters) {
        assert_eq!(Fenced::run(0, |out| copy(out, &text)).1, text);
        let quoted = [b"\"", &text[..], b"\","].concat();
        assert_eq!(Fenced::run(0, |out| quote_plain(out, &text, b',')), (None, quoted));
    }
}

#[test]
fn quoting_stops_before_a_byte_to_escape_wherever_it_is() {
    for (len, place) in (1..=70).flat_map(|len| (0..len).map(move |place| (len, place))) {
        for byte in *b"\0\x1f\"\\\x7f\x80\xff" {
            let mut text = letters(len);
            text[place] = byte;
            let (stop, written) = Fenced::run(0, |out| quote_plain(out, &text, b','));
            let stop = stop.unwrap();
            assert!(stop <= place);
            assert_eq!(written, [b"\"", &text[..stop]].concat());
        }
    }
}

#[test]
fn quotes_are_escaped_within_any_room() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (len, room) in (0..150).flat_map(|len| (0..200).map(move |room| (len, room))) {
        let kinds = [&b"\""[..], b"\"\\a", b"\"abcdefghijklmnopqrstuvwxyz\n"][rng.usize(..3)];
        let text: Vec<u8> = (0..len).map(|_| kinds[rng.usize(..kinds.len())]).collect();
        let (stop, written) = Fenced::run(room, |out| copy_quoted::<true>(out, &text, 0));

        // Without the instructions for it, a quote is a stop too.
        assert!(stop.is_none_or(|at| !text[at].is_ascii_lowercase()));
        let taken = &text[..stop.unwrap_or(len)];
        assert!(!taken.contains(&b'\n'));
        assert_eq!(written, taken.escape_ascii().collect::<Vec<_>>());
    }
}

#[test]
fn both_paths_mark_every_byte_in_every_place() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (byte, place) in (0..=255).flat_map(|byte| (0..WIDTH).map(move |at| (byte, at))) {
        for _ in 0..8 {
            let mut block: Block = rng.u128(..).to_le_bytes();
            block[place] = byte;
            let bits =
                |test: fn(u8) -> bool| (0..WIDTH).map(|at| u16::from(test(block[at])) << at).sum();
            let expected = Marks {
                quoted: bits(|byte| b"\"\\".contains(&byte)),
                control: bits(|byte| byte.is_ascii_control()),
                high: bits(|byte| !byte.is_ascii()),
            };
            assert_eq!(marks(block), expected);
            assert_eq!(portable_marks(block), expected);
        }
    }
}

#[test]
fn a_load_is_padded_with_zeros() {
    let text: Vec<u8> = (201..=240).collect();
    for at in 0..=text.len() {
        let expected = std::array::from_fn(|n| text.get(at + n).copied().unwrap_or(0));
        assert_eq!(load(&text[at..]), expected);
    }
}
