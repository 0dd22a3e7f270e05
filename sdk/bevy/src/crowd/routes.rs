//! Keeps the crowd's costs and links the same as the game's.

use bevy::{platform::collections::HashMap, prelude::*};
use fogline_sdk::{AgentKind, AreaCosts, LinkId};

use super::{CrowdEvent, NavCosts, NavLink, baking::MeshRevision};
use crate::Fogline;

pub(super) fn sync_costs(
    mut fogline: ResMut<Fogline>,
    mut sent: Local<HashMap<AgentKind, AreaCosts>>,
    costs: Res<NavCosts>,
    mesh: Res<MeshRevision>,
    mut events: MessageWriter<CrowdEvent>,
) {
    let Some(crowd) = fogline.crowd_mut().filter(|_| costs.is_changed() || mesh.is_changed()) else { return };
    let dropped =
        sent.keys().filter(|kind| !costs.0.contains_key(*kind)).map(|kind| (*kind, AreaCosts::default()));
    for (kind, wanted) in dropped.chain(costs.0.clone()) {
        if crowd.costs(kind) != wanted
            && let Err(refused) = crowd.set_costs(kind, wanted)
        {
            events.write(CrowdEvent::CostsRefused(refused.to_string()));
        }
    }
    sent.clone_from(&costs.0);
}

/// `sent` has each entity's link, which is `None` while the SDK refuses it.
pub(super) fn sync_links(
    mut fogline: ResMut<Fogline>,
    mut sent: Local<HashMap<Entity, Option<LinkId>>>,
    links: Query<(Entity, Ref<NavLink>)>,
    mesh: Res<MeshRevision>,
    mut events: MessageWriter<CrowdEvent>,
) {
    let Some(crowd) = fogline.crowd_mut() else { return };
    for gone in sent.extract_if(|entity, _| !links.contains(*entity)).filter_map(|(_, id)| id) {
        _ = crowd.remove_link(gone);
    }
    for (entity, link) in &links {
        let is_due =
            link.is_changed() || sent.get(&entity).is_none_or(|id| id.is_none() && mesh.is_changed());
        if !is_due {
            continue;
        }
        let wanted = link.0.tag(entity.to_bits());
        let id = sent.entry(entity).or_default();
        if let Some(old) = *id {
            if crowd.link(old).is_some_and(|old| old.is_open(wanted.is_open) == wanted) {
                _ = crowd.set_link_open(old, wanted.is_open);
                continue;
            }
            _ = crowd.remove_link(old);
        }
        let added = crowd.add_link(wanted);
        if let Err(refused) = &added {
            events.write(CrowdEvent::LinkRefused { link: entity, reason: refused.to_string() });
        }
        *id = added.ok();
    }
}
