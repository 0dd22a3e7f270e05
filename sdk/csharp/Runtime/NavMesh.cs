using System;

namespace Fogline
{
    /// <summary>The walkable ground of a level. Baking a large one takes seconds.</summary>
    public sealed unsafe class NavMesh : IDisposable
    {
        internal readonly ulong Raw;

        internal NavMesh(ulong raw) => Raw = raw;

        /// <summary>Why this thread's last call of <see cref="Path"/> found none, if it has made no other call since.</summary>
        public static Cause WhyNoPath => Native.fogline_last_cause();

        public static NavMesh Bake(Shape level, BakeSettings? settings = null)
        {
            ulong made;
            var given = Sized(settings);
            Native.fogline_navmesh_bake(level.Raw, &given, &made).Check();
            return new NavMesh(made);
        }

        /// <summary>Bakes the contents of an OBJ file or a Moving AI grid map.</summary>
        public static NavMesh Read(ReadOnlySpan<byte> file, BakeSettings? settings = null)
        {
            ulong made;
            var given = Sized(settings);
            fixed (byte* bytes = file) Native.fogline_navmesh_read(bytes, Native.Count(file), &given, &made).Check();
            return new NavMesh(made);
        }

        /// <summary>Reads what <see cref="ToBytes"/> gave, in this release or an earlier one.</summary>
        public static NavMesh FromBytes(ReadOnlySpan<byte> baked)
        {
            ulong made;
            fixed (byte* bytes = baked) Native.fogline_navmesh_from_bytes(bytes, Native.Count(baked), &made).Check();
            return new NavMesh(made);
        }

        public byte[] ToBytes()
        {
            UIntPtr count;
            Native.fogline_navmesh_to_bytes(Raw, null, UIntPtr.Zero, &count).Check();
            var baked = new byte[(int)count];
            fixed (byte* to = baked) Native.fogline_navmesh_to_bytes(Raw, to, count, &count).Check();
            return baked;
        }

        /// <summary>The SHA-256 by which workers know it.</summary>
        public byte[] Hash()
        {
            var hash = new byte[32];
            fixed (byte* to = hash) Native.fogline_navmesh_hash(Raw, to).Check();
            return hash;
        }

        /// <summary>Gets ready for agents of this radius, which would otherwise slow the first frame that has one.</summary>
        public void Prepare(float radius) => Native.fogline_navmesh_prepare(Raw, radius).Check();

        /// <summary>The nearest place where an agent of this radius can stand, or null if there is none near.</summary>
        public Vec3? Nearest(Vec3 point, float radius)
        {
            Vec3 nearest;
            return Native.fogline_navmesh_nearest(Raw, &point, radius, &nearest).Check() ? nearest : null;
        }

        /// <summary>
        /// Writes the shortest path to the buffer, which is replaced if it is too small, and gives its length: 0 if there is none.
        /// The snap is how far an end may be from walkable ground, or below 0 for the default.
        /// </summary>
        public int Path(Vec3 from, Vec3 to, float radius, ref Vec3[] buffer, float snap = -1)
        {
            UIntPtr count;
            do
            {
                fixed (Vec3* points = buffer)
                {
                    if (!Native.fogline_navmesh_path(Raw, &from, &to, radius, snap, points, Native.Count(buffer), &count).Check()) return 0;
                }
            }
            while (!Native.Fits(ref buffer, count));
            return (int)count;
        }

        /// <summary>Where the centre of an agent of this radius can be, for drawing it.</summary>
        public Surface[] Surfaces(float radius)
        {
            UIntPtr count;
            Native.fogline_navmesh_surfaces(Raw, radius, null, UIntPtr.Zero, &count).Check();
            var surfaces = new Surface[(int)count];
            fixed (Surface* to = surfaces) Native.fogline_navmesh_surfaces(Raw, radius, to, count, &count).Check();
            return surfaces;
        }

        /// <summary>It lasts for as long as any group walks on it.</summary>
        public void Dispose() => Native.fogline_release(Raw);

        internal static BakeSettings Sized(BakeSettings? settings)
        {
            var sized = settings ?? BakeSettings.Default;
            sized.RawSize = (uint)sizeof(BakeSettings);
            return sized;
        }
    }
}
