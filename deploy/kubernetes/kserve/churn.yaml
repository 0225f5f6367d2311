apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: churn
  annotations:
    # A plain Deployment: Knative would scale the monitor away with the model.
    serving.kserve.io/deploymentMode: Standard
spec:
  predictor:
    # One process owns the volume, so there is one pod, and a rollout has a gap. For more pods or
    # no gap, see docs/deploying.md.
    minReplicas: 1
    maxReplicas: 1
    deploymentStrategy: {type: Recreate}
    labels:
      evalmon/scrape: "true"
    model:
      modelFormat: {name: sklearn}
      storageUri: s3://my-models/churn
      env:
        - {name: PREDICT_PROBA, value: "true"} # else it predicts only classes, which give no AUC
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
    # The logger can send no token, so evalmon is in its pod and listens on loopback.
    logger:
      mode: response
      url: http://127.0.0.1:8099/v1/events
    terminationGracePeriodSeconds: 60
    securityContext:
      runAsNonRoot: true # as Pod Security's `restricted` asks, of the model too
      seccompProfile: {type: RuntimeDefault}
      fsGroup: 10001
      fsGroupChangePolicy: OnRootMismatch
    initContainers:
      # With this restartPolicy it stops last. The logger never retries, and drains for 30 s.
      - name: evalmon
        image: evalmon
        restartPolicy: Always
        command:
          - keep-running
          - evalmon
          - serve
          - kafka://kafka:9092/churn-labels # {"id": "r-17", "label": 1}, with the request's id
          - --memory-limit=256MiB
          - --log-format=json
        ports:
          - {name: evalmon-metrics, containerPort: 9099, protocol: TCP}
        # There is no readiness probe: the model must never wait for its monitor.
        livenessProbe:
          httpGet: {path: /-/healthy, port: 9099}
          periodSeconds: 30
          timeoutSeconds: 10
          failureThreshold: 24
        resources:
          requests: {cpu: 100m, memory: 512Mi}
          limits: {cpu: "1", memory: 1Gi}
        securityContext:
          runAsNonRoot: true
          runAsUser: 10001
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
          - {name: evalmon-data, mountPath: /data}
          - {name: evalmon-tmp, mountPath: /tmp}
    volumes:
      - {name: evalmon-data, persistentVolumeClaim: {claimName: churn-evalmon}}
      - {name: evalmon-tmp, emptyDir: {}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: churn-evalmon
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 15Gi} # limits.state and limits.snapshots, with room to spare
