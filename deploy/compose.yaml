# claimcheck behind Caddy, which provides TLS. See docs/operating.md.
name: claimcheck

services:
  claimcheck:
    build: ..
    image: localhost/claimcheck
    environment:
      CLAIMCHECK_TOKEN: ${CLAIMCHECK_TOKEN:?set it to a secret, such as the output of openssl rand -hex 32}
      CLAIMCHECK_PUBLIC_URL: https://${CLAIMCHECK_DOMAIN:-localhost}/mcp
      # These are passed on if they are set.
      CLAIMCHECK_OAUTH_ISSUER:
      CLAIMCHECK_OAUTH_AUDIENCE:
      CLAIMCHECK_OAUTH_SCOPE:
      CLAIMCHECK_NO_WWW_AUTHENTICATE:
    volumes: [claims:/data]
    # Two CPUs give four slots of two runs, and a run may take 512 MiB, 200 threads and 64 MiB of scratch.
    cpus: 2
    mem_limit: 5g
    pids_limit: 2048
    tmpfs: ["/tmp:size=768m,mode=1777"]
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    stop_grace_period: 90s
    restart: unless-stopped
    logging: &rotated
      driver: json-file
      options: { max-size: 50m }

  proxy:
    image: docker.io/library/caddy:2
    environment:
      CLAIMCHECK_DOMAIN: ${CLAIMCHECK_DOMAIN:-localhost}
    ports: ["80:80", "443:443"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro,z", "certificates:/data"]
    tmpfs: [/config]
    read_only: true
    cap_drop: [ALL]
    cap_add: [NET_BIND_SERVICE]
    security_opt: [no-new-privileges]
    stop_grace_period: 90s
    restart: unless-stopped
    depends_on: [claimcheck]
    logging: *rotated

volumes:
  claims:
  certificates:
