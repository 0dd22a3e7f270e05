/// <summary>Colliders, motors, fields, touches, casts, a character, and a save of all that.</summary>
internal static class Yard
{
    public static void Run()
    {
        using var session = new Session(new SessionConfig());
        var group = session.AddPhysics("yard");
        using Shape terrain = Shape.Heightfield([0, 0, 0, 0, 0, 0], 3, 40, 40), barrel = Shape.Cylinder(0.5f, 0.4f), cone = Shape.Cone(1, 1);
        using var soft = barrel.Rounded(0.1f);
        That(soft.Info is { Kind: ShapeKind.Rounded, Parts: 1 } && cone.Info is { Kind: ShapeKind.Cone, Radius: 1 });
        Fails(Result.BadFile, "ragged", () => Shape.Heightfield([0, 0, 0, 0, 0], 3, 1, 1));
        var ground = group.Spawn(Body.Of(terrain, Pose.At(0, 0, 0)) with { Kind = BodyKind.Static });
        group.Solver = group.Solver with { Substeps = 6 };

        var feeler = Collider.Of(cone, Pose.At(0, -1, 0)) with { IsSensor = true };
        var body = Body.Of(soft, Pose.At(0, 4, 0)) with { Density = 100, LockedAxes = (uint)Axis.Angular, ForceThreshold = 1 };
        var load = group.Spawn(body, [feeler]);
        That(group.BodyOf(load) is { ExtraColliders: 1, GravityScale: 1 } && group.ColliderOfLastBody(1) is { IsSensor: true, Offset.Position.Y: -1 });
        That(group.ColliderOfLastBody(2) == null && group.MassPropertiesOf(load)?.Mass is > 50 and < 51);
        That(Await([session], group, EventKind.TouchBegan) is { Number: 1, Collider: 0, OtherCollider: 1 } touch && touch.Other == load);
        That(Await([session], group, EventKind.ContactForce) is { Vector.Y: > 1 } force && force.Object == ground);
        group.SetBody(load, body with { IgnoresGravity = true, ForceThreshold = 0 });
        Await([session], group, EventKind.TouchEnded);
        group.SetForce(load, new Vec3(0, 500, 0));
        Until([session], () => group.MotionOf(load)?.Pose.Position.Y > 3);
        group.Remove(load);

        var raft = group.Spawn(Body.Of(barrel, Pose.At(9, 1, 0)) with { Density = 500 });
        var water = Field.Of(FieldKind.Water) with { Min = new Vec3(5, 0, -5), Max = new Vec3(15, 2, 5) };
        var pool = group.AddField(water);
        group.SetField(pool, water with { Drag = 4 });
        group.AngularImpulse(raft, new Vec3(0, 1, 0));
        Until([session], () => group.MotionOf(raft)?.Pose.Position.Y > 1.9f);

        var wheel = group.Spawn(Body.Of(barrel, Pose.At(0, 5, 0)));
        var axle = Joint.Between(ground, wheel) with { Kind = JointKind.Hinge, FrameA = Pose.At(0, 5, 0) };
        var joint = group.Join(axle);
        group.SetJoint(joint, axle with { AngularX = new JointAxis { HasMotor = true, TargetVelocity = 2, Damping = 50 } });
        Until([session], () => group.MotionOf(wheel)?.AngularVelocity.X > 1.9f);
        Fails(Result.Refused, "wrong order", () => group.SetJoint(joint, axle with { AngularX = new JointAxis { IsLimited = true, Min = 1 } }));

        var cast = Cast.Along(new Vec3(-9, 9, 0), new Vec3(0, -1, 0)) with { Shape = barrel };
        That(group.Cast(cast) is { Distance: > 8.49f and < 8.51f } && group.Cast(cast with { Ignores = ground }) == null);
        var character = Character.At(new Vec3(-9, 2, 0), 0.4f, 1.8f);
        That(group.MoveCharacter(ref character, new Vec3(1, -3, 0), 0.1) is [{ Normal.Y: > 0.99f }] && character.IsGrounded);
        That(Near(character.Position, new Vec3(-8, 0.9f, 0)));

        var saved = group.Save();
        var loaded = session.LoadPhysics("loaded", saved);
        That(loaded.Solver.Substeps == 6 && loaded.FieldOf(pool)?.Drag == 4 && loaded.JointOf(joint)?.AngularX.TargetVelocity == 2);
        loaded.RemoveField(pool);
        Fails(Result.Refused, "", () => loaded.RemoveField(pool), Cause.UnknownField);
        Fails(Result.BadFile, "cut short", () => session.LoadPhysics("short", saved.AsSpan(0, 99)));
    }
}
