//! The table that maps each handle to its object, and the memory that is lent to callers.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    ffi::{CString, c_char},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use fogline_sdk::{
    Body, BodyKind, Collider, EmulatedLink, GroupId, Level, NavMesh, NavMeshBuilder, NavQuery, PathLink,
    Session, Shape, Vec3, WatchId, WorldId,
};
use parking_lot::{Mutex, RwLock};

use crate::{
    bodies::FoglineBody,
    config::Callbacks,
    math::FoglineVec3,
    nav_queries::FoglinePathLink,
    orders::OrderQueue,
    outcome::{CallError, CallResult, FoglineResult, c_text, call, call_error},
};

/// Stands for a session, a group, a world, a watch, a shape, a level, a navigation mesh or its builder or query, a module or a graph.
pub type FoglineHandle = u64;

/// A session, and what the library keeps for it between calls.
pub(crate) struct SessionEntry {
    pub(crate) session: Session,
    pub(crate) link: Option<EmulatedLink>,
    pub(crate) groups: BTreeMap<GroupId, GroupEntry>,
    pub(crate) callbacks: Arc<Callbacks>,
    pub(crate) lent: LentHandles,
}

/// What is kept for a group between calls.
#[derive(Default)]
pub(crate) struct GroupEntry {
    pub(crate) handle: FoglineHandle,
    pub(crate) orders: OrderQueue,
    /// The output that `fogline_components_next_output` took last.
    #[cfg(feature = "components")]
    pub(crate) output: Option<fogline_sdk::Output>,
}

thread_local! {
    /// The texts and points that a struct filled by the library points to. Each thread has its own, so that another
    /// thread's call cannot free them while they are being read.
    static TEXTS: RefCell<Vec<CString>> = RefCell::default();
    static POINTS: RefCell<Vec<FoglineVec3>> = RefCell::default();
    static PATH_LINKS: RefCell<Vec<FoglinePathLink>> = RefCell::default();
}

pub(crate) fn lend_texts<const N: usize>(texts: [&str; N]) -> [*const c_char; N] {
    TEXTS.set(texts.map(c_text).into());
    TEXTS.with_borrow(|texts| std::array::from_fn(|at| texts[at].as_ptr()))
}

pub(crate) fn lend_points(points: impl IntoIterator<Item = Vec3>) -> (*const FoglineVec3, usize) {
    POINTS.set(points.into_iter().map(FoglineVec3::from).collect());
    POINTS.with_borrow(|points| (points.as_ptr(), points.len()))
}

pub(crate) fn lend_path_links(links: &[PathLink]) -> (*const FoglinePathLink, usize) {
    PATH_LINKS.set(links.iter().copied().map(FoglinePathLink::from).collect());
    PATH_LINKS.with_borrow(|links| (links.as_ptr(), links.len()))
}

/// What is kept of the last body that the library filled in.
#[derive(Default)]
pub(crate) struct LentHandles {
    /// The handle to its shape, which is released when the next body or collider is filled in.
    shape: FoglineHandle,
    pub(crate) colliders: Vec<Collider>,
}

impl LentHandles {
    pub(crate) fn body(&mut self, body: &Body, kind: BodyKind) -> FoglineBody {
        self.colliders = body.colliders().collect();
        FoglineBody::of(body, kind, self.shape(&body.shape))
    }

    pub(crate) fn shape(&mut self, shape: &Shape) -> FoglineHandle {
        TABLE.write().remove(&self.shape);
        self.shape = add(HandleTarget::Shape(shape.clone()));
        self.shape
    }
}

/// A session's entry. It becomes `None` on release, which a call that has already looked the handle up may then find.
pub(crate) type SharedEntry = Arc<Mutex<Option<SessionEntry>>>;

/// What a handle stands for within its session.
#[derive(Debug, Clone, Copy)]
pub(crate) enum SessionMember {
    Session,
    Group(GroupId),
    World(WorldId),
    Watch(WatchId),
}

#[derive(Clone)]
pub(crate) enum HandleTarget {
    InSession(SharedEntry, SessionMember),
    Shape(Shape),
    NavMesh(NavMesh),
    NavBuilder(Arc<Mutex<NavMeshBuilder>>),
    NavQuery(Arc<NavQuery>),
    #[cfg(feature = "components")]
    Module(fogline_sdk::Module),
    #[cfg(feature = "components")]
    Graph(Arc<Mutex<fogline_sdk::Graph>>),
}

static TABLE: RwLock<BTreeMap<FoglineHandle, HandleTarget>> = RwLock::new(BTreeMap::new());

pub(crate) fn add(target: HandleTarget) -> FoglineHandle {
    // Handles start far above small numbers, so that an object's id or a count is not taken for one.
    static NEXT: AtomicU64 = AtomicU64::new(0xf061 << 48);
    let handle = NEXT.fetch_add(1, Relaxed);
    TABLE.write().insert(handle, target);
    handle
}

pub(crate) fn bad_handle(wanted: &str) -> CallError {
    call_error(FoglineResult::BadHandle, format!("the handle is not that of {wanted}, or has been released"))
}

pub(crate) fn get(handle: FoglineHandle) -> Option<HandleTarget> {
    TABLE.read().get(&handle).cloned()
}

pub(crate) fn shape(handle: FoglineHandle) -> CallResult<Shape> {
    if let Some(HandleTarget::Shape(shape)) = get(handle) {
        Ok(shape)
    } else {
        Err(bad_handle("a shape or a level"))
    }
}

pub(crate) fn level(handle: FoglineHandle) -> CallResult<Level> {
    if let Some(HandleTarget::Shape(Shape::Level(level))) = get(handle) {
        Ok(level)
    } else {
        Err(bad_handle("a level"))
    }
}

pub(crate) fn navmesh(handle: FoglineHandle) -> CallResult<NavMesh> {
    if let Some(HandleTarget::NavMesh(mesh)) = get(handle) {
        Ok(mesh)
    } else {
        Err(bad_handle("a navigation mesh"))
    }
}

/// Runs `work` with the handle's session locked. `work` returns `None` if the handle is of the wrong kind, and `wanted`
/// names the right kind for the error message.
pub(crate) fn with<T>(
    handle: FoglineHandle,
    wanted: &str,
    work: impl FnOnce(&mut SessionEntry, SessionMember) -> Option<CallResult<T>>,
) -> CallResult<T> {
    let Some(HandleTarget::InSession(shared, member)) = get(handle) else { return Err(bad_handle(wanted)) };
    let outcome = shared.lock().as_mut().and_then(|entry| work(entry, member));
    outcome.unwrap_or_else(|| Err(bad_handle(wanted)))
}

pub(crate) fn session<T>(
    handle: FoglineHandle,
    work: impl FnOnce(&mut SessionEntry) -> CallResult<T>,
) -> CallResult<T> {
    with(handle, "a session", |entry, member| matches!(member, SessionMember::Session).then(|| work(entry)))
}

pub(crate) fn group<T>(
    handle: FoglineHandle,
    work: impl FnOnce(&mut SessionEntry, GroupId) -> CallResult<T>,
) -> CallResult<T> {
    with(
        handle,
        "a group",
        |entry, member| if let SessionMember::Group(id) = member { Some(work(entry, id)) } else { None },
    )
}

/// Gives a handle to what `make` adds to a session.
pub(crate) fn add_member(
    handle: FoglineHandle,
    make: impl FnOnce(&mut Session) -> CallResult<SessionMember>,
) -> CallResult<FoglineHandle> {
    let Some(HandleTarget::InSession(shared, _)) = get(handle) else { return Err(bad_handle("a session")) };
    session(handle, |entry| {
        let member = make(&mut entry.session)?;
        let handle = add(HandleTarget::InSession(shared.clone(), member));
        if let SessionMember::Group(id) = member {
            entry.groups.insert(id, GroupEntry { handle, ..GroupEntry::default() });
        }
        Ok(handle)
    })
}

/// Ends what a handle stands for: it removes a group, leaves a world, or ends a watch. A shape, level, mesh or module
/// lasts for as long as anything uses it.
///
/// Releasing a session releases its groups, worlds and watches too. It takes up to half a second, and waits for a `fetch`
/// that is under way. No callback of that session begins after it.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_release(handle: FoglineHandle) -> FoglineResult {
    call(|| {
        let target = TABLE.write().remove(&handle).ok_or_else(|| bad_handle("anything"))?;
        let HandleTarget::InSession(shared, member) = target else { return Ok(()) };
        let mut entry = shared.lock();
        match (member, &mut *entry) {
            (SessionMember::Group(id), Some(entry)) => {
                entry.session.remove_group(id)?;
                entry.groups.remove(&id);
            }
            (SessionMember::World(id), Some(entry)) => entry.session.leave_world(id)?,
            (SessionMember::Watch(id), Some(entry)) => entry.session.unwatch(id)?,
            (SessionMember::Session, _) | (_, None) => {
                let Some(ended) = entry.take() else { return Ok(()) };
                drop(entry);
                let is_in_session = |target: &HandleTarget| matches!(target, HandleTarget::InSession(other, _) if Arc::ptr_eq(other, &shared));
                TABLE.write().retain(|handle, target| *handle != ended.lent.shape && !is_in_session(target));
                ended.callbacks.disable();
            }
        }
        Ok(())
    })
}
