# From the repository's root: docker build -f deploy/Dockerfile -t repocrew .
FROM python:3.12-slim-bookworm

# Agents' commands see this image's /usr, so add the toolchains that your repositories need.
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git jq \
 && rm -rf /var/lib/apt/lists/*

COPY requirements.txt /source/
RUN pip install --no-cache-dir -r /source/requirements.txt
COPY pyproject.toml README.md app.yml /source/
COPY src /source/src
RUN pip install --no-cache-dir --no-deps /source && rm -rf /source

# The image has no bytecode, and a sandbox cannot write it: each Python agent would compile anew.
RUN python -m compileall -q -x '/(site-packages|tests?)/' /usr/local/lib/python3*

RUN useradd --system --create-home --home-dir /data repocrew
USER repocrew
# Registration writes .env to the working folder, so that is the volume too.
WORKDIR /data
VOLUME /data
EXPOSE 3000
HEALTHCHECK CMD curl -fsS "http://localhost:${PORT:-3000}/healthz"
CMD ["repocrew", "serve"]
