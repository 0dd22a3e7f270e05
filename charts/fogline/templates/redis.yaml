{{- if include "fogline.bundles" (list . "redis") }}
{{ include "fogline.server" (list . "redis" 6379) }}
  template:
    {{- include "fogline.pod" (list . "redis") | nindent 4 }}
      containers:
        - name: redis
          {{- include "fogline.container" (list . .Values.redis.image .Values.redis.resources) | nindent 10 }}
          command: [redis-server, --save, "", --requirepass, $(REDIS_PASSWORD), --maxmemory, 256mb, --maxmemory-policy, volatile-lru]
          env: [{name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: {{ include "fogline.name" . }}-keys, key: redis-password}}}]
          ports: [{name: redis, containerPort: 6379}]
          livenessProbe: {tcpSocket: {port: redis}, periodSeconds: 10, timeoutSeconds: 5}
          readinessProbe: {tcpSocket: {port: redis}, periodSeconds: 2, timeoutSeconds: 3}
{{- end }}
