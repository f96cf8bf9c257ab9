//! Chooses the next request, or decides that a key has no more to send.

use super::queue::{Piece, Role};
use super::{Fate, Flush, Next, Observer, Request};
use crate::alloc::{NoMemory, TryGrow};
use crate::plan::Cut;
use crate::units::Units;

/// After this many fruitless requests the next key is a distant one, as neighbours fail together.
const FAILURES_TO_SKIP: usize = 3;

impl<U: Units> Flush<'_, U> {
    /// What to do next.
    #[inline(never)]
    pub fn next(&mut self, observer: &mut dyn Observer) -> Next {
        while let Some(queue) = self.prepare(observer) {
            if let Some(next) = self.or_stop(observer, |flush, _| flush.request(queue)).flatten() {
                return next;
            }
        }
        if self.in_flight > 0 && !self.marks.ended { Next::Wait } else { Next::Done }
    }

    /// Takes steps until a key has a request to make.
    #[inline(never)]
    fn prepare(&mut self, observer: &mut dyn Observer) -> Option<usize> {
        loop {
            let turn = self.turn()?;
            let queue = self.turns[turn];
            if self.or_stop(observer, |flush, observer| flush.step(turn, observer))? {
                return Some(queue);
            }
        }
    }

    /// The place among the turns of the first key that can go on now.
    fn turn(&self) -> Option<usize> {
        // A key that has had no request would lose its units for another's failures.
        let is_unbounded = self.has_no_retries() || self.options.closing || self.marks.sweeping;
        let may_request = is_unbounded || self.budget.allows_request(self.in_flight);
        let has_room = self.in_flight == 0
            || (self.budget.fruitless() == 0 || self.marks.sweeping)
                && self.state.endpoint().window.has_room(self.options.max_in_flight);
        if self.marks.stopped || !has_room {
            return None;
        }
        self.turns.iter().position(|&queue| {
            let queue = &self.queues[queue];
            let is_routine = queue.front().is_some_and(Piece::is_routine)
                && !queue.is_inquiring
                && queue.closed.is_none()
                && !queue.check.is_open()
                && !queue.check.has_missed();
            match queue.in_flight {
                0 => may_request || queue.closed.is_some(),
                _ => may_request && is_routine && !self.options.ordered,
            }
        })
    }

    /// Takes one step for a key. Returns whether it has a request to make.
    fn step(&mut self, turn: usize, observer: &mut dyn Observer) -> Result<bool, NoMemory> {
        let queue = self.turns[turn];
        let is_idle = self.queues[queue].in_flight == 0;
        if let Some(fate) = self.queues[queue].closed {
            self.wind_up(turn, fate, observer)?;
            return Ok(false);
        }
        if is_idle && self.queues[queue].check.is_open() && self.prepare_control(queue)? {
            return Ok(true);
        }
        if is_idle && self.hear_held(queue, observer)? {
            return Ok(false);
        }
        if is_idle && !self.marks.has_sought_giant && !self.options.keeps_order() {
            self.put_giant_first(queue)?;
        }
        if self.queues[queue].front().is_some() {
            return Ok(true);
        }

        let own = &mut self.queues[queue];
        if own.held.is_empty() || self.turns.len() == 1 || own.has_waited {
            self.wind_up(turn, Fate::Pending, observer)?;
        } else {
            own.has_waited = true;
            self.turns.remove(turn);
            self.turns.push_back(queue);
        }
        Ok(false)
    }

    /// A unit above the learned limit goes before the others, so that there are still requests to
    /// be accepted after its refusal.
    #[inline(never)]
    fn put_giant_first(&mut self, queue: usize) -> Result<(), NoMemory> {
        let room = self.cutter.safe_room(&self.state.endpoint());
        let queue = &mut self.queues[queue];
        let Some(front) = queue.front().filter(|piece| piece.is_routine() && room < usize::MAX)
        else {
            return Ok(());
        };
        self.marks.has_sought_giant = true;
        if let Some(giant) = self.lineup.first_larger(front.slots.clone(), room) {
            queue.take_out(giant)?;
            queue.insert_first(Piece::lone(giant, Role::Half))?;
        }
        Ok(())
    }

    /// Puts a control at the front, if there is a unit to make one of.
    #[inline(never)]
    fn prepare_control(&mut self, queue: usize) -> Result<bool, NoMemory> {
        let queue = &mut self.queues[queue];
        let (round, options) = (self.tally.attempts, &self.options);
        let Some(slot) = queue.check.choose(&self.lineup, queue.untried(), round, options) else {
            return Ok(false);
        };
        // A lone unit that comes first is as good a control, and keeps the order.
        let will_do = queue.front().is_some_and(|piece| match piece.role {
            Role::Suspect => piece.slots.start < slot && !queue.check.has_missed(),
            _ => matches!(piece.role, Role::Control | Role::Shortened(_)),
        });
        if !will_do {
            queue.take_out(slot)?;
            queue.insert_first(Piece::lone(slot, Role::Control))?;
        }
        Ok(true)
    }

    /// Ends a key's part in this attempt, and gives `fate` to what it has not sent.
    #[inline(never)]
    fn wind_up(
        &mut self,
        turn: usize,
        fate: Fate,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let queue = self.turns[turn];
        let mut others_wait = false;
        while let Some(piece) = self.queues[queue].pop() {
            others_wait |= !fate.is_final() && piece.role != Role::Suspect;
            if fate != Fate::Pending {
                self.set_fate(piece.slots, fate);
            }
        }
        self.queues[queue].closed = None;
        self.queues[queue].check.on_explained();

        self.release_held(queue, others_wait, observer)?;
        // What was put back is a unit that is tried shortened.
        if self.queues[queue].front().is_none() {
            self.turns.remove(turn);
            if self.budget.fruitless() >= FAILURES_TO_SKIP {
                self.turns.rotate_left(self.turns.len() * 3 / 8);
            }
        }
        Ok(())
    }

    /// Cuts a request from the front of a queue.
    #[inline(never)]
    fn request(&mut self, queue: usize) -> Result<Option<Next>, NoMemory> {
        let Some(front) = self.queues[queue].front().cloned() else {
            return Ok(None);
        };
        let cut = self.cut(&front);
        if cut.untried && self.in_flight > 0 {
            return Ok(Some(Next::Wait));
        }
        if cut.premature && !self.marks.hurried {
            return Ok(Some(Next::Pause));
        }

        let weight = self.lineup.weight(&cut.slots);
        let is_hopeless =
            self.marks.too_heavy.is_some_and(|refused| weight >= refused - refused / 10);
        if is_hopeless && cut.slots.len() > 1 && front.depth < self.options.max_depth {
            self.queues[queue].advance(cut.slots.end);
            self.halve(queue, &front.with(cut.slots), 1)?;
            return Ok(None);
        }

        let mut runs = Vec::new();
        self.lineup.runs(cut.slots.clone()).try_for_each(|run| runs.try_push(run))?;
        let repeat = runs.iter().any(|run| self.ledger.has_faulted(run.clone()));
        self.set_fate(cut.slots.clone(), Fate::InFlight);
        let own = &mut self.queues[queue];
        own.advance(cut.slots.end);
        own.in_flight += 1;
        own.is_inquiring = !front.is_routine();
        self.stats.splits += usize::from(own.front().is_some() && front.role != Role::Suspect);

        let (crowded, explores) = (self.in_flight > 0, cut.probe || cut.untried);
        self.in_flight += 1;
        self.in_flight_weight += weight;
        self.exploring += usize::from(explores);
        let mut endpoint = self.state.endpoint();
        endpoint.window.on_started(weight);
        Ok(Some(Next::Send(Request {
            queue,
            piece: front.with(cut.slots),
            runs,
            weight,
            max: cut.max,
            ticket: endpoint.history.start_request(),
            repeat,
            crowded,
            probe: cut.probe,
            explores,
        })))
    }

    fn cut(&mut self, piece: &Piece) -> Cut {
        let mut endpoint = self.state.endpoint();
        let searching = !piece.is_routine() || self.refusals.least_weight().is_some();
        if !searching && self.exploring == 0 {
            self.cutter.on_explored(&mut endpoint);
        }
        self.cutter.cut(&mut endpoint, &self.lineup, piece.slots.clone(), searching)
    }

    /// Queues two or more slots as halves, which lie `cost` deeper.
    #[inline(never)]
    pub(super) fn halve(&mut self, queue: usize, piece: &Piece, cost: u32) -> Result<(), NoMemory> {
        let depth = piece.depth + cost;
        let halves = self.lineup.halve(&piece.slots, depth < self.options.max_depth || cost == 0);
        let is_two_cuts = halves.parts.iter().all(|part| !part.is_empty());
        let depth = depth + if is_two_cuts { cost } else { 0 };
        let [before, middle, after] =
            halves.parts.map(|slots| Piece { slots, depth, role: Role::Half, again: false });

        // A giant that goes first has the acceptance of the others to stand out against.
        let queue = &mut self.queues[queue];
        if halves.has_giant && after.slots.is_empty() && !self.options.keeps_order() {
            queue.insert_first(middle)?;
        } else {
            queue.insert(middle)?;
        }
        queue.insert(before)?;
        queue.insert(after)
    }
}
