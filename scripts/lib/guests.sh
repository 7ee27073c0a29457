# shellcheck shell=bash disable=SC2154
# Starts and stops the lab: its network namespace, bridges and QEMU processes.

boot_seconds=180

check() {
  require_root
  [[ $(uname -m) == x86_64 ]] || die "the guests run the host's own programs, so the host must be x86-64"
  command -v apt-get >/dev/null || die "the lab takes its kernel from apt, so the host must be Debian 12"
  (: <>/dev/net/tun) 2>/dev/null ||
    die "cannot open /dev/net/tun; load the tun module, or give the container --device /dev/net/tun"
  unshare --net --mount true 2>/dev/null ||
    die "cannot create namespaces; a container needs CAP_SYS_ADMIN and CAP_NET_ADMIN"
  # `up` installs iproute2, and then checks again.
  command -v ip >/dev/null || return 0
  unshare --net sh -c 'ip link add sw type bridge && ip tuntap add p1 mode tap' 2>/dev/null ||
    die "cannot create a bridge and a tap device; the kernel needs both, and a container CAP_NET_ADMIN"
}

create_network() {
  local i bridge
  ip netns add "$lab_name"
  {
    echo "link set lo up"
    for bridge in sw sw2 mgmt; do echo "link add $bridge up type bridge mcast_snooping 0"; done
    echo "address add 198.19.0.254/24 dev mgmt"
    for ((i = 1; i <= guest_count; i++)); do
      printf 'tuntap add %s mode tap\n' "p$i" "q$i" "m$i"
      echo "link set p$i mtu 9000 master sw up"
      echo "link set q$i mtu 9000 master sw2 up"
      echo "link set m$i master mgmt up"
    done
  } | switch ip -batch -
}

create_initrd() {
  local root=$state/initrd.d
  mkdir -p "$root"/{bin,dev,host,proc,sys}
  cp /bin/busybox "$root/bin/"
  cp -r "$kernel_dir/modules" "$root/"
  if [[ $fabric == infiniband ]]; then
    rm "$root"/modules/*-{rdma_rxe,siw}.ko
    cp "$opensm" "$root/opensm"
  else
    rm -f "$root"/modules/*-{ib_umad,ib_ipoib,softib}.ko
  fi
  install -m 755 "$scripts/lib/guest-init" "$root/init"
  install -m 755 "$scripts/lib/guest-agent" "$root/agent"
  (cd "$root" && find . | cpio -o -H newc --quiet) >"$state/initrd"
  rm -r "$root"
}

start_guest() {
  local i=$1 nics=() number=0 tap mac snapshots
  for tap in "p$i" "m$i" "q$i"; do # eth0, eth1, eth2
    printf -v mac '52:54:00:00:%02x:%02x' $((number++)) "$i"
    nics+=(-netdev "tap,id=$tap,ifname=$tap,script=no,downscript=no"
      -device "virtio-net-pci,netdev=$tap,romfile=,mac=$mac")
  done
  snapshots=$(readlink "$state/snapshots")
  # Hardening and self-tests only cost time here, and wide vector instructions are slow to emulate.
  local tuning='mitigations=off init_on_alloc=0 randomize_kstack_offset=off cryptomgr.notests audit=0'
  tuning+=' lsm=capability no_timer_check tsc=reliable nowatchdog rodata=off'
  # ACPI stays on: on a busy host the TSC can be calibrated only against its timers, and without the TSC
  # a guest's clock would tick in steps of 4 ms.
  # QEMU reuses the code that it has translated only if a program loads at the same address again.
  tuning+=' norandmaps'
  switch qemu-system-x86_64 -accel tcg -cpu Nehalem -m "${LAB_MEMORY:-768}" -smp "${LAB_CPUS:-1}" \
    -display none -nodefaults -no-reboot -daemonize -pidfile "$state/$i.pid" -serial "file:$state/$i.console" \
    -kernel "$kernel_dir/vmlinux" -initrd "$state/initrd" \
    -append "console=ttyS0 quiet panic=-1 $tuning node=$i nodes=$guest_count fabric=$fabric" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -virtfs "local,path=${snapshots//,/,,},mount_tag=snapshots,security_model=none,readonly=on" \
    "${nics[@]}"
}

# Prints the pid in FILE only if that process is the one that wrote it: pids are reused.
live_process() {
  local pid
  pid=$(cat "$1" 2>/dev/null) && grep -qszxF -- "$1" "/proc/$pid/cmdline" &&
    grep -qszxE -- '--?pidfile' "/proc/$pid/cmdline" && echo "$pid"
}

await_guest() {
  local i=$1 deadline=$((SECONDS + boot_seconds)) problem
  until grep -qs 'lab guest ready' "$state/$i.console"; do
    if ! live_process "$state/$i.pid" >/dev/null; then
      problem="stopped while booting"
    elif ((SECONDS > deadline)); then
      problem="did not boot in $boot_seconds s"
    else
      sleep 0.2
      continue
    fi
    tail -n 40 "$state/$i.console" >&2
    die "guest $i $problem; the end of its console is above"
  done
}

# up N FABRIC: leaves `down` as the EXIT trap; a caller that wants the lab to stay clears it.
up() {
  local i started=$SECONDS max_guests
  guest_count=$1 fabric=$2
  case $fabric in
    roce) max_guests=16 ;;
    infiniband) max_guests=9 ;; # A leaf's tenth port is its first uplink.
    *) die "there is no fabric '$fabric'; choose roce or infiniband" ;;
  esac
  [[ $guest_count =~ ^[1-9][0-9]?$ && $guest_count -le $max_guests ]] ||
    die "the number of guests must be 1 to $max_guests, not '$guest_count'"
  [[ ${LAB_CPUS:-1} =~ ^[1-9][0-9]?$ ]] || die "LAB_CPUS must be 1 to 99, not '$LAB_CPUS'"
  [[ ${LAB_MEMORY:-768} =~ ^[1-9][0-9]{2,5}$ ]] || die "LAB_MEMORY must be a number of MiB, not '$LAB_MEMORY'"
  choose_kernel
  [[ $fabric != infiniband ]] || check_infiniband_settings
  check
  "$scripts/install-packages" lab
  check
  fetch_kernel
  [[ $fabric != infiniband ]] || fetch_opensm

  [[ ! -d $state ]] || say "replacing the lab that is up"
  down
  trap down EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM HUP
  mkdir -p "$state/faults"
  install -d -m 755 "$cache/snapshots-$lab_name"
  ln -s "$(readlink -f "$cache/snapshots-$lab_name")" "$state/snapshots"
  echo "$fabric" >"$state/fabric"
  create_network
  [[ $fabric != infiniband ]] || start_switches
  create_initrd
  say "waiting for $guest_count guest(s) to boot Linux $kernel_series"
  for ((i = 1; i <= guest_count; i++)); do start_guest "$i"; done
  for ((i = 1; i <= guest_count; i++)); do await_guest "$i"; done
  echo "$guest_count" >"$state/guests"
  [[ $fabric != infiniband ]] || start_subnet
  say "up after $((SECONDS - started)) s; try: scripts/lab on 1 ibv_devinfo"
}

remove_routers() {
  local router
  for router in "/run/netns/$lab_name"-{leaf,spine}[0-9]*; do
    if [[ -e $router ]]; then ip netns delete "${router##*/}"; fi
  done
}

down() {
  local file pid
  for file in "$state"/*.pid; do
    # Guests have no disk, so there is nothing to shut down gracefully.
    if pid=$(live_process "$file"); then kill -KILL "$pid" || true; fi
  done
  remove_routers
  if [[ -e /run/netns/$lab_name ]]; then ip netns delete "$lab_name"; fi
  if [[ -L $state/snapshots ]]; then rm -rf "$(readlink "$state/snapshots")"; fi
  rm -rf "$state"
}

status() {
  local i result=0 active
  require_lab
  for ((i = 1; i <= guest_count; i++)); do
    if live_process "$state/$i.pid" >/dev/null; then
      # shellcheck disable=SC2016  # expanded in the guest
      echo "node$i  $(on "$i" 'echo "$(hostname -i)  Linux $(uname -r) " $(rdma link | grep -oP "(^link| state) \K\S+")')"
    else
      echo "node$i  stopped; its console is in $state/$i.console"
      result=1
    fi
  done
  active=$(active_faults | paste -sd' ')
  echo "faults: ${active:-none}"
  return "$result"
}
