# This member's settings; the same file serves every member.
# /usr/share/tfstate/tfstate.yaml explains them all.
#
# The key is cluster.key in this folder, and the data is in /var/lib/tfstate.

# A cluster. Each member finds its own entry by its host name, or by its address.
#members:
#  - a=10.0.0.1:14443
#  - b=10.0.0.2:14443
#  - c=10.0.0.3:14443

# A single member serves only its own machine, unless it is given an address.
#listen: ":14443"

# Backups belong on another disk, in a folder that the user tfstate owns.
#backup:
#  dir: /mnt/backups/tfstate
