%YAML 1.1
---
# Suricata 7 as the benchmarks run it: with weir's default variables, whole streams and bodies, and only alerts logged.
vars:
  address-groups:
    HOME_NET: "[192.168.0.0/16,10.0.0.0/8,172.16.0.0/12]"
    EXTERNAL_NET: any
    AIM_SERVERS: any
    DC_SERVERS: $HOME_NET
    DNS_SERVERS: $HOME_NET
    HTTP_SERVERS: $HOME_NET
    SMTP_SERVERS: $HOME_NET
    SQL_SERVERS: $HOME_NET
    TELNET_SERVERS: $HOME_NET
  port-groups:
    FILE_DATA_PORTS: "[$HTTP_PORTS,110,143]"
    FTP_PORTS: "[21,2100,3535]"
    HTTP_PORTS: "[80,81,3128,8000,8008,8080,8888]"
    ORACLE_PORTS: "1521"
    SHELLCODE_PORTS: "!80"
    SSH_PORTS: "22"

mpm-algo: hs
spm-algo: hs
detect: {profile: high, prefilter: {default: auto}}
exception-policy: ignore
flow: {memcap: 2gb, hash-size: 262144}
stream: {memcap: 2gb, inline: yes, reassembly: {memcap: 4gb, depth: 0}}
app-layer:
  protocols:
    http:
      enabled: yes
      libhtp:
        default-config:
          request-body-limit: 0
          request-body-minimal-inspect-size: 32kb
          request-body-inspect-window: 4kb
          response-body-limit: 0
          response-body-minimal-inspect-size: 40kb
          response-body-inspect-window: 16kb

logging: {outputs: [{console: {enabled: yes}}]}
stats: {enabled: no}
outputs:
  - eve-log: {enabled: yes, filename: eve.json, types: [{alert: {metadata: no}}]}
