//! Adds up the points that it is sent. The total is its state, which moves with it.

use std::cell::Cell;

use fogline_guest::{component, read, write};

thread_local!(static TOTAL: Cell<u64> = const { Cell::new(0) });

component! {
    fn score() {
        TOTAL.set(TOTAL.get() + read::<u32>(0).into_iter().map(u64::from).sum::<u64>());
        write(0, &[TOTAL.get()]);
    }
}
