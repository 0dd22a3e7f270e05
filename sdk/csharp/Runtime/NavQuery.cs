using System;
using System.Collections.Generic;

namespace Fogline
{
    /// <summary>What a metre of each area costs, and which areas may not be entered. By default, every area costs 1.</summary>
    public sealed class AreaCosts
    {
        private const uint Areas = 32;
        private readonly List<AreaCost> costs = new List<AreaCost>();

        internal uint Forbidden { get; private set; }

        /// <summary>Allows an area, at a cost from 0.001 to 1,000,000.</summary>
        public AreaCosts Cost(uint area, float cost)
        {
            Forbidden &= ~Bit(area);
            costs.RemoveAll(old => old.Area == area);
            costs.Add(new AreaCost { Area = area, Cost = cost });
            return this;
        }

        public AreaCosts Forbid(uint area)
        {
            Forbidden |= Bit(area);
            return this;
        }

        internal AreaCost[] ToArray() => costs.ToArray();

        private static uint Bit(uint area) =>
            area < Areas ? 1u << (int)area : throw new FoglineException(Result.Refused, $"an area's number is {area}, and must be from 0 to 31", Cause.OutOfRange);
    }

    public unsafe partial struct NavLink
    {
        /// <summary>A link that is open, leads one way, and costs its length.</summary>
        public static NavLink Between(Vec3 from, Vec3 to) => new NavLink { RawSize = (uint)sizeof(NavLink), From = from, To = to };
    }

    /// <summary>A way from a start to a goal.</summary>
    public sealed class NavPath
    {
        internal NavPath(Vec3[] points, PathLink[] links, float cost, bool isPartial) => (Points, Links, Cost, IsPartial) = (points, links, cost, isPartial);

        public Vec3[] Points { get; }

        /// <summary>The links that it takes, in order.</summary>
        public PathLink[] Links { get; }

        /// <summary>The metres that it walks, each times its area's cost, and the costs of its links.</summary>
        public float Cost { get; }

        /// <summary>Whether it ends short of the goal, at the nearest point that can be reached.</summary>
        public bool IsPartial { get; }
    }

    /// <summary>A navigation mesh as one kind of agent sees it. It never changes, and any thread may use it.</summary>
    public sealed unsafe class NavQuery : IDisposable
    {
        private readonly ulong raw;

        internal NavQuery(ulong raw) => this.raw = raw;

        /// <summary>A link's number is its index in the list. The snap is how far an end may be from walkable ground, or below 0 for the default.</summary>
        public NavQuery(NavMesh mesh, float radius = 0, AreaCosts? costs = null, ReadOnlySpan<NavLink> links = default, bool allowsPartial = false, float snap = -1)
        {
            var each = costs?.ToArray() ?? Array.Empty<AreaCost>();
            var sized = links.ToArray();
            for (var at = 0; at < sized.Length; at++) sized[at].RawSize = (uint)sizeof(NavLink);
            ulong made;
            fixed (AreaCost* firstCost = each)
            fixed (NavLink* firstLink = sized)
            {
                var options = new RawNavOptions
                {
                    RawSize = (uint)sizeof(RawNavOptions),
                    Radius = radius,
                    Snap = snap,
                    Forbidden = costs?.Forbidden ?? 0,
                    RawCosts = firstCost,
                    RawCostCount = Native.Count(each),
                    RawLinks = firstLink,
                    RawLinkCount = Native.Count(sized),
                    AllowsPartial = allowsPartial,
                };
                Native.fogline_navmesh_query(mesh.Raw, &options, &made).Check();
            }
            raw = made;
        }

        /// <summary>The cheapest path, or null if there is none. <see cref="NavMesh.WhyNoPath"/> then says why.</summary>
        public NavPath? Path(Vec3 from, Vec3 to)
        {
            var path = new RawPath { RawSize = (uint)sizeof(RawPath) };
            if (!Native.fogline_nav_query_path(raw, &from, &to, &path).Check()) return null;
            var points = new ReadOnlySpan<Vec3>(path.RawPoints, (int)path.RawPointCount).ToArray();
            var links = new ReadOnlySpan<PathLink>(path.RawLinks, (int)path.RawLinkCount).ToArray();
            return new NavPath(points, links, path.Cost, path.IsPartial);
        }

        /// <summary>
        /// Where a straight walk towards a point ends, or null if it does not start on walkable ground. The normal leads away from
        /// what stopped it, and is zero if nothing did.
        /// </summary>
        public Vec3? CastRay(Vec3 from, Vec3 to, out Vec3 normal)
        {
            Vec3 end, away = default;
            var isOnGround = Native.fogline_nav_query_cast_ray(raw, &from, &to, &end, &away).Check();
            normal = away;
            return isOnGround ? end : null;
        }

        /// <summary>A point that can be reached, within a distance. The same seed gives the same point. Null if there is no ground to start from.</summary>
        public Vec3? RandomPoint(Vec3 from, float distance, ulong seed)
        {
            Vec3 point;
            return Native.fogline_nav_query_random_point(raw, &from, distance, seed, &point).Check() ? point : null;
        }

        /// <summary>The area of the ground at a point, or null if there is no ground near.</summary>
        public uint? AreaAt(Vec3 point)
        {
            uint area;
            return Native.fogline_nav_query_area(raw, &point, &area).Check() ? area : null;
        }

        public void Dispose() => Native.fogline_release(raw);
    }
}
