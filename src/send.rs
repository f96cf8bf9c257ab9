//! Sends a chunk through an [`Output`], one request at a time.

use crate::alloc::NoMemory;
use crate::flush::Report;
use crate::verdict::{Answer, Cause, Verdict};
use crate::{
    Body, Event, Failure, Flush, FlushResult, Next, Observer, Options, Outcome, Output, Records,
    Request, Stats,
};

/// Sends the records of `chunk` through `output`, as requests that fit.
pub fn send(chunk: &[u8], options: &Options, output: &mut dyn Output) -> (FlushResult, Stats) {
    let host = &mut Host(output);
    let Ok(mut flush) = start(chunk, options, host) else {
        Report::new(host, options.tag).no_memory();
        let records_pending = crate::count_records(chunk, options);
        return (FlushResult::Retry, Stats { records_pending, ..Stats::default() });
    };

    let ([flush], mut buffer) = (&mut *flush, Vec::new());
    loop {
        match flush.next(host) {
            Next::Send(request) => {
                let answer = offer(flush, &request, &mut buffer, options, host);
                flush.answer(request, answer, host);
            }
            Next::Pause if host.0.wait() => {}
            Next::Pause => flush.hurry(),
            Next::Wait | Next::Done => return flush.finish(host),
        }
    }
}

#[inline(never)]
fn start<'a>(
    chunk: &'a [u8],
    options: &Options<'a>,
    host: &mut Host,
) -> Result<Box<[Flush<'a, Records<'a>>; 1]>, NoMemory> {
    let options = Options { max_in_flight: 1, ..*options };
    Flush::new(Records::scan(chunk, options.signed_seconds)?, &options, host)
}

/// Formats a request, and sends it unless it is empty or exceeds its maximum.
#[inline(always)]
fn offer(
    flush: &Flush<Records>,
    request: &Request,
    buffer: &mut Vec<u8>,
    options: &Options,
    host: &mut Host,
) -> Answer {
    let mut body = Body::of(request, flush.key(request));
    let unsent = |verdict, body: &Body| Answer {
        verdict,
        size: body.measured(),
        requested: false,
        waited: false,
    };
    let Ok(records) = flush.render(request, buffer) else {
        Report::new(host, options.tag).no_memory();
        return unsent(Verdict::Stop, &body);
    };
    if let Err(failure) = host.0.format(records, &mut body) {
        let verdict = if failure == Failure::Retry {
            Verdict::Stop
        } else {
            Verdict::failed(Cause::Unknown, true)
        };
        return unsent(verdict, &Body::of(request, b""));
    }

    let formatted = Formatted(host.0);
    let mut max = request.max();
    if flush.compresses_late() {
        max.body = options.ceiling.body;
    }
    if !(1..=request.records()).contains(&body.records) || body.rejected >= body.records {
        return unsent(body.verdict(Outcome::Sent), &body);
    }
    if !body.measured().fits(max) {
        return unsent(body.verdict(Outcome::Withheld), &body);
    }

    let before = body.size;
    let outcome = formatted.0.send(&mut body);
    if body.size < before {
        flush.on_compressed_late();
    }
    body.answer(outcome, formatted.0.verdict())
}

/// A body that is released in the end, even by a panic.
struct Formatted<'a>(&'a mut dyn Output);

impl Drop for Formatted<'_> {
    fn drop(&mut self) {
        self.0.release();
    }
}

struct Host<'a>(&'a mut dyn Output);

impl Observer for Host<'_> {
    fn key(&mut self, unit: &[u8]) -> Option<&[u8]> {
        self.0.partition(unit)
    }

    fn event(&mut self, event: Event) {
        self.0.event(event);
    }

    fn logger(&self) -> &dyn log::Log {
        self.0.logger()
    }
}
