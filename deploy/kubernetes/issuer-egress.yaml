# With OAuth, the server fetches its issuer's keys. Narrow the second rule to the issuer's addresses if you can.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: issuer-egress
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - ports: [{ port: 443 }]
