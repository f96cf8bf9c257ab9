//! The messages that are held, and what the service has yet to be told about them.
//!
//! A message is done when all its parts are. It is then acknowledged or, if a part was lost,
//! released. Its deadline is extended until the service has answered that. This does no I/O and
//! reads no clock.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::time::{Duration, Instant};

use crate::google::limits;

/// When a new message's deadline is first extended. No subscription's is under ten seconds, which
/// leaves time for one request to go unanswered.
const FIRST_EXTENSION: Duration = Duration::from_secs(2);
const EXTENSION_INTERVAL: Duration = Duration::from_secs(15);
/// The deadline that an extension asks for, and so how long a crash delays a message.
pub const EXTENSION_SECONDS: u32 = 30;

/// The wait before a failed notice is sent again. It doubles, but stays well within a deadline.
const FIRST_RETRY: Duration = Duration::from_millis(250);
const MAX_DOUBLINGS: u8 = 4;

/// Numbers the messages of one subscriber. No number is used twice.
pub type Id = u64;

/// What the service is told about a message, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notice {
    Extend,
    Acknowledge,
    Release,
}

struct Lease {
    ack_id: String,
    /// The parts that are not done: the message itself, and later the parcels with its records.
    parts: usize,
    lost: bool,
    /// The last notice, once that is decided.
    end: Option<Notice>,
    /// An extension is in flight, which would undo a release that overtook it.
    extending: bool,
    failures: u8,
}

#[derive(Default)]
pub struct Leases {
    held: BTreeMap<Id, Lease>,
    next: Id,
    /// The messages that each [`Notice`] is owed for now.
    owed: [VecDeque<Id>; 3],
    later: BinaryHeap<Reverse<(Instant, Notice, Vec<Id>)>>,
}

impl Leases {
    pub fn len(&self) -> usize {
        self.held.len()
    }

    /// Takes the messages of one pull, and returns their numbers.
    pub fn receive(&mut self, ack_ids: Vec<String>, now: Instant) -> std::ops::Range<Id> {
        let ids = self.next..self.next + ack_ids.len() as Id;
        self.next = ids.end;
        self.held.extend(ids.clone().zip(ack_ids).map(|(id, ack_id)| {
            (id, Lease { ack_id, parts: 1, lost: false, end: None, extending: false, failures: 0 })
        }));
        self.later.push(Reverse((now + FIRST_EXTENSION, Notice::Extend, ids.clone().collect())));
        ids
    }

    /// Notes that a message was decoded into this many parts, which may be none.
    pub fn divide(&mut self, id: Id, parts: usize) {
        if parts == 0 {
            self.end_part(id, false);
        } else if parts > 1 {
            self.held.entry(id).and_modify(|lease| lease.parts = parts);
        }
    }

    pub fn end_part(&mut self, id: Id, lost: bool) {
        let Some(lease) = self.held.get_mut(&id).filter(|lease| lease.end.is_none()) else {
            return;
        };
        lease.parts -= 1;
        lease.lost |= lost;
        if lease.parts == 0 {
            let notice = if lease.lost { Notice::Release } else { Notice::Acknowledge };
            lease.conclude(id, notice, &mut self.owed);
        }
    }

    /// Says no more of a message, which comes again when its deadline has passed.
    pub fn forget(&mut self, id: Id) {
        self.held.remove(&id);
    }

    /// Gives back every message that is not done.
    pub fn release_all(&mut self) {
        for (id, lease) in self.held.iter_mut().filter(|(_, lease)| lease.end.is_none()) {
            lease.conclude(*id, Notice::Release, &mut self.owed);
        }
    }

    /// Takes as many messages as one request may name, for the most urgent notice that is owed.
    /// The request's end must be told to [`answered`](Self::answered).
    pub fn next_notice(&mut self, now: Instant) -> Option<(Notice, Vec<Id>, Vec<&str>)> {
        while self.later.peek().is_some_and(|Reverse((due, ..))| *due <= now) {
            let Reverse((_, notice, ids)) = self.later.pop()?;
            self.owed[notice as usize].extend(ids);
        }
        let (notice, ids) = [Notice::Extend, Notice::Acknowledge, Notice::Release]
            .into_iter()
            .map(|notice| (notice, self.take(notice)))
            .find(|(_, ids)| !ids.is_empty())?;
        let ack_ids = ids.iter().filter_map(|id| Some(self.held.get(id)?.ack_id.as_str()));
        let ack_ids = ack_ids.collect();
        Some((notice, ids, ack_ids))
    }

    fn take(&mut self, notice: Notice) -> Vec<Id> {
        let owed = &mut self.owed[notice as usize];
        let (mut ids, mut size) = (Vec::new(), 0);
        while ids.len() < limits::ACK_IDS
            && let Some(id) = owed.pop_front()
        {
            let Some(lease) = self.held.get_mut(&id) else {
                continue;
            };
            if notice == Notice::Extend && lease.end == Some(Notice::Release) {
                continue;
            }
            size += lease.ack_id.len() + r#""","#.len();
            if size > limits::ACK_IDS_SIZE && !ids.is_empty() {
                owed.push_front(id);
                break;
            }
            lease.extending |= notice == Notice::Extend;
            ids.push(id);
        }
        ids
    }

    /// Ends a request. `failed` says of an ack id whether its notice has to be sent again.
    pub fn answered(
        &mut self,
        notice: Notice,
        ids: Vec<Id>,
        failed: impl Fn(&str) -> bool,
        now: Instant,
    ) {
        let (mut again, mut extended, mut doublings) = (Vec::new(), Vec::new(), 0);
        for id in ids {
            let Some(lease) = self.held.get_mut(&id) else {
                continue;
            };
            lease.extending &= notice != Notice::Extend;
            if notice == Notice::Extend && lease.end == Some(Notice::Release) {
                self.owed[Notice::Release as usize].push_back(id);
            } else if failed(&lease.ack_id) {
                doublings = lease.failures.max(doublings);
                lease.failures = MAX_DOUBLINGS.min(lease.failures + 1);
                again.push(id);
            } else if notice == Notice::Extend {
                extended.push(id);
            } else {
                self.held.remove(&id);
            }
        }
        for (wait, ids) in [(FIRST_RETRY * (1 << doublings), again), (EXTENSION_INTERVAL, extended)]
        {
            if !ids.is_empty() {
                self.later.push(Reverse((now + wait, notice, ids)));
            }
        }
    }
}

impl Lease {
    fn conclude(&mut self, id: Id, notice: Notice, owed: &mut [VecDeque<Id>; 3]) {
        self.end = Some(notice);
        if notice == Notice::Acknowledge || !self.extending {
            owed[notice as usize].push_back(id);
        }
    }
}
