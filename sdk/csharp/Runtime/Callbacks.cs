using System;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;
using System.Text;
#if UNITY_5_3_OR_NEWER
using AOT;
#endif

namespace Fogline
{
    /// <summary>
    /// What the library calls back. IL2CPP can only give C a static method that is marked, so each finds its session's delegates
    /// through a handle. No exception may unwind into C.
    /// </summary>
    internal sealed unsafe class Callbacks
    {
        // Held for as long as the process lasts, since C keeps pointers to them.
        private static readonly FetchCall FetchDelegate = OnFetch;
        private static readonly LogCall LogDelegate = OnLog;

        private readonly Func<string, string>? fetch;
        private readonly Action<LogLevel, string>? log;
        private GCHandle self;
        private ExceptionDispatchInfo? thrown;

        internal Callbacks(SessionConfig config, ref RawConfig raw)
        {
            (fetch, log, self) = (config.Fetch, config.Log, GCHandle.Alloc(this));
            raw.RawUser = (void*)GCHandle.ToIntPtr(self);
            if (fetch != null) raw.Fetch = Marshal.GetFunctionPointerForDelegate(FetchDelegate);
            if (log != null) raw.Log = Marshal.GetFunctionPointerForDelegate(LogDelegate);
        }

        [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
        private delegate uint FetchCall(IntPtr user, IntPtr session, IntPtr answer, UIntPtr capacity);

        [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
        private delegate void LogCall(IntPtr user, LogLevel level, IntPtr line);

        /// <summary>Throws what the log's delegate has thrown since the last call, if anything.</summary>
        internal void Rethrow()
        {
            var first = thrown;
            thrown = null;
            first?.Throw();
        }

        /// <summary>Only once the session is released.</summary>
        internal void Free()
        {
            if (self.IsAllocated) self.Free();
        }

        private static Callbacks Of(IntPtr user) => (Callbacks)GCHandle.FromIntPtr(user).Target;

#if UNITY_5_3_OR_NEWER
        [MonoPInvokeCallback(typeof(FetchCall))]
#endif
        private static uint OnFetch(IntPtr user, IntPtr session, IntPtr answer, UIntPtr capacity)
        {
            try
            {
                var json = Of(user).fetch!(Native.Text((void*)session));
                if (Write(json, answer, capacity)) return 1;
                Write("the credentials are too long", answer, capacity);
            }
            catch (Exception error)
            {
                Write(error.Message, answer, capacity);
            }
            return 0;
        }

#if UNITY_5_3_OR_NEWER
        [MonoPInvokeCallback(typeof(LogCall))]
#endif
        private static void OnLog(IntPtr user, LogLevel level, IntPtr line)
        {
            var callbacks = Of(user);
            try
            {
                callbacks.log!(level, Native.Text((void*)line));
            }
            catch (Exception error)
            {
                callbacks.thrown ??= ExceptionDispatchInfo.Capture(error);
            }
        }

        /// <summary>Whether all of the text had room.</summary>
        private static bool Write(string text, IntPtr to, UIntPtr capacity)
        {
            var bytes = Encoding.UTF8.GetBytes(text);
            var length = Math.Min(bytes.Length, (int)capacity - 1);
            Marshal.Copy(bytes, 0, to, length);
            Marshal.WriteByte(to, length, 0);
            return length == bytes.Length;
        }
    }
}
