using System;

namespace Fogline
{
    /// <summary>Something with objects on screen: a group, a world or a watch.</summary>
    public abstract unsafe class View : Source
    {
        private ObjectPose[] poses = Array.Empty<ObjectPose>();
        private ObjectMotion[] motions = Array.Empty<ObjectMotion>();

        private protected View(ulong raw) : base(raw) { }

        /// <summary>Where to draw every object. The next call overwrites them.</summary>
        public ArraySegment<ObjectPose> Poses()
        {
            UIntPtr count;
            do
            {
                fixed (ObjectPose* to = poses) Native.fogline_poses(Raw, to, Native.Count(poses), &count).Check();
            }
            while (!Native.Fits(ref poses, count));
            return new ArraySegment<ObjectPose>(poses, 0, (int)count);
        }

        /// <summary>The same, with their velocities.</summary>
        public ArraySegment<ObjectMotion> Motions()
        {
            UIntPtr count;
            do
            {
                fixed (ObjectMotion* to = motions) Native.fogline_motions(Raw, to, Native.Count(motions), &count).Check();
            }
            while (!Native.Fits(ref motions, count));
            return new ArraySegment<ObjectMotion>(motions, 0, (int)count);
        }

        /// <summary>Null unless the object is on screen.</summary>
        public Motion? MotionOf(ObjectId id)
        {
            Motion motion;
            return Native.fogline_motion(Raw, id, &motion).Check() ? motion : null;
        }

        private protected Body? ReadBody(ObjectId id)
        {
            var body = new Body { RawSize = (uint)sizeof(Body) };
            return Native.fogline_body(Raw, id, &body).Check() ? body : null;
        }

        private protected Hit? Cast(Vec3 origin, Vec3 direction, float maxDistance, uint layers)
        {
            var hit = new Hit { RawSize = (uint)sizeof(Hit) };
            return Native.fogline_cast_ray(Raw, &origin, &direction, maxDistance, layers, &hit).Check() ? hit : null;
        }

        private protected void Stream(StreamConfig config)
        {
            config.RawSize = (uint)sizeof(StreamConfig);
            Native.fogline_set_stream(Raw, &config).Check();
        }
    }

    /// <summary>A group of another session's, such as a dedicated server's.</summary>
    public sealed class Watch : View
    {
        internal Watch(ulong raw) : base(raw) { }

        /// <summary>Whether the group's state is coming.</summary>
        public bool IsLive => Native.fogline_watch_is_live(Raw).Check();
    }
}
