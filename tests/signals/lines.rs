use flb_output_split::Units;
use flb_output_split::internal::{Format, Payload};

use crate::{each_alone, render};

#[test]
fn a_line_ends_at_a_line_feed_that_is_not_escaped() {
    let lines: [&[u8]; 4] =
        [b"cpu,host=a v=1 1\n", b"cpu,host=a\\\nb v=2 2\n", b"odd\\\\\n", b"log text=\"a b\" 3"];
    let payload = Format::Lines.index(lines.concat()).unwrap();

    assert_eq!(each_alone(&payload), lines);
    assert_eq!(render(&payload, &[0..1, 2..4]), [lines[0], lines[2], lines[3]].concat());
    assert_eq!(payload.weight(1..2), lines[1].len());
    assert!(!payload.is_ordered());
}

#[test]
fn the_last_line_feed_starts_no_line() {
    assert_eq!(Format::Lines.index(b"a v=1\n".to_vec()).unwrap().count(), 1);
    assert_eq!(Format::Lines.index(Vec::new()).unwrap().count(), 0);
}

#[test]
fn a_record_without_a_line_keeps_its_place() {
    let of = |has_line: &[bool]| Payload::of_records(b"a v=1\nb v=2".to_vec(), has_line).unwrap();
    let payload = of(&[false, true, false, true]).unwrap();

    assert_eq!(each_alone(&payload), [&b""[..], b"a v=1\n", b"", b"b v=2"]);
    assert_eq!(payload.entries(&[0..1, 2..4]), 1);
    assert!(of(&[true]).is_none() && of(&[true; 3]).is_none());
}
