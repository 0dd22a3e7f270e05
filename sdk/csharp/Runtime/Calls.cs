using System;
using System.Runtime.InteropServices;
using System.Text;

namespace Fogline
{
    /// <summary>A call that the library would not carry out. Nothing has changed.</summary>
    public sealed class FoglineException : Exception
    {
        internal FoglineException(Result result, string message, Cause cause = Cause.Other) : base(message) => (Result, Cause) = (result, cause);

        /// <summary>What kind of fault it was.</summary>
        public Result Result { get; }

        /// <summary>Why it was refused, as far as a program can act on it.</summary>
        public Cause Cause { get; }
    }

    internal static unsafe partial class Native
    {
#if (UNITY_IOS || UNITY_TVOS) && !UNITY_EDITOR
        private const string Library = "__Internal";
#else
        private const string Library = "fogline_c";
#endif

        /// <summary>Throws on an error, and is false when there was nothing to give.</summary>
        internal static bool Check(this Result result) =>
            result < 0 ? throw new FoglineException(result, Text(fogline_last_error()), fogline_last_cause()) : result == Result.Ok;

        internal static string Text(void* text) => Marshal.PtrToStringUTF8((IntPtr)text);

        internal static byte[]? Bytes(string? text) => text == null ? null : Encoding.UTF8.GetBytes(Whole(text) + "\0");

        /// <summary>The same with no allocation, if the buffer has room.</summary>
        internal static Span<byte> Bytes(string? text, Span<byte> buffer)
        {
            if (text == null || Encoding.UTF8.GetByteCount(text) >= buffer.Length) return Bytes(text);
            buffer[Encoding.UTF8.GetBytes(Whole(text), buffer)] = 0;
            return buffer;
        }

        /// <summary>C would cut a text short at a zero, so one that has any is refused.</summary>
        private static string Whole(string text) =>
            text.IndexOf('\0') < 0 ? text : throw new FoglineException(Result.BadArgument, "a text has a zero in it");

        internal static UIntPtr Count<T>(ReadOnlySpan<T> items) => (UIntPtr)items.Length;

        internal static UIntPtr Count<T>(T[] array) => (UIntPtr)array.Length;

        /// <summary>Whether an array had room for all. If it had not, it is replaced by one that has, with some to spare.</summary>
        internal static bool Fits<T>(ref T[] array, UIntPtr count)
        {
            if ((int)count <= array.Length) return true;
            array = new T[(int)count * 2];
            return false;
        }
    }

    /// <summary>A text that is read often and seldom changes, so that reading it need not allocate.</summary>
    internal unsafe struct LastText
    {
        private byte[]? bytes;
        private string text;

        internal string Read(void* from)
        {
            for (var at = 0; bytes != null && bytes[at] == ((byte*)from)[at]; at++)
            {
                if (bytes[at] == 0) return text;
            }
            text = Native.Text(from);
            bytes = Native.Bytes(text);
            return text;
        }
    }
}
