# yaml-language-server: $schema=../../../internal/chain/schema.json
apiVersion: tfstate/v1
name: quick-start
vars: {site: north}             # offered to every module that declares it
modules:
  - name: network
    path: ./network
    args: {cidr: 10.20.0.0/16}
  - name: servers               # follows network, and gets its network_id and subnet
    path: ./servers
    args: {names: [web, db]}
  - name: dns                   # gets the addresses of servers
    path: ./dns
