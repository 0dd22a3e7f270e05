// The renderer, the lights, and the camera that follows the player.

import * as THREE from "three";

import { element, hasTouchScreen } from "./dom.js";

const SKY = 0x9fd0f5;
const CAMERA_OFFSET = new THREE.Vector3(0, 8, 13);
const SUN_OFFSET = new THREE.Vector3(18, 30, 14);
const SHADOW_METRES = 34;

export class View {
  readonly scene = new THREE.Scene();
  readonly camera = new THREE.PerspectiveCamera(55, 1, 0.5, 220);
  #renderer = new THREE.WebGLRenderer({ canvas: element("view"), antialias: !hasTouchScreen });
  #sun = new THREE.DirectionalLight(0xfff3dd, 2.4);
  #focus: THREE.Vector3 | undefined;

  constructor() {
    this.#renderer.shadowMap.enabled = true;
    this.scene.background = new THREE.Color(SKY);
    this.scene.fog = new THREE.Fog(SKY, 55, 150);
    const { shadow } = this.#sun;
    this.#sun.castShadow = true;
    shadow.mapSize.setScalar(hasTouchScreen ? 1024 : 2048);
    shadow.normalBias = 0.05;
    Object.assign(shadow.camera, { left: -SHADOW_METRES, right: SHADOW_METRES, top: SHADOW_METRES, bottom: -SHADOW_METRES, far: 100 });
    this.scene.add(this.#sun, this.#sun.target, new THREE.HemisphereLight(0xdfefff, 0x66755a, 1.3));
    addEventListener("resize", () => this.#resize());
    this.#resize();
  }

  #resize(): void {
    this.#renderer.setPixelRatio(Math.min(devicePixelRatio, 1.5));
    this.#renderer.setSize(innerWidth, innerHeight, false);
    this.camera.aspect = innerWidth / innerHeight;
    this.camera.fov = this.camera.aspect < 1 ? 72 : 55;
    this.camera.updateProjectionMatrix();
  }

  add<T extends THREE.Object3D>(object: T): T {
    object.traverse((part) => (part.castShadow = part.receiveShadow = true));
    this.scene.add(object);
    return object;
  }

  draw(player: THREE.Vector3Like, elapsed: number): void {
    const focus = (this.#focus ??= new THREE.Vector3().copy(player)).lerp(player, 1 - Math.exp(-6 * elapsed));
    this.camera.position.copy(focus).add(CAMERA_OFFSET);
    this.camera.lookAt(focus.x, focus.y + 1.5, focus.z - 5);
    this.#sun.target.position.set(focus.x, 0, focus.z - 14);
    this.#sun.position.copy(this.#sun.target.position).add(SUN_OFFSET);
    this.#renderer.render(this.scene, this.camera);
  }
}

export function solid(geometry: THREE.BufferGeometry, color: THREE.ColorRepresentation): THREE.Mesh {
  return new THREE.Mesh(geometry, new THREE.MeshLambertMaterial({ color }));
}

/** Its instances go anywhere, so it is never culled. */
export function instances(geometry: THREE.BufferGeometry, count: number): THREE.InstancedMesh {
  const mesh = new THREE.InstancedMesh(geometry, new THREE.MeshLambertMaterial(), count);
  mesh.frustumCulled = false;
  mesh.setColorAt(0, new THREE.Color());
  mesh.count = 0;
  return mesh;
}
