variable "endpoint" {
  type = string
}

variable "admin_password" {
  type      = string
  sensitive = true
}

resource "terraform_data" "admin" {
  input            = var.endpoint
  triggers_replace = var.admin_password
}

output "admin_id" {
  value = terraform_data.admin.id
}
