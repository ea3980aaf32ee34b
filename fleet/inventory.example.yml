sensors:
  hosts:
    sensor-1.example: # the first is the canary
    sensor-2.example:
    sensor-3.example:
  vars:
    ansible_become: true
    weir_package: weir_0.1.0_amd64.deb
    weir_rules: suricata.rules
    weir_settings:
      port: {first: "0000:3b:00.0", second: "0000:3b:00.1"}
      vars:
        address-groups: {HOME_NET: "[10.0.0.0/8]", EXTERNAL_NET: "!$HOME_NET"}
      metrics: {address: 0.0.0.0, port: 9917}
