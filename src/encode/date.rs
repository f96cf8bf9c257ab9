//! Prints a record's time.

use super::number;
use super::out::Out;
use crate::alloc::NoMemory;
use crate::chunk::Time;

const SECONDS_PER_DAY: i64 = 86_400;

/// The values of `json_date_format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Date {
    /// `1700000000.123456`
    Double,
    /// `"2023-11-14T22:13:20.123456Z"`
    Iso8601,
    /// `1700000000`
    Epoch,
    /// `"2023-11-14 22:13:20.123456"`
    JavaSqlTimestamp,
    /// `1700000000123`
    EpochMs,
}

impl Date {
    /// In the order of Fluent Bit's `FLB_PACK_JSON_DATE_*`.
    pub const ALL: [Self; 5] =
        [Self::Double, Self::Iso8601, Self::Epoch, Self::JavaSqlTimestamp, Self::EpochMs];

    #[inline]
    pub(super) fn write(self, out: &mut Out, time: Time) -> Result<(), NoMemory> {
        let Time { seconds, nanos } = time;
        match self {
            Self::Double => number::float(out, seconds as f64 + nanos as f64 / 1e9, false),
            Self::Epoch => number::unsigned(out, seconds as u64),
            Self::EpochMs => {
                let millis = seconds.wrapping_mul(1000).wrapping_add(nanos / 1_000_000);
                number::unsigned(out, millis as u64)
            }
            Self::Iso8601 => calendar(out, time, b'T', b"Z\""),
            Self::JavaSqlTimestamp => calendar(out, time, b' ', b"\""),
        }
    }
}

fn calendar(out: &mut Out, time: Time, between: u8, end: &[u8]) -> Result<(), NoMemory> {
    let (year, month, day) = civil(time.seconds.div_euclid(SECONDS_PER_DAY));
    let second = time.seconds.rem_euclid(SECONDS_PER_DAY) as u32;
    out.push(b'"')?;
    number::signed(out, year)?;
    let (hour, minute) = (second / 3600, second / 60 % 60);
    for (before, part) in
        [(b'-', month), (b'-', day), (between, hour), (b':', minute), (b':', second % 60)]
    {
        out.put([before, b'0' + (part / 10) as u8, b'0' + (part % 10) as u8, 0], 3)?;
    }
    out.push(b'.')?;
    // The host does not check that a fraction is below a second, or that it is not negative.
    match time.nanos as u64 / 1000 {
        micros @ ..1_000_000 => number::padded(out, micros, 6)?,
        micros => number::unsigned(out, micros)?,
    }
    out.extend(end)
}

/// The year, month and day that is `days` after 1970 began. It counts in eras of 400 years, and
/// starts each year in March so that a leap day comes last.
fn civil(days: i64) -> (i64, u32, u32) {
    const DAYS_PER_ERA: i64 = 146_097;
    const FROM_YEAR_ZERO: i64 = 719_468;

    let days = days + FROM_YEAR_ZERO;
    let (era, day) = (days.div_euclid(DAYS_PER_ERA), days.rem_euclid(DAYS_PER_ERA) as u32);
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let from_march = (5 * day + 2) / 153;
    let month = (from_march + 2) % 12 + 1;
    (
        400 * era + i64::from(year + u32::from(month <= 2)),
        month,
        day - (153 * from_march + 2) / 5 + 1,
    )
}
