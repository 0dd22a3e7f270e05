/// <summary>Two sessions share a world, and one watches a group of the other's.</summary>
internal static class Together
{
    public static void Run(string url, string key, string id)
    {
        using Session one = new(new SessionConfig { GatewayUrl = url, ApiKey = key });
        using Session two = new(new SessionConfig { GatewayUrl = url, ApiKey = key, Transport = Transport.WebSocket });
        Session[] both = [one, two];
        World mine = one.JoinWorld(id), theirs = two.JoinWorld(id);
        var (me, them) = (Await(both, mine, EventKind.Joined).Object, Await(both, theirs, EventKind.Joined).Object);
        theirs.Steer(new Controls { WalkX = 1 });
        Until(both, () => mine.MotionOf(them)?.Pose.Position.X > 4);
        var input = theirs.Steer(default);
        Until(both, () => theirs.Status.ConfirmedInput > input + 30);
        That(mine.Status.Avatar == me && mine.Rules?.WalkSpeed > 0 && mine.About(them) is { IsAvatar: true, IsYours: false });
        var (eye, at) = (mine.Status.Eye, mine.MotionOf(them)!.Value.Pose.Position);
        var aim = new Vec3(at.X - eye.X, at.Y - eye.Y, at.Z - eye.Z);
        var shot = mine.Shoot(aim);
        That(mine.CastRay(eye, aim)?.Object == them && Await(both, mine, EventKind.Done) is var done && done.Number == shot && done.Object == them);
        mine.Place(0, new Vec3(eye.X, 1, eye.Z + 1));
        var ball = Await(both, mine, EventKind.Done).Object;
        Until(both, () => theirs.BodyOf(ball)?.Shape.Info.Kind == ShapeKind.Sphere);
        mine.Push(ball, new Vec3(0, 1, 0));
        Await(both, mine, EventKind.Done);
        mine.Remove(ball);
        That(Await(both, theirs, EventKind.Left).Object == ball);

        using var shape = Shape.Sphere(1);
        var group = one.AddPhysics("match", new GroupConfig { IsWatchable = true });
        var falling = group.Spawn(Body.Of(shape, Pose.At(0, 0, 0)));
        var watch = two.Watch(group.Pass()!);
        Until(both, () => watch.IsLive && watch.MotionOf(falling)?.Pose.Position.Y < -1);
    }
}
