apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: voirdire
resources:
  - cronjob.yaml
images:
  - {name: voirdire, newName: voirdire, newTag: 0.3.0}
