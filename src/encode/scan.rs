//! Copies text sixteen bytes at a time, up to a byte that needs a closer look.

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
    if bytes.len() <= WIDTH { out.put(load(bytes), bytes.len()) } else { out.extend(bytes) }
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

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Block, Marks, NoMemory, Out, WIDTH, load};

    const HALF: usize = WIDTH / 2;

    /// For each choice among eight bytes, the shuffle that puts a ninth before each chosen one.
    static SPREADS: [Block; 256] = {
        let (mut table, mut chosen) = ([[HALF as u8; WIDTH]; 256], 0);
        while chosen < table.len() {
            let (mut from, mut to) = (0, 0);
            while from < HALF {
                to += (chosen >> from) & 1;
                table[chosen][to] = from as u8;
                (from, to) = (from + 1, to + 1);
            }
            chosen += 1;
        }
        table
    };

    #[inline(always)]
    fn vector(block: Block) -> __m128i {
        // SAFETY: both are any 16 bytes.
        unsafe { transmute(block) }
    }

    #[inline(always)]
    pub fn marks(block: Block) -> Marks {
        let bytes = vector(block);
        // SAFETY: every x86-64 has SSE2.
        unsafe {
            let is = |byte: u8| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8));
            let low = _mm_cmpeq_epi8(bytes, _mm_min_epu8(bytes, _mm_set1_epi8(0x1f)));
            Marks {
                quoted: _mm_movemask_epi8(_mm_or_si128(is(b'"'), is(b'\\'))) as u16,
                control: _mm_movemask_epi8(_mm_or_si128(low, is(0x7f))) as u16,
                high: _mm_movemask_epi8(bytes) as u16,
            }
        }
    }

    #[target_feature(enable = "ssse3,popcnt")]
    pub fn copy_quoted<const ASCII: bool>(
        out: &mut Out,
        text: &[u8],
        mut at: usize,
    ) -> Result<Option<usize>, NoMemory> {
        let backslashes = _mm_set1_epi8(b'\\' as i8);
        // Appends the first `count` bytes of a block, in which only they are marked.
        let put = |out: &mut Out, block: Block, quoted: u16, count: usize| {
            let [first, second] = quoted.to_le_bytes();
            let mut half = |bytes, quoted: u8, count: usize| {
                let spread = _mm_shuffle_epi8(bytes, vector(SPREADS[usize::from(quoted)]));
                // SAFETY: both are any 16 bytes.
                out.put::<WIDTH>(
                    unsafe { transmute::<__m128i, Block>(spread) },
                    count + quoted.count_ones() as usize,
                )
            };
            half(_mm_unpacklo_epi64(vector(block), backslashes), first, count.min(HALF))?;
            half(_mm_unpackhi_epi64(vector(block), backslashes), second, count.saturating_sub(HALF))
        };
        while let Some(&block) = text.get(at..).and_then(<[u8]>::first_chunk) {
            let marks = marks(block);
            if marks.others::<ASCII>() != 0 {
                break;
            }
            put(out, block, marks.quoted, WIDTH)?;
            at += WIDTH;
        }
        let block = load(text.get(at..).unwrap_or_default());
        let marks = marks(block);
        let count = marks.others::<ASCII>().trailing_zeros();
        put(out, block, marks.quoted & !u16::MAX.unbounded_shl(count), count as usize)?;
        Ok(Some(at + count as usize).filter(|stop| *stop < text.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_paths_mark_every_byte_in_every_place() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (byte, place) in (0..=255).flat_map(|byte| (0..WIDTH).map(move |at| (byte, at))) {
            for _ in 0..8 {
                let mut block: Block = rng.u128(..).to_le_bytes();
                block[place] = byte;
                let bits = |test: fn(u8) -> bool| {
                    (0..WIDTH).map(|at| u16::from(test(block[at])) << at).sum()
                };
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
}
