using System;

namespace Fogline
{
    /// <summary>Rigid bodies and joints. Every command works the same wherever the group runs.</summary>
    public sealed unsafe class PhysicsGroup : Group
    {
        private readonly CharacterCollision[] collisions = new CharacterCollision[64];

        internal PhysicsGroup(Session session, string name, ulong raw) : base(session, name, raw) { }

        /// <summary>Adds a body. Its id can be used in commands at once.</summary>
        public ObjectId Spawn(Body body)
        {
            ObjectId id;
            body.RawSize = (uint)sizeof(Body);
            Native.fogline_physics_spawn(Raw, &body, &id).Check();
            return id;
        }

        /// <summary>Adds a body that has more colliders than its own shape. They get the indices from 1 on.</summary>
        public ObjectId Spawn(Body body, ReadOnlySpan<Collider> colliders)
        {
            ObjectId id;
            body.RawSize = (uint)sizeof(Body);
            fixed (Collider* all = colliders) Native.fogline_physics_spawn_with(Raw, &body, all, Native.Count(colliders), &id).Check();
            return id;
        }

        /// <summary>Gives a body this shape, mass and tag, and just these more colliders. It keeps its id, kind, motion and joints.</summary>
        public void SetBody(ObjectId id, Body body, ReadOnlySpan<Collider> colliders = default)
        {
            body.RawSize = (uint)sizeof(Body);
            fixed (Collider* all = colliders) Native.fogline_physics_set_body(Raw, id, &body, all, Native.Count(colliders)).Check();
        }

        /// <summary>What a body has while it is dynamic, or null.</summary>
        public MassProperties? MassPropertiesOf(ObjectId id)
        {
            var found = new MassProperties { RawSize = (uint)sizeof(MassProperties) };
            return Native.fogline_physics_mass_properties(Raw, id, &found).Check() ? found : null;
        }

        /// <summary>Removes a body and its joints.</summary>
        public void Remove(ObjectId id) => Native.fogline_physics_remove(Raw, id).Check();

        /// <summary>A body as it was spawned or last changed, or null.</summary>
        public Body? BodyOf(ObjectId id) => ReadBody(id);

        /// <summary>A collider of the body that the session has read last, or null past its last. Its own shape has the index 0.</summary>
        public Collider? ColliderOfLastBody(uint index) => ReadCollider(index);

        /// <summary>Pushes a dynamic body, in newton seconds: at a point in the world, or at its centre of mass.</summary>
        public void Impulse(ObjectId id, Vec3 impulse, Vec3? point = null)
        {
            var at = point.GetValueOrDefault();
            Native.fogline_physics_impulse(Raw, id, &impulse, point.HasValue ? &at : null).Check();
        }

        /// <summary>Spins a dynamic body, in newton metre seconds about the world's axes.</summary>
        public void AngularImpulse(ObjectId id, Vec3 impulse) => Native.fogline_physics_angular_impulse(Raw, id, &impulse).Check();

        /// <summary>Sets the force and the torque that act on a body in every step, until they are set again.</summary>
        public void SetForce(ObjectId id, Vec3 force, Vec3 torque = default) => Native.fogline_physics_set_force(Raw, id, &force, &torque).Check();

        /// <summary>Pushes dynamic bodies away: with all of the impulse at the centre, and none at the radius.</summary>
        public void RadialImpulse(Vec3 centre, float radius, float impulse) =>
            Native.fogline_physics_radial_impulse(Raw, &centre, radius, impulse).Check();

        /// <summary>A kinematic body keeps these velocities until it is given others, or a move.</summary>
        public void SetVelocity(ObjectId id, Vec3 linear, Vec3 angular = default) =>
            Native.fogline_physics_set_velocity(Raw, id, &linear, &angular).Check();

        /// <summary>Puts a body elsewhere, meeting nothing on the way.</summary>
        public void Teleport(ObjectId id, Pose pose) => Native.fogline_physics_teleport(Raw, id, &pose).Check();

        /// <summary>Moves a kinematic body at a steady speed, within this many simulated seconds.</summary>
        public void MoveKinematic(ObjectId id, Pose pose, double within) =>
            Native.fogline_physics_move_kinematic(Raw, id, &pose, within).Check();

        /// <summary>Switches a body between dynamic and kinematic.</summary>
        public void SetKind(ObjectId id, BodyKind kind) => Native.fogline_physics_set_kind(Raw, id, kind).Check();

        /// <summary>Says whether the game steers a body. While a worker has the group, that body and those near it are simulated in the game, with no lag.</summary>
        public void SetControlled(ObjectId id, bool isControlled = true) => Native.fogline_physics_set_controlled(Raw, id, (byte)(isControlled ? 1 : 0)).Check();

        /// <summary>Whether the game has said that it controls a body.</summary>
        public bool IsControlled(ObjectId id) => Native.fogline_physics_is_controlled(Raw, id).Check();

        /// <summary>Whether a body is simulated in the near field.</summary>
        public bool IsNear(ObjectId id) => Native.fogline_physics_is_near(Raw, id).Check();

        /// <summary>Joins two bodies, and gives the joint's id.</summary>
        public ulong Join(Joint joint)
        {
            ulong id;
            joint.RawSize = (uint)sizeof(Joint);
            Native.fogline_physics_join(Raw, &joint, &id).Check();
            return id;
        }

        /// <summary>Replaces a joint with another between the same bodies. It is no error if the joint has just broken.</summary>
        public void SetJoint(ulong id, Joint joint)
        {
            joint.RawSize = (uint)sizeof(Joint);
            Native.fogline_physics_set_joint(Raw, id, &joint).Check();
        }

        /// <summary>It is no error if the joint has just broken.</summary>
        public void Unjoin(ulong joint) => Native.fogline_physics_unjoin(Raw, joint).Check();

        /// <summary>Null once it has broken or been removed.</summary>
        public Joint? JointOf(ulong id)
        {
            var joint = new Joint { RawSize = (uint)sizeof(Joint) };
            return Native.fogline_physics_joint(Raw, id, &joint).Check() ? joint : null;
        }

        /// <summary>Adds a force field, such as wind or water, and gives its id.</summary>
        public ulong AddField(Field field)
        {
            ulong id;
            field.RawSize = (uint)sizeof(Field);
            Native.fogline_physics_add_field(Raw, &field, &id).Check();
            return id;
        }

        public void SetField(ulong id, Field field)
        {
            field.RawSize = (uint)sizeof(Field);
            Native.fogline_physics_set_field(Raw, id, &field).Check();
        }

        public void RemoveField(ulong id) => Native.fogline_physics_remove_field(Raw, id).Check();

        /// <summary>Null once it has been removed.</summary>
        public Field? FieldOf(ulong id)
        {
            var field = new Field { RawSize = (uint)sizeof(Field) };
            return Native.fogline_physics_field(Raw, id, &field).Check() ? field : null;
        }

        /// <summary>How the group's contacts and joints are solved.</summary>
        public Solver Solver
        {
            get
            {
                var solver = new Solver { RawSize = (uint)sizeof(Solver) };
                Native.fogline_physics_solver(Raw, &solver).Check();
                return solver;
            }
            set
            {
                value.RawSize = (uint)sizeof(Solver);
                Native.fogline_physics_set_solver(Raw, &value).Check();
            }
        }

        public void SetGravity(Vec3 gravity) => Native.fogline_physics_set_gravity(Raw, &gravity).Check();

        /// <summary>Makes an event of each blow of at least this many newton seconds to a body on one of the layers.</summary>
        public void ReportContacts(uint layers, float minImpulse) => Native.fogline_physics_report_contacts(Raw, layers, minImpulse).Check();

        /// <summary>The first body on screen that a ray meets, or null.</summary>
        public Hit? CastRay(Vec3 origin, Vec3 direction, float maxDistance = float.PositiveInfinity, uint layers = uint.MaxValue) =>
            RunRay(origin, direction, maxDistance, layers);

        /// <summary>The first body on screen that a ray or a shape meets, or null.</summary>
        public Hit? Cast(Cast cast) => RunCast(cast);

        /// <summary>The bodies on screen that a shape touches. The next call overwrites them.</summary>
        public ArraySegment<ObjectId> Overlap(Shape shape, Pose pose, uint layers = uint.MaxValue) => FindOverlaps(shape, pose, layers);

        /// <summary>
        /// Moves a character by as much of the displacement as the bodies on screen allow, in a frame of this many simulated seconds.
        /// It gives up to 64 of the bodies that it then touches, which the next call overwrites.
        /// </summary>
        public ArraySegment<CharacterCollision> MoveCharacter(ref Character character, Vec3 displacement, double elapsed)
        {
            UIntPtr count;
            character.RawSize = (uint)sizeof(Character);
            fixed (void* moved = &character, to = collisions)
            {
                Native.fogline_physics_move_character(Raw, moved, &displacement, elapsed, to, Native.Count(collisions), &count).Check();
            }
            return new ArraySegment<CharacterCollision>(collisions, 0, Math.Min((int)count, collisions.Length));
        }

        /// <summary>The whole group as it is on screen, for <see cref="Session.LoadPhysics"/>.</summary>
        public byte[] Save()
        {
            byte* bytes;
            UIntPtr count;
            Native.fogline_physics_save(Raw, &bytes, &count).Check();
            return new ReadOnlySpan<byte>(bytes, (int)count).ToArray();
        }

        /// <summary>What the game's own engine must do next. Its kind says whether it has a body or a joint.</summary>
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

        /// <summary>Says that a touch has begun or ended in the game's own engine. It comes back as an event, unless a worker has told it.</summary>
        public void ReportTouch(ObjectId a, byte colliderOfA, ObjectId b, byte colliderOfB, bool isSensor, bool isTouching) =>
            Native.fogline_physics_report_touch(Raw, a, colliderOfA, b, colliderOfB, (byte)(isSensor ? 1 : 0), (byte)(isTouching ? 1 : 0)).Check();

        /// <summary>Says where the game's own engine has put the bodies that moved or fell asleep in a step. See <see cref="Motion.Awake"/>.</summary>
        public void ReportMotions(ReadOnlySpan<ObjectMotion> motions)
        {
            fixed (ObjectMotion* all = motions) Native.fogline_physics_report_motions(Raw, all, Native.Count(motions)).Check();
        }
    }
}
