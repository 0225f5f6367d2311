apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: evalmon-replica
spec:
  # Also in --kafka-replica below. Never scale a running set: see docs/deploying.md.
  replicas: 3
  serviceName: evalmon-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: evalmon-replica
  template:
    metadata:
      labels:
        app.kubernetes.io/name: evalmon-replica
        evalmon/scrape: "true"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: evalmon
          image: evalmon
          args:
            - serve
            - --config=/etc/evalmon/evalmon.yaml
            - --kafka-replica=$(POD_NAME)/3
            - --listen=:8099
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: EVALMON_TOKEN
              valueFrom: {secretKeyRef: {name: evalmon, key: token}}
            - name: EVALMON_KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: evalmon, key: kafka-password, optional: true}}
          ports:
            - {name: http, containerPort: 8099}
            - {name: evalmon-metrics, containerPort: 9099}
          startupProbe:
            httpGet: {path: /-/healthy, port: 9099}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /-/ready, port: 9099}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: 9099}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/evalmon}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: evalmon-replicas}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 15Gi} # limits.state and limits.snapshots, with room to spare
---
apiVersion: v1
kind: Service
metadata:
  name: evalmon-replicas
spec:
  clusterIP: None
  # So that the fleet shows a replica that is not ready as down, rather than not at all.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: evalmon-replica
  ports:
    - {name: http, port: 8099}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: evalmon-replicas
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: evalmon-replica
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9099}]
    - ports: [{port: 8099}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: evalmon-fleet
