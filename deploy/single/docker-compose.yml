# The embedded shape in one container, for a Caddy on the same machine.
services:
  hopcount:
    build: ../..
    env_file: /etc/hopcount.env
    # It then listens on this machine's loopback, and trusts the proxy there.
    network_mode: host
    volumes:
      - data:/data
    ulimits:
      nofile: 65536
    init: true
    stop_grace_period: 60s
    restart: unless-stopped

volumes:
  data:
