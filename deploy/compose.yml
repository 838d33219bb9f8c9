# Put the settings in deploy/.env, then: docker compose -f deploy/compose.yml up
services:
  repocrew:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file: .env
    environment:
      DATABASE_URL: postgresql://repocrew:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/repocrew
      REPOCREW_SECRET_KEY: ${REPOCREW_SECRET_KEY:?set it in deploy/.env}
    ports:
      - "127.0.0.1:3000:3000"
    volumes:
      - data:/data
    # bubblewrap makes user namespaces and mounts /proc, which Docker's defaults forbid.
    # Without these lines everything works but commands, hooks, stdio servers and Python agents.
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    cap_drop: [ALL]
    init: true
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: repocrew
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the temporary server of the first start answers on the socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, repocrew]
      interval: 5s
    restart: unless-stopped

volumes:
  data:
  postgres:
