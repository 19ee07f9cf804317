# One mutation run in eight shards. Each pod prints its shard as JSON; docs/ci.md shows how to build the image and
# join the shards.
apiVersion: batch/v1
kind: Job
metadata:
  name: claimcheck-mutation
spec:
  completionMode: Indexed
  # Keep SHARDS, below, equal to this.
  completions: 8
  parallelism: 8
  backoffLimit: 8
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget, status: "True" }]
      # Refused input, or a suite that fails unchanged: another try would end the same way.
      - action: FailJob
        onExitCodes: { operator: In, values: [2, 3] }
  template:
    metadata:
      labels: { app.kubernetes.io/name: claimcheck-mutation }
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: mutate
          image: localhost/project-with-claimcheck
          workingDir: /project
          # Indexes count from 0, and shards from 1.
          command:
            - sh
            - -c
            - exec claimcheck mutate --json --shard "$((JOB_COMPLETION_INDEX + 1))/$SHARDS"
          env:
            - { name: SHARDS, value: "8" }
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 8Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: scratch
          emptyDir: { sizeLimit: 4Gi }
