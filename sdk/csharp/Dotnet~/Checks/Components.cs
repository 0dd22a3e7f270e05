/// <summary>Component groups, with the module of sdk/c/tests/rules.wat.</summary>
internal static class Components
{
    /// <summary>Keeps a score on a worker, says so, and loses no point when that worker is killed.</summary>
    public static void Run(string url, string key)
    {
        using var session = new Session(new SessionConfig { GatewayUrl = url, ApiKey = key, EmulatedLink = new() { Rtt = 0.02f } });
        ComponentGroup rules;
        using (var module = Rules())
        {
            rules = session.AddComponents("rules", new Graph()
                .Input("points")
                .Value("factor", 2u)
                .Then(new("score", module) { Reads = ["points", "factor"], Writes = ["total"], Side = Side.Worker })
                .Then(new("show", module) { Function = "copy", Reads = ["total"], Writes = ["shown"], IsStateless = true })
                .Output("total")
                .Output("shown")
                .LatencyLimit(1));
        }
        var (totals, factor, heard) = (new ulong[20_000], 2u, 0ul);
        void Passes(ulong count)
        {
            for (var (end, frame) = (heard + count, 0u); heard < end; frame++)
            {
                That(frame < 4_000);
                if (rules.IsReady)
                {
                    rules.Send("points", frame);
                    var begun = rules.Begin()!.Value;
                    totals[begun] = totals[begun - 1] + factor * frame;
                }
                Thread.Sleep(15);
                session.Frame(0.016);
                while (rules.NextOutput(out var pass))
                {
                    That(pass == ++heard && rules.Output<ulong>("total")[0] == totals[pass] && rules.Output<ulong>("shown")[0] == totals[pass]);
                }
                That(rules.StatusOf("show").Side != Side.Auto);
            }
        }
        rules.Place("show", Side.Worker);
        while (rules.StatusOf("show").Side != Side.Worker) Passes(5);
        Passes(5);
        var before = GC.GetAllocatedBytesForCurrentThread();
        Passes(60);
        var allocated = GC.GetAllocatedBytesForCurrentThread() - before;
        That(allocated == 0, $"the frames allocated nothing, but {allocated} bytes");
        rules.Set("factor", factor = 5);
        do Passes(20);
        while (rules.StatusOf("score").Side != Side.Worker);
        That(rules.StatusOf("score").Cost > 0 && session.LinkCpu > 0);
        Console.WriteLine("offloaded");

        while (rules.StatusOf("score").Side != Side.Device) Passes(5);
        Passes(20);
    }

    public static void Offline()
    {
        Fails(Result.BadFile, "module", () => _ = new Module("not wasm"u8));
        using var session = new Session(new SessionConfig());
        using var module = Rules();
        var copy = new ComponentConfig("copy", module) { Reads = ["größe"], Writes = ["out"] };
        var graph = new Graph().Then(copy).Output("out");
        copy.Writes[0] = "changed too late";
        Fails(Result.BadArgument, "nothing writes", () => session.AddComponents("copier", graph));
        var copier = session.AddComponents("copier", graph.Input("größe"));
        That(copier.Output<byte>("out").IsEmpty && !copier.NextOutput(out _));
        copier.Send("größe", new Vec3(1, 2, 3));
        copier.Send("größe", new byte[12]);
        That(copier.Begin() == 1);
        session.Frame(0.016);
        Span<float> two = stackalloc float[2];
        That(copier.NextOutput(out _) && copier.Output<Vec3>("out") is [{ Z: 3 }, { Z: 0 }] && copier.Copy("out", two) == 6 && two[1] == 2);
        Fails(Result.BadArgument, "24 bytes", () => copier.Output<Quat>("out"));
        Fails(Result.Refused, "no output called", () => copier.Output<byte>(new string('x', 500)));
        Fails(Result.BadArgument, "zero", () => copier.Send("größe\0", 1));
        Fails(Result.NullPointer, "input is null", () => copier.Send(null!, 1));

        // The runtime has signal handlers of its own, which a trap must leave working.
        var stray = session.AddComponents("lost", new Graph().Then(new("stray", module)));
        stray.Begin();
        session.Frame(0.016);
        Fails(Result.Stopped, "out of bounds", () => stray.Begin());
        Fails(Result.Stopped, "out of bounds", () => _ = stray.IsReady);
        stray.Dispose();
        That(Await([session], session, EventKind.GroupFailed) is { Group: null, Name: "lost" } failure && failure.Text.Contains("\"stray\" failed in pass 1"));
        That(Task.Run(() => ((int[])null!)[0]).ContinueWith(task => task.Exception?.InnerException).Result is NullReferenceException);
    }

    private static Module Rules() => new(File.ReadAllBytes("rules.wasm"));
}
