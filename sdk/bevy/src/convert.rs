//! Converts between Bevy's vectors and the SDK's, which are from another release of glam.

use bevy::math::{Quat, Vec3};
use bevy_rapier3d::rapier::math::Pose;
use fogline_sdk as sdk;

/// A value of Bevy or Rapier that has a twin in the SDK.
pub(crate) trait ToSdk {
    type Twin;

    fn to_sdk(self) -> Self::Twin;
}

/// A value of the SDK that has a twin in Bevy or Rapier.
pub(crate) trait ToBevy {
    type Twin;

    fn to_bevy(self) -> Self::Twin;
}

impl ToSdk for Vec3 {
    type Twin = sdk::Vec3;

    fn to_sdk(self) -> sdk::Vec3 {
        sdk::Vec3::from_array(self.to_array())
    }
}

impl ToBevy for sdk::Vec3 {
    type Twin = Vec3;

    fn to_bevy(self) -> Vec3 {
        Vec3::from_array(self.to_array())
    }
}

impl ToSdk for Quat {
    type Twin = sdk::Quat;

    fn to_sdk(self) -> sdk::Quat {
        sdk::Quat::from_array(self.to_array())
    }
}

impl ToBevy for sdk::Quat {
    type Twin = Quat;

    fn to_bevy(self) -> Quat {
        Quat::from_array(self.to_array())
    }
}

impl ToSdk for Pose {
    type Twin = sdk::Pose;

    fn to_sdk(self) -> sdk::Pose {
        sdk::Pose::new(self.translation.to_sdk(), self.rotation.to_sdk())
    }
}

impl ToBevy for sdk::Pose {
    type Twin = Pose;

    fn to_bevy(self) -> Pose {
        Pose::from_parts(self.position.to_bevy(), self.rotation.to_bevy())
    }
}
