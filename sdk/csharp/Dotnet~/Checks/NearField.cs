/// <summary>A player who pushes a crate, in a group on a spare core.</summary>
internal static class NearField
{
    public static void Run()
    {
        using var session = new Session(new SessionConfig { SpareCores = 1 });
        var group = session.AddPhysics("yard", new GroupConfig { Pin = Pin.Thread });
        using Shape floor = Shape.Box(100, 1, 100), box = Shape.Box(1, 1, 1);
        var ground = group.Spawn(Body.Of(floor, Pose.At(0, -0.5f, 0)) with { Kind = BodyKind.Static });
        var player = group.Spawn(Body.Of(box, Pose.At(0, 0.5f, 0)) with { Mass = 80 });
        var near = group.Spawn(Body.Of(box, Pose.At(1.5f, 0.5f, 0)));
        var far = group.Spawn(Body.Of(box, Pose.At(-30, 0.5f, 0)));
        group.ExpectLoad(3, 1);
        group.SetControlled(player);
        Fails(Result.Refused, "static", () => group.SetControlled(ground));
        Until([session], () => group.Status.Placement == Placement.Thread && group.IsNear(near));
        That(group.IsControlled(player) && !group.IsControlled(near) && !group.IsNear(far));
        group.SetVelocity(player, new Vec3(6, 0, 0), new Vec3(0, 0, 0));
        Until([session], () => group.MotionOf(near)?.Pose.Position.X > 2);
    }
}
