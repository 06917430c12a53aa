# A file stands in for the directory that a data source would ask.

variable "tenant" {
  type = string
}

locals {
  entry = jsondecode(file("${path.module}/../tenants.json"))[var.tenant]
}

output "region" {
  value = local.entry.region
}

output "seats" {
  value = local.entry.seats
}
