//! What a description holds for each object.

use fogline_protocol::{
    ObjectId,
    limits::{MAX_INDICES, MAX_OBJECTS},
};

use crate::{
    Refused,
    refused::{count, require},
};

/// A map from object ids to values, stored by index. An id of another generation finds nothing.
#[derive(Debug, Clone)]
pub struct Slots<T> {
    slots: Vec<Option<(ObjectId, T)>>,
    count: usize,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), count: 0 }
    }
}

impl<T> Slots<T> {
    pub fn len(&self) -> usize {
        self.count
    }

    /// The memory of the slots themselves, which a removal does not give back.
    pub fn held_bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Option<(ObjectId, T)>>()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, id: ObjectId) -> Result<&T, Refused> {
        match self.slots.get(id.index()) {
            Some(Some((own, value))) if *own == id => Ok(value),
            _ => Err(Refused::UnknownObject(id)),
        }
    }

    pub fn get_mut(&mut self, id: ObjectId) -> Option<&mut T> {
        self.slots.get_mut(id.index())?.as_mut().filter(|(own, _)| *own == id).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, &T)> {
        self.slots.iter().flatten().map(|(id, value)| (*id, value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (ObjectId, &mut T)> {
        self.slots.iter_mut().flatten().map(|(id, value)| (*id, value))
    }

    pub fn check_capacity(&self, id: ObjectId) -> Result<(), Refused> {
        count("objects in a group", self.count + 1, MAX_OBJECTS)?;
        count("object indices in a group", id.index() + 1, MAX_INDICES)?;
        require(self.slots.get(id.index()).is_none_or(Option::is_none), "that object index is in use")
    }

    pub fn insert(&mut self, id: ObjectId, value: T) {
        if self.slots.len() <= id.index() {
            self.slots.resize_with(id.index() + 1, || None);
        }
        self.count += usize::from(self.slots[id.index()].replace((id, value)).is_none());
    }

    pub fn remove(&mut self, id: ObjectId) -> Option<T> {
        let (_, value) = self.slots.get_mut(id.index())?.take_if(|(own, _)| *own == id)?;
        self.count -= 1;
        Some(value)
    }
}
