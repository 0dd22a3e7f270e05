//! What happens in an AI group.

use std::time::Duration;

use fogline_crowd::{Event, Traversal};

use crate::{LinkId, ObjectId, PathLink, Vec3};

/// Names a [path request](crate::AiGroup::request_path) in its group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(#[doc(hidden)] pub u64);

/// Something that happened in an AI group.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum AiEvent {
    /// An agent has reached its point or a point of its patrol, or has first reached the object that it follows. When
    /// many agents share a goal, one that comes up against those already there has arrived too.
    #[non_exhaustive]
    Arrived {
        /// The agent that has arrived.
        agent: ObjectId,
        /// How many times the agent has arrived under this goal, counting this time.
        count: u32,
    },
    /// An agent cannot get to its goal, and stands still. It keeps the goal, and sets out if a path opens. One that takes
    /// [partial paths](crate::Routing::allows_partial) has first walked as near as it can.
    #[non_exhaustive]
    NoPath {
        /// The agent that has no path.
        agent: ObjectId,
    },
    /// The answer to a [path request](crate::AiGroup::request_path).
    #[non_exhaustive]
    Path {
        /// The request that this answers.
        request: PathId,
        /// The path's points, from the start to the goal. `None` if there is no path.
        points: Option<Vec<Vec3>>,
        /// The links that the path takes.
        links: Vec<PathLink>,
        /// Whether the path ends short of the goal, at the nearest point that can be reached.
        is_partial: bool,
    },
    /// An agent has started over a link. The crowd moves it, and the game can play an animation.
    #[non_exhaustive]
    LinkStarted {
        /// The agent that is on the link.
        agent: ObjectId,
        /// The link, which may have been removed since.
        link: LinkId,
        /// The link's tag.
        tag: u64,
        /// Where the agent has left the ground.
        from: Vec3,
        /// Where it will land.
        to: Vec3,
        /// How long it will take, in simulated time.
        duration: Duration,
    },
    /// An agent has got over a link, or has been teleported off it. Each start has one end, unless the agent is removed.
    #[non_exhaustive]
    LinkEnded {
        /// The agent that was on the link.
        agent: ObjectId,
        /// The link, which may have been removed since.
        link: LinkId,
        /// The link's tag.
        tag: u64,
    },
}

impl AiEvent {
    /// The event for the game, unless it is the answer to a request, which needs the mesh.
    pub(crate) fn of_agent(event: &Event) -> Option<Self> {
        Some(match *event {
            Event::Advanced(agent, progress) if progress.is_blocked => Self::NoPath { agent },
            Event::Advanced(agent, progress) => Self::Arrived { agent, count: progress.arrivals },
            Event::Traversed(agent, traversal @ Traversal { link, tag, from, to, seconds, .. })
                if traversal.is_under_way() =>
            {
                let duration = Duration::try_from_secs_f32(seconds).unwrap_or_default();
                Self::LinkStarted { agent, link, tag, from, to, duration }
            }
            Event::Traversed(agent, Traversal { link, tag, .. }) => Self::LinkEnded { agent, link, tag },
            Event::Planned(..) => return None,
        })
    }
}
