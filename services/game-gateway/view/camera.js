// A camera that looks at its target from a distance. It moves at once, and the proxy follows it.

/** `axes` are to the right, up and ahead. @typedef {{eye: number[], axes: number[], focal: number[]}} Sight */

/** Across the shorter side of the picture, in radians. */
const FIELD = 1;
const STEEPEST = Math.PI / 2 - 0.02;
const DISTANCES = { least: 0.5, most: 2000 };

export class Camera {
  /** In a world, it is counted from the avatar. */
  target = [0, 0, 0];
  yaw = 0.6;
  pitch = 0.5;
  distance = 10;
  /** Whether it has been told where to look. */
  isAimed = false;

  /** @param {number[]} numbers x, y, z, yaw, pitch and distance */
  aim([x = 0, y = 0, z = 0, yaw = 0, pitch = 0, distance = 0]) {
    Object.assign(this, { target: [x, y, z], yaw, pitch, distance, isAimed: true });
    this.turn(0, 0);
    this.zoom(1);
  }

  /** @param {number} yaw @param {number} pitch */
  turn(yaw, pitch) {
    [this.yaw, this.pitch] = [(this.yaw + yaw) % (2 * Math.PI), Math.min(Math.max(this.pitch + pitch, -STEEPEST), STEEPEST)];
  }

  /** @param {number} factor */
  zoom(factor) {
    this.distance = Math.min(Math.max(this.distance * factor, DISTANCES.least), DISTANCES.most);
  }

  /** Along X and Z. @param {number[]} way to the right and ahead */
  overGround([right = 0, ahead = 0]) {
    const [sine, cosine] = [Math.sin(this.yaw), Math.cos(this.yaw)];
    return [ahead * sine - right * cosine, ahead * cosine + right * sine];
  }

  /** @param {number[]} way @param {number} seconds */
  pan(way, seconds) {
    const [x = 0, z = 0] = this.overGround(way);
    this.target = this.target.map((part, axis) => part + ([x, 0, z][axis] ?? 0) * this.distance * seconds);
  }

  /** What the proxy is told. @param {{width: number, height: number}} size */
  describe({ width, height }) {
    const { target, yaw, pitch, distance } = this;
    return { target, yaw, pitch, distance, field: 2 * Math.atan(Math.tan(FIELD / 2) * Math.max(height / width, 1)), width, height };
  }

  /** @param {{width: number, height: number}} size @param {number[]} origin @returns {Sight} */
  sight({ width, height }, origin) {
    const [sine, cosine, down, level] = [Math.sin(this.yaw), Math.cos(this.yaw), Math.sin(this.pitch), Math.cos(this.pitch)];
    const ahead = [sine * level, -down, cosine * level];
    const eye = ahead.map((part, axis) => (origin[axis] ?? 0) + (this.target[axis] ?? 0) - part * this.distance);
    const focal = [width, height].map((side) => Math.min(width, height) / side / Math.tan(FIELD / 2));
    return { eye, axes: [-cosine, 0, sine, sine * down, level, cosine * down, ...ahead], focal };
  }
}
