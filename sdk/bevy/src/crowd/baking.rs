//! Bakes the navigation mesh from the default context's fixed colliders, and again when they change.

use std::{
    hash::{BuildHasher, Hash, Hasher},
    thread::JoinHandle,
    time::Duration,
};

use bevy::{platform::hash::FixedHasher, prelude::*};
use bevy_rapier3d::{
    prelude::{
        DefaultRapierContext, KinematicCharacterController, RapierContextColliders, RapierRigidBodySet,
    },
    rapier::geometry::Collider,
};
use fogline_sdk::{BakeSettings, GroupConfig, Level, LevelError, NavMesh, NavMeshError, Refused};

use super::{CrowdEvent, CrowdSettings, NavAgent};
use crate::{
    Fogline,
    describe::{Shapes, fixed_scenery},
};

/// The scenery is looked at this often. It is baked again once it has changed and then stayed the same for that long.
const CHECK_PERIOD: Duration = Duration::from_millis(500);

/// Why the agents have no mesh.
#[derive(Debug, thiserror::Error)]
enum BakeError {
    #[error(transparent)]
    Collider(#[from] Refused),
    #[error(transparent)]
    Level(#[from] LevelError),
    #[error(transparent)]
    Mesh(#[from] NavMeshError),
    #[error(transparent)]
    Crowd(#[from] fogline_sdk::Error),
    #[error("baking has crashed")]
    Crashed,
}

#[derive(Debug, Default)]
pub(super) struct Baking {
    next_check: Duration,
    /// The hashes of the scenery at the last check, and at the last bake.
    seen: Option<u64>,
    baked: Option<u64>,
    job: Option<JoinHandle<Result<NavMesh, BakeError>>>,
}

fn hash(scenery: &[&Collider]) -> u64 {
    let mut hasher = FixedHasher.build_hasher();
    for collider in scenery {
        let bounds = collider.compute_aabb();
        let numbers = bounds
            .mins
            .to_array()
            .into_iter()
            .chain(bounds.maxs.to_array())
            .chain(collider.rotation().to_array());
        for number in numbers {
            number.to_bits().hash(&mut hasher);
        }
    }
    hasher.finish()
}

fn bake_mesh(scenery: &[Collider], settings: &BakeSettings) -> Result<NavMesh, BakeError> {
    let mut shapes = Shapes::default();
    let mut corners = Vec::new();
    for body in scenery.iter().filter_map(|collider| fixed_scenery(collider, &mut shapes)) {
        corners.extend(body.surface()?.into_iter().flatten().map(|corner| corner.to_array()));
    }
    let triangles: Vec<_> =
        (0..corners.len() as u32).step_by(3).map(|first| [first, first + 1, first + 2]).collect();
    Ok(NavMesh::bake(&Level::new(&corners, &triangles)?, settings)?)
}

#[expect(clippy::too_many_arguments, reason = "they are a system's parameters")]
pub(super) fn bake(
    mut fogline: ResMut<Fogline>,
    mut baking: Local<Baking>,
    settings: Res<CrowdSettings>,
    time: Res<Time<Real>>,
    context: Single<(&RapierRigidBodySet, &RapierContextColliders), With<DefaultRapierContext>>,
    agents: Query<(), With<NavAgent>>,
    walkers: Query<(), Or<(With<NavAgent>, With<KinematicCharacterController>)>>,
    mut events: MessageWriter<CrowdEvent>,
) {
    if settings.is_changed() {
        baking.baked = None;
    }
    if let Some(job) = baking.job.take_if(|job| job.is_finished()) {
        let mesh = job.join().unwrap_or(Err(BakeError::Crashed));
        if let Err(reason) = mesh.and_then(|mesh| replace_crowd(&mut fogline, &mesh)) {
            warn!("the agents have no navigation mesh: {reason}");
            events.write(CrowdEvent::NoMesh(reason.to_string()));
        }
    }
    if agents.is_empty() || baking.job.is_some() || time.elapsed() < baking.next_check {
        return;
    }
    let (bodies, colliders) = *context;
    let is_scenery = |collider: &&Collider| {
        let body = collider.parent().and_then(|parent| bodies.bodies.get(parent));
        !collider.is_sensor()
            && body.is_none_or(|body| body.is_fixed())
            && !walkers.contains(RapierContextColliders::entity_from_collider(collider))
    };
    let scenery: Vec<_> =
        colliders.colliders.iter_enabled().map(|(_, collider)| collider).filter(is_scenery).collect();
    if scenery.is_empty() {
        return;
    }
    let hash = Some(hash(&scenery));
    let seen = std::mem::replace(&mut baking.seen, hash);
    if seen.is_none() {
        // The colliders that were spawned with the first agents reach Rapier later in this frame.
        return;
    }
    baking.next_check = time.elapsed() + CHECK_PERIOD;
    if baking.baked.is_none() || seen == hash && baking.baked != hash {
        baking.baked = hash;
        let scenery: Vec<_> = scenery.into_iter().cloned().collect();
        let settings = settings.0;
        match std::thread::Builder::new()
            .name("fogline-bake".into())
            .spawn(move || bake_mesh(&scenery, &settings))
        {
            Ok(job) => baking.job = Some(job),
            Err(error) => _ = events.write(CrowdEvent::NoMesh(format!("cannot start a thread: {error}"))),
        }
    }
}

/// A group keeps its mesh for good, so a new mesh needs a new group. The agents join that where they stand.
fn replace_crowd(fogline: &mut Fogline, mesh: &NavMesh) -> Result<(), BakeError> {
    if let Some(old) = fogline.crowd.take() {
        _ = fogline.session.remove_group(old);
    }
    fogline.crowd = Some(fogline.session.add_ai(GroupConfig::new("crowd").pin(fogline.pin), mesh)?);
    Ok(())
}
