apiVersion: v2
name: fogline
description: Keeps games at their frame rate, by moving their physics and AI to a cloud or edge worker and back
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [games, edge, physics, operator]
annotations:
  artifacthub.io/license: MIT OR Apache-2.0
