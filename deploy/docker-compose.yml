# The daemon behind Caddy, which gets and renews the certificate for MEM_DOMAIN. Settings go in mem.env.
name: mem-universe

include:
  - path: daemon.yml
    env_file: mem.env

services:
  caddy:
    image: caddy:2.11-alpine
    env_file: mem.env
    environment:
      MEM_UPSTREAM: mem:8765
      # Caddy needs only MEM_DOMAIN from that file.
      MEMORY_TOKEN: ""
      MEMORY_READ_TOKEN: ""
      MEM_STORE_REMOTE: ""
      MEM_STORE_TOKEN: ""
      MEM_STORE_KEY: ""
      MEM_NOTIFY: ""
    ports:
      - "80:80"
      - "443:443"
      - "443:443/udp"
    volumes:
      - ../Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy-data:/data
      - caddy-config:/config
    depends_on: [mem]
    restart: unless-stopped
    logging:
      driver: local

volumes:
  caddy-data:
  caddy-config:
