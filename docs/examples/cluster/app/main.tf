# The kubernetes and helm providers read $KUBE_CONFIG_PATH, and kubectl reads $KUBECONFIG, so a
# real module needs no settings for them. These commands stand in for kubectl.

resource "terraform_data" "deployment" {
  provisioner "local-exec" {
    command = "grep -q current-context \"$KUBECONFIG\" && echo deployed through the kubeconfig"
  }

  provisioner "local-exec" {
    when    = destroy
    command = "grep -q current-context \"$KUBECONFIG\" && echo removed through the kubeconfig"
  }
}
