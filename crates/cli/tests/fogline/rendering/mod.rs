//! The thin client, in Chromium. Its screenshots are left in `target/tmp/view`.

mod raster;

use std::path::{Path, PathBuf};

use fogline_protocol::render as wire;
use fogline_render::{Camera, DrawList, RenderableCache, SceneObject};
use fogline_sdk::{Body, GroupConfig, Layers, Level, Pin, Shape, Vec3, WorldEvent};
use fogline_testkit::{
    render::NoStore,
    render_scene::RenderScene,
    servers::{Server, free_address, or_skip},
    stack::{KEY, Stack},
};
use serde_json::json;

use crate::{
    console::chromium, player::Player, program, repository, services, test_data, worlds::party::Party,
};

fn folder() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("view");
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

fn browse(chromium: &Path, script: &str, arguments: &[&str]) -> Browser {
    let script = repository(&format!("crates/cli/tests/view/{script}.js"));
    let arguments = [&[script.to_str().unwrap(), chromium.to_str().unwrap()], arguments].concat();
    Browser(Server::spawn(Path::new("node"), &arguments, free_address().unwrap()).unwrap())
}

/// Ends its Chromium too, whatever becomes of the test.
struct Browser(Server);

impl Drop for Browser {
    fn drop(&mut self) {
        if self.0.exit().is_none() && self.0.terminate().is_ok() {
            _ = fogline_testkit::servers::wait_for("the browser to close", || self.0.exit());
        }
        println!("{}", self.0.log());
    }
}

fn pass(server: &mut Player, group: fogline_sdk::GroupId) -> String {
    server.until("a pass", |server| server.session.pass(group).unwrap().is_some());
    server.session.pass(group).unwrap().unwrap()
}

#[test]
fn the_picture_is_that_of_locally_built_instructions_on_either_transport_and_at_5_percent_loss() {
    let (Some(chromium), Some(level)) = (chromium(), test_data("levels/dungeon.obj")) else { return };
    let (stack, render_scene) = (
        Stack::render(program(), &[]).unwrap(),
        RenderScene::new(Level::from_obj(level.as_bytes()).unwrap(), 1_000, 1).unwrap(),
    );
    let mut server = Player::new(stack.access(), Pin::Local);
    let group = server.session.add_physics(GroupConfig::new("dungeon").pin(Pin::Local).watchable()).unwrap();
    let (mut renderable_cache, mut renderables) = (RenderableCache::default(), Vec::new());
    for (index, body) in render_scene.bodies.iter().enumerate() {
        let body =
            body.clone().at(render_scene.motion(index, 1.3).pose).collides_with(Layers::NONE).asleep(true);
        let id = server.session.physics_mut(group).unwrap().spawn(body.clone()).unwrap();
        renderables.push((id, renderable_cache.renderable_for(id, &body, &NoStore), body.motion));
    }
    let objects = Vec::from_iter(renderables.iter().map(|(id, renderable, motion)| SceneObject {
        key: (0, id.to_bits()),
        renderable,
        motion: *motion,
    }));
    let [width, height] = raster::SIZE.map(|side| side as u32);
    let lens = wire::Camera { width, height, ..render_scene.camera(12.0) };
    let camera = Camera::new(&lens, Vec3::ZERO).unwrap();
    let draw_list = DrawList::build(&objects, &camera, 1.0);
    std::fs::write(folder().join("expected.rgba"), raster::draw(&draw_list, &camera)).unwrap();

    let numbers = json!([&lens.target[..], &[lens.yaw, lens.pitch, lens.distance]].concat()).to_string();
    let (pass, draws) = (pass(&mut server, group), draw_list.batches().flatten().count().to_string());
    let mut browser = browse(
        &chromium,
        "picture",
        &[&stack.url(), KEY, &pass, &numbers, &folder().to_string_lossy(), &draws],
    );
    for run in 1..=4 {
        server.until("a picture", |_| {
            browser.0.log().matches("pixels differ").count() >= run || browser.0.exit().is_some()
        });
    }
    server.until("the browser to finish", |_| browser.0.exit().is_some());
    assert!(browser.0.exit().unwrap().success());
}

#[test]
fn a_group_stays_on_screen_as_it_moves_and_as_its_gateway_and_proxy_are_killed() {
    let (Some(chromium), Some(mut stack)) = (chromium(), services()) else { return };
    let mut server = Player::new(stack.access(), Pin::Local);
    let group = server.session.add_physics(GroupConfig::new("shown").pin(Pin::Local).watchable()).unwrap();
    let link =
        format!("{}/view/#key={KEY}&pass={}&camera=0,0,0,0,0.5,30", stack.url(), pass(&mut server, group));
    let (browser, mut objects) = (browse(&chromium, "figures", &[&link]), 0);
    server.until("the page to say why it waits", |_| browser.0.log().contains("no worker of this kind"));
    server.meanwhile(|| stack.add("proxy", "render-worker", &[])).unwrap();
    let mut add_a_ball = |server: &mut Player| {
        objects += 1;
        server
            .session
            .physics_mut(group)
            .unwrap()
            .spawn(Body::fixed(Shape::sphere(0.5)).at([objects as f32, 0.0, 0.0]))
            .unwrap();
        server.until("the page to draw the ball", |_| browser.0.log().contains(&format!(" {objects} drawn")));
    };
    add_a_ball(&mut server);
    server.session.pin(group, Pin::Remote).unwrap();
    server.until_told("shown now runs on");
    add_a_ball(&mut server);
    for name in ["proxy", "gateway", "physics-worker"] {
        stack.server(name).kill();
        server.meanwhile(|| stack.server(name).restart()).unwrap();
        add_a_ball(&mut server);
    }
    let log = browser.0.log();
    assert!(!log.split_once(" 1 drawn").unwrap().1.contains(" 0 drawn") && log.contains("over WebTransport"));
}

#[test]
fn a_page_outlives_a_reload_a_silent_connection_and_a_group_that_has_gone() {
    let Some(chromium) = chromium() else { return };
    let stack = Stack::render(program(), &[]).unwrap();
    let [(mut server, shown), (quitter, gone)] = [(); 2].map(|()| {
        let mut server = Player::new(stack.access(), Pin::Local);
        let group =
            server.session.add_physics(GroupConfig::new("shown").pin(Pin::Local).watchable()).unwrap();
        server.session.physics_mut(group).unwrap().spawn(Body::fixed(Shape::sphere(0.5))).unwrap();
        let pass = pass(&mut server, group);
        (server, pass)
    });
    drop(quitter);
    let mut browser = browse(&chromium, "silence", &[&stack.url(), KEY, &shown, &gone]);
    server.until("the browser to finish", |_| browser.0.exit().is_some());
    assert!(browser.0.exit().unwrap().success());
}

#[test]
fn fingers_walk_an_avatar_which_outlives_a_killed_proxy_and_a_drained_one() {
    let Some((chromium, mut stack)) = chromium().zip(or_skip(Stack::worlds(program()))) else { return };
    stack.add_engine().and_then(|()| stack.add("first", "render-worker", &[])).unwrap();
    let (mut party, walk) = (
        Party::new(
            &stack,
            json!({ "spawn_points": [[2, 0, 4], [0, 0, 0]], "rules": { "interest_radius_m": 900 } }),
            1,
        ),
        folder().join("walk"),
    );
    _ = std::fs::remove_file(&walk);
    let mut browser =
        browse(&chromium, "world", &[&stack.url(), KEY, &party.world, &folder().to_string_lossy()]);
    let (own, mut avatar, mut highest) = (party.guests[0].avatar(), None, 0.0_f32);
    party.until("a jump and a shot", |party| {
        let guest = &mut party.guests[0];
        highest = guest.world().poses().fold(highest, |highest, (_, pose)| highest.max(pose.position.y));
        avatar = guest
            .events
            .iter()
            .find_map(|event| if let WorldEvent::Shot { by, .. } = event { Some(*by) } else { None });
        avatar.is_some() && highest > 1.5 || browser.0.exit().is_some()
    });
    let avatar = avatar.filter(|avatar| *avatar != own).unwrap();
    let walk_on = |party: &mut Party| {
        let goal = party.guests[0].sees(avatar).unwrap().z + 8.0;
        party.until("the avatar to walk", |party| party.guests[0].sees(avatar).unwrap().z > goal);
    };
    std::fs::write(&walk, "").unwrap();
    walk_on(&mut party);
    stack.add("second", "render-worker", &[]).unwrap();
    stack.server("first").kill();
    walk_on(&mut party);
    stack.server("first").restart().unwrap();
    stack.server("second").terminate().unwrap();
    party.until("the worker to be left", |_| stack.server("second").exit().is_some());
    assert_eq!(stack.metric("first", "fogline_render_worker_leases"), Some(1.0));
    walk_on(&mut party);
    assert!(party.guests[0].sees(avatar).unwrap().x.abs() < 0.1);

    std::fs::remove_file(&walk).unwrap();
    party.until("the avatar to leave", |party| party.guests[0].sees(avatar).is_none());
    party.until("the browser to finish", |_| browser.0.exit().is_some());
    assert!(browser.0.exit().unwrap().success());
}
