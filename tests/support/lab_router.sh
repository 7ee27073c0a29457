# shellcheck shell=bash disable=SC2016
# A real multicast router in the lab: guest 3 joins the first network to the second, where guest 2 is 198.18.1.2.

# route_group GROUP: from guest 1.
route_group() {
  inject second_rail
  at_exit on 1 'ip route delete 198.18.1.2/32; true'
  at_exit on 2 'ip route delete 198.18.0.1/32; true'
  at_exit on 3 'sysctl -qw net.ipv4.ip_forward=0'
  on 1 'ip route add 198.18.1.2/32 via 198.18.0.3'
  on 2 'ip route add 198.18.0.1/32 via 198.18.1.3'
  on 3 "sysctl -qw net.ipv4.ip_forward=1; echo mroute from eth0 source 198.18.0.1 group $1 to eth2 >smcroute.conf"
  start_on 3 router 'smcrouted -n -f $PWD/smcroute.conf -P $PWD/smcroute.pid -u $PWD/smcroute.socket'
  eventually on 3 "ip mroute show | grep -q $1"
}
