# terraform_data stands in for the machines, whose cloud-init would get the token.

variable "agents" {
  type = number
}

variable "join_token" {
  type      = string
  sensitive = true
}

resource "terraform_data" "server" {
  triggers_replace = var.join_token
}

resource "terraform_data" "agent" {
  count            = var.agents
  triggers_replace = [terraform_data.server.id, var.join_token]
}

output "kubeconfig_contents" {
  sensitive = true
  value = yamlencode({
    apiVersion      = "v1"
    kind            = "Config"
    current-context = "k3s"
    contexts        = [{ name = "k3s", context = { cluster = "k3s", user = "admin" } }]
    clusters        = [{ name = "k3s", cluster = { server = "https://k3s.example:6443" } }]
    users           = [{ name = "admin", user = { token = sha256("${terraform_data.server.id}${var.join_token}") } }]
  })
}
