//! Random msgpack that seeks out the encoder's corners, for its tests and its differential fuzzer.

use fastrand::Rng;

const BROKEN: &[&[u8]] = &[
    b"\x80",
    b"\xbf\xbf",
    b"\xc0\x80",
    b"\xc1\xbf",
    b"\xc3",
    b"\xe0\x80\x80",
    b"\xe0\x9f\xbf",
    b"\xe2\x82",
    b"\xe2",
    b"\xed\xa0\x80",
    b"\xed\xbf\xbf",
    b"\xf0\x80\x80\x80",
    b"\xf0\x8d\xa0\x80",
    b"\xf0\x9f\x9a",
    b"\xf0\x9f",
    b"\xf4\x90\x80\x80",
    b"\xf7\xbf\xbf\xbf",
    b"\xf8\x88\x80\x80\x80",
    b"\xfc",
    b"\xff",
];

pub struct Samples {
    pub rng: Rng,
    /// Text beyond ASCII never ends in a plain byte. See `docs/encoding.md` for the hosts' fault
    /// that this avoids.
    pub guard_ends: bool,
    /// Nothing is nested near the host's limit, and every time is one that it can print.
    pub tame: bool,
    out: Vec<u8>,
}

impl Samples {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), guard_ends: false, tame: true, out: Vec::new() }
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn text(&mut self) -> Vec<u8> {
        let most = self.pick(&[4, 20, 20, 70, 70, 300]);
        let length = if self.one_in(5000) { 70_000 } else { self.rng.usize(..most) };
        let (rarity, kinds) = (self.pick(&[1, 3, 10, 40, 1000]), self.rng.u8(..));
        let mut text = Vec::new();
        while text.len() < length {
            let kind = self.rng.u8(..8);
            if kinds >> kind & 1 == 0 || !self.one_in(rarity) {
                text.push(self.rng.u8(b'#'..=b'['));
                continue;
            }
            let character = match kind {
                0 => self.pick(&['"', '\\', '\n', '/', ',', ' ', '~']),
                1 => self.rng.char('\0'..' '),
                2 => '\x7f',
                3 => self.rng.char('\u{80}'..'\u{800}'),
                4 => self.rng.char('\u{800}'..='\u{ffff}'),
                5 => self.rng.char('\u{10000}'..),
                6 => {
                    text.extend(self.pick(BROKEN));
                    continue;
                }
                _ => {
                    text.push(self.rng.u8(0x80..));
                    continue;
                }
            };
            text.extend(character.encode_utf8(&mut [0; 4]).bytes());
        }
        if self.guard_ends && !text.is_ascii() && text.last().is_some_and(u8::is_ascii) {
            text.push(b'\n');
        }
        text
    }

    pub fn float(&mut self) -> f64 {
        let power = |exponent: i32| format!("1e{exponent}").parse::<f64>().unwrap();
        let number = match self.rng.u8(..8) {
            0 => f64::from_bits(self.rng.u64(..)),
            1 => self.rng.f64() * power(self.rng.i32(-15..22)),
            2 => f64::from(self.rng.u32(..100_000)) / power(self.rng.i32(0..12)),
            3 => power(self.rng.i32(-20..25)),
            4 => 2f64.powi(self.rng.i32(-70..70)),
            // Few bits after the point make a tie at the 17th digit likely.
            5 => {
                (self.rng.u64(..) >> self.rng.u32(11..40)) as f64
                    / f64::from(1 << self.rng.u32(..24))
            }
            6 => 1.7e9 + f64::from(self.rng.u32(..)) / 1e9,
            _ => self.pick(&[
                0.0,
                f64::NAN,
                f64::INFINITY,
                f64::MAX,
                f64::MIN_POSITIVE,
                2f64.powi(63),
            ]),
        };
        let step = if self.one_in(3) { self.rng.i64(-3..=3) } else { 0 };
        f64::from_bits(number.to_bits().wrapping_add_signed(step) ^ u64::from(self.one_in(3)) << 63)
    }

    /// Writes a length or a number in one of the `forms` that hold it, usually the shortest. Each
    /// is a marker, its count of bytes, and the most that it holds.
    fn head(&mut self, number: u64, forms: &[(u8, usize, u64)]) {
        let fitting: Vec<_> = forms.iter().filter(|form| number <= form.2).collect();
        let &(marker, size, _) = if self.one_in(8) { self.pick(&fitting) } else { fitting[0] };
        self.out.push(if size == 0 { marker | number as u8 } else { marker });
        self.out.extend(&number.to_be_bytes()[8 - size..]);
    }

    fn string(&mut self, text: &[u8]) {
        let forms = [(0xa0, 0, 31), (0xd9, 1, 0xff), (0xda, 2, 0xffff), (0xdb, 4, u64::MAX)];
        self.head(text.len() as u64, &forms);
        self.out.extend(text);
    }

    fn unsigned(&mut self, number: u64) {
        let small = [(0, 0, 127), (0xcc, 1, 0xff), (0xcd, 2, 0xffff), (0xce, 4, 0xffff_ffff)];
        let other = [(0xcf, 8, u64::MAX), (0xd0, 1, 127), (0xd3, 8, i64::MAX as u64)];
        self.head(number, &[&small[..], &other].concat());
    }

    fn array_of(&mut self, items: u64) {
        self.head(items, &[(0x90, 0, 15), (0xdc, 2, 0xffff), (0xdd, 4, u64::MAX)]);
    }

    fn map_of(&mut self, pairs: u64) {
        self.head(pairs, &[(0x80, 0, 15), (0xde, 2, 0xffff), (0xdf, 4, u64::MAX)]);
    }

    fn map(&mut self, levels: u32) {
        let wide = self.one_in(40);
        let pairs = self.rng.u64(..if wide { 400 } else { 7 });
        let names = self.pick(&[3, 30, 100_000]);
        self.map_of(pairs);
        for _ in 0..pairs {
            let number = self.rng.u32(..names);
            match self.rng.u8(..20) {
                0 => self.any(levels.min(1)),
                1 => {
                    let name = self.pick(&["date", "__internal__", "log", ""]);
                    self.string(name.as_bytes());
                }
                2 => self.out.extend(b"\xc4\x011"),
                3..=5 => self.string(format!("same.start.{number}.same.end").as_bytes()),
                6 | 7 => {
                    let text = self.text();
                    self.string(&text);
                }
                _ => self.string(number.to_string().as_bytes()),
            }
            self.any(if wide { levels.min(1) } else { levels });
        }
    }

    fn any(&mut self, levels: u32) {
        let bits = match self.rng.u8(..4) {
            0 => 10u64.pow(self.rng.u32(..20)) - self.rng.u64(..2),
            _ => self.rng.u64(..) >> self.rng.u32(..64),
        };
        match self.rng.u8(..if levels == 0 { 13 } else { 16 }) {
            0 => self.out.push([0xc0, 0xc2, 0xc3][bits as usize % 3]),
            1 => self.unsigned(bits),
            2 => {
                rmp::encode::write_sint(&mut self.out, (bits as i64).wrapping_neg()).unwrap();
            }
            3 => {
                let number = self.float() as f32;
                rmp::encode::write_f32(&mut self.out, number).unwrap();
            }
            4..=6 => {
                let number = self.float();
                rmp::encode::write_f64(&mut self.out, number).unwrap();
            }
            7 => {
                let data = self.text();
                if self.rng.bool() {
                    rmp::encode::write_bin_len(&mut self.out, data.len() as u32).unwrap();
                } else {
                    rmp::encode::write_ext_meta(&mut self.out, data.len() as u32, bits as i8)
                        .unwrap();
                }
                self.out.extend(data);
            }
            8..=12 => {
                let text = self.text();
                self.string(&text);
            }
            13 => {
                let items = self.rng.u64(..5);
                self.array_of(items);
                (0..items).for_each(|_| self.any(levels - 1));
            }
            14 if self.one_in(8) => {
                let depth = if self.tame { self.rng.u32(..12) } else { self.rng.u32(56..66) };
                for _ in 0..depth {
                    let level = self.pick(&[&b"\x91"[..], b"\x81\xa1k", b"\x82\xa1k\x01\xa1k"]);
                    self.out.extend(level);
                }
                self.map(0);
            }
            _ => self.map(levels - 1),
        }
    }

    pub fn value(&mut self) -> Vec<u8> {
        self.any(3);
        std::mem::take(&mut self.out)
    }

    fn event_time(&mut self, seconds: u32, nanos: u32) {
        self.out.extend(if self.rng.u8(..20) == 0 { &b"\xc7\x08\0"[..] } else { b"\xd7\0" });
        self.out.extend([seconds, nanos].map(u32::to_be_bytes).as_flattened());
    }

    fn time(&mut self) {
        let (seconds, nanos) = (self.rng.u32(..), self.rng.u32(..1_000_000_000));
        match self.rng.u8(..if self.tame { 12 } else { 17 }) {
            0 => self.unsigned(u64::from(seconds >> 1)),
            1 => {
                let time = f64::from(seconds >> 1) + f64::from(nanos) / 1e9;
                rmp::encode::write_f64(&mut self.out, time).unwrap();
            }
            2 => self.event_time(u32::MAX, 0),
            3 => self.event_time(u32::MAX - 1, 0),
            4 => self.event_time(seconds, 0),
            5..=11 => self.event_time(seconds >> 1, nanos),
            12 => {
                let (seconds, nanos) =
                    (self.pick(&[seconds, u32::MAX, u32::MAX - 2]), self.rng.u32(..));
                self.event_time(seconds, nanos);
            }
            // C's `gmtime` has no answer from about 2⁵⁶ seconds.
            13 => {
                let size = self.rng.i64(..) >> self.rng.u32(9..64);
                self.unsigned(size as u64);
            }
            14 => {
                let time = self.float();
                rmp::encode::write_f64(&mut self.out, if time.abs() < 1e16 { time } else { -1.5 })
                    .unwrap();
            }
            15 => self.unsigned(u64::from(u32::MAX - seconds % 3)),
            _ => {
                let wrong =
                    self.pick(&[&b"\xc0"[..], b"\xff", b"\xca\0\0\0\0", b"\xd4\0\0", b"\xa0"]);
                self.out.extend(wrong);
            }
        }
    }

    pub fn chunk(&mut self) -> Vec<u8> {
        for _ in 0..self.rng.u32(..8) {
            let items = if !self.tame && self.one_in(40) { 3 } else { 2 };
            self.array_of(items);
            if self.one_in(5) {
                self.time();
            } else {
                self.array_of(2);
                self.time();
                match self.rng.u8(..40) {
                    0 if !self.tame => self.any(0),
                    0..8 => self.map(1),
                    _ => self.map_of(0),
                }
            }
            if !self.tame && self.one_in(40) { self.any(0) } else { self.map(2) }
        }
        std::mem::take(&mut self.out)
    }
}
