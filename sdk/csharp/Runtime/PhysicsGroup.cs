using System;

namespace Fogline
{
    /// <summary>Rigid bodies and joints. Every command works the same wherever the group runs.</summary>
    public sealed unsafe class PhysicsGroup : Group
    {
        private ObjectId[] touched = new ObjectId[64];

        internal PhysicsGroup(Session session, string name, ulong raw) : base(session, name, raw) { }

        /// <summary>Adds a body. Its id can be used in commands at once.</summary>
        public ObjectId Spawn(Body body)
        {
            ObjectId id;
            body.RawSize = (uint)sizeof(Body);
            Native.fogline_physics_spawn(Raw, &body, &id).Check();
            return id;
        }

        /// <summary>Removes a body and its joints.</summary>
        public void Remove(ObjectId id) => Native.fogline_physics_remove(Raw, id).Check();

        /// <summary>A body as it was spawned, or null.</summary>
        public Body? BodyOf(ObjectId id) => ReadBody(id);

        /// <summary>Pushes a dynamic body, in newton seconds: at a point in the world, or at its centre of mass.</summary>
        public void Impulse(ObjectId id, Vec3 impulse, Vec3? point = null)
        {
            var at = point.GetValueOrDefault();
            Native.fogline_physics_impulse(Raw, id, &impulse, point.HasValue ? &at : null).Check();
        }

        /// <summary>Pushes dynamic bodies away: with all of the impulse at the centre, and none at the radius.</summary>
        public void RadialImpulse(Vec3 centre, float radius, float impulse) =>
            Native.fogline_physics_radial_impulse(Raw, &centre, radius, impulse).Check();

        public void SetVelocity(ObjectId id, Vec3 linear, Vec3 angular = default) =>
            Native.fogline_physics_set_velocity(Raw, id, &linear, &angular).Check();

        /// <summary>Puts a body elsewhere, meeting nothing on the way.</summary>
        public void Teleport(ObjectId id, Pose pose) => Native.fogline_physics_teleport(Raw, id, &pose).Check();

        /// <summary>Moves a kinematic body at a steady speed, within this many simulated seconds.</summary>
        public void MoveKinematic(ObjectId id, Pose pose, double within) =>
            Native.fogline_physics_move_kinematic(Raw, id, &pose, within).Check();

        /// <summary>Switches a body between dynamic and kinematic.</summary>
        public void SetKind(ObjectId id, BodyKind kind) => Native.fogline_physics_set_kind(Raw, id, kind).Check();

        /// <summary>Joins two bodies, and gives the joint's id.</summary>
        public ulong Join(Joint joint)
        {
            ulong id;
            joint.RawSize = (uint)sizeof(Joint);
            Native.fogline_physics_join(Raw, &joint, &id).Check();
            return id;
        }

        /// <summary>It is no error if the joint has just broken.</summary>
        public void Unjoin(ulong joint) => Native.fogline_physics_unjoin(Raw, joint).Check();

        /// <summary>Null once it has broken or been removed.</summary>
        public Joint? JointOf(ulong id)
        {
            var joint = new Joint { RawSize = (uint)sizeof(Joint) };
            return Native.fogline_physics_joint(Raw, id, &joint).Check() ? joint : null;
        }

        public void SetGravity(Vec3 gravity) => Native.fogline_physics_set_gravity(Raw, &gravity).Check();

        /// <summary>Makes an event of each blow of at least this many newton seconds to a body on one of the layers.</summary>
        public void ReportContacts(uint layers, float minImpulse) => Native.fogline_physics_report_contacts(Raw, layers, minImpulse).Check();

        /// <summary>The first body on screen that a ray meets, or null.</summary>
        public Hit? CastRay(Vec3 origin, Vec3 direction, float maxDistance = float.PositiveInfinity, uint layers = uint.MaxValue) =>
            Cast(origin, direction, maxDistance, layers);

        /// <summary>The bodies on screen that a shape touches. The next call overwrites them.</summary>
        public ArraySegment<ObjectId> Overlap(Shape shape, Pose pose, uint layers = uint.MaxValue)
        {
            UIntPtr count;
            do
            {
                fixed (ObjectId* to = touched)
                {
                    Native.fogline_physics_overlap(Raw, shape.Raw, &pose, layers, to, Native.Count(touched), &count).Check();
                }
            }
            while (!Native.Fits(ref touched, count));
            return new ArraySegment<ObjectId>(touched, 0, (int)count);
        }

        /// <summary>What the game's own engine must do next. A spawn also has its body, and a join its joint.</summary>
        public bool NextOrder(out Order order, out Body body, out Joint joint)
        {
            order = new Order { RawSize = (uint)sizeof(Order) };
            body = new Body { RawSize = (uint)sizeof(Body) };
            joint = new Joint { RawSize = (uint)sizeof(Joint) };
            fixed (void* first = &order, second = &body, third = &joint)
            {
                return Native.fogline_physics_next_order(Raw, first, second, third).Check();
            }
        }

        /// <summary>Says where the game's own engine has put the bodies that moved or fell asleep in a step. See <see cref="Motion.Awake"/>.</summary>
        public void ReportMotions(ReadOnlySpan<ObjectMotion> motions)
        {
            fixed (ObjectMotion* all = motions) Native.fogline_physics_report_motions(Raw, all, Native.Count(motions)).Check();
        }
    }
}
