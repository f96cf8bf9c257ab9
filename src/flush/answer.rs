//! Takes the verdict on a request, and learns from one that was accepted.

use std::ops::Range;

use super::blame::Suspect;
use super::queue::{Piece, Role};
use super::report::Report;
use super::truncate::Offence;
use super::{Fate, Flush, Observer, Request};
use crate::alloc::NoMemory;
use crate::plan::Lesson;
use crate::size::Size;
use crate::units::Units;
use crate::verdict::{Answer, Cause, Exception, Exceptions, Fault, Verdict};
use crate::{Event, Outcome};

impl<U: Units> Flush<'_, U> {
    /// Takes back a request that [`next`](Self::next) gave, with what became of it.
    #[inline(never)]
    pub fn answer(
        &mut self,
        mut request: Request,
        mut answer: Answer,
        observer: &mut dyn Observer,
    ) {
        if self.marks.ended {
            return;
        }
        if !(1..=request.records()).contains(&answer.size.records) {
            Report::new(observer, self.options.tag)
                .impossible_count(answer.size.records, request.records());
            answer.size.records = request.records();
            if !matches!(
                answer.verdict,
                Verdict::Failed(Fault { fatal: false, .. }) | Verdict::Stop
            ) {
                answer.verdict = Verdict::failed(Cause::Unknown, true);
            }
        }
        let outcome = Outcome::of(&answer.verdict, answer.size.records);
        let (size, requested) = (answer.size.body, answer.requested);
        self.stats.requests += usize::from(requested);
        self.or_stop(observer, |flush, observer| flush.settle(&mut request, &answer, observer));
        if requested {
            observer.event(Event::Request { outcome, size });
        }
    }

    fn settle(
        &mut self,
        request: &mut Request,
        answer: &Answer,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let rest = self.land(request, answer.size.records);
        let has_left_out = matches!(&answer.verdict, Verdict::Stored(exceptions) if exceptions.count(Exception::Rejected) > 0);
        if !has_left_out && !matches!(request.piece.role, Role::Shortened(_)) {
            let (slots, mut endpoint) = (&request.piece.slots, self.state.endpoint());
            self.cutter.on_measured(&mut endpoint, &self.lineup, slots, answer.size);
        }

        match answer.verdict {
            Verdict::Stored(ref exceptions) => {
                self.on_stored(request, answer, exceptions, observer)?
            }
            // It went alone by the output's choice, but was held to the limits on several.
            Verdict::Withheld { .. } if request.records() == 1 && !rest.is_empty() => {
                self.queues[request.queue]
                    .insert(Piece { role: Role::Half, ..request.piece.clone() })?;
            }
            Verdict::Withheld { limit } => {
                self.on_withheld(request, answer.size, limit, observer)?
            }
            Verdict::Invalid if request.records() > 1 => {
                self.halve(request.queue, &request.piece, 0)?
            }
            Verdict::Invalid => {
                self.marks.invalid += 1;
                self.set_aside(request, Fate::Failed);
            }
            Verdict::Failed(fault) => self.on_failed(request, answer.size, fault, observer)?,
            Verdict::Stop => self.marks.stopped = true,
        }

        if !rest.is_empty() && matches!(answer.verdict, Verdict::Stored(_)) {
            self.state.endpoint().on_ended_early();
        }
        if !rest.is_empty() && (has_left_out || self.units().needs_copy(&request.runs)) {
            let [taken, rest] =
                [&request.piece.slots, &rest].map(|slots| self.lineup.weight(slots));
            self.cutter.on_offered_in_vain(taken, rest, self.lineup.total_weight());
        }
        self.queues[request.queue].insert(request.piece.with(rest))
    }

    /// Takes a request out of flight, and returns the slots that it turned out not to hold.
    fn land(&mut self, request: &mut Request, records: usize) -> Range<usize> {
        self.state.endpoint().window.on_ended(1, request.weight);
        self.in_flight -= 1;
        self.in_flight_weight -= request.weight;
        self.exploring -= usize::from(request.explores);
        self.queues[request.queue].in_flight -= 1;

        let slots = request.piece.slots.clone();
        self.set_fate(slots.clone(), request.former_fate());
        request.piece.slots.end = slots.start + records;
        request.weight = self.lineup.weight(&request.piece.slots);
        request.piece.slots.end..slots.end
    }

    #[inline(never)]
    fn on_stored(
        &mut self,
        request: &Request,
        answer: &Answer,
        exceptions: &Exceptions,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let (before, slots) = (self.stats, &request.piece.slots);
        if exceptions.spoiled {
            // A slot that is in no piece, so that no request has both these units and later ones.
            self.lineup.push_again(slots.start..slots.start + 1)?;
        }
        let (mut at, first_again) = (slots.start, self.lineup.len());
        for (run, exception) in exceptions.runs() {
            let [start, end] =
                [run.start, run.end].map(|n| slots.start.saturating_add(n).clamp(at, slots.end));
            self.set_fate(at..start, Fate::Stored);
            at = end.max(start);
            match exception {
                Exception::Rejected => self.set_fate(start..at, Fate::Rejected),
                Exception::Later if exceptions.spoiled => self.lineup.push_again(start..at)?,
                Exception::Later => self.set_fate(start..at, Fate::Faulted),
            }
        }
        self.set_fate(at..slots.end, Fate::Stored);
        let again = first_again..self.lineup.len();
        self.queues[request.queue].insert(Piece::fresh(again.clone()))?;
        let unplaced = exceptions.unplaced.min(self.stats.records_sent - before.records_sent);
        self.stats.records_sent -= unplaced;
        self.stats.records_dropped += unplaced;

        let stored = self.stats.records_sent - before.records_sent;
        let rejected = self.stats.records_dropped - before.records_dropped;
        let deferred = slots.len() - stored - rejected - again.len();
        let report = Report::new(observer, self.options.tag);
        if rejected > 0 {
            report.rejected(rejected, slots.len(), exceptions, answer.requested);
        }
        if let (Role::Shortened(shortening), 1) = (&request.piece.role, stored) {
            self.stats.records_truncated += 1;
            report.truncated(shortening.offence.size, answer.size);
        }
        if deferred > 0 {
            self.marks.has_deferred |= exceptions.certain;
            self.state.endpoint().window.on_strained();
            if self.options.ordered {
                self.queues[request.queue].closed = Some(Fate::Pending);
            }
        }

        if deferred == slots.len() {
            self.budget.on_failed();
            self.refusals.on_set_aside(slots);
        } else if answer.requested {
            self.on_accepted(request, answer, deferred == 0)?;
        } else {
            self.refusals.on_set_aside(slots);
        }
        Ok(())
    }

    /// The destination is up, and takes a request of this size.
    #[inline(never)]
    fn on_accepted(
        &mut self,
        request: &Request,
        answer: &Answer,
        is_whole: bool,
    ) -> Result<(), NoMemory> {
        let (slots, size) = (&request.piece.slots, answer.size);
        let is_shortened = matches!(request.piece.role, Role::Shortened(_));
        self.budget.on_accepted();
        self.cutter.on_accepted(request.weight);
        self.queues[request.queue].check.on_accepted(request.ticket.number);
        self.marks.has_accepted_several |= slots.len() > 1;
        (self.marks.refused_all, self.marks.all_too_large) = (false, false);

        let familiar = self.state.endpoint().history.familiar_unit();
        let largest = self.lineup.largest_above(slots.clone(), familiar).filter(|_| !is_shortened);
        let mut endpoint = self.state.endpoint();
        endpoint.on_accepted(request.ticket, size, largest.unwrap_or(0));
        if is_whole {
            endpoint.window.on_accepted(answer.waited, self.options.max_in_flight);
        }

        let mut cuts_are_void = false;
        if let Some(refusal) = self.refusals.on_accepted(slots, size) {
            if refusal.cause.is_refusal() {
                endpoint.noise.on_mistaken(refusal.size);
            }
            if self.options.state.is_none() {
                self.marks.too_heavy =
                    self.marks.too_heavy.into_iter().chain([refusal.weight]).min();
            } else if let lesson @ (Lesson::Learned | Lesson::Lowered) =
                endpoint.on_blamed(&refusal)
            {
                self.refusals.on_learned(refusal.weight);
                cuts_are_void = true;
                if lesson == Lesson::Lowered {
                    endpoint.noise.on_lowered(refusal.size);
                }
            }
        }

        let acquitted = self.suspects.iter().position(|suspect| suspect.slot == slots.start);
        let acquitted = acquitted.filter(|_| !is_shortened).map(|at| self.suspects.swap_remove(at));
        if let Some(suspect) = &acquitted {
            endpoint.history.on_wavered();
            endpoint.noise.on_mistaken(suspect.size);
        }
        if endpoint.noise.on_accepted(size) {
            endpoint.on_noise();
            self.marks.too_heavy = None;
        }
        drop(endpoint);

        let queue = &mut self.queues[request.queue];
        if let Some(acquitted) = acquitted {
            // The destination was at fault, so its other refusals of as much count for nothing.
            let is_cleared = |suspect: &Suspect| suspect.bytes / 2 <= acquitted.bytes;
            while let Some(at) = queue.held.iter().position(is_cleared) {
                let slot = queue.held.swap_remove(at).slot;
                queue.insert(Piece::fresh(slot..slot + 1))?;
            }
            self.suspects.retain(|suspect| !is_cleared(suspect));
            let is_suspect = |slot| self.suspects.iter().any(|suspect| suspect.slot == slot);
            queue.refresh(|piece| match piece.role {
                Role::Suspect => !is_suspect(piece.slots.start),
                _ => piece.role == Role::Half,
            });
        } else if cuts_are_void {
            queue.refresh(|piece| piece.role == Role::Half);
        }
        Ok(())
    }

    #[inline(never)]
    fn on_withheld(
        &mut self,
        request: &Request,
        size: Size,
        limit: Option<usize>,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let (queue, piece) = (request.queue, &request.piece);
        if let Role::Shortened(last) = &piece.role {
            self.shorten_further(queue, piece.slots.start, last, size, observer)
        } else if request.records() == 1 {
            self.refusals.on_set_aside(&piece.slots);
            let fault = Fault { limit, ..Fault::new(Cause::TooLarge, true) };
            self.shorten_or_condemn(
                queue,
                piece.slots.start,
                Offence { size, fault, is_proved: true },
                observer,
            )
        } else if size.fits(request.max) {
            self.refusals.open(&piece.slots, Cause::TooLarge, size, request.weight)?;
            self.halve(queue, piece, 0)
        } else {
            self.cutter.on_too_long(request.weight);
            self.queues[queue].insert(piece.clone())
        }
    }
}
