//! Copies text sixteen bytes at a time, up to a byte that needs a closer look.

#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use super::out::Out;
use crate::alloc::NoMemory;

pub const WIDTH: usize = 16;

pub type Block = [u8; WIDTH];

/// The first bytes of `rest`, and zeros past its end.
#[inline(always)]
pub fn load(rest: &[u8]) -> Block {
    if let Some(block) = rest.first_chunk() {
        return *block;
    }
    // Two loads that overlap are far cheaper than a copy of a length that varies.
    let word = if let (Some(head), Some(tail)) = (rest.first_chunk(), rest.last_chunk()) {
        let tail = u64::from_le_bytes(*tail) >> 8 >> (8 * (15 - rest.len()));
        u128::from(u64::from_le_bytes(*head)) | u128::from(tail) << 64
    } else if let (Some(head), Some(tail)) = (rest.first_chunk(), rest.last_chunk()) {
        let tail = u64::from(u32::from_le_bytes(*tail)) << (8 * (rest.len() - 4));
        (u64::from(u32::from_le_bytes(*head)) | tail).into()
    } else if let Some(last) = rest.len().checked_sub(1) {
        let byte = |at: usize| u32::from(rest[at]) << (8 * at);
        (byte(0) | byte(last / 2) | byte(last)).into()
    } else {
        0
    };
    word.to_le_bytes()
}

/// Appends `bytes` as they are. Most are short, and then a call to `memcpy` is most of the cost.
#[inline(always)]
pub fn copy(out: &mut Out, bytes: &[u8]) -> Result<(), NoMemory> {
    if bytes.len() > 4 * WIDTH {
        return out.extend(bytes);
    }
    // SAFETY: `copy_blocks` returns what it wrote.
    unsafe { out.fill(bytes.len(), |room| copy_blocks(room.as_mut_ptr().cast(), bytes, |_| true)) }
}

/// Appends a quote, `text`, a quote and `separator`, if no byte of it needs escaping. Otherwise it
/// stops somewhere before the first that does, and returns where.
#[inline(always)]
pub fn quote_plain(out: &mut Out, text: &[u8], separator: u8) -> Result<Option<usize>, NoMemory> {
    /// Inline, it would take the registers of the caller's loop.
    #[inline(never)]
    unsafe fn copy_while_plain(to: *mut u8, text: &[u8]) -> usize {
        // SAFETY: the caller's promise.
        unsafe { copy_blocks(to, text, is_plain) }
    }

    let mut stop = None;
    // SAFETY: all of it fits, and each count is of the bytes that were written.
    unsafe {
        out.fill(text.len() + 3, |room| {
            let to = room.as_mut_ptr().cast::<u8>();
            to.write(b'"');
            let copied = copy_while_plain(to.add(1), text);
            if copied != text.len() {
                stop = Some(copied);
                return 1 + copied;
            }
            to.add(1 + copied).cast::<[u8; 2]>().write([b'"', separator]);
            room.len()
        })?;
    }
    Ok(stop)
}

/// Copies `text` for as long as its blocks `pass`, and returns how far. The pieces overlap so as
/// to end where the text does, and a short text is repeated to fill a block.
///
/// # Safety
/// There must be room for `text` at `to`.
#[inline(always)]
unsafe fn copy_blocks(to: *mut u8, text: &[u8], pass: impl Fn(Block) -> bool) -> usize {
    /// # Safety
    /// That many bytes must lie within `text` from `at`.
    #[inline(always)]
    unsafe fn piece<T: Copy>(to: *mut u8, text: &[u8], at: usize) -> T {
        // SAFETY: the promises of both callers.
        unsafe {
            let piece = text.as_ptr().add(at).cast::<T>().read_unaligned();
            to.add(at).cast::<T>().write_unaligned(piece);
            piece
        }
    }

    let len = text.len();
    let both = |[head, tail]: [u64; 2]| {
        if pass((u128::from(head) | u128::from(tail) << 64).to_le_bytes()) { len } else { 0 }
    };
    // SAFETY: no piece goes past `len`.
    unsafe {
        if len > WIDTH {
            let mut at = 0;
            while at < len - WIDTH {
                if !pass(piece(to, text, at)) {
                    return at;
                }
                at += WIDTH;
            }
            if pass(piece(to, text, len - WIDTH)) { len } else { at }
        } else if len >= 8 {
            both([0, len - 8].map(|at| piece(to, text, at)))
        } else if len >= 4 {
            let [head, tail] = [0, len - 4].map(|at| u64::from(piece::<u32>(to, text, at)));
            both([head | tail << 32; 2])
        } else if len > 0 {
            let bytes = u32::from_le_bytes([0, len / 2, len - 1, 0].map(|at| piece(to, text, at)));
            both([u64::from(bytes) * 0x1_0000_0001; 2])
        } else {
            0
        }
    }
}

#[inline(always)]
fn is_plain(block: Block) -> bool {
    let marks = marks(block);
    marks.others::<true>() | marks.quoted == 0
}

/// Copies `text` from `at` until a byte needs escaping, and returns where that is. `ASCII` is
/// whether those beyond ASCII do.
#[inline(always)]
pub fn copy_plain<const ASCII: bool>(
    out: &mut Out,
    text: &[u8],
    at: usize,
) -> Result<Option<usize>, NoMemory> {
    let stops = |block| {
        let marks = marks(block);
        marks.others::<ASCII>() | marks.quoted
    };
    let mut rest = text.get(at..).unwrap_or_default();
    let (block, stops) = loop {
        let Some((&block, next)) = rest.split_first_chunk() else {
            let block = load(rest);
            let stops = stops(block);
            // The zeros that pad it are the first stop, so that nothing waits for the marks.
            if stops.trailing_zeros() as usize == rest.len() {
                return out.put(block, rest.len()).map(|()| None);
            }
            break (block, stops);
        };
        match stops(block) {
            0 => out.put(block, WIDTH)?,
            stops => break (block, stops),
        }
        rest = next;
    };
    let plain = stops.trailing_zeros() as usize;
    out.put(block, plain)?;
    Ok(Some(text.len() - rest.len() + plain))
}

/// As [`copy_plain`], but where the processor can, it escapes quotes and backslashes on the way.
/// JSON inside a string has one every few bytes.
#[inline(always)]
pub fn copy_quoted<const ASCII: bool>(
    out: &mut Out,
    text: &[u8],
    at: usize,
) -> Result<Option<usize>, NoMemory> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("ssse3") && is_x86_feature_detected!("popcnt") {
        // SAFETY: it has them.
        return unsafe { x86::copy_quoted::<ASCII>(out, text, at) };
    }
    copy_plain::<ASCII>(out, text, at)
}

/// A bit for each byte of a block, the lowest for the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Marks {
    /// A quote or a backslash.
    quoted: u16,
    /// A control character, which DEL is too.
    control: u16,
    /// Beyond ASCII.
    high: u16,
}

impl Marks {
    /// Those that take more than a backslash.
    #[inline(always)]
    fn others<const ASCII: bool>(self) -> u16 {
        if ASCII { self.control | self.high } else { self.control }
    }
}

#[cfg(not(target_arch = "x86_64"))]
use portable_marks as marks;
#[cfg(target_arch = "x86_64")]
use x86::marks;

/// Eight bytes to a word. No sum below carries out of its byte.
#[cfg_attr(target_arch = "x86_64", allow(dead_code))]
#[inline(always)]
fn portable_marks(block: Block) -> Marks {
    const EACH: u64 = u64::MAX / 0xff;
    const TOP: u64 = EACH * 0x80;

    let block = u128::from_le_bytes(block);
    let gather = |test: fn(u64) -> u64| {
        let tops = |word| ((test(word) & TOP).wrapping_mul(0x0002_0408_1020_4081) >> 56) as u8;
        u16::from_le_bytes([tops(block as u64), tops((block >> 64) as u64)])
    };
    #[inline(always)]
    fn is_not(word: u64, byte: u8) -> u64 {
        ((word & !TOP) ^ (EACH * u64::from(byte))) + !TOP
    }
    Marks {
        quoted: gather(|word| !(word | (is_not(word, b'"') & is_not(word, b'\\')))),
        control: gather(|word| !(word | (((word & !TOP) + EACH * 0x60) & is_not(word, 0x7f)))),
        high: gather(|word| word),
    }
}
