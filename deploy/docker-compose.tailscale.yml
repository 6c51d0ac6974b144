# The daemon on your tailnet alone, with no port published. Use it instead of docker-compose.yml, not on top of it.
name: mem-universe

include:
  - path: daemon.yml
    env_file: mem.env

services:
  tailscale:
    image: tailscale/tailscale:stable
    env_file: mem.env
    environment:
      # The first part of MEM_DOMAIN.
      TS_HOSTNAME: memory
      TS_AUTH_ONCE: "true"
      TS_USERSPACE: "true"
      TS_STATE_DIR: /var/lib/tailscale
      TS_SERVE_CONFIG: /config/serve.json
      # Tailscale needs only TS_AUTHKEY from that file.
      MEMORY_TOKEN: ""
      MEMORY_READ_TOKEN: ""
      MEM_STORE_REMOTE: ""
      MEM_STORE_TOKEN: ""
      MEM_STORE_KEY: ""
      MEM_NOTIFY: ""
    volumes:
      - ./tailscale-serve.json:/config/serve.json:ro
      - tailscale:/var/lib/tailscale
    depends_on: [mem]
    restart: unless-stopped
    logging:
      driver: local

volumes:
  tailscale:
