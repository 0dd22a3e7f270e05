//! The processor's floating-point mode.
//!
//! Games often flush tiny numbers to zero, and some round another way or trap on a NaN. Rust's code assumes the default
//! mode, and in any other a component would give different results in the game and on a worker.

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub(super) const DEFAULT: u32 = 0x1f80;
    /// The bits that set the mode. The low six are status flags, which only record what has happened.
    pub(super) const MODE_BITS: u32 = !0x3f;

    pub(super) fn get() -> u32 {
        let mut bits = 0_u32;
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack)) };
        bits
    }

    pub(super) fn set(bits: u32) {
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub(super) const DEFAULT: u64 = 0;
    pub(super) const MODE_BITS: u64 = !0;

    pub(super) fn get() -> u64 {
        let bits;
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack)) };
        bits
    }

    pub(super) fn set(bits: u64) {
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

/// Runs `work`, which must not unwind, in IEEE 754's default mode, and then restores the caller's mode. Threads that
/// `work` starts keep the default.
pub(crate) fn in_default_mode<T>(work: impl FnOnce() -> T) -> T {
    /// The compiler does not know that arithmetic depends on the mode, and would be free to move it past a change.
    #[inline(never)]
    fn not_inlined<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    {
        let callers = register::get();
        if callers & register::MODE_BITS != register::DEFAULT {
            register::set(register::DEFAULT);
            let outcome = not_inlined(work);
            register::set(callers);
            return outcome;
        }
    }
    not_inlined(work)
}
