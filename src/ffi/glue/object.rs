//! msgpack-c's tree of unpacked values, which Fluent Bit's plugins work on.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::null;

use crate::encode::Source;
use crate::msgpack::{MAX_NESTING, Reader, Token};

/// cbindgen:ignore
mod kind {
    pub const NIL: u32 = 0;
    pub const BOOLEAN: u32 = 1;
    pub const POSITIVE_INTEGER: u32 = 2;
    pub const NEGATIVE_INTEGER: u32 = 3;
    pub const FLOAT64: u32 = 4;
    pub const STR: u32 = 5;
    pub const ARRAY: u32 = 6;
    pub const MAP: u32 = 7;
    pub const BIN: u32 = 8;
    pub const EXT: u32 = 9;
    pub const FLOAT32: u32 = 10;
}

/// A `msgpack_object`. The C that passes them asserts the layout. A map's pairs are two in a row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Object {
    kind: u32,
    via: Via,
}

#[derive(Clone, Copy)]
#[repr(C)]
union Via {
    boolean: u8,
    unsigned: u64,
    signed: i64,
    float: f64,
    items: Run<Object>,
    bytes: Run<u8>,
    ext: Ext,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Run<T> {
    size: u32,
    start: *const T,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Ext {
    kind: i8,
    size: u32,
    start: *const u8,
}

impl Object {
    /// A container's content is to be at `content`.
    #[inline(always)]
    fn new(token: Token, content: *const Object) -> Self {
        let bytes = |it: &[u8]| Via { bytes: Run { size: it.len() as u32, start: it.as_ptr() } };
        let (kind, via) = match token {
            Token::Nil => (kind::NIL, Via { unsigned: 0 }),
            Token::Bool(value) => (kind::BOOLEAN, Via { boolean: value.into() }),
            Token::Uint(unsigned) => (kind::POSITIVE_INTEGER, Via { unsigned }),
            Token::Int(signed @ 0..) => (kind::POSITIVE_INTEGER, Via { signed }),
            Token::Int(signed) => (kind::NEGATIVE_INTEGER, Via { signed }),
            Token::F32(float) => (kind::FLOAT32, Via { float: float.into() }),
            Token::F64(float) => (kind::FLOAT64, Via { float }),
            Token::Str(text) => (kind::STR, bytes(text)),
            Token::Bin(data) => (kind::BIN, bytes(data)),
            Token::Ext(kind, data) => (
                kind::EXT,
                Via { ext: Ext { kind, size: data.len() as u32, start: data.as_ptr() } },
            ),
            Token::Array(size) => (kind::ARRAY, Via { items: Run { size, start: content } }),
            Token::Map(size) => (kind::MAP, Via { items: Run { size, start: content } }),
        };
        Self { kind, via }
    }
}

/// Reads a tree.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    next: *const Object,
    /// Of the container that was last read.
    content: *const Object,
    objects: PhantomData<&'a Object>,
}

impl Tree<'_> {
    /// # Safety
    /// `root` must be a whole tree, or a pair of them, that does not change for the lifetime. The
    /// reader must be asked for no more, and enter and leave each container as [`Source`] says.
    #[inline(always)]
    pub unsafe fn new(root: *const Object) -> Self {
        Self { next: root, content: null(), objects: PhantomData }
    }
}

impl<'a> Source<'a> for Tree<'a> {
    type Place = *const Object;

    #[inline(always)]
    fn next(&mut self) -> Option<Token<'a>> {
        // SAFETY: the promise made to `new`. Each kind reads its own member of the union.
        unsafe {
            let Object { kind, via } = self.next.as_ref()?;
            self.next = self.next.add(1);
            Some(match *kind {
                kind::STR => Token::Str(bytes(via.bytes.start, via.bytes.size)),
                kind::NIL => Token::Nil,
                kind::BOOLEAN => Token::Bool(via.boolean != 0),
                kind::POSITIVE_INTEGER => Token::Uint(via.unsigned),
                kind::NEGATIVE_INTEGER => Token::Int(via.signed),
                kind::FLOAT32 => Token::F32(via.float as f32),
                kind::FLOAT64 => Token::F64(via.float),
                kind::BIN => Token::Bin(bytes(via.bytes.start, via.bytes.size)),
                kind::EXT => Token::Ext(via.ext.kind, bytes(via.ext.start, via.ext.size)),
                kind::ARRAY | kind::MAP => {
                    self.content = via.items.start;
                    if *kind == kind::MAP {
                        Token::Map(via.items.size)
                    } else {
                        Token::Array(via.items.size)
                    }
                }
                _ => return None,
            })
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Option<&'a [u8]> {
        // SAFETY: as in `next`.
        unsafe {
            let Object { via, .. } = self.next.as_ref().filter(|it| it.kind == kind::STR)?;
            self.next = self.next.add(1);
            Some(bytes(via.bytes.start, via.bytes.size))
        }
    }

    #[inline(always)]
    fn enter(&mut self) -> Self::Place {
        std::mem::replace(&mut self.next, self.content)
    }

    #[inline(always)]
    fn leave(&mut self, place: Self::Place) {
        self.next = place;
    }
}

/// # Safety
/// `start` must be null, or point to `size` bytes that do not change for `'a`.
#[inline(always)]
unsafe fn bytes<'a>(start: *const u8, size: u32) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, size as usize) } }
}

/// Builds at `root` the tree that msgpack-c would, of the value that is next in `reader`.
/// `allocate` is asked for room for at least `batch` objects at a time, and may give null.
///
/// # Safety
/// `root`, and all the room that `allocate` gives, must be valid to write.
#[inline(always)]
pub unsafe fn unpack(
    reader: &mut Reader,
    root: *mut Object,
    batch: usize,
    mut allocate: impl FnMut(usize) -> *mut Object,
) -> Option<()> {
    // Where the next object goes and how many are to follow it, in each open container.
    let mut outer = [const { MaybeUninit::<(*mut Object, usize)>::uninit() }; MAX_NESTING];
    let (mut next, mut left, mut depth) = (root, 1, 0);
    let (mut spare, mut spares) = (root, 0);
    loop {
        while left == 0 {
            if depth == 0 {
                return Some(());
            }
            depth -= 1;
            // SAFETY: it was written when the container was entered.
            (next, left) = unsafe { outer.get(depth)?.assume_init() };
        }
        let object = next;
        (next, left) = (next.wrapping_add(1), left - 1);
        // Most are strings, which need none of what follows.
        if let Some(text) = reader.string() {
            // SAFETY: as below.
            unsafe { object.write(Object::new(Token::Str(text), null())) };
            continue;
        }
        let token = reader.token()?;
        if let Some(children) = token.children() {
            outer.get_mut(depth)?.write((next, left));
            depth += 1;
            // Each takes a byte at least, which bounds what a false count can make us allocate.
            left = usize::try_from(children).ok().filter(|count| *count <= reader.0.len())?;
            if left > spares {
                spares = left.max(batch);
                spare = Some(allocate(spares)).filter(|room| !room.is_null())?;
            }
            next = spare;
            (spare, spares) = (spare.wrapping_add(left), spares - left);
        }
        // SAFETY: it is the root, or within the room that was set aside for its container.
        unsafe { object.write(Object::new(token, next)) };
    }
}
