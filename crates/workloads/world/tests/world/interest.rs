use std::time::Duration;

use fogline_protocol::world::{Growth, Guest, Rules, order};
use fogline_testkit::world::scattered;
use fogline_world::Event;
use glam::Vec3;

use crate::site::{Site, crate_at, link, spawn, teleport};

#[test]
fn objects_enter_at_the_radius_and_leave_a_little_beyond_it_with_their_shapes_and_tags() {
    let mut site = Site::plain(&[[0.0; 3], [60.0, 0.0, 0.0]], &[crate_at([0.0, 0.5, 5.0]).tag(77)], 40);
    let ([near, far], entity) = ([0, 1].map(|at| site.avatar(at)), site.loose()[0]);
    let first = site.events(0);
    assert!(matches!(first[0], Event::Joined { avatar, instance: 0, .. } if avatar == near));
    assert!(first.contains(&Event::Entered(entity)) && !first.contains(&Event::Entered(far)));
    let object = site.player(0).object(entity).unwrap().clone();
    assert_eq!(
        (object.body.tag, &object.body.shape, object.is_avatar, object.is_yours),
        (77, &crate_at([0.0; 3]).shape, false, false)
    );

    site.walk(1, -1.0, 0.0);
    site.until("it to enter", |site| site.events(0) == [Event::Entered(far)]);
    assert!((39.5..41.5).contains(&site.shown(0, far).x) && site.player(0).object(far).unwrap().is_avatar);
    site.walk(1, 1.0, 0.0);
    site.until("it to leave", |site| site.events(0) == [Event::Left(far)]);
    assert!((44.0..46.5).contains(&site.real(far).x) && site.player(0).motion(far).is_none());
    site.order(order::What::Remove(entity.to_bits()));
    site.until("it to go", |site| site.events(0) == [Event::Left(entity)]);
}

#[test]
fn a_player_in_a_throng_is_sent_only_the_nearest() {
    let row: Vec<_> = (1..30).map(|at| crate_at([at as f32 * 1.2, 0.5, 3.0])).collect();
    let mut site = Site::with(
        Rules { max_in_sight: 6, ..Rules::defaults() },
        Growth::defaults(),
        &[[0.0; 3]],
        &row,
        link(20),
    );
    let loose = site.loose();
    let seen: Vec<_> = site.player(0).motions().map(|(id, _)| id).filter(|id| loose.contains(id)).collect();
    assert_eq!(seen, loose[..5]);
}

#[test]
fn a_teleport_is_not_blended_and_a_reused_index_is_another_object() {
    let mut site = Site::plain(&[[0.0; 3]], &[crate_at([0.0, 0.5, 5.0])], 40);
    let old = site.loose()[0];
    site.order(teleport(old, [20.0, 0.5, 5.0]));
    let drawn = &mut |_: &str, player: &mut fogline_world::Player| {
        let x = player.motion(old).unwrap().pose.position.x;
        assert!(!(0.1..19.9).contains(&x), "{x}");
    };
    site.run_with(Duration::from_secs(1), &mut |_, _| {}, drawn).unwrap();
    site.events(0);
    let new = site
        .ask(crate::site::orders([
            order::What::Remove(old.to_bits()),
            spawn(&crate_at([0.0, 0.5, -5.0]), ""),
        ]))
        .unwrap()[0];
    site.play(0.5);
    assert_eq!((new.index(), site.events(0)), (old.index(), vec![Event::Left(old), Event::Entered(new)]));
    assert!(site.shown(0, new).distance(Vec3::new(0.0, 0.5, -5.0)) < 0.05);
}

#[test]
fn what_a_player_is_sent_does_not_grow_with_what_is_out_of_its_sight() {
    let bytes = [0, 400].map(|count| {
        let far = scattered(count, 100.0, 1)
            .into_iter()
            .map(|at| crate_at((at + Vec3::new(200.0, 30.0, 0.0)).into()));
        let mut site = Site::plain(&[[0.0; 3], [3.0, 0.0, 0.0]], &far.collect::<Vec<_>>(), 40);
        site.walk(1, 0.0, 0.3);
        site.play(5.0);
        site.clients["p0"].bytes[0] as f32
    });
    assert!(bytes[1] < 1.03 * bytes[0], "{bytes:?}");
}

#[test]
fn a_private_world_takes_only_those_admitted_and_a_full_one_takes_nobody() {
    let mut site = Site::empty(
        Rules { is_private: true, max_players: 1, ..Rules::defaults() },
        Growth::defaults(),
        &[],
        &[],
    );
    let join = |site: &mut Site, session: &str| {
        let request = site.join(session, link(20));
        site.answer(request)
    };
    assert!(join(&mut site, "p0").unwrap_err().contains("not been admitted"));
    for session in ["p0", "p1"] {
        site.order(order::What::Admit(Guest { session: session.into(), tag: 9, position: None }));
    }
    let avatar = join(&mut site, "p0").unwrap()[0];
    assert_eq!(site.world_state.entity(avatar).unwrap().body.tag, 9);
    assert!(join(&mut site, "p1").unwrap_err().contains("full"));
    site.order(order::What::Expel("p0".into()));
    assert!(join(&mut site, "p0").is_err() && join(&mut site, "p1").is_ok());
}

#[test]
fn a_player_keeps_its_avatar_on_a_new_connection_and_loses_it_after_ten_silent_seconds() {
    let mut site = Site::plain(&[[0.0; 3], [3.0, 0.0, 0.0]], &[], 40);
    let avatar = site.avatar(0);
    site.events(0);
    site.walk(0, 0.0, 1.0);
    let request = site.join("p0", link(40));
    assert_eq!(site.answer(request), Ok(vec![avatar]));
    site.play(1.0);
    assert_eq!(site.events(0), []);
    site.clients.get_mut("p0").unwrap().is_gone = true;
    let seconds = site.until("the avatar to go", |site| site.events(1).contains(&Event::Left(avatar)));
    assert!((10.0..10.5).contains(&seconds), "{seconds}");
}
