# terraform_data stands in for real resources, so this runs with no provider and no network.

variable "site" {
  type = string
}

variable "cidr" {
  type = string
}

resource "terraform_data" "network" {
  input = { site = var.site, cidr = var.cidr }
}

output "network_id" {
  value = terraform_data.network.id
}

output "subnet" {
  value = cidrsubnet(var.cidr, 8, 1)
}
