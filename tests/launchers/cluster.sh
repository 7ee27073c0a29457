# shellcheck shell=bash disable=SC2154  # scenario.sh sets scratch and checkout
# A small cluster: node01 to node04 are network namespaces on one bridge, and the scenario is their head node.

readonly nodes=(node01 node02 node03 node04)

before_scenario() {
  local node number
  unset "${!SLURM_@}" "${!OMPI_@}"
  mount -t tmpfs tmpfs /run
  mkdir /run/sshd
  hostname head
  printf '%s\n' '127.0.0.1 localhost' '198.18.0.254 head' >hosts
  ip link set lo up
  ip link add switch up type bridge mcast_snooping 0
  ip address add 198.18.0.254/24 dev switch
  for node in "${nodes[@]}"; do
    number=${node#node0}
    echo "198.18.0.$number $node" >>hosts
    ip netns add "$node"
    ip link add "$node" up master switch type veth peer name eth0 netns "$node"
    ip -n "$node" -batch - <<<"link set lo up
      link set eth0 up
      address add 198.18.0.$number/24 dev eth0"
  done
  mount --bind hosts /etc/hosts
}

# serve NODE NAME CMD...: starts a daemon on a node.
serve() {
  # shellcheck disable=SC2016
  start "$1-$2" ip netns exec "$1" unshare --uts sh -c 'hostname "$0" && exec "$@"' "$1" "${@:3}"
}

start_ssh() {
  local node
  ssh-keygen -q -t ed25519 -N '' -f key
  cat >ssh.conf <<END
IdentityFile $scratch/key
UserKnownHostsFile $scratch/known-hosts
BatchMode yes
KexAlgorithms curve25519-sha256
END
  echo "* $(<key.pub)" >known-hosts
  echo 'echo "A login script that talks."' >.bashrc
  for node in "${nodes[@]}"; do
    serve "$node" sshd /usr/sbin/sshd -D -e -f /dev/null -h "$scratch/key" -o "AuthorizedKeysFile=$scratch/key.pub" \
      -o StrictModes=no -o PidFile=none -o "SetEnv=HOME=$scratch"
  done
  for node in "${nodes[@]}"; do await "$node-sshd" 'Server listening'; done
}

start_slurm() {
  local node
  export SLURM_CONF=$scratch/slurm.conf
  cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool-%n
SlurmdPidFile=/run/slurmd-%n.pid
ProctrackType=proctrack/pgid
NodeName=node[01-04]
PartitionName=all Nodes=ALL Default=YES
END
  echo CgroupPlugin=cgroup/v1 >cgroup.conf # slurmd would otherwise look for a cgroup mount.
  mungekey --create --keyfile munge.key
  start munged munged --foreground --force --key-file munge.key --socket /run/munge.socket \
    --pid-file /run/munge.pid --seed-file munge.seed
  eventually test -S /run/munge.socket
  mkdir state
  start slurmctld slurmctld -D
  await slurmctld 'Running as primary'
  for node in "${nodes[@]}"; do
    mkdir "spool-$node"
    serve "$node" slurmd slurmd -D
  done
  eventually all_nodes_idle
}

all_nodes_idle() { [[ $(sinfo --noheader --format '%D %t') == "${#nodes[@]} idle" ]]; }

# use LAUNCHER: starts its daemons, and sets `bringup` to the command line that reaches them.
use() {
  bringup=("$checkout/scripts/bringup" --fabcheck "$CMKIT_BIN/fabcheck" --launcher "$1" -P ip)
  case $1 in
    srun) start_slurm ;;
    clush)
      start_ssh
      bringup+=(--launcher-arg "-o-F $scratch/ssh.conf")
      ;;
    mpirun)
      start_ssh
      export OMPI_MCA_plm_rsh_args="-F $scratch/ssh.conf"
      ;;
  esac
}

# As a pulled cable: the node neither answers nor refuses.
unplug() { ip link set "$1" down; }

# As a crashed daemon: the node refuses at once.
stop_daemon() {
  signal "$1" KILL
  finish "$1" any 2>/dev/null
}

# mesh_runs_on NODE
mesh_runs_on() { ip netns pids "$1" | xargs -r ps -o args= -p | grep "^[^ ]*fabcheck mesh" >/dev/null; }
mesh_has_ended_on() { ! mesh_runs_on "$1"; }

# mesh_has_met_on LEADER: it has its members, and so listens no more.
mesh_has_met_on() {
  [[ $(ip netns exec "$1" ss -Htan 'sport = 7176' | awk '{ print $1 }' | sort -u) == ESTAB ]]
}

kill_mesh_on() {
  ip netns pids "$1" | xargs ps -o pid=,comm= -p | awk '$2 == "fabcheck" { print $1 }' | xargs kill -KILL
}

# As a hung kernel: the node's connections stay open, and nothing comes over them.
freeze() { ip netns pids "$1" | xargs kill -STOP 2>/dev/null || true; }
