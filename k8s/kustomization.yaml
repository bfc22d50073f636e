# The cluster, its service and its monitoring: kubectl apply -k k8s
# Sweeps are started apart, from k8s/sweep, and a watch from k8s/watch.
# docs/operations/clusters.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: voirdire
resources:
  - namespace.yaml
  - service
  - monitoring
images:
  - {name: voirdire, newName: voirdire, newTag: 0.3.0}
