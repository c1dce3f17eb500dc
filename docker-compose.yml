# On a GPU host. For a CPU: docker compose -f docker-compose.yml -f docker-compose.cpu.yml up

x-locked-down: &locked-down
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # rotates, unlike the default

x-gpu: &gpu
  resources:
    reservations:
      devices:
        - {driver: nvidia, count: 1, capabilities: [gpu]}

services:
  keyphrase:
    <<: *locked-down
    build: {context: ., dockerfile: docker/Dockerfile, target: serve}
    environment:
      KEYPHRASE_DEVICE: cuda # fail at start-up instead of silently falling back to the CPU
      # These come from the shell or from .env, where they are set. An empty API key is refused.
      KEYPHRASE_API_KEY:
      KEYPHRASE_MODEL:
      KEYPHRASE_VOCABULARY:
      KEYPHRASE_THREADS:
      KEYPHRASE_GPU_MEMORY:
      KEYPHRASE_MAX_QUEUE:
      KEYPHRASE_TIMEOUT:
      KEYPHRASE_READ_TIMEOUT:
      KEYPHRASE_WORKER_TIMEOUT:
      KEYPHRASE_SHUTDOWN_TIMEOUT:
      KEYPHRASE_MAX_BODY_BYTES:
      KEYPHRASE_MAX_DEPTH:
      KEYPHRASE_MAX_CHARACTERS:
      KEYPHRASE_MAX_DOCUMENTS:
      KEYPHRASE_MAX_FILES:
      KEYPHRASE_MAX_RECORDS:
      KEYPHRASE_MAX_UNPACKED_BYTES:
      KEYPHRASE_MAX_PHRASES:
      KEYPHRASE_MAX_EXCLUSIONS:
      KEYPHRASE_MAX_TOP_K:
    volumes: # Docker would create a missing directory as root, and then no export could write to it
      - {type: bind, source: ./bundles, target: /bundles, read_only: true, bind: {create_host_path: false}}
    ports: ["${PUBLISH_ON:-127.0.0.1}:8000:8000"]
    restart: unless-stopped
    stop_grace_period: 30s # more than KEYPHRASE_SHUTDOWN_TIMEOUT
    deploy: *gpu

  prometheus:
    <<: *locked-down
    image: prom/prometheus:v3.5.0
    user: "65534"
    volumes:
      - ./docker/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./docker/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus-data:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:9090/-/healthy"]
    restart: unless-stopped

  grafana:
    <<: *locked-down
    image: grafana/grafana:12.1.0
    user: "472"
    environment: # anonymous read-only access, with no admin account
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/keyphrase.json
    volumes:
      - ./docker/grafana/datasource.yml:/etc/grafana/provisioning/datasources/keyphrase.yml:ro
      - ./docker/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/keyphrase.yml:ro
      - ./docker/grafana/keyphrase.json:/etc/grafana/dashboards/keyphrase.json:ro
      - grafana-data:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:3000/api/health"]
    restart: unless-stopped

  train:
    <<: *locked-down
    profiles: [train]
    build: {context: ., dockerfile: docker/Dockerfile, target: train}
    environment:
      KEYPHRASE_DEVICE: cuda
    shm_size: 2gb # the loader processes pass their batches through /dev/shm
    working_dir: /project
    volumes: [".:/project"]
    command: [train, shipped, --train, data/train.jsonl, --valid, data/valid.jsonl, --out, runs/shipped]
    user: "${RUN_AS:-1000:1000}" # the owner of the project directory
    deploy: *gpu

volumes:
  prometheus-data:
  grafana-data:
