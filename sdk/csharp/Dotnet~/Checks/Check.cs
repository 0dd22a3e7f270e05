using System.Diagnostics;
using System.Runtime.CompilerServices;

internal static class Check
{
    public static void That(bool holds, [CallerArgumentExpression(nameof(holds))] string what = "")
    {
        if (!holds) throw new InvalidOperationException($"it is not so that {what}");
    }

    public static void Fails(Result result, string words, Action call, Cause cause = Cause.Other)
    {
        try
        {
            call();
        }
        catch (FoglineException error) when (error.Result == result && error.Cause == cause && error.Message.Contains(words))
        {
            return;
        }
        throw new InvalidOperationException($"there was no {result} about {words}");
    }

    public static bool Near(Vec3 a, Vec3 b, float within = 0.05f) => MathF.Abs(a.X - b.X) + MathF.Abs(a.Y - b.Y) + MathF.Abs(a.Z - b.Z) < within;

    /// <summary>Runs frames in real time.</summary>
    public static void Until(Session[] sessions, Func<bool> done, [CallerArgumentExpression(nameof(done))] string what = "")
    {
        var (clock, last) = (Stopwatch.StartNew(), 0.0);
        while (!done())
        {
            That(last < 60, what);
            Thread.Sleep(15);
            var now = clock.Elapsed.TotalSeconds;
            foreach (var session in sessions) session.Frame(now - last);
            last = now;
        }
    }

    /// <summary>Passes over the events before it.</summary>
    public static Event Await(Session[] sessions, Source source, EventKind kind)
    {
        Event next = default;
        Until(sessions, () =>
        {
            while (source.NextEvent(out next))
            {
                if (next.Kind == kind) return true;
            }
            return false;
        }, $"{kind} comes");
        return next;
    }
}
