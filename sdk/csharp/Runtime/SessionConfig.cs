using System;

namespace Fogline
{
    /// <summary>How to start a session. Give at most one of <see cref="Credentials"/>, <see cref="Fetch"/> and <see cref="ApiKey"/>.</summary>
    public sealed class SessionConfig
    {
        /// <summary>The frame rate to keep, from 1 to 1,000. For a dedicated server, its tick rate.</summary>
        public float TargetFps = 60;

        /// <summary>The game needs help under this. 0: nine tenths of its target.</summary>
        public float MinFps;

        /// <summary>How many steps the game can lower its level of detail by.</summary>
        public byte LodSteps;

        /// <summary>How many cores, besides the game's own, groups may run on. Null: all but one of the device's, up to four.</summary>
        public ushort? SpareCores;

        public Transport Transport;

        /// <summary>Whether the console may show where the game's objects are. Null leaves it to the library.</summary>
        public bool? HasLiveView;

        /// <summary>The answer of POST /v1/sessions, as JSON.</summary>
        public string? Credentials;

        /// <summary>
        /// Asks the game's backend for that answer, given the id of the session to renew or an empty text. It runs on another
        /// thread, where it may block. If it throws, it is tried again later.
        /// </summary>
        public Func<string, string>? Fetch;

        /// <summary>With <see cref="GatewayUrl"/>, for dedicated servers and development. Never ship one to players.</summary>
        public string? ApiKey;

        public string? GatewayUrl;

        /// <summary>Trusts the system's authorities, whatever hashes the credentials have.</summary>
        public bool TrustsSystemRoots;

        /// <summary>Trusts only the authorities in this PEM text.</summary>
        public string? CaPem;

        /// <summary>Trusts only the certificates with these SHA-256 hashes, in hex, with commas between.</summary>
        public string? PinnedHashes;

        /// <summary>A bad network to try the game on.</summary>
        public EmulatedLink? EmulatedLink;

        /// <summary>Mahimahi traces for that link: the milliseconds at which 1,500 bytes may cross towards the game, and from it.</summary>
        public uint[] DownTrace = Array.Empty<uint>(), UpTrace = Array.Empty<uint>();

        /// <summary>In their place, a log for that link to follow, with one entry for each second.</summary>
        public Ping[] Pings = Array.Empty<Ping>();

        /// <summary>Takes each line of the log, inside <see cref="Session.Frame"/>, which throws whatever this throws.</summary>
        public Action<LogLevel, string>? Log;
    }
}
