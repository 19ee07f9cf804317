# Every tool, with the memory. A second replica would have claims of its own, so there must be only one.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: claimcheck-memory
spec:
  replicas: 1
  serviceName: claimcheck-memory
  selector:
    matchLabels: { app.kubernetes.io/name: claimcheck-memory }
  template:
    metadata:
      labels: { app.kubernetes.io/name: claimcheck-memory }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: claimcheck
          image: localhost/claimcheck
          args: [streamable-http, "--metrics-bind=0.0.0.0:9090"]
          envFrom:
            - secretRef: { name: claimcheck }
          ports:
            - { name: http, containerPort: 8000 }
            - { name: metrics, containerPort: 9090 }
          readinessProbe:
            httpGet: { path: /readyz, port: 8000 }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: 8000 }
            timeoutSeconds: 5
          lifecycle:
            # Goes on serving until load balancers have dropped the pod.
            preStop:
              exec: { command: [sleep, "5"] }
          # The CPU limit sets the number of slots: four, of two runs that may take 512 MiB and 64 MiB of scratch each.
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { cpu: "2", memory: 5Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
            - { name: claims, mountPath: /data }
      volumes:
        - name: scratch
          emptyDir: { medium: Memory, sizeLimit: 768Mi }
  volumeClaimTemplates:
    - metadata:
        name: claims
      spec:
        # SQLite needs a block device, not a network file system.
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: claimcheck-memory
spec:
  selector: { app.kubernetes.io/name: claimcheck-memory }
  ports:
    - { name: http, port: 8000, targetPort: http }
