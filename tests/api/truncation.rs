//! Shortening an oversized record.

use flb_output_split::{FlushResult, Options, Outcome, Size, State};
use rmpv::Value;

use crate::chunks::{event, group_end, group_start, record, with_large};
use crate::recorder::{Recorder, bytes, remembering, unless};

fn truncating(ceiling: usize) -> Options<'static> {
    Options { truncate_oversized_record: true, ceiling: bytes(ceiling), ..Options::default() }
}

#[test]
fn the_longest_value_keeps_both_ends_in_whole_characters_and_all_else_is_kept() {
    let body = |text: &str, extra: usize| {
        let inner =
            Value::Map(vec![("k".repeat(4000).into(), Value::Array(vec![1.into(), text.into()]))]);
        let mut fields =
            vec![("short".into(), "s".repeat(100).into()), ("bin".into(), vec![0u8; 4000].into())];
        fields.extend((0..extra).map(|field| (field.into(), Value::Map(vec![]))));
        fields.push(("inner".into(), inner));
        fields.push(("last".into(), Value::Array(vec![1.into(), "z".into()])));
        fields
    };
    let text = format!("Exception {} Caused by", "aé漢😀".repeat(300));
    // With eleven more fields, the mark makes the map's head longer.
    for (ceiling, extra) in (9400..9412).zip([0, 11].into_iter().cycle()) {
        let chunk = [group_start(3), event(0, body(&text, extra)), group_end()].concat();
        let mut output = Recorder::limited(usize::MAX);
        let (result, stats) = output.flush(&chunk, &truncating(ceiling));
        assert_eq!(
            (result, stats.records_sent, stats.records_truncated, stats.records_dropped),
            (FlushResult::Ok, 1, 1, 0)
        );

        let sent = &output.requests[0].chunk;
        let value = rmpv::decode::read_value(&mut &sent[group_start(3).len()..]).unwrap();
        let kept = value[1]["inner"].as_map().unwrap()[0].1[1].as_str().unwrap();
        let marked = [body(kept, extra), vec![("split_truncated".into(), true.into())]].concat();
        let (head, tail) = kept.split_once("[...]").unwrap();
        assert!(text.starts_with(head) && text.ends_with(tail));
        assert!(head.len() > 100 && head.len().abs_diff(tail.len()) <= 7);
        assert!((ceiling * 98 / 100..=ceiling).contains(&sent.len()));
        assert_eq!(*sent, [group_start(3), event(0, marked), group_end()].concat());
        assert!(output.oversized.is_empty() && output.lines()[0].contains("truncated"));
    }
}

#[test]
fn a_string_with_next_to_no_room_stays_utf8() {
    let chunk = event(0, vec![("log".into(), "😀".repeat(20).into())]);
    let mut kept = Vec::new();
    for ceiling in 0..chunk.len() {
        let mut output = Recorder::limited(usize::MAX);
        output.flush(&chunk, &truncating(ceiling));
        for request in &output.requests {
            let value = rmpv::decode::read_value(&mut &request.chunk[..]).unwrap();
            kept.push(value[1]["log"].as_str().unwrap().to_owned());
        }
    }
    for expected in ["", "[...]", "[...]😀", "😀[...]😀"] {
        assert!(kept.iter().any(|kept| kept == expected), "{expected:?} in {kept:?}");
    }
}

#[test]
fn a_known_limit_on_either_measure_is_met_in_one_cut() {
    for ceiling in [bytes(30_000), Size { raw: 30_000, ..Size::UNLIMITED }] {
        let mut output = Recorder::limited(usize::MAX);
        output.flush(&record(0, 100_000), &Options { ceiling, ..truncating(0) });
        assert!(output.formats == 2 && (29_500..=30_000).contains(&output.requests[0].chunk.len()));
    }
}

#[test]
fn a_plugins_own_ceiling_on_a_record_is_met_and_logged_but_not_learned() {
    let withholding = || {
        Recorder::new(|_, body| {
            body.limit = Some(30_000);
            if body.size > 30_000 { Outcome::Withheld } else { Outcome::Sent }
        })
    };
    let (state, chunk) = (State::new(), record(0, 100_000));
    let mut output = withholding();
    output.flush(&chunk, &Options { truncate_oversized_record: true, ..remembering(&state) });
    assert!(output.formats == 2 && (29_500..=30_000).contains(&output.requests[1].chunk.len()));
    assert_eq!(output.limits, []);

    let mut output = withholding();
    output.flush(&chunk, &remembering(&state));
    assert!(output.lines()[0].contains(" limit=30000 "), "{:?}", output.lines());
}

#[test]
fn cuts_that_barely_shrink_the_body_give_way_to_halving() {
    let mut output = Recorder::new(|_, body| {
        body.size = if body.size > 1000 { 10_001 } else { 1 };
        if body.size > body.max.body { Outcome::Withheld } else { Outcome::Sent }
    });
    output.formats_in_send = true;
    assert_eq!(output.flush(&record(0, 100_000), &truncating(10_000)).1.records_truncated, 1);
    assert_eq!(output.formats, 1 + 3 + 7);
}

#[test]
fn the_first_string_of_an_array_is_not_a_key() {
    let lines = Value::Array(vec!["x".repeat(5000).into(), "y".into()]);
    let mut output = Recorder::limited(usize::MAX);
    assert_eq!(
        output
            .flush(&event(0, vec![("lines".into(), lines)]), &truncating(1000))
            .1
            .records_truncated,
        1
    );
}

#[test]
fn a_truncated_record_that_is_then_rejected_counts_as_dropped() {
    let mut output = Recorder::new(|_, body| {
        body.rejected = 1;
        Outcome::Sent
    });
    let (_, stats) = output.flush(&record(0, 5000), &truncating(1000));
    assert_eq!((stats.records_truncated, stats.records_dropped), (0, 1));
}

#[test]
fn under_an_unknown_limit_the_string_is_halved() {
    let mut output = Recorder::limited(100_000);
    let (_, stats) = output.flush(&with_large(10, &[5], 700_000), &truncating(usize::MAX));

    assert_eq!(output.delivered(), [0, 1, 2, 3, 4, 6, 7, 8, 9, 5]);
    assert_eq!(stats.records_truncated, 1);
    assert!(output.with(Outcome::Sent).any(|request| request.chunk.len() / 1000 == 87));
}

#[test]
fn a_record_that_cannot_fit_is_oversized_as_before() {
    let numbers = Value::Array(vec![1.into(); 5000]);
    for text in ["", "some text"] {
        let mut output = Recorder::limited(usize::MAX);
        let chunk = event(0, vec![("n".into(), numbers.clone()), ("log".into(), text.into())]);
        let (result, stats) = output.flush(&chunk, &truncating(1000));

        assert_eq!(
            (result, stats.records_dropped, stats.records_truncated),
            (FlushResult::Ok, 1, 0)
        );
        assert_eq!(output.oversized[0].size, chunk.len());
    }
}

#[test]
fn a_fault_while_truncating_leaves_the_record_for_the_retry() {
    let (state, mut faulty) = (State::new(), true);
    let mut output = Recorder::new(|_, body| {
        if std::mem::take(&mut faulty) { Outcome::Retry } else { unless(body.size > 1000) }
    });
    let options =
        Options { truncate_oversized_record: true, ceiling: bytes(1000), ..remembering(&state) };
    let attempts = [(); 2].map(|()| output.flush(&record(0, 5000), &options));

    assert_eq!(
        attempts.map(|(result, stats)| (result, stats.records_truncated)),
        [(FlushResult::Retry, 0), (FlushResult::Ok, 1)]
    );
}
