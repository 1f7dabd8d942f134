# For /etc/dragon/gpu_server.yaml. dragon-config(5) has every key.
server:
  bind_address: "::"
  port: 9876
  # transport: ucx    # RDMA for clients that ask for it; their data is then not encrypted
  # announce: true
  # metrics: "0.0.0.0:9877"
security:
  require_auth: true
  key_file: cluster.key
  # allowed_ips: ["192.0.2.0/24"]
  # exports: [/mnt/shared]

# To be a gateway to other servers:
# remote_gpus:
#   - hostname: node1.example.org
