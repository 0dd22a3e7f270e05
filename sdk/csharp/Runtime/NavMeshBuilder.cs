using System;

namespace Fogline
{
    /// <summary>
    /// A level that is made of pieces, with areas from 0 to 31 marked on its ground. Keep it for as long as the level may change.
    /// Each call that adds something gives a number by which to remove it.
    /// </summary>
    public sealed unsafe class NavMeshBuilder : IDisposable
    {
        private readonly ulong raw;

        public NavMeshBuilder(BakeSettings? settings = null)
        {
            ulong made;
            var given = NavMesh.Sized(settings);
            Native.fogline_nav_builder_new(&given, &made).Check();
            raw = made;
        }

        /// <summary>Gives an area to an OBJ file's material or a grid map's character, in the files that are added from now on.</summary>
        public void SetMaterialArea(string material, uint area)
        {
            fixed (byte* name = Native.Bytes(material)) Native.fogline_nav_builder_set_material_area(raw, name, area).Check();
        }

        /// <summary>Adds the contents of an OBJ file or a Moving AI grid map.</summary>
        public ulong AddFile(ReadOnlySpan<byte> file)
        {
            ulong piece;
            fixed (byte* bytes = file) Native.fogline_nav_builder_add_file(raw, bytes, Native.Count(file), &piece).Check();
            return piece;
        }

        /// <summary>Adds a level's triangles. Whatever is walkable on them has the area.</summary>
        public ulong AddLevel(Shape level, Pose? pose = null, uint area = 0)
        {
            ulong piece;
            var at = pose ?? Pose.At(0, 0, 0);
            Native.fogline_nav_builder_add_level(raw, level.Raw, &at, area, &piece).Check();
            return piece;
        }

        /// <summary>Gives an area to the ground in a box of this whole size. A later volume overrides an earlier one.</summary>
        public ulong MarkBox(uint area, Vec3 centre, Vec3 size, float yaw = 0)
        {
            ulong piece;
            Native.fogline_nav_builder_mark_box(raw, &centre, &size, yaw, area, &piece).Check();
            return piece;
        }

        /// <summary>The same in an upright cylinder.</summary>
        public ulong MarkCylinder(uint area, Vec3 centre, float radius, float height)
        {
            ulong piece;
            Native.fogline_nav_builder_mark_cylinder(raw, &centre, radius, height, area, &piece).Check();
            return piece;
        }

        /// <summary>The same in a polygon between two heights. The heights of its corners are not used.</summary>
        public ulong MarkPrism(uint area, ReadOnlySpan<Vec3> corners, float bottom, float top)
        {
            ulong piece;
            fixed (Vec3* first = corners) Native.fogline_nav_builder_mark_prism(raw, first, Native.Count(corners), bottom, top, area, &piece).Check();
            return piece;
        }

        /// <summary>Removes a piece or a volume. False if the level has no such one.</summary>
        public bool Remove(ulong piece) => Native.fogline_nav_builder_remove(raw, piece).Check();

        /// <summary>The mesh of the level as it is now. After the first, only the tiles whose pieces have come or gone are baked.</summary>
        public NavMesh Bake()
        {
            ulong made;
            Native.fogline_nav_builder_bake(raw, &made).Check();
            return new NavMesh(made);
        }

        public void Dispose() => Native.fogline_release(raw);
    }
}
