# Three steps in a row, which leaves time to kill the leader in the middle.

resource "terraform_data" "network" {
  provisioner "local-exec" { command = "sleep 1" }
}

resource "terraform_data" "database" {
  depends_on = [terraform_data.network]
  provisioner "local-exec" { command = "touch halfway && sleep 1" }
}

resource "terraform_data" "app" {
  depends_on = [terraform_data.database]
}
