# Checks with no memory. Replicas share nothing, so any of them can answer any request.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: claimcheck
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: claimcheck }
  template:
    metadata:
      labels: { app.kubernetes.io/name: claimcheck }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: claimcheck
          image: localhost/claimcheck
          args: [streamable-http, --no-claims, "--metrics-bind=0.0.0.0:9090"]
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
      volumes:
        - name: scratch
          emptyDir: { medium: Memory, sizeLimit: 768Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: claimcheck
spec:
  selector: { app.kubernetes.io/name: claimcheck }
  ports:
    - { name: http, port: 8000, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: claimcheck
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: claimcheck }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
