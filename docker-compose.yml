name: bootfit

x-bootfit: &bootfit
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment:
    BOOTFIT_DATABASE_URL: postgresql://bootfit@postgres/bootfit
    BOOTFIT_BROKER_URL: redis://redis:6379/0
    BOOTFIT_INITIAL_KEY: ${BOOTFIT_INITIAL_KEY:?run make up, or set BOOTFIT_INITIAL_KEY in .env}
    # Apart from the URLs, so that they may hold any character.
    BOOTFIT_BROKER_PASSWORD: ${REDIS_PASSWORD:?run make up, or set REDIS_PASSWORD in .env}
    PGPASSWORD: ${POSTGRES_PASSWORD:?run make up, or set POSTGRES_PASSWORD in .env}
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  api:
    <<: *bootfit
    command: [bootfit, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:${BOOTFIT_PORT:-8000}:8000
    healthcheck:
      # Not /readyz: the API still takes and answers jobs while no worker is alive.
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 30s

  worker:
    <<: *bootfit
    command: [bootfit, worker]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import os, bootfit.workers.broker as b; assert b.is_consumed_here(os.environ["BOOTFIT_BROKER_URL"])
      interval: 30s
      timeout: 15s
      start_period: 90s

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: bootfit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up, or set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while the image first sets up, a temporary server answers on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, bootfit]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # It carries only wake-ups, so it has nothing to save.
    command: [redis-server, --save, "", --appendonly, "no", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  postgres:
