variable "tenant" {
  type = string
}

variable "region" {
  type = string
}

variable "seats" {
  type = number
}

resource "terraform_data" "tenant" {
  input = { name = var.tenant, region = var.region, seats = var.seats }
}

output "endpoint" {
  value = "https://${var.region}.example/tenants/${terraform_data.tenant.id}"
}
