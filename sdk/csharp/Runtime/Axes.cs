using System;

namespace Fogline
{
    /// <summary>
    /// Between Fogline's right-handed axes and left-handed ones with Y up, such as Unity's. X is mirrored, as Unity's importers do
    /// it, so what faces +Z still does. Each conversion is its own inverse.
    /// </summary>
    public static class Axes
    {
        /// <summary>For a position, a direction, a linear velocity or an impulse. A size needs no conversion.</summary>
        public static Vec3 Mirrored(this Vec3 vector) => new Vec3(-vector.X, vector.Y, vector.Z);

        /// <summary>For an angular velocity, which a mirror turns the other way.</summary>
        public static Vec3 MirroredSpin(this Vec3 spin) => new Vec3(spin.X, -spin.Y, -spin.Z);

        public static Quat Mirrored(this Quat turn) => new Quat(turn.X, -turn.Y, -turn.Z, turn.W);

        public static Pose Mirrored(this Pose pose) => new Pose(pose.Position.Mirrored(), pose.Rotation.Mirrored());

        public static Motion Mirrored(this Motion motion) => new Motion
        {
            Pose = motion.Pose.Mirrored(),
            LinearVelocity = motion.LinearVelocity.Mirrored(),
            AngularVelocity = motion.AngularVelocity.MirroredSpin(),
        };

        /// <summary>For a turn about Y.</summary>
        public static float MirroredYaw(float yaw) => -yaw;

        /// <summary>Mirrors a mesh in place, and rewinds its triangles so that its floors still face up.</summary>
        public static void Mirror(Span<Vec3> vertices, Span<int> indices)
        {
            for (var at = 0; at < vertices.Length; at++) vertices[at] = vertices[at].Mirrored();
            for (var at = 0; at + 2 < indices.Length; at += 3) (indices[at], indices[at + 2]) = (indices[at + 2], indices[at]);
        }
    }
}
