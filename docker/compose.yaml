# The broker, and an order pipeline that rides out an outage: the story of `./run demo`.
# `docker compose up broker` starts the broker alone.
name: weir

x-example: &example
  build:
    context: ..
    dockerfile: docker/Dockerfile
    target: examples
    args: [BASE]
  environment:
    WEIR_SERVER: broker:7400
  init: true

x-after-gateway: &after-gateway
  gateway:
    condition: service_healthy

services:
  broker:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: broker
      args: [BASE]
    # Other containers cannot reach this one's loopback, and any other address needs --insecure.
    command: [serve, --data, /var/lib/weir/data, --listen, "0.0.0.0:7400", --insecure]
    # Whoever reaches the port can read and delete messages, so only this machine may.
    ports: ["127.0.0.1:7400:7400"]
    volumes: ["data:/var/lib/weir"]

  # Goes down, comes back, prints the broker's figures, and exits non-zero if they are wrong.
  gateway:
    <<: *example
    command: [weir-order-story, "0.0.0.0:7402", "24"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/7402"]
      interval: 1s
      retries: 60
    depends_on:
      broker:
        condition: service_healthy

  worker-1:
    <<: *example
    command: [weir-order-worker, worker-1, "gateway:7402"]
    depends_on: *after-gateway

  worker-2:
    <<: *example
    command: [weir-order-worker, worker-2, "gateway:7402"]
    depends_on: *after-gateway

  producer:
    <<: *example
    command: [weir-order-producer, "24"]
    depends_on: *after-gateway

volumes:
  data:
