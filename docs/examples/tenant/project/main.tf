variable "project" {
  type = string
}

variable "endpoint" {
  type = string
}

variable "admin_id" {
  type = string
}

resource "terraform_data" "project" {
  input = { name = var.project, tenant = var.endpoint, owner = var.admin_id }
}

output "url" {
  value = "${var.endpoint}/${var.project}"
}
