variable "site" {
  type = string
}

variable "addresses" {
  type = map(string)
}

resource "terraform_data" "record" {
  for_each = var.addresses
  input    = "${each.key}.${var.site}.example A ${each.value}"
}

output "records" {
  value = [for record in terraform_data.record : record.output]
}
