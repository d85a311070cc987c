# nextpoll with two workers on one host. See docs/scaling.md.
name: nextpoll

x-nextpoll: &nextpoll
  build: .
  init: true
  restart: unless-stopped
  env_file: .env  # Platform credentials too.
  environment: &stores
    NEXTPOLL_DATABASE_URL: postgresql://nextpoll:${POSTGRES_PASSWORD:?Set it in .env}@postgres/nextpoll
    NEXTPOLL_BROKER_URL: redis://redis/0
  volumes:
    - workspace:/workspace  # Settings, reports and artifacts.
    - ./data:/data:ro  # Files to import.
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  ui:  # The pollers, the monitor and Dagster.
    <<: *nextpoll
    command: [up, --host, 0.0.0.0, --ui-host, 0.0.0.0]
    environment:
      <<: *stores
      NEXTPOLL_TOKEN: ${NEXTPOLL_TOKEN:?Set it in .env, to 16 characters or more}
    ports:
      - "127.0.0.1:8000:8000"
      - "127.0.0.1:3000:3000"  # Dagster has no login.
    stop_grace_period: 1m

  worker:
    <<: *nextpoll
    command: [worker]
    deploy: {replicas: 2}
    stop_grace_period: 1h  # Asked to stop, it finishes its step. By default it is killed after 10 s.

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: nextpoll
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nextpoll]
      interval: 5s
      retries: 12

  redis:
    image: redis:7.2
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  workspace:
  postgres:
