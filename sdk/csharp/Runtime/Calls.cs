using System;
using System.Text;

namespace Fogline
{
    /// <summary>A call that the library would not carry out. Nothing has changed.</summary>
    public sealed class FoglineException : Exception
    {
        internal FoglineException(Result result, string message) : base(message) => Result = result;

        /// <summary>What kind of fault it was.</summary>
        public Result Result { get; }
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
            result < 0 ? throw new FoglineException(result, Text(fogline_last_error())) : result == Result.Ok;

        internal static string Text(void* text)
        {
            var length = 0;
            while (((byte*)text)[length] != 0) length++;
            return length == 0 ? "" : Encoding.UTF8.GetString((byte*)text, length);
        }

        /// <summary>C would cut a text short at a zero, so one that has any is refused.</summary>
        internal static byte[]? Bytes(string? text) =>
            text == null ? null
            : text.IndexOf('\0') >= 0 ? throw new FoglineException(Result.BadArgument, "a text has a zero in it")
            : Encoding.UTF8.GetBytes(text + "\0");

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
