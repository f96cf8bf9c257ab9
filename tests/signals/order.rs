use std::time::Duration;

use flb_output_split::internal::{Queue, Turn};

use crate::{cases, some};

/// Chunks numbered from 0, with these series.
fn queue(chunks: &[&[u64]]) -> Queue {
    let mut queue = Queue::default();
    for (chunk, series) in (0..).zip(chunks) {
        queue.join(chunk).unwrap();
        queue.declare(chunk, series).unwrap();
    }
    queue
}

fn goes(queue: &mut Queue, chunk: u64) -> bool {
    queue.turn(chunk, Duration::ZERO, None).unwrap() == Turn::Go
}

#[test]
fn a_chunk_goes_exactly_when_no_earlier_one_may_share_a_series() {
    for mut rng in cases() {
        let chunks = some(&mut rng, 12, |rng| some(rng, 3, |rng| rng.u64(..10)));
        let mut queue = Queue::default();
        let (mut open, mut declared, mut joined) = (Vec::new(), Vec::new(), 0);
        while joined < chunks.len() || !open.is_empty() {
            if joined < chunks.len() && (open.is_empty() || rng.bool()) {
                queue.join(joined as u64).unwrap();
                open.push(joined);
                joined += 1;
            }
            // A retry joins and declares again.
            let chunk = open[rng.usize(..open.len())];
            queue.join(chunk as u64).unwrap();
            queue.declare(chunk as u64, &chunks[chunk]).unwrap();
            declared.push(chunk);

            let is_free = open.iter().filter(|earlier| **earlier < chunk).all(|earlier| {
                declared.contains(earlier)
                    && !chunks[*earlier].iter().any(|series| chunks[chunk].contains(series))
            });
            assert_eq!(goes(&mut queue, chunk as u64), is_free);
            if is_free && rng.bool() {
                queue.leave(chunk as u64);
                open.retain(|other| *other != chunk);
            }
        }
    }
}

#[test]
fn a_chunk_that_never_ends_holds_up_one_other_for_two_minutes() {
    let mut queue = queue(&[&[1, 2], &[1], &[2]]);
    assert_ne!(queue.turn(1, Duration::from_secs(119), None), Ok(Turn::Go));
    assert!(!goes(&mut queue, 2));
    assert_eq!(queue.turn(1, Duration::from_secs(120), None), Ok(Turn::Go));
    assert!(goes(&mut queue, 2));
}

#[test]
fn the_wait_is_short_at_shutdown() {
    let mut queue = queue(&[&[1], &[1]]);
    assert_ne!(queue.turn(1, Duration::from_secs(1), Some(Duration::from_secs(5))), Ok(Turn::Go));
    assert_eq!(queue.turn(1, Duration::from_secs(2), Some(Duration::from_secs(5))), Ok(Turn::Go));
}

#[test]
fn a_queue_that_cannot_keep_up_lets_its_oldest_go() {
    let mut queue = queue(&[&[1][..]; 1030]);
    let going: Vec<_> = (0..1030).filter(|chunk| goes(&mut queue, *chunk)).collect();
    assert_eq!(going, [0, 1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_short_grace_period_is_not_spent_waiting() {
    let grace = Some(Duration::from_secs(3));
    assert_eq!(queue(&[&[1], &[1]]).turn(1, Duration::ZERO, grace), Ok(Turn::Go));
}
