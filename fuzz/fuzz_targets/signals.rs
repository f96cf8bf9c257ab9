//! Any bytes as encoded metrics or traces: nothing panics, and a request holds just its units.

#![no_main]

use std::ops::Range;

use flb_output_split::Units;
use flb_output_split::internal::{Format, Freshness, Payload};

const FORMATS: [Format; 5] = [
    Format::OtlpTraces,
    Format::OtlpMetrics,
    Format::Lines,
    Format::RemoteWrite(Freshness { fresh: i64::MIN..=i64::MAX, oldest_unit: i64::MIN }),
    Format::RemoteWrite(Freshness { fresh: 10..=100, oldest_unit: i64::MIN }),
];

fn render(payload: &Payload, runs: &[Range<usize>]) -> Vec<u8> {
    payload.render(runs, &mut Vec::new()).unwrap().to_vec()
}

fn alone(payload: &Payload, unit: usize) -> Vec<u8> {
    render(payload, std::slice::from_ref(&(unit..unit + 1)))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [format, choice, bytes @ ..] = data else { return };
    let format = &FORMATS[usize::from(*format) % FORMATS.len()];
    let payload = format.index(bytes.to_vec()).unwrap();
    let chosen = || (0..payload.count()).filter(|unit| choice >> (unit % 8) & 1 == 1);
    let runs: Vec<_> = chosen().map(|unit| unit..unit + 1).collect();
    let request = render(&payload, &runs);
    assert!(request.len() <= bytes.len());

    if *format == FORMATS[4] {
        assert_eq!(payload.count(), FORMATS[3].index(bytes.to_vec()).unwrap().count());
    } else if runs.len() == payload.count() {
        assert_eq!(request, bytes);
    }

    if let Format::RemoteWrite(_) = format {
        assert_eq!(request.len(), chosen().map(|unit| payload.weight(unit..unit + 1)).sum());
    } else {
        let again = format.index(request).unwrap();
        assert_eq!(again.count(), runs.len());
        // A payload of one unit is not rendered, so it keeps any varint that is longer than need be.
        if runs.len() > 1 {
            let units = chosen().enumerate();
            assert!(units.take(64).all(|(now, unit)| alone(&again, now) == alone(&payload, unit)));
        }
    }
});
