//! The vector instructions of x86-64.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Block, Marks, NoMemory, Out, WIDTH, load};

const HALF: usize = WIDTH / 2;
/// The most that a block grows to.
const SPREAD: usize = 2 * WIDTH;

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
    at: usize,
) -> Result<Option<usize>, NoMemory> {
    let mut rest = text.get(at..).unwrap_or_default();
    while !rest.is_empty() {
        // As many blocks as surely fit, so that a buffer that will do is not made to grow.
        out.reserve(2 * SPREAD)?;
        let piece = &rest[..rest.len().min((out.room() / SPREAD - 1) * WIDTH)];
        let mut copied = 0;
        // SAFETY: there is room to spread each whole block, and one more.
        unsafe {
            out.fill(out.room(), |room| {
                let start = room.as_mut_ptr().cast::<u8>();
                let (mut to, mut left) = (start, piece);
                while let Some((&block, next)) = left.split_first_chunk() {
                    let marks = marks(block);
                    if marks.others::<ASCII>() != 0 {
                        break;
                    }
                    (to, left) = (spread(to, block, marks.quoted), next);
                }
                let block = load(left);
                let marks = marks(block);
                let count = marks.others::<ASCII>().trailing_zeros() as usize;
                to = spread(to, block, marks.quoted & !u16::MAX.unbounded_shl(count as u32));
                copied = piece.len() - left.len() + count;
                to.offset_from_unsigned(start) - (WIDTH - count)
            })?;
        }
        rest = &rest[copied..];
        if copied < piece.len() {
            return Ok(Some(text.len() - rest.len()));
        }
    }
    Ok(None)
}

/// Writes a block with a backslash before each byte that is `quoted`, and returns its end.
///
/// # Safety
/// There must be room for [`SPREAD`] bytes at `to`.
#[inline]
#[target_feature(enable = "ssse3,popcnt")]
unsafe fn spread(mut to: *mut u8, block: Block, quoted: u16) -> *mut u8 {
    let (bytes, backslashes) = (vector(block), _mm_set1_epi8(b'\\' as i8));
    let halves = [_mm_unpacklo_epi64(bytes, backslashes), _mm_unpackhi_epi64(bytes, backslashes)];
    for (half, quoted) in halves.into_iter().zip(quoted.to_le_bytes()) {
        let spread = _mm_shuffle_epi8(half, vector(SPREADS[usize::from(quoted)]));
        // SAFETY: each half takes one block at most.
        unsafe {
            _mm_storeu_si128(to.cast(), spread);
            to = to.add(HALF + quoted.count_ones() as usize);
        }
    }
    to
}
