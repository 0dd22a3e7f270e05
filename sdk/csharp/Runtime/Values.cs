using System;
using System.Runtime.InteropServices;

namespace Fogline
{
    /// <summary>Names an object in its group or world.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public readonly struct ObjectId : IEquatable<ObjectId>
    {
        /// <summary>Stands where there is no object.</summary>
        public static readonly ObjectId None = new ObjectId(ulong.MaxValue);

        /// <summary>The id as the HTTP API has it.</summary>
        public readonly ulong Bits;

        public ObjectId(ulong bits) => Bits = bits;

        /// <summary>A small number that no other live object there has, for indexing an array.</summary>
        public int Index => unchecked((int)Bits);

        public static bool operator ==(ObjectId a, ObjectId b) => a.Bits == b.Bits;

        public static bool operator !=(ObjectId a, ObjectId b) => a.Bits != b.Bits;

        public bool Equals(ObjectId other) => this == other;

        public override bool Equals(object? other) => other is ObjectId id && this == id;

        public override int GetHashCode() => Bits.GetHashCode();

        public override string ToString() => this == None ? "none" : Bits.ToString();
    }

    public partial struct Vec3
    {
        public Vec3(float x, float y, float z) => (X, Y, Z) = (x, y, z);

        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z})");
    }

    public partial struct Quat
    {
        public Quat(float x, float y, float z, float w) => (X, Y, Z, W) = (x, y, z, w);

        public static Quat Identity => new Quat(0, 0, 0, 1);
    }

    public partial struct Pose
    {
        public Pose(Vec3 position, Quat rotation) => (Position, Rotation) = (position, rotation);

        public static Pose At(float x, float y, float z) => new Pose(new Vec3(x, y, z), Quat.Identity);
    }

    public unsafe partial struct Motion
    {
        /// <summary>The same, but never taken for a sleeping body's, as one with both velocities at zero is.</summary>
        public Motion Awake()
        {
            var motion = this;
            Native.fogline_motion_wake(&motion).Check();
            return motion;
        }
    }

    public unsafe partial struct Body
    {
        /// <summary>In a body that was read, it is lent until the session's next body: see <see cref="Shape.Keep"/>.</summary>
        public Shape Shape { get => new Shape(RawShape); set => RawShape = value.Raw; }

        /// <summary>A dynamic body of 1 kg.</summary>
        public static Body Of(Shape shape, Pose pose)
        {
            var body = new Body { RawSize = (uint)sizeof(Body) };
            Native.fogline_body_init(&body, shape.Raw).Check();
            body.Motion.Pose = pose;
            return body;
        }
    }

    public unsafe partial struct Collider
    {
        /// <summary>In a collider that was read, it is lent until the session's next body or collider.</summary>
        public Shape Shape { get => new Shape(RawShape); set => RawShape = value.Raw; }

        /// <summary>A solid collider, at this pose on its body.</summary>
        public static Collider Of(Shape shape, Pose offset)
        {
            var collider = new Collider { RawSize = (uint)sizeof(Collider) };
            Native.fogline_collider_init(&collider, shape.Raw).Check();
            collider.Offset = offset;
            return collider;
        }
    }

    public unsafe partial struct Field
    {
        /// <summary>Still air or water of the usual density, or no acceleration, on every layer.</summary>
        public static Field Of(FieldKind kind)
        {
            var field = new Field { RawSize = (uint)sizeof(Field) };
            Native.fogline_field_init(&field, kind).Check();
            return field;
        }
    }

    public unsafe partial struct Cast
    {
        /// <summary>The shape whose origin moves along the ray. By default there is none.</summary>
        public Shape Shape { get => new Shape(RawShape); set => RawShape = value.Raw; }

        /// <summary>An endless ray that any solid collider stops.</summary>
        public static Cast Along(Vec3 origin, Vec3 direction)
        {
            var cast = new Cast { RawSize = (uint)sizeof(Cast) };
            Native.fogline_cast_init(&cast, &origin, &direction).Check();
            return cast;
        }
    }

    public unsafe partial struct Character
    {
        public bool IsGrounded => Ground != ObjectId.None;

        /// <summary>A character of this radius and whole height, with its centre here.</summary>
        public static Character At(Vec3 position, float radius, float height)
        {
            var character = new Character { RawSize = (uint)sizeof(Character) };
            Native.fogline_character_init(&character, radius, height).Check();
            character.Position = position;
            return character;
        }
    }

    public unsafe partial struct Joint
    {
        /// <summary>A fixed joint between the origins of two bodies.</summary>
        public static Joint Between(ObjectId a, ObjectId b)
        {
            var joint = new Joint { RawSize = (uint)sizeof(Joint) };
            Native.fogline_joint_init(&joint, a, b).Check();
            return joint;
        }
    }

    public unsafe partial struct Agent
    {
        /// <summary>An agent of the usual size and speed.</summary>
        public static Agent At(Vec3 position)
        {
            var agent = new Agent { RawSize = (uint)sizeof(Agent) };
            Native.fogline_agent_init(&agent).Check();
            agent.Position = position;
            return agent;
        }
    }

    public unsafe partial struct BakeSettings
    {
        public static BakeSettings Default
        {
            get
            {
                var settings = new BakeSettings { RawSize = (uint)sizeof(BakeSettings) };
                Native.fogline_bake_settings_init(&settings).Check();
                return settings;
            }
        }
    }
}
