//! Of the members of a map that share a key, Fluent Bit writes only the last. Here every member is
//! written as it comes, and in the rare map with a repeated key the others are taken out again.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::out::Out;
use crate::alloc::NoMemory;

/// Up to this many keys, comparing the likely pairs is quicker than a hash table.
const FEW: usize = 32;

/// Keeps a record from choosing keys that collide.
static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

#[derive(Clone, Copy)]
struct Member<'a> {
    /// Only strings count as repeated.
    key: Option<&'a [u8]>,
    /// Where it starts in the output. It runs to the next one, and ends with a comma.
    start: usize,
    /// Equal for equal keys.
    print: u32,
    repeated_later: bool,
}

/// A map that is open.
#[derive(Clone, Copy, Default)]
pub struct Map {
    /// Where its members start among the [`Keys`].
    first: usize,
    /// A bit for each of its keys, chosen by the print. Only a key that finds its bit set can repeat.
    seen: u64,
    may_repeat: bool,
}

/// The members of all the open maps, the innermost last.
#[derive(Default)]
pub struct Keys<'a>(SmallVec<[Member<'a>; FEW]>);

impl<'a> Keys<'a> {
    #[inline(always)]
    pub fn open(&self) -> Map {
        Map { first: self.0.len(), ..Map::default() }
    }

    /// Notes a member of the innermost map that is about to be written.
    #[inline(always)]
    pub fn add(&mut self, map: &mut Map, key: Option<&'a [u8]>, out: &Out) -> Result<(), NoMemory> {
        let print = key.map_or(0, fingerprint);
        let bit = 1 << (print >> 26);
        if map.seen & bit != 0 {
            map.may_repeat |= self.may_have(map.first, key, print);
        }
        map.seen |= bit;
        if self.0.len() == self.0.capacity() {
            self.0.try_reserve(1).map_err(|_| NoMemory)?;
        }
        self.0.push(Member { key, start: out.len(), print, repeated_later: false });
        Ok(())
    }

    #[inline(never)]
    fn may_have(&self, first: usize, key: Option<&[u8]>, print: u32) -> bool {
        let members = self.0.get(first..).unwrap_or_default();
        members.len() > FEW || members.iter().any(|it| it.print == print && it.key == key)
    }

    #[inline(always)]
    pub fn close(&mut self, map: Map, out: &mut Out) -> Result<(), NoMemory> {
        if map.may_repeat {
            let members = self.0.get_mut(map.first..).unwrap_or_default();
            if mark_repeated(members)? {
                out.by_copy(|out| remove_repeated(members, out));
            }
        }
        self.0.truncate(map.first);
        Ok(())
    }
}

#[inline(always)]
fn fingerprint(key: &[u8]) -> u32 {
    let ends = match (key.first_chunk(), key.last_chunk()) {
        (Some(&head), Some(&tail)) => {
            u64::from(u32::from_le_bytes(head)) << 32 | u64::from(u32::from_le_bytes(tail))
        }
        _ => key.iter().fold(0, |ends, byte| ends << 8 | u64::from(*byte)),
    };
    ((ends ^ key.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// Returns whether it marked any.
#[inline(never)]
fn mark_repeated(members: &mut [Member]) -> Result<bool, NoMemory> {
    const VACANT: usize = usize::MAX;

    let slots = (2 * members.len()).next_power_of_two();
    let mut table = Vec::new();
    table.try_reserve_exact(slots)?;
    table.resize(slots, VACANT);
    let (seed, mut any) = (*SEED, false);
    for index in 0..members.len() {
        let Some(key) = members[index].key else { continue };
        let mut slot = xxh3_64_with_seed(key, seed) as usize & (slots - 1);
        while let Some(earlier) = members.get(table[slot]) {
            if earlier.print == members[index].print && earlier.key == Some(key) {
                (members[table[slot]].repeated_later, any) = (true, true);
                break;
            }
            slot = (slot + 1) & (slots - 1);
        }
        table[slot] = index;
    }
    Ok(any)
}

#[cold]
fn remove_repeated(members: &[Member], out: &mut Out) {
    let text = out.written();
    let mut end = members.first().map_or(text.len(), |first| first.start);
    for (index, member) in members.iter().enumerate().filter(|(_, it)| !it.repeated_later) {
        let next = members.get(index + 1).map_or(text.len(), |next| next.start);
        text.copy_within(member.start..next, end);
        end += next - member.start;
    }
    out.truncate(end);
}
