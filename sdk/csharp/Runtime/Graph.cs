using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.InteropServices;

namespace Fogline
{
    /// <summary>WebAssembly that has been checked and compiled.</summary>
    public sealed unsafe class Module : IDisposable
    {
        internal readonly ulong Raw;

        /// <summary>Takes the contents of a .wasm file, of up to 4 MiB. This takes a tenth of a second or more, so do it while loading.</summary>
        public Module(ReadOnlySpan<byte> wasm)
        {
            ulong made;
            fixed (byte* bytes = wasm) Native.fogline_module_new(bytes, Native.Count(wasm), &made).Check();
            Raw = made;
        }

        /// <summary>It lasts for as long as any group runs it.</summary>
        public void Dispose() => Native.fogline_release(Raw);
    }

    /// <summary>One function of a module, with its own instance.</summary>
    public sealed unsafe class ComponentConfig
    {
        /// <summary>The export that each pass calls. Null: the one that has the component's name.</summary>
        public string? Function;

        /// <summary>The names of what it reads and writes. The guest gives each by its place in its list, from 0.</summary>
        public string[] Reads = Array.Empty<string>(), Writes = Array.Empty<string>();

        /// <summary>The code of one that is fixed to the device never leaves it.</summary>
        public Side Side;

        /// <summary>A promise that what it writes follows from what it reads alone. Its memory is then neither moved nor saved.</summary>
        public bool IsStateless;

        /// <summary>The most memory that it may have, up to 64 MiB. 0: 16 MiB.</summary>
        public uint MemoryBytes;

        /// <summary>The most that it may do in a pass, at about one for each instruction, up to 500 million. 0: 50 million.</summary>
        public ulong Fuel;

        private readonly string name;
        private readonly Module module;

        public ComponentConfig(string name, Module module) =>
            (this.name, this.module) = (name, module ?? throw new ArgumentNullException(nameof(module)));

        internal ComponentConfig Copy()
        {
            var copy = (ComponentConfig)MemberwiseClone();
            (copy.Reads, copy.Writes) = (Reads?.ToArray() ?? Array.Empty<string>(), Writes?.ToArray() ?? Array.Empty<string>());
            return copy;
        }

        internal void AddTo(ulong graph)
        {
            var names = Reads.Concat(Writes).Select(each => Native.Bytes(each)).ToArray();
            var pins = Array.ConvertAll(names, bytes => GCHandle.Alloc(bytes, GCHandleType.Pinned));
            var raw = new RawComponentConfig { RawSize = (uint)sizeof(RawComponentConfig), RawWasmModule = module.Raw, Side = Side };
            (raw.IsStateless, raw.MemoryBytes, raw.Fuel) = (IsStateless, MemoryBytes, Fuel);
            (raw.RawReadCount, raw.RawWriteCount) = (Native.Count(Reads), Native.Count(Writes));
            try
            {
                fixed (IntPtr* list = Array.ConvertAll(pins, pin => pin.AddrOfPinnedObject()))
                fixed (byte* own = Native.Bytes(name), function = Native.Bytes(Function))
                {
                    raw.RawName = own;
                    raw.RawFunction = function;
                    raw.RawReads = list;
                    raw.RawWrites = list + Reads.Length;
                    Native.fogline_graph_add_component(graph, &raw).Check();
                }
            }
            finally
            {
                foreach (var pin in pins) pin.Free();
            }
        }
    }

    /// <summary>
    /// Components in the order of a pass, and the context that they share. Each read gives the latest write before it. It is
    /// checked by <see cref="Session.AddComponents"/>, so keep its modules until then.
    /// </summary>
    public sealed unsafe class Graph
    {
        private readonly List<Action<ulong>> parts = new List<Action<ulong>>();

        /// <summary>Declares a queue. A pass reads all that the game has sent to it since the last one began, end to end.</summary>
        public Graph Input(string name) => With(graph =>
        {
            fixed (byte* text = Native.Bytes(name)) Native.fogline_graph_add_input(graph, text).Check();
        });

        /// <summary>
        /// Declares a value that stands until the game sets it. If a component writes it, this is only what the first pass starts
        /// with, and each later pass starts with what the one before left. The game cannot set such a one.
        /// </summary>
        public Graph Value(string name, ReadOnlySpan<byte> initial)
        {
            var copy = initial.ToArray();
            return With(graph =>
            {
                fixed (byte* text = Native.Bytes(name), data = copy) Native.fogline_graph_add_value(graph, text, data, Native.Count(copy)).Check();
            });
        }

        /// <summary>The same with the bytes of a number or a struct.</summary>
        public Graph Value<T>(string name, T initial) where T : unmanaged => Value(name, new ReadOnlySpan<byte>(&initial, sizeof(T)));

        /// <summary>Adds the next component, as it is now.</summary>
        public Graph Then(ComponentConfig component) => With((component ?? throw new ArgumentNullException(nameof(component))).Copy().AddTo);

        /// <summary>Has the game given this, as each pass leaves it.</summary>
        public Graph Output(string name) => With(graph =>
        {
            fixed (byte* text = Native.Bytes(name)) Native.fogline_graph_add_output(graph, text).Check();
        });

        /// <summary>The most seconds from the beginning of a pass to its output, that a placement may be expected to take. By default, 0.1.</summary>
        public Graph LatencyLimit(double seconds) => With(graph => Native.fogline_graph_set_latency_limit(graph, seconds).Check());

        internal void Declare(ulong graph) => parts.ForEach(part => part(graph));

        private Graph With(Action<ulong> part)
        {
            parts.Add(part);
            return this;
        }
    }
}
