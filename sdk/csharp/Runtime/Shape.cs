using System;

namespace Fogline
{
    /// <summary>A shape or a level. Dispose of one that you made: it lasts for as long as any body has it.</summary>
    public readonly unsafe struct Shape : IDisposable
    {
        internal readonly ulong Raw;

        internal Shape(ulong raw) => Raw = raw;

        /// <summary>What it is, and its measures.</summary>
        public ShapeInfo Info
        {
            get
            {
                var info = new ShapeInfo { RawSize = (uint)sizeof(ShapeInfo) };
                Native.fogline_shape_info(Raw, &info).Check();
                return info;
            }
        }

        /// <summary>A box of this full size.</summary>
        public static Shape Box(float x, float y, float z)
        {
            ulong made;
            var size = new Vec3(x, y, z);
            Native.fogline_shape_box(&size, &made).Check();
            return new Shape(made);
        }

        public static Shape Sphere(float radius)
        {
            ulong made;
            Native.fogline_shape_sphere(radius, &made).Check();
            return new Shape(made);
        }

        /// <summary>An upright capsule, whose ends have their centres twice the half height apart.</summary>
        public static Shape Capsule(float halfHeight, float radius)
        {
            ulong made;
            Native.fogline_shape_capsule(halfHeight, radius, &made).Check();
            return new Shape(made);
        }

        /// <summary>An upright cylinder.</summary>
        public static Shape Cylinder(float halfHeight, float radius)
        {
            ulong made;
            Native.fogline_shape_cylinder(halfHeight, radius, &made).Check();
            return new Shape(made);
        }

        /// <summary>An upright cone, with its tip up and the origin at half its height.</summary>
        public static Shape Cone(float halfHeight, float radius)
        {
            ulong made;
            Native.fogline_shape_cone(halfHeight, radius, &made).Check();
            return new Shape(made);
        }

        /// <summary>This box, cylinder, cone or hull, grown by the radius on every side, which rounds its edges.</summary>
        public Shape Rounded(float radius)
        {
            ulong made;
            Native.fogline_shape_rounded(Raw, radius, &made).Check();
            return new Shape(made);
        }

        /// <summary>The convex hull of 4 to 1,024 points.</summary>
        public static Shape Hull(params Vec3[] points)
        {
            ulong made;
            fixed (Vec3* all = points) Native.fogline_shape_hull(all, Native.Count(points), &made).Check();
            return new Shape(made);
        }

        /// <summary>1 to 1,024 shapes, each at its pose. None may be a compound or a level.</summary>
        public static Shape Compound(params (Shape Shape, Pose Pose)[] parts)
        {
            ulong made;
            fixed (ulong* shapes = Array.ConvertAll(parts, part => part.Shape.Raw))
            fixed (Pose* poses = Array.ConvertAll(parts, part => part.Pose))
            {
                Native.fogline_shape_compound(shapes, poses, Native.Count(parts), &made).Check();
            }
            return new Shape(made);
        }

        /// <summary>A level, with three indices for each triangle. A large one takes seconds, so do it while loading.</summary>
        public static Shape Level(ReadOnlySpan<Vec3> vertices, ReadOnlySpan<int> indices)
        {
            ulong made;
            fixed (Vec3* points = vertices)
            fixed (int* corners = indices)
            {
                Native.fogline_level_new(points, Native.Count(vertices), corners, Native.Count(indices), &made).Check();
            }
            return new Shape(made);
        }

        /// <summary>A level that is a heightfield about the origin. Its rows of heights run along X, and follow one another along Z.</summary>
        public static Shape Heightfield(ReadOnlySpan<float> heights, int columns, float width, float depth)
        {
            ulong made;
            fixed (float* all = heights) Native.fogline_level_from_heights(all, Native.Count(heights), (UIntPtr)(uint)columns, width, depth, &made).Check();
            return new Shape(made);
        }

        /// <summary>A level from the contents of an OBJ file or a Moving AI grid map.</summary>
        public static Shape ReadLevel(ReadOnlySpan<byte> file)
        {
            ulong made;
            fixed (byte* bytes = file) Native.fogline_level_read(bytes, Native.Count(file), &made).Check();
            return new Shape(made);
        }

        /// <summary>The SHA-256 by which workers know a level.</summary>
        public byte[] LevelHash()
        {
            var hash = new byte[32];
            fixed (byte* to = hash) Native.fogline_level_hash(Raw, to).Check();
            return hash;
        }

        /// <summary>The points of a hull, or the three corners of each triangle of a level.</summary>
        public Vec3[] Points()
        {
            UIntPtr count;
            Native.fogline_shape_points(Raw, null, UIntPtr.Zero, &count).Check();
            var points = new Vec3[(int)count];
            fixed (Vec3* to = points) Native.fogline_shape_points(Raw, to, count, &count).Check();
            return points;
        }

        /// <summary>One part of a compound or a rounded shape, which is yours to dispose of. It is null past the last.</summary>
        public (Shape Shape, Pose Pose)? Part(uint index)
        {
            ulong part;
            Pose pose;
            return Native.fogline_shape_part(Raw, index, &pose, &part).Check() ? (new Shape(part), pose) : null;
        }

        /// <summary>The same shape as one of your own, for keeping one that was only lent.</summary>
        public Shape Keep()
        {
            ulong kept;
            Native.fogline_shape_keep(Raw, &kept).Check();
            return new Shape(kept);
        }

        /// <summary>Whether two are alike in every measure, so that they can share a collider or a model.</summary>
        public bool IsLike(Shape other) => Native.fogline_shape_equals(Raw, other.Raw).Check();

        public void Dispose() => Native.fogline_release(Raw);
    }
}
