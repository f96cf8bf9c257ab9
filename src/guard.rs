//! Keeps a panic from crossing into C, and from overflowing a coroutine's stack on its way.

use std::cell::Cell;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::OnceLock;

type Hook = Box<dyn Fn(&PanicHookInfo) + Send + Sync>;

static PROGRAMS_HOOK: OnceLock<Hook> = OnceLock::new();

thread_local! {
    /// The guards that are open on this thread. Coroutines may close them in any order.
    static OPEN: Cell<usize> = const { Cell::new(0) };
}

/// Runs `body`, or gives `fallback` if it panics. Every export to C that can panic goes through it.
#[inline(always)]
pub fn guard<T>(fallback: T, body: impl FnOnce() -> T) -> T {
    PROGRAMS_HOOK.get_or_init(install);
    OPEN.set(OPEN.get() + 1);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    OPEN.set(OPEN.get().saturating_sub(1));
    result.unwrap_or(fallback)
}

#[cold]
fn install() -> Hook {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(report));
    previous
}

/// Rust's own report takes 22 KB of stack with `RUST_BACKTRACE` set, and its message may quote a
/// record. Under a guard only the place is printed.
fn report(panic: &PanicHookInfo) {
    match (OPEN.get(), PROGRAMS_HOOK.get(), panic.location()) {
        (0, Some(hook), _) => hook(panic),
        (.., Some(place)) => {
            let _ = writeln!(std::io::stderr(), "[flb_output_split] internal error at {place}");
        }
        (.., None) => {}
    }
}
