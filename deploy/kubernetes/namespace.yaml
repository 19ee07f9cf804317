apiVersion: v1
kind: Namespace
metadata:
  name: claimcheck
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# In only from labelled namespaces, and nothing out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: claimcheck
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { claimcheck/client: "true" }
      ports: [{ port: 8000 }]
    - from:
        - namespaceSelector:
            matchLabels: { claimcheck/monitor: "true" }
      ports: [{ port: 9090 }]
