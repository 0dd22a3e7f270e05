using System;

namespace Fogline
{
    /// <summary>Something that has happened. Its kind says which of the other members it has.</summary>
    public readonly struct Event
    {
        private readonly RawEvent raw;

        internal Event(in RawEvent raw, Group? group, string name, string text, string site, ArraySegment<Vec3> points, PathLink[] links)
        {
            this.raw = raw;
            (Group, Name, Text, Site, Points, Links) = (group, name, text, site, points, links);
        }

        public EventKind Kind => raw.Kind;

        /// <summary>Null if it has been disposed of.</summary>
        public Group? Group { get; }

        /// <summary>That group's name, even then.</summary>
        public string Name { get; }

        public ObjectId Object => raw.Object;

        public ObjectId Other => raw.Other;

        public uint Collider => raw.Collider;

        public uint OtherCollider => raw.OtherCollider;

        public ulong Number => raw.Number;

        public ulong Tag => raw.Tag;

        public Vec3 Point => raw.Point;

        public Vec3 Vector => raw.Vector;

        public float Amount => raw.Amount;

        public Placement Placement => raw.Placement;

        public PlacementCause Cause => raw.Cause;

        public string Text { get; }

        public string Site { get; }

        /// <summary>The next event of the same source overwrites them.</summary>
        public ArraySegment<Vec3> Points { get; }

        /// <summary>The links that a path takes.</summary>
        public PathLink[] Links { get; }
    }

    /// <summary>A session, or something in one. It has events of its own. Use it from one thread at a time.</summary>
    public abstract unsafe class Source : IDisposable
    {
        private Vec3[] points = new Vec3[64];
        private LastText name, text, site;

        private protected Source(ulong raw) => Raw = raw;

        internal ulong Raw { get; private protected set; }

        /// <summary>The oldest unread event.</summary>
        public bool NextEvent(out Event next)
        {
            var raw = new RawEvent { RawSize = (uint)sizeof(RawEvent) };
            next = default;
            if (!Native.fogline_next_event(Raw, &raw).Check()) return false;
            Native.Fits(ref points, raw.RawPointCount);
            var path = new ArraySegment<Vec3>(points, 0, (int)raw.RawPointCount);
            for (var at = 0; at < path.Count; at++) points[at] = ((Vec3*)raw.RawPoints)[at];
            var links = new ReadOnlySpan<PathLink>(raw.RawLinks, (int)raw.RawLinkCount).ToArray();
            var group = Find(raw.RawGroup);
            next = new Event(raw, group, group?.Name ?? Read(ref name, raw.RawName), Read(ref text, raw.RawText), Read(ref site, raw.RawSite), path, links);
            return true;
        }

        /// <summary>Ends it. Any later call but this one throws.</summary>
        public virtual void Dispose() => Native.fogline_release(Raw);

        private protected virtual Group? Find(ulong group) => this as Group;

        private static string Read(ref LastText last, void* from) => *(byte*)from == 0 ? "" : last.Read(from);
    }
}
