//! Why a site was not chosen. A reason is formatted only for the few sites that are recorded.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FilterReason<'a> {
    Ejected(&'a str),
    Cordoned,
    NotRequested,
    NotAllowed,
    PeersAreOff,
    NotForPeers,
    NoLink,
    Far {
        rtt_ms: f32,
        limit: f32,
    },
    Lossy {
        percent: f32,
        limit: f32,
    },
    Mobile,
    Constrained,
    Slow {
        fps: f32,
        limit: f32,
    },
    Busy {
        resource: &'static str,
        percent: f32,
        limit: f32,
    },
    GroupQuota(u32),
    CoreQuota(f32),
    NoSlot,
    NoWorker,
    LacksFeatures,
    NoCores {
        needed: f32,
        free: f32,
    },
    /// This reason and those below it are for sites that passed the filters, but were outranked.
    Unmeasured,
    CloudCameFirst,
    WorseLink {
        rtt_ms: f32,
        loss_percent: f32,
    },
    Costlier {
        cost_ms: f32,
        best_ms: f32,
    },
}

impl FilterReason<'_> {
    pub(super) fn is_lack_of_capacity(&self) -> bool {
        use FilterReason::{CoreQuota, GroupQuota, NoCores, NoSlot, NoWorker};
        matches!(self, GroupQuota(_) | CoreQuota(_) | NoSlot | NoWorker | NoCores { .. })
    }
}

impl fmt::Display for FilterReason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Ejected(reason) => {
                write!(f, "it has failed this game lately: {}", fogline_protocol::one_line(reason))
            }
            Self::Cordoned => f.write_str("it is cordoned"),
            Self::NotRequested => f.write_str("the request is for another site only"),
            Self::NotAllowed => f.write_str("it is not one of the game's allowed sites"),
            Self::PeersAreOff => f.write_str("the game has not enabled peers"),
            Self::NotForPeers => f.write_str("the group is not marked as one that may go to a peer"),
            Self::NoLink => f.write_str("no link to it is known"),
            Self::Far { rtt_ms, limit } => {
                write!(f, "the round trip is {rtt_ms:.0} ms, and the limit is {limit:.0}")
            }
            Self::Lossy { percent, limit } => {
                write!(f, "the loss is {percent:.1}%, and the limit is {limit:.1}%")
            }
            Self::Mobile => f.write_str("it is a mobile"),
            Self::Constrained => f.write_str("it is hot, on battery or on a metered link"),
            Self::Slow { fps, limit } => {
                write!(f, "it runs at {fps:.0} FPS itself, and must be above {limit:.0}")
            }
            Self::Busy { resource, percent, limit } => {
                write!(f, "its {resource} is {percent:.0}% busy, and must be under {limit:.0}%")
            }
            Self::GroupQuota(groups) => write!(f, "the game has used its quota of groups, which is {groups}"),
            Self::CoreQuota(cores) => {
                write!(f, "the group would take the game past its quota of {cores} cores")
            }
            Self::NoSlot => f.write_str("it has no free slot"),
            Self::NoWorker => f.write_str("no worker of this kind is taking groups"),
            Self::LacksFeatures => f.write_str("the group uses a feature that none of its workers has"),
            Self::NoCores { needed, free } => {
                write!(f, "the group needs {needed:.3} cores, and no worker has more than {free:.3} free")
            }
            Self::Unmeasured => f.write_str("the game has not measured its link"),
            Self::CloudCameFirst => f.write_str("the cloud comes first"),
            Self::WorseLink { rtt_ms, loss_percent } => {
                write!(f, "its link is no better, at {rtt_ms:.0} ms and {loss_percent:.1}% loss")
            }
            Self::Costlier { cost_ms, best_ms } => {
                write!(f, "it scores {cost_ms:.1} ms against {best_ms:.1}")
            }
        }
    }
}
