//! `snprintf`, for the few conversions that plugins make for every record: `%s`, `%ld`, `%lu`, and
//! the last with a width of zeros, as in `%09lu`.

use std::io::Write;

/// The arguments that follow a format. Each is asked for once, as the type that the format gives.
pub trait Arguments {
    /// `None` for a null pointer.
    fn text(&mut self) -> Option<&[u8]>;
    fn long(&mut self) -> u64;
}

/// Writes the text, with no NUL, and returns its size. `None` leaves it to the C library, for any
/// other conversion or a lack of room.
pub fn print(mut room: &mut [u8], mut format: &[u8], from: &mut impl Arguments) -> Option<usize> {
    let (size, mut digits) = (room.len(), itoa::Buffer::new());
    loop {
        let plain = format.iter().take_while(|&&byte| byte != b'%').count();
        room.write_all(&format[..plain]).ok()?;
        let (text, width, rest) = match &format[plain..] {
            [] => return Some(size - room.len()),
            [_, b's', rest @ ..] => (from.text()?, 0, rest),
            [_, b'l', b'd', rest @ ..] => (digits.format(from.long() as i64).as_bytes(), 0, rest),
            [_, b'l', b'u', rest @ ..] => (digits.format(from.long()).as_bytes(), 0, rest),
            [_, b'0', width @ b'1'..=b'9', b'l', b'u', rest @ ..] => {
                (digits.format(from.long()).as_bytes(), usize::from(width - b'0'), rest)
            }
            _ => return None,
        };
        room.write_all(&b"000000000"[..width.saturating_sub(text.len())]).ok()?;
        room.write_all(text).ok()?;
        format = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Given(u64);

    impl Arguments for Given {
        fn text(&mut self) -> Option<&[u8]> {
            (self.0 > 0).then_some(b"a%sb")
        }

        fn long(&mut self) -> u64 {
            self.0
        }
    }

    fn printed(room: usize, format: &str, number: u64) -> Option<String> {
        let mut text = vec![0; room];
        let size = print(&mut text, format.as_bytes(), &mut Given(number))?;
        String::from_utf8(text[..size].to_vec()).ok()
    }

    #[test]
    fn numbers_of_every_length() {
        let mut rng = fastrand::Rng::with_seed(1);
        for n in (0..64).map(|shift| rng.u64(..) >> shift).chain([0, u64::MAX]) {
            let expected = format!(".{n:03}Z {n:09} {n}i{}", n as i64);
            assert_eq!(printed(99, ".%03luZ %09lu %lui%ld", n), Some(expected));
        }
    }

    #[test]
    fn an_argument_stays_text() {
        assert_eq!(printed(11, "p/%s/%s", 1).unwrap(), "p/a%sb/a%sb");
    }

    #[test]
    fn the_rest_is_left_to_the_c_library() {
        for format in ["%d", "%f", "%%", "%", "%.3s", "%5lu", "%010lu", "%03ld", "%llu"] {
            assert_eq!(printed(99, format, 1), None, "{format}");
        }
        assert_eq!(printed(99, "%s", 0), None);
        assert_eq!(printed(10, "p/%s/%s", 1), None);
    }
}
