// `make generate` writes this file from fogline.h.

using System;
using System.Runtime.InteropServices;

#pragma warning disable CS0649, CS1591

namespace Fogline
{
    /// <summary>What a call came to. A later release may add codes below 0.</summary>
    public enum Result : int
    {
        /// <summary>It is done.</summary>
        Ok = 0,
        /// <summary>There is nothing to give: no event, no hit, no such object on screen, no path. It is no error.</summary>
        None = 1,
        /// <summary>A pointer that must not be null was.</summary>
        NullPointer = -1,
        /// <summary>A handle has been released, or never was one, or is of another kind than the call takes.</summary>
        BadHandle = -2,
        /// <summary>A struct's <c>Size</c> is too small, or it has fields from a later release that are not zero.</summary>
        BadSize = -3,
        /// <summary>A setting, an enum or a text is wrong.</summary>
        BadArgument = -4,
        /// <summary>A command or a query was refused, and nothing has changed.</summary>
        Refused = -5,
        /// <summary>A level, a navigation mesh, a module or a saved group could not be read or made.</summary>
        BadFile = -6,
        /// <summary>The system would not give a thread or a socket.</summary>
        System = -7,
        /// <summary>The library has met a bug of its own. Release the session.</summary>
        Panic = -8,
        /// <summary>A component has trapped or passed a limit, and its group has stopped. Release the group.</summary>
        Stopped = -9,
        /// <summary>The library was built without what the call needs.</summary>
        Unsupported = -10,
    }

    /// <summary>What an agent is to do.</summary>
    public enum GoalKind : uint
    {
        /// <summary>It stands, and gives way to those who pass.</summary>
        Stop,
        /// <summary>It walks to <c>Point</c>.</summary>
        GoTo,
        /// <summary>It keeps within <c>Distance</c> of <c>Target</c>.</summary>
        Follow,
        /// <summary>It keeps <c>Distance</c> from <c>Target</c>.</summary>
        Flee,
        /// <summary>It walks to each of 2 to 256 <c>Points</c> in turn, and round again.</summary>
        Patrol,
    }

    /// <summary>What moves a body.</summary>
    public enum BodyKind : uint
    {
        /// <summary>Forces and contacts.</summary>
        Dynamic,
        /// <summary>The game. It pushes dynamic bodies, and nothing pushes it.</summary>
        Kinematic,
        /// <summary>Nothing but a teleport.</summary>
        Static,
    }

    /// <summary>How a contact's friction or restitution follows from its two colliders' values. If their rules differ, the later one is used.</summary>
    public enum Combine : uint
    {
        Average,
        Min,
        Multiply,
        Max,
    }

    /// <summary>Where a game wants a group to run.</summary>
    public enum Pin : uint
    {
        /// <summary>In the game while it keeps its frame rate, and otherwise on a spare core or a worker.</summary>
        Auto,
        Local,
        /// <summary>On a worker whenever one will take it.</summary>
        Remote,
        /// <summary>On a spare core whenever there is one.</summary>
        Thread,
    }

    /// <summary>How much of a group a worker takes.</summary>
    public enum Mode : uint
    {
        Full,
        /// <summary>The objects that are spawned while the group has a worker, or wants one.</summary>
        Partial,
        /// <summary>For an AI group: the worker plans the routes, and the game walks them.</summary>
        Paths,
    }

    /// <summary>Where a component runs.</summary>
    public enum Side : uint
    {
        /// <summary>Wherever gives the best frame rate.</summary>
        Auto,
        /// <summary>In the game.</summary>
        Device,
        /// <summary>On the group's worker. While it has none, in the game.</summary>
        Worker,
    }

    /// <summary>What a connection to a gateway runs on.</summary>
    public enum Transport : uint
    {
        /// <summary>QUIC, or a WebSocket for as long as UDP is blocked.</summary>
        Auto,
        Quic,
        WebSocket,
    }

    /// <summary>How much a line of the log matters.</summary>
    public enum LogLevel : uint
    {
        Debug,
        Info,
        Warn,
        Error,
    }

    /// <summary>What has happened, with the fields that say more. Pass over a kind that you do not know.</summary>
    public enum EventKind : uint
    {
        /// <summary>Of a session, as are the next ten. It has reached its gateway, at <c>Site</c>.</summary>
        Connected = 0,
        /// <summary>The gateway is lost, for the reason <c>Text</c>. The library keeps trying.</summary>
        Disconnected = 1,
        /// <summary>The platform will not have the session, for the reason <c>Text</c>.</summary>
        Rejected = 2,
        /// <summary>Get a new token, and call <c>SessionRenew</c>.</summary>
        TokenNeeded = 3,
        /// <summary><c>Group</c> now runs at <c>Placement</c> and <c>Site</c>, for <c>Cause</c> and the reason <c>Text</c>. It took <c>Amount</c> seconds.</summary>
        Moved = 4,
        /// <summary><c>Group</c> wants a worker and cannot have one, for <c>Cause</c> and the reason <c>Text</c>.</summary>
        NoHelp = 5,
        /// <summary>Keep <c>Group</c> to <c>Number</c> objects until told otherwise.</summary>
        Shed = 6,
        /// <summary><c>Group</c> may have <c>Number</c> objects, or as many as the game likes if that is UINT64_MAX.</summary>
        Restore = 7,
        /// <summary>Draw <c>Number</c> steps below the game's own level of detail.</summary>
        Lod = 8,
        /// <summary>The session now runs <c>Number</c> groups for other players.</summary>
        Helping = 9,
        /// <summary><c>Group</c> has stopped, for the reason <c>Text</c>: its simulation keeps crashing, or a component has failed. Release it.</summary>
        GroupFailed = 10,
        /// <summary>Of a physics group or a watch. <c>Object</c> has struck <c>Other</c> at <c>Point</c>, along <c>Vector</c>, with the impulse <c>Amount</c>.</summary>
        Contact = 100,
        /// <summary>The joint <c>Number</c> is gone.</summary>
        JointBroken = 101,
        /// <summary><c>Collider</c> of <c>Object</c> has begun to touch <c>OtherCollider</c> of <c>Other</c>. <c>Number</c> is 1 if either is a sensor.</summary>
        TouchBegan = 102,
        /// <summary>They have parted, or one has been removed. Each beginning has one end.</summary>
        TouchEnded = 103,
        /// <summary>In this step the first has pressed on the second with the force <c>Vector</c>. The sizes of its parts add up to <c>Amount</c>.</summary>
        ContactForce = 104,
        /// <summary>Of an AI group or a watch. <c>Object</c> has arrived, for the <c>Number</c>th time under its goal.</summary>
        Arrived = 200,
        /// <summary><c>Object</c> cannot get to its goal.</summary>
        NoPath = 201,
        /// <summary><c>Points</c> and <c>Links</c> answer the request <c>Number</c>. There are no points if there is no path. <c>Amount</c> is 1 if the path is partial.</summary>
        Path = 202,
        /// <summary><c>Object</c> has started over the link <c>Number</c>, whose tag is <c>Tag</c>. It goes from <c>Point</c> to <c>Vector</c> in <c>Amount</c> seconds.</summary>
        LinkStarted = 203,
        /// <summary><c>Object</c> has got over the link <c>Number</c>, whose tag is <c>Tag</c>, or has been teleported off it.</summary>
        LinkEnded = 204,
        /// <summary>Of a world, as are the rest. The player's avatar is <c>Object</c>, in the instance <c>Number</c>.</summary>
        Joined = 300,
        /// <summary><c>Object</c> has come into sight.</summary>
        Entered = 301,
        /// <summary><c>Object</c> has gone out of sight, or has been removed.</summary>
        Left = 302,
        /// <summary><c>Object</c> has shot from <c>Point</c> to <c>Vector</c>, and hit <c>Other</c> or nothing.</summary>
        Shot = 303,
        /// <summary>The action <c>Number</c> is in the world's log. <c>Object</c> is what it hit or placed, if anything.</summary>
        Done = 304,
        /// <summary>The action <c>Number</c> was refused, for the reason <c>Text</c>.</summary>
        Refused = 305,
        /// <summary>The world has ignored some inputs, for the reason <c>Text</c>.</summary>
        InputRefused = 306,
        /// <summary>Nothing is coming from the world.</summary>
        Stalled = 307,
        Resumed = 308,
        /// <summary>The player could not join, or is no longer in the world, for the reason <c>Text</c>.</summary>
        Ended = 309,
    }

    /// <summary>Where a group runs.</summary>
    public enum Placement : uint
    {
        Local,
        Cloud,
        Edge,
        Peer,
        /// <summary>A spare core of the game's own device.</summary>
        Thread,
    }

    /// <summary>Why a group runs where it does, has moved, or has no worker. The text beside it says more.</summary>
    public enum PlacementCause : uint
    {
        /// <summary>The event is not about where a group runs.</summary>
        None,
        /// <summary>The game keeps its frame rate, or has had only a hitch.</summary>
        KeepingUp,
        /// <summary>The game has pinned it there.</summary>
        Pinned,
        /// <summary>The game is slow, or keeps up only by shedding.</summary>
        SlowGame,
        /// <summary>It is asking for a worker, or waiting for its turn to.</summary>
        Asking,
        /// <summary>It wants a worker, but the session has no gateway.</summary>
        NotConnected,
        /// <summary>It has asked for a worker, and none would take it.</summary>
        Refused,
        /// <summary>A worker would save the game too little, or cost it more.</summary>
        TooLight,
        /// <summary>The game is slow but not busy, so a frame cap or vsync holds it back.</summary>
        FrameCap,
        /// <summary>The game is waiting for its GPU.</summary>
        GpuBound,
        /// <summary>A worker had it, and the game ran no faster.</summary>
        DidNotHelp,
        /// <summary>None of its objects is awake.</summary>
        AtRest,
        /// <summary>The game has suspended the session.</summary>
        Suspended,
        /// <summary>No worker takes a group of its kind.</summary>
        CannotMove,
        /// <summary>Its worker failed or fell silent.</summary>
        WorkerLost,
        /// <summary>Its worker was shutting down or late.</summary>
        WorkerLeaving,
        /// <summary>The link to its worker was past the game's limits.</summary>
        BadLink,
        /// <summary>This site suits it better than the last.</summary>
        BetterSite,
        /// <summary>Its simulation has failed, so it stands still.</summary>
        Failed,
        /// <summary>The game has said that more load is coming than it could bear.</summary>
        LoadExpected,
        /// <summary>It had a spare core, which could not keep up with it.</summary>
        SpareCoreFull,
        /// <summary>It had a spare core, but the device is hot or on battery.</summary>
        SavingPower,
    }

    /// <summary>What a field does to a body, with the fields that say how.</summary>
    public enum FieldKind : uint
    {
        /// <summary>It accelerates every body by <c>Vector</c>.</summary>
        Acceleration,
        /// <summary>Air of <c>Density</c> moves at the velocity <c>Vector</c>.</summary>
        Wind,
        /// <summary>It accelerates the bodies within <c>Radius</c> towards the point <c>Vector</c>, by <c>Acceleration</c> and its <c>Falloff</c>.</summary>
        Attraction,
        /// <summary>Water of <c>Density</c> fills the bounds, and flows at the velocity <c>Vector</c> with its <c>Drag</c>.</summary>
        Water,
    }

    /// <summary>How an attraction weakens with distance.</summary>
    public enum Falloff : uint
    {
        None,
        /// <summary>Evenly, to nothing at the radius.</summary>
        Linear,
        /// <summary>By the square of the distance in metres, beyond the first metre.</summary>
        InverseSquare,
    }

    /// <summary>When a worker sends an object.</summary>
    public enum Updates : uint
    {
        /// <summary>When dead reckoning would be off by the tolerance. It takes by far the least bandwidth.</summary>
        ByDistance,
        OnChange,
        Periodic,
    }

    /// <summary>What a joint leaves free.</summary>
    public enum JointKind : uint
    {
        Fixed,
        /// <summary>Turning in any direction.</summary>
        Ball,
        /// <summary>Turning about the X axis of its frames.</summary>
        Hinge,
        /// <summary>Sliding along the X axis of its frames.</summary>
        Slider,
        /// <summary>Any movement, within the distance that is the <c>Max</c> of its axis <c>X</c>.</summary>
        Rope,
        /// <summary>Any movement, against the motor of its axis <c>X</c>, whose <c>TargetPosition</c> is its length at rest.</summary>
        Spring,
        /// <summary>Each axis that is not locked.</summary>
        Generic,
    }

    /// <summary>What the game's own engine must do, with the fields that say how. Pass over a kind that you do not know.</summary>
    public enum OrderKind : uint
    {
        /// <summary>Start an empty world with the gravity <c>Vector</c>, and step it from now on. Its bodies and joints follow.</summary>
        Resume,
        /// <summary>Stop stepping: a worker has the group.</summary>
        Stop,
        /// <summary><c>Object</c>, and the body.</summary>
        Spawn,
        /// <summary><c>Object</c>, with its joints.</summary>
        Remove,
        /// <summary><c>Object</c> gets <c>Vector</c>, at <c>SecondVector</c> in the world if <c>HasPoint</c>.</summary>
        Impulse,
        /// <summary><c>Object</c> gets the linear velocity <c>Vector</c>, and the angular velocity <c>SecondVector</c>.</summary>
        SetVelocity,
        /// <summary><c>Object</c>, to <c>Pose</c>.</summary>
        Teleport,
        /// <summary><c>Object</c>, to <c>Pose</c>, over <c>Seconds</c>.</summary>
        MoveKinematic,
        /// <summary><c>Object</c> becomes <c>BodyKind</c>.</summary>
        SetKind,
        /// <summary><c>JointId</c>, and the joint.</summary>
        Join,
        /// <summary><c>JointId</c>.</summary>
        Unjoin,
        /// <summary><c>Vector</c>.</summary>
        SetGravity,
        /// <summary>Contacts with <c>Layers</c>, of <c>MinImpulse</c> or more, are wanted.</summary>
        ReportContacts,
        /// <summary><c>Object</c> is spun by <c>Vector</c>.</summary>
        AngularImpulse,
        /// <summary><c>Object</c> has the force <c>Vector</c> and the torque <c>SecondVector</c> in every step from now on.</summary>
        SetForce,
        /// <summary><c>Object</c> gets the colliders, mass and settings of the body. It keeps its kind and its motion.</summary>
        SetBody,
        /// <summary><c>JointId</c> becomes the joint, if it is still there.</summary>
        SetJoint,
        /// <summary><c>FieldId</c> is new or has changed: see <c>PhysicsField</c>.</summary>
        SetField,
        /// <summary><c>FieldId</c>.</summary>
        RemoveField,
        /// <summary>The solver's settings have changed: see <c>PhysicsSolver</c>.</summary>
        SetSolver,
    }

    /// <summary>Why a call was refused, a file was bad, or there was no path.</summary>
    public enum Cause : uint
    {
        /// <summary>Only the message says more.</summary>
        Other,
        /// <summary>A value is NaN or infinite.</summary>
        NotFinite,
        /// <summary>A value is too large or too small to simulate.</summary>
        OutOfRange,
        /// <summary>It has been removed, or never was there. So for the next two.</summary>
        UnknownObject,
        UnknownJoint,
        UnknownObstacle,
        /// <summary>A limit on how many there may be has been reached.</summary>
        TooMany,
        /// <summary>A level has no triangles, or no walkable ground.</summary>
        Empty,
        /// <summary>A level is too large or too intricate, or an input or a value is too large for one pass.</summary>
        TooLarge,
        /// <summary>The start of a path is not on walkable ground.</summary>
        BadStart,
        /// <summary>Its goal is not.</summary>
        BadGoal,
        /// <summary>The ground at either is too narrow for the radius.</summary>
        NoRoom,
        /// <summary>Nothing joins the two.</summary>
        Unreachable,
        /// <summary>The field has been removed, or never was there.</summary>
        UnknownField,
        /// <summary>So for a link.</summary>
        UnknownLink,
        /// <summary>An end of a link is not on walkable ground.</summary>
        LinkOffMesh,
        /// <summary>The start or the goal of a path is in an area that its costs forbid.</summary>
        Forbidden,
    }

    /// <summary>What kind of machine the game runs on.</summary>
    public enum Device : uint
    {
        Unknown,
        Pc,
        Laptop,
        Mobile,
        Console,
        Server,
    }

    /// <summary>What kind of network it is on.</summary>
    public enum Network : uint
    {
        Unknown,
        Wired,
        Wifi,
        Cellular,
    }

    /// <summary>What a shape is. A later release may add kinds.</summary>
    public enum ShapeKind : uint
    {
        Box,
        Sphere,
        Capsule,
        Hull,
        Compound,
        Level,
        Cylinder,
        Cone,
        /// <summary>Its one part is the shape that is grown.</summary>
        Rounded,
    }

    /// <summary>One bit for each way in which a body can move. Combine them with |.</summary>
    public enum Axis : uint
    {
        X = 1,
        Y = 2,
        Z = 4,
        AngularX = 8,
        AngularY = 16,
        AngularZ = 32,
        /// <summary>All three turns. Locking them keeps a character upright.</summary>
        Angular = 56,
    }

    /// <summary>A point or a direction.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Vec3
    {
        public float X;
        public float Y;
        public float Z;
    }

    /// <summary>One who walks. Start from <c>AgentInit</c>.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Agent
    {
        internal uint RawSize;
        /// <summary>Of its feet.</summary>
        public Vec3 Position;
        /// <summary>For the game's own use.</summary>
        public ulong Tag;
        public float Radius;
        /// <summary>Its top speed.</summary>
        public float Speed;
        public float Acceleration;
        internal uint RawReserved;
        /// <summary>Which of the group's area costs it goes by, from 0 to 15.</summary>
        public uint Kind;
        /// <summary>If its goal cannot be reached, it walks as near as it can.</summary>
        public bool AllowsPartial;
        internal byte RawReservedByte;
        internal ushort RawReservedHalf;
    }

    /// <summary>An agent's goal. Its kind says which fields it has.</summary>
    [StructLayout(LayoutKind.Sequential)]
    internal unsafe partial struct RawGoal
    {
        internal uint RawSize;
        public GoalKind Kind;
        /// <summary>An agent or a marker.</summary>
        public ObjectId Target;
        public Vec3 Point;
        public float Distance;
        internal void* RawPoints;
        internal UIntPtr RawPointCount;
    }

    /// <summary>A unit quaternion.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Quat
    {
        public float X;
        public float Y;
        public float Z;
        public float W;
    }

    /// <summary>A position and an orientation.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Pose
    {
        public Vec3 Position;
        public Quat Rotation;
    }

    /// <summary>A pose and its rate of change. Both velocities are zero while its object sleeps.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Motion
    {
        public Pose Pose;
        public Vec3 LinearVelocity;
        /// <summary>About the world's axes, in radians a second.</summary>
        public Vec3 AngularVelocity;
    }

    /// <summary>A rigid body, whose shape and material are those of its first collider. Start from <c>BodyInit</c>.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Body
    {
        internal uint RawSize;
        public BodyKind Kind;
        internal ulong RawShape;
        /// <summary>For the game's own use.</summary>
        public ulong Tag;
        /// <summary>Where it starts, and how fast.</summary>
        public Motion Motion;
        public float Mass;
        public float Friction;
        /// <summary>Bounciness, from 0 to 1.</summary>
        public float Restitution;
        public float LinearDamping;
        public float AngularDamping;
        /// <summary>The collision layers that it is on, as bits.</summary>
        public uint Layers;
        /// <summary>Two bodies collide if each is on a layer that the other collides with.</summary>
        public uint CollidesWith;
        /// <summary>Continuous collision detection, which stops a fast body passing through other moving ones.</summary>
        public bool Ccd;
        /// <summary>It stays where it is until something disturbs it.</summary>
        public bool Asleep;
        /// <summary>In one that the library has filled, how many more colliders it has: see <c>BodyCollider</c>.</summary>
        public ulong ExtraColliders;
        /// <summary>Where the shape is on the body. The fields from here to <c>ForceThreshold</c>, and <c>IsSensor</c> and <c>ReportsTouches</c>, are as in a collider.</summary>
        public Pose Offset;
        public Combine FrictionCombine;
        public Combine RestitutionCombine;
        public float Density;
        public float ForceThreshold;
        /// <summary>In the body's own space. It counts only with <c>HasCentreOfMass</c>.</summary>
        public Vec3 CentreOfMass;
        /// <summary>The principal moments of inertia. 0: as its colliders give.</summary>
        public Vec3 Inertia;
        /// <summary>The rotation from the principal axes to the body's own. 0: none.</summary>
        public Quat InertiaAxes;
        /// <summary>The world's axes on which no force or contact moves it, as bits of FoglineAxis.</summary>
        public uint LockedAxes;
        /// <summary>How much of the group's gravity acts on it. 0: all of it, unless it <c>IgnoresGravity</c>.</summary>
        public float GravityScale;
        /// <summary>Up to 32 more of the solver's substeps, for it and all that it touches or is joined to.</summary>
        public uint ExtraSubsteps;
        public bool IsSensor;
        public bool ReportsTouches;
        public bool HasCentreOfMass;
        public bool IgnoresGravity;
        public bool NeverSleeps;
        internal byte RawReservedByte;
        internal ushort RawReserved;
    }

    /// <summary>How a dynamic body answers a force.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct MassProperties
    {
        internal uint RawSize;
        public float Mass;
        /// <summary>In the body's own space.</summary>
        public Vec3 Centre;
        /// <summary>The principal moments of inertia.</summary>
        public Vec3 Inertia;
        /// <summary>The rotation from the principal axes to the body's own.</summary>
        public Quat InertiaAxes;
    }

    /// <summary>An upright capsule that slides along walls, climbs steps and slopes, and rides on what it stands on. Start from <c>CharacterInit</c>.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Character
    {
        internal uint RawSize;
        public float Radius;
        /// <summary>Its whole height, which is at least twice its radius.</summary>
        public float Height;
        /// <summary>Where its centre is.</summary>
        public Vec3 Position;
        /// <summary>A kinematic body that is moved with it, or FOGLINE_NO_ID.</summary>
        public ObjectId Body;
        /// <summary>The body that it stood on after its last move, or FOGLINE_NO_ID if it is in the air.</summary>
        public ObjectId Ground;
        /// <summary>Where that body then was.</summary>
        public Pose GroundPose;
        /// <summary>The steepest slope that it can stand on, in radians.</summary>
        public float MaxSlope;
        /// <summary>The highest step that it climbs or walks down. At most 0.85 of its radius.</summary>
        public float StepHeight;
        /// <summary>The most force with which it pushes a dynamic body, in newtons.</summary>
        public float Strength;
        /// <summary>It walks through colliders that are on none of these layers.</summary>
        public uint CollidesWith;
        internal uint RawReserved;
    }

    /// <summary>A body that a character touches.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct CharacterCollision
    {
        public ObjectId Object;
        public Vec3 Point;
        /// <summary>It points at the character.</summary>
        public Vec3 Normal;
    }

    /// <summary>One shape of a body, with its own material. Start from <c>ColliderInit</c>.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Collider
    {
        internal uint RawSize;
        /// <summary>Where the shape is, in its body's space.</summary>
        public Pose Offset;
        internal ulong RawShape;
        public float Friction;
        /// <summary>Bounciness, from 0 to 1.</summary>
        public float Restitution;
        public Combine FrictionCombine;
        public Combine RestitutionCombine;
        /// <summary>In kilograms a cubic metre. 0: it takes its share of the body's <c>Mass</c>.</summary>
        public float Density;
        /// <summary>There is an event in each step in which a collider presses on it with over this many newtons. 0: there is none.</summary>
        public float ForceThreshold;
        /// <summary>The collision layers that it is on, as bits.</summary>
        public uint Layers;
        /// <summary>Two colliders meet if each is on a layer that the other collides with.</summary>
        public uint CollidesWith;
        /// <summary>It stops nothing, and reports each collider that enters or leaves it.</summary>
        public bool IsSensor;
        /// <summary>There is an event when it begins and ends touching another collider.</summary>
        public bool ReportsTouches;
        internal ushort RawReserved;
        internal uint RawReservedWord;
    }

    /// <summary>A group: the unit that moves between the game and a worker. All zeros is the default.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct GroupConfig
    {
        internal uint RawSize;
        /// <summary>The group with the lowest leaves first, and is shed first.</summary>
        public int Priority;
        /// <summary>Steps for each simulated second, from 10 to 240. 0: 60.</summary>
        public uint TickHz;
        public Pin Pin;
        public Mode Mode;
        /// <summary>The objects that a group which can be shed is first cut down to. Above 0, it implies <c>CanBeShed</c>.</summary>
        public uint Core;
        /// <summary>Above 0, it may go to a peer, which is dropped if an object goes faster than this.</summary>
        public float PeerMaxSpeed;
        /// <summary>Without this, only a graphics group is ever shed.</summary>
        public bool CanBeShed;
        /// <summary>It is never shed below its core.</summary>
        public bool IsEssential;
        /// <summary>The game's own engine simulates it while it is in the game, by <c>PhysicsNextOrder</c>.</summary>
        public bool HasOwnEngine;
        /// <summary>The screen has only what the worker has sent, and no guess at what a command will do.</summary>
        public bool ShowsNoGuesses;
        /// <summary>Those who are given its pass may watch it.</summary>
        public bool IsWatchable;
    }

    /// <summary>Where a component runs, and what has been measured of it.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct ComponentStatus
    {
        internal uint RawSize;
        /// <summary>Where the next pass runs it.</summary>
        public Side Side;
        /// <summary>The seconds of a run there.</summary>
        public double Cost;
        /// <summary>What it writes in a pass, not counting a value that is as it was.</summary>
        public ulong WrittenBytes;
    }

    /// <summary>One second of a link.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Ping
    {
        public float Rtt;
        /// <summary>The share of pings that never came back.</summary>
        public float Loss;
    }

    /// <summary>A bad network, for trying a game on. Each figure applies in both directions. All zeros is a perfect one.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct EmulatedLink
    {
        internal uint RawSize;
        /// <summary>Added to the round trip, in seconds.</summary>
        public float Rtt;
        /// <summary>Each packet takes up to this many seconds longer.</summary>
        public float Jitter;
        /// <summary>The share of packets that are lost, from 0 to 1.</summary>
        public float Loss;
        /// <summary>How many are lost in a row on average. 0: each is lost independently.</summary>
        public float Burst;
        /// <summary>The share of packets that others overtake.</summary>
        public float Reordering;
        /// <summary>0: no limit.</summary>
        public float Kbps;
        /// <summary>How many seconds into its traces it starts.</summary>
        public float Start;
        public ulong Seed;
        internal void* RawDown;
        internal UIntPtr RawDownCount;
        internal void* RawUp;
        internal UIntPtr RawUpCount;
        internal void* RawPings;
        internal UIntPtr RawPingCount;
    }

    /// <summary>How to start a session. Start from <c>ConfigInit</c>. Give at most one of <c>Credentials</c>, <c>Fetch</c> and <c>ApiKey</c>: with none, it is offline until it is renewed.</summary>
    [StructLayout(LayoutKind.Sequential)]
    internal unsafe partial struct RawConfig
    {
        internal uint RawSize;
        /// <summary>The frame rate to keep, from 1 to 1,000. For a dedicated server, its tick rate.</summary>
        public float TargetFps;
        /// <summary>The frame rate below which the game needs help. 0: nine tenths of its target.</summary>
        public float MinFps;
        /// <summary>How many steps the game can lower its level of detail by, up to 255.</summary>
        public uint LodSteps;
        public Transport Transport;
        /// <summary>Whether the console may show where the game's objects are.</summary>
        public bool HasLiveView;
        /// <summary>Trusts the system's certificate authorities, whatever hashes the credentials have.</summary>
        public bool TrustsSystemRoots;
        internal void* RawCredentials;
        public IntPtr Fetch;
        internal void* RawApiKey;
        internal void* RawGatewayUrl;
        internal void* RawCaPem;
        internal void* RawPinnedHashes;
        internal void* RawEmulatedLink;
        public IntPtr Log;
        internal void* RawUser;
        /// <summary>How many cores, besides the game's own, groups may run on. 0: all but one of the device's, up to four. -1: none.</summary>
        public int SpareCores;
    }

    /// <summary>A leg of a path that is a link.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct PathLink
    {
        /// <summary>The index of the point at which the link is taken. It leads to the next point.</summary>
        public uint Point;
        public uint Link;
    }

    /// <summary>An event. What it points to is good until that thread's next call that fills a struct. Its texts are never null.</summary>
    [StructLayout(LayoutKind.Sequential)]
    internal unsafe partial struct RawEvent
    {
        internal uint RawSize;
        public EventKind Kind;
        internal ulong RawGroup;
        public ObjectId Object;
        public ObjectId Other;
        public ulong Number;
        public Vec3 Point;
        public Vec3 Vector;
        public float Amount;
        public Placement Placement;
        internal void* RawText;
        internal void* RawSite;
        internal void* RawName;
        internal void* RawPoints;
        internal UIntPtr RawPointCount;
        /// <summary>Why a group has moved, or has no worker.</summary>
        public PlacementCause Cause;
        internal uint RawReserved;
        /// <summary>The indices of the colliders of <c>Object</c> and of <c>Other</c>. A body's own shape is 0.</summary>
        public uint Collider;
        public uint OtherCollider;
        public ulong Tag;
        internal void* RawLinks;
        internal UIntPtr RawLinkCount;
    }

    /// <summary>A force on every dynamic body in a region. Start from <c>FieldInit</c>.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Field
    {
        internal uint RawSize;
        public FieldKind Kind;
        public Vec3 Vector;
        /// <summary>In kilograms a cubic metre.</summary>
        public float Density;
        /// <summary>The share of its speed through the water that a body of the water's density loses in a second, roughly.</summary>
        public float Drag;
        public float Radius;
        /// <summary>Below zero, it repels.</summary>
        public float Acceleration;
        public Falloff Falloff;
        /// <summary>The corners of the box in which it acts. If both are zero, it acts everywhere.</summary>
        public Vec3 Min;
        public Vec3 Max;
        /// <summary>It acts on the bodies that have a collider on one of these layers.</summary>
        public uint Layers;
    }

    /// <summary>One function of a module, with its own instance. But for its name and module, all zeros is the default.</summary>
    [StructLayout(LayoutKind.Sequential)]
    internal unsafe partial struct RawComponentConfig
    {
        internal uint RawSize;
        /// <summary>The code of one that is fixed to the device never leaves it.</summary>
        public Side Side;
        internal ulong RawWasmModule;
        /// <summary>The most that it may do in a pass, at about one for each instruction, up to 500 million. 0: 50 million.</summary>
        public ulong Fuel;
        /// <summary>The most memory that it may have, up to 64 MiB. 0: 16 MiB.</summary>
        public uint MemoryBytes;
        /// <summary>A promise that what it writes follows from what it reads alone. Its memory is then neither moved nor saved.</summary>
        public bool IsStateless;
        internal void* RawName;
        internal void* RawFunction;
        internal void* RawReads;
        internal UIntPtr RawReadCount;
        internal void* RawWrites;
        internal UIntPtr RawWriteCount;
    }

    /// <summary>How a group or a world is streamed. All zeros is the default.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct StreamConfig
    {
        internal uint RawSize;
        public Updates Updates;
        /// <summary>For periodic updates, in seconds.</summary>
        public float Period;
        /// <summary>How far from its place an object may be shown. 0: 0.03.</summary>
        public float Tolerance;
        /// <summary>The most that state may take, from 64 up. 0: only the link limits it.</summary>
        public uint BudgetKbps;
        /// <summary>The point of interest, such as the camera.</summary>
        public Vec3 Focus;
        /// <summary>Beyond this the tolerance grows with distance. 0: there is no focus.</summary>
        public float FocusRadius;
    }

    /// <summary>How a group is doing. Times are in seconds, and the link's figures are 0 while it is in the game.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct GroupStatus
    {
        internal uint RawSize;
        public Placement Placement;
        /// <summary>On screen.</summary>
        public uint Objects;
        /// <summary>The objects that it has been told to keep to, if it is being shed.</summary>
        public uint Allowance;
        public bool IsShed;
        /// <summary>A hand-over is under way.</summary>
        public bool IsMoving;
        /// <summary>Its worker is a peer that is reached with no gateway between.</summary>
        public bool IsDirect;
        /// <summary>The recent share of packets that were lost, from 0 to 1.</summary>
        public float Loss;
        /// <summary>The simulated time on screen.</summary>
        public double Time;
        /// <summary>The CPU time of a step, where it runs.</summary>
        public double StepCost;
        /// <summary>How long a command takes to show, beyond the next frame.</summary>
        public double Lag;
        /// <summary>How long its objects have stood still for want of a worker's state, in all.</summary>
        public double Stalled;
        public double Rtt;
        public double Jitter;
        public ulong BytesSent;
        public ulong BytesReceived;
        internal void* RawSite;
        internal void* RawReason;
        /// <summary>The same, for code.</summary>
        public PlacementCause Cause;
        internal uint RawReserved;
    }

    /// <summary>What a joint does on one axis, in metres or radians. All zeros leaves it as the joint's kind has it.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct JointAxis
    {
        /// <summary>The least and the most that it may have, if it <c>IsLimited</c>.</summary>
        public float Min;
        public float Max;
        /// <summary>If it <c>HasMotor</c>, the force is <c>Stiffness</c> times the error in position, and <c>Damping</c> times that in velocity.</summary>
        public float TargetPosition;
        public float TargetVelocity;
        public float Stiffness;
        public float Damping;
        /// <summary>The most force that the motor gives. 0: any.</summary>
        public float MaxForce;
        /// <summary>Only for a generic joint.</summary>
        public bool IsLocked;
        public bool IsLimited;
        public bool HasMotor;
        /// <summary>The motor's <c>Stiffness</c> and <c>Damping</c> give an acceleration and not a force, and so suit any mass.</summary>
        public bool IsAccelerationBased;
    }

    /// <summary>Holds a frame on one body to a frame on another. Start from <c>JointInit</c>.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Joint
    {
        internal uint RawSize;
        public JointKind Kind;
        public ObjectId A;
        public ObjectId B;
        /// <summary>In that body's own space.</summary>
        public Pose FrameA;
        public Pose FrameB;
        /// <summary>It breaks above this, in newtons. 0: it does not.</summary>
        public float BreakForce;
        /// <summary>The same, in newton metres.</summary>
        public float BreakTorque;
        /// <summary>The axes of the first frame, along and about which the second moves.</summary>
        public JointAxis X;
        public JointAxis Y;
        public JointAxis Z;
        public JointAxis AngularX;
        public JointAxis AngularY;
        public JointAxis AngularZ;
        /// <summary>The widest angle between the X axes of its frames, in radians. 0: any.</summary>
        public float MaxSwing;
        /// <summary>Its two bodies collide with each other.</summary>
        public bool BodiesCollide;
        internal byte RawReservedByte;
        internal ushort RawReserved;
    }

    /// <summary>What counts as walkable.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct BakeSettings
    {
        internal uint RawSize;
        /// <summary>The precision of the mesh, from 0.05 to 4. 0: it follows the level's size.</summary>
        public float CellSize;
        /// <summary>The clear height that an agent needs.</summary>
        public float Headroom;
        public float StepHeight;
        public float MaxSlopeDegrees;
    }

    /// <summary>What a metre of one area costs.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct AreaCost
    {
        /// <summary>From 0 to 31.</summary>
        public uint Area;
        /// <summary>From 0.001 to 1,000,000.</summary>
        public float Cost;
    }

    /// <summary>A jump, a drop, a ladder or a lift. With all but its size and its ends at zero, it is open and leads one way.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct NavLink
    {
        internal uint RawSize;
        /// <summary>Each end is on walkable ground.</summary>
        public Vec3 From;
        public Vec3 To;
        /// <summary>Its area, by which a kind of agent can be charged more for it, or kept off it.</summary>
        public uint Area;
        /// <summary>For the game's own use.</summary>
        public ulong Tag;
        /// <summary>How many seconds it takes, if <c>HasSeconds</c>. Otherwise it takes as long as walking its length would.</summary>
        public double Seconds;
        /// <summary>What it costs, as so many metres of its area, if <c>HasCost</c>. Otherwise it costs its length.</summary>
        public float Cost;
        /// <summary>How far above the straight line an agent is half way along.</summary>
        public float ArcHeight;
        /// <summary>How many agents may be on it at once. 0 stands for 1.</summary>
        public uint Capacity;
        public bool IsTwoWay;
        public bool IsClosed;
        public bool HasCost;
        public bool HasSeconds;
    }

    /// <summary>Whom a query is for.</summary>
    [StructLayout(LayoutKind.Sequential)]
    internal unsafe partial struct RawNavOptions
    {
        internal uint RawSize;
        /// <summary>How far paths keep from walls, drops and forbidden areas.</summary>
        public float Radius;
        /// <summary>How far an end may be from walkable ground, or below 0 for the default.</summary>
        public float Snap;
        /// <summary>A bit for each area that may not be entered.</summary>
        public uint Forbidden;
        internal void* RawCosts;
        internal UIntPtr RawCostCount;
        internal void* RawLinks;
        internal UIntPtr RawLinkCount;
        /// <summary>A goal that cannot be reached gives the way to the nearest point that can.</summary>
        public bool AllowsPartial;
    }

    /// <summary>A path. What it points to is good until that thread's next call that fills a struct.</summary>
    [StructLayout(LayoutKind.Sequential)]
    internal unsafe partial struct RawPath
    {
        internal uint RawSize;
        /// <summary>The metres that it walks, each times its area's cost, and the costs of its links.</summary>
        public float Cost;
        internal void* RawPoints;
        internal UIntPtr RawPointCount;
        internal void* RawLinks;
        internal UIntPtr RawLinkCount;
        /// <summary>It ends short of the goal.</summary>
        public bool IsPartial;
    }

    /// <summary>One polygon of a navigation mesh. Seen from above it is a rectangle, with its corners anticlockwise from the least.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Surface
    {
        public Vec3 A;
        public Vec3 B;
        public Vec3 C;
        public Vec3 D;
        /// <summary>There is a path between any two surfaces that share this.</summary>
        public uint Region;
        /// <summary>The kind of ground, from 0 to 31.</summary>
        public uint Area;
    }

    /// <summary>One order. Its kind says which fields it has.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Order
    {
        internal uint RawSize;
        public OrderKind Kind;
        public ObjectId Object;
        public ulong JointId;
        public double Seconds;
        public Vec3 Vector;
        public Vec3 SecondVector;
        public Pose Pose;
        public BodyKind BodyKind;
        public uint Layers;
        public float MinImpulse;
        public bool HasPoint;
        public ulong FieldId;
    }

    /// <summary>One object's pose and velocities.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct ObjectMotion
    {
        public ObjectId Id;
        public Motion Motion;
        internal uint RawReserved;
    }

    /// <summary>A ray, or a shape that moves along one. Start from <c>CastInit</c>.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Cast
    {
        internal uint RawSize;
        /// <summary>It may be infinite.</summary>
        public float MaxDistance;
        internal ulong RawShape;
        /// <summary>A body that it passes through, or FOGLINE_NO_ID.</summary>
        public ObjectId Ignores;
        public Vec3 Origin;
        public Vec3 Direction;
        /// <summary>The shape's rotation.</summary>
        public Quat Rotation;
        /// <summary>It passes through colliders that are on none of these layers.</summary>
        public uint Layers;
        /// <summary>Sensors stop it too.</summary>
        public bool MeetsSensors;
        internal byte RawReservedByte;
        internal ushort RawReserved;
    }

    /// <summary>Where a ray or a shape first met a body.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Hit
    {
        internal uint RawSize;
        /// <summary>How far the ray or the shape went.</summary>
        public float Distance;
        public ObjectId Object;
        public Vec3 Point;
        /// <summary>Out of the surface.</summary>
        public Vec3 Normal;
        /// <summary>The index of the collider. A body's own shape is 0.</summary>
        public uint Collider;
        internal uint RawReserved;
    }

    /// <summary>What a game knows of its device. Zero in any field but <c>Size</c> gives no hint.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Hints
    {
        internal uint RawSize;
        public Device Device;
        public Network Network;
        /// <summary>The most that the game wants to receive. 0: no limit.</summary>
        public uint BandwidthCapKbps;
        public bool IsMetered;
        public bool IsOnBattery;
        public bool IsHot;
    }

    /// <summary>A session's connection to its gateway. Its texts are good until that thread's next call that fills a struct.</summary>
    [StructLayout(LayoutKind.Sequential)]
    internal unsafe partial struct RawConnection
    {
        internal uint RawSize;
        public Transport Transport;
        /// <summary>The round trip, in seconds.</summary>
        public double Rtt;
        internal void* RawSession;
        internal void* RawSite;
    }

    /// <summary>A shape, for a game that has to draw it or to build it in its own engine.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct ShapeInfo
    {
        internal uint RawSize;
        public ShapeKind Kind;
        /// <summary>Of a box.</summary>
        public Vec3 HalfExtents;
        /// <summary>Of a sphere, a capsule, a cylinder or a cone, or of a rounded shape's edges.</summary>
        public float Radius;
        /// <summary>Of a capsule, a cylinder or a cone.</summary>
        public float HalfHeight;
        /// <summary>Of a compound.</summary>
        public uint Parts;
    }

    /// <summary>How a group's contacts and joints are solved. Start from <c>PhysicsSolver</c>.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Solver
    {
        internal uint RawSize;
        /// <summary>The parts that a step is solved in, from 1 to 64. More make stacks and chains stiffer.</summary>
        public uint Substeps;
        /// <summary>The passes over every contact and joint in each substep, from 1 to 16.</summary>
        public uint Iterations;
        /// <summary>The stiffness of a contact between two moving bodies, as a natural frequency.</summary>
        public float ContactHz;
        /// <summary>How deep a contact may be before it is pushed apart, in metres.</summary>
        public float AllowedPenetration;
        /// <summary>How far apart two bodies are when their contact is found, in metres.</summary>
        public float ContactDistance;
    }

    /// <summary>Where to draw one object.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct ObjectPose
    {
        public ObjectId Id;
        public Pose Pose;
        internal uint RawReserved;
    }

    /// <summary>What a player is telling its avatar to do.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct Controls
    {
        internal uint RawSize;
        /// <summary>A share of the world's walking speed. With <c>WalkZ</c>, it is shortened to a length of 1.</summary>
        public float WalkX;
        public float WalkZ;
        /// <summary>The turn about Y, in radians. At 0 the avatar faces +Z.</summary>
        public float Yaw;
        public bool Jump;
    }

    /// <summary>Whose an object is.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct WorldObject
    {
        internal uint RawSize;
        /// <summary>It is a player's, and its pose is that of its centre.</summary>
        public bool IsAvatar;
        /// <summary>It is this player's avatar, or an object that this player may push and remove.</summary>
        public bool IsYours;
        public ulong Tag;
        /// <summary>No part of it is further than this from its origin.</summary>
        public double Reach;
    }

    /// <summary>How a player is doing. Times are in seconds.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct WorldStatus
    {
        internal uint RawSize;
        public uint Instance;
        /// <summary>FOGLINE_NO_ID until it has joined.</summary>
        public ObjectId Avatar;
        /// <summary>Where its shots start, once it has joined.</summary>
        public Vec3 Eye;
        /// <summary>It is in the world, and the world is not stalled.</summary>
        public bool IsLive;
        /// <summary>The world's, at which the others are shown.</summary>
        public double Time;
        public double Rtt;
        /// <summary>The newest input whose effect the world has sent back.</summary>
        public ulong ConfirmedInput;
        /// <summary>How often the world has put its avatar elsewhere than was predicted.</summary>
        public ulong Corrections;
        public ulong BytesSent;
        public ulong BytesReceived;
    }

    /// <summary>Those of a world's rules that a player's game has a use for. Times are in seconds.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public unsafe partial struct WorldRules
    {
        internal uint RawSize;
        public uint TickHz;
        public float InterestRadius;
        /// <summary>How long after it is given an input is applied. At 0, the avatar is predicted.</summary>
        public float LocalLag;
        public float WalkSpeed;
        /// <summary>0 if there are no shots.</summary>
        public float ShotRange;
        public float ShotInterval;
        /// <summary>How far from its avatar the player may place an object.</summary>
        public float Reach;
        /// <summary>The most speed that it may give an object of its own.</summary>
        public float ThrowSpeed;
    }

    internal static unsafe partial class Native
    {
        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_agent_init(void* @agent);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_spawn(ulong @group, void* @agent, void* @object);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_add_marker(ulong @group, void* @position, float @radius, ulong @tag, void* @object);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_remove(ulong @group, ObjectId @object);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_set_goal(ulong @group, ObjectId @agent, void* @goal);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_goal(ulong @group, ObjectId @agent, void* @goal);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_tag(ulong @group, ObjectId @object, void* @tag);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_set_speed(ulong @group, ObjectId @agent, float @speed, float @acceleration);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_teleport(ulong @group, ObjectId @object, void* @position);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_move_marker(ulong @group, ObjectId @marker, void* @position, double @within);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_add_box(ulong @group, void* @centre, void* @size, float @yaw, void* @obstacle);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_add_cylinder(ulong @group, void* @centre, float @radius, float @height, void* @obstacle);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_move_box(ulong @group, ulong @obstacle, void* @centre, void* @size, float @yaw);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_move_cylinder(ulong @group, ulong @obstacle, void* @centre, float @radius, float @height);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_avoid_bodies(ulong @group, ulong @physics, uint @layers);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_remove_obstacle(ulong @group, ulong @obstacle);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_request_path(ulong @group, void* @from, void* @to, float @radius, void* @request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_navmesh(ulong @group, void* @navmesh);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_body_init(void* @body, ulong @shape);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_mass_properties(ulong @group, ObjectId @object, void* @properties);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_character_init(void* @character, float @radius, float @height);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_move_character(ulong @group, void* @character, void* @displacement, double @elapsed, void* @collisions, UIntPtr @capacity, void* @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_collider_init(void* @collider, ulong @shape);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_body_collider(ulong @view, uint @index, void* @collider);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_add_components(ulong @session, void* @name, void* @config, ulong @graph, void* @group);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_components_send(ulong @group, void* @input, void* @data, UIntPtr @bytes);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_components_set(ulong @group, void* @value, void* @data, UIntPtr @bytes);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_components_is_ready(ulong @group);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_components_begin(ulong @group, void* @pass);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_components_next_output(ulong @group, void* @pass);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_components_read(ulong @group, void* @output, void* @data, UIntPtr @capacity, void* @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_components_place(ulong @group, void* @component, Side @side);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_components_status(ulong @group, void* @component, void* @status);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_config_init(void* @config);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_next_event(ulong @source, void* @event);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_field_init(void* @field, FieldKind @kind);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_add_field(ulong @group, void* @field, void* @field_id);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_set_field(ulong @group, ulong @field_id, void* @field);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_remove_field(ulong @group, ulong @field_id);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_field(ulong @group, ulong @field_id, void* @field);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_module_new(void* @wasm, UIntPtr @bytes, void* @wasm_module);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_graph_new(void* @graph);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_graph_add_input(ulong @graph, void* @name);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_graph_add_value(ulong @graph, void* @name, void* @data, UIntPtr @bytes);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_graph_add_component(ulong @graph, void* @component);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_graph_add_output(ulong @graph, void* @name);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_graph_set_latency_limit(ulong @graph, double @seconds);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_add_physics(ulong @session, void* @name, void* @config, void* @group);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_add_ai(ulong @session, void* @name, void* @config, ulong @navmesh, void* @group);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_add_graphics(ulong @session, void* @name, void* @config, void* @group);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_graphics_set_objects(ulong @group, uint @objects);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_group_pin(ulong @group, Pin @pin);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_group_expect_load(ulong @group, uint @awake, double @within);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_group_set_time_scale(ulong @group, float @scale);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_group_spend(ulong @group, double @cpu, double @gpu);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_group_is_confirmed(ulong @group, ObjectId @object);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_set_stream(ulong @group_or_world, void* @stream);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_group_status(ulong @group, void* @status);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_release(ulong @handle);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_joint_init(void* @joint, ObjectId @a, ObjectId @b);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_level_new(void* @vertices, UIntPtr @vertex_count, void* @indices, UIntPtr @index_count, void* @level);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_level_from_heights(void* @heights, UIntPtr @count, UIntPtr @columns, float @width, float @depth, void* @level);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_level_read(void* @file, UIntPtr @bytes, void* @level);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_level_hash(ulong @level, void* @hash);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_link_gap(ulong @session, double @time, void* @seconds);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_link_cpu(ulong @session, void* @seconds);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_builder_new(void* @settings, void* @builder);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_builder_set_material_area(ulong @builder, void* @material, uint @area);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_builder_add_file(ulong @builder, void* @file, UIntPtr @bytes, void* @piece);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_builder_add_level(ulong @builder, ulong @level, void* @pose, uint @area, void* @piece);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_builder_mark_box(ulong @builder, void* @centre, void* @size, float @yaw, uint @area, void* @piece);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_builder_mark_cylinder(ulong @builder, void* @centre, float @radius, float @height, uint @area, void* @piece);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_builder_mark_prism(ulong @builder, void* @corners, UIntPtr @count, float @bottom, float @top, uint @area, void* @piece);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_builder_remove(ulong @builder, ulong @piece);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_builder_bake(ulong @builder, void* @navmesh);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_navmesh_query(ulong @navmesh, void* @options, void* @query);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_query_path(ulong @query, void* @from, void* @to, void* @path);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_query_cast_ray(ulong @query, void* @from, void* @to, void* @end, void* @normal);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_query_random_point(ulong @query, void* @from, float @distance, ulong @seed, void* @point);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_nav_query_area(ulong @query, void* @point, void* @area);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_bake_settings_init(void* @settings);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_navmesh_bake(ulong @level, void* @settings, void* @navmesh);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_navmesh_read(void* @file, UIntPtr @bytes, void* @settings, void* @navmesh);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_navmesh_from_bytes(void* @baked, UIntPtr @bytes, void* @navmesh);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_navmesh_to_bytes(ulong @navmesh, void* @baked, UIntPtr @capacity, void* @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_navmesh_hash(ulong @navmesh, void* @hash);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_navmesh_prepare(ulong @navmesh, float @radius);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_navmesh_nearest(ulong @navmesh, void* @point, float @radius, void* @nearest);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_navmesh_path(ulong @navmesh, void* @from, void* @to, float @radius, float @snap, void* @points, UIntPtr @capacity, void* @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_navmesh_surfaces(ulong @navmesh, float @radius, void* @surfaces, UIntPtr @capacity, void* @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_next_order(ulong @group, void* @order, void* @body, void* @joint);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_report_motions(ulong @group, void* @motions, UIntPtr @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_report_touch(ulong @group, ObjectId @object, byte @collider, ObjectId @other, byte @other_collider, byte @is_sensor, byte @is_touching);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_set_reports_stale(ulong @group, byte @is_stale);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_is_simulated_elsewhere(ulong @group);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_motion_wake(void* @motion);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern void* fogline_last_error();

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Cause fogline_last_cause();

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern void* fogline_version();

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_spawn(ulong @group, void* @body, void* @object);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_spawn_with(ulong @group, void* @body, void* @colliders, UIntPtr @count, void* @object);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_set_body(ulong @group, ObjectId @object, void* @body, void* @colliders, UIntPtr @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_remove(ulong @group, ObjectId @object);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_impulse(ulong @group, ObjectId @object, void* @impulse, void* @point);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_angular_impulse(ulong @group, ObjectId @object, void* @impulse);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_set_force(ulong @group, ObjectId @object, void* @force, void* @torque);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_radial_impulse(ulong @group, void* @centre, float @radius, float @impulse);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_set_velocity(ulong @group, ObjectId @object, void* @linear, void* @angular);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_teleport(ulong @group, ObjectId @object, void* @pose);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_move_kinematic(ulong @group, ObjectId @object, void* @pose, double @within);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_set_kind(ulong @group, ObjectId @object, BodyKind @kind);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_set_controlled(ulong @group, ObjectId @object, byte @is_controlled);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_is_controlled(ulong @group, ObjectId @object);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_is_near(ulong @group, ObjectId @object);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_join(ulong @group, void* @joint, void* @joint_id);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_set_joint(ulong @group, ulong @joint_id, void* @joint);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_unjoin(ulong @group, ulong @joint_id);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_joint(ulong @group, ulong @joint_id, void* @joint);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_set_gravity(ulong @group, void* @gravity);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_report_contacts(ulong @group, uint @layers, float @min_impulse);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_cast_init(void* @cast, void* @origin, void* @direction);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_cast(ulong @view, void* @cast, void* @hit);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_cast_ray(ulong @view, void* @origin, void* @direction, float @max_distance, uint @layers, void* @hit);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_overlap(ulong @group, ulong @shape, void* @pose, uint @layers, void* @objects, UIntPtr @capacity, void* @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_set_navmesh(ulong @group, ulong @navmesh);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_set_costs(ulong @group, uint @kind, void* @costs, UIntPtr @count, uint @forbidden);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_set_routing(ulong @group, ObjectId @agent, uint @kind, byte @allows_partial);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_add_link(ulong @group, void* @link, void* @number);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_set_link_open(ulong @group, uint @link, byte @is_open);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_remove_link(ulong @group, uint @link);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_request_path_with(ulong @group, void* @from, void* @to, float @radius, uint @kind, byte @allows_partial, void* @request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_ai_query(ulong @group, float @radius, uint @kind, byte @allows_partial, void* @query);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_save(ulong @group, void* @bytes, void* @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_load_physics(ulong @session, void* @name, void* @config, void* @bytes, UIntPtr @count, void* @group);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_start(void* @config, void* @session);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_frame(ulong @session, double @elapsed, double @busy);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_renew(ulong @session, void* @json);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_set_target_fps(ulong @session, float @target_fps);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_set_gpu_percent(ulong @session, float @percent);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_set_hints(ulong @session, void* @hints);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_set_suspended(ulong @session, byte @is_suspended);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_help_others(ulong @session, float @cpu_budget, void* @listen, byte @is_dedicated);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_lod(ulong @session, void* @steps);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_connection(ulong @session, void* @connection);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_box(void* @size, void* @shape);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_sphere(float @radius, void* @shape);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_capsule(float @half_height, float @radius, void* @shape);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_cylinder(float @half_height, float @radius, void* @shape);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_cone(float @half_height, float @radius, void* @shape);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_rounded(ulong @inner, float @radius, void* @shape);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_hull(void* @points, UIntPtr @count, void* @shape);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_compound(void* @parts, void* @poses, UIntPtr @count, void* @shape);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_info(ulong @shape, void* @info);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_points(ulong @shape, void* @points, UIntPtr @capacity, void* @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_part(ulong @shape, uint @index, void* @pose, void* @part);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_keep(ulong @shape, void* @kept);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_shape_equals(ulong @shape, ulong @other);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_solver(ulong @group, void* @solver);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_physics_set_solver(ulong @group, void* @solver);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_poses(ulong @view, void* @poses, UIntPtr @capacity, void* @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_motions(ulong @view, void* @motions, UIntPtr @capacity, void* @count);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_motion(ulong @view, ObjectId @object, void* @motion);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_body(ulong @view, ObjectId @object, void* @body);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_group_pass(ulong @group, void* @pass);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_watch(ulong @session, void* @pass, void* @watch);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_watch_with_bodies(ulong @session, void* @pass, void* @watch);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_watch_is_live(ulong @watch);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_session_join_world(ulong @session, void* @world_id, void* @world);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_world_provide_level(ulong @world, ulong @level);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_world_steer(ulong @world, void* @controls, void* @input);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_world_shoot(ulong @world, void* @direction, void* @action);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_world_place(ulong @world, uint @prop, void* @position, void* @velocity, void* @action);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_world_push(ulong @world, ObjectId @object, void* @impulse, void* @action);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_world_remove(ulong @world, ObjectId @object, void* @action);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_world_object(ulong @world, ObjectId @object, void* @info);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_world_status(ulong @world, void* @status);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        internal static extern Result fogline_world_rules(ulong @world, void* @rules);
    }
}
