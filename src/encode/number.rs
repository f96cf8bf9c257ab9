//! Prints numbers as Fluent Bit has `printf` print them: a float with `%.1f` if it is a whole
//! number that fits a `long long`, and otherwise with `%.16g`.

use std::io::Write;

use super::out::{Out, Room};
use crate::alloc::NoMemory;
use crate::chunk::as_long_long;

const E8: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
/// The significant digits of `%.16g`.
const PRECISION: usize = 16;
const MANTISSA_BITS: i32 = 52;

/// Room for any number, and for the rest of the register that its last digits are stored from.
const ROOM: usize = 48;

/// Every power of five that fits.
static FIVES: [u64; 28] = {
    let (mut powers, mut n) = ([1; 28], 1);
    while n < powers.len() {
        powers[n] = powers[n - 1] * 5;
        n += 1;
    }
    powers
};

/// The eight digits of a number below 10⁸, the first in the lowest byte. Each step divides every
/// lane of the word at once, by multiplying with a reciprocal.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}

/// Appends a number below 10⁸, padded with zeros to a `width` from 1 to 8.
#[inline(always)]
pub fn padded(out: &mut Out, number: u64, width: u32) -> Result<(), NoMemory> {
    out.within(|room| put_padded(room, number, width))
}

#[inline(always)]
pub fn unsigned(out: &mut Out, number: u64) -> Result<(), NoMemory> {
    out.within(|room| put_integer(room, false, number))
}

#[inline(always)]
pub fn signed(out: &mut Out, number: i64) -> Result<(), NoMemory> {
    out.within(|room| put_integer(room, number < 0, number.unsigned_abs()))
}

#[inline(always)]
pub fn float(out: &mut Out, number: f64, nan_to_null: bool) -> Result<(), NoMemory> {
    if number.is_nan() && nan_to_null {
        return out.extend(b"null");
    }
    out.within(|room| put_float(room, number))
}

#[inline(always)]
fn put_padded(mut room: Room<ROOM>, number: u64, width: u32) -> Room<ROOM> {
    let digits = eight_digits(number);
    let unused = (digits.trailing_zeros() / 8).min(8 - width);
    room.put(((digits | ZEROS) >> (8 * unused)).to_le_bytes(), 8 - unused as usize);
    room
}

#[inline(never)]
fn put_integer(mut room: Room<ROOM>, is_negative: bool, magnitude: u64) -> Room<ROOM> {
    room.put([b'-'], is_negative.into());
    if magnitude < E8 {
        return put_padded(room, magnitude, 1);
    }
    let upper = magnitude / E8;
    if upper < E8 {
        room = put_padded(room, upper, 1);
    } else {
        room = put_padded(room, upper / E8, 1);
        room = put_padded(room, upper % E8, 8);
    }
    put_padded(room, magnitude % E8, 8)
}

#[inline(never)]
fn put_float(mut room: Room<ROOM>, number: f64) -> Room<ROOM> {
    let whole = as_long_long(number);
    if whole as f64 == number {
        room = put_integer(room, number.is_sign_negative(), whole.unsigned_abs());
        room.put(*b".0", 2);
        return room;
    }
    room.put([b'-'], number.is_sign_negative().into());
    if !number.is_finite() {
        room.put(if number.is_nan() { *b"nan" } else { *b"inf" }, 3);
        return room;
    }

    let magnitude = number.abs();
    let (digits, exponent) = rounded(magnitude).unwrap_or_else(|| rounded_slowly(magnitude));
    let digits =
        u128::from(eight_digits(digits / E8)) | u128::from(eight_digits(digits % E8)) << 64;
    let count = PRECISION - digits.leading_zeros() as usize / 8;
    let text = digits | u128::from(ZEROS) << 64 | u128::from(ZEROS);
    if let -4..0 = exponent {
        room.put(*b"0.000000", (1 - exponent) as usize);
        room.put(text.to_le_bytes(), count);
        return room;
    }

    let is_fixed = (0..PRECISION as i32).contains(&exponent);
    let before_point = if is_fixed { exponent as usize + 1 } else { 1 };
    room.put(text.to_le_bytes(), before_point);
    if count > before_point {
        room.put([b'.'], 1);
        room.put((text >> (8 * before_point)).to_le_bytes(), count - before_point);
    }
    if is_fixed {
        return room;
    }
    room.put(if exponent < 0 { *b"e-" } else { *b"e+" }, 2);
    put_padded(room, exponent.unsigned_abs().into(), 2)
}

/// The first 16 digits, exactly rounded with ties to even, and the power of ten of the first.
/// `None` outside about 10⁻¹² to 2⁵², where 128 bits do not hold the scaled mantissa.
#[inline(always)]
fn rounded(magnitude: f64) -> Option<(u64, i32)> {
    let bits = magnitude.to_bits();
    let mantissa = (bits & ((1 << MANTISSA_BITS) - 1)) | 1 << MANTISSA_BITS;
    let binary = (bits >> MANTISSA_BITS) as i32 - 1023;
    if binary >= MANTISSA_BITS {
        return None;
    }
    // Times log₁₀ 2. It is right, or one too low.
    let mut exponent = (binary * 78_913) >> 18;
    loop {
        let scale = PRECISION as i32 - 1 - exponent;
        let scaled = u128::from(mantissa) * u128::from(*FIVES.get(scale as usize)?);
        let shift = MANTISSA_BITS - binary - scale;
        let odd = (scaled >> shift) & 1;
        let digits = ((scaled + (1 << (shift - 1)) - 1 + odd) >> shift) as u64;
        if digits < E8 * E8 {
            return Some((digits, exponent));
        }
        exponent += 1;
    }
}

#[cold]
fn rounded_slowly(magnitude: f64) -> (u64, i32) {
    let mut text = [0; "1.234567890123456e-308".len()];
    // It fits.
    let _ = write!(&mut text[..], "{magnitude:.15e}");
    let value = |text: &[u8]| {
        let digits = text.iter().filter(|byte| byte.is_ascii_digit());
        digits.fold(0, |number, digit| 10 * number + u64::from(digit - b'0'))
    };
    let (digits, exponent) = text.split_at(PRECISION + 1);
    let sign = if exponent.contains(&b'-') { -1 } else { 1 };
    (value(digits), sign * value(exponent) as i32)
}
