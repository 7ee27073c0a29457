# shellcheck shell=bash disable=SC2154
# Fetches a Debian kernel for the guests, without installing it, and keeps it in the cache.

kernel_modules=(virtio_pci virtio_net 9pnet_virtio 9p crc32_generic crc32c_generic libcrc32c
  rdma_rxe rdma_ucm ib_umad ib_ipoib 8021q sch_netem veth dummy)

# Sets kernel_series, kernel_package and kernel_dir. Other modules get another directory.
choose_kernel() {
  kernel_series=${LAB_KERNEL:-6.12}
  case $kernel_series in
    6.12) kernel_package=linux-image-6.12-amd64 ;;
    6.1) kernel_package=linux-image-amd64 ;;
    *) die "LAB_KERNEL is '$kernel_series'; choose 6.12 or 6.1" ;;
  esac
  kernel_dir=$cache/linux-$kernel_series-$(cat - "$softib"/adapter/* <<<"${kernel_modules[*]}" | cksum | cut -d' ' -f1)
}

# Prints the packages that PACKAGE depends on and whose names start with "linux-".
kernel_dependencies() { apt-cache depends "$1" 2>/dev/null | awk '$1 == "Depends:" && $2 ~ /^linux-/ {print $2}'; }

# download PACKAGE CMD...: runs a command that fails if apt's index is absent or out of date.
download() {
  "${@:2}" 2>/dev/null && return
  apt-get update -qq || say "part of the package index could not be updated"
  "${@:2}" || die "cannot download $1; check the network and that apt has bookworm-security"
}

# Downloads the kernel, and what building a module for it takes, into the current directory.
download_kernel() {
  local image headers tools
  image=$(kernel_dependencies "$kernel_package")
  [[ $image ]] || return
  headers=${image/image/headers}
  mapfile -t tools < <(kernel_dependencies "$headers" | grep -E '^linux-(headers|kbuild)')
  apt-get download -qq -o APT::Sandbox::User=root "$image" "$headers" "${tools[@]}" "linux-source-$kernel_series"
}

# Unpacking here, once, spares every guest from doing it under emulation. The x86 boot protocol puts
# the count of set-up sectors at 0x1f1, and the compressed kernel's offset and length at 0x248.
unpack_kernel() {
  local image=$1 sectors offset length
  sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$image")
  read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$image")
  # The last four bytes are the unpacked size. zstd reads xz too.
  dd if="$image" bs=1M iflag=skip_bytes,count_bytes skip=$(((sectors + 1) * 512 + offset)) \
    count=$((length - 4)) status=none | zstd -dcq
}

# Numbers the modules in the order in which they load.
collect_modules() {
  local version=$1 number=100 module
  depmod -b root "$version"
  modprobe -C /dev/null -d root -S "$version" -a --show-depends "${kernel_modules[@]}" |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}' |
    while read -r module; do
      number=$((number + 1))
      xz -dcf "$module" >"kernel/modules/$number-$(basename "$module" .xz)"
    done
}

# build_module VERSION DIRECTORY NAME [MAKE_ARGUMENT...]
build_module() {
  MAKEFLAGS='' make -s -j"$(nproc)" -C "root/usr/src/linux-headers-$1" M="$PWD/$2" CONFIG_DEBUG_INFO_BTF_MODULES= \
    "${@:4}" modules
  strip -g "$2/$3.ko" -o "kernel/modules/999-$3.ko"
}

# Debian's kernels leave out soft-iWARP. softib is soft-RoCE's source with the lab's link layer.
build_own_modules() {
  local version=$1 headers=$PWD/root/usr/src/linux-headers-$1
  tar -xf "root/usr/src/linux-source-$kernel_series.tar.xz" --strip-components=4 \
    "linux-source-$kernel_series/drivers/infiniband/sw/"{rxe,siw}
  echo "include ${headers%"$version"}${version%-amd64}-common/Makefile" >"$headers/Makefile"
  build_module "$version" siw siw CONFIG_RDMA_SIW=m
  [[ $kernel_series == "$softib_kernel" ]] || return 0
  cp "$softib"/adapter/* rxe/
  (cd rxe && ./edit-rxe)
  build_module "$version" rxe softib
}

# The directory appears by one rename, so an interrupted run leaves nothing that passes for a cache.
fetch_kernel() (
  [[ ! -d $kernel_dir ]] || exit 0
  mkdir -p "$cache"
  work=$(mktemp -d /var/tmp/cmkit-kernel.XXXXXX) # not in the cache: kbuild refuses a path with spaces
  partial=$kernel_dir.partial-$BASHPID
  trap 'rm -rf "$work" "$partial"' EXIT
  cd "$work" || exit
  say "downloading Linux $kernel_series (about 250 MB, first time only)"
  download "$kernel_package" download_kernel
  say "unpacking the kernel and building the soft devices"
  for package in ./*.deb; do dpkg -x "$package" root; done
  version=$(basename root/boot/vmlinuz-*)
  version=${version#vmlinuz-}
  mkdir -p kernel/modules
  unpack_kernel "root/boot/vmlinuz-$version" >kernel/vmlinux
  collect_modules "$version"
  build_own_modules "$version"
  cp -r kernel "$partial"
  mv -T "$partial" "$kernel_dir" || [[ -d $kernel_dir ]]
)
