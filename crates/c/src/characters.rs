//! The character controller.

use fogline_sdk::{Character, CharacterCollision, Layers};

use crate::{
    handles::FoglineHandle,
    math::{FOGLINE_NO_ID, FoglineId, FoglinePose, FoglineVec3, id, id_or_none},
    memory::{Out, duration, fill, read, read_plain, versioned},
    outcome::{FoglineResult, call},
    physics,
};

/// An upright capsule that slides along walls, climbs steps and slopes, and rides on what it stands on. Start from
/// `fogline_character_init`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineCharacter {
    size: u32,
    radius: f32,
    /// Its whole height, which is at least twice its radius.
    height: f32,
    /// Where its centre is.
    position: FoglineVec3,
    /// A kinematic body that is moved with it, or FOGLINE_NO_ID.
    body: FoglineId,
    /// The body that it stood on after its last move, or FOGLINE_NO_ID if it is in the air.
    ground: FoglineId,
    /// Where that body then was.
    ground_pose: FoglinePose,
    /// The steepest slope that it can stand on, in radians.
    max_slope: f32,
    /// The highest step that it climbs or walks down. At most 0.85 of its radius.
    step_height: f32,
    /// The most force with which it pushes a dynamic body, in newtons.
    strength: f32,
    /// It walks through colliders that are on none of these layers.
    collides_with: u32,
    reserved: u32,
}

versioned!(FoglineCharacter, first_ended_with: reserved);

impl From<Character> for FoglineCharacter {
    fn from(character: Character) -> Self {
        let Character { radius, height, max_slope, step_height, strength, .. } = character;
        let (ground, ground_pose) = character.ground.unzip();
        Self {
            size: 0,
            radius,
            height,
            position: character.position.into(),
            body: id_or_none(character.body),
            ground: id_or_none(ground),
            ground_pose: ground_pose.unwrap_or_default().into(),
            max_slope,
            step_height,
            strength,
            collides_with: character.collides_with.0,
            reserved: 0,
        }
    }
}

impl From<FoglineCharacter> for Character {
    fn from(given: FoglineCharacter) -> Self {
        let mut character = Self::new(given.radius, given.height)
            .at(given.position)
            .max_slope(given.max_slope)
            .step_height(given.step_height)
            .strength(given.strength)
            .collides_with(Layers(given.collides_with));
        character.body = (given.body != FOGLINE_NO_ID).then(|| id(given.body));
        character.ground =
            (given.ground != FOGLINE_NO_ID).then(|| (id(given.ground), given.ground_pose.into()));
        character
    }
}

/// A body that a character touches.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineCharacterCollision {
    object: FoglineId,
    point: FoglineVec3,
    /// It points at the character.
    normal: FoglineVec3,
}

impl From<CharacterCollision> for FoglineCharacterCollision {
    fn from(CharacterCollision { id, point, normal, .. }: CharacterCollision) -> Self {
        Self { object: id.to_bits(), point: point.into(), normal: normal.into() }
    }
}

/// Fills a character, whose `size` is set, with the defaults for this radius and whole height.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_character_init(
    character: *mut FoglineCharacter,
    radius: f32,
    height: f32,
) -> FoglineResult {
    call(|| unsafe { Out::versioned("character", character) }?.set(Character::new(radius, height).into()))
}

/// Moves a character by as much of `displacement` as the bodies on screen allow, in a frame of `elapsed` simulated seconds.
/// It lists as many of the bodies that it then touches as fit, so do not call it again for the rest. `count` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_move_character(
    group: FoglineHandle,
    character: *mut FoglineCharacter,
    displacement: *const FoglineVec3,
    elapsed: f64,
    collisions: *mut FoglineCharacterCollision,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    physics::with(group, |physics| unsafe {
        let mut unread_count = 0;
        let count = if count.is_null() { &raw mut unread_count } else { count };
        // The array is checked before the character is moved.
        fill(collisions, capacity, count, [])?;
        let mut moved = read("character", character)?.into();
        let displacement = read_plain("displacement", displacement)?;
        let touched = physics.move_character(&mut moved, displacement, duration("elapsed", elapsed)?)?;
        Out::versioned("character", character)?.set(moved.into())?;
        fill(collisions, capacity, count, touched.into_iter().map(Into::into))
    })
}
