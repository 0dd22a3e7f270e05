//! Reading and writing a caller's memory.
//!
//! Each unsafe function here needs its pointer to be null, or valid for what it is said to point to.

use std::{
    ffi::{CStr, c_char},
    mem::MaybeUninit,
    ptr::NonNull,
    time::Duration,
};

use crate::outcome::{CallResult, FoglineResult, bad_argument, call_error};

fn non_null<T>(name: &str, pointer: *const T) -> CallResult<NonNull<T>> {
    NonNull::new(pointer.cast_mut())
        .ok_or_else(|| call_error(FoglineResult::NullPointer, format!("{name} is null")))
}

/// A struct whose first field is its size, as a `u32`, so that later releases can add fields.
///
/// Fields are added only at the end, and zero must mean what the struct meant without them. A new field must start at
/// or after the struct's previous size, and never in its padding, which an older caller has not set. New fields must
/// leave no padding of their own, which an older library would take for a field.
pub(crate) trait Versioned: Copy {
    const SIZE: u32 = size_of::<Self>() as u32;
    /// Its size in the release that first had it. Callers may give any size from this on.
    const FIRST_SIZE: u32;
}

pub(crate) const fn size_of_field<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

/// Implements [`Versioned`], given the field that was the struct's last in its first release. That name never changes.
macro_rules! versioned {
    ($name:ident, first_ended_with: $field:ident) => {
        impl $crate::memory::Versioned for $name {
            const FIRST_SIZE: u32 = {
                let end = std::mem::offset_of!($name, $field)
                    + $crate::memory::size_of_field(|value: &$name| &value.$field);
                end.next_multiple_of(align_of::<$name>()) as u32
            };
        }
    };
}
pub(crate) use versioned;

/// The size that the caller has given a struct. It is less than this release's if the caller has an older header.
unsafe fn size<T: Versioned>(name: &str, pointer: *const T) -> CallResult<usize> {
    let size = unsafe { non_null(name, pointer)?.cast::<u32>().read_unaligned() };
    let splits_a_field = size < T::SIZE && !(size as usize).is_multiple_of(align_of::<T>());
    if !(T::FIRST_SIZE..=4_096).contains(&size) || splits_a_field {
        let message = format!("the size of {name} is {size}: set it to its sizeof, which is {}", T::SIZE);
        return Err(call_error(FoglineResult::BadSize, message));
    }
    Ok(size as usize)
}

/// Reads a caller's struct. Fields that the caller's header lacks are read as zero. Fields that this release lacks must
/// be zero, since they would otherwise be silently ignored.
pub(crate) unsafe fn read<T: Versioned>(name: &str, pointer: *const T) -> CallResult<T> {
    let size = unsafe { size(name, pointer) }?;
    let bytes = pointer.cast::<u8>();
    let known = size.min(size_of::<T>());
    if unsafe { std::slice::from_raw_parts(bytes.add(known), size - known) }.iter().any(|byte| *byte != 0) {
        let message = format!("{name} sets a field that this release of the library does not have");
        return Err(call_error(FoglineResult::BadSize, message));
    }
    let mut value = MaybeUninit::<T>::zeroed();
    unsafe {
        value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes, known);
        Ok(value.assume_init())
    }
}

pub(crate) unsafe fn read_or_none<T: Versioned>(name: &str, pointer: *const T) -> CallResult<Option<T>> {
    if pointer.is_null() { Ok(None) } else { unsafe { read(name, pointer) }.map(Some) }
}

/// Reads an array of a caller's structs, which are as far apart as the first one's `size` says.
pub(crate) unsafe fn read_all<T: Versioned>(
    name: &str,
    pointer: *const T,
    count: usize,
) -> CallResult<Vec<T>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let stride = unsafe { size(name, pointer) }?;
    (0..count).map(|index| unsafe { read(name, pointer.byte_add(index * stride)) }).collect()
}

pub(crate) unsafe fn read_plain<T: Copy>(name: &str, pointer: *const T) -> CallResult<T> {
    Ok(unsafe { non_null(name, pointer)?.read_unaligned() })
}

pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> CallResult<&'a str> {
    unsafe { CStr::from_ptr(non_null(name, pointer)?.as_ptr()) }
        .to_str()
        .map_err(|_| bad_argument(format!("{name} is not UTF-8")))
}

pub(crate) unsafe fn text_or_none<'a>(name: &str, pointer: *const c_char) -> CallResult<Option<&'a str>> {
    if pointer.is_null() { Ok(None) } else { unsafe { text(name, pointer) }.map(Some) }
}

/// Borrows a caller's array. `pointer` may be null if `count` is 0.
pub(crate) unsafe fn slice<'a, T>(name: &str, pointer: *const T, count: usize) -> CallResult<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    } else if !pointer.is_aligned() || count > isize::MAX as usize / size_of::<T>() {
        return Err(bad_argument(format!("{name} is not aligned, or its count is absurd")));
    }
    Ok(unsafe { std::slice::from_raw_parts(non_null(name, pointer)?.as_ptr(), count) })
}

/// A place for a result. It is checked before anything is done, so that no event is taken and no object made in vain.
pub(crate) struct Out<T> {
    pointer: NonNull<T>,
    /// The size that the caller has given, if `T` is [`Versioned`].
    size: Option<usize>,
}

impl<T> Out<T> {
    pub(crate) unsafe fn new(name: &str, pointer: *mut T) -> CallResult<Self> {
        Ok(Self { pointer: non_null(name, pointer)?, size: None })
    }

    pub(crate) unsafe fn versioned(name: &str, pointer: *mut T) -> CallResult<Self>
    where
        T: Versioned,
    {
        Ok(Self { pointer: non_null(name, pointer)?, size: Some(unsafe { size(name, pointer) }?) })
    }

    /// Writes the result. A versioned struct keeps the caller's size: fields that the caller's header lacks are left
    /// out, and fields that this release lacks become zero.
    pub(crate) fn set(self, value: T) -> CallResult {
        // Whoever made this `Out` has promised that the pointer is valid.
        unsafe {
            let Some(size) = self.size else {
                self.pointer.write_unaligned(value);
                return Ok(());
            };
            let bytes = self.pointer.cast::<u8>().as_ptr();
            let known = size.min(size_of::<T>());
            bytes.copy_from_nonoverlapping((&raw const value).cast(), known);
            bytes.add(known).write_bytes(0, size - known);
            bytes.cast::<u32>().write_unaligned(size as u32);
        }
        Ok(())
    }
}

/// Writes a result, unless the caller has passed null to do without it.
pub(crate) unsafe fn write_optional<T>(pointer: *mut T, value: T) -> CallResult {
    unsafe { Out::new("", pointer) }.map_or(Ok(()), |out| out.set(value))
}

/// Writes as many of `items` as fit in `array`, and writes their full number to `count`.
pub(crate) unsafe fn fill<T>(
    array: *mut T,
    capacity: usize,
    count: *mut usize,
    items: impl IntoIterator<Item = T>,
) -> CallResult {
    let count = unsafe { Out::new("count", count) }?;
    let mut total = 0;
    if capacity > 0 {
        non_null("the array", array)?;
    }
    for item in items {
        if total < capacity {
            unsafe { array.add(total).write_unaligned(item) };
        }
        total += 1;
    }
    count.set(total)
}

/// Does what [`fill`] does for bytes, in one copy.
pub(crate) unsafe fn fill_bytes(
    array: *mut u8,
    capacity: usize,
    count: *mut usize,
    bytes: &[u8],
) -> CallResult {
    let count = unsafe { Out::new("count", count) }?;
    if capacity > 0 {
        unsafe {
            non_null("the array", array)?.as_ptr().copy_from(bytes.as_ptr(), bytes.len().min(capacity))
        };
    }
    count.set(bytes.len())
}

/// The one of `choices` that a caller's enum stands for. `choices` is in the order of the enum's values, from 0.
pub(crate) fn read_enum<E: Copy, T: Copy>(name: &str, value: MaybeUninit<E>, choices: &[T]) -> CallResult<T> {
    const { assert!(size_of::<E>() == size_of::<u32>()) };
    // C allows any number there, so it is never read as an `E`.
    let number = unsafe { value.as_ptr().cast::<u32>().read() };
    choices
        .get(number as usize)
        .copied()
        .ok_or_else(|| bad_argument(format!("{name} is {number}, which is none of its enum")))
}

pub(crate) fn duration(name: &str, seconds: f64) -> CallResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| bad_argument(format!("{name} is {seconds}, and must be 0 or more seconds")))
}

/// Reads a field in which 0 stands for none.
pub(crate) fn unless_zero<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A struct that has gained a field since its first release.
    #[repr(C)]
    #[derive(Clone, Copy)]
    struct Grown {
        size: u32,
        first: u32,
        later: u32,
    }

    versioned!(Grown, first_ended_with: first);

    #[test]
    fn an_older_callers_struct_is_read_and_written_only_as_far_as_it_goes() {
        let mut memory = [8_u32, 7, 99];
        let pointer = memory.as_mut_ptr().cast::<Grown>();
        let read = unsafe { read("it", pointer) }.ok().map(|grown| (grown.first, grown.later));
        let written = unsafe { Out::versioned("it", pointer) }
            .and_then(|out| out.set(Grown { size: 12, first: 1, later: 2 }));
        assert_eq!((read, written.is_ok(), memory), (Some((7, 0)), true, [8, 1, 99]));
    }
}
