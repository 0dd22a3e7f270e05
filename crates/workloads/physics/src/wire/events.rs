//! The messages for events.

use bytes::Bytes;
use fogline_protocol::{
    Malformed, ObjectId,
    physics::{
        self as wire,
        event::{self as message, What},
        put_vector, vector,
    },
};
use prost::Message;

use crate::{Contact, ContactForce, Event, JointId, Touch};

const NOT_FINITE: &str = "a contact has a number that is not finite";

fn put_touch(Touch { bodies, colliders, is_sensor }: Touch) -> message::Touch {
    let [a, b] = bodies.map(ObjectId::to_bits);
    let [collider_a, collider_b] = colliders.map(u32::from);
    message::Touch { a, b, collider_a, collider_b, is_sensor }
}

fn touch(message: message::Touch) -> Result<Touch, Malformed> {
    let collider = |id, index: u32| match index.try_into() {
        Ok(index) => Ok((ObjectId::from_bits(id), index)),
        Err(_) => Err(Malformed::new("a touch names a collider that no body has")),
    };
    Ok(Touch::new(
        collider(message.a, message.collider_a)?,
        collider(message.b, message.collider_b)?,
        message.is_sensor,
    ))
}

pub(crate) fn encode_event(event: &Event) -> Bytes {
    let what = match *event {
        Event::Contact(Contact { bodies, point, normal, impulse }) => {
            let [a, b] = bodies.map(ObjectId::to_bits);
            let point = put_vector(point);
            let normal = put_vector(normal);
            What::Contact(message::Contact { a, b, point, normal, impulse })
        }
        Event::JointBroken(id) => What::JointBroken(id.0),
        Event::TouchBegan(touch) => What::TouchBegan(put_touch(touch)),
        Event::TouchEnded(touch) => What::TouchEnded(put_touch(touch)),
        Event::ContactForce(ContactForce { touch, force, magnitude }) => {
            What::ContactForce(message::ContactForce {
                touch: Some(put_touch(touch)),
                force: put_vector(force),
                magnitude,
            })
        }
    };
    wire::Event { what: Some(what) }.encode_to_vec().into()
}

pub(crate) fn decode_event(bytes: Bytes) -> Result<Option<Event>, Malformed> {
    let Some(what) = wire::Event::decode(bytes)?.what else { return Ok(None) };
    Ok(Some(match what {
        What::Contact(message::Contact { a, b, point, normal, impulse }) => {
            let bodies = [a, b].map(ObjectId::from_bits);
            let point = vector(point);
            let normal = vector(normal);
            if !(point.is_finite() && normal.is_finite() && impulse.is_finite()) {
                return Err(Malformed::new(NOT_FINITE));
            }
            Event::Contact(Contact { bodies, point, normal, impulse })
        }
        What::JointBroken(id) => Event::JointBroken(JointId(id)),
        What::TouchBegan(message) => Event::TouchBegan(touch(message)?),
        What::TouchEnded(message) => Event::TouchEnded(touch(message)?),
        What::ContactForce(message::ContactForce { touch: message, force, magnitude }) => {
            let force = vector(force);
            if !(force.is_finite() && magnitude.is_finite()) {
                return Err(Malformed::new(NOT_FINITE));
            }
            Event::ContactForce(ContactForce { touch: touch(message.unwrap_or_default())?, force, magnitude })
        }
    }))
}
