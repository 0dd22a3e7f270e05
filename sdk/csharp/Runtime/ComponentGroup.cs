using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

namespace Fogline
{
    /// <summary>A graph of components, which the game runs in passes. Their outputs come in order, and are the same wherever each runs.</summary>
    public sealed unsafe class ComponentGroup : Group
    {
        /// <summary>The longest name, with its zero.</summary>
        private const int NameBytes = 65;

        private readonly Dictionary<string, byte[]> outputs = new Dictionary<string, byte[]>();

        internal ComponentGroup(Session session, string name, ulong raw) : base(session, name, raw) { }

        /// <summary>Whether <see cref="Begin"/> would begin a pass. Like that, it throws once a component has failed.</summary>
        public bool IsReady => Native.fogline_components_is_ready(Raw).Check();

        /// <summary>Adds bytes to an input, for the next pass that begins. Up to 4 MiB can wait.</summary>
        public void Send(string input, ReadOnlySpan<byte> bytes)
        {
            fixed (byte* name = Native.Bytes(input, stackalloc byte[NameBytes]), data = bytes)
            {
                Native.fogline_components_send(Raw, name, data, Native.Count(bytes)).Check();
            }
        }

        /// <summary>The same with the bytes of a number or a struct.</summary>
        public void Send<T>(string input, T item) where T : unmanaged => Send(input, new ReadOnlySpan<byte>(&item, sizeof(T)));

        /// <summary>Replaces a value, of up to 4 MiB, from the next pass on. It crosses the network only when it has changed.</summary>
        public void Set(string value, ReadOnlySpan<byte> bytes)
        {
            fixed (byte* name = Native.Bytes(value, stackalloc byte[NameBytes]), data = bytes)
            {
                Native.fogline_components_set(Raw, name, data, Native.Count(bytes)).Check();
            }
        }

        /// <summary>The same with the bytes of a number or a struct.</summary>
        public void Set<T>(string value, T item) where T : unmanaged => Set(value, new ReadOnlySpan<byte>(&item, sizeof(T)));

        /// <summary>
        /// Begins a pass, which <see cref="Session.Frame"/> then runs, and gives its number, from 1. It is null while another would
        /// only queue, while the group is changing its worker, and while 64 outputs have not been taken. Inputs then wait for the
        /// next. It throws once a component has failed.
        /// </summary>
        public ulong? Begin()
        {
            ulong pass;
            return Native.fogline_components_begin(Raw, &pass).Check() ? pass : null;
        }

        /// <summary>Takes the outputs of the oldest finished pass, for reading. If no more have finished, the last stay readable.</summary>
        public bool NextOutput(out ulong pass)
        {
            pass = 0;
            fixed (ulong* to = &pass) return Native.fogline_components_next_output(Raw, to).Check();
        }

        /// <summary>One output of the pass that was taken last, or nothing before the first. The next call with that name overwrites it.</summary>
        public ReadOnlySpan<T> Output<T>(string output) where T : unmanaged
        {
            var bytes = Copy<T>(output, default) * sizeof(T);
            if (bytes == 0) return default;
            var buffer = outputs.GetValueOrDefault(output, Array.Empty<byte>());
            if (!Native.Fits(ref buffer, (UIntPtr)bytes)) outputs[output] = buffer;
            var items = MemoryMarshal.Cast<byte, T>(buffer.AsSpan());
            return items.Slice(0, Copy(output, items));
        }

        /// <summary>Copies as much of that output as fits, as into a mesh's own memory, and gives the count that there is.</summary>
        public int Copy<T>(string output, Span<T> to) where T : unmanaged
        {
            var (room, bytes) = (MemoryMarshal.AsBytes(to).Length, UIntPtr.Zero);
            fixed (void* name = Native.Bytes(output, stackalloc byte[NameBytes]), data = to)
            {
                Native.fogline_components_read(Raw, name, data, (UIntPtr)room, &bytes).Check();
            }
            return (int)bytes % sizeof(T) == 0
                ? (int)bytes / sizeof(T)
                : throw new FoglineException(Result.BadArgument, $"\"{output}\" has {bytes} bytes, which is no whole number of {typeof(T).Name}");
        }

        /// <summary>Says where a component that was declared with the side Auto is to run while the group has a worker.</summary>
        public void Place(string component, Side side)
        {
            fixed (byte* name = Native.Bytes(component, stackalloc byte[NameBytes]))
            {
                Native.fogline_components_place(Raw, name, side).Check();
            }
        }

        /// <summary>Where a component runs, and what it costs.</summary>
        public ComponentStatus StatusOf(string component)
        {
            var status = new ComponentStatus { RawSize = (uint)sizeof(ComponentStatus) };
            fixed (byte* name = Native.Bytes(component, stackalloc byte[NameBytes]))
            {
                Native.fogline_components_status(Raw, name, &status).Check();
            }
            return status;
        }
    }
}
