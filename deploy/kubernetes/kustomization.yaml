# See docs/operating.md. These files have not run on a real cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: claimcheck
resources:
  - namespace.yaml
  - checks.yaml
  - memory.yaml
  # - issuer-egress.yaml
images:
  - name: localhost/claimcheck
    newName: registry.example.com/claimcheck
    newTag: 0.1.0
