//! The planner's steps, one call at a time. `tests/targets.rs` measures what they add up to.

use super::limit::{Aim, Limit};
use super::ratio::Ratios;
use super::window::Window;
use super::{Endpoint, Lineup, Refusals, Tag};
use crate::size::{Measure, Size};
use crate::{Cause, Records, Units};

fn plain(body: usize) -> Size {
    Size { body, raw: body, records: body / 100 }
}

fn on_body(body: usize) -> Size {
    Size { body, ..Size::UNLIMITED }
}

/// A limit between these sizes, whose first look upward has been made.
fn bracket(accepted: usize, refused: usize) -> Limit {
    let mut limit = Limit::new();
    limit.on_accepted(plain(accepted));
    limit.on_refused(plain(refused), plain(accepted));
    let look = Aim { size: on_body(refused + (refused - 1) / 8), bound: Size::UNLIMITED };
    assert_eq!(limit.probe(plain(usize::MAX)), Some(look));
    limit
}

#[test]
fn a_probe_climbs_a_third_of_the_bracket_or_as_far_as_saves_a_request() {
    let probe =
        |available| bracket(100_000, 160_001).probe(plain(available)).map(|aim| aim.size.body);
    let slack = |size: usize| Some(size + size / 256);
    assert_eq!(probe(10_000_000), slack(120_000));
    assert_eq!(probe(260_000), slack(130_000));
    assert_eq!(probe(290_000), slack(145_000));
    assert_eq!(probe(290_002), None, "too near the refusal");
    assert_eq!(probe(100_000), None, "no request to save");
    assert_eq!(
        bracket(100_000, 160_001).safe(),
        Aim { size: on_body(100_390), bound: on_body(160_000) }
    );
}

#[test]
fn a_narrow_bracket_is_left_alone() {
    let probes = |refused| bracket(256_000, refused).probe(plain(1 << 40)).is_some();
    assert_eq!([257_001, 257_002].map(probes), [false, true]);
    assert_eq!(bracket(256_000, 256_401).safe().size.body, 256_100);
}

#[test]
fn looks_upward_become_rare() {
    let mut limit = bracket(100_000, 100_001);
    let mut is_look = |_: &u32| {
        limit.on_accepted(plain(100_000));
        limit.probe(plain(1 << 30)).is_some()
    };
    assert_eq!((1..1200).filter(&mut is_look).collect::<Vec<_>>(), [64, 320, 720, 1120]);
}

#[test]
fn a_refusal_of_what_was_accepted_starts_over() {
    let mut limit = bracket(100_000, 160_000);
    limit.on_refused(plain(100_000), plain(40_000));
    assert_eq!((limit.learned(), limit.safe().bound), (on_body(40_000), on_body(99_999)));

    assert!(limit.is_known());
    limit.on_accepted(plain(100_000));
    assert!(!limit.is_known());
}

#[test]
fn blame_moves_to_the_measure_that_explains_every_refusal() {
    let size = |body, raw| Size { body, raw, records: 1 };
    let mut limit = Limit::new();
    limit.on_accepted(size(100, 1000));
    limit.on_refused(size(120, 1200), size(100, 1000));
    assert_eq!(limit.safe().bound, on_body(119));

    limit.on_refused(size(50, 5000), size(10, 1000));
    assert_eq!(limit.safe().bound, Size { raw: 1199, ..Size::UNLIMITED });

    limit.on_accepted(size(30, 3000));
    assert_eq!(limit.safe().bound, Size { body: 119, raw: 4999, records: usize::MAX });
}

#[test]
fn a_named_limit_replaces_the_refusals_below_it_and_is_trusted_for_long() {
    let mut limit = Limit::new();
    limit.on_accepted(plain(1000));
    limit.on_refused(Size { body: 2000, raw: 0, records: 0 }, Size::default());
    limit.on_named(Measure::Body, 5000);
    assert_eq!(limit.safe(), Aim { size: on_body(5000), bound: on_body(5000) });

    let first_look = (1..).find(|_| {
        limit.on_accepted(plain(5000));
        limit.probe(plain(1 << 30)).is_some()
    });
    assert_eq!(first_look, Some(400));
}

#[test]
fn a_limit_is_logged_again_when_it_moves_by_a_quarter() {
    let mut endpoint = Endpoint::new();
    let mut news = |limit| {
        endpoint.limit = Limit::new();
        endpoint.limit.on_named(Measure::Body, limit);
        endpoint.news().map(|(_, moved)| moved)
    };
    assert_eq!(
        [1000, 1000, 1250, 1251, 1000].map(&mut news),
        [Some(true), None, Some(false), Some(true), Some(true)]
    );
}

#[test]
fn a_ratio_follows_telling_samples_and_its_margin_their_errors() {
    let (mut ratios, tag) = (Ratios::new(), Tag::new(b"tag"));
    let mut ratio = ratios.get(tag);
    assert!(!ratio.holds_for(1));
    let mut sample = |weight, body, raw, first| {
        ratios.update(tag, &mut ratio, weight, Size { body, raw, records: 1 }, first);
        let Size { body, raw, .. } = ratio.predict(1000, 1);
        (body, raw, [false, true].map(|first| (ratio.margin(first) * 1e4).round() as u32))
    };
    assert_eq!(sample(80_000, 8000, 160_000, true), (100, 2000, [250, 500]));
    assert_eq!(sample(80_000, 8000, 176_000, false), (100, 2200, [531, 500]));
    assert_eq!(sample(80_000, 16_000, 176_000, true), (200, 2200, [531, 1219]));
    // An eighth of the weight counts for half.
    assert_eq!(sample(10_000, 2400, 26_000, false), (220, 2400, [811, 1219]));
    assert_eq!(sample(5000, 1100, 12_000, false).0, 220);
    assert!(ratio.holds_for(usize::MAX));

    ratios.update(tag, &mut ratio, 1000, plain(1000), false);
    assert!(ratio.holds_for(20_001) && !ratio.holds_for(20_002));
}

#[test]
fn the_ratios_of_the_newest_tags_are_kept() {
    let mut ratios = Ratios::new();
    let tag = |n: usize| Tag::new(&n.to_le_bytes());
    for n in (1..=65).chain([65]) {
        let mut ratio = ratios.get(tag(n));
        ratios.update(tag(n), &mut ratio, 1, plain(n), true);
    }
    assert_eq!([1, 2, 64].map(|n| ratios.get(tag(n)).predict(1, 1).body), [65, 2, 64]);
}

/// A chunk of records of these sizes, each at least 6 bytes.
fn chunk(sizes: &[u8]) -> Vec<u8> {
    let record = |&size: &u8| {
        [&[0x92, 1, 0x81, 1, 0xc4, size - 6][..], &vec![0; size as usize - 6]].concat()
    };
    sizes.iter().flat_map(record).collect()
}

fn lineup(chunk: &[u8]) -> Lineup<Records<'_>> {
    let mut lineup = Lineup::new(Records::scan(chunk, false).unwrap());
    lineup.push(0..lineup.units.count()).unwrap();
    lineup
}

/// Where the pieces of one halving end.
fn halves(sizes: &[u8]) -> Vec<usize> {
    let parts = lineup(&chunk(sizes)).halve(&(0..sizes.len()), true).parts;
    parts.into_iter().filter(|part| !part.is_empty()).map(|part| part.end).collect()
}

#[test]
fn a_range_is_halved_at_the_nearest_boundary_or_around_a_third_of_it() {
    assert_eq!(halves(&[10, 10, 20, 20, 10]), [3, 5]);
    assert_eq!(halves(&[10, 20, 20, 10, 10]), [2, 5]);
    assert_eq!(halves(&[10, 20, 10, 10, 10]), [2, 5]);
    assert_eq!(halves(&[10, 21, 10, 10, 10]), [1, 2, 5]);
    assert_eq!(halves(&[10, 10, 10, 200]), [3, 4]);
    assert_eq!(halves(&[10, 20, 11]), [1, 3]);
    assert_eq!(halves(&[10, 200, 11]), [1, 2, 3]);
}

#[test]
fn scattered_units_line_up_as_neighbours() {
    let chunk = chunk(&[10, 20, 30, 40, 50, 60]);
    let mut lineup = Lineup::new(Records::scan(&chunk, false).unwrap());
    [4..6, 0..1, 2..3].into_iter().for_each(|run| lineup.push(run).unwrap());

    assert_eq!(Vec::from_iter(lineup.runs(1..4)), [5..6, 0..1, 2..3]);
    assert_eq!((lineup.weight(&(1..3)), lineup.end_within(&(1..4), 99)), (70, 3));
    assert_eq!(lineup.first_larger(2..4, 10), Some(3));
}

#[test]
fn a_failure_is_blamed_on_size_only_once_its_units_were_accepted() {
    for set_aside in [false, true] {
        let mut refusals = Refusals::default();
        refusals.open(&(0..8), Cause::TooLarge, plain(2000), 2000).unwrap();
        refusals.open(&(0..4), Cause::TooLarge, plain(1000), 1000).unwrap();
        assert!(refusals.on_accepted(&(0..2), plain(600)).is_none());
        if set_aside {
            refusals.on_set_aside(&(2..3));
        }

        let blamed = refusals.on_accepted(&(2..8), plain(500));
        let sizes = blamed.map(|refusal| (refusal.size, refusal.pieces));
        assert_eq!(sizes, (!set_aside).then_some((plain(1000), plain(600))));
    }
}

#[test]
fn the_window_opens_only_while_requests_wait_and_halves_under_strain() {
    let mut window = Window::new();
    let mut room = |change: &dyn Fn(&mut Window)| {
        change(&mut window);
        let room = (0..)
            .take_while(|_| window.has_room(16).then(|| window.on_started(1)).is_some())
            .count();
        window.on_ended(room, room);
        room
    };
    let (near, far) =
        (|w: &mut Window| w.on_accepted(false, 16), |w: &mut Window| w.on_accepted(true, 16));
    assert_eq!([room(&near), room(&far), room(&far), room(&near)], [1, 4, 7, 6]);
    assert_eq!([room(&Window::on_strained), room(&far)], [3, 4]);
    assert_eq!(room(&|window| (0..20).for_each(|_| far(window))), 16);
    assert_eq!(room(&|window| window.on_started(32 << 20)), 0);
}
