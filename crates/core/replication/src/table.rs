//! An authority's objects, as its feeds see them.

use fogline_protocol::{Motion, ObjectId, Seq};
use glam::Vec3;

use crate::Sample;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Object {
    pub id: ObjectId,
    pub motion: Motion,
    /// How far the object's surface is from its origin, which determines how much an error in its rotation shows.
    pub reach: f32,
    /// The last command that touched the object under this authority.
    pub touched: Seq,
    /// The last command that made the object jump under this authority.
    pub jumped: Seq,
}

impl Object {
    pub fn sample(&self) -> Sample {
        let Self { id, motion, touched, jumped, .. } = *self;
        Sample {
            index: id.index() as u32,
            generation: id.generation() as u8,
            motion,
            acceleration: Vec3::ZERO,
            touched,
            jumped,
        }
    }
}

/// The current state of an authority's objects, by index.
#[derive(Debug, Default)]
pub struct ObjectTable {
    /// The acceleration of an object that falls.
    pub gravity: Vec3,
    objects: Vec<Option<Object>>,
}

impl ObjectTable {
    /// How many indices have been used, which is what the table's memory goes by.
    pub fn indices(&self) -> usize {
        self.objects.len()
    }

    pub fn insert(&mut self, object: Object) {
        *slot(&mut self.objects, object.id.index()) = Some(object);
    }

    pub fn remove(&mut self, id: ObjectId) {
        if self.get_mut(id).is_some() {
            self.objects[id.index()] = None;
        }
    }

    pub fn at(&self, index: usize) -> Option<&Object> {
        self.objects.get(index)?.as_ref()
    }

    pub fn get_mut(&mut self, id: ObjectId) -> Option<&mut Object> {
        self.objects.get_mut(id.index())?.as_mut().filter(|object| object.id == id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().flatten()
    }
}

/// The item at `index`, after growing `items` to hold it.
pub(crate) fn slot<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if items.len() <= index {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}
