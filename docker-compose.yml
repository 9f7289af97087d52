# Fill in .env from .env.example, then: docker compose up --build --wait
name: lowfold

x-node: &node
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [backend]
  env_file:
    - path: .env
      required: false
  environment:
    LOWFOLD_DATABASE_URL: postgresql://lowfold@postgres:5432/lowfold
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    LOWFOLD_BROKER_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379/0
    # Required, because a first start without it would print a new key to the log.
    LOWFOLD_API_KEY: ${LOWFOLD_API_KEY:?Set it in .env}
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *node
  healthcheck:
    test: [CMD, lowfold, worker, --check]
    interval: 30s
    timeout: 20s
    start_period: 2m

services:
  api:
    <<: *node
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    networks: [backend, default]
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()
      interval: 10s
      timeout: 10s
      start_period: 1m

  worker:
    <<: *worker
    command: [worker, --device, cpu]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args: {DEVICE: cuda}
    command: [worker, --device, "cuda:0"]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  postgres:
    image: postgres:15
    restart: unless-stopped
    stop_grace_period: 1m
    shm_size: 256m
    networks: [backend]
    environment:
      POSTGRES_USER: lowfold
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the image's first start answers on its socket before it is ready.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lowfold]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:7
    restart: unless-stopped
    networks: [backend]
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?Set it in .env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in .env}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 30s

networks:
  backend:
    internal: true

volumes:
  postgres:
  redis:
