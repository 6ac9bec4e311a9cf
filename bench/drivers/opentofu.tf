# The plain workload of ../workload.ts, which supplies every variable.
terraform {
  required_providers {
    ionoscloud = { source = "ionos-cloud/ionoscloud" }
  }
}

variable "workload" {
  type = object({
    datacenterId = string
    replicas     = number
    image        = string
    ram          = number
    password     = string
    userData     = string
    ports        = map(number)
  })
}

locals {
  zones = ["ZONE_1", "ZONE_2"]
}

resource "ionoscloud_server" "replica" {
  count = var.workload.replicas

  name              = "web-${count.index}"
  datacenter_id     = var.workload.datacenterId
  availability_zone = element(local.zones, count.index)
  cores             = 2
  ram               = var.workload.ram
  image_name        = var.workload.image
  image_password    = var.workload.password
  allow_replace     = true

  volume {
    name              = "web-${count.index}-boot"
    availability_zone = element(local.zones, count.index)
    disk_type         = "SSD Standard"
    size              = 20
    user_data         = base64encode(var.workload.userData)
  }

  nic {
    name            = "front"
    lan             = 1
    dhcp            = true
    firewall_active = true

    dynamic "firewall" {
      for_each = var.workload.ports
      content {
        name             = firewall.key
        type             = "INGRESS"
        protocol         = "TCP"
        port_range_start = firewall.value
        port_range_end   = firewall.value
      }
    }
  }
}

# Only one NIC fits into the server's block.
resource "ionoscloud_nic" "second" {
  count = var.workload.replicas

  name          = "back"
  datacenter_id = var.workload.datacenterId
  server_id     = ionoscloud_server.replica[count.index].id
  lan           = 2
  dhcp          = true
}
