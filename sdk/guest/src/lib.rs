//! What a Fogline component reads and writes its context with.
//!
//! A component is an exported function that takes and returns nothing, in a `cdylib` for `wasm32-unknown-unknown`. It names
//! each of its reads and writes by its place in the list that the game has declared. What it keeps in statics moves with it.

#![warn(missing_docs)]

pub use bytemuck::Pod;

mod host {
    #[link(wasm_import_module = "fogline")]
    unsafe extern "C" {
        pub fn read(index: u32, buffer: *mut u8, capacity: usize) -> usize;
        pub fn write(index: u32, bytes: *const u8, length: usize);
        pub fn fail(message: *const u8, length: usize) -> !;
    }
}

/// One of its reads, as bytes or as any other plain type. It fails if that is not a whole number of them.
pub fn read<T: Pod>(index: u32) -> Vec<T> {
    // SAFETY: with no capacity, the host writes nothing.
    let length = unsafe { host::read(index, std::ptr::null_mut(), 0) };
    if !length.is_multiple_of(size_of::<T>()) {
        fail(&format!("read {index} has {length} bytes, which is no multiple of {}", size_of::<T>()));
    }
    let mut items = Vec::<T>::with_capacity(length / size_of::<T>().max(1));
    // SAFETY: the host fills exactly the capacity, and any bytes are a `Pod`.
    unsafe {
        host::read(index, items.as_mut_ptr().cast(), length);
        items.set_len(length / size_of::<T>().max(1));
    }
    items
}

/// Adds to one of its writes, which starts each pass empty.
pub fn write<T: Pod>(index: u32, items: &[T]) {
    // SAFETY: the host only reads the slice.
    unsafe { host::write(index, items.as_ptr().cast(), size_of_val(items)) }
}

/// Stops its group, and tells the game why.
pub fn fail(message: &str) -> ! {
    // SAFETY: the host only reads the text.
    unsafe { host::fail(message.as_ptr(), message.len()) }
}

/// Exports a function as a component. The game is told the message of any panic in it.
#[macro_export]
macro_rules! component {
    (fn $name:ident() $body:block) => {
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() {
            ::std::panic::set_hook(::std::boxed::Box::new(|panic| $crate::fail(&panic.to_string())));
            $body
        }
    };
}
