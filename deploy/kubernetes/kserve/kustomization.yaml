# A KServe model whose logger feeds evalmon in the same pod.
# Needs KServe 0.16 and Kubernetes 1.29, or later ones.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - churn.yaml
images:
  - name: evalmon
    newName: registry.example.com/evalmon
    newTag: 0.1.0
