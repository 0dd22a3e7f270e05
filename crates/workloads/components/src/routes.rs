//! Which wires each side needs in a pass, and so which cross the network.

use fogline_protocol::components::Begin;

use crate::{
    Mask, Side,
    wiring::{Origin, Wires, Wiring},
};

pub(crate) fn side_of(component: usize, remote: Mask) -> Side {
    if remote >> component & 1 == 1 { Side::Worker } else { Side::Device }
}

/// The wires that each side needs and sends in one pass. Each array is indexed by [`Side`].
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WireRoutes {
    pub(crate) needs: [Wires; 2],
    /// The wires that a side fills, and sends to the other side.
    pub(crate) sends: [Wires; 2],
}

impl WireRoutes {
    /// Works out the routes for `pass`. `before` is the components that the worker ran in the previous pass.
    pub(crate) fn of(wiring: &Wiring, pass: &Begin, before: Mask) -> Self {
        let mut routes = Self::default();
        for (index, wire) in wiring.wires.iter().enumerate() {
            let readers = if pass.is_last { 0 } else { wire.readers };
            let (origin, readers, is_kept) = match wire.origin {
                Origin::Input | Origin::Value => (Side::Device, readers, false),
                Origin::Written { by } => {
                    (side_of(by, pass.remote), readers, wire.is_output && !pass.is_last)
                }
                Origin::Carried { by, .. } => (side_of(by, before), readers, pass.is_checkpoint),
                Origin::State { of } => {
                    (side_of(of, before), (pass.remote ^ before) & 1 << of, pass.is_checkpoint)
                }
            };
            let needs = [is_kept || readers & !pass.remote != 0, readers & pass.remote != 0];
            // A value that crossed the network when it was written need not cross again for the next pass.
            let is_there =
                matches!(wire.origin, Origin::Carried { source, .. } if crosses(wiring, source, before));
            for (side, is_needed) in [Side::Device, Side::Worker].into_iter().zip(needs) {
                routes.needs[side as usize] |= Wires::from(is_needed) << index;
                routes.sends[origin as usize] |=
                    Wires::from(is_needed && side != origin && !is_there) << index;
            }
        }
        routes
    }
}

fn crosses(wiring: &Wiring, written: usize, remote: Mask) -> bool {
    let wire = &wiring.wires[written];
    match wire.origin {
        Origin::Written { by } if side_of(by, remote) == Side::Worker => {
            wire.is_output || wire.readers & !remote != 0
        }
        _ => wire.readers & remote != 0,
    }
}

/// The index of each bit that is set.
pub(crate) fn set_bits(bits: impl Into<Wires>) -> impl Iterator<Item = usize> {
    let mut bits = bits.into();
    std::iter::from_fn(move || {
        let index = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        index
    })
}
