//! Drives a flush step by step, with as many requests out as it allows.

use flb_output_split::{
    Answer, Body, Destination, Flush, FlushResult, Next, Observer, Options, Records, Reply,
    Request, Size, Stats,
};

use crate::chunks::decode;

/// What an endpoint answers a request's records and size with.
pub type Endpoint<'a> = Box<dyn FnMut(&[u32], usize) -> Reply<'static> + 'a>;

/// A plugin that gives a chunk up for a 4xx, as `http` does.
pub struct Driver<'a> {
    endpoint: Endpoint<'a>,
    pub keys: u32,
    pub is_far: bool,
    pub destination: &'static str,
    /// The records of each request, in rounds of those that were out together.
    pub rounds: Vec<Vec<Vec<u32>>>,
    pub stored: Vec<u32>,
    key: [u8; 4],
}

pub fn status(status: u16) -> Reply<'static> {
    Reply { status, ..Reply::default() }
}

impl<'a> Driver<'a> {
    pub fn new(endpoint: impl FnMut(&[u32], usize) -> Reply<'static> + 'a) -> Self {
        let endpoint = Box::new(endpoint);
        Self {
            endpoint,
            keys: 1,
            is_far: false,
            destination: "http",
            rounds: Vec::new(),
            stored: Vec::new(),
            key: [0; 4],
        }
    }

    pub fn attempt(&mut self, chunk: &[u8], options: &Options) -> (FlushResult, Stats) {
        let options = Options { partition: self.keys > 1, ..*options };
        let [flush] =
            &mut *Flush::new(Records::scan(chunk, false).unwrap(), &options, self).unwrap();
        loop {
            let mut out = Vec::new();
            while let Next::Send(request) = flush.next(self) {
                out.push(request);
            }
            if out.is_empty() {
                return flush.finish(self);
            }
            self.rounds.push(Vec::new());
            let answers = Vec::from_iter(out.iter().map(|request| self.send(flush, request)));
            // The last to start is the first to be answered.
            for (request, answer) in out.into_iter().zip(answers).rev() {
                flush.answer(request, answer, self);
            }
        }
    }

    /// Attempts until one is no retry, at most `most`, and gives the requests of each.
    pub fn attempts(&mut self, most: usize, chunk: &[u8], options: &Options) -> Vec<usize> {
        let mut requests = Vec::new();
        while requests.len() < most {
            let (result, stats) = self.attempt(chunk, options);
            requests.push(stats.requests);
            if result != FlushResult::Retry {
                break;
            }
        }
        requests
    }

    #[track_caller]
    pub fn assert_stored(&mut self, count: u32, missing: &[u32]) {
        self.stored.sort_unstable();
        let expected = Vec::from_iter((0..count).filter(|id| !missing.contains(id)));
        assert!(self.stored == expected, "{} stored of {}", self.stored.len(), expected.len());
    }

    fn send(&mut self, flush: &Flush<Records>, request: &Request) -> Answer {
        let mut buffer = Vec::new();
        let chunk = flush.render(request, &mut buffer).unwrap();
        let ids = Vec::from_iter(decode(chunk).0.iter().map(|record| record.id));
        let reply = (self.endpoint)(&ids, chunk.len());
        let own = match reply.status {
            200 => FlushResult::Ok,
            400..500 if reply.status != 429 => FlushResult::Error,
            _ => FlushResult::Retry,
        };
        if own == FlushResult::Ok && reply.text.is_empty() {
            self.stored.extend(&ids);
        }

        let size = Size { body: chunk.len(), raw: chunk.len(), records: ids.len() };
        let mut body = Body { size: size.body, records: size.records, ..Body::default() };
        self.rounds.last_mut().unwrap().push(ids);
        let verdict = Destination::new(self.destination).unwrap().judge(&reply, &mut body, own);
        Answer { verdict, size, requested: true, waited: self.is_far }
    }
}

impl Observer for Driver<'_> {
    fn key(&mut self, record: &[u8]) -> Option<&[u8]> {
        self.key = (decode(record).0[0].id % self.keys).to_be_bytes();
        Some(&self.key)
    }
}
