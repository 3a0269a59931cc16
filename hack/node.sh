#!/usr/bin/env bash
# Prints the folder that holds the guest of "make e2e-node", after building it in
# .cache if need be: a kernel, an initramfs, a disk with containerd and the kubelet, and
# releases of etcd. The argument is the folder that has the kubelet. Needs micromamba, and
# Debian on amd64. What the guest runs is only unpacked; QEMU and the tools that make
# disks are installed.
set -euo pipefail
kubelet=$1/kubelet
here=$(cd "$(dirname "$0")" && pwd)
PATH=$PATH:/usr/sbin:/sbin

install_tools() {
	local sudo=() packages=(qemu-system-x86 cpio e2fsprogs kmod)
	hash qemu-system-x86_64 cpio mkfs.ext4 depmod 2>/dev/null && return
	[ "$(id -u)" = 0 ] || sudo=(sudo)
	echo "Installing ${packages[*]}."
	"${sudo[@]}" apt-get -qq update
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${packages[@]}"
}

# Package lists of our own need no root, and are never stale.
unpack_packages() {
	local kernel apt=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/apt" -o "APT::Sandbox::User=$(id -un)")
	mkdir -p lists/partial apt/archives/partial debian
	apt-get "${apt[@]}" -qq update
	kernel=$(apt-cache "${apt[@]}" depends linux-image-cloud-amd64 | awk '$1 == "Depends:" { print $2 }')
	apt-get "${apt[@]}" -qq download containerd runc containernetworking-plugins busybox-static libc6 libseccomp2 "$kernel"
	for package in *.deb; do dpkg -x "$package" debian; done
}

# take copies the unpacked files with the given names into a folder.
take() {
	local to=$1 name
	shift
	mkdir -p "$to"
	for name; do
		cp -L "$(find debian -path "*/$name" -xtype f -print -quit)" "$to/"
	done
}

make_initramfs() {
	local modules version module
	modules=$(find debian -type d -path '*/lib/modules' -print -quit)
	version=$(ls "$modules")
	depmod -b "${modules%/lib/modules}" "$version"
	take initramfs/bin bin/busybox
	mkdir initramfs/{dev,root,modules}
	modprobe -C /dev/null -d "${modules%/lib/modules}" -S "$version" --show-depends -a virtio_pci virtio_blk virtio_net overlay veth bridge |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
		cp "$module" initramfs/modules/
		basename "$module" >>initramfs/modules/order
	done
	cp "$here/node/boot" initramfs/init
	(cd initramfs && find . | cpio --quiet -o -H newc -R 0:0) >out/initrd
	cp "debian/boot/vmlinuz-$version" out/vmlinuz
	cp initramfs/bin/busybox out/
}

make_disk() {
	mkdir -p root/{dev,proc,sys,run,tmp,mnt,var/log,etc/cni/net.d}
	take root/bin bin/{busybox,containerd,containerd-shim-runc-v2,ctr} sbin/runc
	take root/opt/cni/bin cni/{bridge,host-local,loopback}
	take root/lib/x86_64-linux-gnu x86_64-linux-gnu/{libc.so.6,libresolv.so.2,libpthread.so.0,libseccomp.so.2}
	take root/lib64 x86_64-linux-gnu/ld-linux-x86-64.so.2
	cp "$kubelet" root/bin/
	cp "$here/node/init" root/
	cp "$here"/node/{containerd.toml,kubelet.yaml} root/etc/
	cp "$here/node/pods.conflist" root/etc/cni/net.d/
	ln -s /run root/var/run
	echo 'root:x:0:0::/:/bin/sh' >root/etc/passwd
	echo '127.0.0.1 localhost guest' >root/etc/hosts
	echo 'ID=guest' >root/etc/os-release
	printf '%032d\n' 1 >root/etc/machine-id
	touch root/etc/resolv.conf
	truncate -s 3G out/disk
	mkfs.ext4 -q -d root out/disk
}

fetch_etcd() {
	local version
	for version in 3.4.7 3.4.9 3.4.16; do
		micromamba create --yes --quiet --prefix "$PWD/etcd-$version" --override-channels --channel conda-forge "etcd=$version"
		install -D "etcd-$version/bin/etcd" "out/etcd/$version/etcd"
	done
}

install_tools >&2
built=$(dirname "$here")/.cache/node/$(cat "$0" "$here"/node/* "$kubelet" | sha256sum | cut -c1-12)
if [ ! -d "$built" ]; then
	mkdir -p "$(dirname "$built")"
	work=$(mktemp -d "$built.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	cd "$work"
	mkdir out
	{
		unpack_packages
		make_initramfs
		make_disk
		fetch_etcd
	} >&2
	mv -T out "$built"
fi
echo "$built"
