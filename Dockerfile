# Both images must be of the same Debian release, or the base a later one.
ARG RUST_IMAGE=docker.io/library/rust:1.95-slim-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && mv target/release/claimcheck /claimcheck && rm -r target

FROM ${BASE_IMAGE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 python3-venv tzdata \
    && python3 -m venv /opt/python \
    && /opt/python/bin/pip install --no-cache-dir pytest==9.2.0 \
    && apt-get clean && rm -r /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --shell /usr/sbin/nologin claimcheck \
    && install --directory --owner claimcheck --group claimcheck --mode 700 /data
COPY --from=build /claimcheck /usr/local/bin/claimcheck

# With this address it refuses to start until authentication is set.
ENV CLAIMCHECK_BIND=0.0.0.0:8000 CLAIMCHECK_PYTHON=/opt/python CLAIMS_MCP_DB=/data/claims.db
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s \
    CMD ["python3", "-ISc", "import os, http.client as h; c = h.HTTPConnection('localhost', int(os.environ['CLAIMCHECK_BIND'].split(':')[-1])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["claimcheck"]
CMD ["streamable-http"]
