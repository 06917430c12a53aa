# yaml-language-server: $schema=../../../internal/chain/schema.json
# One module makes a Kubernetes cluster, and the next deploys into it.
apiVersion: tfstate/v1
name: cluster
modules:
  - name: k3s
    path: ./k3s
    args: {agents: 2}
    secrets:
      join_token: {length: 48}  # made at the first run, and the same ever after
  - name: app                   # finds k3s's kubeconfig_contents as the file in $KUBECONFIG
    path: ./app
