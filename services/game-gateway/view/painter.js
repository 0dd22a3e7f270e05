// Draws a stage with WebGL 2: one instanced call for each batch. The vertex shader unpacks each vertex, and carries each motion on.

import { FLOATS, HORIZON_MS, WRAP_MS } from "./stage.js";

const VERTEX = `#version 300 es
layout(location = 0) in vec4 vertex;
layout(location = 1) in vec4 place;
layout(location = 2) in vec4 rotation;
layout(location = 3) in vec4 velocity;
layout(location = 4) in vec4 spin;
layout(location = 5) in vec4 scale;
uniform vec3 origin, lattice, eye;
uniform mat3 axes;
uniform vec2 focal;
uniform float time;
out vec3 offset;
flat out vec4 colour;

const float NEAR = 0.1, FAR = 10000.0, WRAP = ${WRAP_MS}.0;

vec3 turn(vec4 by, vec3 point) {
  return point + 2.0 * cross(by.xyz, cross(by.xyz, point) + by.w * point);
}

void main() {
  float age = clamp(mod(time - place.w + 1000.0, WRAP) - 1000.0, 0.0, ${HORIZON_MS}.0) / 1000.0;
  float rate = length(spin.xyz);
  vec3 point = turn(rotation, (origin + lattice * vertex.xyz) * scale.xyz);
  if (rate > 0.0) point = turn(vec4(spin.xyz / rate * sin(rate * age / 2.0), cos(rate * age / 2.0)), point);
  offset = point + (place.xyz - eye + velocity.xyz * age);
  vec3 seen = offset * axes;
  gl_Position = vec4(seen.xy * focal, (seen.z * (FAR + NEAR) - 2.0 * FAR * NEAR) / (FAR - NEAR), seen.z);
  colour = vec4(uvec3(spin.w) >> uvec3(16, 8, 0) & 255u, velocity.w) / 255.0;
}`;

const FRAGMENT = `#version 300 es
precision highp float;
in vec3 offset;
flat in vec4 colour;
out vec4 pixel;

void main() {
  vec3 normal = normalize(cross(dFdx(offset), dFdy(offset)));
  pixel = vec4(colour.rgb * (0.62 + 0.38 * dot(normal, vec3(0.48, 0.8, 0.36))), colour.a);
}`;

export class Painter {
  /** What the GPU holds goes when the stage lets go of it. @type {WeakMap<import("./stage.js").Mesh, WebGLBuffer[]>} */
  #meshes = new WeakMap();
  /** @type {WeakMap<import("./stage.js").Batch, {array: WebGLVertexArrayObject, instances: WebGLBuffer}>} */
  #batches = new WeakMap();

  /** @param {HTMLCanvasElement} canvas @param {boolean} hasBacks whether a triangle shows from behind */
  constructor(canvas, hasBacks) {
    const gl = canvas.getContext("webgl2", { alpha: false, antialias: false });
    if (!gl) throw new Error("this browser has no WebGL 2");
    const program = gl.createProgram();
    for (const [kind, source] of /** @type {const} */ ([[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]])) {
      const shader = /** @type {WebGLShader} */ (gl.createShader(kind));
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(`this browser cannot run the shaders: ${gl.getProgramInfoLog(program)}`);
    gl.useProgram(program);
    gl.enable(gl.DEPTH_TEST);
    if (!hasBacks) gl.enable(gl.CULL_FACE);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    gl.clearColor(0x18 / 255, 0x1e / 255, 0x27 / 255, 1);
    const find = (/** @type {string} */ name) => gl.getUniformLocation(program, name);
    this.gl = gl;
    this.uniforms = { origin: find("origin"), lattice: find("lattice"), eye: find("eye"), axes: find("axes"), focal: find("focal"), time: find("time") };
  }

  /** @param {number} target @param {Uint8Array} bytes */
  #upload(target, bytes) {
    const buffer = this.gl.createBuffer();
    this.gl.bindBuffer(target, buffer);
    this.gl.bufferData(target, bytes, this.gl.STATIC_DRAW);
    return buffer;
  }

  /** @param {import("./stage.js").Batch} batch */
  #prepare(batch) {
    const [gl, mesh] = [this.gl, batch.mesh];
    const [array, instances] = [gl.createVertexArray(), gl.createBuffer()];
    gl.bindVertexArray(array);
    const buffers = this.#meshes.get(mesh) ?? [this.#upload(gl.ARRAY_BUFFER, mesh.vertices), this.#upload(gl.ELEMENT_ARRAY_BUFFER, mesh.indices)];
    [gl.ARRAY_BUFFER, gl.ELEMENT_ARRAY_BUFFER].forEach((target, at) => gl.bindBuffer(target, buffers[at] ?? null));
    gl.enableVertexAttribArray(0);
    gl.vertexAttribPointer(0, 4, gl.UNSIGNED_INT_2_10_10_10_REV, false, 0, 0);
    gl.bindBuffer(gl.ARRAY_BUFFER, instances);
    for (let vector = 0; vector < FLOATS / 4; vector++) {
      gl.enableVertexAttribArray(1 + vector);
      gl.vertexAttribPointer(1 + vector, 4, gl.FLOAT, false, 4 * FLOATS, 16 * vector);
      gl.vertexAttribDivisor(1 + vector, 1);
    }
    this.#meshes.set(mesh, buffers);
    this.#batches.set(batch, { array, instances });
    batch.isDirty = true;
    return { array, instances };
  }

  /** @param {import("./stage.js").Batch} batch */
  #draw(batch) {
    const [gl, { array, instances }] = [this.gl, this.#batches.get(batch) ?? this.#prepare(batch)];
    gl.bindVertexArray(array);
    if (batch.isDirty) {
      gl.bindBuffer(gl.ARRAY_BUFFER, instances);
      gl.bufferData(gl.ARRAY_BUFFER, batch.data, gl.DYNAMIC_DRAW, 0, batch.slots.length * FLOATS);
      batch.isDirty = false;
    }
    gl.uniform3fv(this.uniforms.origin, batch.mesh.origin);
    gl.uniform3fv(this.uniforms.lattice, batch.mesh.step);
    gl.drawElementsInstanced(gl.TRIANGLES, batch.mesh.indices.length / 2, gl.UNSIGNED_SHORT, 0, batch.slots.length);
  }

  /** @param {import("./stage.js").Batch[]} batches @param {import("./camera.js").Sight} sight @param {number} timeMs the proxy's */
  paint(batches, { eye, axes, focal }, timeMs) {
    const { gl, uniforms } = this;
    gl.viewport(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniform3fv(uniforms.eye, eye);
    gl.uniformMatrix3fv(uniforms.axes, false, axes);
    gl.uniform2fv(uniforms.focal, focal);
    gl.uniform1f(uniforms.time, timeMs % WRAP_MS || 0);
    for (const batch of batches) if (!batch.isSeeThrough) this.#draw(batch);
    gl.enable(gl.BLEND);
    gl.depthMask(false);
    for (const batch of batches) if (batch.isSeeThrough) this.#draw(batch);
    gl.depthMask(true);
    gl.disable(gl.BLEND);
  }
}
