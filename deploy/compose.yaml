# Two nodes behind nginx. docs/operations.md says what to put in deploy/.env and deploy/tls/.
x-node: &node
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  stop_grace_period: 45s
  init: true
  env_file: .env
  environment:
    TOOLTRAIL_URL: ${TOOLTRAIL_URL:?Set TOOLTRAIL_URL in deploy/.env}
    TOOLTRAIL_PROXIES: "1"
    DATABASE_URL: postgresql://tooltrail:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in deploy/.env}@postgres/tooltrail
    REDIS_URL: redis://redis
  volumes: [data:/data]
  networks:
    default: { aliases: [nodes] }  # The one name under which nginx finds every node.
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

services:
  node1: *node
  node2: *node
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: tooltrail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username tooltrail
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    restart: unless-stopped
    command: ["redis-server", "--save", ""]
  nginx:
    image: nginx:stable
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    depends_on: [node1, node2]

volumes:
  data:
  postgres:
