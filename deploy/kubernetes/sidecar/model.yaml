# A StatefulSet, so that each pod's windows, reference and waiting predictions outlive it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: my-model
spec:
  replicas: 1
  serviceName: my-model
  selector:
    matchLabels:
      app.kubernetes.io/name: my-model
  template:
    metadata:
      labels:
        app.kubernetes.io/name: my-model
        evalmon/scrape: "true"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true # as Pod Security's `restricted` asks, of the model too
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        # It sends its events to http://127.0.0.1:8099, which nothing outside the pod can reach.
        - name: model
          image: my-model
          ports:
            - {name: http, containerPort: 8080}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      initContainers:
        # With this restartPolicy it starts before the model and stops after it.
        - name: evalmon
          image: evalmon
          restartPolicy: Always
          command: [keep-running, evalmon, serve, --config, /etc/evalmon/evalmon.yaml]
          ports:
            - {name: evalmon-metrics, containerPort: 9099}
          # There is no readiness or startup probe: the model must never wait for its monitor.
          # This one is slow, so that Kubernetes never backs off from restarting the container.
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
            - {name: evalmon-settings, mountPath: /etc/evalmon}
      volumes:
        - {name: evalmon-tmp, emptyDir: {}}
        - {name: evalmon-settings, configMap: {name: my-model-evalmon}}
  volumeClaimTemplates:
    - metadata:
        name: evalmon-data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 15Gi} # limits.state and limits.snapshots, with room to spare
---
apiVersion: v1
kind: Service
metadata:
  name: my-model
spec:
  selector:
    app.kubernetes.io/name: my-model
  ports:
    - {name: http, port: 80, targetPort: http}
