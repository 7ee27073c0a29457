# shellcheck shell=bash disable=SC2154,SC2016,SC2034  # single-quoted commands expand in the guest
# How faults are declared, injected and healed, and those that every fabric has.
# Each is declared with `fault`. It has the functions inject_NAME and heal_NAME, or names one for both with `changed_by`.
# A fabric's own file adds its faults, check_fault_fits NAME, and restore_fabric, which ends `heal all`.

fault_names=()
declare -A fault_summary fault_changer

fault() {
  fault_names+=("$1")
  fault_summary[$1]=$2
}

# changed_by FUNCTION: it is given the action (inject or heal) and the fault's name.
changed_by() { fault_changer[${fault_names[-1]}]=$1; }

# shellcheck source=/dev/null
source "$scripts/lib/${fabric}_faults.sh"

fault no_ucm "/dev/infiniband/rdma_cm is missing on host 2"
inject_no_ucm() { on 2 'mv /dev/infiniband/rdma_cm /dev/rdma_cm.away'; }
heal_no_ucm() { on 2 'mv /dev/rdma_cm.away /dev/infiniband/rdma_cm && chmod 666 /dev/infiniband/rdma_cm'; }

fault dev_perm "only root may open /dev/infiniband/* on host 2"
inject_dev_perm() { on 2 'chmod 600 /dev/infiniband/*'; }
heal_dev_perm() { on 2 'find /dev/infiniband -name "uverbs*" -exec chmod 666 {} + -o -name rdma_cm -exec chmod 666 {} +'; }

fault no_provider "host 2 has no libibverbs provider configuration"
inject_no_provider() { on 2 'mount -t tmpfs none /etc/libibverbs.d'; }
heal_no_provider() { on 2 'umount /etc/libibverbs.d'; }

is_active() { [[ -e $state/faults/$1 ]]; }
active_faults() { ls -t "$state/faults"; } # newest first

require_fault() {
  [[ $1 && ${fault_summary[$1]:-} ]] || die "there is no fault '$1'; scripts/lab faults lists them"
}

# Carries out ACTION (inject or heal) for a fault whose mark is already set or cleared.
change_fault() {
  local action=$1 name=$2
  "${fault_changer[$name]:-${action}_$name}" "$action" "$name"
  # A device node that has just appeared is open to all.
  if [[ $name != dev_perm ]] && is_active dev_perm; then inject_dev_perm; fi
}

inject() {
  require_fault "$1"
  if is_active "$1" && [[ $1 != link_flap ]]; then return; fi
  check_fault_fits "$1"
  [[ ${fault_summary[$1]} == "not a fault"* ]] || require_guest 2
  : >"$state/faults/$1"
  change_fault inject "$1"
}

heal() {
  local name
  if [[ $1 == all ]]; then
    local healing_all=true # A fault may leave its work to restore_fabric.
    for name in $(active_faults); do heal "$name"; done
    restore_fabric
    return
  fi
  require_fault "$1"
  is_active "$1" || return 0
  rm "$state/faults/$1"
  change_fault heal "$1" & # in the background, because `||` would turn off errexit inside it
  wait $! || { : >"$state/faults/$1" && die "$1 did not heal; try again, or restart the lab"; }
}

list_faults() {
  local name
  for name in "${fault_names[@]}"; do printf '%-16s %s\n' "$name" "${fault_summary[$name]}"; done
}
