// Stand-ins for the two types of Unity's that the package names.

namespace UnityEngine;

public record struct Vector3(float x, float y, float z);

public record struct Quaternion(float x, float y, float z, float w);
