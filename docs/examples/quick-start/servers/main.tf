variable "network_id" {
  type = string
}

variable "subnet" {
  type = string
}

variable "names" {
  type = list(string)
}

resource "terraform_data" "server" {
  for_each = { for i, name in var.names : name => cidrhost(var.subnet, 10 + i) }
  input    = { network = var.network_id, address = each.value }
}

output "addresses" {
  value = { for name, server in terraform_data.server : name => server.output.address }
}
