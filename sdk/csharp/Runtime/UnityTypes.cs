#if UNITY_5_3_OR_NEWER
using UnityEngine;

namespace Fogline
{
    /// <summary>Between Fogline's types and Unity's, with the change of <see cref="Axes"/>.</summary>
    public static class UnityTypes
    {
        public static Vector3 ToUnity(this Vec3 vector) => new Vector3(-vector.X, vector.Y, vector.Z);

        public static Quaternion ToUnity(this Quat turn) => new Quaternion(turn.X, -turn.Y, -turn.Z, turn.W);

        public static Vec3 ToFogline(this Vector3 vector) => new Vec3(vector.x, vector.y, vector.z).Mirrored();

        public static Quat ToFogline(this Quaternion turn) => new Quat(turn.x, turn.y, turn.z, turn.w).Mirrored();
    }
}
#endif
